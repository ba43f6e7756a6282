"""Presents tensors to Weir as flat arrays, copying those that it cannot use in place."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from .. import Error
from .._arguments import TYPE_NAMES, Array, storage_type
from ._overlap import Overlaps, Use

if TYPE_CHECKING:
    from ._operation import Operation

_TYPES = {getattr(torch, name): name for name in TYPE_NAMES if hasattr(torch, name)}
_TYPES |= {torch.bool: "uint8", torch.complex32: "float16"}
_TYPES |= {torch.complex64: "float32", torch.complex128: "float64"}

_COMPLEX_OPS = {"SUM": "sum", "AVG": "avg"}
_OPS = {**_COMPLEX_OPS, "PRODUCT": "prod", "MIN": "min", "MAX": "max"}
_OPS |= {"BAND": "and", "BOR": "or", "BXOR": "xor"}
# On bools, SUM is max, so that a true value stays 1.
_BOOL_OPS = {name: op for name, op in _OPS.items() if name != "AVG"} | {"SUM": "max"}


def type_name(tensor: Tensor) -> str:
    """Types that Weir cannot add, such as float8, still move as bytes."""
    return _TYPES.get(tensor.dtype, "uint8")


def op_name(op: Any, tensor: Tensor) -> str:
    name = getattr(op, "op", op).name
    ops = _BOOL_OPS if tensor.dtype == torch.bool else _COMPLEX_OPS if tensor.is_complex() else _OPS
    if name not in ops or tensor.dtype not in _TYPES:
        raise Error(f"Weir cannot reduce {tensor.dtype} with {name}")
    return ops[name]


def elements(tensor: Tensor, count: int) -> int:
    """How many of an array's elements hold `count` of this tensor's."""
    return int(count * tensor.element_size() // storage_type(type_name(tensor)).itemsize)


class _Memory:
    """Keeps a tensor alive for an array. Tensor.numpy would forbid FSDP to resize its storage."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor.detach()
        self.__array_interface__ = {
            "version": 3,
            "shape": (elements(tensor, tensor.numel()),),
            "typestr": storage_type(type_name(tensor)).str,
            "data": (tensor.data_ptr(), False),
        }


def _array(tensor: Tensor) -> Array:
    if tensor.numel() == 0:
        return np.empty(0, storage_type(type_name(tensor)))
    if tensor.data_ptr() == 0:
        raise Error("the tensor has no memory of its own: it is a wrapper, or its storage is freed")
    return np.asarray(_Memory(tensor))


def _check(tensor: Tensor) -> None:
    if tensor.layout != torch.strided or tensor.is_quantized:
        raise Error("Weir takes only dense tensors; call to_dense or dequantize first")
    if tensor.device.type not in ("cpu", "cuda"):
        raise Error(f"Weir takes CPU and CUDA tensors, not one on {tensor.device}")


def _is_plain(tensor: Tensor) -> bool:
    """Whether the tensor's memory holds just its values, in order."""
    _check(tensor)
    is_lazy = tensor.is_conj() or tensor.is_neg()
    return not tensor.is_cuda and tensor.is_contiguous() and not is_lazy


def _joined(tensors: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
    """Room for all the tensors in host memory, and the part of it for each."""
    for tensor in tensors:
        _check(tensor)
        if tensor.dtype != tensors[0].dtype:
            raise Error(f"one list holds both {tensors[0].dtype} and {tensor.dtype}")
    sizes = [tensor.numel() for tensor in tensors]
    whole = torch.empty(sum(sizes), dtype=tensors[0].dtype, device="cpu")
    return whole, [part.view(tensor.shape) for part, tensor in zip(whole.split(sizes), tensors)]


class Buffers:
    """The arrays of one operation. Several tensors make one array, end to end."""

    def __init__(self, overlaps: Overlaps) -> None:
        self.outputs: list[Tensor] = []
        self.uses: list[Use] = []
        self.delivers_after: list[Operation] = []
        self._overlaps = overlaps
        self._copies: list[tuple[Tensor, Tensor, Any]] = []

    def input(self, *tensors: Tensor) -> Array:
        return self._present(tensors, is_read=True, is_written=False)

    def output(self, *tensors: Tensor) -> Array:
        return self._present(tensors, is_read=False, is_written=True)

    def in_place(self, *tensors: Tensor) -> Array:
        return self._present(tensors, is_read=True, is_written=True)

    @property
    def has_copies(self) -> bool:
        """Whether results have yet to be copied into place."""
        return bool(self._copies)

    def deliver(self) -> None:
        """Copies results into the tensors that could not take them directly."""
        # Inference mode may write to any tensor, whichever mode the caller's thread was in.
        with torch.inference_mode():
            for tensor, part, stream in self._copies:
                with contextlib.nullcontext() if stream is None else torch.cuda.stream(stream):
                    tensor.copy_(part)
        self._copies.clear()

    def _present(self, tensors: Sequence[Tensor], *, is_read: bool, is_written: bool) -> Array:
        if is_written:
            self.outputs += tensors
        is_copied = not all([_is_plain(tensor) for tensor in tensors]) or len(tensors) != 1
        uses = [Use(tensor, is_written=is_written, is_copied=is_copied) for tensor in tensors]
        if is_read:
            self._overlaps.await_earlier(uses)
        elif self._overlaps.earlier(uses):
            # Waiting here could keep this rank from a send that the earlier operation depends on.
            is_copied = uses[0].is_copied = True
            self.delivers_after += self._overlaps.earlier(uses)
        self.uses += uses
        if not is_copied:
            return _array(tensors[0])
        whole, parts = _joined(tensors)
        for tensor, part in zip(tensors, parts):
            if is_read:
                part.copy_(tensor.detach())
            if is_written:
                stream = torch.cuda.current_stream(tensor.device) if tensor.is_cuda else None
                self._copies.append((tensor.detach(), part, stream))
        return _array(whole)
