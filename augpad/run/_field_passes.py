"""Lowers a program's ops to the passes of one field, and the options of its route."""

import dataclasses
import enum
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..arrays import _lazy, _pil
from ..arrays._arrays import backend_of, torch_backend
from ..arrays._images import LazyImage
from ..arrays._types import host_dtype
from ..arrays._uploaded import Uploaded
from ..batch._boxes import rounding_of
from ..batch._coordinate_checks import not_for_each_sample
from ..batch._fields import BOX_ROLES, TV_ROLES, CocoKeypoints, Field
from ..batch._layout import PASSIVE, Frame, fit
from ..ops._box_searches import BoxSearch
from ..ops._coordinates import CoordinatePass, axes_of, check_dtype, gives_reals, real_dtype
from ..ops._flow import lower_flow
from ..ops._foreground import FindForeground
from ..ops._lowering import Fill, Passes
from ..ops._op import Op
from ..ops._outlines import PolygonPass, RotatedBoxPass
from ..ops._pass import Pass
from ..ops._reformat import Reformat
from ..ops._search import Search
from ..ops._select import Select
from ..ops._window import Mirror
from ._narrowing import narrow, narrow_in_memory

_SMALL_PICTURE = 64 * 64  # pixels; reading all of it costs less than a kernel for each window


class Undo(NamedTuple):
    """The arguments of `plan.invert`."""

    fill: Fill
    layout: str | None


class Verdict(enum.Enum):
    """What a route finds out about each box, for a `Select`. C++ knows these names."""

    measure = enum.auto()  # the share that is left
    judge = enum.auto()  # whether it is large enough


# What a route is for, unless it is the transform.
Aim: TypeAlias = Undo | Search | Verdict | None


def pixel_passes(
    field: Field,
    frame: Frame,
    ops: Sequence[Op],
    aim: Aim,
    per_sample: bool,
    mask_fills: tuple[float, ...],
) -> tuple[list[Pass], dict[str, Any]]:
    undo = aim if isinstance(aim, Undo) else None
    search = aim if isinstance(aim, FindForeground) else None
    letters, factors = fit(field, frame, undo and undo.layout, lenient=undo is not None)
    if not (field.declared or undo):  # its role follows from its channels
        for axis, length in zip(letters, field.shape, strict=True):
            if axis in ("C", PASSIVE):
                int(length)  # which adds a guard on a symbol's value
    is_pil, is_lazy = field.kind == "pil", _lazy.is_lazy(field.value)
    is_numpy = is_lazy or isinstance(field.value, Uploaded)
    lowering = Passes(
        role=field.role,
        has_no_border=search is not None or _holds_instances(field, letters, frame, per_sample),
        undoes=undo is not None,
        cls=_pil.image_class() if is_pil else np.ndarray if is_numpy else type(field.value),
        makes_tensor=backend_of(field.value).channels_first,
        pil_mode=field.value.mode if is_pil else None,
        dtype=field.dtype,
        order=field.order,
        letters=letters,
        factors=factors,
        batched=frame.samples is not None,
        address=field.address,
    )
    lowering.start(field.shape)
    if field.role == "flow":
        lower_flow(ops, lowering)
    else:
        for op in ops[: ops.index(search)] if search else ops:
            op.lower(lowering)
    passes = search.search(lowering, mask_fills) if search else lowering.finish()
    options: dict[str, Any] = {}
    if search:
        options["slot"] = search.slot
    elif lowering.makes_tensor:
        cls = lowering.cls if torch_backend().is_pixel_class(lowering.cls) else None
        options |= {"finish": torch_backend().wrapper(lowering.dtype, cls), "cls": cls}
    # A picture is read by a window of rows and columns, and so without Python where it can be.
    is_picture = is_pil or (isinstance(field.value, LazyImage) and letters in ("HW", "HWC"))
    if is_lazy and not is_picture and 0 not in field.shape:
        options["spans"], passes = narrow(passes, field.shape, wraps=True)
    if is_picture:
        height, width = field.shape[:2]
        spans = {0: (0, height), 1: (0, width)}
        is_crop = lowering.pil_mode and len(passes) == 1 and getattr(passes[0], "only_crops", False)
        if is_crop or height * width > _SMALL_PICTURE:
            needed, passes = narrow(passes, field.shape)
            spans |= needed  # type: ignore[arg-type]
        write = _pil.writer(lowering.pil_mode) if lowering.pil_mode and not search else None
        if is_crop:  # Pillow's copy of the window is the result already
            passes, write = [], _pil.crop  # type: ignore[assignment]
        options |= {"window": (*spans[0], *spans[1]), "write": write}
    if not (is_lazy or is_pil):
        options["for_kernels"] = narrow_in_memory(passes, field.shape)
    return passes, options


def coordinate_passes(
    field: Field, frame: Frame, ops: Sequence[Op], after: Any, aim: Aim, forward: Sequence[Op]
) -> tuple[list[Pass], dict[str, Any]]:
    """`forward` are the program's own ops, also where `ops` undo them."""
    role, kind, shape = field.role, field.kind, field.shape
    if kind not in ("list", "array", "tensor", *TV_ROLES):
        got = "PIL image" if kind == "pil" else f"tv_tensors.{kind}"
        raise TypeError(f"Got a {got} as {role}. Check the order of inputs=.")
    if isinstance(aim, BoxSearch):
        ops, after = ops[: ops.index(aim)], dict(zip("WH", aim.size, strict=True))
    moves = [move for op in ops for move in op.moves()]
    role, new_role = _formats(field, forward, aim)
    is_table = kind != "list" and not (len(shape) < 2 and 0 in shape)
    # C++ reads the numbers of a list as float64.
    dtype = source_dtype = np.dtype(np.float64) if kind == "list" else field.dtype
    in_reals = gives_reals(role, moves) or gives_reals(new_role or role, ())
    if is_table and host_dtype(dtype).kind in "iu" and in_reals:
        dtype = real_dtype(role, dtype, shape[-1] if shape else 0)
    pass_ = (RotatedBoxPass if role == "obb" else CoordinatePass)(
        letters="." * len(shape),
        shape=shape,
        source_dtype=source_dtype,
        dtype=dtype,
        batched=frame.samples is not None and (is_table or kind == "list"),
        role=role,
        new_role=new_role,
        kind=kind,
        moves=moves,
        before=frame.sizes,
        after=after,
        samples=frame.samples,
        axes=axes_of(role, moves, shape),
    )
    if is_table:
        pass_.check(shape)
        check_dtype(field.dtype)
    options: dict[str, Any] = {}
    if kind == "list":
        pass_ = dataclasses.replace(pass_, is_regular=pass_.suits(shape))
        options["listed_coordinates"] = pass_.columns
        options["keeps_integers"] = not in_reals
    if isinstance(aim, BoxSearch):
        return aim.search(pass_), options | {"slot": aim.slot}
    if aim is Verdict.measure:
        return [pass_.measuring(rounding_of(field))], options
    if aim is Verdict.judge:
        selection = next(op for op in ops if isinstance(op, Select))
        return [selection.judging(pass_)] if pass_.native_form() else [], options
    if type(field.value) is CocoKeypoints:
        if any(isinstance(op, Mirror) and op.swaps is None for op in ops):
            raise ValueError(
                "These keypoints of a data set may have left and right joints, which a flip must "
                "swap. Give it swap_keypoints=data.swap_keypoints, or [] to swap none."
            )
        return [pass_], options | {"finish": lambda points: points.view(CocoKeypoints)}
    return [pass_], options | {"finish": backend_of(field.value).wrapper(dtype)}


def _formats(field: Field, ops: Sequence[Op], aim: Aim) -> tuple[str, str | None]:
    """The role in which a table comes, and the one that it gets, if that is another."""
    ops = ops[: ops.index(aim)] if isinstance(aim, Search) else ops
    roles = [op.role for op in ops if isinstance(op, Reformat)]
    if not roles or field.role not in BOX_ROLES:
        return field.role, None
    if not isinstance(aim, Undo):
        return field.role, roles[-1]
    return (field.role, None) if field.kind in TV_ROLES else (roles[-1], field.role)


def polygon_pass(field: Field, frame: Frame, ops: Sequence[Op], after: Any) -> Pass:
    if frame.samples is not None:
        raise not_for_each_sample(field, frame)
    pass_ = PolygonPass(
        letters="",
        shape=(),
        source_dtype=np.dtype(np.float64),
        dtype=np.dtype(np.float64),
        role=field.role,
        kind=field.kind,
        moves=[move for op in ops for move in op.moves()],
        before=frame.sizes,
        after=after,
        samples=None,
    )
    pass_.check((1, 2))
    return pass_


def _holds_instances(field: Field, letters: str, frame: Frame, per_sample: bool) -> bool:
    """Whether it holds the masks of objects, and not a map of classes."""
    if field.least_instances is None:
        return False
    planes = [n for axis, n in zip(letters, field.shape, strict=True) if axis == PASSIVE]
    planes = planes[: len(planes) - ("T" in frame.layout)]  # a clip has a map for each frame
    if field.lists_around > per_sample:
        return True
    return bool(planes) and any(length >= field.least_instances for length in planes)
