"""The crops that depend on a sample's boxes. So their `sample` needs the boxes too."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any

from ..expr._symbols import maximum, where
from ..ops._box_searches import PARTS_OF_A_PIXEL, FindFirstBox, FindOverlap
from ..ops._maps import AffineMap, affine_matrix
from ..ops._window import DropBoxes, Outside
from ..run._script import Script
from ._arguments import BorderFill, MaskFill, PaddingMode, Size, as_floats, number, whole_number
from ._declaration import Argument
from ._interpolation import WarpFilter
from ._step import RandomStep
from ._warps import LIMIT, Degrees, ScaleRange, size_of, warp_by

_EDGES = "left", "top", "right", "bottom"


class BoxCrop(RandomStep):
    """Warp the region around a sample's first box to one size, as top-down pose estimation does.

    The box's centre goes to the middle. The region is widened along one axis to the proportions of
    `size`, so nothing is stretched. Shrinking does not antialias.

    Args:
        size: The output's `(height, width)`, or one int for both.
        margin: The region's size, as a multiple of the box's.
        scale: The range `(min, max)` of a further factor. Above 1 it enlarges the object.
        degrees: The range of the angle, clockwise: `(min, max)`, or `d` for `(-d, d)`.
        shift: How far the centre may move in either direction, as a share of the box's sides.

    >>> import numpy as np, augpad
    >>> crop = augpad.BoxCrop((80, 60), margin=2)
    >>> result = crop(image=np.zeros((300, 400)), bboxes=[[100, 100, 120, 180]])
    >>> result["image"].shape, result["bboxes"]
    ((80, 60), [[25.0, 20.0, 35.0, 60.0]])
    """

    size: Size
    _: KW_ONLY
    margin: Annotated[float, number(1 / LIMIT, LIMIT)] = 1.25
    scale: ScaleRange | None = None
    degrees: Degrees = 0
    shift: Annotated[float, number(0, LIMIT)] = 0
    interpolation: WarpFilter = "bilinear"
    fill: BorderFill = 0
    padding_mode: PaddingMode = "constant"
    mask_fill: MaskFill = None

    _reads_inputs = True

    def _check(self) -> None:
        if isinstance(self.size, tuple) and len(self.size) != 2:
            raise ValueError(f"size={self.size} must be (height, width), or one int for both.")

    def _describe(self, script: Script) -> None:
        before, when = size_of(script), script.when
        size = self.size[::-1] if isinstance(self.size, tuple) else (self._arguments["size"],) * 2
        edges = script.search(FindFirstBox, _EDGES, when=when, size=before)
        left, top, right, bottom = (edge / PARTS_OF_A_PIXEL for edge in edges)
        drawn = {
            f"shift {axis}": script.within(f"shift {axis}", (-self.shift, self.shift))
            for axis in "xy"
        }
        drawn |= {
            "angle": script.within("angle", self.degrees),
            "scale": script.within("scale", self.scale or (1.0, 1.0)),
        }
        x = (left + right) / 2 + drawn["shift x"] * (right - left)
        y = (top + bottom) / 2 + drawn["shift y"] * (bottom - top)
        # How many of the source's pixels one of the output spans.
        pixel = maximum((right - left) / size[0], (bottom - top) / size[1]) * self.margin
        pixel = where(when, pixel, 1.0)
        matrix = affine_matrix(
            (x, y), drawn["angle"], (size[0] / 2 - x, size[1] / 2 - y), drawn["scale"] / pixel
        )
        after = [where(when, new, old) for new, old in zip(size, before, strict=True)]
        warp_by(script, self, AffineMap(matrix), when, drawn, after, reads_part=True)


def _as_overlaps(options: Any, name: str) -> tuple[float, ...]:
    overlaps = as_floats(options, name)
    if min(overlaps) < 0:
        raise ValueError(f"{name}={options!r} must be overlaps of 0 or more.")
    return overlaps


class RandomIoUCrop(RandomStep):
    """Crop a drawn window that overlaps one of the boxes by a drawn amount (Liu et al., 2016).

    A box whose centre is not in the window becomes all zeros, so follow this step with
    `SanitizeBoundingBoxes`. A sample without boxes stays as it is.

    Args:
        min_scale: The least share of each side that the window takes.
        max_scale: The greatest.
        min_aspect_ratio: The least width of the window over its height.
        max_aspect_ratio: The greatest.
        sampler_options: The least intersections over union, of which one is drawn. One of 1 or more
            leaves the sample as it is. By default they are 0, 0.1, 0.3, 0.5, 0.7, 0.9 and 1.
        trials: How many windows are tried before another option is drawn. After 100 options, the
            sample stays as it is.

    >>> import numpy as np, augpad
    >>> crop = augpad.RandomIoUCrop(0.5, 0.5, sampler_options=[0.1])
    >>> crop(image=np.zeros((80, 100)), bboxes=[[20, 20, 60, 60]])["image"].shape
    (40, 50)
    """

    min_scale: Annotated[float, number(0, 1)] = 0.3
    max_scale: Annotated[float, number(0, 1)] = 1.0
    min_aspect_ratio: Annotated[float, number(0)] = 0.5
    max_aspect_ratio: Annotated[float, number(0)] = 2.0
    sampler_options: Annotated[Sequence[float], Argument(_as_overlaps)] | None = None
    trials: Annotated[int, whole_number(1, 10_000)] = 40

    _reads_inputs = True

    def _check(self) -> None:
        for name in "scale", "aspect_ratio":
            least, most = (self._arguments[f"{end}_{name}"] for end in ("min", "max"))
            if least > most:
                raise ValueError(f"min_{name}={least} must not be above max_{name}={most}.")

    def _describe(self, script: Script) -> None:
        size = size_of(script)
        window = script.search(
            FindOverlap,
            _EDGES,
            when=script.when,
            size=size,
            key=script.key("windows"),
            scales=(self.min_scale, self.max_scale),
            ratios=(self.min_aspect_ratio, self.max_aspect_ratio),
            overlaps=self.sampler_options or (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0),
            trials=self.trials,
        )
        is_cropped = window[2] > 0
        script.add(DropBoxes(window, is_cropped))
        for axis, first, stop, length in zip("WH", window, window[2:], size, strict=False):
            side = where(is_cropped, stop - first, length)
            script.window_at(axis, side, first, (0, length - side), Outside("edge"))
        script.clip()
