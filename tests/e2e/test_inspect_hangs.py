"""Who waits for whom, according to captures of jobs that really hang."""

import os
import signal
import struct

import pytest
import scapy_layers as wire
from captures import frames_in, inspect, on_link_of, pcap
from harness import ENVIRONMENT, ROOT, Launched, rank_program, stat_fields, wait_until, weir

PLACES = {
    "switch": ["-n", 4],
    "sharded": ["-n", 4, "--aggregators", "sharded"],
    "deep": ["--fabric", ROOT / "config/leaf-spine.toml"],
    "two hosts": ["--fabric", ROOT / "config/two-hosts.toml"],
}


def ranks(*arguments):
    return ["--", *rank_program(*arguments, file="inspect_ranks.py")]


def job_in(frames, folder):
    (folder / "part.pcap").write_bytes(pcap(frames))
    (job,) = inspect(folder / "part.pcap")["jobs"]
    return job


def kind_of(frame):
    return frame[59] if frame[54:58] == b"WEIR" else None


def control_type_of(frame):
    return frame[128] if kind_of(frame) == wire.CONTROL else None


def stop_a_rank(folder, place):
    capture, go = folder / "hang.pcapng", folder / "go"
    with Launched("run", *PLACES[place], "--capture", capture, *ranks("last_stops", go)) as job:
        stopped = int(job.line())
        try:
            wait_until(lambda: stat_fields(stopped)[0] == "T")
            go.touch()
            assert all("timed out" in line for line in job.lines(3))
        finally:
            os.kill(stopped, signal.SIGCONT)
        job.process.wait(timeout=30)
    return capture


@pytest.fixture(scope="module")
def hang(tmp_path_factory):
    return stop_a_rank(tmp_path_factory.mktemp("hang"), "switch")


def chunks_of_rank_3(frames):
    """How many it sent of collective 3."""
    collective = struct.pack(">I", wire.FIRST_NUMBER + 3)
    own = [frame for _, frame in on_link_of(frames, 3) if kind_of(frame) == wire.CONTRIBUTION]
    return len({frame[82:86] for frame in own if frame[94:98] == collective})


def test_a_stopped_rank_is_named_with_its_chunk(hang):
    (job,) = inspect(hang)["jobs"]
    (wait,) = job["waits"]
    chunk = chunks_of_rank_3(frames_in(hang))
    assert (job["state"], job["error"]["cause"]) == ("failed", "timeout")
    assert (wait["reason"], wait["collective"], wait["chunk"]) == ("chunk", 3, chunk)
    assert wait["awaited"] == {"ranks": [3], "nodes": ["h3"]} and chunk > 0
    assert job["slowest"]["rank"] == 3
    sentence = f"ranks 0-2 wait for chunk {chunk} of collective 3 from rank 3 (h3)"
    assert sentence in weir("inspect", hang).stdout


def test_parts_of_the_capture_say_what_they_can(hang, tmp_path):
    frames = frames_in(hang)
    chunk = f"chunk {chunks_of_rank_3(frames)} of collective 3"
    own, other = (job_in(on_link_of(frames, host), tmp_path)["waits"][0] for host in (3, 0))
    assert own["text"] == f"ranks 0-2 wait for {chunk} from rank 3 (h3)"
    assert other["text"] == f"rank 0 waits for the result of {chunk} from 198.18.0.1"

    last_result = max(at for at, (_, frame) in enumerate(frames) if kind_of(frame) == wire.RESULT)
    (ring,) = job_in(frames[last_result - 700 :], tmp_path)["waits"]
    assert (ring["collective"], ring["lane_chunk"]) == (3, own["lane_chunk"])
    assert (ring["waiting"]["ranks"], ring["awaited"]["ranks"]) == ([0, 1, 2], [3])
    assert job_in(frames[:last_result], tmp_path)["waits"] == []


def test_a_job_that_has_not_timed_out_hangs_once_it_has_stood_still_for_a_second(hang, tmp_path):
    frames = frames_in(hang)
    leave = next(n for n, (_, x) in enumerate(frames) if control_type_of(x) == wire.LEAVE)
    alive = next(frame for _, frame in frames if control_type_of(frame) == wire.ALIVE)
    assert job_in(frames[:leave], tmp_path)["waits"] == []
    job = job_in([*frames[:leave], (frames[leave][0] + 1, alive)], tmp_path)
    assert (job["state"], job["waits"][0]["awaited"]["ranks"]) == ("running", [3])


@pytest.mark.parametrize("place", ["sharded", "deep"])
def test_a_stopped_rank_is_named_in_other_plans(place, tmp_path):
    (wait,) = inspect(stop_a_rank(tmp_path, place))["jobs"][0]["waits"]
    assert wait["text"].startswith("ranks 0-2 wait for chunk ")
    assert wait["text"].endswith(" of collective 3 from rank 3 (h3)")


def hurried(frames):
    """As if the job had timed out just after the last of the others came."""
    return [(time / 1000, frame) for time, frame in frames]


@pytest.mark.parametrize("place", ["switch", "deep"])
def test_a_rank_that_never_calls(place, tmp_path):
    capture, program = tmp_path / "hang.pcapng", ranks("last_never_calls", tmp_path / "timed-out")
    weir("run", *PLACES[place], "--capture", capture, *program, status=None)
    for job in inspect(capture)["jobs"][0], job_in(hurried(frames_in(capture)), tmp_path):
        (wait,) = job["waits"]
        assert wait["text"] == "ranks 0-2 wait for rank 3 (h3) to call collective 3"


@pytest.mark.parametrize("aggregators", ["switch", "sharded"])
def test_a_hosts_leader_is_not_blamed_for_another_rank_that_never_calls(aggregators, tmp_path):
    capture, program = tmp_path / "hang.pcapng", ranks("last_never_calls", tmp_path / "timed-out")
    options = [*PLACES["two hosts"], "--aggregators", aggregators, "--capture", capture]
    weir("run", *options, *program, status=None)
    (wait,) = inspect(capture)["jobs"][0]["waits"]
    assert wait["text"] == "ranks 0-6 wait for rank 7 (h1) to call collective 3"


def test_a_rank_that_never_joins(tmp_path):
    # Both others must start within this time, on a busy machine too.
    capture, environment = tmp_path / "hang.pcapng", {**ENVIRONMENT, "WEIR_TIMEOUT": "4"}
    command = ["sh", "-c", '[ "$RANK" = 2 ] || weir bench']
    weir("run", "-n", 3, "--capture", capture, "--", *command, env=environment, status=None)
    (whole,) = inspect(capture)["jobs"]
    for job in whole, job_in(hurried(frames_in(capture)), tmp_path):
        assert [wait["text"] for wait in job["waits"]] == ["ranks 0-1 wait for rank 2 to join"]
        assert "never joined" in job["error"]["text"]


def test_a_job_that_timed_out_while_its_chunks_moved_blames_nobody(hang, tmp_path):
    job = job_in(hurried(frames_in(hang)), tmp_path)
    assert (job["error"]["cause"], job["waits"]) == ("timeout", [])


def test_a_late_rank_is_the_slowest_but_no_hang(tmp_path):
    weir("run", "-n", 3, "--capture", tmp_path / "late", *ranks("last_is_late"))
    (job,) = inspect(tmp_path / "late")["jobs"]
    assert (job["state"], job["waits"], job["collectives"]) == ("finished", [], 6)
    assert job["slowest"]["rank"] == 2 and job["slowest"]["seconds_last"] > 0.3
