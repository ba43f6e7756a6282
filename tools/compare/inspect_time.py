"""Times `weir inspect` and tshark on a large capture, made of a real run's many times over.

Example: python3 tools/compare/inspect_time.py --megabytes 200
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from command_line import new_parser, positive
from contenders import WEIR

BENCH = "weir bench -b 1K -e 1M -f 32 -n 2 -w 0".split()


def make_capture(folder: Path, mtu: int, least_bytes: int) -> Path:
    """pcapng files that are joined end to end are one file of several sections."""
    one, many = folder / "one.pcapng", folder / "many.pcapng"
    options = ["-n", "4", "--mtu", str(mtu), "--loss", "0.5%", "--capture", str(one)]
    subprocess.run([WEIR, "run", *options, "--", *BENCH], check=True, stdout=subprocess.DEVNULL)
    with many.open("wb") as output:
        while output.tell() < least_bytes:
            with one.open("rb") as section:
                shutil.copyfileobj(section, output)
    return many


def measure(name: str, command: list[str]) -> bytes:
    """Prints the command's time and peak memory, which is never below this script's own."""
    with tempfile.TemporaryFile() as output:
        start = time.monotonic()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output).pid, 0)
        if status != 0:
            sys.exit(f"{name} failed")
        seconds, megabytes = time.monotonic() - start, usage.ru_maxrss * 1024 / 1e6
        print(f"{name:13} {seconds:7.2f} s {megabytes:7.1f} MB", flush=True)
        output.seek(0)
        return output.read()


def main() -> None:
    parser = new_parser(__doc__)
    add = parser.add_argument
    add("--megabytes", type=positive(int), default=2000, help="the capture's least size")
    add("--mtu", type=positive(int), default=1500)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        capture = make_capture(folder, options.mtu, options.megabytes * 10**6)
        report = measure("weir inspect", [WEIR, "inspect", str(capture), "--json"])
        # The statistics make tshark dissect every frame, and it prints nothing for each.
        measure("tshark", ["tshark", "-n", "-q", "-z", "io,phs", "-r", str(capture)])
        print(f"{capture.stat().st_size / 1e6:.0f} MB, {json.loads(report)['frames']} frames")


if __name__ == "__main__":
    main()
