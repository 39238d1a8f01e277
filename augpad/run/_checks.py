"""Refuses a call whose inputs the steps would spoil. It runs when a kind of call is first seen."""

import collections
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..arrays import _native
from ..arrays._arrays import backend_of, is_being_compiled
from ..arrays._types import Host, dtype_name
from ..batch._by_type import check_nothing_is_left_behind
from ..batch._coordinate_checks import check_coordinates, check_unmoved, inputs_for
from ..batch._fields import COORDINATE_ROLES, PIXEL_ROLES, ROLES, Field, polygon_names, reference
from ..batch._layout import Frame, History, Layout, guess
from ..batch._parts import Container, Part, Parts
from ..batch._roles import is_named_as_map, is_read_by_type, size_ratio
from ..ops._effect import Effect
from ..support._cache import Cache
from ..support._names import words_of
from ._ranges import KnownValues, check_pixels, follow_range

# A blank image or an empty table says nothing, so the next is looked at. That ends after this many
# calls, as an error must not come hours into a run.
_MOST_BLANK_CALLS = 256


class Effects:
    """The effects of a stage's steps, and the first step that has each kind of effect."""

    def __init__(self, effects: Iterable[Effect]) -> None:
        self.in_order = list(effects)
        every = list(_flattened(self.in_order))
        self.moving = next((each for each in every if each.moves), None)
        self.blending = next((each for each in every if each.blends), None)
        self.sparing = next((each for each in every if each.spares_masks or each.blends), None)
        self.dropping = next((each for each in every if each.drops_rows), None)
        self.reformatting = next((each for each in reversed(every) if each.box_role), None)
        self._reshapes = any(each.reshapes for each in every)
        self.addresses = {label: each.step for each in every for label in each.on}
        # If a step changes the range of only some images, one range cannot stand for all.
        self._splits_ranges = any(each.on and (each.normalising or each.gives) for each in every)
        fills = [each.mask_fill for each in every]
        self._mask_fills = tuple([fill for fill in fills if type(fill) in (int, float) and fill])
        self._values: Cache[KnownValues] = Cache(64)
        self._histories: Cache[History] = Cache(64)

    def values_after(self, image: Field, history: History) -> KnownValues:
        key = KnownValues.of(image, history), image.address
        return self._values.get(key) or self._values.keep(key, follow_range(self.in_order, *key))

    def history_after(self, image: Field | None, history: History) -> History:
        mode = image and image.kind == "pil" and image.value.mode
        key = image and (image.role, image.dtype, image.address, mode), history
        return self._histories.get(key) or self._histories.keep(key, self._history(image, history))

    def _history(self, image: Field | None, history: History) -> History:
        values = self.values_after(image, history) if image and image.role == "image" else None
        return History(
            values.range if values and values.kind == "f" and not self._splits_ranges else None,
            history.has_moved or self.moving is not None,
            history.has_only_decided or self.sparing is not None,
            tuple(dict.fromkeys(history.mask_fills + self._mask_fills)),
            values is not None and values.is_palette,
            history.has_reshaped or self._reshapes,
            self.reformatting.box_role if self.reformatting else history.box_role,
            history.mask_stride,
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
        self._passed: Cache[object] = Cache(256)

    def check(
        self,
        parts: Parts,
        layout: Layout,
        frame: Frame,
        effects: Effects,
        is_random: bool,
        *,
        samples: Host | None = None,
        extras: Collection[object] = (),
        reads_formats: bool = False,
        are_predictions: bool = False,
    ) -> bool:
        """Return whether calls of this kind need no further check.

        `samples` picks those of a stacked batch. `extras` have no role, but the step reads them.
        With `reads_formats`, it has been told the format of the coordinates in its own way.
        A network's predictions may hold any numbers.
        """
        fields, signed = parts.fields, signature_of(parts, layout)
        if signed and (signed[0], effects) in self._passed:
            return True
        _check_no_settings(parts)
        for field in fields:
            if not field.declared:
                check_undeclared(field, effects)
        if not is_read_by_type(parts, layout):
            self._check_roles(parts, layout, frame, effects, is_random, extras)
        elif effects.moving:
            check_nothing_is_left_behind(parts, effects.moving.step)
        alike: dict[object, list[Field]] = collections.defaultdict(list)  # such as a list's images
        for field in fields:
            alike[field.role, field.name, field.dtype, field.address].append(field)
        waiting, only_drops = [], not (effects.moving or effects.reformatting)
        for key, group in alike.items():
            role = group[0].role
            is_free = are_predictions and role != "image"
            step = None if is_free else _assuming(group[0], layout, effects)
            if step is None or not self._calls_left[key] or not _has_values(group[0].value):
                continue
            if role == "image":
                has_passed = check_pixels(group, step, samples)
            else:
                has_passed = check_coordinates(group, frame, reads_formats, only_drops)
            if has_passed:
                self._calls_left[key] = 0
            else:
                waiting.append(key)
        for key in waiting:
            self._calls_left[key] = max(self._calls_left[key] - 1, 0)
        is_done = not any(self._calls_left[key] for key in waiting)
        if signed and is_done:
            self._passed.keep((signed[0], effects), signed)
        return is_done

    def _check_roles(
        self,
        parts: Parts,
        layout: Layout,
        frame: Frame,
        effects: Effects,
        is_random: bool,
        extras: Collection[object],
    ) -> None:
        if effects.moving:
            _check_passing(parts, frame, effects.moving.step, extras)
            _check_no_small_masks(parts, effects.moving.step)
        if reading := effects.moving or effects.reformatting:
            check_unmoved(parts, layout, frame, reading.step, extras)
        if is_random and layout.letters is None and not (layout.listed or layout.is_item):
            self._check_shared_draw(parts)

    def _check_shared_draw(self, parts: Parts) -> None:
        image = reference(parts.fields)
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


def depends_on_values(parts: Parts, layout: Layout, effects: Effects, is_random: bool) -> bool:
    """Whether `InputChecks` reads numbers of such a call, which each step must do for itself."""
    image = reference(parts.fields)
    may_be_batch = (
        is_random and image is not None and any(type(x) is list for x, _ in image.nesting)
    )
    return may_be_batch or any(_assuming(field, layout, effects) for field in parts.fields)


def _assuming(field: Field, layout: Layout, effects: Effects) -> Any:
    """The step or effect that assumes something of this field's values, if any does."""
    if field.role == "image":
        return effects.values_after(field, layout.history).assumed_by
    reading = effects.moving or effects.dropping or effects.reformatting
    return reading if field.role in COORDINATE_ROLES else None


def signature_of(parts: Parts, layout: Layout) -> tuple[bytes, object] | None:
    """Equal for calls that the checks cannot tell apart, and what keeps its types alive."""
    if parts.passing or not _native.kernels or not all(x.declared for x in parts.fields[1:]):
        return None  # the roles of undeclared arrays depend on their sizes
    return _native.kernels.signature(parts.root.model, layout, False, polygon_names(parts.inputs))


def _has_values(value: Any) -> bool:
    """A trace has none, and to read them would break the capture of a CUDA graph."""
    if is_being_compiled(value):
        return False
    backend = backend_of(value)
    return not backend.is_capturing(value) and backend.is_readable(value)


def _check_no_settings(parts: Parts) -> None:
    """A keyword passes through, so a setting that is given in the call would do nothing."""
    call = parts.root.model
    declared = parts.inputs if isinstance(parts.inputs, Mapping) else ()
    for name, is_setting in ("inputs", _names_roles), ("layout", _is_layout):
        if type(call) is dict and name not in declared and is_setting(call.get(name)):
            raise TypeError(
                f"Got {name}={call[name]!r} in a call, where it would pass through as data. Give "
                f"it to the step or the Compose when you make that, as in Compose(steps, "
                f'{name}=...). If it is data, give the transform inputs={{"{name}": None}}.'
            )


def _names_roles(value: object) -> bool:
    roles = [*value.values()] if isinstance(value, dict) else value
    return isinstance(roles, (tuple, list)) and any(type(x) is str and x in ROLES for x in roles)


def _is_layout(value: object) -> bool:
    return isinstance(value, str) and "HW" in value and set(value) <= set("NTCDHW")


def check_undeclared(field: Field, effects: Effects) -> None:
    if (
        effects.moving
        and "flow" in words_of(field.name)
        and field.role != "flow"
        and 2 in field.shape
    ):
        raise ValueError(
            f"The {field} has no role, so {effects.moving.step!r} would not turn its vectors. "
            f"If it is optical flow, pass {inputs_for(field, 'flow')}, and if it is an image, "
            f"{inputs_for(field, 'image')}."
        )
    dtype = dtype_name(field.dtype)
    may_have_rows = effects.dropping if len(field.shape) > 2 else None
    if field.undecided and (refusing := effects.sparing or may_have_rows):
        raise ValueError(
            f"The {field}, of dtype {dtype}, has the image's size but no role, and "
            f"{refusing.step!r} treats images and masks differently. If it is a mask, pass "
            f"{inputs_for(field, 'mask')}. If it is an image, pass {inputs_for(field, 'image')}. "
            'There are also the roles "masks", "depth" and "flow", and None leaves it as it is.'
        )
    may_be_classes = field.role == "image" and field.kind != "pil" and dtype in ("bool", "int64")
    if may_be_classes and effects.blending:
        raise ValueError(
            f"Got an array of dtype {dtype} and shape {field.shape} with no role, which "
            f"{effects.blending.step!r} would blend. If it is a map of classes, pass it as mask=, "
            'or give it the role "mask" in inputs. If it is an image, pass it as image=, or give '
            'it the role "image".'
        )


def _check_no_small_masks(parts: Parts, step: object) -> None:
    for field in parts.fields:
        if field.stride > 1:
            raise ValueError(
                f"{step!r} moves pixels, but Rasterize(stride={field.stride}) has made masks that "
                "are smaller than the image. Put Rasterize after this step."
            )


def _check_passing(parts: Parts, frame: Frame, step: object, extras: Collection[object]) -> None:
    """A keyword that passes through must not be a picture of the scene at another resolution."""
    for field in parts.passing:
        ratio = size_ratio(field.shape, frame)
        if (ratio or is_named_as_map(field)) and not any(field.value is extra for extra in extras):
            size = "another size than the image"
            if ratio:
                size = f"about {ratio:.3g} times the image's size"
            raise ValueError(
                f"The input {'' if field.name is None else f'{field.name}= '}of shape "
                f"{field.shape} has {size}, and no role, so {step!r} would not move it. To move "
                f"it, give the transform {inputs_for(field, 'image')} or another role. Each input "
                "then needs the first image's size or a whole multiple of it. To leave it, give it "
                "the role None."
            )


def _has_labels_for(part: Part, images: Sequence[object]) -> bool:
    """Whether the call has anything but pixels once for each entry of this list."""
    if not isinstance(part, Container):
        is_row = isinstance(part.value, list) or getattr(part.value, "ndim", 0) == 1
        return is_row and not isinstance(part, Field) and len(part.value) == len(images)
    if isinstance(part.model, list) and len(part.model) == len(images):
        are_pixels = [isinstance(each, Field) and each.role in PIXEL_ROLES for each in part.parts]
        return not any(are_pixels)  # a list such as [image, label] is one sample
    return any(_has_labels_for(each, images) for each in part.parts)
