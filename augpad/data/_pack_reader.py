"""Reads records from a pack. pyarrow says where their bytes lie, and those are read directly."""

import bisect
import contextlib
import itertools
import json
import mmap
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ._column_names import column_among
from ._files import OFFSETS, Part, Request, Stamp, changed, read_files, stamp_of
from ._pack_format import (
    DATA,
    FILE_NAME,
    FORMAT,
    METADATA_KEY,
    PIXELS,
    TEXT,
    UNFINISHED,
    file_name,
    import_arrow,
)

_FOREIGN = "augpad.pack did not write it. Open such data with Hugging Face's datasets"


class _Places(NamedTuple):
    """Where the values and the offsets of one file's columns start."""

    file_columns: list[str]
    cells: list[tuple[int, int]]  # of the columns that are read: the text, the data, and the files
    pixels: tuple[int, int]


def holds_pack(names: Sequence[str]) -> bool:
    return any(name.endswith((".arrow", UNFINISHED)) for name in names)


class PackReader:
    def __init__(self, folder: str, columns: Sequence[str] | None) -> None:
        self._paths, self._columns = _listed(folder), columns
        self._stamps = [stamp_of(path) for path in self._paths]
        with _opened(self._paths[-1], self._stamps[-1]) as (last, own, _):
            self.classes: list[Any] | None = own["classes"]
            files = [*own["files_before"], (last.num_rows, self._stamps[-1][0], own["checksum"])]
            self._contents = [(int(rows), checksum) for rows, _, checksum in files]
            sizes = [*zip(self._paths, self._stamps, files, strict=True)]
        for path, (size, _), (_, expected, _) in sizes:
            if size != expected:
                raise OSError(f"{path} has {size} bytes, but was packed with {expected}.")
        self._firsts = [0, *itertools.accumulate([rows for rows, _ in self._contents])]
        self._places: dict[int, _Places] = {}  # by file

    def __len__(self) -> int:
        return self._firsts[-1]

    def read(self, indices: Sequence[int]) -> Iterator[Any]:
        from ._records import RecordReader, entries_by_name

        located = [self._locate(index) for index in indices]
        contents = read_files([request for request, _ in located])
        for index, (request, places), cells in zip(indices, located, contents, strict=True):
            name = f"item {index} in {request[0]}"
            item = RecordReader(name, request, places.file_columns, places.pixels[0], cells).read()
            if self._columns:
                entries = entries_by_name(item)
                item = tuple([entries[column_among(entries, x, name)] for x in self._columns])
            yield item

    def _locate(self, index: int) -> tuple[Request, _Places]:
        number = bisect.bisect_right(self._firsts, index) - 1
        places = self._places.get(number) or self._find_places(number)
        row = index - self._firsts[number]
        # Of the raw pixels only the offsets are read now, as a window will be enough.
        offsets = places.pixels[1] + 4 * row
        parts: list[Part] = [(offsets, offsets + OFFSETS.size)]
        parts += [(*column, row) for column in places.cells]
        return (self._paths[number], self._stamps[number], parts), places

    def _find_places(self, number: int) -> _Places:
        with _opened(self._paths[number], self._stamps[number]) as (batch, own, address):
            if (batch.num_rows, own["checksum"]) != self._contents[number]:
                raise ValueError("it is from another pack, or has another file's name")
            names = [field.name for field in batch.schema if field.type.num_fields]
            columns = [batch[TEXT], batch[DATA], *[batch[name].field("bytes") for name in names]]
            cells = [_buffers(column, address) for column in columns]
            places = _Places(names, cells, _buffers(batch[PIXELS], address))
        return self._places.setdefault(number, places)


def _buffers(column: Any, address: int) -> tuple[int, int]:
    if str(column.type) not in ("binary", "string"):
        raise ValueError(f"a column has the type {column.type}")
    _, offsets, values = column.buffers()
    return values.address - address if values and values.size else 0, offsets.address - address


@contextlib.contextmanager
def _opened(path: str, stamp: Stamp) -> Iterator[tuple[Any, dict[str, Any], int]]:
    """A file's record batch, which is a view of it; augpad's metadata; and the file's address."""
    arrow = import_arrow()
    with open(path, "rb") as file:
        if stamp_of(file.fileno()) != stamp:
            raise changed(path)
        try:
            whole = arrow.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            reader = arrow.ipc.open_file(whole)
            own = _own_metadata(reader.schema.metadata or {})
            batch = reader.get_batch(0)
            batch.validate()
            yield batch, own, whole.address
        except arrow.ArrowException as error:
            raise OSError(f"{path} is cut off or damaged, or {_FOREIGN}.") from error
        except (AttributeError, LookupError, OSError, TypeError, ValueError) as error:
            raise OSError(f"Cannot read {path} as a part of a pack: {error}.") from error


def _own_metadata(metadata: dict[bytes, bytes]) -> dict[str, Any]:
    if METADATA_KEY not in metadata:
        raise ValueError(_FOREIGN)
    own: dict[str, Any] = json.loads(metadata[METADATA_KEY])
    if own["format"] != FORMAT:
        raise ValueError(
            f"it has format {own['format']!r}, but this augpad opens format {FORMAT}. Upgrade"
        )
    return own


def _listed(folder: str) -> list[str]:
    names = {name for name in os.listdir(folder) if not name.startswith(".")}
    if any(name.endswith(UNFINISHED) for name in names):
        raise OSError(
            f"{folder} holds an unfinished pack. Unless it is still being written, delete it and "
            "pack again."
        )
    counts = {int(found[2]) for name in names if (found := FILE_NAME.fullmatch(name))}
    if len(counts) != 1 or 0 in counts:
        cause = "it holds the files of several packs" if counts else _FOREIGN
        raise OSError(f"Cannot read {folder} as a pack: {cause}.")
    count, paths = counts.pop(), []
    for number in range(count):
        paths.append(os.path.join(folder, name := file_name(number, count)))
        if name not in names:
            raise FileNotFoundError(f"The pack is not whole, as {paths[-1]} is missing.")
    return paths
