"""A rank, one of three, that checks the calls of torch.distributed."""

import threading
import warnings
import weakref
from datetime import timedelta

import torch
import torch.distributed as dist
from harness import wait_until
from torch.distributed import ReduceOp
from torch_rank import HAS_PYTHON_BACKENDS, IS_VERSION_2, RANK, SIZE, check, failure, run_checks

from weir.torch._backend import backend_of

NEXT, PREVIOUS = (RANK + 1) % SIZE, (RANK - 1) % SIZE
REALS = [torch.uint8, torch.int8, torch.int32, torch.int64]
REALS += [torch.float16, torch.bfloat16, torch.float32, torch.float64]


def data(rank, dtype=torch.float32, shape=(6, 5)):
    """Varies by rank and index, and is small enough for exact sums and products in every type."""
    random = torch.Generator().manual_seed(rank)
    values = torch.randint(0, 2 if dtype == torch.bool else 5, shape, generator=random)
    return (values + 1j * values.flip(0) if dtype.is_complex else values).to(dtype)


def everyones(*arguments):
    return torch.stack([data(rank, *arguments) for rank in range(SIZE)])


def strided(tensor):
    spread = torch.zeros(*tensor.shape, 2, dtype=tensor.dtype)[..., 0]
    return spread.copy_(tensor)


def same(got, expected):
    got = torch.stack(got) if isinstance(got, list) else got
    torch.testing.assert_close(got, expected.to(got.dtype), rtol=0, atol=0)


def reduced(tensor, op=ReduceOp.SUM):
    dist.all_reduce(tensor, op)
    return tensor


@check
def reductions():
    for dtype in REALS:
        same(reduced(data(RANK, dtype)), everyones().sum(0))
        same(reduced(data(RANK, dtype), ReduceOp.PRODUCT), everyones().prod(0))
        same(reduced(data(RANK, dtype), ReduceOp.MIN), everyones().amin(0))
        same(reduced(data(RANK, dtype), ReduceOp.MAX), everyones().amax(0))
        same(reduced(data(RANK, dtype) * SIZE, ReduceOp.AVG), everyones().sum(0))
    a, b, c = everyones(torch.int32)
    for op, bits in [("BAND", a & b & c), ("BOR", a | b | c), ("BXOR", a ^ b ^ c)]:
        same(reduced(data(RANK, torch.int32), getattr(ReduceOp, op)), bits)
    flags = everyones(torch.bool)
    same(reduced(data(RANK, torch.bool)).view(torch.uint8), flags.any(0))
    same(reduced(data(RANK, torch.bool), ReduceOp.PRODUCT).view(torch.uint8), flags.all(0))
    same(reduced(data(RANK, torch.complex64)), everyones(torch.complex64).sum(0))


@check
def odd_tensors():
    total = everyones().sum(0)
    same(reduced(data(RANK).t().contiguous().t() if RANK else data(RANK)), total)
    same(reduced(data(RANK).requires_grad_()).detach(), total)
    same(reduced(data(RANK)[2:4]), total[2:4])
    same(reduced(data(RANK)[1, 1]), total[1, 1])
    same(reduced(torch.empty(0, 3)), torch.empty(0, 3))
    with torch.inference_mode():
        x = strided(data(RANK))
        dist.all_reduce(x, async_op=True).get_future().wait()
    same(x, total)
    x = data(RANK, torch.complex64).conj()
    # PyTorch's dispatcher would hand any backend a copy.
    backend_of(dist.group.WORLD).allreduce(x).wait()
    same(x.resolve_conj(), everyones(torch.complex64).sum(0).conj().resolve_conj())


@check
def every_collective():
    for dtype in (torch.bfloat16, torch.int64, torch.bool, torch.complex64):
        for layout in (torch.clone, strided):
            moves(everyones(dtype, (SIZE, 700)), layout)
            sums(everyones(dtype, (SIZE, 700)), layout)


def moves(table, layout):
    """`table[i, j]` is rank i's block for rank j."""
    mine, root = table[RANK], 1

    def blocks(source=torch.zeros_like(mine)):
        return [layout(block) for block in source]

    dist.broadcast(x := layout(mine), root)
    same(x, table[root])
    dist.all_gather(out := blocks(), layout(mine[0]))
    same(out, table[:, 0])
    dist.all_gather_into_tensor(out := layout(torch.zeros_like(mine)), layout(mine[1]))
    same(out, table[:, 1])
    dist.gather(layout(mine[2]), out := blocks() if RANK == root else None, root)
    if RANK == root:
        same(out, table[:, 2])
    dist.scatter(x := blocks()[0], blocks(mine) if RANK == root else None, root)
    same(x, table[root, RANK])
    dist.all_to_all(out := blocks(), blocks(mine))
    same(out, table[:, RANK])
    dist.all_to_all_single(out := layout(torch.zeros_like(mine)), layout(mine))
    same(out, table[:, RANK])


def sums(table, layout):
    mine, total = table[RANK], table.sum(0)
    dist.reduce(x := layout(mine), 2)
    same(x, total if RANK == 2 else mine)
    dist.reduce_scatter(x := layout(mine[0]), [layout(block) for block in mine])
    same(x, total[RANK])
    dist.reduce_scatter_tensor(x := layout(mine[0]), layout(mine))
    same(x, total[RANK])


@check
def uneven_all_to_all():
    """Rank j gets j rows from each."""
    rows, first = list(range(SIZE)), sum(range(RANK))
    expected = everyones()[:, first : first + RANK]
    x, out = data(RANK)[: sum(rows)], torch.zeros(SIZE * RANK, 5)
    dist.all_to_all_single(out, x, [RANK] * SIZE, rows)
    same(out.view_as(expected), expected)
    dist.all_to_all(out := list(torch.zeros_like(expected)), list(x.split(rows)))
    same(out, expected)


@check
def uneven_lists():
    """Rank j's block has j rows."""
    for layout in (torch.clone, strided):
        out = [layout(torch.zeros(rank, 5)) for rank in range(SIZE)]
        dist.all_gather(out, layout(data(RANK)[:RANK]))
        same(torch.cat(out), torch.cat([data(rank)[:rank] for rank in range(SIZE)]))
        blocks = [layout(data(RANK)[:rank]) for rank in range(SIZE)]
        dist.reduce_scatter(x := layout(torch.zeros(RANK, 5)), blocks, ReduceOp.MAX)
        same(x, everyones().amax(0)[:RANK])


@check
def premultiplied_sums():
    op = dist._make_nccl_premul_sum(RANK + 0.5)
    if not IS_VERSION_2:
        assert "needs PyTorch 2" in failure(reduced, data(RANK), op)
        return
    total = sum((rank + 0.5) * data(rank) for rank in range(SIZE))
    same(reduced(data(RANK), op), total)
    same(reduced(data(RANK), dist._make_nccl_premul_sum(torch.tensor([RANK + 0.5]))), total)
    dist.reduce(x := data(RANK), 1, op)
    same(x, total if RANK == 1 else data(RANK))
    dist.reduce_scatter_tensor(out := torch.zeros(2, 5), x := data(RANK), op)
    same(out, total.chunk(SIZE)[RANK])
    same(x, data(RANK))
    assert "int64 with PREMUL_SUM" in failure(reduced, data(RANK, torch.int64), op)


@check
def sparse_tensors():
    """Rank 0 has no entries, and the others have some twice."""
    for dimensions in (1, 2):
        tensors = [(data(rank) * (data(9 + rank) > 2) * rank) for rank in range(SIZE)]
        own = tensors[RANK].to_sparse(dimensions)
        indices, values = own.indices().repeat(1, 2), torch.cat([own.values()] * 2)
        x = torch.sparse_coo_tensor(indices, values, own.shape)
        work = dist.all_reduce(x, async_op=True)
        same(work.get_future().wait()[0].to_dense(), 2 * sum(tensors))
        same(x.to_dense(), 2 * sum(tensors))
        same(reduced(SIZE * own, ReduceOp.AVG).to_dense(), sum(tensors))


@check
def sharded_parameters():
    """As FSDP does: gather in place, reduce-scatter, then free the storage."""
    whole = torch.zeros(SIZE, 6, 5)
    whole[RANK] = data(RANK)
    dist.group.WORLD._allgather_base(whole, whole[RANK]).wait()
    same(whole, everyones())
    dist.group.WORLD._reduce_scatter_base(whole[RANK], whole).wait()
    same(whole[RANK], SIZE * data(RANK))
    storage = whole.untyped_storage() if IS_VERSION_2 else whole.storage()
    storage.resize_(0)
    assert "storage is freed" in failure(dist.all_reduce, whole)


@check
def coalesced():
    group, table = dist.group.WORLD, everyones()
    parts = [data(RANK)[0], data(RANK)[1:].t()]
    dist.all_gather_coalesced(out := [[torch.zeros_like(x) for x in parts] for _ in table], parts)
    same([second for _, second in out], table[:, 1:].transpose(1, 2))
    dist.all_reduce_coalesced(parts, async_op=True).wait()
    same(torch.cat([parts[0][None], parts[1].t()]), table.sum(0))
    out = [torch.zeros(SIZE, 5), torch.zeros(SIZE, 6, 5)]
    group.allgather_into_tensor_coalesced(out, [data(RANK)[0], data(RANK)]).wait()
    same(out[0], table[:, 0])
    same(out[1], table)
    group.reduce_scatter_tensor_coalesced(shards := [torch.zeros(5), data(0)], out).wait()
    same(shards[0], SIZE * data(RANK)[0])
    same(shards[1], SIZE * data(RANK))
    if IS_VERSION_2:
        with dist._coalescing_manager(device=torch.device("cpu")):
            dist.all_reduce(x := strided(data(RANK)))
        same(x, table.sum(0))


@check
def objects():
    expected = [{"rank": "x" * 5000 * rank} for rank in range(SIZE)]
    dist.all_gather_object(out := [None] * SIZE, expected[RANK])
    assert out == expected
    dist.broadcast_object_list(out := [expected[RANK], RANK], 2)
    assert out == [expected[2], 2]
    dist.gather_object(expected[RANK], out := [None] * SIZE if RANK == 1 else None, 1)
    assert RANK != 1 or out == expected
    dist.scatter_object_list(out := [None], expected if RANK == 1 else [None] * SIZE, 1)
    assert out == [expected[RANK]]


@check
def messages():
    last = dist.irecv(early := strided(torch.zeros(6, 5)), PREVIOUS, tag=9)
    sent = dist.isend(strided(data(RANK, torch.bfloat16)), NEXT)
    dist.irecv(x := torch.zeros(6, 5, dtype=torch.bfloat16), PREVIOUS).get_future().wait()
    sent.wait()
    same(x, data(PREVIOUS))
    ring = [dist.P2POp(dist.isend, data(RANK), PREVIOUS), dist.P2POp(dist.irecv, x.float(), NEXT)]
    for work in dist.batch_isend_irecv(ring):
        work.wait()
    same(ring[1].tensor, data(NEXT))
    assert not last.is_completed()
    dist.barrier()
    dist.send(data(RANK + 7), NEXT, tag=9)
    last.wait()
    same(early, data(PREVIOUS + 7))
    if RANK == 0:
        dist.send(data(5), 2)
    elif RANK == 2:
        assert dist.recv(x := torch.zeros(6, 5), 0) == 0
        same(x, data(5))


@check
def messages_from_any_rank():
    if RANK != 1:
        return dist.send(data(RANK), 1, tag=3)
    first = dist.recv(x := strided(torch.zeros(6, 5)), tag=3)
    same(x, data(first))
    work = dist.irecv(x, tag=3)
    while not work.is_completed():
        pass
    assert first + work._source_rank() == 2
    same(x, data(2 - first))


@check
def the_profiler_shows_each_call():
    with torch.profiler.profile(record_shapes=True) as profile:
        reduced(data(RANK))
        dist.broadcast(torch.ones(7), 0, async_op=True).wait()
    events = [event for event in profile.events() if event.name.startswith("weir:")]
    shown = [(event.name, event.input_shapes, event.is_async) for event in events]
    assert shown == [("weir:all_reduce", [[6, 5]], True), ("weir:broadcast", [[7]], True)], shown
    assert all(event.time_range.elapsed_us() > 0 for event in events)


@check
def works_that_are_dropped_let_go_of_their_tensors():
    dist.all_reduce(x := torch.ones(3), async_op=True)
    first = weakref.ref(x)
    for _ in range(100):
        dist.all_reduce(x := torch.ones(3), async_op=True)
    wait_until(lambda: first() is None)


@check
def each_device_gets_the_backend_that_was_named():
    if not HAS_PYTHON_BACKENDS:
        if IS_VERSION_2:
            assert "PyTorch 2.14" in failure(lambda: dist.new_group(backend="cpu:weir,cuda:gloo"))
        return
    for cpu, cuda in (("weir", "gloo"), ("gloo", "weir")):
        group = dist.new_group(backend=f"cpu:{cpu},cuda:{cuda}")
        assert [group._get_backend(torch.device(x)).name() for x in ("cpu", "cuda")] == [cpu, cuda]
        work = dist.all_reduce(x := data(RANK), group=group, async_op=True)
        assert work.wait() and work.is_completed()
        same(x, everyones().sum(0))
        assert backend_of(group)._comm.finished == (cpu == "weir")


@check
def a_group_may_be_bound_to_a_device():
    if HAS_PYTHON_BACKENDS:
        # PyTorch takes only an accelerator here, but does not look for it.
        group = dist.new_group(device_id=torch.device("cuda", 0))
        assert backend_of(group).bound_device_id == torch.device("cuda", 0)
        dist.all_reduce(x := data(RANK), group=group)
        same(x, everyones().sum(0))


@check
def a_monitored_barrier_names_all_the_missing_ranks():
    if HAS_PYTHON_BACKENDS:
        dist.monitored_barrier(group := dist.new_group())
        if RANK == 1:
            assert "ranks 0, 2" in failure(dist.monitored_barrier, group, timedelta(seconds=1))


@check
def overlapping_groups():
    memberships = [[0, 1], [1, 2], [2], [0, 1, 2]]
    groups = [(ranks, dist.new_group(ranks)) for ranks in memberships]
    mine = [(ranks, group, data(RANK)) for ranks, group in groups if RANK in ranks]
    for work in [dist.all_reduce(x, group=group, async_op=True) for _, group, x in mine]:
        work.wait()
    for ranks, group, x in mine:
        same(x, everyones()[ranks].sum(0))
        dist.broadcast(x := data(RANK), ranks[-1], group)
        same(x, data(ranks[-1]))
        dist.destroy_process_group(group)


@check
def asynchrony():
    """The others call only when rank 0 tells them to, which it does from a thread as it waits."""
    x = strided(data(RANK))
    if RANK != 0:
        dist.recv(torch.zeros(1), 0)
    work = dist.all_reduce(x, async_op=True)
    doubled = work.get_future().then(lambda done: 2 * done.value()[0])
    if RANK == 0:
        assert not work.is_completed() and not doubled.done()
        assert "has not ended" in failure(work.wait, timedelta(milliseconds=20))
        for peer in range(1, SIZE):
            threading.Timer(0.1, dist.send, (torch.zeros(1), peer)).start()
    same(doubled.wait(), 2 * everyones().sum(0))
    assert work.is_completed() and work.is_success()
    same(work.result()[0], everyones().sum(0))


@check
def a_callback_may_wait_for_a_collective_of_its_own():
    def again(done):
        return dist.all_reduce(done.value()[0], async_op=True).get_future().wait()

    (x,) = dist.all_reduce(data(RANK), async_op=True).get_future().then(again).wait()
    same(x, SIZE * everyones().sum(0))


@check
def a_barrier_follows_earlier_work():
    tensors = [strided(data(RANK + step)) for step in range(200)]
    for x in tensors:
        dist.all_reduce(x, async_op=True)
    dist.barrier()
    for step, x in enumerate(tensors):
        same(x, sum(data(rank + step) for rank in range(SIZE)))


@check
def calls_on_one_tensor_act_in_order():
    for first, second in [(torch.clone, torch.clone), (torch.t, torch.t), (torch.t, torch.detach)]:
        x = torch.ones(300, 300)
        views = [x if view is torch.clone else view(x) for view in (first, second, first)]
        for work in [dist.all_reduce(view, async_op=True) for view in views]:
            work.wait()
        assert (x == SIZE**3).all()


@check
def columns_of_one_tensor_do_not_wait_for_each_other():
    x = torch.full((4, 2), float(RANK))
    for work in [dist.irecv(x[:, 0], PREVIOUS), dist.isend(x[:, 1], NEXT)]:
        work.wait()
    assert x.tolist() == [[PREVIOUS, RANK]] * 4


@check
def receives_that_share_a_corner_do_not_hold_up_the_sends():
    x = torch.zeros(3, 3)
    works = [dist.irecv(x[:, 0], PREVIOUS, tag=1), dist.irecv(x[0], PREVIOUS, tag=2)]
    for tag in (2, 1):
        dist.send(torch.full((3,), float(tag)), NEXT, tag=tag)
    for work in reversed(works):
        work.wait()
    assert x.tolist() == [[2, 2, 2], [1, 0, 0], [1, 0, 0]]


@check
def the_root_of_a_broadcast_may_be_expanded():
    x = torch.tensor(7.0).expand(6, 5) if RANK == 1 else torch.zeros(6, 5)
    work = dist.broadcast(x, 1, async_op=True)
    assert work.wait() and (x == 7).all() and work.result()[0] is x


@check
def deterministic_mode_adds_in_rank_order():
    parts = [torch.randn(50_000, generator=torch.Generator().manual_seed(r)) for r in range(SIZE)]
    torch.use_deterministic_algorithms(True)
    for _ in range(5):
        same(reduced(parts[RANK].clone()), sum(parts))
    torch.use_deterministic_algorithms(False)


@check
def refusals():
    x, backend = data(RANK), backend_of(dist.group.WORLD)
    for words, call, *arguments in [
        ("only dense", backend.broadcast, x.to_sparse(), 0),
        ("only with SUM or AVG", dist.all_reduce, x.to_sparse(), ReduceOp.MAX),
        ("shape of a sparse tensor", dist.all_reduce, x[RANK:].to_sparse()),
        ("not one on meta", backend.broadcast, x.to("meta"), 0),
        ("torch.bool with AVG", dist.all_reduce, x.bool(), ReduceOp.AVG),
        ("complex64 with MAX", dist.reduce, x.cfloat(), 0, ReduceOp.MAX),
        ("needs an integer type", dist.all_reduce, x, ReduceOp.BOR),
        ("the group has 3 ranks", dist.all_gather, [x], x),
        ("whose tensor has 30", dist.all_gather, [x[1:]] * SIZE, x),
        ("needs 30 elements", dist.gather, x, [x, x, x[1:]], RANK),
        ("needs 90 of float32", dist.all_gather_into_tensor, x.clone(), x),
        ("cannot split 6 rows", dist.all_to_all_single, x.clone(), x, [1, 1, 1], [2, 2, 2]),
        ("one tensor for each rank", dist.group.WORLD.allreduce, [x, x]),
    ]:
        assert words in (message := failure(call, *arguments)), message
    same(reduced(x), everyones().sum(0))


@check
def a_mismatch_fails_works_and_futures():
    work = dist.all_reduce(torch.ones(77 + RANK % 2), group=dist.new_group(), async_op=True)
    assert "78" in failure(work.get_future().wait)
    assert "78" in failure(work.wait)
    assert work.is_completed() and not work.is_success()


@check
def a_groups_timeout_names_the_missing_rank():
    dist.barrier()
    group = dist.new_group(timeout=timedelta(seconds=2))
    if RANK != 2:
        assert "rank 2" in failure(dist.barrier, group)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*will be deprecated")
    run_checks()
