"""Nodes with one port each on an ordinary Ethernet, and ports that behave as a NIC's do."""

import contextlib
import json
import subprocess
import sys

import pytest
from bridged import Network, real_mac, way_out
from harness import BUILD, ENVIRONMENT, Fabric, fabric_up, rank_program, wait_until, weir
from live import started, tshark

NODES = ["s0", "h0", "h1"]
BY_HAND = dict(WORLD_SIZE=2, WEIR_JOB="by-hand", PYTHONPATH=BUILD / "host/python")
ETIQUETTE = "arp = true\nvlan = 7\ndscp = {control = 46, lossless = 24, lossy = 0}"
PING = """
import socket, sys
with socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP) as icmp:
    icmp.settimeout(20)
    icmp.sendto(bytes.fromhex("0800f7fd00010001"), (sys.argv[1], 0))
    print(icmp.recv(100)[20:].hex())
"""
SEND_TAGGED = """
import socket
with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as port:
    port.bind(("lan", 0))
    for _ in range(5):
        port.send(bytes.fromhex("ff" * 6 + "0c0000000099" + "81000008" + "0800" + "00" * 46))
"""


@pytest.fixture
def network(inside):
    return Network(inside)


def write_star(folder, keys="", mtu=1500, cores=1):
    nodes = f'mtu = {mtu}\nswitch = [{{name = "s0", cores = {cores}}}]\n'
    nodes += 'host = [{name = "h[0-1]"}]\n'
    (folder / "fabric.toml").write_text(nodes + "".join(way_out(node, keys) for node in NODES))


def launched(network, folder, *options):
    file = folder / "fabric.toml"
    return fabric_up(folder / "run", "--fabric", file, *options, inside=network.inside)


def check_every_collective(fabric, place, payload=1024, ranks=2):
    program = rank_program("every_collective", payload, file="collective_ranks.py")
    assert fabric.run("--", "env", f"WEIR_AGGREGATORS={place}", *program).stdout == "ok\n" * ranks


def status_of(folder, node):
    status = json.loads(weir("status", "--dir", folder, "--json", status=None).stdout or "{}")
    return {**status.get("switches", {}), **status.get("hosts", {})}.get(node, {})


def port_of(folder, node):
    return status_of(folder, node).get("ports", [{}])[0]


def node_command(network, folder, node, *variables):
    program = BUILD / ("weir-switch" if node == "s0" else "weir-agent")
    options = ["--fabric", folder / "fabric.toml", "--node", node, "--dir", folder]
    return [*network.inside, "env", *variables, program, *options]


@contextlib.contextmanager
def by_hand(network, folder, nodes, *variables):
    with contextlib.ExitStack() as stack:
        commands = [node_command(network, folder, node, *variables) for node in nodes]
        processes = [stack.enter_context(started(*command)) for command in commands]
        wait_until(lambda: all(port_of(folder, node).get("up") for node in nodes))
        yield processes


def run_ranks(folder, *program):
    """Returns what each of two ranks says."""
    variables = {**BY_HAND, "WEIR_DIR": folder}
    with contextlib.ExitStack() as stack:
        ranks = [stack.enter_context(started(*program, RANK=x, **variables)) for x in range(2)]
        return [rank.communicate(timeout=120)[0] for rank in ranks]


@pytest.mark.parametrize(
    "keys, options", [("", []), (ETIQUETTE, ["--encrypt"])], ids=["bare", "tagged_and_sealed"]
)
def test_a_switch_with_one_port_serves_all_hosts(network, tmp_path, keys, options):
    network.add_bridge("lan", NODES, 9000)
    write_star(tmp_path, keys, 9000)
    with launched(network, tmp_path, *options) as fabric:
        check_every_collective(fabric, "switch", 8192)
        assert fabric.switch()["chunks_aggregated"] > 0
        check_every_collective(fabric, "sharded", 8192)
        assert all(host["chunks_aggregated"] > 0 for host in fabric.status()["hosts"].values())
    assert (network.macs_seen() == {real_mac(node) for node in NODES}) == bool(keys)


@pytest.mark.parametrize("setting, data", [("pfc", ("3", "24")), ("tolerant", ("1", "0"))])
def test_the_wire_has_the_link_s_tag_and_dscps_and_other_vlans_are_counted(
    network, tmp_path, setting, data
):
    network.add_bridge("lan", NODES)
    write_star(tmp_path, ETIQUETTE)
    file = tmp_path / "fabric.toml"
    file.write_text(f'flow_control = "{setting}"\n' + file.read_text())
    capture = tmp_path / "wire.pcap"
    # tcpdump insists on setting its groups, which a user namespace forbids.
    dump = ["dumpcap", "-q", "-P", "-i", "h0-port", "-s", "128"]
    fields = ["vlan.id", "vlan.priority", "ip.dsfield.dscp", "ip.checksum.status"]
    with started(*network.inside, *dump, "-w", capture), launched(network, tmp_path) as fabric:
        wait_until(capture.exists)
        fabric.run("--", *rank_program("sum_noise", file="known_ranks.py"))
        network.run(sys.executable, "-c", SEND_TAGGED)
        wait_until(lambda: fabric.switch()["ports"][0]["drops"]["foreign_vlan"] == 5)
        wait_until(lambda: bytes.fromhex("0c0000000099") in capture.read_bytes())
    seen = {frame for frame in tshark(capture, *fields) if frame[2]}
    assert seen == {("7", "6", "46", "1"), ("7", *data, "1")}


def test_frames_cross_a_router_and_a_switch_speaks_for_the_host_behind_it(network, tmp_path):
    network.add_bridge("near", ["h0"])
    network.add_bridge("far", ["s0", "h1"])
    network.ip("address add 198.18.1.254/24 dev near", "address add 198.18.2.254/24 dev far")
    for bridge in ("near", "far"):
        network.run("tee", f"/proc/sys/net/ipv4/conf/{bridge}/forwarding", input="1")
    addresses = {"h0": "198.18.1.1", "h1": "198.18.2.2", "h2": "198.18.2.3"}
    hosts = ", ".join(f'{{name = "{name}", ip = "{ip}"}}' for name, ip in addresses.items())
    text = f'mtu = 1500\nswitch = [{{name = "s0", ip = "198.18.2.1"}}]\nhost = [{hosts}]\n'
    for node, subnet in [("s0", 2), ("h0", 1), ("h1", 2)]:
        text += way_out(node, f'gateway = "198.18.{subnet}.254"')
    (tmp_path / "fabric.toml").write_text(text + '[[link]]\nends = ["h2", "s0"]\n')
    with launched(network, tmp_path) as fabric:
        check_every_collective(fabric, "sharded", ranks=3)
        assert fabric.switch()["forwarded"] > 1000
        for address in [*addresses.values(), "198.18.2.1"]:
            assert network.run(sys.executable, "-c", PING, address) == "0000fffd00010001\n"
    assert network.macs_seen() == {real_mac(node) for node in NODES}


def test_a_silent_peer_is_named_and_is_found_again_with_a_new_mac(network, tmp_path):
    network.add_bridge("lan", NODES)
    write_star(tmp_path, "arp = true")
    program = rank_program("sum_known", file="known_ranks.py")
    with by_hand(network, tmp_path, ["h0", "h1"]):
        for said in run_ranks(tmp_path, *program):
            assert "switch s0 (198.18.0.1) has not answered" in said
        shown = weir("status", "--dir", tmp_path, status=None).stdout
        assert "no answer to ARP from switch s0 (198.18.0.1)" in shown
        assert port_of(tmp_path, "h0")["drops"]["unresolved"] > 0
        for mac in ["0c:00:00:00:01:01", "0c:00:00:00:01:02"]:
            network.ip(f"link set s0 address {mac}")
            with by_hand(network, tmp_path, ["s0"]):
                assert run_ranks(tmp_path, *program) == ["", ""]
                assert Fabric(tmp_path).switch()["chunks_aggregated"] == 100
            assert mac in network.macs_seen() and "error" not in port_of(tmp_path, "h0")


@pytest.mark.parametrize("interface", ["h0", "h0-port"])
def test_a_node_waits_for_its_link_and_a_job_outlasts_a_flap(network, tmp_path, interface):
    network.add_bridge("lan", NODES)
    write_star(tmp_path, "arp = true")
    network.ip(f"link set {interface} down")
    with by_hand(network, tmp_path, ["s0", "h1"]), started(*node_command(network, tmp_path, "h0")):
        wait_until(lambda: port_of(tmp_path, "h0").get("up") is False)
        network.ip(f"link set {interface} up")
        variables = {**BY_HAND, "WEIR_DIR": tmp_path}
        program = rank_program("loop", tmp_path / "stop")
        with started(*program, RANK=0, **variables) as first:
            with started(*program, RANK=1, **variables) as second:
                assert first.stdout.readline().startswith("0 ")
                dropped = status_of(tmp_path, "h0")["drops"]["link_down"]
                network.ip(f"link set {interface} down")
                wait_until(lambda: status_of(tmp_path, "h0")["drops"]["link_down"] > dropped)
                network.ip(f"link set {interface} up")
                (tmp_path / "stop").touch()
                assert first.communicate(timeout=60)[0] == "ok\n" and second.wait(60) == 0


def test_an_interface_s_small_mtu_is_refused_with_both_values(network, tmp_path):
    network.add_bridge("lan", ["h0"])
    write_star(tmp_path, mtu=9000)
    command = node_command(network, tmp_path, "h0")
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert "MTU of 1500, but the fabric's is 9000; run `ip link set h0 mtu 9000`" in done.stderr


@pytest.mark.parametrize("keys, segments", [(ETIQUETTE, 8), ("", 2)], ids=["chains", "copies"])
def test_results_are_exact_through_ports_that_behave_as_nics(network, tmp_path, keys, segments):
    network.add_bridge("lan", NODES)
    write_star(tmp_path, keys, cores=2 if keys else 1)
    variables = [f"LD_PRELOAD={BUILD}/tests/liblike-a-nic.so", f"NIC_SEGMENTS={segments}"]
    program = rank_program("every_collective", 1024, file="collective_ranks.py")
    with by_hand(network, tmp_path, NODES, *variables) as nodes:
        for place in ("switch", "sharded"):
            said = run_ranks(tmp_path, "env", f"WEIR_AGGREGATORS={place}", *program)
            assert said == ["ok\n", "ok\n"]
        wait_until(lambda: all(status_of(tmp_path, x)["buffers_in_use"] == 0 for x in NODES))
        for node in nodes:
            node.terminate()
            seen = json.loads(node.communicate(timeout=30)[0])
            assert node.returncode == 0 and seen["partial"] > 0 and seen["reclaimed"] > 0
            assert (seen["chains"] > 0) == (segments > 2)
