"""Ranks that use the Python package's own logic. Usage: python_ranks.py FUNCTION."""

import contextlib
import os
import signal
import sys
import threading
import weakref

import numpy as np
from ranks import refusal, say

import weir


def every_call(comm):
    """Each argument reaches its place in the C call, and unused buffers may be None."""
    rank, size, root = comm.rank, comm.size, 1
    is_root = rank == root
    table = np.arange(size * size * 2).reshape(size, size, 2) ** 2
    mine, block, whole = table[rank], np.zeros(2, int), np.zeros((size, 2), int)

    comm.broadcast(mine if is_root else None, root, out=whole)
    assert (whole == table[root]).all()
    x = mine.copy()
    comm.reduce(x, root, "max", async_op=True).wait()
    assert (x == (table.max(0) if is_root else mine)).all()
    comm.reduce_scatter(block, mine, "sum", reproducible=True)
    assert (block == table.sum(0)[rank]).all()
    comm.allgather(whole, mine[0], timeout=60)
    assert (whole == table[:, 0]).all()
    comm.gather(whole if is_root else None, mine[1], root)
    assert (whole == table[:, int(is_root)]).all()
    comm.scatter(block, mine if is_root else None, root)
    assert (block == table[root, rank]).all()
    comm.alltoall(whole, mine)
    assert (whole == table[:, rank]).all()
    uneven = np.zeros(size * rank, int)
    comm.alltoall(uneven, np.full(sum(range(size)), rank), counts=np.arange(size))
    assert (uneven == np.repeat(range(size), rank)).all()
    sent = comm.send(mine[2], (rank + 1) % size, 2**32 - 1, async_op=True)
    comm.recv(block, (rank - 1) % size, 2**32 - 1)
    sent.wait()
    assert (block == table[rank - 1, 2]).all()
    assert comm.barrier().test()


def groups(comm):
    assert weir.find_host(comm.rank) == f"h{comm.rank}"
    for ranks in ([2, 0], [0, 1]):
        if comm.rank in ranks:
            with comm.group(ranks) as group:
                members = np.zeros(2, int)
                group.allgather(members, np.array([comm.rank]))
                assert list(members) == ranks
    part = comm.split(None if comm.rank == 1 else 7, key=-comm.rank)
    assert part is None if comm.rank == 1 else (part.rank, part.size) == (int(comm.rank == 0), 2)
    tied = comm.split(0)
    comm.close()
    assert (tied.rank, tied.size) == (comm.rank, comm.size)
    tied.barrier()
    assert "closed" in refusal(comm.group, [comm.rank])


def bad_arguments(comm):
    x, whole, me = np.ones(4, np.float32), np.ones(12, np.float32), comm.rank
    frozen = np.frombuffer(bytes(16), np.float32)
    for words, call, *arguments in [
        ("root must be a whole number from 0 to 2, not 3", comm.broadcast, x, 3),
        ("not 4294967296", comm.reduce, x, 2**32),
        ("not 'sum'", comm.reduce, x, "sum"),
        ("`x` is read-only", comm.reduce, frozen, me),
        ("`x` is read-only", comm.recv, frozen, 0),
        ("`out` has 4 of float32, but needs 12", comm.allgather, x, x),
        ("but needs 12 of float64", comm.allgather, whole, np.ones(4)),
        ("`x` has 4 of float32, but needs 12", comm.reduce_scatter, x, x),
        ("for `out`, not NoneType", comm.gather, None, x, me),
        ("for `x`, not NoneType", comm.scatter, x, None, me),
        ("do not divide among 3 ranks", comm.alltoall, x.copy(), x),
        ("3 numbers that add up to 4", comm.alltoall, whole, x, None, [1, 1, 1]),
        ("each of `counts` must be", comm.alltoall, whole, x, None, [4, 1, -1]),
        ("`out` holds float64", comm.alltoall, np.ones(12), whole),
        ("peer must be", comm.send, x, -1),
        ("tag must be", comm.send, x, 0, -1),
        ("each of `ranks` must be", comm.group, [me, 3]),
        ("a sequence of whole numbers", comm.group, 2),
        ("color must be", comm.split, "red"),
        ("rank must be", weir.find_host, -1),
    ]:
        assert words in (message := refusal(call, *arguments)), message
    assert "number of seconds" in refusal(comm.barrier, timeout="1s")
    assert "sharded" in refusal(weir.Communicator, aggregators="cloud")
    assert "expected a string" in refusal(weir.Communicator, job=5)
    comm.barrier()


def repeated_sums(comm):
    """A sum that skips its checks the second time still refuses what they would."""
    for step in range(3):
        x = np.full((2, 3), step, np.float32)
        assert comm.allreduce(x).losses() == weir.Losses((), 1)
        assert (x == step * comm.size).all()
    out = np.empty_like(x)
    comm.allreduce(x, out=out)
    assert (out == comm.size * x).all()
    assert "Fortran order" in refusal(comm.allreduce, x.T)
    assert "strided" in refusal(comm.allreduce, np.ones(12, np.float32)[::2])
    assert "read-only" in refusal(comm.allreduce, np.frombuffer(bytes(24), np.float32))
    assert "unknown op" in refusal(comm.allreduce, x, ["sum"])
    comm.close()
    assert "closed" in refusal(comm.allreduce, x)


def dropped_behind_a_message(comm):
    """A message that stays in flight does not keep later requests' arrays alive."""
    received = comm.recv(np.zeros(1), comm.rank, async_op=True)
    x = np.ones(1)
    comm.allreduce(x, async_op=True)
    dropped = weakref.ref(x)
    del x
    for _ in range(40):
        comm.barrier()
    assert dropped() is None
    comm.send(np.ones(1), comm.rank)
    received.wait()


def interrupted(comm):
    """Ctrl-C ends calls that only a rank that never calls could end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for call in (lambda c: c.recv(np.ones(1), 1), lambda c: c.split(0), lambda c: c.group([0, 1])):
        with comm.group(range(comm.size)) as spare:
            comm.barrier()
            if comm.rank == 0:
                with contextlib.suppress(KeyboardInterrupt):
                    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
                    call(spare)
                    raise AssertionError("it returned")
            comm.barrier()


if __name__ == "__main__":
    with weir.Communicator() as communicator:
        globals()[sys.argv[1]](communicator)
    say("ok")
