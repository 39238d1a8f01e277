"""The work that loses most at the 128-bit level, which Arm shares. run.py times it there too."""

import functools
from collections.abc import Iterator

import torch
from images import cifar_batch, photos
from rows import geometry
from timing import Row, each

import augpad


def narrow_vectors() -> Iterator[Row]:
    some = photos()[::16]
    warp = augpad.RandomAffine(30, scale=(0.8, 1.2), interpolation="bilinear")
    for work, step in ("A bilinear warp", warp), ("Equalising", augpad.RandomEqualize(1)):
        yield Row("O7", f"{work} of a photo", each(step, some), {}, items=len(some))
    steps = [geometry(4), augpad.ToTensor(dtype=torch.float16), augpad.Normalize(0.5, 0.25)]
    halves = functools.partial(augpad.Compose(steps), cifar_batch(512))
    yield Row("O7", "The basic CIFAR recipe to float16", halves, {}, items=512)


GROUPS = {"O7": narrow_vectors}
