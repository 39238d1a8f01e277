"""Takes a batch apart into calls of one sample each, and puts their results together."""

from collections.abc import Collection, Sequence
from typing import Any

from ..arrays._arrays import backend_of, in_order, memory_order, namespace
from ..arrays._types import Array
from ._batch import Batch
from ._fields import BOX_ROLES, PIXEL_ROLES, Field, Roles, kind_of, reference
from ._layout import Frame, fit, frame_of
from ._parts import Container, Part, Parts, refilled
from ._paths import Path, have_structure, names_in
from ._restacking import Unstacked
from ._rows import opened, value_of
from ._samples import RAGGED_BATCH, sample_list
from ._visibility import Visibility


class Splitter:
    """A list or an array with an entry for each sample is split. All else serves every sample."""

    def __init__(self, batch: Batch, parts: Parts, count: int, frame: Frame | None) -> None:
        self._batch, self.count, self._frame = batch, count, frame
        self._root = opened(parts.root, ())
        self._image, layout = reference(parts.fields), batch.layout
        letters = frame.layout if frame else layout.letters
        self._layout = layout.with_axes(letters and letters.replace("N", ""))  # of one sample
        if self._image and (frame or layout.rank):
            self._layout = self._layout.as_seen_in(self._first_shape(self._image))

    @staticmethod
    def of(batch: Batch, inputs: Roles | None) -> "Splitter | None":
        """None if the call is one sample."""
        parts = batch.read(inputs)
        image = reference(parts.fields)
        if (samples := sample_list(image, batch.layout)) is not None:
            return Splitter(batch, parts, len(samples), None)
        frame = frame_of(image, batch.layout) if image else None
        if frame is None or frame.samples is None:
            return None
        return Splitter(batch, parts, int(frame.samples), frame)

    def _first_shape(self, image: Field) -> Sequence[int]:
        axis = self._frame.layout.index("N") if self._frame else -1
        return [length for place, length in enumerate(image.shape) if place != axis]

    def sample(self, number: int) -> Batch:
        return self._batch.followed_by(self._pick(self._root, number), self._layout)

    def _pick(self, part: Part, number: int | None) -> Any:
        """`number` is None inside the entry of a list, which is one sample's already."""
        if number is not None and self._is_split(part):
            is_read = isinstance(part, Container)
            return self._pick(part.parts[number], None) if is_read else part.value[number]  # type: ignore[union-attr]
        if isinstance(part, Container):
            return refilled(part.model, [self._pick(each, number) for each in part.parts])
        axis = None if number is None else self._sample_axis(part)
        if axis is None or number is None:
            return part.value
        own = part.value[(*[slice(None)] * axis, number) if axis else number]
        # The class gives a sample its role.
        if cls := backend_of(part.value).pixel_class(part.value):
            own = backend_of(own).with_class(own, cls)
        if visibility := self._visibility_of(part):
            visibility.split(part.value, number, own)
        return own

    def _is_split(self, part: Part) -> bool:
        """Whether it is a list with an entry for each sample. One around a stacked image is not."""
        items = value_of(part)
        is_sequence = not isinstance(part, Field) and isinstance(items, (list, tuple))
        if not is_sequence or len(items) != self.count:
            return False
        around = [each for each, _ in self._image.nesting] if self._image else []
        if isinstance(items, tuple):  # as `zip(*samples)` gives it, unless it may be one of views
            is_call = part is self._root or any(items is each for each in around)
            are_views = any(type(each) is tuple and len(each) == self.count for each in around)
            return not (is_call or are_views)
        return not (self._frame and any(items is each for each in around))

    def _sample_axis(self, part: Any) -> int | None:
        if isinstance(part, Field) and part.role in PIXEL_ROLES and self._frame:
            return fit(part, self._frame)[0].index("N")
        shape = part.value.shape if kind_of(part.value) in ("array", "tensor") else ()
        if shape and shape[0] == self.count:
            return 0
        if isinstance(part, Field):
            raise ValueError(
                f"The batch has {self.count} samples, but the {part} does not have one entry for "
                "each. Give a list with an entry per sample."
            )
        return None

    def joined(
        self, samples: Sequence[Batch], rows: Collection[Path] = (), unstacks: bool = False
    ) -> Batch:
        """What lies at the paths in `rows` becomes a list. With `unstacks`, the pictures do too."""
        call = self._join(self._root, [sample.call for sample in samples], (), rows, unstacks)
        layout = samples[0].layout._replace(is_item=self._batch.layout.is_item)
        if self._frame is None or unstacks:
            layout = layout._replace(listed=True)
        elif layout.letters is None:
            layout = layout.with_axes(None, batched=True)
        else:
            axis, rank = self._frame.layout.index("N"), layout.rank and layout.rank + 1
            letters = f"{layout.letters[:axis]}N{layout.letters[axis:]}"
            layout = layout._replace(letters=letters, batched=self._batch.layout.batched, rank=rank)
        return self._batch.followed_by(call, layout)

    def _join(
        self, part: Part, results: Sequence[Any], path: Path, rows: Collection[Path], unstacks: bool
    ) -> Any:
        if self._is_split(part):
            return refilled(value_of(part), list(results))
        if path in rows:
            return list(results)
        if not isinstance(part, Container):
            axis = self._sample_axis(part)
            if axis is None:
                return part.value
            if unstacks and isinstance(part, Field):
                return Unstacked(results)
            stack = _stacked(results, axis, part.value)
            if visibility := self._visibility_of(part):
                visibility.stack(results, stack)
            return stack
        if not have_structure(results, part.model):
            raise TypeError(
                "A step that only some samples of a batch take has added or dropped an input or a "
                "key. It must return what it was given, changed or not."
            )
        joined = [
            self._join(each, [result[name] for result in results], (*path, name), rows, unstacks)
            for each, name in zip(part.parts, names_in(part), strict=True)
        ]
        return refilled(part.model, joined)

    def _visibility_of(self, part: Part) -> Visibility | None:
        is_boxes = isinstance(part, Field) and part.role in BOX_ROLES and len(part.shape) == 3
        return self._batch.visibility if is_boxes else None


def _stacked(samples: Sequence[Array], axis: int, model: Array) -> Array:
    if getattr(model, "dtype", None) == object:  # noqa: E721 (a dtype, which is not the class)
        stack = model.copy()
        for number, sample in enumerate(samples):
            stack[number] = sample
        return stack
    kinds = {(type(x).__name__, str(getattr(x, "dtype", "no dtype"))) for x in samples}
    if len(kinds) > 1 or not hasattr(samples[0], "dtype"):
        shown = " and ".join(sorted(f"{kind} of {dtype}" for kind, dtype in kinds))
        raise TypeError(
            f"The samples of this batch came out as {shown}, so they cannot stay stacked. Put the "
            "step that converts them outside the RandomApply or RandomChoice."
        )
    if len({tuple(sample.shape) for sample in samples}) > 1:
        raise ValueError(RAGGED_BATCH)
    stack = namespace(samples[0]).stack(samples, axis=axis)
    keeps_form = kind_of(stack) in ("tensor", kind_of(model)) and stack.ndim == model.ndim
    stack = in_order(stack, memory_order(model) if keeps_form else None)
    is_typed = kind_of(model) in ("Image", "Video", "Mask") and kind_of(stack) == "tensor"
    return stack.as_subclass(type(model)) if is_typed else stack
