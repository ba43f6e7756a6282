"""mpi4py programs that know nothing of Weir: `mpi_ranks.py FUNCTION [ARGUMENTS]`."""

import hashlib
import json
import os
import signal
import sys
import threading
from pathlib import Path

import numpy as np
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
ARITHMETIC = ["SUM", "PROD", "MIN", "MAX"]
BITWISE = ["BAND", "BOR", "BXOR"]
LOGICAL = ["LAND", "LOR", "LXOR"]
INTEGERS = """SIGNED_CHAR UNSIGNED_CHAR SHORT UNSIGNED_SHORT INT UNSIGNED LONG UNSIGNED_LONG
    LONG_LONG UNSIGNED_LONG_LONG INT8_T UINT8_T INT16_T UINT16_T
    INT32_T UINT32_T INT64_T UINT64_T"""


def numbers(dtype, count, seed, rank=WORLD.rank):
    """Small whole numbers, so that no result depends on rounding or overflow."""
    random = np.random.default_rng([seed, rank])
    real, imaginary = random.integers(0 if np.dtype(dtype).kind == "u" else -4, 5, (2, count))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def check_sum(comm, world_ranks, seed, count=3001):
    total = numbers("f8", count, seed)
    comm.Allreduce(MPI.IN_PLACE, total)
    assert np.array_equal(total, sum(numbers("f8", count, seed, rank) for rank in world_ranks))


def print_from_all(result):
    results = WORLD.gather(result)
    if WORLD.rank == 0:
        print(json.dumps(results))


def pairs_that_weir_takes():
    for name in INTEGERS.split():
        kind = "u" if name.startswith("U") else "i"
        yield name, f"{kind}{getattr(MPI, name).size}", ARITHMETIC + BITWISE + LOGICAL
    for name in "AINT OFFSET COUNT INTEGER INTEGER1 INTEGER2 INTEGER4 INTEGER8".split():
        yield name, f"i{getattr(MPI, name).size}", ["SUM", "PROD"] + BITWISE
    for name in "FLOAT DOUBLE REAL DOUBLE_PRECISION REAL4 REAL8".split():
        yield name, f"f{getattr(MPI, name).size}", ARITHMETIC
    for name in "C_FLOAT_COMPLEX C_DOUBLE_COMPLEX CXX_DOUBLE_COMPLEX COMPLEX".split():
        yield name, f"c{getattr(MPI, name).size}", ["SUM"]
    yield "C_BOOL", "?", LOGICAL
    yield "CXX_BOOL", "?", LOGICAL
    yield "BYTE", "u1", BITWISE


def every_type_and_op():
    digests, total_bytes = {}, 0
    for name, dtype, ops in pairs_that_weir_takes():
        for op in ops:
            kind, seed = getattr(MPI, name), len(digests)
            data = numbers(dtype, 2500 + seed, seed)
            out = np.empty_like(data)
            WORLD.Allreduce([data, kind], [out, kind], getattr(MPI, op))
            assert np.array_equal(data, numbers(dtype, len(data), seed))
            WORLD.Allreduce(MPI.IN_PLACE, [data, kind], getattr(MPI, op))
            assert np.array_equal(data, out)
            digests[f"{name} {op}"] = hashlib.sha1(out).hexdigest()
            total_bytes += 2 * out.nbytes
    print_from_all({"digests": digests, "bytes": total_bytes})


def add_doubles(source, target, _):
    np.frombuffer(target, "f8")[:] += np.frombuffer(source, "f8")


def what_weir_lacks():
    def reduced(data, kind, op, comm=WORLD):
        out = np.zeros_like(data)
        comm.Allreduce([data, kind], [out, kind], op)
        return str(out.tolist())

    own_op = MPI.Op.Create(add_doubles, commute=True)
    triple = MPI.DOUBLE.Create_contiguous(3).Commit()
    half = WORLD.Split(WORLD.rank % 2)
    across = half.Create_intercomm(0, WORLD, 1 - WORLD.rank % 2)
    print_from_all(
        [
            reduced(numbers("g", 6, 0), MPI.LONG_DOUBLE, MPI.SUM),
            reduced(numbers("i4", 6, 1), MPI.TWOINT, MPI.MINLOC),
            reduced(numbers("f8", 6, 2), triple, own_op),
            reduced(numbers("f8", 6, 3), MPI.DOUBLE, own_op),
            reduced(numbers("c16", 6, 4), MPI.C_DOUBLE_COMPLEX, MPI.PROD),
            reduced(numbers("f8", 0, 5), MPI.DOUBLE, MPI.SUM),
            reduced(numbers("f8", 6, 6), MPI.DOUBLE, MPI.SUM, MPI.COMM_SELF),
            reduced(numbers("f8", 6, 7), MPI.DOUBLE, MPI.SUM, across),
            WORLD.allreduce(WORLD.rank),
        ]
    )


def sums():
    for seed, comm in enumerate([WORLD, WORLD, WORLD.Dup()]):
        check_sum(comm, range(WORLD.size), seed)


def repeated(count, repeats):
    for _ in range(int(repeats)):
        check_sum(WORLD, range(WORLD.size), 0, int(count))
    WORLD.Iallreduce(MPI.IN_PLACE, ones := np.ones(int(count))).Wait()
    assert (ones == WORLD.size).all()


def sum_in_rank_order():
    parts = [np.random.default_rng(rank).normal(size=50_000) for rank in range(WORLD.size)]
    out = np.empty_like(parts[0])
    for late in range(WORLD.size):
        threading.Event().wait(0.05 if WORLD.rank == late else 0)
        WORLD.Allreduce(parts[WORLD.rank], out)
        assert np.array_equal(out, sum(parts))


def subgroups():
    """Ranks 2 and 0, in that order, sum and wait for a line of input; rank 1 is left out."""
    pair = WORLD.Split(MPI.UNDEFINED if WORLD.rank == 1 else 0, -WORLD.rank)
    if pair:
        check_sum(pair, [0, 2], 0)
    pause("joined")
    if pair:
        pair.Free()
    pause("freed")


def pause(word):
    WORLD.Barrier()
    if WORLD.rank == 0:
        print(word, flush=True)
        sys.stdin.readline()
    WORLD.Barrier()


def cycles():
    def resources():
        mappings = Path("/proc/self/maps").read_text().count("weir-channel")
        return len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task")), mappings

    check_sum(WORLD, range(WORLD.size), 0)
    before = resources()
    for cycle in range(30):
        # Handles are reused, each time for other ranks.
        members = [rank for rank in range(WORLD.size) if rank != cycle % WORLD.size]
        group = WORLD.Split(0 if WORLD.rank in members else MPI.UNDEFINED)
        if group:
            copy = group.Dup()
            check_sum(group, members, cycle)
            group.Free()
            check_sum(copy, members, cycle + 1)
            copy.Free()
    assert all(now <= then for now, then in zip(resources(), before))


def threads():
    def work(comm, first_seed):
        for seed in range(first_seed, first_seed + 10):
            check_sum(comm, range(WORLD.size), seed)
        finished.append(first_seed)

    assert MPI.Query_thread() == MPI.THREAD_MULTIPLE
    finished = []
    workers = [threading.Thread(target=work, args=(WORLD.Dup(), 10 * i)) for i in range(3)]
    # Each rank starts with another communicator, so one lock round the joins would deadlock.
    for worker in workers[WORLD.rank :] + workers[: WORLD.rank]:
        worker.start()
    for worker in workers:
        worker.join()
    assert len(finished) == 3


def progress():
    """Rank 1 enters the all-reduce only once rank 0, from inside it, has sent or received."""
    check_sum(WORLD, [0, 1], 0)
    for seed, sender in enumerate([0, 1]):
        message = numbers("f8", 1 << 19, seed, sender)
        buffer = message if WORLD.rank == sender else np.zeros_like(message)
        start = WORLD.Isend if WORLD.rank == sender else WORLD.Irecv
        if WORLD.rank == 0:
            WORLD.Probe(source=1, tag=1)  # an unread message must not hinder the others
            request = start(buffer, 1, tag=0)
        else:
            WORLD.send("unread", 0, tag=1)
            start(buffer, 0, tag=0).Wait()
        check_sum(WORLD, [0, 1], seed)
        if WORLD.rank == 0:
            request.Wait()
            assert WORLD.recv(source=1, tag=1) == "unread"
        assert np.array_equal(buffer, message)


def agent_dies(pid):
    check_sum(WORLD, range(WORLD.size), 0)
    WORLD.Barrier()
    if WORLD.rank == 1:
        os.kill(int(pid), signal.SIGKILL)
    WORLD.Barrier()
    try:
        check_sum(WORLD, range(WORLD.size), 1)
    except MPI.Exception as error:
        print_from_all(error.Get_error_class() == MPI.ERR_OTHER)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
