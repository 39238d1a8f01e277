"""The stage that clips and drops boxes, and drops the same rows of all that describes them."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..ops._effect import Effect
from ..support._arrays import Array, Host, dynamo_is_tracing, untraced
from ._boxes import (
    area_ratio,
    as_floats,
    clipped,
    corners_of,
    inside,
    reaches_outside,
    without_rounding,
)
from ._checks import Effects, InputChecks
from ._layout import Frame, Layout, frame_of
from ._leaves import Call, Container, Leaf, Part, Parts, reference, refilled
from ._pipeline import OBSERVER
from ._roles import take_apart
from ._row_names import Rows, rows_under
from ._rows import (
    Column,
    Finder,
    entries_in,
    has_rows,
    label_parts,
    named_parts,
    opened,
    plain_entries,
    rebuilt,
    take_rows,
    value_of,
    walk,
)
from ._samples import groups_of, sample_list
from ._stage import Entry, Stage
from ._visibility import Ledger, Watching, combined

# A box exactly at a threshold stays, though its float32 numbers have been rounded on the way.
_SLACK = 2**-22  # of the image's longer side
_VISIBILITY_SLACK = 1e-5


class SanitizeStage(Stage):
    per_sample = drops_rows = True
    is_random = False

    def __init__(self, entry: Entry, place: int) -> None:
        self._step, self._inputs = entry.step, entry.inputs
        self._roles = entry.inputs if isinstance(entry.inputs, Mapping) else {}
        self._untied = {name for name, role in self._roles.items() if role is None}
        self._untied -= set(self._step.fields or ())
        self.runs_ahead = not callable(self._step.labels_getter)
        if self._step.min_visibility > 0:
            self.watcher = Watching
        self._checks, self._effects = InputChecks(), Effects([Effect(self._step, drops_rows=True)])

    def effects(self, frame: Frame) -> Sequence[Effect]:
        return self._effects.in_order

    def fields_in(self, parts: Parts) -> dict[Part, str]:
        root = opened(parts.root, self._untied)
        return self._chosen_in(root) | self._per_box(plain_entries(root))

    def _chosen_in(self, root: Part) -> dict[Part, str]:
        """The labels and the `fields`."""
        step = self._step
        return label_parts(root, step.labels_getter) | named_parts(root, step.fields or ())

    def _per_box(self, entries: Mapping[Part, Any]) -> dict[Part, str]:
        return {
            part: str(name)
            for part, name in entries.items()
            if rows_under(name) is Rows.PER_BOX and name not in self._untied
        }

    def run(self, call: Call, key: Any, layout: Layout, /) -> tuple[Call, Layout]:
        if dynamo_is_tracing():
            return untraced(self.run, call, key, layout)
        parts = take_apart(call, self._inputs, layout)
        if parts.load():
            return self.run(parts.rebuild(), key, layout)
        groups = groups_of(call, parts.leaves, layout, ())
        if not groups:
            return call, layout
        frames = [frame_of(group.image, group.layout) for group in groups]
        self._checks.check(parts, layout, frames[0], self._effects, False)
        batch, stacked = sample_list(reference(parts.leaves), layout), frames[0].samples
        frames = frames if stacked is None else frames * int(stacked)
        is_batch = batch is not None or stacked is not None

        def is_split(part: Container) -> bool:
            is_list = isinstance(part.model, list if stacked is None else (list, tuple))
            if not (is_list and len(part.model) == len(frames)):
                return False
            return part.model is batch or groups[0].image not in walk(part)

        def columns_of(fields: Mapping[Part, str]) -> list[Column]:
            axes = len(frames[0].sizes) if frames else 2
            return list(Finder(fields, is_split, axes).columns(root, is_batch))

        root = opened(parts.root, self._untied)
        chosen, entries = self._chosen_in(root), plain_entries(root)
        fields = chosen | self._per_box(entries)
        columns = columns_of(fields)
        self._check(root, columns, fields)
        if undecided := self._undecided(root, entries, columns, has_labels=bool(chosen)):
            others = [c for c in columns_of(fields | undecided) if c not in columns]
            self._refuse_rows_in(others, is_batch)
        return rebuilt(root, self._sifted(columns, frames, is_batch)), layout

    def _check(self, root: Part, columns: list[Column], fields: Mapping[Part, str]) -> None:
        if any(column.boxes for column in columns):
            for name in set(self._step.fields or ()) - set(fields.values()):
                raise ValueError(f"{self._step!r} found no entry {name!r} in the call.")
            return
        # An image without objects may have nothing but an empty list to show for its boxes.
        values = _named_as_boxes(root) or [value_of(part) for part in walk(root)]
        if not any(x is None or (has_rows(x) and len(x) == 0) for x in values):
            raise TypeError(
                f"{self._step!r} found no boxes. Pass them as bboxes=, under the key 'boxes' or "
                "as tv_tensors.BoundingBoxes, or give them a role, as in inputs={'bbox': 'xywh'}."
            )

    def _undecided(
        self, root: Part, entries: Mapping[Part, Any], columns: list[Column], has_labels: bool
    ) -> dict[Part, str]:
        """The entries whose names leave open whether they have a row for each box."""
        holders = [column.part for column in columns if column.boxes]
        # Without boxes, an empty list may be that of the objects, whatever its name.
        if self._step.labels_getter is None or not (holders or _named_as_boxes(root)):
            return {}
        # A dict for each object holds its own label. A table seldom comes without any.
        lacks_labels = not has_labels and all(isinstance(part, Leaf) for part in holders)

        kinds = (Rows.MAYBE_PER_BOX, Rows.UNKNOWN) if lacks_labels else (Rows.MAYBE_PER_BOX,)
        taken = {column.part for column in columns}
        return {
            part: str(name)
            for part, name in entries.items()
            if rows_under(name) in kinds
            and has_rows(value_of(part))
            and not (part in taken or name in self._roles or _named_as_boxes(part))
        }

    def _refuse_rows_in(self, columns: list[Column], is_batch: bool) -> None:
        names: dict[str, None] = {}  # as `inputs` would have them
        for column in columns:
            value = value_of(column.part)
            is_whole_batch = is_batch and column.sample is None
            for own in value if is_whole_batch and has_rows(value) else [value]:
                # Under a name that says nothing, only what has the form of labels counts.
                is_table = len(getattr(own, "shape", ())) > 1
                if has_rows(own) and not (is_table and rows_under(column.name) is Rows.UNKNOWN):
                    names[column.name] = None
        if names:
            fields = [*(self._step.fields or ()), *names]
            raise ValueError(
                f"{self._step!r} cannot tell whether there is a row for each box in "
                f"{' and '.join(map(repr, names))}. If so, pass fields={fields}, and the rows are "
                f"dropped with their boxes. If it describes the whole image, pass inputs={names}, "
                "or labels_getter=None if the boxes have no labels."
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
        corners, shares, new = self._clipped(column, boxes, sample, size)
        rows = np.flatnonzero(self._stays(corners, shares, size))
        results = [self._taken(c, new if c is column else v, rows, len(corners)) for c, v in own]
        if isinstance(ledger := OBSERVER.get(), Ledger) and isinstance(column.part, Leaf):
            ledger.note(results[[each is column for each, _ in own].index(True)], [shares[rows]])
        return results

    def _clipped(
        self, column: Column, boxes: Array, sample: int, size: tuple[int, ...]
    ) -> tuple[Host, Host, Array]:
        """The corners of each box's part in the image, its visibility, and the clipped boxes."""
        ledger, corners, shares = OBSERVER.get(), [], []
        new: dict[Part, Any] = {}
        for leaf in column.boxes:
            own = boxes if leaf is column.part else leaf.value
            shown = whole = corners_of(leaf, own, size)
            share = np.ones(len(whole))
            if isinstance(ledger, Ledger):
                share = ledger.shares(leaf.value, 0 if own is leaf.value else sample, len(whole))
            new[leaf] = as_floats(own) if leaf.role in ("cxcywh", "yolo") else own
            if reaches_outside(whole, size):
                new[leaf] = clipped(leaf, new[leaf], whole, size)
                shown = np.where(np.isfinite(whole), inside(whole, size), np.nan)
                kept = area_ratio(shown, without_rounding(leaf, whole, size))
                share = combined(leaf, share, kept)
            if isinstance(ledger, Ledger) and new[leaf] is not own:
                ledger.note(new[leaf], [share])
            corners.append(shown)
            shares.append(share)
        if sum(map(len, corners)) != len(boxes):
            raise ValueError(
                f"{self._step!r} takes an image's boxes as rows, (boxes, 4+), but {column.name!r} "
                f"has shape {np.shape(boxes)}."
            )
        return np.concatenate(corners), np.concatenate(shares), rebuilt(column.part, new)

    def _stays(self, corners: Host, shares: Host, size: Sequence[int]) -> Host:
        step = self._step
        sides = corners[:, 2:] - corners[:, :2] + _SLACK * max(size)
        is_large = (sides >= step.min_size).all(axis=1) & (sides.prod(axis=1) >= step.min_area)
        if not step.min_visibility:
            return is_large
        if isinstance(ledger := OBSERVER.get(), Ledger):
            ledger.check_known(shares)
        return is_large & (shares >= step.min_visibility - _VISIBILITY_SLACK)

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
        elif rows_under(column.name) is Rows.PER_BOX:
            advice = f"If it does not describe the boxes, pass inputs={{{column.name!r}: None}}."
        got = f"only a {type(value).__name__}"
        if has_rows(value):
            got = "1 row" if len(value) == 1 else f"{len(value)} rows"
        raise ValueError(
            f"{self._step!r} got {count} boxes, but {got} in {column.name!r}. {advice}"
        )


def _named_as_boxes(root: Part) -> list[Any]:
    entries = [pair for own in entries_in(root) for pair in own.items()]
    return [value_of(part) for name, part in entries if "box" in str(name)]
