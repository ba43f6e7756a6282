"""Joining a job, making groups of its ranks, shrinking it, and leaving."""

from __future__ import annotations

import ctypes
import os
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from . import _memory
from ._arguments import Array, c_text, milliseconds, whole_number, whole_numbers
from ._collectives import Collectives
from ._handle import Handle
from ._library import Config, Error, check, library

_INT32_STOP = 2**31


def find_host(rank: int) -> str:
    """The host that the environment gives this rank of the launcher's job.

    Pass it as `host` to a communicator in which the process has another rank.
    """
    host = ctypes.c_char_p()
    check(library().weir_find_host(whole_number("rank", rank, 0, _INT32_STOP), ctypes.byref(host)))
    return os.fsdecode(host.value or b"")


class Communicator(Collectives):
    """Joins a job, and waits for all its ranks.

    Omitted settings come from the environment, as `weir run` sets it. `timeout` is in seconds,
    and holds for joining and for each collective. `aggregators` is where chunks are combined:
    auto, switch, sharded or server. `stages` is whether hosts and racks add their own ranks first:
    auto, flat or staged.
    """

    # Set if `shrink` made this communicator: the old rank of each of its ranks, and the least
    # `finished` that any of them had there.
    survivors: list[int] | None = None
    finished_by_all: int | None = None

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
        aggregators: str | None = None,
        stages: str | None = None,
    ) -> None:
        if (rank is None) != (size is None):
            raise Error("give both `rank` and `size`, or neither")
        if size is not None:
            size = whole_number("size", size, 1, _INT32_STOP)
            rank = whole_number("rank", rank, 0, size)
        texts = [c_text(text) for text in (job, tenant, dir, host)]
        settings = (*texts, milliseconds(timeout), c_text(aggregators), c_text(stages))
        config = Config(ctypes.sizeof(Config), rank or 0, size or 0, *settings)
        self._join(Handle(library().weir_comm_icreate, ctypes.byref(config)))

    def _join(self, handle: Handle) -> None:
        self._handle = handle
        self._checked_sums = {}
        weakref.finalize(self, handle.close)
        try:
            handle.wait_until_ready(self._while_joining)
        except BaseException:
            self.close()
            raise

    def _while_joining(self) -> None:
        """A subclass may raise here, if it knows that a rank will never come."""

    def empty(self, shape: int | Sequence[int], dtype: Any = "float32") -> Array:
        """An array that the agent reads and writes in place. It may outlive the communicator."""
        return _memory.empty(shape, dtype)

    def group(self, ranks: Iterable[int]) -> Communicator:
        """A communicator of these ranks, numbered in this order. Only they call it.

        Groups may overlap, take their settings from this communicator, and may outlive it.
        """
        group = Communicator.__new__(Communicator)
        group._join(self._handle.group(whole_numbers("`ranks`", ranks, self.size)))
        return group

    def split(self, color: int | None, key: int = 0) -> Communicator | None:
        """A collective: ranks of one color form a group, ordered by `key` and then by rank.

        A color that is negative or None gets None.
        """
        color = whole_number("color", -1 if color is None else color, -_INT32_STOP, _INT32_STOP)
        key = whole_number("key", key, -_INT32_STOP, _INT32_STOP)
        # These are weir_comm_split's two steps; Ctrl-C could not interrupt that call.
        choices = np.empty((self.size, 2), np.int32)
        self.allgather(choices, np.array([color, key], np.int32))
        if color < 0:
            return None
        members = [rank for rank in range(self.size) if choices[rank, 0] == color]
        return self.group(sorted(members, key=lambda rank: int(choices[rank, 1])))

    @property
    def finished(self) -> int:
        """How many collectives, counted from the first, have finished on this rank."""
        return self._handle.finished()

    def shrink(self, absent: Iterable[int] = ()) -> Communicator:
        """After an error, all ranks that live on call this, and get a communicator of themselves.

        They keep their order, and agree on who is left even if more ranks die meanwhile. It waits
        for each living rank until the timeout, but not for `absent` or those that a timeout named.
        """
        shrunk = Communicator.__new__(Communicator)
        shrunk._join(self._handle.shrink(whole_numbers("`absent`", absent, self.size)))
        shrunk.survivors, shrunk.finished_by_all = shrunk._handle.survivors()
        return shrunk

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
