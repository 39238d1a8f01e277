"""Select: clips the boxes, and drops the rows of those that are too small or too much cut off."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays._types import Array, Host
from ..batch._boxes import inside, to_corners
from ..expr._symbols import Number, maximum
from ..expr._values import Values
from ._coordinates import CoordinatePass
from ._effect import Effect
from ._lowering import Passes
from ._moves import Clip, Move
from ._op import StillOp
from ._pass import NativeForm, WholePass

# A box exactly at a threshold stays, though its float32 numbers have been rounded on the way.
_SLACK = 2**-22  # of the image's longer side
_VISIBILITY_SLACK = 1e-5


class Thresholds(NamedTuple):
    side: float
    area: float
    visibility: float

    @property
    def least_share(self) -> float:
        return self.visibility - _VISIBILITY_SLACK

    def are_large(self, corners: Host, size: Sequence[int]) -> Host:
        """For boxes that lie in an image of this size."""
        sides = corners[:, 2:] - corners[:, :2] + _SLACK * max(size)
        return (sides >= self.side).all(axis=1) & (sides.prod(axis=1) >= self.area)


@dataclass(frozen=True, eq=False)
class Select(StillOp):
    """It ends a program. Its passes say which rows stay, and the runner takes those."""

    sizes: Mapping[str, Number]
    thresholds: Thresholds

    def effect(self) -> Effect:
        return Effect(drops_rows=True)

    def lower(self, passes: Passes) -> None:
        pass

    def moves(self) -> Sequence[Move]:
        return [Clip(self.sizes, 1, only_boxes=True)]

    def judging(self, moving: CoordinatePass) -> "SelectPass":
        """The pass for the boxes that `moving` gives."""
        return SelectPass(
            letters=moving.letters[1:],
            shape=moving.shape[:-1],
            source_dtype=moving.dtype,
            dtype=np.dtype(bool),
            role=moving.final_role,
            size=(self.sizes["H"], self.sizes["W"]),
            thresholds=self.thresholds,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class SelectPass(WholePass):
    """Says of each box whether its part in the image is large enough."""

    role: str
    size: tuple[Number, Number]
    thresholds: Thresholds

    def run(self, array: Array, values: Values) -> Array:
        size = tuple(map(values, self.size))
        corners = to_corners(array[:, :4].astype(np.float64), self.role, size)
        return self.thresholds.are_large(inside(corners, size), size)

    def native_form(self) -> NativeForm:
        side, area, _ = self.thresholds
        return NativeForm(
            "select",
            {"size": self.size[::-1], "slack": [_SLACK * maximum(*self.size)]},
            {"role": self.role, "least_side": side, "least_area": area},
        )
