"""Runs the commands of docs/debugging.md as they stand."""

import contextlib
import os
import re
import signal
import subprocess

from harness import BUILD, ENVIRONMENT, ROOT


def test_the_manual_finds_the_stopped_rank(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/debugging.md").read_text(), re.DOTALL)
    environment = {**ENVIRONMENT, "PATH": f"{BUILD}:{os.environ['PATH']}"}
    options = dict(cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True)
    command = ["bash", "-c", "echo ====\n".join(blocks)]
    with subprocess.Popen(command, start_new_session=True, **options) as shell:
        try:
            _, top, inspection, replay, end = shell.communicate(timeout=120)[0].split("====\n")
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    assert "rank 3 (100% of the time)" in top
    # It may have been stopped between two calls.
    assert re.search(r"ranks 0-2 wait for (.*chunk.* from )?rank 3 \(h3\)", inspection)
    assert "Differences: 0." in replay and re.search(r"filling +h3\n", replay)
    assert end.startswith("T") and shell.returncode == 0
