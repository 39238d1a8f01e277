"""The loops for small images, on the way to planar floats, beside the general one."""

import random

import fuzz
import numpy as np
import pytest
import torch
from oracle import MODES

import augpad


@pytest.mark.parametrize("dtype", ["u1", "u2", "i4", "f2", "f4", "f8"])
def test_a_batch_equals_first_calls(dtype):
    for seed in range(40):
        rng = random.Random(seed)
        channels, width = rng.choice([1, 3, 3, 4]), rng.choice([5, 28, 32, 32, 42, 64])
        mode, fill = rng.choice(MODES), tuple(range(1, channels + 1))
        order = rng.choice([torch.contiguous_format, torch.channels_last])
        steps = [
            augpad.PadCrop(rng.choice([4, 70]), fill=fill, padding_mode=mode),
            augpad.RandomHorizontalFlip(),
            augpad.ToTensor(memory_format=order),
            augpad.Normalize(np.linspace(-0.2, 0.6, channels), 0.3),
        ]
        batch = fuzz.random_array(rng, (3, 6, width, channels), dtype)
        results = augpad.Compose(steps, layout="NHWC")(batch, key=7)
        for index, result in enumerate(results):
            first_call = augpad.Compose(steps, layout="NHWC")(batch[[index]], key=(7, [index]))
            assert torch.equal(result, first_call[0])
