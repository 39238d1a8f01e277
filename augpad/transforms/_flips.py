"""The transforms that flip."""

from collections.abc import Iterable
from typing import Any

from ..core._layout import SPATIAL
from ..core._script import Script
from ..core._streams import Seed
from ..ops._window import Mirror
from ._arguments import Inputs, Swaps, as_flag, as_probability, as_swaps
from ._transform import SameKind


def _flip(script: Script, axes: str, p: float, swaps: Any = None, alternate: bool = False) -> None:
    for axis in axes:
        length = script.length(axis)
        script.add(
            Mirror(axis, length, script.when * script.chance(axis, p, alternate), swaps or ())
        )
    script.clip()


class Mirroring(SameKind):
    """A step that mirrors a sample with probability `p`."""

    p: float
    swap_keypoints: tuple[tuple[int, int], ...] | None
    _is_random = True

    def __init__(
        self,
        p: float = 0.5,
        *,
        swap_keypoints: Swaps = None,
        layout: str | None = None,
        inputs: Inputs = None,
        seed: Seed = None,
    ) -> None:
        self._set_up(
            layout, inputs, p=as_probability(p), swap_keypoints=as_swaps(swap_keypoints), seed=seed
        )


class RandomHorizontalFlip(Mirroring):
    """With probability `p`, flip the image from left to right.

    Args:
        p: The probability, for each sample.
        swap_keypoints: Pairs of joints that trade places in a flip, such as `[(1, 2)]` for the left
            and the right eye.
        alternate: Whether a sample is flipped in every other epoch, starting at random. That needs
            the key `(epoch, index)`, which `Loader` and `AugmentedDataset` pass.
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.
        seed: An int or a generator that makes the draws repeatable.

    >>> import numpy as np, augpad
    >>> augpad.RandomHorizontalFlip(p=1)(np.array([[1, 2, 3]]))
    array([[3, 2, 1]])
    """

    alternate: bool

    def __init__(
        self,
        p: float = 0.5,
        *,
        swap_keypoints: Swaps = None,
        alternate: bool = False,
        layout: str | None = None,
        inputs: Inputs = None,
        seed: Seed = None,
    ) -> None:
        p, alternate = as_probability(p), as_flag(alternate, "alternate")
        if alternate and p != 0.5:
            raise ValueError(f"alternate=True flips every other epoch, so p must be 0.5, not {p}.")
        swaps = as_swaps(swap_keypoints)
        self._set_up(layout, inputs, p=p, swap_keypoints=swaps, alternate=alternate, seed=seed)

    def _describe(self, script: Script) -> None:
        _flip(script, "W", self.p, self.swap_keypoints, self.alternate)


class RandomVerticalFlip(Mirroring):
    """With probability `p`, flip the image from top to bottom.

    Args:
        p: The probability, for each sample.
        swap_keypoints: Pairs of joints that trade places in a flip, such as `[(1, 2)]` for the left
            and the right eye.
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.
        seed: An int or a generator that makes the draws repeatable.

    >>> import numpy as np, augpad
    >>> augpad.RandomVerticalFlip(p=1)(np.array([[1], [2]])).tolist()
    [[2], [1]]
    """

    def _describe(self, script: Script) -> None:
        _flip(script, "H", self.p, self.swap_keypoints)


class RandomFlip(Mirroring):
    """Flip along each of several axes with probability `p`. Each axis has a draw of its own.

    Args:
        axes: Some of the letters D, H and W, such as `"HW"`.
        p: The probability, for each axis of each sample.
        swap_keypoints: Pairs of joints that trade places in a flip, such as `[(1, 2)]` for the left
            and the right eye.
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.
        seed: An int or a generator that makes the draws repeatable.

    >>> import numpy as np, augpad
    >>> augpad.RandomFlip("DW", p=1, layout="DHW")(np.arange(4).reshape(2, 1, 2)).tolist()
    [[[3, 2]], [[1, 0]]]
    """

    axes: str

    def __init__(
        self,
        axes: Iterable[str],
        p: float = 0.5,
        *,
        swap_keypoints: Swaps = None,
        layout: str | None = None,
        inputs: Inputs = None,
        seed: Seed = None,
    ) -> None:
        letters = list(axes) if isinstance(axes, Iterable) else []
        if not letters or len(set(letters) & set(SPATIAL)) < len(letters):
            raise ValueError(f'axes={axes!r} must name some of D, H and W once each, as in "HW".')
        self._set_up(
            layout,
            inputs,
            axes="".join(letters),
            p=as_probability(p),
            swap_keypoints=as_swaps(swap_keypoints),
            seed=seed,
        )

    def _describe(self, script: Script) -> None:
        _flip(script, self.axes, self.p, self.swap_keypoints)
