"""A network namespace whose loopback drops packets at random. It needs no root."""

from __future__ import annotations

import contextlib
import json
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

MTU = 9000
PARTS = 1_000_000

# Without gso_max_segs, TCP would hand over 64 KiB at a time, and one drop would take all of it.
# Dropping on input keeps the loss from the sender, which would otherwise see an error at once.
SETUP = """
ip link set lo up mtu {mtu} gso_max_segs 1
nft -f - <<END
table inet loss {{
  counter seen {{}}
  counter dropped {{}}
  counter oversized {{}}
  chain arrivals {{
    type filter hook input priority 0
    counter name seen
    meta length > {mtu} counter name oversized
    numgen random mod {parts} < {lost_parts} counter name dropped drop
  }}
}}
END
cat /proc/sys/net/ipv4/tcp_congestion_control
read -r _ || true
"""

# Debian keeps ip and nft off an ordinary user's path.
WITH_SBIN = ["env", "PATH=/usr/sbin:/sbin:/usr/bin:/bin"]


@dataclass(frozen=True)
class LossyNetwork:
    pid: int
    congestion_control: str

    @property
    def enter(self) -> list[str]:
        """The prefix that runs a command inside the namespace."""
        return ["nsenter", "--target", str(self.pid), "--user", "--net", "--preserve-credentials"]

    def packets(self) -> dict[str, int]:
        """How many packets were seen, dropped and oversized, and how many TCP resent."""
        command = [*self.enter, *WITH_SBIN, "nft", "--json", "list", "counters"]
        items = json.loads(subprocess.check_output(command))["nftables"]
        counters = [item["counter"] for item in items if "counter" in item]
        lines = Path(f"/proc/{self.pid}/net/snmp").read_text().splitlines()
        names, values = (line.split() for line in lines if line.startswith("Tcp:"))
        resent = int(values[names.index("RetransSegs")])
        return {c["name"]: c["packets"] for c in counters} | {"resent": resent}


@contextlib.contextmanager
def lossy_network(loss: float) -> Iterator[LossyNetwork]:
    """The namespace lasts while its shell waits for input, so it cannot outlive this process."""
    script = SETUP.format(mtu=MTU, parts=PARTS, lost_parts=round(loss * PARTS))
    command = ["unshare", "--map-root-user", "--net", *WITH_SBIN, "sh", "-ec", script]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as shell:
        assert shell.stdout is not None
        if not (congestion_control := shell.stdout.readline().strip()):
            raise SystemExit(
                "cannot make a lossy network namespace; it needs user namespaces and nftables"
            )
        yield LossyNetwork(shell.pid, congestion_control)
