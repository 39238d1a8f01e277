"""The steps that lose detail as a file or a poor camera does. They leave the targets alone."""

from dataclasses import KW_ONLY
from typing import Annotated, Any

from ..expr._symbols import maximum, nearest, where
from ..ops._blocks import Jpeg
from ..ops._only import OnlyImages
from ..ops._resample import Resample, Stretch
from ..run._script import Script
from ..support._arguments import is_sequence
from ._arguments import Lengths, Probability, Range, interval, whole_interval
from ._declaration import Argument
from ._interpolation import as_resize_filter
from ._resizes import require_resizable
from ._step import RandomValueStep


class JPEG(RandomValueStep):
    """Give what saving as a JPEG file with Pillow, and opening that, would give.

    It takes uint8. Three channels count as RGB. Any other channels, and the slices of a volume, are
    each a grey picture.

    Args:
        quality: From 1 to 100, or a range `(low, high)` to draw it from, with both ends.

    >>> import numpy as np, augpad
    >>> augpad.JPEG(5)(np.array([[100, 110, 120]], np.uint8)).tolist()
    [[108, 108, 108]]
    """

    quality: Annotated[Lengths, whole_interval(1, 100)]
    _: KW_ONLY
    p: Probability = 1.0

    def _describe(self, script: Script) -> None:
        script.needs("HW")
        quality, when = script.among("quality", self.quality), script.sometimes(self.p)
        script.add(Jpeg(step=self._name, when=when, drawn={"quality": quality}, quality=quality))


def _as_two_filters(filters: Any, name: str) -> tuple[str, str]:
    given = filters if is_sequence(filters) and len(filters) == 2 else [filters]
    return as_resize_filter(given[0], name), as_resize_filter(given[-1], name)


class Downscale(RandomValueStep):
    """Shrink the image by a drawn factor along all its spatial axes, and enlarge it again.

    Args:
        scale: The factor, up to 1, or a range `(low, high)` to draw it from.
        interpolation: One of `Resize`'s filters, or two: for shrinking and for enlarging.

    >>> import numpy as np, augpad
    >>> augpad.Downscale(0.5, interpolation="box")(np.array([[0, 10, 20, 30]], np.uint8)).tolist()
    [[5, 5, 25, 25]]
    """

    scale: Annotated[Range, interval(1e-3, 1, may_be_one=True)] = (0.5, 1.0)
    _: KW_ONLY
    interpolation: Annotated[Any, Argument(_as_two_filters)] = "bilinear"
    p: Probability = 1.0

    def _describe(self, script: Script) -> None:
        scale, when = script.within("scale", self.scale), script.sometimes(self.p)
        require_resizable(script)
        down, up = {}, {}
        for axis, side in script.sizes.items():
            small = where(when, maximum(nearest(side * scale), 1), side)
            down[axis], up[axis] = Stretch(side, 0, side, small), Stretch(small, 0, small, side)
        shrinking, enlarging = self.interpolation
        script.add(
            OnlyImages([Resample(down, shrinking, True, when), Resample(up, enlarging, True, when)])
        )
