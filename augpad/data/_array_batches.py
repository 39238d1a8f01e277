"""Batches of arrays: gathered, moved to the device, and transformed there."""

import functools
import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core._layout import Frame, Layout, fit, frame_of, guess
from ..core._leaves import Leaf, kind_of
from ..core._rows import has_rows
from ..executors._coordinates import COORDINATE_ROLES
from ..executors._route import take_samples
from ..support import _lazy
from ..support._arrays import Array
from ._batches import Batches
from ._columns import map_columns
from ._order import Integers, indices_of
from ._sources import Arrays
from ._stacking import may_lie_on_the_image
from ._stages import Batch, Stages, run

if TYPE_CHECKING:
    import torch

_SAMPLES_CHECKED = 256  # of a ragged target, as some may be empty and millions would take long


class ArrayBatches(Batches[Batch]):
    def __init__(
        self,
        source: Arrays,
        stages: Stages,
        size: int,
        device: "torch.device | None",
        prefetch: int,
    ) -> None:
        super().__init__(stages, size, device, prefetch)
        self._arrays, self._moved = source.parts, tuple(range(len(stages.roles)))
        images = self._arrays[0]
        kind, shape = kind_of(images) or "array", tuple(images.shape)
        letters = stages.layout or guess(kind, shape[1:])
        if stages.transform is not None:
            self._check_role_count(len(self._arrays), "arrays")
            self._check_rows_of_labels()
            self._doubt_ragged_targets()
        if stages.transform is not None and letters:  # else the first step asks for a layout
            leaf = Leaf(images, kind, "image")
            self._check_undeclared(frame_of(leaf, Layout(stages.layout, batched=True)))
        self._layout = Layout(batched=True)
        is_guess = stages.layout is None and letters is not None
        if device is not None and is_guess and kind == "array" and len(shape) == 4:
            # On their way to the device they become tensors, whose axes would be read otherwise.
            self._layout = Layout(f"N{letters}", batched=True).as_seen_in(shape)
        self._is_on_host = device is None or device.type == "cpu"
        self._reads_in_place = self._can_read_in_place()
        moves_last = device is not None and self._tensors_would_be_misread()
        self._is_on_host |= moves_last
        # Lazy images are transformed on the host whatever the device, as then less is read.
        first = stages.ahead.stages[0] if stages.ahead else None
        takes_lazy = first is not None and (first is stages.first_segment or first.reads_windows)
        self._reads_windows = takes_lazy and _lazy.is_lazy(images)
        # Work on a device stays with the caller, as each thread has its own current one.
        self._runs_ahead = (
            device is None or moves_last or self._reads_in_place or self._reads_windows
        )
        # A step such as ToPILImage has to make a list of the batch. One of a callable's stays.
        self._joins = any(part.stages[0].per_sample for part in stages.later)

    def _can_read_in_place(self) -> bool:
        """Whether the first segment can take its samples straight from the arrays."""
        first, roles = self.stages.first_segment, self.stages.roles
        pairs = zip(self._arrays, roles, strict=False)
        return (
            first is not None
            and self._is_on_host
            and (first.inputs if isinstance(first.inputs, tuple) else ("image",)) == roles
            and all(kind_of(a) and len(a.shape) > 1 for a, role in pairs if _has_pixels(role))
        )

    def _tensors_would_be_misread(self) -> bool:
        """Whether a mask's axes would be read otherwise once the arrays have become tensors.

        Then the batch is transformed on the host, and moves to the device afterwards.
        """
        pairs = zip(self._arrays, self.stages.roles, strict=False)
        leaves = [
            Leaf(array, kind, role)
            for array, role in pairs
            if _has_pixels(role) and (kind := kind_of(array)) and len(array.shape) > 1
        ]

        def readings(layout: Layout) -> list[object] | None:
            try:
                frame = frame_of(leaves[0], layout)
                return [fit(leaf, frame) for leaf in leaves]
            except ValueError:
                return None

        layout = Layout(self.stages.layout, batched=True)
        if len(leaves) < 2 or (on_host := readings(layout)) is None:
            return False
        for leaf in leaves:
            leaf.kind = "tensor" if leaf.kind == "array" else leaf.kind
        return readings(layout if layout.letters else self._layout) != on_host

    def _check_undeclared(self, frame: Frame) -> None:
        for position, array in enumerate(self._arrays):
            if position not in self._moved and _could_follow(array, frame):
                raise ValueError(
                    f"Array {position} of shape {tuple(array.shape)} fits the images' size, but "
                    "has no role, so it would not move with them. Give the transform "
                    'inputs=("image", "mask") or the like, with None for an array that passes '
                    "through."
                )

    def _check_rows_of_labels(self) -> None:
        for position, array in enumerate(self._arrays):
            is_ragged = isinstance(array, np.ndarray) and array.dtype == object and len(array) > 0
            has_tables = len(array.shape) > 1 or (is_ragged and has_rows(array[0]))
            if position not in self._moved and has_tables:
                self.stages.check_passed_by(f"Array {position}")

    def _doubt_ragged_targets(self) -> None:
        for position, array in enumerate(self._arrays):
            is_ragged = isinstance(array, np.ndarray) and array.dtype == object
            if position in self._moved or not is_ragged:
                continue
            if any(map(may_lie_on_the_image, array[:_SAMPLES_CHECKED])):
                self.stages.warn(
                    f"array {position}",
                    f"Array {position} may hold boxes, points or masks, but has no role, so it "
                    "does not move with the images. To move it, give the transform "
                    'inputs=("image", "bboxes") or the like, and to leave it as it is, give it '
                    "the role None.",
                )

    def _tasks(self, epoch: int, keys: Integers, threads: int) -> list[Callable[[], Batch]]:
        return [functools.partial(self._gather, epoch, keys)]

    def _gather(self, epoch: int, keys: Integers) -> Batch:
        indices = indices_of(keys)
        entries: list[Any] = []
        for array, role in itertools.zip_longest(self._arrays, self.stages.roles):
            if role and len(array.shape) == 1:  # of objects, a target of any length for each sample
                entries.append(list(array[indices]))
            elif self._reads_in_place and _has_pixels(role):
                entries.append(array)
            elif self._reads_windows and _has_pixels(role) and _lazy.is_lazy(array):
                entries.append(_lazy.Picked(array, indices))
            else:
                taken = _take(array, indices)
                is_for_cpu = self._reads_in_place and self._device is not None
                entries.append(self._deliver(taken, True) if is_for_cpu else taken)
        batch = Batch(tuple(entries), self._moved, self._layout)
        ahead = self.stages.ahead if self._runs_ahead else None
        return run(ahead, batch, (epoch, keys), indices if self._reads_in_place else None)

    def _finish(self, epoch: int, keys: Integers, results: list[Batch]) -> object:
        (batch,), stages, key = results, self.stages, (epoch, keys)
        if not (self._runs_ahead and self._is_on_host):
            batch = batch._replace(entries=tuple(map(self._deliver_all, batch.entries)))
        if not self._runs_ahead:
            batch = run(stages.ahead, batch, key)
        batch = self._run_later(batch, key, self._joins)
        if self._joins and batch.layout.listed:
            batch = self._join(batch, len(stages.later))
        return tuple([self._deliver_all(entry) for entry in batch.entries])

    def _deliver_all(self, entry: Any) -> Any:
        if type(entry) is tuple:  # of views
            return map_columns(lambda _, view: self._deliver(view, self._makes_tensors), entry)
        return self._deliver(entry, self._makes_tensors)


def _has_pixels(role: str | None) -> bool:
    return role is not None and role not in COORDINATE_ROLES


def _take(array: Array, indices: Integers) -> Array:
    if _lazy.is_lazy(array):
        return _lazy.loaded(_lazy.Picked(array, indices))
    return take_samples(array, indices)


def _could_follow(array: Array, frame: Frame) -> bool:
    """Whether its items have the images' size, or a whole multiple of it."""
    sizes, item = tuple(frame.sizes.values()), tuple(array.shape[1:])
    factors = [(at, length // sizes[0]) for at, length in enumerate(item) if length and sizes[0]]
    return any(item[at : at + len(sizes)] == tuple(k * n for n in sizes) for at, k in factors)
