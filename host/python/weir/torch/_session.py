"""A group's communicator, and the operations that are open on it."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from torch import Tensor

from .. import Communicator, Error, Request, Status
from ._caller import Caller
from ._cuda import Starter
from ._finisher import Finisher
from ._operation import Operation, Part
from ._options import timeout_of
from ._overlap import Overlaps
from ._profiler import begin_event
from ._tensors import Buffers, type_name
from ._work import NativeHolds, Work, native_work

# How long `flush` waits for unfinished work. It is bounded, since the peers may never call.
_GRACE_SECONDS = 5


class Call(Buffers):
    """An operation that is being put together: its buffers, and its calls of the communicator."""

    def __init__(self, session: Session, finisher: Finisher, name: str, opts: Any) -> None:
        super().__init__(session.overlaps)
        self.name, self.finisher = name, finisher
        self.steps: list[Callable[[], Request]] = []
        self._session = session
        self._timeout = timeout_of(opts, session.timeout)

    def add(
        self, method: Callable[..., Request], like: Tensor | None, *arguments: Any, **keywords: Any
    ) -> Call:
        """`like` has the type of the elements."""
        if like is not None:
            keywords["dtype"] = type_name(like)
        step = partial(method, *arguments, timeout=self._timeout, async_op=True, **keywords)
        self.steps.append(step)
        return self

    def start(self) -> Any:
        return self._session.start(self)


class Session:
    """Holds no reference to its process group: PyTorch 1.13 destroys a group by dropping it."""

    def __init__(self, comm: Communicator, host: str, timeout: timedelta) -> None:
        self.comm, self.host, self.timeout = comm, host, timeout
        self.collectives_called = 0
        self._pid = os.getpid()
        self._collectives = Finisher(in_order=True)
        self._messages = Finisher(in_order=False)
        self.overlaps = Overlaps([self._collectives, self._messages])
        self._starter = Starter()
        self._batch: list[Operation] | None = None
        self._native_holds = NativeHolds()
        self._has_failed = False

    def collective(self, name: str, opts: Any = None) -> Call:
        self.collectives_called += 1
        return Call(self, self._collectives, name, opts)

    def message(self, name: str) -> Call:
        return Call(self, self._messages, name, None)

    def start_batch(self) -> None:
        self._batch = []

    def end_batch(self) -> Any:
        """One work for everything since `start_batch`."""
        batch, self._batch = self._batch or [], None
        return self.start(self.message("coalesced"), batch)

    def start(self, call: Call, earlier: Sequence[Part] = ()) -> Any:
        event = begin_event(call.name, call.uses)
        parts = [*call.delivers_after, *earlier, *self._starter.start(call.steps, call.stream)]
        operation = Operation(parts, call, self._note_end, event)
        if call.has_copies:
            self.overlaps.copying.add(operation)
        if self._batch is not None:
            self._batch.append(operation)
        call.finisher.add(operation)
        # A GPU should get its result, and the profiler the end time, even if nobody waits yet.
        if call.stream or event:
            call.finisher.watch(operation)
        return self._hand_out(Work(operation, call.finisher))

    def _hand_out(self, work: Work) -> Any:
        caller = Caller()
        if caller.needs_native_result:
            return native_work(work)
        if caller.needs_ended_work:
            work.wait()
        if caller.may_be_native:
            self._native_holds.add(work)
        return work

    def _note_end(self, operation: Operation) -> None:
        self.overlaps.copying.discard(operation)
        self._has_failed |= operation.error is not None

    def check_members(self, ranks: list[int]) -> None:
        """Raises if a new group of these ranks would wait for one that has died or left.

        A program that has been told of a failure may be making a group of the survivors.
        """
        try:
            self.comm._handle.check(ranks)
        except Error as error:
            if error.status in (Status.PEER, Status.ABORTED) and not self._has_failed:
                raise

    def shrink(self, absent: Iterable[int] = ()) -> Session:
        return Session(self.comm.shrink(absent), self.host, self.timeout)

    def flush(self) -> None:
        deadline = time.monotonic() + _GRACE_SECONDS
        self._collectives.flush(deadline)
        self._messages.flush(deadline)

    def close(self) -> None:
        # A forked child has none of the threads, and their locks may be held for good.
        if os.getpid() != self._pid:
            return
        try:
            self.flush()
        finally:
            self.comm.close()
            self._starter.stop()
            self._collectives.stop()
            self._messages.stop()
