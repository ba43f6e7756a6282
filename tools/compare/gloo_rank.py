"""One rank of the Gloo contender. Usage: STORE BYTES WARMUPS ITERATIONS. Prints microseconds."""

import os
import sys
import time

import torch
import torch.distributed as dist


def main() -> None:
    size, warmups, iterations = map(int, sys.argv[2:])
    rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    dist.init_process_group("gloo", f"file://{sys.argv[1]}", rank=rank, world_size=ranks)
    tensor = torch.arange(size // 4, dtype=torch.float32) % 100
    for _ in range(warmups):
        dist.all_reduce(tensor)
    dist.barrier()
    start = time.perf_counter()
    for _ in range(iterations):
        dist.all_reduce(tensor)
    seconds = torch.tensor([time.perf_counter() - start], dtype=torch.float64)
    dist.all_reduce(seconds)
    if rank == 0:
        print(seconds.item() * 1e6 / ranks / iterations)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
