"""Which fields belong to which sample, when a batch or its targets come as lists."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..expr._draws import Key
from ..expr._symbols import Number
from ._fields import Call, Field, reference
from ._layout import Layout
from ._parts import Parts


class Group(NamedTuple):
    """The part of a call that has one frame: all of it, or entry `number` of its lists."""

    fields: list[Field]
    image: Field
    layout: Layout
    number: int | None = None


def groups_of(parts: Parts, layout: Layout, key: Key = ()) -> list[Group]:
    call, fields = parts.root.model, parts.fields
    image = reference(fields)
    batch = sample_list(image, layout)
    if batch is None:
        is_batch = layout.listed or "N" in (layout.letters or "")
        if image is None and is_batch and _is_empty_list(call):
            return []
        return [Group(fields, _checked(image, call), layout)]
    check_key_lengths(key, len(batch))
    single = layout.of_a_list()
    return [
        Group(group, _checked(reference(group), call), single, number)
        for number, group in enumerate(by_sample(fields, len(batch)))
    ]


def sample_list(image: Field | None, layout: Layout) -> list[Any] | None:
    """The list that holds the first image, if the call is a batch that is given as lists."""
    letters = layout.letters or ""
    if image and (layout.listed or ("N" in letters and len(image.shape) < len(letters))):
        for items, _ in reversed(image.nesting):
            if isinstance(items, list):
                return items
    return None


def by_sample(fields: Sequence[Field], samples: int) -> list[list[Field]]:
    groups: list[list[Field]] = [[] for _ in range(samples)]
    image = reference(fields)
    for field in fields:
        sample = place_in_batch(field, image, samples)
        if sample is None:
            raise ValueError(
                f"The batch is a list of {samples}, but the {field.role} are in no list of that "
                "length. Give one entry per sample."
            )
        groups[sample].append(field)
    return groups


def place_in_batch(
    field: Field, image: Field | None, samples: Number, is_stacked: bool = False
) -> int | None:
    """Which sample a field is for, if it is in a list that has an entry for each."""
    around_image = [items for items, _ in image.nesting] if image else []
    lists = [] if is_stacked else [items for items in around_image if isinstance(items, list)]
    for items, index in field.nesting:
        if lists and items is lists[-1] and len(items) == samples:
            return index
    places = [
        (type(items) is not list, index)
        for items, index in field.nesting
        if len(items) == samples and not any(items is other for other in around_image)
    ]
    return min(places, key=lambda place: place[0])[1] if places else None  # the outermost list


def own_sample(field: Field, image: Field | None, samples: int | None) -> int | None:
    """Which sample of a stacked batch a target is for, unless it is stacked too."""
    if samples is None or (field.role == "image" and not _has_fewer_axes(field, image)):
        return None
    place = place_in_batch(field, image, samples, is_stacked=True) if field.nesting else None
    if place is None and type(samples) is int and samples == 1 and _has_no_sample_axis(field):
        return 0
    return place


def _has_fewer_axes(field: Field, image: Field | None) -> bool:
    return image is not None and len(field.shape) < len(image.shape) and not field.declared


def _has_no_sample_axis(field: Field) -> bool:
    return len(field.shape) <= 2


def searched_fields(
    candidates: Sequence[Field], image: Field, samples: int | None, may_lack: bool
) -> list[tuple[list[Field], int | None]] | None:
    """For a step that reads them: the first of these, or each sample's first with its number.

    Masks that come as a list of instances count together. With `may_lack`, such a list is empty.
    None if a sample has nothing.
    """
    found: dict[int | None, list[Field]] = {}
    for field in candidates:
        own = found.setdefault(sample := own_sample(field, image, samples), [field])
        is_instance = field.lists_around > (sample is not None) and field is not own[0]
        if is_instance and own[0].nesting and field.nesting[-1][0] is own[0].nesting[-1][0]:
            own.append(field)
    if candidates and own_sample(candidates[0], image, samples) is None:
        return [(found[None], None)]
    if not may_lack and (samples is None or not found.keys() >= set(range(samples))):
        return None
    return [(own, sample) for sample, own in found.items() if sample is not None]


def key_for(key: Key, number: int | None, samples: int | None) -> tuple[Key, bool]:
    """The key of a group, and whether each of its samples adds its index to that."""
    per_sample = any(map(_is_per_sample, key))
    if number is None and per_sample:
        check_key_lengths(key, samples)
    elif per_sample:
        key = tuple([part[number] if _is_per_sample(part) else part for part in key])
    elif number is not None:
        key = (*key, number)
    return key, samples is not None and not per_sample


def _is_per_sample(part: Any) -> bool:
    return getattr(part, "ndim", 0) > 0


def check_key_lengths(key: Key, samples: int | None) -> None:
    for part in key:
        if _is_per_sample(part) and part.shape[0] != samples:
            given = "is not a batch" if samples is None else f"is a batch of {samples}"
            raise ValueError(
                f"The key has values for {part.shape[0]} samples, but the input {given}. A key of "
                "several parts is a tuple, such as (epoch, index)."
            )


def _is_empty_list(call: Call) -> bool:
    first = call.get("image") if isinstance(call, dict) else call and call[0]
    return isinstance(first, list) and not first


def _checked(image: Field | None, call: Call) -> Field:
    if image is None:
        got = list(call) if isinstance(call, dict) else [type(value).__name__ for value in call]
        raise TypeError(
            f"Found no image to transform in {got}. An image is a PIL image, or an array or "
            "tensor of two or more axes; as a keyword it is image=."
        )
    return image


RAGGED_BATCH = (
    "The samples of this batch would come out in different sizes, so they cannot stay stacked. "
    "Pass them as a list, with a layout that has N, or end with a crop or resize to one size."
)
