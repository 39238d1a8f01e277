"""Takes a call apart into its fields and the rest, and puts the results back."""

import copy
import numbers
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..arrays import _lazy
from ..arrays._types import host_dtype
from ..support._limits import check_inputs
from ._fields import (
    BOX_ROLES,
    COORDINATE_ROLES,
    FOREIGN_FORMATS,
    KEYS,
    PIXEL_ROLES,
    Call,
    CocoKeypoints,
    Field,
    Nesting,
    Roles,
    kind_of,
)
from ._layout import History


class Kept:
    """A part of a call that passes through."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Container:
    def __init__(self, model: Any, parts: list["Part"]) -> None:
        self.model, self.parts = model, parts


Part: TypeAlias = Field | Kept | Container


class _Place(NamedTuple):
    """Where in a call a value is, and what that says of it."""

    role: str | None = None
    is_in_inputs: bool = False
    in_keyword: bool = False
    nesting: Nesting = ()
    name: object = None


_TOP = _Place()


class Parts:
    """A call, taken apart. Replace the fields' values, and `rebuild` gives the result.

    Each array without a declared role is an image so far: `take_apart` finds out what it is.
    With `may_have_more`, there may be more positional inputs than `inputs` has roles.
    The `history` has the roles that earlier stages have changed.
    """

    def __init__(
        self,
        call: Call,
        inputs: Roles | None,
        may_have_more: bool = False,
        history: History | None = None,
    ) -> None:
        check_inputs(call)
        self.inputs, self._history = inputs, history
        self.fields: list[Field] = []
        self.passing: list[Field] = []  # arrays that turned out to be no part of the picture
        self.has_empty_masks = False
        self.has_reopened = False  # whether a field's file is read otherwise than in the call
        self._names = inputs if isinstance(inputs, Mapping) else {}
        if isinstance(call, dict):
            self.root = self._split_mapping(call, _TOP, are_keywords=True)
        elif not isinstance(inputs, tuple):
            self.root = Container(call, [self._split(value, _TOP) for value in call])
        elif len(call) == 1 < len(inputs) and isinstance(call[0], (tuple, list)):
            self.root = Container(call, [self._split_by_position(call[0], inputs, False)])
        else:
            self.root = self._split_by_position(call, inputs, may_have_more)

    def let_pass(self, fields: list[Field]) -> None:
        """Take these out of the fields. A keyword that held no others comes back as it was."""
        if not fields:
            return
        self.passing, passing = [*self.passing, *fields], set(fields)
        self.fields = [field for field in self.fields if field not in passing]
        _replace(self.root, {field: Kept(field.value) for field in fields})
        for place, part in enumerate(self.root.parts if isinstance(self.root.model, dict) else ()):
            is_empty = isinstance(part, Container) and not _has_fields(part)
            if is_empty and not _has_any_key(part.model, self._names):  # type: ignore[union-attr]
                self.root.parts[place] = Kept(part.model)  # type: ignore[union-attr]

    def split_polygons(self, field: Field) -> list[Field]:
        """Make a field of each entry of this one, such as of each sample's polygons."""
        first, items = len(self.fields), field.value
        place = _Place("polygons", field.is_in_inputs, False, field.nesting, field.name)
        container = self._split_entries(items, place)
        new = self.fields[first:]
        del self.fields[first:]
        at = self.fields.index(field)
        self.fields[at : at + 1] = new
        _replace(self.root, {field: container})
        return new

    def rebuild(self) -> Call:
        return _join(self.root)

    def load(self) -> bool:
        """Read the lazy arrays, for a stage that needs all of them. Say if there were any."""
        lazy = [
            field for field in self.fields if field.kind == "array" and _lazy.is_lazy(field.value)
        ]
        for field in lazy:
            field.value = _lazy.loaded(field.value)
            field.describe()
        return bool(lazy)

    def _split_by_position(
        self, values: Sequence[Any], roles: tuple[str | None, ...], may_have_more: bool
    ) -> Container:
        if len(roles) > len(values) or (len(roles) < len(values) and not may_have_more):
            raise TypeError(
                f"inputs={roles} names {len(roles)} inputs, but the call has {len(values)}. Give "
                "one role for each, with None for an input that passes through."
            )
        pairs = zip(values, roles, strict=False)
        parts = [self._split(v, _Place(role, True)) if role else Kept(v) for v, role in pairs]
        return Container(values, parts + [self._split(v, _TOP) for v in values[len(roles) :]])

    def _split_mapping(
        self, values: Mapping[Any, Any], outer: _Place, are_keywords: bool = False
    ) -> Container:
        parts: list[Part] = []
        in_keyword = outer.in_keyword
        for name, value in values.items():
            role, is_in_inputs = outer.role, outer.is_in_inputs
            if name in self._names:
                role, is_in_inputs = self._names[name] or "", True
            elif name in KEYS and not (in_keyword and _is_plainly_other(value, name)):
                role, is_in_inputs = name, False
            elif name == "boxes" and _holds_boxes(value) and role not in COORDINATE_ROLES:
                role, is_in_inputs = "bboxes", False
            elif role is None and isinstance(value, (int, float, str)):
                parts.append(Kept(value))
                continue
            place = _Place(role, is_in_inputs, in_keyword or are_keywords, outer.nesting, name)
            is_opaque = role is None and place.in_keyword and not self._may_hold_inputs(value)
            parts.append(Kept(value) if role == "" or is_opaque else self._split(value, place))
        return Container(values, parts)

    def _may_hold_inputs(self, value: Any) -> bool:
        if isinstance(value, Mapping):
            return _has_any_key(value, self._names) or self._may_hold_inputs([*value.values()])
        if isinstance(value, (list, tuple)):
            return any(
                not isinstance(v, (int, float, str)) and self._may_hold_inputs(v) for v in value
            )
        kind = kind_of(value)
        if kind == "tensor" and (value.is_nested or value.is_quantized or value.is_sparse):
            return False
        return kind is not None and (kind not in ("array", "tensor") or len(value.shape) > 1)

    def _split(self, value: Any, place: _Place) -> Part:
        place = self._with_present_role(value, place)
        kind, role = kind_of(value), place.role
        if role == "polygons" and value is not None and not _holds_entries(value):
            return self._add(value, "polygons", place)
        is_table = FOREIGN_FORMATS.get(role or "", role) in COORDINATE_ROLES
        if isinstance(value, (list, tuple)):
            if not (is_table and _is_rows(value)):
                self.has_empty_masks |= role == "masks" and not value
                return self._split_entries(value, place)
            kind = "list"
        if kind is None and isinstance(value, Mapping):
            return self._split_mapping(value, place)
        if kind is None and is_table and value is not None:
            raise TypeError(
                f"Got a {type(value).__name__} in {role}, but expected rows of numbers, in lists, "
                "an array or a tensor."
            )
        if kind is None and role and value is not None:
            raise TypeError(
                f"Got a {type(value).__name__} as {role}, but expected an array, tensor or "
                "PIL image."
            )
        if kind is None:
            return Kept(value)
        has_shape = kind == "array" or (kind == "tensor" and not value.is_nested)
        is_short = has_shape and len(value.shape) < 2
        if is_short and (role is None or (role == "masks" and tuple(value.shape) == (0,))):
            self.has_empty_masks |= role == "masks"
            return Kept(value)
        return self._add(value, kind, place)

    def _split_entries(self, values: Sequence[Any], place: _Place) -> Container:
        nestings = [(*place.nesting, (values, index)) for index in range(len(values))]
        places = [_Place(*place[:3], nesting, place.name) for nesting in nestings]
        return Container(values, [self._split(v, places[n]) for n, v in enumerate(values)])

    def _with_present_role(self, value: Any, place: _Place) -> _Place:
        role, history = place.role, self._history
        is_coco = type(value) is CocoKeypoints and value.shape[-1:] == (3,)
        if is_coco and role in (None, "keypoints") and not place.is_in_inputs:
            return place._replace(role="coco_keypoints")
        if history and history.box_role and role in BOX_ROLES:
            return place._replace(role=history.box_role, is_in_inputs=True)
        if history and history.mask_stride and role == "polygons":
            return place._replace(role="masks")
        return place

    def _add(self, value: Any, kind: str, place: _Place) -> Field:
        field = Field(value, kind, place.role, place.nesting, place.name)
        field.is_in_inputs = place.is_in_inputs
        field.in_keyword = place.in_keyword and not field.declared
        self.fields.append(field)
        return field


def _holds_entries(value: Any) -> bool:
    """Whether it is a dict of several things, which a run-length mask is not."""
    return isinstance(value, Mapping) and "counts" not in value


def _replace(container: Container, new: Mapping[Field, Part]) -> None:
    for place, part in enumerate(container.parts):
        if isinstance(part, Container):
            _replace(part, new)
        elif isinstance(part, Field) and part in new:
            container.parts[place] = new[part]


def _has_fields(part: Part) -> bool:
    return any(map(_has_fields, part.parts)) if isinstance(part, Container) else type(part) is Field


def _has_any_key(value: Any, names: Mapping[str, object]) -> bool:
    """Whether it holds a dict with a name that gives a role."""
    if isinstance(value, Mapping):
        return any(
            name in names
            or (name in (*KEYS, "boxes") and not _is_plainly_other(item, name))
            or _has_any_key(item, names)
            for name, item in value.items()
        )
    return isinstance(value, (list, tuple)) and any(_has_any_key(v, names) for v in value)


def _is_plainly_other(value: Any, name: str) -> bool:
    """Inside a keyword such as `meta=`, "image" may be a file's name, and "mask" a text's."""
    if isinstance(value, (list, tuple)):
        is_row = name not in PIXEL_ROLES and bool(value) and isinstance(value[0], numbers.Real)
        is_row |= name == "polygons" and bool(value) and not isinstance(value[0], str)
        return bool(value) and not is_row and _is_plainly_other(value[0], name)
    kind = kind_of(value)
    if kind is None:
        return not isinstance(value, Mapping)
    return name in PIXEL_ROLES and kind != "pil" and len(value.shape) < 2


def _is_rows(values: Sequence[Any]) -> bool:
    """Whether this is one table of coordinates, rather than a list of tables."""
    first = values[0] if values else 0
    if isinstance(first, (list, tuple)):
        return len(first) > 0 and np.ndim(first[0]) == 0
    shape = tuple(getattr(first, "shape", ()))
    return first is not None and len(shape) < 2 and shape != (0,)  # or it is a table of no rows


def _holds_boxes(value: Any) -> bool:
    """Whether it is numbers of shape (..., 4 or more), or a list of such and of empty ones."""
    widths = list(table_widths(value))
    return all(width == 0 or width >= 4 for width in widths)


def table_widths(value: Any) -> Iterator[int]:
    """The last length of each table of numbers in it, and -1 for anything that is none."""
    if isinstance(value, (list, tuple)) and (not value or isinstance(value[0], numbers.Real)):
        yield len(value)
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from table_widths(item)
    elif (
        kind_of(value) not in (None, "pil")
        and len(value.shape)
        and host_dtype(value.dtype).kind in ("iufO" if len(value.shape) > 1 else "iuf")
    ):
        yield value.shape[-1]
    else:
        yield -1


def _join(part: Part) -> Any:
    if not isinstance(part, Container):
        return part.value
    return refilled(part.model, [_join(item) for item in part.parts])


def refilled(model: Any, values: list[Any]) -> Any:
    """A container like `model` that holds these values."""
    if isinstance(model, Mapping):
        entries = zip(model, values, strict=True)
        if type(model) is dict or not isinstance(model, dict):
            return dict(entries)
        rebuilt = copy.copy(model)  # keeps a defaultdict's factory, say
        rebuilt.update(entries)
        return rebuilt
    return model._make(values) if hasattr(model, "_make") else type(model)(values)
