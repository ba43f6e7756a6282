"""A communication hook that lets the network lose some of DDP's gradients."""

# No postponed annotations here: DDP compares a hook's annotations with the real classes.
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from .. import Error
from .._arguments import fraction, missing_code
from ._backend import backend_of
from ._calls import Calls


def tolerant_hook(tolerance: float, *, missing: str = "rescale") -> Callable[[Any, Any], Any]:
    """A hook that averages each gradient bucket with this tolerance. All else stays exact.

        model.register_comm_hook(None, weir.torch.tolerant_hook(0.005))

    As with PyTorch's own hooks, the state is the model's process group, or None for the default.
    """
    tolerance = fraction(tolerance)
    missing_code(missing)

    def weir_tolerant_hook(
        group: Any, bucket: dist.GradBucket
    ) -> torch.futures.Future[torch.Tensor]:
        gradients = bucket.buffer()
        work = _backend(group, gradients.device)._average_gradients(gradients, tolerance, missing)
        return work.get_future().then(lambda future: future.value()[0])

    return weir_tolerant_hook


def _backend(state: Any, device: torch.device) -> Calls:
    backend = backend_of(dist.group.WORLD if state is None else state, device)
    if backend is None:
        raise Error(
            "tolerant_hook needs a process group of the weir backend; give the model's as the "
            "first argument of register_comm_hook, or None if it is the default group"
        )
    return backend
