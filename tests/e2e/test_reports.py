"""What all the commands that print a report have in common."""

import subprocess

import pytest
from captures import description, pcapng
from harness import ROOT, WEIR

STAR = ROOT / "config/star.toml"


@pytest.mark.parametrize("command", ["doctor", "inspect", "plan", "replay", "sim"])
def test_a_report_that_cannot_be_written_fails_its_command(tmp_path, command):
    capture = tmp_path / "s0.pcapng"
    capture.write_bytes(pcapng([], comments=description("s0", STAR.read_text())))
    given = {"doctor": ["--root", tmp_path], "plan": [STAR], "sim": [STAR]}.get(command, [capture])
    assert subprocess.check_output([WEIR, command, *given])
    with open("/dev/full", "w") as full:
        done = subprocess.run([WEIR, command, *given], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1 and b"No space left on device" in done.stderr


def test_a_status_that_cannot_be_written_fails_its_command(fabric):
    with open("/dev/full", "w") as full:
        command = [WEIR, "status", "--dir", fabric.dir]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1 and b"No space left on device" in done.stderr
