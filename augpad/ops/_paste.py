"""Covers a box of an image with one value, as the last part of a gather."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..expr._symbols import Number
from ._effect import Effect
from ._gather import Paste
from ._lowering import Fill, Passes
from ._op import Show, StillOp


@dataclass(frozen=True, eq=False)
class PasteBox(StillOp):
    sides: Mapping[str, tuple[Number, Number]]  # by axis, the start and the size
    fill: Fill
    when: Number

    def effect(self) -> Effect:
        return Effect(spares_masks=True, fill=self.fill)

    def lower(self, passes: Passes) -> None:
        if not passes.is_image:
            return
        passes.close_if_pasted()
        sides = [
            (
                passes.letters.index(axis),
                start * passes.factors[axis],
                size * self.when * passes.factors[axis],
            )
            for axis, (start, size) in self.sides.items()
        ]
        passes.paste = Paste(tuple(sides), passes.along_channels(passes.pixel(self.fill)))

    def phrases(self, show: Show) -> Sequence[str]:
        starts = [f"{axis} cutout {show(start)}" for axis, (start, _) in self.sides.items()]
        return [*starts, f"cutout {show(self.when, bool)}"]
