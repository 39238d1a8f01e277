"""Which source pixels each resized pixel blends, and with what weights.

The same steps as csrc/resample/taps.cpp and csrc/loops/weight_loops.cpp, and so the same bits. With
n pixels resized to m, positions count steps of 1 / (2 * m) source pixels. Then the centre of source
pixel j is at (2 * j + 1) * m and that of output i at (2 * i + 1) * n, both whole.
"""

import math
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ..arrays._arrays import device_of, namespace
from ..arrays._types import Array

FILTERS = ("box", "bilinear", "bicubic", "lanczos")  # but for the box, an index is a radius
WEIGHT_BITS = 14
_SINC = tuple(accumulate(range(1, 13), lambda term, k: -term / (2 * k * (2 * k + 1)), initial=1.0))


class Scaling(NamedTuple):
    """One axis of a resampling. The arrays are int64, with one row or a row per sample."""

    first: Array  # the window of the source
    length: Array
    resized: Array  # the length that the window is resized to
    outputs: Array  # the indices into that which are wanted
    is_drawn: bool  # if not, the next call at this size will have the same

    @property
    def centres(self) -> Array:
        return (2 * self.outputs + 1) * self.length

    @property
    def nearest(self) -> Array:
        return self.first + self.centres // (2 * self.resized)

    def nearest_by(self, rule: str) -> Array:
        """The libraries' own rules are followed with their rounding errors, which decide ties."""
        xp = namespace(self.length)
        if rule in ("torch", "torch_exact"):
            n, m, i = (xp.astype(x, xp.float32) for x in (self.length, self.resized, self.outputs))
            places = (i + 0.5 * (rule == "torch_exact")) * (n / m)
        elif rule == "pillow" and isinstance(self.length, np.ndarray):
            # Pillow walks from the first pixel's centre, and adds one pace at a time.
            paces = np.repeat(self.length / self.resized, self.outputs.max() + 1, axis=1)
            paces[:, 0] /= 2
            places = np.take_along_axis(paces.cumsum(axis=1), self.outputs, axis=1)
        else:
            return self.nearest
        return self.first + xp.minimum(xp.astype(places, xp.int64), self.length - 1)


class Weights(NamedTuple):
    name: str
    antialias: bool

    def _reach(self, scaling: Scaling) -> tuple[Array, Array, Array]:
        """The distance that is 1 to the filter, and the greatest ones on each side that count."""
        xp, n, m = namespace(scaling.length), scaling.length, scaling.resized
        half = xp.maximum(n, m) if self.antialias else m
        if self.name == "box":
            return 2 * half, half - 1, half
        # An axis that keeps its length takes one pixel each, whatever the filter.
        radius = 2 * half * FILTERS.index(self.name) - 1
        return 2 * half, xp.where(n == m, half - 1, radius), xp.where(n == m, half, radius)

    def count_taps(self, scaling: Scaling) -> Array:
        """The most source pixels that one output blends."""
        _, before, after = self._reach(scaling)
        most = (before + after) // (2 * scaling.resized) + 1
        return namespace(most).minimum(most, scaling.length)

    def most_taps(self, scaling: Scaling, source_length: int) -> int:
        """Over all samples. Values on a device are not fetched, so for them it is a bound."""
        if isinstance(scaling.length, np.ndarray):
            return int(self.count_taps(scaling).max())
        # Nothing is resized to fewer pixels than are wanted of it.
        scale = max(source_length / scaling.outputs.shape[1], 1) if self.antialias else 1
        return min(math.ceil(max(2 * FILTERS.index(self.name), 1) * scale), source_length)

    def sources(self, scaling: Scaling) -> tuple[int, int]:
        """The range of source indices that any sample reads."""
        first, last = self._ends(scaling)
        return int((scaling.first + first).min()), int((scaling.first + last).max()) + 1

    def _ends(self, scaling: Scaling) -> tuple[Array, Array]:
        """The first and last pixel of each output, counted in the window."""
        xp, m = namespace(scaling.length), scaling.resized
        _, before, after = self._reach(scaling)
        first = xp.clip((scaling.centres - before + m - 1) // (2 * m), 0, None)
        return first, xp.minimum((scaling.centres + after + m) // (2 * m), scaling.length) - 1

    def weigh(self, scaling: Scaling, width: int, fixed: bool) -> tuple[Array, Array, Array]:
        """Source indices, float64 weights and whether each counts, as (samples, outputs, width)."""
        xp = namespace(scaling.length)
        parts = self._reach(scaling)[0], scaling.resized, scaling.centres, *self._ends(scaling)
        unit, m, centres, first, last = (part[..., None] for part in parts)
        indices = first + xp.arange(width, device=device_of(m))
        counts, indices = indices <= last, xp.minimum(indices, last)
        distances = xp.astype(abs((2 * indices + 1) * m - centres), xp.float64)
        values = self._values(distances, xp.astype(unit, xp.float64)) * counts
        # NumPy 2.0 lacks the array API's cumulative_sum.
        sums = xp.concat([xp.zeros_like(values[..., :1]), xp.cumsum(values, axis=-1)], axis=-1)
        if fixed:  # the steps of the rounded running sum, so that they add up exactly
            sums = xp.round(sums * (2**WEIGHT_BITS / sums[..., -1:]))
            weights = sums[..., 1:] - sums[..., :-1]
        else:
            weights = values * (1 / sums[..., -1:])
        return scaling.first[..., None] + indices, weights, counts

    def _values(self, distance: Array, unit: Array) -> Array:
        """A multiple of the filter's values."""
        if self.name == "box":
            return namespace(distance).ones_like(distance)
        if self.name == "bilinear":
            return unit - distance
        x = distance * (1 / unit)
        if self.name == "bicubic":  # Keys's, with a = -1/2
            u, v = 2 - x, (1 - x + abs(1 - x)) * 0.5
            return 0.5 * u * u * (u - 1) + v * v * (1 - 2 * v)
        # sinc(3 t) * sinc(t), where sin(3 t) is 3 sin(t) - 4 sin(t)**3.
        angle = x * (math.pi / 3)
        square, sinc = angle * angle, _SINC[-1]
        for term in reversed(_SINC[:-1]):
            sinc = term + square * sinc
        return sinc * sinc * (1 - square * (sinc * sinc) * (4 / 3))
