"""Times how long a job takes to recover from a switch's death, or to learn of a rank's."""

from __future__ import annotations

import os
import signal
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contenders import HERE, ROOT
from live_fabric import fabric_up, node_status, running
from rounds import numbered_rounds

RANKS = 4
LAST_RANK = "the last rank"
LEAF_SPINE = (ROOT / "config/leaf-spine.toml").read_text()
STAR = f'[[switch]]\nname = "s0"\n[[host]]\nname = "h[0-{RANKS - 1}]"\n'
WARM_UP_SECONDS = 0.5


@dataclass(frozen=True)
class Fault:
    name: str
    fabric: str
    victim: str  # a node's name, or LAST_RANK
    outcome: str  # what every rank that lives must print
    options: tuple[str, ...] = ()
    signal_number: int = signal.SIGKILL


FAULTS = [
    Fault("an aggregating spine dies", LEAF_SPINE, "spine1", "recovered"),
    Fault("the controller's spine dies", LEAF_SPINE, "spine0", "recovered"),
    Fault("a forwarding spine dies", LEAF_SPINE, "spine1", "recovered", ("--pool", "0B")),
    Fault("a rank dies", STAR, LAST_RANK, "failed"),
    Fault("an agent dies", STAR, "h3", "failed"),
    Fault("an agent freezes", STAR, "h3", "failed", signal_number=signal.SIGSTOP),
]


def measure(fault: Fault, vdev: str) -> float:
    """Seconds from the signal until the last rank has recovered, or has its error."""
    with fabric_up(fault.fabric, "--vdev", vdev, *fault.options) as folder:
        struck = Path(folder, "struck")
        rank = [sys.executable, str(HERE / "recovery_rank.py"), str(struck)]
        with running("run", "--dir", folder, "--", *rank, may_end=True) as job:
            assert job.stdout is not None
            ready = sorted(job.stdout.readline().split() for _ in range(RANKS))
            if not all(words[:1] == ["ready"] for words in ready):
                raise SystemExit("the job did not start")
            pids = {name: node["pid"] for name, node in node_status(folder).items()}
            pids[LAST_RANK] = int(ready[-1][2])
            time.sleep(WARM_UP_SECONDS)
            start = time.monotonic()
            os.kill(pids[fault.victim], fault.signal_number)
            try:
                struck.touch()
                survivors = RANKS - (fault.victim == LAST_RANK)
                endings = [job.stdout.readline().split() for _ in range(survivors)]
            finally:
                if fault.signal_number == signal.SIGSTOP:
                    os.kill(pids[fault.victim], signal.SIGCONT)
    if not all(words[:1] == [fault.outcome] for words in endings):
        raise SystemExit(f"after {fault.name}, not every rank {fault.outcome}: {endings}")
    return max(float(words[1]) for words in endings) - start


def report(vdev: str, rounds: int) -> list[dict[str, Any]]:
    times: dict[Fault, list[float]] = {fault: [] for fault in FAULTS}
    for _ in numbered_rounds(rounds):
        for fault in FAULTS:
            times[fault].append(measure(fault, vdev))
    print(f"\nRecovery over {vdev}: {RANKS} ranks, median of {rounds} rounds")
    print(f"{'':30}{'until all have':16}{'time (s)':>9}{'range':>18}")
    rows = []
    for fault, samples in times.items():
        median, spread = statistics.median(samples), f"{min(samples):.3f} to {max(samples):.3f}"
        print(f"{fault.name:30}{fault.outcome:16}{median:9.3f}{spread:>18}", flush=True)
        rows.append({"vdev": vdev, "fault": fault.name, "seconds": median, "rounds": samples})
    return rows
