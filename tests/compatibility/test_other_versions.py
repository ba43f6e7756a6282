"""Where two versions cannot work together, the error names them and the remedy."""

import os
import socket
import struct
import subprocess
import sys

import pytest
from captures import inspect, pcap
from harness import BUILD, ENVIRONMENT, weir
from live import namespace, node_up, started
from pcapng_blocks import packets_of
from samples import FIRST, HERE, LINK_LIBWEIR, compile_c, description_in, redescribed, release
from sealed import HEADER, Frame

PLAIN = FIRST / "plain.pcapng"
JOIN = """
import weir
try:
    weir.Communicator(rank=0, size=1, timeout=60)
except weir.Error as error:
    print(error.status.name, error)
"""


def start_joining(**variables):
    return started(sys.executable, "-c", JOIN, PYTHONPATH=BUILD / "host/python", **variables)


def error_of_joining(**variables):
    with start_joining(**variables) as rank:
        return rank.stdout.read()


@pytest.mark.parametrize(
    "sample, command",
    [
        ("fabric.toml", "weir run --fabric {} -- true"),
        ("fabric.toml", "weir-switch --node s0 --fabric {}"),
        ("scenario.toml", "weir sim {}"),
        ("scenario.toml", "weir plan {}"),
    ],
)
def test_a_later_fabric_or_scenario(tmp_path, sample, command):
    later = tmp_path / sample
    text = (FIRST / sample).read_text()
    later.write_text(text.replace("version = 1", "version = 99\nnovelty = 1"))
    program, *arguments = (word.format(later) for word in command.split())
    done = subprocess.run([BUILD / program, *arguments], capture_output=True, text=True)
    assert done.returncode == 1 and f"{later}:2" in done.stderr
    for words in "has version 99", "reads only version 1", "upgrade Weir":
        assert words in done.stderr


@pytest.mark.parametrize(
    "start, words",
    [
        ("weir-key-99:", "has version 99, but Weir {} reads only version 1; upgrade Weir"),
        ("weir-key-", "is damaged"),
        ("weir-key-0:", "is damaged"),
    ],
)
def test_a_later_key_is_told_from_a_damaged_one(key, start, words):
    key.write_text(start + "0" * 60 + "4711\n")
    done = weir("inspect", PLAIN, "--key", key, status=1)
    assert f"{key} is refused: its key {words.format(release())}" in done.stderr
    assert "4711" not in done.stderr.replace(str(key), "")


@pytest.mark.parametrize("command", ["inspect", "replay"])
def test_a_later_capture(tmp_path, command):
    done = weir(command, redescribed(PLAIN, tmp_path / "later", version=99), status=1)
    words = f"the capture has version 99, but Weir {release()} reads only version 1; upgrade Weir"
    assert (done.stdout, done.stderr) == ("", f"weir: {words}\n")


def test_a_later_capture_that_only_says_more_is_read(tmp_path):
    later = redescribed(PLAIN, tmp_path / "later", release="99.0.0", novelty=[1])
    assert inspect(later) == inspect(PLAIN)


def test_a_capture_with_a_later_fabric(tmp_path):
    fabric = "novelty = 1\n" + description_in(PLAIN)["fabric"]
    later = redescribed(PLAIN, tmp_path / "later", release="99.0.0", fabric=fabric)
    report = inspect(later)
    assert report["frames"] == inspect(PLAIN)["frames"]
    hint = f"it is from Weir 99.0.0 and this is {release()}"
    assert hint in report["warnings"][0]
    assert hint in weir("replay", later, status=1).stderr


def frame_of_a_later_protocol():
    """The first that the switch sent to h0."""
    frames = (raw for *_, raw in packets_of(PLAIN.read_bytes()))
    frame = Frame.parse(next(raw for raw in frames if raw[30:34] == bytes([198, 19, 0, 1])))
    head = frame.head[: HEADER + 4] + bytes([99]) + frame.head[HEADER + 5 :]
    return bytes(Frame(head, frame.payload, frame.trailer))


def test_a_capture_of_a_later_protocol(tmp_path):
    (tmp_path / "later").write_bytes(pcap([frame_of_a_later_protocol()]))
    report = inspect(tmp_path / "later")
    assert (report["weir_frames"], report["bad_icrc"], report["jobs"]) == (1, 0, [])
    words = f"another protocol version than 1; if a later release than {release()} sent them"
    assert words in report["warnings"][0]


ON_A_VETH = """
mtu = 1500
switch = [{name = "s0"}]
host = [{name = "h0"}]
link = [{ends = ["h0", "s0"], device.h0 = "net_af_packet0,iface=worker"}]
"""
LATER_SWITCH = """
import socket, sys
port = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
port.bind(("switch", 0x0800))
print("ready", flush=True)
while port.recv(2000):
    port.send(bytes.fromhex(sys.argv[1]))
"""


def test_a_switch_of_a_later_protocol(tmp_path):
    (tmp_path / "fabric.toml").write_text(ON_A_VETH)
    switch = [sys.executable, "-c", LATER_SWITCH, frame_of_a_later_protocol().hex()]
    with namespace() as inside, node_up(tmp_path, "h0", inside=inside):
        with started(*inside, *switch) as answering:
            assert answering.stdout.readline() == "ready\n"
            said = error_of_joining(WEIR_DIR=tmp_path)
        said_once_it_is_gone = error_of_joining(WEIR_DIR=tmp_path)
    assert said.startswith("UNREACHABLE") and "s0 (198.18.0.1) has not answered host h0" in said
    assert said.endswith(
        f"frames of another protocol version came, and h0 speaks only version 1 (Weir {release()});"
        " run the same release on all nodes\n"
    )
    assert "check that it is running" in said_once_it_is_gone


def test_a_library_with_another_shared_memory(fabric, tmp_path):
    """The library's own hello reaches the agent, with only its version changed."""
    listener, agent = (socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(2))
    listener.bind(str(tmp_path / "h0.agent"))
    listener.listen()
    agent.connect(str(fabric.dir / "h0.agent"))
    with listener, agent, start_joining(WEIR_DIR=tmp_path) as rank, listener.accept()[0] as library:
        hello, memory, *_ = socket.recv_fds(library, 4096, 1)
        socket.send_fds(agent, [struct.pack("=I", 99) + hello[4:]], memory)
        os.close(*memory)
        library.send(agent.recv(4096))
        library.close()
        said = rank.stdout.read()
    (own,) = struct.unpack_from("=I", hello)
    assert said.startswith("REFUSED") and f"version 99 and weir-agent version {own} " in said
    assert f"use both from one release (the agent is from Weir {release()})" in said
    fabric.check_usable()


def library_of(source, folder, *flags):
    return compile_c(source, folder / "libweir.so.1", "-shared", "-fPIC", *flags)


@pytest.mark.parametrize(
    "source, words",
    [
        (
            'const char* weir_version(void) { return "0.0.9"; }',
            "is libweir 0.0.9, which lacks weir_last_error, and this package needs 0.2 or later;"
            " upgrade Weir",
        ),
        ("int other;", "is not libweir; set WEIR_LIBRARY"),
    ],
    ids=["earlier", "foreign"],
)
def test_python_with_a_library_that_lacks_functions(tmp_path, source, words):
    library = library_of(source, tmp_path)
    assert error_of_joining(WEIR_LIBRARY=library).startswith(f"SYSTEM {library} {words}")


LATER_STATUS = """
int weir_comm_icreate(void) { return 99; }
const char* weir_last_error(void) { return "a novel failure"; }
"""


def test_python_with_a_later_librarys_status(tmp_path):
    library = library_of(LATER_STATUS, tmp_path, "-Wl,--no-as-needed", *LINK_LIBWEIR)
    later = library.rename(tmp_path / "later.so")
    assert error_of_joining(WEIR_LIBRARY=later) == "SYSTEM a novel failure\n"


def test_a_program_that_needs_a_later_function_does_not_start(tmp_path):
    (tmp_path / "map").write_text("WEIR_99.0 { global: weir_novelty; };")
    flags = [f"-Wl,--version-script={tmp_path}/map", "-Wl,-soname,libweir.so.1"]
    later = library_of("void weir_novelty(void) {}", tmp_path, *flags)
    source = "void weir_novelty(void); int main(int n, char** _) { if (n > 1) weir_novelty(); }"
    program = compile_c(source, tmp_path / "program", later)
    environment = ENVIRONMENT | {"LD_LIBRARY_PATH": BUILD}
    done = subprocess.run([program], env=environment, capture_output=True, text=True)
    assert done.returncode != 0 and "libweir.so.1: version `WEIR_99.0' not found" in done.stderr


def test_a_program_with_larger_structs(fabric, tmp_path):
    source = (HERE / "larger_structs.c").read_text()
    program = compile_c(source, tmp_path / "program", f"-I{FIRST}", *LINK_LIBWEIR)
    of_config, of_options, total = fabric.run("-n", 1, "--", program).stdout.splitlines()
    for said, size in (of_config, 1072), (of_options, 1048):
        assert said.startswith(f"1 an option is set that libweir {release()} lacks")
        assert f"struct has {size} bytes" in said and "upgrade Weir" in said
    assert total == "7"
