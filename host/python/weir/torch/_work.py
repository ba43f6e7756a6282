"""What a process group's calls return."""

from __future__ import annotations

import math
import time
from datetime import timedelta
from typing import Any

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
            raise Error(str(error), error.status) if isinstance(error, Error) else error
        # Another thread may have ended it, and be about to complete the future.
        self._operation.future.wait()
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

    def get_future(self) -> Any:
        return self._operation.future


def native_work(operation: Operation) -> Any:
    """PyTorch's own kind. C++ can use it, but its wait takes no timeout and is deaf to Ctrl-C."""
    return torch._C._distributed_c10d._create_work_from_future(operation.future)
