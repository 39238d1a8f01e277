"""Batches of arrays: gathered, moved to the device, and transformed there."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import _lazy
from ..arrays._arrays import torch_backend
from ..arrays._types import Array
from ..batch._fields import COORDINATE_ROLES, Field, kind_of
from ..batch._layout import Layout, fit, frame_of, guess
from ..batch._rows import has_rows
from ..run._route import take_samples
from ._batches import Batches, BatchOptions, Made
from ._entries import EntryKind, kind_of_entry
from ._jobs import Job
from ._joining import fields_of, join
from ._keys import Integers, indices_of
from ._resident import Resident
from ._sources import Arrays
from ._stages import Entries, Stages

_SAMPLES_CHECKED = 256  # of a ragged target, as some may be empty and millions would take long


class ArrayBatches(Batches[Entries]):
    def __init__(self, source: Arrays, stages: Stages, options: BatchOptions) -> None:
        super().__init__(source, stages, options)
        device = options.device
        self._arrays, self._moved = source.parts, tuple(range(len(stages.roles)))
        self._tables: tuple[int, ...] = ()
        self._roles = [*stages.roles, *[None] * len(self._arrays)][: len(self._arrays)]
        images = self._arrays[0]
        kind, shape = kind_of(images) or "array", tuple(images.shape)
        letters = stages.layout or guess(kind, shape[1:])
        if stages.transform is not None:
            self._check_role_count(len(self._arrays), "arrays")
            self._classify_entries()
            self._check_rows_of_labels()
            stages.check_callables(of_items=False)
        self._layout = Layout(batched=True)
        is_guess = stages.layout is None and letters is not None
        if device is not None and is_guess and kind == "array" and len(shape) == 4:
            # On their way to the device they become tensors, whose axes would be read otherwise.
            self._layout = Layout(f"N{letters}", batched=True).as_seen_in(shape)
        # A step such as ToPILImage has to make a list of the batch. One of a callable's stays.
        self._joins = any(part.per_sample for part in stages.later)
        self._pictures = [n for n, role in enumerate(self._roles) if _has_pixels(role)]
        self._choose_where_work_runs()

    def _choose_where_work_runs(self) -> None:
        """`stages.ahead` runs with the gathering if it can, and else after the move to a device."""
        stages, device = self.stages, self._device
        is_cpu = device is None or device.type == "cpu"
        needs_host = device is None or (stages.needs_host and not is_cpu)
        needs_host = needs_host or self._tensors_would_be_misread()
        self._reads_in_place = is_cpu and self._can_read_in_place()
        # Lazy images are transformed on the host whatever the device, as then less is read.
        takes_lazy = stages.ahead is not None and stages.ahead.reads_windows
        self._reads_windows = takes_lazy and _is_read_by_window(self._arrays[0])
        # Work on a device stays with the caller, as each thread has its own current one.
        self._runs_ahead = needs_host or self._reads_in_place or self._reads_windows
        self._moves_last = needs_host or (is_cpu and self._runs_ahead)  # after all the steps
        self._keeps_rows_on_host = not is_cpu and stages.are_native and self._collate is None
        self._resident = None
        if device is not None and not self._runs_ahead and torch_backend().is_nvidias(device):
            self._resident = Resident.if_small([self._arrays[n] for n in self._pictures], device)
        self._picks_on_gpu = self._resident is not None and self._can_read_in_place()

    def _begin_pass(self) -> None:
        if self._resident:
            copies = dict(zip(self._pictures, self._resident.up_to_date(), strict=True))
            self._arrays = [copies.get(n, array) for n, array in enumerate(self.source.parts)]

    def _can_read_in_place(self) -> bool:
        """Whether the first segment can take its samples straight from the arrays."""
        first, roles = self.stages.first_segment, self.stages.roles
        pairs = zip(self._arrays, self._roles, strict=True)
        return (
            first is not None
            and (first.inputs if isinstance(first.inputs, tuple) else ("image",)) == roles
            and all(_is_readable_in_place(array) for array, role in pairs if _has_pixels(role))
        )

    def _tensors_would_be_misread(self) -> bool:
        """Whether a mask's axes would be read otherwise once the arrays have become tensors.

        Then the batch is transformed on the host, and moves to the device afterwards.
        """
        pairs = zip(self._arrays, self._roles, strict=True)
        fields = [
            Field(array, kind, role)
            for array, role in pairs
            if _has_pixels(role) and (kind := kind_of(array)) and len(array.shape) > 1
        ]

        def readings(layout: Layout) -> list[object] | None:
            try:
                frame = frame_of(fields[0], layout)
                return [fit(field, frame) for field in fields]
            except ValueError:
                return None

        layout = Layout(self.stages.layout, batched=True)
        if len(fields) < 2 or (on_host := readings(layout)) is None:
            return False
        for field in fields:
            field.kind = "tensor" if field.kind == "array" else field.kind
        return readings(layout if layout.letters else self._layout) != on_host

    def _classify_entries(self) -> None:
        """Find out what becomes of the arrays for which the transform has no role."""
        stages, images = self.stages, self._arrays[0]
        image = _first_rows(images, 1)
        for position, array in list(enumerate(self._arrays))[len(stages.roles) :]:
            rows = _first_rows(array, _SAMPLES_CHECKED if len(array.shape) == 1 else 1)
            kind = kind_of_entry(rows, image * len(rows), stages.inputs, stages.sample_layout)
            if kind is EntryKind.MOVES:
                self._moved += (position,)
                self._roles[position] = "mask"  # or an image; either way, it has pixels
            elif kind is EntryKind.IS_TABLE:
                self._tables += (position,)

    def _check_rows_of_labels(self) -> None:
        for position, array in enumerate(self._arrays):
            is_ragged = isinstance(array, np.ndarray) and array.dtype == object and len(array) > 0
            has_tables = len(array.shape) > 1 or (is_ragged and has_rows(array[0]))
            if position not in self._moved and has_tables:
                self.stages.check_passed_by(f"Array {position}", len(self._moved))

    def _tasks(self, epoch: int, job: Job, threads: int) -> list[Callable[[], Entries]]:
        return [functools.partial(self._gather, epoch, job.keys)]

    def _gather(self, epoch: int, keys: Integers) -> Entries:
        indices = indices_of(keys)
        entries: list[Any] = []
        for array, role in zip(self._arrays, self._roles, strict=True):
            if role and len(array.shape) == 1:  # of objects, a target of any length for each sample
                entries.append(list(array[indices]))
            elif (self._reads_in_place or self._resident) and _has_pixels(role):
                entries.append(array)
            elif self._reads_windows and _has_pixels(role) and _is_read_by_window(array):
                entries.append(_lazy.Picked(array, indices))
            else:
                taken = _take(array, indices)
                is_for_cpu = self._reads_in_place and self._device is not None
                entries.append(self._deliver(taken, True) if is_for_cpu else taken)
        batch = Entries(tuple(entries), self._moved, self._layout, self._tables)
        ahead = self.stages.ahead if self._runs_ahead else None
        picks = indices if self._reads_in_place else None
        return self.stages.run(ahead, batch, (epoch, keys), picks)

    def _finish(self, epoch: int, job: Job, results: list[Entries]) -> Made:
        (batch,), stages, key, count = results, self.stages, (epoch, job.keys), len(job.keys)
        indices = indices_of(job.keys) if self._resident else None
        if indices is not None and not self._picks_on_gpu:
            entries = enumerate(batch.entries)
            picked = [take_samples(x, indices) if n in self._pictures else x for n, x in entries]
            batch, indices = batch._replace(entries=tuple(picked)), None
        if not self._moves_last:
            moved = [self._to_device(n, entry) for n, entry in enumerate(batch.entries)]
            batch = batch._replace(entries=tuple(moved))
        if not self._runs_ahead:
            batch = stages.run(stages.ahead, batch, key, indices)
        batch = self._run_later(batch, key, self._joins)
        self._check_nothing_is_left_behind(batch, "Array")
        if self._collate is not None:
            return Made(self._collate(self._samples(batch, count)), count)
        if self._joins and batch.layout.listed:
            batch = join(batch, fields_of(batch, stages.inputs))
        return Made(self._delivered(batch), count)

    def _to_device(self, position: int, entry: Any) -> Any:
        """For augpad's own steps, labels and boxes stay: the host is quicker, and never waits."""
        if self._keeps_rows_on_host and position not in self._pictures:
            return entry
        return self._deliver_all(entry, self._makes_tensors)


def _has_pixels(role: str | None) -> bool:
    return role is not None and role not in COORDINATE_ROLES


def _is_read_by_window(array: Array) -> bool:
    return _lazy.is_lazy(array) and not _lazy.reads_rows_together(array)


def _is_readable_in_place(array: Array) -> bool:
    return bool(kind_of(array)) and len(array.shape) > 1 and not _lazy.reads_rows_together(array)


def _take(array: Array, indices: Integers) -> Array:
    if _lazy.is_lazy(array):
        return _lazy.take_rows(array, indices)
    return take_samples(array, indices)


def _first_rows(array: Array, count: int) -> list[Any]:
    """Only the objects of a ragged target are read. Of any other array, the shapes are enough."""
    rows = range(min(count, array.shape[0]))
    if len(array.shape) == 1:
        return [array[n] for n in rows] if getattr(array, "dtype", None) == object else []  # noqa: E721
    return [_lazy.Row(array, n) if _lazy.is_lazy(array) else array[n, ...] for n in rows]
