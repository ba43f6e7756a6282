"""A rank, one of four, that trains a small Transformer in each of PyTorch's parallel forms.

Usage: torch_parallel.py BACKEND FOLDER. Run it with gloo first: others must match its results.
"""

import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed import pipelining
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

BACKEND, FOLDER = sys.argv[1], Path(sys.argv[2])
WORDS, WIDTH, HEAD, LENGTH, STEPS = 101, 32, 8, 12, 3


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(2))
        self.q, self.k, self.v, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        projected = [layer(self.norms[0](x)) for layer in (self.q, self.k, self.v)]
        heads = [each.unflatten(-1, (-1, HEAD)).transpose(1, 2) for each in projected]
        attended = nn.functional.scaled_dot_product_attention(*heads, is_causal=True)
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        return x + self.down(self.up(self.norms[1](x)).relu())


def transformer(seed=0, blocks=2):
    torch.manual_seed(seed)
    layers = [Block() for _ in range(blocks)]
    return nn.Sequential(nn.Embedding(WORDS, WIDTH), *layers, nn.Linear(WIDTH, WORDS))


def text(step, shard):
    random = torch.Generator().manual_seed(100 * step + shard)
    words = torch.randint(WORDS, (8, LENGTH + 1), generator=random)
    return words[:, :-1].contiguous(), words[:, 1:].contiguous()


def loss_of(scores, targets):
    return nn.functional.cross_entropy(scores.flatten(0, 1), targets.flatten())


def mesh_of(**sizes):
    return dist.init_device_mesh("cpu", tuple(sizes.values()), mesh_dim_names=tuple(sizes))


def sharded(mesh, model):
    for module in (*model[1:-1], model):
        fully_shard(module, mesh=mesh)
    return model, torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)


def train(model, optimizer, shard):
    losses = []
    for step in range(STEPS):
        inputs, targets = text(step, shard)
        optimizer.zero_grad()
        losses.append(loss_of(model(inputs), targets))
        losses[-1].backward()
        optimizer.step()
    return torch.stack(losses).detach(), weights_of(model)


def weights_of(model):
    return [weights.full_tensor().detach() for weights in model.parameters()]


def fsdp():
    return train(*sharded(mesh_of(shard=4), transformer()), dist.get_rank())


def hsdp():
    return train(*sharded(mesh_of(replicate=2, shard=2), transformer()), dist.get_rank())


def with_tensor_parallelism(model):
    mesh = mesh_of(data=2, tensor=2)
    plan = {name: ColwiseParallel() for name in ("q", "k", "v", "up")}
    plan |= {name: RowwiseParallel() for name in ("out", "down")}
    for block in model[1:-1]:
        parallelize_module(block, mesh["tensor"], plan)
    return sharded(mesh["data"], model)


def tensor_parallel():
    return train(*with_tensor_parallelism(transformer()), dist.get_rank() // 2)


def pipeline(schedule_class, stages_per_rank):
    count = 4 * stages_per_rank
    model = transformer(blocks=count - 2)
    places = range(dist.get_rank(), count, 4)
    stages = [pipelining.PipelineStage(model[i], i, count, torch.device("cpu")) for i in places]
    schedule = schedule_class(stages if len(stages) > 1 else stages[0], 4, loss_fn=loss_of)
    weights = [each for place in places for each in model[place].parameters()]
    optimizer, losses = torch.optim.SGD(weights, 0.1), []
    for step in range(STEPS):
        inputs, targets = text(step, 0)
        optimizer.zero_grad()
        schedule.step(*[inputs][: dist.get_rank() == 0], target=targets, losses=(latest := []))
        optimizer.step()
        losses += [loss.detach() for loss in latest]
    return losses, [each.detach() for each in weights]


def checkpoint(is_async):
    """Saved from four shards, loaded with tensor parallelism, and trained on."""
    folder = FOLDER / f"{os.environ['WEIR_JOB']}-{is_async}"
    model, optimizer = sharded(mesh_of(shard=4), transformer())
    _, saved = train(model, optimizer, dist.get_rank())
    state = dict(zip(("model", "optimizer"), get_state_dict(model, optimizer)))
    if is_async:
        saving = dcp.async_save(state, checkpoint_id=folder, process_group=dist.new_group())
        train(model, optimizer, dist.get_rank())
        saving.result()
    else:
        dcp.save(state, checkpoint_id=folder)
    model, optimizer = with_tensor_parallelism(transformer(seed=1))
    state = dict(zip(("model", "optimizer"), get_state_dict(model, optimizer)))
    dcp.load(state, checkpoint_id=folder)
    set_state_dict(
        model, optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"]
    )
    torch.testing.assert_close(weights_of(model), saved, rtol=0, atol=0)
    return train(model, optimizer, dist.get_rank() // 2)


def main():
    dist.init_process_group(BACKEND)
    results = {
        "FSDP2": fsdp(),
        "HSDP": hsdp(),
        "tensor parallel": tensor_parallel(),
        "GPipe": pipeline(pipelining.ScheduleGPipe, 1),
        "1F1B": pipeline(pipelining.Schedule1F1B, 1),
        "interleaved 1F1B": pipeline(pipelining.ScheduleInterleaved1F1B, 2),
        "checkpoint": checkpoint(False),
        "asynchronous checkpoint": checkpoint(True),
    }
    dist.all_gather_object(everyones := [None] * 4, results)
    if dist.get_rank() == 0:
        torch.save(everyones, FOLDER / f"{BACKEND}.pt")
        if BACKEND != "gloo":
            torch.testing.assert_close(everyones, torch.load(FOLDER / "gloo.pt"))
            print(*results, sep=", ")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
