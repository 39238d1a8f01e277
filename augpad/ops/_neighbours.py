"""Filter: the mean of the pixels on a line, and the median of those in a square.

csrc/passes/neighbour_pass.cpp does the same. Each sample draws a radius, up to the greatest.
"""

import dataclasses
from collections.abc import Mapping

from ..arrays._arrays import backend_of, namespace
from ..arrays._types import Array
from ..expr._symbols import Number, nearest, real
from ..expr._values import Values
from ._boundary import source_index
from ._curve import in_floats
from ._filter import FilterPass, SumFilterPass, neighbours
from ._indexing import Indexing
from ._levels import Levels
from ._lowering import Passes
from ._maps import Pair
from ._pass import NativeForm, SameOnCuda, has_kernel_type
from ._value_op import ValueOp


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class _WithRadius(SameOnCuda, FilterPass):
    radius: Number
    radii: range  # all that may be drawn

    @property
    def margins(self) -> Mapping[str, int]:
        return dict.fromkeys("HW", self.radii[-1])


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class StreakPass(_WithRadius, SumFilterPass):
    """The line has the pixel in its middle. Borders are reflected."""

    direction: Pair  # from one of its pixels to the next, before rounding

    def native_form(self) -> NativeForm:
        parameters = {"radius": [self.radius], "direction": list(map(real, self.direction))}
        return NativeForm("neighbours", parameters, {"kind": "streak"})

    def filtered(self, levels: Levels) -> Array:
        xp, indexing = levels.xp, levels.indexing
        total = xp.zeros_like(levels.pixels)
        for number in range(-self.radii[-1], self.radii[-1] + 1):
            shifted = levels.pixels
            for letter, step in zip("WH", self.direction, strict=True):
                axis = self.letters.index(letter)
                places = indexing.arange(shifted.shape[axis]) + indexing.column(
                    nearest(step * number)
                )
                index = source_index(indexing.xp, places, shifted.shape[axis], "reflect")
                shifted = indexing.take(shifted, index, axis, self.batched)
            counts = indexing.per_sample(self.radius) >= abs(number)
            if counts is not False:
                total = total + (shifted if counts is True else xp.where(counts, shifted, 0.0))
        mean = total * levels.parameter(1.0 / (2 * self.radius + 1))
        return mean + 0.5 if levels.is_integer else mean


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class MedianPass(_WithRadius):
    """Past a border the edge is repeated. A NaN counts as the greatest value."""

    def native_form(self) -> NativeForm | None:
        form = NativeForm("neighbours", {"radius": [self.radius]}, {"kind": "median"})
        return form if has_kernel_type(self.dtype) else None

    def run(self, array: Array, values: Values) -> Array:
        xp, indexing = namespace(array), Indexing(array, values)
        pixels = result = backend_of(array).widened(array)
        drawn, (rows, columns) = indexing.per_sample(self.radius), map(self.letters.index, "HW")
        is_shared = getattr(drawn, "ndim", 0) == 0
        for radius in () if 0 in array.shape else [drawn] if is_shared else self.radii:
            square = [
                shifted
                for row in neighbours(indexing, pixels, rows, radius, "edge")
                for shifted in neighbours(indexing, row, columns, radius, "edge")
            ]
            median = xp.sort(xp.stack(square, axis=-1), stable=False)[..., len(square) // 2]
            result = median if is_shared else xp.where(drawn == radius, median, result)
        return xp.astype(result, array.dtype)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Streak(ValueOp):
    radius: Number
    radii: range
    direction: Pair

    def lower(self, passes: Passes) -> None:
        if not passes.is_image:
            return
        self.check_numbers(passes, has_no_alpha=False)
        with in_floats(passes):
            passes.make_source()
            passes.add(
                StreakPass,
                when=self.when,
                radius=self.radius,
                radii=self.radii,
                direction=self.direction,
            )


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Median(ValueOp):
    radius: Number
    radii: range

    def lower(self, passes: Passes) -> None:
        if passes.is_image:
            self.check_numbers(passes, has_no_alpha=False)
            passes.make_source()
            passes.add(MedianPass, when=self.when, radius=self.radius, radii=self.radii)
