"""Batches of a data set: items are read and transformed a few at a time, and then stacked."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, TypeAlias

from ..core._layout import Layout
from ..core._leaves import TV_ROLES, Leaf, Roles, kind_of
from ..core._rows import has_rows
from ..executors._coordinates import COORDINATE_ROLES
from ..support._limits import check_inputs
from ._batches import Batches
from ._columns import Columns, Path, Slot, map_columns, structure_error, to_columns
from ._joining import join, leaves_of
from ._order import Integers, indices_of
from ._sources import Items
from ._stacking import may_lie_on_the_image, shape_of, without_pil
from ._stages import Batch, Stages, run

if TYPE_CHECKING:
    import torch

# Items are transformed in groups, to share the cost of a call. One ends at either of these.
_GROUP_SAMPLES = 32
_GROUP_VALUES = 2**18  # of its images, so that a thread holds one decoded photo at a time
_TASK_SAMPLES = 8  # few, as a pass that is ended waits for the running tasks

# For each group, its first index, and its structure with the batch's `Column` in each place.
Groups: TypeAlias = list[tuple[int, Batch]]


class ItemBatches(Batches[Groups]):
    def __init__(
        self, source: Items, stages: Stages, size: int, device: "torch.device | None", prefetch: int
    ) -> None:
        super().__init__(stages, size, device, prefetch)
        self._source = source
        self._slots: dict[Path, Slot] = {}

    # On any thread -------------------------------------------------------------------------------

    def _tasks(self, epoch: int, keys: Integers, threads: int) -> list[Callable[[], Groups]]:
        count = len(keys)
        step = min(_TASK_SAMPLES, math.ceil(count / threads)) if self._prefetch else count
        fill = functools.partial(self._fill, Columns(count, lambda: self._slots), epoch, keys)
        return [functools.partial(fill, n, min(n + step, count)) for n in range(0, count, step)]

    def _fill(self, columns: Columns, epoch: int, keys: Integers, start: int, stop: int) -> Groups:
        indices, groups = indices_of(keys[:stop]), []
        while start < stop:
            batch, read = self._read_group(indices[start : start + _GROUP_SAMPLES].tolist())
            end = start + len(read)
            out = columns.offer(start, end)
            try:
                batch = run(self.stages.ahead, batch, (epoch, keys[start:end]), out=out)
            except Exception as error:
                types = map_columns(lambda _, column: type(column[0]).__name__, batch.entries)
                error.add_note(
                    f"The Loader was transforming the items {read} of the data set. The first "
                    f"holds {types}."
                )
                raise
            # A step may work in place, so what no kernel has made is copied.
            borrowed = () if self.stages.ahead else batch.moved
            batch = batch._replace(entries=columns.put(start, batch.entries, out, borrowed))
            groups.append((read[0], batch))
            start = end
        return groups

    def _read_group(self, indices: list[int]) -> tuple[Batch, list[int]]:
        """Read the first few of these items, and return them as lists, with their indices."""
        source, items, values = self._source, [], 0
        for index in indices:
            try:
                items.append(source.read(index))
                if len(items) == 1:  # the others must have its structure
                    check_inputs(items[0])
            except Exception as error:
                error.add_note(f"The Loader was reading item {index} of the data set.")
                raise
            values += 0 if source.is_in_memory else _count_values(items[-1])
            if values >= _GROUP_VALUES:
                break
        indices, layout = indices[: len(items)], Layout(listed=True)
        entries = to_columns(items, indices)
        if source.is_hwc:
            layout = Layout("HWC", listed=True, rank=3, channels=shape_of(items[0][0])[2])
        return Batch(entries, self._moved_in(items, indices), layout), indices

    def _moved_in(self, items: list[tuple[object, ...]], indices: list[int]) -> tuple[int, ...]:
        """Which entries the transform gets: those with a role by their place, keys or type."""
        self._check_role_count(len(items[0]), "entries in an item")
        moved = list(range(len(self.stages.roles)))
        for n in range(len(moved), len(items[0])):
            entries = [item[n] for item in items]
            if {int, float, str}.issuperset(map(type, entries)):
                continue
            if all(_names_roles(entry, self.stages.inputs) for entry in entries):
                moved.append(n)
            elif self.stages.transform is not None and any(map(may_lie_on_the_image, entries)):
                raise ValueError(
                    f"Entry {n} of the items {indices} may belong with the image, but has no "
                    'role, so it would not move with it. Give the transform inputs=("image", '
                    '"mask") or the like, with None for an entry that passes through. For a list '
                    'of dicts, give the roles by name, as in inputs={"bbox": "xywh"}.'
                )
            elif self.stages.drops_rows and any(map(has_rows, entries)):
                self.stages.check_passed_by(f"Entry {n} of the items")
                moved.append(n)
        return tuple(moved)

    # On the caller's thread ----------------------------------------------------------------------

    def _finish(self, epoch: int, keys: Integers, results: list[Groups]) -> object:
        (first, batch), *others = [group for groups in results for group in groups]
        for index, other in others:
            if (other.entries, other.moved) != (batch.entries, batch.moved):
                raise structure_error(first, index)
        batch = batch._replace(entries=map_columns(lambda _, c: c.value(), batch.entries))
        stages, key = self.stages, (epoch, keys)
        leaves = leaves_of(batch, stages.inputs)
        # Steps that work sample by sample get a data set's items as they are, PIL images too.
        is_raw = stages.ahead is None or any(leaf.kind == "pil" for leaf in leaves.values())
        if not (is_raw and stages.later and stages.later[0].stages[0].per_sample):
            batch = join(batch, leaves, self._moves_after(0))
            self._expect(batch, leaves)
        if stages.later:
            batch = self._join(self._run_later(batch, key, joins=True), len(stages.later))
        entries = map_columns(lambda _, column: self._deliver_all(column), batch.entries)
        return entries[0] if len(entries) == 1 and isinstance(entries[0], Mapping) else entries

    def _expect(self, batch: Batch, leaves: Mapping[Path, Leaf]) -> None:
        """What has stacked in this batch is likely to stack alike in the next."""
        columns: dict[Path, object] = {}
        map_columns(columns.setdefault, batch.entries)
        paths = [path for path, leaf in leaves.items() if leaf.role not in COORDINATE_ROLES]
        self._slots = {path: slot for path in paths if (slot := Slot.of(columns[path]))}

    def _deliver_all(self, column: object) -> object:
        if type(column) is list:
            return [self._deliver_all(sample) for sample in column]
        return self._deliver(without_pil(column), self._makes_tensors)


def _names_roles(entry: object, inputs: Roles | None) -> bool:
    if isinstance(inputs, tuple):
        return False
    if isinstance(entry, list) and inputs:  # a dict for each object, as COCO has
        # Plain lists go along, unchanged, as an empty list could be either.
        return all(isinstance(v, Mapping) for v in entry) or not may_lie_on_the_image(entry)
    return isinstance(entry, Mapping) or kind_of(entry) in ("Image", "Video", *TV_ROLES)


def _count_values(value: object) -> int:
    if isinstance(value, (tuple, dict)):
        return sum(map(_count_values, value.values() if isinstance(value, dict) else value))
    return math.prod(shape_of(value))
