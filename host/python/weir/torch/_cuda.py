"""Stages CUDA tensors through pinned host memory, without holding up the caller or its stream.

A new thread's current device is 0, and most calls of CUDA would make a context there. So every use
of a stream or an event selects the tensors' own device first.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from typing import Any

import torch
from torch import Tensor

from .. import Request


class CopyStream:
    """The stream on which one device's tensors are copied, in both directions."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._stream = torch.cuda.Stream(device)

    @contextlib.contextmanager
    def selected(self) -> Iterator[None]:
        with torch.cuda.device(self.device), torch.cuda.stream(self._stream):
            yield

    def follow_caller(self, tensors: Sequence[Tensor]) -> None:
        """Makes later copies wait for the caller's kernels, which may still use these tensors."""
        self._stream.wait_stream(torch.cuda.current_stream(self.device))
        for tensor in tensors:
            tensor.record_stream(self._stream)

    def mark(self) -> Callable[[], None]:
        """Returns what waits, on any thread, for the copies so far."""
        with self.selected():
            event = torch.cuda.Event(blocking=True)
            event.record()

        def wait() -> None:
            with self.selected():
                event.synchronize()

        return wait


@functools.cache
def copy_stream(device: torch.device) -> CopyStream:
    return CopyStream(device)


class _LateRequests:
    """Requests that another thread has yet to start."""

    def __init__(self, started: futures.Future[list[Request]]) -> None:
        self._started = started

    def test(self, wait: float = 0) -> bool:
        is_started = futures.wait([self._started], wait).done
        return bool(is_started) and all(request.test(wait) for request in self._started.result())

    def source(self) -> int:
        return self._started.result()[0].source()


class Starter:
    """Starts a communicator's calls in order, each once its inputs have reached host memory."""

    def __init__(self) -> None:
        self._thread = futures.ThreadPoolExecutor(1, "weir-cuda")  # started on first use
        self._latest: futures.Future[list[Request]] | None = None

    def start(self, steps: Sequence[Callable[[], Request]], stream: CopyStream | None) -> list[Any]:
        if stream is None:
            # Only libweir orders calls that use host tensors in place, so those are never queued.
            if self._latest is not None:
                futures.wait([self._latest])
            return [step() for step in steps]
        wait_for_inputs = stream.mark()

        def run() -> list[Request]:
            wait_for_inputs()
            return [step() for step in steps]

        self._latest = self._thread.submit(run)
        return [_LateRequests(self._latest)]

    def stop(self) -> None:
        self._thread.shutdown(wait=False)
