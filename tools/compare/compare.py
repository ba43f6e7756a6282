"""Times Weir against its peers, and prints ratios. The parts are:

  allreduce  an in-place fp32 sum on Weir, Gloo and Open MPI, over a sweep of sizes
  latency    the same for 8 B and 4 KiB: the median, the 99th percentile, and after 10 ms idle
  core       the switch core alone, fed from memory, against a loop that only checks and adds
  vdev       weir-switch on a virtual device, against a bare DPDK loop and dpdk-testpmd
  goodput    a sum on shaped links, against what their framing allows
  ddp        a DDP step of a wide MLP (100 MB of gradients, batch of 8) on Weir and Gloo
  shaped     a sum in the switch against one sharded over hosts, on links of 500 Mb/s
  stages     a sum on two hosts that add their own ranks first, against a flat one, at 1 Gb/s
  loss       a sum of 25 MiB while 1% of packets are lost: Weir exact, Weir with a tolerance of 2%,
             and Gloo and Open MPI in a network namespace; all at an MTU of 9000
  tenants    the rates of tenants on a switch whose pool is the limit, against that limit
  encrypt    a sum of 25 MiB with AES-GCM, against a plain one and the cipher's own speed
  soak       jobs that come, go and are killed on lossy links; it fails if a daemon has grown

Each contender first tries its settings and keeps its best. Then all take turns, round after round,
so that noise falls on each alike. Run nothing else meanwhile.

Example: scripts/compare --parts allreduce --ranks 2,4,8 --sizes 8,64K,25M
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import against_peers
import contenders
import ddp_contenders
import encryption
import goodput
import loss_contenders
import over_vdev
import plot
import soak
import switch_core
import tenant_shares
from contenders import Case, Contender
from rounds import compare
from sweep import MOST_ITERATIONS

SIZES = "8,256,4K,64K,1M,4M,25M,100M"
DDP_BYTES = 6 * 2048 * 2049 * 4
SHAPED_BYTES = 8 << 20
SHAPED_RATE = "500Mb/s"
STAGES_RATE = "1Gb/s"
LOSS_BYTES = 25 << 20
ENCRYPTED_BYTES = 25 << 20
LOSS = 0.01
TOLERANCE = 0.02

# A table's title, the name of its baseline, its contenders and what they run.
Tables = Iterator[tuple[str, str, list[Contender], Case]]


def ddp(arguments: argparse.Namespace, ranks: int) -> Tables:
    for python in arguments.torch_python:
        title = f"DDP step, PyTorch {contenders.torch_version(python)}"
        field = ddp_contenders.field(python, arguments.vdev)
        yield title, "Gloo", field, Case(ranks, DDP_BYTES, iterations=10)


def shaped(arguments: argparse.Namespace, ranks: int) -> Tables:
    field = [contenders.shaped_weir(a, arguments.vdev, SHAPED_RATE) for a in ("switch", "sharded")]
    case = Case(ranks, SHAPED_BYTES, iterations=5)
    yield f"All-reduce at {SHAPED_RATE}", "sharded", field, case


def stages(arguments: argparse.Namespace, ranks: int) -> Tables:
    each = max(1, ranks // 2)
    field = [
        contenders.staged_weir(s, arguments.vdev, STAGES_RATE, each) for s in ("staged", "flat")
    ]
    yield f"Two hosts at {STAGES_RATE}", "flat", field, Case(2 * each, SHAPED_BYTES, iterations=5)


def loss(arguments: argparse.Namespace, ranks: int) -> Tables:
    field = loss_contenders.field(arguments.torch_python, arguments.vdev, LOSS, TOLERANCE)
    case = Case(ranks, LOSS_BYTES, iterations=10)
    yield f"All-reduce at {LOSS:.0%} loss", "TCP peer", field, case


CONTESTS = {part.__name__: part for part in (ddp, shaped, stages, loss)}
DEFAULT_PARTS = ["allreduce", "latency", "core", "vdev", "goodput", *CONTESTS, "tenants", "encrypt"]
PARTS = [*DEFAULT_PARTS, "soak"]
DEFAULT_RANKS = {"shaped": 8, "stages": 8, "tenants": 2}


def parse_parts(text: str) -> list[str]:
    if unknown := [name for name in text.split(",") if name not in PARTS]:
        raise argparse.ArgumentTypeError(f"no part is named '{unknown[0]}'; use {', '.join(PARTS)}")
    return text.split(",")


def parse_sizes(text: str) -> list[int]:
    units = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30}
    sizes = [int(s[:-1]) * units[s[-1]] if s[-1:] in units else int(s) for s in text.split(",")]
    if min(sizes) < 4:
        raise ValueError("a size must hold a float")
    return sizes


def parse_ranks(text: str) -> list[int]:
    return [positive(int)(word) for word in text.split(",")]


def positive(kind: Callable[[str], Any]) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not kind(text) > 0:
            raise argparse.ArgumentTypeError(f"{text} is not above 0")
        return kind(text)

    return number


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "scripts/compare", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--parts", type=parse_parts, default=DEFAULT_PARTS, help="default: all but soak")
    add("--ranks", type=parse_ranks, help="a list; default: 4, shaped and stages 8, tenants 2")
    add("--sizes", type=parse_sizes, default=SIZES, help=f"for allreduce; default: {SIZES}")
    add(
        "--iterations",
        type=positive(int),
        default=MOST_ITERATIONS,
        help=f"for allreduce: most calls in a timed loop (3 or more); default: {MOST_ITERATIONS}",
    )
    add("--rounds", type=positive(int), default=7)
    add("--no-tuning", action="store_true", help="take each one's first setting")
    add("--vdev", choices=["virtio", "memif"], help="default: virtio, and both for the vdev part")
    add("--minutes", type=positive(float), default=20, help="for soak; default: 20")
    add(
        "--out",
        type=Path,
        default=contenders.BUILD / "compare",
        metavar="FOLDER",
        help="for PART.json and allreduce.svg; default: build/compare",
    )
    add(
        "--torch-python",
        action="append",
        metavar="PYTHON",
        help="an interpreter with PyTorch; may be repeated; default: this one",
    )
    arguments = parser.parse_args()
    arguments.torch_python = arguments.torch_python or [sys.executable]
    arguments.vdevs = [arguments.vdev] if arguments.vdev else ["virtio", "memif"]
    arguments.vdev = arguments.vdevs[0]
    return arguments


def run_part(name: str, arguments: argparse.Namespace, ranks: int) -> list[dict[str, Any]]:
    """Prints its tables, and returns the rows to save, if it has any."""
    vdev, rounds = arguments.vdev, arguments.rounds
    method = {"rounds": rounds, "tune": not arguments.no_tuning}
    if name in ("allreduce", "latency"):
        field = against_peers.field(arguments.torch_python, vdev)
        if name == "latency":
            return against_peers.latency(field, ranks, **method)
        return against_peers.allreduce(
            field, ranks, arguments.sizes, arguments.iterations, **method
        )
    if name == "vdev":
        return [row for each in arguments.vdevs for row in over_vdev.report(each, ranks, rounds)]
    if name == "goodput":
        return goodput.report(ranks, vdev, **method)
    if name == "tenants":
        tenant_shares.report(ranks, vdev, rounds)
    elif name == "encrypt":
        encryption.report(Case(ranks, ENCRYPTED_BYTES, iterations=10), vdev, **method)
    else:
        for table in CONTESTS[name](arguments, ranks):
            compare(*table, **method)
    return []


def run_and_save(name: str, arguments: argparse.Namespace) -> None:
    def save(results: Any) -> None:
        (arguments.out / f"{name}.json").write_text(json.dumps(results, indent=1) + "\n")

    if name == "core":
        save(switch_core.report(arguments.rounds))
    elif name == "soak":
        save(outcome := soak.report(arguments.minutes, arguments.vdev))
        if outcome["growth"]:
            raise SystemExit("\n".join(outcome["growth"]))
    else:
        rows = []
        for ranks in arguments.ranks or [DEFAULT_RANKS.get(name, 4)]:
            rows += run_part(name, arguments, ranks)
            if rows:
                save(rows)
        if name == "allreduce":
            (arguments.out / "allreduce.svg").write_text(plot.draw(rows))


def main() -> None:
    arguments = parse_arguments()
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
        for name in arguments.parts:
            run_and_save(name, arguments)
    except (OSError, subprocess.SubprocessError) as error:
        raise SystemExit(f"scripts/compare: {error}")


if __name__ == "__main__":
    main()
