"""The work of `pad_stack`: finds a common shape, and crops each item to it."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..arrays._arrays import backend_of, device_of, namespace
from ..arrays._lazy import as_array
from ..arrays._types import Array, Host
from ..ops._pass import check_size
from ._arguments import Axes, as_axes, as_modes, one_per_axis
from ._windows import CROPS

_SMALL_ITEM = 16 << 10  # bytes


def stack_padded(
    arrays: Iterable[Any],
    mode: str | Sequence[str],
    fill: Any,
    multiple: Axes,
    axes: Axes | None,
    return_mask: bool,
) -> Any:
    items = list(arrays)
    backend = backend_of(items[0] if items else None)
    hosts = backend.as_hosts(items)
    items = hosts or [item if type(item) is np.ndarray else as_array(item) for item in items]
    listed, shape, ragged = _common_shape(items, axes, multiple)
    modes = dict(zip(listed, as_modes(mode, len(listed)), strict=True))
    # An axis on which nothing grows can carry a per-channel fill.
    growing = [axis for axis in listed if axes is not None or axis in ragged]
    window = (0, [shape[a] for a in growing]), (growing, [modes[a] for a in growing], fill)

    first, xp = items[0], namespace(items[0])
    if type(first) is np.ndarray:
        stacked = _stack_on_host(items, shape, window)
    else:
        stacked = backend_of(first).stack([CROPS.run(item, *window) for item in items])
    results = [stacked]
    if return_mask:
        real = xp.ones((), dtype=xp.bool, device=device_of(first))
        masks = [xp.broadcast_to(real, tuple(item.shape)) for item in items]
        results.append(stack_padded(masks, "constant", 0, multiple, axes, False))
    results = list(map(backend.from_host, results)) if hosts else results
    return tuple(results) if return_mask else results[0]


def _stack_on_host(items: list[Host], shape: list[int], window: tuple[Any, Any]) -> Host:
    first, (growing, modes, _) = items[0], window[1]
    check_size((len(items), *shape), first.dtype)
    stacked = np.empty((len(items), *shape), first.dtype)
    if growing == [0] and modes == ["constant"] and stacked.nbytes < len(items) * _SMALL_ITEM:
        # Short sequences: filling all and copying each over it costs less than a kernel for each.
        stacked[...] = CROPS.run(first[:0], *window)
        for row, item in zip(stacked, items, strict=True):
            row[: len(item)] = item
        return stacked
    for index, item in enumerate(items):
        CROPS.run(item, *window, stacked[index, ...])
    return stacked


def _common_shape(
    items: list[Array], axes: Axes | None, multiple: Axes
) -> tuple[tuple[int, ...], list[int], set[int]]:
    """The axes that may differ, the shape of a padded item, and the axes on which one grows."""
    if not items:
        raise ValueError("pad_stack needs at least one array.")
    first, shapes = items[0], [item.shape for item in items]
    facts = map(type, items), [item.dtype for item in items], map(len, shapes)
    for index, item in enumerate(items) if any(len(set(each)) > 1 for each in facts) else ():
        if (type(item), item.dtype, item.ndim) != (type(first), first.dtype, first.ndim):
            described = [f"{x.ndim}-D {x.dtype} {type(x).__name__}" for x in (item, first)]
            raise ValueError(
                f"Item {index} is a {described[0]}, but item 0 is a {described[1]}. "
                "Items must have one kind, rank and dtype."
            )
    listed = as_axes(axes, first.ndim)
    multiples = list(map(int, one_per_axis(multiple, len(listed), "multiple")))
    if any(step < 1 for step in multiples):
        raise ValueError(f"multiple must be at least 1, but got {multiple}.")
    if axes is None and first.ndim > 2 and max(multiples) > 1:
        raise ValueError(
            f"multiple={multiple} would round up every axis of these {first.ndim}-D items, "
            "channels too. Pass axes, such as axes=(0, 1) for HWC."
        )
    shape, ragged = [], set()
    for axis, lengths in enumerate(map(set, zip(*shapes, strict=True))):
        if axis not in listed and len(lengths) > 1:
            raise ValueError(
                f"Items differ on axis {axis}, with the lengths {sorted(lengths)}, but that axis "
                "is not in axes. Add it to axes, so that it is padded."
            )
        step = multiples[listed.index(axis)] if axis in listed else 1
        shape.append(-(-max(lengths) // step) * step)
        if min(lengths) < shape[-1]:
            ragged.add(axis)
    return listed, shape, ragged
