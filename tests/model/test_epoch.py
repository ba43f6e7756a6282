"""Model-checks the change of epoch with Spin, and shows that it needs each of its rules."""

import re
import subprocess
from pathlib import Path

import pytest

MODEL = Path(__file__).with_name("epoch.pml")
DEAD_END = "invalid end state"


def first_error(folder, optimise, **settings):
    """What Spin found, or None after a search of every state."""

    def run(*command):
        return subprocess.run(
            command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True, timeout=120
        ).stdout

    run("spin", *(f"-D{name}={value}" for name, value in settings.items()), "-a", MODEL)
    run("cc", optimise, "-w", "-DSAFETY", "-DNOREDUCE", "-DMEMLIM=2048", "-o", "pan", "pan.c")
    report = run("./pan", "-n", "-w22")
    print(report)
    if error := re.search(r"^pan:1: (?:assertion violated )?(.*?) +\(at depth", report, re.M):
        return error[1]
    assert "errors: 0" in report and not re.search("not completed|too small", report)
    return None


@pytest.mark.parametrize("reduce", [0, 1], ids=["allreduce", "reduce"])
@pytest.mark.parametrize(
    "ranks, epochs, losses, named", [(2, 4, 2, 0), (2, 4, 2, 1), (3, 2, 1, 0), (3, 2, 1, 3)]
)
def test_results_stay_right_and_the_job_ends(tmp_path, ranks, epochs, losses, named, reduce):
    settings = {"RANKS": ranks, "EPOCHS": epochs, "LOSSES": losses, "REDUCE": reduce}
    assert first_error(tmp_path, "-O1", NAMED=named, **settings) is None


@pytest.mark.parametrize(
    "rule, settings, error",
    [
        ("FREEZE", {"LOSSES": 0}, "same_bits"),
        ("RISING_EPOCHS", {"LOSSES": 0}, "same_bits"),
        ("FLAGGED_RESULT", {}, "counted_once"),
        ("SETTLED_WINS", {}, "reported_rightly"),
        ("KEPT_TAIL", {}, "reads_own_memory"),
        ("COPY_AT_FREEZE", {"EPOCHS": 4}, "reads_own_memory"),
        ("AWAIT_REPLAY", {}, "reads_own_memory"),
        ("PROVISIONAL", {}, "reported_rightly"),
        ("ASIDE_IS_NOT_HELD", {}, "reported_rightly"),
        ("ALIVE_HAS_EPOCH", {}, DEAD_END),
        ("LEAVE_SETTLES", {}, DEAD_END),
        ("REPLAY_NAMES", {"NAMED": 3}, "reported_rightly"),
        ("BARE_IS_ASIDE", {"NAMED": 3, "REDUCE": 1}, "reported_rightly"),
    ],
    ids=lambda value: value if str(value).isupper() else "",
)
def test_it_goes_wrong_without_a_rule(tmp_path, rule, settings, error):
    assert first_error(tmp_path, "-O0", WITHOUT=rule, **settings) == error
