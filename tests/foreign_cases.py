"""What the tests of other libraries' steps share."""

import albumentations as A
import numpy as np
import torch
from torchvision.transforms import v2

import augpad
from augpad import Compose, Loader

FLIP = augpad.RandomHorizontalFlip(1)
IMG = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
CHW = torch.from_numpy(IMG).permute(2, 0, 1).contiguous()
MIRRORS = [v2.RandomHorizontalFlip(1), A.HorizontalFlip(p=1)]


def distinct(images):
    return len({np.asarray(image).tobytes() for image in images})


def first_batch(*arrays, steps, **options):
    options = {"batch_size": len(arrays[0]), "seed": 0, "shuffle": False} | options
    return next(iter(Loader(*arrays, transform=Compose(steps), **options)))


def copies(image, count):
    return np.repeat(image[None], count, 0)
