"""Ranks whose peer leaves. Every way of calling must raise. Usage: torch_failures.py FUNCTION."""

import os
import sys
import time
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch_rank import IS_VERSION_2, RANK, SIZE, failure, say

# Each prepares with all ranks, and returns the call that rank 1 never makes.
PATHS = []


@PATHS.append
def a_groups_own_method(group):
    return lambda: group.allreduce([torch.ones(4)]).wait()


@PATHS.append
def a_groups_own_message(group):
    return lambda: group.recv([torch.ones(4)], 1, 0).wait()


@PATHS.append
def a_coalesced_broadcast(group):
    return lambda: dist._broadcast_coalesced(group, [torch.ones(4), torch.ones(5)], 8, 1)


@PATHS.append
def the_start_of_ddp(group):
    return lambda: DistributedDataParallel(torch.nn.Linear(2, 2), process_group=group)


@PATHS.append
def the_buffers_of_ddp(group):
    model = DistributedDataParallel(torch.nn.BatchNorm1d(2), process_group=group)
    return lambda: model(torch.ones(3, 2))


@PATHS.append
def a_join(group):
    model = DistributedDataParallel(torch.nn.Linear(2, 2), process_group=group)

    def run_out_of_data():
        with model.join():
            pass

    return run_out_of_data


def a_functional_collective(group):
    from torch.distributed import _functional_collectives as functional

    return lambda: functional.all_reduce(torch.ones(4), "sum", group).sum().item()


def a_dtensor(group):
    from torch.distributed.tensor import DTensor, Shard

    mesh = dist.DeviceMesh.from_group(group, "cpu")
    return DTensor.from_local(torch.ones(4), mesh, [Shard(0)]).full_tensor


if IS_VERSION_2:
    PATHS += [a_functional_collective, a_dtensor]


def prepare(**options):
    calls = {path.__name__: path(dist.new_group(**options)) for path in PATHS}
    dist.barrier()
    return calls


def check_all_raise(calls):
    for name, call in calls.items():
        try:
            assert "rank 1" in (said := failure(call)), said
        except AssertionError as error:
            raise AssertionError(name) from error


def death():
    calls = prepare()
    if RANK == 1:
        time.sleep(0.5)
        os._exit(0)
    check_all_raise(calls)
    say("told")


def timeout():
    calls = prepare(timeout=timedelta(seconds=4))
    if RANK != 1:
        check_all_raise({name: calls[name] for name in list(calls)[:: len(calls) - 1]})
        say("told")
    dist.barrier()


def new_group():
    if RANK == 1:
        return time.sleep(0.5)
    assert "rank 1" in failure(dist.new_group, range(SIZE), timedelta(seconds=60))
    # Rank 0 has the store, so it must stay until rank 2 has been told too.
    dist.recv(torch.ones(1), 2) if RANK == 0 else dist.send(torch.ones(1), 0)
    say("told")


if __name__ == "__main__":
    dist.init_process_group("weir")
    globals()[sys.argv[1]]()
