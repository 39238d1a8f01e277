"""What a `Loader` reads from: arrays of all samples, a data set of separate items, or a stream."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, cast

import numpy as np

from ..arrays._images import LazyImage
from ..arrays._lazy import Row, as_array, is_lazy
from ..arrays._types import Array
from ..batch._fields import Roles, kind_of
from ..support._imports import imported
from ..support._limits import check_inputs
from ._columns import map_columns
from ._hugging_face import ImageColumns
from ._item_files import with_files_opened
from ._open_image import IndexSlots
from ._readers import ImagesAs, PlainReader, reader_of
from ._stacking import shape_of

FILES_AT_ONCE = 64  # which share the cost of a call, and one release of the GIL


class Dataset(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Any: ...


class Arrays:
    """Arrays with the samples on axis 0. One of dtype object holds a ragged target."""

    has_files = False

    def __init__(self, parts: Sequence[Array]) -> None:
        self.parts = parts
        self.is_native = not any(map(is_lazy, parts))

    def __len__(self) -> int:
        return int(self.parts[0].shape[0])

    def __getitem__(self, index: int) -> tuple[object, ...]:
        return tuple([part[index] for part in self.parts])

    @property
    def dataset(self) -> Dataset:
        return self


class Items:
    """A map-style data set or a list, and any arrays whose rows go with its items."""

    def __init__(self, parts: Sequence[Dataset]) -> None:
        self.parts = parts
        self.dataset, *self._arrays = parts
        self._reader, self._slots = reader_of(self.dataset), IndexSlots()
        self._plain_reader = PlainReader()
        self.is_own = bool(self._reader and self._reader.is_own)
        self.is_hwc = bool(self._reader and self._reader.is_folder)  # known, without a guess
        # Of items that are one entry, and no tuple of them. A flag would not reach the copies that
        # a stream makes of itself for each job.
        self._bare_types: set[type] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return Items, (self.parts,)

    @property
    def has_files(self) -> bool:
        """Whether it is known to give new items with image files, on any thread."""
        return bool(self._reader and self._reader.gives_files())

    @property
    def is_native(self) -> bool:
        """Whether reading runs none of the user's code, and leaves earlier items as they are."""
        return self.has_files or isinstance(self.dataset, (list, tuple, np.ndarray))

    def __len__(self) -> int:
        return len(self.dataset)

    def read(self, indices: Sequence[int], images: ImagesAs) -> Iterator[object]:
        """The items, each only when it is asked for. Files are read a few at a time."""
        if (reader := self._reader) is None:
            return self._plain_reader.read(self.dataset, indices)
        chunks = [indices[n : n + FILES_AT_ONCE] for n in range(0, len(indices), FILES_AT_ONCE)]
        return itertools.chain.from_iterable(reader.read(chunk, images) for chunk in chunks)

    def read_entries(
        self, indices: Sequence[int], inputs: Roles | None, images: ImagesAs
    ) -> Iterator[tuple[object, ...]]:
        """Each item as a tuple, followed by its rows of the arrays, with its files opened."""
        if self.has_files and len(set(indices)) < len(indices):
            runs = [(index, len([*same])) for index, same in itertools.groupby(indices)]
            if len(runs) < len(indices):
                once = self.read_entries([index for index, _ in runs], inputs, images)
                return _repeated(once, [count for _, count in runs])
        items: Iterator[Any] = self.read(indices, images)
        if self.is_own and inputs is None and not self._arrays:  # its files are opened already
            return items if self.is_hwc else map(self._as_entries, items)
        items = itertools.chain(map(_checked, itertools.islice(items, 1)), items)
        return map(self.opened, items, itertools.repeat(inputs), indices)

    def opened(self, item: object, inputs: Roles | None, index: int) -> tuple[object, ...]:
        entries = item if type(item) is tuple else self._as_entries(item)
        if self._arrays:
            entries = (*entries, *[_row(array, index) for array in self._arrays])
        return with_files_opened(entries, inputs, self._slots)

    def _as_entries(self, item: object) -> tuple[object, ...]:
        if isinstance(item, (tuple, list)):
            return item if isinstance(item, tuple) else tuple(item)
        self._bare_types.add(type(item))
        return (item,)

    def as_item(self, entries: tuple[object, ...]) -> object:
        """The entries of an item that has been read, in the form that the item had."""
        return entries[0] if self._bare_types and len(entries) == 1 else entries


class Streamed(Items):
    """A stream's items. Each job brings its own, as a worker has no part in reading the stream."""

    has_files = is_native = True

    def __init__(self, columns: ImageColumns | None) -> None:
        super().__init__([()])
        self._columns = columns
        self._held: Mapping[int, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Streamed, (self._columns,)

    def holding(self, items: Mapping[int, object]) -> "Streamed":
        source = object.__new__(Streamed)
        vars(source).update(vars(self), _held=items)
        return source

    def read(self, indices: Sequence[int], images: ImagesAs) -> Iterator[object]:
        items = map(self._held.__getitem__, indices)
        if (columns := self._columns) is None:
            return items
        return map(columns.opened, items, indices, itertools.repeat(images))


def _checked(item: object) -> object:
    """An item that holds itself gets a clear error, before it is searched for files."""
    check_inputs((item,))
    return item


def _repeated(items: Iterator[Any], counts: Sequence[int]) -> Iterator[Any]:
    """The repeats of a sample share one decoding."""
    for item, count in zip(items, counts, strict=True):
        yield from [map_columns(_shared, item) if count > 1 else item] * count


def _shared(_: object, value: object) -> object:
    return value._shared() if isinstance(value, LazyImage) else value


def _row(array: Array, index: int) -> object:
    return Row(array, index) if type(array) is not np.ndarray and is_lazy(array) else array[index]


def as_source(parts: Sequence[object]) -> Arrays | Items:
    first = parts[0]
    if is_stream(first):
        if len(parts) > 1:
            raise ValueError(
                "Got a stream and further arrays. Put the labels in the stream's items."
            )
        return Streamed(ImageColumns.of_stream(first))
    is_stacked = _is_array(first)
    arrays = [_as_target(part, is_stacked) for part in parts[1:]]
    source: Arrays | Items
    if is_stacked:
        source = Arrays([_as_array(first), *arrays])
        if len(source.parts[0].shape) < 3:
            raise ValueError(
                f"Got images of shape {tuple(source.parts[0].shape)}, but they need three or more "
                "axes, with the samples first. For one image, pass [image]."
            )
    else:
        source = Items([as_dataset(first), *arrays])
    shapes = [tuple(array.shape) for array in arrays]
    if any(shape[:1] != (len(source),) for shape in shapes):
        raise ValueError(
            f"Got {len(source)} images, and arrays of shapes {shapes}. All need the same length."
        )
    return source


def is_stream(value: Any) -> bool:
    """An iterable without indices, or a function that returns one."""
    if isinstance(value, (str, bytes, Mapping, type)) or _is_array(value):
        return False
    base = getattr(imported("torch.utils.data"), "IterableDataset", None)
    reads = getattr(type(value), "__getitem__", None)
    if reads and hasattr(value, "__len__") and not (base and reads is base.__getitem__):
        return False
    return isinstance(value, Iterable) or (callable(value) and not reads)


def _is_array(value: object) -> bool:
    """Whether this is one array of all images. A list is a data set, whatever its items' shapes."""
    if isinstance(value, np.ndarray):
        return not (value.dtype == object and value.ndim == 1)
    return hasattr(value, "shape") and (hasattr(value, "dtype") or hasattr(value, "__array__"))


def _as_array(value: object) -> Array:
    """Leaves images in a file, such as zarr's or h5py's, where they are."""
    return value if is_lazy(value) and len(value.shape) > 2 else as_array(value)


def _as_target(value: Any, is_stacked: bool) -> Array:
    first = value[0] if isinstance(value, (list, tuple)) and value else None
    # Stacking would read the files behind them, widen dtypes, and lose a palette or a box format.
    if (
        kind_of(first) in ("BoundingBoxes", "KeyPoints")
        or (len(shape_of(first)) > 1 and not is_stacked)
        or isinstance(first, bytes)  # of which NumPy's own dtype would drop the last zeros
    ):
        return np.fromiter(value, object, len(value))
    try:
        return _as_array(value)
    except ValueError:
        if not isinstance(value, (list, tuple)):
            raise
        return np.fromiter(value, object, len(value))  # its entries differ in shape


def as_dataset(value: object) -> Dataset:
    if isinstance(value, (str, bytes)) or hasattr(value, "__fspath__"):
        raise TypeError(f"Got the path {value!r}. For a folder, pass augpad.ImageFolder(path).")
    if isinstance(value, Mapping) and 0 not in value:
        raise TypeError(
            f"Got a {type(value).__name__} with the keys {list(value)[:5]}, but expected integer "
            "indices. Pass one of its splits, or its arrays one by one: Loader(images, labels)."
        )
    if not (hasattr(value, "__len__") and hasattr(value, "__getitem__")):
        raise TypeError(
            f"Got a {type(value).__name__}, but expected an array of images, a list, or a data set "
            "with a length and integer indices. A Loader also takes a stream: an iterable, or a "
            "generator function."
        )
    dataset = cast(Dataset, value)
    if not len(dataset):
        raise ValueError(f"Got an empty {type(value).__name__}, but expected at least one item.")
    return dataset
