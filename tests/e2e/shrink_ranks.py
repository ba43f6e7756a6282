"""Ranks that go on without others. Usage: shrink_ranks.py FUNCTION [ARGUMENTS]."""

import os
import random
import signal
import threading
import time

import numpy as np
import pytest
from ranks import main, say

import weir


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def error_of(call, *arguments, **options):
    with pytest.raises(weir.Error) as caught:
        call(*arguments, **options)
    return caught.value


def check_sum(comm, first_ranks, count=30_000):
    x = comm.empty(count, "int64") if comm.rank % 2 else np.empty(count, "int64")
    x[:] = 1 << first_ranks[comm.rank]
    comm.allreduce(x)
    assert (x == sum(1 << rank for rank in first_ranks)).all()


def one_goes(world, way):
    """Rank 1 goes after three collectives. Rank 3 is still computing when the others shrink."""
    for _ in range(3):
        check_sum(world, range(4))
    if world.rank == 1:
        time.sleep(0.2)
        return {"dies": die, "leaves": world.close, "aborts": world.abort}[way]()
    time.sleep(1 if world.rank == 3 else 0)
    error = error_of(world.barrier)
    assert error.ranks == [1] and world.finished == 3
    with world.shrink() as shrunk:
        assert "shrunk already" in str(error_of(world.shrink))
        world.close()
        assert (shrunk.survivors, shrunk.finished_by_all) == ([0, 2, 3], 3)
        assert (shrunk.survivors[shrunk.rank], shrunk.size) == (world.rank, 3)
        check_sum(shrunk, [0, 2, 3])
        shrunk.group(range(3)).barrier()
    say("ok")


def one_hangs(world):
    """Rank 2 is left out by a timeout, and is told so when it wakes."""
    signals = world.group(range(4))
    if world.rank == 2:
        signals.barrier()
        assert error_of(world.barrier).ranks == [2]
        assert "gone on without rank 2" in str(error_of(world.shrink))
    else:
        error = error_of(world.barrier, timeout=1)
        assert (error.status, error.ranks) == (weir.Status.TIMEOUT, [2])
        check_sum(world.shrink(), [0, 1, 3])
        signals.barrier()
    signals.barrier()
    say("ok")


def without_a_failure(world):
    """Ranks 0 and 3 leave out two that live on and call nothing."""
    signals = world.group(range(4))
    check_sum(world, range(4))
    if world.rank in (0, 3):
        shrunk = world.shrink(absent=[1, 2])
        assert (shrunk.survivors, shrunk.finished_by_all) == ([0, 3], 1)
        check_sum(shrunk, [0, 3])
    signals.barrier()
    assert world.survivors is None
    say("ok")


def many_die(world, seed):
    """All but ranks 1 and 4 die at random times, some while the others shrink."""
    if world.rank not in (1, 4):
        delay = random.Random(f"{seed} {world.rank}").uniform(0.1, 0.13)
        threading.Timer(delay, die).start()
    comm, first_ranks, history = world, list(range(world.size)), []
    while len(first_ranks) > 2:
        error = error_of(lambda: [check_sum(comm, first_ranks) for _ in iter(int, 1)])
        assert error.status == weir.Status.PEER
        assert error.ranks and not {first_ranks[rank] for rank in error.ranks} & {1, 4}
        with comm as old:
            comm = old.shrink()
            assert 0 <= old.finished - comm.finished_by_all <= 1
        first_ranks = [first_ranks[rank] for rank in comm.survivors]
        history.append((first_ranks, comm.finished_by_all))
    check_sum(comm, [1, 4])
    say(history)


def node_dies(world, pid):
    world.barrier()
    if world.rank == 0:
        time.sleep(0.2)
        os.kill(int(pid), signal.SIGKILL)
    error = error_of(lambda: [check_sum(world, range(world.size)) for _ in iter(int, 1)])
    try:
        say(f"{error.ranks} {world.shrink().survivors}")
    except weir.Error as failure:
        say(failure.status.name)


if __name__ == "__main__":
    main(globals())
