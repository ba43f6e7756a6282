"""The ranks of the Gloo contender. It takes RANKS, "bound" or "free", and timed_loop.h's cases.

They are forked from one process, because importing PyTorch takes longer than most measurements.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from multiprocessing.connection import wait

import torch
import torch.distributed as dist


def checked_tensor(count: int) -> torch.Tensor:
    ranks = dist.get_world_size()
    row = torch.arange(128, dtype=torch.float32)
    rows = (row + dist.get_rank()).repeat(count // 128 + 1, 1)
    tensor = rows.view(-1)[:count]
    dist.all_reduce(tensor)
    sums = row * ranks + ranks * (ranks - 1) // 2
    rest = count % 128
    if not ((rows[:-1] == sums).all() and (rows[-1, :rest] == sums[:rest]).all()):
        raise SystemExit("a sum is wrong")
    return tensor


def time_case(size: int, warmups: int, iterations: int, idle_microseconds: int) -> None:
    tensor = checked_tensor(size // 4)
    for _ in range(warmups - 1):
        dist.all_reduce(tensor)
    dist.barrier()
    seconds = []
    for _ in range(iterations):
        if idle_microseconds:
            time.sleep(idle_microseconds / 1e6)
        start = time.perf_counter()
        dist.all_reduce(tensor)
        seconds.append(time.perf_counter() - start)
    times = torch.tensor(seconds) * 1e6 / dist.get_world_size()
    dist.all_reduce(times)
    if dist.get_rank() == 0:
        print("\ntimes", *times.tolist(), flush=True)


def run_rank(rank: int, ranks: int, store: str) -> None:
    if sys.argv[2] == "bound":
        cpus = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, {cpus[rank % len(cpus)]})
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=ranks)
    for case in sys.argv[3:]:
        time_case(*map(int, case.split(",")))
    dist.barrier()
    dist.destroy_process_group()


def main() -> None:
    ranks = int(sys.argv[1])
    fork = multiprocessing.get_context("fork")
    with tempfile.TemporaryDirectory() as folder:
        running = [
            fork.Process(target=run_rank, args=(rank, ranks, f"{folder}/store"), daemon=True)
            for rank in range(ranks)
        ]
        for process in running:
            process.start()
        while running:
            wait([process.sentinel for process in running])
            ended = [process for process in running if not process.is_alive()]
            if any(process.exitcode for process in ended):
                raise SystemExit("a rank of Gloo failed")
            running = [process for process in running if process not in ended]


if __name__ == "__main__":
    main()
