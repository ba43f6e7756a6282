"""One rank that trains a wide MLP under DDP's defaults. Prints a step's microseconds.

Usage: weir|gloo|none STORE BYTES WARMUPS ITERATIONS. With "none" the ranks only compute.
"""

import importlib
import os
import sys
import time

import torch
import torch.distributed as dist
from torch import nn

WIDTH = 2048
BATCH = 8


def network(gradient_bytes: int) -> nn.Module:
    depth = max(1, round(gradient_bytes / (4 * WIDTH * WIDTH)))
    return nn.Sequential(*(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU()) for _ in range(depth)))


def train(model: nn.Module, steps: int) -> float:
    """Returns the seconds that the steps took."""
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    inputs, targets = torch.randn(2, BATCH, WIDTH)
    dist.barrier()
    start = time.perf_counter()
    for _ in range(steps):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(inputs), targets).backward()
        optimizer.step()
    return time.perf_counter() - start


def main() -> None:
    backend, store = sys.argv[1:3]
    size, warmups, iterations = map(int, sys.argv[3:])
    rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    if backend == "weir":
        importlib.import_module("weir.torch")
    group = "gloo" if backend == "none" else backend
    dist.init_process_group(group, f"file://{store}", rank=rank, world_size=ranks)
    torch.manual_seed(rank)
    model = network(size)
    if backend != "none":
        model = nn.parallel.DistributedDataParallel(model)
    # DDP rebuilds its buckets in the second step.
    train(model, 2 + warmups)
    seconds = torch.tensor([train(model, iterations)], dtype=torch.float64)
    dist.all_reduce(seconds)
    if rank == 0:
        print(seconds.item() * 1e6 / ranks / iterations)
    # Gloo can deadlock on the GIL if the model holds the last reference to its group.
    del model
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
