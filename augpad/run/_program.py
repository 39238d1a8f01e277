"""A program: what a segment's steps do to any image of one layout, whatever its size."""

import dataclasses
import enum
import functools
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..arrays import _lazy, _pil
from ..arrays._arrays import (
    backend_of,
    is_readable,
    require,
    to_host,
    torch_backend,
)
from ..arrays._images import LazyImage
from ..arrays._types import Array, Host, host_dtype
from ..batch._boxes import rounding_of
from ..batch._coordinate_checks import not_for_each_sample
from ..batch._fields import BOX_ROLES, COORDINATE_ROLES, TV_ROLES, CocoKeypoints, Field
from ..batch._layout import PASSIVE, Frame, Layout, fit
from ..batch._samples import RAGGED_BATCH, own_sample
from ..expr._bounds import always_holds
from ..expr._code import compile_code
from ..expr._draws import Drawer, Key
from ..expr._symbols import Number, input_symbols, is_drawn, minimum
from ..expr._values import Trace, Values, find_variant, keep_variant
from ..ops._box_searches import BoxSearch
from ..ops._coordinates import (
    CoordinatePass,
    axes_of,
    check_dtype,
    gives_reals,
    real_dtype,
)
from ..ops._effect import Effect
from ..ops._flow import lower_flow
from ..ops._foreground import FindForeground
from ..ops._lowering import Fill, Passes
from ..ops._op import Op
from ..ops._outlines import PolygonPass, RotatedBoxPass
from ..ops._pass import Pass
from ..ops._reformat import Reformat
from ..ops._search import Search
from ..ops._select import Select
from ..support._cache import Cache
from ._drawing import choices_for
from ._lazy_route import LazyRoute
from ._narrowing import narrow, narrow_in_memory
from ._polygon_route import PolygonRoute
from ._route import Route
from ._script import Script

_UNSUITED_SIZE = (
    "A drawn size does not suit a later step of the transform. Call it outside the trace with the "
    "same key to see which."
)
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


def verdicts_on(field: Field, image: Field, samples: int | None, selects: bool) -> list[Verdict]:
    """Those that C++ can reach for one sample's table of boxes, in the order that it needs."""
    is_one_table = samples is None or own_sample(field, image, samples) is not None
    if field.role not in BOX_ROLES or len(field.shape) != 2 or not is_one_table:
        return []
    return [Verdict.judge, Verdict.measure] if selects else [Verdict.measure]


def route_key(field: Field, per_sample: bool, aim: Aim = None) -> Hashable:
    if isinstance(aim, Search):
        return field.key(per_sample, aim.number)
    return field.key(per_sample, repr(aim)) if aim else field.key(per_sample)


class Program:
    """Ops and expressions, for all the sizes that pass its guards.

    Its inputs are the steps' numbers and the first image's lengths. It holds no step that a user
    has made, and so serves all that differ only in their numbers. C++ reads `native` and `routes`.
    """

    def __init__(
        self,
        frame: Frame,
        script: Script,
        guards: Sequence[Number],
        inputs: int,
        effects: Sequence[tuple[int, Effect]],
        mask_fills: tuple[float, ...],
    ) -> None:
        """Each effect comes with the number of its step."""
        self.frame, self.result = frame, script.frame._replace(sizes=script.sizes)
        self.ops, self.checks, self.guards = script.ops, script.checks, guards
        self.draws, self.labels = len(script.draws), script.labels
        self.searches = [op for op in script.ops if isinstance(op, Search)]
        self.late_checks = tuple(script.late_checks)
        self.selection = next((op for op in script.ops if isinstance(op, Select)), None)
        self.alternates = any(draw.data.alternate for draw in script.draws)
        self.after = Layout()  # what the next stage of a pipeline knows
        self.routes: Cache[list[Route]] = Cache(64)
        self.effects, self._inputs, self._mask_fills = effects, inputs, mask_fills
        passed = (
            [functools.reduce(minimum, [check.holds for check in self.checks])]
            if self.checks
            else []
        )
        outputs = [-1 if frame.samples is None else frame.samples, *script.draws, *passed]
        self.drawer = Drawer(compile_code(outputs, guards, draws=True))
        self.native = self.drawer.native

    def check_key(self, key: Key) -> None:
        if self.alternates and len(key) != 2:
            raise ValueError(
                "alternate=True needs to know the epoch and the sample. Call with "
                "key=(epoch, index), as Loader and AugmentedDataset do."
            )

    def check_draws(self, inputs: Sequence[int], table: Array) -> None:
        """Raise the error of the first sample whose draws fail a check."""
        if not self.checks:
            return
        if not isinstance(table, np.ndarray):
            if all(always_holds(check.holds, Values(inputs)) for check in self.checks):
                return
            if not is_readable(table):
                return require(table[-1] != 0, _UNSUITED_SIZE)
            table = to_host(table)
        if table[-1].all():
            return
        values = Values(inputs, table).of_sample(int(table[-1].argmin()))
        with Trace(values):
            raise next(check for check in self.checks if not values(check.holds)).error()

    def check_found(self, inputs: Sequence[int], table: Host) -> None:
        """The same for the checks that wait for the searches."""
        for sample in range(table.shape[1]) if self.late_checks else ():
            values = Values(inputs, table).of_sample(sample)
            for check in self.late_checks:
                if not values(check.holds):
                    with Trace(values):
                        raise check.error()

    def run(
        self,
        fields: Sequence[Field],
        image: Field | None,
        inputs: Sequence[int],
        choices: Array,
        *,
        indices: Host | None = None,
        out: Host | None = None,
        undo: Undo | None = None,
        keep: bool = True,
    ) -> None:
        """Replace each field's value by its result. `out` is an offer of memory for `image`."""
        samples = None if self.frame.samples is None else Values(inputs)(self.frame.samples)
        for field in fields:
            own = choices_for(field, choices)
            if (sample := own_sample(field, image, samples)) is not None:
                own = own[:, sample : sample + 1]
            known = inputs
            if undo:  # whose input has sizes that were drawn, so they are given too
                known = (*inputs, *self.sizes_after(inputs, own).values())
            route = self.route(field, known, sample is not None, undo, keep)
            picks = None if field.role in COORDINATE_ROLES or field.nesting else indices
            field.value = route.run(
                field.value, (*known, *field.shape), own, picks, out if field is image else None
            )

    def prepare_verdicts(
        self, fields: Sequence[Field], image: Field, inputs: Sequence[int], selects: bool
    ) -> None:
        """Make the routes with which C++ decides on the boxes among these fields."""
        samples = None if self.frame.samples is None else Values(inputs)(self.frame.samples)
        for field in fields:
            for verdict in verdicts_on(field, image, samples, selects):
                self.route(field, inputs, own_sample(field, image, samples) is not None, verdict)

    def shares_kept(self, corners: Host, inputs: Sequence[int], choices: Host) -> Host:
        """For one sample's boxes, the product of the shares that the clips keep of each."""
        boxes, is_one_of_several = Field(corners, "array", "bboxes"), self.frame.samples is not None
        route = self.route(boxes, inputs, is_one_of_several, Verdict.measure)
        return route.run(corners, (*inputs, *corners.shape), choices)

    def sizes_after(self, inputs: Sequence[int], choices: Host) -> dict[str, int]:
        values, sizes = Values(inputs, choices, batched=True), {}
        for axis, size in self.result.sizes.items():
            found = np.unique(values(size)) if is_drawn(size) else [values(size)]
            if len(found) != 1:
                raise ValueError(RAGGED_BATCH)
            sizes[axis] = int(found[0])
        return sizes

    def route(
        self, field: Field, known: Sequence[int], per_sample: bool, aim: Aim, keep: bool = True
    ) -> Route:
        undo = aim if isinstance(aim, Undo) else None
        inputs, variants = (*known, *field.shape), list[Route]()
        if keep:
            key = route_key(field, per_sample, aim)
            variants = self.routes.get(key) or self.routes.keep(key, variants)
        if route := find_variant(variants, inputs):
            return route
        frame, ops, after = self.frame, self.ops, self.result.sizes
        if undo:
            symbols = input_symbols(self._inputs, len(after))
            frame, after = (
                self.result._replace(sizes=dict(zip(after, symbols, strict=True))),
                frame.sizes,
            )
            ops = [inverse for op in reversed(ops) for inverse in op.inverse(undo.fill)]
        frame = frame.one_sample() if per_sample else frame
        field = field.with_shape(input_symbols(len(known), len(field.shape)))
        with Trace(Values(inputs)) as trace:
            if field.role == "polygons":
                passes = [_polygon_pass(field, frame, ops, after)]
            elif field.role in COORDINATE_ROLES:
                passes, options = self._coordinate_passes(field, frame, ops, after, aim)
            else:
                passes, options = self._pixel_passes(field, frame, ops, aim, per_sample)
        if field.role == "polygons":
            return keep_variant(variants, PolygonRoute(passes, trace.guards, keep))
        if "window" in options or not _lazy.is_lazy(field.value):
            return keep_variant(variants, Route(passes, trace.guards, compiled=keep, **options))
        model, count = field.with_shape(()), len(known)
        model.value, model.nesting = None, ()  # or the route would keep them alive

        def retype(array: _lazy.Sliceable, dtype: np.dtype[Any], inputs: Sequence[int]) -> Route:
            other = model.with_shape(tuple(map(int, array.shape)))
            other.value, other.dtype = array, dtype
            return self.route(other, inputs[:count], per_sample, aim, keep)

        return keep_variant(variants, LazyRoute(passes, trace.guards, retype, keep, **options))

    def _pixel_passes(
        self, field: Field, frame: Frame, ops: Sequence[Op], aim: Aim, per_sample: bool
    ) -> tuple[list[Pass], dict[str, Any]]:
        undo = aim if isinstance(aim, Undo) else None
        search = aim if isinstance(aim, FindForeground) else None
        letters, factors = fit(field, frame, undo and undo.layout, lenient=undo is not None)
        if not (field.declared or undo):  # its role follows from its channels
            for axis, length in zip(letters, field.shape, strict=True):
                if axis in ("C", PASSIVE):
                    int(length)  # which adds a guard on a symbol's value
        is_pil, is_lazy = field.kind == "pil", _lazy.is_lazy(field.value)
        lowering = Passes(
            role=field.role,
            has_no_border=search is not None or _holds_instances(field, letters, frame, per_sample),
            undoes=undo is not None,
            cls=_pil.image_class() if is_pil else np.ndarray if is_lazy else type(field.value),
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
        passes = search.search(lowering, self._mask_fills) if search else lowering.finish()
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
            is_crop = (
                lowering.pil_mode and len(passes) == 1 and getattr(passes[0], "only_crops", False)
            )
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

    def _coordinate_passes(
        self, field: Field, frame: Frame, ops: Sequence[Op], after: Any, aim: Aim
    ) -> tuple[list[Pass], dict[str, Any]]:
        role, kind, shape = field.role, field.kind, field.shape
        if kind not in ("list", "array", "tensor", *TV_ROLES):
            got = "PIL image" if kind == "pil" else f"tv_tensors.{kind}"
            raise TypeError(f"Got a {got} as {role}. Check the order of inputs=.")
        if isinstance(aim, BoxSearch):
            ops, after = ops[: ops.index(aim)], dict(zip("WH", aim.size, strict=True))
        moves = [move for op in ops for move in op.moves()]
        role, new_role = self._formats(field, aim)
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
            assert self.selection
            return [self.selection.judging(pass_)] if pass_.native_form() else [], options
        if type(field.value) is CocoKeypoints:
            return [pass_], options | {"finish": lambda points: points.view(CocoKeypoints)}
        return [pass_], options | {"finish": backend_of(field.value).wrapper(dtype)}

    def _formats(self, field: Field, aim: Aim) -> tuple[str, str | None]:
        """The role in which a table comes, and the one that it gets, if that is another."""
        ops = self.ops[: self.ops.index(aim)] if isinstance(aim, Search) else self.ops
        roles = [op.role for op in ops if isinstance(op, Reformat)]
        if not roles or field.role not in BOX_ROLES:
            return field.role, None
        if not isinstance(aim, Undo):
            return field.role, roles[-1]
        return (field.role, None) if field.kind in TV_ROLES else (roles[-1], field.role)


def _polygon_pass(field: Field, frame: Frame, ops: Sequence[Op], after: Any) -> Pass:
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
