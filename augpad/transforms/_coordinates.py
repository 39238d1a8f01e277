"""Boxes and points go through a script as coordinates."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..engine._arrays import Array, constant, flipped, host_dtype, is_tensor, namespace, widest
from ..engine._execute import tensors
from ._inputs import Leaf
from ._layout import Frame
from ._script import Clip, Mirror, Op, Reframe, spelled

_COLUMN = {"W": 0, "H": 1}


def move_coordinates(
    leaf: Leaf, frame: Frame, ops: Sequence[Op], sizes: Mapping[str, int], choices: Array
) -> Any:
    """Return the leaf's value after `ops`, which leave the image with `sizes`."""
    value = leaf.value
    if leaf.kind == "list":
        return _move_list(value, leaf.role, frame, ops, choices)
    if leaf.kind == "array":
        return _move(value, leaf.role, frame, ops, choices)
    if leaf.kind == "pil":
        raise TypeError(f"Got a PIL image as {leaf.role}. Check the order of inputs=.")
    options = _options(leaf, frame)
    plain = value if leaf.kind == "tensor" else value.as_subclass(sys.modules["torch"].Tensor)
    host = None if is_tensor(choices) else tensors().as_host(plain)
    moved = _move(plain if host is None else host, leaf.role, frame, ops, choices, **options)
    moved = moved if host is None else tensors().from_array(moved)
    if leaf.kind == "tensor":
        return moved
    canvas = sizes["H"], sizes["W"]
    return sys.modules["torchvision.tv_tensors"].wrap(moved, like=value, canvas_size=canvas)


def _options(leaf: Leaf, frame: Frame) -> dict[str, Any]:
    """What a `tv_tensors` class says about its coordinates."""
    if leaf.kind == "tensor":
        return {}
    if leaf.kind not in ("BoundingBoxes", "KeyPoints"):
        raise TypeError(f"Got a tv_tensors.{leaf.kind} as {leaf.role}. Check the order of inputs=.")
    value = leaf.value
    if tuple(value.canvas_size) != (frame.sizes.get("H"), frame.sizes.get("W")):
        raise ValueError(
            f"The {leaf.kind} have canvas_size={tuple(value.canvas_size)}, but the image is "
            f"{spelled(frame.sizes)}. They must be equal."
        )
    if leaf.kind == "KeyPoints":
        return {}
    if value.format.name not in ("XYXY", "XYWH", "CXCYWH"):
        raise ValueError(
            f"Rotated boxes ({value.format.name}) are not supported. Pass corners as KeyPoints."
        )
    return {"form": value.format.name, "clips": getattr(value, "clamping_mode", "") is not None}


def _move_list(rows: Any, role: str, frame: Frame, ops: Sequence[Op], choices: Array) -> Any:
    if len(rows) == 0:
        return type(rows)()
    # As objects, each number keeps its type and extra columns may hold labels.
    array = _move(np.array(rows, object), role, frame, ops, choices)
    row_type = tuple if array.ndim == 2 and isinstance(rows[0], tuple) else None
    return type(rows)(map(row_type, array.tolist()) if row_type else array.tolist())


def _move(
    array: Array,
    role: str,
    frame: Frame,
    ops: Sequence[Op],
    choices: Array,
    form: str = "XYXY",
    clips: bool = True,
) -> Array:
    xp, are_boxes = namespace(array), role == "bboxes"
    width, batched = 4 if are_boxes else 2, frame.samples is not None
    if 0 in array.shape and array.ndim < 2:
        return xp.asarray(array, copy=True)
    _check(array, role, width, frame, ops)
    wide = xp.astype(array, _working_dtype(array, form), copy=False)
    # Per axis, a point's one coordinate or a box's two edges.
    along = {axis: wide[..., column:width:2] for axis, column in _COLUMN.items()}
    along = {axis: _to_edges(pair, form) for axis, pair in along.items()}
    rest = wide[..., width:]

    def choice(slot: int) -> Any:
        if slot < 0:
            return 0
        if not (batched or is_tensor(choices)):
            return int(choices[0, slot])
        column = choices[:, slot].reshape((-1,) + (1,) * (array.ndim - 1))
        return (
            column.to(array.device, non_blocking=column.is_cpu)
            if is_tensor(column)
            else constant(column, array)
        )

    for op in ops:
        if isinstance(op, Reframe) and op.axis in along:
            start = op.offset + op.scale * choice(op.slot)
            along[op.axis] = along[op.axis] - (
                start if type(start) is int else xp.astype(start, wide.dtype)
            )
        elif isinstance(op, Mirror) and op.axis in along:
            on, values = choice(op.slot), along[op.axis]
            if type(on) is int and not on and not op.swaps:
                continue
            mirrored = op.length - flipped(values, -1) if are_boxes else op.length - 1 - values
            along[op.axis] = _where(on, mirrored, values)
            if op.swaps and not are_boxes and 0 not in array.shape:
                joints = constant(_swapped(op.swaps, array.shape), array)
                along["W"], along["H"], rest = (
                    _where(on, xp.take(part, joints, axis=-2), part)
                    for part in (along["W"], along["H"], rest)
                )
        elif isinstance(op, Clip) and are_boxes and clips:
            along = {axis: _clip(pair, op.sizes[axis]) for axis, pair in along.items()}

    xs, ys = _from_edges(along["W"], form), _from_edges(along["H"], form)
    columns = [xs[..., :1], ys[..., :1], xs[..., 1:], ys[..., 1:], rest]
    return _narrowed(xp.concat(columns, axis=-1), array, role)


def _check(array: Array, role: str, width: int, frame: Frame, ops: Sequence[Op]) -> None:
    shape = tuple(array.shape)
    if not shape or shape[-1] < width or not {"H", "W"} <= frame.sizes.keys():
        raise ValueError(
            f"{role} need {width} or more columns, and an image with axes H and W, but got shape "
            f"{shape} and layout {frame.layout}."
        )
    if frame.samples is not None and (len(shape) < 3 or shape[0] != frame.samples):
        raise ValueError(
            f"Got {role} of shape {shape} for a batch of {frame.samples}. Give a list with one "
            "array per sample, or one array with the samples first."
        )
    if shape[-1] > width and any(
        isinstance(op, (Reframe, Mirror)) and op.axis == "D" for op in ops
    ):
        raise ValueError(
            f"The transform moves axis D, but {role} hold x and y only, so a depth in their extra "
            "columns would be left behind. Pass those columns separately."
        )


def _working_dtype(array: Array, form: str) -> Any:
    dtype = host_dtype(array.dtype)
    if dtype.kind not in "iufO":
        raise TypeError(f"Coordinates must be real numbers, but got dtype {array.dtype}.")
    if dtype.kind in "iu":
        dtype = np.dtype(np.float64 if form == "CXCYWH" else np.int64)
    return widest(namespace(array), np.promote_types(dtype, "f4") if dtype.kind == "f" else dtype)


def _narrowed(moved: Array, model: Array, role: str) -> Array:
    xp, dtype = namespace(model), host_dtype(model.dtype)
    result = xp.astype(moved, model.dtype, copy=False)
    is_narrow = dtype.kind == "u" or (dtype.kind == "i" and dtype.itemsize < 4)
    if is_narrow and xp.any(
        (moved < np.iinfo(dtype).min) | (moved > min(np.iinfo(dtype).max, 2**62))
    ):
        raise ValueError(f"The moved {role} do not fit dtype {dtype}. Use int64 or a float dtype.")
    return result


def _to_edges(pair: Array, form: str) -> Array:
    if form == "XYXY":
        return pair
    low = pair[..., :1] - pair[..., 1:] / 2 if form == "CXCYWH" else pair[..., :1]
    return namespace(pair).concat([low, low + pair[..., 1:]], axis=-1)


def _from_edges(edges: Array, form: str) -> Array:
    if form == "XYXY":
        return edges
    low, high = edges[..., :1], edges[..., 1:]
    anchor = (low + high) / 2 if form == "CXCYWH" else low
    return namespace(edges).concat([anchor, high - low], axis=-1)


def _clip(values: Array, size: int) -> Array:
    if isinstance(values, np.ndarray):  # np.clip takes longer than the rest of a step
        return np.minimum(np.maximum(values, 0), size)
    return namespace(values).clip(values, 0, size)


def _where(on: Any, chosen: Array, otherwise: Array) -> Array:
    if type(on) is int:
        return chosen if on else otherwise
    return namespace(chosen).where(on != 0, chosen, otherwise)


def _swapped(swaps: Sequence[tuple[int, int]], shape: Sequence[int]) -> Array:
    joints = np.arange(shape[-2] if len(shape) > 1 else 0)
    if max(map(max, swaps)) >= len(joints):
        raise ValueError(
            f"swap_keypoints names joint {max(map(max, swaps))}, but keypoints of shape "
            f"{tuple(shape)} have {len(joints)}. Their shape must be (..., joints, 2 or more)."
        )
    for left, right in swaps:
        joints[left], joints[right] = right, left
    return joints
