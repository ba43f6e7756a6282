"""A rank, one of three on a lossy fabric, that checks weir.torch.tolerant_hook."""

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.nn.parallel import DistributedDataParallel
from torch_rank import RANK, SIZE, check, failure, run_checks

from weir.torch import tolerant_hook

# Each parameter overfills the first bucket, of 1 MiB, and so has one of its own.
COUNT = 140 * 2048
TOLERANCE = 0.05


class Network(nn.Module):
    """Every gradient is the input, so an average of powers of two shows who was counted."""

    def __init__(self):
        super().__init__()
        self.weights = nn.ParameterList(nn.Parameter(torch.zeros(COUNT)) for _ in range(2))
        self.register_buffer("table", torch.arange(COUNT) + RANK)

    def forward(self, x, used=2):
        return sum((weights * x).sum() for weights in list(self.weights)[:used])


def wrap(hook, group=None, **options):
    model = DistributedDataParallel(Network(), process_group=group, bucket_cap_mb=1, **options)
    model.register_comm_hook(group, hook)
    return model


def gradients_of(model, x, *arguments):
    model.zero_grad()
    model(x, *arguments).backward()
    return torch.cat([weights.grad for weights in model.parameters() if weights.grad is not None])


def check_only_a_little_is_left_out(model, ranks=SIZE, group=None, used=2):
    """For a hook with missing="zero"."""
    gradients = gradients_of(model, ranks * 2.0 ** dist.get_rank(group), used)
    counted = gradients.int()
    assert (counted == gradients).all() and counted.min() > 0 and counted.max() == 2**ranks - 1
    shares = [(counted >> rank & 1 == 0).double().mean() for rank in range(ranks)]
    assert 0 < max(shares) <= TOLERANCE, shares
    everyones = torch.empty(ranks, len(gradients))
    dist.all_gather_into_tensor(everyones, gradients, group)
    assert (everyones == gradients).all()


def zeroing_hook():
    return tolerant_hook(TOLERANCE, missing="zero")


@check
def buckets_lose_a_bounded_share():
    for options in ({}, {"gradient_as_bucket_view": True}, {"static_graph": True}):
        model = wrap(zeroing_hook(), **options)
        for _ in range(3):
            check_only_a_little_is_left_out(model)
    check_only_a_little_is_left_out(wrap(zeroing_hook(), find_unused_parameters=True), used=1)


@check
def by_default_the_mean_of_the_counted_stands_in():
    seen = set(gradients_of(wrap(tolerant_hook(TOLERANCE)), 6 * 4.0**RANK).unique().tolist())
    assert {42} < seen <= {42, 15, 51, 60, 6, 24, 96}, seen


@check
def everything_else_stays_exact():
    model, ones = wrap(zeroing_hook()), torch.ones(COUNT)
    # This one starts amid the backward pass, between the buckets.
    works = []
    model.module.weights[0].register_hook(
        lambda _: works.append(dist.all_reduce(ones, async_op=True))
    )
    for step in range(1, 3):
        check_only_a_little_is_left_out(model)
        assert works.pop().wait() and (ones == SIZE**step).all()
    assert (model.module.table == torch.arange(COUNT)).all()
    dist.reduce_scatter_tensor(ones, torch.ones(SIZE * COUNT))
    assert (ones == SIZE).all()
    for exact in (DistributedDataParallel(Network()), wrap(tolerant_hook(0))):
        assert (gradients_of(exact, SIZE * 2.0**RANK) == 2**SIZE - 1).all()


@check
def the_state_is_the_group():
    group = dist.new_group([0, 2])
    if RANK != 1:
        check_only_a_little_is_left_out(wrap(zeroing_hook(), group), 2, group)


@check
def it_can_be_wrapped_in_compression():
    check_only_a_little_is_left_out(wrap(default_hooks.fp16_compress_wrapper(zeroing_hook())))


@check
def a_rank_that_has_run_out_of_inputs_keeps_the_tolerance():
    model = wrap(zeroing_hook())
    with model.join():
        for step in range(RANK + 1):
            assert gradients_of(model, SIZE).median() == SIZE - step


@check
def mistakes_are_refused():
    assert "from 0 to below 1" in failure(tolerant_hook, 1)
    assert "'rescale' or 'zero'" in failure(lambda: tolerant_hook(0.1, missing="mean"))
    on_gloo = wrap(zeroing_hook(), dist.new_group(backend="gloo"))
    assert "of the weir backend" in failure(gradients_of, on_gloo, 1)
    torch.use_deterministic_algorithms(True)
    assert "use_deterministic_algorithms" in failure(gradients_of, wrap(zeroing_hook()), 1)
    torch.use_deterministic_algorithms(False)
    differing = wrap(tolerant_hook(0.01 * RANK), dist.new_group())
    assert "tolerance=0.02" in failure(gradients_of, differing, 1)


if __name__ == "__main__":
    run_checks()
