"""Refuses a call whose inputs the steps would spoil. It runs when a kind of call is first seen."""

import collections
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from ..executors._execute import tensors
from ..ops._effect import Effect
from ..support._arrays import Host, dtype_name, dynamo_is_tracing, is_readable, is_tensor
from ..support._cache import Cache
from ._coordinate_checks import check_format, check_unmoved
from ._layout import Frame, History, Layout, guess
from ._leaves import COORDINATE_ROLES, PIXEL_ROLES, Container, Leaf, Part, Parts, reference
from ._ranges import Values, check_pixels, follow_range
from ._roles import size_ratio

# A blank image or an empty table says nothing, so the next is looked at. That ends after this many
# calls, as an error must not come hours into a run.
_MOST_BLANK_CALLS = 256


class Effects:
    """Those of a stage's steps, in order."""

    def __init__(self, effects: Iterable[Effect]) -> None:
        self.in_order = list(effects)
        every = list(_flattened(self.in_order))
        self.moving = next((each for each in every if each.moves), None)
        self.blending = next((each for each in every if each.blends), None)
        self.sparing = next((each for each in every if each.spares_masks or each.blends), None)
        self.dropping = next((each for each in every if each.drops_rows), None)
        fills = [each.mask_fill for each in every if type(each.mask_fill) in (int, float)]
        self._mask_fills = tuple(fills)
        self._values: Cache[Values] = Cache(64)

    def values_after(self, image: Leaf, history: History) -> Values:
        before = Values.of(image, history.range)
        return self._values.get(before) or self._values.keep(
            before, follow_range(self.in_order, before)
        )

    def history_after(self, image: Leaf | None, history: History) -> History:
        values = self.values_after(image, history) if image and image.role == "image" else None
        return History(
            values.range if values and values.kind == "f" else None,
            history.has_moved or self.moving is not None,
            history.has_only_decided or self.sparing is not None,
            tuple(dict.fromkeys(history.mask_fills + self._mask_fills)),
        )


def _flattened(effects: Iterable[Effect]) -> Iterator[Effect]:
    for effect in effects:
        yield effect
        for branch in effect.branches:
            yield from _flattened(branch)


class InputChecks:
    """A stage's checks, which remember the inputs whose values have passed."""

    def __init__(self) -> None:
        self._calls_left: dict[object, int] = collections.defaultdict(lambda: _MOST_BLANK_CALLS)

    def check(
        self,
        parts: Parts,
        layout: Layout,
        frame: Frame,
        effects: Effects,
        is_random: bool,
        *,
        samples: Host | None = None,
        fields: Collection[object] = (),
        reads_formats: bool = False,
    ) -> bool:
        """Return whether calls of this kind need no further look.

        `samples` picks those of a stacked batch. `fields` have no role, but the step reads them.
        With `reads_formats`, it has been told the format of the coordinates in its own way.
        """
        leaves = parts.leaves
        for leaf in leaves:
            if not leaf.declared:
                check_undeclared(leaf, effects)
        if effects.moving:
            _check_passing(parts, frame, effects.moving.step, fields)
            check_unmoved(parts, layout, frame, effects.moving.step, fields)
        if is_random and layout.letters is None and not (layout.listed or layout.is_item):
            self._check_shared_draw(parts)
        waiting: set[object] = set()
        for leaf in leaves:
            key: object = leaf.role, leaf.name, leaf.dtype
            if leaf.role == "image":
                step = effects.values_after(leaf, layout.history).assumed_by
            else:
                step = (
                    (effects.moving or effects.dropping) if leaf.role in COORDINATE_ROLES else None
                )
            if step is None or not self._calls_left[key] or not _has_values(leaf.value):
                continue
            if leaf.role == "image":
                has_passed = check_pixels(leaf, step, None if leaf.nesting else samples)
            else:
                has_passed = check_format(leaf, frame, reads_formats, effects.moving is None)
            if has_passed:
                self._calls_left[key] = 0
            else:
                waiting.add(key)
        for key in waiting:
            self._calls_left[key] = max(self._calls_left[key] - 1, 0)
        return not any(self._calls_left[key] for key in waiting)

    def _check_shared_draw(self, parts: Parts) -> None:
        image = reference(parts.leaves)
        lists = [x for x, _ in image.nesting if isinstance(x, list) and len(x) > 1] if image else []
        if not (image and lists) or "N" in (letters := guess(image.kind, image.shape) or "N"):
            return
        key = "list", len(parts.root.parts)
        if self._calls_left[key] and _has_labels_for(parts.root, lists[-1]):
            raise ValueError(
                f"Got {len(lists[-1])} images in a list, and a label or target for each. If they "
                f'are a batch, pass layout="N{letters}", for a draw each. If they belong together, '
                f'such as the frames of a clip, pass layout="{letters}", for one draw.'
            )
        self._calls_left[key] = 0


def _has_values(value: Any) -> bool:
    """A trace has none, and to read them would break the capture of a CUDA graph."""
    if is_tensor(value) and (dynamo_is_tracing() or tensors().is_capturing(value.device)):
        return False
    return is_readable(value)


def check_undeclared(leaf: Leaf, effects: Effects) -> None:
    words = re.split("[^a-z]", str(leaf.name).lower())
    if effects.moving and "flow" in words and leaf.role != "flow" and 2 in leaf.shape:
        raise ValueError(
            f"The {leaf} has no role, so {effects.moving.step!r} would not turn its vectors. If it "
            f"is optical flow, pass {_inputs_for(leaf, 'flow')}, and if it is an image, "
            f"{_inputs_for(leaf, 'image')}."
        )
    dtype = dtype_name(leaf.dtype)
    may_have_rows = effects.dropping if len(leaf.shape) > 2 else None
    if leaf.undecided and (refusing := effects.sparing or may_have_rows):
        raise ValueError(
            f"The {leaf}, of dtype {dtype}, has the image's size but no role, and "
            f"{refusing.step!r} treats images and masks differently. If it is a mask, pass "
            f"{_inputs_for(leaf, 'mask')}. If it is an image, pass {_inputs_for(leaf, 'image')}. "
            'There are also the roles "masks", "depth" and "flow", and None leaves it as it is.'
        )
    may_be_classes = leaf.role == "image" and leaf.kind != "pil" and dtype in ("bool", "int64")
    if may_be_classes and effects.blending:
        raise ValueError(
            f"Got an array of dtype {dtype} and shape {leaf.shape} with no role, which "
            f"{effects.blending.step!r} would blend. If it is a map of classes, pass it as mask=, "
            'or give it the role "mask" in inputs. If it is an image, pass it as image=, or give '
            'it the role "image".'
        )


def _inputs_for(leaf: Leaf, role: str) -> str:
    if isinstance(leaf.name, str):
        return f'inputs={{"{leaf.name}": "{role}"}}'
    return f'inputs=("image", "{role}") or the like'


def _check_passing(parts: Parts, frame: Frame, step: object, fields: Collection[object]) -> None:
    """A keyword that passes through must not be a picture of the scene at another resolution."""
    for leaf in parts.passing:
        ratio = size_ratio(leaf.shape, frame)
        if ratio and not any(leaf.value is field for field in fields):
            size = f"{ratio:g} times" if ratio >= 1 else f"1/{1 / ratio:g} of"
            order = "" if ratio >= 1 else ", and pass the smallest input first"
            raise ValueError(
                f"The input {'' if leaf.name is None else f'{leaf.name}= '}of shape {leaf.shape} "
                f"has {size} the image's size, but no role, so {step!r} would not move it. To move "
                f"it, pass {_inputs_for(leaf, 'image')} or another role{order}. To leave it, give "
                "it the role None."
            )


def _has_labels_for(part: Part, images: Sequence[object]) -> bool:
    """Whether the call has anything but pixels once for each entry of this list."""
    if not isinstance(part, Container):
        is_row = isinstance(part.value, list) or getattr(part.value, "ndim", 0) == 1
        return is_row and not isinstance(part, Leaf) and len(part.value) == len(images)
    if isinstance(part.model, list) and len(part.model) == len(images):
        are_pixels = [isinstance(each, Leaf) and each.role in PIXEL_ROLES for each in part.parts]
        return not any(are_pixels)  # a list such as [image, label] is one sample
    return any(_has_labels_for(each, images) for each in part.parts)
