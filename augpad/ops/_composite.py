"""Composite, by tiles: makes each sample of regions that several samples of its batch fill."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..batch._rows import LabelsGetter
from ..expr._symbols import Number
from ._effect import Effect
from ._lowering import Fill, Passes
from ._moves import Move
from ._op import BatchOp, Op, Reading
from ._window import Outside, Window


class Tile(NamedTuple):
    partner: int  # how many samples before the one that is being made, cyclically
    spans: Mapping[str, tuple[Number, Number]]  # on H and W, where its region starts and stops
    # On H and W, whether the partner lies against the region's end, and not its start.
    is_at_end: Mapping[str, bool]


@dataclass(frozen=True, eq=False)
class Composite(BatchOp):
    """A partner is cut or filled to its region. All that has a row for each object is joined."""

    sizes: Mapping[str, Number]  # of H and W
    tiles: Sequence[Tile]  # the first gives the sample its entries that are not joined
    outside: Outside
    when: Number
    labels_getter: LabelsGetter  # these two say what has a row for each box
    fields: Iterable[str] | None

    def effect(self) -> Effect:
        return self.outside.effect()._replace(spares_masks=True, drops_rows=True)


@dataclass(frozen=True, eq=False)
class Embed(Op):
    """Puts a tile in its place on the canvas, but leaves its pixels for a paste where it can.

    Only what may be the masks of objects is padded, as each of those covers the whole canvas.
    """

    window: Window  # the canvas, as seen from the tile

    def effect(self) -> Effect:
        return self.window.effect()

    def lower(self, passes: Passes) -> None:
        if passes.role == "masks":
            self.window.lower(passes)

    def moves(self) -> Sequence[Move]:
        return self.window.moves()

    def mirrored(self, passes: Passes) -> Mapping[str, Reading]:
        return {}

    def inverse(self, fill: Fill) -> Sequence[Op]:
        raise TypeError("A tile is only a part of a sample, so it cannot be undone.")
