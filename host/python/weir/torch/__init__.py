"""Importing this registers "weir" as a backend of torch.distributed."""

from __future__ import annotations

import inspect
import sys
from typing import Any

try:
    import torch.distributed as dist
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"weir.torch needs PyTorch in {sys.executable}: {error}; run `pip install torch`, or "
        "install Debian's python3-torch and use /usr/bin/python3"
    ) from None

from .. import find_host
from ._buckets import share_buckets
from ._group import ProcessGroupWeir
from ._hook import tolerant_hook
from ._rendezvous import WatchingCommunicator, agree_on_job

__all__ = ["ProcessGroupWeir", "tolerant_hook"]


def _create_group(options: Any, backend_options: object) -> ProcessGroupWeir:
    rank, size = options.group_rank, options.group_size
    timeout = options.timeout.total_seconds()
    # The launcher placed this process by its rank in the default group, whose list is empty.
    members = list(options.global_ranks_in_group)
    host = find_host((members or range(size))[rank])

    def watch() -> None:
        if members and isinstance(world := dist.group.WORLD, ProcessGroupWeir):
            world._check_members(members)

    job = agree_on_job(options.store, rank, size, timeout, watch)
    share_buckets()
    comm = WatchingCommunicator(watch, rank=rank, size=size, job=job, host=host, timeout=timeout)
    return ProcessGroupWeir(comm)


def _register() -> None:
    register = dist.Backend.register_backend
    takes_devices = "devices" in inspect.signature(register).parameters
    devices = {"devices": ["cpu", "cuda"]} if takes_devices else {}
    register("weir", _create_group, extended_api=True, **devices)


_register()
