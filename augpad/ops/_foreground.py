"""Reduce: picks one foreground pixel of a mask.

A mask's elements are ranked in the order of `axes`, whatever their order in memory. A class is a
value in one plane, such as an instance or a channel, and classes are ranked by plane and value.
"""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays._arrays import backend_of, namespace
from ..arrays._types import Array, Host, dtype_name, host_dtype
from ..expr._symbols import Number
from ..expr._values import Values
from ._effect import Effect
from ._lowering import Passes
from ._pass import NativeForm, Pass, WholePass, has_kernel_type
from ._search import Search


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class ForegroundPass(WholePass):
    """Gives the pixel's index plus 1 along each spatial axis, or zeros if there is none."""

    axes: tuple[int, ...]  # of one sample: those of the planes, then any T, then the spatial ones
    planes: int  # how many of them are the planes'
    factors: tuple[int, ...]  # by spatial axis, how many of its pixels match one of the image's
    ignored: Host  # in the mask's dtype, each once, and not 0
    by_class: bool
    searches: Number  # 0 for a sample that is to have no pixel
    picks: tuple[Number, Number]  # of the class and of the element, each from 0 up to 1
    elements: Number  # in one sample

    def native_form(self) -> NativeForm | None:
        if not has_kernel_type(self.source_dtype) or "float16" in dtype_name(self.source_dtype):
            return None
        return NativeForm(
            "foreground",
            {"searches": [self.searches], "elements": [self.elements], "picks": self.picks},
            {
                "by_class": self.by_class,
                "planes": self.planes,
                "factors": self.factors,
                "axes": self.axes,
                "ignored": self.ignored.tobytes(),
            },
        )

    def run(self, array: Array, values: Values) -> Host:
        """It waits for the array's device, as the answer is needed on the host."""
        array = backend_of(array).widened(array)
        if not self.batched:
            return self._find(array, values)
        found = [self._find(array[n, ...], values.of_sample(n)) for n in range(array.shape[0])]
        return np.array(found, np.int64).reshape(len(found), len(self.factors))

    def _find(self, mask: Array, values: Values) -> Host:
        none = np.zeros(len(self.factors), np.int64)
        if not values(self.searches) or 0 in mask.shape:
            return none
        xp, (of_class, of_element) = namespace(mask), map(values, self.picks)
        mask = xp.permute_dims(mask, self.axes)
        shape = tuple(mask.shape[self.planes :])
        mask = xp.reshape(mask, (-1, math.prod(shape[:-1]), shape[-1]))
        wanted = xp.astype(mask, xp.bool) & (mask == mask)  # NaN is no class
        for value in self.ignored.tolist():
            wanted = wanted & (mask != value)
        if not xp.any(wanted):
            return none
        if self.by_class:
            held = [xp.unique_values(mask[n, ...][wanted[n, ...]]) for n in range(mask.shape[0])]
            plane, rank = _pick([own.shape[0] for own in held], of_class)
            wanted = mask[plane, ...] == xp.sort(held[plane])[rank]
        rows = xp.reshape(wanted, (-1, shape[-1]))
        row, rank = _pick(_listed(xp.count_nonzero(rows, axis=1)), of_element)
        column = int(xp.nonzero(rows[row, :])[0][rank])
        pixel = np.unravel_index((row * shape[-1] + column) % math.prod(shape), shape)
        return np.array(pixel[-len(self.factors) :]) // self.factors + 1


def _pick(counts: Sequence[int], fraction: float) -> tuple[int, int]:
    """The group that holds the thing at this fraction of all, and its rank in that group."""
    ends = np.cumsum(counts)
    rank = math.floor(fraction * int(ends[-1]))
    group = int(np.searchsorted(ends, rank, side="right"))
    return group, rank - int(ends[group]) + int(counts[group])


def _listed(counts: Array) -> Sequence[int]:
    return counts.tolist() if hasattr(counts, "tolist") else list(map(int, counts))


@dataclass(frozen=True, eq=False, kw_only=True)
class FindForeground(Search):
    ignore: tuple[float, ...]
    by_class: bool
    picks: tuple[Number, Number]

    def effect(self) -> Effect:
        return Effect(spares_masks=True)

    def search(self, passes: Passes, borders: tuple[float, ...]) -> list[Pass]:
        """The passes so far, and then the one that gives the pixel.

        `borders` are the values with which earlier stages have padded masks.
        """
        dtype = host_dtype(passes.dtype).newbyteorder("=")
        if dtype.kind not in "biuf":
            raise TypeError(
                f"{self.step} needs a mask of real numbers, but got dtype "
                f"{dtype_name(passes.dtype)}."
            )
        passes.make_source()
        batched = passes.batched
        letters, spatial = passes.letters[batched:], [x for x in "DHW" if x in passes.factors]
        planes = [axis for axis, letter in enumerate(letters) if letter in ".C"]
        search = ForegroundPass(
            letters="N" * batched + ".",
            shape=(*passes.shape[:batched], len(spatial)),
            source_dtype=passes.dtype,
            dtype=np.dtype(np.int64),
            batched=batched,
            axes=(*planes, *[letters.index(axis) for axis in "TDHW" if axis in letters]),
            planes=len(planes),
            factors=tuple([passes.factors[axis] for axis in spatial]),
            ignored=_held_by(dtype, self.ignore + borders),
            by_class=self.by_class,
            searches=self.when,
            picks=self.picks,
            elements=math.prod(passes.shape[batched:]),
        )
        return [*passes.done, search]


def _held_by(dtype: np.dtype[Any], values: tuple[float, ...]) -> Host:
    """Those of the values, but for 0, that a mask of this dtype can hold."""
    if dtype.kind != "f":
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        values = tuple([value for value in values if low <= value <= high and value % 1 == 0])
    with np.errstate(over="ignore"):
        held = np.unique(np.array(values, dtype))
    return held[held != 0]
