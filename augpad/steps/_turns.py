"""The transforms that exchange H and W: quarter turns and transposition."""

from ..expr._symbols import Number, is_drawn, look_up, where
from ..ops._maps import AffineMap, Pair
from ..ops._warp import Warp
from ..run._script import Script
from ._arguments import Probability
from ._flips import Mirroring
from ._step import RandomStep
from ._warps import add_warp, size_of


def _chance(script: Script, p: float) -> Number:
    """No draw for a `p` of 0 or 1, so that the size which follows is fixed."""
    return script.when * (0 if p == 0 else 1 if p == 1 else script.chance("", p))


def _exchanged(size: Pair, when: Number) -> Pair:
    width, height = size
    if not (is_drawn(width) or is_drawn(height)) and width == height:
        return size  # so that a square's size does not depend on the draw
    return where(when, height, width), where(when, width, height)


class RandomRotate90(RandomStep):
    """Rotate by a drawn number of quarter turns, from 0 to 3, as `np.rot90` does.

    It is exact for any dtype. A stacked batch must be square, or be cropped or resized afterwards.

    Args:
        p: The probability that a sample takes the step. It may still draw 0 turns.

    >>> import numpy as np, augpad
    >>> turn = augpad.RandomRotate90()
    >>> sorted({turn(np.zeros((2, 3)), key=key).shape for key in range(40)})
    [(2, 3), (3, 2)]
    """

    p: Probability = 1.0

    def _describe(self, script: Script) -> None:
        width, height = size = size_of(script)
        turns = _chance(script, self.p) * script.draw("turns", 4)
        cos, sin = look_up((1, 0, -1, 0), turns), look_up((0, 1, 0, -1), turns)
        right, bottom = look_up((0, 1, 1, 0), turns), look_up((0, 0, 1, 1), turns)
        matrix = cos, -sin, right * (width - 1), sin, cos, bottom * (height - 1)
        after, drawn = _exchanged(size, turns % 2), {"quarter turns": turns}
        add_warp(
            script,
            Warp(
                AffineMap(matrix, is_whole=True),
                size,
                after,
                when=turns != 0,
                drawn=drawn,
                is_whole=True,
            ),
        )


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
        size, when = size_of(script), _chance(script, self.p)
        warp = Warp(
            AffineMap((0, 1, 0, 1, 0, 0), is_whole=True),
            size,
            _exchanged(size, when),
            when=when,
            drawn={"transposes": when},
            is_whole=True,
            swaps=self.swap_keypoints or (),
        )
        add_warp(script, warp)
