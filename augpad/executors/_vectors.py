"""The pass that turns and scales the vectors of a flow field, whose pixels have moved already."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..expressions._symbols import Number, real
from ..expressions._values import Values
from ..support._arrays import Array, along, dtype_name, namespace
from ._moves import Linear
from ._pass import NativeForm, Pass, has_kernel_type
from ._portable import Indexing

AXES = "WHD"  # of a vector's components


class Mirrored(NamedTuple):
    """Where a border shows the image mirrored along one axis, so that motion along it is too.

    Output pixel (x, y, z) was read at `per_x * x + per_y * y + per_z * z + offset` from the
    source's centre. The source ends at `half`, and from there each `period` has another sense.
    """

    per_x: Number
    per_y: Number
    per_z: Number
    offset: Number
    half: Number
    period: Number


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class VectorPass(Pass):
    """An entry of 0 drops its term, so that an unknown u, as NaN, does not spoil v under a flip."""

    matrix: Linear
    mirrored: Mapping[int, Mirrored]  # by component; it applies before the matrix

    def native_form(self) -> NativeForm | None:
        if dtype_name(self.dtype) not in ("float32", "float64") or not has_kernel_type(self.dtype):
            return None
        numbers = [number for row in (*self.matrix, *self.mirrored.values()) for number in row]
        return NativeForm("vectors", list(map(real, numbers)), [len(self.matrix), *self.mirrored])

    def run(self, array: Array, values: Values) -> Array:
        xp, indexing, channel = namespace(array), Indexing(array, values), self.letters.index("C")
        working = xp.float64 if dtype_name(self.dtype) == "float64" else xp.float32
        wide = xp.astype(array, working, copy=False)
        parts = [wide[along(channel, n, n + 1)] for n in range(len(self.matrix))]
        for n, mirrored in self.mirrored.items():
            parts[n] = xp.where(self._is_mirrored(mirrored, indexing), -parts[n], parts[n])
        results = []
        for row in self.matrix:
            total = xp.zeros_like(parts[0])
            for entry, part in zip(row, parts, strict=True):
                factor = indexing.per_sample(real(entry), working)
                if getattr(factor, "ndim", 0):
                    total = total + xp.where(factor != 0, part, 0.0) * factor
                elif factor:
                    total = total + part * float(factor)
            results.append(total)
        return xp.astype(xp.concat(results, axis=channel), array.dtype, copy=False)

    def _is_mirrored(self, mirrored: Mirrored, indexing: Indexing) -> Array:
        xp, rank = indexing.xp, len(self.letters)

        def per_sample(number: Number) -> Array:
            value = indexing.column(real(number))
            return xp.reshape(value, (-1,) + (1,) * (rank - 1)) if np.ndim(value) else value

        *slopes, position, half, period = map(per_sample, mirrored)
        for letter in [letter for letter in AXES[::-1] if letter in self.letters]:
            places = indexing.arange(indexing.like.shape[self.letters.index(letter)])
            shape = [len(places) if each == letter else 1 for each in self.letters]
            places = xp.astype(xp.reshape(places, shape), xp.float64)
            position = position + slopes[AXES.index(letter)] * places
        beyond = abs(position) - half
        return indexing.to_library((beyond > 0) & (xp.ceil(beyond / period) % 2 == 1))
