"""Ranks take their numbers and their job's name from the launcher that started them."""

import subprocess
import sys

import pytest
from harness import BUILD, ENVIRONMENT, wait_until
from test_mpi import MPIRUNS, WITHOUT_PRELOAD

PROGRAM = """
import os, sys, numpy, weir
try:
    with weir.Communicator(**eval(os.environ.get("SETTINGS", "{}"))) as comm:
        comm.allreduce(x := numpy.array([int(sys.argv[1])]))
        os.write(1, f"rank {comm.rank} of {comm.size} has {x[0]}\\n".encode())
except weir.Error as error:
    print(error.status.name, error)
"""
SUM = [sys.executable, "-c", PROGRAM]
PAIR = ["rank 0 of 2 has 2", "rank 1 of 2 has 2"]
# What a rank of job number J gets.
LAUNCHERS = {
    "torchrun": "RANK={r} WORLD_SIZE=2 MASTER_ADDR=node{j} MASTER_PORT=29500",
    "torchrun's port": "RANK={r} WORLD_SIZE=2 MASTER_ADDR=localhost MASTER_PORT=2950{j}",
    "Open MPI": "OMPI_COMM_WORLD_RANK={r} OMPI_COMM_WORLD_SIZE=2 PMIX_NAMESPACE=12{j}",
    "PMI": "PMI_RANK={r} PMI_SIZE=2 PMI_JOBID=12{j}",
    "Slurm": "SLURM_PROCID={r} SLURM_NTASKS=2 SLURM_JOB_ID=12{j} SLURM_STEP_ID=0",
    "Slurm's step": "SLURM_PROCID={r} SLURM_NTASKS=2 SLURM_JOB_ID=12 SLURM_STEP_ID={j}",
    "copied from Slurm": "RANK={r} WORLD_SIZE=2 SLURM_PROCID={r} SLURM_NTASKS=2 SLURM_JOB_ID={j}",
    "a constant master": "RANK={r} WORLD_SIZE=2 MASTER_ADDR=localhost MASTER_PORT=29500 "
    "SLURM_PROCID={r} SLURM_NTASKS=2 SLURM_JOB_ID={j}",
    "Slurm's ranks": "SETTINGS=dict(rank={r},size=2) "
    "SLURM_PROCID={r} SLURM_NTASKS=2 SLURM_JOB_ID={j}",
    "own ranks": "SETTINGS=dict(rank={r},size=2) MASTER_ADDR=node{j} MASTER_PORT=29500",
}


@pytest.fixture
def start(fabric):
    def started(variables, *command, environment=ENVIRONMENT):
        own = {"PYTHONPATH": str(BUILD / "host/python"), "WEIR_DIR": fabric.dir}
        own |= {"WEIR_TIMEOUT": "60s"} | dict(pair.split("=", 1) for pair in variables.split())
        return subprocess.Popen(command, env=environment | own, stdout=subprocess.PIPE, text=True)

    return started


def lines_of(*processes):
    return sorted(line for process in processes for line in process.communicate()[0].splitlines())


def check_kept_apart(fabric, start_rank):
    """Rank 0 of one job and rank 1 of the other are the first to come."""
    ranks = [start_rank(0, 0, "100"), start_rank(1, 1, "7")]
    wait_until(lambda: [job["state"] for job in fabric.switch()["jobs"]].count("joining") == 2)
    ranks += [start_rank(0, 1, "100"), start_rank(1, 0, "7")]
    assert [line.split()[-1] for rank in ranks for line in lines_of(rank)] == ["200", "14"] * 2


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_two_jobs_of_one_launcher_do_not_mix(fabric, start, launcher):
    variables = LAUNCHERS[launcher]
    check_kept_apart(fabric, lambda j, r, x: start(variables.format(j=j, r=r), *SUM, x))


def test_mpichs_jobs_are_known_by_their_proxies(fabric, start):
    def start_rank(job, rank, value):
        script = f'PMI_RANK={rank} PMI_SIZE=2 "${{@:3}}"; true'
        proxy = f"exec -a hydra_pmi_proxy bash -c '{script}' - --control-port node:4000{job} \"$@\""
        return start("", "bash", "-c", proxy, "-", *SUM, value)

    check_kept_apart(fabric, start_rank)


def test_the_loopback_addresses_of_two_machines_name_two_jobs(fabric, start, inside):
    def start_rank(job, rank, value):
        variables = f"RANK={rank} WORLD_SIZE=2 MASTER_ADDR=127.0.0.1 MASTER_PORT=29500"
        return start(variables, *(inside if job else ()), *SUM, value)

    check_kept_apart(fabric, start_rank)


@pytest.mark.parametrize(
    "variables",
    ["RANK=0 WORLD_SIZE=2", "PMI_RANK=0 PMI_SIZE=2", "SETTINGS=dict(rank=0,size=2)"]
    + ["RANK=0 WORLD_SIZE=2 SLURM_PROCID=0 SLURM_JOB_ID=1"]
    + ["SETTINGS=dict(rank=0,size=2) SLURM_PROCID=0 SLURM_NTASKS=1 SLURM_JOB_ID=1"],
)
def test_a_job_that_nothing_names_is_refused(start, variables):
    (said,) = lines_of(start(variables, *SUM, "1"))
    assert said.startswith("INVALID") and "set WEIR_JOB" in said


def test_a_lone_rank_needs_no_name(start):
    assert lines_of(start("RANK=0 WORLD_SIZE=1", *SUM, "1")) == ["rank 0 of 1 has 1"]


@pytest.mark.parametrize("outer", ["RANK=0 WORLD_SIZE=1", "SLURM_PROCID=0 SLURM_NTASKS=1"])
def test_mpirun_wins_over_what_it_inherits(start, outer):
    command = [*MPIRUNS["openmpi"], "-n", "2", *SUM, "1"]
    assert lines_of(start(outer, *command, environment=WITHOUT_PRELOAD)) == PAIR


def test_a_launcher_inside_mpirun_wins(start):
    inner = 'for r in 0 1; do RANK=$r WORLD_SIZE=2 WEIR_JOB=inner "$@" & done; wait'
    command = [*MPIRUNS["openmpi"], "-n", "1", "sh", "-c", inner, "-", *SUM, "1"]
    assert lines_of(start("", *command, environment=WITHOUT_PRELOAD)) == PAIR


def test_two_launchers_that_cannot_be_told_apart_are_both_named(start):
    (said,) = lines_of(start("RANK=0 WORLD_SIZE=1 SLURM_PROCID=1 SLURM_NTASKS=2", *SUM, "1"))
    assert "RANK=0 and WORLD_SIZE=1" in said and "SLURM_PROCID=1 and SLURM_NTASKS=2" in said
