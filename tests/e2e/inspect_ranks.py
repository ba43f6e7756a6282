"""Ranks that hang, for the tests of `weir inspect`. Usage: inspect_ranks.py FUNCTION [FILE]."""

import os
import signal
import time

import numpy as np
from ranks import main, say

TIMEOUT = 0.6


def warm_up(comm):
    for _ in range(3):
        comm.allreduce(np.ones(50_000, np.float32))


def last_never_calls(comm):
    warm_up(comm)
    if comm.rank == comm.size - 1:
        time.sleep(TIMEOUT + 0.4)
    comm.allreduce(np.ones(50_000, np.float32), timeout=TIMEOUT)


def last_is_late(comm):
    warm_up(comm)
    if comm.rank == comm.size - 1:
        time.sleep(0.4)
    warm_up(comm)


def last_stops(comm, go_file):
    """A rank copies ordinary memory in by itself, so a stopped one sends only its first pieces."""
    warm_up(comm)
    values = np.ones(4_000_000, np.float32)
    if comm.rank == comm.size - 1:
        request = comm.allreduce(values, async_op=True)
        time.sleep(0.05)
        say(os.getpid())
        os.kill(os.getpid(), signal.SIGSTOP)
        return request.wait()
    while not os.path.exists(go_file):
        time.sleep(0.01)
    comm.allreduce(values, timeout=TIMEOUT)


if __name__ == "__main__":
    main(globals())
