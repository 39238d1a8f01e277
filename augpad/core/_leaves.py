"""Takes a call apart into the things that a transform moves, and puts the results back."""

import copy
import functools
import numbers
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..executors._coordinates import COORDINATE_ROLES
from ..expressions._symbols import Number
from ..support import _lazy, _pil
from ..support._arrays import Order, check_dense, host_dtype, is_array, is_tensor, memory_order
from ..support._imports import imported
from ..support._limits import check_inputs

PIXEL_ROLES = ("image", "mask", "masks", "flow")
KEYS = ("image", "mask", "masks", "bboxes", "keypoints")  # keywords and keys that give their role
ROLES = (*PIXEL_ROLES, *COORDINATE_ROLES)
TV_ROLES = {"Mask": "masks", "BoundingBoxes": "bboxes", "KeyPoints": "keypoints"}
_PASSIVE = "passive"  # in place of a role, inside a keyword that has none

Roles: TypeAlias = tuple[str | None, ...] | Mapping[str, str | None]  # by position, or by name
Call: TypeAlias = tuple[Any, ...] | dict[str, Any]  # positional inputs, or keywords
Nesting: TypeAlias = tuple[tuple[Sequence[Any], int], ...]  # lists and tuples, outermost first


def merged_roles(outer: Roles | None, own: Roles | None) -> Roles | None:
    """Names add to the names before them. Anything else replaces what was there."""
    if isinstance(outer, Mapping) and isinstance(own, Mapping):
        return {**outer, **own}
    return own or outer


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
    if isinstance(value, np.ndarray):
        return "array"
    if is_tensor(value):
        tv = imported("torchvision.tv_tensors")
        if tv is not None and isinstance(value, tv.TVTensor):
            for name in ("Image", "Video", *TV_ROLES):
                if isinstance(value, getattr(tv, name, ())):
                    return name
        return "tensor"
    if _pil.is_pil(value):
        return "pil"
    return "array" if is_array(value) or _lazy.is_lazy(value) else None


class Leaf:
    """One array, tensor or PIL image of a call, or one list of coordinates (of kind "list")."""

    __slots__ = ("declared", "dtype", "kind", "name", "nesting", "order", "role", "shape", "value")

    def __init__(
        self, value: Any, kind: str, role: str | None, nesting: Nesting = (), name: object = None
    ) -> None:
        self.value, self.kind, self.nesting = value, kind, nesting
        self.role = TV_ROLES.get(kind) or role or "image"
        self.declared = role is not None
        self.name = name  # of the nearest keyword or dict key
        self.describe()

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
            self.shape, self.dtype = (), np.dtype(object)
        else:
            check_dense(value)
            plain = value if kind == "tensor" else value.as_subclass(sys.modules["torch"].Tensor)
            self.shape, self.dtype = tuple(plain.shape), plain.dtype
            self.order = memory_order(plain)

    def with_shape(self, shape: Sequence[Number]) -> "Leaf":
        """A copy that has symbols for its lengths."""
        other = copy.copy(self)
        other.shape = tuple(shape)  # type: ignore[arg-type]
        return other

    def key(self, *context: object) -> object:
        """The same object for leaves that differ only in their lengths, and quick to look up."""
        mode = self.value.mode if self.kind == "pil" else None
        return _token(
            self.role, type(self.value), mode, self.dtype, len(self.shape), self.order, *context
        )

    def __str__(self) -> str:
        where = "" if self.name in (None, self.role) else f" under {self.name!r}"
        return f"{self.role} of shape {self.shape}{where}"


_token: Callable[..., object] = functools.lru_cache(1024)(lambda *facts: object())


class Kept:
    """A part of a call that passes through."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Container:
    def __init__(self, model: Any, parts: list["Part"]) -> None:
        self.model, self.parts = model, parts


Part: TypeAlias = Leaf | Kept | Container


class Unnamed(NamedTuple):
    """A keyword or dict entry that passes through, though `inputs` does not say that it should."""

    name: object
    value: Any
    is_keyword: bool


class Parts:
    """A call, taken apart. Replace the leaves' values, and `rebuild` gives the result."""

    def __init__(self, call: Call, roles: Roles | None) -> None:
        check_inputs(call)
        self.leaves: list[Leaf] = []
        self.unnamed: list[Unnamed] = []
        self._names = roles if isinstance(roles, Mapping) else {}
        if isinstance(call, dict):
            self.root = self._split_mapping(call, _PASSIVE, (), reads_keys=True)
        elif not isinstance(roles, tuple):
            self.root = Container(call, [self._split(value, None, (), None) for value in call])
        elif len(call) == 1 < len(roles) and isinstance(call[0], (tuple, list)):
            self.root = Container(call, [self._split_by_position(call[0], roles)])
        else:
            self.root = self._split_by_position(call, roles)

    def rebuild(self) -> Call:
        return _join(self.root)

    def load(self) -> bool:
        """Read the lazy arrays, for a stage that needs all of them. Say if there were any."""
        lazy = [leaf for leaf in self.leaves if leaf.kind == "array" and _lazy.is_lazy(leaf.value)]
        for leaf in lazy:
            leaf.value = _lazy.loaded(leaf.value)
            leaf.describe()
        return bool(lazy)

    def _split_by_position(self, values: Sequence[Any], roles: tuple[str | None, ...]) -> Container:
        if len(roles) != len(values):
            raise TypeError(
                f"inputs={roles} names {len(roles)} inputs, but the call has {len(values)}. Give "
                "one role for each, with None for an input that passes through."
            )
        pairs = zip(values, roles, strict=True)
        return Container(values, [self._split(v, r, (), None) if r else Kept(v) for v, r in pairs])

    def _split_mapping(
        self, values: Mapping[Any, Any], outer: str | None, nesting: Nesting, reads_keys: bool
    ) -> Container:
        parts: list[Part] = []
        for name, value in values.items():
            role = outer
            if name in self._names:
                role = self._names[name] or ""
            elif reads_keys and name in KEYS:
                role = name
            elif reads_keys and name == "boxes" and _holds_boxes(value):
                role = outer if outer in COORDINATE_ROLES else "bboxes"
            elif outer in (None, _PASSIVE):
                found = len(self.leaves)
                parts.append(self._split(value, outer, nesting, name))
                if len(self.leaves) == found:
                    self.unnamed.append(Unnamed(name, value, outer == _PASSIVE))
                continue
            parts.append(Kept(value) if role == "" else self._split(value, role, nesting, name))
        return Container(values, parts)

    def _split(self, value: Any, role: str | None, nesting: Nesting, name: object) -> Part:
        if role == _PASSIVE and not _has_any_key(value, self._names):
            return Kept(value)
        kind = kind_of(value)
        if isinstance(value, (list, tuple)):
            if role not in COORDINATE_ROLES or not _is_rows(value):
                items = enumerate(value)
                return Container(
                    value, [self._split(v, role, (*nesting, (value, i)), name) for i, v in items]
                )
            kind = "list"
        if kind is None and isinstance(value, Mapping):
            return self._split_mapping(value, role, nesting, role != _PASSIVE)
        if kind is None and role in COORDINATE_ROLES and value is not None:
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
        is_short = kind in ("array", "tensor") and len(value.shape) < 2
        if is_short and (role is None or (role == "masks" and tuple(value.shape) == (0,))):
            return Kept(value)
        self.leaves.append(Leaf(value, kind, role, nesting, name))
        return self.leaves[-1]


def _has_any_key(value: Any, names: Mapping[str, object]) -> bool:
    if names and isinstance(value, Mapping):
        return any(name in names or _has_any_key(item, names) for name, item in value.items())
    return (
        bool(names)
        and isinstance(value, (list, tuple))
        and any(_has_any_key(v, names) for v in value)
    )


def _is_rows(values: Sequence[Any]) -> bool:
    """Whether this is one table of coordinates, rather than a list of tables."""
    first = values[0] if values else 0
    if isinstance(first, (list, tuple)):
        return len(first) > 0 and np.ndim(first[0]) == 0
    return len(getattr(first, "shape", ())) < 2


def _holds_boxes(value: Any) -> bool:
    """Whether it is numbers of shape (..., 4 or more), or a list of such and of empty ones."""
    widths = list(table_widths(value))
    return any(widths) and all(width == 0 or width >= 4 for width in widths)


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


def reference(leaves: Sequence[Leaf]) -> Leaf | None:
    """The leaf that sizes and widths refer to: the first image, or else what knows its size."""
    for role in PIXEL_ROLES:
        for leaf in leaves:
            if leaf.role == role:
                return leaf
    for leaf in leaves:
        if leaf.kind in TV_ROLES:
            return leaf
    return None
