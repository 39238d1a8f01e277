"""Follows how much of each box is left, through the stages that do not say so themselves.

Such a stage is measured by the boxes before and after, which works only if it does not both scale
and cut them. The others are refused, and a user's own code must leave the boxes as they are.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays._types import Host
from ..batch._batch import Batch
from ..batch._boxes import area_ratio, inside
from ..batch._fields import Field
from ..batch._visibility import OTHER_WAYS, BoxTable, Visibility, box_tables, combined
from ._stage import BoxChange, Done, Entry, Stage

_SCALES_AND_CUTS = BoxChange.SCALES | BoxChange.CUTS


def check_known(asking: object, earlier: Sequence[Done]) -> None:
    if not earlier:
        raise ValueError(
            f"{asking!r} has no step before it in an augpad.Compose, so it cannot know how much "
            "of each box was cut off. If other steps crop or warp the boxes first, put them and "
            f"this step in one augpad.Compose. {OTHER_WAYS}"
        )
    may_be_cut = False
    for step, changes in earlier:
        may_be_cut |= BoxChange.CUTS in changes or BoxChange.NOTED in changes
        if _SCALES_AND_CUTS in changes:
            reason = (
                "may both scale boxes and cut them. If it is a warp or a resized crop, use "
                "augpad's, such as RandomAffine or RandomResizedCrop. If it is a container, list "
                "its steps in augpad's Compose, RandomApply or RandomChoice."
            )
        elif BoxChange.DROPS in changes and may_be_cut:
            reason = (
                "may drop boxes, and does not say which. Leave the dropping to this step: remove "
                "the other library's SanitizeBoundingBoxes or bbox_params."
            )
        else:
            continue
        name = getattr(step, "__name__", type(step).__name__)
        raise ValueError(
            f"{asking!r} cannot know how much of each box is left after {name} of "
            f"{getattr(step, '__module__', None)}, which {reason} {OTHER_WAYS}"
        )


def run_measured(
    stage: Stage, entry: Entry, batch: Batch, key: Any, visibility: Visibility
) -> Batch:
    before = _tables(batch, entry)
    earlier = [
        (table, visibility.shares(field.value, n, len(table.corners)))
        for field, tables in before.items()
        for n, table in enumerate(tables)
    ]
    batch = stage.run(batch, key)
    after = _tables(batch, entry) if before else {}
    counts = [len(table.corners) for tables in after.values() for table in tables]
    if BoxChange.UNKNOWN in stage.box_changes and not _are_equal(before, after):
        visibility.lost_by = entry.step
        for field, tables in after.items():
            visibility.note(field.value, [np.full(len(x.corners), np.nan) for x in tables])
    # `check_known` lets a stage drop boxes only where nothing has been cut, or no later step asks.
    elif counts == [len(shares) for _, shares in earlier]:
        pending = iter(earlier)
        for field, tables in after.items():
            pairs = zip(tables, pending, strict=False)
            kept = [(old, _share_kept(stage, was, now)) for now, (was, old) in pairs]
            visibility.note(field.value, [combined(field, *pair) for pair in kept])
    return batch


def _tables(batch: Batch, entry: Entry) -> dict[Field, list[BoxTable]]:
    try:
        parts = batch.read(entry.inputs)
    except TypeError:  # a callable may take anything, such as a file's name
        return {}
    return box_tables(parts, batch.layout)


def _are_equal(before: dict[Field, list[BoxTable]], after: dict[Field, list[BoxTable]]) -> bool:
    was, now = ([table for own in tables.values() for table in own] for tables in (before, after))
    return len(was) == len(now) and all(
        np.array_equal(a.corners, b.corners, equal_nan=True) for a, b in zip(was, now, strict=True)
    )


def _share_kept(stage: Stage, was: BoxTable, now: BoxTable) -> Host:
    if BoxChange.SCALES not in stage.box_changes:
        return np.minimum(area_ratio(now.corners, was.corners), 1)
    # A resize loses nothing, but may clip what already lay outside the image.
    old, new = [area_ratio(inside(each.corners, each.size), each.corners) for each in (was, now)]
    return np.divide(old, new, np.ones_like(old), where=old < new)
