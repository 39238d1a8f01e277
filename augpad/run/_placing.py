"""Moves a partner's rows to their place in a composite, and finds the fill of a canvas."""

from typing import Any

import numpy as np

from ..batch._batch import Batch
from ..batch._fields import Roles
from ..batch._joining import Found
from ..batch._paths import spliced
from ..expr._streams import Seeding
from ..ops._collage import Piece
from ..ops._window import Outside
from ._script import Script
from ._segment import Segment
from ._stage import Entry


class _Placement:
    """A step that takes a window of one sample, and lays it on a canvas.

    For H and for W, its numbers are the window's start and size, its place, and the canvas's size.
    """

    _name = "Placement"
    _is_random = _makes_tensors = False

    def __init__(self, owner: object, outside: Outside, numbers: tuple[Any, ...]) -> None:
        self._owner, self._outside, self._numbers = owner, outside, numbers

    def _split(self) -> tuple[Any, tuple[Any, ...]]:
        return (_Placement, type(self._outside.fill), repr(self._outside)), self._numbers

    def _with_numbers(self, numbers: tuple[Any, ...]) -> "_Placement":
        return _Placement(repr(self), self._outside, numbers)

    def _describe(self, script: Script) -> None:
        axes = {"H": self._numbers[:4], "W": self._numbers[4:]}
        script.needs(axes)
        for axis, (start, size, _, _) in axes.items():
            script.window(axis, size, start, self._outside)
        script.clip()
        for axis, (_, _, place, length) in axes.items():
            script.window(axis, length, -place, self._outside)

    def __repr__(self) -> str:
        return self._owner if isinstance(self._owner, str) else repr(self._owner)


class Placer:
    def __init__(self, step: object, inputs: Roles | None) -> None:
        self._step, self._inputs = step, inputs
        self._mover = self._segment(_Placement(step, Outside(), (0,) * 8))
        self.copier = self._segment(None)

    def _segment(self, step: _Placement | None) -> Segment:
        segment = Segment(None, self._inputs)
        segment.fuse(Entry(step, None, self._inputs, Seeding()), 0, None)
        return segment

    def filler(self, outside: Outside) -> Segment:
        """A segment that gives each picture's fill, by cropping one pixel outside the picture."""
        return self._segment(_Placement(self._step, outside, (-1, 1, 0, 1) * 2))

    def placed(self, sample: Batch, piece: Piece, size: tuple[int, ...]) -> Batch:
        (top, bottom, left, right), (y, x) = piece.region, piece.origin
        numbers = top - y, bottom - top, top, size[0], left - x, right - left, left, size[1]
        return self._mover.with_steps(_Placement(self._step, Outside(), numbers)).run(sample, None)


def without_pixels(sample: Batch, found: Found) -> Batch:
    """For placing its rows, an image of no channels stands in for all the sample's pictures."""
    first = found.pictures.get(found.first)
    if first is None or first.field.role != "image":
        return sample
    letters, call = first.letters.replace("C", ""), sample.call
    blank = np.empty([*[int(found.frame.sizes.get(axis, 1)) for axis in letters], 0], np.uint8)
    for path in found.pictures:
        call = spliced(call, path, 1, [blank if path == found.first else None])
    return sample.followed_by(call, sample.layout.with_axes(letters + "C"))
