"""Going on without a rank."""

import pytest
from harness import ENVIRONMENT, fabric_up, rank_program, wait_until, weir

PLACES = {"four hosts": "h0,h1,h2,h3", "two hosts": "h0,h1", "one host": "h0"}


@pytest.fixture(scope="module", params=["0%", "3%"])
def fabric(tmp_path_factory, request):
    with fabric_up(tmp_path_factory.mktemp("shrink") / "f", "-n", 4, "--loss", request.param) as up:
        yield up


def run(fabric, ranks, hosts, *arguments):
    command = rank_program(*arguments, file="shrink_ranks.py")
    options = ["-n", ranks, "--hosts", hosts, "--keep-going"]
    done = fabric.run(*options, "--", *command, env={**ENVIRONMENT, "WEIR_TIMEOUT": "60s"})
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize("way, place", zip(["dies", "leaves", "aborts", "dies"], [*PLACES] * 2))
def test_the_others_go_on_without_a_rank(fabric, way, place):
    assert run(fabric, 4, PLACES[place], "one_goes", way) == ["ok"] * 3
    wait_until(lambda: not fabric.switch()["jobs"])


@pytest.mark.parametrize("name", ["one_hangs", "without_a_failure"])
def test_living_ranks_can_be_left_out(fabric, name):
    assert run(fabric, 4, PLACES["two hosts"], name) == ["ok"] * 4


@pytest.mark.parametrize("seed, place", enumerate(PLACES))
def test_survivors_agree_while_more_ranks_die(fabric, seed, place):
    first, second = run(fabric, 6, PLACES[place], "many_die", seed)
    assert first == second and "([1, 4], " in first


@pytest.mark.parametrize(
    "node, lines",
    [("h1", ["UNREACHABLE"] * 2 + ["[1, 3] [0, 2]"] * 2), ("s0", ["UNREACHABLE"] * 4)],
)
def test_a_dead_agent_loses_its_ranks_and_a_dead_controller_all(tmp_path, node, lines):
    with fabric_up(tmp_path / "fabric", "-n", 2) as fabric:
        assert sorted(run(fabric, 4, "h0,h1", "node_dies", fabric.pid(node))) == lines


@pytest.mark.parametrize(
    "first, second, status",
    [("sleep 11", "kill -9 $$", 0), ("true", "exit 7", 7), ("kill -9 $$", "kill -9 $$", 137)],
)
def test_keep_going_forgives_only_killed_ranks(first, second, status):
    script = f'if [ "$RANK" = 0 ]; then {first} && echo on; else {second}; fi'
    done = weir("run", "--keep-going", "--", "sh", "-c", script, status=status)
    assert done.stdout == "on\n" * (status != 137) and "weir: rank 1 " in done.stderr
