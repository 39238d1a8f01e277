"""Reads records from a pack. pyarrow says where their bytes lie, and those are read directly."""

import bisect
import contextlib
import itertools
import json
import mmap
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays._types import Host
from ._files import Request, Stamp, changed, read_files, stamp_of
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

MOST_PLACE_BYTES = 128 << 20  # of the records' places that are remembered, 32 bytes for a photo


class _Places(NamedTuple):
    """Where each record of one file starts in each column, and then where the last one ends."""

    file_columns: list[str]
    starts: Host  # a row for each record: its text, its data, its files and its pixels


def holds_pack(names: Sequence[str]) -> bool:
    return any(name.endswith((".arrow", UNFINISHED)) for name in names)


class PackReader:
    def __init__(self, folder: str, columns: Sequence[str] | None) -> None:
        self._paths, self._columns = _listed(folder), columns
        self._stamps = [stamp_of(path) for path in self._paths]
        with _opened(self._paths[-1], self._stamps[-1]) as (last, _):
            own = json.loads(last.schema.metadata[METADATA_KEY])
            self.classes: list[Any] | None = own["classes"]
            self._rows = [*[int(rows) for rows, _ in own["files_before"]], last.num_rows]
            sizes = [*[size for _, size in own["files_before"]], self._stamps[-1][0]]
            files = [*zip(self._paths, self._stamps, sizes, strict=True)]
        for path, (size, _), expected in files:
            if size != expected:
                raise OSError(f"{path} has {size} bytes, but was packed with {expected}.")
        self._firsts = [0, *itertools.accumulate(self._rows)]
        self._places: dict[int, _Places] = {}
        self._place_bytes = 0

    def __len__(self) -> int:
        return self._firsts[-1]

    def read(self, indices: Sequence[int]) -> Iterator[Any]:
        from ._records import RecordReader, entries_by_name

        columns = self._columns
        located = [self._locate(index) for index in indices]
        contents = read_files([request for request, _, _ in located])
        for index, (request, names, pixels), content in zip(
            indices, located, contents, strict=True
        ):
            (path, stamp, ranges), cells, end = request, [], 0
            for start, stop in ranges:
                cells.append(content[end : (end := end + stop - start)])
            text, data, *files = cells
            assert stamp
            name, named_files = f"item {index} in {path}", dict(zip(names, files, strict=True))
            item = RecordReader(name, named_files, data, path, stamp, pixels).read(text)
            yield item if columns is None else picked(entries_by_name(item), columns, name)

    def _locate(self, index: int) -> tuple[Request, list[str], range]:
        number = bisect.bisect_right(self._firsts, index) - 1
        names, starts = self._places.get(number) or self._find_places(number)
        row = index - self._firsts[number]
        *ranges, pixels = starts[row : row + 2].T.tolist()
        return (self._paths[number], self._stamps[number], ranges), names, range(*pixels)

    def _find_places(self, number: int) -> _Places:
        arrow, rows = import_arrow(), self._rows[number]
        with _opened(self._paths[number], self._stamps[number]) as (batch, address):
            if batch.num_rows != rows:
                raise ValueError(f"it has {batch.num_rows} rows, but was packed with {rows}")
            names = [field.name for field in batch.schema if arrow.types.is_struct(field.type)]
            files = [batch[name].field("bytes") for name in names]
            columns = batch[TEXT], batch[DATA], *files, batch[PIXELS]
            starts = np.stack([_starts(column, address) for column in columns], 1)
        if self._place_bytes > MOST_PLACE_BYTES:
            self._places, self._place_bytes = {}, 0
        self._place_bytes += starts.nbytes
        return self._places.setdefault(number, _Places(names, starts))


def picked(entries: dict[str, object], columns: Sequence[str], name: str) -> tuple[object, ...]:
    return tuple([entries[column_among(entries, column, name)] for column in columns])


def column_among(present: Any, column: str, name: str) -> str:
    """A column may name alternatives, as "jpg;png" does."""
    for choice in column, *column.split(";"):
        if choice in present:
            return choice
    raise ValueError(f"columns has {column!r}, but {name} has only {list(present)}.")


def _starts(column: Any, address: int) -> Host:
    if str(column.type) not in ("binary", "string"):
        raise ValueError(f"a column has the type {column.type}")
    _, offsets, values = column.buffers()
    starts = np.frombuffer(offsets, np.int32, len(column) + 1).astype(np.int64)
    return starts + (values.address - address if values and values.size else 0)


@contextlib.contextmanager
def _opened(path: str, stamp: Stamp) -> Iterator[tuple[Any, int]]:
    """A file's record batch, which is a view of the file, and the address at which that starts."""
    arrow = import_arrow()
    with open(path, "rb") as file:
        if stamp_of(file.fileno()) != stamp:
            raise changed(path)
        try:
            whole = arrow.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            reader = arrow.ipc.open_file(whole)
            _check_format(reader.schema.metadata or {})
            batch = reader.get_batch(0)
            batch.validate()
            yield batch, whole.address
        except (arrow.ArrowException, LookupError, OSError, TypeError, ValueError) as error:
            raise OSError(f"Cannot read {path} as a part of a pack: {error}.") from error


def _check_format(metadata: dict[bytes, bytes]) -> None:
    if METADATA_KEY not in metadata:
        raise ValueError(_FOREIGN)
    if (found := json.loads(metadata[METADATA_KEY])["format"]) != FORMAT:
        raise ValueError(
            f"it has format {found!r}, but this augpad opens format {FORMAT}. Upgrade augpad"
        )


_FOREIGN = "augpad.pack did not write it. Open it with Hugging Face's datasets, and pack that"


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
