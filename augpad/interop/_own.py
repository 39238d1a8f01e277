"""Adapters for subclasses of `Transform`, and for augpad's steps in a library's container."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arrays._types import Array
from ..batch._batch import Batch
from ..batch._fields import Field, kind_of
from ..batch._layout import Frame, Layout, layout_of
from ..expr._streams import Seeding
from ..ops._effect import Effect
from ..run._checks import Effects
from ..run._pipeline import Pipeline
from ..run._stage import foreign_stage
from ..support._cache import cached_property
from ._adapter import Adapter
from ._items import Item, first_picture, shape_of
from ._recognition import AnyStep
from ._sample import Sample
from ._samples import Samples


class UsersStep(Adapter):
    step: Any
    takes_any_call = False

    def __init__(self, step: Any, adapter_for: Callable[[AnyStep], Adapter | None]) -> None:
        """`adapter_for` is asked about the function of a `Lambda`."""
        super().__init__(step)
        self._adapter_for = adapter_for
        self.moves, self.draws = step._may_move, step._takes_rng
        self.may_draw_size = self.draws

    def effects(self) -> Sequence[Effect]:
        return [Effect(self.step, moves=self.moves, spares_masks=True, is_opaque=True)]

    def needs_word(self) -> bool:
        return self.step._takes_rng

    def check(self, items: Sequence[Item]) -> None:
        targets = [item for item in items if item.role != "image"]
        if targets and self._wraps_moving_step:
            raise TypeError(
                f"{self.step!r} calls its step on the image alone, which moves pixels but leaves "
                f"the {targets[0].role} behind. Put the step in the Compose without the Lambda."
            )

    @cached_property
    def _wraps_moving_step(self) -> bool:
        adapter = None if self.moves else self._adapter_for(self.step.function)
        effects = adapter.effects() if adapter else ()
        return Effects(effect for effect in effects if not effect.is_opaque).moving is not None

    def __call__(self, sample: Sample) -> Sample:
        step, first = self.step, sample.items[0]
        rng = None if sample.word is None else np.random.default_rng(sample.word)
        size = first.size("DHW")
        params = step.make_params(size, rng)
        for item in sample.items:
            result = step.transform(item.value, item.role, params)
            if result is None:
                raise TypeError(
                    f"{type(step).__name__} returned None for the {item.role}. Return the result, "
                    "or the value itself to leave it as it is."
                )
            item.convert(result, _layout_of_result(item, result) if item is first else item.layout)
        targets = () if self.moves else [item for item in sample.items if item.role != "image"]
        now = first.size("DHW") if targets and first.layout else size
        for target in targets if now != size else ():
            if not target.has_pixels or target.size("DHW") != now:
                raise ValueError(
                    f"{step!r} changed the image's size from {size} to {now}, but leaves the "
                    f'{target.role} beside it as it is. To move both, pass per="sample", or '
                    "subclass augpad.Transform. To leave the other input, give it the role None."
                )
        return sample


def _layout_of_result(item: Item, result: Array) -> str:
    """The layout of what a user's step has made of an image, or "" if there is no telling."""
    result = first_picture(result)
    kind = kind_of(result)
    if kind is None:
        return ""
    before = shape_of(item.value)
    if shape_of(result) == before:
        return item.layout
    try:
        layout = layout_of(Field(result, kind, "image"), Layout(item.layout).as_seen_in(before))
    except ValueError:
        return ""
    return "" if "N" in layout else layout


class LibraryLambda(Adapter):
    """torchvision's `Lambda` in a container that chooses, where it gets each input as it came."""

    def __call__(self, sample: Sample) -> Sample:
        takes_targets = hasattr(self.step, "types")  # as v2's does
        for item in sample.items:
            if takes_targets or item.role == "image":
                result = self.step(item.restore())
                item.convert(
                    result, _layout_of_result(item, result) if item.has_pixels else item.layout
                )
        return sample


class InnerStep(Adapter):
    """An augpad step that a library's container may choose. Its key is the sample's word."""

    step: Any
    moves = may_draw_size = True

    def __init__(self, step: AnyStep) -> None:
        super().__init__(step)
        entries = list(self.step._entries(None, None, Seeding()))
        # It is handed one sample's items in a row, so without labels and in an order of ours.
        self.takes_items = all(
            entry.make_stage in (None, foreign_stage)
            and not entry.inputs
            and "N" not in (entry.layout or "")
            for entry in entries
        )
        self.makes_tensors = any(getattr(entry.step, "_makes_tensors", False) for entry in entries)
        self._pipeline = Pipeline(entries)
        self.draws = self._pipeline.is_random
        self._pipelines: dict[tuple[str, ...], Pipeline] = {}

    def effects(self) -> Sequence[Effect]:
        # The image is not known yet, and a large one in colour suits nearly every step.
        return self._pipeline.effects(Frame("CHW", "tensor", {"H": 4096, "W": 4096}, None, 3))

    def __call__(self, sample: Sample) -> Sample:
        values = tuple([item.restore() for item in sample.items])
        roles = tuple([item.role for item in sample.items])
        if roles not in self._pipelines:
            self._pipelines[roles] = Pipeline(self.step._entries(None, roles, Seeding()))
        known = Layout(sample.items[0].layout).as_seen_in(shape_of(values[0]))
        batch = self._pipelines[roles].run(Batch(values, known), sample.word)
        results = Samples(batch, roles, Adapter(self.step)).items
        for item, result in zip(sample.items, results, strict=True):
            item.convert(result.value, result.layout)
        if sample.word is not None:  # so that the next such step draws anew
            sample.word += 1
        return sample
