"""torchvision's formats of rotated boxes, to and from the four corners of the role "obb"."""

import math

from ..arrays._arrays import namespace
from ..arrays._types import Array

ROTATED_FORMATS = ("XYXYXYXY", "XYWHR", "CXCYWHR")


def to_four_corners(boxes: Array, form: str) -> Array:
    """The angle is in degrees, counter-clockwise, about the first corner or the centre."""
    if form not in ROTATED_FORMATS[1:]:
        return boxes
    xp = namespace(boxes)
    x, y, width, height, angle = (boxes[..., n] for n in range(5))
    cos, sin = xp.cos(angle * (math.pi / 180)), xp.sin(angle * (math.pi / 180))
    start, places = 0.5 * (form == "CXCYWHR"), list[Array]()
    for along, down in (0, 0), (1, 0), (1, 1), (0, 1):
        u, v = (along - start) * width, (down - start) * height
        places += x + u * cos + v * sin, y - u * sin + v * cos
    return xp.stack(places, axis=-1)


def from_four_corners(boxes: Array, form: str) -> Array:
    """torchvision's corners go clockwise, so those of a mirrored box trade places."""
    if form not in ROTATED_FORMATS:
        return boxes
    xp = namespace(boxes)
    x1, y1, x2, y2, x3, y3, x4, y4 = (boxes[..., n] for n in range(8))
    is_mirrored = (x3 - x1) * (y4 - y2) < (y3 - y1) * (x4 - x2)
    boxes = xp.where(is_mirrored[..., None], xp.stack([x2, y2, x1, y1, x4, y4, x3, y3], -1), boxes)
    if form == "XYXYXYXY":
        return boxes
    x1, y1, x2, y2, x3, y3, _, _ = (boxes[..., n] for n in range(8))
    start = [x1, y1] if form == "XYWHR" else [(x1 + x3) / 2, (y1 + y3) / 2]
    sides = [xp.hypot(x2 - x1, y2 - y1), xp.hypot(x3 - x2, y3 - y2)]
    return xp.stack([*start, *sides, xp.atan2(y1 - y2, x2 - x1) * (180 / math.pi)], axis=-1)
