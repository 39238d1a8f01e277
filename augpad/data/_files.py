"""Reads the bytes of files: many at once without the GIL, or else one by one."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..arrays import _native
from ..arrays._images import LazyImage
from ..arrays._pil import Window
from ..arrays._types import Host

Content: TypeAlias = bytes | memoryview  # which nothing can change
Stamp: TypeAlias = tuple[int, int]  # a file's size, and when it was last written, in nanoseconds
# A path, and None for all of the file. Or the stamp that it must still have, and ranges of it, each
# a start and a stop, which come joined.
Request: TypeAlias = tuple[str, Stamp | None, Sequence[Sequence[int]]]


def stamp_of(file: str | int) -> Stamp:
    facts = os.stat(file)
    return facts.st_size, facts.st_mtime_ns


def changed(path: str) -> OSError:
    return OSError(f"{path} has changed or gone since it was opened. Open it again.")


def read_files(requests: Sequence[Request]) -> Iterator[Content]:
    """A request that fails raises only when its turn comes."""
    kernels = _native.kernels
    if not (kernels and kernels.reads_files):
        return map(_read_file, requests)
    pairs = zip(requests, kernels.read_files(tuple(requests)), strict=True)
    # What has failed is tried again, as Python names the cause.
    return (_read_file(request) if content is None else content for request, content in pairs)


def read_whole(path: str) -> bytes:
    return _read_file((path, None, ()))


def _read_file(request: Request) -> bytes:
    path, stamp, ranges = request
    with open(path, "rb") as file:
        if stamp is None:
            return file.read()
        if not all(0 <= start <= stop <= stamp[0] for start, stop in ranges):
            raise OSError(f"{path} is damaged: it points to bytes that it does not have.")
        parts = []
        for start, stop in ranges:
            file.seek(start)
            parts.append(file.read(stop - start))
        if stamp_of(file.fileno()) != stamp:
            raise changed(path)
    return b"".join(parts)


def raw_image(
    path: str, stamp: Stamp, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> LazyImage:
    """Pixels that lie in a file as they are.

    They are read and not mapped, as a map of a file that is then cut short ends the process.
    """
    kernels = _native.kernels
    if kernels and kernels.reads_files:
        return LazyImage(shape, dtype, kernels.raw_windows(path, stamp, offset, shape, dtype))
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
        content = _read_file((self.path, self.stamp, [(start, stop)]))
        return np.frombuffer(content, row)[:, left:right]
