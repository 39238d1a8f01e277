"""The stage that calls a function on each sample, in the call's own form."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays._arrays import dynamo_is_tracing, is_array, leave_graph
from ..batch._batch import Batch
from ..batch._fields import Call, Field
from ..batch._layout import Layout, layout_of
from ..batch._parts import refilled
from ..batch._samples import key_for, sample_list
from ..run._members import key_on_host
from ..run._stage import Entry, Stage
from ._adapter import Adapter
from ._caller import Caller
from ._items import gathered, unstacked
from ._recognition import AnyStep
from ._stages import AnyCallable


class _MonaiGenerator:
    """A MONAI step's own generator. It can be seeded, but its state cannot be read."""

    def __init__(self, step: Any) -> None:
        self._step = step

    def manual_seed(self, seed: int) -> None:
        self._step.set_random_state(seed % 2**32)

    def get_state(self) -> None:
        return None

    def set_state(self, state: None) -> None:
        pass


class _Function(Adapter):
    def __init__(self, step: AnyStep, takes_rng: bool) -> None:
        super().__init__(step)
        self._takes_rng = takes_rng
        if hasattr(step, "set_random_state") and hasattr(step, "randomize"):
            self.generators = (_MonaiGenerator(step),)
        inner = (
            step.flatten().transforms if self.generators and hasattr(step, "flatten") else [step]
        )
        self.draws = takes_rng or any(hasattr(each, "randomize") for each in inner)

    def needs_word(self) -> bool:
        return self._takes_rng


class FunctionStage(Stage):
    """`per` is "sample" or "batch". Without `guesses`, only a layout with N makes a batch."""

    def __init__(
        self,
        entry: Entry,
        place: int,
        function: AnyStep,
        per: str,
        *,
        takes_rng: bool = False,
        guesses: bool = True,
    ) -> None:
        self._inputs, self._guesses = entry.inputs, guesses
        self._adapter = adapter = _Function(function, takes_rng)
        self._caller = Caller(adapter, entry.source, place)
        self._plain = AnyCallable(entry._replace(step=function), place)
        self.per_sample = per == "sample"
        self.is_random = adapter.draws or self._plain.is_random

    def run(self, batch: Batch, key: Any, /) -> Batch:
        if dynamo_is_tracing() and self._caller.is_seeded(key):
            return leave_graph(self.run, batch, key)
        call, layout = batch.call, batch.layout
        after = layout.with_history(layout.history.after_function())
        image = batch.first_image(self._inputs) if self.per_sample else None
        count = self._count(call, image, layout) if self.per_sample else None
        if count is None:
            # A batch's key may have a part for each sample, and then the first sample's serves.
            parts = key_on_host(key) if self._caller.is_seeded(key) else ()
            words = self._caller.words(key_for(parts, 0, None)[0] if parts else None, None)
            job = call, key, words and words[0]
            return batch.followed_by(self._caller.once(self._call, job, words, key, None), after)
        if not count:
            return batch
        words, parts = self._caller.words(key, count), key_on_host(key)
        columns = _Columns(count, image, not layout.listed and sample_list(image, layout) is None)
        jobs = [
            (sample, key_for(parts, n, None)[0] if parts else None, words and words[n])
            for n, sample in enumerate(columns.split(call))
        ]
        results = self._caller.each(self._call, jobs, words, key, None, None)
        call = columns.joined(results, call)
        return batch.followed_by(call, after.of_a_list() if columns.is_ragged else after)

    def _call(self, job: tuple[Call, Any, Any]) -> Call:
        call, key, word = job
        keywords = {"rng": np.random.default_rng(word)} if self._adapter.needs_word() else {}
        return self._plain.call(call, key, **keywords)

    def _count(self, call: Call, image: Field | None, layout: Layout) -> int | None:
        """How many samples the call has, if it is a batch."""
        if (samples := sample_list(image, layout)) is not None:
            return len(samples)
        if layout.listed:
            return _length_of_first_list(call)
        is_declared = layout.batched or "N" in (layout.letters or "")
        if image is None or not (is_declared or (self._guesses and len(image.shape) > 3)):
            return None
        letters = "N" if layout.batched else layout_of(image, layout)
        if "N" in letters[1:]:
            raise ValueError(
                f"{self._adapter.step!r} takes samples from axis 0, but the layout is {letters}. "
                "Move N to the front."
            )
        return image.shape[0] if letters[0] == "N" else None


def _length_of_first_list(value: Any) -> int | None:
    if isinstance(value, (tuple, Mapping)):
        items = value.values() if isinstance(value, Mapping) else value
        return next((n for n in map(_length_of_first_list, items) if n is not None), None)
    return len(value) if isinstance(value, list) else None


class _Columns:
    """A list or an array with an entry for each sample is split. All else serves every sample."""

    def __init__(self, count: int, image: Field | None, is_stacked: bool) -> None:
        self._count, self.is_ragged = count, False
        self._image = image and image.value
        self._is_stacked = is_stacked
        self._around_image = [items for items, _ in image.nesting] if image and is_stacked else []

    def _is_container(self, value: Any) -> bool:
        return isinstance(value, (Mapping, tuple)) or any(value is x for x in self._around_image)

    def _is_column(self, value: Any) -> bool:
        has_entries = isinstance(value, list) or (is_array(value) and value.ndim > 0)
        return has_entries and len(value) == self._count

    def split(self, value: Any) -> Sequence[Any]:
        if self._is_container(value) and len(value):
            items = value.values() if isinstance(value, Mapping) else value
            return [refilled(value, list(own)) for own in zip(*map(self.split, items), strict=True)]
        return unstacked(value, 0) if self._is_column(value) else [value] * self._count

    def joined(self, samples: list[Any], before: Any) -> Any:
        """The inverse of `split`. `before` is the part of the batch that the samples came from."""
        first = samples[0]
        if isinstance(before, Mapping) and isinstance(first, Mapping):
            if any(sample.keys() != first.keys() for sample in samples):
                raise ValueError(
                    "A function returned different keys for the samples of a batch. Give each the "
                    "same entries, with None where it has no value."
                )
            return refilled(
                first, [self.joined([s[k] for s in samples], before.get(k)) for k in first]
            )
        if self._is_container(before) and isinstance(first, (tuple, list)):
            models = before if len(before) == len(first) else [None] * len(first)
            pairs = zip(zip(*samples, strict=True), models, strict=True)
            return refilled(first, [self.joined(list(column), model) for column, model in pairs])
        if not self._is_column(before) and all(sample is before for sample in samples):
            return before
        stacks = is_array(before) or (self._is_stacked and not isinstance(before, list))
        column = gathered(samples, 0, before) if stacks else samples
        self.is_ragged |= before is self._image and column is samples
        return column
