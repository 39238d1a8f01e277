"""`Views`, and the fixed views `FiveCrop` and `TenCrop`."""

import itertools
from collections.abc import Hashable, Iterator
from dataclasses import KW_ONLY
from typing import Any

from ..batch._fields import Roles, merged_roles
from ..expr._streams import Seeding
from ..ops._window import Mirror, Outside
from ..run._members import Members, mixes_samples
from ..run._script import Script
from ..run._stage import Entry
from ..run._views import ViewsStage
from ._arguments import Flag, Size, Swaps
from ._members import StepList, WithMembers
from ._pads import middle
from ._step import Step

# Along H and W, whether a crop is at the far end. None is the middle.
_PLACES = (False, False), (False, True), (True, False), (True, True), (None, None)


class Views(WithMembers):
    """Make one view of the sample with each transform. Each view has draws of its own.

    Each image or target becomes a tuple with an entry for each view, and other inputs stay as they
    are: `(image, label)` gives `((first, second), label)`. Later steps of a `Compose` run on each
    view separately. A step that takes the whole call, such as a plain function or `MixUp`, gets all
    the views together.

    Args:
        transforms: A transform for each view. The same one may be listed several times.
        seed: An int or a generator, for the transforms that have none.

    >>> import numpy as np, augpad
    >>> views = augpad.Views([augpad.RandomCrop(24), augpad.RandomCrop(12)])
    >>> (large, small), label = views(np.zeros((32, 32, 3), np.uint8), 7)
    >>> large.shape, small.shape, label
    ((24, 24, 3), (12, 12, 3), 7)
    """

    transforms: StepList

    def _entries(self, layout: str | None, inputs: Roles | None, outer: Seeding) -> Iterator[Entry]:
        own, entries = self._member_entries(
            [[step] for step in self.transforms], layout, inputs, outer
        )
        if any(mixes_samples(entry, 0) for entry in itertools.chain(*entries)):
            raise TypeError(
                f"{self!r} holds a step that mixes samples, but the views share their labels. "
                "Put it after the Views."
            )
        yield own._replace(step=Members(self, entries), make_stage=ViewsStage)


class _FixedCrops(Step, is_base=True):
    def _check(self) -> None:
        if isinstance(size := self._arguments["size"], tuple) and len(size) != 2:
            raise ValueError(f"size={size} must be one int, or the height and the width.")

    def _crops(self) -> list["_Crop"]:
        return [_Crop(self, ends) for ends in _PLACES]

    def _entries(self, layout: str | None, inputs: Roles | None, outer: Seeding) -> Iterator[Entry]:
        views = Members(self, [[Entry(crop, None, None, outer)] for crop in self._crops()])
        roles = merged_roles(inputs, self.inputs)
        yield Entry(views, self.layout or layout, roles, outer, ViewsStage)


class _Crop:
    """The step that makes one view of `owner`, after a flip along the axis `mirrored`, if any."""

    _name = "Crop"
    _is_random = _makes_tensors = False

    def __init__(self, owner: Any, ends: tuple[bool | None, ...], mirrored: str = "") -> None:
        self._owner, self._ends, self._mirrored = owner, ends, mirrored

    def _split(self) -> tuple[Hashable, tuple[Any, ...]]:
        settings, numbers = self._owner._split()
        return (settings, self._ends, self._mirrored), numbers

    def _with_numbers(self, numbers: tuple[Any, ...]) -> "_Crop":
        return _Crop(self._owner._with_numbers(numbers), self._ends, self._mirrored)

    def _describe(self, script: Script) -> None:
        size, sides = self._owner.size, {axis: script.length(axis) for axis in "HW"}
        window = dict(zip("HW", size if isinstance(size, tuple) else (size, size), strict=True))
        if axis := self._mirrored:
            script.add(Mirror(axis, sides[axis], 1, self._owner.swap_keypoints))
        for axis, end in zip("HW", self._ends, strict=True):
            spare = sides[axis] - window[axis]
            complaint = "cannot take {} crops from a {} image. Resize or pad it first."
            script.require(spare >= 0, complaint, window, sides)
            offset = middle(spare) if end is None else spare * int(end)
            script.window(axis, window[axis], offset, Outside())
        script.clip()

    def __repr__(self) -> str:
        return repr(self._owner)


class FiveCrop(_FixedCrops):
    """Make five `Views`: the top left, top right, bottom left, bottom right and central crop.

    Args:
        size: The side of a crop, or its height and width. The image must be at least as large.

    >>> import numpy as np, augpad
    >>> [view.item() for view in augpad.FiveCrop(1)(np.arange(9).reshape(3, 3))]
    [0, 2, 6, 8, 4]
    """

    size: Size


class TenCrop(_FixedCrops):
    """Make ten `Views`: those of `FiveCrop`, and then those of the flipped image.

    Args:
        size: The side of a crop, or its height and width. The image must be at least as large.
        vertical_flip: Flip top and bottom, instead of left and right.
        swap_keypoints: The (left, right) joints that trade places in the flipped views.

    >>> import numpy as np, augpad
    >>> [view.item() for view in augpad.TenCrop(1)(np.arange(9).reshape(3, 3))]
    [0, 2, 6, 8, 4, 2, 0, 8, 6, 4]
    """

    size: Size
    vertical_flip: Flag = False
    _: KW_ONLY
    swap_keypoints: Swaps | None = None

    def _crops(self) -> list[_Crop]:
        axis = "H" if self.vertical_flip else "W"
        return [*super()._crops(), *[_Crop(self, ends, axis) for ends in _PLACES]]
