"""Steps that users write. Recorded pickles hold these names."""

import random
import sys

import numpy as np

import augpad


def identity(*inputs, **named):
    return named or (inputs[0] if len(inputs) == 1 else inputs)


def _on_first_input(change, inputs, named):
    if inputs and hasattr(inputs[0], "ndim"):
        inputs = (change(inputs[0]), *inputs[1:])
    return identity(*inputs, **named)


def drop_first_entry(*inputs, **named):
    return _on_first_input(lambda x: x[1:], inputs, named)


def last_axis_first(*inputs, **named):
    return _on_first_input(lambda x: x.swapaxes(-1, -2).swapaxes(0, -2), inputs, named)


def as_tensor(*inputs, **named):
    torch = sys.modules["torch"]
    return _on_first_input(
        lambda x: torch.from_numpy(x.copy()) if type(x) is np.ndarray else x, inputs, named
    )


def draw_globally(*inputs, **named):
    random.random()
    np.random.random()
    if torch := sys.modules.get("torch"):
        torch.rand(1)
    return identity(*inputs, **named)


def forget_the_rest(*inputs, **named):
    return inputs[0] if inputs else None


class FourPixels(augpad.PadCrop):
    def __init__(self, **options):
        super().__init__(4, **options)
        self.note = "an attribute of its own"


class PadTwice(augpad.Pad):
    def __call__(self, *inputs, **named):
        once = super().__call__(*inputs, **named)
        if named:
            return super().__call__(**once)
        return super().__call__(*once) if len(inputs) > 1 else super().__call__(once)
