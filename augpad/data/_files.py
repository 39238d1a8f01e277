"""Reads the bytes of files: many at once without the GIL, or else one by one."""

import os
import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..arrays import _native
from ..arrays._images import LazyImage
from ..arrays._pil import Window
from ..arrays._types import Host

Content: TypeAlias = bytes | memoryview  # which nothing can change
Stamp: TypeAlias = tuple[int, int]  # a file's size, and when it was last written, in nanoseconds
# A part of a file is a start and a stop. Or it is a cell of a binary column of Arrow's: where the
# column's values start, where its 32-bit offsets start, and the row.
Part: TypeAlias = tuple[int, int] | tuple[int, int, int]
# A path, the stamp that the file must still have, and its parts. Without a stamp, all of the file.
Request: TypeAlias = tuple[str, Stamp | None, Sequence[Part]]

OFFSETS = struct.Struct("<II")  # a cell's own, and the next one's
_BYTES_AT_ONCE = 32 << 20


def stamp_of(file: str | int) -> Stamp:
    facts = os.stat(file)
    return facts.st_size, facts.st_mtime_ns


def changed(path: str) -> OSError:
    return OSError(f"{path} has changed or gone since it was opened. Open it again.")


def read_files(requests: Sequence[Request]) -> Iterator[Sequence[Content]]:
    """The parts of each. A request that fails raises only when its turn comes."""
    kernels = _native.kernels
    while requests and kernels and kernels.reads_files:
        found = kernels.read_files(tuple(requests), _BYTES_AT_ONCE)
        for request, parts in zip(requests, found, strict=False):
            yield _read_file(request) if parts is None else parts  # Python names the cause
        requests = requests[len(found) :]
        del found
    yield from map(_read_file, requests)


def read_whole_files(paths: Iterable[str]) -> Iterator[Content]:
    return (content for (content,) in read_files([(path, None, ()) for path in paths]))


def read_whole(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def _read_file(request: Request) -> list[bytes]:
    path, stamp, parts = request
    if stamp is None:
        return [read_whole(path)]

    def read(start: int, stop: int, row: int | None = None) -> bytes:
        if row is not None:
            first, last = OFFSETS.unpack(read(stop + 4 * row, stop + 4 * row + OFFSETS.size))
            start, stop = start + first, start + last
        is_inside = 0 <= start <= stop <= stamp[0]
        file.seek(start * is_inside)
        content = file.read((stop - start) * is_inside)
        if stamp_of(file.fileno()) != stamp:
            raise changed(path)
        if not is_inside:
            raise OSError(f"{path} is damaged: it points to bytes that it does not have.")
        return content

    with open(path, "rb") as file:
        return [read(*part) for part in parts]


def raw_image(
    path: str, stamp: Stamp, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> LazyImage:
    """Pixels that lie in a file as they are.

    They are read and not mapped, as a map of a file that is then cut short ends the process.
    """
    kernels = _native.kernels
    if kernels and kernels.reads_files:
        return LazyImage(shape, dtype, kernels.raw_reader(path, stamp, offset, shape, dtype))
    return LazyImage(shape, dtype, _RawRows(path, stamp, offset, shape, dtype))


class _RawRows(NamedTuple):
    path: str
    stamp: Stamp
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def read(self, window: Window) -> Host:
        top, bottom, left, right = window
        row = np.dtype((self.dtype, self.shape[1:]))
        start, stop = self.offset + top * row.itemsize, self.offset + bottom * row.itemsize
        (content,) = _read_file((self.path, self.stamp, [(start, stop)]))
        return np.frombuffer(content, row)[:, left:right]
