"""`ForegroundCrop`."""

import math
import numbers
from collections.abc import Iterable
from typing import Any

from ..core._script import Script
from ..core._streams import Seed
from ..expressions._symbols import floor, maximum, minimum, where
from ..ops._foreground import FindForeground
from ..support._arguments import is_sequence
from ._arguments import Inputs, Size, as_flag, as_outside, as_probability, as_size, outside_of
from ._transform import SameKind


class ForegroundCrop(SameKind):
    """Crop at a drawn place that holds some of the first mask's foreground.

    It draws a pixel of the mask that is neither 0 nor ignored, and then one of the windows that
    hold it. If there is no such pixel, it draws any window. A smaller image is padded, as by
    `RandomCrop(pad_if_needed=True)`. Unlike any other step's, its `sample` reads the mask.

    Args:
        size: One int, or one per spatial axis.
        p: The probability of looking for foreground. Otherwise any window is drawn.
        ignore: One or several values of the mask that are no foreground, such as 255.
        by_class: Draw a class first, so that each that is present is equally likely. A class is a
            value, in one channel or instance of a mask that has several.
        fill: The image's border: a number, or one per channel.
        padding_mode: "constant", "edge", "reflect", "symmetric" or "wrap".
        mask_fill: The masks' border in every mode.
        layout: One letter per axis, such as "CDHW".
        inputs: The roles of the inputs, by position or by name.
        seed: An int or a generator for a private stream of draws.

    >>> import numpy as np, augpad
    >>> volume, mask = np.zeros((40, 50, 60), np.float32), np.zeros((40, 50, 60), np.uint8)
    >>> mask[30, 5, 44] = 2
    >>> patch = augpad.ForegroundCrop(8, layout="DHW")(image=volume, mask=mask)
    >>> patch["image"].shape, int(patch["mask"].max())
    ((8, 8, 8), 2)
    """

    size: Any
    p: float
    ignore: tuple[float, ...] | None
    by_class: bool
    _is_random = _reads_mask = True

    def __init__(
        self,
        size: Size,
        *,
        p: float = 1.0,
        ignore: float | Iterable[float] | None = None,
        by_class: bool = False,
        fill: Any = 0,
        padding_mode: str = "constant",
        mask_fill: Any = None,
        layout: str | None = None,
        inputs: Inputs = None,
        seed: Seed = None,
    ) -> None:
        self._set_up(
            layout,
            inputs,
            size=as_size(size),
            p=as_probability(p),
            ignore=_as_values(ignore),
            by_class=as_flag(by_class, "by_class"),
            seed=seed,
            **as_outside(fill, padding_mode, mask_fill),
        )

    def _describe(self, script: Script) -> None:
        window = script.per_axis(self.size, "size")
        when = script.when * script.chance("", self.p)
        picks = script.uniform("class"), script.uniform("pixel")
        slot = len(script.draws)
        # Each is 0 until the search puts the pixel's index plus 1 in its place.
        found = {axis: script.draw(f"found {axis}", 1) for axis in window}
        number, ignored = (
            sum(isinstance(op, FindForeground) for op in script.ops),
            self.ignore or (),
        )
        script.add(FindForeground(self, number, slot, ignored, self.by_class, when, picks))
        for axis, size in window.items():
            spare = script.sizes[axis] - size
            least, greatest = minimum(spare, 0), maximum(spare, 0)
            low = maximum(least, found[axis] - size)
            high = where(found[axis], minimum(greatest, found[axis] - 1), greatest)
            start = low + floor(script.uniform(axis, 0.0, high - low + 1))
            script.window_at(axis, size, start, (least, greatest), outside_of(self))
        script.clip()


def _as_values(ignore: Any) -> tuple[float, ...] | None:
    """Ints stay ints, as a float cannot hold every class of an int64 mask."""
    if ignore is None:
        return None
    plain = ignore.tolist() if hasattr(ignore, "tolist") else ignore
    listed = plain if is_sequence(plain) or isinstance(plain, (set, frozenset)) else [plain]
    values = [value.tolist() if hasattr(value, "tolist") else value for value in listed]
    if not all(isinstance(value, numbers.Real) for value in values):
        raise TypeError(f"ignore must be a value of the mask, or several, but got {ignore!r}.")
    return tuple(sorted({value for value in values if not math.isnan(value)}))
