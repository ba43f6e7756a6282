"""Tells apart the parts of PyTorch that call a process group, whose needs differ.

Nothing but the stack shows who calls: C++ and Python use the same methods and arguments.
"""

from __future__ import annotations

import sys
from types import FrameType

import torch

# A function such as dist.all_reduce, its wrappers, and its caller.
_FRAMES = 4
_HAS_OLD_JOIN = torch.__version__ < "2.14"
_OUR_WRAPPERS = ("weir.torch.", "torch._compile", "torch._dynamo.")


class Caller:
    def __init__(self) -> None:
        self._modules: list[str] = []
        frame: FrameType | None = sys._getframe()
        while frame and len(self._modules) < _FRAMES:
            module = frame.f_globals.get("__name__", "")
            if not module.startswith(_OUR_WRAPPERS):
                self._modules.append(module)
            frame = frame.f_back

    @property
    def may_be_native(self) -> bool:
        """Whether PyTorch's C++ may be the caller, and so hold the returned Work."""
        return self._modules[:1] != ["torch.distributed.distributed_c10d"]

    @property
    def needs_native_result(self) -> bool:
        """Join passes its work to DDP's C++, which can use a Python one only from a backend."""
        return _HAS_OLD_JOIN and "torch.distributed.algorithms.join" in self._modules

    @property
    def needs_ended_work(self) -> bool:
        """PowerSGD starts collectives both in the backward pass and in futures' callbacks.

        Ranks agree on their order only if those callbacks run at once, as they do under NCCL.
        """
        return "torch.distributed.algorithms.ddp_comm_hooks.powerSGD_hook" in self._modules
