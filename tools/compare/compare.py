"""Times an in-place fp32 all-reduce with Weir, Gloo and Open MPI, and prints ratios.

Each one first tries its settings and keeps its best. Then all take turns, round after round, so
that noise falls on each alike. Run nothing else meanwhile.

Example: scripts/compare --ranks 4 --sizes 8,25M
"""

from __future__ import annotations

import argparse
import statistics
import sys

import contenders
from contenders import Case, Contender

FINALISTS = 3


def parse_sizes(text: str) -> list[int]:
    units = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30}
    sizes = [int(s[:-1]) * units[s[-1]] if s[-1:] in units else int(s) for s in text.split(",")]
    if min(sizes) < 4:
        raise ValueError("a size must hold a float")
    return sizes


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "scripts/compare", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--ranks", type=int, default=4)
    parser.add_argument("--sizes", type=parse_sizes, default="8,25M", help="default: 8,25M")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--vdev", choices=["virtio", "memif"], default="virtio")
    parser.add_argument(
        "--torch-python",
        action="append",
        metavar="PYTHON",
        help="an interpreter whose PyTorch runs Gloo; may be repeated; default: this one",
    )
    return parser.parse_args()


def best_setting(contender: Contender, case: Case) -> str:
    """The quickest few get a second and third run, so that one noisy run does not decide."""
    print(f"tuning {contender.name}", file=sys.stderr)
    times = {name: [measure(case)] for name, measure in contender.settings.items()}
    finalists = sorted(times, key=lambda name: times[name])[:FINALISTS]
    for name in finalists * 2:
        times[name].append(contender.settings[name](case))
    return min(finalists, key=lambda name: statistics.median(times[name]))


def compare(field: list[Contender], case: Case, rounds: int) -> None:
    settings = [best_setting(contender, case) for contender in field]
    times: list[list[float]] = [[] for _ in field]
    for number in range(rounds):
        print(f"round {number + 1} of {rounds}", file=sys.stderr)
        for contender, setting, samples in zip(field, settings, times):
            samples.append(contender.settings[setting](case))

    medians = [statistics.median(samples) for samples in times]
    peer = min(median for median, contender in zip(medians, field) if contender.is_tcp_peer)
    print(f"\n{case.size} bytes, {case.ranks} ranks, median of {rounds} rounds")
    print(f"{'':28}{'time (us)':>11}{'range':>19}{'GB/s':>7}{'x TCP peer':>12}  setting")
    for contender, setting, samples, median in zip(field, settings, times, medians):
        spread = f"{min(samples):.0f} to {max(samples):.0f}"
        rate = case.size / median / 1e3
        print(
            f"{contender.name:28}{median:11.1f}{spread:>19}{rate:7.2f}{peer / median:12.2f}"
            f"  {setting}",
            flush=True,
        )


def main() -> None:
    arguments = parse_arguments()
    field = [contenders.weir(memory, arguments.vdev) for memory in ("shared", "ordinary")]
    field += [contenders.gloo(python) for python in arguments.torch_python or [sys.executable]]
    field += [contenders.open_mpi(over_tcp=True), contenders.open_mpi(over_tcp=False)]
    for size in arguments.sizes:
        compare(field, Case(arguments.ranks, size), arguments.rounds)


if __name__ == "__main__":
    main()
