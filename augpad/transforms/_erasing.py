"""`RandomErasing`."""

from collections.abc import Iterable
from typing import Literal

from ..core._script import Script
from ..core._streams import Seed
from ..expressions._draws import MAX_COUNT
from ..expressions._functions import exp, log
from ..expressions._symbols import Number, floor, maximum, nearest, real, sqrt, where
from ..ops._op import Fill
from ..ops._paste import PasteBox, PasteNoise
from ._arguments import Inputs, as_fill, as_flag, as_floats, as_probability
from ._transform import SameKind

_TRIES = 10


def _as_bounds(bounds: object, name: str, least: float, most: float) -> tuple[float, ...]:
    values = as_floats(bounds, name)
    if len(values) != 2 or not least <= values[0] <= values[1] <= most:
        raise ValueError(
            f"{name}={bounds} must be a pair (least, greatest), from {least:g} to {most:g}."
        )
    return values


class RandomErasing(SameKind):
    """With probability `p`, cover a box of a drawn size and place (Zhong et al., 2020).

    If ten tries give no box that is smaller than the image on both axes, nothing is erased. Masks,
    boxes and points stay as they are.

    Args:
        p: The probability of erasing a sample.
        scale: The least and greatest share of the image's area.
        ratio: The least and greatest height over width. Its logarithm is drawn uniformly.
        value: A number or one per channel, in the units that the image has at this step. "random"
            is standard normal noise for floats, and uniform over the dtype for integers.
        inplace: Accepted so that torchvision's calls work. The input is never changed.
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.
        seed: An int or a generator that makes the draws repeatable.

    >>> import numpy as np, augpad
    >>> erase = augpad.RandomErasing(p=1, scale=(0.25, 0.25), ratio=(1, 1), value=1)
    >>> int(erase(np.zeros((8, 8), np.uint8)).sum())
    16
    """

    p: float
    scale: tuple[float, float]
    ratio: tuple[float, float]
    value: "Fill | Literal['random']"
    inplace: bool
    _is_random = True

    def __init__(
        self,
        p: float = 0.5,
        scale: Iterable[float] = (0.02, 0.33),
        ratio: Iterable[float] = (0.3, 3.3),
        value: float | Iterable[float] | Literal["random"] = 0.0,
        inplace: bool = False,
        *,
        layout: str | None = None,
        inputs: Inputs = None,
        seed: Seed = None,
    ) -> None:
        if value is None or (isinstance(value, str) and value != "random"):
            raise ValueError(f'value={value!r} must be a number, one per channel, or "random".')
        self._set_up(
            layout,
            inputs,
            p=as_probability(p),
            scale=_as_bounds(scale, "scale", 0, 1),
            ratio=_as_bounds(ratio, "ratio", 1e-9, 1e9),
            value="random" if isinstance(value, str) else as_fill(value, "value"),
            inplace=as_flag(inplace, "inplace"),
            seed=seed,
        )

    def _describe(self, script: Script) -> None:
        sizes = self._draw_sizes(script, script.length("H"), script.length("W"))
        # Scaled from a fraction, so that drawing does not have to work out the sizes too.
        sides = {
            axis: (floor(script.uniform(axis) * (script.sizes[axis] - size + 1)), size)
            for axis, size in zip("HW", sizes, strict=True)
        }
        when = script.when * script.chance("", self.p)
        if isinstance(self.value, str):
            key = script.draw("noise0", MAX_COUNT), script.draw("noise1", MAX_COUNT)
            script.add(PasteNoise(sides, key, when))
        else:
            script.add(PasteBox(sides, self.value, when))

    def _draw_sizes(self, script: Script, height: Number, width: Number) -> tuple[Number, Number]:
        area, (low, high) = real(height) * width, (log(ratio) / 2 for ratio in self.ratio)
        sizes: tuple[Number, Number] = 0, 0
        for attempt in reversed(range(_TRIES)):  # so that the first one that fits prevails
            side = sqrt(area * script.uniform(f"area{attempt}", *self.scale))
            stretch = exp(script.uniform(f"ratio{attempt}", low, high), max(-low, high))
            rows, columns = nearest(side * stretch), nearest(side / stretch)
            fits = maximum(rows - height, columns - width) < 0
            sizes = where(fits, rows, sizes[0]), where(fits, columns, sizes[1])
        return sizes
