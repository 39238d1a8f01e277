"""Opens the files that stand in an item in the place of an image or a mask."""

import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..arrays._images import LazyImage
from ..batch._fields import KEYS, PIXEL_ROLES, Roles, kind_of, refilled
from ..batch._roles import is_name_of_map
from ._files import read_files
from ._listing import EXTENSIONS
from ._open_image import IndexSlots, content_and_name
from ._stacking import shape_of

_PLAIN = frozenset({int, float, str, bool, type(None), np.ndarray, np.int64})
_BYTES = (bytes, bytearray, memoryview)
_FILE_KEYS = {"bytes", "path"}  # of Hugging Face's dict for a file
_PASSES = ""  # the role of what `inputs` gives None


class _Leaf(NamedTuple):
    value: Any
    role: str | None
    name: object  # the nearest key, or None in a tuple


def with_files_opened(
    item: tuple[Any, ...], inputs: Roles | None, slots: IndexSlots
) -> tuple[Any, ...]:
    """The item with lazy images for its files. The role comes first, and says how each is read."""
    if _PLAIN.issuperset(map(type, item[1:])) and not _needs_role(item[0], inputs):
        return item
    if not _holds_file(item):
        return item
    names, roles = (inputs, ()) if isinstance(inputs, Mapping) else ({}, inputs or ())
    leaves: list[_Leaf] = []
    for place, entry in enumerate(item):
        role = roles[place] or _PASSES if place < len(roles) else None
        leaves += _leaves(entry, role, None, names)
    first = _first_image(leaves)
    values = (
        _opened(leaf, first, slots) if _is_file(leaf.value) else leaf.value for leaf in leaves
    )
    return _refilled(item, values)


def _needs_role(first: object, inputs: Roles | None) -> bool:
    """False for the usual first entry: an array, or an image that is opened already."""
    if isinstance(first, LazyImage):
        return inputs is not None or first.ndim == 2
    return type(first) is not np.ndarray


def _is_file(value: object) -> bool:
    if isinstance(value, dict):
        return value.keys() == _FILE_KEYS
    return isinstance(value, (*_BYTES, os.PathLike, LazyImage))


def _parts_of(value: Any) -> Any:
    """What a container holds. A list of numbers counts as no container."""
    if isinstance(value, (tuple, list)):
        return () if type(value) is list and value and type(value[0]) in (int, float) else value
    return value.values() if isinstance(value, Mapping) and not _is_file(value) else ()


def _holds_file(value: Any) -> bool:
    return type(value) not in _PLAIN and (
        _is_file(value) or any(map(_holds_file, _parts_of(value)))
    )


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
    """One that is declared; or else the first in memory; or else the first file."""
    open_ = [leaf for leaf in leaves if leaf.role is None and not is_name_of_map(leaf.name)]
    if open_ and open_[0] is leaves[0] and open_[0].name is None and _is_file(open_[0].value):
        candidates = open_[:1]  # a tuple starts with its image, whatever that file is called
    else:
        candidates = [x for x in open_ if kind_of(x.value) and len(shape_of(x.value)) > 1]
        candidates += [leaf for leaf in open_ if _is_file(leaf.value)]
    declared = (leaf for leaf in leaves if leaf.role == "image")
    likely = (
        x for x in candidates if (x is leaves[0] and x.name is None) or _may_be_image(x.value)
    )
    return next(declared, None) or next(likely, None)


def _may_be_image(value: Any) -> bool:
    from ._decoding import is_image

    value = _source_of(value)
    if isinstance(value, (str, os.PathLike)):
        return os.fsdecode(value).lower().endswith(EXTENSIONS)
    return is_image(bytes(value)) if isinstance(value, _BYTES) else value is not None


def _source_of(value: Any) -> Any:
    if isinstance(value, dict):
        return value["path"] if value["bytes"] is None else value["bytes"]
    return value


def _opened(leaf: _Leaf, first: _Leaf | None, slots: IndexSlots) -> Any:
    value, role = leaf.value, "image" if leaf is first else leaf.role
    if role not in PIXEL_ROLES and not (role is None and _stands_beside(leaf, first)):
        return value
    from ._encoded import OWN, EncodedImage, ImageOptions, opened_beside

    if not isinstance(value, LazyImage):
        if isinstance(source := _source_of(value), (str, os.PathLike)):
            name = os.fsdecode(source)
            content, slot = next(read_files([(name, None, ())])), slots[name]
        else:
            (content, name), slot = content_and_name(source), None
            name = (isinstance(value, dict) and value["path"]) or name
        if role is None:
            return opened_beside(content, name, slot)
        return EncodedImage(content, name, ImageOptions(None if role == "image" else OWN), slot)
    if isinstance(value, EncodedImage):
        if role == "image" and value._options.mode == OWN and value._is_palette:
            return value._with_mode(None)
        if role not in ("image", None) and value._options.mode is None:
            return value._with_mode(OWN)
    return value


def _stands_beside(leaf: _Leaf, first: _Leaf | None) -> bool:
    """Whether a file without a role is a picture, and not the name of one."""
    if isinstance(leaf.value, os.PathLike) and not is_name_of_map(leaf.name):
        is_pair = leaf.name is None and first is not None and isinstance(first.value, os.PathLike)
        if not is_pair or first is None or first.value == leaf.value:
            return False
    return _may_be_image(leaf.value)
