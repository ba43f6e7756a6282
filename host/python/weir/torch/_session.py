"""The lifetime of a process group's communicator and threads."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from typing import Any

from .. import Communicator, Request
from ._caller import Caller
from ._finisher import Finisher
from ._operation import Operation
from ._overlap import Overlaps
from ._tensors import Buffers
from ._work import NativeHolds, Work, native_work

# How long `close` waits for unfinished work. It is bounded, since the peers may never call.
_GRACE_SECONDS = 5


class Session:
    """Holds no reference to its process group: PyTorch 1.13 destroys a group by dropping it."""

    def __init__(self, comm: Communicator) -> None:
        self._comm = comm
        self._pid = os.getpid()
        self._collectives = Finisher(in_order=True)
        self._messages = Finisher(in_order=False)
        self._batch: list[Operation] | None = None
        self._overlaps = Overlaps([self._collectives, self._messages])
        self._native_holds = NativeHolds()
        self.has_failed = False

    def buffers(self) -> Buffers:
        return Buffers(self._overlaps)

    def _note_end(self, operation: Operation) -> None:
        self._overlaps.copying.discard(operation)
        operation.buffers.uses, operation.buffers.delivers_after = [], []
        if operation.error:
            self.has_failed = True

    def collective(self, buffers: Buffers, *requests: Request) -> Any:
        return self._track(self._collectives, requests, buffers)

    def message(self, buffers: Buffers, request: Request) -> Any:
        return self._track(self._messages, [request], buffers)

    def start_batch(self) -> None:
        self._batch = []

    def end_batch(self) -> Any:
        """One work for everything since `start_batch`."""
        batch, self._batch = self._batch or [], None
        return self._track(self._messages, batch, self.buffers())

    def _track(
        self, finisher: Finisher, parts: Sequence[Request | Operation], buffers: Buffers
    ) -> Any:
        operation = Operation([*buffers.delivers_after, *parts], buffers, self._note_end)
        if buffers.has_copies:
            self._overlaps.copying.add(operation)
        if self._batch is not None:
            self._batch.append(operation)
        finisher.add(operation)
        caller, work = Caller(), Work(operation, finisher)
        if caller.needs_native_result:
            return native_work(work)
        if caller.needs_ended_work:
            work.wait()
        if caller.may_be_native:
            self._native_holds.add(work)
        return work

    def close(self) -> None:
        # A forked child has none of the threads, and their locks may be held for good.
        if os.getpid() != self._pid:
            return
        deadline = time.monotonic() + _GRACE_SECONDS
        try:
            self._collectives.flush(deadline)
            self._messages.flush(deadline)
        finally:
            self._comm.close()
            self._collectives.stop()
            self._messages.stop()
