"""Has DDP put its gradient buckets in memory that the agent uses in place.

That saves a copy of every gradient each way. DDP has no setting for it, but it makes its buckets in
just two calls of torch.distributed.Reducer, so a subclass supplies the memory during those.
"""

from __future__ import annotations

import contextlib
import os
from typing import Any

import torch
import torch.distributed as dist
from torch.utils._python_dispatch import TorchDispatchMode

from .. import empty
from ._backend import backend_of
from ._uncompiled import uncompiled

# Below this a copy costs next to nothing, and the tensor may be one of the reducer's own tables.
_MIN_BYTES = 1 << 16


class _SharedAllocations(TorchDispatchMode):
    def __torch_dispatch__(
        self, function: Any, types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        result = function(*arguments, **(keywords or {}))
        if function is not torch.ops.aten.empty.memory_format or not _is_bucket(result):
            return result
        memory = empty(result.numel() * result.element_size(), "uint8")
        return torch.frombuffer(memory, dtype=result.dtype)


def _is_bucket(tensor: Any) -> bool:
    is_flat = tensor.device.type == "cpu" and tensor.dim() == 1 and tensor.is_floating_point()
    return bool(is_flat and tensor.numel() * tensor.element_size() >= _MIN_BYTES)


@uncompiled
class _Reducer(dist.Reducer):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        self._uses_weir = any(backend_of(argument, torch.device("cpu")) for argument in arguments)
        with self._allocations():
            super().__init__(*arguments, **keywords)

    def _rebuild_buckets(self) -> Any:
        with self._allocations():
            return super()._rebuild_buckets()

    def _allocations(self) -> Any:
        return _SharedAllocations() if self._uses_weir else contextlib.nullcontext()


def share_buckets() -> None:
    if os.environ.get("WEIR_SHARED_BUCKETS") != "0" and dist.Reducer in _Reducer.__bases__:
        dist.Reducer = _Reducer
