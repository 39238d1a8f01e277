"""Runs Loaders through Lightning and Accelerate, and records which samples this rank saw."""

import collections
import json
import os
from pathlib import Path

import accelerate
import lightning
import numpy as np
import torch

from augpad import AugmentedDataset, Compose, Loader, RandomCrop, ToTensor

ITEMS = [(np.full((4 + n, 9, 3), n, np.uint8), n) for n in range(11)]


def training():
    return Loader(ITEMS, batch_size=2, transform=Compose([RandomCrop(4), ToTensor()]), prefetch=1)


def evaluation(**options):
    images = np.zeros((11, 4, 4, 3), np.uint8)
    return Loader(
        images, range(11), batch_size=5, transform=ToTensor(), shuffle=False, even=False, **options
    )


def indices(batches):
    return [index for _, y in batches for index in y.tolist()]


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.linear, self.seen = torch.nn.Linear(48, 1), collections.defaultdict(list)

    def note(self, name, batch):
        self.seen[name] += indices([batch])
        return self.linear(batch[0].flatten(1)).mean()

    def training_step(self, batch):
        return self.note(f"fit epoch {self.current_epoch}", batch)

    def validation_step(self, batch):
        self.log("loss", self.note(self.trainer.state.fn.value, batch), sync_dist=True)

    def test_step(self, batch):
        self.note("test", batch)

    def predict_step(self, batch):
        self.note("predict", batch)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)


def run(devices):
    model = Model()
    trainer = lightning.Trainer(accelerator="cpu", devices=devices, max_epochs=2, logger=False)
    trainer.fit(model, training(), evaluation())
    for stage in trainer.validate, trainer.test, trainer.predict:
        stage(model, evaluation())
    seen = dict(model.seen)

    accelerator = accelerate.Accelerator(cpu=True)
    assert accelerator.num_processes == devices
    linear, loader = accelerator.prepare(torch.nn.Linear(48, 1), training())
    accelerator.register_for_checkpointing(loader)
    seen["accelerate"] = []
    for number, (x, y) in enumerate(loader):
        accelerator.backward(linear(x.flatten(1)).mean())
        seen["accelerate"] += y.tolist()
        if number == 0:
            accelerator.save_state("state")
    accelerator.wait_for_everyone()
    accelerator.load_state("state")
    seen["resumed"] = indices(loader)
    seen["gathered"] = accelerate.utils.gather_object(indices(accelerator.prepare(evaluation())))

    if accelerator.is_main_process:  # neither may wait for the other rank
        seen["alone"], seen["own share"] = indices(evaluation(world_size=1)), indices(evaluation())
    dataset = AugmentedDataset(ITEMS, lambda item, key: key[1])
    dataset.set_epoch(0)
    seen["keys of repeats"] = [dataset[index] for index in dataset.wrap_sampler([3, 3])]
    accelerator.wait_for_everyone()
    return seen


if __name__ == "__main__":
    Path(f"rank{os.environ['RANK']}.json").write_text(json.dumps(run(2)))
    torch.distributed.destroy_process_group()
