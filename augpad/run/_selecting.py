"""The stage that clips and drops boxes, and drops the same rows of all that is tied to them.

After augpad's own steps it ends their segment, and C++ does the same for the usual forms of call.
"""

import collections
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays._arrays import dynamo_is_tracing, leave_graph
from ..arrays._types import Array, Host
from ..batch._batch import Batch
from ..batch._boxes import (
    area_ratio,
    as_floats,
    clipped,
    corners_of,
    inside,
    reaches_outside,
    reshaped,
    within,
    without_rounding,
)
from ..batch._fields import Field
from ..batch._layout import Frame, Layout, frame_of
from ..batch._parts import Part, Parts, refilled
from ..batch._rows import has_rows, rebuilt, take_rows, value_of
from ..batch._samples import Group, groups_of
from ..batch._ties import Tie, Tied, Ties, lacks_boxes
from ..batch._visibility import Visibility, combined
from ..ops._effect import Effect
from ..ops._instances import Instances
from ..ops._select import Thresholds
from ._checks import Effects, InputChecks
from ._measuring import check_known
from ._stage import BoxChange, Done, Entry, Stage


class SelectStage(Stage):
    per_sample = changes_rows = True
    is_random = False
    box_changes = BoxChange.NOTED
    ends_segment = False  # the segment that takes it in says so

    def __init__(self, entry: Entry, place: int) -> None:
        self.step, self._inputs, self._may_overwrite = entry.step, entry.inputs, entry.may_overwrite
        self._ties = Ties(
            self.step, entry.inputs, self.step.labels_getter, self.step.fields, entry.row_names
        )
        self.row_names = entry.row_names
        self._thresholds: Thresholds = self.step._thresholds
        self.runs_ahead = not callable(self.step.labels_getter)
        self.needs_visibility = self._thresholds.visibility > 0
        self._checks, self._effects = InputChecks(), Effects([Effect(self.step, drops_rows=True)])

    def effects(self, frame: Frame) -> Sequence[Effect]:
        return self._effects.in_order

    def extras_in(self, parts: Parts) -> Collection[Part]:
        return self._ties.extras_in(parts)

    def check_visibility(self, earlier: Sequence[Done], step: object) -> Sequence[Done]:
        if self.needs_visibility:
            check_known(self.step, earlier)
        return super().check_visibility(earlier, step)

    def run(self, batch: Batch, key: Any, /) -> Batch:
        if dynamo_is_tracing():
            return leave_graph(self.run, batch, key)
        batch = batch.loaded(self._inputs)
        parts, layout = batch.read(self._inputs), batch.layout
        groups = groups_of(parts, layout)
        if not groups:
            return batch
        if not self.ends_segment:
            frame = frame_of(groups[0].image, groups[0].layout)
            self._checks.check(parts, layout, frame, self._effects, False)
        tied = self.find_ties(parts, layout, groups)
        return batch.followed_by(rebuilt(tied.root, self._sifted(tied, batch.visibility)))

    def find_ties(self, parts: Parts, layout: Layout, groups: Sequence[Group]) -> Tied:
        tied = self._ties.find(parts, layout, groups)
        if lacks_boxes(tied):
            raise TypeError(
                f"{self.step!r} found no boxes. Pass them as bboxes=, under the key 'boxes' or "
                "as tv_tensors.BoundingBoxes, or give them a role, as in inputs={'bbox': 'xywh'}."
            )
        return tied

    def _sifted(self, tied: Tied, visibility: Visibility | None) -> dict[Part, Any]:
        """What takes each column's place. One that holds a whole batch becomes a list."""
        _, columns, frames, is_batch = tied
        by_sample: dict[int, list[tuple[Tie, Any]]] = collections.defaultdict(list)
        whole = [column for column in columns if is_batch and column.sample is None]
        for column in columns:
            value = value_of(column.part)
            if column not in whole:
                by_sample[column.sample or 0].append((column, value))
            elif self._is_stacked(column, len(frames)):
                for sample in range(len(frames)):
                    by_sample[sample].append((column, value[sample]))
        new: dict[Part, Any] = {}
        for sample, own in sorted(by_sample.items()):
            results = self._sift(own, sample, frames, visibility)
            for (column, _), result in zip(own, results, strict=True):
                if column in whole:
                    new.setdefault(column.part, []).append(result)
                else:
                    new[column.part] = result
        return new

    def _is_stacked(self, column: Tie, samples: int) -> bool:
        """Whether a whole batch's column has rows for each sample, and not just a class."""
        value = value_of(column.part)
        is_each = has_rows(value) and len(value) == samples
        has_tables = is_each and all(has_rows(value[n]) for n in range(samples))
        if has_tables and (not column.boxes or np.ndim(value) == 3):
            return True
        is_label = not isinstance(column.part, Field) and column.name not in self._ties.names
        if is_label and (is_each or not has_rows(value)):
            return False
        raise ValueError(
            f"{self.step!r} got a batch of {samples}, but {column.name!r} has no rows for each "
            "sample. Give a list with one entry per sample, or an array with the samples first."
        )

    def _sift(
        self,
        own: list[tuple[Tie, Any]],
        sample: int,
        frames: list[Frame],
        visibility: Visibility | None,
    ) -> list[Any]:
        tables = [(column, value) for column, value in own if column.boxes]
        if not tables:
            return [self._taken(*pair, np.zeros(0, int), 0) for pair in own]
        if len(tables) > 1:
            raise TypeError(
                f"{self.step!r} got several tables of boxes for one image, "
                f"{[column.name for column, _ in tables]}, and cannot tell which the other fields "
                "belong to. Join them, or give it inputs= with the role None for all but one."
            )
        ((column, boxes),) = tables
        size = tuple([int(frames[sample].sizes.get(axis, 0)) for axis in "HW"])
        corners, shares, new = self._clipped(column, boxes, sample, size, visibility)
        if self.step.refit and len(corners):
            corners, new = self._refitted(own, column, corners, new, size)
        stays = self._thresholds.are_large(corners, size)
        if self.needs_visibility and visibility:
            visibility.check_known(shares)
            stays &= shares >= self._thresholds.least_share
        rows = np.flatnonzero(stays)
        results = [self._taken(c, new if c is column else v, rows, len(corners)) for c, v in own]
        if visibility and isinstance(column.part, Field):
            visibility.note(
                results[[each is column for each, _ in own].index(True)], [shares[rows]]
            )
        return results

    def _clipped(
        self,
        column: Tie,
        boxes: Array,
        sample: int,
        size: tuple[int, ...],
        visibility: Visibility | None,
    ) -> tuple[Host, Host, Array]:
        """The corners of each box's part in the image, its visibility, and the clipped boxes."""
        corners, shares = [], []
        new: dict[Part, Any] = {}
        for field in column.boxes:
            own = boxes if field is column.part else field.value
            shown = whole = corners_of(field, own, size)
            share = np.ones(len(whole))
            if visibility:
                share = visibility.shares(
                    field.value, 0 if own is field.value else sample, len(whole)
                )
            new[field] = as_floats(own) if field.role in ("cxcywh", "yolo") else own
            if reaches_outside(whole, size):
                if not self.ends_segment:  # whose program has clipped them
                    new[field] = clipped(field, new[field], whole, size)
                shown = np.where(np.isfinite(whole), inside(whole, size), np.nan)
                kept = area_ratio(shown, without_rounding(field, whole, size))
                share = combined(field, share, kept)
            if visibility and new[field] is not own:
                visibility.note(new[field], [share])
            corners.append(shown)
            shares.append(share)
        if sum(map(len, corners)) != len(boxes):
            raise ValueError(
                f"{self.step!r} takes an image's boxes as rows, (boxes, 4+), but {column.name!r} "
                f"has shape {np.shape(boxes)}."
            )
        return np.concatenate(corners), np.concatenate(shares), rebuilt(column.part, new)

    def _refitted(
        self,
        own: list[tuple[Tie, Any]],
        column: Tie,
        corners: Host,
        boxes: Array,
        size: tuple[int, ...],
    ) -> tuple[Host, Array]:
        """The corners and the boxes, around what the image shows of each instance's shape."""
        if any(isinstance(tie.part, Field) and tie.part.stride > 1 for tie, _ in own):
            raise TypeError(
                f"{self.step!r} would fit the boxes to masks that are coarser than the image. Put "
                "it before Rasterize."
            )
        tables = {n: x for n, (_, x) in enumerate(own) if has_rows(x) and len(x) == len(corners)}
        instances = Instances(tables, {n: own[n][0].role for n in tables}, size)
        role, shapes = next(instances.shapes(("masks", "polygons", "obb")), (None, None))
        if shapes is None or not isinstance(column.part, Field):
            raise TypeError(
                f"{self.step!r} fits a table of boxes to the instances' shapes, but found none "
                "with a row for each box. Pass masks=, polygons= or obb= beside the table."
            )
        hulls = shapes.hulls
        if column.part.role == "obb":
            return hulls, boxes
        if role == "obb":  # which no step cuts, so only the box knows what is out of view
            hulls = within(hulls, corners)
        boxes = boxes if role == "masks" else as_floats(boxes)
        return hulls, reshaped(column.part, boxes, np.full_like(hulls, -1), hulls, size)

    def _taken(self, column: Tie, value: Any, rows: Host, count: int) -> Any:
        if isinstance(value, Mapping):
            return refilled(value, [self._taken(column, v, rows, count) for v in value.values()])
        if value is None or not (has_rows(value) or column.name in self._ties.names):
            return value  # such as the class of the whole image
        part = column.part
        if has_rows(value) and len(value) == count:
            is_new = self._may_overwrite and isinstance(part, Field) and value is part.value
            return value if is_new and len(rows) == count else take_rows(value, rows)
        if isinstance(part, Field) and part.kind == "Mask" and len(value) == 1:
            return value  # a map of classes, as torchvision reads one from a picture
        self._ties.refuse_count(column, value, count)
