"""A plan: for each output axis, a map from output index to source index or to the fill."""

import math
from typing import Any, NamedTuple

from ._arrays import Array, Host

INDEX_MODES = ("constant", "edge", "reflect", "symmetric", "wrap")
MAX_BYTES = 2**60


class Move(NamedTuple):
    """One step from an output position p towards the source.

    A shift gives `p + offset + scale * choice`. A flip gives `offset - p` if the choice is not 0.
    The choice is the sample's entry in column `slot` of the table that the plan is run with;
    a move without a slot is a plain shift by `offset`, or a flip that always happens.
    """

    flip: bool
    offset: int
    slot: int = -1
    scale: int = 1


class AxisMap(NamedTuple):
    source: int  # the source's axis, or -1 for a new one
    size: int
    first: int  # the boundary rule sees `extent` source elements from `first` on
    extent: int
    mode: str | None = None  # None if no position leaves the source
    moves: tuple[Move, ...] = ()  # in the order in which the data goes through them

    def place(self, choices: Array = None) -> tuple[Any, Any]:
        """Output index i lies at `start + step * i`: two ints, or columns with a row per sample."""
        start, step = 0, 1
        for move in reversed(self.moves):
            choice = int(move.flip) if move.slot < 0 else choices[:, move.slot : move.slot + 1]
            if move.flip:
                start, step = start + choice * (move.offset - 2 * start), step * (1 - 2 * choice)
            else:
                start = start + move.offset + move.scale * choice
        return start, step


def unmoved(source: int, length: int) -> AxisMap:
    return AxisMap(source, length, 0, length)


class Conversion(NamedTuple):
    """Each element becomes `(x - shift[c]) * scale[c]`, where c is its index along `axis`."""

    dtype: str
    axis: int
    shift: tuple[float, ...]  # one in all, or one per channel
    scale: tuple[float, ...]


class Hole(NamedTuple):
    """A box of the output that is overwritten last. It is clipped to the output."""

    spans: tuple[tuple[int, int, Move], ...]  # axis, size, and the shift that gives its start
    fill: Host


class Plan:
    """One pass over a source. Fills have the output's rank and broadcast against it."""

    __slots__ = ("axes", "batched", "conversion", "fill", "hole", "kernel", "order", "to_tensor")

    def __init__(
        self,
        axes: tuple[AxisMap, ...],
        *,
        order: tuple[int, ...] | None = None,
        batched: bool = False,
        fill: Host | None = None,
        conversion: Conversion | None = None,
        hole: Hole | None = None,
        to_tensor: bool = False,
    ) -> None:
        self.axes = axes
        self.order = order  # of the output's axes in memory, outermost first; None for C order
        self.batched = batched  # each index of output axis 0 has its own row of choices
        self.fill = fill
        self.conversion = conversion
        self.hole = hole
        self.to_tensor = to_tensor
        self.kernel: Any = None  # the native executor's compiled form, for the latest strides

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple([axis.size for axis in self.axes])

    def geometry(self) -> "Plan":
        """The part that only moves elements."""
        if not (self.conversion or self.hole or self.to_tensor):
            return self
        return Plan(self.axes, order=self.order, batched=self.batched, fill=self.fill)


def check_size(shape: tuple[int, ...], itemsize: int) -> None:
    # Symbolic lengths are left out, as comparing them would tie a traced graph to their values.
    if math.prod([n for n in shape if type(n) is int and n]) * max(itemsize, 1) > MAX_BYTES:
        raise ValueError(f"An output of shape {shape} is too big: the limit is 2**60 bytes.")
