"""Starts the real programs, and watches their processes."""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent.parent
BUILD = ROOT / os.environ.get("WEIR_BUILD", "build")
WEIR = str(BUILD / "weir")
VDEVS = ["virtio", "memif"]
ALL_FAULTS = "--loss 5% --duplicate 5% --reorder 5% --corrupt 5%".split()
# An ordinary user's PATH lacks the folder of `bridge`.
os.environ["PATH"] += ":/usr/sbin"
ENVIRONMENT = {**os.environ, "OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "1"}


def weir(*arguments, status=0, **options):
    """Runs the command, and checks its exit status unless that is None."""
    options.setdefault("env", ENVIRONMENT)
    done = subprocess.run([WEIR, *map(str, arguments)], capture_output=True, text=True, **options)
    assert status in (None, done.returncode), done.stdout + done.stderr
    return done


def rank_program(name, *arguments, file="ranks.py"):
    """The command that runs a function of that file."""
    return [sys.executable, str(Path(__file__).with_name(file)), name, *map(str, arguments)]


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came to hold"
        time.sleep(0.02)
    return result


def stat_fields(pid):
    """The fields of /proc/PID/stat from the state on, or None if the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None


def is_running(pid):
    return (stat_fields(pid) or ["Z"])[0] != "Z"


def descendants(pid):
    parents = {int(p): stat_fields(p) for p in os.listdir("/proc") if p.isdigit()}
    found = [pid]
    for parent in found:
        found += [child for child, fields in parents.items() if fields and int(fields[1]) == parent]
    return found[1:]


class Launched:
    """A `weir` command in the background, whose output is read line by line."""

    def __init__(self, *arguments, inside=(), **options):
        options.setdefault("env", ENVIRONMENT)
        self.process = subprocess.Popen(
            [*inside, WEIR, *map(str, arguments)], stdout=subprocess.PIPE, bufsize=0, **options
        )

    def line(self, seconds=60):
        assert select.select([self.process.stdout], [], [], seconds)[0], "no output came"
        return self.process.stdout.readline().decode().strip()

    def lines(self, count, seconds=60):
        return sorted(self.line(seconds) for _ in range(count))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.communicate(timeout=30)


class Fabric:
    def __init__(self, folder):
        self.dir = folder

    def run(self, *arguments, **options):
        return weir("run", "--dir", self.dir, *arguments, **options)

    def launch(self, *arguments):
        return Launched("run", "--dir", self.dir, *arguments)

    def status(self):
        return json.loads(weir("status", "--dir", self.dir, "--json").stdout)

    def switch(self):
        return next(iter(self.status()["switches"].values()))

    def pid(self, node):
        return int((self.dir / f"{node}.pid").read_text())

    def kill(self, node, number=signal.SIGKILL):
        os.kill(self.pid(node), number)

    def check_usable(self):
        self.run("--", "weir", "bench", "-b", "1M", "-e", "1M", "-n", "2", "-w", "0")


@contextlib.contextmanager
def fabric_up(folder, *options, inside=()):
    with Launched("up", "--dir", folder, *options, inside=inside) as launcher:
        assert launcher.line() == "ready"
        yield Fabric(folder)
    assert launcher.process.returncode == 0
    assert not folder.exists()
