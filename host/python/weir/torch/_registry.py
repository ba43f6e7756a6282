"""Makes "weir" known to PyTorch, and creates each of its groups."""

from __future__ import annotations

import inspect
import sys
from typing import Any

import torch.distributed as dist

from .. import Error, find_host
from ._backend import HAS_PYTHON_BACKENDS, BackendWeir, ProcessGroupWeir, backend_of
from ._buckets import share_buckets
from ._calls import Calls
from ._patches import patch_pytorch
from ._rendezvous import WatchingCommunicator, agree_on_job
from ._session import Session


def register() -> None:
    """PyTorch calls this through the package's entry point, if the program has not imported it."""
    if hasattr(dist.Backend, "WEIR"):
        return
    takes_devices = "devices" in inspect.signature(dist.Backend.register_backend).parameters
    devices = {"devices": ["cpu", "cuda"]} if takes_devices else {}
    dist.Backend.register_backend("weir", _create, extended_api=True, **devices)


def _create(options: Any, backend_options: object) -> Calls:
    if HAS_PYTHON_BACKENDS:
        patch_pytorch()
    else:
        _refuse_other_backends(str(sys._getframe(1).f_locals.get("backend", "weir")))
    share_buckets()
    session = backend_options if isinstance(backend_options, Session) else _join(options)
    return BackendWeir(session) if HAS_PYTHON_BACKENDS else ProcessGroupWeir(session)


def _refuse_other_backends(backend: str) -> None:
    """An older PyTorch would give all devices to a backend that is a whole process group."""
    if any(part.rpartition(":")[2] != "weir" for part in backend.lower().split(",")):
        raise Error(
            f'"{backend}" needs PyTorch 2.14 or later; with this one, give Weir a group of its own'
        )


def _join(options: Any) -> Session:
    rank, size = options.group_rank, options.group_size
    timeout = options.timeout.total_seconds()
    members = list(options.global_ranks_in_group)  # empty for the default group
    world = backend_of(dist.group.WORLD) if members else None
    # The launcher placed this process by its first rank in the default group.
    host = world._session.host if world else find_host((members or range(size))[rank])

    def watch() -> None:
        if world:
            world._session.check_members(members)

    job = agree_on_job(options.store, rank, size, timeout, watch)
    comm = WatchingCommunicator(watch, rank=rank, size=size, job=job, host=host, timeout=timeout)
    return Session(comm, host, options.timeout)
