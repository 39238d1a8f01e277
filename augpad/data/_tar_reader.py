"""Reads WebDataset's tar files. `tarfile` finds the members, which are then read directly."""

import array
import functools
import io
import json
import posixpath
import tarfile
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ..support._progress import with_progress
from ._files import Content, Request, read_files, stamp_of
from ._listing import EXTENSIONS
from ._open_image import IndexSlots
from ._pack_reader import column_among

KEY = "__key__"
_JPEG_ENDINGS = ("jpg", "jpeg", "jpe", "jfif")
_Members = dict[str, tuple[int, int]]  # of one sample, by field: where its bytes start and stop


class TarReader:
    """Its tables are flat arrays, which forked workers share, as they would not share objects."""

    classes = None

    def __init__(self, paths: Sequence[str], columns: Sequence[str] | None) -> None:
        self._paths, self._columns = paths, columns
        self._stamps, self._slots = [], IndexSlots()
        self._keys = bytearray()
        # For each sample: its file, its fields' number, and where its key and its ranges start.
        self._samples, self._ranges = array.array("q"), array.array("q")
        numbers: dict[tuple[str, ...], int] = {}
        for file, path in enumerate(with_progress(paths, "Listing", "shard", len(paths))):
            with open(path, "rb") as opened:
                self._stamps.append(stamp_of(opened.fileno()))
                samples = _samples_in(opened, path)
            for key, members in samples.items():
                fields = _with_image_first(members)
                number = numbers.setdefault(fields, len(numbers))
                self._samples.extend((file, number, len(self._keys), len(self._ranges)))
                self._keys += key.encode(errors="surrogateescape")
                self._ranges.extend([place for field in fields for place in members[field]])
        self._fields = list(numbers)
        self._chosen: dict[int, _Chosen] = {}  # by the same numbers
        self._samples.extend((0, 0, len(self._keys), len(self._ranges)))
        if not len(self):
            raise ValueError(f"Found no samples, such as 0001.jpg with 0001.cls, in {paths[0]}.")

    def __len__(self) -> int:
        return len(self._samples) // 4 - 1

    def read(self, indices: Sequence[int]) -> Iterator[Any]:
        located = [self._locate(index) for index in indices]
        contents = read_files([request for request, _, _ in located])
        for ((path, _, ranges), key, chosen), content in zip(located, contents, strict=True):
            item: dict[str, object] = {KEY: key}
            end = 0
            for (field, _, read), (start, stop) in zip(chosen.members, ranges, strict=True):
                own = content[end : (end := end + stop - start)]
                name = f"{key}.{field} in {path}"
                item[field] = read(own, name, self._slots, (path, start))
            yield item if self._columns is None else tuple([item[field] for field in chosen.fields])

    def _locate(self, index: int) -> tuple[Request, str, "_Chosen"]:
        file, number, key_start, first, _, _, key_stop, _ = self._samples[4 * index : 4 * index + 8]
        key = self._keys[key_start:key_stop].decode(errors="surrogateescape")
        path = self._paths[file]
        if (chosen := self._chosen.get(number)) is None:
            chosen = self._chosen[number] = _choose(
                self._fields[number], self._columns, f"{key} in {path}"
            )
        ranges = [self._ranges[first + at : first + at + 2] for _, at, _ in chosen.members]
        return (path, self._stamps[file], ranges), key, chosen


class _Chosen(NamedTuple):
    """What is read of the samples that have certain fields."""

    fields: Sequence[str]
    members: list[tuple[str, int, Callable[..., object]]]  # a field, its range's place, its reader


def _choose(present: Sequence[str], columns: Sequence[str] | None, name: str) -> _Chosen:
    fields = (
        [column_among((KEY, *present), x.lower(), name) for x in columns] if columns else present
    )
    first_image = next(filter(_is_image, fields), None)
    members: list[tuple[str, int, Callable[..., object]]] = []
    for field in fields:
        if _is_image(field):
            read = _image_reader(is_beside=field != first_image)
        else:
            read = functools.partial(_decoded, field.rpartition(".")[2])
        members += [(field, 2 * present.index(field), read)] if field != KEY else []
    return _Chosen(fields, members)


def _is_image(field: str) -> bool:
    return f".{field}".endswith(EXTENSIONS)


def _with_image_first(members: _Members) -> tuple[str, ...]:
    """Steps take the first picture for the image, and a mask's name often sorts before it."""
    return tuple(
        sorted(members, key=lambda x: (not _is_image(x), "." in x, x not in _JPEG_ENDINGS, x))
    )


def _image_reader(is_beside: bool) -> Callable[..., object]:
    from ._encoded import EncodedImage, ImageOptions, opened_beside

    options = ImageOptions()

    def read(content: Content, name: str, slots: IndexSlots, key: Hashable) -> object:
        if is_beside:
            return opened_beside(content, name, slots[key])
        return EncodedImage(content, name, options, slots[key])

    return read


def _decoded(ending: str, content: Content, name: str, *_: object) -> object:
    try:
        if ending == "npy":
            return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
        if ending == "txt":
            return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
        if ending == "cls":
            return int(str(content, "utf-8-sig"))
        return json.loads(bytes(content)) if ending == "json" else bytes(content)
    except (RecursionError, ValueError) as error:
        raise OSError(f"Cannot read {name}: {error}.") from error


def _samples_in(file: BinaryIO, path: str) -> dict[str, _Members]:
    """By key, in the order of their first members. A key ends at the first dot of a file's name."""
    samples: dict[str, _Members] = {}
    for name, place in _members_of(file, path):
        folder, base = posixpath.split(name)
        stem, _, field = base.partition(".")
        if not stem or not field or "__MACOSX" in folder:  # a hidden file, or one such as LICENSE
            continue
        members = samples.setdefault(posixpath.join(folder, stem), {})
        if members.setdefault(field.lower(), place) is not place or field.lower() == KEY:
            raise OSError(f"{path} has {name} twice, so its sample is ambiguous.")
    return samples


def _members_of(file: BinaryIO, path: str) -> Iterator[tuple[str, tuple[int, int]]]:
    try:
        with tarfile.open(fileobj=file, mode="r:") as archive:
            members, end = archive.getmembers(), archive.offset
    except tarfile.TarError as error:
        raise OSError(
            f"Cannot read {path} as a tar file: {error}. If it is compressed, decompress it first."
        ) from error
    # `tarfile` takes a damaged header, or a cut between members, for the end of the archive.
    file.seek(end)
    rest = file.read(1 << 20)
    if any(rest) or len(rest) < 2 * tarfile.BLOCKSIZE or len(rest) % tarfile.BLOCKSIZE:
        raise OSError(f"{path} is damaged or cut off, after byte {end}.")
    places: dict[str, tuple[int, int]] = {}
    for member in members:
        name = posixpath.normpath(member.name)
        if member.isreg() and not member.issparse():
            places[name] = member.offset_data, member.offset_data + member.size
        elif member.islnk() and posixpath.normpath(member.linkname) in places:
            places[name] = places[posixpath.normpath(member.linkname)]
        elif member.isdir():
            continue
        else:
            raise OSError(f"{name} in {path} is no plain file. Use tar with -h, and without -S.")
        yield name, places[name]
