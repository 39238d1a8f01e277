"""Layouts: one letter per axis, declared or read from a shape, whose lengths may be symbols."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..arrays._images import LazyImage
from ..expr._symbols import Number
from ._fields import COORDINATE_ROLES, Address, Field

SPATIAL = "DHW"
PASSIVE = "."  # an axis that is only carried along, such as a mask's instances

TENSOR_ORDER = "NT.CDHW"


_TV_LAYOUTS = {
    ("Image", 3): "CHW",
    ("Image", 4): "NCHW",
    ("Video", 4): "TCHW",
    ("Video", 5): "NTCHW",
}


class ValueRange(NamedTuple):
    """The values that stand for black and for white: one, or one for each channel."""

    black: tuple[float, ...]
    white: tuple[float, ...]


class History(NamedTuple):
    """What the earlier stages of a pipeline have done to a call."""

    range: ValueRange | None = None  # of float images, if it is known
    has_moved: bool = False
    has_only_decided: bool = False  # a stage would have refused an input of undecided role
    mask_fills: tuple[float, ...] = ()  # the borders that masks have been given
    holds_indices: bool = False  # the image came from a palette picture
    has_reshaped: bool = False  # so a spacing that came with the call no longer holds
    box_role: str | None = None  # the format that all upright boxes have been given
    mask_stride: int = 0  # unless it is 0, the polygons have become masks, at this stride

    def after_function(self) -> "History":
        """A function may return anything."""
        return self._replace(range=None, has_only_decided=False, holds_indices=False)


class Layout(NamedTuple):
    """What is known about a call and the axes of its first image, between two stages."""

    letters: str | None = None
    batched: bool = False  # axis 0 is N, whatever the letters say
    listed: bool = False  # the call is a batch given as lists, and the letters are one sample's
    # As last seen. If a foreign step has changed either, the letters are read anew.
    rank: int | None = None
    channels: int | None = None
    is_item: bool = False  # its images come from a data set's items, so each is one sample
    # It is a call of a stand-in, so torchvision's rules hold, and leading axes share one draw.
    is_stand_in: bool = False
    history: History = History()

    def with_axes(
        self,
        letters: str | None,
        batched: bool = False,
        listed: bool = False,
        rank: int | None = None,
        channels: int | None = None,
    ) -> "Layout":
        return Layout(letters, batched, listed, rank, channels, *self[5:])

    def with_history(self, history: History) -> "Layout":
        return Layout(*self[:-1], history)

    def of_a_list(self) -> "Layout":
        """For one sample of a batch that is given as lists."""
        letters, rank = self.letters and self.letters.replace("N", ""), self.rank
        if not self.listed and rank == len(self.letters or ""):  # it has been unstacked
            rank -= 1
        return self.with_axes(letters, False, True, rank, self.channels)

    def of_a_stack(self, batched: bool) -> "Layout":
        """For the samples of such lists, once they have been stacked."""
        letters = self.letters and "N" + self.letters.replace("N", "")
        return self.with_axes(letters, batched, False, self.rank and self.rank + 1, self.channels)

    def as_seen_in(self, shape: Sequence[Number]) -> "Layout":
        letters = self.letters or ""
        if len(letters) != len(shape):  # a sample of a list, or a batch of what the letters name
            letters = letters.replace("N", "").rjust(len(shape), "N")
        has_channels = len(letters) == len(shape) and "C" in letters
        channels = int(shape[letters.index("C")]) if has_channels else None
        return self._replace(rank=len(shape), channels=channels)


def spelled(sizes: Mapping[str, Number]) -> str:
    return "x".join(map(str, sizes.values()))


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


def guess(kind: str, shape: Sequence[Number]) -> str | None:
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
    if plain := _plainly(shape):
        return plain
    # An array is expected to have its channels last, and a tensor first.
    far, middle, near = shape if kind == "array" else shape[::-1]
    is_shortest = near < middle and near < far
    if near <= 4 or is_shortest or (far == middle and near != middle):
        return "HWC" if kind == "array" else "CHW"
    return None


def _plainly(shape: Sequence[Number]) -> str | None:
    """The layout of three axes, if only one end is short enough to be C."""
    first, middle, last = shape
    if middle > 4 and bool(first <= 4) != bool(last <= 4):
        return "CHW" if first <= 4 else "HWC"
    return None


def _followed(field: Field, known: Layout) -> str | None:
    """The letters that hold after foreign steps, or None if the shape has to tell."""
    letters, shape = known.letters, field.shape
    if letters is None or known.rank is None:
        return letters
    if field.kind == "pil":
        return None
    if len(shape) != known.rank:
        # The letters are those of a list's first image. After a grey one, a third axis may be C.
        has_views = known.listed and len(shape) == known.rank + 1 and letters != "HW"
        return "N" + letters if has_views else None
    if known.channels is None or len(letters) != len(shape):
        return letters
    place = letters.index("C")
    if shape[place] == known.channels:
        return letters
    head = "".join([axis for axis in letters if axis in "NT"])
    spatial = "".join([axis for axis in letters if axis in SPATIAL])
    if letters.startswith(head) and spatial == "HW" and (plain := _plainly(shape[-3:])):
        return head + plain
    moved = head + "C" + spatial if place == len(shape) - 1 else head + spatial + "C"
    if shape[moved.index("C")] == known.channels:
        return moved
    # The step has changed how many channels there are, unless they may be on another axis.
    others = [length for axis, length in zip(letters, shape, strict=True) if axis in SPATIAL]
    return None if known.channels in others else letters


def layout_of(field: Field, known: Layout) -> str:
    """The letters of a call's first image, or of one sample's if the batch is a list."""
    shape, declared, batched = field.shape, _followed(field, known), known.batched
    if declared is not None and batched and not declared.startswith("N"):
        if "N" in declared:
            raise ValueError(
                f"A Loader has its samples on axis 0, but layout={declared!r} puts N elsewhere. "
                "Give a layout that starts with N, or the layout of one sample."
            )
        declared = "N" + declared
    if field.kind == "pil":
        if declared not in (None, "HW", "HWC"):
            raise ValueError(f"A PIL image has layout HWC, but got layout={declared!r}.")
        return "HWC"[: len(shape)]
    if field.role not in ("image", "mask", "flow", "depth"):
        return declared or ("NHW" if batched else "HW")
    if declared is not None:
        if field.kind in ("Image", "Video") and declared.endswith("HWC"):
            raise ValueError(
                f"A tv_tensors.{field.kind} has its channels before H and W, but got "
                f"layout={declared!r}. Pass a layout that ends in CHW. If its channels are last, "
                "pass a plain tensor."
            )
        if len(declared) == len(shape):
            return declared
        if field.role in ("mask", "depth") and len(declared.replace("C", "")) == len(shape):
            return declared.replace("C", "")
        raise ValueError(
            f"layout={declared!r} names {len(declared)} axes, but got an {field}. Give one letter "
            "per axis. If the layout has N, the batch may also be a list of images (not a tuple)."
        )
    kind = "pil" if isinstance(field.value, LazyImage) else field.kind  # both have channels last
    layout = guess(kind, shape[1:] if batched else shape)
    if known.is_stand_in and kind not in ("array", "pil") and len(shape) in (3, 4, 5):
        layout = ("CHW", "TCHW", f"T{PASSIVE}CHW")[len(shape) - 3]
    # Frames that have shared a draw go on sharing it.
    was_clip = known.letters and "T" in known.letters and "N" not in known.letters
    if layout and (was_clip or known.is_item or known.is_stand_in or batched) and "T" not in layout:
        layout = layout.replace("N", "T")
    if layout is None or (batched and "N" in layout):
        offers = {3: '"NHW", "CHW", "DHW" or "HWC"', 4: '"NHWC", "NCHW", "THWC" or "CDHW"'}
        raise ValueError(
            f"Cannot tell what the axes of an {field} are. Pass layout, with a letter for each: "
            f"{offers.get(len(shape), 'such as NTHWC or NCDHW')}."
        )
    return "N" + layout if batched else layout


class Frame(NamedTuple):
    """What the rest of a call is fitted to: its first image, without the pixels."""

    layout: str
    kind: str
    sizes: Mapping[str, Number]  # of the spatial axes, in the order D, H, W
    samples: Number | None  # None unless it is a batch
    channels: int | None = None  # None if there is no axis C, or if that is not known
    address: Address = frozenset()

    def one_sample(self) -> "Frame":
        return self._replace(layout=self.layout.replace("N", ""), samples=None)


def frame_of(field: Field, known: Layout) -> Frame:
    layout = own = layout_of(field, known)
    shape = field.shape
    if field.role == "masks" and field.kind != "pil":
        own = _spatial_last(layout, len(shape))
    elif field.role in COORDINATE_ROLES:
        own, shape = "HW", tuple(field.value.canvas_size)
    if len(own) != len(shape) or ("N" in layout and "N" not in own):
        raise ValueError(f"Got {field} with no image, and it does not fit layout {layout!r}.")
    sizes = {axis: shape[own.index(axis)] for axis in SPATIAL if axis in own}
    samples = shape[own.index("N")] if "N" in own else None
    channels = int(shape[own.index("C")]) if "C" in own else None
    return Frame(layout, field.kind, sizes, samples, channels, field.address)


def _spatial_last(layout: str, ndim: int) -> str:
    head, tail = "N" * ("N" in layout), "".join([axis for axis in layout if axis in SPATIAL])
    return head + PASSIVE * (ndim - len(head) - len(tail)) + tail


def _readings(field: Field, frame: Frame, lenient: bool) -> Iterator[str]:
    """The layouts that a field may have, likeliest first."""
    ndim, layout = len(field.shape), frame.layout
    is_array = field.kind in ("array", "pil")
    if field.kind == "pil":
        yield "HWC"[:ndim]
        return
    if field.role == "masks":
        yield _spatial_last(layout, ndim)
        return
    bare = layout.replace("C", "")
    conventional = bare + "C" if is_array else as_tensor_layout(bare)
    if own := _TV_LAYOUTS.get((field.kind, ndim)):
        yield own if "N" in layout else own.replace("N", "T")
    if is_array == (frame.kind in ("array", "pil")) and field.kind not in ("Image", "Video"):
        full = [layout if "C" in layout else conventional]
    else:
        full = [conventional, layout, as_tensor_layout(bare)]
    yield from full
    still = full[0].replace("T", "")  # one image beside a clip
    if (
        field.role == "image"
        and len(still) == ndim
        and field.shape[still.index("C")] == frame.channels
    ):
        yield still
    yield bare
    if field.role == "flow":  # as data sets give it: either way round, and one for a clip
        for own in bare, bare.replace("T", ""):
            yield from (own + "C", as_tensor_layout(own))[:: 1 if is_array else -1]
    elif field.role != "image":
        yield from (bare.replace("T", ""), still)
    # A network's output, or an input of no declared role, with whatever axes it has gained.
    if lenient or field.role == "depth" or (field.role == "mask" and not field.declared):
        yield from (_spatial_last(layout, ndim), _spatial_last(layout, ndim - 1) + "C")


def fit(
    field: Field, frame: Frame, declared: str | None = None, lenient: bool = False
) -> tuple[str, dict[str, int]]:
    """Return a field's layout, and how many of its pixels match one of the frame's on each axis."""
    if field.stride > 1:  # no later step may move it
        return _spatial_last(frame.layout, len(field.shape)), dict.fromkeys(frame.sizes, 1)
    is_alike = field.role != "masks" and field.kind == frame.kind and not lenient
    if is_alike and _is_exactly(field, frame):
        return frame.layout, dict.fromkeys(frame.sizes, 1)
    found: dict[tuple[int, ...], tuple[str, dict[str, int]]] = {}  # by where the spatial axes are
    for layout in [declared] if declared else _readings(field, frame, lenient):
        lengths = dict(zip(layout, field.shape, strict=False))
        if len(layout) != len(field.shape) or lengths.keys() & set(SPATIAL) != frame.sizes.keys():
            continue
        if frame.samples is not None and lengths.get("N") != frame.samples:
            continue
        factors = {axis: _factor(lengths[axis], n) for axis, n in frame.sizes.items()}
        whole = all(k > 0 and lengths[axis] == k * frame.sizes[axis] for axis, k in factors.items())
        if whole and len({k for axis, k in factors.items() if axis != "D"}) < 2:
            # What a network makes may have its axes in any order. What the plan makes does not.
            is_as_made = layout == frame.layout and lengths.get("C") == frame.channels
            if not lenient or (is_as_made and set(factors.values()) == {1}):
                return layout, factors
            found.setdefault(tuple(map(layout.index, frame.sizes)), (layout, factors))
    if found:
        return _only_reading(field, list(found.values()))
    batch = "" if frame.samples is None else f" in a batch of {frame.samples}"
    is_masks = field.role == "masks"
    rule = "its spatial axes last" if is_masks else "the image's layout, with or without C"
    divides = [any(0 < m < n and n % m == 0 for m in field.shape) for n in frame.sizes.values()]
    order = " If the images differ in size, put the smallest first." if all(divides) else ""
    raise ValueError(
        f"The {field} does not fit the {spelled(frame.sizes)} {frame.layout} image{batch}. "
        f"It needs {rule}, and the image's size or a whole multiple of it.{order} If it is "
        "something else, give it a role in the transform's inputs, or None to leave it as it is."
    )


def _only_reading(
    field: Field, readings: list[tuple[str, dict[str, int]]]
) -> tuple[str, dict[str, int]]:
    """For a network's output, whose axes may be in any order."""
    exact = [reading for reading in readings if set(reading[1].values()) == {1}] or readings
    if len(exact) > 1:
        options = " or ".join([f'"{letters.replace(PASSIVE, "C")}"' for letters, _ in exact])
        raise ValueError(f"The {field} fits the plan in several ways. Pass layout={options}.")
    return exact[0]


def _factor(length: Number, first: Number) -> int:
    return 1 if length == first or first == 0 else int(length // first)


def _is_exactly(field: Field, frame: Frame) -> bool:
    lengths = dict(zip(frame.layout, field.shape, strict=False))
    return (
        len(field.shape) == len(frame.layout)
        and (frame.samples is None or lengths["N"] == frame.samples)
        and all(lengths[axis] == length for axis, length in frame.sizes.items())
    )
