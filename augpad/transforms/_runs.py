"""Runs neighbouring stand-ins as one segment, or else one by one, and at last in torchvision."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from ..arrays import _native
from ..arrays._types import dtype_name
from ..batch._batch import Batch
from ..batch._by_type import check_nothing_is_left_behind, is_torchvisions_call
from ..batch._fields import TV_ROLES, Field, as_result, kind_of
from ..batch._layout import Layout
from ..batch._parts import Parts
from ..expr._streams import Seeding
from ..run._members import Members, with_each
from ..run._pipeline import Pipeline
from ..run._stage import Entry, entries_of
from ..support._cache import Cache
from ..support._errors import SpoiledInputError
from ._fallback import call_without_hooks, run_chosen_members, run_torchvisions
from ._twins import CONTAINERS, MIXERS, MOVING, TO_TENSOR
from ._vetting import Vetted, has_users_tv_tensor, suits_twins

STAND_IN = Layout(is_stand_in=True)
Inputs: TypeAlias = tuple[Any, ...]


class Strict:
    """Twins as a pipeline that gives torchvision's result, or None."""

    def __init__(self, twins: Iterable[Any], layout: Layout = STAND_IN) -> None:
        self._steps: list[Vetted] = []
        entries = [with_each(x, self._vetted) for x in entries_of(twins, None, None, Seeding())]
        self._pipeline = Pipeline(entries)
        self._pipeline.expect(layout)
        self._segment = self._pipeline.only
        self._taken: Cache[object] = Cache(64)

    def _vetted(self, entry: Entry) -> Entry:
        if entry.step is None or isinstance(entry.step, Members) or entry.make_stage:
            return entry
        self._steps.append(Vetted(entry.step, is_first=not self._steps))
        return entry._replace(step=self._steps[-1])

    def __call__(self, *inputs: Any, key: int | None = None) -> Any:
        """If it gives None, it has drawn nothing."""
        if has_users_tv_tensor(inputs):
            return None
        pipeline = self._pipeline
        batch = Batch(inputs, pipeline.first_layout)
        try:
            if self._steps and not suits_twins(batch.read(None).fields, self._steps):
                return None
            if key is None and pipeline.is_random:
                self._try_without_drawing(batch)
            return as_result(pipeline.run(batch, key).call)
        except SpoiledInputError:
            raise
        except (TypeError, ValueError):  # torchvision then does the work, or raises its own error
            return None

    def _try_without_drawing(self, batch: Batch) -> None:
        """A refusal may come after the draw, but a key takes no word. Each kind is tried once."""
        kind, named = _signature(batch.call)
        if kind not in self._taken:
            self._pipeline.run(batch, 0)
            self._taken.keep(kind, named)


class Neighbours:
    """Stand-ins that can be fused, or a single one that cannot."""

    def __init__(self, steps: Sequence[Any]) -> None:
        self._steps, first = steps, steps[0]
        is_native = first._is_fused() or (first._plain_name in MIXERS and first._has_twin())
        self._strict = Strict([step._twin() for step in steps]) if is_native else None
        self._segment = self._strict and self._strict._segment
        self._has_v1 = not all(step._is_v2 for step in steps)
        self._refused: Cache[object] = Cache(64)  # kinds of calls, as trying again would be slow

    def __call__(self, *inputs: Any) -> Any:
        strict, (kind, named) = self._strict, _signature(inputs)
        may_try = strict and kind not in self._refused and self._may_try(inputs)
        if may_try and (result := strict(*inputs)) is not None:  # type: ignore[misc]
            return result
        steps = self._steps
        result = in_turn(steps, inputs) if len(steps) > 1 else _run_alone(steps[0], inputs)
        self._refused.keep(kind, named)  # only now, so that a bad input does not mark its kind
        return result

    def _may_try(self, inputs: Inputs) -> bool:
        first = self._steps[0]
        if first._plain_name in MIXERS:
            return _is_plain_batch(inputs[0] if len(inputs) == 1 else inputs)
        # The first version drops the class of a tensor.
        return not (self._has_v1 and len(inputs) == 1 and kind_of(inputs[0]) in ("Image", "Video"))


# C++ runs the kinds of calls that a `_segment` has taken before. Only others reach `__call__`.
for _cls in (Strict, Neighbours) if _native.kernels else ():
    _native.kernels.call_natively(_cls)  # type: ignore[union-attr]


def _signature(call: Any) -> tuple[object, object]:
    """The kind of a call, or None, and the objects that must stay alive while that is kept."""
    signed = _native.kernels and _native.kernels.signature(call, STAND_IN, False, {})
    return signed or (None, None)


def _is_plain_batch(pair: Any) -> bool:
    """Whether it is floats and their labels, for which torchvision's mixing gives float32 rows."""
    if not isinstance(pair, (tuple, list)) or [*map(kind_of, pair)][1:] != ["tensor"]:
        return False
    images, labels = pair
    if kind_of(images) not in ("tensor", "Image") or images.ndim != 4:
        return False
    kinds = "int64", "float32"
    return images.is_floating_point() and dtype_name(labels.dtype) == kinds[labels.ndim > 1]


def _run_alone(step: Any, inputs: Inputs) -> Any:
    name = step._plain_name
    if name in CONTAINERS and step._is_fused():
        members = list(step.transforms)
        branches = [[each] for each in members] if name == "RandomChoice" else [members, []]
        return run_chosen_members(step, inputs, lambda n, x: in_turn(branches[n], x))
    if name in (*CONTAINERS, "Lambda"):
        return _call_container(step, inputs)
    try:
        parts = Batch(inputs, STAND_IN).read(None)
    except (TypeError, ValueError):  # which augpad's rules refuse, and torchvision's may not
        return run_torchvisions(step, inputs, ())
    if not (step._is_v2 and has_users_tv_tensor(inputs)):
        if parts.fields and not _is_for_torchvision(step, parts):
            return step._prepared().pipeline()(*inputs)
        if name in MOVING:
            check_nothing_is_left_behind(parts, step)
    return run_torchvisions(step, inputs, [field.value for field in parts.fields])


def _call_container(step: Any, inputs: Inputs) -> Any:
    if step._is_v2 or len(inputs) == 1 or step._plain_name == "RandomChoice":
        return call_without_hooks(step._original(), inputs)
    return step._prepared().pipeline()(*inputs)


def _is_for_torchvision(step: Any, parts: Parts) -> bool:
    """torchvision takes arrays only in a conversion, and in its first version only one image."""
    is_one_image = [type(part) for part in parts.root.parts] == [Field]
    is_one_image &= parts.fields[0].kind not in TV_ROLES
    if is_torchvisions_call(parts):
        return step._is_v2 or is_one_image
    return step._plain_name in TO_TENSOR and is_one_image and len(parts.fields[0].shape) < 4


def in_turn(steps: Iterable[Callable[..., Any]], inputs: Inputs) -> Any:
    """As torchvision's `Compose` calls them."""
    has_several = len(inputs) > 1
    for step in steps:
        inputs = step(*inputs) if has_several else (step(*inputs),)
    return inputs if has_several else inputs[0]


def fused(steps: Iterable[Any], can_fuse: Callable[[Any], bool]) -> Iterator[Callable[..., Any]]:
    for are_fused, group in itertools.groupby(steps, can_fuse):
        own = list(group)
        yield from [Neighbours(own)] if are_fused else own
