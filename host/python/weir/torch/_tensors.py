"""Presents tensors to Weir as flat arrays, copying those that it cannot use in place."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from .. import Error
from .._arguments import TYPE_NAMES, Array, storage_type
from ._cuda import CopyStream, copy_stream
from ._overlap import Overlaps, Use

if TYPE_CHECKING:
    from ._operation import Operation

_TYPES = {getattr(torch, name): name for name in TYPE_NAMES if hasattr(torch, name)}
_TYPES |= {torch.bool: "uint8", torch.complex32: "float16"}
_TYPES |= {torch.complex64: "float32", torch.complex128: "float64"}

_COMPLEX_OPS = {"SUM": "sum", "AVG": "avg", "PREMUL_SUM": "sum"}
_OPS = {**_COMPLEX_OPS, "PRODUCT": "prod", "MIN": "min", "MAX": "max"}
_OPS |= {"BAND": "and", "BOR": "or", "BXOR": "xor"}
# On bools, SUM is max, so that a true value stays 1.
_BOOL_OPS = {name: op for name, op in _OPS.items() if name != "AVG"} | {"SUM": "max"}


def type_name(tensor: Tensor) -> str:
    """Types that Weir cannot add, such as float8, still move as bytes."""
    return _TYPES.get(tensor.dtype, "uint8")


@functools.cache
def _storage(dtype: torch.dtype) -> tuple[str, int]:
    """NumPy's code and size for the elements of an array that holds this type."""
    stored = storage_type(_TYPES.get(dtype, "uint8"))
    return stored.str, stored.itemsize


def op_name(name: str, tensor: Tensor) -> str:
    ops = _BOOL_OPS if tensor.dtype == torch.bool else _COMPLEX_OPS if tensor.is_complex() else _OPS
    cannot_scale = name == "PREMUL_SUM" and not (tensor.is_floating_point() or tensor.is_complex())
    if name not in ops or tensor.dtype not in _TYPES or cannot_scale:
        raise Error(f"Weir cannot reduce {tensor.dtype} with {name}")
    return ops[name]


def elements(tensor: Tensor, count: int) -> int:
    """How many of an array's elements hold `count` of this tensor's."""
    return int(count * tensor.element_size() // _storage(tensor.dtype)[1])


class _Memory:
    """Keeps a tensor alive for an array. Tensor.numpy would forbid FSDP to resize its storage."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor.detach()
        self.__array_interface__ = {
            "version": 3,
            "shape": (elements(tensor, tensor.numel()),),
            "typestr": _storage(tensor.dtype)[0],
            "data": (tensor.data_ptr(), False),
        }


def _array(tensor: Tensor) -> Array:
    if tensor.numel() == 0:
        return np.empty(0, _storage(tensor.dtype)[0])
    if tensor.data_ptr() == 0:
        raise Error("the tensor has no memory of its own: it is a wrapper, or its storage is freed")
    return np.asarray(_Memory(tensor))


def _check(tensor: Tensor) -> None:
    if tensor.layout != torch.strided or tensor.is_quantized:
        raise Error("this call takes only dense tensors; call to_dense or dequantize first")
    if not (tensor.is_cpu or tensor.is_cuda):
        raise Error(f"Weir takes CPU and CUDA tensors, not one on {tensor.device}")


def _is_plain(tensor: Tensor) -> bool:
    """Whether the tensor's memory holds just its values, in order."""
    _check(tensor)
    is_lazy = tensor.is_conj() or tensor.is_neg()
    return not tensor.is_cuda and tensor.is_contiguous() and not is_lazy


def _joined(tensors: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
    """Room for all the tensors in host memory, and the part of it for each."""
    for tensor in tensors:
        if tensor.dtype != tensors[0].dtype:
            raise Error(f"one list holds both {tensors[0].dtype} and {tensor.dtype}")
    sizes = [tensor.numel() for tensor in tensors]
    is_pinned = tensors[0].is_cuda
    whole = torch.empty(sum(sizes), dtype=tensors[0].dtype, device="cpu", pin_memory=is_pinned)
    return whole, [part.view(tensor.shape) for part, tensor in zip(whole.split(sizes), tensors)]


class Buffers:
    """The arrays of one operation. Several tensors make one array, end to end.

    An input with a `factor` is multiplied by it, in a copy.
    """

    def __init__(self, overlaps: Overlaps) -> None:
        self.outputs: list[Tensor] = []
        self.uses: list[Use] = []
        self.delivers_after: list[Operation] = []
        self.stream: CopyStream | None = None  # set if the tensors are a GPU's
        self._overlaps = overlaps
        self._copies: list[tuple[Tensor, Tensor]] = []

    def input(self, *tensors: Tensor, factor: Any = None) -> Array:
        return self._present(tensors, True, False, factor)

    def output(self, *tensors: Tensor) -> Array:
        return self._present(tensors, False, True, None)

    def in_place(self, *tensors: Tensor, factor: Any = None) -> Array:
        return self._present(tensors, True, True, factor)

    @property
    def has_copies(self) -> bool:
        """Whether results have yet to be copied into place."""
        return bool(self._copies)

    def on_copy_stream(self) -> contextlib.AbstractContextManager[None]:
        return self.stream.selected() if self.stream else contextlib.nullcontext()

    def deliver(self) -> None:
        """Copies results into the tensors that could not take them directly."""
        if not self._copies:
            return
        # Inference mode may write to any tensor, whichever mode the caller's thread was in.
        with torch.inference_mode(), self.on_copy_stream():
            for tensor, part in self._copies:
                tensor.copy_(part, non_blocking=True)
        self._copies.clear()

    def _present(
        self, tensors: Sequence[Tensor], is_read: bool, is_written: bool, factor: Any
    ) -> Array:
        if is_written:
            self.outputs += tensors
        is_plain = all([_is_plain(tensor) for tensor in tensors])
        is_copied = not is_plain or len(tensors) != 1 or factor is not None
        uses = [Use(tensor, is_read, is_written, is_copied) for tensor in tensors]
        if is_read:
            self._overlaps.await_earlier(uses)
        elif earlier := self._overlaps.earlier(uses):
            # Waiting here could keep this rank from a send that the earlier operation depends on.
            is_copied = uses[0].is_copied = True
            self.delivers_after += earlier
        self.uses += uses
        if self.stream or is_copied:
            self._choose_stream(tensors)
        return self._copy(uses, factor) if is_copied else _array(tensors[0])

    def _choose_stream(self, tensors: Sequence[Tensor]) -> None:
        device = self.uses[0].tensor.device
        if other := next((each.device for each in tensors if each.device != device), None):
            raise Error(f"one call has tensors on both {device} and {other}")
        if device.type == "cuda":
            self.stream = copy_stream(device)
            self.stream.follow_caller(tensors)

    def _copy(self, uses: Sequence[Use], factor: Any) -> Array:
        with self.on_copy_stream():
            whole, parts = _joined([use.tensor for use in uses])
            for use, part in zip(uses, parts):
                tensor = use.tensor.detach()
                if use.is_read:
                    part.copy_(tensor if factor is None else tensor * factor, non_blocking=True)
                if use.is_written:
                    self._copies.append((tensor, part))
        return _array(whole)
