"""Ends operations: on the thread that waits, or on one of its own if a future must complete."""

from __future__ import annotations

import math
import threading
import time
from collections import deque

from ._operation import Operation

# Waits are sliced, to notice Ctrl-C and messages that end out of order.
_SLICE_SECONDS = 0.1
_MESSAGE_SLICE_SECONDS = 0.01
# Beyond this many, the caller may have dropped its works, whose tensors must then be let go.
_MOST_UNWATCHED = 16


def _oldest_of(operations: deque[Operation]) -> Operation | None:
    while operations and operations[0].has_ended:
        operations.popleft()
    return operations[0] if operations else None


class Finisher:
    """With `in_order`, an operation ends only after all earlier ones have."""

    def __init__(self, *, in_order: bool) -> None:
        self._in_order = in_order
        self._open: deque[Operation] = deque()
        self._watched: deque[Operation] = deque()  # the thread runs until these have ended
        self._changed = threading.Condition()
        self._is_stopping = False
        self._thread: threading.Thread | None = None

    def add(self, operation: Operation) -> None:
        with self._changed:
            self._open.append(operation)
            if _oldest_of(self._open) and len(self._open) > _MOST_UNWATCHED:
                self.watch(operation)
        # On this thread, the caller is a future's callback. If it went on to wait for the new
        # future, no thread would be left to complete it, so finish the operation now.
        if self._in_order and threading.current_thread() is self._thread:
            self.wait(operation)

    def watch(self, operation: Operation) -> None:
        """Has the operation ended even if nobody waits for it."""
        with self._changed:
            self._watched.append(operation)
            self._changed.notify()
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="weir", daemon=True)
                self._thread.start()

    def wait(self, operation: Operation, deadline: float = math.inf) -> bool:
        """Whether the operation ends by `deadline`. Polling it here saves a thread switch."""
        while not operation.has_ended:
            left = deadline - time.monotonic()
            first = self._oldest() if self._in_order else None
            if not (first or operation).advance(max(0, min(left, _SLICE_SECONDS))) and left <= 0:
                return False
        return True

    def open_operations(self) -> list[Operation]:
        with self._changed:
            return [operation for operation in self._open if not operation.has_ended]

    def flush(self, deadline: float) -> None:
        while (oldest := self._oldest()) and self.wait(oldest, deadline):
            pass

    def stop(self) -> None:
        """Call it once the communicator is closed, so that all open operations end at once."""
        with self._changed:
            self._is_stopping = True
            self._changed.notify()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join()

    def _oldest(self) -> Operation | None:
        with self._changed:
            return _oldest_of(self._open)

    def _run(self) -> None:
        while self._step():
            pass

    def _step(self) -> bool:
        with self._changed:
            while not (_oldest_of(self._watched) and (oldest := _oldest_of(self._open))):
                if self._is_stopping:
                    return False
                self._changed.wait()
        if self._in_order:
            oldest.advance(_SLICE_SECONDS)
        elif not oldest.advance(_MESSAGE_SLICE_SECONDS):
            self._sweep()
        return True

    def _sweep(self) -> None:
        with self._changed:
            self._open = deque(each for each in self._open if not each.has_ended)
            self._watched = deque(each for each in self._watched if not each.has_ended)
            candidates = list(self._open)
        for operation in candidates:
            operation.advance(0)
