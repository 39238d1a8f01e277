"""Composite: makes each sample of layers, which other samples of its batch fill."""

import abc
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ..batch._rows import LabelsGetter
from ..expr._symbols import Number
from ._effect import Effect
from ._op import BatchOp
from ._window import Outside


class Layer(NamedTuple):
    """What a partner adds to a sample. It hides what lies below, unless it has a `share`."""

    partner: int  # how many samples before the one that is being made, cyclically
    region: Sequence[int] | None = None  # the top, bottom, left and right that it is cut to
    # On H and W, whether the partner ends with the region or starts with it. By default it starts
    # with the sample.
    is_at_end: Sequence[bool] | None = None
    share: int = 0  # of each pixel, in parts of `WHOLE_SHARE`
    subset: int | None = None  # a word that picks instances, which are then all that is pasted


class Backdrop(NamedTuple):
    size: tuple[int, int]
    outside: Outside


@dataclass(frozen=True, eq=False, kw_only=True)
class Composite(BatchOp):
    """All that has a row for each object is joined."""

    when: Number
    labels_getter: LabelsGetter  # these two say what has a row for each box
    fields: Iterable[str] | None
    canvas: Backdrop | None = None  # without one, the layers lie on the sample itself

    samples: ClassVar[int] = 2  # how many it makes into one

    @abc.abstractmethod
    def numbers(self) -> Sequence[Number]:
        """The integers that it draws for a sample."""

    @abc.abstractmethod
    def layers(self, numbers: Sequence[int]) -> Sequence[Layer]:
        """For their values, from the bottom up."""

    def check_roles(self, step: object, pictures: set[str], rows: set[str | None]) -> None:
        """Refuse a batch whose pictures, and whose rows that are not empty, have these roles."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Quarters(Composite):
    """Four samples meet at a centre."""

    centre: Mapping[str, Number]
    canvas: Backdrop

    samples = 4

    def effect(self) -> Effect:
        return self.canvas.outside.effect()._replace(spares_masks=True, drops_rows=True)

    def numbers(self) -> Sequence[Number]:
        return self.centre["H"], self.centre["W"]

    def layers(self, numbers: Sequence[int]) -> Sequence[Layer]:
        (y, x), (height, width) = numbers, self.canvas.size
        spans = itertools.product([(0, y), (y, height)], [(0, x), (x, width)])
        return [
            Layer(partner, (*rows, *columns), (partner < 2, partner % 2 == 0))
            for partner, (rows, columns) in enumerate(spans)
        ]


@dataclass(frozen=True, eq=False, kw_only=True)
class PasteInstances(Composite):
    subset: Number

    def effect(self) -> Effect:
        return Effect(moves=True, spares_masks=True, drops_rows=True)

    def numbers(self) -> Sequence[Number]:
        return [self.subset]

    def layers(self, numbers: Sequence[int]) -> Sequence[Layer]:
        return [Layer(1, subset=numbers[0])]

    def check_roles(self, step: object, pictures: set[str], rows: set[str | None]) -> None:
        if rows.isdisjoint(("masks", "polygons")):
            raise TypeError(
                f"{step!r} needs the shape of each instance. Pass masks= with a plane for each, or "
                "polygons=. For boxes alone, use CutMix."
            )
