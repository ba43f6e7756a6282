"""What the ranks of the PyTorch tests share."""

import os

import torch
import torch.distributed as dist

from weir.torch._backend import HAS_PYTHON_BACKENDS  # noqa: F401

RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
IS_VERSION_2 = torch.__version__ >= "2"
CHECKS = []


def say(text):
    """One write, so that the ranks' lines do not mix."""
    os.write(1, f"{text}\n".encode())


def failure(call, *arguments):
    try:
        call(*arguments)
    except RuntimeError as error:
        return str(error)
    raise AssertionError("it succeeded")


def check(function):
    CHECKS.append(function)
    return function


def run_checks():
    """Many in one launch, because importing PyTorch takes longer than any of them."""
    dist.init_process_group("weir")
    for function in CHECKS:
        function()
        dist.barrier()
    dist.destroy_process_group()
    say("ok")
