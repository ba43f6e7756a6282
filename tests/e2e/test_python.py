"""The Python package's arguments, groups and lifetimes."""

import sys
from pathlib import Path

import pytest

RANKS = Path(__file__).with_name("python_ranks.py")


@pytest.mark.parametrize(
    "program",
    "every_call groups bad_arguments repeated_sums dropped_behind_a_message interrupted".split(),
)
def test_the_package(fabric, program):
    assert fabric.run("--", sys.executable, RANKS, program).stdout == "ok\n" * 3
