"""`preview`: a picture of what a transform does."""

import colorsys
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, SupportsIndex

import numpy as np

from ..arrays._arrays import to_host
from ..arrays._types import Host, host_dtype
from ..batch._batch import Batch
from ..batch._fields import BOX_ROLES, COORDINATE_ROLES, Call, Field, Roles, as_call
from ..batch._labels import Labels
from ..batch._layout import Frame, Layout, fit, frame_of
from ..steps._compose import Compose
from ..steps._intensities import Standardize
from ..support._arguments import as_int

if TYPE_CHECKING:
    from PIL import Image

_CELL = 256  # the longer side of a picture on the sheet
_GAP = 8
_BACKGROUND = 96, 96, 96


class _Picture(NamedTuple):
    """One image of a call, and the fields that are drawn on it."""

    pixels: Host  # HWC
    frame: Frame
    targets: list[Field]
    axes: str  # those that run down and across it


def preview(
    transform: Callable[..., object],
    *inputs: object,
    n: SupportsIndex = 8,
    key: SupportsIndex = 0,
    **named: object,
) -> "Image.Image":
    """Return a PIL image of the input and `n` draws, with masks, boxes and points drawn on.

    Normalising is undone. Of a stacked batch or a clip it shows the first image, and of a volume
    the middle slice across each axis. The draws are keyed, so a seeded transform's own sequence is
    left as it was.

    Args:
        transform: A transform, or any step that a `Compose` takes.
        *inputs: What the transform is called with.
        n: How many draws to show.
        key: The same key gives the same picture, and another key gives other draws.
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
    mixes = pipeline.mixes and not pipeline.changes_rows

    def pictures(call: Call, roles: Roles | None, layout: Layout) -> Iterator[_Picture]:
        # Mixed labels are a table, which would pass for an image.
        return _pictures(Labels(call, roles, None).rest if mixes else call, roles, layout)

    given = list(pictures(call, first.inputs, Layout(first.layout)))
    if not given:
        raise TypeError("preview found no image among the inputs. Pass one, or name it image=.")
    drawn: list[_Picture] = []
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


def _pictures(call: Call, roles: Roles | None, layout: Layout) -> Iterator[_Picture]:
    """Targets that come once per image, as with views and lists, are dealt out."""
    parts = Batch(call, layout).take(roles)
    parts.load()
    fields = parts.fields
    images = [field for field in fields if field.role == "image"]
    targets: dict[object, list[Field]] = defaultdict(list)
    for field in fields:
        if field.role in ("mask", "masks", *COORDINATE_ROLES):
            targets[field.role, field.name].append(field)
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
        for axes in _cuts(frame):
            yield _Picture(_plane(_colours(image), frame.layout, axes), frame, own, axes)


def _cuts(frame: Frame) -> tuple[str, ...]:
    return ("HW", "DW", "DH") if "D" in frame.sizes else ("HW",)


def _colours(image: Field) -> Host:
    if image.kind == "pil" and host_dtype(image.dtype).itemsize == 1:
        return np.asarray(image.value.convert("RGB"))
    return to_host(image.value)


def _plane(array: Host, letters: str, axes: str) -> Host:
    """The two axes and the channels, of the first sample and frame and the middle slice."""
    for letter in "NTDHW":
        if letter not in axes and (axis := letters.find(letter)) >= 0:
            array = array.take(0 if letter in "NT" else array.shape[axis] // 2, axis)
            letters = letters.replace(letter, "")
    array = np.moveaxis(array, list(map(letters.index, axes)), (0, 1))
    return array.reshape(*array.shape[:2], math.prod(array.shape[2:]))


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


def _colour(number: int) -> tuple[int, int, int]:
    """Steps of the golden ratio round the hues keep neighbouring numbers apart."""
    red, green, blue = colorsys.hsv_to_rgb(number * 0.618034 % 1, 0.9, 255)
    return int(red), int(green), int(blue)


def _tiles(pictures: Sequence[_Picture], limits: tuple[float, float]) -> Iterator["Image.Image"]:
    """All at one scale, which is whole if it enlarges, so that each pixel is a square."""
    from PIL import Image, ImageDraw

    zoom = _CELL / max([1, *[max(each.pixels.shape[:2]) for each in pictures]])
    zoom = math.floor(zoom) or zoom
    for picture in pictures:
        pixels, (low, high) = picture.pixels, limits
        height, width = pixels.shape[:2]
        shown = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1].repeat(3, 2)
        shown = np.nan_to_num((shown.astype(np.float32) - low) * (255 / (high - low))).clip(0, 255)
        for field in picture.targets:
            if field.role not in COORDINATE_ROLES:
                _tint(shown, _labels(field, picture))
        size = max(round(width * zoom), 1), max(round(height * zoom), 1)
        tile = Image.fromarray(shown.round().astype(np.uint8)).resize(size, Image.Resampling.BOX)
        pen = ImageDraw.Draw(tile)
        for field in picture.targets:
            if field.role in BOX_ROLES:
                boxes = _boxes(field, picture) * zoom if picture.axes == "HW" else ()
                for number, box in enumerate(boxes):
                    if box[2] - box[0] >= 1 and box[3] - box[1] >= 1:
                        pen.rectangle((*box[:2], *box[2:] - 1), outline=_colour(number), width=2)
            elif field.role in COORDINATE_ROLES:
                for joint, point in _points(field, picture):
                    x, y = (point + 0.5) * zoom - 0.5
                    pen.ellipse((x - 3, y - 3, x + 3, y + 3), _colour(joint), "white")
        yield tile


def _labels(mask: Field, picture: _Picture) -> Host:
    """A number for each pixel of the image: its class, or the last instance or channel it is in."""
    frame, down, across = picture.frame, picture.axes[0], picture.axes[1]
    letters, factors = fit(mask, frame.one_sample() if mask.nesting else frame)
    planes = _plane(to_host(mask.value), letters, picture.axes)[
        :: factors[down], :: factors[across]
    ]
    if planes.shape[2] == 1:
        return np.nan_to_num(planes[..., 0].astype(float)).round()
    return ((planes != 0) * np.arange(1, planes.shape[2] + 1)).max(2, initial=0)


def _tint(shown: Host, labels: Host) -> None:
    values, places = np.unique(labels, return_inverse=True)
    colours = np.array([_colour(int(value)) for value in values]).reshape(-1, 3)
    shown += (colours[places.reshape(labels.shape)] - shown) * (labels != 0)[..., None] / 2


def _table(field: Field, picture: _Picture) -> Host:
    table = np.array(field.value, object) if field.kind == "list" else to_host(field.value)
    return table[0] if picture.frame.samples is not None and not field.nesting else table


def _boxes(field: Field, picture: _Picture) -> Host:
    """As rows of x1, y1, x2, y2 in pixels."""
    boxes = _table(field, picture)[..., :4].astype(float).reshape(-1, 4)
    name = field.value.format.name.lower() if field.kind == "BoundingBoxes" else field.role
    if name == "yolo":
        boxes *= picture.pixels.shape[1::-1] * 2
    if name in ("cxcywh", "yolo"):
        boxes[:, :2] -= boxes[:, 2:] / 2
    if name in ("xywh", "cxcywh", "yolo"):
        boxes[:, 2:] += boxes[:, :2]
    return boxes


def _points(field: Field, picture: _Picture) -> Iterator[tuple[int, Host]]:
    """Each labelled point that is on the image, with its joint's number."""
    table, is_coco = _table(field, picture), field.role == "coco_keypoints"
    columns = ["WHD".index(axis) for axis in reversed(picture.axes)]
    if table.size == 0 or max(columns) >= (2 if is_coco else table.shape[-1]):
        return
    if is_coco and table.shape[-1] > 3:
        table = table.reshape(*table.shape[:-1], -1, 3)
    table = np.atleast_2d(table)
    for index in np.ndindex(table.shape[:-1]):
        point = table[index][columns].astype(float)
        is_inside = ((point >= -0.5) & (point + 0.5 <= picture.pixels.shape[1::-1])).all()
        if is_inside and not (is_coco and table[index][2] == 0):
            yield index[-1], point
