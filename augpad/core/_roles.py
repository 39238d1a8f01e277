"""The rules for roles: what each input of a call is, from its name, type, shape and dtype."""

import collections
import copy
import functools
import math
from collections.abc import Iterator, Sequence

from ..support._arrays import dtype_name
from ..support._names import words_of
from ._layout import SPATIAL, Frame, Layout, fit, frame_of
from ._leaves import BOX_ROLES, Call, Leaf, Parts, Roles, reference
from ._samples import place_in_batch, sample_list

_FIELD_NAMES = ("flow", "depth")  # that are also roles
_MASK_NAMES = ("label", "labels", "seg", "segmentation", "annotation")
_MASK_DTYPES = ("bool", "int32", "int64")
_BOX_WORDS = ("box", "bbox", "bndbox", "corner")
_POINT_WORDS = ("point", "keypoint", "kpt", "kp", "landmark", "joint")
_OUTLINE_WORDS = ("polygon", "segment", "segmentation")
# With one of these, a name such as `box_labels` or `num_points` says something about coordinates.
_ABOUT_WORDS = ("label", "id", "idx", "index", "score", "class", "area", "weight", "num", "count")
_MOST_COLUMNS = 6  # of an array that is taken for a table, and not for an image of another size
_LEAST_SIDE = 5  # of a smaller map; a camera's matrix is no image at a lower resolution
_GREATEST_DIVISOR = 32
_LEAST_ROUNDED_SIDE = 32  # of a map whose size may have been rounded, as half of 375 is


def take_apart(call: Call, inputs: Roles | None, layout: Layout) -> Parts:
    """Split a call, and give a role to each input that has none. No pixel is looked at.

    An undecided input, which may be an image or a mask, is given the role "mask".
    """
    parts = Parts(call, inputs, may_have_more=layout.batched or layout.is_item)
    leaves = parts.leaves
    if len(leaves) == 1 and leaves[0].role == "image" and leaves[0].name is None:
        return parts
    if not all(leaf.declared for leaf in leaves):
        unplaced = []
        for group, image, frame in _by_sample(leaves, layout):
            for leaf in group:
                is_open = not leaf.declared and leaf is not image
                if is_open and not _give_role(leaf, image, frame, layout):
                    unplaced.append((leaf, frame))
                elif is_open:
                    leaf.in_keyword = False
        parts.let_pass([leaf for leaf, frame in unplaced if _passes_through(leaf, frame)])
    if "masks" in [leaf.role for leaf in leaves]:
        _note_instances(parts.leaves, layout)
    return parts


def image_in(call: Call, inputs: Roles | None, layout: Layout) -> Leaf | None:
    """The first image of a call to foreign code, which may take anything, such as a file's name."""
    try:
        return reference(take_apart(call, inputs, layout).leaves)
    except TypeError:
        return None


def _name_of(leaf: Leaf) -> str:
    return leaf.name.lower() if isinstance(leaf.name, str) else ""


def _first_image(leaves: Sequence[Leaf]) -> Leaf | None:
    """What the others are compared with. In `{"label": y, "image": x}` it is the second."""
    declared = [leaf for leaf in leaves if leaf.declared]
    undeclared = [leaf for leaf in leaves if not (leaf.declared or leaf.in_keyword)]
    undeclared = [leaf for leaf in undeclared if _name_of(leaf) not in _FIELD_NAMES]
    unnamed = [
        leaf for leaf in undeclared if not (_name_of(leaf) in _MASK_NAMES or named_role(leaf.name))
    ]
    images = [
        leaf for leaf in leaves if leaf in unnamed or (leaf.declared and leaf.role == "image")
    ]
    named_images = [leaf for leaf in images if leaf.declared and leaf.name is not None]
    return next(iter(named_images or images or undeclared), None) or reference(declared)


def _by_sample(
    leaves: list[Leaf], layout: Layout
) -> Iterator[tuple[list[Leaf], Leaf | None, Frame | None]]:
    """The leaves that go with each first image, and its frame unless its axes cannot be read."""
    first = _first_image(leaves)
    batch = sample_list(first, layout)
    groups: dict[int | None, list[Leaf]] = collections.defaultdict(list)
    for leaf in leaves:
        groups[None if batch is None else place_in_batch(leaf, first, len(batch))].append(leaf)
    own_layout = layout if batch is None else layout.of_a_list()
    for place, group in groups.items():
        image = first if place is None else _first_image(group)
        try:
            frame = frame_of(image, own_layout) if image else None
        except ValueError:  # which the stage raises, unless it has its own way to read axes
            frame = None
        yield group, image, frame if batch is None or place is not None else None


def _give_role(leaf: Leaf, image: Leaf | None, frame: Frame | None, layout: Layout) -> bool:
    """Return False if it does not have the image's size."""
    name, trial = _name_of(leaf), copy.copy(leaf)
    trial.role = name if name in _FIELD_NAMES else "mask"
    if image is None and name in _FIELD_NAMES:
        leaf.role = name
        return True
    if image is None or frame is None:
        return False
    is_one_sample = (
        frame.samples is not None
        and len(leaf.shape) < len(image.shape)
        and (place_in_batch(leaf, image, frame.samples, is_stacked=True) is not None)
    )
    try:
        letters, factors = fit(trial, frame.one_sample() if is_one_sample else frame)
    except ValueError:
        return False
    if leaf.in_keyword and set(factors.values()) != {1}:
        return False
    lengths = zip(letters, leaf.shape, strict=True)
    channels = math.prod([length for axis, length in lengths if axis not in f"NT{SPATIAL}"])
    dtype = dtype_name(leaf.dtype)
    is_like_image = (dtype, channels) == (dtype_name(image.dtype), frame.channels or 1)
    is_like_image &= image.role == "image" and "." not in letters
    # An earlier stage would have refused an undecided input, and may have made images grey since.
    is_known = layout.history.has_only_decided
    is_named_mask = name in _MASK_NAMES and (is_known or not is_like_image)
    if name in _FIELD_NAMES:
        leaf.role = name
    elif channels == 1 and (is_named_mask or (dtype in _MASK_DTYPES and not is_like_image)):
        leaf.role = "mask"
    else:
        is_image = channels > 1 or (is_known and len(leaf.shape) == len(image.shape))
        leaf.undecided = not (is_like_image and is_image) or name in _MASK_NAMES
        leaf.role = "mask" if leaf.undecided else "image"
    return True


def _passes_through(leaf: Leaf, frame: Frame | None) -> bool:
    """For an array that does not have the image's size. Any other is refused as a misfit."""
    if leaf.in_keyword:
        return True
    if frame is None or leaf.kind == "pil" or size_ratio(leaf.shape, frame):
        return False
    is_stacked = frame.samples is not None and not leaf.nesting
    is_table = len(leaf.shape) - is_stacked == 2 and 2 <= leaf.shape[-1] <= _MOST_COLUMNS
    return is_table if leaf.name is None else named_role(leaf.name) is not None


def _note_instances(leaves: Sequence[Leaf], layout: Layout) -> None:
    """Say of each of `masks` what would make it the masks of objects, and not a map of classes."""
    image = reference(leaves)
    around_image = [id(items) for items, _ in image.nesting] if image else []
    has_boxes = any(leaf.role in BOX_ROLES for leaf in leaves)
    for leaf in leaves:
        if leaf.role != "masks" or leaf.given == "mask":
            continue
        lists = [items for items, _ in leaf.nesting if isinstance(items, list)]
        is_own_image = leaf is image
        leaf.lists_around = sum(is_own_image or id(items) not in around_image for items in lists)
        if (batch := sample_list(image, layout)) is not None:
            leaf.lists_around -= is_own_image or not any(items is batch for items in lists)
        # torchvision reads a picture of classes as a Mask of one plane.
        leaf.least_instances = 0 if leaf.given == "masks" or has_boxes else 2


def is_named_as_map(leaf: Leaf) -> bool:
    """Whether its name says that it lies on the image, though its size does not fit."""
    name = _name_of(leaf)
    is_large = sum(length >= _LEAST_ROUNDED_SIDE for length in leaf.shape) > 1
    return is_large and name in _FIELD_NAMES + _MASK_NAMES and not name.startswith("label")


@functools.lru_cache(1024)
def named_role(name: object) -> str | None:
    """What a name such as `gt_boxes` hints at: "bboxes", "keypoints", "polygons" or nothing."""
    if not isinstance(name, str):
        return None
    words = set(words_of(name))
    if words.intersection(_ABOUT_WORDS):
        return None
    if words.intersection(_BOX_WORDS) or "bbox" in name.lower():
        return "bboxes"
    if words.intersection(_OUTLINE_WORDS):
        return "polygons"
    return "keypoints" if words.intersection(_POINT_WORDS) else None


def size_ratio(shape: Sequence[int], frame: Frame) -> float | None:
    """How many times the image's size a shape has: about a whole number, or 1 over one."""
    sizes = [int(length) for length in frame.sizes.values()]
    if frame.samples is not None and len(shape) > 1 and shape[0] == frame.samples:
        shape = shape[1:]
    ratios = []
    for start in range(len(shape) - len(sizes) + 1 if all(sizes) else 0):
        pairs = list(zip(shape[start:], sizes, strict=False))
        own, size = pairs[-1]
        least = min(mine for mine, _ in pairs)
        up, down = max(round(own / size), 1), max(round(size / max(own, 1)), 1)
        is_plausible = down == 1 or (least >= _LEAST_SIDE and down <= _GREATEST_DIVISOR)
        slack = max(up, down) if least >= _LEAST_ROUNDED_SIDE else 0
        if is_plausible and all(abs(mine * down - other * up) <= slack for mine, other in pairs):
            ratios.append(up / down)
    return min(ratios, key=lambda ratio: ratio != 1, default=None)
