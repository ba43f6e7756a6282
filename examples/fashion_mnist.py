"""Trains a small network on Fashion-MNIST, data-parallel, with every gradient summed by Weir.

Example:
    weir run -n 4 -- /usr/bin/python3 examples/fashion_mnist.py

Fashion-MNIST is by Zalando Research (MIT licence); Debian's dataset-fashion-mnist provides it.
"""

from __future__ import annotations

import argparse
import gzip
import math
import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import weir

Array = NDArray[Any]

SHAPES = [(784, 128), (128,), (128, 10), (10,)]
PARAMETERS = sum(math.prod(shape) for shape in SHAPES)
BATCH_PER_RANK = 32
LEARNING_RATE = 0.05
MOMENTUM = 0.9


def load_shard(folder: Path, part: str, comm: weir.Communicator) -> tuple[Array, Array]:
    """This rank's images, scaled to [-0.3, 0.7], and their labels."""

    def read(name: str, header_bytes: int) -> Array:
        content = gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header_bytes)

    mine = slice(comm.rank, None, comm.size)
    images = read("images-idx3", 16).reshape(-1, 784)[mine]
    return images.astype(np.float32) / 255 - 0.3, read("labels-idx1", 8)[mine]


def layers(flat: Array) -> list[Array]:
    """Views of one flat array, so that a step needs one all-reduce."""
    ends = np.cumsum([math.prod(shape) for shape in SHAPES])
    return [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), SHAPES)]


def initial_weights() -> Array:
    random = np.random.default_rng(0)
    weights = np.zeros(PARAMETERS, np.float32)
    for matrix in layers(weights)[::2]:
        matrix[:] = random.normal(0, math.sqrt(2 / len(matrix)), matrix.shape)
    return weights


def forward(weights: Array, images: Array) -> tuple[Array, Array]:
    w1, b1, w2, b2 = layers(weights)
    hidden = np.maximum(images @ w1 + b1, 0)
    return hidden, hidden @ w2 + b2


def backward(weights: Array, images: Array, labels: Array, gradient: Array) -> None:
    """Writes the gradient of the mean cross-entropy."""
    hidden, scores = forward(weights, images)
    error = np.exp(scores - scores.max(axis=1, keepdims=True))
    error /= error.sum(axis=1, keepdims=True)
    error[np.arange(len(labels)), labels] -= 1
    error /= len(labels)
    hidden_error = (error @ layers(weights)[2].T) * (hidden > 0)
    parts = [images.T @ hidden_error, hidden_error.sum(0), hidden.T @ error, error.sum(0)]
    for layer, part in zip(layers(gradient), parts):
        layer[:] = part


def accuracy(comm: weir.Communicator, weights: Array, images: Array, labels: Array) -> float:
    tally = np.array([np.sum(forward(weights, images)[1].argmax(axis=1) == labels), len(labels)])
    comm.allreduce(tally)
    return float(tally[0] / tally[1])


def train(comm: weir.Communicator, folder: Path, epochs: int) -> None:
    images, labels = load_shard(folder, "train", comm)
    test = load_shard(folder, "t10k", comm)
    weights = initial_weights()
    velocity = np.zeros_like(weights)
    gradient = comm.empty(PARAMETERS, "float32")
    random = np.random.default_rng(comm.rank)

    # Shards can differ by one image, and every rank must take the same number of steps.
    steps = np.array([len(labels) // BATCH_PER_RANK])
    comm.allreduce(steps, op="min")
    for epoch in range(epochs):
        start = time.perf_counter()
        order = random.permutation(len(labels))[: steps[0] * BATCH_PER_RANK]
        for step, batch in enumerate(order.reshape(-1, BATCH_PER_RANK)):
            backward(weights, images[batch], labels[batch], gradient)
            comm.allreduce(gradient, op="avg")
            velocity *= MOMENTUM
            velocity += gradient
            weights -= (
                np.float32(LEARNING_RATE * (1 - (epoch + step / steps[0]) / epochs)) * velocity
            )
        score = accuracy(comm, weights, *test)
        if comm.rank == 0:
            print(
                f"epoch {epoch + 1}: test accuracy {score:.2%}, {steps[0]} all-reduces of "
                f"{gradient.nbytes} bytes, {time.perf_counter() - start:.1f} s",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is missing; install dataset-fashion-mnist, or give --data")
    with weir.Communicator() as comm:
        train(comm, arguments.data, arguments.epochs)


if __name__ == "__main__":
    main()
