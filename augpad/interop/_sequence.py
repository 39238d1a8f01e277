"""The stage for a sequential container whose members each need a stage of their own."""

from typing import Any

from ..arrays._arrays import dynamo_is_tracing
from ..batch._batch import Batch
from ..run._members import own_pipeline
from ..run._stage import Entry, OuterStage, Stage, entries_of, foreign_stage
from ._containers import is_switched_off
from ._functions import FunctionStage
from ._recognition import members
from ._stages import AnyCallable, add_note, takes_batches


class MembersInOrder(OuterStage):
    def __init__(self, entry: Entry, place: int) -> None:
        self._entry, self._place = entry, place
        self._describe()

    def _describe(self) -> None:
        step, _, inputs, source = self._entry[:4]
        self._members = members(step) or []
        entries = [
            entry._replace(make_stage=_member_stage) if entry.make_stage is foreign_stage else entry
            for entry in entries_of(self._members, None, inputs, source)
        ]
        self._pipeline = own_pipeline(entries, "container", self._place)
        self._hold([self._pipeline])
        self.runs_ahead = False  # the caller may switch it off between two batches

    def run(self, batch: Batch, key: Any, /) -> Batch:
        step = self._entry.step
        if not dynamo_is_tracing() and members(step) != self._members:
            self._describe()
        if is_switched_off(step) or not self._members:
            return batch
        try:
            return self._pipeline.run(batch, key)
        except Exception as error:
            add_note(error, step, self._place)
            raise


def _member_stage(entry: Entry, place: int) -> Stage:
    stage = foreign_stage(entry, place)
    is_plain = isinstance(stage, AnyCallable) and not takes_batches(entry.step)
    return _PlainMember(entry, place) if is_plain else stage


class _PlainMember(FunctionStage):
    """It was written for what its container takes, so it gets a data set's items one by one."""

    def __init__(self, entry: Entry, place: int) -> None:
        super().__init__(entry, place, entry.step, "sample")

    def check_in_loader(self, of_items: bool) -> None:
        if not of_items:
            self._plain.check_in_loader(of_items)

    def run(self, batch: Batch, key: Any, /) -> Batch:
        layout = batch.layout
        is_of_items = layout.listed or (layout.batched and layout.is_item)
        return (super().run if is_of_items else self._plain.run)(batch, key)
