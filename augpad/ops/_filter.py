"""Filter: makes each pixel of an image a weighted sum of those around it, along its axes.

The portable forms take the same steps, in the same precision, as csrc/loops/filter_loops.cpp.
"""

import abc
import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from ..arrays._types import Array, DType, along, dtype_name
from ..cuda._forms import CudaForm
from ..expr._functions import exp
from ..expr._symbols import Number, floor, maximum, minimum, real, where
from ..expr._values import Values
from ._boundary import source_index
from ._curve import in_floats
from ._effect import Effect
from ._gather import view_pass
from ._indexing import Indexing
from ._levels import Levels
from ._lowering import Passes
from ._pass import NativeForm, Pass, SameOnCuda
from ._regions import Extent, Spans, lengths_of
from ._value_op import ValueOp

_MAX_RADIUS_ON_CUDA = 127  # so that a row of a tile fits a block's memory


def neighbours(indexing: Indexing, pixels: Array, axis: int, radius: int, mode: str) -> list[Array]:
    """`pixels` shifted along an axis by `-radius` to `radius`."""
    length = pixels.shape[axis]
    positions = indexing.arange(length + 2 * radius) - radius
    index = source_index(indexing.xp, positions, length, mode)
    padded = indexing.take(pixels, index, axis, per_sample=False)
    return [padded[along(axis, start, start + length)] for start in range(2 * radius + 1)]


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class FilterPass(Pass):
    is_local = True

    @property
    @abc.abstractmethod
    def margins(self) -> Mapping[str, int]:
        """How far a pixel's neighbours reach, by axis."""

    def narrowed(self, wanted: Spans, source: Extent) -> tuple[Spans, list[Pass]]:
        """It filters a margin too, where a false border spoils it, and a crop drops that."""
        needed = dict(wanted)
        for axis, (first, stop) in wanted.items():
            margin = self.margins.get(self.letters[axis], 0)
            needed[axis] = maximum(first - margin, 0), minimum(stop + margin, source.shape[axis])
        filtered = dataclasses.replace(self, shape=lengths_of(needed, self.shape))
        inner = {
            axis: (first - needed[axis][0], stop - needed[axis][0])
            for axis, (first, stop) in wanted.items()
        }
        fields = {"order": self.order, "batched": self.batched, "when": self.when}
        return needed, [filtered, view_pass(inner, filtered.shape, self.dtype, **fields)]


class SumFilterPass(FilterPass):
    """A filter that sums its neighbours in floats."""

    @abc.abstractmethod
    def filtered(self, levels: Levels) -> Array: ...

    def run(self, array: Array, values: Values) -> Array:
        levels = Levels(array, self.letters, values)
        with np.errstate(all="ignore"):
            return levels.stored(levels.pixels if 0 in array.shape else self.filtered(levels))


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class SharpenPass(SameOnCuda, SumFilterPass):
    """Moves each inner pixel away from a smoothed copy by `factor`."""

    factor: Number

    @property
    def margins(self) -> Mapping[str, int]:
        return {"H": 1, "W": 1}

    def native_form(self) -> NativeForm:
        return NativeForm("sharpen", {"factor": [real(self.factor)]})

    def filtered(self, levels: Levels) -> Array:
        xp, pixels, indexing = levels.xp, levels.pixels, levels.indexing
        square, inner = pixels, []
        for letter in "HW":
            axis = self.letters.index(letter)
            before, centre, after = neighbours(indexing, square, axis, 1, "reflect")
            square = before + centre + after
            places = indexing.arange(pixels.shape[axis])
            inner.append(indexing.spread((places > 0) & (places < pixels.shape[axis] - 1), axis))
        smooth = (square + pixels * 4) * (1 / 13)
        smooth = xp.floor(smooth + 0.5) if levels.is_integer else smooth
        sharp = (smooth - pixels) * levels.parameter(1.0 - self.factor) + pixels
        return levels.clamped(xp.where(inner[0] & inner[1], sharp, pixels))


def _least_weight(dtype: DType) -> float:
    """Weights below this share of the centre's are too small to show, and are left out."""
    return 2.0 ** {"uint8": -14, "float64": -55}.get(dtype_name(dtype), -26)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class BlurPass(SumFilterPass):
    """A Gaussian, cut off at the radii and scaled to sum to 1. Borders are reflected."""

    radii: Mapping[str, int]  # along H or D, and then W
    sigma: Number
    least_weight: float

    @property
    def margins(self) -> Mapping[str, int]:
        return self.radii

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
            weights.append(where(weight >= self.least_weight, weight, 0.0))
            total = total + 2 * weights[-1]
            ratio = ratio * (decay * decay)
            weight = weight * ratio
        return [weight / total for weight in weights]

    def native_form(self) -> NativeForm:
        (row_axis, rows), (_, columns) = self.radii.items()
        settings = {
            "row_axis": row_axis,
            "row_radius": rows,
            "column_radius": columns,
            "least_weight": self.least_weight,
        }
        return NativeForm("blur", {"decay": [self._decay()]}, settings)

    def cuda_form(self) -> CudaForm | None:
        if max(self.radii.values()) > _MAX_RADIUS_ON_CUDA:
            return None
        name, parameters, settings = self.native_form()
        settings = dict(settings)
        settings["is_along_depth"] = settings.pop("row_axis") == "D"
        return CudaForm(name, parameters, settings)

    def filtered(self, levels: Levels) -> Array:
        pixels = levels.pixels
        for letter, radius in self.radii.items():
            near = neighbours(
                levels.indexing, pixels, self.letters.index(letter), radius, "reflect"
            )
            weights = list(map(levels.parameter, self._weights(radius)))
            pixels = near[radius] * weights[0]
            for d in range(1, radius + 1):
                pixels = pixels + (near[radius - d] + near[radius + d]) * weights[d]
        return pixels + 0.5 if levels.is_integer else pixels


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Sharpen(ValueOp):
    factor: Number

    def effect(self) -> Effect:
        return Effect(spares_masks=True, needs_unit=True)

    def lower(self, passes: Passes) -> None:
        if passes.is_image:
            self.check_colours(passes)
            passes.make_source(planar=True)
            passes.add(SharpenPass, planar=True, when=self.when, factor=self.factor)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Blur(ValueOp):
    radii: Mapping[str, int]  # by axis
    sigma: Number
    greatest_sigma: Number
    least_weight: float = 0.0  # as a share of the centre's; smaller weights are left out

    def lower(self, passes: Passes) -> None:
        if not passes.is_image:
            return
        self.check_numbers(passes, has_no_alpha=False)
        with in_floats(passes):
            least_weight = max(_least_weight(passes.dtype), self.least_weight)
            reach = floor(self.greatest_sigma * math.sqrt(-2 * math.log(least_weight)) + 1)
            radii = {axis: int(minimum(self.radii.get(axis, 0), reach)) for axis in "DHW"}
            planes = [{"H": radii["H"], "W": radii["W"]}]
            for own in [*planes, {"D": radii["D"], "W": 0}] if radii["D"] else planes:
                passes.make_source(planar=True)
                passes.add(
                    BlurPass,
                    planar=True,
                    when=self.when,
                    radii=own,
                    sigma=self.sigma,
                    least_weight=least_weight,
                )
