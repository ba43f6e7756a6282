"""Over the simulated grid of tools/compare/grid.py, no default is the slow choice."""

import subprocess
import sys

import pytest
from harness import ROOT


def grid(part):
    """Each case's name and figures, and the geometric mean of each column."""
    command = [sys.executable, ROOT / "tools/compare/grid.py", part]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    rows = [line.strip("| ").split(" | ") for line in lines.strip().splitlines()[2:]]
    *cases, (_, means) = [(name, list(map(float, cells))) for name, *cells in rows]
    return cases, means


@pytest.mark.timeout(600)
@pytest.mark.parametrize("part, most", [("flow_control", 1.15), ("policy", 1.10), ("tail", 12)])
def test_no_case_scores_above_the_limit(part, most):
    cases, _ = grid(part)
    assert len(cases) > 30
    assert [(name, figures) for name, figures in cases if figures[-1] > most] == []


@pytest.mark.timeout(600)
def test_the_default_congestion_control_is_the_fastest_on_average():
    _, (default, *others) = grid("congestion_control")
    assert default <= min(others)
