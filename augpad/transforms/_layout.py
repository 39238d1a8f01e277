"""Layouts: one letter per axis, declared or read from a shape."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ._inputs import Leaf
from ._script import SPATIAL, spelled

PASSIVE = "."  # an axis that is only carried along, such as a mask's instances
TENSOR_ORDER = "NT.CDHW"
_TV_LAYOUTS = {
    ("Image", 3): "CHW",
    ("Image", 4): "NCHW",
    ("Video", 4): "TCHW",
    ("Video", 5): "NTCHW",
}


def check_layout(layout: Any) -> str | None:
    if layout is None:
        return None
    if not isinstance(layout, str):
        raise TypeError(f'layout must be a string such as "HWC", but got {layout!r}.')
    letters = set(layout)
    if len(letters) < len(layout) or letters - set("NTCDHW") or not letters & set(SPATIAL):
        raise ValueError(
            f"layout={layout!r} must name each axis once, from N, T, C, D, H and W, with at least "
            'one of the last three. For example "HWC" or "NCHW".'
        )
    return str(layout)


def as_tensor_layout(layout: str) -> str:
    return "".join(sorted({*layout, "C"}, key=TENSOR_ORDER.index))


def guess(kind: str, shape: tuple[int, ...]) -> str | None:
    """The layout that a shape implies, or None where it could mean several things."""
    if len(shape) == 2:
        return "HW"
    if kind == "pil":
        return "HWC"
    if kind in ("Image", "Video"):
        return _TV_LAYOUTS.get((kind, len(shape)))
    if len(shape) == 4 and (shape[1] <= 4 or shape[3] <= 4):
        item = guess(kind, shape[1:])
        return item and "N" + item
    if len(shape) != 3:
        return None
    first, middle, last = shape
    if middle > 4 and bool(first <= 4) != bool(last <= 4):
        return "CHW" if first <= 4 else "HWC"
    if kind == "array":
        return None if middle == last > 4 else "HWC"
    return "CHW"


def layout_of(leaf: Leaf, declared: str | None, batched: bool) -> str:
    """The layout of a call's first image. With `batched`, axis 0 is known to be N."""
    shape = leaf.shape
    if declared is not None and batched and not declared.startswith("N"):
        if "N" in declared:
            raise ValueError(
                f"Axis 0 holds the samples here, but layout={declared!r} says otherwise."
            )
        declared = "N" + declared
    if leaf.kind == "pil":
        if declared not in (None, "HW", "HWC"):
            raise ValueError(f"A PIL image has layout HWC, but got layout={declared!r}.")
        return "HWC"[: len(shape)]
    if leaf.role not in ("image", "mask"):
        return declared or ("NHW" if batched else "HW")
    if declared is not None:
        if len(declared) == len(shape):
            return declared
        if leaf.role == "mask" and len(declared.replace("C", "")) == len(shape):
            return declared.replace("C", "")
        raise ValueError(
            f"layout={declared!r} names {len(declared)} axes, but got an {leaf}. "
            "Give one letter per axis."
        )
    layout = guess(leaf.kind, shape[1:] if batched else shape)
    if layout is None or (batched and "N" in layout):
        offers = {3: '"NHW", "CHW", "DHW" or "HWC"', 4: '"NHWC", "NCHW", "THWC" or "CDHW"'}
        raise ValueError(
            f"Cannot tell what the axes of an {leaf} are. Pass layout, with a letter for each: "
            f"{offers.get(len(shape), 'such as NTHWC or NCDHW')}."
        )
    return "N" + layout if batched else layout


class Frame(NamedTuple):
    """What the rest of a call is fitted to: its first image, without the pixels."""

    layout: str
    kind: str
    sizes: Mapping[str, int]  # of the spatial axes, in the order D, H, W
    samples: int | None  # None unless it is a batch

    def one_sample(self) -> "Frame":
        return self._replace(layout=self.layout.replace("N", ""), samples=None)


def frame_of(leaf: Leaf, declared: str | None, batched: bool) -> Frame:
    layout = own = layout_of(leaf, declared, batched)
    shape = leaf.shape
    if leaf.role == "masks" and leaf.kind != "pil":
        own = _spatial_last(layout, len(shape))
    elif leaf.role in ("bboxes", "keypoints"):
        own, shape = "HW", tuple(leaf.value.canvas_size)
    if len(own) != len(shape) or ("N" in layout and "N" not in own):
        raise ValueError(f"Got {leaf} with no image, and it does not fit layout {layout!r}.")
    sizes = {axis: int(shape[own.index(axis)]) for axis in SPATIAL if axis in own}
    return Frame(layout, leaf.kind, sizes, shape[own.index("N")] if "N" in own else None)


def _spatial_last(layout: str, ndim: int) -> str:
    head, tail = "N" * ("N" in layout), "".join([axis for axis in layout if axis in SPATIAL])
    return head + PASSIVE * (ndim - len(head) - len(tail)) + tail


def _readings(leaf: Leaf, frame: Frame, lenient: bool) -> Iterator[str]:
    """The layouts that a leaf may have, likeliest first."""
    ndim, layout = len(leaf.shape), frame.layout
    is_array = leaf.kind in ("array", "pil")
    if leaf.kind == "pil":
        yield "HWC"[:ndim]
        return
    if leaf.role == "masks":
        yield _spatial_last(layout, ndim)
        return
    bare = layout.replace("C", "")
    conventional = bare + "C" if is_array else as_tensor_layout(bare)
    if is_array == (frame.kind in ("array", "pil")) and leaf.kind not in ("Image", "Video"):
        yield layout if "C" in layout else conventional
    else:
        yield from (conventional, layout, as_tensor_layout(bare))
    yield bare
    if lenient:  # a network's output, with whatever axes it has gained
        yield from (_spatial_last(layout, ndim), _spatial_last(layout, ndim - 1) + "C")


def fit(
    leaf: Leaf, frame: Frame, declared: str | None = None, lenient: bool = False
) -> tuple[str, dict[str, int]]:
    """Return a leaf's layout, and how many of its pixels match one of the frame's on each axis."""
    for layout in [declared] if declared else _readings(leaf, frame, lenient):
        lengths = dict(zip(layout, leaf.shape, strict=False))
        if len(layout) != len(leaf.shape) or lengths.keys() & set(SPATIAL) != frame.sizes.keys():
            continue
        if frame.samples is not None and lengths.get("N") != frame.samples:
            continue
        factors = {axis: int(lengths[axis]) // n if n else 1 for axis, n in frame.sizes.items()}
        whole = all(k > 0 and lengths[axis] == k * frame.sizes[axis] for axis, k in factors.items())
        if whole and len({k for axis, k in factors.items() if axis != "D"}) < 2:
            return layout, factors
    batch = "" if frame.samples is None else f" in a batch of {frame.samples}"
    rule = (
        "its spatial axes last" if leaf.role == "masks" else "the image's layout, with or without C"
    )
    raise ValueError(
        f"The {leaf} does not fit the {spelled(frame.sizes)} {frame.layout} image{batch}. "
        f"It needs {rule}, and the image's size or a whole multiple of it. If it is something "
        "else, say so with inputs=."
    )
