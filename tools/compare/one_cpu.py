"""All-reduce with every process on one CPU, against a bare loop or another build of Weir.

One CPU takes the placement of processes out of the result. Contenders take turns, and each time is
divided by the baseline's in the same round, which cancels most of the machine's slow changes.
"""

from __future__ import annotations

import contextlib
import os
import statistics
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import libraries
from contenders import Case
from libraries import MEMORIES, Library
from sweep import Result, sweep


@contextlib.contextmanager
def on_one_cpu() -> Iterator[None]:
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cpus)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cpus)


def print_pairs(results: list[Result]) -> None:
    baseline = results[0]
    print(f"\nOn one CPU: {baseline.size} bytes, {baseline.ranks} ranks,", end=" ")
    print(f"median of {len(baseline.rounds)} rounds")
    print(f"{'':40}{'time (us)':>11}{'over the first':>16}{'range':>15}")
    for result in results:
        ratios = [own / first for own, first in zip(result.rounds, baseline.rounds)]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        ratio = statistics.median(ratios)
        print(f"{result.library:40}{result.time:11.1f}{ratio:16.2f}{spread:>15}")


def contest(
    field: list[Library], ranks: int, sizes: list[int], rounds: int
) -> list[dict[str, Any]]:
    """The first library is the baseline."""
    cases = [Case(ranks, size, iterations=5) for size in sizes]
    with on_one_cpu():
        tables = sweep(field, cases, "median", rounds=rounds, tune=False)
    for table in tables:
        print_pairs(table)
    return [asdict(result) for table in tables for result in table]


def against_bare_loop(ranks: int, sizes: list[int], rounds: int) -> list[dict[str, Any]]:
    field = [libraries.bare_loop(), *(libraries.weir(memory, "virtio") for memory in MEMORIES)]
    return contest(field, ranks, sizes, rounds)


def against_build(
    other: Path, vdev: str, ranks: int, sizes: list[int], rounds: int
) -> list[dict[str, Any]]:
    rows = []
    for memory in MEMORIES:
        field = [libraries.weir(memory, vdev, build=other), libraries.weir(memory, vdev)]
        rows += contest(field, ranks, sizes, rounds)
    return rows
