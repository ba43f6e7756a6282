"""libweir-mpi.so under programs that know nothing of Weir."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, ENVIRONMENT, ROOT, Launched, fabric_up, wait_until, weir

HERE = Path(__file__).parent
LIBRARY = BUILD / "libweir-mpi.so"
MPIRUNS = {
    "openmpi": "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none".split(),
    "mpich": "env UCX_TLS=self,sm mpirun.mpich -launcher fork".split(),
}
WITHOUT_PRELOAD = {
    **ENVIRONMENT,
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    # Otherwise a receiver copies a large message by itself, and needs no progress from the sender.
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1",
}
# The launcher, the daemons and mpirun inherit the library too.
WITH_PRELOAD = {**WITHOUT_PRELOAD, "LD_PRELOAD": str(LIBRARY), "WEIR_MPI_REPORT": "1"}
WITH_PRELOAD["WEIR_MPI_TAKE"] = "all"
OTHER_CALLS = "Iallreduce Reduce Reduce_scatter Reduce_scatter_block Bcast Allgather".split()
FALLS_BACK = "weir-mpi: MPI_Allreduce falls back to the MPI library: "

pytestmark = pytest.mark.skipif(not LIBRARY.exists(), reason="Weir was built without MPI")


def python(name, *arguments):
    """Through mpi4py's runner, so that one rank's exception ends them all."""
    return [sys.executable, "-m", "mpi4py", HERE / "mpi_ranks.py", name, *arguments]


def mpirun(command, ranks=3, mpi="openmpi"):
    return ["-n", ranks, "--once", "--", *MPIRUNS[mpi], "-n", ranks, *command]


def preloaded(fabric, command, ranks=3, status=0, mpi="openmpi", **variables):
    environment = {**WITH_PRELOAD, **variables}
    return fabric.run(*mpirun(command, ranks, mpi), env=environment, status=status)


def plain(fabric, command):
    return fabric.run(*mpirun(command), env=WITHOUT_PRELOAD)


def compiled(folder, compiler, source, *flags):
    command = [compiler, HERE / source, f"-I{ROOT}", *flags, "-o", "built"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "built"


def calls(done, name="Allreduce"):
    """How many calls each rank's report says were taken and passed on."""
    found = re.findall(rf"rank (\d+): MPI_{name}: took (\d+) .*passed on (\d+) ", done.stderr)
    return [(int(taken), int(passed)) for _, taken, passed in sorted(found)]


def switch_bytes(report):
    return json.loads(report.read_text())["switches"]["s0"]["bytes_aggregated"]


@pytest.fixture(scope="module")
def c_program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mpi")
    return compiled(folder, "mpicc.openmpi", "mpi_client.c", "-Wall", "-Werror")


def test_mpi4py_gets_the_same_results_and_the_switch_sums_them(tmp_path):
    report = tmp_path / "report"
    arguments = ["run", "--report", report, *mpirun(python("every_type_and_op"))]
    expected = json.loads(weir(*arguments, env=WITHOUT_PRELOAD).stdout)
    assert switch_bytes(report) == 0

    done = weir(*arguments, env=WITH_PRELOAD)
    assert json.loads(done.stdout) == expected
    assert calls(done) == [(2 * len(expected[0]["digests"]), 0)] * 3
    assert done.stderr.count(f"({expected[0]['bytes']} bytes)") == 3
    assert switch_bytes(report) == expected[0]["bytes"]


def test_what_weir_lacks_is_passed_on_with_a_reason(fabric):
    done = preloaded(fabric, python("what_weir_lacks"))
    assert done.stdout == plain(fabric, python("what_weir_lacks")).stdout
    assert calls(done) == [(0, 8)] * 3
    assert re.findall(r"rank 2:   passed on (.*)", done.stderr) == [
        "1 call (0 bytes): no elements",
        "3 calls (168 bytes): a type that Weir lacks",
        "2 calls (144 bytes): an op that Weir lacks for the type",
        "1 call (48 bytes): a communicator of one rank",
        "1 call (48 bytes): an intercommunicator",
    ]


def test_a_c_program_gets_the_same_results_and_errors(fabric, c_program):
    before = fabric.switch()["bytes_aggregated"]
    done = preloaded(fabric, [c_program])
    assert done.stdout == plain(fabric, [c_program]).stdout == "3 ranks\n"
    assert calls(done) == [(3, 3)] * 3
    assert fabric.switch()["bytes_aggregated"] - before == 4_000_008
    wait_until(lambda: not fabric.switch()["jobs"])


@pytest.mark.skipif(not shutil.which("gfortran"), reason="gfortran is not installed")
@pytest.mark.parametrize("flags", ["-DBINDINGS=mpi", "-DBINDINGS=mpi_f08 -DOMIT_ERROR"])
@pytest.mark.parametrize("mpi", MPIRUNS)
def test_a_fortran_program(fabric, mpi, flags, tmp_path):
    program = compiled(tmp_path, f"mpifort.{mpi}", "mpi_client.F90", *flags.split())
    done = preloaded(fabric, [program], mpi=mpi)
    assert calls(done) == [(2, 1)] * 3
    assert all(calls(done, name) == [(1, 0)] * 3 for name in OTHER_CALLS), done.stderr


@pytest.mark.parametrize("mpi", MPIRUNS)
def test_each_collective_under_each_library(fabric, mpi, tmp_path):
    program = compiled(tmp_path, f"mpicc.{mpi}", "mpi_collectives.c", "-Wall", "-Werror")
    done = preloaded(fabric, [program], mpi=mpi)
    for name in ("Allreduce", *OTHER_CALLS):
        assert calls(done, name) == [(5 if name == "Iallreduce" else 2, 0)] * 3, done.stderr


def test_a_library_without_its_plugin_gets_every_call_and_a_message(fabric, c_program, tmp_path):
    alone = shutil.copy(LIBRARY, tmp_path)
    done = preloaded(fabric, [c_program], LD_PRELOAD=alone)
    assert done.stdout == "3 ranks\n"
    assert len(re.findall("every call goes to .*Open MPI.*weir-openmpi.so", done.stderr)) == 3


def by_default(fabric, count, repeats, **variables):
    done = preloaded(fabric, python("repeated", count, repeats), WEIR_MPI_TAKE="", **variables)
    return calls(done), calls(done, "Iallreduce"), done.stderr


def test_by_default_a_few_calls_are_not_worth_joining_for(fabric):
    blocking, nonblocking, report = by_default(fabric, 100, 20, WEIR_HOST="absent")
    assert (blocking, nonblocking) == ([(0, 20)] * 3, [(0, 1)] * 3)
    assert "too few calls" in report and FALLS_BACK not in report


def test_by_default_weir_takes_what_it_does_faster(fabric, tmp_path):
    slow = compiled(tmp_path, "mpicc.openmpi", "slow_mpi.c", "-shared", "-fPIC")
    blocking, nonblocking, _ = by_default(fabric, 1, 1100, LD_PRELOAD=f"{LIBRARY} {slow}")
    assert (blocking, nonblocking) == ([(84, 1016)] * 3, [(1, 0)] * 3)


def test_by_default_weir_passes_on_what_it_does_slower(tmp_path):
    with fabric_up(tmp_path / "fabric", "-n", 3, "--rate", "30M") as fabric:
        blocking, nonblocking, report = by_default(fabric, 1 << 19, 28)
    assert (blocking, nonblocking) == ([(4, 24)] * 3, [(0, 1)] * 3)
    assert report.count("4 calls (16777216 bytes): the MPI library is as fast") == 3


def test_by_default_an_error_aborts_and_names_its_cause(fabric, c_program):
    done = preloaded(fabric, [c_program, "disagree"], status=None)
    assert done.returncode != 0 and done.stdout == ""
    assert re.search(r"weir-mpi: MPI_Allreduce failed: .*\b1[012]\b.*\b1[012]\b", done.stderr)


def test_floats_are_added_in_rank_order_and_nothing_is_said_unasked(fabric):
    before = fabric.switch()["bytes_aggregated"]
    assert preloaded(fabric, python("sum_in_rank_order"), WEIR_MPI_REPORT="0").stderr == ""
    assert fabric.switch()["bytes_aggregated"] - before == 3 * 400_000


def test_a_subgroup_uses_its_ranks_own_hosts_until_it_is_freed(fabric):
    def clients():
        return {name: len(host["clients"]) for name, host in fabric.status()["hosts"].items()}

    arguments = ["run", "--dir", fabric.dir, *mpirun(python("subgroups"))]
    with Launched(*arguments, env=WITH_PRELOAD, stdin=subprocess.PIPE) as job:
        assert job.line() == "joined"
        assert clients() == {"h0": 2, "h1": 1, "h2": 2}
        job.process.stdin.write(b"\n")
        assert job.line() == "freed"
        wait_until(lambda: set(clients().values()) == {len(fabric.switch()["jobs"])} == {1})
        job.process.stdin.write(b"\n")
        assert job.process.wait() == 0


def test_communicators_that_come_and_go_leak_nothing(fabric):
    assert calls(preloaded(fabric, python("cycles"))) == [(41, 0)] * 3


def test_threads_join_and_reduce_at_once(fabric):
    assert calls(preloaded(fabric, python("threads"), WEIR_MPI_REPRODUCIBLE="0")) == [(30, 0)] * 3


@pytest.mark.parametrize("transport", ["vader", "tcp"])
def test_pending_messages_progress_during_the_wait(fabric, transport):
    variables = {"OMPI_MCA_btl": f"self,{transport}", "WEIR_TIMEOUT": "60s"}
    assert calls(preloaded(fabric, python("progress"), 2, **variables)) == [(3, 0)] * 2


def with_one_odd_rank(fabric, settings, **variables):
    command = [*python("sums"), ":", "-n", 1, "env", *settings, *python("sums")]
    return preloaded(fabric, command, 2, **variables)


@pytest.mark.parametrize(
    "setting, words",
    [
        ("WEIR_HOST=absent", "cannot reach the agent of host absent"),
        ("WEIR_TENANT=other", "WEIR_TENANT is 'other' here, but 'default'"),
        ("WEIR_AGGREGATORS=server", "WEIR_AGGREGATORS is 'server' here, but 'auto'"),
        ("WEIR_MPI_REPRODUCIBLE=0", "WEIR_MPI_REPRODUCIBLE is '0' here, but '1'"),
        ("WEIR_MPI_JOIN_TIMEOUT=soon", "WEIR_MPI_JOIN_TIMEOUT: 'soon'"),
    ],
)
def test_all_fall_back_if_one_rank_cannot_join(fabric, setting, words):
    # With this timeout, the test ends only if the others hear of the trouble.
    done = with_one_odd_rank(fabric, [setting], WEIR_MPI_JOIN_TIMEOUT="60min")
    assert done.stderr.count(FALLS_BACK) == 1 and f"{FALLS_BACK}rank 2: {words}" in done.stderr
    assert calls(done) == [(0, 3)] * 3
    assert done.stderr.count("3 calls (72024 bytes): the ranks could not join Weir") == 3
    wait_until(lambda: not fabric.switch()["jobs"])


def test_ranks_that_differ_in_what_to_take_all_use_the_default(fabric):
    done = with_one_odd_rank(fabric, ["WEIR_MPI_TAKE=faster"])
    assert calls(done) == [(0, 3)] * 3 and done.stderr.count("WEIR_MPI_TAKE must be") == 1


def test_ranks_on_two_fabrics_fall_back_and_say_so_unasked(fabric, tmp_path):
    with fabric_up(tmp_path / "other", "-n", 1) as other:
        settings = [f"WEIR_DIR={other.dir}", "WEIR_HOST=h0", "WEIR_MPI_REPORT=1"]
        done = with_one_odd_rank(fabric, settings, WEIR_MPI_JOIN_TIMEOUT="0.2s", WEIR_MPI_REPORT="")
    assert re.search(FALLS_BACK + r"rank \d: the ranks did not meet within 0.2s", done.stderr)
    assert calls(done) == [(0, 3)]


def test_a_dead_agent_is_an_mpi_error_on_every_rank(tmp_path):
    with fabric_up(tmp_path / "fabric", "-n", 2) as fabric:
        done = preloaded(fabric, python("agent_dies", fabric.pid("h1")), 2)
    assert json.loads(done.stdout) == [True, True]
    assert len(re.findall("MPI_Allreduce failed: .*h1", done.stderr)) == 2


def test_the_library_is_harmless_without_mpi():
    count_threads = "import os; print(len(os.listdir('/proc/self/task')))"
    command = ["sh", "-c", '"$0" -c "$1"', sys.executable, count_threads]
    done = subprocess.run(command, env=WITH_PRELOAD, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "1\n", "")
    list_symbols = ["nm", "--dynamic", "--defined-only", "--format=just-symbols", LIBRARY]
    symbols = subprocess.check_output(list_symbols, text=True).split()
    assert all(name.lower().startswith("mpi_") for name in symbols)
    assert "mpi" not in subprocess.check_output(["ldd", LIBRARY], text=True)
