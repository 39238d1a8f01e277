"""`pack`: writes a data set as a folder of Arrow files."""

import contextlib
import functools
import json
import os
import sys
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from ..batch._fields import Roles
from ..batch._parts import refilled
from ..steps._arguments import as_flag, as_roles
from ..support._limits import check_inputs
from ..support._progress import with_progress
from ._order import as_count
from ._prefetch import run_ahead, thread_count
from ._readers import ImagesAs
from ._sources import Items, as_dataset
from ._stacking import Snapshots

if TYPE_CHECKING:
    from ._pack_images import Packing

_ITEMS_PER_THREAD = 4  # that are read ahead in each job


def pack(
    data: object,
    destination: str | os.PathLike[str],
    *,
    inputs: Roles | None = None,
    max_size: SupportsIndex | None = None,
    quality: SupportsIndex | None = None,
    raw: bool = False,
) -> None:
    """Write a data set as a folder of Arrow files, which `Shards` opens. It needs pyarrow.

    By default each image file keeps its own bytes, and so its pixels. A pack that is not finished
    cannot be opened, and after an error nothing is left of it.

    Args:
        data: Anything with a length and integer indices, such as an `ImageFolder`, a Hugging Face
            data set or a list. Its `classes` are kept.
        destination: A folder that is empty, or does not exist yet.
        inputs: The roles of an item's entries, as for a `Compose`.
        max_size: A limit on the images' longer side. Masks and coordinates follow an image that is
            shrunk. A JPEG is then encoded anew, at `quality` or else at 90.
        quality: Encode every 8-bit grey or RGB image as a JPEG of this quality, from 1 to 100.
            Masks stay lossless.
        raw: Store pixels, which take about six times the space of JPEGs and need no decoding.

    >>> import tempfile, numpy as np, augpad
    >>> items = [{"image": np.zeros((60, 80, 3), np.uint8), "bboxes": [[8.0, 8, 40, 20]]}]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     augpad.pack(items, folder, max_size=40)
    ...     item = augpad.Shards(folder)[0]
    >>> item["image"].shape, item["bboxes"]
    ((30, 40, 3), [[4.0, 4.0, 20.0, 10.0]])
    """
    from ._pack_images import Packing
    from ._pack_writer import PackWriter

    packing = Packing(
        as_roles(inputs),
        None if max_size is None else as_count(max_size, "max_size", 1),
        None if quality is None else as_count(quality, "quality", 1),
        as_flag(raw, "raw"),
    )
    if (packing.quality or 0) > 100:
        raise ValueError(f"quality must be from 1 to 100, but got {quality}.")
    if packing.quality and raw:
        raise ValueError("raw=True stores pixels, which have no quality. Pass only one of the two.")
    source, folder = Items([as_dataset(data)]), Path(destination).expanduser()
    with (
        PackWriter(folder, _classes_of(data)) as writer,
        contextlib.closing(_packed_items(source, packing)) as items,
    ):
        for index, item in enumerate(with_progress(items, "Packing", "item", len(source))):
            with _noting(index):
                writer.add(item)


def _classes_of(data: Any) -> list[Any] | None:
    classes = getattr(data, "classes", None)
    if classes is None and isinstance(features := getattr(data, "features", None), dict):
        classes = getattr(features.get("label"), "names", None)  # as Hugging Face has them
    if classes is None and hasattr(data, "indices") and hasattr(data, "dataset"):  # a Subset
        return _classes_of(data.dataset)
    if classes is None and hasattr(data, "cumulative_sizes"):  # a ConcatDataset
        first, *others = map(_classes_of, data.datasets)
        return first if all(other == first for other in others) else None
    if classes is None:
        return None
    names = [name.item() if isinstance(name, np.generic) else name for name in classes]
    json.dumps(names)  # which refuses what a pack cannot hold, before the long work
    return names


@contextlib.contextmanager
def _noting(index: int) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(f"pack was at item {index} of the data set.")
        raise


def _packed_items(source: Items, packing: "Packing") -> Generator[object, None, None]:
    """This thread reads the items, as a data set may not be thread-safe, and others encode them."""
    threads = thread_count()
    step = _ITEMS_PER_THREAD * threads

    def packed(index: int, item: Any) -> object:
        with _noting(index):
            entries = source.opened(item, packing.inputs, index)
            if index == 0:
                packing.check_first(entries)
            entries = packing.packed(entries)
        return refilled(item, list(entries)) if isinstance(item, (tuple, list)) else entries[0]

    def tasks_of(start: int) -> list[Callable[[], object]]:
        indices = range(start, min(start + step, len(source)))
        tasks: list[Callable[[], object]] = []
        items = source.read(indices, ImagesAs.FILES)
        for index in indices:
            with _noting(index):
                item = next(items)
                check_inputs((item,))
            item = item if source.is_native else Snapshots(sys.maxsize).of(item)
            tasks.append(functools.partial(packed, index, item))
        return tasks

    with contextlib.closing(run_ahead(tasks_of, range(0, len(source), step), 2, threads)) as jobs:
        for _, results in jobs:
            yield from results
