"""Simulates config/128-hosts-*.toml under each policy, and with static pools.

Example: python3 tools/compare/policies.py scarce-4 ample-4
"""

from __future__ import annotations

from command_line import new_parser, one_of
from simulated import CONFIG, json_of, on_all_cpus, print_heading, print_row, simulate

SCENARIOS = [f"{pools}-{jobs}" for pools in ("scarce", "ample") for jobs in (1, 4, 16, 32)]
POLICIES = ("single", "placed", "tree", "pooled")

SETTINGS = {f"`{policy}`": ["--policy", policy] for policy in POLICIES}

# A leaf has at most 8 jobs' hosts, so each job has a part in its own leaves.
SETTINGS["`pooled`, static"] = ["--pools", "static", "--partitions", "8"]


def row(case: tuple[str, str]) -> list[str]:
    scenario, setting = case
    file = CONFIG / f"128-hosts-{scenario}.toml"
    planned = json_of("plan", file, *SETTINGS[setting])["jobs"].values()
    run = simulate(file, *SETTINGS[setting])
    rates = [job["contended_bits_per_second"] for job in run["jobs"].values()]
    predicted = [job["bits_per_second"] for job in planned]
    errors = [rate / expected - 1 for rate, expected in zip(rates, predicted)]
    contributed = sum(
        job["bytes"] * job["completed"] * job["ranks"] for job in run["jobs"].values()
    )
    return [
        *scenario.split("-"),
        setting,
        f"{sum(rates) / 1e9:.0f}",
        f"{min(rates) / 1e9:.1f}",
        f"{run['share_in_switches']:.0%}",
        f"{run['link_bytes'] / contributed:.2f}",
        f"{run['fairness']:.2f}",
        f"{sum(rates) / sum(predicted) - 1:+.0%}",
        f"{max(errors, key=abs):+.0%}",
    ]


def main() -> None:
    parser = new_parser(__doc__)
    known = one_of("scenario", SCENARIOS)
    parser.add_argument("scenario", nargs="*", type=known, default=SCENARIOS, help="default: all")
    scenarios = parser.parse_args().scenario
    print_heading(
        *("pools", "jobs", "setting", "Gb/s", "slowest", "in switches", "link bytes", "fairness"),
        *("against the plan", "worst job"),
    )
    cases = [(scenario, setting) for scenario in scenarios for setting in SETTINGS]
    for cells in on_all_cpus(row, cases):
        print_row(*cells)


if __name__ == "__main__":
    main()
