"""The passes that make each pixel a weighted sum of those around it, along H and W.

They take the same steps, in the same precision, as csrc/loops/filter_loops.cpp.
"""

import abc
import dataclasses
import math

import numpy as np

from ..expressions._functions import exp
from ..expressions._symbols import Number, maximum, real, where
from ..expressions._values import Values
from ..support._arrays import Array, along, dtype_name
from ._boundary import source_index
from ._gather import GatherPass
from ._levels import Levels
from ._pass import NativeForm, Pass


def _neighbours(levels: Levels, pixels: Array, letter: str, radius: int) -> list[Array]:
    """`pixels` shifted along an axis by `-radius` to `radius`, with reflected borders."""
    axis, indexing = levels.letters.index(letter), levels.indexing
    length = pixels.shape[axis]
    positions = indexing.arange(length + 2 * radius) - radius
    index = source_index(indexing.xp, positions, length, "reflect")
    padded = indexing.take(pixels, index, axis, per_sample=False)
    return [padded[along(axis, start, start + length)] for start in range(2 * radius + 1)]


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class FilterPass(Pass):
    applies: Number = 1  # a sample for which this is 0 is copied

    @property
    @abc.abstractmethod
    def margins(self) -> tuple[int, ...]:
        """How far a pixel's neighbours reach, along H and W."""

    @abc.abstractmethod
    def filtered(self, levels: Levels) -> Array: ...

    def absorb(self, gather: GatherPass) -> Pass | None:
        """In place of a copy that follows, this copies the samples that it would skip."""
        if not gather.only_copies:
            return None
        return dataclasses.replace(
            self, order=gather.order, when=1, applies=self.applies * self.when
        )

    def run(self, array: Array, values: Values) -> Array:
        levels = Levels(array, self.letters, values)
        applies = levels.indexing.per_sample(self.applies)
        is_one = getattr(applies, "ndim", 0) == 0
        if 0 in array.shape or (is_one and not applies):
            return levels.stored(levels.pixels)
        with np.errstate(all="ignore"):
            result = self.filtered(levels)
        return levels.stored(
            result if is_one else levels.xp.where(applies != 0, result, levels.pixels)
        )


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class SharpenPass(FilterPass):
    """Moves each inner pixel away from a smoothed copy by `factor`."""

    factor: Number
    margins = (1, 1)

    def native_form(self) -> NativeForm:
        return NativeForm("sharpen", [self.applies, real(self.factor)])

    def filtered(self, levels: Levels) -> Array:
        xp, pixels, indexing = levels.xp, levels.pixels, levels.indexing
        square, inner = pixels, []
        for letter in "HW":
            before, centre, after = _neighbours(levels, square, letter, 1)
            square = before + centre + after
            axis = self.letters.index(letter)
            places = indexing.arange(pixels.shape[axis])
            inner.append(indexing.spread((places > 0) & (places < pixels.shape[axis] - 1), axis))
        smooth = (square + pixels * 4) * (1 / 13)
        smooth = xp.floor(smooth + 0.5) if levels.is_integer else smooth
        sharp = (smooth - pixels) * levels.parameter(1.0 - self.factor) + pixels
        return levels.clamped(xp.where(inner[0] & inner[1], sharp, pixels))


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class BlurPass(FilterPass):
    """A Gaussian, cut off at the radii and scaled to sum to 1. Borders are reflected."""

    radii: tuple[int, int]  # along H and W
    sigma: Number
    greatest_sigma: float

    @property
    def _least_weight(self) -> float:
        """Weights below this share of the centre's are too small to show, and are left out."""
        return 2.0 ** {"uint8": -14, "float64": -55}.get(dtype_name(self.dtype), -26)

    def _reach(self, radius: int) -> int:
        return int(
            min(radius, self.greatest_sigma * math.sqrt(-2 * math.log(self._least_weight)) + 1)
        )

    @property
    def margins(self) -> tuple[int, ...]:
        return tuple(map(self._reach, self.radii))

    def _decay(self) -> Number:
        """A pixel `d` away has the weight `decay ** (d * d)`."""
        sigma = maximum(self.sigma, 0.1)  # below which no neighbour counts in any dtype
        return exp(-0.5 / (sigma * sigma), limit=50)

    def _weights(self, radius: int) -> list[Number]:
        """From the centre outwards."""
        weight = ratio = decay = self._decay()
        weights: list[Number] = [1.0]
        total: Number = 1.0
        for _ in range(radius):
            weights.append(where(weight >= self._least_weight, weight, 0.0))
            total = total + 2 * weights[-1]
            ratio = ratio * (decay * decay)
            weight = weight * ratio
        return [weight / total for weight in weights]

    def native_form(self) -> NativeForm:
        return NativeForm(
            "blur",
            [self.applies, self._decay()],
            self.margins,
            [self._least_weight],
        )

    def filtered(self, levels: Levels) -> Array:
        pixels = levels.pixels
        for letter, radius in zip("HW", self.margins, strict=True):
            near = _neighbours(levels, pixels, letter, radius)
            weights = list(map(levels.parameter, self._weights(radius)))
            pixels = near[radius] * weights[0]
            for d in range(1, radius + 1):
                pixels = pixels + (near[radius - d] + near[radius + d]) * weights[d]
        return pixels + 0.5 if levels.is_integer else pixels
