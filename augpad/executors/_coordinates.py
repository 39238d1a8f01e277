"""The pass for boxes and points, which go through a pipeline as coordinates."""

import dataclasses
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..expressions._symbols import Number, real
from ..expressions._values import Values
from ..support._arrays import (
    Array,
    constant,
    dtype_name,
    flipped,
    host_dtype,
    is_tensor,
    namespace,
    require,
    widest,
)
from ._execute import tensors
from ._moves import Affine, Clip, Flip, Move, Scale, Shift, Swap
from ._pass import NativeForm, Pass, has_kernel_type
from ._portable import Indexing

# In the order of `Format` in csrc/passes/coordinates.cpp.
BOX_ROLES = ("bboxes", "xywh", "cxcywh", "yolo")
COORDINATE_ROLES = (*BOX_ROLES, "keypoints", "coco_keypoints")
_TV_FORMATS = {"XYXY": "bboxes", "XYWH": "xywh", "CXCYWH": "cxcywh"}
_COLUMN = {"W": 0, "H": 1}
_MOVE_TYPES = (Shift, Flip, Swap, Scale, Affine, Clip)
_ID_TOO_LARGE = (
    "A table of coordinates holds an integer past 2**53, which would change as the table becomes "
    "float64. Pass such ids beside the table, and not in a column."
)


def gives_reals(role: str, moves: Sequence[Move]) -> bool:
    """Whether whole numbers may not stay whole."""
    return role in ("cxcywh", "yolo") or any(
        isinstance(move, Scale) or (isinstance(move, Affine) and not move.is_whole)
        for move in moves
    )


def real_dtype(role: str, dtype: object, columns: Number) -> np.dtype[Any]:
    """What integer coordinates become under a scale. float32 would round an id in a column."""
    width = 4 if role in BOX_ROLES else 2
    may_hold_ids = host_dtype(dtype).itemsize >= 4 and role != "coco_keypoints" and columns > width
    return np.dtype(np.float64 if may_hold_ids else np.float32)


def tv_box_role(boxes: Any) -> str:
    """The role that names the format of torchvision's `BoundingBoxes`."""
    name = boxes.format.name
    if name not in _TV_FORMATS:
        raise ValueError(f"Rotated boxes ({name}) are not supported. Pass corners as KeyPoints.")
    return _TV_FORMATS[name]


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class CoordinatePass(Pass):
    role: str
    kind: str  # "array", "tensor", "list", or the name of a tv_tensors class
    moves: Sequence[Move]
    before: Mapping[str, Number]  # the image's sizes
    after: Mapping[str, Number]
    samples: Number | None
    measures: bool = False  # each clip multiplies a box's fifth column by the share that it keeps

    def check(self, shape: Sequence[Number], values: Values | None = None) -> None:
        """With `values` for a plain shape, and without for the symbols of the call at hand."""
        role, number = self.role, values or (lambda number: number)
        width = 4 if role in BOX_ROLES else 3 if role == "coco_keypoints" else 2
        if not shape or shape[-1] < width or not {"H", "W"} <= self.before.keys():
            raise ValueError(
                f"{role} need {width} or more columns, and an image with axes H and W, but got "
                f"shape {shape} and axes {''.join(self.before)}."
            )
        if role == "coco_keypoints":
            if shape[-1] % 3:
                raise ValueError(f"coco_keypoints are triples x, y, visibility, not shape {shape}.")
            if shape[-1] > 3:
                shape = (*shape[:-1], shape[-1] // 3, 3)
        if self.samples is not None and (len(shape) < 3 or shape[0] != number(self.samples)):
            raise ValueError(
                f"Got {role} of shape {shape} for a batch of {number(self.samples)}. Give a list "
                "with one array per sample, or one array with the samples first."
            )
        moves_depth = any(getattr(move, "axis", "") == "D" for move in self.moves)
        if moves_depth and shape[-1] > width + self.measures:
            raise ValueError(
                f"The transform moves axis D, but {role} hold x and y only, so a depth in their "
                "extra columns would be left behind. Pass those columns separately."
            )
        last = max([max(map(max, move.pairs)) for move in self._swaps()], default=-1)
        if last >= 0 and 0 not in shape and (len(shape) < 2 or last >= shape[-2]):
            raise ValueError(
                f"swap_keypoints names joint {last}, but {role} of shape {shape} have "
                f"{shape[-2] if len(shape) > 1 else 0}. Their shape must be (..., joints, columns)."
            )

    def _swaps(self) -> list[Swap]:
        return [m for m in self.moves if isinstance(m, Swap) and self.role not in BOX_ROLES]

    def native_form(self) -> NativeForm | None:
        is_common = dtype_name(self.source_dtype) in ("float32", "float64", "int32", "int64")
        if self.batched != (self.samples is not None):
            return None  # an empty row beside a batch
        if self.kind not in ("array", "tensor") or not (
            is_common and has_kernel_type(self.source_dtype)
        ):
            return None
        parameters = [sizes.get(axis, 0) for sizes in (self.before, self.after) for axis in "WH"]
        integers = [COORDINATE_ROLES.index(self.role), gives_reals(self.role, self.moves)]
        integers.append(self.measures)
        for move in self.moves:
            if getattr(move, "axis", "") == "D" or (type(move) is Swap and self.role in BOX_ROLES):
                continue
            integers.append(_MOVE_TYPES.index(type(move)))
            if isinstance(move, Swap):
                integers += len(move.pairs), *[joint for pair in move.pairs for joint in pair]
                parameters.append(move.when)
            elif isinstance(move, Affine):
                parameters += map(real, move.matrix)
            elif isinstance(move, Clip):
                parameters += move.sizes.get("W", 0), move.sizes.get("H", 0), move.when
            else:
                integers.append(_COLUMN[move.axis])
                parameters += move[1:]
        return NativeForm("coordinates", parameters, list(map(int, integers)))

    def run(self, array: Array, values: Values) -> Array:
        if self.kind == "list":
            return self._run_on_rows(array, values)
        if not is_tensor(array):
            return self._move(array, values, self.role)
        role, clips = self._tv_options(array, values)
        plain = array.as_subclass(sys.modules["torch"].Tensor) if self.kind != "tensor" else array
        host = tensors().as_host(plain) if values.are_on_host else None
        moved = self._move(plain if host is None else host, values, role, clips)
        moved = moved if host is None else tensors().from_array(moved)
        if self.kind == "tensor":
            return moved
        canvas = tuple(int(np.max(values(self.after[axis]))) for axis in "HW")
        wrap = sys.modules["torchvision.tv_tensors"].wrap
        return wrap(moved.contiguous(), like=array, canvas_size=canvas)

    def _tv_options(self, value: Any, values: Values) -> tuple[str, bool]:
        """What a `tv_tensors` class says about its coordinates: their role, and whether to clip."""
        if self.kind == "tensor":
            return self.role, True
        sizes = tuple([values(self.before.get(axis, -1)) for axis in "HW"])
        if tuple(value.canvas_size) != sizes:
            raise ValueError(
                f"The {self.kind} have canvas_size={tuple(value.canvas_size)}, but the image is "
                f"{sizes[0]}x{sizes[1]}. They must be equal."
            )
        if self.kind == "KeyPoints":
            return self.role, True
        return tv_box_role(value), getattr(value, "clamping_mode", "") is not None

    def _run_on_rows(self, rows: Any, values: Values) -> Any:
        if len(rows) == 0:
            return type(rows)()
        # As objects, each number keeps its type and extra columns may hold labels.
        table = np.array(rows, object)
        if table.size and isinstance(table.flat[0], str):
            raise TypeError(f"Coordinates must be numbers, but {self.role} hold {table.flat[0]!r}.")
        array = self._move(table, values, self.role)
        row_type = tuple if array.ndim == 2 and isinstance(rows[0], tuple) else None
        return type(rows)(map(row_type, array.tolist()) if row_type else array.tolist())

    def _move(self, array: Array, values: Values, role: str, clips: bool = True) -> Array:
        xp, shape = namespace(array), tuple(array.shape)
        if 0 in shape and array.ndim < 2:
            return xp.asarray(array, copy=True)
        self.check(shape, values)
        reals = gives_reals(self.role, self.moves)
        wide = xp.astype(array, _working_dtype(array, role, reals), copy=False)
        if role == "coco_keypoints" and shape[-1] > 3:
            wide = xp.reshape(wide, (*shape[:-1], shape[-1] // 3, 3))
        mover = _Mover(wide, role, values, self.before, self.measures)
        for move in self.moves:
            if clips or not isinstance(move, Clip):
                mover.apply(move)
        return _narrowed(xp.reshape(mover.result(self.after), shape), array, role, reals)


class _Mover:
    """Holds, for each of W and H, a point's one coordinate or a box's two edges."""

    def __init__(
        self, array: Array, role: str, values: Values, sizes: Mapping[str, Number], measures: bool
    ) -> None:
        self.measures = measures
        self.xp, self.role, self.dtype = namespace(array), role, array.dtype
        self.indexing, self.are_boxes = Indexing(array, values), role in BOX_ROLES
        width = 4 if self.are_boxes else 2
        self.rest, self.along = array[..., width:], {}
        for axis, column in _COLUMN.items():
            pair = array[..., column:width:2]
            if role == "yolo":
                pair = pair * self.number(sizes[axis])
            if role in BOX_ROLES[1:]:
                low = pair[..., :1] if role == "xywh" else pair[..., :1] - pair[..., 1:] / 2
                pair = self.xp.concat([low, low + pair[..., 1:]], axis=-1)
            self.along[axis] = pair

    def number(self, number: Number) -> Any:
        return self.indexing.per_sample(number, self.dtype)

    def where(self, when: Number, chosen: Array, otherwise: Array) -> Array:
        is_on = self.indexing.per_sample(when)
        if getattr(is_on, "ndim", 0) == 0:
            return chosen if is_on else otherwise
        return self.xp.where(is_on != 0, chosen, otherwise)

    def apply(self, move: Move) -> None:
        along, half = self.along, 0 if self.are_boxes else 0.5
        if isinstance(move, Clip):
            self._clip(*move)
        elif isinstance(move, Swap):
            self._swap(move)
        elif isinstance(move, Affine):
            self._warp(move)
        elif move.axis not in along:
            return
        elif isinstance(move, Shift):
            along[move.axis] = along[move.axis] - self.number(move.start)
        elif isinstance(move, Scale):
            scaled = (along[move.axis] + half) * self.number(move.new) / self.number(move.old)
            along[move.axis] = scaled - half
        else:
            end = self.number(move.length - int(not self.are_boxes))
            along[move.axis] = self.where(
                move.when, end - flipped(along[move.axis], -1), along[move.axis]
            )

    def _clip(self, sizes: Mapping[str, Number], when: Number) -> None:
        for axis, pair in self.along.items():
            size = self.number(sizes[axis])
            if self.role == "coco_keypoints":
                is_inside = (2 * pair >= -1) & (2 * pair <= 2 * size - 1)
                self.rest = self.where(when, self.xp.where(is_inside, self.rest, 0), self.rest)
            elif self.are_boxes:
                self.along[axis] = self.where(when, self._clipped(pair, size), pair)
            if self.measures:
                before, after = np.diff(pair), np.diff(self.along[axis])
                kept = np.divide(after, before, np.ones_like(after), where=after < before)
                self.rest = self.rest * kept

    def _clipped(self, edges: Array, size: Any) -> Array:
        if self.xp is np:  # np.clip takes longer than the rest of a step
            return np.minimum(np.maximum(edges, 0), size)
        return self.xp.clip(edges, self.xp.zeros_like(size) if hasattr(size, "ndim") else 0, size)

    def _swap(self, move: Swap) -> None:
        if self.are_boxes or 0 in self.along["W"].shape:
            return
        order = np.arange(self.rest.shape[-2])
        for left, right in move.pairs:
            order[left], order[right] = right, left
        joints = constant(order, self.rest)
        self.along["W"], self.along["H"], self.rest = (
            self.where(move.when, self.xp.take(part, joints, axis=-2), part)
            for part in (self.along["W"], self.along["H"], self.rest)
        )

    def _warp(self, move: Affine) -> None:
        xs, ys, xp = self.along["W"], self.along["H"], self.xp
        for axis, (a, b, c) in ("W", move.matrix[:3]), ("H", move.matrix[3:]):
            across, down = xs * self.number(a), ys * self.number(b)
            if self.are_boxes:  # whose edges lie half a pixel before the centres
                c = c + ((1 - a - b) // 2 if move.is_whole else (1 - a - b) / 2)
                across, down = (
                    xp.where(pair[..., 1:] < pair[..., :1], flipped(pair, -1), pair)
                    for pair in (across, down)
                )
            self.along[axis] = across + down + self.number(c)
        if self.are_boxes and not move.is_whole:
            # A box that was cropped away is a line, whose hull must not bring it back.
            gains_area = (xs[..., :1] == xs[..., 1:]) | (ys[..., :1] == ys[..., 1:])
            for pair in self.along.values():
                gains_area = gains_area & (pair[..., :1] < pair[..., 1:])
            for axis, pair in self.along.items():
                self.along[axis] = xp.where(gains_area, (pair[..., :1] + pair[..., 1:]) / 2, pair)

    def result(self, sizes: Mapping[str, Number]) -> Array:
        xp, along = self.xp, self.along
        for axis, edges in along.items() if self.role in BOX_ROLES[1:] else ():
            low, high = edges[..., :1], edges[..., 1:]
            pair = xp.concat(
                [low if self.role == "xywh" else (low + high) / 2, high - low], axis=-1
            )
            along[axis] = pair / self.number(sizes[axis]) if self.role == "yolo" else pair
        xs, ys = along["W"], along["H"]
        rows = xp.concat([xs[..., :1], ys[..., :1], xs[..., 1:], ys[..., 1:], self.rest], axis=-1)
        return xp.where(self.rest != 0, rows, 0) if self.role == "coco_keypoints" else rows


def check_dtype(dtype: object) -> None:
    if host_dtype(dtype).kind not in "iufO":
        raise TypeError(f"Coordinates must be real numbers, but got dtype {dtype}.")


def _working_dtype(array: Array, role: str, reals: bool) -> Any:
    dtype = host_dtype(array.dtype)
    if dtype.kind in "iu":
        dtype = np.dtype(np.float64 if reals or role == "cxcywh" else np.int64)
    elif dtype.kind == "f":
        dtype = np.promote_types(dtype, "f8" if reals else "f4")
    return widest(array, dtype)


def _narrowed(moved: Array, model: Array, role: str, reals: bool) -> Array:
    xp, dtype = namespace(model), host_dtype(model.dtype)
    if reals and dtype.kind in "iu":
        wanted = real_dtype(role, dtype, model.shape[-1])
        if wanted == np.float64 and dtype.itemsize == 8 and widest(model, wanted) == xp.float64:
            require(xp.abs(xp.astype(model, xp.int64)) <= 2**53, _ID_TOO_LARGE)
        return xp.astype(moved, widest(model, wanted))
    result = xp.astype(moved, model.dtype, copy=False)
    is_narrow = dtype.kind == "u" or (dtype.kind == "i" and dtype.itemsize < 4)
    if is_narrow:
        fits = (moved >= np.iinfo(dtype).min) & (moved <= min(np.iinfo(dtype).max, 2**62))
        require(fits, f"The moved {role} do not fit dtype {dtype}. Use int64 or a float dtype.")
    return result
