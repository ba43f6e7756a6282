"""Keeps a fabric and its jobs running in the background, and reads the nodes' status."""

from __future__ import annotations

import contextlib
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from contenders import WEIR, output_of


@contextlib.contextmanager
def running(*arguments: str, may_end: bool = False) -> Iterator[subprocess.Popen[str]]:
    """Runs a `weir` command until the block ends."""
    with subprocess.Popen([WEIR, *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
            if not may_end and process.poll() is not None:
                raise SystemExit(f"`weir {' '.join(arguments)}` ended early")
        finally:
            process.terminate()


@contextlib.contextmanager
def fabric_up(text: str, *options: str) -> Iterator[str]:
    """Starts the fabric of a fabric file's text, and yields the folder for `--dir`."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "input.toml")
        file.write_text(text)
        with running("up", "--dir", folder, "--fabric", str(file), *options) as up:
            if up.stdout is None or up.stdout.readline() != "ready\n":
                raise SystemExit("the fabric did not come up")
            yield folder


def node_status(folder: str) -> dict[str, dict[str, Any]]:
    """The status JSON of each switch and host, by name."""
    status = json.loads(output_of([WEIR, "status", "--dir", folder, "--json"]))
    return {**status["switches"], **status["hosts"]}
