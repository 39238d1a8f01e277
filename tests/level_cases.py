"""Random calls of the steps that compute, which every instruction set must answer alike.

`python tests/level_cases.py 1000` prints a checksum of each result.
"""

import random
import sys
import zlib

import fuzz
import fuzz_colour
import fuzz_resample
import fuzz_values
import fuzz_warp
import fuzz_windows
import numpy as np

import augpad

LAYOUTS = ["NHWC", "NHWC", "NCHW"]


def resize(rng):
    layout = rng.choice(LAYOUTS)
    images = fuzz_resample.random_image(rng, layout, rng.choice([*fuzz.NUMBERS, "u1", "u1", "f4"]))
    scale = rng.choice([0.1, 0.3, 0.5, 0.7, 1, 1.4, 3])
    size = [max(1, round(scale * images.shape[layout.index(axis)])) for axis in "HW"]
    step = rng.choice([augpad.Resize, augpad.RandomResizedCrop])
    steps = [step(size, **fuzz_resample.random_filter(rng)), augpad.RandomHorizontalFlip()]
    return steps + [augpad.Normalize(0.5, 2)] * rng.randrange(2), layout, images


def colour(rng):
    layout = rng.choice(LAYOUTS)
    images = fuzz_colour.random_pictures(rng, layout, rng.choice([1, 3, 3, 3]))
    white = fuzz_colour.oracle.white_of(images)
    fixed = [fuzz_colour.fixed_step(rng, white)[0]]
    return (
        rng.choice([fixed, fuzz_colour.random_steps(rng, white)] * 4 + [[augpad.RandomGamma()]]),
        layout,
        images,
    )


def warp(rng):
    image = fuzz_warp.random_image(rng, fuzz_warp.random_size(rng), rng.choice(fuzz.NUMBERS))
    settings = fuzz_warp.random_settings(rng, image, rng.choice(["nearest", "bilinear", "bicubic"]))
    image, layout, _ = fuzz_warp.in_layout(rng, image)
    make = rng.choice([fuzz_warp.random_affine] * 2 + [fuzz_windows.random_perspective])
    return [make(rng, **settings)], layout, image


def draws(rng):
    """Enough samples to fill the evaluator's vectors, or to leave some lanes spare."""
    images = fuzz.random_array(rng, (rng.choice([2, 8, 9, 33, 70]), 6, 7, 3), "u1")
    steps = [augpad.RandomResizedCrop(8), augpad.RandAugment(), augpad.RandomErasing(0.5)]
    return steps, "NHWC", images


def random_call(seed):
    """A transform and an input for it."""
    rng = random.Random(seed)
    values = [fuzz_values.random_value_step] * 2 + [fuzz_values.random_field_or_volume]
    steps, layout, images = rng.choice([resize, colour, warp, *values] * 5 + [draws])(rng)
    return augpad.Compose(steps, layout=layout, inputs=("image",), seed=seed), images


if __name__ == "__main__":
    for seed in range(int(sys.argv[1])):
        transform, images = random_call(seed)
        print(seed, zlib.crc32(np.ascontiguousarray(transform(images, key=0))))
