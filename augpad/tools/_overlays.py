"""Draws a sample's masks, polygons, boxes, names and points on its picture, for `preview`."""

import colorsys
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..arrays._arrays import to_host
from ..arrays._types import Host
from ..batch._boxes import box_fields, corners_of, four_corners_of
from ..batch._fields import BOX_ROLES, Field
from ..batch._layout import Frame, fit
from ..batch._polygons import count_instances, read_rings
from ..ops._draw import rasterized

if TYPE_CHECKING:
    from PIL import Image, ImageDraw


class Shown(NamedTuple):
    """One image of a call, and the fields that are drawn on it."""

    pixels: Host  # HWC
    frame: Frame
    targets: list[Field]
    axes: str  # those that run down and across it
    names: Sequence[str]  # of its boxes' classes


def plane_of(array: Host, letters: str, axes: str) -> Host:
    """The two axes and the channels, of the first sample and frame and the middle slice."""
    for letter in "NTDHW":
        if letter not in axes and (axis := letters.find(letter)) >= 0:
            array = array.take(0 if letter in "NT" else array.shape[axis] // 2, axis)
            letters = letters.replace(letter, "")
    array = np.moveaxis(array, list(map(letters.index, axes)), (0, 1))
    return array.reshape(*array.shape[:2], math.prod(array.shape[2:]))


def with_overlays(colours: Host, picture: Shown, zoom: float) -> "Image.Image":
    """`colours` are the picture's pixels as floats of RGB, from 0 to 255."""
    from PIL import Image, ImageDraw

    height, width = colours.shape[:2]
    for field in picture.targets:
        if field.role in ("mask", "masks"):
            _tint(colours, _labels(field, picture))
    size = max(round(width * zoom), 1), max(round(height * zoom), 1)
    tile = Image.fromarray(colours.round().astype(np.uint8)).resize(size, Image.Resampling.BOX)
    for field in picture.targets if picture.axes == "HW" else ():
        if field.role == "polygons":
            tile = Image.fromarray(_with_polygons(np.array(tile, np.float32), field, zoom))
    pen = ImageDraw.Draw(tile)
    if picture.axes == "HW":
        _draw_boxes(pen, picture, zoom)
    for field in picture.targets:
        for joint, point in _points(field, picture) if field.role.endswith("keypoints") else ():
            x, y = (point + 0.5) * zoom - 0.5
            pen.ellipse((x - 3, y - 3, x + 3, y + 3), _colour(joint), "white")
    return tile


def _colour(number: int) -> tuple[int, int, int]:
    """Steps of the golden ratio round the hues keep neighbouring numbers apart."""
    red, green, blue = colorsys.hsv_to_rgb(number * 0.618034 % 1, 0.9, 255)
    return int(red), int(green), int(blue)


def _labels(mask: Field, picture: Shown) -> Host:
    """A number for each pixel of the image: its class, or the last instance or channel it is in."""
    frame, down, across = picture.frame, picture.axes[0], picture.axes[1]
    letters, factors = fit(mask, frame.one_sample() if mask.nesting else frame)
    planes = plane_of(to_host(mask.value), letters, picture.axes)
    rows, columns = (np.arange(length) // mask.stride for length in picture.pixels.shape[:2])
    planes = planes[rows * factors[down]][:, columns * factors[across]]
    if planes.shape[2] == 1:
        return np.nan_to_num(planes[..., 0].astype(float)).round()
    return ((planes != 0) * np.arange(1, planes.shape[2] + 1)).max(2, initial=0)


def _tint(colours: Host, labels: Host) -> None:
    values, places = np.unique(labels, return_inverse=True)
    tints = np.array([_colour(int(value)) for value in values]).reshape(-1, 3)
    colours += (tints[places.reshape(labels.shape)] - colours) * (labels != 0)[..., None] / 2


def _with_polygons(colours: Host, field: Field, zoom: float) -> Host:
    """Each is drawn by its pixels, so the edges that only tie its pieces together do not show."""
    rings, owners = read_rings(field.value)
    shape = count_instances(field.value), colours.shape[0], colours.shape[1]
    masks = rasterized(rings._replace(vertices=rings.vertices * zoom), owners, shape).view(bool)
    for number, mask in enumerate(masks, 1):
        framed = np.pad(mask, 1)
        is_inner = framed[:-2, 1:-1] & framed[2:, 1:-1] & framed[1:-1, :-2] & framed[1:-1, 2:]
        colours[mask] += (_colour(number) - colours[mask]) * np.where(is_inner[mask, None], 0.4, 1)
    return colours.round().astype(np.uint8)


def _draw_boxes(pen: "ImageDraw.ImageDraw", picture: Shown, zoom: float) -> None:
    size, named = picture.pixels.shape[:2], box_fields(picture.targets)[:1]
    for field in picture.targets:
        if field.role not in (*BOX_ROLES, "obb"):
            continue
        table = _table(field, picture)
        hulls = corners_of(field, table, size) * zoom
        for number in np.flatnonzero((hulls[:, 2:] - hulls[:, :2] >= 1).all(axis=1)).tolist():
            box, colour = hulls[number], _colour(number + 1)  # as its mask has
            if field.role == "obb":
                corners = (four_corners_of(field, table)[number] * zoom - 0.5).tolist()
                pen.line([*map(tuple, corners), tuple(corners[0])], colour, 2)
            else:
                pen.rectangle((*box[:2], *box[2:] - 1), outline=colour, width=2)
            if field in named and len(picture.names) == len(hulls):
                _write(pen, picture.names[number], np.maximum(box[:2], 0), colour)


def _write(pen: "ImageDraw.ImageDraw", name: str, corner: Host, colour: tuple[int, ...]) -> None:
    name = name.encode("latin-1", "replace").decode("latin-1")  # all that Pillow's own font has
    place = corner[0] + 2, corner[1]
    _, _, right, bottom = pen.textbbox(place, name)
    pen.rectangle((*corner, right + 1, bottom + 1), colour)
    pen.text(place, name, "black")


def _table(field: Field, picture: Shown) -> Any:
    table = np.array(field.value, object) if field.kind == "list" else to_host(field.value)
    return table[0] if picture.frame.samples is not None and not field.nesting else table


def _points(field: Field, picture: Shown) -> Iterator[tuple[int, Host]]:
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
