"""The transforms that exchange axes: quarter turns and transposition."""

import itertools
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any

import numpy as np

from ..arrays._types import Host
from ..expr._symbols import Number, is_drawn, look_up, where
from ..ops._maps import AffineMap
from ..ops._warp import Warp
from ..run._script import Script
from ._arguments import Probability, as_axes
from ._declaration import Argument
from ._flips import Mirroring
from ._step import RandomStep
from ._warps import add_warp, size_of


def _exchanged(
    size: Sequence[Number], turn: Sequence[Sequence[Number]], moved: Sequence[int]
) -> Sequence[Number]:
    """The output's lengths. `turn` takes its axes to the source's, and changes only the `moved`."""
    first, *others = [size[axis] for axis in moved]
    if not any(map(is_drawn, [first, *others])) and all(length == first for length in others):
        return size  # so that the size of a square or a cube does not depend on the draw
    lengths = list(size)
    for new, old in itertools.product(moved, repeat=2):
        lengths[new] = where(turn[old][new], size[old], lengths[new])
    return lengths


def _as_planes(axes: Any, name: str) -> str:
    if len(letters := as_axes(axes, name)) < 2:
        raise ValueError(
            f'{name}={axes!r} must name the two axes of a plane, such as "HW", or be "DHW".'
        )
    return letters


def _turns_of(axes: str, order: str) -> Host:
    """Matrices that take the output's axes to the source's, which are in this order."""
    identity = np.eye(len(order), dtype=int)
    if len(axes) == 3:
        signs, rows = itertools.product((1, -1), repeat=3), itertools.permutations(identity)
        each = np.array([np.multiply(*pair) for pair in itertools.product(rows, signs)])
        return each[np.linalg.det(each) > 0]  # the others mirror
    (first, second), quarter = map(order.index, axes), identity.copy()
    quarter[first], quarter[second] = identity[second], -identity[first]
    return np.array([np.linalg.matrix_power(quarter, count) for count in range(4)])


class RandomRotate90(RandomStep):
    """Rotate by a drawn number of quarter turns, from 0 to 3, as `np.rot90` does.

    It is exact for any dtype. A stacked batch must be square, or be cropped or resized afterwards.

    Args:
        p: The probability that a sample takes the step. It may still draw 0 turns.
        axes: The plane in which it turns, such as `"DW"` in a volume. With `"DHW"` it draws one of
            the 24 ways in which a cube can lie.

    >>> import numpy as np, augpad
    >>> turn = augpad.RandomRotate90()
    >>> sorted({turn(np.zeros((2, 3)), key=key).shape for key in range(40)})
    [(2, 3), (3, 2)]
    """

    p: Probability = 1.0

    _: KW_ONLY
    axes: Annotated[Any, Argument(_as_planes)] = "HW"

    def _describe(self, script: Script) -> None:
        order = "WHD" if "D" in self.axes else "WH"
        size, turns = list(map(script.length, order)), _turns_of(self.axes, order)
        chosen = script.sometimes(self.p) * script.draw("turns", len(turns))
        turn = [
            [look_up(entries, chosen) for entries in row]
            for row in np.moveaxis(turns, 0, -1).tolist()
        ]
        starts = [look_up(own, chosen) for own in (turns.min(axis=2) < 0).T.tolist()]
        rows = zip(turn, starts, size, strict=True)
        matrix = [
            x for row, is_reversed, length in rows for x in (*row, is_reversed * (length - 1))
        ]
        after = _exchanged(size, turn, list(map(order.index, self.axes)))
        drawn = {"quarter turns" if len(self.axes) == 2 else "orientation": chosen}
        turning = AffineMap(matrix, is_whole=True)
        add_warp(script, Warp(turning, size, after, when=chosen != 0, drawn=drawn, is_whole=True))


class RandomTranspose(Mirroring):
    """With probability `p`, exchange the height and the width, which mirrors the image.

    It is exact for any dtype. A stacked batch must be square, or be cropped or resized afterwards,
    unless `p` is 1.

    Args:
        p: The probability of the exchange.

    >>> import numpy as np, augpad
    >>> augpad.RandomTranspose(p=1)(np.array([[1, 2, 3]])).tolist()
    [[1], [2], [3]]
    """

    def _describe(self, script: Script) -> None:
        size, when = size_of(script), script.sometimes(self.p)
        warp = Warp(
            AffineMap((0, 1, 0, 1, 0, 0), is_whole=True),
            size,
            _exchanged(size, [[1 - when, when], [when, 1 - when]], [0, 1]),
            when=when,
            drawn={"transposes": when},
            is_whole=True,
            swaps=self.swap_keypoints or (),
        )
        add_warp(script, warp)
