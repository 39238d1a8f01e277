"""The work of `crop` and `flip`: one gather each."""

from collections.abc import Sequence
from typing import Any

from ..arrays import _lazy
from ..arrays._types import DType, Host, Order, host_dtype
from ..expr._symbols import Number
from ..ops._gather import AxisMap, GatherPass, gather_pass, unmoved
from ..ops._regions import covering
from ..support._arguments import check_extendable, exact_fill
from ._arguments import Axes, as_axes, as_modes, as_numbers, one_per_axis, spread_fill
from ._dispatch import Dispatcher

MAX_START = 2**59


def read_window(
    array: _lazy.Sliceable, start: Axes, size: Axes, axes: Axes | None, mode: str | Sequence[str]
) -> tuple[Host, Any]:
    """The part of a lazy array that a crop needs, and the crop's start in that."""
    spans, starts = {}, []
    for axis in _crop_maps(_lazy.describe(array)[0], start, size, axes, mode):
        span, shift = covering(axis.start, axis.start + axis.size - 1, axis.extent, axis.mode, True)
        spans[axis.source] = int(span[0]), int(span[1])
        starts.append(axis.start - shift)
    return _lazy.read(array, spans), starts


def _prepare_crop(
    shape: tuple[Number, ...],
    dtype: DType,
    order: Order,
    start: Axes,
    size: Axes,
    axes: Axes | None,
    mode: str | Sequence[str],
    fill: Any,
) -> GatherPass:
    moved = {axis.source: axis for axis in _crop_maps(shape, start, size, axes, mode)}
    value = None
    if "constant" in as_modes(mode, len(moved)):
        still = [axis for axis in range(len(shape)) if axis not in moved]
        value = spread_fill(exact_fill(fill, host_dtype(dtype)), shape, still)
    maps = [moved.get(axis) or unmoved(axis, length) for axis, length in enumerate(shape)]
    return gather_pass(maps, dtype, order=order, fill=value)


def _crop_maps(
    shape: Sequence[Number], start: Axes, size: Axes, axes: Axes | None, mode: str | Sequence[str]
) -> list[AxisMap]:
    """Those of the axes that are cropped, in the order of `axes`."""
    if axes is None:
        axes = range(max(len(as_numbers(start, "start")), len(as_numbers(size, "size"))))
    listed = as_axes(axes, len(shape))
    starts = one_per_axis(start, len(listed), "start")
    sizes = one_per_axis(size, len(listed), "size")
    if any(n < 0 for n in sizes) or any(n > MAX_START or n < -MAX_START for n in starts):
        raise ValueError(
            f"Got start={start} and size={size}, but a size must not be negative, and a start "
            "must lie between -2**59 and 2**59."
        )
    maps, rules = [], as_modes(mode, len(listed))
    for axis, at, count, rule in zip(listed, starts, sizes, rules, strict=True):
        if rule != "constant" and count:
            check_extendable(axis, shape[axis], rule)
        overhangs = at < 0 or at + count > shape[axis]
        maps.append(AxisMap(axis, count, 0, shape[axis], rule if overhangs else None, at, 1, True))
    return maps


def _prepare_flip(
    shape: tuple[Number, ...], dtype: DType, order: Order, axes: Axes | None
) -> GatherPass:
    flipped = as_axes(axes, len(shape))
    maps = [unmoved(axis, length) for axis, length in enumerate(shape)]
    return gather_pass(
        [m.mirrored() if m.source in flipped else m for m in maps], dtype, order=order
    )


CROPS = Dispatcher(_prepare_crop)
FLIPS = Dispatcher(_prepare_flip)
