"""Compares the colour steps with torchvision on all 2^24 colours. `make colours` runs it."""

import numpy as np
import torch
from torchvision.transforms.v2 import functional as F

import augpad


def _jitter(name, amounts):
    function = getattr(F, f"adjust_{name}")
    return [(augpad.ColorJitter(**{name: (x, x)}), function, x) for x in amounts]


# A step that draws nothing, and torchvision's function with its arguments.
CASES = [
    *_jitter("brightness", (0.3, 1.2, 1.99)),
    *_jitter("contrast", (0.3, 1.2, 1.99)),
    *_jitter("saturation", (0.0, 0.3, 1.2, 1.99)),
    *_jitter("hue", (-0.5, -1 / 3, -0.02, 0.1, 0.47)),
    (augpad.Grayscale(), F.rgb_to_grayscale),
    (augpad.RandomGrayscale(1), F.rgb_to_grayscale, 3),
    (augpad.RandomInvert(1), F.invert),
    (augpad.RandomPosterize(3, 1), F.posterize, 3),
    (augpad.RandomAutocontrast(1), F.autocontrast),
    (augpad.RandomEqualize(1), F.equalize),
]


def with_red(red):
    """The 65,536 colours that have this much red, as a CHW image."""
    green, blue = np.indices((256, 256), np.uint8)
    return torch.from_numpy(np.stack([np.full_like(green, red), green, blue]))


def differences(case, images):
    """The largest difference in levels, and the share of the values that differ."""
    step, function, *arguments = case
    errors = [(step(image).int() - function(image, *arguments).int()).abs() for image in images]
    return max(int(each.max()) for each in errors), float(
        np.mean([(each > 0).float().mean() for each in errors])
    )


if __name__ == "__main__":
    everything = [with_red(red) for red in range(256)]
    for case in [*CASES, (augpad.RandomSolarize(100, 1), F.solarize, 100)]:
        largest, share = differences(case, everything)
        print(f"{case[0]!r}: at most {largest} off, in {share:.4%} of the values", flush=True)
        assert largest <= 1
