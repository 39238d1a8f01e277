"""`preview`: a picture of what a transform does."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from ..arrays._arrays import to_host
from ..arrays._types import Host, host_dtype
from ..batch._batch import Batch
from ..batch._fields import COORDINATE_ROLES, Call, Field, Roles, as_call
from ..batch._labels import Labels
from ..batch._layout import Frame, Layout, frame_of
from ..batch._rows import has_rows, label_parts, value_of
from ..steps._compose import Compose
from ..steps._intensities import Standardize
from ..support._arguments import as_int
from ._overlays import Shown, plane_of, with_overlays

if TYPE_CHECKING:
    from PIL import Image

_CELL = 256  # the longer side of a picture on the sheet
_GAP = 8
_BACKGROUND = 96, 96, 96


def preview(
    transform: Callable[..., object],
    *inputs: object,
    n: SupportsIndex = 8,
    key: SupportsIndex = 0,
    class_names: Sequence[str] | None = None,
    **named: object,
) -> "Image.Image":
    """Return a PIL image of the input and `n` draws, with their targets drawn on.

    Normalising is undone. Of a stacked batch or a clip it shows the first image, and of a volume
    the middle slice across each axis. The draws are keyed, so a seeded transform's own sequence is
    left as it was.

    Args:
        transform: A transform, or any step that a `Compose` takes.
        *inputs: What the transform is called with.
        n: How many draws to show.
        key: The same key gives the same picture, and another key gives other draws.
        class_names: The name to write on a box for each number in `labels`, such as a data set's
            `classes`. Labels that are text need none.
        **named: Keywords in place of `inputs`, such as `image=` and `bboxes=`.

    >>> import numpy as np, augpad
    >>> image = np.zeros((32, 32, 3), np.uint8)
    >>> augpad.preview(augpad.RandomRotation(30), image=image, bboxes=[[8, 8, 24, 24]]).size
    (800, 800)
    """
    try:
        from PIL import Image
    except ModuleNotFoundError as error:
        raise ImportError("preview needs Pillow. Install it with `pip install pillow`.") from error
    if not callable(transform):
        raise TypeError(
            f"preview takes a transform first and then its inputs, but got a "
            f"{type(transform).__name__} first. Put several steps in a Compose."
        )
    count, call = as_int(n, "n"), as_call(inputs, named)
    if count < 0:
        raise ValueError(f"n is the number of draws, so it must be 0 or more, but got {n}.")
    pipeline = Compose(_keeping_types(transform))._pipeline
    first, last = pipeline.entries[0], pipeline.entries[-1]
    mixes = pipeline.mixes and not (pipeline.changes_rows or _has_coordinates(call, first.inputs))

    def pictures(call: Call, roles: Roles | None, layout: Layout) -> Iterator[Shown]:
        # Mixed labels are a table, which would pass for an image.
        rest = Labels(call, roles, "default").rest if mixes else call
        return _pictures(rest, roles, layout, class_names)

    given = list(pictures(call, first.inputs, Layout(first.layout)))
    if not given:
        raise TypeError("preview found no image among the inputs. Pass one, or name it image=.")
    drawn: list[Shown] = []
    for index in range(count):
        result = pipeline.run(Batch(call), (key, index))
        drawn += pictures(result.call, last.inputs or first.inputs, result.layout)
    model, steps = given[0].pixels, _normalisations(transform)
    drawn = [each._replace(pixels=_in_units_of(model, each.pixels, steps)) for each in drawn]
    tiles = [*_tiles(given, _range(model)), *_tiles(drawn, _range(model))]
    cuts = len(_cuts(given[0].frame))  # which stay in one row
    columns = math.ceil(math.sqrt(len(tiles)) / cuts) * cuts
    across, down = (max(tile.size[axis] for tile in tiles) + _GAP for axis in (0, 1))
    size = columns * across + _GAP, math.ceil(len(tiles) / columns) * down + _GAP
    sheet = Image.new("RGB", size, _BACKGROUND)
    for index, tile in enumerate(tiles):
        sheet.paste(tile, (index % columns * across + _GAP, index // columns * down + _GAP))
    return sheet


def _keeping_types(step: Callable[..., object]) -> list[Callable[..., object]]:
    """The steps, but for `ToPureTensor`, after which nothing would tell a mask from an image."""

    def is_kept(step: object) -> bool:
        return type(step).__name__ != "ToPureTensor"

    inner = getattr(step, "transforms", ())
    if type(step).__name__ != "Compose" or all(map(is_kept, inner)):
        return [step]
    settings = {name: getattr(step, name, None) for name in ("layout", "inputs", "seed")}
    return [Compose([*filter(is_kept, inner)], **settings)]


# Reading a call ----------------------------------------------------------------------------------


def _has_coordinates(call: Call, roles: Roles | None) -> bool:
    fields = Batch(Labels(call, roles, "default").rest).read(roles).fields
    return any(field.role in COORDINATE_ROLES for field in fields)


def _pictures(
    call: Call, roles: Roles | None, layout: Layout, class_names: Sequence[str] | None
) -> Iterator[Shown]:
    """Targets that come once per image, as with views and lists, are dealt out."""
    parts = Batch(call, layout).take(roles)
    parts.load()
    fields = parts.fields
    images = [field for field in fields if field.role == "image"]
    targets: dict[object, list[Field]] = defaultdict(list)
    for field in fields:
        if field.role in ("mask", "masks", *COORDINATE_ROLES):
            targets[field.role, field.name].append(field)
    labels = [
        table for part in label_parts(parts.root, "default") for table in _tables(value_of(part))
    ]
    for index, image in enumerate(images):
        own = []
        for group in targets.values():
            is_per_sample = "N" in (layout.letters or "") and group[0].nesting
            if len(group) == len(images) or is_per_sample:
                own += group[index : index + 1]
            elif index == 0:
                own += group
        if layout.letters and len(layout.letters) > len(image.shape):  # a sample of a list
            layout = Layout(layout.letters.replace("N", ""))
        frame = frame_of(image, layout)
        names = _names(labels[index] if index < len(labels) else (), class_names)
        for axes in _cuts(frame):
            yield Shown(plane_of(_colours(image), frame.layout, axes), frame, own, axes, names)


def _tables(labels: Any) -> list[Any]:
    """The labels of each image's boxes, if a batch or views have nested them."""
    if not has_rows(labels):
        return []
    is_nested = len(labels) > 0 and has_rows(labels[0])
    return [table for each in labels for table in _tables(each)] if is_nested else [labels]


def _names(labels: Any, class_names: Sequence[str] | None) -> list[str]:
    if class_names is None or any(isinstance(label, str) for label in labels):
        return [label for label in labels if isinstance(label, str)]
    for label in labels:
        if not 0 <= label < len(class_names):
            raise ValueError(f"Got the label {label}, but only {len(class_names)} class_names.")
    return [str(class_names[int(label)]) for label in labels]


def _cuts(frame: Frame) -> tuple[str, ...]:
    return ("HW", "DW", "DH") if "D" in frame.sizes else ("HW",)


def _colours(image: Field) -> Host:
    if image.kind == "pil" and host_dtype(image.dtype).itemsize == 1:
        return np.asarray(image.value.convert("RGB"))
    return to_host(image.value)


# Values ------------------------------------------------------------------------------------------


def _normalisations(step: object) -> list[object]:
    """The steps in it that normalise, of any library. Of alternatives or views, the last one's."""
    if any(cls.__name__ in ("Normalize", "Standardize") for cls in type(step).__mro__):
        return [step]
    found = [_normalisations(inner) for inner in getattr(step, "transforms", ())]
    in_turn = type(step).__name__ == "Compose"
    return [each for steps in (found if in_turn else found[-1:]) for each in steps]


def _in_units_of(model: Host, pixels: Host, normalisations: Sequence[object]) -> Host:
    if pixels.dtype.kind != "f":
        return pixels
    for step in reversed(normalisations):
        if isinstance(step, Standardize):
            axes = (0, 1) if step.per_channel and model.shape[2] == pixels.shape[2] else None
            restored: Host = pixels * np.nanstd(model, axes) + np.nanmean(model, axes)
            return restored
        mean, std = (to_host(getattr(step, name)).ravel() for name in ("mean", "std"))
        pixels = (pixels * std + mean) / (getattr(step, "scale", None) or 1)
    # Any library's step may have scaled integers to [0, 1], and only the values tell.
    if model.dtype.kind == "u" and pixels.size and np.nanquantile(pixels, 0.9) < 2:
        return pixels * float(np.iinfo(model.dtype).max)
    return pixels


def _range(pixels: Host) -> tuple[float, float]:
    """The values that are shown as black and as white."""
    if pixels.dtype == np.uint8:
        return 0, 255
    finite = pixels[np.isfinite(pixels)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 1)
    return (0, 1) if 0 <= low <= high <= 1 else (low, high) if low < high else (low - 1, low + 1)


# Drawing -----------------------------------------------------------------------------------------


def _tiles(pictures: Sequence[Shown], limits: tuple[float, float]) -> Iterator["Image.Image"]:
    """All at one scale, which is whole if it enlarges, so that each pixel is a square."""
    zoom = _CELL / max([1, *[max(each.pixels.shape[:2]) for each in pictures]])
    zoom = math.floor(zoom) or zoom
    for picture in pictures:
        pixels, (low, high) = picture.pixels, limits
        shown = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1].repeat(3, 2)
        shown = np.nan_to_num((shown.astype(np.float32) - low) * (255 / (high - low))).clip(0, 255)
        yield with_overlays(shown, picture, zoom)
