"""The ops that pad, crop and flip. They only change the index maps of the open gather."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..expr._symbols import Number, may
from ._effect import Effect
from ._lowering import Fill, Passes, Share
from ._moves import Clip, Drop, Flip, Move, Shift, Swap
from ._op import MIRRORING_MODES, Op, Reading, Show, StillOp


class Outside(NamedTuple):
    """What lies beyond an image's edge."""

    mode: str = "constant"
    fill: Fill = 0
    mask_fill: Fill = None

    def effect(self, blends: bool = False) -> Effect:
        """That of an op which moves pixels, and may bring this border into view."""
        fill, is_constant = self.fill, self.mode == "constant"
        if self.mask_fill is not None:
            is_alike = is_constant and fill == self.mask_fill
        elif isinstance(fill, dict):
            is_alike = not (is_constant and any(map(np.any, fill.values())))  # type: ignore[arg-type]
        else:
            is_alike = not (is_constant and np.any(fill or 0))
        return Effect(
            moves=True,
            blends=blends,
            spares_masks=not is_alike,
            needs_unit=isinstance(fill, Share),
            mask_fill=self.mask_fill,
            fill=fill if is_constant else None,
        )


@dataclass(frozen=True, eq=False)
class Window(Op):
    """Along one axis of `length`, the `size` positions from `start` on."""

    axis: str
    length: Number
    size: Number
    start: Number
    least: Number  # bounds on `start`, whatever is drawn
    greatest: Number
    outside: Outside

    def lower(self, passes: Passes) -> None:
        factor, least, greatest = passes.factors[self.axis], self.least, self.greatest
        passes.close_if_pasted()
        if self._may_overhang():
            passes.extend(self.axis, *passes.rule(*self.outside))
        if may(greatest > 0) or may(least + self.size < self.length):
            passes.cropped.add(self.axis)
        if may(greatest > least) or may(least != 0) or may(self.size != self.length):
            shifted = passes.axis(self.axis).shifted(self.start * factor, self.size * factor)
            passes.set_axis(self.axis, shifted)

    def effect(self) -> Effect:
        return self.outside.effect()

    def _may_overhang(self) -> bool:
        overhangs = may(self.least < 0) or may(self.greatest + self.size > self.length)
        return overhangs and may(self.size != 0)

    def mirrored(self, passes: Passes) -> Mapping[str, Reading]:
        axis, mode, factor = self.axis, self.outside.mode, passes.factors[self.axis]
        if mode not in MIRRORING_MODES or not self._may_overhang():
            return {}
        slopes = int(axis == "W"), int(axis == "H"), int(axis == "D")
        return {axis: Reading(slopes, self.start * factor, self.length * factor, mode)}

    def moves(self) -> Sequence[Move]:
        return [Shift(self.axis, self.start)]

    def inverse(self, fill: Fill) -> Sequence[Op]:
        starts = -self.start, -self.greatest, -self.least
        return [Window(self.axis, self.size, self.length, *starts, Outside("constant", fill, fill))]

    def phrases(self, show: Show) -> Sequence[str]:
        return [f"{self.axis} offset {show(self.start)}"]


@dataclass(frozen=True, eq=False)
class Mirror(Op):
    axis: str
    length: Number
    when: Number
    swaps: tuple[tuple[int, int], ...] | None = ()  # joints that trade places; None if not said

    def effect(self) -> Effect:
        return Effect(moves=True)

    def mirrored(self, passes: Passes) -> Mapping[str, Reading]:
        return {}  # it has no border

    def lower(self, passes: Passes) -> None:
        passes.close_if_pasted()
        passes.set_axis(self.axis, passes.axis(self.axis).mirrored(self.when))

    def moves(self) -> Sequence[Move]:
        flip = Flip(self.axis, self.length, self.when)
        return [flip, Swap(self.swaps, self.when)] if self.swaps else [flip]

    def inverse(self, fill: Fill) -> Sequence[Op]:
        return [self]

    def phrases(self, show: Show) -> Sequence[str]:
        return [f"{self.axis} flip {show(self.when, bool)}"]


@dataclass(frozen=True, eq=False)
class DropBoxes(StillOp):
    """Leaves no area to the boxes whose centres lie outside a window."""

    window: Sequence[Number]  # left, top, right and bottom
    when: Number

    def effect(self) -> Effect:
        return Effect(moves=True)

    def lower(self, passes: Passes) -> None:
        pass

    def moves(self) -> Sequence[Move]:
        return [Drop(self.window, self.when)]


@dataclass(frozen=True, eq=False)
class ClipBoxes(StillOp):
    """The end of a geometric step."""

    sizes: Mapping[str, Number]
    when: Number

    def effect(self) -> Effect:
        return Effect(moves=True)

    def lower(self, passes: Passes) -> None:
        pass

    def moves(self) -> Sequence[Move]:
        return [Clip(self.sizes, self.when)]
