"""One call of a process group, from its start until its tensors hold the result."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .. import Request
from ._tensors import Buffers


def _value_or_raise(future: Any) -> Any:
    if isinstance(outcome := future.value(), Exception):
        raise RuntimeError(str(outcome))
    return outcome


class Operation:
    """Any thread may advance an operation. The thread that ends it runs its future's callbacks."""

    def __init__(
        self,
        parts: Sequence[Request | Operation],
        buffers: Buffers,
        on_end: Callable[[Operation], None],
    ) -> None:
        self.has_ended = False
        self.error: Exception | None = None
        self.buffers = buffers
        self._parts = list(parts)
        self._on_end = on_end
        self._lock = threading.Lock()
        self._outcome = torch.futures.Future()
        # DDP's C++ would treat set_exception's argument as a result, but it does see an error that
        # a callback raises.
        self.future = self._outcome.then(_value_or_raise)

    def test(self, wait: float = 0) -> bool:
        """Like Request.test, so that operations can be parts of another."""
        has_ended = self.advance(wait)
        if self.error:
            raise self.error
        return has_ended

    def advance(self, wait: float) -> bool:
        """Whether it has ended, after waiting for about `wait` seconds at most."""
        if self.has_ended or not self._lock.acquire(timeout=wait):
            return self.has_ended
        try:
            if self.has_ended or not self._collect(wait):
                return self.has_ended
            self._parts.clear()
            self._on_end(self)
            self.has_ended = True
        finally:
            self._lock.release()
        self._outcome.set_result(self.error or self.buffers.outputs)
        return True

    def _collect(self, wait: float) -> bool:
        try:
            while self._parts:
                if not self._parts[-1].test(wait):
                    return False
                self._parts.pop()
            self.buffers.deliver()
        except Exception as error:
            self.error = error
        return True
