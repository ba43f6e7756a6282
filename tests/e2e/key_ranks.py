"""Ranks whose tensors a test knows. Usage: key_ranks.py FUNCTION [ARGUMENTS]."""

import os
import time

import numpy as np
from oracle import known_tensor
from ranks import main, say


def sum_known(comm):
    x = known_tensor(comm.rank)
    comm.allreduce(x)
    assert np.array_equal(x, sum(known_tensor(rank) for rank in range(comm.size)))


def sum_until(comm, go_file, stop_file):
    """Sums once, waits for the first file, and then goes on until the second exists."""
    sum_known(comm)
    say("waiting")
    while not os.path.exists(go_file):
        time.sleep(0.01)
    stop = np.zeros(1, np.int8)
    while not stop[0]:
        sum_known(comm)
        stop[0] = os.path.exists(stop_file)
        comm.allreduce(stop, "max")
        time.sleep(0.01)
    say("ok")


if __name__ == "__main__":
    main(globals())
