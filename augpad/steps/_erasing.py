"""`RandomErasing`."""

from collections.abc import Iterable
from typing import Annotated, Any

from ..expr._functions import exp, log
from ..expr._symbols import Number, floor, maximum, nearest, real, sqrt, where
from ..ops._noise import PasteNoise
from ..ops._paste import PasteBox
from ..run._script import Script
from ..support._fills import as_fill
from ._arguments import Flag, Probability, interval
from ._declaration import Argument
from ._step import RandomValueStep

_TRIES = 10


def _as_value(value: Any, name: str) -> Any:
    if value is None or (isinstance(value, str) and value != "random"):
        raise ValueError(f'{name}={value!r} must be a number, one per channel, or "random".')
    return "random" if isinstance(value, str) else as_fill(value, name) or 0.0


class RandomErasing(RandomValueStep):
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

    >>> import numpy as np, augpad
    >>> erase = augpad.RandomErasing(p=1, scale=(0.25, 0.25), ratio=(1, 1), value=1)
    >>> int(erase(np.zeros((8, 8), np.uint8)).sum())
    16
    """

    p: Probability = 0.5
    scale: Annotated[Iterable[float], interval(0, 1, is_input=False)] = (0.02, 0.33)
    ratio: Annotated[Iterable[float], interval(1e-9, 1e9, is_input=False)] = (0.3, 3.3)
    value: Annotated[Any, Argument(_as_value)] = 0.0
    inplace: Flag = False

    def _describe(self, script: Script) -> None:
        sides = draw_box(script, self.scale, self.ratio)
        when = script.when * script.chance("", self.p)
        if isinstance(self.value, str):
            script.add(PasteNoise(sides, script.key("noise"), when))
        else:
            script.add(PasteBox(sides, self.value, when))


def draw_box(
    script: Script, shares: Iterable[Number], ratios: Iterable[float], label: str = ""
) -> dict[str, tuple[Number, Number]]:
    """Its start and its size along H and W. It is empty if no try has fitted.

    A step with several boxes gives each a `label`.
    """
    height, width = script.length("H"), script.length("W")
    area, (low, high) = real(height) * width, (log(ratio) / 2 for ratio in ratios)
    sizes: tuple[Number, Number] = 0, 0
    for attempt in reversed(range(_TRIES)):  # so that the first one that fits prevails
        side = sqrt(area * script.uniform(f"{label}area{attempt}", *shares))
        stretch = exp(script.uniform(f"{label}ratio{attempt}", low, high), max(-low, high))
        rows, columns = nearest(side * stretch), nearest(side / stretch)
        fits = maximum(rows - height, columns - width) < 0
        sizes = where(fits, rows, sizes[0]), where(fits, columns, sizes[1])
    # Scaled from a fraction, so that drawing does not have to work out the sizes too.
    return {
        axis: (floor(script.uniform(label + axis) * (script.sizes[axis] - size + 1)), size)
        for axis, size in zip("HW", sizes, strict=True)
    }
