"""Encrypted traffic between real processes, judged and forged by Python's `cryptography`."""

import dataclasses
import socket
import subprocess
import sys

import numpy as np
import pytest
import scapy_layers as wire
from harness import Fabric, fabric_up, rank_program, wait_until, weir
from oracle import known_tensor
from scapy.utils import RawPcapReader
from sealed import CLEAR, GROUP, IP, Frame, Secret, key_in

TENANTS = 'tenant = [{name = "spare", key = "spare.key"}, {name = "default", key = "default.key"}]'
STAR = 'mtu = 1500\nswitch = [{name = "s0"}]\nhost = [{name = "h[0-2]"}]\n'
TWO_LEAVES = """
mtu = 1500
switch = [{name = "s0"}, {name = "s1"}]
host = [{name = "h[0-3]"}]
link = [{ends = ["h[0-3]", "s[0-1]"]}, {ends = ["s0", "s1"]}]
"""
WITH_STRAY = """
mtu = 1500
switch = [{name = "s0"}]
host = [{name = "h[0-1]"}]
link = [{ends = ["h[0-1]", "s0"]}, {ends = ["s0"], device.s0 = "net_af_packet0,iface=switch"}]
"""
SEND = """
import socket, sys, time
with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as port:
    port.bind(("worker", 0))
    for line in sys.stdin:
        port.send(bytes.fromhex(line))
        time.sleep(0.001)
"""
EACH = 5


def program(*arguments):
    return rank_program(*arguments, file="known_ranks.py")


def write_keyed(folder, text, cipher="aes-128-gcm"):
    """Returns the tenants' secrets."""
    (folder / "fabric.toml").write_text(f'cipher = "{cipher}"\n{text}\n{TENANTS}\n')
    secrets = []
    for name in ("spare", "default"):
        weir("keygen", folder / f"{name}.key")
        secrets.append(Secret.of_tenant(key_in(folder / f"{name}.key"), name, cipher))
    return secrets


def packets_in(capture):
    with open(capture, "rb") as file:
        return [raw for raw, _ in RawPcapReader(file)]


def frames_in(capture):
    return [Frame.parse(raw) for raw in packets_in(capture) if raw[54:58] == b"WEIR"]


def traces_in(capture, ranks):
    """How many runs of 16 bytes, of the inputs and their sum, are in the file."""
    inputs = [known_tensor(rank) for rank in range(ranks)]
    content = capture.read_bytes()
    tensors = [x.tobytes() for x in (*inputs, sum(inputs))]
    return sum(x[at : at + 16] in content for x in tensors for at in range(0, len(x), 1024))


def tensor_in(frames, kind, host, secret):
    place = slice(IP + 12, IP + 16) if kind == wire.CONTRIBUTION else slice(IP + 16, IP + 20)
    own = [x for x in frames if x.kind == kind and x.head[place] == socket.inet_aton(host)]
    chunks = {(x.field(28, 4) - wire.FIRST_NUMBER) % 2**32: x.open(secret) for x in own}
    return np.frombuffer(b"".join(chunks[number] for number in sorted(chunks)), "int32")


def test_a_plain_capture_shows_the_tensor(tmp_path):
    weir("run", "--mtu", 1500, "--capture", tmp_path / "c", "--", *program("sum_known"))
    assert traces_in(tmp_path / "c", 2) == 300


@pytest.mark.parametrize("cipher", ["aes-128-gcm", "aes-256-gcm"])
def test_only_the_key_reads_an_encrypted_capture(tmp_path, cipher):
    _, secret = write_keyed(tmp_path, f"frames_per_key = 64\n{STAR}", cipher)
    capture, report = tmp_path / "c", tmp_path / "report"
    options = ["--fabric", tmp_path / "fabric.toml", "--capture", capture, "--report", report]
    done = weir("run", *options, "--loss", "1%", "--", *program("sum_known"))
    assert traces_in(capture, 3) == 0
    frames = frames_in(capture)
    for rank in range(3):
        sent = tensor_in(frames, wire.CONTRIBUTION, wire.host_ip(rank), secret)
        result = tensor_in(frames, wire.RESULT, wire.host_ip(rank), secret)
        np.testing.assert_array_equal(sent, known_tensor(rank))
        np.testing.assert_array_equal(result, sum(map(known_tensor, range(3))))
    assert any(b"default" in x.open(secret) for x in frames if x.kind == wire.CONTROL)
    assert not any(b"default" in raw for raw in packets_in(capture))

    results = [x for x in frames if x.kind == wire.RESULT]
    assert {x.form for x in results} == {GROUP} and len({x.payload for x in results}) == 100
    assert len({x.seal[28:] for x in results}) == len(results)
    assert max(x.seal[20:24] for x in frames) > bytes(4), "keys were renewed"

    public = capture.read_bytes() + report.read_bytes() + (done.stdout + done.stderr).encode()
    keys = {key_in(tmp_path / "default.key"), secret.value, *(x.key(secret) for x in frames)}
    assert not any(key[:16] in public or key[:16].hex().encode() in public for key in keys)


def test_all_between_two_switches_is_sealed(tmp_path):
    tenants = write_keyed(tmp_path, TWO_LEAVES)
    capture = tmp_path / "c"
    options = ["--fabric", tmp_path / "fabric.toml", "--capture", capture]
    weir("run", *options, "--", *program("sum_known"))
    switches = Secret.of_switches(tenants)
    secrets = {secret.id: secret for secret in (*tenants, switches)}
    frames = [Frame.parse(raw) for raw in packets_in(capture)]
    opened = [(x, x.open(secrets[x.seal[:4]])) for x in frames]
    between = [(x.kind, text) for x, text in opened if x.seal[:4] == switches.id and text]
    assert any(kind == 17 and text.startswith(b"WL") for kind, text in between)
    assert {text[0] for kind, text in between if kind == wire.CONTROL} == {12, 13, 14}
    assert traces_in(capture, 4) == 0


def forgeries(frames, earlier, secret):
    """By the reason for which they must be dropped."""
    wrong = Secret.of_tenant(bytes(32), "default")
    poison = bytes(1024)

    def altered(x):
        return dataclasses.replace(x, payload=bytes([x.payload[0] ^ 1]) + x.payload[1:])

    def misdirected(x):
        return dataclasses.replace(x, head=x.head[:85] + bytes([x.head[85] ^ 1]) + x.head[86:])

    return {
        "bad_tag": [change(x) for x in frames for change in (altered, misdirected)],
        "replayed": frames,
        "stale": earlier,
        "wrong_key": [x.resealed(wrong, poison, 10**6) for x in frames],
        "unsealed": [x.with_form(CLEAR, x.open(secret), b"") for x in frames],
    }


def latest(frames, kind, epoch, place, ip):
    own = [x for x in frames if (x.kind, x.field(8, 4)) == (kind, epoch) and x.payload]
    return [x for x in own if x.head[IP + place :].startswith(socket.inet_aton(ip))][-EACH:]


def test_forged_frames_are_counted_by_reason_and_change_nothing(tmp_path, inside):
    _, secret = write_keyed(tmp_path, WITH_STRAY)
    capture, go, stop = tmp_path / "c", tmp_path / "go", tmp_path / "stop"
    options = ["--fabric", tmp_path / "fabric.toml", "--capture", capture]
    fabric = Fabric(tmp_path / "f")

    def drops(node):
        status = fabric.status()
        return {**status["switches"], **status["hosts"]}[node]["drops"]

    def inject(node, frames, reason):
        before = drops(node)[reason]
        lines = "".join(bytes(x).hex() + "\n" for x in frames)
        subprocess.run([*inside, sys.executable, "-c", SEND], input=lines, text=True, check=True)
        assert len(frames) >= EACH
        wait_until(lambda: drops(node)[reason] >= before + len(frames))

    with fabric_up(fabric.dir, *options, inside=inside):
        fabric.run("--", *program("sum_known"))
        with fabric.launch("--", *program("sum_until", go, stop)) as job:
            job.lines(2)
            size = capture.stat().st_size
            wait_until(lambda: capture.stat().st_size > size)
            frames = frames_in(capture)
            go.touch()
            host = wire.host_ip(0)
            for node, kind, place in [("s0", wire.CONTRIBUTION, 12), ("h0", wire.RESULT, 16)]:
                present, earlier = (latest(frames, kind, e, place, host) for e in (2, 1))
                for reason, forged in forgeries(present, earlier, secret).items():
                    inject(node, forged, reason)

            # With the rank's true token, each of these would end the job.
            control = latest(frames, wire.CONTROL, 0, 12, host)
            token = control[-1].open(secret)[1:9]
            leave = bytes([wire.LEAVE]) + token + bytes(wire.Leave(reason=1))
            wrong = Secret.of_tenant(bytes(32), "default")
            inject("s0", [x.with_form(CLEAR, leave, b"") for x in control], "unsealed")
            inject("s0", [x.resealed(wrong, leave, 10**6) for x in control], "wrong_key")
            inject("s0", control, "replayed")
            stop.touch()
            assert job.lines(2) == ["ok"] * 2
            assert job.process.wait(30) == 0
