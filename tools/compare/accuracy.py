"""Trains examples/ddp_fashion_mnist.py while the network loses gradients, and prints a table.

For each share, every link loses that share of its frames, and the hook's tolerance is far above it.
So nearly every lost chunk is forgiven, and the switch's counters say how many really were.

Example: scripts/accuracy --percents 0,10 --seeds 1
"""

from __future__ import annotations

import argparse
import json
import re
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from command_line import list_of, new_parser, positive
from contenders import ONE_THREAD, ROOT, WEIR, output_of
from loss_contenders import weirs_counts

EXAMPLE = ROOT / "examples/ddp_fashion_mnist.py"
RANKS = 4
TOLERANCE = 0.5


@dataclass(frozen=True)
class Run:
    accuracy: float
    forgiven: float


def train(percent: float, seed: int, arguments: argparse.Namespace) -> Run:
    """Both figures are in percent."""
    print(f"training with {percent:g}% loss and seed {seed}", file=sys.stderr)
    command = ["env", *(f"{name}={value}" for name, value in ONE_THREAD.items())]
    command += [sys.executable, str(EXAMPLE), f"--steps={arguments.steps}", f"--seed={seed}"]
    command += [f"--tolerance={TOLERANCE}", f"--missing={arguments.missing}"]
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "status.json"
        options = ["-n", RANKS, "--aggregators", "switch", "--report", report]
        options += ["--loss", f"{percent}%", "--seed", seed]
        output = output_of([WEIR, "run", *map(str, options), "--", *command])
        counts = weirs_counts(json.loads(report.read_text()))
    [accuracy] = re.findall(r"test accuracy (\S+)%", output)
    return Run(float(accuracy), 100 * counts["forgiven"] / counts["chunks"])


def table_row(percent: float, runs: list[Run]) -> str:
    forgiven = statistics.mean(run.forgiven for run in runs)
    each = ", ".join(f"{run.accuracy:.2f}%" for run in runs)
    mean = statistics.mean(run.accuracy for run in runs)
    return f"| {percent:g}% | {forgiven:.2f}% | {each} | {mean:.2f}% |"


def percent_lost(text: str) -> float:
    if not 0 <= float(text) < 100 * TOLERANCE:
        raise argparse.ArgumentTypeError(f"each must be from 0 to below {100 * TOLERANCE:g}")
    return float(text)


def parse_arguments() -> argparse.Namespace:
    parser = new_parser(__doc__, "scripts/accuracy")
    add = parser.add_argument
    add("--percents", type=list_of(percent_lost), default="0,0.5,2,10", help="default: %(default)s")
    add("--seeds", type=positive(int), default=3, help="how many; default: %(default)s")
    add("--steps", type=positive(int), default=500, help="default: %(default)s")
    add("--missing", choices=["rescale", "zero"], default="rescale")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    rows = [
        table_row(percent, [train(percent, seed, arguments) for seed in range(arguments.seeds)])
        for percent in arguments.percents
    ]
    print("| frames lost | chunks forgiven | test accuracy, by seed | mean |")
    print("|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
