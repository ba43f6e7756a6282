"""What the ranks of the end-to-end tests do. Usage: ranks.py FUNCTION [ARGUMENTS]."""

import contextlib
import gc
import hashlib
import os
import signal
import sys
import threading
import time

import numpy as np
import oracle

import weir


def say(text):
    """One write, so that the ranks' lines do not mix."""
    os.write(1, f"{text}\n".encode())


def wait_for(file):
    while not os.path.exists(file):
        time.sleep(0.01)


def report(error):
    say(f"{error.status.name}: {error}")


def refusal(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except weir.Error as error:
        return str(error)
    raise AssertionError("it was accepted")


def reduce_and_check(comm, dtype, op, count, step, **options):
    """Steps take turns at shared and ordinary memory, in place and out of place."""
    values = oracle.tensor(dtype, op, count, comm.rank, step)
    empty = comm.empty if (step + comm.rank) % 2 else np.empty
    x = empty(count, values.dtype)
    x[:] = values
    out = x if step % 3 else empty(count, values.dtype)
    comm.allreduce(x, op, out=out, dtype=dtype, **options)
    # The digests show that all ranks have the same bits, so they can share the checking.
    if step % comm.size == comm.rank:
        oracle.check(out, dtype, op, comm.size, step)
    assert out is x or np.array_equal(x, values)
    return out.tobytes()


def everything(comm, payload):
    per_packet = int(payload) // 4
    counts = [0, 1, 2, per_packet - 1, per_packet, per_packet + 1, 300 * per_packet + 7]
    cases = [("float32", "sum", count) for count in counts]
    cases += [(dtype, op, 2 * per_packet + 3) for dtype, op in oracle.REDUCTIONS]
    digest = hashlib.sha256()
    for step, case in enumerate(cases):
        digest.update(reduce_and_check(comm, *case, step, reproducible=step % 5 == 4))
    say(digest.hexdigest())


def digest_of_sum(comm, reproducible):
    bits = reduce_and_check(comm, "float32", "sum", 200_000, 0, reproducible=reproducible == "yes")
    say(hashlib.sha256(bits).hexdigest())


def sum_by_host(comm, hosts):
    """The ranks fill `hosts` in turn."""
    for dtype in ("float32", "float16"):
        inputs = [oracle.tensor(dtype, "sum", 100_003, rank, 0) for rank in range(comm.size)]
        wide = [x.astype("float32") * 4 ** (rank % 5) for rank, x in enumerate(inputs)]
        comm.allreduce(x := wide[comm.rank].astype(dtype), reproducible=True)
        by_host = sum(sum(wide[host :: int(hosts)]) for host in range(int(hosts)))
        assert x.tobytes() == by_host.astype(dtype).tobytes()
    say("ok")


def specials(comm):
    """NaN and Inf survive from any rank, in any position; wide sums do not overflow."""
    for dtype in oracle.FLOATS:
        for op, special in [(op, np.nan) for op in ("min", "max", "sum", "avg", "prod")] + [
            *[(op, np.inf) for op in ("max", "sum", "avg", "prod")],
            ("min", -np.inf),
        ]:
            for source in range(comm.size):
                places = [0, 17, 2047, 2048, 4096, 4132]
                values = np.ones(4133)
                values[places] = special if comm.rank == source else 1
                x = oracle.encode(values, dtype)
                comm.allreduce(x, op, dtype=dtype)
                result = oracle.decode(x, dtype)
                np.testing.assert_array_equal(result[places], special)
                assert np.isfinite(np.delete(result, places)).all()
    large = np.full(100, 60000, np.float16)
    comm.allreduce(large, "avg")
    assert (large == 60000).all()
    say("ok")


def extreme_means(comm):
    for dtype in oracle.INTEGERS:
        limits = np.iinfo(dtype)
        x = np.array([limits.max, limits.min, limits.max - (comm.rank == 0)], dtype)
        comm.allreduce(x, "avg")
        assert x.tolist() == [limits.max, limits.min, limits.max - 1]
    x = np.array([-7 * (comm.rank == 0)], "int8")
    comm.allreduce(x, "avg")
    assert x[0] == int(-7 / comm.size)
    say("ok")


def in_flight(comm):
    counts = [700_000 if step % 50 == 0 else step for step in range(300)]
    tensors = [oracle.tensor("int32", "sum", n, comm.rank, step) for step, n in enumerate(counts)]
    requests = [comm.allreduce(x, async_op=True) for x in tensors]
    for step, request in reversed(list(enumerate(requests))):
        request.wait()
        assert request.test()
        oracle.check(tensors[step], "int32", "sum", comm.size, step)
    say("ok")


def progress_without_calls(comm, folder):
    """Rank 0 makes no call until the others have their results."""
    x = oracle.tensor("int32", "sum", 5_000_000, comm.rank, 0)
    request = comm.allreduce(x, async_op=True, timeout=60)
    while comm.rank == 0 and len(os.listdir(folder)) < comm.size - 1:
        time.sleep(0.01)
    request.wait()
    open(f"{folder}/{comm.rank}", "w").close()
    oracle.check(x, "int32", "sum", comm.size, 0)
    say("ok")


def lifetimes(comm):
    """Arrays and requests may be dropped early, and arrays may outlive their communicator."""
    for empty in (comm.empty, np.zeros):
        comm.allreduce(empty(3_000_000, "float32"), async_op=True)
    gc.collect()
    many = [comm.empty((2, 3), "int64") for _ in range(3000)]
    for _ in range(12):
        many.append(comm.empty((2, 3), "int64"))
        comm.empty(64 << 20, "uint8")
    assert len(os.listdir("/proc/self/fd")) < 12
    for _ in range(3):
        big = comm.empty(70 << 20, "uint8")[-9:]
        big[:] = 2
        comm.allreduce(big)
        assert (big == 2 * comm.size).all()
    comm.close()
    with weir.Communicator() as again:
        many[-1][:] = again.rank
        again.allreduce(many[-1], "max")
    assert (many[-1] == comm.size - 1).all()
    assert "closed" in refusal(comm.allreduce, many[0])
    say("ok")


def bad_arguments(comm):
    x = np.ones((4, 4), np.float32)
    frozen = np.frombuffer(bytes(64), np.float32)
    for array, options, words in [
        (x[:, ::2], {}, "strided"),
        (x.T, {}, "Fortran"),
        ([1.0], {}, "expected a NumPy array"),
        (frozen, {}, "read-only"),
        (x.astype(">f4"), {}, "byte order"),
        (x.astype(complex), {}, "not supported"),
        (x, {"op": "mean"}, "unknown op"),
        (x, {"op": "xor"}, "needs an integer type"),
        (x, {"dtype": "bfloat16"}, "needs a uint16 array"),
        (x, {"out": x[:2]}, "`out` has 8"),
        (x[:2], {"out": x[1:3]}, "overlap"),
        (x, {"timeout": -1}, "above zero"),
    ]:
        assert words in refusal(comm.allreduce, array, **options)
    assert "shape" in refusal(comm.empty, -1)
    assert "more than this machine has" in refusal(comm.empty, 1 << 50, "uint8")
    comm.allreduce(frozen, out=x)
    assert (x == 0).all()
    say("ok")


def disagree(comm, what):
    odd = comm.rank == 1
    x = np.ones(5000 + (odd and what == "count"), "int32" if odd and what == "type" else "float32")
    comm.allreduce(x, "max" if odd and what == "op" else "sum")


def loop(comm, stop_file="", forks=""):
    """Sums and checks until the file exists, or something fails."""
    stop = np.zeros(1, np.int8)
    for step in range(1_000_000):
        reduce_and_check(comm, "int32", "sum", 100_000, step)
        stop[0] = os.path.exists(stop_file)
        comm.allreduce(stop, "max")
        if step == 0:
            if forks and os.fork() == 0:
                assert "parent process" in refusal(comm.allreduce, stop)
                time.sleep(60)
                os._exit(0)
            say(f"{comm.rank} {os.getpid()}")
        if stop[0]:
            return say("ok")


def sum_ten_times(comm, count):
    for step in range(10):
        reduce_and_check(comm, "float32", "sum", int(count), step)


def sum_in_groups(comm):
    """Both the split and the reversed order leave hosts with other numbers of ranks."""
    for group in comm.split(comm.rank % 3 == 0, 0), comm.split(0, -comm.rank):
        with group:
            for step, count in enumerate([1, 100_003]):
                reduce_and_check(group, "bfloat16", "avg", count, step)
    say("ok")


def interrupted(comm):
    """Ctrl-C in a blocking call aborts it, so that nothing writes to its array afterwards."""
    if comm.rank == 0:
        # A shell starts its background jobs with SIGINT ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        with contextlib.suppress(KeyboardInterrupt):
            comm.allreduce(np.ones(1_000_000))
        say("ok" if "aborted" in refusal(comm.allreduce, np.ones(1)) else "still open")
    else:
        time.sleep(1.5)
        say("ok" if "aborted" in refusal(comm.allreduce, np.ones(1_000_000)) else "not told")


def late(comm, seconds, timeout=None):
    """The last rank computes for a while before its call."""
    deadline = time.monotonic() + float(seconds)
    while comm.rank == comm.size - 1 and time.monotonic() < deadline:
        time.sleep(0.1)
    reduce_and_check(comm, "float32", "sum", 100_000, 0, timeout=timeout and float(timeout))
    say("ok")


def pause(comm, go_file):
    """Sums, waits until the file exists, and sums again."""
    reduce_and_check(comm, "float32", "sum", 100_000, 0)
    say("paused")
    while not os.path.exists(go_file):
        time.sleep(0.05)
    reduce_and_check(comm, "float32", "sum", 100_000, 1)
    say("ok")


def abort_from_a_thread(comm):
    """Rank 2 never calls, so nothing but the abort can end the others' wait."""
    if comm.rank == 0:
        threading.Timer(0.3, comm.abort).start()
    if comm.rank == 2:
        time.sleep(1.5)
    comm.allreduce(np.ones(10_000_000, np.float32))


def idle(comm):
    comm.allreduce(np.ones(1))
    say("idle")
    time.sleep(120)


def past_two_billion(comm):
    count, period = 2**31 + 12_345, 251
    x = (comm.empty if comm.rank == 0 else np.empty)(count, "uint8")
    patterns = [(np.arange(period) * (rank + 3)).astype(np.uint8) for rank in range(comm.size)]
    whole = count - count % period
    x[:whole].reshape(-1, period)[:] = patterns[comm.rank]
    x[whole:] = 7 + comm.rank
    comm.allreduce(x)
    assert (x[:whole].reshape(-1, period) == sum(patterns)).all() and (x[whole:] == 15).all()
    say("ok")


def main(functions):
    try:
        with weir.Communicator() as comm:
            functions[sys.argv[1]](comm, *sys.argv[2:])
    except weir.Error as failure:
        report(failure)
        sys.exit(3)


if __name__ == "__main__":
    main(globals())
