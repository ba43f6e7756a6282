"""Shows each operation in torch.profiler, as "weir:all_reduce" and so on."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence

import torch
from torch import autograd

from ._overlap import Use


def begin_event(name: str, uses: Sequence[Use]) -> Callable[[], None] | None:
    """Returns what ends the event, on any thread; None while this thread is not profiled."""
    if not autograd._profiler_enabled():
        return None
    inputs = [use.tensor for use in uses if use.is_read] or [use.tensor for use in uses]
    record = autograd._record_function_with_args_enter(f"weir:{name}", *inputs)
    ended = torch.futures.Future()
    torch.ops.profiler._call_end_callbacks_on_jit_fut(record, ended)

    # Only an event that ends on another thread counts as asynchronous. Any other would be taken
    # for the parent of all that its caller did meanwhile.
    def end() -> None:
        thread = threading.Thread(target=ended.set_result, args=[None])
        thread.start()
        thread.join()

    return end
