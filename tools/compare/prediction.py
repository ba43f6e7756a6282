"""Sets the simulator's time for a scenario beside that of real processes on virtual devices.

The scenario must have one job, a float32 sum on all its ranks, and links that are slow enough to be
the limit. Other options, like --rate or --loss, go to both. Run nothing else meanwhile.

Example: python3 tools/compare/prediction.py config/shaped.toml --rate 250Mb/s
"""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import tempfile
from typing import Any

from command_line import new_parser, positive
from contenders import WEIR, output_of


def simulate(file: str, options: list[str]) -> dict[str, Any]:
    runs = json.loads(output_of([WEIR, "sim", file, "--json", *options]))["runs"]
    jobs: list[dict[str, Any]] = [job for run in runs.values() for job in run["jobs"].values()]
    if len(jobs) != 1 or jobs[0]["failure"] or any(run["flows"] for run in runs.values()):
        sys.exit("this needs one job that succeeds, under one setting, and no flows")
    return jobs[0]


def measure(file: str, options: list[str], job: dict[str, Any]) -> float:
    """The mean seconds of a collective in place, as the simulated ranks call it."""
    size = str(job["bytes"])
    with tempfile.NamedTemporaryFile("r") as result:
        run = [WEIR, "run", "--fabric", file, "--aggregators", job["aggregators"], *options]
        bench = ["weir", "bench", "--collective", job["collective"], "-b", size, "-e", size]
        bench += ["-n", str(job["iterations"]), "-w", "1", "-J", result.name]
        output_of([*run, "--", *bench])
        return float(json.load(result)["results"][0]["in_place"]["time"]) / 1e6


def main() -> None:
    parser = new_parser(__doc__)
    parser.allow_abbrev = False  # an option for `weir` must not be taken as a short form of ours
    parser.add_argument("file")
    parser.add_argument("--rounds", type=positive(int), default=3)
    arguments, options = parser.parse_known_args()
    try:
        job = simulate(arguments.file, options)
        times = [1e3 * measure(arguments.file, options, job) for _ in range(arguments.rounds)]
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
    predicted, measured = 1e3 * job["mean_seconds"], statistics.median(times)
    print(
        f"simulated {predicted:.1f} ms, measured {measured:.1f} ms "
        f"({min(times):.1f} to {max(times):.1f}), error {predicted / measured - 1:+.1%}"
    )


if __name__ == "__main__":
    main()
