"""Which leaves belong to which sample, when a batch or its targets come as lists."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..expressions._draws import Key
from ._layout import Layout
from ._leaves import Call, Leaf, reference
from ._mistakes import check_palettes


class Group(NamedTuple):
    """The part of a call that has one frame: all of it, or entry `number` of its lists."""

    leaves: list[Leaf]
    image: Leaf
    layout: Layout
    number: int | None = None


def groups_of(call: Call, leaves: list[Leaf], layout: Layout, key: Key) -> list[Group]:
    image = reference(leaves)
    batch = sample_list(image, layout)
    if batch is None:
        if (
            image is None
            and (layout.listed or "N" in (layout.letters or ""))
            and _is_empty_list(call)
        ):
            return []
        return [Group(leaves, _checked(image, leaves, call), layout)]
    check_key_lengths(key, len(batch))
    letters = layout.letters and layout.letters.replace("N", "")
    single = layout._replace(letters=letters, batched=False, listed=True)
    if not layout.listed and layout.rank == len(layout.letters or ""):  # it has been unstacked
        single = single._replace(rank=layout.rank - 1)
    return [
        Group(group, _checked(reference(group), group, call), single, number)
        for number, group in enumerate(by_sample(leaves, len(batch)))
    ]


def sample_list(image: Leaf | None, layout: Layout) -> list[Any] | None:
    """The list that holds the first image, if the call is a batch that is given as lists."""
    letters = layout.letters or ""
    if image and (layout.listed or ("N" in letters and len(image.shape) < len(letters))):
        for items, _ in reversed(image.nesting):
            if isinstance(items, list):
                return items
    return None


def by_sample(leaves: Sequence[Leaf], samples: int) -> list[list[Leaf]]:
    groups: list[list[Leaf]] = [[] for _ in range(samples)]
    image = reference(leaves)
    lists = [items for items, _ in image.nesting if isinstance(items, list)] if image else []
    batch = lists[-1] if lists and len(lists[-1]) == samples else None
    for leaf in leaves:
        beside_image = [index for items, index in leaf.nesting if items is batch]
        sample = beside_image[0] if beside_image else _place_in_list(leaf, image, samples)
        if sample is None:
            raise ValueError(
                f"The batch is a list of {samples}, but the {leaf.role} are in no list of that "
                "length. Give one entry per sample."
            )
        groups[sample].append(leaf)
    return groups


def own_sample(leaf: Leaf, image: Leaf | None, samples: int | None) -> int | None:
    """Which sample of a stacked batch a target is for, if it is in a list with one for each."""
    if samples is None or not leaf.nesting or leaf.role == "image":
        return None
    return _place_in_list(leaf, image, samples)


def first_masks(
    step: object, leaves: Sequence[Leaf], image: Leaf, samples: int | None
) -> list[tuple[Leaf, int | None]]:
    """For a step that reads them: the group's first mask, or each sample's with its number."""
    masks = [leaf for role in ("mask", "masks") for leaf in leaves if leaf.role == role]
    firsts = {own_sample(leaf, image, samples): leaf for leaf in reversed(masks)}
    if masks and own_sample(masks[0], image, samples) is None:
        return [(masks[0], None)]
    if samples is None or not firsts.keys() >= set(range(samples)):
        raise TypeError(
            f"{step!r} needs a mask for each sample, but got only "
            f"{', '.join(dict.fromkeys(map(str, leaves)))}. Pass it as mask=, or give it the role, "
            'as in inputs=("image", "mask"). For an image without objects, pass a mask of zeros.'
        )
    return [(firsts[sample], sample) for sample in range(samples)]


def _place_in_list(leaf: Leaf, image: Leaf | None, samples: int) -> int | None:
    around_image = [id(items) for items, _ in image.nesting] if image else []
    places = [
        (type(items) is not list, index)
        for items, index in leaf.nesting
        if len(items) == samples and id(items) not in around_image
    ]
    return min(places, key=lambda place: place[0])[1] if places else None  # the outermost list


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


def _checked(image: Leaf | None, leaves: Sequence[Leaf], call: Call) -> Leaf:
    if image is None:
        got = list(call) if isinstance(call, dict) else [type(value).__name__ for value in call]
        raise TypeError(
            f"Found no image to transform in {got}. An image is a PIL image, or an array or "
            "tensor of two or more axes; as a keyword it is image=."
        )
    if len(leaves) > 1:
        check_palettes(leaves)
    return image
