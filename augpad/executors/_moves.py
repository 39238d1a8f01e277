"""How an op moves coordinates. Boxes lie on pixel edges, and points on pixel centres."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ..expressions._symbols import Number
from ..expressions._values import Values
from ..support._arrays import Host


class Shift(NamedTuple):
    """The image now starts at what was position `start`."""

    axis: str
    start: Number


class Flip(NamedTuple):
    axis: str
    length: Number
    when: Number


class Swap(NamedTuple):
    """Left and right joints trade places."""

    pairs: tuple[tuple[int, int], ...]
    when: Number


class Scale(NamedTuple):
    """What was `old` pixels long is now `new`."""

    axis: str
    old: Number
    new: Number


class Affine(NamedTuple):
    """A point goes to `(a x + b y + c, d x + e y + f)`, and a box to the hull of its corners.

    With `is_whole`, a to f are integers, as in a quarter turn, and so integers stay integers.
    """

    matrix: tuple[Number, Number, Number, Number, Number, Number]
    is_whole: bool = False


class Clip(NamedTuple):
    """The end of a geometric step, where boxes are clipped."""

    sizes: Mapping[str, Number]
    when: Number  # 0 for a sample that does not take the step's branch


Move: TypeAlias = Shift | Flip | Swap | Scale | Affine | Clip
Linear: TypeAlias = Sequence[Sequence[Number]]


def matrix_of(moves: Sequence[Move], values: Values, axes: str) -> Host:
    """The affine map of points whose coordinates are `axes`, for each sample of a batch."""
    samples = values.choices.shape[1:] if values.batched else ()
    identity = np.broadcast_to(np.eye(len(axes) + 1), (*samples, len(axes) + 1, len(axes) + 1))
    total = identity.copy()
    for move in moves:
        matrix = identity.copy()
        if isinstance(move, Affine):
            for place, entry in enumerate(move.matrix):
                matrix[..., place // 3, (0, 1, -1)[place % 3]] = values(entry)
        elif isinstance(move, (Shift, Flip, Scale)):
            row = axes.index(move.axis)
            matrix[..., row, row], matrix[..., row, -1] = _line(move, values)
        total = matrix @ total
    return total + 0.0  # which turns -0 into 0


def linear_part(moves: Sequence[Move], vectors: Linear) -> Linear:
    """What becomes of vectors, whose components along W, H and D have these rows so far."""
    rows = list(vectors)
    for move in moves:
        if isinstance(move, Affine):
            a, b, _, d, e, _ = move.matrix
            pairs = list(zip(rows[0], rows[1], strict=True))
            rows[:2] = [a * x + b * y for x, y in pairs], [d * x + e * y for x, y in pairs]
        elif isinstance(move, (Flip, Scale)) and (row := "WHD".index(move.axis)) < len(rows):
            factor = 1 - 2 * move.when if isinstance(move, Flip) else move.new / move.old
            rows[row] = [factor * entry for entry in rows[row]]
    return rows


def _line(move: Shift | Flip | Scale, values: Values) -> tuple[float, float]:
    if isinstance(move, Shift):
        return 1, -values(move.start)
    if isinstance(move, Flip):
        return 1 - 2 * values(move.when), values(move.when) * (values(move.length) - 1)
    factor = values(move.new) / values(move.old)
    return factor, factor / 2 - 0.5
