"""`ForegroundCrop`."""

import math
import numbers
from dataclasses import KW_ONLY
from typing import Annotated, Any

from ..expr._symbols import floor, maximum, minimum, where
from ..ops._foreground import FindForeground
from ..run._script import Script
from ..support._arguments import is_sequence
from ._arguments import BorderFill, Flag, MaskFill, PaddingMode, Probability, Size, outside_of
from ._declaration import Argument
from ._step import RandomStep


def _as_values(ignore: Any, name: str) -> tuple[float, ...]:
    """Ints stay ints, as a float cannot hold every class of an int64 mask."""
    plain = ignore.tolist() if hasattr(ignore, "tolist") else ignore
    listed = plain if is_sequence(plain) or isinstance(plain, (set, frozenset)) else [plain]
    values = [value.tolist() if hasattr(value, "tolist") else value for value in listed]
    if not all(isinstance(value, numbers.Real) for value in values):
        raise TypeError(f"{name} must be a value of the mask, or several, but got {ignore!r}.")
    return tuple(sorted({value for value in values if not math.isnan(value)}))


class ForegroundCrop(RandomStep):
    """Crop at a drawn place that holds some of the first mask's foreground.

    It draws a pixel of the mask that is neither 0 nor ignored, and then one of the windows that
    hold it. If there is no such pixel, it draws any window. A smaller image is padded, as by
    `RandomCrop(pad_if_needed=True)`. Unlike any other step's, its `sample` reads the mask.

    Args:
        p: The probability of looking for foreground. Otherwise any window is drawn.
        ignore: One or several values of the mask that are no foreground, such as 255.
        by_class: Draw a class first, so that each that is present is equally likely. A class is a
            value, in one channel or instance of a mask that has several.

    >>> import numpy as np, augpad
    >>> volume, mask = np.zeros((40, 50, 60), np.float32), np.zeros((40, 50, 60), np.uint8)
    >>> mask[30, 5, 44] = 2
    >>> patch = augpad.ForegroundCrop(8, layout="DHW")(image=volume, mask=mask)
    >>> patch["image"].shape, int(patch["mask"].max())
    ((8, 8, 8), 2)
    """

    size: Size
    _: KW_ONLY
    p: Probability = 1.0
    ignore: Annotated[Any, Argument(_as_values)] | None = None
    by_class: Flag = False
    fill: BorderFill = 0
    padding_mode: PaddingMode = "constant"
    mask_fill: MaskFill = None

    _reads_inputs = True

    def _describe(self, script: Script) -> None:
        window = script.per_axis(self.size, "size")
        when = script.when * script.chance("", self.p)
        picks = script.uniform("class"), script.uniform("pixel")
        # For each axis, the pixel's index plus 1, or 0 if there is none.
        places = script.search(
            FindForeground,
            window,
            when=when,
            ignore=self.ignore or (),
            by_class=self.by_class,
            picks=picks,
        )
        found = dict(zip(window, places, strict=True))
        for axis, size in window.items():
            spare = script.sizes[axis] - size
            least, greatest = minimum(spare, 0), maximum(spare, 0)
            low = maximum(least, found[axis] - size)
            high = where(found[axis], minimum(greatest, found[axis] - 1), greatest)
            start = low + floor(script.uniform(axis, 0.0, high - low + 1))
            script.window_at(axis, size, start, (least, greatest), outside_of(self))
        script.clip()
