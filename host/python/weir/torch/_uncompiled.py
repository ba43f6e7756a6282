"""Keeps torch.compile out of the backend, which it would trace like a model's code."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import torch

Class = TypeVar("Class", bound=type)


def uncompiled(cls: Class) -> Class:
    if hasattr(torch, "_disable_dynamo"):
        for name, method in list(vars(cls).items()):
            if inspect.isfunction(method):
                setattr(cls, name, _guarded(method))
    return cls


def _guarded(method: Callable[..., Any]) -> Callable[..., Any]:
    disabled = torch._disable_dynamo(method)

    @functools.wraps(method)
    def call(*arguments: Any, **keywords: Any) -> Any:
        # The first call of `disabled` imports the compiler, which takes seconds.
        return (disabled if "torch._dynamo" in sys.modules else method)(*arguments, **keywords)

    return call
