"""How much of each box is left, after the stages that a batch has been through."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays._types import Array, Host
from ._boxes import box_fields, corners_of, is_clipped, without_rounding
from ._fields import Field, reference
from ._layout import Layout, frame_of
from ._parts import Parts
from ._samples import groups_of, own_sample

OTHER_WAYS = "Or leave min_visibility at 0, and drop boxes by min_size and min_area."


class Visibility:
    """Keeps the shares by the identity of the array or list that holds the boxes.

    So they follow the boxes into any structure, such as views or the samples of a batch.
    """

    def __init__(self) -> None:
        # Holding the boxes pins their id.
        self._entries: dict[int, tuple[Array, Sequence[Host]]] = {}
        self.lost_by: object = None  # the user's step after which shares are NaN

    def note(self, boxes: Array, shares: Sequence[Host]) -> None:
        """`shares` has one entry, or one for each sample of stacked boxes."""
        self._entries[id(boxes)] = boxes, shares

    def shares(self, boxes: Array, sample: int, count: int) -> Host:
        entry = self._entries.get(id(boxes))
        return entry[1][sample] if entry else np.ones(count)

    def include_earlier(self, boxes: Array, shares: Host) -> None:
        """Multiply a stage's own shares of one sample's clipped boxes by those from before it."""
        if entry := self._entries.get(id(boxes)):
            shares *= entry[1][0]

    def check_known(self, shares: Host) -> None:
        if self.lost_by is not None and np.isnan(shares).any():
            raise ValueError(
                f"{self.lost_by!r} has changed the boxes, so min_visibility cannot know how "
                "much of each is left. Use augpad's steps to move boxes, or put this step after "
                f"the sanitising or in the data set. {OTHER_WAYS}"
            )

    def split(self, boxes: Array, sample: int, own: Array) -> None:
        """Note that `own` is one sample of stacked boxes."""
        if id(boxes) in self._entries:
            self.note(own, [self.shares(boxes, sample, len(own))])

    def stack(self, samples: Sequence[Array], boxes: Array) -> None:
        self.note(boxes, [self.shares(own, 0, len(own)) for own in samples])


def combined(field: Field, before: Host, kept: Host) -> Host:
    """The visibility after a step that has kept this share of each box that it got."""
    # A box that is never clipped comes whole to each step, with the parts that were lost before.
    return before * kept if is_clipped(field) else np.minimum(before, kept)


class BoxTable(NamedTuple):
    """The boxes of one field for one sample."""

    corners: Host
    size: tuple[int, ...]  # the image's height and width
    group: int
    column: int  # of the group's choices


def box_tables(parts: Parts, layout: Layout) -> dict[Field, list[BoxTable]]:
    """The call's boxes, in the order of its fields."""
    found: dict[Field, list[BoxTable]] = {field: [] for field in box_fields(parts.fields)}
    if not found or reference(parts.fields) is None:
        return {}
    for number, group in enumerate(groups_of(parts, layout)):
        frame = frame_of(group.image, group.layout)
        size = tuple([int(frame.sizes.get(axis, 0)) for axis in "HW"])
        samples = None if frame.samples is None else int(frame.samples)
        for field in [field for field in group.fields if field in found]:
            own = own_sample(field, group.image, samples)
            is_stacked = samples is not None and own is None and np.ndim(field.value) > 2
            for n, boxes in enumerate(field.value if is_stacked else [field.value]):
                corners = without_rounding(field, corners_of(field, boxes, size), size)
                found[field].append(BoxTable(corners, size, number, own or n))
    return found
