"""Turns items into a batch: the same tuples and dicts, with a column of samples in each place."""

from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..arrays import _pil
from ..arrays._arrays import backend_of, is_array
from ..arrays._backend import Backend
from ..arrays._types import Array, DType, Host
from ..batch._parts import refilled
from ..interop._items import are_several_pictures
from ._recycling import Recycler
from ._stacking import copied, pixels_of, shape_of

Path: TypeAlias = tuple[object, ...]  # the indices and keys that lead to a column


def to_columns(items: Sequence[Any], indices: Sequence[int], is_item: bool = True) -> Any:
    """The structure that all items have, with a list of their values in each place."""
    first = items[0]
    if isinstance(first, Mapping):
        fits = [isinstance(item, Mapping) and item.keys() == first.keys() for item in items]
        names: Sequence[object] = list(first)
    elif isinstance(first, tuple) and (is_item or _holds_pictures(first)):
        fits = [isinstance(item, tuple) and len(item) == len(first) for item in items]
        names = range(len(first))
    else:
        return list(items)
    if not all(fits):
        raise structure_error(indices[0], indices[fits.index(False)])
    return refilled(first, [to_columns([item[n] for item in items], indices, False) for n in names])


def structure_error(index: int, other: int) -> ValueError:
    return ValueError(
        f"Items {index} and {other} of the data set differ in their length or keys, so they "
        "cannot form a batch. Give every item the same entries, with None where it has no value."
    )


def _holds_pictures(entries: tuple[object, ...]) -> bool:
    """Whether this holds views of one sample, say, rather than a box's numbers or a name."""
    return bool(entries) and len(shape_of(entries[0])) > 1


class ListOfColumns(tuple[Any, ...]):
    """A list that a step has made for each sample. As a list, it would pass for a column."""


def with_new_columns(before: Any, after: Any, is_listed: bool) -> Any:
    """Where a step has made several things of each sample's one, give each of those a column."""
    if isinstance(after, Mapping):
        old = before if isinstance(before, Mapping) else {}
        return refilled(
            after, [with_new_columns(old.get(n), v, is_listed) for n, v in after.items()]
        )
    if isinstance(after, tuple):
        is_alike = isinstance(before, tuple) and len(before) == len(after)
        pairs = zip(before if is_alike else [before] * len(after), after, strict=True)
        return refilled(after, [with_new_columns(*pair, is_listed) for pair in pairs])
    if not isinstance(after, list) or not after:
        return after
    had, has = shape_of(before), shape_of(after[0])
    if not is_listed and had and (has[:1], len(has)) == (had[:1], len(had)):
        return ListOfColumns(after)  # of stacked batches
    first = after[0]
    was = before[0] if isinstance(before, list) and before else None
    if not isinstance(first, (tuple, list, Mapping)) or _depth(first) <= _depth(was):
        return after
    is_view = isinstance(first, tuple) and all(
        type(x) is tuple and len(x) == len(first) for x in after
    )
    if not (is_view or are_several_pictures(after)):
        return after
    names = first if isinstance(first, Mapping) else range(len(first))
    columns = [with_new_columns(before, [sample[n] for sample in after], True) for n in names]
    return ListOfColumns(columns) if isinstance(first, list) else refilled(first, columns)


def _depth(value: Any) -> int:
    """How many containers lie around the first thing in it."""
    if not isinstance(value, (tuple, list, Mapping)):
        return 0
    return 1 + _depth(next(iter(value.values() if isinstance(value, Mapping) else value), None))


def with_lists(batch: Any) -> Any:
    """The finished batch, with a list in place of each `ListOfColumns`."""
    if isinstance(batch, (tuple, Mapping)):
        values = list(map(with_lists, batch.values() if isinstance(batch, Mapping) else batch))
        return values if type(batch) is ListOfColumns else refilled(batch, values)
    return batch


def map_columns(function: Callable[[Path, Any], object], batch: Any, path: Path = ()) -> Any:
    """The same structure, with `function(path, column)` in each column's place."""
    if isinstance(batch, tuple):
        return refilled(batch, [map_columns(function, v, (*path, n)) for n, v in enumerate(batch)])
    if isinstance(batch, Mapping):
        return refilled(batch, [map_columns(function, v, (*path, n)) for n, v in batch.items()])
    return function(path, batch)


def sample_of(batch: Any, place: int) -> Any:
    return map_columns(lambda _, column: column[place], batch)


class Slot(NamedTuple):
    """What each sample of a stacked column looks like in memory."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    order: tuple[int, ...]  # the batch's axes, from outermost to innermost
    kind: tuple[Backend, DType, type | None]  # the arguments that make an array of the memory

    @staticmethod
    def of(batch: Array) -> "Slot | None":
        host = _on_host(batch)
        if host is None or host.ndim < 3:
            return None
        inner = sorted(range(1, host.ndim), key=lambda axis: -host.strides[axis])
        return Slot(host.shape[1:], host.dtype, (0, *inner), _kind(batch))

    def wrap(self, memory: Host) -> Array:
        backend, dtype, cls = self.kind
        return backend.from_host(memory, dtype, cls)


def _on_host(value: object) -> Host | None:
    """The memory of a plain array or a CPU tensor."""
    return backend_of(value).memory(value) if is_array(value) else None


def _kind(value: Array) -> tuple[Backend, DType, type | None]:
    backend = backend_of(value)
    return backend, value.dtype, backend.pixel_class(value)


class Column:
    """One column of a batch. Samples that fit its slot go straight into one stacked array."""

    def __init__(self, size: int, slot: Slot | None, recycler: Recycler) -> None:
        self._size, self._slot = size, slot
        self.memory = slot and recycler.empty((size, *slot.shape), slot.dtype, slot.order)
        self._others: dict[int, object] = {}  # by their place

    def put(
        self, start: int, samples: list[object], out: Host | None, borrowed: Container[int]
    ) -> None:
        """`out` stands for a sample that a kernel has written into the memory itself."""
        for place, sample in enumerate(samples, start):
            is_placed = self._slot and (
                (out is not None and sample is out) or self._copy(place, sample)
            )
            if not is_placed:
                self._others[place] = copied(sample) if id(sample) in borrowed else sample

    def _copy(self, place: int, sample: object) -> bool:
        host, slot = pixels_of(sample) if _pil.is_pil(sample) else _on_host(sample), self._slot
        if host is None or slot is None or self.memory is None:
            return False
        if (host.shape, _kind(host if _pil.is_pil(sample) else sample)) != (slot.shape, slot.kind):
            return False
        self.memory[place] = host
        return True

    def keep(self, places: Sequence[int]) -> None:
        """Close the gaps that samples have left out, so that only these rising places remain."""
        others = self._others
        self._others = {new: others[old] for new, old in enumerate(places) if old in others}
        self._size = len(places)
        if self.memory is not None:
            for new, old in enumerate(places):
                if new != old:
                    self.memory[new] = self.memory[old]
            self.memory = self.memory[: self._size]

    def value(self) -> Array | list[object]:
        """The stacked array if every sample is in it, and else a list."""
        others, slot = self._others, self._slot
        if slot is None or self.memory is None or len(others) == self._size:
            return [others[place] for place in range(self._size)]
        if not others:
            return slot.wrap(self.memory)
        rows = enumerate(self.memory)
        return [others[n] if n in others else slot.wrap(row.copy("K")) for n, row in rows]


class Columns:
    """The columns of one batch, which several threads fill, a few samples at a time."""

    def __init__(
        self, size: int, find_slots: Callable[[], Mapping[Path, Slot]], recycler: Recycler
    ) -> None:
        self._size, self._find_slots, self._recycler = size, find_slots, recycler
        self._columns: dict[Path, Column] = {}

    def _at(self, path: Path) -> Column:
        # Made at first use, when more is known of the slots. Of racing threads, the first wins.
        return self._columns.get(path) or self._columns.setdefault(
            path, Column(self._size, self._find_slots().get(path), self._recycler)
        )

    def offer(self, start: int, stop: int) -> Host | None:
        """Memory for the first image, unless a kernel could take it for another column's."""
        slots = self._find_slots()
        forms = [(slot.shape, slot.dtype) for slot in slots.values()]
        if not forms or forms.count(forms[0]) > 1:
            return None
        memory = self._at(next(iter(slots))).memory
        return None if memory is None else memory[start:stop]

    def put(
        self, start: int, lists: tuple[Any, ...], out: Host | None, borrowed: Container[int]
    ) -> tuple[Any, ...]:
        """Return the same structure, with the columns in place of the lists.

        `borrowed` has the ids of the samples that still belong to the data set.
        """

        def put(path: Path, samples: list[object]) -> Column:
            column = self._at(path)
            column.put(start, samples, out, borrowed)
            return column

        return map_columns(put, lists)
