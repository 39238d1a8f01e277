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


class RandomHorizontalFlip(SameKind):
    """Flip W with probability `p`.

    `swap_keypoints` lists the (left, right) joints that trade places in a flip. With `alternate`,
    a sample's first flip is random and then alternates each epoch, which needs the key
    `(epoch, index)` that `Loader` and `AugmentedDataset` give.

    >>> import numpy as np, augpad
    >>> augpad.RandomHorizontalFlip(p=1)(np.array([[1, 2, 3]]))
    array([[3, 2, 1]])
    """

    p: float
    swap_keypoints: Any
    alternate: bool
    _is_random = True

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


class RandomVerticalFlip(SameKind):
    """Flip H with probability `p`. `swap_keypoints` lists the joints that then trade places.

    >>> import numpy as np, augpad
    >>> augpad.RandomVerticalFlip(p=1)(np.array([[1], [2]])).tolist()
    [[2], [1]]
    """

    p: float
    swap_keypoints: Any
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

    def _describe(self, script: Script) -> None:
        _flip(script, "H", self.p, self.swap_keypoints)


class RandomFlip(SameKind):
    """Flip each of the named axes, from "DHW", on its own draw with probability `p`.

    `swap_keypoints` lists the (left, right) joints that trade places in each flip.

    >>> import numpy as np, augpad
    >>> augpad.RandomFlip("DW", p=1, layout="DHW")(np.arange(4).reshape(2, 1, 2)).tolist()
    [[[3, 2]], [[1, 0]]]
    """

    axes: str
    p: float
    swap_keypoints: Any
    _is_random = True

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
