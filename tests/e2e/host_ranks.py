"""Ranks that share a host. Usage: host_ranks.py FUNCTION [ARGUMENTS]."""

import ctypes
import itertools
import mmap
import os
import platform
import signal
import threading
import time
from pathlib import Path

import numpy as np
import oracle
from buffer_ranks import full, stopped_agent
from collective_ranks import KINDS, Trial
from harness import wait_until
from ranks import main, refusal, say
from weir._library import check, library

LIBC = ctypes.CDLL(None)
ROUND_UPWARD = 0x800 if platform.machine() == "x86_64" else 0x400000


def without_the_agent(comm):
    """The agent only has to introduce the ranks, and their shared heaps, to each other."""

    def every_kind():
        for step, (kind, count) in enumerate(itertools.product(KINDS, (5, 20_000))):
            getattr(Trial(comm, step, "int32", count), kind)()

    keeps_the_region = comm.empty(1)
    every_kind()
    if comm.rank == 0:
        with stopped_agent():
            every_kind()
            comm.barrier()
    else:
        every_kind()
        comm.barrier()
    del keeps_the_region
    say("ok")


def small_calls_go_on_unattended(comm, folder):
    """Rank 1 posts first, and makes no call until the others have finished, and its time is up."""
    posted, finished = Path(folder, "posted"), Path(folder, "finished")
    tensors = [np.full(2000, comm.rank + step) for step in range(50)]
    if comm.rank != 1:
        wait_until(posted.exists)
    requests = [comm.broadcast(x, 0, async_op=True, timeout=3) for x in tensors]
    if comm.rank == 1:
        posted.touch()
        wait_until(finished.exists)
        time.sleep(3)
    for request in requests:
        request.wait()
    if comm.rank == 0:
        finished.touch()
    assert all((x == step).all() for step, x in enumerate(tensors))
    say("ok")


def long_and_unaligned(comm):
    """So long a result is written in whole cache lines, apart from the ends of each chunk."""
    for dtype, op in ("uint8", "xor"), ("bfloat16", "avg"):
        values = oracle.tensor(dtype, op, (9 << 20) // (1 + (op == "avg")) + 3, comm.rank, 0)
        padded = np.zeros(values.size + 2 + comm.rank, values.dtype)
        comm.allreduce(values, op, out=(out := padded[1 + comm.rank : -1]), dtype=dtype)
        assert padded[comm.rank] == padded[-1] == 0
        if comm.rank == (op == "avg"):
            oracle.check(out, dtype, op, comm.size, 0)
    say("ok")


def with_odd_rounding(comm):
    """Each rank adds on its own thread, whose floating-point mode must not matter."""
    libm = ctypes.CDLL("libm.so.6")
    for count in (3, 100_000):
        x = np.full(count, 1 if comm.rank == 0 else 1e-10, "float32")
        assert libm.fesetround(ROUND_UPWARD * (comm.rank % 2)) == 0
        comm.allreduce(x)
        assert libm.fegetround() == ROUND_UPWARD * (comm.rank % 2)
        libm.fesetround(0)
        assert (x == 1).all()
    say("ok")


def with_fresh_regions(comm):
    """Each array is the heap's only one, so it has a new region, which the others must map."""
    for _ in range(300):
        x = full(comm.empty, 10_000, 1)
        comm.allreduce(x)
        assert (x == comm.size).all()
        del x
    assert Path("/proc/self/maps").read_text().count("weir-buffers") <= 40 * comm.size
    say("ok")


def until_it_fails(comm, stop):
    """Every call that returns is checked. Rank 0 alone looks for the file that ends the loop."""
    say(f"{comm.rank} {os.getpid()}")
    for step in itertools.count():
        count = (7, 3000, 400_000)[step % 3]
        trial = Trial(comm, step, "int32", count)
        comm.allreduce(x := trial.holding(trial.block(comm.rank)), trial.op)
        trial.check_reduced(x)
        getattr(Trial(comm, step, "int32", count // comm.size), KINDS[step % len(KINDS)])()
        comm.broadcast(is_over := np.array([os.path.exists(stop)], "uint8"))
        if is_over[0]:
            return say("ok")


def stall_in_mid_slice(x, call, is_stalled, may_go_on):
    """The first touch of `x` faults, and the handler holds this thread until it gets a signal."""
    pages = ctypes.c_void_p(x.ctypes.data), ctypes.c_size_t(x.nbytes)
    caller = threading.current_thread()

    def release():
        wait_until(lambda: has_blocked_faults(caller.native_id))
        is_stalled.touch()
        wait_until(may_go_on.exists)
        assert LIBC.mprotect(*pages, mmap.PROT_READ | mmap.PROT_WRITE) == 0
        signal.pthread_kill(caller.ident, signal.SIGUSR1)

    signal.signal(signal.SIGUSR1, lambda *_: None)
    LIBC.signal(signal.SIGSEGV, LIBC.pause)
    assert LIBC.mprotect(*pages, 0) == 0
    threading.Thread(target=release).start()
    return refusal(call)


def has_blocked_faults(thread):
    """A thread blocks a signal while it is in that signal's handler."""
    status = Path(f"/proc/self/task/{thread}/status").read_text()
    blocked = int(status.partition("SigBlk:")[2].split()[0], 16)
    return blocked == 1 << signal.SIGSEGV - 1


def receive_on_this_thread(comm, x):
    """With `comm.recv` the helper thread may copy, and it blocks SIGSEGV, so a fault would kill."""
    recv = library()["weir_recv"]
    recv.argtypes = library().weir_irecv.argtypes[:-1]
    _, *arguments = comm._message(x, None, 0, 0)
    check(recv(comm._handle._pointer, x.ctypes.data, *arguments, None))


def after_a_stalled_peer(comm, kind, folder):
    """Rank 1 stalls while it uses rank 0's buffer, and goes on once rank 0's call has failed."""
    is_stalled, may_go_on, has_ended = (Path(folder, name) for name in ("a", "b", "c"))
    x = full(comm.empty, 1 << 19, 1)
    calls = {
        "allreduce": lambda **options: comm.allreduce(x, **options),
        "broadcast": lambda **options: comm.broadcast(x, 0, **options),
        "message": lambda **options: (
            receive_on_this_thread(comm, x) if comm.rank else comm.send(x, 1, **options)
        ),
    }
    calls[kind]()
    x[:] = 1
    if comm.rank == 1:
        wait_until(Path(folder, "posted").exists)
        assert "aborted" in stall_in_mid_slice(x, calls[kind], is_stalled, may_go_on)
        assert x.max() <= 2
        has_ended.touch()
    else:
        request = calls[kind](async_op=True)
        Path(folder, "posted").touch()
        wait_until(is_stalled.exists)
        comm.abort()
        refusal(request.wait)
        x[:] = 7000
        may_go_on.touch()
        wait_until(has_ended.exists)
        assert (x == 7000).all()
    say("ok")


def keeps_its_buffer_shared(comm):
    """A failure with nobody in mid-slice leaves a shared array shared."""
    x = full(comm.empty, 100_000, 1)
    assert "disagree" in refusal(comm.allreduce, x[comm.rank :])
    assert "rw-p" not in "".join(
        line for line in Path("/proc/self/maps").read_text().splitlines() if "weir-buffers" in line
    )
    say("ok")


def stops_in_a_call(comm, victim):
    comm.barrier()
    x = np.ones(3_000_000, "float32")
    if comm.rank != int(victim):
        time.sleep(0.3)
        return comm.allreduce(x, timeout=1)
    request = comm.allreduce(x, async_op=True)
    say(os.getpid())
    os.kill(os.getpid(), signal.SIGSTOP)
    request.wait()


def messages_disagree(comm):
    x = np.ones(10 + comm.rank)
    if comm.rank < 2:
        (comm.recv if comm.rank else comm.send)(x, 1 - comm.rank, 5)
    comm.barrier()


def message_times_out(comm):
    if comm.rank == 0:
        comm.recv(np.ones(1), 1, 5, timeout=0.3)
    comm.barrier()


if __name__ == "__main__":
    main(globals())
