"""The weighted mean of overlapping tiles, kept up to date as they come in reading order.

Each new value moves the mean towards itself by its share of all the weight so far. So no sum of
weights is stored, and equal values keep their bits, which they would not in a sum that is divided
at the end.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ..arrays import _native
from ..arrays._arrays import constant, namespace
from ..arrays._types import Array, Host
from ..support._cache import Cache

# The same as MONAI's, so that results can be compared.
_SIGMA = 1 / 8  # of a tile's length
_LEAST_WEIGHT = 1e-3

_CACHED_SHARES = 2**24  # elements, beyond the few tables that one row of tiles needs

# By axis, how far the tiles that overlap a tile lie from it. Its own 0 is among them.
Neighbours: TypeAlias = tuple[tuple[int, ...], ...]


def weight_curve(size: int, blend: str) -> Host:
    """A tile's weights along one axis."""
    distances = (np.arange(size) - (size - 1) / 2) / (_SIGMA * size)
    return np.exp(-0.5 * distances**2) if blend == "gaussian" else np.ones(size)


class Blender:
    """A pixel's weight is the product of the `curves`, one for each spatial axis, with a floor."""

    def __init__(self, curves: Sequence[Host]) -> None:
        self._curves = tuple(curves)
        self._shares: Cache[Array] = Cache(max(_CACHED_SHARES // math.prod(map(len, curves)), 8))

    def __call__(self, means: Array, values: Array, neighbours: Neighbours) -> None:
        """Blend in a tile. Where it is the first, `means` may hold anything.

        The last axis is spatial, and dense in `means`. Axes such as C lie just before it.
        csrc/python/means.cpp gives the same bits as the array operations below.
        """
        if _native.kernels and isinstance(means, np.ndarray):
            is_dense = values.strides[-1] == means.itemsize and values.flags.aligned
            if values.dtype != means.dtype or not is_dense:
                values = values.astype(means.dtype, "C")
            _native.kernels.blend(means, values, self._curves, neighbours, _LEAST_WEIGHT)
            return
        shares = self._shares.get(neighbours)
        if shares is None:
            table = self._shares_of(neighbours)[..., *[None] * (means.ndim - len(neighbours)), :]
            shares = self._shares.keep(neighbours, constant(table, means))
        xp = namespace(means)
        values = xp.astype(values, means.dtype, copy=False)
        with np.errstate(all="ignore"):
            step = values - means
            # The second form is for infinities, such as the logit of a class that is ruled out.
            moved = xp.where(
                xp.isfinite(step), means + shares * step, means * (1 - shares) + values * shares
            )
        means[...] = xp.where(shares == 1, values, moved)

    def _shares_of(self, neighbours: Neighbours) -> Host:
        """A tile's weights, as fractions of their sum with those of the tiles before it."""
        weights = np.maximum(functools.reduce(np.multiply.outer, self._curves), _LEAST_WEIGHT)
        before = np.zeros_like(weights)
        for offsets in itertools.takewhile(any, itertools.product(*neighbours)):
            pairs = list(zip(offsets, weights.shape, strict=True))
            own = tuple([slice(max(offset, 0), n + min(offset, 0)) for offset, n in pairs])
            theirs = tuple([slice(max(-offset, 0), n - max(offset, 0)) for offset, n in pairs])
            before[own] += weights[theirs]
        return weights / (before + weights)
