"""The things in a call that a transform moves, and the roles that they can have."""

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..arrays import _lazy, _pil
from ..arrays._arrays import backend_of, is_array, memory_order
from ..arrays._images import LazyImage
from ..arrays._types import Order
from ..expr._symbols import Number
from ._rotated import ROTATED_FORMATS

BOX_ROLES = ("bboxes", "xywh", "cxcywh", "yolo")
OUTLINE_ROLES = ("obb", "polygons")
COORDINATE_ROLES = (*BOX_ROLES, "keypoints", "coco_keypoints", *OUTLINE_ROLES)

SHAPED_ROLES = ("masks", "polygons", "obb", *BOX_ROLES)  # of an instance, the most exact first
PIXEL_ROLES = ("image", "mask", "masks", "flow", "depth")
# The keywords and keys that give their role.
KEYS = ("image", "mask", "masks", "bboxes", "keypoints", *OUTLINE_ROLES)
ROLES = (*PIXEL_ROLES, *COORDINATE_ROLES)
TV_ROLES = {"Mask": "masks", "BoundingBoxes": "bboxes", "KeyPoints": "keypoints"}
# Formats that only an albumentations Compose reads, with the nearest role.
FOREIGN_FORMATS = {"albumentations": "bboxes", "yx": "keypoints", "zyx": "keypoints"}

Roles: TypeAlias = tuple[str | None, ...] | Mapping[str, str | None]  # by position, or by name
Call: TypeAlias = tuple[Any, ...] | dict[str, Any]  # positional inputs, or keywords
Address: TypeAlias = frozenset[str | int]  # the names and positions in `on` that mean an image
Nesting: TypeAlias = tuple[tuple[Sequence[Any], int], ...]  # lists and tuples, outermost first


class CocoKeypoints(np.ndarray[Any, np.dtype[Any]]):
    """A data set's rows of x, y and visibility, whose type gives the role "coco_keypoints"."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if array.ndim > 1:
            return array.view(CocoKeypoints)
        return array[()] if return_scalar else array.view(np.ndarray)


def merged_roles(outer: Roles | None, own: Roles | None) -> Roles | None:
    """Names add to the names before them. Anything else replaces what was there."""
    if isinstance(outer, Mapping) and isinstance(own, Mapping):
        return {**outer, **own}
    return own or outer


def polygon_names(inputs: Roles | None) -> dict[str, bool]:
    """For C++, to which a list under one of these names is one value, whatever it holds."""
    roles = {"polygons": "polygons", **(inputs if isinstance(inputs, Mapping) else {})}
    return {name: True for name, role in roles.items() if role == "polygons"}


def as_call(inputs: tuple[Any, ...], named: dict[str, Any]) -> Call:
    if inputs and named:
        raise TypeError(
            f"Got both positional inputs and the keywords {list(named)}. Use one form, such as "
            "t(image, mask) or t(image=image, mask=mask)."
        )
    return named or inputs


def as_result(call: Call) -> Any:
    return call[0] if isinstance(call, tuple) and len(call) == 1 else call


def kind_of(value: object) -> str | None:
    """Gives "array", "tensor", "pil", the name of a `tv_tensors` class, or None for the rest.

    A lazy array, such as zarr's, is an "array".
    """
    if is_array(value):
        return backend_of(value).kind(value)
    return "pil" if _pil.is_pil(value) else "array" if _lazy.is_lazy(value) else None


class Field:
    """One array, tensor or PIL image of a call, or one list of coordinates (of kind "list").

    All of one sample's polygons are one field, of kind "polygons", which has no shape.
    """

    # Most fields keep these. batch/_roles.py sets the last four.
    address: Address = frozenset()
    is_reopened = False  # its value is no longer the one in the call
    is_in_inputs = False  # `inputs` gives its role, and not just a usual name
    in_keyword = False  # it is, or is inside, a keyword, and has no role so far
    undecided = False  # it may be an image or a mask
    lists_around = 0  # for `masks`: how many lists hold it, other than a batch given as lists
    least_instances: int | None = None  # for `masks`: how many planes make it those of objects
    stride = 1  # for `masks`: how many of the image's pixels one of its own spans, on each axis

    def __init__(
        self, value: Any, kind: str, role: str | None, nesting: Nesting = (), name: object = None
    ) -> None:
        self.value, self.kind, self.nesting, self.given = value, kind, nesting, role
        self.role = TV_ROLES.get(kind) or FOREIGN_FORMATS.get(role or "", role) or "image"
        if kind == "BoundingBoxes" and value.format.name in ROTATED_FORMATS:
            self.role = "obb"
        self.declared = role is not None or kind in ("Image", "Video", *TV_ROLES)
        self.name = name  # of the nearest keyword or dict key
        self.describe()
        if role is not None:
            self.reopen(is_image=self.role == "image")

    def reopen(self, is_image: bool | None) -> None:
        """Have an image file read as its role needs."""
        file = self.value
        if isinstance(file, LazyImage) and file._awaits_role:
            self.value = file._for_role(is_image)
            self.is_reopened |= self.value is not file
            self.describe()

    @property
    def is_read_as_map(self) -> bool:
        return isinstance(self.value, LazyImage) and self.value._is_map

    @property
    def is_of_objects(self) -> bool:
        """Whether it has rows, which mixing joins, and not pixels that it blends or pastes."""
        are_instances = self.role == "masks" and (self.given == "masks" or self.lists_around > 0)
        return are_instances or self.role in COORDINATE_ROLES

    def describe(self) -> None:
        value, kind = self.value, self.kind
        self.order: Order = None
        self.shape: tuple[int, ...]
        self.dtype: Any
        if kind == "array":
            is_lazy = type(value) is not np.ndarray and _lazy.is_lazy(value)
            self.shape, self.dtype = (
                _lazy.describe(value) if is_lazy else (value.shape, value.dtype)
            )
        elif kind == "pil":
            self.shape, self.dtype = _pil.describe(value)
        elif kind == "list":
            self.shape, self.dtype = _table_shape(value), np.dtype(object)
        elif kind == "polygons":
            self.shape, self.dtype = (), np.dtype(object)
        else:
            backend = backend_of(value)
            backend.check(value)
            plain = value if kind == "tensor" else backend.plain(value)
            self.shape, self.dtype = tuple(plain.shape), plain.dtype
            self.order = memory_order(plain)

    def with_shape(self, shape: Sequence[Number]) -> "Field":
        """A copy that has symbols for its lengths."""
        other = copy.copy(self)
        other.shape = tuple(shape)  # type: ignore[arg-type]
        return other

    def key(self, *context: object) -> object:
        """The same object for fields that differ only in their lengths, and quick to look up."""
        mode = self.value.mode if self.kind == "pil" else None
        role = self.role, self.declared, self.undecided, self.lists_around, self.least_instances
        return _token(
            *role,
            type(self.value),
            mode,
            self.dtype,
            len(self.shape),
            self.order,
            self.address,
            *context,
        )

    def __str__(self) -> str:
        where = "" if self.name in (None, self.role) else f" under {self.name!r}"
        what = "input" if self.undecided or self.in_keyword else self.role
        return what + f" of shape {self.shape}" * (self.kind != "polygons") + where


_token: Callable[..., object] = functools.lru_cache(1024)(lambda *facts: object())


def _table_shape(rows: Sequence[Any]) -> tuple[int, ...]:
    """By the first row alone, as `ListedTable::read_lengths` in C++ has it."""
    if not rows or isinstance(rows[0], str):
        return (len(rows),)
    try:
        return len(rows), len(rows[0])
    except TypeError:  # a number, perhaps one of NumPy's or torch's
        return (len(rows),)


def reference(fields: Sequence[Field]) -> Field | None:
    """The field that sizes and widths refer to: the first image, or else what knows its size."""
    for role in PIXEL_ROLES:
        for field in fields:
            if field.role == role and not field.in_keyword:
                return field
    for field in fields:
        if field.kind in TV_ROLES:
            return field
    return None
