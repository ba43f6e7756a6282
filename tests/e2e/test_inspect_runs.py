"""`weir inspect` on captures of real runs, against what the nodes counted."""

import json
import random
import struct

import pytest
from captures import description, frames_in, inspect, on_link_of, pcap, pcapng
from harness import ROOT, weir

BENCH = ["--", *"weir bench -b 256K -e 256K -n 4 -w 0".split()]
KEYED = """
cipher = "aes-256-gcm"
switch = [{name = "s0"}]
host = [{name = "h[0-1]"}]
tenant = [{name = "a", key = "a.key"}, {name = "b", key = "b.key"}]
"""


def run(folder, *arguments):
    """The capture, and the nodes' counters."""
    capture, status = folder / "run.pcapng", folder / "status.json"
    weir("run", "--capture", capture, "--report", status, "--seed", 7, *arguments, timeout=60)
    status = json.loads(status.read_text())
    return capture, status["switches"] | status["hosts"]


def floats_of(job):
    return next(shape for shape in job["shapes"] if shape["bytes"] == 256 << 10)


@pytest.fixture(scope="module")
def lossy(tmp_path_factory):
    faults = "--loss 2% --reorder 2% --duplicate 2% --corrupt 1%".split()
    return run(tmp_path_factory.mktemp("lossy"), "-n", 3, "--mtu", 1500, *faults, *BENCH)


def test_a_job_and_its_collectives(lossy):
    capture, nodes = lossy
    report = inspect(capture)
    (job,) = report["jobs"]
    assert (job["tenant"], job["ranks"], job["state"]) == ("default", 3, "finished")
    assert (job["error"], job["waits"], job["epochs"][0]["counter"]) == (None, [], 1)
    assert [(x["rank"], x["node"]) for x in job["senders"]] == [(n, f"h{n}") for n in range(3)]
    shape = floats_of(job)
    assert (shape["kind"], shape["type"], shape["op"]) == ("allreduce", "float32", "sum")
    assert shape["bits_per_second"] * shape["mean_seconds"] == pytest.approx(8 * shape["bytes"])
    total = sum(x["bytes"] * x["collectives"] for x in job["shapes"])
    assert {x["sent_bytes"] for x in job["senders"]} == {total} == {nodes["s0"]["bytes_aggregated"]}
    assert f"{job['collectives']} collectives" in weir("inspect", capture).stdout


def test_retransmissions_are_those_that_the_nodes_counted(lossy):
    """A retransmission that is lost on its way never reaches the capture."""
    capture, nodes = lossy
    report = inspect(capture)
    senders = report["jobs"][0]["senders"]
    pairs = [(x["retransmits"], nodes[x["node"]]["retransmits"]) for x in senders]
    pairs.append((sum(x["results_resent"] for x in senders), nodes["s0"]["retransmits"]))
    assert all(0 < 0.8 * counted <= seen <= counted for seen, counted in pairs), pairs
    assert report["bad_icrc"] >= nodes["s0"]["drops"]["bad_icrc"] > 0


@pytest.mark.parametrize("place", ["switch", "sharded"])
def test_forgiven_chunks_are_those_that_the_nodes_counted(place, tmp_path):
    options = ["-n", 3, "--mtu", 1500, "--loss", "3%", "--aggregators", place]
    capture, nodes = run(tmp_path, *options, *BENCH, "--tolerance", "0.1")
    report = inspect(capture)
    assert report["forgiven"] == sum(node["forgiven"] for node in nodes.values()) > 0
    assert [job["state"] for job in report["jobs"]] == ["finished"]


@pytest.mark.parametrize("collective", ["allgather", "reduce_scatter"])
def test_empty_chunks_that_share_a_frame_are_followed(tmp_path, collective):
    capture, nodes = run(tmp_path, "-n", 4, "--mtu", 1500, *BENCH, "--collective", collective)
    (job,) = inspect(capture)["jobs"]
    assert (job["state"], job["waits"]) == ("finished", [])
    assert [x["retransmits"] for x in job["senders"]] == [0] * 4
    sharer = nodes["h0" if collective == "allgather" else "s0"]
    chunks = nodes["s0"]["chunks_aggregated"] * (1 if collective == "allgather" else 4)
    assert sharer["chunks_sent"] < 0.5 * chunks
    assert json.loads(weir("replay", capture, "--json").stdout)["differences"] == 0


def test_messages_count_each_piece_once(tmp_path):
    capture, nodes = run(tmp_path, "-n", 2, "--loss", "3%", *BENCH, "--collective", "alltoall")
    (job,) = inspect(capture)["jobs"]
    total = sum(x["bytes"] * x["collectives"] for x in job["shapes"])
    assert {x["sent_bytes"] for x in job["senders"]} == {total}
    assert 0 < job["retransmits"] <= sum(node["retransmits"] for node in nodes.values())


def test_sums_that_travel_in_halves_are_no_retransmissions(tmp_path):
    options = ["--fabric", ROOT / "config/two-hosts.toml", "--stages", "staged"]
    capture, nodes = run(tmp_path, *options, *BENCH, "-d", "float16")
    (job,) = inspect(capture)["jobs"]
    assert job["state"] == "finished" and floats_of(job)["type"] == "float16"
    assert job["retransmits"] <= sum(node["retransmits"] for node in nodes.values())
    assert sum(x["rank"] is None and x["sent_bytes"] > 0 for x in job["senders"]) == 2


def test_a_piece_of_a_run_shows_its_job_and_no_hang(lossy, tmp_path):
    frames = frames_in(lossy[0])
    third = len(frames) // 3
    pieces = {
        "start": (frames[:third], ["running"], 3),
        "middle": (frames[third : 2 * third], ["running", "unknown"], 3),
        "end": (frames[third:], ["finished"], 3),
        "link": (on_link_of(frames[third:], 1), ["finished"], 1),
    }
    for name, (piece, states, ranks) in pieces.items():
        (tmp_path / name).write_bytes(pcap(piece))
        (job,) = inspect(tmp_path / name)["jobs"]
        assert job["state"] in states and job["waits"] == [] and floats_of(job), name
        assert len(job["senders"]) == ranks and (job["name"] is None) == (name != "start")


def test_no_damage_to_headers_or_messages_makes_it_crash(lossy, tmp_path):
    """With their last bytes cut off, the frames have no ICRC that would give them away."""
    chance, frames = random.Random(2), frames_in(lossy[0])
    frames = frames[:250] + frames[-50:]
    for _ in range(40):
        content = pcap([])
        for second, (_, frame) in enumerate(chance.sample(frames[:60], 20) + frames):
            kept = bytearray(frame[: min(256, len(frame) - 1)])
            for _ in range(chance.choice([0, 0, 1, 4])):
                kept[chance.randrange(26, len(kept))] = chance.choice([0, 1, 2, 7, 128, 255])
            content += struct.pack("<IIII", second, 0, len(kept), len(frame)) + kept
        (tmp_path / "damaged").write_bytes(content)
        assert inspect(tmp_path / "damaged")["frames"] == 320


def test_keys_open_control_messages(tmp_path):
    for name in "abc":
        weir("keygen", tmp_path / f"{name}.key")
    (tmp_path / "f.toml").write_text(KEYED)
    capture, _ = run(tmp_path, "--fabric", tmp_path / "f.toml", "--tenant", "b", *BENCH)
    plain, described = tmp_path / "plain", tmp_path / "described"
    plain.write_bytes(pcap(frames_in(capture)))
    described.write_bytes(pcapng(frames_in(capture), comments=description("s0", KEYED)))
    right, wrong = ["--key", tmp_path / "b.key"], ["--key", tmp_path / "c.key"]

    closed = inspect(described)
    (job,) = closed["jobs"]
    assert (job["tenant"], job["name"], job["state"], job["waits"]) == ("b", None, "unknown", [])
    assert closed["sealed_frames"] == closed["weir_frames"] and "--key" in closed["warnings"][0]
    for report in inspect(described, *right), inspect(plain, *right, "--tenant", "b"):
        assert report["warnings"] == [] and report["jobs"][0]["state"] == "finished"
        assert report["jobs"][0]["collectives"] == job["collectives"] > 0
    (warning,) = inspect(described, *wrong, *right)["warnings"]
    assert "c.key fits no frame" in warning
    assert "--tenant" in inspect(plain, *right)["warnings"][0]
