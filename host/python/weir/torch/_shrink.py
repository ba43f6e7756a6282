"""Replaces the default group with one of its survivors, on any release of PyTorch."""

from __future__ import annotations

import socket
from datetime import timedelta
from typing import Any

import numpy as np
import torch.distributed as dist
from torch.distributed import distributed_c10d

from .. import Communicator, Error, Status
from ._backend import backend_of
from ._session import Session

_CONNECT_TIMEOUT = timedelta(seconds=5)
_ADDRESS = np.dtype([("host", "S256"), ("port", np.int32)])


def shrink() -> list[int]:
    """After a failure, all ranks that live on call this. It returns their old ranks.

    They become the default group, in their old order, and all other groups are destroyed. Unlike
    dist.shrink_group, it finds out who is gone, and goes on even if that was the store's rank.
    """
    world = backend_of(dist.group.WORLD)
    if world is None or dist.get_backend() != "weir":
        raise Error('weir.torch.shrink needs a default group whose backend is "weir"')
    # A rank that waits for this one in another group must get an error too.
    for other in {backend_of(group) for group in distributed_c10d._pg_map} - {world}:
        if other:
            other.abort()
    session, survivors, store = world._session, list(range(dist.get_world_size())), None
    while store is None:
        session = session.shrink()
        survivors = [survivors[rank] for rank in session.comm.survivors or []]
        store = _new_store(session.comm)
    store.set_timeout(session.timeout)
    dist.destroy_process_group()
    _init_process_group(session, store)
    return survivors


def _new_store(comm: Communicator) -> Any:
    """A store that the new rank 0 serves. None if another rank has died meanwhile."""
    name = socket.gethostname()
    store = _tcp_store("127.0.0.1", 0, is_master=True) if comm.rank == 0 else None
    own = np.array([(name, store.port if store else 0)], _ADDRESS)
    addresses = np.empty(comm.size, _ADDRESS)
    try:
        comm.allgather(addresses.view(np.uint8), own.view(np.uint8))
        host = "127.0.0.1" if len(set(addresses["host"])) == 1 else addresses["host"][0].decode()
        try:
            return store or _tcp_store(host, int(addresses["port"][0]), is_master=False)
        finally:
            comm.barrier()
    except Error as error:
        if error.status != Status.PEER:
            raise
        return None


def _tcp_store(host: str, port: int, is_master: bool) -> Any:
    return dist.TCPStore(
        host, port, is_master=is_master, timeout=_CONNECT_TIMEOUT, wait_for_workers=False
    )


def _init_process_group(session: Session, store: Any) -> None:
    # The ranks have just met. PyTorch's barrier in the store would not notice a further death.
    barrier = distributed_c10d._store_based_barrier
    distributed_c10d._store_based_barrier = lambda *arguments: None
    try:
        place = {"rank": session.comm.rank, "world_size": session.comm.size}
        dist.init_process_group(
            "weir", store=store, timeout=session.timeout, pg_options=session, **place
        )
    finally:
        distributed_c10d._store_based_barrier = barrier
