"""The lifetime of a C communicator, its requests, and the arrays that they use."""

from __future__ import annotations

import ctypes
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from ._library import Error, Status, check, library

# Calls wait in slices this long, so that Python can handle Ctrl-C between them.
SLICE_MS = 100

_CALLS_BETWEEN_SWEEPS = 16


class Pending:
    """One C request. It keeps its arrays alive until the library has finished with them."""

    def __init__(self, arrays: object) -> None:
        self.pointer = ctypes.c_void_p()
        self.error: Error | None = None
        self._arrays = arrays
        self._lock = threading.Lock()

    def poll(self, wait_ms: int) -> bool:
        """Whether it has ended. If so, the C request is freed, and `error` has the outcome."""
        if not self._lock.acquire(timeout=wait_ms / 1000):
            return False
        try:
            return not self.pointer or self._poll(wait_ms)
        finally:
            self._lock.release()

    def _poll(self, wait_ms: int) -> bool:
        done = ctypes.c_int()
        try:
            check(library().weir_test_for(self.pointer, wait_ms, done))
            if not done:
                return False
            pointer, self.pointer = self.pointer, ctypes.c_void_p()
            check(library().weir_wait(pointer))
        except Error as error:
            self.pointer, self.error = ctypes.c_void_p(), error
        self._arrays = None
        return True


class Handle:
    """A C communicator that any thread may use or close."""

    def __init__(self, function: Callable[..., int], *arguments: object) -> None:
        """`function` gives the communicator through its last argument. It may still be joining."""
        self._pointer = ctypes.c_void_p()
        self._lock = threading.RLock()
        # In order of starting. Callers may drop a request, so it is kept here until it ends.
        self._pending: deque[Pending] = deque()
        self._calls_until_sweep = _CALLS_BETWEEN_SWEEPS
        self._interrupted_arrays: object = None
        check(function(*arguments, ctypes.byref(self._pointer)))
        self.rank: int = library().weir_comm_rank(self._pointer)
        self.size: int = library().weir_comm_size(self._pointer)

    def wait_until_ready(self, between_slices: Callable[[], None]) -> None:
        ready = ctypes.c_int()
        while True:
            check(library().weir_comm_ready(self._pointer, SLICE_MS, ctypes.byref(ready)))
            if ready:
                return
            between_slices()

    def check(self, ranks: list[int]) -> None:
        """Raises if the communicator has failed, or if one of these ranks has left it."""
        with self._lock:
            self._check_open()
            listed = (ctypes.c_int32 * len(ranks))(*ranks)
            check(library().weir_comm_check(self._pointer, listed, len(ranks)))

    def group(self, ranks: list[int]) -> Handle:
        with self._lock:
            self._check_open()
            listed = (ctypes.c_int32 * len(ranks))(*ranks)
            return Handle(library().weir_comm_igroup, self._pointer, listed, len(ranks))

    def shrink(self, absent: list[int]) -> Handle:
        listed = (ctypes.c_int32 * len(absent))(*absent)

        def run(output: Any) -> int:
            status = 0
            while not (status or output._obj):
                with self._lock:
                    self._check_open()
                    status = library().weir_comm_shrink_for(
                        self._pointer, listed, len(absent), SLICE_MS, output
                    )
                time.sleep(0)  # lets in a thread that wants to abort
            return status

        return Handle(run)

    def survivors(self) -> tuple[list[int], int]:
        """For a handle that `shrink` made: the old ranks, and the collectives that all finished."""
        ranks, finished = (ctypes.c_int32 * self.size)(), ctypes.c_uint64()
        check(library().weir_comm_survivors(self._pointer, ranks, ctypes.byref(finished)))
        return list(ranks), finished.value

    def finished(self) -> int:
        with self._lock:
            self._check_open()
            return int(library().weir_comm_finished(self._pointer))

    def start(self, function: Callable[..., int], arrays: object, *arguments: object) -> Pending:
        pending = Pending(arrays)
        with self._lock:
            self._check_open()
            self._forget_ended()
            self._pending.append(pending)
            check(function(self._pointer, *arguments, pending.pointer))
        return pending

    def run(self, function: Callable[..., int], arrays: object, *arguments: object) -> None:
        """Like `start`, and waits. On return the library has finished with the arrays."""
        request, done, weir = ctypes.c_void_p(), ctypes.c_int(), library()
        try:
            with self._lock:
                if self._pending or not self._pointer:
                    self._check_open()
                    self._forget_ended()
                status = function(self._pointer, *arguments, request)
            while not (status or done):
                status = weir.weir_test_for(request, SLICE_MS, done)
        except BaseException:
            # After Ctrl-C the caller has its arrays back, so nothing may write to them any more.
            # They are kept first, in case another interrupts the abort.
            self._interrupted_arrays = arrays
            self.abort()
            if request:
                weir.weir_wait(request)
            raise
        if status := status or weir.weir_wait(request):
            check(status)

    def _check_open(self) -> None:
        if not self._pointer:
            raise Error("the communicator is closed", Status.ABORTED)

    def _forget_ended(self) -> None:
        while self._pending and self._pending[0].poll(0):
            self._pending.popleft()
        # A message can stay at the front indefinitely while later requests end, so sweep them all
        # now and then.
        self._calls_until_sweep -= 1
        if self._calls_until_sweep <= 0:
            self._pending = deque(pending for pending in self._pending if not pending.poll(0))
            self._calls_until_sweep = max(_CALLS_BETWEEN_SWEEPS, len(self._pending))

    def abort(self) -> None:
        with self._lock:
            if self._pointer:
                check(library().weir_comm_abort(self._pointer))

    def close(self) -> None:
        with self._lock:
            pointer, self._pointer = self._pointer, ctypes.c_void_p()
            library().weir_comm_destroy(pointer)
            while self._pending:
                self._pending.pop().poll(0)
