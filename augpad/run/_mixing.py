"""The stage that mixes each sample of a batch, and its label, with an earlier one."""

from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..arrays._arrays import (
    backend_of,
    constant,
    device_of,
    dynamo_is_tracing,
    is_array,
    leave_graph,
    namespace,
    torch_backend,
    upload,
)
from ..arrays._types import Array
from ..batch._batch import Batch
from ..batch._labels import OPPOSITE, Labels, mixed_labels
from ..batch._layout import Frame, Layout, fit, frame_of, layout_of
from ..batch._parts import Part, Parts
from ..batch._samples import sample_list
from ..expr._streams import as_key
from ..expr._symbols import is_drawn
from ..ops._mix import WHOLE_SHARE, Mix, Mixture, mix
from ..support._cache import Cache, cached_property
from ._batch_ops import BatchOps
from ._checks import InputChecks, check_undeclared
from ._compositing import CompositeStage
from ._drawing import choices_for, traced_tensor
from ._members import own_pipeline, works_per_sample
from ._script import with_members
from ._stage import BoxChange, Done, Entry, OuterStage

_Fitted: TypeAlias = tuple[Frame, list[tuple[str, dict[str, int]]]]  # and `fit` of each image


class MixStage(OuterStage):
    """Its step is `MixUp`, `CutMix`, or a choice in which a sample takes at most one of them.

    It mixes stacked pictures all at once. Samples with objects, or in lists, are composites.
    """

    def __init__(self, entry: Entry, place: int) -> None:
        self._entry, self._step, self._inputs, self._place = entry, entry.step, entry.inputs, place
        self._mixes, self._checks = BatchOps(entry, place, Mix), InputChecks()
        ops, self._effects = self._mixes.ops, self._mixes.effects
        kinds = {(x.classes, x.labels_getter, x.is_opposite, x.draws_for, x.smoothing) for x in ops}
        if len(kinds) > 1:
            raise ValueError(
                f"The steps of {entry.step!r} mix the same labels, so give them all the same "
                "num_classes and labels_getter. If one is timm's, all must be, with the same mode "
                "and label_smoothing."
            )
        self._classes, self._getter = ops[0].classes, ops[0].labels_getter
        each = [(op.label_share, op.pixel_share, *op.box) for op in ops]
        rows = [sum(numbers) for numbers in zip(*each, strict=True)]
        self._blends, self._cuts = is_drawn(rows[1]), is_drawn(rows[2])
        self._mixes.compile(rows)  # the partner's share of the label, and then a `Mixture`'s
        self._members = list(with_members([entry.step]))
        self._forms: Cache[_Fitted] = Cache(64)
        self._later: list[Entry] = []
        self._build()

    def adopt(self, entry: Entry, place: int) -> bool:
        """Run a later step without the labels, which it would now take for an image."""
        if not works_per_sample(entry, place):
            return False
        self._later.append(entry)
        self._build()
        return True

    @cached_property
    def _composite(self) -> CompositeStage:
        return CompositeStage(self._entry, self._place)

    def extras_in(self, parts: Parts) -> Collection[Part]:
        has_objects = any(field.is_of_objects for field in parts.fields)
        return self._composite.extras_in(parts) if has_objects else super().extras_in(parts)

    def check_visibility(self, earlier: Sequence[Done], step: object) -> Sequence[Done]:
        earlier = [*earlier, (self._step, BoxChange.NOTED)]
        return super().check_visibility(earlier, step)

    def _build(self) -> None:
        later = own_pipeline(
            self._later, "Mix", self._place, for_each_view=self._entry.for_each_view
        )
        self._hold([later] if self._later else [])
        self.runs_ahead, self.per_sample, self.is_random, self.mixes = False, False, True, 2

    def run(self, batch: Batch, key: Any, /) -> Batch:
        if dynamo_is_tracing():
            return leave_graph(self.run, batch, key)
        image = batch.first_image(self._inputs) if batch.layout.is_stand_in else None
        if image and (letters := layout_of(image, batch.layout))[0] == "T":
            # A stand-in's leading axes share their draws, but for mixing the first is the batch's.
            stacked = batch.layout.with_axes(f"N{letters[1:]}".replace(".", "T"))
            mixed = self._mix(batch.with_layout(stacked), key, "batch", batch.layout)
            return mixed.with_layout(batch.layout.with_history(mixed.layout.history))
        return self._mix(batch, key, "sample", batch.layout)

    def _mix(self, batch: Batch, key: Any, draws_for: str, later_layout: Layout) -> Batch:
        op = self._mixes.ops[0]
        call, layout, repeats = batch.call, batch.layout, batch.repeats or 1
        labels = Labels(call, self._inputs, self._getter)
        parts = batch.followed_by(labels.rest).loaded(self._inputs).take(self._inputs)
        targets = [field for field in parts.fields if field.role != "image"]
        if targets and (
            sample_list(parts.fields[0], layout) or any(x.is_of_objects for x in targets)
        ):
            return self._run_later(self._composite.run(batch, key), key)
        form: object = layout, *[(x.role, x.kind, x.shape, len(x.nesting)) for x in parts.fields]
        if traced_tensor(parts.fields) is not None:  # whose lengths may be symbols
            form = None
        frame, fits = self._forms.get(form) or self._forms.keep(form, self._fit(parts, layout))
        if labels.value is None and (self._classes or not (targets or self._getter is None)):
            raise TypeError(
                f"{self._step!r} found no labels. Pass them as the second input, or as the entry "
                '"label" or "labels", or say where they are with labels_getter.'
            )
        if len(call) > 2 or isinstance(call, dict) or not is_array(call[0]):  # not just (x, labels)
            self._checks.check(parts, layout, frame, self._effects, False)
        table = self._mixes.draw(frame, () if key is None else as_key(key), parts.fields)
        samples = frame.samples
        shift = repeats % max(samples, 1) if type(samples) is int else repeats
        shift = OPPOSITE if op.is_opposite else shift
        table = _shared(table, op.draws_for if op.is_opposite else draws_for)
        # timm's training script ends its mixing by this attribute.
        if not all(getattr(x, "mixup_enabled", True) for x in self._members):
            table = table * 0
        if labels.value is not None:
            soft = mixed_labels(self._step, labels.value, self._classes, _shares(table), shift)
            soft = soft * op.smoothing[0] + op.smoothing[1] if op.smoothing else soft
        for field, (letters, factors) in zip(parts.fields, fits, strict=True):
            own = choices_for(field, table)[1:]
            if self._cuts and (factor := factors["H"]) > 1:
                own = own * constant(np.array([[1], *[[factor]] * 4]), own, own.dtype)
            mixture = Mixture(own, shift, self._blends, self._cuts)
            field.value = mix(field.value, letters, mixture, self._entry.may_overwrite)
        batch = self._run_later(batch.followed_by(parts.rebuild(), later_layout), key)
        if labels.value is None:
            return batch
        return batch.followed_by(
            labels.put_back(batch.call, self._beside(soft, parts.fields[0].value))
        )

    def _run_later(self, batch: Batch, key: Any) -> Batch:
        for pipeline in self.inner:
            batch = pipeline.run(batch, key)
        return batch

    def _fit(self, parts: Parts, layout: Layout) -> _Fitted:
        """Check that the call is a stacked batch of pictures, and read it."""
        fields = parts.fields
        for field in fields:
            check_undeclared(field, self._effects)
        for op in self._mixes.ops:
            op.check_roles(self._step, {field.role for field in fields}, set())
        is_list = not fields or sample_list(fields[0], layout) is not None
        frame = None if is_list else frame_of(fields[0], layout)
        if frame is None or frame.samples is None:
            got = f"an {fields[0]}" if frame else "a list" if fields else "no image"
            raise TypeError(
                f"{self._step!r} mixes the samples of a stacked batch, but got {got}. Call it on "
                "batches or in a Loader, after a crop or resize to one size. If this is a batch, "
                "pass a layout with N."
            )
        if self._cuts:
            self._mixes.check_axes(frame)
        return frame, [fit(field, frame) for field in fields]

    def _beside(self, labels: Array, images: Array) -> Array:
        """Labels that came as a list or an array become a tensor if the images are one."""
        is_beside_tensor = backend_of(images).channels_first
        if not isinstance(labels, np.ndarray) or not (self.makes_tensors or is_beside_tensor):
            return labels
        if backend_of(images).is_accelerated(images):
            return upload(labels, images)  # which pins an array on the way, and so does not wait
        tensor = torch_backend().from_array(labels)
        return upload(tensor, images) if is_beside_tensor else tensor


def _shared(table: Array, draws_for: str) -> Array:
    """The first sample of each pair, or of the batch, lends its column to the others."""
    if draws_for == "sample":
        return table
    xp = namespace(table)
    places = xp.arange(table.shape[1], device=device_of(table))
    lenders = xp.minimum(places, xp.flip(places)) if draws_for == "pair" else places * 0
    return xp.take(table, lenders, axis=1)


def _shares(table: Array) -> Array:
    if isinstance(table, np.ndarray):
        return np.multiply(table[0], 1 / WHOLE_SHARE, dtype=np.float32)
    xp = namespace(table)
    return xp.astype(table[0], xp.float32) * (1 / WHOLE_SHARE)
