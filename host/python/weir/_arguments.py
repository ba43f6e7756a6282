"""Checks what callers pass, and turns it into the C API's terms."""

from __future__ import annotations

import math
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._library import Error

Array = NDArray[Any]

_TYPE_NAMES = (
    "int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 float64".split()
)
_TYPE_CODES = {np.dtype(name): code for code, name in enumerate(_TYPE_NAMES) if name != "bfloat16"}
_OP_CODES = {name: code for code, name in enumerate("sum avg prod min max and or xor".split())}


def storage_type(dtype: Any) -> np.dtype[Any]:
    """The NumPy type that holds elements of `dtype`; for bfloat16 that is uint16."""
    try:
        return np.dtype("uint16" if isinstance(dtype, str) and dtype == "bfloat16" else dtype)
    except TypeError:
        raise Error(f"unknown dtype {dtype!r}; use one of {', '.join(_TYPE_NAMES)}") from None


def type_code(array: Array, dtype: Any) -> int:
    if dtype is not None and storage_type(dtype) != array.dtype:
        raise Error(f"dtype {dtype!r} needs a {storage_type(dtype)} array, not {array.dtype}")
    if isinstance(dtype, str) and dtype == "bfloat16":
        return _TYPE_NAMES.index(dtype)
    if array.dtype not in _TYPE_CODES:
        raise Error(
            f"arrays of {array.dtype} are not supported; use one of {', '.join(_TYPE_NAMES)}, "
            "in this machine's byte order"
        )
    return _TYPE_CODES[array.dtype]


def op_code(op: str) -> int:
    if not isinstance(op, str) or op not in _OP_CODES:
        raise Error(f"unknown op {op!r}; use one of {', '.join(_OP_CODES)}")
    return _OP_CODES[op]


def check_array(array: object, *, written: bool) -> None:
    if not isinstance(array, np.ndarray):
        raise Error(f"expected a NumPy array, not {type(array).__name__}")
    # Ranks with different layouts would add up different elements, so only C order will do.
    if not array.flags.c_contiguous:
        raise Error("the array is strided or in Fortran order; use numpy.ascontiguousarray")
    if written and not array.flags.writeable:
        raise Error("the array is read-only; pass a writable one, or give `out`")


def check_alike(array: Array, out: Array) -> None:
    if (out.dtype, out.size) != (array.dtype, array.size):
        raise Error(
            f"`out` has {out.size} of {out.dtype}, but the input {array.size} of {array.dtype}"
        )


def milliseconds(timeout: float | None) -> int:
    """Zero stands for the default."""
    if timeout is None:
        return 0
    if not timeout > 0:
        raise Error(f"the timeout must be above zero, not {timeout}")
    return math.ceil(min(timeout, 1e9) * 1000)


def c_text(text: str | os.PathLike[str] | None) -> bytes | None:
    encoded = None if text is None else os.fsencode(text)
    if encoded is not None and b"\0" in encoded:
        raise Error(f"{text!r} has a NUL character")
    return encoded
