"""A PyTorch program for Weir 0.1, as one of two ranks."""

import torch
import torch.distributed as dist
import weir.torch

dist.init_process_group("weir")
assert isinstance(dist.group.WORLD, weir.torch.ProcessGroupWeir)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1, bias=False))
model.register_comm_hook(None, weir.torch.tolerant_hook(0.005, missing="zero"))
model(torch.tensor([1.0, 2.0]) + 2 * dist.get_rank()).sum().backward()
assert model.module.weight.grad.tolist() == [[2, 3]]
dist.destroy_process_group()
print("ok\n", end="")
