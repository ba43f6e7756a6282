"""Agrees on a job's name through PyTorch's store.

The store may still hold the keys of an attempt that died at any point, so a rank believes only an
answer that quotes its own fresh question, and rank 0 only a reply that quotes the fresh name.
"""

from __future__ import annotations

import secrets
import time
from collections.abc import Iterator
from typing import Any

from .. import Error, Status

_LONGEST_PAUSE_SECONDS = 0.05


def agree_on_job(store: Any, rank: int, size: int, timeout: float) -> str:
    return _lead(store, size, timeout) if rank == 0 else _follow(store, rank, timeout)


def _lead(store: Any, size: int, timeout: float) -> str:
    job = f"torch-{secrets.token_hex(8)}"
    missing = dict.fromkeys(range(1, size), "")  # the question last answered for each
    for _ in _attempts(timeout):
        for rank, answered in list(missing.items()):
            question = _peek(store, f"weir/from/{rank}")
            if question == job:
                del missing[rank]
            elif question != answered:
                store.set(f"weir/to/{rank}", f"{question} {job}")
                missing[rank] = question
        if not missing:
            return job
    ranks = ", ".join(map(str, missing))
    raise Error(f"rank {ranks} never joined the group within {timeout:g} s", Status.TIMEOUT)


def _follow(store: Any, rank: int, timeout: float) -> str:
    question = secrets.token_hex(8)
    store.set(f"weir/from/{rank}", question)
    for _ in _attempts(timeout):
        quoted, _space, job = _peek(store, f"weir/to/{rank}").partition(" ")
        if quoted == question:
            store.set(f"weir/from/{rank}", job)
            return job
    raise Error(f"rank 0 never joined the group within {timeout:g} s", Status.TIMEOUT)


def _peek(store: Any, key: str) -> str:
    """The key's value, or "-". `get` would wait for a missing key, deaf to Ctrl-C."""
    return bytes(store.compare_set(key, "", "-")).decode()


def _attempts(timeout: float) -> Iterator[None]:
    start = time.monotonic()
    while (waited := time.monotonic() - start) < timeout:
        yield
        time.sleep(min(waited / 4, _LONGEST_PAUSE_SECONDS))
