"""A flow field: its pixels move as an image's do, and a pass of its own turns its vectors."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..arrays._arrays import namespace
from ..arrays._types import Array, along, dtype_name, host_dtype
from ..expr._symbols import Number, is_constant, maximum, real
from ..expr._values import Values
from ._indexing import Indexing
from ._lowering import Passes
from ._moves import Linear, linear_part
from ._op import Op, Reading
from ._pass import NativeForm, PointwisePass, has_kernel_type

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
class VectorPass(PointwisePass):
    """An entry of 0 drops its term, so that an unknown u, as NaN, does not spoil v under a flip."""

    matrix: Linear
    mirrored: Mapping[int, Mirrored]  # by component; it applies before the matrix

    def native_form(self) -> NativeForm | None:
        if dtype_name(self.dtype) not in ("float32", "float64") or not has_kernel_type(self.dtype):
            return None
        parameters = {
            "matrix": [real(entry) for row in self.matrix for entry in row],
            "mirrors": [real(number) for each in self.mirrored.values() for number in each],
        }
        return NativeForm(
            "vectors", parameters, {"components": len(self.matrix), "mirrored": [*self.mirrored]}
        )

    @property
    def is_local(self) -> bool:
        return not self.mirrored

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
        *slopes, position, half, period = (indexing.along_samples(real(x), rank) for x in mirrored)
        for letter in [letter for letter in AXES[::-1] if letter in self.letters]:
            places = indexing.arange(indexing.like.shape[self.letters.index(letter)])
            shape = [len(places) if each == letter else 1 for each in self.letters]
            places = xp.astype(xp.reshape(places, shape), xp.float64)
            position = position + slopes[AXES.index(letter)] * places
        beyond = abs(position) - half
        return indexing.to_library((beyond > 0) & (xp.ceil(beyond / period) % 2 == 1))


def lower_flow(ops: Sequence[Op], passes: Passes) -> None:
    """Turn the vectors once, at the end, unless a mirrored border needs them as they are then."""
    count = _count_components(passes)
    identity: Linear = [[int(row == column) for column in range(count)] for row in range(count)]
    if passes.undoes:  # first, so that the fill stays as it was given
        _turn(passes, linear_part([move for op in ops for move in op.moves()], identity), {})
        for op in ops:
            op.lower(passes)
        return
    matrix = identity
    for op in ops:
        readings = {AXES.index(axis): each for axis, each in op.mirrored(passes).items()}
        mirrored = {n: _mirrored(reading) for n, reading in readings.items() if n < count}
        if mirrored:
            _turn(passes, matrix, {})
            op.lower(passes)
            _turn(passes, linear_part(op.moves(), identity), mirrored)
            matrix = identity
        else:
            op.lower(passes)
            matrix = linear_part(op.moves(), matrix)
    _turn(passes, matrix, {})


def _count_components(passes: Passes) -> int:
    count = int(passes.channels)
    has_axes = {"H", "W"} <= passes.factors.keys()
    if not has_axes or count not in (2, len(passes.factors)):
        raise ValueError(
            f"Flow needs the axes H and W and the channels u, v, or in a volume also u, v, w, but "
            f"got shape {passes.shape}, read as {passes.letters}. Pass a map of valid pixels "
            "separately, as a mask."
        )
    if host_dtype(passes.dtype).kind != "f":
        raise TypeError(
            f"Flow must be floats, in pixels, but got dtype {dtype_name(passes.dtype)}. Decode "
            "or cast it first."
        )
    return count


def _mirrored(reading: Reading) -> Mirrored:
    slopes, offset, length, mode = reading
    period: Number = maximum(length - int(mode == "reflect"), 1)
    per_x, per_y, per_z = slopes
    return Mirrored(per_x, per_y, per_z, offset - (length - 1) / 2, length / 2, period)


def _turn(passes: Passes, matrix: Linear, mirrored: Mapping[int, Mirrored]) -> None:
    is_identity = all(
        is_constant(entry, row == column)
        for row, entries in enumerate(matrix)
        for column, entry in enumerate(entries)
    )
    if mirrored or not is_identity:
        passes.make_source()
        passes.add(VectorPass, matrix=matrix, mirrored=mirrored)
