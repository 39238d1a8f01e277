"""`pad`: turns `numpy.pad`'s arguments into a gather, or into computed borders."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arrays._arrays import namespace
from ..arrays._types import Array, ArrayT, DType, Host, Order, host_dtype
from ..expr._symbols import Number
from ..expr._values import Values
from ..ops._gather import INDEX_MODES, AxisMap, gather_pass, unmoved
from ..support._arguments import check_extendable, exact_fill
from ._arguments import Axes, PadWidth, Sides, as_axes, as_modes, as_pairs, as_widths, spread_fill
from ._computed import STATISTICS, Border, ComputedPad
from ._dispatch import Dispatcher, Work, perform

Mode = str | Sequence[str] | Callable[..., object]

_KEYWORD_OF = {
    "constant": "constant_values",
    "edge": None,
    "reflect": "reflect_type",
    "symmetric": "reflect_type",
    "wrap": None,
    "linear_ramp": "end_values",
    **dict.fromkeys(STATISTICS, "stat_length"),
    "empty": None,
}


@overload
def pad(
    array: ArrayT,
    pad_width: PadWidth,
    mode: Mode = ...,
    *,
    axes: Axes | None = ...,
    fill: Any = ...,
    out: ArrayT | None = ...,
    **kwargs: Any,
) -> ArrayT: ...
@overload
def pad(
    array: ArrayLike,
    pad_width: PadWidth,
    mode: Mode = ...,
    *,
    axes: Axes | None = ...,
    fill: Any = ...,
    out: NDArray[Any] | None = ...,
    **kwargs: Any,
) -> NDArray[Any]: ...
def pad(
    array: Any,
    pad_width: PadWidth,
    mode: Mode = "constant",
    *,
    axes: Axes | None = None,
    fill: Any = None,
    out: Any = None,
    **kwargs: Any,
) -> Any:
    """Pad an array or tensor, with the arguments and results of `numpy.pad`, and a few more.

    Args:
        array: An array or tensor, of any rank, dtype and strides.
        pad_width: One width for all sides, one `(before, after)` pair for all axes, or a pair for
            each axis. Or a dict of these by axis.
        mode: Any mode of `numpy.pad`, such as `"constant"`, `"edge"` or `"reflect"`. Or a list with
            one mode per axis, or a function as in NumPy.
        axes: The axes to pad, by default all. Arguments that have a value per axis follow this
            order.
        fill: The constant: a number, or values that broadcast against the axes that do not grow,
            such as a colour. Unlike `constant_values`, it is refused if the dtype cannot hold it.
        out: An array of the result's shape and dtype, which receives the result and is returned.
        **kwargs: NumPy's `constant_values`, `end_values`, `reflect_type` and `stat_length`.

    >>> import numpy as np, augpad
    >>> augpad.pad([1, 2, 3], (1, 4), "reflect")
    array([2, 1, 2, 3, 2, 1, 2, 3])
    >>> image = np.zeros((32, 32, 3), np.uint8)
    >>> augpad.pad(image, 4, axes=(0, 1), fill=(255, 128, 0))[0, 0]
    array([255, 128,   0], dtype=uint8)
    """
    return _PADS.run(array, (pad_width,), (mode, axes, fill, kwargs), out)


def _prepare_pad(
    shape: tuple[Number, ...],
    array_dtype: DType,
    order: Order,
    pad_width: PadWidth,
    mode: Mode,
    axes: Axes | None,
    fill: Any,
    kwargs: dict[str, Any],
) -> Work:
    dtype = host_dtype(array_dtype)
    listed, widths = as_widths(pad_width, axes, len(shape))
    if callable(mode):
        if fill is not None:
            raise ValueError("fill is for mode 'constant', but the mode is a function.")
        zeros = _prepare_pad(
            shape, array_dtype, order, list(map(_plain, widths)), "constant", None, None, {}
        )
        return _CallbackPad(
            zeros, mode, {axis: _plain(widths[axis]) for axis in sorted(listed)}, kwargs
        )

    modes = modes_by_axis(mode, pad_width, listed, len(shape), _KEYWORD_OF)
    _check_keywords({mode} if isinstance(mode, str) else set(modes.values()), fill, kwargs)
    growing = [axis for axis, pair in enumerate(widths) if pair != (0, 0)]
    for axis in growing:
        check_extendable(axis, shape[axis], modes[axis])
    padded = grown_shape(shape, widths)

    options: dict[str | None, Mapping[int, Sides]] = {}
    if "constant" in modes.values() and fill is None:
        options["constant_values"] = _constants(kwargs.get("constant_values", 0), listed, dtype)
    elif fill is not None:
        still = [axis for axis in range(len(shape)) if axis not in growing]
        unlisted = [axis for axis in still if axis not in listed]
        value = spread_fill(exact_fill(fill, dtype), padded, still, unlisted)
        options["constant_values"] = dict.fromkeys(listed, (value, value))
    if "linear_ramp" in modes.values():
        ends = as_pairs(kwargs.get("end_values", 0), len(listed), "end_values")
        options["end_values"] = dict(zip(listed, ends, strict=True))
    if kwargs.get("stat_length") is not None and 0 not in shape:
        options["stat_length"] = _stat_lengths(kwargs["stat_length"], listed, modes)

    odd = kwargs.get("reflect_type") == "odd"
    borders = []
    for axis in growing:
        name, keyword = modes[axis], _KEYWORD_OF[modes[axis]]
        if odd and keyword == "reflect_type":
            name = f"odd {name}"
        sides = options[keyword][axis] if keyword in options else (None, None)
        borders.append(Border(axis, (0, 0), name, sides))

    fills = [side for border in borders if border.mode == "constant" for side in border.options]
    # Objects are copied with their reference counts, which NumPy does fastest in place.
    if dtype.hasobject or not _one_gather_serves(borders, fills):
        return ComputedPad(
            padded, order, [b._replace(widths=_plain(widths[b.axis])) for b in borders]
        )
    one_fill = fills[0].reshape(fills[0].shape or (1,) * len(shape)) if fills else None
    return gather_pass(padding_maps(shape, widths, modes), array_dtype, order=order, fill=one_fill)


_PADS = Dispatcher(_prepare_pad)


def _plain(widths: tuple[Number, Number]) -> tuple[int, int]:
    return int(widths[0]), int(widths[1])


def _one_gather_serves(borders: list[Border], fills: list[Host]) -> bool:
    return all(border.mode in INDEX_MODES for border in borders) and all(
        value is fills[0] or value.tobytes() == fills[0].tobytes() for value in fills
    )


def grown_shape(
    shape: Sequence[Number], widths: Sequence[tuple[Number, Number]]
) -> tuple[Number, ...]:
    return tuple([n + before + after for n, (before, after) in zip(shape, widths, strict=True)])


def padding_maps(
    shape: Sequence[Number], widths: Sequence[tuple[Number, Number]], modes: Mapping[int, str]
) -> tuple[AxisMap, ...]:
    return tuple(
        [
            AxisMap(axis, n, 0, n, modes[axis]).shifted(-before, before + n + after)
            if before or after
            else unmoved(axis, n)
            for axis, (n, (before, after)) in enumerate(zip(shape, widths, strict=True))
        ]
    )


def modes_by_axis(
    mode: Any, pad_width: PadWidth, listed: tuple[int, ...], ndim: int, allowed: Any
) -> dict[int, str]:
    if isinstance(pad_width, Mapping) and np.ndim(mode) == 1 and len(mode) == len(pad_width):
        listed = as_axes(list(pad_width), ndim)
    return dict(zip(listed, as_modes(mode, len(listed), allowed), strict=True))


def check_mode(mode: Mode, fill: Any, kwargs: dict[str, Any]) -> None:
    """The checks that need no array."""
    if not callable(mode):
        modes = as_modes(mode, len(mode) if np.ndim(mode) else 1, _KEYWORD_OF)
        _check_keywords(set(modes), fill, kwargs)


def _check_keywords(modes: set[str], fill: Any, kwargs: dict[str, Any]) -> None:
    if fill is None and not kwargs:
        return
    allowed = {_KEYWORD_OF[mode] for mode in modes} | ({"fill"} if "constant" in modes else set())
    given = [*kwargs, *([] if fill is None else ["fill"])]
    if unsupported := [name for name in given if name not in allowed]:
        takes = ", ".join(sorted(filter(None, allowed))) or "none"
        raise ValueError(
            f"unsupported keyword arguments for mode {' and '.join(map(repr, sorted(modes)))}: "
            f"{', '.join(unsupported)}. It takes {takes}."
        )
    if "fill" in given and "constant_values" in given:
        raise ValueError("Got both fill and constant_values. Give one of them.")


def _constants(values: Any, listed: tuple[int, ...], dtype: np.dtype[Any]) -> dict[int, Sides]:
    """Each side's constant, cast as an assignment to the array casts it."""

    def cast(value: Any) -> Host:
        cell = np.zeros(1, dtype)
        cell[:] = value
        return cell.reshape(())

    if type(values) is int and values == 0 and dtype.kind in "biufc":
        return dict.fromkeys(listed, (np.zeros((), dtype),) * 2)
    pairs = as_pairs(values, len(listed), "constant_values")
    return {axis: (cast(a), cast(b)) for axis, (a, b) in zip(listed, pairs, strict=True)}


def _stat_lengths(values: Any, listed: tuple[int, ...], modes: dict[int, str]) -> dict[int, Sides]:
    pairs = as_pairs(np.round(values).astype(np.intp), len(listed), "stat_length")
    for axis, pair in zip(listed, pairs, strict=True):
        if min(pair) < 0:
            raise ValueError(f"stat_length={values!r} has a negative length.")
        if 0 in pair and modes.get(axis) in ("maximum", "minimum"):
            raise ValueError(
                f"stat_length of 0 yields no value for padding with the {modes[axis]}."
            )
    return {axis: (int(a), int(b)) for axis, (a, b) in zip(listed, pairs, strict=True)}


class _CallbackPad(NamedTuple):
    """Pads with zeros, then lets a function rewrite each line along each axis."""

    zeros: Work
    function: Callable[..., object]
    widths: dict[int, tuple[int, int]]
    kwargs: dict[str, Any]

    @property
    def shape(self) -> tuple[Number, ...]:
        return self.zeros.shape

    def run(self, array: Array, values: Values, out: Array) -> Array:
        padded = perform(self.zeros, array, values)
        for axis, pair in self.widths.items():
            lines = namespace(padded).moveaxis(padded, axis, -1)
            for index in np.ndindex(tuple(lines.shape[:-1])):
                self.function(lines[(*index, ...)], pair, axis, self.kwargs)
        return padded
