"""Fills three gaps in what PyTorch 2.14 does for a backend that is written in Python."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from ._backend import BackendWeir, backend_of
from ._work import unwrap


@functools.cache
def patch_pytorch() -> None:
    for name in "is_completed is_success exception result source_rank _source_rank".split():
        _wrap(dist.Work, name, functools.partial(_ask_wrapped_work, name))
    _wrap(DistributedDataParallel, "_get_ddp_logging_data", _name_backend)
    _wrap(dist.distributed_c10d, "_create_shrunk_process_group", _retype_backend)


def _wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """`wrapper` gets the original function, and then its arguments."""
    original = getattr(owner, name)
    setattr(owner, name, functools.wraps(original)(lambda *given: wrapper(original, *given)))


def _ask_wrapped_work(name: str, original: Callable[..., Any], work: Any) -> Any:
    """PyTorch's wrapper passes on only `wait` and `get_future`, so it would never complete."""
    inner = unwrap(work)
    return getattr(inner, name)() if inner else original(work)


def _name_backend(original: Callable[..., Any], model: Any) -> Any:
    """DDP's logs would call the backend "custom"."""
    uses_weir = backend_of(model.process_group, model.device)
    return original(model) | ({"backend_name": "weir"} if uses_weir else {})


def _retype_backend(original: Callable[..., Any], backend: Any, *rest: Any) -> Any:
    """A shrunk group takes its backend for Gloo or NCCL, on which DDP's C++ would crash."""
    group, custom = original(backend, *rest), dist.ProcessGroup.BackendType.CUSTOM
    if isinstance(backend, BackendWeir):
        for device in ("cpu", "cuda"):
            group._register_backend(torch.device(device), custom, backend)
        group._set_default_backend(custom)
    return group
