"""Reads WebDataset's tar files. `tarfile` finds the members, which are then read directly."""

import array
import io
import json
import posixpath
import tarfile
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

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

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths, self._stamps, self._slots = paths, [], IndexSlots()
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
        self._samples.extend((0, 0, len(self._keys), len(self._ranges)))
        if not len(self):
            raise ValueError(f"Found no samples, such as 0001.jpg with 0001.cls, in {paths[0]}.")

    def __len__(self) -> int:
        return len(self._samples) // 4 - 1

    def read(self, indices: Sequence[int], columns: Sequence[str] | None) -> Iterator[Any]:
        located = [self._locate(index, columns) for index in indices]
        contents = read_files([request for request, _, _ in located])
        for (request, key, fields), content in zip(located, contents, strict=True):
            item: dict[str, object] = {KEY: key}
            has_image, end = False, 0
            for field, (start, stop) in zip(
                [x for x in fields if x != KEY], request.ranges, strict=True
            ):
                own = content[end : (end := end + stop - start)]
                name = f"{key}.{field} in {request.path}"
                if _is_image(field):
                    item[field] = _image(own, name, has_image, self._slots[request.path, start])
                    has_image = True
                else:
                    item[field] = _decoded(own, name, field.rpartition(".")[2])
            yield item if columns is None else tuple([item[field] for field in fields])

    def _locate(self, index: int, columns: Sequence[str] | None) -> tuple[Request, str, list[str]]:
        file, number, key_start, first, _, _, key_stop, _ = self._samples[4 * index : 4 * index + 8]
        key = self._keys[key_start:key_stop].decode(errors="surrogateescape")
        path, present = self._paths[file], self._fields[number]
        fields = list(present)
        if columns is not None:
            known = (KEY, *present)
            fields = [column_among(known, x.lower(), f"{key} in {path}") for x in columns]
        places = [first + 2 * present.index(field) for field in fields if field != KEY]
        ranges = [self._ranges[place : place + 2] for place in places]
        return Request(path, self._stamps[file], ranges), key, fields


def _is_image(field: str) -> bool:
    return f".{field}".endswith(EXTENSIONS)


def _with_image_first(members: _Members) -> tuple[str, ...]:
    """Steps take the first picture for the image, and a mask's name often sorts before it."""
    return tuple(
        sorted(members, key=lambda x: (not _is_image(x), "." in x, x not in _JPEG_ENDINGS, x))
    )


def _image(content: Content, name: str, is_beside: bool, slot: Any) -> object:
    """Beside the first image, a grey or a palette file may be a mask, and so keeps its values."""
    from ._encoded import OWN, EncodedImage, Reading

    image = EncodedImage(content, name, Reading(OWN if is_beside else None), slot)
    return image._with_mode(None) if is_beside and image.ndim == 3 else image


def _decoded(content: Content, name: str, ending: str) -> object:
    file = io.BytesIO(content)
    try:
        if ending in ("cls", "txt", "json"):
            text = io.TextIOWrapper(file, "utf-8-sig").read()
            return int(text) if ending == "cls" else json.loads(text) if ending == "json" else text
        return (
            np.lib.format.read_array(file, allow_pickle=False)
            if ending == "npy"
            else bytes(content)
        )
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
