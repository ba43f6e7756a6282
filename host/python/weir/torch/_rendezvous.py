"""Agrees on a job's name through PyTorch's store.

The store may still hold the keys of an attempt that died at any point, so a rank accepts only an
answer that echoes its own nonce, and rank 0 only a reply that echoes the new job name.

`watch` is called during each wait, and raises if a rank will never come.
"""

from __future__ import annotations

import math
import secrets
import time
from collections.abc import Callable, Iterator
from typing import Any

from .. import Communicator, Error, Status

_MAX_PAUSE_SECONDS = 0.05
# A rank that has joined may leave at once, before this one has heard that their job has started.
_START_GRACE_SECONDS = 3

Watch = Callable[[], None]


class WatchingCommunicator(Communicator):
    def __init__(self, watch: Watch, **settings: Any) -> None:
        self._watch, self._give_up_at = watch, math.inf
        super().__init__(**settings)

    def _while_joining(self) -> None:
        try:
            self._watch()
        except Error:
            self._give_up_at = min(self._give_up_at, time.monotonic() + _START_GRACE_SECONDS)
            if time.monotonic() > self._give_up_at:
                raise


def agree_on_job(
    store: Any, rank: int, size: int, timeout: float, watch: Watch = lambda: None
) -> str:
    if rank == 0:
        return _lead(store, size, timeout, watch)
    return _follow(store, rank, timeout, watch)


def _lead(store: Any, size: int, timeout: float, watch: Watch) -> str:
    job = f"torch-{secrets.token_hex(8)}"
    missing = dict.fromkeys(range(1, size), "")  # the nonce last answered for each
    for _ in _attempts(timeout, watch):
        for rank, answered in list(missing.items()):
            nonce = _peek(store, f"weir/from/{rank}")
            if nonce == job:
                del missing[rank]
            elif nonce != answered:
                store.set(f"weir/to/{rank}", f"{nonce} {job}")
                missing[rank] = nonce
        if not missing:
            return job
    ranks = ", ".join(map(str, missing))
    raise Error(f"rank {ranks} never joined the group within {timeout:g} s", Status.TIMEOUT)


def _follow(store: Any, rank: int, timeout: float, watch: Watch) -> str:
    nonce = secrets.token_hex(8)
    store.set(f"weir/from/{rank}", nonce)
    for _ in _attempts(timeout, watch):
        echoed, _space, job = _peek(store, f"weir/to/{rank}").partition(" ")
        if echoed == nonce:
            store.set(f"weir/from/{rank}", job)
            return job
    raise Error(f"rank 0 never joined the group within {timeout:g} s", Status.TIMEOUT)


def _peek(store: Any, key: str) -> str:
    """The key's value, or "-". `get` would wait for a missing key, and ignore Ctrl-C."""
    return bytes(store.compare_set(key, "", "-")).decode()


def _attempts(timeout: float, watch: Watch) -> Iterator[None]:
    start = time.monotonic()
    while (waited := time.monotonic() - start) < timeout:
        yield
        watch()
        time.sleep(min(waited / 4, _MAX_PAUSE_SECONDS))
