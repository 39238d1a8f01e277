"""Times the basic recipe with another library's step in its middle, beside that step alone.

The target is 1.2 times the step's own time per sample, plus 2.5 times the recipe's without it.
A seed may add the time of reseeding, which the last column gives.
"""

import argparse
import os

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations as A
import images
import numpy as np
import torch
from timing import Table, duration, each, race, threads
from torchvision import transforms as v1
from torchvision.transforms import v2

from augpad import Compose, Normalize, PadCrop, RandomHorizontalFlip, ToTensor

SAMPLES = 32
STEPS = {
    "v2 `RandomVerticalFlip`": v2.RandomVerticalFlip(1),
    "v2 `Resize`": v2.Resize(48),
    "v2 `RandomRotation`": v2.RandomRotation(30),
    "v2 `ColorJitter`": v2.ColorJitter(0.4, 0.4, 0.4),
    "v2 `Compose` of two": v2.Compose([v2.RandomCrop(28), v2.RandomInvert(1)]),
    "v1 `RandomResizedCrop`": v1.RandomResizedCrop(32),
    "albumentations `VerticalFlip`": A.VerticalFlip(p=1),
    "albumentations `RandomBrightnessContrast`": A.RandomBrightnessContrast(p=1),
    "albumentations `Affine`": A.Affine(rotate=(-30, 30), p=1),
}


def recipe(*middle, seed=None):
    steps = [PadCrop(4), RandomHorizontalFlip(), *middle, ToTensor(), Normalize(0.47, 0.25)]
    return Compose(steps, seed=seed)


def contenders(step, batch):
    arrays, plain, seeded = list(batch), recipe(step), recipe(step, seed=0)
    if isinstance(step, A.BasicTransform):
        alone = each(lambda image: step(image=image), arrays)
    else:
        alone = each(step, list(torch.from_numpy(batch).movedim(3, 1).contiguous()))
    return {
        "alone": alone,
        "recipe": each(recipe(), arrays),
        "One image": each(plain, arrays),
        "One image, seeded": each(seeded, arrays),
        f"Batch of {SAMPLES}": lambda: plain(batch),
        f"Batch of {SAMPLES}, seeded": lambda: seeded(batch),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=40)
    options = parser.parse_args()
    batch = np.ascontiguousarray(images.cifar()[0][:SAMPLES])
    table = Table("Step", "Call", "Step alone", "Pipeline", "Target", "A seed adds")
    for name, step in STEPS.items():
        with threads(1):
            times = race(contenders(step, batch), options.rounds, 0.001)
        times = {contender: seconds / SAMPLES for contender, seconds in times.items()}
        target = 1.2 * times["alone"] + 2.5 * times["recipe"]
        for call in "One image", f"Batch of {SAMPLES}":
            verdict = "met" if times[call] <= target else "**missed**"
            added = max(0, times[f"{call}, seeded"] - times[call])
            measured = duration(times["alone"]), duration(times[call])
            table.add(name, call, *measured, f"{duration(target)}: {verdict}", duration(added))


if __name__ == "__main__":
    main()
