"""Counts the instructions that the switch's and the agent's engines take for each packet."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path
from typing import Any

from contenders import BUILD, output_of

CASES = [("switch", 256), ("switch", 4096), ("agent", 1024), ("agent", 8192)]
# The difference between two runs leaves out joining and warming up.
SHORT_RUN, LONG_RUN = 5_000, 25_000


def count(node: str, payload: int, packets: int) -> tuple[int, int]:
    """The instructions, and the packets that the run really had."""
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder) / "callgrind.out"
        command = ["valgrind", "--quiet", "--tool=callgrind", f"--callgrind-out-file={profile}"]
        command += ["--toggle-collect=*measured_work*", str(BUILD / "tools/core-bench")]
        command += ["--node", node, "--payload", str(payload), "--packets", str(packets)]
        done = int(output_of(command).split()[0])
        [total] = re.findall(r"^totals: (\d+)", profile.read_text(), re.MULTILINE)
        return int(total), done


def per_packet(node: str, payload: int) -> int:
    few, short = count(node, payload, SHORT_RUN)
    many, long = count(node, payload, LONG_RUN)
    return round((many - few) / (long - short))


def report() -> list[dict[str, Any]]:
    print("\nInstructions for each packet, under Callgrind")
    rows = []
    for node, payload in CASES:
        instructions = per_packet(node, payload)
        print(f"{node:8}{payload:6} B{instructions:8}", flush=True)
        rows.append({"node": node, "payload": payload, "instructions": instructions})
    return rows
