"""Weir against Gloo and Open MPI: all-reduce at many sizes, other collectives, and latency."""

from __future__ import annotations

import contextlib
import os
import subprocess
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import libraries
from contenders import Case
from libraries import MEMORIES, Library
from sweep import MOST_ITERATIONS, Result, sweep

LATENCY_SIZES = [8, 4096]
IDLE_MICROSECONDS = 10_000
# The 99th percentile then rests on ten calls.
LATENCY_ITERATIONS = 1000
IDLE_ITERATIONS = 40


def field(pythons: list[str], vdev: str) -> list[Library]:
    return [
        *(libraries.weir(memory, vdev) for memory in MEMORIES),
        *map(libraries.gloo, pythons),
        libraries.open_mpi(over_tcp=True),
        libraries.open_mpi(over_tcp=False),
    ]


@contextlib.contextmanager
def busy_loops() -> Iterator[None]:
    """A program that never blocks, for each CPU."""
    loops = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def print_table(title: str, results: list[Result], with_p99: bool = False) -> None:
    first = results[0]
    peer = min(result.time for result in results if result.is_baseline)
    print(f"\n{title}: {first.size} bytes, {first.ranks} ranks,", end=" ")
    print(f"median of {len(first.rounds)} rounds")
    print(f"{'':28}{'time (us)':>11}{'range':>21}{'p99' if with_p99 else 'GB/s':>9}", end="")
    print(f"{'x the peer':>12}  setting")
    for result in results:
        spread = f"{min(result.rounds):.0f} to {max(result.rounds):.0f}"
        figure = f"{result.p99:9.1f}" if with_p99 else f"{result.size / result.time / 1e3:9.2f}"
        print(f"{result.library:28}{result.time:11.1f}{spread:>21}{figure}", end="")
        print(f"{peer / result.time:12.2f}  {result.setting}", flush=True)


def contest(
    title: str,
    field: list[Library],
    cases: list[Case],
    most_iterations: int = MOST_ITERATIONS,
    *,
    rounds: int,
    tune: bool,
) -> list[dict[str, Any]]:
    tables = sweep(field, cases, "mean", rounds=rounds, tune=tune, most_iterations=most_iterations)
    for table in tables:
        print_table(title, table)
    return [asdict(result) for table in tables for result in table]


def allreduce(
    field: list[Library],
    ranks: int,
    sizes: list[int],
    most_iterations: int = MOST_ITERATIONS,
    *,
    rounds: int,
    tune: bool,
) -> list[dict[str, Any]]:
    cases = [Case(ranks, size, iterations=3) for size in sorted(set(sizes))]
    return contest("All-reduce", field, cases, most_iterations, rounds=rounds, tune=tune)


def other_collectives(
    vdev: str, ranks: int, sizes: list[int], *, rounds: int, tune: bool
) -> list[dict[str, Any]]:
    rows = []
    for name in ("allgather", "broadcast", "reduce-scatter", "alltoall"):
        contenders = [libraries.weir(memory, vdev) for memory in MEMORIES]
        contenders.append(libraries.open_mpi(over_tcp=True, collective=name))
        cases = [Case(ranks, size, iterations=3, collective=name) for size in sizes]
        rows += contest(name, contenders, cases, rounds=rounds, tune=tune)
    return rows


def from_python(
    vdev: str, ranks: int, sizes: list[int], *, rounds: int, tune: bool
) -> list[dict[str, Any]]:
    contenders = [libraries.weir("NumPy", vdev), libraries.open_mpi(over_tcp=True, in_python=True)]
    return allreduce(contenders, ranks, sizes, rounds=rounds, tune=tune)


def through_torch(
    pythons: list[str], vdev: str, ranks: int, sizes: list[int], *, rounds: int, tune: bool
) -> list[dict[str, Any]]:
    fields = [[libraries.weir_in_torch(each, vdev), libraries.gloo(each)] for each in pythons]
    tables = [allreduce(each, ranks, sizes, rounds=rounds, tune=tune) for each in fields]
    return [row for table in tables for row in table]


def beside_busy_loops(
    pythons: list[str], vdev: str, ranks: int, sizes: list[int], *, rounds: int, tune: bool
) -> list[dict[str, Any]]:
    """Against Gloo alone, which sleeps while it waits, whereas Open MPI polls."""
    contenders = [each for each in field(pythons, vdev) if "MPI" not in each.name]
    with busy_loops():
        return allreduce(contenders, ranks, sizes, rounds=rounds, tune=tune)


def latency(field: list[Library], ranks: int, *, rounds: int, tune: bool) -> list[dict[str, Any]]:
    cases = [Case(ranks, size, LATENCY_ITERATIONS) for size in LATENCY_SIZES]
    cases += [Case(ranks, size, IDLE_ITERATIONS, IDLE_MICROSECONDS) for size in LATENCY_SIZES]
    tables = sweep(field, cases, "median", rounds=rounds, tune=tune)
    for case, table in zip(cases, tables):
        idle = f" after {case.idle_microseconds / 1e3:g} ms idle" if case.idle_microseconds else ""
        print_table(f"Median latency{idle}", table, with_p99=True)
    return [asdict(result) for table in tables for result in table]
