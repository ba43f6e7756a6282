"""The PyTorch backend: on this interpreter, and on the one that WEIR_TORCH_PYTHON names."""

import json
import os
import re
import socket
import sys
from pathlib import Path

import pytest
from harness import ENVIRONMENT, ROOT, weir

HERE = Path(__file__).parent
LIFETIMES = HERE / "torch_lifetimes.py"
TORCH_ENVIRONMENT = {**ENVIRONMENT, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
PYTHONS = {"system": sys.executable}
if other := os.environ.get("WEIR_TORCH_PYTHON"):
    PYTHONS["other"] = other


@pytest.fixture(params=PYTHONS)
def python(request):
    return PYTHONS[request.param]


def run(*arguments, **options):
    return weir("run", *arguments, env=TORCH_ENVIRONMENT, **options)


@pytest.mark.parametrize("program", ["torch_collectives.py", "torch_training.py"])
def test_the_backend(fabric, python, program):
    # Gloo, which one check uses, may print a greeting.
    assert run("--dir", fabric.dir, "--", python, HERE / program).stdout.endswith("ok\n" * 3)


def test_the_tolerant_hook(python):
    done = run("-n", 3, "--loss", "3%", "--seed", 7, "--", python, HERE / "torch_tolerance.py")
    assert done.stdout.endswith("ok\n" * 3)


def test_keys_left_in_the_store_mislead_nobody(fabric, python):
    assert run("--dir", fabric.dir, "--", python, LIFETIMES, "stale_keys").stdout == "ok\n" * 3


def test_ranks_exit_cleanly_without_destroying_their_groups(fabric, python):
    done = run("--dir", fabric.dir, "--", python, LIFETIMES, "untidy")
    assert (done.stdout, done.stderr) == ("ok\n" * 3, "")


def test_a_killed_rank_fails_the_others_backward_pass(fabric, python):
    done = run("--dir", fabric.dir, "--", python, LIFETIMES, "killed", status=128 + 9)
    assert done.stdout == "told\n" * 2, done.stderr
    assert re.findall(r"rank (\d)", done.stderr) == ["1"], done.stderr


@pytest.mark.parametrize("case", ["death", "timeout", "new_group"])
def test_the_call_that_failed_raises_on_every_path(fabric, python, case):
    done = run("--dir", fabric.dir, "--", python, HERE / "torch_failures.py", case)
    assert done.stdout == "told\n" * 2, done.stderr


def test_torchrun_restarts_after_a_kill(fabric, python, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # Debian's torchrun fails without --redirects and --tee.
    options = f"""--nproc_per_node 3 --max_restarts 1 --monitor_interval 1 --redirects 1 --tee 1
        --master_addr 127.0.0.1 --master_port {port}""".split()
    torchrun = [python, "-m", "torch.distributed.run", *options, "--log_dir", tmp_path]
    done = run("--dir", fabric.dir, "--once", "--", *torchrun, LIFETIMES, "restarted", tmp_path)
    assert re.findall("attempt.*", done.stdout) == ["attempt 1 trained on from step 4"] * 3


def test_a_thousand_groups_leak_nothing(python):
    lines = run("-n", 2, "--", python, LIFETIMES, "cycles", 1000).stdout.splitlines()
    first, second, third, fourth = map(json.loads, lines)
    before, after = {**first, **second}, {**third, **fourth}
    assert sorted(after) == ["h0", "h1", "rank 0", "rank 1", "s0"]
    for name in before:
        # PyTorch's store keeps a few keys for each group, and libc a few threads' stacks and heaps.
        is_rank = name.startswith("rank")
        slack = {"resident": (2 if is_rank else 0.5) * 2**20, "mappings": 16 if is_rank else 0}
        for what, amount in after[name].items():
            assert amount <= before[name][what] + slack.get(what, 0), (name, before, after)


def train_the_example(python, backend, steps, report):
    example = [python, ROOT / "examples/ddp_fashion_mnist.py", "--backend", backend]
    output = run("-n", 4, "--report", report, "--", *example, "--steps", steps, "--log-every", 1)
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", output.stdout)]
    gradient_bytes = int(re.search(r"(\d+) bytes of gradients", output.stdout)[1])
    return losses, gradient_bytes, json.loads(report.read_text())["switches"]["s0"]


def test_the_example_follows_gloo_and_the_switch_sums_its_gradients(python, tmp_path):
    steps = 100
    expected, _, idle = train_the_example(python, "gloo", steps, tmp_path / "gloo.json")
    losses, size, switch = train_the_example(python, "weir", steps, tmp_path / "weir.json")
    assert len(losses) == steps and losses[-1] < losses[0] / 2
    assert losses == pytest.approx(expected, abs=2e-5)
    # Besides the gradients there are the first weights, the losses and DDP's small tables.
    assert 0 <= switch["bytes_aggregated"] - (steps + 1) * size < 4096
    assert idle["bytes_aggregated"] == 0


def test_the_examples_tolerance_reaches_the_switch(tmp_path):
    example = [sys.executable, ROOT / "examples/ddp_fashion_mnist.py", "--steps", 20]
    run("--loss", "5%", "--report", tmp_path / "report", "--", *example, "--tolerance", 0.2)
    switch = json.loads((tmp_path / "report").read_text())["switches"]["s0"]
    assert 0 < switch["forgiven"] <= 0.2 * 2 * switch["chunks_aggregated"]
