"""Reads the arguments of a process group's calls, in each of the forms that PyTorch allows."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from .. import Error
from ._tensors import elements, op_name

_KINDS = {int(kind): str(name) for name, kind in dist.ReduceOp.RedOpType.__members__.items()}


def only(items: Any) -> Any:
    """The one item of a list. PyTorch passes an item for each device, and Weir takes one."""
    if isinstance(items, Tensor):
        return items
    if len(items) != 1:
        raise Error(f"Weir takes one tensor for each rank, not {len(items)}")
    return items[0]


def one_for_each_rank(tensors: Sequence[Any], ranks: int, like: Tensor | None = None) -> Any:
    listed = tensors if tensors and isinstance(tensors[0], Tensor) else only(tensors)
    if len(listed) != ranks:
        raise Error(f"the list has {len(listed)} tensors, but the group has {ranks} ranks")
    if like is not None and any(tensor.numel() != like.numel() for tensor in listed):
        sizes = [tensor.numel() for tensor in listed]
        raise Error(f"each tensor in the list needs {like.numel()} elements, but they have {sizes}")
    return listed


def is_even(blocks: Sequence[Tensor], own: Tensor, rank: int) -> bool:
    """Whether all ranks' blocks have one size. `own` stands for this rank's, and must fit it."""
    if (needed := blocks[rank].numel()) != own.numel():
        raise Error(f"the list has {needed} elements for this rank, whose tensor has {own.numel()}")
    return all(block.numel() == needed for block in blocks)


def row_counts(tensor: Tensor, rows: Sequence[int], ranks: int) -> list[int]:
    """Each rank's elements, from its share of the first dimension; by default an equal one."""
    length = len(tensor) if tensor.dim() else 1
    shares = rows or [length // ranks] * ranks
    if (len(shares), sum(shares)) != (ranks, length):
        raise Error(f"cannot split {length} rows among {ranks} ranks as {list(shares)}")
    return [elements(tensor, share * tensor.shape[1:].numel()) for share in shares]


def root_of(opts: Any) -> int:
    return opts if isinstance(opts, int) else getattr(opts, "rootRank", 0)


def timeout_of(opts: Any, default: timedelta) -> float:
    """PyTorch passes a negative value for the group's default."""
    seconds = getattr(opts, "timeout", default).total_seconds()
    return seconds if seconds > 0 else default.total_seconds()


def _op_of(opts: Any) -> Any:
    """`opts` may be just the op."""
    return dist.ReduceOp.SUM if opts is None else getattr(opts, "reduceOp", opts)


def _kind_of(op: Any) -> str:
    return _KINDS[int(getattr(op, "op", op))]


def reducing(tensor: Tensor, opts: Any) -> dict[str, Any]:
    """A communicator's keywords for reducing this tensor."""
    reproducible = torch.are_deterministic_algorithms_enabled()
    return {"op": op_name(_kind_of(_op_of(opts)), tensor), "reproducible": reproducible}


def factor_of(opts: Any) -> float | Tensor | None:
    """What PREMUL_SUM multiplies this rank's input by."""
    op = _op_of(opts)
    if _kind_of(op) != "PREMUL_SUM":
        return None
    if torch.__version__ < "2":
        raise Error("PREMUL_SUM needs PyTorch 2, since earlier releases hide its factor")
    factor = op.__getstate__()[1]
    return factor.reshape(()) if isinstance(factor, Tensor) else factor
