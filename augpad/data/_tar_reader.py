"""Reads WebDataset's tar files. `tarfile` finds the members, which are then read directly."""

import array
import functools
import io
import json
import posixpath
import re
import tarfile
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ..batch._roles import is_name_of_map
from ..support._progress import with_progress
from ._column_names import column_among
from ._files import Content, Request, read_files, stamp_of
from ._listing import EXTENSIONS
from ._open_image import IndexSlots

KEY = "__key__"
_JPEG_ENDINGS = ("jpg", "jpeg", "jpe", "jfif")
_IMAGE_WORDS = ("image", "img", "input", "photo")
_MOST_PADDING = 1 << 20  # after an archive's end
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
                fields = _with_image_first(tuple(members))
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
        from ._encoded import EncodedImage, ImageOptions

        options, located = ImageOptions(), [self._locate(index) for index in indices]
        contents = read_files([request for request, _, _ in located])
        for ((path, _, parts), key, chosen), own in zip(located, contents, strict=True):
            item: dict[str, Any] = {KEY: key}
            for field, part, content in zip(chosen.members, parts, own, strict=True):
                name = f"{key}.{field} in {path}"
                if field in chosen.images:
                    item[field] = EncodedImage(content, name, options, self._slots[path, part[0]])
                else:
                    item[field] = _decoded(field.rpartition(".")[2], content, name)
            if chosen.may_have_masks:
                item = _with_masks(item, chosen.images)
            yield item if self._columns is None else tuple([item[x] for x in chosen.fields])

    def _locate(self, index: int) -> tuple[Request, str, "_Chosen"]:
        file, number, key_start, first, _, _, key_stop, _ = self._samples[4 * index : 4 * index + 8]
        key = self._keys[key_start:key_stop].decode(errors="surrogateescape")
        path, ranges = self._paths[file], self._ranges
        if (chosen := self._chosen.get(number)) is None:
            chosen = _choose(self._fields[number], self._columns, f"{key} in {path}")
            self._chosen[number] = chosen
        parts = [(ranges[first + at], ranges[first + at + 1]) for at in chosen.places]
        return (path, self._stamps[file], parts), key, chosen


class _Chosen(NamedTuple):
    """What is read of the samples that have certain fields."""

    fields: Sequence[str]
    members: list[str]  # those fields that are files
    places: list[int]  # of their ranges, among the sample's
    images: list[str]
    may_have_masks: bool


def _choose(present: Sequence[str], columns: Sequence[str] | None, name: str) -> _Chosen:
    fields = present
    if columns:
        fields = [column_among((KEY, *present), column.lower(), name) for column in columns]
    members = [field for field in fields if field != KEY]
    images = [field for field in members if _is_image(field)]
    places = [2 * present.index(field) for field in members]
    return _Chosen(fields, members, places, images, len(images) > 1 or any(map(_names_map, images)))


def _is_image(field: str) -> bool:
    return f".{field}".endswith(EXTENSIONS)


def _names_map(field: str) -> bool:
    return any(
        word in ("mask", "masks") or is_name_of_map(word) for word in re.split(r"[\W_]", field)
    )


def _names_image(field: str) -> bool:
    return field.rpartition(".")[0] in _IMAGE_WORDS


@functools.lru_cache(256)  # most samples have the same fields
def _with_image_first(members: tuple[str, ...]) -> tuple[str, ...]:
    """Steps take the first picture for the image, and a mask's name often sorts before it."""

    def rank(field: str) -> tuple[object, ...]:
        is_jpeg = field.rpartition(".")[2] in _JPEG_ENDINGS
        signs = _is_image(field), not _names_map(field), _names_image(field), is_jpeg
        return [not sign for sign in signs], "." in field, field

    return tuple(sorted(members, key=rank))


def _with_masks(item: dict[str, Any], images: list[str]) -> dict[str, Any]:
    """One picture is the image, and comes first. The others keep their own values."""
    from ._encoded import is_map_before_photo

    unnamed = [field for field in images if not _names_map(field)]
    pictures = [item[field] for field in unnamed]
    photos = (x for x in unnamed if _names_image(x) or not is_map_before_photo(item[x], pictures))
    first = next(photos, KEY)
    masks = {
        field: item[field]._for_role(is_image=None if field in unnamed else False)
        for field in images
        if field != first
    }
    return {KEY: None, first: None} | item | masks


def _decoded(ending: str, content: Content, name: str) -> object:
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


def _is_padding(zeros: int, size: int) -> bool:
    """An archive ends with two empty blocks, and then fills its last record.

    More zeros are the part of a download that never came. A record has tar's usual size, or one
    that is a power of two.
    """
    record = max(tarfile.RECORDSIZE, min(size & -size, _MOST_PADDING))
    return zeros % tarfile.BLOCKSIZE == 0 and 0 <= zeros - 2 * tarfile.BLOCKSIZE < record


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
    rest, size = file.read(_MOST_PADDING), stamp_of(file.fileno())[0]
    if any(rest) or not _is_padding(size - end, size):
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
