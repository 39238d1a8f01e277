"""Reads a data set's items, with their images as files where it is known to hold those."""

import bisect
import collections
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ..support._imports import imported
from ._annotated import AnnotatedPhotos
from ._files import read_whole
from ._hugging_face import ImageColumns, ImagesAs as ImagesAs, is_formatted
from ._image_folder import ImageFolder
from ._shards import Shards
from ._stacking import shape_of


class Reader(NamedTuple):
    # Takes a few indices, and gives each item only when it is asked for.
    read: Callable[[Sequence[int], ImagesAs], Iterator[Any]]
    is_own: bool = False  # augpad's: thread-safe, with items that never change, and files opened
    is_folder: bool = False  # items are pairs of an HWC image and a label
    # Whether it is thread-safe and gives new items with files. A data set's format may change that.
    gives_files: Callable[[], bool] = lambda: False


def reader_of(dataset: Any) -> Reader | None:
    """None for any other data set, such as a subclass that reads items its own way."""
    reads = getattr(type(dataset), "__getitem__", None)
    if reads in (ImageFolder.__getitem__, Shards.__getitem__, AnnotatedPhotos.__getitem__):
        is_folder = reads is ImageFolder.__getitem__
        return Reader(lambda indices, _: dataset._borrow(indices), True, is_folder, lambda: True)
    if columns := ImageColumns.of(dataset):
        read = functools.partial(_from_columns, dataset, columns)
        return Reader(read, gives_files=lambda: not is_formatted(dataset) and columns.are_large)
    torch_data = imported("torch.utils.data")
    if torch_data and type(dataset) is torch_data.Subset:
        if inner := reader_of(dataset.dataset):
            return inner._replace(read=functools.partial(_from_subset, dataset, inner))
    elif torch_data and type(dataset) is torch_data.ConcatDataset:
        if len(parts := [*filter(None, map(reader_of, dataset.datasets))]) == len(dataset.datasets):
            return _joined(parts, dataset.cumulative_sizes)
    elif type(dataset) is getattr(imported("torchvision.datasets.folder"), "ImageFolder", None):
        return Reader(functools.partial(_from_torchvision, dataset))
    return None


class PlainReader:
    """Reads any data set: in one call if it has `__getitems__`, and else item by item."""

    def __init__(self) -> None:
        self._gives_items = True  # until `__getitems__` turns out to give a finished batch

    def read(self, dataset: Any, indices: Sequence[int]) -> Iterator[Any]:
        if type(dataset) is getattr(imported("torch.utils.data"), "Subset", None):
            # Its own would hold all the items, though the data set may use one buffer for them.
            return self.read(dataset.dataset, [dataset.indices[index] for index in indices])
        if self._gives_items and _reads_in_batches(dataset):
            items, count = dataset.__getitems__(list(indices)), len(indices)
            self._gives_items = isinstance(items, list) and len(items) == count
            if self._gives_items and not all(_may_be_column(item, count) for item in items):
                return iter(items)
        return _one_by_one(dataset, indices)


def _may_be_column(item: Any, count: int) -> bool:
    """As each of `[images, labels]` is, which for two indices has the length of a list of items."""
    return (type(item) is list and len(item) == count) or shape_of(item)[:1] == (count,)


def _one_by_one(dataset: Any, indices: Sequence[int]) -> Iterator[Any]:
    """Unlike `map`, a generator does not take a StopIteration of the data set's for its own end."""
    return (dataset[index] for index in indices)


def _reads_in_batches(dataset: Any) -> bool:
    """Not if a subclass has changed only `__getitem__`, or a format treats the rows as one."""
    if not hasattr(type(dataset), "__getitems__"):
        return False
    if isinstance(dataset, getattr(imported("datasets"), "Dataset", ())) and is_formatted(dataset):
        return False
    own = (vars(cls) for cls in type(dataset).__mro__)
    nearest = next(names for names in own if "__getitem__" in names or "__getitems__" in names)
    return callable(nearest.get("__getitems__"))


def _from_torchvision(dataset: Any, indices: Sequence[int], images: ImagesAs) -> Iterator[Any]:
    if images is ImagesAs.FILES and _only_decodes(dataset):
        from ._encoded import EncodedImage, ImageOptions

        options = ImageOptions("RGB", exif=False)
        samples = [(os.fspath(path), y) for path, y in map(dataset.samples.__getitem__, indices)]
        return ((EncodedImage(read_whole(path), path, options), y) for path, y in samples)
    return _one_by_one(dataset, indices)


def _only_decodes(dataset: Any) -> bool:
    folder = imported("torchvision.datasets.folder")
    return (
        dataset.loader in (folder.default_loader, folder.pil_loader)
        and dataset.transform is dataset.target_transform is None
    )


def _from_columns(
    dataset: Any, columns: ImageColumns, indices: Sequence[int], images: ImagesAs
) -> Iterator[Any]:
    if images is ImagesAs.PIL or is_formatted(dataset):
        return _one_by_one(dataset, indices)
    return columns.read(indices, images)


def _from_subset(
    subset: Any, inner: Reader, indices: Sequence[int], images: ImagesAs
) -> Iterator[Any]:
    places = range(len(subset.dataset))  # an index may be negative, or one of torch's integers
    return inner.read([places[subset.indices[index]] for index in indices], images)


def _joined(parts: list[Reader], ends: list[int]) -> Reader:
    def read(indices: Sequence[int], images: ImagesAs) -> Iterator[Any]:
        numbers = [bisect.bisect_right(ends, index) for index in indices]
        wanted = collections.defaultdict[int, list[int]](list)
        for number, index in zip(numbers, indices, strict=True):
            wanted[number].append(index - (ends[number - 1] if number else 0))
        items = {number: parts[number].read(own, images) for number, own in wanted.items()}
        return (next(items[number]) for number in numbers)

    is_own, is_folder = all(x.is_own for x in parts), all(x.is_folder for x in parts)
    return Reader(read, is_own, is_folder, lambda: all(x.gives_files() for x in parts))
