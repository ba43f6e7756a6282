"""Nodes that are started by hand, on a veth pair whose ends are called switch and worker."""

import contextlib
import json
import subprocess

import pytest
from harness import BUILD, ENVIRONMENT, wait_until, weir

# DPDK's af_packet fails in two processes whose ids differ in the same bits as their interfaces'
# indexes, so those are far apart.
MAKE_VETH = """
ip link add switch index 21845 type veth peer name worker index 2
ip link set switch up
ip link set worker up
echo ready
exec sleep infinity
"""


@contextlib.contextmanager
def started(*command, **variables):
    environment = {**ENVIRONMENT, **{name: str(value) for name, value in variables.items()}}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def namespace():
    """The prefix that runs a command in a new network namespace, which has one veth pair."""
    for unshare, enter in [("-n", []), ("-rn", ["--user", "--preserve-credentials"])]:
        if subprocess.run(["unshare", unshare, "true"], capture_output=True).returncode == 0:
            with started("unshare", unshare, "sh", "-ec", MAKE_VETH) as holder:
                assert holder.stdout.readline() == "ready\n"
                yield ["nsenter", f"--target={holder.pid}", "--net", *enter]
            return
    pytest.skip("this user may not make a network namespace")


def is_up(process, folder, group):
    assert process.poll() is None, "the node exited"
    done = weir("status", "--dir", folder, "--json", status=None)
    return done.returncode == 0 and any("pid" in x for x in json.loads(done.stdout)[group].values())


@contextlib.contextmanager
def node_up(folder, node, *more, inside=()):
    """Switch s0 or host h0 of the fabric.toml in that folder."""
    program, group = ("weir-switch", "switches") if node == "s0" else ("weir-agent", "hosts")
    options = ["--node", node, "--fabric", folder / "fabric.toml", "--dir", folder, *more]
    with started(*inside, BUILD / program, *options) as process:
        wait_until(lambda: is_up(process, folder, group))
        yield


def tshark(path, *fields):
    options = ["-o", "ip.check_checksum:TRUE", "-T", "fields", *[f"-e{name}" for name in fields]]
    done = subprocess.run(["tshark", "-n", "-r", path, *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [tuple(line.split("\t")) for line in done.stdout.splitlines()]
