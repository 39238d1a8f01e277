"""`RandomPerspective`."""

import functools
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated

from ..expr._symbols import Number, floor, maximum, minimum, real, where
from ..ops._maps import Pair, ProjectiveMap
from ..run._script import Script
from ._arguments import BorderFill, MaskFill, PaddingMode, Probability, number
from ._interpolation import WarpFilter
from ._step import MayImitate, RandomStep
from ._warps import size_of, warp_by

# Clockwise, each corner with whether it lies at the right, and at the bottom.
_CORNERS = {"top left": (0, 0), "top right": (1, 0), "bottom right": (1, 1), "bottom left": (0, 1)}


class RandomPerspective(RandomStep, MayImitate):
    """With probability `p`, move each corner inwards by a drawn amount, and the image with them.

    The size stays the same. A point goes where its pixel goes, a box becomes the smallest box
    around its moved corners, and masks take the nearest pixel. It refuses optical flow.

    Args:
        distortion_scale: How far a corner may move, as a share of half the width and height. Above
            0.5 the corners could fold the image over, and those that would move half as far.

    >>> import numpy as np, augpad
    >>> tilt = augpad.RandomPerspective(0.5, p=1)
    >>> result = tilt(image=np.ones((100, 100)), bboxes=[[0, 0, 99, 99]], key=0)
    >>> float(result["image"][0, 0]), all(0 <= edge <= 99 for edge in result["bboxes"][0])
    (0.0, True)
    """

    distortion_scale: Annotated[float, number(0, 1)] = 0.5
    p: Probability = 0.5
    interpolation: WarpFilter = "bilinear"
    fill: BorderFill = 0
    _: KW_ONLY
    padding_mode: PaddingMode = "constant"
    mask_fill: MaskFill = None

    def _describe(self, script: Script) -> None:
        size = size_of(script)
        drawn: dict[str, Number] = {
            f"{name} {axis}": script.draw(
                f"{name} {axis}", floor(self.distortion_scale * (length // 2)) + 1
            )
            for name in _CORNERS
            for axis, length in zip("xy", size, strict=True)
        }
        # As in torchvision, the far corners start one pixel inside the image's far edges.
        sides = maximum(size[0] - 1, 1), maximum(size[1] - 1, 1)
        shifts = [shift / sides[place % 2] for place, shift in enumerate(drawn.values())]
        is_convex = _is_convex(_corners(shifts))
        corners = _corners([where(is_convex, x, minimum(x, 0.5) / 2) for x in shifts])
        to_source = _from_rectangle(corners, sides).inverted().rescaled(1, -0.5)
        drawn["perspective"] = script.chance("", self.p) * (sum(drawn.values()) > 0)
        when = script.when * drawn["perspective"]
        warp_by(script, self, to_source, when, drawn)


def _corners(shifts: Sequence[Number]) -> list[Pair]:
    """Those of the unit square, moved inwards. `shifts` has an x and a y for each."""
    return [
        (1 - x if is_right else x, 1 - y if is_low else y)
        for (is_right, is_low), x, y in zip(
            _CORNERS.values(), shifts[::2], shifts[1::2], strict=True
        )
    ]


def _is_convex(corners: Sequence[Pair]) -> Number:
    turns = []
    for place, (x, y) in enumerate(corners):
        (ax, ay), (bx, by) = corners[place - 2], corners[place - 1]
        turns.append((bx - ax) * (y - by) - (by - ay) * (x - bx))
    return functools.reduce(minimum, turns) > 1e-9  # a straight angle is 0 but for rounding


def _from_rectangle(corners: Sequence[Pair], sides: Pair) -> ProjectiveMap:
    """Takes the corners of a rectangle to these, which are in shares of its sides."""
    (x0, y0), (x1, y1), (x2, y2), (x3, y3) = corners
    skew_x, skew_y = x0 - x1 + x2 - x3, y0 - y1 + y2 - y3
    area = (x1 - x2) * (y3 - y2) - (x3 - x2) * (y1 - y2)
    g = (skew_x * (y3 - y2) - skew_y * (x3 - x2)) / area
    h = (skew_y * (x1 - x2) - skew_x * (y1 - y2)) / area
    width, height = map(real, sides)
    return ProjectiveMap(
        [
            *(x1 - x0 + g * x1, (x3 - x0 + h * x3) * width / height, x0 * width),
            *((y1 - y0 + g * y1) * height / width, y3 - y0 + h * y3, y0 * height),
            *(g / width, h / height, 1.0),
        ]
    )
