"""A choice for each sample among branches of steps: fused, or as a stage that runs Python."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..expressions._code import compile_code
from ..expressions._draws import MAX_COUNT, Sampler
from ..expressions._symbols import Number
from ..ops._choice import Chosen
from ..ops._effect import UNIT, Effect
from ..support._arrays import dynamo_is_tracing, untraced
from ..support._cache import Cache
from ._checks import Effects, InputChecks, signature_of
from ._layout import Frame, History, Layout, frame_of
from ._leaves import Call, Parts, reference
from ._members import Holder, Members, effects_of, key_on_host, own_pipeline
from ._roles import take_apart
from ._samples import check_key_lengths, groups_of, key_for
from ._script import Script
from ._stage import Entry
from ._streams import Source, skip_global_words
from ._unbatch import Batch


class Choice(Members):
    """A sample takes branch i with probability `shares[i]`, and with what is left, none."""

    _is_random, _makes_tensors = True, False

    def __init__(
        self, step: Any, entries: Sequence[Sequence[Entry]], shares: Sequence[float]
    ) -> None:
        super().__init__(step, entries)
        self._name: str = step._name
        self._ends = [round(total * MAX_COUNT) for total in itertools.accumulate(shares)]

    @property
    def may_skip(self) -> bool:
        return self._ends[-1] < MAX_COUNT

    @property
    def _reads_mask(self) -> bool:
        return any(getattr(e.step, "_reads_mask", False) for e in itertools.chain(*self.entries))

    @property
    def member_sources(self) -> Iterator[Source]:
        return _sources_of(itertools.chain(*self.entries))

    def draw(self, script: Script) -> Number:
        """The branch's number, or the count of branches for none."""
        fraction = script.draw("", MAX_COUNT)
        return sum([fraction >= end for end in self._ends])

    def _describe(self, script: Script) -> None:
        chosen, frame = self.draw(script), script.frame
        script.add(Chosen(chosen, len(self.entries)))
        for branch, entries in enumerate(self.entries):
            for place, (step, _, _, source, _) in enumerate(entries):
                if step is None:
                    continue
                with script.branch(f"{branch}.{place}", chosen == branch):
                    number = script.sources.index(source) if step._is_random else 0
                    script.describe(step, script.place, number)
                    if script.frame is not frame and script.frame.channels != frame.channels:
                        raise script.fault(
                            "changes the number of channels, which must be the same for all "
                            "samples. Put it outside the RandomApply or RandomChoice."
                        )


def _sources_of(entries: Iterable[Entry]) -> Iterator[Source]:
    """One for each of augpad's random steps, those inside choices too."""
    for entry in entries:
        if getattr(entry.step, "_is_random", False):
            yield entry.source
            yield from getattr(entry.step, "member_sources", ())


class _Chooser:
    """A step that only draws a `Choice`'s branch."""

    _is_random, _makes_tensors = True, False

    def __init__(self, choice: Choice, place: int, source: Source) -> None:
        self._name, self._choice = choice._name, choice
        Script(Frame("", "", {}, None), [source]).describe(self, place, 0)

    def _describe(self, script: Script) -> None:
        self.sampler = Sampler(compile_code([self._choice.draw(script)], (), draws=True))


class ChoiceStage(Holder):
    """Runs the chosen branch on each sample by itself, in the structure of the call."""

    def __init__(self, entry: Entry, place: int) -> None:
        self._entry, self._sampler = entry, _Chooser(entry.step, place, entry.source).sampler
        branches = entry.step.with_inputs(entry.inputs)
        self._hold([own_pipeline(own, "Choice", place, n) for n, own in enumerate(branches)])
        self.is_random = self.per_sample = True
        self._global_words = [sum(s.is_global for s in _sources_of(own)) for own in branches]
        self._checks, self._untried = InputChecks(), set(range(len(branches)))
        self._effects: Cache[Effects] = Cache(64)
        self._histories: Cache[tuple[History, History, object]] = Cache(256)  # by signature

    def effects(self, frame: Frame) -> Sequence[Effect]:
        branches = [effects_of(pipeline, frame) for pipeline in self._pipelines]
        return [Effect(branches=[*branches, []] if self._entry.step.may_skip else branches)]

    def run(self, call: Call, key: Any, layout: Layout, /) -> tuple[Call, Layout]:
        if dynamo_is_tracing():
            return untraced(self.run, call, key, layout)
        parts = take_apart(call, self._entry.inputs, layout)
        if parts.load():
            return self.run(parts.rebuild(), key, layout)
        signed = signature_of(parts, layout)
        known = signed and self._histories.get(signed[0])
        inside, after, _ = known or self._check_every_branch(call, parts, layout, signed)
        call, layout = self._choose(call, parts, key, layout.with_history(inside))
        return call, layout.with_history(after)

    def _check_every_branch(
        self, call: Call, parts: Parts, layout: Layout, signed: Any
    ) -> tuple[History, History, object]:
        """No error may wait for a draw. Returns the history for a branch, and for later stages."""
        history = layout.history
        if reference(parts.leaves) is None:
            return history, history.after_function(), None
        first = groups_of(call, parts.leaves, layout, ())[0]
        frame = frame_of(first.image, first.layout)
        form = frame.layout, frame.kind, frame.channels
        effects = self._effects.get(form) or self._effects.keep(
            form, Effects(self.effects(frame.one_sample()))
        )
        is_done = self._checks.check(parts, layout, frame, effects, True)
        self._try_branches(call, parts, layout, frame)
        is_checked = effects.values_after(first.image, history).assumed_by is not None
        inside = history._replace(range=UNIT) if is_checked else history
        found = inside, effects.history_after(first.image, inside), signed
        return self._histories.keep(signed[0] if signed and is_done else None, found)

    def _try_branches(self, call: Call, parts: Parts, layout: Layout, frame: Frame) -> None:
        for number, pipeline in enumerate(self._pipelines):
            for stage in pipeline.stages:
                stage.check_call(call, layout)
            if number in self._untried:
                # Only running a function shows whether the step after it gets floats from 0 to 1.
                effects = effects_of(pipeline, frame.one_sample())
                later = itertools.dropwhile(lambda effect: not effect.is_opaque, effects)
                if any(effect.needs_unit for effect in later):
                    batch = Batch.of(parts, layout)
                    if batch is None or batch.count:
                        pipeline.run(
                            batch.sample(0) if batch else parts.rebuild(),
                            (0, 0),
                            batch.layout if batch else layout,
                        )
                self._untried.discard(number)

    def _choose(self, call: Call, parts: Parts, key: Any, layout: Layout) -> tuple[Call, Layout]:
        source = self._entry.source
        batch = Batch.of(parts, layout)
        count = batch.count if batch else None
        keys = key_on_host(key)
        check_key_lengths(keys, count)
        word = source.keyed_word() if keys else source.next_word()
        own = key_for(keys, None, count)
        (branches,) = self._sampler.draw((), [word], *own, 1 if count is None else count).tolist()
        if batch is None:
            # As in a fused choice, the steps that are not chosen take their global words too.
            (branch,), counts = branches, [] if keys else self._global_words
            skip_global_words(sum(counts[:branch]))
            result = self._run_branch(branch, call, key, layout)
            skip_global_words(sum(counts[branch + 1 :]))
            return result
        if not count:
            return call, layout
        results = [
            self._run_branch(
                branch, batch.sample(n), key_for(keys, n, None)[0] if keys else None, batch.layout
            )
            for n, branch in enumerate(branches)
        ]
        return batch.joined([result for result, _ in results], results[0][1])

    def _run_branch(self, branch: int, call: Call, key: Any, layout: Layout) -> tuple[Call, Layout]:
        if branch == len(self._pipelines):
            return call, layout
        return self._pipelines[branch].run(call, key, layout)
