"""The stage for a sequential container whose members each need a stage of their own."""

from collections.abc import Mapping
from typing import Any

from ..core._layout import Layout
from ..core._leaves import Call, Parts, reference, refilled
from ..core._members import Holder, own_pipeline
from ..core._samples import sample_list
from ..core._stage import Entry, Stage
from ..support._arrays import dynamo_is_tracing
from ..support._warnings import Warn
from ._containers import is_switched_off, members
from ._items import gathered
from ._stages import AnyCallable, add_note, entries_of, stage_for


class MembersInOrder(Holder):
    def __init__(self, entry: Entry, place: int) -> None:
        self._entry, self._place = entry, place
        self._describe()

    def _describe(self) -> None:
        step, _, inputs, source, _ = self._entry
        self._members = members(step) or []
        entries = [
            entry._replace(make_stage=_member_stage) if entry.make_stage is stage_for else entry
            for entry in entries_of(self._members, None, inputs, source)
        ]
        self._pipeline = own_pipeline(entries, "container", self._place)
        self._hold([self._pipeline])
        self.runs_ahead = False  # the caller may switch it off between two batches
        self.needs_labels = any(s.needs_labels for s in self._pipeline.stages)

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


def _member_stage(entry: Entry, place: int, warn: Warn) -> Stage:
    stage = stage_for(entry, place, warn)
    is_unknown = isinstance(stage, AnyCallable) and not stage.takes_key
    return _UnknownMember(entry, place, warn) if is_unknown else stage


class _UnknownMember(AnyCallable):
    """It was written for what its container takes, so it gets a batch of lists sample by sample."""

    per_sample = True

    def run(self, call: Call, key: Any, layout: Layout, /) -> tuple[Call, Layout]:
        run = super().run
        batch = sample_list(reference(Parts(call, None).leaves), layout) if layout.listed else None
        if not batch:
            return run(call, key, layout)
        count, one = len(batch), layout._replace(listed=False)
        results = [run(_sample_of(call, n, count), key, one)[0] for n in range(count)]
        return _batch_of(results, call), layout


def _has_entries(value: Any, count: int) -> bool:
    return (isinstance(value, list) or getattr(value, "ndim", 0) > 0) and len(value) == count


def _sample_of(batch: Any, number: int, count: int) -> Any:
    if isinstance(batch, (Mapping, tuple)):
        parts = batch.values() if isinstance(batch, Mapping) else batch
        return refilled(batch, [_sample_of(part, number, count) for part in parts])
    return batch[number] if _has_entries(batch, count) else batch


def _batch_of(samples: list[Any], before: Any) -> Any:
    """The inverse of `_sample_of`. `before` is the part of the batch that they came from."""
    first = samples[0]
    if isinstance(before, Mapping) and isinstance(first, Mapping):
        return refilled(first, [_batch_of([s[k] for s in samples], before.get(k)) for k in first])
    if isinstance(before, tuple) and isinstance(first, tuple) and len(before) == len(first):
        columns = zip(zip(*samples, strict=True), before, strict=True)
        return refilled(first, [_batch_of(list(column), part) for column, part in columns])
    if _has_entries(before, len(samples)):
        return gathered(samples, 0, before)
    return before if all(sample is before for sample in samples) else samples
