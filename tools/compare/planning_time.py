"""Times `weir plan` for 1,024 hosts that are dealt out at random to 64 jobs of 8 tenants.

Example: python3 tools/compare/planning_time.py tree pooled
"""

import json
import os
import random
import tempfile
from pathlib import Path

from command_line import new_parser
from simulated import json_of

SEARCHING_POLICIES = ("placed", "tree", "pooled")
HOSTS, JOBS, TENANTS = 1024, 64, 8
SHAPES = {
    "leaf-spine": "[leaf_spine]\nleaves = 32\nspines = 16\nhosts_per_leaf = 32\n",
    "fat-tree": "[fat_tree]\nk = 16\n",
}


def job_tables() -> str:
    hosts = [f"h{index}" for index in range(HOSTS)]
    random.Random(1).shuffle(hosts)
    return "".join(
        f'[[job]]\ntenant = "t{job % TENANTS}"\nhosts = {json.dumps(hosts[job::JOBS])}\n'
        for job in range(JOBS)
    )


def cpu_seconds() -> float:
    return os.times().children_user + os.times().children_system


def report(file: Path, pool: str, policy: str) -> None:
    start = cpu_seconds()
    plan = json_of("plan", file, "--pool", pool, "--policy", policy)
    seconds = cpu_seconds() - start
    rates = [job["bits_per_second"] / 1e9 for job in plan["jobs"].values()]
    print(
        f"{file.stem:10} {pool:6} {policy:6} {seconds:5.2f} CPU s; predicted Gb/s: "
        f"mean {sum(rates) / JOBS:5.1f}, least {min(rates):5.1f}",
        flush=True,
    )


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument(
        "policy", nargs="*", default=SEARCHING_POLICIES, help="default: all that search"
    )
    policies = parser.parse_args().policy
    with tempfile.TemporaryDirectory() as folder:
        for name, shape in SHAPES.items():
            file = Path(folder) / f"{name}.toml"
            file.write_text(shape + job_tables())
            for pool in ("256KiB", "8MiB"):
                for policy in policies:
                    report(file, pool, policy)


if __name__ == "__main__":
    main()
