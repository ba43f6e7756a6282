"""Finds operations that must wait for each other because they use the same tensor.

libweir orders calls whose buffers overlap, but it cannot see the overlap if it is given a copy.
"""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor

from .._arguments import Array

if TYPE_CHECKING:
    from ._finisher import Finisher
    from ._operation import Operation

# numpy.shares_memory's max_work. Past it, two strided tensors count as overlapping.
_MAX_WORK = 100_000


class Use:
    """One tensor's part in one operation."""

    def __init__(self, tensor: Tensor, is_read: bool, is_written: bool, is_copied: bool) -> None:
        self.tensor = tensor
        self.is_read = is_read
        self.is_written = is_written
        self.is_copied = is_copied

    def must_follow(self, earlier: Use) -> bool:
        # A copied input is read when its operation starts, so a later write cannot harm it.
        is_hazard = earlier.is_written or (self.is_written and not earlier.is_copied)
        is_hidden = self.is_copied or earlier.is_copied
        return is_hazard and is_hidden and _overlap(self.tensor, earlier.tensor)


class Overlaps:
    """Knows which of a group's open operations a new one must follow."""

    def __init__(self, finishers: Sequence[Finisher]) -> None:
        self.copying: set[Operation] = set()  # open, and with results to copy into place
        self._finishers = finishers

    def earlier(self, uses: list[Use]) -> list[Operation]:
        return [operation for _, operation in self._find(uses)]

    def await_earlier(self, uses: list[Use]) -> None:
        for finisher, operation in self._find(uses):
            finisher.wait(operation)

    def _find(self, uses: list[Use]) -> list[tuple[Finisher, Operation]]:
        if not self.copying and not any(use.is_copied for use in uses):
            return []
        return [
            (finisher, operation)
            for finisher in self._finishers
            for operation in finisher.open_operations()
            if any(use.must_follow(old) for old in operation.buffers.uses for use in uses)
        ]


def _overlap(one: Tensor, other: Tensor) -> bool:
    if one.device != other.device or one.numel() == 0 or other.numel() == 0:
        return False
    try:
        return np.shares_memory(_addresses(one), _addresses(other), _MAX_WORK)
    except RuntimeError:
        return True


def _addresses(tensor: Tensor) -> Array:
    """An array with the tensor's layout. It must not be read: the memory may be a GPU's."""
    size = tensor.element_size()
    layout = {
        "version": 3,
        "shape": tuple(tensor.shape),
        "strides": tuple(size * stride for stride in tensor.stride()),
        "typestr": f"|V{size}",
        "data": (tensor.data_ptr(), True),
    }
    return np.asarray(SimpleNamespace(__array_interface__=layout))
