"""Key files, who may use them, and jobs that run under them."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from harness import ALL_FAULTS, BUILD, ROOT, VDEVS, WEIR, fabric_up, rank_program, wait_until, weir

BENCH = "weir bench -b 1M -e 1M -n 1 -w 0".split()
FABRIC = """
switch = [{name = "s0"}]
host = [{name = "h[0-1]"}]
tenant = [
    {name = "a", key = "a.key", users = [60001]},
    {name = "b", key = "b.key", groups = [60009]},
]
"""
# The last close of a socket that lingers with unsent data blocks, and that close is the agent's.
LINGER = """
import array, socket, struct, sys, time
with socket.create_server(("127.0.0.1", 0)) as server:
    slow = socket.create_connection(server.getsockname())
    slow.setblocking(False)
    slow.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 30))
    try:
        while True:
            slow.send(bytes(1 << 16))
    except BlockingIOError:
        pass
    agent = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    agent.connect(sys.argv[1])
    rights = array.array("i", [0] * int(sys.argv[2]) + [slow.fileno()])
    agent.sendmsg([b"nonsense"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, rights)])
    slow.close()
    print("sent", flush=True)
    time.sleep(60)
"""


def write_fabric(folder):
    for name in "ab":
        weir("keygen", folder / f"{name}.key")
    (folder / "fabric.toml").write_text(FABRIC)
    return folder / "fabric.toml"


def test_keygen_makes_private_keys_and_replaces_none(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    assert weir("keygen", first).stdout == ""
    subprocess.run(["sh", "-c", 'umask 022; "$0" keygen > "$1"', WEIR, second], check=True)
    key = first.read_text()
    assert [x.stat().st_mode & 0o777 for x in (first, second)] == [0o600] * 2
    assert key != second.read_text() and key.startswith("weir-key-1:") and len(key) == 76
    assert "exists" in weir("keygen", first, status=1).stderr
    assert first.read_text() == key


@pytest.mark.parametrize("fault", ["chmod 600", "no such file", "damaged", "not a plain file"])
def test_a_bad_key_file_is_refused_by_every_program(tmp_path, fault):
    fabric, key = write_fabric(tmp_path), tmp_path / "b.key"
    text = key.read_text()
    if fault == "chmod 600":
        key.chmod(0o640)
    elif fault == "damaged":
        key.write_text(text[:-9])
    else:
        key.unlink()
        if fault == "not a plain file":
            os.mkfifo(key, 0o600)
    commands = [[WEIR, "run", "--fabric", fabric, "--", "true"]]
    nodes = {"weir-switch": "s0"} | ({} if fault == "no such file" else {"weir-agent": "h0"})
    for name, node in nodes.items():
        commands.append([BUILD / name, "--fabric", fabric, "--node", node, "--dir", tmp_path])
    for command in commands:
        done = subprocess.run(command, capture_output=True, text=True, timeout=20)
        assert done.returncode == 1 and fault in done.stderr and str(key) in done.stderr
        assert text[20:40] not in done.stderr


def test_settings_that_only_look_safe_are_refused(tmp_path):
    fabric = write_fabric(tmp_path)
    shutil.copy(tmp_path / "a.key", tmp_path / "b.key")
    assert "the same key" in weir("run", "--fabric", fabric, "--", "true", status=1).stderr
    fabric.write_text('cipher = "aes-128-gcm"\nhost = [{name = "h0"}]')
    for options in (["--fabric", fabric], ["--cipher", "aes-256-gcm"]):
        assert "nothing would be encrypted" in weir("run", *options, "--", "true", status=1).stderr
        weir("run", *options, "--encrypt", "--", "true")


def test_a_rank_with_the_wrong_key_is_told_so(tmp_path):
    with fabric_up(tmp_path / "f", "--fabric", write_fabric(tmp_path)) as fabric:
        assert "'default' is none of them" in fabric.run("--", *BENCH, status=1).stderr
        (tmp_path / "a.key").unlink()
        weir("keygen", tmp_path / "a.key")
        fabric.kill("h1")
        weir("up", "--dir", fabric.dir, "--restart", "h1")
        done = fabric.run("--tenant", "a", "-n", 1, "--hosts", "h1", "--", *BENCH, status=1)
        assert "wrong key: host h1 and switch s0 have different keys for tenant 'a'" in done.stderr
        assert fabric.switch()["drops"]["wrong_key"] > 0
        fabric.run("--tenant", "b", "--", *BENCH)


def test_credentials_decide_who_may_act_as_a_tenant():
    if os.geteuid() != 0:
        pytest.skip("being several users takes root")
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        home.chmod(0o755)
        for program in ("weir", "libweir.so.1"):
            shutil.copy(BUILD / program, home)

        def bench(tenant, user, groups):
            identity = ["setpriv", f"--reuid={user}", f"--regid={user}", f"--groups={groups}"]
            command = ["env", f"LD_LIBRARY_PATH={home}", *identity, home / "weir", *BENCH[1:]]
            done = fabric.run("--tenant", tenant, "--", *command, status=None)
            return done.stderr if done.returncode != 0 else "ran"

        with fabric_up(home / "f", "--fabric", write_fabric(home)) as fabric:
            assert bench("a", 60001, 1) == bench("b", 60002, "1,60009") == "ran"
            assert "user 60001 may not act as tenant 'b'" in bench("b", 60001, 1)
            assert "user 60003 may act as no tenant" in bench("a", 60003, 1)


@pytest.mark.parametrize("others", [0, 3])
def test_a_descriptor_that_will_not_close_does_not_stop_the_agent(tmp_path, others):
    with fabric_up(tmp_path / "f") as fabric, contextlib.ExitStack() as stack:
        threads_before = len(os.listdir(f"/proc/{fabric.pid('h0')}/task"))
        fabric.kill("h0", signal.SIGSTOP)
        command = [sys.executable, "-c", LINGER, fabric.dir / "h0.agent", str(others)]
        client = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        stack.callback(client.kill)
        assert client.stdout.readline() == b"sent\n"
        fabric.kill("h0", signal.SIGCONT)
        fabric.check_usable()
        assert client.poll() is None
        threads = Path(f"/proc/{fabric.pid('h0')}/task")
        wait_until(lambda: len(list(threads.iterdir())) == threads_before)


@pytest.mark.sanitizable
@pytest.mark.parametrize("aggregators", ["switch", "sharded"])
@pytest.mark.parametrize("vdev", VDEVS)
def test_every_type_is_right_when_encrypted_under_faults(vdev, aggregators, tmp_path):
    cipher = "aes-256-gcm" if vdev == "memif" else "aes-128-gcm"
    options = ["-n", 3, "--encrypt", "--cipher", cipher, "--vdev", vdev, *ALL_FAULTS]
    options += ["--aggregators", aggregators, "--tenant", "any", "--report", tmp_path / "r"]
    bench = "weir bench -b 6 -e 1M -f 50 -d all -n 1 -w 0".split()
    assert "float16" in weir("run", *options, "--", *bench).stdout
    drops = json.loads((tmp_path / "r").read_text())["hosts"]["h0"]["drops"]
    assert drops["replayed"] > 0 and drops["bad_icrc"] > 0 and drops["bad_tag"] == 0


def test_every_collective_is_right_when_encrypted_in_stages():
    options = ["--fabric", ROOT / "config/two-hosts.toml", "--encrypt", "--stages", "staged"]
    weir("run", *options, "--", *rank_program("every_collective", 8192, file="collective_ranks.py"))


def test_an_encrypted_job_outlives_its_controller_and_leaves_no_key_behind(tmp_path):
    stop = tmp_path / "stop"
    options = ["--fabric", ROOT / "config/leaf-spine.toml", "--encrypt"]
    with fabric_up(tmp_path / "f", *options) as fabric:

        def aggregated():
            return fabric.status()["switches"]["spine0"]["chunks_aggregated"]

        with fabric.launch("--", *rank_program("loop", stop)) as job:
            job.lines(4)
            wait_until(lambda: aggregated() > 100)
            fabric.kill("spine0")
            time.sleep(1.5)
            weir("up", "--dir", fabric.dir, "--restart", "spine0")
            wait_until(lambda: aggregated() > 100)
            stop.touch()
            assert job.lines(4) == ["ok"] * 4
        assert len(list(fabric.dir.glob("*.key"))) == 1
    assert not fabric.dir.exists()
