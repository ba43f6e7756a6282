"""A rank's handle on its job."""

from __future__ import annotations

import ctypes
import os
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Literal, overload

from . import _arguments, _memory
from ._arguments import Array
from ._handle import SLICE_MS, Handle, Pending
from ._library import REPRODUCIBLE, Config, Error, Options, library


class Request:
    """A collective in flight. Leave its arrays alone until it has ended."""

    def __init__(self, communicator: Communicator, pending: Pending) -> None:
        self._communicator = communicator  # keeps it open
        self._pending = pending

    def test(self) -> bool:
        """Whether the collective has finished. Raises `weir.Error` if it has failed."""
        return self._poll(0)

    def wait(self) -> None:
        """Waits for the collective. Raises `weir.Error` if it fails."""
        while not self._poll(SLICE_MS):
            pass

    def _poll(self, wait_ms: int) -> bool:
        ended = self._pending.poll(wait_ms)
        if error := self._pending.error:
            raise Error(str(error), error.status)
        return ended


class Communicator:
    """Joins a job, and waits for all its ranks.

    What is left out comes from the environment, as `weir run` sets it. `timeout` is in seconds,
    and holds for joining and for each collective.
    """

    def __init__(
        self,
        *,
        rank: int | None = None,
        size: int | None = None,
        job: str | None = None,
        tenant: str | None = None,
        dir: str | os.PathLike[str] | None = None,
        host: str | None = None,
        timeout: float | None = None,
    ) -> None:
        if (rank is None) != (size is None):
            raise Error("give both `rank` and `size`, or neither")
        if rank is not None and size is not None and not 0 <= rank < size < 2**31:
            raise Error(f"rank {rank} of {size} is impossible: ranks are counted from 0")
        texts = [_arguments.c_text(text) for text in (job, tenant, dir, host)]
        timeout_ms = _arguments.milliseconds(timeout)
        self._handle = Handle(
            Config(ctypes.sizeof(Config), rank or 0, size or 0, *texts, timeout_ms)
        )
        weakref.finalize(self, self._handle.close)
        try:
            self._handle.wait_until_ready()
        except BaseException:
            self.close()
            raise

    @property
    def rank(self) -> int:
        return self._handle.rank

    @property
    def size(self) -> int:
        return self._handle.size

    def empty(self, shape: int | Sequence[int], dtype: Any = "float32") -> Array:
        """An array that the agent reads and writes in place. It may outlive the communicator."""
        return _memory.empty(shape, dtype)

    @overload
    def allreduce(
        self,
        x: Array,
        op: str = ...,
        *,
        out: Array | None = ...,
        dtype: Any = ...,
        reproducible: bool = ...,
        timeout: float | None = ...,
        async_op: Literal[False] = ...,
    ) -> None:
        ...

    @overload
    def allreduce(
        self,
        x: Array,
        op: str = ...,
        *,
        out: Array | None = ...,
        dtype: Any = ...,
        reproducible: bool = ...,
        timeout: float | None = ...,
        async_op: Literal[True],
    ) -> Request:
        ...

    def allreduce(
        self,
        x: Array,
        op: str = "sum",
        *,
        out: Array | None = None,
        dtype: Any = None,
        reproducible: bool = False,
        timeout: float | None = None,
        async_op: bool = False,
    ) -> Request | None:
        """Combines `x` over all ranks, in place or into `out`.

        `op` is sum, avg, prod, min, max, and, or or xor. For bfloat16, pass a uint16 array with
        `dtype="bfloat16"`.
        """
        out = x if out is None else out
        _arguments.check_array(x, written=False)
        _arguments.check_array(out, written=True)
        _arguments.check_alike(x, out)
        flags = REPRODUCIBLE if reproducible else 0
        options = Options(ctypes.sizeof(Options), flags, _arguments.milliseconds(timeout))
        return self._call(
            async_op,
            library().weir_iallreduce,
            (x, out),
            x.ctypes.data,
            out.ctypes.data,
            x.size,
            _arguments.type_code(x, dtype),
            _arguments.op_code(op),
            ctypes.byref(options),
        )

    def _call(
        self, async_op: bool, function: Callable[..., int], arrays: object, *arguments: object
    ) -> Request | None:
        try:
            request = Request(self, self._handle.start(function, arrays, *arguments))
            if async_op:
                return request
            request.wait()
        except Error:
            raise
        except BaseException:
            # After Ctrl-C the caller has its arrays back, so nothing may write to them any more.
            self.abort()
            raise
        return None

    def abort(self) -> None:
        """Fails all unfinished collectives on every rank. It needs no peer."""
        self._handle.abort()

    def close(self) -> None:
        """Leaves the job. With collectives still in flight it aborts."""
        self._handle.close()

    def __enter__(self) -> Communicator:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
