"""Opens the files that stand in an item in the place of an image or a mask.

The rules for roles need shapes, which a file has only once it is opened. So this decides from
names, places and types which entries to open, and leaves the rest to those rules.
"""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..arrays._images import LazyImage
from ..batch._fields import KEYS, PIXEL_ROLES, Roles, kind_of
from ..batch._parts import refilled
from ..batch._roles import is_name_of_map
from ._files import read_whole_files
from ._listing import EXTENSIONS
from ._open_image import IndexSlots, content_and_name
from ._stacking import shape_of

# Types that are no file and hold none. Others are added as they are met, up to a bound.
_NO_FILES: set[type] = {int, float, str, np.ndarray}
_MOST_TYPES = 256
_BYTES = (bytes, bytearray, memoryview)
_FILE_KEYS = {"bytes", "path"}  # of Hugging Face's dict for a file
_PASSES = ""  # stands for the role None in `inputs`, as here None means that none is given
# How JPEG, PNG, GIF, WebP, AVIF, TIFF and BMP start. Pillow would take b"P1 level" for an image.
_SIGNATURES = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|....ftypavi|II[*+]\0|MM\0[*+]|BM....\0\0\0\0",
    re.DOTALL,
)


class _Leaf:
    def __init__(self, value: Any, role: str | None, name: object) -> None:
        self.value, self.role = value, role
        self.name = name  # the nearest key, or None in a tuple


def with_files_opened(
    item: tuple[Any, ...], inputs: Roles | None, slots: IndexSlots
) -> tuple[Any, ...]:
    """The item with lazy images for its files, each read as its role needs."""
    if _NO_FILES.issuperset(map(type, item)):
        return item
    starts_with_image = type(item[0]) is np.ndarray and inputs is None
    if not any(map(_may_stand_beside if starts_with_image else _holds_file, item)):
        return item
    names, roles = (inputs, ()) if isinstance(inputs, Mapping) else ({}, inputs or ())
    leaves: list[_Leaf] = []
    for place, entry in enumerate(item):
        role = roles[place] or _PASSES if place < len(roles) else None
        leaves += _leaves(entry, role, None, names)
    first = _first_image(leaves)
    files = [leaf for leaf in leaves if _is_file(leaf.value) and _is_picture(leaf, first)]
    if not files:
        return item
    from ._encoded import is_map_before_photo

    for leaf in files:
        leaf.value = _opened(leaf.value, slots)
    unnamed = [x.value for x in files if x.role is None and not is_name_of_map(x.name)]
    if first and first.role is None and not is_map_before_photo(first.value, unnamed):
        first.role = "image"
    for leaf in files:
        leaf.value = leaf.value._for_role(None if leaf.role is None else leaf.role == "image")
    return _refilled(item, (leaf.value for leaf in leaves))


def _is_file(value: object) -> bool:
    if isinstance(value, dict):
        return value.keys() == _FILE_KEYS
    return isinstance(value, (*_BYTES, os.PathLike, LazyImage))


def _holds_file(value: Any) -> bool:
    """It runs for every item of every data set, so of a list it looks at the first entry alone."""
    if (kind := type(value)) in _NO_FILES:
        return False
    if isinstance(value, list):
        return bool(value) and _holds_file(value[0])
    if kind is dict and _NO_FILES.issuperset(map(type, value.values())):
        return "bytes" in value and _is_file(value)
    if isinstance(value, (tuple, Mapping)) or _is_file(value):
        return _is_file(value) or any(map(_holds_file, _parts_of(value)))
    if len(_NO_FILES) < _MOST_TYPES:
        _NO_FILES.add(kind)
    return False


def _may_stand_beside(entry: Any) -> bool:
    """Whether an entry of a tuple that starts with an array may hold a file to open."""
    if type(entry) in _NO_FILES or isinstance(entry, os.PathLike):
        return False
    return may_be_image(entry) if isinstance(entry, _BYTES) else _holds_file(entry)


def _parts_of(value: Any) -> Any:
    """What a container holds. A list of numbers counts as no container."""
    if isinstance(value, (tuple, list)):
        return () if type(value) is list and value and type(value[0]) in (int, float) else value
    return value.values() if isinstance(value, Mapping) and not _is_file(value) else ()


def _leaves(
    value: Any, role: str | None, name: object, names: Mapping[str, str | None]
) -> Iterator[_Leaf]:
    if not _parts_of(value):
        yield _Leaf(value, role, name)
    elif isinstance(value, Mapping):
        for key, part in value.items():
            own = names[key] or _PASSES if key in names else key if key in KEYS else role
            yield from _leaves(part, _PASSES if role == _PASSES else own, key, names)
    else:
        for part in value:
            yield from _leaves(part, role, name, names)


def _refilled(model: Any, values: Iterator[Any]) -> Any:
    parts = _parts_of(model)
    return refilled(model, [_refilled(part, values) for part in parts]) if parts else next(values)


def _first_image(leaves: list[_Leaf]) -> _Leaf | None:
    """One that is declared; or a tuple's first entry; or the first array; or the first file."""
    if declared := next((leaf for leaf in leaves if leaf.role == "image"), None):
        return declared
    if (leaves[0].role, leaves[0].name) == (None, None) and _is_file(leaves[0].value):
        return leaves[0]
    unnamed = [leaf for leaf in leaves if leaf.role is None and not is_name_of_map(leaf.name)]
    arrays = (leaf for leaf in unnamed if kind_of(leaf.value) and len(shape_of(leaf.value)) > 1)
    files = (leaf for leaf in unnamed if _is_file(leaf.value) and may_be_image(leaf.value))
    return next(arrays, None) or next(files, None)


def _is_picture(file: _Leaf, first: _Leaf | None) -> bool:
    """False for other files, and for a path that is only the name of a picture."""
    if file is first or file.role is not None:
        return file is first or file.role in PIXEL_ROLES
    if isinstance(file.value, os.PathLike) and not is_name_of_map(file.name):
        if first is None or not isinstance(first.value, os.PathLike) or first.value == file.value:
            return False
        if file.name is not None and first.role is not None:  # as "source" beside "image"
            return False
    return may_be_image(file.value)


def may_be_image(file: Any) -> bool:
    source = _source_of(file)
    if isinstance(source, (str, os.PathLike)):
        return os.fsdecode(source).lower().endswith(EXTENSIONS)
    return bool(_SIGNATURES.match(source)) if isinstance(source, _BYTES) else source is not None


def _source_of(file: Any) -> Any:
    if isinstance(file, dict):
        return file["path"] if file["bytes"] is None else file["bytes"]
    return file


def _opened(file: Any, slots: IndexSlots) -> LazyImage:
    from ._encoded import EncodedImage, ImageOptions

    if isinstance(file, LazyImage):
        return file
    if isinstance(source := _source_of(file), (str, os.PathLike)):
        (content,) = read_whole_files([path := os.fsdecode(source)])
        return EncodedImage(content, path, ImageOptions(), slots[path])
    content, name = content_and_name(source)
    return EncodedImage(content, (isinstance(file, dict) and file["path"]) or name, ImageOptions())
