"""Open MPI's all-reduce with and without libweir-mpi.so, which should never make it slower."""

from __future__ import annotations

import itertools
from functools import partial
from typing import Any

import against_peers
import libraries
from contenders import BUILD, Case
from libraries import Library, Network, Timing

# Past these, the preload has chosen its way. See host/mpi/chooser.cc.
WARMUP_CALLS, WARMUP_BYTES, TRIAL_CALLS = 1000, 64 << 20, 40
PLACEMENTS: list[list[str]] = [[], ["--hosts", "h0"]]


def launch(prefix: list[str], transport: str, cases: list[Case]) -> list[Timing]:
    warmups = [
        Case(case.ranks, case.size, min(WARMUP_CALLS, WARMUP_BYTES // case.size) + TRIAL_CALLS)
        for case in cases
    ]
    settings = {"btl": f"self,{transport}"}
    timings = libraries.launch_mpi(Network(prefix), False, settings, False, [*warmups, *cases])
    return timings[len(warmups) :]


def report(vdev: str, ranks: int, sizes: list[int], rounds: int) -> list[dict[str, Any]]:
    rows = []
    for hosts, transport in itertools.product(PLACEMENTS, ("vader", "tcp")):
        run = [str(BUILD / "weir"), "run", "-n", str(ranks), "--vdev", vdev, *hosts, "--once", "--"]
        preloaded = [*run, "env", f"LD_PRELOAD={BUILD / 'libweir-mpi.so'}"]
        field = [
            Library(name, {transport: partial(launch, prefix, transport)}, is_baseline=not prefix)
            for name, prefix in (("With the preload", preloaded), ("Open MPI alone", []))
        ]
        title = f"Weir's ranks on {'one host' if hosts else 'a host each'}"
        cases = [Case(ranks, size, iterations=3) for size in sizes]
        rows += against_peers.contest(title, field, cases, rounds=rounds, tune=False)
    return rows
