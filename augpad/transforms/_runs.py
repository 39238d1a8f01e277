"""Runs neighbouring stand-ins as one segment, or else one by one, and at last in torchvision."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from ..arrays import _native
from ..arrays._types import dtype_name
from ..batch._batch import Batch, new_batch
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
from ._fallback import run_chosen_members, run_torchvisions
from ._twins import CONTAINERS, MIXERS, MOVING, TO_TENSOR
from ._vetting import Vetted, suits_twins

STAND_IN = Layout(is_stand_in=True)
Inputs: TypeAlias = tuple[Any, ...]


class Strict:
    """Twins as a pipeline that gives torchvision's result, or gives none."""

    def __init__(self, twins: Iterable[Any], layout: Layout = STAND_IN) -> None:
        self._steps: list[Vetted] = []
        entries = [with_each(x, self._vetted) for x in entries_of(twins, None, None, Seeding())]
        self._pipeline, self._layout = Pipeline(entries), layout
        self._segment = self._pipeline.only

    def _vetted(self, entry: Entry) -> Entry:
        if entry.step is None or isinstance(entry.step, Members) or entry.make_stage:
            return entry
        self._steps.append(Vetted(entry.step, is_first=not self._steps))
        return entry._replace(step=self._steps[-1])

    def run_known(self, inputs: Inputs, key: int | None = None) -> Inputs | None:
        """For a kind of call that `run` has taken before."""
        kernels, segment = _native.kernels, self._segment
        if not (kernels and segment):
            return None
        batch = new_batch(Batch, (inputs, self._layout, 0, None))
        done = kernels.run(segment.state or segment.make_state(), batch, key, None, None, None)
        return done and done[0]

    def run(self, inputs: Inputs, key: int | None = None) -> Inputs | None:
        """If it gives None, it has drawn nothing."""
        import torch

        batch, state = Batch(inputs, self._layout), torch.get_rng_state()
        try:
            if suits_twins(batch.read(None).fields, self._steps) or not self._steps:
                return self._pipeline.run(batch, key).call  # type: ignore[return-value]
        except SpoiledInputError:
            raise
        except (TypeError, ValueError):
            torch.set_rng_state(state)
        return None


class Run:
    """Stand-ins that can be fused, or a single one that cannot."""

    def __init__(self, steps: Sequence[Any]) -> None:
        self._steps, first = steps, steps[0]
        is_native = first._is_fused() or (first._plain_name in MIXERS and first._has_twin())
        self._strict = Strict([step._twin() for step in steps]) if is_native else None
        self._has_v1 = not all(step._is_v2 for step in steps)
        self._refused: Cache[object] = Cache(64)  # kinds of calls, as trying again would be slow

    def __call__(self, inputs: Inputs) -> Inputs:
        strict = self._strict
        if strict and (done := strict.run_known(inputs)):
            return done
        signed = _native.kernels and _native.kernels.signature(inputs, STAND_IN, False, {})
        may_try = strict and not (signed and signed[0] in self._refused) and self._may_try(inputs)
        if may_try and (done := strict.run(inputs)):  # type: ignore[union-attr]
            return done
        if len(self._steps) > 1:
            result = in_turn(self._steps, inputs)
        else:
            result = _as_inputs(_run_alone(self._steps[0], inputs), inputs)
        self._refused.keep(signed and signed[0], signed)  # only now, as a bad input says nothing
        return result

    def _may_try(self, inputs: Inputs) -> bool:
        first = self._steps[0]
        if first._plain_name in MIXERS:
            return _is_plain_batch(inputs[0] if len(inputs) == 1 else inputs)
        # The first version drops the class of a tensor.
        return not (self._has_v1 and len(inputs) == 1 and kind_of(inputs[0]) in ("Image", "Video"))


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
        return run_chosen_members(step, inputs, lambda n, x: as_result(in_turn(branches[n], x)))
    if name in (*CONTAINERS, "Lambda"):
        return _call_container(step, inputs)
    try:
        parts = Batch(inputs, STAND_IN).read(None)
    except (TypeError, ValueError):  # which augpad's rules refuse, and torchvision's may not
        return run_torchvisions(step, inputs, ())
    if parts.fields and not _is_for_torchvision(step, parts):
        return step._prepared().pipeline()(*inputs)
    if name in MOVING:
        check_nothing_is_left_behind(parts, step)
    return run_torchvisions(step, inputs, [field.value for field in parts.fields])


def _call_container(step: Any, inputs: Inputs) -> Any:
    if step._is_v2 or len(inputs) == 1 or step._plain_name == "RandomChoice":
        return step._original()(*inputs)
    return step._prepared().pipeline()(*inputs)


def _is_for_torchvision(step: Any, parts: Parts) -> bool:
    """It would pass arrays by, but in a conversion. And its first version takes one image alone."""
    is_one_image = [type(part) for part in parts.root.parts] == [Field]
    is_one_image &= parts.fields[0].kind not in TV_ROLES
    if is_torchvisions_call(parts):
        return step._is_v2 or is_one_image
    return step._plain_name in TO_TENSOR and is_one_image and len(parts.fields[0].shape) < 4


def _as_inputs(outputs: Any, inputs: Inputs) -> Inputs:
    return outputs if len(inputs) > 1 else (outputs,)


def in_turn(steps: Iterable[Callable[..., Any]], inputs: Inputs) -> Inputs:
    """As torchvision's `Compose` calls them."""
    for step in steps:
        inputs = _as_inputs(step(*inputs), inputs)
    return inputs


def runs_of(steps: Iterable[Any], is_stand_in: Callable[[Any], bool]) -> Iterator[Callable[..., Any]]:
    """Each takes a call's inputs, and gives the next one's."""
    for are_fused, group in itertools.groupby(steps, lambda x: is_stand_in(x) and x._is_fused()):
        members = list(group)
        yield Run(members) if are_fused else lambda inputs, own=members: in_turn(own, tuple(inputs))
