"""No call waits for a rank that has left."""

import pytest
from harness import ENVIRONMENT, rank_program

WAYS = ["close", "abort", "close with work", "exit", "exec", "raise"]


def run(fabric, *arguments):
    command = rank_program(*arguments, file="leaving_ranks.py")
    return fabric.run("--", *command, env={**ENVIRONMENT, "WEIR_TIMEOUT": "30s"}).stdout


@pytest.mark.parametrize("way", WAYS)
def test_every_blocking_call_names_a_rank_that_has_left(fabric, way):
    assert run(fabric, "every_call", way) == "told\n" * 2


@pytest.mark.parametrize(
    "name", ["others_may_still_meet", "a_group_outlives_its_parent_while_it_joins"]
)
def test_a_departure_spares_the_groups_that_do_not_need_the_rank(fabric, name):
    assert run(fabric, name) == "ok\n" * 3
