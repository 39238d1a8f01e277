"""The steps that compute each value by a formula. They take any channels and any real dtype."""

from dataclasses import KW_ONLY
from typing import Annotated

from ..expr._symbols import maximum
from ..ops._curve import Curve
from ..run._script import Script
from ._arguments import Flag, Probability, Range, interval, number, symmetric_interval
from ._step import ChangesValues, RandomValueStep

_LIMIT = 1e4  # on a factor, so that its product with a level fits an int32
_ANY = 1e30  # for floats, whose units are their own


class RandomIntensity(RandomValueStep):
    """Compute `x * scale + shift` with a drawn scale and shift: contrast and brightness.

    Integers round and saturate, and floats are not clamped.

    Args:
        scale: The factor, or a range `(low, high)` to draw it from.
        shift: The range `(low, high)` of what is added, or `s` for `(-s, s)`. It is a share of
            white, which is the greatest value of an integer dtype and 1 for floats.
        per_channel: Whether each channel draws its own.

    >>> import numpy as np, augpad
    >>> augpad.RandomIntensity(2, (0.2, 0.2))(np.array([[0, 50, 200]], np.uint8)).tolist()
    [[51, 151, 255]]
    """

    scale: Annotated[Range, interval(0, _LIMIT, may_be_one=True)] = (0.8, 1.2)
    shift: Annotated[Range, symmetric_interval(_ANY)] = 0.0
    _: KW_ONLY
    per_channel: Flag = False
    p: Probability = 1.0

    def _describe(self, script: Script) -> None:
        scale = script.for_channels("scale", self.scale, self.per_channel)
        shift = script.for_channels("shift", self.shift, self.per_channel)
        low, high = self._arguments["shift"]
        curve = Curve(
            step=self._name,
            when=script.sometimes(self.p),
            drawn=scale.by_label | shift.by_label,
            formula=lambda pixel: pixel.value * scale.of(pixel.channel) + shift.of(pixel.channel),
            draws_per_channel=self.per_channel,
            needs_unit=False,
            shares={"shift": maximum(-low, high)},
        )
        script.add(curve)


class GaussianNoise(RandomValueStep):
    """Add normal noise, drawn anew for each pixel and channel. It follows the key, like any draw.

    Integers round and saturate. The images of one sample get the same noise, unless each has a step
    of its own with `on`.

    Args:
        mean: That of the noise, as a share of white, which is 1 for floats.
        sigma: Its standard deviation in the same unit, or a range `(low, high)` to draw that from.
        clip: Whether floats are kept from 0 to 1. Scans and normalised images need False.

    >>> import numpy as np, augpad
    >>> noisy = augpad.GaussianNoise(sigma=10 / 255)(np.full((512, 512), 128, np.uint8))
    >>> round(float(noisy.mean())), round(float(noisy.std()))
    (128, 10)
    """

    mean: Annotated[float, number(-_ANY, _ANY)] = 0.0
    sigma: Annotated[Range, interval(0, _ANY, may_be_one=True)] = 0.1
    clip: Flag = True
    _: KW_ONLY
    p: Probability = 1.0

    _range_advice = " For a scan, or any other range, pass clip=False."

    def _describe(self, script: Script) -> None:
        mean, sigma = self.mean, script.within("sigma", self.sigma)
        curve = Curve(
            step=self._name,
            when=script.sometimes(self.p),
            drawn={"noise": sigma},
            formula=lambda pixel: pixel.value + (pixel.noise * sigma + mean),
            needs_unit=False,
            key=script.key("noise"),
            clamps=self.clip,
            shares={"mean": abs(mean), "sigma": self._arguments["sigma"][1]},
        )
        script.add(curve)


class Standardize(ChangesValues):
    """Give each sample the mean 0 and the standard deviation 1, as float32.

    A flat one gives zeros. Values that are not finite stay so, and do not count. The layout stays
    as it is, and PIL images give arrays.

    Args:
        per_channel: Whether each channel has a mean and a deviation of its own.

    >>> import numpy as np, augpad
    >>> augpad.Standardize()(np.array([[1000, 3000]], np.uint16))
    array([[-1.,  1.]], dtype=float32)
    """

    _: KW_ONLY
    per_channel: Flag = True

    def _describe(self, script: Script) -> None:
        curve = Curve(
            step=self._name,
            # A division by 0 gives 0, which is right for a flat image.
            formula=lambda pixel: (pixel.value - pixel.mean) * (1 / pixel.deviation),
            needs_unit=False,
            per_channel=self.per_channel,
            standardizes=True,
        )
        script.add_for_all(curve)
