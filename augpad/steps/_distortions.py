"""The steps that shift each pixel by a smooth, drawn field."""

import math
from dataclasses import KW_ONLY
from typing import Annotated, Any

from ..expr._functions import exp
from ..expr._symbols import Number, maximum, minimum, nearest, real
from ..ops._field import FieldMap
from ..run._script import Script
from ._arguments import BorderFill, MaskFill, PaddingMode, Probability, as_floats, as_size, number
from ._declaration import Argument
from ._interpolation import WarpFilter
from ._step import RandomStep
from ._warps import size_of, warp_by

_MOST_CELLS = 2**20
# The variance of a cubic B-spline through white noise of variance 1, along one axis.
_SPLINE_VARIANCE = 151 / 315


def _distort(script: Script, step: Any, field: FieldMap) -> None:
    when = script.sometimes(step.p)
    warp_by(script, step, field, when, {"distortion": when})


def _for_x_and_y(least: float, most: float, is_input: bool) -> Argument:
    def check(value: Any, name: str) -> tuple[float, float]:
        values = as_floats(value, name)
        if len(values) > 2 or not least <= min(values) <= max(values) <= most:
            raise ValueError(
                f"{name}={value!r} must be a number from {least:g} to {most:g}, or two as (x, y)."
            )
        return values[0], values[-1]

    return Argument(check, is_input)


def _kept_variance(sigma: float) -> float:
    """The share of white noise's variance that a blur along one axis leaves."""
    if sigma > 2:
        return 1 / (2 * sigma * math.sqrt(math.pi))
    decay = exp(-0.5 / max(sigma * sigma, 0.01), limit=50)
    assert isinstance(decay, float)
    weights = [math.prod([decay] * (d * d)) for d in range(-8, 9)]
    return math.fsum([weight * weight for weight in weights]) / (
        math.fsum(weights) * math.fsum(weights)
    )


class ElasticTransform(RandomStep):
    """Shift each pixel along H and W by smoothed noise, as if it were seen through water.

    A point goes where its pixel goes, a box becomes the smallest box around its moved outline, and
    masks take the nearest pixel. It refuses optical flow. All slices of a volume move alike.

    Args:
        alpha: The strength, or two as `(x, y)`. As in torchvision, a shift has a standard deviation
            of about `0.08 * alpha / sigma` pixels.
        sigma: The width in pixels of the Gaussian that smooths the noise, or two as `(x, y)`.

    >>> import numpy as np, augpad
    >>> ramp = np.tile(np.arange(400.0), (400, 1))
    >>> shifts = augpad.ElasticTransform(padding_mode="edge")(ramp, key=0) - ramp
    >>> round(float(shifts.std()), 1)
    0.8
    """

    alpha: Annotated[Any, _for_x_and_y(0, 1e6, is_input=True)] = 50.0
    sigma: Annotated[Any, _for_x_and_y(0, 1e6, is_input=False)] = 5.0
    interpolation: WarpFilter = "bilinear"
    fill: BorderFill = 0
    _: KW_ONLY
    padding_mode: PaddingMode = "constant"
    mask_fill: MaskFill = None
    p: Probability = 1.0

    def _describe(self, script: Script) -> None:
        """torchvision blurs noise from -1 to 1 at each pixel, and shifts by `alpha / 2` times that.

        A spline through far fewer nodes is as smooth if they are `sqrt(3) * sigma` apart.
        """
        size = size_of(script)
        cells = [
            maximum(nearest(length / max(math.sqrt(3) * sigma, 0.5)), 1)
            for length, sigma in zip(size, self.sigma, strict=True)
        ]
        deviation = math.sqrt(math.prod(map(_kept_variance, self.sigma)) / 3)
        amplitudes = [alpha * (deviation / 2 / _SPLINE_VARIANCE) for alpha in self.alpha]
        _distort(script, self, FieldMap(size, cells, amplitudes, script.key("field"), "normal"))


class GridDistortion(RandomStep):
    """Shift the middle of each cell of a grid by a drawn amount, and the pixels smoothly with them.

    A volume is distorted along all three axes, and its points are `x, y, z`. A point goes where its
    pixel goes, a box becomes the smallest box around its moved outline, and masks take the nearest
    pixel. It refuses optical flow.

    Args:
        cells: How many there are along each spatial axis: one int, or one per axis as in a size.
        amount: The greatest shift along each axis, as a share of a cell. A typical one is a quarter
            of that. Up to 0.4 the image cannot fold over.

    >>> import numpy as np, augpad
    >>> result = augpad.GridDistortion(4, 0.1)(image=np.zeros((80, 80)), keypoints=[[40, 40]])
    >>> all(38 <= place <= 42 for place in result["keypoints"][0])
    True
    """

    cells: Annotated[Any, Argument(as_size, is_input=True)] = 4
    amount: Annotated[float, number(0, 1)] = 0.1
    _: KW_ONLY
    interpolation: WarpFilter = "bilinear"
    fill: BorderFill = 0
    padding_mode: PaddingMode = "constant"
    mask_fill: MaskFill = None
    p: Probability = 1.0

    def _describe(self, script: Script) -> None:
        axes = "WHD" if "D" in script.sizes else "WH"
        size, counts = list(map(script.length, axes)), script.per_axis(self.cells, "cells")
        cells = [counts[axis] for axis in axes]
        count = math.prod([minimum(each, _MOST_CELLS + 1) for each in cells])
        script.require(
            count <= _MOST_CELLS, "has more than 2**20 cells in all, which is the limit."
        )
        amplitudes: list[Number] = [
            self.amount * real(length) / count for length, count in zip(size, cells, strict=True)
        ]
        _distort(script, self, FieldMap(size, cells, amplitudes, script.key("field"), "uniform"))
