"""Splits a call into samples for a step that runs Python, and joins their results."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..arrays._types import Array
from ..batch._batch import Batch
from ..batch._fields import (
    COORDINATE_ROLES,
    FOREIGN_FORMATS,
    Call,
    Field,
    Roles,
    as_result,
    reference,
)
from ..batch._layout import PASSIVE, Frame, Layout, fit, frame_of, guess
from ..batch._parts import refilled
from ..batch._restacking import Unstacked
from ..batch._samples import Group, groups_of, own_sample, sample_list
from ._adapter import Adapter
from ._items import Item, first_picture, form_of, gathered, shape_of, unstacked
from ._sample import Sample

_TENSOR_KINDS = ("tensor", "Image", "Video")


class Samples:
    """A call as items. `count` is the number of samples if it is a batch, stacked or in lists."""

    def __init__(self, batch: Batch, roles: Roles | None, adapter: Adapter) -> None:
        batch = batch.loaded(roles)
        self.call, self.layout = call, layout = batch.call, batch.layout
        self._adapter, self.parts = adapter, batch.take(roles)
        self.fields: list[Field] = []
        self.items: list[Item] = []
        self._owners: list[int | None] = []  # the sample of each item, unless it serves them all
        self.count: int | None = None
        self.is_stacked = False
        self.extras: dict[str, Array] = {}
        fields = self.parts.fields
        image = reference(fields)
        if image is None or image.role in COORDINATE_ROLES:
            try:
                self.parts.let_pass(fields)
                self.count = len(groups_of(self.parts, layout))  # an empty list, or an error
            except TypeError:
                if not adapter.takes_any_call:
                    raise
            return
        if adapter.reads_extras:
            # A field without a role, such as one-hot labels, is an extra if the step says so.
            taken = [field.value for field in fields if field is image or field.declared]
            found = adapter.extras(as_result(call)).items()
            self.extras = {name: value for name, value in found if not _is_among(value, taken)}
            extras = list(self.extras.values())
            self.parts.let_pass([field for field in fields if _is_among(field.value, extras)])
            fields = self.parts.fields
        listed = sample_list(image, layout)
        frame, *_ = [self._add(group) for group in groups_of(self.parts, layout)]
        self.frame = frame
        self.parts.let_pass([field for field in fields if field not in self.fields])
        self.is_stacked = frame.samples is not None
        self.count = len(listed) if listed is not None else frame.samples  # type: ignore[assignment]
        if len(self.fields) > 1 and adapter.moves and adapter.needs_one_size:
            self._check_sizes()

    def _add(self, group: Group) -> Frame:
        image, frame = group.image, self._frame(group)
        for field in [image, *[field for field in group.fields if field is not image]]:
            owner = own_sample(field, image, frame.samples)  # type: ignore[arg-type]
            if field is image and field.role != "masks":
                layout: str | None = frame.layout
            else:
                layout = self._layout(field, image, frame if owner is None else frame.one_sample())
            if layout is not None:
                self.fields.append(field)
                self.items.append(Item(field.value, field.role, layout, _is_declared(field)))
                self._owners.append(group.number if owner is None else owner)
        return frame

    def _frame(self, group: Group) -> Frame:
        image, known = group.image, group.layout
        if not (self._adapter.assumes_chw and image.kind in _TENSOR_KINDS):
            return frame_of(image, known)
        try:
            return frame_of(image, known)
        except ValueError:
            if known.letters and len(image.shape) == known.rank:
                raise
            letters = "N" * known.batched + "CHW".rjust(len(image.shape) - known.batched, PASSIVE)
            return frame_of(image, Layout(letters))

    def _check_sizes(self) -> None:
        sizes: dict[int | None, tuple[int, ...]] = {}
        for item, owner in zip(self.items, self._owners, strict=True):
            if not (item.has_pixels and (size := item.size())):
                continue
            first = sizes.setdefault(None if self.is_stacked else owner, size)
            if size != first:
                raise ValueError(
                    f"{type(self._adapter.step).__name__} got an image of size {first} beside "
                    f"another input of size {size}, and would not keep them aligned. Resize them "
                    "to one size first, or use augpad's step, which keeps inputs aligned if one's "
                    "size is a whole multiple of the other's. To leave one, give it the role None."
                )

    def only_image(self, value: object) -> Item | None:
        """The item, if this value is an image or a stacked batch, and is all of the call."""
        item = self.items[0] if len(self.items) == 1 else None
        is_only = (
            item and item.value is value and item.role == "image" and "N" not in item.layout[1:]
        )
        return item if is_only else None

    def _layout(self, field: Field, image: Field, frame: Frame) -> str | None:
        """The layout of an input beside the first image, or None if it is no part of the sample."""
        if field.role in COORDINATE_ROLES:
            if frame.samples is None:
                return ""
            least_rank = 2 if field.role == "coco_keypoints" else 3
            if len(field.value) != frame.samples or np.ndim(field.value) < least_rank:
                raise ValueError(
                    f"Got {field} for a batch of {frame.samples}. Give a list with one array per "
                    "sample, or one array with the samples first."
                )
            return "N"
        try:
            return fit(field, frame)[0]
        except ValueError:
            if self._adapter.spares_tensors and field.kind == "tensor" and not field.declared:
                return None
            # Another size is no mistake before a resize, so long as the axes are plain.
            layout = guess(field.kind, field.shape)
            is_unlike = (field.dtype, len(field.shape)) != (image.dtype, len(image.shape))
            is_undecided = is_unlike and not field.declared
            if frame.samples is not None or layout is None or "N" in layout or is_undecided:
                raise
            return layout if field.role != "masks" else PASSIVE * (len(layout) - 2) + "HW"

    def whole(self, words: list[int] | None) -> Sample:
        items = [Item(i.original, i.role, i.original_layout, i.is_declared) for i in self.items]
        return Sample(items, dict(self.extras), words[0] if words else None, self, self.fields)

    def split(self, words: list[int] | None) -> list[Sample]:
        count = self.count or 0
        samples = [Sample([], {}, words[n] if words else None, self) for n in range(count)]
        for field, item, owner in zip(self.fields, self.items, self._owners, strict=True):
            role, layout, is_declared = item.role, item.layout.replace("N", ""), item.is_declared
            if owner is None:
                parts = zip(samples, unstacked(item.value, item.layout.index("N")), strict=True)
            else:
                parts = zip([samples[owner]], [item.value], strict=True)
            for sample, value in parts:
                sample.items.append(Item(value, role, layout, is_declared))
                sample.fields.append(field)
        for name, values in self.extras.items():
            if not hasattr(values, "__len__") or len(values) != count:
                raise ValueError(
                    f"The batch has {count} samples, but a {type(values).__name__} that the step "
                    "reads beside the images, such as labels, does not have one entry for each. "
                    "Give a list with an entry per sample."
                )
            for sample, value in zip(samples, values, strict=True):
                sample.extras[name] = value
        return samples

    def join_whole(self, sample: Sample) -> tuple[Call, Layout]:
        for field, item in zip(self.fields, sample.items, strict=True):
            field.value = item.restore(dense=True)
        call = self.rebuilt(sample.extras)
        if sample.added and isinstance(call, dict):
            call |= sample.added
        return call, layout_after(sample.items[0], self.layout)

    def join(self, samples: list[Sample], may_unstack: bool) -> tuple[Call, Layout]:
        """As `join_whole`, for the samples of `split`."""
        unstacks = may_unstack and len({form_of(x.items[0].restore()) for x in samples}) > 1
        results: dict[Field, list[Item]] = {field: [] for field in self.fields}
        for sample in samples:
            for field, item in zip(sample.fields, sample.items, strict=True):
                results[field].append(item)
        first = results[self.fields[0]][0]
        for field, whole, owner in zip(self.fields, self.items, self._owners, strict=True):
            items = results[field]
            if owner is not None:
                field.value = items[0].restore(dense=True)
                continue
            values, layout = [item.restore() for item in items], items[0].layout
            layout = whole.layout if layout == whole.layout.replace("N", "") else "N" + layout
            if unstacks:
                field.value = Unstacked(values)
                continue
            field.value = gathered(values, layout.index("N"), whole.value)
            is_listed = field.value is values or not hasattr(first_picture(field.value), "dtype")
            if items[0] is first and not is_listed:
                first = Item(field.value, field.role, layout)
        extras = {
            name: gathered([sample.extras[name] for sample in samples], 0, original)
            for name, original in self.extras.items()
        }
        return self.rebuilt(extras), layout_after(first, self.layout, "N" not in first.layout)

    def rebuilt(self, extras: Mapping[str, Array]) -> Call:
        """The call with the fields' present values, and these in place of its extras."""
        call = self.parts.rebuild()
        new = {id(self.extras[n]): v for n, v in extras.items() if v is not self.extras[n]}
        return _replaced(self.call, call, new) if new else call


def _is_declared(field: Field) -> bool:
    """For coordinates a key such as "bboxes" is not enough, as it does not say the format."""
    if field.role not in COORDINATE_ROLES:
        return field.declared
    return field.is_in_inputs and field.given not in FOREIGN_FORMATS


def layout_after(image: Item, known: Layout, is_listed: bool = False) -> Layout:
    """What the next stage is to know of the first image, which has been restored."""
    letters, value = image.layout, image.value
    batched = known.batched and not is_listed
    if image.role != "image":  # a mask's own axes do not tell an image's
        return known
    if "W" not in letters or PASSIVE in letters:
        return known.with_axes(None, batched or letters == "N", is_listed)
    shape = shape_of(first_picture(value))
    channels = shape[letters.index("C")] if "C" in letters else None
    return known.with_axes(letters, batched, is_listed, len(letters), channels)


def _is_among(value: object, values: Sequence[object]) -> bool:
    return any(value is other for other in values)


def _replaced(original: Array, rebuilt: Array, new: Mapping[int, Array]) -> Array:
    """`rebuilt` has the structure of `original`, in which the things to replace are known by id."""
    if id(original) in new:
        return new[id(original)]
    if isinstance(original, Mapping):
        return refilled(
            rebuilt, [_replaced(original[name], rebuilt[name], new) for name in rebuilt]
        )
    is_alike = isinstance(original, (tuple, list)) and type(rebuilt) is type(original)
    if is_alike and len(original) == len(rebuilt):
        return refilled(
            rebuilt, [_replaced(*pair, new) for pair in zip(original, rebuilt, strict=True)]
        )
    return rebuilt
