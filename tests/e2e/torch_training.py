"""A rank, one of three, that checks DistributedDataParallel against plain local gradients."""

import copy
import os
import threading
import warnings
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.nn.parallel import DistributedDataParallel
from torch_rank import IS_VERSION_2, RANK, SIZE, check, failure, run_checks

# Each layer overfills the first bucket, of 1 MiB, and so has one of its own.
WIDTH = 520


class Network(nn.Module):
    def __init__(self, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.layers = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(3))
        self.register_buffer("offset", torch.randn(WIDTH))

    def forward(self, x, skipped=()):
        for index, layer in enumerate(self.layers):
            x = x if index in skipped else layer(x).tanh()
        return (x + self.offset).square().sum()


def wrap(**options):
    """Ranks start from different weights, so only DDP's broadcast makes them Network(0)'s."""
    return DistributedDataParallel(Network(RANK), **{"bucket_cap_mb": 1, **options})


def batch(rank, step):
    return torch.randn(4, WIDTH, generator=torch.Generator().manual_seed(step * SIZE + rank))


def gradients(model):
    return [weights.grad for weights in model.parameters()]


def check_gradients(model, inputs, ranks=SIZE, tolerance=1e-4):
    """`inputs` are the arguments of every forward pass on every rank."""
    reference = Network()
    (sum(reference(*arguments) for arguments in inputs) / ranks).backward()
    torch.testing.assert_close(gradients(model), gradients(reference), rtol=0, atol=tolerance)


def step_and_check(model, step, **options):
    model.zero_grad()
    model(batch(RANK, step)).backward()
    check_gradients(model, [[batch(rank, step)] for rank in range(SIZE)], **options)


def is_in_weirs_memory(tensor):
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, end = (int(address, 16) for address in line.split()[0].split("-"))
        if start <= tensor.data_ptr() < end:
            return "weir-buffers" in line


@check
def gradients_are_averaged():
    for options in ({}, {"gradient_as_bucket_view": True}, {"static_graph": True}):
        model = wrap(**options)
        for step in range(3):
            step_and_check(model, step)
    step_and_check(copy.deepcopy(wrap()), 0)


@check
def no_sync():
    model = wrap()
    with model.no_sync():
        model(batch(RANK, 0)).backward()
    check_gradients(model, [[batch(RANK, 0)]], ranks=1)
    model(batch(RANK, 1)).backward()
    check_gradients(model, [[batch(rank, step)] for rank in range(SIZE) for step in (0, 1)])


@check
def unused_parameters():
    model = wrap(find_unused_parameters=True)
    for skips in ([[0], [1], []], [[2], [2], [1, 2]]):
        model.zero_grad(set_to_none=True)
        model(batch(RANK, 0), skips[RANK]).backward()
        check_gradients(model, [[batch(rank, 0), skips[rank]] for rank in range(SIZE)])


@check
def uneven_inputs():
    model = wrap()
    with model.join(divide_by_initial_world_size=False):
        for step in range(RANK + 1):
            model.zero_grad()
            model(batch(RANK, step)).backward()
            check_gradients(model, [[batch(r, step)] for r in range(step, SIZE)], SIZE - step)


@check
def sparse_embeddings():
    def network():
        torch.manual_seed(0)
        return nn.Sequential(nn.Embedding(50, 4, sparse=True), nn.Linear(4, 1))

    model, reference = DistributedDataParallel(network()), network()
    for step in range(3):
        words = [torch.arange(step, 10 * rank + 5, rank + 1) for rank in range(SIZE)]
        for each in (model, reference):
            each.zero_grad(set_to_none=True)
        model(words[RANK]).sum().backward()
        (reference(torch.cat(words)).sum() / SIZE).backward()
        assert gradients(model)[0].is_sparse
        for got, expected in zip(gradients(model), gradients(reference)):
            torch.testing.assert_close(got.to_dense(), expected.to_dense())


@check
def hooks():
    model = wrap()
    model.register_comm_hook(None, default_hooks.fp16_compress_hook)
    step_and_check(model, 0, tolerance=0.05)
    # Its callbacks start collectives and wait for them. The gradients' rank is 12, so it is exact.
    model = wrap()
    state = powerSGD_hook.PowerSGDState(None, 4 * SIZE, start_powerSGD_iter=2)
    model.register_comm_hook(state, powerSGD_hook.powerSGD_hook)
    for step in range(3):
        step_and_check(model, step, tolerance=0.05)


@check
def communication_overlaps_the_backward_pass():
    """The pass stands still before its end until the first bucket's sum has come back."""
    model, summed, waits = wrap(), threading.Event(), []

    def note(future):
        summed.set()
        return future.value()

    def hook(state, bucket):
        return default_hooks.allreduce_hook(state, bucket).then(note)

    model.register_comm_hook(None, hook)
    step_and_check(model, 0)
    summed.clear()
    model.module.layers[0].weight.register_hook(lambda _: waits.append(summed.wait(60)))
    step_and_check(model, 1)
    assert waits == [True]


@check
def inf_from_one_rank_makes_all_skip_the_step():
    model, skipped = wrap(), []
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for step in range(5):
        optimizer.zero_grad()
        overflow = model.module.layers[1].bias[7] * (torch.inf if (RANK, step) == (1, 2) else 0)
        (model(batch(RANK, step)) + overflow).backward()
        if all(gradient.isfinite().all() for gradient in gradients(model)):
            optimizer.step()
        else:
            skipped.append(step)
            assert model.module.layers[1].bias.grad[7] == torch.inf
    assert skipped == [2]
    weights = nn.utils.parameters_to_vector(model.parameters()).detach()
    dist.all_gather_into_tensor(everyones := torch.empty(SIZE, len(weights)), weights)
    assert (everyones == weights).all() and weights.isfinite().all()


@check
def buckets_are_used_in_place_but_not_shared_with_children():
    model = wrap(gradient_as_bucket_view=True)
    for step in range(2):
        step_and_check(model, step)
        assert is_in_weirs_memory(model.module.layers[1].weight.grad)
    gradient = model.module.layers[1].weight.grad
    before = gradient.clone()
    if (child := os.fork()) == 0:
        is_same = (gradient.numpy() == before.numpy()).all()
        gradient.numpy().fill(5)
        os._exit(not is_same or "parent process" not in failure(dist.barrier))
    assert os.waitpid(child, 0)[1] == 0
    check_gradients(model, [[batch(rank, 1)] for rank in range(SIZE)])


@check
def other_backends_are_left_alone():
    model = wrap(gradient_as_bucket_view=True, process_group=dist.new_group(backend="gloo"))
    step_and_check(model, 0)
    assert not is_in_weirs_memory(model.module.layers[1].weight.grad)


@check
def forked_loader_workers():
    model = wrap()
    batches = [batch(RANK, step) for step in range(3)]
    loader = torch.utils.data.DataLoader(
        batches, None, num_workers=1, multiprocessing_context="fork"
    )
    for _ in range(2):
        in_flight = dist.all_reduce(ones := torch.ones(1_000_000), async_op=True)
        for step, x in enumerate(loader):
            model.zero_grad()
            model(x).backward()
            check_gradients(model, [[batch(rank, step)] for rank in range(SIZE)])
        assert in_flight.wait() and (ones == SIZE).all()


@check
def a_failure_reaches_the_backward_pass():
    group = dist.new_group()
    model = wrap(process_group=group)
    if RANK == 1:
        model(batch(RANK, 0))
        assert "barrier" in failure(dist.barrier, group)
    else:
        assert "barrier" in failure(model(batch(RANK, 0)).backward)


def fully_sharded():
    from torch.distributed.fsdp import fully_shard

    model, reference, mesh = Network(), Network(), dist.init_device_mesh("cpu", (SIZE,))
    for module in (*model.layers, model):
        fully_shard(module, mesh=mesh)
    model(batch(RANK, 0)).backward()
    (sum(reference(batch(rank, 0)) for rank in range(SIZE)) / SIZE).backward()
    whole = [gradient.full_tensor() for gradient in gradients(model)]
    torch.testing.assert_close(whole, gradients(reference))


def compiled():
    """The compiler warns if it strays into the backend."""
    model = torch.compile(wrap(), backend="eager")
    with warnings.catch_warnings(record=True) as caught:
        for step in range(3):
            step_and_check(model, step)
    assert not [warning for warning in caught if "Dynamo" in str(warning.message)]


if IS_VERSION_2:
    check(fully_sharded)
    check(compiled)

if __name__ == "__main__":
    run_checks()
