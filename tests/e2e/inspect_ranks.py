"""Ranks that hang, for the tests of `weir inspect`. Usage: inspect_ranks.py FUNCTION."""

import os
import signal
import time

import numpy as np
from ranks import main, say

TIMEOUT = 1.3


def warm_up(comm):
    for _ in range(3):
        comm.allreduce(np.ones(50_000, np.float32))


def last_never_calls(comm):
    warm_up(comm)
    if comm.rank == comm.size - 1:
        time.sleep(TIMEOUT + 0.6)
    comm.allreduce(np.ones(50_000, np.float32), timeout=TIMEOUT)


def last_is_late(comm):
    warm_up(comm)
    if comm.rank == comm.size - 1:
        time.sleep(1.1)
    warm_up(comm)


def last_stops(comm):
    """A rank copies ordinary memory in by itself, so a stopped one sends only its first pieces."""
    warm_up(comm)
    is_last = comm.rank == comm.size - 1
    if not is_last:
        time.sleep(0.1)
    request = comm.allreduce(np.ones(4_000_000, np.float32), async_op=True, timeout=TIMEOUT)
    if is_last:
        time.sleep(0.05)
        say(os.getpid())
        os.kill(os.getpid(), signal.SIGSTOP)
    request.wait()


if __name__ == "__main__":
    main(globals())
