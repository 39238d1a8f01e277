"""The stage that mixes each sample of a batch, and its label, with an earlier one."""

from typing import Any, TypeAlias

import numpy as np

from ..executors._execute import tensors
from ..executors._mix import WHOLE_SHARE, Mixture, mix
from ..expressions._code import compile_code
from ..expressions._draws import Key, Sampler
from ..expressions._symbols import input_symbols, is_drawn, minimum
from ..ops._effect import Effect
from ..ops._mix import Mix
from ..support._arrays import (
    Array,
    constant,
    dynamo_is_tracing,
    is_array,
    is_tensor,
    is_tracer,
    namespace,
    untraced,
    upload,
)
from ..support._cache import Cache
from ._checks import Effects, InputChecks, check_undeclared
from ._drawing import check_replayable, choices_for, draw_table, take_words, traced_tensor
from ._labels import Labels, mixed_labels
from ._layout import Frame, Layout, fit, frame_of
from ._leaves import Call, Leaf, Parts
from ._members import Holder, own_pipeline, works_per_sample
from ._roles import take_apart
from ._samples import sample_list
from ._script import Script
from ._stage import Entry
from ._streams import as_key

_Fitted: TypeAlias = tuple[Frame, list[tuple[str, dict[str, int]]]]  # and `fit` of each image


class MixStage(Holder):
    """Its step is `MixUp`, `CutMix`, or a choice in which a sample takes at most one of them."""

    needs_labels = True

    def __init__(self, entry: Entry, place: int) -> None:
        self._step, self._inputs, self._place = entry.step, entry.inputs, place
        self._checks = InputChecks()
        self._effects = Effects([Effect(entry.step, moves=True, spares_masks=True)])
        own = [entry.source, *getattr(entry.step, "member_sources", ())]
        self._sources = [
            each for n, each in enumerate(own) if each.is_global or each not in own[:n]
        ]
        sizes = dict(zip("HW", input_symbols(0, 2), strict=True))
        script = Script(Frame("NHW", "array", sizes, None), self._sources)
        script.describe(entry.step, place, 0)
        ops = [op for op in script.ops if isinstance(op, Mix)]
        if len({(op.classes, op.labels_getter) for op in ops}) > 1:
            raise ValueError(
                f"The steps of {entry.step!r} mix the same labels, so give them all the same "
                "num_classes and labels_getter."
            )
        self._classes, self._getter = ops[0].classes, ops[0].labels_getter
        each = [(op.label_share, op.pixel_share, *op.box) for op in ops]
        rows = [sum(numbers) for numbers in zip(*each, strict=True)]
        self._blends, self._cuts = is_drawn(rows[1]), is_drawn(rows[2])
        zero = minimum(script.draws[0], 0)  # as only what is drawn gets a row of the table
        rows = [row if is_drawn(row) else zero for row in rows]
        self._sampler = Sampler(compile_code(rows, (), draws=True))
        self._forms: Cache[_Fitted] = Cache(64)
        self._later: list[Entry] = []
        self._build()

    def take(self, entry: Entry, place: int) -> bool:
        """Run a later step without the labels, which it would now take for an image."""
        if not works_per_sample(entry, place):
            return False
        self._later.append(entry)
        self._build()
        return True

    def _build(self) -> None:
        later = own_pipeline(self._later, "Mix", self._place, for_each_view=self.views_before)
        self._hold([later] if self._later else [])
        self.runs_ahead, self.per_sample, self.is_random = False, False, True

    def run(self, call: Call, key: Any, layout: Layout, /) -> tuple[Call, Layout]:
        if dynamo_is_tracing():
            return untraced(self.run, call, key, layout)
        labels = Labels(call, self._inputs, self._getter)
        parts = take_apart(labels.rest, self._inputs, layout)
        if parts.load():
            parts = take_apart(parts.rebuild(), self._inputs, layout)
        form: object = layout, *[(x.role, x.kind, x.shape, len(x.nesting)) for x in parts.leaves]
        if traced_tensor(parts.leaves) is not None:  # whose lengths may be symbols
            form = None
        frame, fits = self._forms.get(form) or self._forms.keep(form, self._fit(parts, layout))
        if labels.value is None:
            raise TypeError(
                f"{self._step!r} found no labels. Pass them as the second input, or as the entry "
                '"label" or "labels", or say where they are with labels_getter.'
            )
        if len(call) > 2 or isinstance(call, dict) or not is_array(call[0]):  # beside the two
            self._checks.check(parts, layout, frame, self._effects, False)
        table = self._draw(frame, () if key is None else as_key(key), parts.leaves)
        samples = frame.samples
        shift = self.repeats % max(samples, 1) if type(samples) is int else self.repeats
        soft = mixed_labels(self._step, labels.value, self._classes, _shares(table), shift)
        for leaf, (letters, factors) in zip(parts.leaves, fits, strict=True):
            own = choices_for(leaf, table)[1:]
            if self._cuts and (factor := factors["H"]) > 1:
                own = own * constant(np.array([[1], *[[factor]] * 4]), own, own.dtype)
            mixture = Mixture(own, shift, self._blends, self._cuts)
            leaf.value = mix(leaf.value, letters, mixture, self.may_overwrite)
        call = parts.rebuild()
        for pipeline in self._pipelines:
            call, layout = pipeline.run(call, key, layout)
        return labels.put_back(call, self._beside(soft, parts.leaves[0].value)), layout

    def _fit(self, parts: Parts, layout: Layout) -> _Fitted:
        """Check that the call is a stacked batch of images with no other targets, and read it."""
        leaves = parts.leaves
        for leaf in leaves:
            check_undeclared(leaf, self._effects)
            if leaf.role != "image":
                raise TypeError(
                    f"{self._step!r} got {leaf}, but can mix only images and labels. Leave masks, "
                    "boxes and points out, or do not mix."
                )
        is_list = not leaves or sample_list(leaves[0], layout) is not None
        frame = None if is_list else frame_of(leaves[0], layout)
        if frame is None or frame.samples is None:
            got = f"an {leaves[0]}" if frame else "a list" if leaves else "no image"
            raise TypeError(
                f"{self._step!r} mixes the samples of a stacked batch, but got {got}. Call it on "
                "batches or in a Loader, after a crop or resize to one size. If this is a batch, "
                "pass a layout with N."
            )
        if self._cuts and not {"H", "W"} <= frame.sizes.keys():
            raise ValueError(
                f"{self._step!r} works on axes H and W, but the input's spatial axes are "
                f"{''.join(frame.sizes)}. Pass a layout that has them."
            )
        return frame, [fit(leaf, frame) for leaf in leaves]

    def _draw(self, frame: Frame, key: Key, leaves: list[Leaf]) -> Array:
        """A column for each sample: the partner's share of its label, and then a `Mixture`'s."""
        check_replayable(leaves, key)
        traced, samples = traced_tensor(leaves), frame.samples
        sizes = [int(frame.sizes.get(axis, 1)) for axis in "HW"]
        words = take_words(self._sources, key, traced)
        table = draw_table(self._sampler, sizes, words, key, None, samples, traced is not None)  # type: ignore[arg-type]
        return table.astype(np.int32) if is_tracer(table) else table  # JAX's usual integers hold it

    def _beside(self, labels: Array, images: Array) -> Array:
        """Labels that came as a list or an array become a tensor if the images are one."""
        if not isinstance(labels, np.ndarray) or not (self.makes_tensors or is_tensor(images)):
            return labels
        tensor = tensors().from_array(labels)
        return upload(tensor, images) if is_tensor(images) else tensor


def _shares(table: Array) -> Array:
    if isinstance(table, np.ndarray):
        return np.multiply(table[0], 1 / WHOLE_SHARE, dtype=np.float32)
    xp = namespace(table)
    return xp.astype(table[0], xp.float32) * (1 / WHOLE_SHARE)
