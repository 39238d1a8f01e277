"""The stage that runs a step through its adapter: per sample, and under the pipeline's seed."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ..core._layout import Layout
from ..core._leaves import Call
from ..core._stage import Entry, Stage
from ..support._arrays import Array, dynamo_is_tracing, untraced
from ..support._cache import Cache
from ..support._warnings import Warn
from ._adapter import Adapter, Shortcut
from ._box_changes import box_changes
from ._caller import Caller, SizesDiffer
from ._containers import adapter_for, is_own_sequence
from ._items import Item, copied, form_of, gathered, unstacked
from ._samples import Sample, Samples, layout_after
from ._sequence import MembersInOrder
from ._stages import AnyCallable, call_as_given


def adapted_stage(entry: Entry, place: int, warn: Warn) -> Stage:
    adapter = adapter_for(entry.step)
    if is_own_sequence(entry.step, adapter):
        return MembersInOrder(entry, place)
    return Adapted(adapter, entry, place, warn) if adapter else AnyCallable(entry, place, warn)


class Lone(NamedTuple):
    """What is known of a call that is one image or stacked batch, and so needs no taking apart."""

    letters: str
    shortcut: Shortcut | None
    layout: Layout  # afterwards, if the shape stays


class Adapted(Stage):
    def __init__(self, adapter: Adapter, entry: Entry, place: int, warn: Warn) -> None:
        self._adapter, self._entry, self._place, self._warn = adapter, entry, place, warn
        self._caller = Caller(adapter, entry.source, place)
        self._inputs = entry.inputs
        if adapter.roles and not isinstance(entry.inputs, tuple):
            self._inputs = {**adapter.roles, **(entry.inputs or {})}
        self.needs_labels = adapter.mixes_samples
        self.per_sample = not adapter.mixes_samples
        self.makes_tensors = adapter.makes_tensors
        self.box_changes = box_changes(adapter)
        self.is_random = bool(adapter.generators) or adapter.needs_word()
        self._lone: Cache[Lone] = Cache(256)

    def run(self, call: Call, key: Any, layout: Layout, /) -> tuple[Call, Layout]:
        adapter = self._adapter
        if dynamo_is_tracing():
            if self._caller.is_seeded(key):
                return untraced(self.run, call, key, layout)
            return self._run(Samples(call, self._inputs, layout, adapter, self._warn), key)
        if adapter.is_container and not adapter.is_current():
            return self._judged_anew().run(call, key, layout)
        image: Any = call[0] if type(call) is tuple and len(call) == 1 else None
        form = getattr(image, "shape", None) or getattr(image, "mode", None)
        signature: Any = type(image), form, layout
        if (lone := self._lone.get(signature)) and (done := self._run_lone(image, lone, key)):
            return done
        samples = Samples(call, self._inputs, layout, adapter, self._warn)
        if item := samples.lone_image(image):
            shortcut = adapter.shortcut(image, item.layout.removeprefix("N"))
            self._lone.keep(signature, Lone(item.layout, shortcut, layout_after(item, layout)))
        return self._run(samples, key)

    def _judged_anew(self) -> Stage:
        """The stage for a container whose members have changed."""
        stage = adapted_stage(self._entry, self._place, self._warn)
        if isinstance(stage, Adapted):
            vars(self).update(vars(stage))
        return stage

    def _run_lone(self, image: Array, lone: Lone, key: Any) -> tuple[Call, Layout] | None:
        """The same as `_run`, in a third of the time beside the step's own. None if it cannot."""
        caller, (letters, shortcut, layout) = self._caller, lone
        if "N" in letters:
            if not (shortcut and self._adapter.generators and len(image)):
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
            form = _form_of_sample if samples.is_stacked else None
            try:
                return samples.join(
                    caller.each(adapter, samples.split(words), words, key, image, form)
                )
            except SizesDiffer:
                pass
        return samples.join_whole(caller.once(adapter, samples.whole(words), words, key, image))

    def _is_one_call(self, samples: Samples) -> bool:
        adapter = self._adapter
        if adapter.mixes_samples and not samples.is_stacked:
            raise TypeError(
                f"{adapter.step!r} mixes a stacked batch, but got a list. Stack it, or in a Loader "
                "make this a step of augpad's Compose, after those that give the images one size."
            )
        has_no_draws = adapter.takes_batch and not adapter.generators
        return adapter.mixes_samples or (samples.is_stacked and has_no_draws)


def _form_of_sample(sample: Sample) -> object:
    return form_of(sample.items[0].restore())
