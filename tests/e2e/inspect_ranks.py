"""Ranks that hang, for the tests of `weir inspect`. Usage: inspect_ranks.py FUNCTION [FILE]."""

import os
import signal
import time
from pathlib import Path

import numpy as np
from ranks import main, say, wait_for

TIMEOUT = 0.6


def warm_up(comm):
    for _ in range(3):
        comm.allreduce(np.ones(50_000, np.float32))


def last_never_calls(comm, timed_out_file):
    warm_up(comm)
    if comm.rank == comm.size - 1:
        wait_for(timed_out_file)
    try:
        comm.allreduce(np.ones(50_000, np.float32), timeout=TIMEOUT)
    finally:
        Path(timed_out_file).touch()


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
    wait_for(go_file)
    comm.allreduce(values, timeout=TIMEOUT)


if __name__ == "__main__":
    main(globals())
