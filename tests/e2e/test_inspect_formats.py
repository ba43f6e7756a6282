"""`weir inspect` on what other programs write, and on files that are damaged or hostile."""

import gzip
import json
import random
import struct
import subprocess
import zlib

import captures
import pytest
import scapy_layers as wire
from captures import START_NS, block, description, inspect, option, packet_block, pcap, pcapng
from harness import WEIR, weir
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.packet import Raw

MACS = {"src": "02:00:00:00:00:01", "dst": "02:00:00:00:00:02"}
FABRIC = 'switch = [{name = "top"}]\nhost = [{name = "left"}, {name = "right"}]'


def join(rank=0, token=1, **names):
    names = {"tenant": b"vision", "job": b"train", "host": b"alpha", **names}
    message = wire.Control(token=token) / wire.Join(rank=rank, ranks=2, qp=16, **names)
    return bytes(wire.upward(wire.host_ip(rank), wire.Weir() / message))


def contribution(chunk, psn, **fields):
    first = wire.FIRST_NUMBER
    fields = {"epoch": 1, "count": 1000, "dtype": 10, "contributors": 1, "traffic": 1, **fields}
    numbers = {"chunk": first + chunk, "mark": first, "collective": first}
    header = wire.Weir(kind=wire.CONTRIBUTION, **numbers, **fields)
    return bytes(wire.upward(wire.host_ip(0), header / Raw(bytes(1024)), qp=16, psn=psn))


def foreign(opcode=4, tos=2):
    udp = IP(src="192.0.2.1", dst="192.0.2.2", tos=tos) / UDP(sport=50000, dport=4791, chksum=0)
    return bytes(Ether(**MACS) / udp / BTH(opcode=opcode, dqpn=7) / Raw(bytes(16)))


def foreign_over_ipv6():
    def packet(icrc, **masked):
        ip = IPv6(src="2001:db8::1", dst="2001:db8::2", **{"tc": 2, "fl": 5, **masked})
        bth = b"\x04\0\xff\xff" + (b"\xff" if masked else b"\0") + bytes(7)
        udp = UDP(sport=9, dport=4791, chksum=0xFFFF if masked else 0)
        return ip / udp / (bth + b"data" + icrc)

    icrc = zlib.crc32(b"\xff" * 8 + bytes(packet(bytes(4), tc=255, fl=2**20 - 1, hlim=255))[:-4])
    return bytes(Ether(**MACS) / packet(struct.pack("<I", icrc)))


def pause(quanta):
    body = struct.pack(">HHH8H", 0x8808, 0x0101, 8, 0, 0, 0, quanta, 0, 0, 0, 0)
    return bytes.fromhex("0180c2000001 0257c6120001") + body + bytes(26)


def spoiled(frame):
    return frame[:-6] + bytes([frame[-6] ^ 1]) + frame[-5:]


FRAMES = [
    *[join(), contribution(0, psn=1), contribution(1, psn=2), contribution(0, psn=3)],
    *[foreign(tos=3), foreign(opcode=0x81), foreign_over_ipv6()],
    *[spoiled(foreign()), spoiled(foreign_over_ipv6())],
    bytes(Ether(**MACS) / IP(src="192.0.2.1", dst="192.0.2.2") / TCP(dport=4791)),
]
COUNTS = {"frames": 10, "roce_frames": 9, "bad_icrc": 2, "weir_frames": 4, "retransmits": 1}
COUNTS |= {"cnps": 1, "ecn_marked": 1, "start_ns": START_NS, "seconds": 0.009, "warnings": []}
FILES = {
    "pcap": pcap(FRAMES),
    "big-endian pcap": pcap(FRAMES, ">"),
    "nanosecond pcap": pcap(FRAMES, ticks=10**9),
    "big-endian nanosecond pcap": pcap(FRAMES, ">", ticks=10**9),
    "pcapng": pcapng(FRAMES),
    "big-endian microsecond pcapng": pcapng(FRAMES, ">", digits=6),
    "gzip": gzip.compress(pcapng(FRAMES), mtime=0),
    "raw IP": pcap([x[14:] for x in FRAMES], link=captures.RAW_IP),
    "cooked": pcap([bytes(14) + x[12:] for x in FRAMES], link=captures.COOKED),
    "cooked v2": pcap([x[12:14] + bytes(18) + x[14:] for x in FRAMES], link=captures.COOKED2),
    "VLAN": pcap([x[:12] + b"\x81\0\0\5" + x[12:] for x in FRAMES]),
    "two VLANs": pcap([x[:12] + b"\x88\xa8\0\1\x81\0\0\5" + x[12:] for x in FRAMES]),
    "frame check sequence": pcap([x + b"fcs!" for x in FRAMES]),
}


@pytest.fixture
def file(tmp_path):
    def write(content):
        (tmp_path / "capture").write_bytes(content)
        return tmp_path / "capture"

    return write


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same(name, file):
    report = inspect(file(FILES[name]))
    assert {key: report[key] for key in COUNTS} == COUNTS
    assert (report["jobs"][0]["tenant"], report["jobs"][0]["name"]) == ("vision", "train")


def test_standard_input(file):
    with file(FILES["gzip"]).open() as source:
        assert weir("inspect", "-", stdin=source).stdout.startswith("10 frames")


def test_a_frame_seen_twice_is_no_retransmission(file):
    report = inspect(file(pcap([frame for frame in FRAMES for _ in range(2)])))
    assert (report["frames"], report["repeated_frames"], report["retransmits"]) == (20, 3, 1)


def test_a_chunk_that_was_overtaken_is_no_retransmission(file):
    overtaken = [contribution(1, psn=2), contribution(0, psn=1)]
    lost_before_the_capture = [contribution(1, psn=2), contribution(0, psn=3)]
    assert inspect(file(pcap(overtaken)))["retransmits"] == 0
    assert inspect(file(pcap(lost_before_the_capture)))["retransmits"] == 1


@pytest.mark.parametrize("snap, unchecked, resent", [(256, 3, 1), (64, 9, 0)])
def test_an_icrc_that_was_cut_off_is_not_bad(snap, unchecked, resent, file, tmp_path):
    cut = tmp_path / "cut.pcapng"
    subprocess.run(["editcap", "-s", str(snap), file(FILES["pcap"]), cut], check=True)
    report = inspect(cut)
    assert (report["roce_frames"], report["weir_frames"], report["retransmits"]) == (9, 4, resent)
    assert (report["unchecked_icrc"], report["bad_icrc"]) == (unchecked, 2 if resent else 0)
    assert report["bytes"] == sum(map(len, FRAMES))
    assert any("headers are cut off" in text for text in report["warnings"]) == (snap < 128)


def test_a_description_names_nodes_and_gaps_are_counted(file):
    content = pcapng([pause(0xFFFF), pause(0), FRAMES[1]], comments=description("top", FABRIC))
    content += packet_block(START_NS, pause(9), options=option(4, struct.pack("<Q", 5)))
    content += block(5, bytes(12) + option(7, struct.pack("<Q", 7)))
    report = inspect(file(content + block(0x80574549, bytes(16)) + block(99, b"unknown")))
    assert (report["captured_at"], report["missed_frames"], report["frames"]) == (["top"], 7, 4)
    assert report["pauses_by_sender"] == {"top": 2} and report["warnings"] == []
    assert report["jobs"][0]["senders"][0]["node"] == "left"


def test_sections_may_differ_in_byte_order(file):
    report = inspect(file(FILES["pcapng"] + FILES["big-endian microsecond pcapng"]))
    assert (report["frames"], report["retransmits"], report["repeated_frames"]) == (20, 2, 0)


@pytest.mark.parametrize("name", ["pcap", "pcapng", "gzip"])
def test_a_file_that_is_cut_short_gives_what_it_holds(name, file):
    report = inspect(file(FILES[name][:-12]))
    assert report["frames"] == 9 and "cut short after frame 9" in report["warnings"][0]


@pytest.mark.parametrize(
    "content", [b"", b"abc", b"\n\r\r\nnot a capture", gzip.compress(b"text", mtime=0)]
)
def test_other_files_are_refused(content, file):
    done = weir("inspect", file(content), status=1)
    assert "give a pcap or pcapng file" in done.stderr and done.stdout == ""


def test_names_from_the_wire_stay_text(file):
    frames = [join(job=b"a\xff\xc2\x9b2J\xe2\x80\xae", host="hôte".encode())]
    capture = file(pcapng(frames, comments=description("\x1b[2J", FABRIC)))
    assert inspect(capture)["jobs"][0]["name"] == "a\ufffd\x9b2J\u202e"
    text = weir("inspect", capture).stdout
    assert text.replace("\n", "").isprintable() and "\\u009b2J" in text and "hôte" in text


def test_memory_stays_bounded_when_every_frame_is_a_new_job_or_connection(file):
    frame = contribution(0, psn=1)[:128]
    record = struct.pack("<IIII", 0, 0, 128, len(contribution(0, psn=1)))
    jobs = [frame[:62] + struct.pack(">I", n) + frame[66:] for n in range(2, 12_000)]
    connections = [frame[:46] + struct.pack(">I", n) + frame[50:] for n in range(200_000)]
    capture = file(pcap([]) + b"".join(record + frame for frame in jobs + connections))
    command = ["prlimit", "--data=150000000", WEIR, "inspect", capture, "--json"]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert report["weir_frames"] == len(jobs + connections) and report["jobs_omitted"] > 0
    assert any("listed in pieces" in text for text in report["warnings"])


def test_no_damage_to_a_file_makes_it_crash(file):
    chance = random.Random(1)
    files = [pcapng(FRAMES, comments=description("top", FABRIC)), *FILES.values()]
    for attempt in range(100):
        content = bytearray(files[attempt % len(files) * (attempt % 2)])
        for _ in range(chance.choice([1, 3, 20])):
            content[chance.randrange(min(len(content), 700))] = chance.choice([0, 1, 128, 255])
        cut = content[: chance.randrange(2 * len(content))]
        done = weir("inspect", file(cut), "--json", status=None, timeout=20)
        assert json.loads(done.stdout) if done.returncode == 0 else "give a pcap" in done.stderr
