"""Reduce: makes choices from a sample's boxes. csrc/passes/box_search_pass.cpp does the same."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays._types import Array, Host
from ..batch._boxes import corners_of
from ..batch._fields import Field, kind_of
from ..expr._draws import threefry
from ..expr._symbols import Number, real
from ..expr._values import Values
from ._coordinates import CoordinatePass
from ._keyed import NoiseKey
from ._pass import NativeForm, Pass, WholePass
from ._search import Search

PARTS_OF_A_PIXEL = 2.0**24
_ROUNDS = 100  # torchvision goes on for ever if no option suits, and none leaves the image


@dataclass(frozen=True, eq=False, kw_only=True)
class BoxSearch(Search):
    """It finds four integers: a left, top, right and bottom. They are 0 unless `when`."""

    size: tuple[Number, Number]  # the image's width and height

    @abc.abstractmethod
    def find(self, corners: Host, values: Values) -> Sequence[int]:
        """The portable form, for one sample's boxes."""

    @abc.abstractmethod
    def native_form(self) -> NativeForm: ...

    def search(self, moving: CoordinatePass) -> list[Pass]:
        """For the pass that takes the boxes through the earlier ops."""
        batched = moving.batched
        finding = BoxSearchPass(
            letters="N" * batched + ".",
            shape=(*moving.shape[:batched], 4),
            source_dtype=moving.dtype,
            dtype=np.dtype(np.int64),
            batched=batched,
            op=self,
            role=moving.final_role,
            has_kernel=moving.native_form() is not None,
        )
        return [moving, finding]


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class BoxSearchPass(WholePass):
    op: BoxSearch
    role: str
    has_kernel: bool  # for this kind of table

    def native_form(self) -> NativeForm | None:
        name, parameters, settings = self.op.native_form()
        shared: Mapping[str, Sequence[Number]] = {"size": self.op.size, "searches": [self.op.when]}
        form = NativeForm(name, {**parameters, **shared}, {**settings, "role": self.role})
        return form if self.has_kernel else None

    def run(self, array: Array, values: Values) -> Host:
        """It waits for the array's device, as the answer is needed on the host."""
        field = Field(array, kind_of(array) or "list", self.role)
        if not self.batched:
            return np.array(self._find(field, array, values), np.int64)
        found = [self._find(field, array[n], values.of_sample(n)) for n in range(len(array))]
        return np.array(found, np.int64).reshape(len(found), 4)

    def _find(self, field: Field, boxes: Any, values: Values) -> Sequence[int]:
        if not values(self.op.when):
            return 0, 0, 0, 0
        size = tuple(map(values, self.op.size[::-1]))
        return self.op.find(corners_of(field, boxes, size), values)


@dataclass(frozen=True, eq=False, kw_only=True)
class FindFirstBox(BoxSearch):
    """Its edges are counted in `PARTS_OF_A_PIXEL`."""

    @property
    def _complaint(self) -> str:
        return (
            f"{self.step} crops around a sample's first box, but a sample has none, or that box is "
            "not finite or has no size. Leave such samples out, and put any step that could crop "
            "the box away after this one."
        )

    def find(self, corners: Host, values: Values) -> Sequence[int]:
        edges = np.round(corners[:1].ravel() * PARTS_OF_A_PIXEL)
        sides = edges[2:] - edges[:2]
        if not ((abs(edges) < 2**53).all() and (sides >= 0).all() and sides.any()):
            raise ValueError(self._complaint)
        return list(map(int, edges))

    def native_form(self) -> NativeForm:
        return NativeForm("first box", {}, {"unit": PARTS_OF_A_PIXEL, "complaint": self._complaint})


@dataclass(frozen=True, eq=False, kw_only=True)
class FindOverlap(BoxSearch):
    """Draws a least overlap, and then windows, until one overlaps a box by so much.

    That box must have its centre in the window. An overlap of 1 or more stands for no window.
    """

    key: NoiseKey
    scales: tuple[Number, Number]  # of each side
    ratios: tuple[Number, Number]  # of the width to the height
    overlaps: tuple[float, ...]
    trials: int  # for each overlap that is drawn

    def find(self, corners: Host, values: Values) -> Sequence[int]:
        key, size = (values(self.key[0]), values(self.key[1])), np.array([*map(values, self.size)])
        (least, most), (low, high) = map(values, self.scales), map(values, self.ratios)
        for attempt in range(_ROUNDS):
            words = threefry(key, (np.arange(2 * self.trials + 1), attempt))
            fractions = np.stack(words, axis=1) * 2.0**-32
            overlap = self.overlaps[int(fractions[0, 0] * len(self.overlaps))]
            if overlap >= 1:
                break
            sides = np.floor(size * (least + (most - least) * fractions[1::2]))
            starts = np.floor((size - sides) * fractions[2::2])
            windows = np.hstack([starts, starts + sides])
            with np.errstate(all="ignore"):
                ratios = sides[:, 0] / sides[:, 1]
                suits = (sides > 0).all(1) & (ratios >= low) & (ratios <= high)
                suits &= (_overlaps(windows[:, None], corners) >= overlap).any(1)
            if suits.any():
                return list(map(int, windows[suits.argmax()]))
        return 0, 0, 0, 0

    def native_form(self) -> NativeForm:
        return NativeForm(
            "overlap",
            {"key": self.key, "limits": list(map(real, (*self.scales, *self.ratios)))},
            {"overlaps": self.overlaps, "rounds": _ROUNDS, "trials": self.trials},
        )


def _overlaps(windows: Host, boxes: Host) -> Host:
    """Intersection over union, or -1 for a box whose centre is not inside the window."""
    (start, stop), (first, last) = np.split(windows, 2, -1), np.split(boxes, 2, -1)
    shared = (np.minimum(stop, last) - np.maximum(start, first)).prod(-1)
    union = (last - first).prod(-1) + (stop - start).prod(-1) - shared
    is_inside = ((2 * start < first + last) & (first + last < 2 * stop)).all(-1)
    return np.where(is_inside, shared / union, -1)
