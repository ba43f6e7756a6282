"""Churns jobs through daemons on lossy links, and says whether any daemon has grown."""

from __future__ import annotations

import os
import random
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from contenders import WEIR
from live_fabric import fabric_up, node_status

FABRIC = """
[[switch]]
name = "s0"
cores = 2
[[host]]
name = "h[0-2]"
cores = 2
[[link]]
ends = ["h[0-1]", "s0"]
loss = 0.01
# A link with no faults has a queue for each core.
[[link]]
ends = ["h2", "s0"]
"""
JOBS_AT_ONCE = 2
WARM_UP_SHARE = 0.2
KILLED_SHARE = 0.25
JOB_SECONDS = 120
SETTLE_SECONDS = 30
COLLECTIVES = ["allreduce", "allgather", "reduce_scatter", "broadcast", "alltoall", "sendrecv"]
KILL_RANK_1 = '[ "$RANK" != 1 ] || { sleep "$0"; kill -KILL $$; } & exec "$@"'

# How far each figure may rise. An allocator keeps some of what is freed, a mempool's pages are
# first touched one by one, and a device frees the last mbufs that it sent only when it sends more.
SLACK = {"rss_kib": 2048, "heap_kib": 1024, "buffers": 64, "slots": 0, "descriptors": 0}

Usage = dict[str, dict[str, int]]


def run_job(folder: str, chance: random.Random) -> str:
    """Returns "killed" or "finished". The benchmark checks every result."""
    run = [WEIR, "run", "--dir", folder, "-n", str(chance.randint(2, 6))]
    run += ["--aggregators", chance.choice(["switch", "switch", "sharded"]), "--"]
    bench = ["weir", "bench", "--collective", chance.choice(COLLECTIVES), "-w", "1"]
    bench += ["--memory", chance.choice(["shared", "ordinary"])]
    bench += ["-d", chance.choice(["float32", "bfloat16", "int64"])]
    is_killed = chance.random() < KILLED_SHARE
    if is_killed:
        run += ["sh", "-c", KILL_RANK_1, f"{chance.uniform(0.2, 0.6):.2f}"]
        bench += ["-b", "1M", "-e", "1M", "-n", "1000000"]
    else:
        bench += ["-b", "256", "-e", "4M", "-f", "4", "-n", "3"]
    # Ranks would wait for one that was killed before it joined.
    variables = {**os.environ, **({"WEIR_TIMEOUT": "5"} if is_killed else {})}
    done = subprocess.run(
        run + bench, capture_output=True, text=True, timeout=JOB_SECONDS, env=variables
    )
    if (done.returncode != 0) != is_killed:
        raise SystemExit(f"`{' '.join(run + bench)}` gave {done.returncode}:\n{done.stderr}")
    return "killed" if is_killed else "finished"


def churn(folder: str, seconds: float, seed: int) -> Counter[str]:
    end = time.monotonic() + seconds

    def run_jobs(worker: int) -> Counter[str]:
        chance = random.Random(seed * JOBS_AT_ONCE + worker)
        endings: Counter[str] = Counter()
        while time.monotonic() < end:
            endings[run_job(folder, chance)] += 1
        return endings

    with ThreadPoolExecutor(JOBS_AT_ONCE) as workers:
        return sum(workers.map(run_jobs, range(JOBS_AT_ONCE)), Counter[str]())


def usage_of(node: dict[str, Any]) -> dict[str, int]:
    lines = Path(f"/proc/{node['pid']}/status").read_text().splitlines()
    memory = {words[0]: int(words[1]) for words in map(str.split, lines) if words[-1] == "kB"}
    return {
        "rss_kib": memory["VmRSS:"],
        "heap_kib": memory["RssAnon:"],
        "buffers": node["buffers_in_use"],
        "slots": node["slots_in_use"] + node["slots_committed"],
        "descriptors": len(os.listdir(f"/proc/{node['pid']}/fd")),
    }


def nodes_in(folder: str) -> dict[str, dict[str, Any]]:
    nodes = node_status(folder)
    if down := [name for name, node in nodes.items() if node.get("down")]:
        raise SystemExit(f"{', '.join(down)} went down")
    return nodes


def settled_usage(folder: str) -> Usage:
    """Each daemon's usage, once the last jobs' leases have run out."""
    end = time.monotonic() + SETTLE_SECONDS
    while True:
        nodes = nodes_in(folder)
        time.sleep(0.5)
        is_busy = any(n["slots_committed"] or n["jobs"] or n.get("clients") for n in nodes.values())
        if not is_busy or time.monotonic() > end:
            return {name: usage_of(node) for name, node in nodes.items()}


def growth(before: Usage, after: Usage) -> list[str]:
    return [
        f"{name}'s {key} grew from {before[name][key]} to {after[name][key]}"
        for name in before
        for key, slack in SLACK.items()
        if after[name][key] > before[name][key] + slack
    ]


def print_table(before: Usage, after: Usage) -> None:
    print(f"{'':6}" + "".join(f"{key:>20}" for key in SLACK))
    for name in before:
        pairs = (f"{before[name][key]} to {after[name][key]}" for key in SLACK)
        print(f"{name:6}" + "".join(f"{pair:>20}" for pair in pairs), flush=True)


def report(minutes: float, vdev: str) -> dict[str, Any]:
    with fabric_up(FABRIC, "--vdev", vdev) as folder:
        print("warming up", file=sys.stderr)
        churn(folder, 60 * minutes * WARM_UP_SHARE, seed=0)
        before = settled_usage(folder)
        print("soaking", file=sys.stderr)
        jobs = churn(folder, 60 * minutes * (1 - WARM_UP_SHARE), seed=1)
        after = settled_usage(folder)
        lost = sum(node["drops"]["injected_loss"] for node in nodes_in(folder).values())
    print(f"\nSoak of {minutes:g} minutes, which lost {lost} frames. After the warm-up,", end=" ")
    print(f"{jobs['finished']} jobs finished and {jobs['killed']} had a rank killed.")
    print_table(before, after)
    return {"jobs": jobs, "before": before, "after": after, "growth": growth(before, after)}
