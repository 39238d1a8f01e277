"""The pass for boxes and points, which go through a pipeline as coordinates."""

import dataclasses
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays._arrays import backend_of, in_order, namespace, require, widest
from ..arrays._types import Array, Host, dtype_name, host_dtype
from ..batch._boxes import TV_FORMATS, tv_box_role
from ..batch._fields import BOX_ROLES, TV_ROLES, CocoKeypoints
from ..expr._symbols import Number
from ..expr._values import Values
from ._edges import Edges
from ._moves import Move, Swap
from ._pass import NativeForm, WholePass, has_kernel_type

_ID_TOO_LARGE = (
    "A table of coordinates holds an integer past 2**53, which would change as the table becomes "
    "float64. Pass such ids beside the table, and not in a column."
)


def gives_reals(role: str, moves: Sequence[Move]) -> bool:
    """Whether whole numbers may not stay whole."""
    return role in ("cxcywh", "yolo", "obb") or not all(move.keeps_integers for move in moves)


def axes_of(role: str, moves: Sequence[Move], shape: Sequence[Number]) -> str:
    """The axes that a table has coordinates for. A point's third column is its z, if that moves."""
    moves_depth = role == "keypoints" and any("D" in move.moved_axes for move in moves)
    return "WHD" if moves_depth and shape and shape[-1] > 2 else "WH"


def _width_of(role: str) -> int:
    """How many columns a table needs."""
    return 4 if role in BOX_ROLES else {"obb": 8, "coco_keypoints": 3}.get(role, 2)


def real_dtype(role: str, dtype: object, columns: Number) -> np.dtype[Any]:
    """What integer coordinates become under a scale. float32 would round an id in a column."""
    width = _width_of(role)
    may_hold_ids = host_dtype(dtype).itemsize >= 4 and role != "coco_keypoints" and columns > width
    return np.dtype(np.float64 if may_hold_ids else np.float32)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class CoordinatePass(WholePass):
    role: str
    new_role: str | None = None  # if boxes come out in another format
    kind: str  # "array", "tensor", "list", or the name of a tv_tensors class
    moves: Sequence[Move]
    before: Mapping[str, Number]  # the image's sizes
    after: Mapping[str, Number]
    samples: Number | None
    axes: str = "WH"  # that it has coordinates for
    is_regular: bool = True  # False for lists that only the portable form can read or refuse
    # If it is given, the result is not the boxes, but the share of each that the clips keep. An
    # edge that starts outside the image by less than this share of its side counts as inside.
    rounding: float | None = None

    @property
    def final_role(self) -> str:
        return self.new_role or self.role

    @property
    def in_reals(self) -> bool:
        return gives_reals(self.role, self.moves) or gives_reals(self.final_role, ())

    @property
    def columns(self) -> int:
        """How many hold coordinates, at most. Any later one may hold anything."""
        if self.role == "coco_keypoints":
            return sys.maxsize
        return max(_width_of(self.role), len(self.axes))

    def check(self, shape: Sequence[Number], values: Values | None = None) -> None:
        """With `values` for a plain shape, and without for the symbols of the call at hand."""
        role, number = self.role, values or (lambda number: number)
        width = 5 if (role, self.kind) == ("obb", "BoundingBoxes") else _width_of(role)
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
        in_depth = [move.moved_axes for move in self.moves if "D" in move.moved_axes]
        if "D" not in self.axes and "WHD" in in_depth and 0 not in shape:
            raise ValueError(
                f"The transform warps the volume in three dimensions, but the {role} "
                f"hold x and y only. Pass points as rows of x, y, z, with the role "
                '"keypoints". For a box, pass a mask of it, or its eight corners as points.'
            )
        if "D" not in self.axes and in_depth and shape[-1] > _width_of(role):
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

    def suits(self, shape: Sequence[Number]) -> bool:
        """For a list, whose later rows may tell the portable form more than its shape does."""
        try:
            self.check(shape)
        except ValueError:
            return False
        return True

    def _own_moves(self) -> list[Move]:
        return [move for move in self.moves if set(move.moved_axes) <= set(self.axes)]

    def _swaps(self) -> list[Swap]:
        return [m for m in self.moves if isinstance(m, Swap) and self.role not in BOX_ROLES]

    def measuring(self, rounding: float) -> "CoordinatePass":
        """The pass that gives the share of each box that this one keeps."""
        shape, dtype = self.shape[:-1], np.dtype(np.float64)
        return dataclasses.replace(
            self, letters=self.letters[1:], shape=shape, dtype=dtype, rounding=rounding
        )

    def _has_kernel(self) -> bool:
        if self.batched != (self.samples is not None):
            return False  # an empty row beside a batch
        if self.kind == "list":  # which C++ reads as float64
            return self.is_regular and not self.batched
        is_common = dtype_name(self.source_dtype) in ("float32", "float64", "int32", "int64")
        return self.kind in ("array", "tensor") and is_common and has_kernel_type(self.source_dtype)

    def native_form(self) -> NativeForm | None:
        if not self._has_kernel():
            return None
        parameters = {
            "before": [self.before.get(axis, 0) for axis in "WH"],
            "after": [self.after.get(axis, 0) for axis in "WH"],
        }
        settings = {
            "role": self.role,
            "final role": self.final_role,
            "in_reals": self.in_reals,
            "measures": self.rounding is not None,
            "rounding": self.rounding or 0.0,
        }
        return self._form_with_moves("coordinates", parameters, settings)

    def _form_with_moves(
        self, name: str, parameters: dict[str, Any], settings: dict[str, Any]
    ) -> NativeForm:
        moves = [form for move in self._own_moves() if (form := move.native_form(self.role))]
        return NativeForm(
            name,
            parameters | {str(n): move.parameters for n, move in enumerate(moves)},
            settings
            | {"moves": [move.name for move in moves]}
            | {str(n): move.settings for n, move in enumerate(moves)}
            | {f"{n} table": move.table for n, move in enumerate(moves) if move.table},
        )

    def _measure(self, boxes: Host, values: Values) -> Host:
        table = Edges(boxes.astype(np.float64), self.role, values, self.before, clips=True)
        for axis, pair in table.along.items():
            size = table.number(self.before[axis])
            cut = table.clipped(pair, size)
            table.along[axis] = np.where(abs(cut - pair) <= size * self.rounding, cut, pair)
        table.shares = np.ones((*boxes.shape[:-1], 1))
        for move in self._own_moves():
            move.apply(table)
        return table.shares[..., 0]

    def run(self, array: Array, values: Values) -> Array:
        if self.rounding is not None:
            return self._measure(array, values)
        if self.kind == "list":
            return self._run_on_rows(array, values)
        backend, (role, clips) = backend_of(array), self._tv_options(array, values)
        plain = backend.plain(array)
        host = backend.as_host(plain) if values.are_on_host else None  # NumPy is quicker
        moved = self._move(plain if host is None else host, values, role, clips)
        moved = moved if host is None else backend.from_host(moved)
        if type(array) is CocoKeypoints:
            return moved.view(CocoKeypoints)
        if self.kind not in TV_ROLES or self.new_role == "yolo":  # for which it has no format
            return moved
        changes: dict[str, Any] = {
            "canvas_size": tuple(int(np.max(values(self.after[axis]))) for axis in "HW")
        }
        if self.new_role:
            name = next(name for name, role in TV_FORMATS.items() if role == self.new_role)
            changes["format"] = type(array.format)[name]
        return backend.wrap_like(in_order(moved, None), array, **changes)

    def _tv_options(self, value: Any, values: Values) -> tuple[str, bool]:
        """What a `tv_tensors` class says about its coordinates: their role, and whether to clip."""
        if self.kind not in TV_ROLES:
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
        if table.ndim < 3:
            self._set_types(np.atleast_2d(array), np.atleast_2d(table))
        row_type = tuple if array.ndim == 2 and isinstance(rows[0], tuple) else None
        return type(rows)(map(row_type, array.tolist()) if row_type else array.tolist())

    def _set_types(self, moved: Host, given: Host) -> None:
        """A row of ints stays one if the moves allow. Any other always becomes floats."""
        count = min(self.columns, given.shape[1])
        columns = [n for n in range(count) if self.role != "coco_keypoints" or n % 3 != 2]
        for new, old in zip(moved, given, strict=True):
            if self.in_reals or any(type(old[n]) is float for n in columns):
                new[columns] = [float(x) if type(x) is int else x for x in new[columns]]

    def _move(self, array: Array, values: Values, role: str, clips: bool = True) -> Array:
        xp, shape = namespace(array), tuple(array.shape)
        if 0 in shape and array.ndim < 2:
            return xp.asarray(array, copy=True)
        self.check(shape, values)
        reals = self.in_reals
        wide = xp.astype(array, _working_dtype(array, role, reals), copy=False)
        if role == "coco_keypoints" and shape[-1] > 3:
            wide = xp.reshape(wide, (*shape[:-1], shape[-1] // 3, 3))
        table = Edges(wide, role, values, self.before, clips, self.axes)
        for move in self._own_moves():
            move.apply(table)
        table.role = self.new_role or role
        return cast_back(xp.reshape(table.result(self.after), shape), array, role, reals)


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


def cast_back(moved: Array, model: Array, role: str, reals: bool) -> Array:
    """In the dtype of `model`, or in floats if its integers may not have stayed whole."""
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
