"""A program: what a segment's steps do to any image of one layout, whatever its size."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ..arrays import _lazy
from ..arrays._arrays import is_readable, require, to_host
from ..arrays._types import Array, Host
from ..batch._fields import BOX_ROLES, COORDINATE_ROLES, Field
from ..batch._layout import Frame, Layout
from ..batch._samples import RAGGED_BATCH, own_sample
from ..expr._bounds import always_holds
from ..expr._code import compile_code
from ..expr._draws import Drawer, Key
from ..expr._symbols import Number, input_symbols, is_drawn, minimum
from ..expr._values import Trace, Values, find_variant, keep_variant
from ..ops._effect import Effect
from ..ops._search import Search
from ..ops._select import Select
from ..support._cache import Cache
from ._drawing import choices_for
from ._field_passes import Aim, Undo, Verdict, coordinate_passes, pixel_passes, polygon_pass
from ._lazy_route import LazyRoute
from ._polygon_route import PolygonRoute
from ._route import Route
from ._script import Script

_UNSUITED_SIZE = (
    "A drawn size does not suit a later step of the transform. Call it outside the trace with the "
    "same key to see which."
)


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
        conditions = [check.holds for check in self.checks]
        passed = [functools.reduce(minimum, conditions)] if conditions else []
        outputs = [-1 if frame.samples is None else frame.samples, *script.draws, *passed]
        self.drawer = Drawer(compile_code(outputs, guards, draws=True))
        self.native = self.drawer.native

    def count_samples(self, inputs: Sequence[int]) -> int | None:
        """None unless the call is a stacked batch."""
        return None if self.frame.samples is None else Values(inputs)(self.frame.samples)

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
        samples = self.count_samples(inputs)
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
        samples = self.count_samples(inputs)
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
            frame = self.result._replace(sizes=dict(zip(after, symbols, strict=True)))
            after = self.frame.sizes
            ops = [inverse for op in reversed(ops) for inverse in op.inverse(undo.fill)]
        frame = frame.one_sample() if per_sample else frame
        field = field.with_shape(input_symbols(len(known), len(field.shape)))
        with Trace(Values(inputs)) as trace:
            if field.role == "polygons":
                passes = [polygon_pass(field, frame, ops, after)]
            elif field.role in COORDINATE_ROLES:
                passes, options = coordinate_passes(field, frame, ops, after, aim, self.ops)
            else:
                passes, options = pixel_passes(field, frame, ops, aim, per_sample, self._mask_fills)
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
