"""NumPy arrays in memory that agents read and write in place."""

from __future__ import annotations

import ctypes
import math
import operator
import sys
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arguments import Array, storage_type
from ._library import Error, check, library


class _Allocation:
    """Memory from weir_alloc, which is freed with the last array that views it."""

    def __init__(self, size: int) -> None:
        address = ctypes.c_void_p()
        check(library().weir_alloc(size, ctypes.byref(address)))
        self.__array_interface__ = {
            "version": 3,
            "shape": (size,),
            "typestr": "|u1",
            "data": (address.value, False),
        }
        # Exit handlers may still read their arrays.
        weakref.finalize(self, library().weir_free, address).atexit = False


def empty(shape: int | Sequence[int], dtype: Any = "float32") -> Array:
    """An array that any communicator's collectives use without a copy."""
    lengths = [operator.index(n) for n in (shape if isinstance(shape, Sequence) else [shape])]
    stored = storage_type(dtype)
    size = math.prod(lengths) * stored.itemsize
    if min(lengths, default=0) < 0 or size > sys.maxsize or stored.hasobject:
        raise Error(f"cannot make a shared array of shape {shape} and dtype {stored}")
    return np.asarray(_Allocation(size)).view(stored).reshape(lengths)
