"""Runs clang-tidy on the files named on stdin, several to a run.

Most of a run goes into the libraries' headers, so files of one folder that are compiled alike are
included in one unit. Where their private names clash, the unit is halved until they do not.
A few checks look only at a unit's main file: for those, --alone gives each file a run of its own.
It also gives the static analyser a larger budget, which would take an hour for the whole tree.
"""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path("build").resolve()
TIDY = ["clang-tidy-19", "--quiet"]
MOST_FILES = 12
COMPILER_ERROR = "[clang-diagnostic-error]"
IS_ALONE = "--alone" in sys.argv
WHOLE_TREE_NODES = 10_000
# Catch2's macros branch so often that the analyser spends any budget in every test case.
TEST_NODES = 30_000

Flags = tuple[str, ...]


def flags_by_file() -> dict[Path, Flags]:
    flags = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        first = next(place for place, word in enumerate(words) if word.startswith("-"))
        flags[(BUILD / entry["file"]).resolve()] = tuple(words[first : words.index("-MD")])
    return flags


def units_of(files: list[Path], most_files: int) -> list[tuple[list[Path], Flags]]:
    flags = flags_by_file()
    groups: dict[tuple[Path, str, Flags], list[Path]] = defaultdict(list)
    for file in sorted(files):
        groups[file.parent, file.suffix, flags.get(file.resolve(), ())].append(file)
    units = []
    for (_, _, shared), group in groups.items():
        count = -(-len(group) // most_files) if shared else len(group)
        units += [(group[first::count], shared) for first in range(count)]
    return sorted(units, key=lambda unit: -len(unit[0]))


def budget_for(file: Path) -> list[str]:
    if IS_ALONE and file.parts[0] != "tests":
        return []
    nodes = TEST_NODES if IS_ALONE else WHOLE_TREE_NODES
    words = ["-Xclang", "-analyzer-config", "-Xclang", f"max-nodes={nodes}"]
    return [f"--extra-arg={word}" for word in words]


def run(*arguments: str | Path, folder: Path = Path()) -> str:
    """Returns the findings."""
    done = subprocess.run([*TIDY, *arguments], cwd=folder, capture_output=True, text=True)
    return (done.stdout or done.stderr) if done.returncode != 0 else ""


def config_for(file: Path) -> str:
    """clang-tidy dumps defaults for Hungarian notation that it then refuses to read."""
    lines = subprocess.check_output([*TIDY, "--dump-config", file, "--"], text=True).splitlines()
    return "\n".join(line for line in lines if "Hungarian" not in line)


def check(files: list[Path], flags: Flags) -> str:
    budget = budget_for(files[0])
    if len(files) == 1:
        return run(*budget, "-p", BUILD, files[0])
    options = [*budget, f"--config={config_for(files[0])}"]
    # By this name the static analyser knows to treat the included files as main files.
    with tempfile.NamedTemporaryFile("w", prefix="UnifiedSource", suffix=".cc") as unit:
        unit.writelines(f'#include "{file}"  // NOLINT\n' for file in files)
        unit.flush()
        findings = run(*options, unit.name, "--", *flags, "-w", folder=BUILD)
    if COMPILER_ERROR not in findings:
        return findings
    return check(files[::2], flags) + check(files[1::2], flags)


def main() -> None:
    files = [Path(name) for name in sys.stdin.read().split()]
    units = units_of(files, 1 if IS_ALONE else MOST_FILES)
    is_clean = True
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for findings in pool.map(lambda unit: check(*unit), units):
            print(findings, end="", flush=True)
            is_clean &= not findings
    sys.exit(0 if is_clean else 1)


if __name__ == "__main__":
    main()
