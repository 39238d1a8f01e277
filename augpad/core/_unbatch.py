"""Takes a batch apart into calls of one sample each, and puts their results together."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..executors._coordinates import BOX_ROLES
from ..executors._portable import in_order
from ..executors._route import RAGGED_BATCH
from ..support._arrays import Array, memory_order, namespace
from ._layout import Frame, Layout, fit, frame_of
from ._leaves import PIXEL_ROLES, Call, Container, Leaf, Part, Parts, kind_of, reference, refilled
from ._pipeline import OBSERVER, Observer
from ._samples import sample_list


class Batch:
    """A list or an array with an entry for each sample is split. All else serves every sample."""

    def __init__(self, parts: Parts, count: int, layout: Layout, frame: Frame | None) -> None:
        self._root, self.count, self._frame = parts.root, count, frame
        self._image, self._whole = reference(parts.leaves), layout
        letters = frame.layout if frame else layout.letters
        self.layout = layout.with_axes(letters and letters.replace("N", ""))  # of one sample
        if self._image and (frame or layout.rank):
            self.layout = self.layout.as_seen_in(self._first_shape(self._image))

    @staticmethod
    def of(parts: Parts, layout: Layout) -> "Batch | None":
        image = reference(parts.leaves)
        if (samples := sample_list(image, layout)) is not None:
            return Batch(parts, len(samples), layout, None)
        frame = frame_of(image, layout) if image else None
        if frame is None or frame.samples is None:
            return None
        return Batch(parts, int(frame.samples), layout, frame)

    def _first_shape(self, image: Leaf) -> Sequence[int]:
        axis = self._frame.layout.index("N") if self._frame else -1
        return [length for place, length in enumerate(image.shape) if place != axis]

    def sample(self, number: int) -> Call:
        return self._pick(self._root, number)

    def _pick(self, part: Part, number: int | None) -> Any:
        """`number` is None inside the entry of a list, which is one sample's already."""
        if not isinstance(part, Container):
            axis = None if number is None else self._sample_axis(part)
            if axis is None or number is None:
                return part.value
            own = part.value[(*[slice(None)] * axis, number) if axis else number]
            if observer := _observer_of(part):
                observer.split(part.value, number, own)
            return own
        if number is not None and self._is_split(part):
            return self._pick(part.parts[number], None)
        return refilled(part.model, [self._pick(each, number) for each in part.parts])

    def _is_split(self, part: Container) -> bool:
        """Whether it is a list with an entry for each sample. One around a stacked image is not."""
        around = self._image.nesting if self._frame and self._image else ()
        is_list = isinstance(part.model, list) and all(part.model is not x for x, _ in around)
        return is_list and len(part.parts) == self.count

    def _sample_axis(self, part: Any) -> int | None:
        if isinstance(part, Leaf) and part.role in PIXEL_ROLES and self._frame:
            return fit(part, self._frame)[0].index("N")
        shape = part.value.shape if kind_of(part.value) in ("array", "tensor") else ()
        if shape and shape[0] == self.count:
            return 0
        if isinstance(part, Leaf):
            raise ValueError(
                f"The batch has {self.count} samples, but the {part} does not have one entry for "
                "each. Give a list with an entry per sample."
            )
        return None

    def joined(self, calls: Sequence[Call], layout: Layout) -> tuple[Call, Layout]:
        """`layout` is that of the samples' results."""
        call = self._join(self._root, calls)
        if self._frame is None:
            return call, layout._replace(listed=True)
        if layout.letters is None:
            return call, layout.with_axes(None, batched=True)
        axis, rank = self._frame.layout.index("N"), layout.rank and layout.rank + 1
        letters = f"{layout.letters[:axis]}N{layout.letters[axis:]}"
        return call, layout._replace(letters=letters, batched=self._whole.batched, rank=rank)

    def _join(self, part: Part, results: Sequence[Any]) -> Any:
        if not isinstance(part, Container):
            axis = self._sample_axis(part)
            if axis is None:
                return part.value
            stack = _stacked(results, axis, part.value)
            if observer := _observer_of(part):
                observer.stack(results, stack)
            return stack
        if self._is_split(part):
            return list(results)
        if not have_structure(results, part.model):
            raise TypeError(
                "A step that only some samples of a batch take has added or dropped an input or a "
                "key. It must return what it was given, changed or not."
            )
        pairs = zip(part.parts, names_in(part), strict=True)
        return refilled(
            part.model, [self._join(p, [r[name] for r in results]) for p, name in pairs]
        )


def _observer_of(part: Part) -> Observer | None:
    is_boxes = isinstance(part, Leaf) and part.role in BOX_ROLES and len(part.shape) == 3
    return OBSERVER.get() if is_boxes else None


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


def names_in(part: Container) -> Sequence[object]:
    """The keys or indices of its parts."""
    return list(part.model) if isinstance(part.model, Mapping) else range(len(part.parts))


def have_structure(values: Sequence[object], model: Any) -> bool:
    if isinstance(model, Mapping):
        return all(isinstance(x, Mapping) and x.keys() == model.keys() for x in values)
    return all(isinstance(x, (list, tuple)) and len(x) == len(model) for x in values)
