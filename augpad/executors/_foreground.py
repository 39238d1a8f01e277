"""The pass that picks one foreground pixel of a mask.

A mask's elements are ranked in the order of `axes`, whatever their order in memory. A class is a
value in one plane, such as an instance or a channel, and classes are ranked by plane and value.
"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from ..expressions._symbols import Number
from ..expressions._values import Values
from ..support._arrays import Array, Host, dtype_name, is_tensor, namespace
from ._execute import tensors
from ._pass import NativeForm, Pass, has_kernel_type


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class ForegroundPass(Pass):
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
        integers = [int(self.by_class), self.planes, len(self.factors), *self.factors, *self.axes]
        parameters = self.searches, self.elements, *self.picks
        return NativeForm("foreground", parameters, integers, blobs=[self.ignored.tobytes()])

    def run(self, array: Array, values: Values) -> Host:
        """It waits for the array's device, as the answer is needed on the host."""
        array = tensors().widened(array) if is_tensor(array) else array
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
