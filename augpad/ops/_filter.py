"""The ops that make each pixel of an image a weighted sum of those around it."""

import dataclasses

from ..executors._filter import BlurPass, SharpenPass
from ..expressions._symbols import Number
from ._colour import ValueOp
from ._effect import Effect
from ._lowering import Passes


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Sharpen(ValueOp):
    factor: Number

    def effect(self) -> Effect:
        return Effect(spares_masks=True, needs_unit=True)

    def lower(self, passes: Passes) -> None:
        if passes.is_image:
            self.check_colours(passes)
            passes.settle(planar=True)
            passes.add(SharpenPass, planar=True, when=self.when, factor=self.factor)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Blur(ValueOp):
    radii: tuple[int, int]  # along H and W
    sigma: Number
    greatest_sigma: float

    def lower(self, passes: Passes) -> None:
        if passes.is_image:
            self.check_levels(passes)
            passes.settle(planar=True)
            passes.add(
                BlurPass,
                planar=True,
                when=self.when,
                radii=self.radii,
                sigma=self.sigma,
                greatest_sigma=self.greatest_sigma,
            )
