"""Network namespaces for Weir's peers. They need no root."""

from __future__ import annotations

import contextlib
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

# Debian keeps ip, tc and nft off an ordinary user's path.
WITH_SBIN = ["env", "PATH=/usr/sbin:/sbin:/usr/bin:/bin"]


@dataclass(frozen=True)
class Namespace:
    pid: int
    congestion_control: str

    @property
    def enter(self) -> list[str]:
        """The prefix that runs a command inside the namespace."""
        kinds = ["--user", "--net", "--mount"]
        return ["nsenter", "--target", str(self.pid), *kinds, "--preserve-credentials"]


@contextlib.contextmanager
def namespace(setup: str, needs: str) -> Iterator[Namespace]:
    """The namespace lasts while its shell waits for input, so it cannot outlive this process."""
    script = f"{setup}\ncat /proc/sys/net/ipv4/tcp_congestion_control\nread -r _ || true"
    command = ["unshare", "--map-root-user", "--net", "--mount", *WITH_SBIN, "sh", "-ec", script]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as shell:
        assert shell.stdout is not None
        if not (congestion_control := shell.stdout.readline().strip()):
            raise SystemExit(f"cannot make a network; it needs user namespaces and {needs}")
        yield Namespace(shell.pid, congestion_control)
