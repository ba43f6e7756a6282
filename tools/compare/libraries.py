"""How to time many all-reduce cases in one launch of each library, all with the same loop."""

from __future__ import annotations

import math
import os
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from contenders import BUILD, HERE, ONE_THREAD, ROOT, Case, output_of, torch_version

# Open MPI's coll_tuned_allreduce_algorithm.
MPI_ALGORITHMS = {
    "default": 0,
    "linear": 1,
    "reduce and broadcast": 2,
    "recursive doubling": 3,
    "ring": 4,
    "segmented ring": 5,
    "Rabenseifner": 6,
}


@dataclass(frozen=True)
class Timing:
    """Statistics of one loop's calls, in microseconds."""

    mean: float
    median: float
    p99: float

    @staticmethod
    def of(times: list[float]) -> Timing:
        p99 = sorted(times)[math.ceil(0.99 * len(times)) - 1]
        return Timing(statistics.mean(times), statistics.median(times), p99)


# Times several cases in one launch, so they must all have the same number of ranks.
Launch = Callable[[list[Case]], list[Timing]]


@dataclass(frozen=True)
class Library:
    name: str
    settings: dict[str, Launch]
    is_baseline: bool = False


def time_cases(command: list[str], cases: list[Case]) -> list[Timing]:
    words = [",".join([*case.loop, str(case.idle_microseconds)]) for case in cases]
    lines = [line.split() for line in output_of([*command, *words]).splitlines()]
    timings = [Timing.of(list(map(float, line[1:]))) for line in lines if line[:1] == ["times"]]
    if len(timings) != len(cases):
        raise SystemExit(f"`{' '.join(command)}` timed {len(timings)} of {len(cases)} cases")
    return timings


@cache
def compiled(name: str, compiler: str, *options: str) -> str:
    program = str(BUILD / name)
    output_of([compiler, "-O3", f"-I{ROOT}", str(HERE / f"{name}.c"), "-o", program, *options])
    return program


def launch_weir(
    build: Path, options: list[str], memory: str, cases: list[Case]
) -> list[Timing]:
    program = compiled("weir_rank", "cc", f"-L{BUILD}", "-lweir")
    run = [str(build / "weir"), "run", "-n", str(cases[0].ranks), *options, "--"]
    return time_cases([*run, program, memory], cases)


def launch_bare_loop(cases: list[Case]) -> list[Timing]:
    command = [str(BUILD / "tools/bare-allreduce"), str(cases[0].ranks)]
    return [timing for case in cases for timing in time_cases(command, [case])]


def launch_mpi(
    prefix: Sequence[str], transport: str, algorithm: int, bind: bool, cases: list[Case]
) -> list[Timing]:
    ranks = cases[0].ranks
    command = [*prefix, "mpirun", "--allow-run-as-root", "--oversubscribe", "-n", str(ranks)]
    command += ["--bind-to", "core:overload-allowed" if bind else "none"]
    parameters = {
        "pml": "ob1",
        "btl": f"self,{transport}",
        "btl_tcp_if_include": "lo",
        "oob_tcp_if_include": "lo",
        "mpi_yield_when_idle": int(ranks > len(os.sched_getaffinity(0))),
        "coll_tuned_use_dynamic_rules": 1,
        "coll_tuned_allreduce_algorithm": algorithm,
    }
    for name, value in parameters.items():
        command += ["--mca", name, str(value)]
    return time_cases([*command, compiled("mpi_rank", "mpicc")], cases)


def launch_gloo(python: list[str], interfaces: str, bind: bool, cases: list[Case]) -> list[Timing]:
    variables = {"GLOO_SOCKET_IFNAME": interfaces, **ONE_THREAD}
    command = ["env", *(f"{name}={value}" for name, value in variables.items()), *python]
    command += [str(HERE / "gloo_rank.py"), str(cases[0].ranks), "bound" if bind else "free"]
    return time_cases(command, cases)


def bound_or_not(launches: dict[str, Callable[..., list[Timing]]]) -> dict[str, Launch]:
    return {
        name + (", bound" if bind else ""): partial(launch, bind)
        for name, launch in launches.items()
        for bind in (False, True)
    }


def weir(memory: str, vdev: str, options: Sequence[str] = (), build: Path = BUILD) -> Library:
    """Unlike its peers, Weir gets no choice of settings."""
    launch = partial(launch_weir, build, ["--vdev", vdev, *options], memory)
    name = "Weir" if build == BUILD else "The other build"
    return Library(f"{name}, {memory} buffers", {vdev: launch})


def bare_loop() -> Library:
    return Library("Bare loop", {"virtio": launch_bare_loop})


def open_mpi(over_tcp: bool, prefix: Sequence[str] = ()) -> Library:
    launch = partial(launch_mpi, prefix, "tcp" if over_tcp else "vader")
    settings = bound_or_not({name: partial(launch, n) for name, n in MPI_ALGORITHMS.items()})
    return Library(f"Open MPI, {'TCP' if over_tcp else 'shared memory'}", settings, over_tcp)


def gloo(python: str, prefix: Sequence[str] = ()) -> Library:
    launch = partial(launch_gloo, [*prefix, python])
    devices = {"1 device": "lo", "2 devices": "lo,lo"}
    settings = bound_or_not({name: partial(launch, each) for name, each in devices.items()})
    return Library(f"Gloo, PyTorch {torch_version(python)}", settings, is_baseline=True)
