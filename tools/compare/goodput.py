"""What real agents get of a shaped link, against what its framing allows."""

from __future__ import annotations

from typing import Any

import libraries
from contenders import Case
from sweep import sweep

TENSOR_BYTES = 25 << 20
# Megabits a second, the MTU, and the payload that it gives.
LINKS = [(500, 1500, 1024), (500, 9000, 8192), (2000, 9000, 8192)]
# Ethernet to the Weir header, the pad and the ICRC; then the preamble, check sequence and gap.
OVERHEAD_BYTES = 128 + 2 + 4 + 24


def report(ranks: int, vdev: str, *, rounds: int, tune: bool) -> list[dict[str, Any]]:
    field = [
        libraries.weir("shared", vdev, ["--rate", f"{rate}Mb/s", "--mtu", str(mtu)])
        for rate, mtu, _ in LINKS
    ]
    [results] = sweep(field, [Case(ranks, TENSOR_BYTES, 3)], "mean", rounds=rounds, tune=tune)
    print(f"\nGoodput in Mb/s: {TENSOR_BYTES} bytes, {ranks} ranks, median of {rounds} rounds")
    print(f"{'link':>6}{'MTU':>6}{'allowed':>9}{'goodput':>9}{'share':>8}  setting")
    rows = []
    for (rate, mtu, payload), result in zip(LINKS, results):
        allowed = rate * payload / (payload + OVERHEAD_BYTES)
        goodput = 8 * TENSOR_BYTES / result.time
        print(f"{rate:6}{mtu:6}{allowed:9.1f}{goodput:9.1f}{goodput / allowed:8.1%}", end="")
        print(f"  {result.setting}", flush=True)
        link = {"ranks": ranks, "mbps": rate, "mtu": mtu}
        rows.append(link | {"allowed_mbps": allowed, "goodput_mbps": goodput})
    return rows
