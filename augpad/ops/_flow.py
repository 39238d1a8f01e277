"""The passes for a flow field: its pixels move as an image's do, and its vectors follow."""

from collections.abc import Mapping, Sequence

from ..executors._moves import Linear, linear_part
from ..executors._vectors import AXES, Mirrored, VectorPass
from ..expressions._symbols import Number, is_constant, maximum
from ..support._arrays import dtype_name, host_dtype
from ._lowering import Passes
from ._op import Op, Reading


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
    return Mirrored(*slopes, offset - (length - 1) / 2, length / 2, period)


def _turn(passes: Passes, matrix: Linear, mirrored: Mapping[int, Mirrored]) -> None:
    is_identity = all(
        is_constant(entry, row == column)
        for row, entries in enumerate(matrix)
        for column, entry in enumerate(entries)
    )
    if mirrored or not is_identity:
        passes.settle()
        passes.add(VectorPass, matrix=matrix, mirrored=mirrored)
