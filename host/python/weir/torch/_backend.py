"""The two forms in which PyTorch takes a backend that is written in Python.

From 2.14 on it is a c10d Backend, and PyTorch's own ProcessGroup routes calls to it. Earlier
releases let Python derive only from ProcessGroup.
"""

from __future__ import annotations

from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from .. import Error, Status
from ._calls import Calls
from ._session import Session
from ._uncompiled import uncompiled

_Backend: Any = getattr(torch._C._distributed_c10d, "Backend", object)
HAS_PYTHON_BACKENDS = hasattr(_Backend, "_set_group_uid")

# In its debug mode PyTorch holds only a backend's C++ half, which cannot work without this one.
_open_backends: set[BackendWeir] = set()


@uncompiled
class BackendWeir(Calls, _Backend):
    def __init__(self, session: Session) -> None:
        _Backend.__init__(self, session.comm.rank, session.comm.size)
        Calls.__init__(self, session)
        self._successor: Session | None = None
        _open_backends.add(self)

    def shutdown(self) -> None:
        _open_backends.discard(self)
        Calls.shutdown(self)

    @property
    def options(self) -> Any:
        return _Backend.Options("weir", self._session.timeout)

    def set_timeout(self, timeout: timedelta) -> None:
        self._session.timeout = timeout

    def _get_sequence_number_for_group(self) -> int:
        return self._session.collectives_called

    def _set_sequence_number_for_group(self) -> None:
        """All ranks count from zero."""

    def monitored_barrier(self, opts: Any, wait_all_ranks: bool = False) -> None:
        """Any timeout of Weir's names all the missing ranks, and on every rank."""
        opts.timeout = max(opts.timeout, timedelta(milliseconds=1))
        self.barrier(opts).wait()

    def shrink(self, excluded: list[int], flags: int, opts: Any) -> BackendWeir:
        """For dist.shrink_group, which numbers the new group by the list and not by the result."""
        if self._successor is None:
            if flags != dist.distributed_c10d.SHRINK_ABORT:
                self._session.flush()
            self._successor = self._session.shrink(excluded)
        survivors = self._successor.comm.survivors or []
        gone = [rank for rank in range(self.size()) if rank not in survivors]
        if gone != sorted(excluded):
            message = f"the ranks that are gone are {gone}; call shrink_group again with those"
            raise Error(message, Status.PEER, gone)
        return BackendWeir(self._successor)


# Asking a Python backend for a capability that it does not define overflows the stack.
for _name, _value in vars(_Backend).items():
    if _name.startswith("supports_") and isinstance(_value, property):
        setattr(BackendWeir, _name, _name == "supports_shrinking")


@uncompiled
class ProcessGroupWeir(Calls, dist.ProcessGroup):
    # The base class keeps these in backends written in C++, and this group has none.
    group_name = group_desc = ""

    def __init__(self, session: Session) -> None:
        dist.ProcessGroup.__init__(self, session.comm.rank, session.comm.size)
        Calls.__init__(self, session)

    def getGroupName(self) -> str:
        return self.group_name

    def _set_group_name(self, name: str) -> None:
        self.group_name = name

    def _set_group_desc(self, description: str) -> None:
        self.group_desc = description

    def _start_coalescing(self, *device: object) -> None:
        self.start_coalescing()

    def _end_coalescing(self, device_or_works: object) -> Any:
        return self.end_coalescing()


def backend_of(group: Any, device: torch.device | None = None) -> Calls | None:
    """Weir's part of a process group, for that device or for any."""
    if isinstance(group, Calls):
        return group
    if not (HAS_PYTHON_BACKENDS and isinstance(group, dist.ProcessGroup)):
        return None
    devices = [each for each in group._device_types if device is None or each.type == device.type]
    # In PyTorch's debug mode, a wrapper checks each call first.
    backends = [getattr(b, "wrapped_pg", b) for b in map(group._get_backend, devices)]
    return next((backend for backend in backends if isinstance(backend, Calls)), None)
