"""Simulates a grid of fabrics and jobs, to show that the defaults are never the slow choice.

It sets the default flow control, congestion control and policy against the others, and the time
with rare loss against that with none. The worst cases come first.

Example: python3 tools/compare/grid.py flow_control --rows 5
"""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from command_line import new_parser, one_of
from simulated import Json, on_all_cpus, print_heading, print_row, simulate

FRAME_BITS = 8 * (8192 + 156)
# Enough that one loss more or less does not decide a mean.
ITERATIONS = {"16KiB": 400, "256KiB": 25, "2MiB": 3}


@dataclass(frozen=True)
class Case:
    name: str
    text: str
    round_trip: float = 0  # of a full frame, between a rank and the root


def job(size: str, iterations: int, **keys: str) -> str:
    settings = "".join(f'{key} = "{value}"\n' for key, value in keys.items())
    return f'[[job]]\nsize = "{size}"\niterations = {iterations}\n{settings}'


def link(one: str, other: str, gbps: int, microseconds: int = 1, loss: float = 0) -> str:
    return (
        f'[[link]]\nends = ["{one}", "{other}"]\nrate = "{gbps}Gb/s"\n'
        f'delay = "{microseconds}us"\nloss = {loss}\n'
    )


def trunk(ranks: int, gbps: int, microseconds: int, buffer: str, leaf_pool: str) -> str:
    """The hosts' leaf has one trunk to the switch `top`. The hosts `src` and `sink` are others'."""
    return (
        f'switch = [{{name = "top", buffer = "{buffer}"}},\n'
        f'  {{name = "leaf", buffer = "{buffer}", pool = "{leaf_pool}"}}]\n'
        f'host = [{{name = "h[1-{ranks}]"}}, {{name = "src[0-3]"}}, {{name = "sink"}}]\n'
        + link(f"h[1-{ranks}]", "leaf", 100)
        + link("src[0-3]", "leaf", 100)
        + link("leaf", "top", gbps, microseconds)
        + link("sink", "top", 25)
    )


def incasts() -> Iterator[Case]:
    for ranks, gbps, microseconds, buffer, size in itertools.product(
        (8, 32), (100, 400), (1, 10), ("256KiB", "4MiB"), ("128KiB", "1MiB")
    ):
        keys = {"hosts": f"h[1-{ranks}]", "aggregators": "switch", "compute": "100us"}
        keys["tolerance"] = "10%" if microseconds == 1 else "0"
        yield Case(
            f"incast of {ranks} × {size} into {gbps} Gb/s, {microseconds} µs, {buffer} buffer",
            trunk(ranks, gbps, microseconds, buffer, "0B")
            + job(size, 12 if size == "128KiB" else 4, **keys),
        )


def shared_trunks() -> Iterator[Case]:
    """No job's plan foresees the others."""
    for jobs, buffer, size in itertools.product((2, 4), ("256KiB", "4MiB"), ("256KiB", "2MiB")):
        hosts = [f"h[{4 * index + 1}-{4 * index + 4}]" for index in range(jobs)]
        yield Case(
            f"{jobs} jobs of 4 × {size} on one trunk, {buffer} buffer",
            trunk(4 * jobs, 400, 1, buffer, "0B")
            + "".join(job(size, 8, hosts=each, aggregators="switch") for each in hosts),
        )


def pause_victims() -> Iterator[Case]:
    """Lossless storage traffic overloads `sink`, and so pauses the trunk."""
    storage = '[[flow]]\nfrom = "src[0-3]"\nto = "sink"\nrate = "20Gb/s"\nclass = "lossless"\n'
    for buffer, size, tolerance in itertools.product(
        ("512KiB", "4MiB"), ("64KiB", "1MiB"), ("0", "0.5%")
    ):
        keys = {"hosts": "h[1-4]", "aggregators": "switch", "tolerance": tolerance, "start": "1ms"}
        yield Case(
            f"pause victim of 4 × {size}, tolerance {tolerance}, {buffer} buffer",
            'policy = "single"\n'
            + trunk(4, 400, 1, buffer, "0B")
            + job(size, 8, **keys)
            + storage
            + 'stop = "4ms"\n',
        )


def agents() -> Iterator[Case]:
    for place, ranks, buffer in itertools.product(
        ("sharded", "server"), (4, 16), ("256KiB", "4MiB")
    ):
        yield Case(
            f"{place}, {ranks} × 1MiB, {buffer} buffer",
            f'switch = [{{name = "s0", buffer = "{buffer}"}}]\n'
            f'host = [{{name = "h[1-{ranks}]"}}]\n' + job("1MiB", 6, aggregators=place),
        )


def congested() -> list[Case]:
    return [*incasts(), *shared_trunks(), *pause_victims(), *agents()]


def leaf_spines() -> list[Case]:
    """The last spine may be distant."""
    cases = []
    delays_and_losses = (1, 0), (5, 0), (50, 0), (1, 0.001)
    for pool, gbps, (far, loss), size in itertools.product(
        ("64KiB", "8MiB"), (100, 400), delays_and_losses, ("16KiB", "256KiB", "2MiB")
    ):
        fabric = (
            f"[leaf_spine]\nleaves = 4\nspines = 4\nhosts_per_leaf = 2\n"
            f'leaf.pool = "{pool}"\nspine.pool = "{pool}"\nhost_link.loss = {loss}\n'
            f'spine_link.rate = "{gbps}Gb/s"\n' + link("leaf[0-3]", "spine3", gbps, far)
        )
        name = f"{size}, {pool} pools, {gbps} Gb/s spines, the last at {far} µs, loss {loss:g}"
        cases.append(Case(name, fabric + job(size, ITERATIONS[size])))
    return cases


def stars(loss: float) -> list[Case]:
    cases = []
    for ranks, gbps, microseconds, size in itertools.product(
        (2, 8), (10, 100), (1, 20, 1000), ("16KiB", "64KiB", "256KiB")
    ):
        fabric = f'switch = [{{name = "s0"}}]\nhost = [{{name = "h[1-{ranks}]"}}]\n'
        cases.append(
            Case(
                f"{ranks} × {size}, {gbps} Gb/s, {microseconds} µs",
                fabric
                + link(f"h[1-{ranks}]", "s0", gbps, microseconds, loss)
                + job(size, 200, compute="50us"),
                2 * (microseconds * 1e-6 + FRAME_BITS / (gbps * 1e9)),
            )
        )
    return cases


def jobs_of(text: str) -> list[Json]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "case.toml")
        file.write_text(text)
        return list(simulate(file)["jobs"].values())


def mean_times(cases: Sequence[Case], key: str, values: Sequence[str]) -> list[list[float]]:
    """For each case, the slowest job's mean time under each value of a top-level key."""

    def times(case: Case) -> list[float]:
        texts = [f'{key} = "{value}"\n{case.text}' for value in values]
        return [max(each["mean_seconds"] for each in jobs_of(text)) for text in texts]

    return list(on_all_cpus(times, cases))


@dataclass(frozen=True)
class Row:
    name: str
    seconds: Sequence[float]
    score: float  # lower is better


def against_the_best(cases: Sequence[Case], key: str, values: Sequence[str]) -> list[Row]:
    """The score is the first value's time over the best of the others'."""
    times = mean_times(cases, key, values)
    return [Row(case.name, each, each[0] / min(each[1:])) for case, each in zip(cases, times)]


def tails() -> list[Row]:
    """The score is how many round trips the p99 with 0.1% loss lies above the mean with none."""

    def row(pair: tuple[Case, Case]) -> Row:
        clean, lossy = (jobs_of(case.text)[0] for case in pair)
        times = clean["mean_seconds"], lossy["p99_seconds"]
        return Row(pair[0].name, times, (times[1] - times[0]) / pair[0].round_trip)

    return list(on_all_cpus(row, zip(stars(0), stars(0.001))))


# In each, the default comes first.
FLOW_CONTROLS = ("tolerant", "pfc", "lossy")
CONGESTION_CONTROLS = ("dcqcn", "nscc", "none")
POLICIES = ("pooled", "single", "placed", "tree")

PARTS: dict[str, tuple[Sequence[str], Callable[[], list[Row]]]] = {
    "flow_control": (
        FLOW_CONTROLS,
        lambda: against_the_best(congested(), "flow_control", FLOW_CONTROLS),
    ),
    "congestion_control": (
        CONGESTION_CONTROLS,
        lambda: against_the_best(congested(), "congestion_control", CONGESTION_CONTROLS),
    ),
    "policy": (POLICIES, lambda: against_the_best(leaf_spines(), "policy", POLICIES)),
    "tail": (("no loss", "p99"), tails),
}


def main() -> None:
    parser = new_parser(__doc__)
    known = one_of("part", list(PARTS))
    parser.add_argument("part", nargs="*", type=known, default=list(PARTS), help="default: all")
    parser.add_argument("--rows", type=int, help="show only so many cases of each part")
    arguments = parser.parse_args()
    for part in arguments.part:
        columns, measure = PARTS[part]
        rows = sorted(measure(), key=lambda row: -row.score)
        print_heading(part, *(f"{column}, µs" for column in columns), "score")
        for row in rows[: arguments.rows]:
            print_row(row.name, *(f"{x * 1e6:.1f}" for x in row.seconds), f"{row.score:.2f}")
        means = map(geometric_mean, zip(*(row.seconds for row in rows)))
        print_row(f"geometric mean of {len(rows)}", *(f"{x * 1e6:.1f}" for x in means), "")
        print()


if __name__ == "__main__":
    main()
