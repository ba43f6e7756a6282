"""The C and Python interfaces, and the agent's socket."""

import array
import fcntl
import mmap
import os
import socket
import struct
import subprocess

import pytest
from harness import BUILD, ENVIRONMENT, rank_program


@pytest.mark.sanitizable
def test_the_c_api(fabric):
    assert fabric.run("--", BUILD / "tests/c-client").stdout == "ok\n" * 3


@pytest.mark.parametrize(
    "program", ["in_flight", "lifetimes", "bad_arguments", "inherited_buffer", "interrupted"]
)
def test_the_python_api(fabric, program):
    assert fabric.run("--", *rank_program(program)).stdout == "ok\n" * 3


def test_a_request_makes_progress_without_further_calls(fabric, tmp_path):
    assert fabric.run("--", *rank_program("progress_without_calls", tmp_path)).stdout == "ok\n" * 3


def test_the_library_exports_the_c_api_alone_and_links_no_dpdk():
    list_symbols = ["nm", "--dynamic", "--defined-only", "--format=just-symbols"]
    symbols = subprocess.check_output([*list_symbols, BUILD / "libweir.so"], text=True).split()
    assert {name.lower()[:5] for name in symbols} == {"weir_"}
    for program in ("libweir.so", "weir"):
        assert "librte" not in subprocess.check_output(["ldd", BUILD / program], text=True)


def start_by_hand(variables):
    environment = {**ENVIRONMENT, "PYTHONPATH": str(BUILD / "host/python"), **variables}
    return subprocess.Popen(
        rank_program("late", 0), env=environment, stdout=subprocess.PIPE, text=True
    )


@pytest.mark.parametrize(
    "rank, size",
    [
        ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        ("PMI_RANK", "PMI_SIZE"),
        ("SLURM_PROCID", "SLURM_NTASKS"),
    ],
)
def test_other_launchers_variables(fabric, rank, size):
    ranks = [start_by_hand({rank: str(i), size: "4", "WEIR_DIR": fabric.dir}) for i in range(4)]
    assert [process.communicate()[0] for process in ranks] == ["ok\n"] * 4


@pytest.mark.parametrize(
    "variables, words",
    [
        ({"RANK": ""}, "start it with `weir run"),
        ({"RANK": "one"}, "RANK must be a whole number"),
        ({"RANK": "2"}, "rank 2 of 2 is impossible"),
        ({"WEIR_DIR": "/nonexistent"}, "no weir-agent listens in /nonexistent"),
        ({"WEIR_HOST": "h9"}, "cannot reach the agent of host h9"),
        ({"WEIR_TIMEOUT": "soon"}, "WEIR_TIMEOUT: 'soon' is not a duration"),
        ({"WEIR_TIMEOUT": "300ms", "WEIR_JOB": "{alone}"}, "'{alone}': rank 1 never joined"),
    ],
)
def test_a_bad_setting_names_its_remedy(fabric, variables, words):
    rank = start_by_hand({"RANK": "0", "WORLD_SIZE": "2", "WEIR_DIR": fabric.dir, **variables})
    assert words in rank.communicate()[0]


STAGING_BYTES = 2 << 20
SUBMITTED_AT = STAGING_BYTES + 128 * 64


def hello(version=1, rank=0):
    return struct.pack(
        "=IIQIIq136s136s", version, 1, 0, rank, 1, 10**10, b"t", os.urandom(4).hex().encode()
    )


@pytest.mark.sanitizable
@pytest.mark.parametrize(
    "message, size, sealed, submission, words",
    [
        (b"x", 0, True, None, "too short"),
        (hello(version=9), 0, True, None, "libweir speaks version 9 and weir-agent version 1"),
        (hello(rank=5), 3 << 20, True, None, "invalid"),
        (hello(), 3 << 20, False, None, "sealed"),
        (hello(), 4096, True, None, "too small"),
        (hello(), 3 << 20, True, (8, 10**9, 7, 0, 7, 0, 0, 0, 0), "outside the memory"),
        (hello(), 3 << 20, True, (8, 10**9, 0, 1, 0, 0, 0, 0, 0), "misaligned"),
        (hello(), 3 << 20, True, (8, 10**9, 0, 0, 0, 0, 0, 99, 0), "invalid type"),
    ],
    ids=range(8),
)
def test_a_bad_client_is_refused_and_harms_nobody(fabric, message, size, sealed, submission, words):
    memory = os.memfd_create("channel", os.MFD_ALLOW_SEALING)
    os.ftruncate(memory, size)
    if sealed:
        fcntl.fcntl(memory, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
    if submission:
        with mmap.mmap(memory, size) as channel:
            struct.pack_into("=QqQQQQBBB", channel, STAGING_BYTES, *submission)
            struct.pack_into("=Q", channel, SUBMITTED_AT, 1)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
        client.settimeout(20)
        client.connect(str(fabric.dir / "h0.agent"))
        client.sendmsg(
            [message], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [memory]))]
        )
        assert words in client.recv(1000).decode()
    os.close(memory)
    fabric.check_usable()
