"""Runs `weir plan` and `weir sim` for the comparisons that need no devices."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from contenders import ROOT, WEIR

CONFIG = ROOT / "config"

Json = dict[str, Any]
Item = TypeVar("Item")
Result = TypeVar("Result")


def json_of(command: str, file: Path, *options: str) -> Json:
    arguments = [WEIR, command, str(file), "--json", *options]
    done = subprocess.run(arguments, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    answer: Json = json.loads(done.stdout)
    return answer


def simulate(file: Path, *options: str) -> Json:
    run: Json = next(iter(json_of("sim", file, *options)["runs"].values()))
    for name, job in run["jobs"].items():
        if job["failure"]:
            raise SystemExit(f"{name} of {file.name} failed: {job['failure']}")
    return run


def on_all_cpus(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Simulated time does not depend on the machine's load."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        yield from pool.map(function, items)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*titles: str) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|")
