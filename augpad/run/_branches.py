"""A choice for each sample among branches of steps: fused, or as a stage that runs Python."""

import copy
import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

from ..arrays._arrays import dynamo_is_tracing, leave_graph
from ..batch._addresses import give_addresses
from ..batch._batch import Batch
from ..batch._fields import reference
from ..batch._layout import Frame, History, frame_of
from ..batch._samples import check_key_lengths, groups_of, key_for
from ..batch._unbatch import Splitter
from ..expr._code import compile_code
from ..expr._draws import MAX_COUNT, Drawer
from ..expr._streams import Seeding, skip_global_words
from ..expr._symbols import Number
from ..ops._choice import ChosenBranch
from ..ops._effect import UNIT, Effect
from ..support._cache import Cache
from ._checks import Effects, InputChecks, signature_of
from ._members import Members, key_on_host, own_pipeline
from ._script import Script
from ._stage import Entry, OuterStage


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
    def member_sources(self) -> Iterator[Seeding]:
        return _sources_of(itertools.chain(*self.entries))

    def global_words(self) -> list[int]:
        """How many words each branch takes from the global generator, be it chosen or not."""
        return [sum(source.is_global for source in _sources_of(own)) for own in self.entries]

    def draw(self, script: Script) -> Number:
        """The branch's number, or the count of branches for none."""
        fraction = script.draw("", MAX_COUNT)
        return sum([fraction >= end for end in self._ends])

    def _split(self) -> tuple[Hashable, tuple[Any, ...]]:
        each = [[e.step._split() if e.step else (None, ()) for e in own] for own in self.entries]
        settings = [tuple([settings for settings, _ in own]) for own in each]
        numbers = [tuple([numbers for _, numbers in own]) for own in each]
        return (self._name, *settings), (tuple(self._ends), *numbers)

    def _with_numbers(self, numbers: tuple[Any, ...]) -> "Choice":
        other = copy.copy(self)
        other._ends = numbers[0]
        other.entries = [
            [
                entry._replace(step=entry.step and entry.step._with_numbers(own))
                for entry, own in zip(*pair, strict=True)
            ]
            for pair in zip(self.entries, numbers[1:], strict=True)
        ]
        return other

    def _describe(self, script: Script) -> None:
        chosen, frame = self.draw(script), script.frame
        script.add(ChosenBranch(chosen, len(self.entries)))
        for branch, entries in enumerate(self.entries):
            for place, entry in enumerate(entries):
                if (step := entry.step) is None:
                    continue
                with script.branch(f"{branch}.{place}", chosen == branch):
                    number = script.sources.index(entry.source) if step._is_random else 0
                    script.describe(step, script.place, number)
                    if script.frame is not frame and script.frame.channels != frame.channels:
                        raise script.fault(
                            "changes the number of channels, which must be the same for all "
                            "samples. Put it outside the RandomApply or RandomChoice."
                        )


def _sources_of(entries: Iterable[Entry]) -> Iterator[Seeding]:
    """One for each of augpad's random steps, those inside choices too."""
    for entry in entries:
        if getattr(entry.step, "_is_random", False):
            yield entry.source
            yield from getattr(entry.step, "member_sources", ())


class ChoiceStage(OuterStage):
    """Runs the chosen branch on each sample by itself, in the structure of the call."""

    def __init__(self, entry: Entry, place: int) -> None:
        script = Script(Frame("", "", {}, None), [entry.source])
        script.start(entry.step, place, 0)
        self._entry = entry
        self._drawer = Drawer(compile_code([entry.step.draw(script)], (), draws=True))
        branches = entry.step.with_inputs(entry.inputs)
        self._hold([own_pipeline(own, "Choice", place, n) for n, own in enumerate(branches)])
        self.is_random = self.per_sample = True
        self._global_words = entry.step.global_words()
        self._checks, self._untried = InputChecks(), set(range(len(branches)))
        self._effects: Cache[Effects] = Cache(64)
        self._histories: Cache[tuple[History, History, object]] = Cache(256)  # by signature

    def effects(self, frame: Frame) -> Sequence[Effect]:
        branches = [pipeline.effects(frame) for pipeline in self.inner]
        return [Effect(branches=[*branches, []] if self._entry.step.may_skip else branches)]

    def run(self, batch: Batch, key: Any, /) -> Batch:
        if dynamo_is_tracing():
            return leave_graph(self.run, batch, key)
        batch = batch.loaded(self._entry.inputs)
        signed = signature_of(batch.read(self._entry.inputs), batch.layout)
        known = signed and self._histories.get(signed[0])
        inside, after, _ = known or self._check_every_branch(batch, signed)
        if inside != batch.layout.history:
            batch = batch.with_layout(batch.layout.with_history(inside))
        batch = self._choose(batch, key)
        return batch.with_layout(batch.layout.with_history(after))

    def _check_every_branch(self, batch: Batch, signed: Any) -> tuple[History, History, object]:
        """No error may wait for a draw. Returns the history for a branch, and for later stages."""
        parts, layout, history = batch.read(self._entry.inputs), batch.layout, batch.layout.history
        if reference(parts.fields) is None:
            return history, history.after_function(), None
        first = groups_of(parts, layout)[0]
        frame = frame_of(first.image, first.layout)
        form = frame.layout, frame.kind, frame.channels
        effects = self._effects.get(form) or self._effects.keep(
            form, Effects(self.effects(frame.one_sample()))
        )
        if effects.addresses:
            give_addresses(parts, layout, effects.addresses)
        is_done = self._checks.check(parts, layout, frame, effects, True)
        self._try_branches(batch, frame)
        is_checked = effects.values_after(first.image, history).assumed_by is not None
        inside = history._replace(range=UNIT) if is_checked else history
        found = inside, effects.history_after(first.image, inside), signed
        return self._histories.keep(signed[0] if signed and is_done else None, found)

    def _try_branches(self, batch: Batch, frame: Frame) -> None:
        for number, pipeline in enumerate(self.inner):
            pipeline.check_batch(batch)
            if number in self._untried:
                # Only running a function shows whether the step after it gets floats from 0 to 1.
                effects = pipeline.effects(frame.one_sample())
                later = itertools.dropwhile(lambda effect: not effect.is_opaque, effects)
                if any(effect.needs_unit for effect in later):
                    samples = Splitter.of(batch, self._entry.inputs)
                    if samples is None:
                        copied = batch.read(self._entry.inputs).rebuild()
                        pipeline.run(batch.followed_by(copied), (0, 0))
                    elif samples.count:
                        pipeline.run(samples.sample(0), (0, 0))
                self._untried.discard(number)

    def _choose(self, batch: Batch, key: Any) -> Batch:
        source, samples = self._entry.source, Splitter.of(batch, self._entry.inputs)
        count = samples.count if samples else None
        keys = key_on_host(key)
        check_key_lengths(keys, count)
        word = source.keyed_word() if keys else source.next_word()
        own = key_for(keys, None, count)
        (branches,) = self._drawer.draw((), [word], *own, 1 if count is None else count).tolist()
        if samples is None:
            # As in a fused choice, the steps that are not chosen take their global words too.
            (branch,), counts = branches, [] if keys else self._global_words
            skip_global_words(sum(counts[:branch]))
            result = self._run_branch(branch, batch, key)
            skip_global_words(sum(counts[branch + 1 :]))
            return result
        if not count:
            return batch
        results = [
            self._run_branch(branch, samples.sample(n), key_for(keys, n, None)[0] if keys else None)
            for n, branch in enumerate(branches)
        ]
        return samples.joined(results)

    def _run_branch(self, branch: int, batch: Batch, key: Any) -> Batch:
        return batch if branch == len(self.inner) else self.inner[branch].run(batch, key)
