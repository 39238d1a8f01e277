"""Batches of a data set: items are read and transformed a few at a time, and then stacked."""

import functools
import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..arrays._images import LazyImage, is_read_natively
from ..batch._fields import COORDINATE_ROLES, Field
from ..batch._layout import Layout
from ..batch._rows import has_rows
from ..steps._colours import Grayscale
from ..support._limits import check_inputs
from ._batches import Batches, BatchOptions, Made
from ._columns import Column, Columns, Path, Slot, map_columns, structure_error, to_columns
from ._entries import EntryKind, kind_of_entry
from ._jobs import Job, Skipped
from ._joining import fields_of, join, join_if_plain, wants_stack
from ._keys import Integers
from ._prefetch import map_on_threads
from ._randomness import steps_in
from ._readers import ImagesAs
from ._recycling import Recycler
from ._skipping import checked_or_skipped
from ._sources import FILES_AT_ONCE, Items, Streamed
from ._stacking import Snapshots, are_plain, shape_of
from ._stages import Entries, Stages
from ._task_items import TaskItems, note_reading

# Items are transformed in groups, to share the cost of a call. One ends at either of these.
_GROUP_SAMPLES = FILES_AT_ONCE
_GROUP_VALUES = 2**18  # of its images, so that a thread holds one decoded photo at a time
# Of a data set of unknown speed. They are few, as a pass that is ended waits for the running tasks.
_TASK_SAMPLES = 8
_PATH_ADVICE = " To have a file opened, give its name as a pathlib.Path."


class _Filled(NamedTuple):
    """What a task has done. Its samples lie side by side, so any that it left out leave a gap."""

    # For each group, its first index, and its structure with the batch's `Column` in each place.
    groups: list[tuple[int, Entries]]
    places: range
    keys: Integers
    skipped: list[Skipped]


class ItemBatches(Batches[_Filled]):
    source: Items

    def __init__(self, source: Items, stages: Stages, options: BatchOptions) -> None:
        super().__init__(source, stages, options)
        self._slots: dict[Path, Slot] = {}  # how the columns of the batch before have stacked
        self._last_slots: dict[Path, Slot] = {}  # the same for what the later stages make
        self._recycler = Recycler()
        self.finishes_ahead = bool(stages.later) and stages.are_native and options.collate is None
        stages.check_callables(of_items=True)
        self._is_one_segment = stages.ahead is not None and stages.ahead.only is not None
        shows_pil = _shows_pil_images(stages, is_collated=options.collate is not None)
        self._images = ImagesAs.PIL if shows_pil else ImagesAs.RGB_FILES

    # On any thread -------------------------------------------------------------------------------

    def check(self, items: Mapping[int, object], threads: int) -> list[object]:
        """A stream's items with their files opened and known to decode, or as `Skipped`."""
        assert isinstance(self.source, Streamed)
        source = self.source.holding(items)

        def checked(place: int) -> object:
            if isinstance(item := items[place], Skipped):
                return item
            read = functools.partial(source.read_entries, [place], self.stages.inputs, self._images)
            entries = checked_or_skipped(lambda: next(read()), place)
            return entries if isinstance(entries, Skipped) else source.as_item(entries)

        with map_on_threads(checked, list(items), threads) as results:
            return list(results)

    def _tasks(self, epoch: int, job: Job, threads: int) -> list[Callable[[], _Filled]]:
        count = len(job.keys)
        most = FILES_AT_ONCE if self.source.is_native else _TASK_SAMPLES
        step = min(most, math.ceil(count / threads)) if threads else count
        step += -step % self.stages.repeats  # so that a sample's repeats stay together
        columns = Columns(count, lambda: self._slots, self._recycler)
        fill = functools.partial(self._fill, columns, epoch, job)
        return [functools.partial(fill, n, min(n + step, count)) for n in range(0, count, step)]

    def _fill(self, columns: Columns, epoch: int, job: Job, first: int, stop: int) -> _Filled:
        source, keys, groups = self.source, job.keys[first:stop], []
        if isinstance(source, Streamed):
            source = source.holding(job.items or {})
        reader = functools.partial(
            source.read_entries, inputs=self.stages.inputs, images=self._images
        )
        unread = TaskItems(reader, epoch, job, keys, self._options.skipping)
        start = first
        while True:
            snapshots = Snapshots(_GROUP_VALUES)
            if (group := self._read_group(unread, snapshots)) is None:
                break
            batch, read = group
            del group  # or its photo would live on while the next is read
            borrowed = snapshots.borrowed
            end = start + len(read)
            out = columns.offer(start, end)
            try:
                key = epoch, unread.keys[start - first : end - first]
                batch = self.stages.run(self.stages.ahead, batch, key, out=out)
            except Exception as error:
                types = map_columns(lambda _, column: type(column[0]).__name__, batch.entries)
                error.add_note(
                    f"The Loader was transforming the items {read} of the data. The first "
                    f"holds {types}." + _PATH_ADVICE * (_type_of_image(types[0]) == "str")
                )
                raise
            if self.stages.ahead is None:  # a step may work in place
                borrowed.update(*[_ids_in(batch.entries[n]) for n in batch.moved])
            batch = batch._replace(entries=columns.put(start, batch.entries, out, borrowed))
            groups.append((read[0], batch))
            start = end
        return _Filled(groups, range(first, start), unread.keys, unread.skipped)

    def _read_group(
        self, unread: TaskItems, snapshots: Snapshots
    ) -> tuple[Entries, list[int]] | None:
        """Read the next few items, and return them as lists, with their indices.

        A group ends with an item that is too large to copy, so that is transformed before the next
        is read.
        """
        source, keeps_items = self.source, self.source.is_native
        items: list[tuple[object, ...]] = []
        indices = []
        for index, item in itertools.islice(unread, _GROUP_SAMPLES):
            try:
                if not items:  # the others must have its structure
                    check_inputs(item)
                items.append(item if keeps_items else snapshots.of(item))
            except Exception as error:
                note_reading(error, index)
                raise
            indices.append(index)
            if type(item[0]) is not np.ndarray:
                snapshots.values += self._values_to_decode(item[0])
            if snapshots.values >= _GROUP_VALUES:
                break
        if not items:
            return None
        entries, layout = to_columns(items, indices), Layout(listed=True, is_item=True)
        if source.is_hwc:
            layout = layout.with_axes("HWC", False, True, 3, shape_of(items[0][0])[2])
        return self._classified(Entries(entries, (), layout), items), indices

    def _values_to_decode(self, entry: object) -> int:
        """How many of an item's first entry's pixels a group will have to hold."""
        if isinstance(entry, LazyImage):
            return 0 if self._is_one_segment and is_read_natively(entry) else math.prod(entry.shape)
        if not isinstance(entry, dict):
            return 0
        return sum(
            [self._values_to_decode(x) for x in entry.values() if isinstance(x, (LazyImage, dict))]
        )

    def _classified(self, batch: Entries, items: list[tuple[object, ...]]) -> Entries:
        """With the entries that the transform gets, and those that may be targets."""
        stages = self.stages
        self._check_role_count(len(items[0]), "entries in an item")
        moved, tables = list(range(len(stages.roles))), []
        for n in range(len(moved), len(items[0])):
            entries = [item[n] for item in items]
            if are_plain(entries):
                continue
            images = [item[0] for item in items]
            kind = kind_of_entry(entries, images, stages.inputs, stages.sample_layout)
            # Under roles by name any list goes along, as an empty one may stand for dicts.
            is_list = isinstance(stages.inputs, Mapping) and isinstance(entries[0], list)
            if kind is EntryKind.IS_TABLE:
                tables.append(n)
            elif kind is EntryKind.MOVES or is_list:
                moved.append(n)
            elif stages.may_change_rows(len(moved)) and any(map(has_rows, entries)):
                stages.check_passed_by(f"Entry {n} of the items", len(moved))
                moved.append(n)
        return batch._replace(moved=tuple(moved), tables=tuple(tables))

    # On one thread -------------------------------------------------------------------------------

    def _finish(self, epoch: int, job: Job, results: list[_Filled]) -> Made:
        skipped = [sample for result in results for sample in result.skipped]
        keys = np.concatenate([result.keys for result in results]) if skipped else job.keys
        if not (count := len(keys)):
            return Made(None, 0, skipped)
        batch = self._merged([group for result in results for group in result.groups])
        if count < len(job.keys):
            places = [place for result in results for place in result.places]
            map_columns(lambda _, column: column.keep(places), batch.entries)
        batch = batch._replace(entries=map_columns(lambda _, c: c.value(), batch.entries))
        if self._collate is None:
            batch = join_if_plain(batch) or self._join_by_roles(batch)
        return Made(self._completed(batch, (epoch, keys)), count, skipped)

    def _completed(self, batch: Entries, key: tuple[int, Integers]) -> object:
        return self._handed_over(self._run_later(batch, key, joins=True), len(key[1]))

    def _handed_over(self, batch: Entries, count: int) -> object:
        self._check_nothing_is_left_behind(batch, "Entry")
        if self._collate is not None:
            return self._collate(list(map(self.source.as_item, self._samples(batch, count))))
        if self.stages.later:
            batch = self._join_last(batch, count)
        entries = self._delivered(batch)
        return entries[0] if len(entries) == 1 and isinstance(entries[0], Mapping) else entries

    def _merged(self, groups: list[tuple[int, Entries]]) -> Entries:
        (first, batch), *others = groups
        for index, other in others:
            if other.entries != batch.entries:
                raise structure_error(first, index)
            if (other.moved, other.tables) != (batch.moved, batch.tables):  # one had no targets
                moved = tuple(sorted({*batch.moved, *other.moved}))
                batch = batch._replace(moved=moved, tables=batch.tables or other.tables)
        return batch

    def _join_by_roles(self, batch: Entries) -> Entries:
        stages = self.stages
        fields = fields_of(batch, stages.inputs)
        # Steps that work sample by sample get a data set's items as they are, PIL images too.
        is_raw = stages.ahead is None or any(field.kind == "pil" for field in fields.values())
        first = stages.later[0] if stages.later else None
        if first and (is_raw if first.per_sample else not wants_stack(first, fields)):
            return batch
        batch = join(batch, fields, stages.later)
        self._slots = _slots_of(batch, fields)
        return batch

    def _join_last(self, batch: Entries, count: int) -> Entries:
        """Pictures go into recycled memory, as new pages would take longer than the copy does."""
        fields = fields_of(batch, self.stages.inputs)

        def stacked(path: Path, samples: Any) -> object:
            slot = self._last_slots.get(path)
            if slot is None or type(samples) is not list or len(samples) != count:
                return samples
            column = Column(count, slot, self._recycler)
            column.put(0, samples, None, ())
            return column.value()

        batch = join(batch._replace(entries=map_columns(stacked, batch.entries)), fields)
        self._last_slots = _slots_of(batch, fields)
        return batch


def _slots_of(batch: Entries, fields: Mapping[Path, Field]) -> dict[Path, Slot]:
    """What has stacked in this batch is likely to stack alike in the next."""
    columns: dict[Path, object] = {}
    map_columns(columns.setdefault, batch.entries)
    paths = [path for path, field in fields.items() if field.role not in COORDINATE_ROLES]
    return {path: slot for path in paths if (slot := Slot.of(columns[path]))}


def _shows_pil_images(stages: Stages, is_collated: bool) -> bool:
    """Whether an array in the place of an RGB PIL image could be told from it.

    A function or another library's step could tell, and so could the shape of a grey result.
    """
    parts = [stages.ahead, *stages.later] if stages.ahead else []
    leading = list(itertools.takewhile(lambda part: part.runs_ahead, parts))  # on a GPU too
    if any(part.makes_tensors for part in leading):
        return False
    makes_grey = any(isinstance(step, Grayscale) for step in steps_in(stages.transform))
    return not parts or len(leading) < len(parts) or makes_grey or is_collated


def _type_of_image(first: object) -> object:
    return first.get("image") if isinstance(first, Mapping) else first


def _ids_in(columns: object) -> set[int]:
    found: set[int] = set()
    map_columns(lambda _, samples: found.update(map(id, samples)), columns)
    return found
