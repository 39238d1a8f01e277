"""The stages that run a step through its adapter: per sample, and under the pipeline's seed."""

from collections.abc import Sequence
from typing import Any

from ..core._layout import Layout
from ..core._leaves import Call
from ..core._pipeline import Entry, Pipeline, Stage
from ..core._samples import check_key_lengths
from ..core._segment import Segment
from ..core._streams import Source, as_key
from ..support._arrays import dynamo_is_tracing, untraced
from ..support._cache import Cache
from ..support._warnings import Warn
from ._adapter import Adapter
from ._containers import adapter_for, is_own_sequence, is_switched_off, members
from ._generators import Generator, Lock, with_device, word_for
from ._items import Item
from ._samples import Sample, Samples, layout_after
from ._stages import AnyCallable, add_note, call_as_given, entries_of

Keys = list[tuple[int, ...]]  # one for each sample


def adapted_stage(entry: Entry, place: int, warn: Warn) -> Stage:
    adapter = adapter_for(entry.step)
    if is_own_sequence(entry.step, adapter):
        return Members(entry, place, warn)
    return Adapted(adapter, entry, place, warn) if adapter else AnyCallable(entry.step, place, warn)


class Members:
    """Runs the members of a sequential container as a pipeline, so that each gets its own stage."""

    def __init__(self, entry: Entry, place: int, warn: Warn) -> None:
        self._entry, self._place = entry, place
        self._describe()

    def _describe(self) -> None:
        step, _, inputs, (stream, seed), _ = self._entry
        self._members = members(step) or []
        # A seed of their own, as their places are counted from 0 again.
        source = Source(stream, word_for([seed, self._place]))
        self._pipeline = Pipeline(entries_of(self._members, None, inputs, source))
        stages = self._pipeline.stages
        self.needs_labels = any(getattr(stage, "needs_labels", False) for stage in stages)
        self.makes_tensors = any(getattr(stage, "makes_tensors", False) for stage in stages)
        self.per_sample = all(getattr(s, "per_sample", isinstance(s, Segment)) for s in stages)
        self.is_random = any(
            s.sources if isinstance(s, Segment) else getattr(s, "is_random", True) for s in stages
        )

    def run(self, call: Call, key: Any, layout: Layout, /) -> tuple[Call, Layout]:
        step = self._entry.step
        if not dynamo_is_tracing() and members(step) != self._members:
            self._describe()
        if is_switched_off(step) or not self._members:
            return call, layout
        try:
            return self._pipeline.run(call, key, layout)
        except Exception as error:
            add_note(error, step, self._place)
            raise


class Adapted:
    def __init__(self, adapter: Adapter, entry: Entry, place: int, warn: Warn) -> None:
        self._adapter, self._entry, self._place, self._warn = adapter, entry, place, warn
        self._inputs = entry.inputs
        if adapter.roles and not isinstance(entry.inputs, tuple):
            self._inputs = {**adapter.roles, **(entry.inputs or {})}
        self.needs_labels = adapter.mixes_samples
        self.per_sample = not adapter.mixes_samples
        self.makes_tensors = adapter.makes_tensors
        self.is_random = bool(adapter.generators) or adapter.needs_word()
        # The letters of calls that were one image and nothing else, which need no taking apart.
        self._lone_images: Cache[str] = Cache(256)

    def run(self, call: Call, key: Any, layout: Layout, /) -> tuple[Call, Layout]:
        adapter = self._adapter
        signature: Any = None
        is_seeded = adapter.needs_word() or (
            self.is_random and (key is not None or self._entry.source.stream is not None)
        )
        value = call[0] if type(call) is tuple and len(call) == 1 else None
        if dynamo_is_tracing():
            if is_seeded:
                return untraced(self.run, call, key, layout)
        elif adapter.is_container and not adapter.is_current():
            self._adapter = adapter = adapter_for(adapter.step) or adapter
            if not adapter.is_current():  # it now holds a step of which nothing is known
                return AnyCallable(adapter.step, self._place, self._warn).run(call, key, layout)
            return self.run(call, key, layout)
        elif value is not None:
            signature = (
                type(value),
                getattr(value, "shape", None) or getattr(value, "mode", 0),
                layout,
            )
            if letters := self._lone_images.get(signature):
                sample = Sample([Item(value, "image", letters)], {})
                self._apply([sample], self._keys(key, None) if is_seeded else None, key)
                return (sample.items[0].restore(dense=True),), layout_after(sample.items[0], layout)
        samples = Samples(call, self._inputs, layout, adapter, self._warn)
        if signature and samples.is_lone_image(value):
            self._lone_images.keep(signature, samples.items[0].layout)
        if samples.count == 0:
            return call, layout
        keys = self._keys(key, samples.count) if is_seeded else None
        if not samples.items:  # no image, so the step may know better what to make of the call
            sample = Sample([], {}, samples)
            self._apply([sample], keys, key)
            return samples.call, layout
        if samples.count is not None and not self._is_one_call(samples):
            each = samples.split()
            if self._apply_unless_sizes_differ(each, samples.is_stacked, keys, key):
                return samples.join(each)
        whole = samples.whole()
        self._apply([whole], keys, key if samples.count is None else None)
        return samples.join_whole(whole)

    def _is_one_call(self, samples: Samples) -> bool:
        adapter = self._adapter
        if adapter.mixes_samples and not samples.is_stacked:
            raise TypeError(f"{adapter.step!r} mixes a stacked batch, but got a list. Stack it.")
        return adapter.mixes_samples or (
            samples.is_stacked and adapter.takes_batch and not adapter.generators
        )

    def _keys(self, key: Any, count: int | None) -> Keys:
        """What each sample's draws follow: the seed or a word of the stream, and then its key."""
        source = self._entry.source
        word, parts = (source.next_word(), ()) if key is None else (source.seed, as_key(key))
        check_key_lengths(parts, count)
        if count is None:
            return [(word, self._place, *map(int, parts))]
        are_arrays = [getattr(part, "ndim", 0) > 0 for part in parts]
        columns = [
            p.tolist() if each else [int(p)] * count
            for p, each in zip(parts, are_arrays, strict=True)
        ]
        columns += [] if any(are_arrays) else [range(count)]
        return [(word, self._place, *own) for own in zip(*columns, strict=True)]

    def _apply_unless_sizes_differ(
        self, samples: list[Sample], is_stacked: bool, keys: Keys | None, key: Any
    ) -> bool:
        """False if the step draws its output's size, and so must get the stacked batch whole."""
        adapter = self._adapter
        may_start_again = is_stacked and adapter.takes_batch
        states = [(g, g.get_state()) for g in adapter.generators if may_start_again and not keys]
        odd = self._apply(samples, keys, key, is_batch=True, is_stacked=is_stacked)
        if odd and not may_start_again:
            raise ValueError(
                f"{adapter.step!r} gave {samples[0].items[0].form()} for sample 0, but "
                f"{samples[odd].items[0].form()} for sample {odd}, and these cannot be stacked. "
                "Pass a list of images, or make the step end in a crop or a resize."
            )
        for generator, state in states if odd else ():
            generator.set_state(state)
        return not odd

    def _apply(
        self,
        samples: Sequence[Sample],
        keys: Keys | None,
        key: Any,
        is_batch: bool = False,
        is_stacked: bool = False,
    ) -> int:
        """Call the step on each, with the generators borrowed if there are keys.

        With `is_stacked`, stop at an image that is unlike the first, and return its number.
        """
        generators = self._adapter.generators if keys else ()
        if not generators:
            return self._call_each(samples, keys, (), key, is_batch, is_stacked)
        items = samples[0].items
        generators = with_device(generators, items[0].value) if items else generators
        with Lock.held:
            states = [generator.get_state() for generator in generators]
            try:
                return self._call_each(samples, keys, generators, key, is_batch, is_stacked)
            finally:
                for generator, state in zip(generators, states, strict=True):
                    generator.set_state(state)

    def _call_each(
        self,
        samples: Sequence[Sample],
        keys: Keys | None,
        generators: Sequence[Generator],
        key: Any,
        is_batch: bool,
        is_stacked: bool,
    ) -> int:
        adapter, first = self._adapter, None
        for number, sample in enumerate(samples):
            if keys:
                word = sample.word = word_for(keys[number])
                for generator in generators:
                    generator.manual_seed(word)
            try:
                if sample.items or sample.source is None:
                    adapter(sample)
                else:
                    sample.source.call = call_as_given(adapter.step, sample.source.call)
            except Exception as error:
                where = f", on sample {number} of the batch" * is_batch
                add_note(error, adapter.step, self._place, where + _spelled(key, number))
                raise
            if is_stacked:
                form = sample.items[0].form()
                if number and form != first:
                    return number
                first = form
        return 0


def _spelled(key: Any, number: int) -> str:
    """The key of one sample, which in a `Loader` is its epoch and its index in the data."""
    if key is None:
        return ""
    parts = [part[number] if getattr(part, "ndim", 0) else part for part in as_key(key)]
    return f", with the key {tuple(map(int, parts))}"
