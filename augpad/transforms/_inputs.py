"""Takes a call apart into the things that a transform moves, and puts the results back."""

import copy
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..engine._arrays import check_dense, is_array, is_tensor, memory_order
from . import _pil

PIXEL_ROLES = ("image", "mask", "masks")
ROLES = (*PIXEL_ROLES, "bboxes", "keypoints")

Roles: TypeAlias = tuple[str | None, ...]
Call: TypeAlias = tuple[Any, ...] | dict[str, Any]  # positional inputs, or keywords
Nesting: TypeAlias = tuple[tuple[Sequence[Any], int], ...]  # lists and tuples, outermost first


def as_call(inputs: tuple[Any, ...], named: dict[str, Any]) -> Call:
    if inputs and named:
        raise TypeError(
            f"Got both positional inputs and the keywords {list(named)}. Use one form, such as "
            "t(image, mask) or t(image=image, mask=mask)."
        )
    return named or inputs


def as_result(call: Call) -> Any:
    return call[0] if isinstance(call, tuple) and len(call) == 1 else call


def tv_class(value: object) -> str | None:
    """The name of the `tv_tensors` class that the value belongs to, if any."""
    tv = sys.modules.get("torchvision.tv_tensors")
    if tv is not None and isinstance(value, tv.TVTensor):
        for name in ("Image", "Video", "Mask", "BoundingBoxes", "KeyPoints"):
            if isinstance(value, getattr(tv, name, ())):
                return name
    return None


_TV_ROLES = {"Mask": "masks", "BoundingBoxes": "bboxes", "KeyPoints": "keypoints"}


class Leaf:
    """One array, tensor or PIL image of a call, or one list of coordinates."""

    __slots__ = ("declared", "dtype", "kind", "nesting", "order", "role", "shape", "value")

    def __init__(self, value: Any, kind: str, role: str | None, nesting: Nesting) -> None:
        self.value = value
        self.kind = kind  # "array", "tensor", "pil", "list", or the name of a tv_tensors class
        self.role = _TV_ROLES.get(kind) or role or "image"
        self.declared = role is not None
        self.nesting = nesting
        self.describe()

    def describe(self) -> None:
        value, kind = self.value, self.kind
        self.order = None
        self.shape: tuple[int, ...]
        self.dtype: Any
        if kind == "array":
            self.shape, self.dtype = value.shape, value.dtype
        elif kind == "pil":
            self.shape, self.dtype = _pil.describe(value)
        elif kind == "list":
            self.shape, self.dtype = (), None
        else:
            check_dense(value)
            plain = value if kind == "tensor" else value.as_subclass(sys.modules["torch"].Tensor)
            self.shape, self.dtype, self.order = (
                tuple(plain.shape),
                plain.dtype,
                memory_order(plain),
            )

    def signature(self) -> tuple[Any, ...]:
        return self.role, type(self.value), self.shape, self.dtype, self.order

    def __str__(self) -> str:
        return f"{self.role} of shape {self.shape}"


def kind_of(value: object) -> str | None:
    if isinstance(value, np.ndarray):
        return "array"
    if is_tensor(value):
        return tv_class(value) or "tensor"
    if _pil.is_pil(value):
        return "pil"
    return "array" if is_array(value) else None


def take_apart(call: Call, roles: Roles | None) -> tuple[list[Leaf], Callable[[], Call]]:
    """Return the leaves, and a function that makes the same call of their values at that time."""
    leaves: list[Leaf] = []
    if isinstance(call, dict):
        parts = {
            name: _split(value, name, (), leaves) if name in ROLES else _Kept(value)
            for name, value in call.items()
        }
        return leaves, lambda: {name: _join(part) for name, part in parts.items()}
    wrapped = (
        roles is not None and len(call) == 1 < len(roles) and isinstance(call[0], (tuple, list))
    )
    values = call[0] if wrapped else call
    if roles is None:
        items = [_split(value, None, (), leaves) for value in values]
    elif len(roles) == len(values):
        items = [
            _split(value, role, (), leaves) if role else _Kept(value)
            for value, role in zip(values, roles, strict=True)
        ]
    else:
        raise TypeError(
            f"inputs={roles} names {len(roles)} inputs, but the call has {len(values)}."
        )
    if wrapped:
        return leaves, lambda: (_join(_Container(values, items)),)
    return leaves, lambda: tuple([_join(item) for item in items])


class _Kept:
    def __init__(self, value: Any) -> None:
        self.value = value


class _Container:
    def __init__(self, model: Any, items: list[Any]) -> None:
        self.model, self.items = model, items


def _split(value: Any, role: str | None, nesting: Nesting, leaves: list[Leaf]) -> Any:
    kind = kind_of(value)
    if isinstance(value, (list, tuple)):
        if role in ("bboxes", "keypoints") and _is_rows(value):
            kind = "list"
        else:
            items = [_split(v, role, (*nesting, (value, i)), leaves) for i, v in enumerate(value)]
            return _Container(value, items)
    if kind is None and isinstance(value, Mapping):
        items = [_split(v, k if k in ROLES else role, nesting, leaves) for k, v in value.items()]
        return _Container(value, items)
    if kind is None and role and value is not None:
        raise TypeError(
            f"Got a {type(value).__name__} as {role}, but expected an array, tensor or PIL image."
        )
    if kind is None or (role is None and kind in ("array", "tensor") and value.ndim < 2):
        return _Kept(value)
    leaves.append(Leaf(value, kind, role, nesting))
    return leaves[-1]


def _is_rows(values: Sequence[Any]) -> bool:
    """Whether this is one table of coordinates, rather than a list of tables."""
    first = values[0] if values else 0
    if isinstance(first, (list, tuple)):
        return len(first) > 0 and np.ndim(first[0]) == 0
    return getattr(first, "ndim", 0) < 2


def _join(part: Any) -> Any:
    if type(part) is not _Container:
        return part.value
    model, values = part.model, [_join(item) for item in part.items]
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
        if leaf.kind in _TV_ROLES:
            return leaf
    return None


def check_palettes(leaves: Sequence[Leaf]) -> None:
    images = [leaf for leaf in leaves if leaf.role == "image"]
    for leaf in images if len(images) > 1 else ():
        if leaf.kind == "pil" and not leaf.declared and leaf.value.mode in ("P", "PA"):
            raise TypeError(
                "Got a palette image beside another image, and it may be a mask. Say what it is, "
                'with inputs=("image", "mask") or inputs=("image", "image").'
            )


def has_size(value: Any, sizes: Sequence[int]) -> bool:
    """Whether a value that would pass through looks as if it belongs with an image of this size."""
    size = tuple(sizes)
    return any(
        shape is None or any(shape[i : i + len(size)] == size for i in range(len(shape)))
        for shape in _shapes(value)
    )


def _shapes(value: Any) -> Iterator[tuple[int, ...] | None]:
    if isinstance(value, (list, tuple, Mapping)):
        for item in value.values() if isinstance(value, Mapping) else value:
            if not isinstance(item, (int, float, str)):
                yield from _shapes(item)
    elif (kind := kind_of(value)) == "pil":
        yield _pil.describe(value)[0]
    elif kind in _TV_ROLES:
        yield None
    elif kind:
        yield tuple(value.shape)
