"""Times Weir against its peers, and prints ratios. The parts are:

  allreduce  an in-place fp32 sum on Weir, Gloo and Open MPI
  ddp        a DDP step of a wide MLP (100 MB of gradients, batch of 8) on Weir and Gloo
  shaped     a sum in the switch against one sharded over hosts, on links of 500 Mb/s
  stages     a sum on two hosts that add their own ranks first, against a flat one, at 1 Gb/s
  loss       a sum of 25 MiB while 1% of packets are lost: Weir exact, Weir with a tolerance of 2%,
             and Gloo and Open MPI in a network namespace; all at an MTU of 9000
  tenants    the rates of tenants on a switch whose pool is the limit, against that limit
  encrypt    a sum of 25 MiB with AES-GCM, against a plain one and the cipher's own speed

Each contender first tries its settings and keeps its best. Then all take turns, round after round,
so that noise falls on each alike. Run nothing else meanwhile.

Example: scripts/compare --parts allreduce --ranks 4 --sizes 8,25M
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator

import contenders
import ddp_contenders
import encryption
import loss_contenders
import tenant_shares
from contenders import Case, Contender
from rounds import compare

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


def allreduce(arguments: argparse.Namespace) -> Tables:
    field = [contenders.weir(memory, arguments.vdev) for memory in ("shared", "ordinary")]
    field += [contenders.gloo(python) for python in arguments.torch_python]
    field += [contenders.open_mpi(over_tcp=True), contenders.open_mpi(over_tcp=False)]
    for size in arguments.sizes:
        iterations = max(10, min(1000, (500 << 20) // size))
        yield "All-reduce", "TCP peer", field, Case(arguments.ranks or 4, size, iterations)


def ddp(arguments: argparse.Namespace) -> Tables:
    for python in arguments.torch_python:
        title = f"DDP step, PyTorch {contenders.torch_version(python)}"
        field = ddp_contenders.field(python, arguments.vdev)
        yield title, "Gloo", field, Case(arguments.ranks or 4, DDP_BYTES, iterations=10)


def shaped(arguments: argparse.Namespace) -> Tables:
    field = [contenders.shaped_weir(a, arguments.vdev, SHAPED_RATE) for a in ("switch", "sharded")]
    case = Case(arguments.ranks or 8, SHAPED_BYTES, iterations=5)
    yield f"All-reduce at {SHAPED_RATE}", "sharded", field, case


def stages(arguments: argparse.Namespace) -> Tables:
    each = max(1, (arguments.ranks or 8) // 2)
    field = [
        contenders.staged_weir(s, arguments.vdev, STAGES_RATE, each) for s in ("staged", "flat")
    ]
    yield f"Two hosts at {STAGES_RATE}", "flat", field, Case(2 * each, SHAPED_BYTES, iterations=5)


def loss(arguments: argparse.Namespace) -> Tables:
    field = loss_contenders.field(arguments.torch_python, arguments.vdev, LOSS, TOLERANCE)
    case = Case(arguments.ranks or 4, LOSS_BYTES, iterations=10)
    yield f"All-reduce at {LOSS:.0%} loss", "TCP peer", field, case


CONTESTS = {part.__name__: part for part in (allreduce, ddp, shaped, stages, loss)}
PARTS = [*CONTESTS, "tenants", "encrypt"]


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


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "scripts/compare", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--parts", type=parse_parts, default=PARTS, help="default: all")
    parser.add_argument(
        "--ranks", type=int, help="default: 4, 8 for shaped and stages, 2 for tenants"
    )
    parser.add_argument(
        "--sizes", type=parse_sizes, default="8,25M", help="for allreduce; default: 8,25M"
    )
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--no-tuning", action="store_true", help="take each one's first setting")
    parser.add_argument("--vdev", choices=["virtio", "memif"], default="virtio")
    parser.add_argument(
        "--torch-python",
        action="append",
        metavar="PYTHON",
        help="an interpreter with PyTorch; may be repeated; default: this one",
    )
    arguments = parser.parse_args()
    arguments.torch_python = arguments.torch_python or [sys.executable]
    return arguments


def main() -> None:
    arguments = parse_arguments()
    tune = not arguments.no_tuning
    for name in arguments.parts:
        if name == "tenants":
            tenant_shares.report(arguments.ranks or 2, arguments.vdev, arguments.rounds)
        elif name == "encrypt":
            case = Case(arguments.ranks or 4, ENCRYPTED_BYTES, iterations=10)
            encryption.report(case, arguments.vdev, rounds=arguments.rounds, tune=tune)
        else:
            for table in CONTESTS[name](arguments):
                compare(*table, rounds=arguments.rounds, tune=tune)


if __name__ == "__main__":
    main()
