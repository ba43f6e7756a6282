"""Runs clang-tidy on the files named on stdin, and remembers by content which runs were clean.

Most of a run goes into the libraries' headers, so files are checked together, in the units of the
unity build. With --alone, each file gets a run of its own. That shows missing includes, serves the
checks that look only at a unit's main file, and gives the static analyser a larger budget, which
would take an hour for the whole tree.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path.cwd()
BUILD = ROOT / "build"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "weir/clang-tidy"
TIDY = "clang-tidy-22"
IS_ALONE = "--alone" in sys.argv
WHOLE_TREE_NODES = 10_000
# Catch2's macros branch so often that the analyser spends any budget in every test case.
TEST_NODES = 30_000


class Unit(NamedTuple):
    files: list[Path]
    flags: list[str]


def units_of(wanted: set[Path]) -> list[Unit]:
    units = []
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        source = (BUILD / entry["file"]).resolve()
        is_unity = BUILD in source.parents
        names = re.findall("<(.*)>", source.read_text()) if is_unity else [source]
        files = [Path(name).resolve().relative_to(ROOT) for name in names]
        files = [file for file in files if file in wanted]
        wanted = wanted.difference(files)
        words = shlex.split(entry["command"])
        first = next(place for place, word in enumerate(words) if word.startswith("-"))
        groups = [[file] for file in files] if IS_ALONE else [files]
        units += [Unit(group, words[first : words.index("-MD")]) for group in groups if group]
    if wanted:
        sys.exit(f"No meson.build lists {', '.join(map(str, sorted(wanted)))}")
    return sorted(units, key=lambda unit: -len(unit.files))


def options_for(file: Path) -> list[str]:
    is_test = file.parts[0] == "tests"
    options = ["--quiet", f"--config-file=../{'tests/' if is_test else ''}.clang-tidy"]
    if IS_ALONE and not is_test:
        return options
    nodes = TEST_NODES if IS_ALONE else WHOLE_TREE_NODES
    words = ["-Xclang", "-analyzer-config", "-Xclang", f"max-nodes={nodes}"]
    return options + [f"--extra-arg={word}" for word in words]


def digest_of(source: str, flags: list[str], options: list[str]) -> str:
    """Covers all that a run reads, but not where the checkout lies."""
    rule = subprocess.check_output(["gcc", "-M", *flags, source], cwd=BUILD, text=True)
    inputs = shlex.split(rule.replace("\\\n", ""))[1:]
    digest = hashlib.sha256(subprocess.check_output([TIDY, "--version"]))
    digest.update(str([flags, options]).replace(str(ROOT), "").encode())
    for name in [*inputs, "../.clang-tidy", "../tests/.clang-tidy"]:
        digest.update((BUILD / name).read_bytes())
    return digest.hexdigest()


def findings_in(unit: Unit) -> str:
    first = unit.files[0]
    options = options_for(first)
    # By this name the static analyser knows to treat the included files as main files.
    with tempfile.NamedTemporaryFile("w", prefix="UnifiedSource", suffix=".cc", dir=BUILD) as unity:
        unity.writelines(f'#include "{file}"  // NOLINT\n' for file in unit.files)
        unity.flush()
        source = unity.name if len(unit.files) > 1 else f"../{first}"
        was_clean = CACHE / digest_of(source, unit.flags, options)
        if was_clean.exists():
            return ""
        command = [TIDY, *options, source, "--", *unit.flags, "-w"]
        done = subprocess.run(command, cwd=BUILD, capture_output=True, text=True)
    if done.returncode != 0:
        return done.stdout or done.stderr or f"clang-tidy died on {first}\n"
    was_clean.touch()
    return ""


def main() -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    units = units_of({Path(name) for name in sys.stdin.read().split()})
    is_clean = True
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for findings in pool.map(findings_in, units):
            print(findings, end="", flush=True)
            is_clean &= not findings
    sys.exit(0 if is_clean else 1)


if __name__ == "__main__":
    main()
