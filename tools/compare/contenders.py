"""How to run one timed all-reduce loop with each library, and which settings are worth trying."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent.parent / "build"
PATIENCE_SECONDS = 300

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
class Case:
    """An in-place fp32 sum."""

    ranks: int
    size: int

    @property
    def iterations(self) -> int:
        return max(10, min(1000, (500 << 20) // self.size))

    @property
    def loop(self) -> list[str]:
        """Bytes, warm-ups and iterations."""
        return [str(self.size), str(self.iterations // 5), str(self.iterations)]


# Returns the mean time of a call, in microseconds, averaged over the ranks.
Measure = Callable[[Case], float]


@dataclass(frozen=True)
class Contender:
    name: str
    settings: dict[str, Measure]
    is_tcp_peer: bool = False


def output_of(command: list[str]) -> str:
    return subprocess.run(
        command, stdout=subprocess.PIPE, text=True, check=True, timeout=PATIENCE_SECONDS
    ).stdout


def fabric_text(hosts: int, bind: bool) -> str:
    """Binding gives the switch a CPU, and spreads the agents over the others."""
    first, *others = sorted(os.sched_getaffinity(0))
    nodes = [("switch", "s0", first)]
    nodes += [("host", f"h{i}", others[i % len(others)] if others else first) for i in range(hosts)]
    return "".join(
        f'[[{kind}]]\nname = "{name}"\n' + (f"cpu = {cpu}\n" if bind else "")
        for kind, name, cpu in nodes
    )


def time_weir(memory: str, vdev: str, bind: bool, case: Case) -> float:
    size, warmups, iterations = case.loop
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder) / "bench.json"
        fabric = Path(folder) / "fabric.toml"
        fabric.write_text(fabric_text(case.ranks, bind))
        launch = [str(BUILD / "weir"), "run", "--fabric", str(fabric), "--vdev", vdev, "--"]
        bench = ["weir", "bench", "-b", size, "-e", size, "-w", warmups, "-n", iterations]
        output_of([*launch, *bench, "--memory", memory, "-J", str(result)])
        return float(json.loads(result.read_text())["results"][0]["in_place"]["time"])


def time_mpi(transport: str, algorithm: int, bind: bool, case: Case) -> float:
    command = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", str(case.ranks)]
    command += ["--bind-to", "core:overload-allowed" if bind else "none"]
    parameters = {
        "pml": "ob1",
        "btl": f"self,{transport}",
        "btl_tcp_if_include": "lo",
        "oob_tcp_if_include": "lo",
        "mpi_yield_when_idle": int(case.ranks > len(os.sched_getaffinity(0))),
        "coll_tuned_use_dynamic_rules": 1,
        "coll_tuned_allreduce_algorithm": algorithm,
    }
    for name, value in parameters.items():
        command += ["--mca", name, str(value)]
    return float(output_of([*command, str(BUILD / "mpi_rank"), *case.loop]))


def time_gloo(python: str, interfaces: str, bind: bool, case: Case) -> float:
    cpus = sorted(os.sched_getaffinity(0))
    shared = {"WORLD_SIZE": str(case.ranks), "GLOO_SOCKET_IFNAME": interfaces}
    with tempfile.TemporaryDirectory() as folder:
        command = [python, str(HERE / "gloo_rank.py"), f"{folder}/store", *case.loop]
        ranks = [
            subprocess.Popen(
                (["taskset", "-c", str(cpus[rank % len(cpus)])] if bind else []) + command,
                env={**os.environ, **shared, "RANK": str(rank), "OMP_NUM_THREADS": "1"},
                stdout=subprocess.PIPE,
                text=True,
            )
            for rank in range(case.ranks)
        ]
        try:
            return float([rank.communicate(timeout=PATIENCE_SECONDS)[0] for rank in ranks][0])
        finally:
            for rank in ranks:
                rank.kill()


def weir(memory: str, vdev: str) -> Contender:
    settings: dict[str, Measure] = {
        vdev + (", bound" if bind else ""): partial(time_weir, memory, vdev, bind)
        for bind in (False, True)
    }
    return Contender(f"Weir, {memory} buffers", settings)


def open_mpi(over_tcp: bool) -> Contender:
    output_of(["mpicc", "-O2", str(HERE / "mpi_rank.c"), "-o", str(BUILD / "mpi_rank")])
    transport = "tcp" if over_tcp else "vader"
    settings: dict[str, Measure] = {
        name + (", bound" if bind else ""): partial(time_mpi, transport, number, bind)
        for name, number in MPI_ALGORITHMS.items()
        for bind in (False, True)
    }
    return Contender(f"Open MPI, {'TCP' if over_tcp else 'shared memory'}", settings, over_tcp)


def gloo(python: str) -> Contender:
    version = output_of([python, "-c", "import torch; print(torch.__version__)"]).strip()
    settings: dict[str, Measure] = {
        f"{devices} device(s)"
        + (", bound" if bind else ""): partial(time_gloo, python, ",".join(["lo"] * devices), bind)
        for devices in (1, 2)
        for bind in (False, True)
    }
    return Contender(f"Gloo, PyTorch {version}", settings, is_tcp_peer=True)
