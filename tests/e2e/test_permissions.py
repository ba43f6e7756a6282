"""A fabric and its captures are closed to other users, who are told so."""

import os
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, ROOT, Fabric, Launched, fabric_up, weir

BENCH = "bench -b 8 -e 8 -n 1".split()
STRANGER = 60001


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def home():
    """A folder with the `weir` command, which another user can reach."""
    if os.geteuid() != 0:
        pytest.skip("being several users takes root")
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        for program in ("weir", "libweir.so.1"):
            shutil.copy(BUILD / program, name)
        yield Path(name)


def as_stranger(home, *arguments, group=STRANGER, **settings):
    identity = ["setpriv", f"--reuid={STRANGER}", f"--regid={group}", "--clear-groups"]
    variables = {"WEIR_DIR": home / "f", "RANK": "0", "WORLD_SIZE": "1", "LD_LIBRARY_PATH": home}
    command = [shutil.which(identity[0]), *identity[1:], home / "weir", *arguments]
    return subprocess.run(command, env=variables | settings, capture_output=True, text=True)


def test_captures_are_private(tmp_path):
    new, old, live, replayed = (tmp_path / f"{name}.pcapng" for name in ("a", "b", "c", "d"))
    old.touch()
    old.chmod(0o666)
    for path in (new, old):
        weir("run", "--capture", path, "--", "weir", *BENCH, umask=0)
    weir("replay", new, "--out", replayed, umask=0)
    with fabric_up(tmp_path / "f") as fabric:
        weir("capture", "start", live, "--dir", fabric.dir, umask=0)
    assert [mode_of(path) for path in (new, old, live, replayed)] == [0o600] * 4


def test_what_a_pcap_device_writes_is_private(tmp_path):
    (tmp_path / "in").write_bytes(bytes.fromhex("d4c3b2a1020004000000000000000000ffff000001000000"))
    link = '[[link]]\nends = ["h0", "s0"]\ndevice.s0 = "net_pcap0,rx_pcap=in,tx_pcap=out"'
    (tmp_path / "f.toml").write_text('[[switch]]\nname = "s0"\n[[host]]\nname = "h0"\n' + link)
    command = [BUILD / "weir-switch", *"--fabric f.toml --node s0 --dir f".split()]
    subprocess.run(command, cwd=tmp_path, umask=0, check=True)
    assert mode_of(tmp_path / "out") == 0o600


@pytest.mark.parametrize("umask", [0, 0o022, 0o077])
def test_a_stranger_is_kept_out_and_told_why(home, umask):
    with Launched("up", "--dir", home / "f", umask=umask) as launcher:
        assert launcher.line() == "ready"
        assert not any(mode_of(path) & 0o022 for path in [home / "f", *(home / "f").iterdir()])
        restart = ["up", "--dir", home / "f", "--restart", "h0"]
        for arguments in (BENCH, ["status"], ["top"], ["capture", "save"], restart):
            done = as_stranger(home, *arguments)
            assert done.returncode == 1, arguments
            assert f"user {STRANGER} has no permission" in done.stderr and "umask" in done.stderr
        Fabric(home / "f").check_usable()


def test_a_umask_can_still_open_a_fabric_to_a_group(home):
    with Launched("up", "--dir", home / "f", umask=0o007, group=60009) as launcher:
        assert launcher.line() == "ready"
        for arguments in (BENCH, ["status"]):
            assert as_stranger(home, *arguments, group=60009).returncode == 0


def test_two_users_ranks_on_one_host_sum_their_shared_buffers(home):
    (home / "f.toml").write_text("switch = [{name = 's0'}]\nhost = [{name = 'h0', ranks = 2}]")
    bench = "bench -b 8 -e 4M -f 64 -n 2 --memory shared".split()
    job = {"WEIR_JOB": "both", "WORLD_SIZE": "2", "WEIR_TIMEOUT": "30s"}
    up = ["up", "--dir", home / "f", "--fabric", home / "f.toml"]
    with Launched(*up, umask=0o007, group=60009) as launcher:
        assert launcher.line() == "ready"
        with Launched(*bench, env={**job, "WEIR_DIR": home / "f", "RANK": "1"}) as own:
            assert as_stranger(home, *bench, group=60009, **job).returncode == 0
            assert own.process.wait(30) == 0


@pytest.mark.parametrize(
    "owner, mode, words",
    [(STRANGER, 0o777, "belongs to user"), (STRANGER, 0o755, "belongs to user")]
    + [(0, 0o777, "every user can write"), (0, 0o1777, "every user can write")],
)
def test_a_folder_that_another_user_controls_is_refused(home, owner, mode, words):
    (folder := home / "f").mkdir()
    folder.chmod(mode)
    os.chown(folder, owner, owner)
    node = [BUILD / "weir-switch", "--fabric", ROOT / "config/star.toml", "--node", "s0"]
    for command in ([BUILD / "weir", "up"], node):
        done = subprocess.run([*command, "--dir", folder], capture_output=True, timeout=20)
        assert done.returncode == 1 and words in done.stderr.decode()
    assert not list(folder.iterdir())
