"""A program: what a segment's steps do to any image of one layout, whatever its size."""

import functools
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..executors._coordinates import (
    COORDINATE_ROLES,
    CoordinatePass,
    check_dtype,
    gives_reals,
    real_dtype,
)
from ..executors._execute import tensors
from ..executors._lazy_route import LazyRoute
from ..executors._moves import Clip
from ..executors._narrowing import narrow
from ..executors._pass import Pass
from ..executors._route import RAGGED_BATCH, Route
from ..expressions._bounds import always_holds
from ..expressions._code import compile_code
from ..expressions._draws import Key, Sampler
from ..expressions._symbols import Number, input_symbols, is_drawn, minimum
from ..expressions._values import Trace, Values, find_variant, keep_variant
from ..ops._flow import lower_flow
from ..ops._foreground import FindForeground
from ..ops._lowering import Passes
from ..ops._op import Fill, Op
from ..support import _lazy, _pil
from ..support._arrays import (
    Array,
    Host,
    host_dtype,
    is_readable,
    is_tensor,
    is_tracer,
    require,
    to_host,
)
from ..support._cache import Cache
from ._checks import Effects
from ._drawing import choices_for
from ._layout import PASSIVE, Frame, Layout, fit
from ._leaves import TV_ROLES, Leaf
from ._samples import own_sample, searched_masks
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


Aim: TypeAlias = Undo | FindForeground | None  # what a route is for, unless it is the transform


def route_key(leaf: Leaf, per_sample: bool, aim: Aim = None) -> Hashable:
    if isinstance(aim, FindForeground):
        return leaf.key(per_sample, aim.number)
    return leaf.key(per_sample, repr(aim)) if aim else leaf.key(per_sample)


class Program:
    """Ops and expressions, for all the sizes that pass its guards.

    Its inputs are the first image's lengths. csrc/python/runner.cpp reads `native` and `routes`.
    """

    __slots__ = (
        "_inputs",
        "_mask_fills",
        "after",
        "alternates",
        "checks",
        "draws",
        "effects",
        "frame",
        "guards",
        "native",
        "ops",
        "result",
        "routes",
        "sampler",
        "searches",
    )

    def __init__(
        self,
        frame: Frame,
        script: Script,
        guards: Sequence[Number],
        inputs: int,
        effects: Effects,
        mask_fills: tuple[float, ...],
    ) -> None:
        self.frame, self.result = frame, script.frame._replace(sizes=script.sizes)
        self.ops, self.checks, self.guards = script.ops, script.checks, guards
        self.draws = len(script.draws)
        self.searches = [op for op in script.ops if isinstance(op, FindForeground)]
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
        self.sampler = Sampler(compile_code(outputs, guards, draws=True))
        self.native = self.sampler.native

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

    def run(
        self,
        leaves: Sequence[Leaf],
        image: Leaf | None,
        inputs: Sequence[int],
        choices: Array,
        *,
        indices: Host | None = None,
        out: Host | None = None,
        undo: Undo | None = None,
        keep: bool = True,
    ) -> None:
        """Replace each leaf's value by its result. `out` is an offer of memory for `image`."""
        samples = None if self.frame.samples is None else Values(inputs)(self.frame.samples)
        for leaf in leaves:
            own = choices_for(leaf, choices)
            if (sample := own_sample(leaf, image, samples)) is not None:
                own = own[:, sample : sample + 1]
            known = inputs
            if undo:  # whose input has sizes that were drawn, so they are given too
                known = (*inputs, *self.sizes_after(inputs, own).values())
            route = self._route(leaf, known, sample is not None, undo, keep)
            picks = None if leaf.role in COORDINATE_ROLES or leaf.nesting else indices
            leaf.value = route.run(
                leaf.value, (*known, *leaf.shape), own, picks, out if leaf is image else None
            )

    def search(
        self,
        leaves: Sequence[Leaf],
        image: Leaf,
        inputs: Sequence[int],
        choices: Array,
        may_lack_masks: bool,
        indices: Host | None = None,
    ) -> Array:
        """The choices, with what the searches find in the first mask. This comes before `run`."""
        if not self.searches:
            return choices
        samples = None if self.frame.samples is None else Values(inputs)(self.frame.samples)
        found = searched_masks(self.searches[0].step, leaves, image, samples, may_lack_masks)
        masks = [(_as_one(own, self.frame, sample), sample) for own, sample in found]
        if any(map(_is_traced, [choices, *[mask.value for mask, _ in masks]])):
            raise RuntimeError(
                f"{self.searches[0].step!r} reads the mask's values, which a trace does not have. "
                "Crop before the part that is traced."
            )
        table = to_host(choices).copy()
        for mask, sample in masks:
            own = table if sample is None else table[:, sample : sample + 1]
            value = tensors().as_plain(mask.value) if is_tensor(mask.value) else mask.value
            for op in self.searches:
                route = self._route(mask, inputs, sample is not None, op, True)
                picks = None if mask.nesting else indices
                pixels = np.atleast_2d(route.run(value, (*inputs, *mask.shape), own, picks)).T
                own[op.slot : op.slot + len(pixels)] = pixels
        return table

    def shares_kept(self, corners: Host, inputs: Sequence[int], choices: Host) -> Host:
        """For one sample's boxes, the product of the shares that the clips keep of each."""
        routes = self.routes.get(Clip) or self.routes.keep(Clip, [self._measuring_route()])
        table = np.ones((len(corners), 5))
        table[:, :4] = corners
        return routes[0].run(table, (*inputs, len(table)), choices)[:, 4]

    def _measuring_route(self) -> Route:
        measuring = CoordinatePass(
            letters="..",
            shape=(*input_symbols(self._inputs, 1), 5),
            source_dtype=np.dtype(np.float64),
            dtype=np.dtype(np.float64),
            role="bboxes",
            kind="array",
            moves=[move for op in self.ops for move in op.moves()],
            before=self.frame.sizes,
            after=self.result.sizes,
            samples=None,
            measures=True,
        )
        return Route([measuring])

    def sizes_after(self, inputs: Sequence[int], choices: Host) -> dict[str, int]:
        values, sizes = Values(inputs, choices, batched=True), {}
        for axis, size in self.result.sizes.items():
            found = np.unique(values(size)) if is_drawn(size) else [values(size)]
            if len(found) != 1:
                raise ValueError(RAGGED_BATCH)
            sizes[axis] = int(found[0])
        return sizes

    def _route(
        self, leaf: Leaf, known: Sequence[int], per_sample: bool, aim: Aim, keep: bool
    ) -> Route:
        undo = aim if isinstance(aim, Undo) else None
        inputs, variants = (*known, *leaf.shape), list[Route]()
        if keep:
            key = route_key(leaf, per_sample, aim)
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
        leaf = leaf.with_shape(input_symbols(len(known), len(leaf.shape)))
        with Trace(Values(inputs)) as trace:
            if leaf.role in COORDINATE_ROLES:
                passes, options = self._coordinate_passes(leaf, frame, ops, after)
            else:
                passes, options = self._pixel_passes(leaf, frame, ops, aim, per_sample)
        if not _lazy.is_lazy(leaf.value):
            return keep_variant(variants, Route(passes, trace.guards, compiled=keep, **options))
        model, count = leaf.with_shape(()), len(known)
        model.value, model.nesting = None, ()  # or the route would keep them alive

        def retype(array: _lazy.Sliceable, dtype: np.dtype[Any], inputs: Sequence[int]) -> Route:
            other = model.with_shape(tuple(map(int, array.shape)))
            other.value, other.dtype = array, dtype
            return self._route(other, inputs[:count], per_sample, aim, keep)

        return keep_variant(variants, LazyRoute(passes, trace.guards, retype, keep, **options))

    def _pixel_passes(
        self, leaf: Leaf, frame: Frame, ops: Sequence[Op], aim: Aim, per_sample: bool
    ) -> tuple[list[Pass], dict[str, Any]]:
        undo = aim if isinstance(aim, Undo) else None
        search = aim if isinstance(aim, FindForeground) else None
        letters, factors = fit(leaf, frame, undo and undo.layout, lenient=undo is not None)
        if not (leaf.declared or undo):  # its role follows from its channels
            for axis, length in zip(letters, leaf.shape, strict=True):
                if axis in ("C", PASSIVE):
                    int(length)  # which adds a guard on a symbol's value
        is_pil, is_lazy = leaf.kind == "pil", _lazy.is_lazy(leaf.value)
        lowering = Passes(
            role=leaf.role,
            has_no_border=search is not None or _holds_instances(leaf, letters, frame, per_sample),
            undoes=undo is not None,
            cls=_pil.image_class() if is_pil else np.ndarray if is_lazy else type(leaf.value),
            is_tensor=is_tensor(leaf.value),
            pil_mode=leaf.value.mode if is_pil else None,
            dtype=leaf.dtype,
            order=leaf.order,
            letters=letters,
            factors=factors,
            batched=frame.samples is not None,
        )
        lowering.start(leaf.shape)
        if leaf.role == "flow":
            lower_flow(ops, lowering)
        else:
            for op in ops[: ops.index(search)] if search else ops:
                op.lower(lowering)
        passes = search.search(lowering, self._mask_fills) if search else lowering.finish()
        options: dict[str, Any] = {}
        if search:
            options["slot"] = search.slot
        elif lowering.is_tensor:
            cls = lowering.cls if tensors().is_pixel_class(lowering.cls) else None
            options |= {"finish": tensors().wrapper(lowering.dtype, cls), "cls": cls}
        if is_lazy and 0 not in leaf.shape:
            options["spans"], passes = narrow(passes, leaf.shape, wraps=True)
        if is_pil:
            height, width = leaf.shape[:2]
            spans = {0: (0, height), 1: (0, width)}
            is_crop = (
                lowering.pil_mode and len(passes) == 1 and getattr(passes[0], "only_crops", False)
            )
            if is_crop or height * width > _SMALL_PICTURE:
                needed, passes = narrow(passes, leaf.shape)
                spans |= needed  # type: ignore[arg-type]
            write = _pil.writer(lowering.pil_mode) if lowering.pil_mode and not search else None
            if is_crop:  # Pillow's copy of the window is the result already
                passes, write = [], _pil.crop  # type: ignore[assignment]
            options |= {"window": (*spans[0], *spans[1]), "write": write}
        return passes, options

    def _coordinate_passes(
        self, leaf: Leaf, frame: Frame, ops: Sequence[Op], after: Any
    ) -> tuple[list[Pass], dict[str, Any]]:
        role, kind, shape = leaf.role, leaf.kind, leaf.shape
        if kind not in ("list", "array", "tensor", *TV_ROLES):
            got = "PIL image" if kind == "pil" else f"tv_tensors.{kind}"
            raise TypeError(f"Got a {got} as {role}. Check the order of inputs=.")
        moves = [move for op in ops for move in op.moves()]
        is_table = kind != "list" and not (len(shape) < 2 and 0 in shape)
        dtype = leaf.dtype
        if is_table and host_dtype(dtype).kind in "iu" and gives_reals(role, moves):
            dtype = real_dtype(role, dtype, shape[-1] if shape else 0)
        pass_ = CoordinatePass(
            letters="." * len(shape),
            shape=shape,
            source_dtype=leaf.dtype,
            dtype=dtype,
            batched=frame.samples is not None and (is_table or kind == "list"),
            role=role,
            kind=kind,
            moves=moves,
            before=frame.sizes,
            after=after,
            samples=frame.samples,
        )
        if is_table:
            pass_.check(shape)
            check_dtype(leaf.dtype)
        return [pass_], {"finish": tensors().wrapper(dtype) if kind == "tensor" else None}


def _holds_instances(leaf: Leaf, letters: str, frame: Frame, per_sample: bool) -> bool:
    """Whether it holds the masks of objects, and not a map of classes."""
    if leaf.least_instances is None:
        return False
    planes = [n for axis, n in zip(letters, leaf.shape, strict=True) if axis == PASSIVE]
    planes = planes[: len(planes) - ("T" in frame.layout)]  # a clip has a map for each frame
    if leaf.lists_around > per_sample:
        return True
    return bool(planes) and any(length >= leaf.least_instances for length in planes)


def _as_one(masks: list[Leaf], frame: Frame, sample: int | None) -> Leaf:
    """A list of instances' masks, stacked."""
    if len(masks) == 1:
        return masks[0]
    planes = [to_host(m.value) if is_tensor(m.value) else np.asarray(m.value) for m in masks]
    axis = frame.samples is not None and sample is None
    return Leaf(np.stack(planes, int(axis)), "array", "masks", masks[0].nesting)


def _is_traced(value: object) -> bool:
    return tensors().is_traced() if is_tensor(value) else is_tracer(value)
