"""Makes the captures, key and outputs that a release's folder lacks. It overwrites nothing.

Example: PYTHONPATH=tests/e2e /usr/bin/python3 tests/compatibility/record.py tests/compatibility/0.2
"""

import argparse
import sys
import tempfile
from pathlib import Path

from harness import fabric_up, wait_until
from outputs import OUTPUTS

SMALL = ["-n", 2, "--mtu", 1500]
JOB = """
import numpy, weir
with weir.Communicator() as comm:
    x = numpy.arange(300, dtype="float32") + comm.rank
    comm.allreduce(x)
    comm.reduce(x[:4], root=1, op="max")
    (comm.recv if comm.rank else comm.send)(x[:4], peer=1 - comm.rank)
"""
HANG = """
import numpy, time, weir
with weir.Communicator() as comm:
    comm.allreduce(numpy.ones(4, "int32"))
    time.sleep(1) if comm.rank else comm.barrier(timeout=0.5)
"""


def capture_plain(capture, scratch):
    with fabric_up(scratch / "fabric", *SMALL, "--capture", capture) as fabric:
        fabric.run("--", sys.executable, "-c", JOB)


def capture_sealed(capture, scratch):
    """With the launcher's own key, as the capture would hold the full path of any other."""
    with fabric_up(scratch / "fabric", *SMALL, "--capture", capture, "--encrypt") as fabric:
        fabric.run("--", sys.executable, "-c", JOB)
        capture.with_name("throwaway.key").write_text((fabric.dir / "throwaway-1.key").read_text())


def capture_ring(capture, scratch):
    ring = ["--capture", capture, "--capture-ring", "1MiB"]
    with fabric_up(scratch / "fabric", *SMALL, *ring) as fabric:
        fabric.run("--", sys.executable, "-c", HANG, status=1)
        wait_until(lambda: fabric.switch()["capture"]["saves"])


def write_output(record, scratch):
    lines = OUTPUTS[record.stem](record.parent.parent, scratch)
    record.parent.mkdir(exist_ok=True)
    record.write_text("".join(f"{line}\n" for line in sorted(lines)))


MAKERS = {
    "plain.pcapng": capture_plain,
    "sealed.pcapng": capture_sealed,
    "ring.pcapng": capture_ring,
} | {f"outputs/{name}.txt": write_output for name in OUTPUTS}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    samples = parser.parse_args().folder.resolve()
    if not (samples / "fabric.toml").exists():
        parser.error(f"{samples} has no fabric.toml; first copy the last release's samples there")
    for name, make in MAKERS.items():
        if not (samples / name).exists():
            print(name, flush=True)
            with tempfile.TemporaryDirectory() as scratch:
                make(samples / name, Path(scratch))


if __name__ == "__main__":
    main()
