"""Lays the pictures of several samples into one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays._arrays import backend_of, namespace, select, upload
from ..arrays._pil import Window
from ..arrays._types import Array, Host
from ._mix import Mixture, mix


class Piece(NamedTuple):
    """Where a partner shows, in pixels of the first image."""

    region: Window  # of the result
    origin: tuple[int, int]  # where the partner's first pixel would lie in the result
    share: int = 0  # as a `Layer`'s
    pixels: Host | None = None  # unless all of the region is pasted, a flag for each of its pixels

    def within(self, window: Window) -> "Piece":
        """Its part in a window of the result, which may be empty."""
        region: list[int] = []
        for axis in 0, 2:
            start = min(max(self.region[axis], window[axis]), window[axis + 1])
            region += start, max(min(self.region[axis + 1], window[axis + 1]), start)
        return self._replace(region=tuple(region))


class Collage(NamedTuple):
    """One picture of the result. As it can be read by windows, a lazy image may stand for it."""

    letters: str
    factor: int  # how many of its pixels match one of the first image's
    ground: Array  # the sample's own picture, or one pixel of a canvas
    is_canvas: bool
    layers: Sequence[tuple[Array, Piece]]

    def read(self, window: Window) -> Array:
        """The window is in pixels of the first image. Only a canvas may be read in part."""
        backend, (top, _, left, _) = backend_of(self.ground), window
        result = self._filled(window) if self.is_canvas else backend.copy(self.ground)
        for picture, whole in self.layers:
            piece = whole.within(window)
            region = piece.region
            if region[0] < region[1] and region[2] < region[3]:
                place = self._index(region, (top, left))
                part = picture[self._index(region, piece.origin)]
                result = backend.written(result, place, self._over(result[place], part, piece))
        return result

    def _index(self, region: Window, origin: tuple[int, int]) -> tuple[slice, ...]:
        spans = {
            axis: slice((start - first) * self.factor, (stop - first) * self.factor)
            for axis, start, stop, first in zip(
                "HW", region[::2], region[1::2], origin, strict=True
            )
        }
        return tuple([spans.get(axis, slice(None)) for axis in self.letters])

    def _filled(self, window: Window) -> Array:
        """First a row, since whole rows are copied many times faster than pixels."""
        lengths = {"W": window[3] - window[2], "H": window[1] - window[0]}
        result = self.ground[tuple([slice(1 if x in lengths else None) for x in self.letters])]
        for axis, length in lengths.items():
            counts = tuple([length * self.factor if x == axis else 1 for x in self.letters])
            result = namespace(result).tile(result, counts)
        return result

    def _over(self, below: Array, part: Array, piece: Piece) -> Array:
        if piece.share:
            table = np.zeros((5, 2), np.int64)
            table[0, 1] = piece.share
            pair = namespace(part).stack([part, below])
            return mix(pair, "N" + self.letters, Mixture(table, 1, True, False), True)[1, ...]
        if (flags := piece.pixels) is None:
            return part
        flags = flags if self.factor == 1 else np.kron(flags, np.ones((self.factor,) * 2, bool))
        if self.letters == "HWC" and _has_dense_pixels(part) and _has_dense_pixels(below):
            # With a pixel as one element, NumPy copies whole runs, which is ten times as fast.
            pixel = np.dtype((np.void, part.shape[2] * part.itemsize))
            np.copyto(below.view(pixel), part.view(pixel), where=flags[..., None])
            return below
        if self.letters.index("H") > self.letters.index("W"):
            flags = flags.T
        flags = flags[tuple([slice(None) if x in "HW" else None for x in self.letters])]
        return select(upload(flags, part), part, below)


def _has_dense_pixels(array: Array) -> bool:
    is_plain = type(array) is np.ndarray and not array.dtype.hasobject
    return is_plain and array.size > 0 and array.strides[2] == array.itemsize
