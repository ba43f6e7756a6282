"""Measures what tenants get of a switch whose pool is the limit, because its links are long."""

from __future__ import annotations

import contextlib
import statistics
import time
from dataclasses import dataclass

from live_fabric import fabric_up, node_status, running
from rounds import numbered_rounds

CHUNK_BYTES = 8192
POOL_SLOTS = 256
DELAY_SECONDS = 0.02
TENSOR = "64M"
TENANTS = {"heavy": 2, "light": 1}
WARMUP_SECONDS = 16  # a job needs some seconds to reach its steady rate
MEASURED_SECONDS = 8

# A slot is held for four crossings of a link: credit, contribution, result and confirmation.
POOL_LIMIT = POOL_SLOTS * CHUNK_BYTES / (4 * DELAY_SECONDS)


@dataclass(frozen=True)
class Mix:
    name: str
    jobs: tuple[int, int]  # of each tenant
    pools: str = "shared"


MIXES = [
    Mix("one alone", (1, 0)),
    Mix("weights 2 and 1", (1, 1)),
    Mix("the lighter runs 3 jobs", (1, 3)),
    Mix("static, one alone", (1, 0), "static"),
    Mix("static, both", (1, 1), "static"),
]


def fabric_text(ranks: int) -> str:
    """Each tenant has hosts of its own, whose counters then give its rate."""
    text = f'[[switch]]\nname = "s0"\npool = {POOL_SLOTS * CHUNK_BYTES}\nwindow = {POOL_SLOTS}\n'
    for tenant, weight in TENANTS.items():
        hosts = f"{tenant}[1-{ranks}]"
        text += f'[[tenant]]\nname = "{tenant}"\nweight = {weight}\n[[host]]\nname = "{hosts}"\n'
        text += f'[[link]]\nends = ["{hosts}", "s0"]\ndelay = {DELAY_SECONDS}\n'
    return text


def sample(folder: str) -> tuple[float, list[int]]:
    """The time, and the new chunks that each tenant's first host has sent."""
    nodes = node_status(folder)
    now = time.monotonic()
    hosts = [nodes[f"{tenant}1"] for tenant in TENANTS]
    if any(host["bytes_by_path"]["agents"] for host in hosts):
        raise SystemExit("a job was aggregated in agents, so the switch's pool was not its limit")
    return now, [host["chunks_sent"] - host["retransmits"] for host in hosts]


def endless_job(folder: str, tenant: str, ranks: int) -> list[str]:
    hosts = ",".join(f"{tenant}{number + 1}" for number in range(ranks))
    run = ["run", "--dir", folder, "-n", str(ranks), "--hosts", hosts, "--tenant", tenant]
    return [*run, "--", "weir", "bench", "-b", TENSOR, "-e", TENSOR, "-n", "1000000"]


def measure(mix: Mix, ranks: int, vdev: str) -> list[float]:
    """Each tenant's bytes per second."""
    with contextlib.ExitStack() as stack:
        options = ["--vdev", vdev, "--pools", mix.pools]
        folder = stack.enter_context(fabric_up(fabric_text(ranks), *options))
        for tenant, jobs in zip(TENANTS, mix.jobs):
            for _ in range(jobs):
                stack.enter_context(running(*endless_job(folder, tenant, ranks)))
        time.sleep(WARMUP_SECONDS)
        start, before = sample(folder)
        time.sleep(MEASURED_SECONDS)
        end, after = sample(folder)
    return [(last - first) * CHUNK_BYTES / (end - start) for first, last in zip(before, after)]


def spread(values: list[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def format_row(mix: Mix, samples: list[list[float]]) -> str:
    heavy, light = (statistics.median(rates) / 1e6 for rates in zip(*samples))
    ratio = spread([one / other for one, other in samples], ".2f") if all(mix.jobs) else "-"
    used = spread([sum(rates) / POOL_LIMIT for rates in samples], ".1%")
    return f"{mix.name:26}{heavy:9.2f}{light:9.2f}{ratio:>22}{used:>26}"


def report(ranks: int, vdev: str, rounds: int) -> None:
    samples: dict[Mix, list[list[float]]] = {mix: [] for mix in MIXES}
    for _ in numbered_rounds(rounds):
        for mix in MIXES:
            samples[mix].append(measure(mix, ranks, vdev))
    print(f"\nTenants, in MB/s: {ranks} ranks a job, median of {rounds} rounds")
    print(f"{'':26}{'weight 2':>9}{'weight 1':>9}{'ratio':>22}{'of the limit':>26}")
    for mix in MIXES:
        print(format_row(mix, samples[mix]))
    print(f"The pool's limit is {POOL_LIMIT / 1e6:.2f} MB/s.", flush=True)
