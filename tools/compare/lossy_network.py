"""A network namespace whose loopback drops packets at random. It needs no root."""

from __future__ import annotations

import json
import subprocess
from contextlib import AbstractContextManager
from pathlib import Path

from namespaces import WITH_SBIN, Namespace, namespace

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
"""


def packets_in(network: Namespace) -> dict[str, int]:
    """How many packets were seen, dropped and oversized, and how many TCP resent."""
    command = [*network.enter, *WITH_SBIN, "nft", "--json", "list", "counters"]
    items = json.loads(subprocess.check_output(command))["nftables"]
    counters = [item["counter"] for item in items if "counter" in item]
    lines = Path(f"/proc/{network.pid}/net/snmp").read_text().splitlines()
    names, values = (line.split() for line in lines if line.startswith("Tcp:"))
    resent = int(values[names.index("RetransSegs")])
    return {c["name"]: c["packets"] for c in counters} | {"resent": resent}


def lossy_network(loss: float) -> AbstractContextManager[Namespace]:
    return namespace(SETUP.format(mtu=MTU, parts=PARTS, lost_parts=round(loss * PARTS)), "nftables")
