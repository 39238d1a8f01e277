"""Checks a transform's arguments at construction, and makes them plain and immutable."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn, SupportsIndex, TypeAlias

import numpy as np

from ..core._layout import SPATIAL
from ..core._leaves import ROLES, Roles
from ..executors._gather import INDEX_MODES
from ..ops._window import Outside
from ..support._arguments import as_int, as_ints, is_sequence

Size: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
Padding: TypeAlias = Size | Mapping[str, Size]
Inputs: TypeAlias = Sequence[str | None] | Mapping[str, str | None] | None
Swaps: TypeAlias = Iterable[Iterable[SupportsIndex]] | None

MAX_LENGTH = 2**48


class FixedDict(dict[Any, Any]):
    """An argument that is a dict. Programs are built from it, so it cannot change."""

    def _refuse(self, *arguments: object, **named: object) -> NoReturn:
        raise TypeError("A transform's arguments are fixed at construction. Make a new one.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _lengths(values: Any, name: str) -> tuple[int, ...]:
    lengths = as_ints(values, name)
    if any(abs(length) > MAX_LENGTH for length in lengths):
        raise ValueError(f"{name}={values} is too large: the limit is 2**48.")
    return lengths


def as_size(size: Any, name: str = "size", least: int = 1) -> int | tuple[int, ...]:
    lengths = _lengths(size, name)
    if not 1 <= len(lengths) <= 3 or min(lengths) < least:
        raise ValueError(
            f"{name}={size} must be one int or one per spatial axis, each {least} or more."
        )
    return lengths if len(lengths) > 1 else lengths[0]


def as_padding(padding: Any) -> int | tuple[int, ...] | dict[str, Any]:
    if not isinstance(padding, Mapping):
        widths = _lengths(padding, "padding")
        if len(widths) in (1, 2, 4):
            return widths if len(widths) > 1 else widths[0]
    elif all(axis in tuple(SPATIAL) for axis in padding):
        pairs = {axis: _lengths(value, "padding") for axis, value in padding.items()}
        if all(len(pair) in (1, 2) for pair in pairs.values()):
            return FixedDict(
                {axis: pair if len(pair) > 1 else pair[0] for axis, pair in pairs.items()}
            )
    raise ValueError(
        f"padding={padding} must be an int, (left_right, top_bottom), (left, top, right, bottom), "
        'or a dict by axis such as {"H": 4, "W": (2, 6)}.'
    )


def widths_of(padding: Any, axes: Iterable[str]) -> dict[str, tuple[int, int]]:
    """The (before, after) of `axes`, and of any other axis that a checked padding grows."""
    if padding is None or isinstance(padding, int):
        return dict.fromkeys(axes, (padding or 0, padding or 0))
    if isinstance(padding, tuple):
        left, top, right, bottom = padding if len(padding) == 4 else padding * 2
        padding = {"H": (top, bottom), "W": (left, right)}
    pairs = {axis: (n, n) if isinstance(n, int) else n for axis, n in padding.items()}
    return dict.fromkeys(axes, (0, 0)) | {axis: pair for axis, pair in pairs.items() if any(pair)}


def as_fill(fill: Any, name: str = "fill") -> Any:
    if isinstance(fill, Mapping) and name == "fill":
        if not all(isinstance(kind, type) or kind == "others" for kind in fill):
            raise ValueError(
                f'fill={fill} must have types or "others" as keys. For masks there is mask_fill.'
            )
        return FixedDict({kind: as_fill(value, "An entry of fill") for kind, value in fill.items()})
    plain = fill.tolist() if hasattr(fill, "tolist") else fill
    if is_sequence(plain):
        values = tuple([item.tolist() if hasattr(item, "tolist") else item for item in plain])
        if values and all(isinstance(value, numbers.Number) for value in values):
            return values
    elif plain is None or isinstance(plain, numbers.Number):
        return plain
    raise TypeError(f"{name} must be a number, or one per channel, but got {fill!r}.")


def as_outside(fill: Any, padding_mode: Any, mask_fill: Any) -> dict[str, Any]:
    """The three arguments of every transform that can pad."""
    if not isinstance(padding_mode, str) or padding_mode not in INDEX_MODES:
        raise ValueError(
            f"padding_mode={padding_mode!r} is not supported. Use one of: {', '.join(INDEX_MODES)}."
        )
    fills = {"fill": as_fill(fill), "mask_fill": as_fill(mask_fill, "mask_fill")}
    return {**fills, "padding_mode": str(padding_mode)}


def outside_of(transform: Any) -> Outside:
    return Outside(transform.padding_mode, transform.fill, transform.mask_fill)


def as_roles(inputs: Any) -> Roles | None:
    if inputs is None:
        return None
    if isinstance(inputs, Mapping):
        if not all(isinstance(k, str) and (v is None or v in ROLES) for k, v in inputs.items()):
            raise ValueError(
                f"inputs={inputs!r} must give each name a role: one of {', '.join(ROLES)}, or "
                "None for those that pass through."
            )
        return FixedDict(inputs)
    roles = (inputs,) if isinstance(inputs, str) else tuple(inputs)
    if not any(roles) or not all(role is None or role in ROLES for role in roles):
        raise ValueError(
            f"inputs={inputs!r} must give each position a role: one of {', '.join(ROLES)}, or "
            "None for those that pass through."
        )
    return roles


def as_flag(value: Any, name: str) -> bool:
    if not isinstance(value, (int, np.bool_)):
        raise TypeError(f"{name} must be True or False, but got {value!r}.")
    return bool(value)


def as_floats(values: Any, name: str) -> tuple[float, ...]:
    try:
        plain = as_fill(np.ravel(values.tolist()) if hasattr(values, "tolist") else values)
    except TypeError:
        raise TypeError(f"{name} must hold numbers, but got {values!r}.") from None
    listed = plain if isinstance(plain, tuple) else (plain,)
    if not all(isinstance(value, numbers.Real) and math.isfinite(value) for value in listed):
        raise ValueError(f"{name} must hold finite numbers, but got {values!r}.")
    return tuple([float(value) for value in listed])


def as_probability(p: Any) -> float:
    values = as_floats(p, "p")
    if len(values) > 1 or not 0 <= values[0] <= 1:
        raise ValueError(f"p is a probability, so it must be from 0 to 1, but got {p!r}.")
    return values[0]


def as_swaps(pairs: Any) -> tuple[tuple[int, int], ...] | None:
    if pairs is None:
        return None
    swaps = tuple([as_ints(pair, "swap_keypoints") for pair in pairs])
    joints = [as_int(joint, "swap_keypoints") for pair in swaps for joint in pair]
    if any(len(pair) != 2 for pair in swaps) or len({j for j in joints if j >= 0}) < len(joints):
        raise ValueError(
            f"swap_keypoints={pairs} must be (left, right) pairs of indices, with no joint twice."
        )
    return tuple([(pair[0], pair[1]) for pair in swaps])
