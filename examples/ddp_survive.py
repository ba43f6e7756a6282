"""Trains with DistributedDataParallel, and goes on with the other ranks when one dies.

Example:
    weir run -n 4 --keep-going -- /usr/bin/python3 examples/ddp_survive.py --kill 2 --at-step 100

Each step's batch is shared among the ranks that are left, so the losses do not show a death.
"""

from __future__ import annotations

import argparse
import os
import signal
import time
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

import weir.torch

BATCH, WIDTH = 240, 64


class Trainer:
    def __init__(self) -> None:
        torch.manual_seed(0)
        self.teacher = nn.Linear(WIDTH, 1).requires_grad_(False)
        self.network = nn.Sequential(nn.Linear(WIDTH, 256), nn.Tanh(), nn.Linear(256, 1))
        self.optimizer = torch.optim.SGD(self.network.parameters(), 0.01, momentum=0.9)
        self.step = 0
        self.last_step_ended = time.monotonic()

    def catch_up(self) -> None:
        """A failed step may have finished on some ranks. All take the state of the furthest."""
        steps = [0] * dist.get_world_size()
        dist.all_gather_object(steps, self.step)
        state: list[Any] = [self.step, self.network.state_dict(), self.optimizer.state_dict()]
        dist.broadcast_object_list(state, src=steps.index(max(steps)))
        self.step = state[0]
        self.network.load_state_dict(state[1])
        self.optimizer.load_state_dict(state[2])

    def take_step(self, model: nn.Module) -> Tensor:
        """Returns the loss on the whole batch, as the step leaves it."""
        batch = torch.randn(BATCH, WIDTH, generator=torch.Generator().manual_seed(self.step))
        mine = batch[dist.get_rank() :: dist.get_world_size()]
        errors = (model(mine) - self.teacher(mine)).square()
        self.optimizer.zero_grad()
        # DDP averages over the ranks, whose shares of the batch may differ.
        (errors.sum() * dist.get_world_size() / BATCH).backward()
        self.optimizer.step()
        self.step += 1
        with torch.no_grad():
            return nn.functional.mse_loss(self.network(batch), self.teacher(batch))

    def train(self, arguments: argparse.Namespace) -> None:
        self.catch_up()
        model, first = nn.parallel.DistributedDataParallel(self.network), self.step
        while self.step < arguments.steps:
            if int(os.environ["RANK"]) in arguments.kill and self.step >= arguments.at_step:
                os.kill(os.getpid(), signal.SIGKILL)
            loss = self.take_step(model)
            before, self.last_step_ended = self.last_step_ended, time.monotonic()
            if first > 0 and self.step == first + 1:
                say(f"went on: {1000 * (self.last_step_ended - before):.0f} ms between two steps")
            if self.step % arguments.log_every == 0:
                say(f"step {self.step} on {dist.get_world_size()} ranks: loss {loss:.6f}")
        dist.barrier()


def say(text: str) -> None:
    if dist.get_rank() == 0:
        print(text, flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--log-every", type=int, default=50, metavar="STEPS")
    parser.add_argument(
        "--kill", type=int, nargs="*", default=[], metavar="RANK", help="ranks that kill themselves"
    )
    parser.add_argument("--at-step", type=int, default=100, metavar="STEP")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    dist.init_process_group("weir")
    trainer = Trainer()
    while True:
        try:
            trainer.train(arguments)
            break
        except RuntimeError as error:
            cause = error.args[0].splitlines()[0]
            ranks = dist.get_world_size()
            survivors = weir.torch.shrink()
            if len(survivors) == ranks:
                raise  # nobody is gone, so the error is the program's own
            say(f"{cause}\nranks {survivors} are left")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
