"""How to run one timed training loop on each backend."""

from __future__ import annotations

import tempfile
from functools import partial

from contenders import (
    HERE,
    ONE_THREAD,
    Binding,
    Case,
    Contender,
    bound_or_not,
    gloo_settings,
    output_of,
    time_gloo,
    weir_launcher,
    weir_settings,
)

RANK = str(HERE / "ddp_rank.py")


def time_weir(python: str, vdev: str, shares_buckets: bool, bind: Binding, case: Case) -> float:
    variables = {"WEIR_AGGREGATORS": "switch", "WEIR_SHARED_BUCKETS": str(int(shares_buckets))}
    command = ["env", *(f"{name}={value}" for name, value in (variables | ONE_THREAD).items())]
    with tempfile.TemporaryDirectory() as folder:
        command += [python, RANK, "weir", f"{folder}/store", *case.loop]
        with weir_launcher(case.ranks, bind, ["--vdev", vdev]) as run:
            return float(output_of([*run, *command]))


def field(python: str, vdev: str) -> list[Contender]:
    alone = partial(time_gloo, [python, RANK, "none"], "lo")
    return [
        Contender("Weir", weir_settings(vdev, partial(time_weir, python, vdev, True))),
        Contender(
            "Weir, buckets copied", weir_settings(vdev, partial(time_weir, python, vdev, False))
        ),
        Contender("Gloo", gloo_settings([python, RANK, "gloo"]), is_baseline=True),
        Contender("compute only", bound_or_not("no DDP", alone)),
    ]
