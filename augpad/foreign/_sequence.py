"""The stage for a sequential container whose members each need a stage of their own."""

from typing import Any

from ..core._layout import Layout
from ..core._leaves import Call, kind_of
from ..core._members import Holder, own_pipeline
from ..core._pipeline import Entry, Stage
from ..support._arrays import dynamo_is_tracing
from ..support._warnings import Warn
from ._containers import is_switched_off, members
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
        self.needs_labels = any(getattr(s, "needs_labels", False) for s in self._pipeline.stages)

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
    return _UnknownMember(entry.step, place, warn) if is_unknown else stage


class _UnknownMember(AnyCallable):
    """It was written for what its container takes, so it gets a list of images one by one."""

    def run(self, call: Call, key: Any, layout: Layout, /) -> tuple[Call, Layout]:
        run = super().run
        images = call[0] if layout.listed and isinstance(call, tuple) and len(call) == 1 else None
        if not (isinstance(images, list) and all(map(kind_of, images))):
            return run(call, key, layout)
        one = layout._replace(listed=False)
        return ([run((image,), key, one)[0][0] for image in images],), layout  # type: ignore[index]
