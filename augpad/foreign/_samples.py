"""Splits a call into samples for a step that runs Python, and joins their results."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..core._layout import PASSIVE, Frame, Layout, fit, frame_of, guess
from ..core._leaves import FOREIGN_FORMATS, Call, Leaf, Roles, as_result, reference, refilled
from ..core._restacking import Unstacked
from ..core._roles import take_apart
from ..core._samples import Group, groups_of, own_sample, sample_list
from ..executors._coordinates import COORDINATE_ROLES
from ..support._arrays import Array
from ._adapter import Adapter
from ._items import Item, first_picture, form_of, gathered, shape_of, unstacked

_TENSOR_KINDS = ("tensor", "Image", "Video")


class Sample:
    """What one call of a step works on: one sample, or a whole batch. The first image is first."""

    __slots__ = ("added", "fields", "items", "leaves", "source", "word")

    def __init__(
        self,
        items: list[Item],
        fields: dict[str, Array],
        word: int | None,
        source: "Samples | None" = None,
        leaves: list[Leaf] | None = None,
    ) -> None:
        self.items, self.fields, self.source, self.leaves = items, fields, source, leaves or []
        self.word = word  # which its draws follow, unless they are the global ones
        self.added: Mapping[str, object] = {}  # keywords that the step has added

    def assemble(self, values: Mapping[Item, Array], fields: Mapping[str, Array]) -> object:
        """The inputs in the caller's own structure, with these values and None for other items."""
        if self.source is None:
            return values[self.items[0]]
        for leaf in self.source.leaves:
            leaf.value = None
        for leaf, item in zip(self.leaves, self.items, strict=True):
            leaf.value = values.get(item)
        return as_result(self.source.rebuilt(fields))


class Samples:
    """A call as items. `count` is the number of samples if it is a batch, stacked or in lists."""

    def __init__(self, call: Call, roles: Roles | None, layout: Layout, adapter: Adapter) -> None:
        self.call, self.layout = call, layout
        self._adapter = adapter
        self.parts = take_apart(call, roles, layout)
        if self.parts.load():
            self.call = call = self.parts.rebuild()
            self.parts = take_apart(call, roles, layout)
        self.leaves: list[Leaf] = []
        self.items: list[Item] = []
        self._owners: list[int | None] = []  # the sample of each item, unless it serves them all
        self.count: int | None = None
        self.is_stacked = False
        self.fields: dict[str, Array] = {}
        leaves = self.parts.leaves
        image = reference(leaves)
        if image is None or image.role in COORDINATE_ROLES:
            try:
                self.count = len(groups_of(call, [], layout, ()))  # an empty list, or an error
            except TypeError:
                if not adapter.takes_any_call:
                    raise
            return
        if adapter.reads_fields:
            # A leaf without a role, such as one-hot labels, is a field if the step says so.
            taken = [leaf.value for leaf in leaves if leaf is image or leaf.declared]
            found = adapter.fields(as_result(call)).items()
            self.fields = {name: value for name, value in found if not _is_among(value, taken)}
            fields = list(self.fields.values())
            self.parts.let_pass([leaf for leaf in leaves if _is_among(leaf.value, fields)])
            leaves = self.parts.leaves
        batch = sample_list(image, layout)
        frame, *_ = [self._add(group) for group in groups_of(call, leaves, layout, ())]
        self.frame = frame
        self.parts.let_pass([leaf for leaf in leaves if leaf not in self.leaves])
        self.is_stacked = frame.samples is not None
        self.count = len(batch) if batch is not None else frame.samples  # type: ignore[assignment]
        if len(self.leaves) > 1 and adapter.moves and adapter.needs_one_size:
            self._check_sizes()

    def _add(self, group: Group) -> Frame:
        image, frame = group.image, self._frame(group)
        for leaf in [image, *[leaf for leaf in group.leaves if leaf is not image]]:
            owner = own_sample(leaf, image, frame.samples)  # type: ignore[arg-type]
            if leaf is image and leaf.role != "masks":
                layout: str | None = frame.layout
            else:
                layout = self._layout(leaf, image, frame if owner is None else frame.one_sample())
            if layout is not None:
                self.leaves.append(leaf)
                self.items.append(Item(leaf.value, leaf.role, layout, _is_declared(leaf)))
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

    def lone_image(self, value: object) -> Item | None:
        """The item, if this value is an image or a stacked batch, and is all of the call."""
        item = self.items[0] if len(self.items) == 1 else None
        is_lone = (
            item and item.value is value and item.role == "image" and "N" not in item.layout[1:]
        )
        return item if is_lone else None

    def _layout(self, leaf: Leaf, image: Leaf, frame: Frame) -> str | None:
        """The layout of an input beside the first image, or None if it is no part of the sample."""
        if leaf.role in COORDINATE_ROLES:
            if frame.samples is None:
                return ""
            if len(leaf.value) != frame.samples or np.ndim(leaf.value) < 3 - (
                leaf.role == "coco_keypoints"
            ):
                raise ValueError(
                    f"Got {leaf} for a batch of {frame.samples}. Give a list with one array per "
                    "sample, or one array with the samples first."
                )
            return "N"
        try:
            return fit(leaf, frame)[0]
        except ValueError:
            if self._adapter.spares_tensors and leaf.kind == "tensor" and not leaf.declared:
                return None
            # Another size is no mistake before a resize, so long as the axes are plain.
            layout = guess(leaf.kind, leaf.shape)
            is_unlike = (leaf.dtype, len(leaf.shape)) != (image.dtype, len(image.shape))
            is_undecided = is_unlike and not leaf.declared
            if frame.samples is not None or layout is None or "N" in layout or is_undecided:
                raise
            return layout if leaf.role != "masks" else PASSIVE * (len(layout) - 2) + "HW"

    def whole(self, words: list[int] | None) -> Sample:
        items = [Item(i.original, i.role, i.original_layout, i.is_declared) for i in self.items]
        return Sample(items, dict(self.fields), words[0] if words else None, self, self.leaves)

    def split(self, words: list[int] | None) -> list[Sample]:
        count = self.count or 0
        samples = [Sample([], {}, words[n] if words else None, self) for n in range(count)]
        for leaf, item, owner in zip(self.leaves, self.items, self._owners, strict=True):
            role, layout, is_declared = item.role, item.layout.replace("N", ""), item.is_declared
            if owner is None:
                parts = zip(samples, unstacked(item.value, item.layout.index("N")), strict=True)
            else:
                parts = zip([samples[owner]], [item.value], strict=True)
            for sample, value in parts:
                sample.items.append(Item(value, role, layout, is_declared))
                sample.leaves.append(leaf)
        for name, values in self.fields.items():
            if not hasattr(values, "__len__") or len(values) != count:
                raise ValueError(
                    f"The batch has {count} samples, but a {type(values).__name__} that the step "
                    "reads beside the images, such as labels, does not have one entry for each. "
                    "Give a list with an entry per sample."
                )
            for sample, value in zip(samples, values, strict=True):
                sample.fields[name] = value
        return samples

    def join_whole(self, sample: Sample) -> tuple[Call, Layout]:
        for leaf, item in zip(self.leaves, sample.items, strict=True):
            leaf.value = item.restore(dense=True)
        call = self.rebuilt(sample.fields)
        if sample.added and isinstance(call, dict):
            call |= sample.added
        return call, layout_after(sample.items[0], self.layout)

    def join(self, samples: list[Sample], may_unstack: bool = False) -> tuple[Call, Layout]:
        """As `join_whole`, for the samples of `split`."""
        unstacks = may_unstack and len({form_of(x.items[0].restore()) for x in samples}) > 1
        results: dict[Leaf, list[Item]] = {leaf: [] for leaf in self.leaves}
        for sample in samples:
            for leaf, item in zip(sample.leaves, sample.items, strict=True):
                results[leaf].append(item)
        first = results[self.leaves[0]][0]
        for leaf, whole, owner in zip(self.leaves, self.items, self._owners, strict=True):
            items = results[leaf]
            if owner is not None:
                leaf.value = items[0].restore(dense=True)
                continue
            values, layout = [item.restore() for item in items], items[0].layout
            layout = whole.layout if layout == whole.layout.replace("N", "") else "N" + layout
            if unstacks:
                leaf.value = Unstacked(values)
                continue
            leaf.value = gathered(values, layout.index("N"), whole.value)
            is_listed = leaf.value is values or not hasattr(first_picture(leaf.value), "dtype")
            if items[0] is first and not is_listed:
                first = Item(leaf.value, leaf.role, layout)
        fields = {
            name: gathered([sample.fields[name] for sample in samples], 0, original)
            for name, original in self.fields.items()
        }
        return self.rebuilt(fields), layout_after(first, self.layout, "N" not in first.layout)

    def rebuilt(self, fields: Mapping[str, Array]) -> Call:
        """The call with the leaves' present values, and these in place of its fields."""
        call = self.parts.rebuild()
        new = {id(self.fields[n]): v for n, v in fields.items() if v is not self.fields[n]}
        return _replaced(self.call, call, new) if new else call


def _is_declared(leaf: Leaf) -> bool:
    """For coordinates a key such as "bboxes" is not enough, as it does not say the format."""
    if leaf.role not in COORDINATE_ROLES:
        return leaf.declared
    return leaf.is_in_inputs and leaf.given not in FOREIGN_FORMATS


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
