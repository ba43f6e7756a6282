"""What a process group's calls return."""

from __future__ import annotations

import contextlib
import copy
import ctypes
import math
import sys
import threading
import time
from datetime import timedelta
from typing import Any, Optional, cast

import torch
import torch.distributed as dist
from torch import Tensor

from .. import Error, Status
from ._finisher import Finisher
from ._operation import Operation
from ._uncompiled import uncompiled


@uncompiled
class Work(dist.Work):
    def __init__(self, operation: Operation, finisher: Finisher) -> None:
        super().__init__()
        self._operation = operation
        self._finisher = finisher

    def wait(self, timeout: timedelta | None = None) -> bool:
        """If `timeout` passes first this raises, and the operation goes on."""
        seconds = timeout.total_seconds() if timeout else math.inf
        if not self._finisher.wait(self._operation, time.monotonic() + seconds):
            raise Error(f"the operation has not ended within {seconds:g} s", Status.TIMEOUT)
        if error := self._operation.error:
            raise copy.copy(error)
        self._operation.settle()
        return True

    def is_completed(self) -> bool:
        return self._finisher.wait(self._operation, deadline=0)

    def is_success(self) -> bool:
        return self._operation.error is None

    def exception(self) -> Exception | None:
        return self._operation.error

    def result(self) -> list[Tensor]:
        self.wait()
        return self._operation.buffers.outputs

    def _source_rank(self) -> int:
        self.wait()
        return int(self._operation.last_part.source())

    source_rank = _source_rank

    def get_future(self) -> Any:
        if getattr(_probe, "is_on", False):
            _probe.found = self
            return torch.futures.Future()
        self._finisher.watch(self._operation)
        return self._operation.future()


_probe = threading.local()


def unwrap(work: Any) -> Work | None:
    """The Work of Weir's that PyTorch has wrapped in this one, if any."""
    _probe.is_on, _probe.found = True, None
    # The wrapper passes this call on. The works of other backends may have no future.
    try:
        with contextlib.suppress(RuntimeError):
            dist.Work.get_future(work)
    finally:
        _probe.is_on, found, _probe.found = False, _probe.found, None
    return cast(Optional[Work], found)


def native_work(work: Work) -> Any:
    """A Work of PyTorch's C++ class. Its wait hides failures, so this waits for success first."""
    work.wait()
    return torch._C._distributed_c10d._create_work_from_future(work.get_future())


class NativeHolds:
    """Keeps works alive while C++ holds them.

    An older PyTorch holds only a work's C++ half. Once the Python half has gone, it waits for ever.
    """

    _IS_NEEDED = torch.__version__ < "2.8"

    def __init__(self) -> None:
        self._works: list[Work] = []
        self._lock = threading.Lock()

    def add(self, work: Work) -> None:
        if not self._IS_NEEDED:
            return
        with self._lock:
            for place in reversed(range(len(self._works))):
                # The list and getrefcount's argument make two.
                if sys.getrefcount(self._works[place]) == 2 and _owners(self._works[place]) == 1:
                    del self._works[place]
            self._works.append(work)


def _owners(work: Work) -> int:
    """The C++ half's reference count, for which those releases have no call.

    pybind11 keeps that half's address right after the object's header, and c10 keeps the count
    right after the table of virtual functions.
    """
    address = ctypes.c_size_t.from_address(id(work) + object.__basicsize__).value
    return ctypes.c_uint32.from_address(address + ctypes.sizeof(ctypes.c_void_p)).value
