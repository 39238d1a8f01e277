"""The transforms that flip."""

from collections.abc import Iterable
from dataclasses import KW_ONLY
from typing import Annotated, Any

from ..ops._window import Mirror
from ..run._script import Script
from ._arguments import Flag, Probability, Swaps, as_axes
from ._declaration import Argument
from ._step import RandomStep


def _flip(
    script: Script, axes: Iterable[str], p: float, swaps: Any = None, alternate: bool = False
) -> None:
    for axis in axes:
        length, when = script.length(axis), script.when * script.chance(axis, p, alternate)
        script.add(Mirror(axis, length, when, swaps))
    script.clip()


class Mirroring(RandomStep, is_base=True):
    """A step that mirrors a sample with probability `p`."""

    p: Probability = 0.5
    _: KW_ONLY
    swap_keypoints: Swaps | None = None


class RandomHorizontalFlip(Mirroring):
    """With probability `p`, flip the image from left to right.

    Args:
        alternate: Whether a sample is flipped in every other epoch, starting at random. That needs
            the key `(epoch, index)`, which `Loader` and `AugmentedDataset` pass.

    >>> import numpy as np, augpad
    >>> augpad.RandomHorizontalFlip(p=1)(np.array([[1, 2, 3]]))
    array([[3, 2, 1]])
    """

    _: KW_ONLY
    swap_keypoints: Swaps | None = None
    alternate: Flag = False

    def _check(self) -> None:
        if self.alternate and self.p != 0.5:
            raise ValueError(
                f"alternate=True flips every other epoch, so p must be 0.5, not {self.p}."
            )

    def _describe(self, script: Script) -> None:
        _flip(script, "W", self.p, self.swap_keypoints, self.alternate)


class RandomVerticalFlip(Mirroring):
    """With probability `p`, flip the image from top to bottom.

    >>> import numpy as np, augpad
    >>> augpad.RandomVerticalFlip(p=1)(np.array([[1], [2]])).tolist()
    [[2], [1]]
    """

    def _describe(self, script: Script) -> None:
        _flip(script, "H", self.p, self.swap_keypoints)


class RandomFlip(RandomStep):
    """Flip along each of several axes with probability `p`. Each axis has a draw of its own.

    Args:
        axes: Some of the letters D, H and W, such as `"HW"`.
        p: The probability, for each axis of each sample.

    >>> import numpy as np, augpad
    >>> augpad.RandomFlip("DW", p=1, layout="DHW")(np.arange(4).reshape(2, 1, 2)).tolist()
    [[[3, 2]], [[1, 0]]]
    """

    axes: Annotated[Iterable[str], Argument(as_axes)]
    p: Probability = 0.5
    _: KW_ONLY
    swap_keypoints: Swaps | None = None

    def _describe(self, script: Script) -> None:
        _flip(script, self.axes, self.p, self.swap_keypoints)
