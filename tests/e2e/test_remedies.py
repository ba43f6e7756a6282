"""The errors that a newcomer meets first, each with its remedy."""

import socket
import subprocess
import sys

import pytest
from harness import BUILD, ENVIRONMENT, ROOT, wait_until, weir

STAR = ROOT / "config/star.toml"
JOIN = "import weir; weir.Communicator()"


def failure(*command, status=1, **variables):
    environment = {**ENVIRONMENT, "PYTHONPATH": ROOT / "host/python", **variables}
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, env=environment)
    assert done.returncode == status, done.stderr
    return done.stderr


@pytest.mark.parametrize(
    "arguments, status, remedy",
    [
        ("", 2, "weir run -n 4 --"),
        ("stauts", 2, "Did you mean 'status'?"),
        ("train.py", 2, "There are run, up,"),
        ("run --los 1% -- true", 2, "Did you mean '--loss'?"),
        ("up --dri fabric", 2, "Did you mean '--dir'?"),
        ("up", 2, "`weir up --help` has the options and an example"),
        ("run -n 2 python3 train.py", 2, "then --, then a command"),
        ("run -n 1 -- train.py", 1, "give its path, like ./train"),
        ("run -n 1 -- ./train.py", 1, "chmod +x"),
        ("run -n 2 --hosts node1 -- true", 1, "from 'h0' to 'h1'"),
        ("run --pool 2,5M -- true", 2, "write it like 4096, 64KiB or 2MiB"),
        ("run --rate 1GB/s -- true", 2, "give bits, like 1Gb/s"),
        ("run --dir . -- true", 1, "start one with `weir up"),
        ("status --dir .", 1, "start one with `weir up`"),
        ("capture start --dir .", 2, "like: weir capture start run.pcapng"),
        ("bench -b 64M", 1, "give -e, the last size"),
        ("bench -e 1K", 1, "or a smaller -b"),
        ("run --dir . --loss 5% -- true", 2, "give that option to `weir up`"),
        ("run weir bench -b 1K", 2, "not expected: weir bench -b 1K."),
        ("plan none.toml", 1, "give the name of a file in /"),
        ("inspect none.pcapng", 1, "give the name of a file in /"),
        ("run --fabric . -- true", 1, "give the path of a file"),
        ("run --capture no/run.pcapng -- true", 1, "make the folder /"),
        ("keygen no/such.key", 1, "make the folder /"),
        ("up --dir train.py", 1, "a file is where a folder should be"),
        ("run --fabric tilde.toml -- true", 1, "only a shell expands ~"),
        ("bench -b 8 -e 8", 1, "start it with `weir run -n N -- COMMAND`"),
        ("plan typo.toml", 1, "typo.toml:3: unknown key 'rnaks' in [[host]]. Did you mean 'ranks'"),
    ],
)
def test_a_mistaken_command(arguments, status, remedy, tmp_path):
    (tmp_path / "train.py").write_text("print()\n")
    (tmp_path / "typo.toml").write_text('[[host]]\nname = "h0"\nrnaks = 2\n')
    (tmp_path / "tilde.toml").write_text(f'{STAR.read_text()}[[tenant]]\nname="t"\nkey="~/t.key"\n')
    # One folder on PATH that cannot be searched would turn "not found" into "denied".
    environment = {**ENVIRONMENT, "PATH": "/usr/bin:/bin"}
    assert remedy in weir(*arguments.split(), cwd=tmp_path, env=environment, status=status).stderr


@pytest.mark.parametrize("program, node", [("weir-switch", "s0"), ("weir-agent", "h0")])
def test_a_mistaken_daemon(program, node, tmp_path):
    start = [BUILD / program, "--fabric", STAR, "--dir", tmp_path, "--node"]
    assert f"its first is '{node}'" in failure(*start, "other")
    assert "Did you mean '--metrics'?" in failure(*start, node, "--metric=9400", status=2)
    assert "write it like 9400" in failure(*start, node, "--metrics", "on", status=2)


def test_no_agent(tmp_path):
    rank = dict(RANK="0", WORLD_SIZE="1", WEIR_DIR=tmp_path, WEIR_LIBRARY=BUILD / "libweir.so")
    assert "start this program with `weir run`" in failure(sys.executable, "-c", JOIN, **rank)
    assert "start it, or check" in failure(sys.executable, "-c", JOIN, WEIR_HOST="h0", **rank)


def test_a_rank_without_a_size():
    error = failure(BUILD / "weir", "bench", RANK="0", WORLD_SIZE="")
    assert "WORLD_SIZE is not; set it to the number of ranks" in error


def test_no_library(tmp_path):
    error = failure(sys.executable, "-c", JOIN, WEIR_LIBRARY=tmp_path / "libweir.so")
    assert "set WEIR_LIBRARY to the library's path" in error


@pytest.mark.parametrize(
    "package, module", [("numpy", "weir"), ("torch", "weir.torch"), ("scapy", "weir.scapy")]
)
def test_no_package(package, module):
    script = f"import sys; sys.modules['{package}'] = None; import {module}"
    error = failure(sys.executable, "-c", script, PYTHONPATH=BUILD / "host/python")
    assert f"run `pip install {package}`" in error


def test_an_output_of_the_wrong_size(fabric):
    script = "import weir\nwith weir.Communicator() as c: c.allgather(*[c.empty(4, 'int8')] * 2)"
    assert "but needs 12 of int8" in fabric.run("--", sys.executable, "-c", script, status=1).stderr


def test_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = weir("run", "-n", 1, "--metrics", taken.getsockname()[1], "--", "true", status=1)
    assert "the port is in use" in done.stderr and "choose another" in done.stderr


def test_a_folder_in_use(fabric):
    assert "choose another --dir" in weir("up", "--dir", fabric.dir, status=1).stderr


def test_weir_run_on_nodes_that_were_started_by_hand(tmp_path):
    command = [BUILD / "weir-switch", "--fabric", STAR, "--node", "s0", "--dir", tmp_path]
    with subprocess.Popen(command) as switch:
        try:
            wait_until((tmp_path / "s0.status").exists)
            done = weir("run", "--dir", tmp_path, "--", "true", status=1)
        finally:
            switch.terminate()
    assert f"each with WEIR_DIR={tmp_path}, WEIR_JOB, RANK and WORLD_SIZE" in done.stderr
