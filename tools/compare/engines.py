"""Runs core-bench, which times the switch's and the agent's engines alone."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from typing import Any

from contenders import BUILD, PATIENCE_SECONDS

# A round of core-bench takes only milliseconds.
SLICES_PER_ROUND = 5


def report(rounds: int) -> dict[str, Any]:
    cores = "1,2" if len(os.sched_getaffinity(0)) > 1 else "1"
    sweeps = {
        "payload": ["--payload", "256,1K,4K,8K"],
        "cores": ["--payload", "4K", "--cores", cores],
        "jobs": ["--payload", "4K", "--jobs", "1,4,16,64"],
        "ranks": ["--payload", "4K", "--ranks", "4,16,64,256"],
        "agent": ["--node", "agent", "--ranks", "2", "--tensor", "25M"],
    }
    results = {}
    for name, options in sweeps.items():
        print(f"\ncore-bench {' '.join(options)}", flush=True)
        with tempfile.NamedTemporaryFile("r") as file:
            command = [str(BUILD / "tools/core-bench"), *options, "--json", file.name]
            command += ["--rounds", str(SLICES_PER_ROUND * rounds)]
            subprocess.run(command, check=True, timeout=PATIENCE_SECONDS)
            results[name] = json.load(file)
    return results
