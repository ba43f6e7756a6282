"""One call of a process group, from its start until its tensors hold the result."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import torch

from ._tensors import Buffers

# Guards every operation's `has_ended` against the making of its future.
_FUTURES_LOCK = threading.Lock()


class Part(Protocol):
    """What an operation waits for: a request, or another operation."""

    def test(self, wait: float = 0) -> bool:
        ...


def _value_or_raise(future: Any) -> Any:
    if isinstance(outcome := future.value(), str):
        raise RuntimeError(outcome)
    return outcome


class Operation:
    """Any thread may advance an operation. The thread that ends it runs its future's callbacks."""

    def __init__(
        self,
        parts: Sequence[Part],
        buffers: Buffers,
        on_end: Callable[[Operation], None],
        end_event: Callable[[], None] | None,
    ) -> None:
        self.has_ended = False
        self.error: Exception | None = None
        self.buffers = buffers
        self.last_part: Any = parts[-1] if parts else None
        self._parts = list(parts)
        self._on_end, self._end_event = on_end, end_event
        self._lock = threading.Lock()
        # Most operations are only waited for, and a future costs as much as a small sum.
        self._outcome: Any = None
        self._future: Any = None

    def future(self) -> Any:
        with _FUTURES_LOCK:
            if self._future is not None:
                return self._future
            stream, has_ended = self.buffers.stream, self.has_ended
            self._outcome = torch.futures.Future(devices=[stream.device] if stream else None)
            # DDP's C++ would treat set_exception's argument as a result, but it does see an error
            # that a callback raises.
            self._future = self._outcome.then(_value_or_raise)
        if has_ended:
            self._complete_future()
        return self._future

    def settle(self) -> None:
        """After its end: waits for its future, which also makes the caller's CUDA stream wait."""
        if self._future is not None or self.buffers.stream:
            self.future().wait()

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
            self._release()
            with _FUTURES_LOCK:
                self.has_ended, has_future = True, self._future is not None
        finally:
            self._lock.release()
        if has_future:
            self._complete_future()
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

    def _release(self) -> None:
        self._parts.clear()
        self.buffers.uses, self.buffers.delivers_after = [], []
        self._on_end(self)
        if self._end_event:
            self._end_event()

    def _complete_future(self) -> None:
        with self.buffers.on_copy_stream():
            self._outcome.set_result(str(self.error) if self.error else self.buffers.outputs)
