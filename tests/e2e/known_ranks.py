"""Ranks whose tensors a test knows. Usage: known_ranks.py FUNCTION [ARGUMENTS]."""

import os
import time

import numpy as np
from oracle import known_tensor
from ranks import main, say, wait_for


def sum_known(comm):
    x = known_tensor(comm.rank)
    comm.allreduce(x)
    assert np.array_equal(x, sum(known_tensor(rank) for rank in range(comm.size)))


def sum_noise(comm, stop_file=""):
    """Floats whose sums depend on the order of adding. Once, or until the file exists."""
    noise = np.random.default_rng(comm.rank).standard_normal(200 * 256)
    stop = np.zeros(1, np.int8)
    while not stop[0]:
        comm.allreduce(noise.astype("float32"))
        comm.allreduce(noise.astype("float16"), "avg", reproducible=True)
        comm.allreduce(noise.astype("float16"), tolerance=0.05)
        comm.broadcast(noise[:1000].copy(), root=1)
        stop[0] = not stop_file or os.path.exists(stop_file)
        comm.allreduce(stop, "max")


def sum_until(comm, go_file, stop_file):
    """Sums once, waits for the first file, and then goes on until the second exists."""
    sum_known(comm)
    say("waiting")
    wait_for(go_file)
    stop = np.zeros(1, np.int8)
    while not stop[0]:
        sum_known(comm)
        stop[0] = os.path.exists(stop_file)
        comm.allreduce(stop, "max")
        time.sleep(0.01)
    say("ok")


if __name__ == "__main__":
    main(globals())
