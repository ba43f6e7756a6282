"""A Linux bridge in a network namespace, which stands in for an ordinary Ethernet switch.

Node X uses interface X, whose other end, X-port, is in the bridge.
"""

import subprocess

from harness import wait_until

# Far apart, for the reason that live.py gives.
INDEXES = {"s0": 0x1500, "h0": 0x2A00, "h1": 0x6900, "h2": 0xA800}


def real_mac(node):
    return f"0c:00:00:00:00:{INDEXES[node] >> 8:02x}"


def way_out(node, keys=""):
    """A [[link]] with one end."""
    device = f"net_af_packet0,iface={node}"
    return f'[[link]]\nends = ["{node}"]\ndevice.{node} = "{device}"\n{keys}\n'


class Network:
    def __init__(self, inside):
        self.inside = inside

    def run(self, *command, **options):
        done = subprocess.run([*self.inside, *command], text=True, capture_output=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def ip(self, *lines):
        self.run("ip", "-batch", "-", input="\n".join(lines) + "\n")

    def add_bridge(self, name, nodes, mtu=1500):
        """Without snooping and IPv6, the kernel sends nothing unasked."""
        self.ip(f"link add {name} type bridge mcast_snooping 0")
        self.ip(f"link set {name} addrgenmode none", f"link set {name} up")
        for node in nodes:
            own = f"index {INDEXES[node]} address {real_mac(node)} mtu {mtu}"
            self.ip(
                f"link add {node} {own} type veth peer name {node}-port index {INDEXES[node] + 1}",
                f"link set {node}-port addrgenmode none mtu {mtu} master {name}",
                f"link set {node} addrgenmode none arp off",
                f"link set {node}-port up",
                f"link set {node} up",
            )
        wait_until(lambda: self.run("bridge", "link").count(f"{name} state forw") == len(nodes))

    def macs_seen(self):
        learnt = self.run("bridge", "fdb", "show", "dynamic")
        return {line.split()[0] for line in learnt.splitlines()}
