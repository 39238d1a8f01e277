"""The stage that drops boxes, and the same rows of all that describes them."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..support._arrays import Array, Host, dtype_name, dynamo_is_tracing, untraced
from ..support._warnings import Warn
from ._boxes import corners_of
from ._layout import Frame, Layout, frame_of
from ._leaves import Call, Container, Leaf, Part, Parts, reference, refilled
from ._pipeline import OBSERVER
from ._rows import (
    Column,
    Finder,
    entries_in,
    has_rows,
    label_parts,
    named_parts,
    rebuilt,
    take_rows,
    value_of,
    walk,
)
from ._samples import groups_of, sample_list
from ._stage import Entry, Stage
from ._visibility import Ledger, Watching

# A box exactly at a threshold stays, though its float32 numbers have been rounded on the way.
_SLACK = 2**-22  # of the image's longer side
_HALF_SLACKS = {"float16": 2**-10, "bfloat16": 2**-7}  # for reaching past the border
_VISIBILITY_SLACK = 1e-5


class SanitizeStage(Stage):
    per_sample = drops_rows = True
    is_random = False

    def __init__(self, entry: Entry, place: int, warn: Warn) -> None:
        self._step, self._inputs, self._warn = entry.step, entry.inputs, warn
        self.runs_ahead = not callable(self._step.labels_getter)
        if self._step.min_visibility > 0:
            self.watcher = Watching

    def fields_in(self, parts: Parts) -> dict[Part, str]:
        step = self._step
        return label_parts(parts, step.labels_getter) | named_parts(parts, step.fields or ())

    def run(self, call: Call, key: Any, layout: Layout, /) -> tuple[Call, Layout]:
        if dynamo_is_tracing():
            return untraced(self.run, call, key, layout)
        parts = Parts(call, self._inputs)
        if parts.load():
            return self.run(parts.rebuild(), key, layout)
        groups = groups_of(call, parts.leaves, layout, ())
        if not groups:
            return call, layout
        frames = [frame_of(group.image, group.layout) for group in groups]
        batch, stacked = sample_list(reference(parts.leaves), layout), frames[0].samples
        frames = frames if stacked is None else frames * int(stacked)
        is_batch = batch is not None or stacked is not None

        def is_split(part: Container) -> bool:
            is_list = isinstance(part.model, list if stacked is None else (list, tuple))
            if not (is_list and len(part.model) == len(frames)):
                return False
            return part.model is batch or groups[0].image not in walk(part)

        fields = self.fields_in(parts)
        axes = len(frames[0].sizes) if frames else 2
        columns = list(Finder(fields, is_split, axes).columns(parts.root, is_batch))
        self._check(parts, columns, fields)
        if not fields and self._step.labels_getter is not None:
            self._doubt_unnamed_labels(parts, columns, is_batch)
        new = self._sifted(columns, frames, is_batch)
        return rebuilt(parts.root, new), layout

    def _check(self, parts: Parts, columns: list[Column], fields: Mapping[Part, str]) -> None:
        if any(column.boxes for column in columns):
            for name in set(self._step.fields or ()) - set(fields.values()):
                raise ValueError(f"{self._step!r} found no entry {name!r} in the call.")
            return
        # An image without objects may have nothing but an empty list to show for its boxes.
        entries = [part.model for part in walk(parts.root) if isinstance(part, Container)]
        named = [
            value
            for own in entries
            if isinstance(own, Mapping)
            for name, value in own.items()
            if "box" in str(name)
        ]
        values = named or [value_of(part) for part in walk(parts.root)]
        if not any(x is None or (has_rows(x) and len(x) == 0) for x in values):
            raise TypeError(
                f"{self._step!r} found no boxes. Pass them as bboxes=, under the key 'boxes' or "
                "as tv_tensors.BoundingBoxes, or give them a role, as in inputs={'bbox': 'xywh'}."
            )

    def _doubt_unnamed_labels(self, parts: Parts, columns: list[Column], is_batch: bool) -> None:
        def lengths(value: Any, is_whole_batch: bool) -> set[int]:
            tables = value if is_whole_batch and has_rows(value) else [value]
            return {len(table) for table in tables if has_rows(table)} - {0}

        boxes = [(value_of(c.part), is_batch and c.sample is None) for c in columns if c.boxes]
        counts = set().union(*[lengths(*each) for each in boxes])
        taken = {part for column in columns for part in walk(column.part)}
        for name, part in [pair for own in entries_in(parts.root) for pair in own.items()]:
            is_known = isinstance(self._inputs, Mapping) and name in self._inputs
            if is_known or any(each in taken or isinstance(each, Leaf) for each in walk(part)):
                continue
            if counts & (lengths(value_of(part), False) | lengths(value_of(part), is_batch)):
                self._warn(
                    "no labels",
                    f"{self._step!r} found no labels, but {name!r} has as many rows as there are "
                    f"boxes. To drop its rows with theirs, pass fields=[{name!r}]. To leave it, "
                    "pass labels_getter=None.",
                )

    def _sifted(
        self, columns: list[Column], frames: list[Frame], is_batch: bool
    ) -> dict[Part, Any]:
        """What takes each column's place. One that holds a whole batch becomes a list."""
        by_sample: dict[int, list[tuple[Column, Any]]] = collections.defaultdict(list)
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
            for (column, _), result in zip(own, self._sift(own, sample, frames), strict=True):
                if column in whole:
                    new.setdefault(column.part, []).append(result)
                else:
                    new[column.part] = result
        return new

    def _is_stacked(self, column: Column, samples: int) -> bool:
        """Whether a whole batch's column has rows for each sample, and not just a class."""
        value = value_of(column.part)
        is_each = has_rows(value) and len(value) == samples
        has_tables = is_each and all(has_rows(value[n]) for n in range(samples))
        if has_tables and (not column.boxes or np.ndim(value) == 3):
            return True
        is_label = not isinstance(column.part, Leaf) and not self._is_named(column)
        if is_label and (is_each or not has_rows(value)):
            return False
        raise ValueError(
            f"{self._step!r} got a batch of {samples}, but {column.name!r} has no rows for each "
            "sample. Give a list with one entry per sample, or an array with the samples first."
        )

    def _is_named(self, column: Column) -> bool:
        return column.name in (self._step.fields or ())

    def _sift(self, own: list[tuple[Column, Any]], sample: int, frames: list[Frame]) -> list[Any]:
        tables = [(column, value) for column, value in own if column.boxes]
        if not tables:
            return [self._taken(*pair, np.zeros(0, int), 0) for pair in own]
        if len(tables) > 1:
            raise TypeError(
                f"{self._step!r} got several tables of boxes for one image, "
                f"{[column.name for column, _ in tables]}, and cannot tell which the other fields "
                "belong to. Join them, or give it inputs= with the role None for all but one."
            )
        ((column, boxes),) = tables
        size = tuple([int(frames[sample].sizes.get(axis, 0)) for axis in "HW"])
        corners, shares = self._measured(column, boxes, sample, size)
        rows = np.flatnonzero(self._stays(corners, shares, size, column.boxes[0]))
        results = [self._taken(*pair, rows, len(corners)) for pair in own]
        if isinstance(ledger := OBSERVER.get(), Ledger) and isinstance(column.part, Leaf):
            ledger.note(results[[each is column for each, _ in own].index(True)], [shares[rows]])
        return results

    def _measured(
        self, column: Column, boxes: Array, sample: int, size: tuple[int, ...]
    ) -> tuple[Host, Host]:
        """Each box's corners, and its visibility."""
        ledger, corners, shares = OBSERVER.get(), [], []
        for leaf in column.boxes:
            own = boxes if leaf is column.part else leaf.value
            corners.append(corners_of(leaf, own, size))
            count, entry = len(corners[-1]), 0 if own is leaf.value else sample
            if isinstance(ledger, Ledger):
                shares.append(ledger.shares(leaf.value, entry, count))
            else:
                shares.append(np.ones(count))
        if sum(map(len, corners)) != len(boxes):
            raise ValueError(
                f"{self._step!r} takes an image's boxes as rows, (boxes, 4+), but {column.name!r} "
                f"has shape {np.shape(boxes)}."
            )
        return np.concatenate(corners), np.concatenate(shares)

    def _stays(self, corners: Host, shares: Host, size: Sequence[int], boxes: Leaf) -> Host:
        step, slack = self._step, _SLACK * max(size)
        beyond = _HALF_SLACKS.get(dtype_name(boxes.dtype), _SLACK) * max(size)
        sides = corners[:, 2:] - corners[:, :2] + slack
        fits = (sides >= step.min_size) & (corners[:, :2] >= -beyond)
        fits &= corners[:, 2:] <= (size[1] + beyond, size[0] + beyond)
        is_large = sides[:, 0] * sides[:, 1] >= step.min_area
        return fits.all(axis=1) & is_large & (shares >= step.min_visibility - _VISIBILITY_SLACK)

    def _taken(self, column: Column, value: Any, rows: Host, count: int) -> Any:
        if isinstance(value, Mapping):
            return refilled(value, [self._taken(column, v, rows, count) for v in value.values()])
        if value is None or not (has_rows(value) or self._is_named(column)):
            return value  # such as the class of the whole image
        part = column.part
        if has_rows(value) and len(value) == count:
            is_new = self.may_overwrite and isinstance(part, Leaf) and value is part.value
            return value if is_new and len(rows) == count else take_rows(value, rows)
        if isinstance(part, Leaf) and part.kind == "Mask" and len(value) == 1:
            return value  # a map of classes, as torchvision reads one from a picture
        advice = "Pass labels_getter=None if they are not the boxes' labels."
        if isinstance(part, Leaf) or self._is_named(column):
            advice = "Its first axis must count the boxes."
        got = f"only a {type(value).__name__}"
        if has_rows(value):
            got = "1 row" if len(value) == 1 else f"{len(value)} rows"
        raise ValueError(
            f"{self._step!r} got {count} boxes, but {got} in {column.name!r}. {advice}"
        )
