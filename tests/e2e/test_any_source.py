"""Receiving from any rank, from this host and from others."""

import pytest
from harness import ALL_FAULTS, ENVIRONMENT, rank_program, weir


@pytest.mark.parametrize("name", ["a_server", "mixed", "failures"])
@pytest.mark.parametrize("options", [[], ALL_FAULTS, ["--cores", 2]], ids=str)
def test_receiving_from_any_rank(name, options):
    command = rank_program(name, file="any_source_ranks.py")
    environment = {**ENVIRONMENT, "WEIR_TIMEOUT": "60s"}
    done = weir("run", "-n", 4, "--hosts", "h0,h1", *options, "--", *command, env=environment)
    assert done.stdout == "ok\n" * 4
