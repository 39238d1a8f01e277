"""The stage that runs a step through its adapter: per sample, and under the pipeline's seed."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays._arrays import dynamo_is_tracing, leave_graph
from ..arrays._types import Array
from ..batch._batch import Batch
from ..batch._fields import Call
from ..batch._layout import Frame, Layout
from ..ops._effect import Effect
from ..run._checks import Effects, InputChecks
from ..run._members import Members
from ..run._stage import Entry, Stage, is_own
from ..support._cache import Cache, cached_property
from ._adapter import Adapter, Shortcut
from ._box_changes import box_changes
from ._caller import Caller, SizesDiffer
from ._containers import adapter_for, is_own_sequence
from ._functions import FunctionStage
from ._items import Item, copied, form_of, gathered, unstacked
from ._recognition import held_by, is_library_lambda, library_class
from ._sample import Sample
from ._samples import Samples, layout_after
from ._sequence import MembersInOrder
from ._stages import AnyCallable, call_as_given


def adapted_stage(entry: Entry, place: int) -> Stage:
    step = entry.step
    if is_library_lambda(step):
        return FunctionStage(entry, place, step, "sample")
    if library_class(step, "monai."):  # which would take four axes for a volume
        return FunctionStage(entry, place, step, "sample", guesses=False)
    if is_own(step) and getattr(step, "_name", "") == "Lambda" and step.per != "image":
        return FunctionStage(entry, place, step.function, step.per, takes_rng=step._takes_rng)
    adapter = adapter_for(step)
    if is_own_sequence(step, adapter):
        return MembersInOrder(entry, place)
    return Adapted(adapter, entry, place) if adapter else AnyCallable(entry, place)


class SingleImage(NamedTuple):
    """What is known of a call that is one image or stacked batch, and so needs no taking apart."""

    letters: str
    shortcut: Shortcut | None
    layout: Layout  # afterwards, if the shape stays


class Adapted(Stage):
    def __init__(self, adapter: Adapter, entry: Entry, place: int) -> None:
        self._adapter, self._entry, self._place = adapter, entry, place
        self._effects, self._checks = Effects(adapter.effects()), InputChecks()
        self._caller = Caller(adapter, entry.source, place)
        self._inputs = entry.inputs
        if adapter.roles and not isinstance(entry.inputs, tuple):
            self._inputs = {**adapter.roles, **(entry.inputs or {})}
        self.mixes = 2 if adapter.mixes_samples else 0
        self.per_sample = not adapter.mixes_samples
        self.makes_tensors, self.needs_host = adapter.makes_tensors, adapter.needs_host
        self.box_changes = box_changes(adapter)
        self.is_random = adapter.draws
        self._singles: Cache[SingleImage] = Cache(256)

    def run(self, batch: Batch, key: Any, /) -> Batch:
        adapter, call, layout = self._adapter, batch.call, batch.layout
        if dynamo_is_tracing():
            if self._caller.is_seeded(key):
                return leave_graph(self.run, batch, key)
            samples = Samples(batch, self._inputs, adapter)
            if samples.items:
                adapter.check(samples.items)
            return batch.followed_by(*self._run(samples, key))
        if adapter.is_container and not adapter.is_current():
            return self._judged_anew().run(batch, key)
        image: Any = call[0] if type(call) is tuple and len(call) == 1 else None
        form = getattr(image, "shape", None) or getattr(image, "mode", None)
        signature: Any = type(image), form, getattr(image, "dtype", None), layout
        if (single := self._singles.get(signature)) and (
            done := self._run_single(image, single, key)
        ):
            return batch.followed_by(*done)
        samples = Samples(batch, self._inputs, adapter)
        if not samples.items:
            samples.layout = layout.with_history(layout.history.after_function())
            return batch.followed_by(*self._run(samples, key))
        is_checked = self._check(samples)
        history = self._effects.history_after(samples.fields[0], layout.history)
        samples.layout = layout.with_history(history)
        if is_checked and (item := samples.only_image(image)):
            shortcut = adapter.shortcut(image, item.layout.removeprefix("N"))
            after = layout_after(item, samples.layout)
            self._singles.keep(signature, SingleImage(item.layout, shortcut, after))
        return batch.followed_by(*self._run(samples, key))

    def effects(self, frame: Frame) -> Sequence[Effect]:
        return self._effects.in_order

    def check_batch(self, batch: Batch) -> None:
        # The call may be that of an earlier step, which would have mended a kind or a size.
        with contextlib.suppress(ValueError):
            items = Samples(batch, self._inputs, self._adapter).items
            self._adapter.check([item for item in items if item.role != "image"])

    def _check(self, samples: Samples) -> bool:
        is_checked = self._checks.check(
            samples.parts,
            samples.layout,
            samples.frame,
            self._effects,
            self.is_random,
            extras=samples.extras.values(),
            reads_formats=self._adapter.reads_formats,
        )
        self._adapter.check(samples.items)
        return is_checked

    def _judged_anew(self) -> Stage:
        """The stage for a container whose members have changed."""
        stage = adapted_stage(self._entry, self._place)
        if isinstance(stage, Adapted):
            vars(self).update(vars(stage))
        return stage

    def _run_single(
        self, image: Array, single: SingleImage, key: Any
    ) -> tuple[Call, Layout] | None:
        """The same as `_run`, in a third of the time beside the step's own. None if it cannot."""
        caller, (letters, shortcut, layout) = self._caller, single
        if "N" in letters:
            if not (shortcut and self._adapter.generators and len(image)) or self._may_unstack:
                return None
            words = caller.words(key, len(image))
            try:
                results = caller.each(shortcut, unstacked(image, 0), words, key, image, form_of)
            except SizesDiffer:
                return None
            result = gathered(results, 0, image)
        elif shortcut:
            result = caller.once(shortcut, image, caller.words(key, None), key, image)
            if type(result) is np.ndarray and not result.flags.c_contiguous:
                result = copied(result)
        else:
            item, words = Item(image, "image", letters), caller.words(key, None)
            caller.once(
                self._adapter, Sample([item], {}, words[0] if words else None), words, key, image
            )
            return (item.restore(dense=True),), layout_after(item, layout)
        if result.shape != image.shape:  # albumentations may have dropped the last axis, C
            layout = layout_after(Item(result, "image", letters[: result.ndim]), layout)
        return (result,), layout

    def _run(self, samples: Samples, key: Any) -> tuple[Call, Layout]:
        adapter, caller = self._adapter, self._caller
        if samples.count == 0:
            return samples.call, samples.layout
        words = caller.words(key, samples.count)
        if not samples.items:  # no image, so the step may know better what to make of the call
            as_given = functools.partial(call_as_given, adapter.step)
            return caller.once(as_given, samples.call, words, key, None), samples.layout
        image = samples.items[0].value
        if samples.count is not None and not self._is_one_call(samples):
            may_unstack = samples.is_stacked and self._may_unstack
            form = _form_of_sample if samples.is_stacked and not may_unstack else None
            try:
                results = caller.each(adapter, samples.split(words), words, key, image, form)
                return samples.join(results, may_unstack)
            except SizesDiffer:
                pass
        return samples.join_whole(caller.once(adapter, samples.whole(words), words, key, image))

    @cached_property
    def _may_unstack(self) -> bool:
        """Whether the samples may differ in size for a while, as a later step gives them one."""
        later = [entry.step for entry in self._entry.later]
        return self._adapter.may_draw_size and any(map(_sets_size, later))

    def _is_one_call(self, samples: Samples) -> bool:
        adapter = self._adapter
        if adapter.mixes_samples and not samples.is_stacked:
            raise TypeError(
                f"{adapter.step!r} mixes a stacked batch, but got a list. Stack it, or in a Loader "
                "make this a step of augpad's Compose, after those that give the images one size."
            )
        has_no_draws = adapter.takes_batch and not adapter.generators
        return adapter.mixes_samples or (samples.is_stacked and has_no_draws)


def _sets_size(step: Any) -> bool:
    step = step.step if isinstance(step, Members) else step
    has_size = any(getattr(step, name, None) is not None for name in ("size", "height"))
    is_erasing = "Cutout" in type(step).__name__
    return (has_size and not is_erasing) or any(map(_sets_size, held_by(step)))


def _form_of_sample(sample: Sample) -> object:
    return form_of(sample.items[0].restore())
