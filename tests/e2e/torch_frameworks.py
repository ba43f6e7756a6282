"""The recipes of docs/recipes.md, on two ranks. Usage: torch_frameworks.py FUNCTION FOLDER."""

import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader

DATA = [{"x": torch.full((300,), i / 32), "y": torch.tensor([i / 32])} for i in range(32)]


class Regression(nn.Linear):
    def __init__(self):
        torch.manual_seed(0)
        super().__init__(300, 1)

    def forward(self, x, y):
        return {"loss": (super().forward(x) - y).square().mean()}


def check(model):
    """Ranks see different data, so their weights stay equal only if gradients are averaged."""
    assert dist.get_backend() == "weir" and not model.weight.equal(Regression().weight)
    dist.all_gather_object(weights := [None] * 2, model.weight.tolist())
    assert weights[0] == weights[1]
    os.write(1, b"trained\n")


def accelerate(folder):
    from accelerate import Accelerator

    dist.init_process_group("weir")
    accelerator, network = Accelerator(cpu=True), Regression()
    optimizer = torch.optim.SGD(network.parameters(), 0.001)
    model, optimizer, loader = accelerator.prepare(network, optimizer, DataLoader(DATA, 4))
    assert len(loader) == 4
    for batch in loader:
        optimizer.zero_grad()
        accelerator.backward(model(**batch)["loss"])
        optimizer.step()
    check(network)


def trainer(folder):
    from transformers import Trainer, TrainingArguments

    dist.init_process_group("weir")
    arguments = TrainingArguments(folder, use_cpu=True, report_to="none")
    assert arguments.world_size == 2
    Trainer(model := Regression(), arguments, train_dataset=DATA).train()
    check(model)


def lightning(folder):
    from lightning.pytorch import LightningModule, Trainer
    from lightning.pytorch.strategies import DDPStrategy

    class Module(LightningModule):
        def __init__(self):
            super().__init__()
            self.network = Regression()

        def training_step(self, batch):
            return self.network(**batch)["loss"]

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.001)

    strategy = DDPStrategy(process_group_backend="weir")
    options = {"max_epochs": 1, "default_root_dir": folder}
    Trainer(accelerator="cpu", devices=2, strategy=strategy, **options).fit(
        module := Module(), DataLoader(DATA, 4)
    )
    check(module.network)


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2])
