"""Checks the pad functions' arguments, and expands them to one value per axis."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..arrays._types import Host
from ..expr._symbols import Expr, Number
from ..ops._gather import INDEX_MODES
from ..support._arguments import as_int, as_ints, is_sequence

Axes: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
PadWidth: TypeAlias = ArrayLike | Mapping[int, int | Sequence[int]]
Sides: TypeAlias = tuple[Any, Any]


def as_numbers(values: Any, name: str) -> tuple[Number, ...]:
    """One integer or several, each of which may be a symbol."""
    if not is_sequence(values):
        return (values,) if isinstance(values, Expr) else as_ints(values, name)
    return tuple([n if isinstance(n, Expr) else as_int(n, f"Each entry of {name}") for n in values])


def one_per_axis(values: Any, count: int, name: str) -> tuple[Number, ...]:
    numbers = as_numbers(values, name)
    if len(numbers) not in (1, count):
        raise ValueError(f"Got {name}={values} for {count} axes. Give one value, or one per axis.")
    return numbers * count if len(numbers) == 1 else numbers


def as_axes(axes: Axes | None, ndim: int) -> tuple[int, ...]:
    if axes is None:
        return tuple(range(ndim))
    given = as_ints(axes, "axes")
    for axis in given:
        if not -ndim <= axis < ndim:
            raise np.exceptions.AxisError(axis, ndim)
    result = tuple([axis % ndim for axis in given])
    if len(set(result)) < len(result):
        raise ValueError(f"axes={given} names an axis twice.")
    return result


def as_pairs(values: Any, count: int, name: str) -> list[Sides]:
    """Broadcast to `count` (before, after) pairs by `numpy.pad`'s rules.

    One or two values stay NumPy scalars and more become Python's, as they do there. The two kinds
    cast and promote differently, so equal results depend on it.
    """
    try:
        array = np.asarray(values)
        if array.ndim < 3 and array.size in (1, 2) and array.shape != (2, 1):
            flat = array.ravel()
            return [(flat[0], flat[-1])] * count
        table = array if array.shape == (count, 2) else np.broadcast_to(array, (count, 2))
    except ValueError:
        raise ValueError(
            f"{name}={values!r} does not fit {count} axes. Give one value, one (before, after) "
            f"pair, or {count} pairs."
        ) from None
    return [(before, after) for before, after in table.tolist()]


def as_widths(
    pad_width: PadWidth, axes: Axes | None, ndim: int
) -> tuple[tuple[int, ...], list[tuple[Number, Number]]]:
    """Return the axes that per-axis arguments follow, and a pair of widths for every axis."""
    listed = as_axes(axes, ndim)
    widths: list[tuple[Number, Number]] = [(0, 0)] * ndim
    if type(pad_width) in (int, Expr):
        pairs: Iterable[tuple[int, Sides]] = [(axis, (pad_width, pad_width)) for axis in listed]
    elif isinstance(pad_width, Mapping):
        if axes is not None:
            raise ValueError("A dict of widths names its own axes, so leave `axes` out.")
        pairs = [(as_axes(k, ndim)[0], _width_pairs(v, 1)[0]) for k, v in pad_width.items()]
    else:
        pairs = zip(listed, _width_pairs(pad_width, len(listed)), strict=True)
    for axis, (before, after) in pairs:
        if before < 0 or after < 0:
            raise ValueError(
                f"pad_width={pad_width!r} has a negative width. To remove elements, use crop."
            )
        widths[axis] = (before, after) if isinstance(before, Expr) else (int(before), int(after))
    return listed, widths


def _width_pairs(pad_width: Any, count: int) -> list[Sides]:
    if count == 0 and np.size(pad_width) == 0:
        return []
    pairs = as_pairs(pad_width, count, "pad_width")
    for pair in pairs or as_pairs(np.ravel(pad_width)[0], 1, "pad_width"):
        for width in pair:
            if type(width) is not int and not isinstance(width, (np.integer, Expr)):
                raise TypeError(f"pad_width must hold integers, but got {pad_width!r}.")
    return pairs


def as_modes(mode: Any, count: int, allowed: Iterable[str] = INDEX_MODES) -> list[str]:
    """One mode, or one per axis."""
    several = is_sequence(mode) or isinstance(mode, np.ndarray)
    if several and len(mode) != count:
        raise ValueError(f"Got {len(mode)} modes for {count} axes. Give one, or one per axis.")
    for name in mode if several else [mode]:
        if not isinstance(name, str) or name not in allowed:
            raise ValueError(f"mode {name!r} is not supported. Use one of: {', '.join(allowed)}.")
    return list(mode) if several else [mode] * count


def spread_fill(fill: Host, shape: Sequence[Number], *candidates: Sequence[int]) -> Host:
    """Give a fill the output's rank, lining it up with the first list of still axes that fits."""
    if fill.size == 1:
        return fill.reshape((1,) * len(shape))
    for still in candidates:
        if fill.ndim <= len(still):
            lengths = dict(zip(still[len(still) - fill.ndim :], fill.shape, strict=True))
            if all(length in (1, shape[axis]) for axis, length in lengths.items()):
                return fill.reshape([lengths.get(axis, 1) for axis in range(len(shape))])
    # A fill such as (3, 1, 1) for CHW may also spell out the axes that grow.
    full = (1,) * (len(shape) - fill.ndim) + fill.shape
    if len(full) == len(shape) and all(
        length == 1 or (axis in candidates[0] and length == shape[axis])
        for axis, length in enumerate(full)
    ):
        return fill.reshape(full)
    raise ValueError(
        f"A fill of shape {fill.shape} does not broadcast against the axes that do not grow, "
        f"of shape {tuple(shape[axis] for axis in candidates[0])}."
    )
