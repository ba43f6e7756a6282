"""Rank 1 leaves, and the others wait for it. Usage: leaving_ranks.py FUNCTION [ARGUMENTS]."""

import ctypes
import os
import sys
import threading
import time

import numpy as np
from ranks import main, say

import weir
from weir._library import library

X = np.ones(3)
CALLS = {
    "allreduce": lambda comm: comm.allreduce(X.copy()),
    "reduce": lambda comm: comm.reduce(X.copy(), 1),
    "reduce_scatter": lambda comm: comm.reduce_scatter(np.ones(1), X),
    "broadcast": lambda comm: comm.broadcast(X.copy(), 0),
    "allgather": lambda comm: comm.allgather(np.ones(9), X),
    "barrier": lambda comm: comm.barrier(),
    "gather": lambda comm: comm.gather(np.ones(9), X, 0),
    "scatter": lambda comm: comm.scatter(np.ones(1), X, 0),
    "alltoall": lambda comm: comm.alltoall(X.copy(), X),
    "send": lambda comm: comm.send(X, 1),
    "recv": lambda comm: comm.recv(X.copy(), 1),
    "group": lambda comm: comm.group([comm.rank, 1]),
    "whole group": lambda comm: comm.group(range(3)),
    "split": lambda comm: comm.split(0),
}


def close_with_work(comms):
    for comm in comms:
        comm.recv(X.copy(), 0, tag=9, async_op=True)
        comm.close()


WAYS = {
    "close": lambda comms: [comm.close() for comm in comms],
    "abort": lambda comms: [comm.abort() for comm in comms],
    "close with work": close_with_work,
    "exit": lambda comms: os._exit(0),
    "exec": lambda comms: os.execvp("true", ["true"]),
    "raise": lambda comms: sys.exit(),
}


def every_call(world, way):
    """Each call has two communicators: it waits already on one, and comes late on the other."""
    cases = [(name, delay, world.group(range(3))) for name in CALLS for delay in (0, 1.5)]
    survivors = world.split(world.rank == 1)
    if world.rank == 1:
        time.sleep(0.5)
        return WAYS[way]([comm for _, _, comm in cases])
    told = []

    def wait(name, delay, comm):
        time.sleep(delay)
        try:
            CALLS[name](comm)
        except weir.Error as error:
            if error.status in (weir.Status.PEER, weir.Status.ABORTED) and "rank 1" in str(error):
                return told.append(name)
            say(f"{name}: {error}")

    threads = [threading.Thread(target=wait, args=case) for case in cases]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    survivors.barrier()
    assert sorted(told) == sorted(2 * list(CALLS))
    say("told")


def others_may_still_meet(world):
    if world.rank == 1:
        return say("ok")
    time.sleep(0.5)
    with world.group([0, 2]) as pair:
        pair.allreduce(x := np.ones(1))
    say("ok" if x[0] == 2 else "wrong")


def a_group_outlives_its_parent_while_it_joins(world):
    ranks, group, ready = (ctypes.c_int32 * 3)(0, 1, 2), ctypes.c_void_p(), ctypes.c_int()
    time.sleep(0.5 * world.rank)
    assert library().weir_comm_igroup(world._handle._pointer, ranks, 3, ctypes.byref(group)) == 0
    world.close()
    assert library().weir_comm_ready(group, 60_000, ctypes.byref(ready)) == 0 and ready
    library().weir_comm_destroy(group)
    say("ok")


if __name__ == "__main__":
    main(globals())
