"""The caller's handle on a collective or a message."""

from __future__ import annotations

import copy
import ctypes

from ._arguments import milliseconds
from ._handle import SLICE_MS, Pending
from ._library import Error
from ._losses import LossBuffer, Losses


class Request:
    """A collective or a message. Leave its arrays alone until it has ended."""

    def __init__(
        self, communicator: object, pending: Pending | None, loss_buffer: LossBuffer | None
    ) -> None:
        """`pending` is None for a call that has finished."""
        self._communicator = communicator  # keeps the communicator open
        self._pending = pending
        self._loss_buffer = loss_buffer
        self._source: ctypes.c_int32 | None = None

    def test(self, wait: float = 0) -> bool:
        """Whether it finishes within `wait` seconds. Raises `weir.Error` if it has failed."""
        left_ms = milliseconds(wait) if wait else 0
        while not self._poll(min(left_ms, SLICE_MS)):
            left_ms -= SLICE_MS
            if left_ms <= 0:
                return False
        return True

    def wait(self) -> None:
        """Waits until it has finished. Raises `weir.Error` if it fails."""
        while not self._poll(SLICE_MS):
            pass

    def losses(self) -> Losses:
        """Waits as `wait` does, and says which of this rank's chunks the result lacks."""
        self.wait()
        return self._loss_buffer.read() if self._loss_buffer else Losses()

    def source(self) -> int:
        """Waits as `wait` does, and says which rank a receive's message came from."""
        if self._source is None:
            raise Error("only a receive has a source")
        self.wait()
        return self._source.value

    def _poll(self, wait_ms: int) -> bool:
        if self._pending is None:
            return True
        ended = self._pending.poll(wait_ms)
        if error := self._pending.error:
            raise copy.copy(error)
        return ended
