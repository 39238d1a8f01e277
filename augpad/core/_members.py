"""What the stages that hold pipelines of their own share."""

import copy
import zlib
from collections.abc import Callable, Collection, Iterable, Sequence

from ..expressions._draws import Key, mix, on_host
from ..ops._effect import Effect
from ._layout import Frame
from ._leaves import Part, Parts, Roles, merged_roles
from ._pipeline import Pipeline
from ._stage import Entry, ForEachView, Stage
from ._streams import Source, as_key


class Members:
    """A step with the flattened steps of each of its members. It stands in an `Entry`."""

    def __init__(self, step: object, entries: Sequence[Sequence[Entry]]) -> None:
        self.step, self.entries = step, entries

    def with_inputs(self, inputs: Roles | None) -> list[list[Entry]]:
        """The entries, with these roles where they have none."""
        return [
            [e._replace(inputs=merged_roles(inputs, e.inputs)) for e in own] for own in self.entries
        ]

    def __repr__(self) -> str:
        return repr(self.step)


class Holder(Stage):
    """A stage with pipelines inside. It tells a `Loader` of them what any stage does of itself."""

    def effects(self, frame: Frame) -> Sequence[Effect]:
        return [
            Effect(branches=[effects_of(pipeline, frame) for pipeline in self._pipelines] or [[]])
        ]

    def check_in_loader(self, of_items: bool) -> None:
        for pipeline in self._pipelines:
            for stage in pipeline.stages:
                stage.check_in_loader(of_items)

    def fields_in(self, parts: Parts) -> Collection[Part]:
        stages = [stage for pipeline in self._pipelines for stage in pipeline.stages]
        return {part for stage in stages for part in stage.fields_in(parts)}

    def _hold(self, pipelines: list[Pipeline]) -> None:
        stages = [stage for pipeline in pipelines for stage in pipeline.stages]
        self._pipelines = pipelines
        self.runs_ahead = all(stage.runs_ahead for stage in stages)
        self.per_sample = all(stage.per_sample for stage in stages)
        self.makes_tensors = any(stage.makes_tensors for stage in stages)
        self.is_random = any(stage.is_random for stage in stages)
        self.drops_rows = any(stage.drops_rows for stage in stages)
        self.reads_mask = any(stage.reads_mask for stage in stages)
        self.watcher = next((stage.watcher for stage in stages if stage.watcher), None)
        self.for_each_view = next((x.for_each_view for x in stages[::-1] if x.for_each_view), None)


def effects_of(pipeline: Pipeline, frame: Frame) -> list[Effect]:
    return [effect for stage in pipeline.stages for effect in stage.effects(frame)]


def own_pipeline(
    entries: Iterable[Entry], name: str, *numbers: int, for_each_view: ForEachView | None = None
) -> Pipeline:
    """A pipeline counts its places from 0, so under a key it needs seeds that no other has."""
    salt = zlib.crc32(name.encode())

    def reseeded(source: Source) -> Source:
        return Source(source.stream, mix(source.seed, salt, *numbers))

    return Pipeline([_with_sources(entry, reseeded) for entry in entries], 0, for_each_view)


def _with_sources(entry: Entry, change: Callable[[Source], Source]) -> Entry:
    """The entry with each source changed, those of its members too."""
    step = entry.step
    if isinstance(step, Members):
        step = copy.copy(step)
        step.entries = [[_with_sources(each, change) for each in own] for own in step.entries]
    return entry._replace(step=step, source=change(entry.source))


def works_per_sample(entry: Entry, place: int) -> bool:
    """Whether the step treats each sample on its own, unlike mixing or an unknown callable."""
    return not entry.make_stage or entry.make_stage(entry, place).per_sample


def mixes_samples(entry: Entry, place: int) -> bool:
    return entry.make_stage is not None and entry.make_stage(entry, place).needs_labels


def key_on_host(key: object) -> Key:
    """A call's key as ints and NumPy arrays, fetched from a device if need be."""
    parts = () if key is None else as_key(key)
    return tuple(map(on_host, parts))
