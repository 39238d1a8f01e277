"""`ResizeKeepRatio`."""

from typing import Annotated

from ..expr._functions import exp, log
from ..expr._symbols import Number, maximum, minimum, nearest, sqrt, where
from ..run._script import Script
from ..steps._arguments import Flag, Range, Size, interval
from ..steps._interpolation import ResizeFilter
from ..steps._resizes import Resizing
from ..steps._step import RandomStep


class ResizeKeepRatio(Resizing, RandomStep, module="timm"):
    """Resize so that the image just covers a size, or just fits into it. Lengths are rounded.

    Args:
        size: The (height, width) to cover or to fit into, or one int for both.
        fits: Whether the image fits into the size, and does not cover it.
        scale: In half of the calls, the area is divided by a factor from this range.
        ratio: In half of the calls, the width over the height is multiplied by a factor from this
            range, which is drawn on a log scale.

    >>> import numpy as np, augpad
    >>> augpad.timm.ResizeKeepRatio(256, fits=True)(np.zeros((375, 500, 3), np.uint8)).shape
    (192, 256, 3)
    """

    size: Size
    interpolation: ResizeFilter = "bilinear"
    fits: Flag = False
    scale: Annotated[Range, interval(1e-3, 1e3)] | None = None
    ratio: Annotated[tuple[float, float], interval(1e-3, 1e3, is_input=False)] | None = None

    @property
    def _is_random(self) -> bool:  # type: ignore[override]
        return self.scale is not None or self.ratio is not None

    def _describe(self, script: Script) -> None:
        sides, target = self._sides(script), script.per_axis(self.size, "size")
        shrinking = (maximum if self.fits else minimum)(*[sides[x] / target[x] for x in "HW"])
        growth: Number = 1.0
        stretch: Number = 1.0
        if self.scale:
            drawn = 1 / sqrt(script.within("scale", self.scale))
            growth = where(script.chance("scales", 0.5), drawn, 1.0)
        if self.ratio:
            low, high = (log(ratio) / 2 for ratio in self.ratio)
            drawn = exp(script.uniform("ratio", low, high), max(-low, high))
            stretch = where(script.chance("stretches", 0.5), drawn, 1.0)
        factors = {"H": growth / stretch, "W": growth * stretch}
        self._resize(script, {x: nearest(sides[x] * factors[x] / shrinking) for x in "HW"})
