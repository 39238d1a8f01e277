"""`RandomGamma`."""

from dataclasses import KW_ONLY
from typing import Annotated

from ..expr._symbols import Number, where
from ..ops._curve import Curve, Pixel, power
from ..run._script import Script
from ._arguments import Flag, Probability, Range, interval
from ._step import RandomValueStep

_IN_HUNDREDTHS = 40  # a range that starts here is plainly meant so


class RandomGamma(RandomValueStep):
    """Raise each value, as a share of white, to a drawn power. Above 1 it darkens the image.

    It takes uint8, uint16 and floats from 0 to 1, and with `own_range` any real numbers. Arrays and
    tensors may have any number of channels, and PIL images must be RGB or grey.

    Args:
        gamma: The power, or a range `(low, high)` to draw it from uniformly.
        per_channel: Whether each channel draws a power of its own.
        own_range: Take the sample's least and greatest value for black and white, as scans and
            normalised images need. With `per_channel`, each channel has a range of its own.

    >>> import numpy as np, augpad
    >>> augpad.RandomGamma(2)(np.array([[0, 51, 255]], np.uint8)).tolist()
    [[0, 10, 255]]
    >>> augpad.RandomGamma(2, own_range=True)(np.array([[-1000, 0, 1000]], np.int16)).tolist()
    [[-1000, -500, 1000]]
    """

    gamma: Annotated[Range, interval(1e-3, 1e3, may_be_one=True)] = (0.8, 1.25)
    _: KW_ONLY
    per_channel: Flag = False
    own_range: Flag = False
    p: Probability = 1.0

    _range_advice = " For a scan, or any other range, pass own_range=True."

    def _check(self) -> None:
        if self._arguments["gamma"][0] >= _IN_HUNDREDTHS:
            raise ValueError(
                f"gamma={self.gamma} would turn all but the brightest values black. For the "
                "gamma_limit of albumentations, divide it by 100."
            )

    def _describe(self, script: Script) -> None:
        gamma = script.for_channels("gamma", self.gamma, self.per_channel)
        formula = _in_own_range if self.own_range else _from_black_to_white
        curve = Curve(
            step=self._name,
            when=script.sometimes(self.p),
            drawn=gamma.by_label,
            formula=lambda pixel: formula(gamma.of(pixel.channel), pixel),
            draws_per_channel=self.per_channel,
            needs_unit=not self.own_range,
            per_channel=self.per_channel,
            advice=self._range_advice,
        )
        script.add(curve)


def _from_black_to_white(gamma: Number, pixel: Pixel) -> Number:
    return power(pixel.value, gamma)


def _in_own_range(gamma: Number, pixel: Pixel) -> Number:
    span = pixel.greatest - pixel.least
    curved = pixel.least + span * power((pixel.value - pixel.least) / span, gamma)
    return where(span > 0, curved, pixel.value)  # a flat image has no range
