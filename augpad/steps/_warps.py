"""The transforms that turn by any angle. They work on H and W, and on each slice of D."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any

from ..expr._functions import sin_cos
from ..expr._symbols import Number, floor, nearest, where
from ..ops._maps import AffineMap, Map, Pair, Point, affine_matrix
from ..ops._warp import Warp
from ..run._script import Script
from ._arguments import BorderFill, Flag, MaskFill, PaddingMode, Range, as_floats, outside_of
from ._declaration import Argument
from ._interpolation import WarpFilter
from ._step import MayImitate, RandomStep

LIMIT = 1e9  # on any argument, so that a matrix and its inverse stay finite
_SLACK = 1e-4  # of a pixel, by which a turned image may stick out of an expanded one


def _as_numbers(values: object, name: str, counts: tuple[int, ...], form: str) -> tuple[float, ...]:
    numbers = as_floats(values, name)
    if len(numbers) not in counts:
        raise ValueError(f"{name} must be {form}, but got {values!r}.")
    if max(map(abs, numbers)) > LIMIT:
        raise ValueError(f"{name}={values!r} is too large: the limit is 1e9.")
    return numbers


def _as_ranges(values: object, name: str, counts: tuple[int, ...], form: str) -> tuple[float, ...]:
    """(min, max) pairs in a row. One number d stands for (-d, d)."""
    numbers = _as_numbers(values, name, counts, form)
    if len(numbers) == 1:
        if numbers[0] < 0:
            raise ValueError(
                f"{name}={values!r} is negative. Give a number d of 0 or more for the range (-d, "
                "d), or give (min, max)."
            )
        return 0.0 - numbers[0], numbers[0]
    if any(low > high for low, high in zip(numbers[::2], numbers[1::2], strict=True)):
        raise ValueError(f"{name}={values!r} has a minimum above its maximum. Give (min, max).")
    return numbers


def _as_degrees(degrees: object, name: str) -> tuple[float, ...]:
    return _as_ranges(degrees, name, (1, 2), "a number or (min, max)")


def _as_center(center: object, name: str) -> tuple[float, ...]:
    return _as_numbers(center, name, (2,), "(x, y)")


def _as_translate(translate: object, name: str) -> tuple[float, ...]:
    shares = _as_numbers(translate, name, (2,), "two fractions (x, y)")
    if not 0 <= min(shares) <= max(shares) <= 1:
        raise ValueError(f"{name}={shares} must be fractions of the size, each from 0 to 1.")
    return shares


def _as_scale(scale: object, name: str) -> tuple[float, ...]:
    factors = _as_ranges(scale, name, (2,), "(min, max)")
    if factors[0] < 1 / LIMIT:
        raise ValueError(
            f"{name}={factors} would shrink the image to nothing. Each factor must be 1e-9 or more."
        )
    return factors


def _as_shear(shear: object, name: str) -> tuple[float, ...]:
    angles = _as_ranges(shear, name, (1, 2, 4), "a number, or (min, max) for x and perhaps y")
    if max(map(abs, angles)) >= 90:
        raise ValueError(
            f"{name}={angles} is too large. Each angle must be above -90 and below 90 degrees."
        )
    return angles


Degrees = Annotated[Range, Argument(_as_degrees, is_input=True)]
ScaleRange = Annotated[Sequence[float], Argument(_as_scale, is_input=True)]
_Center = Annotated[
    Sequence[float],
    Argument(
        _as_center, True, "`(x, y)`, from the image's top left corner. By default it is the middle."
    ),
]


def size_of(script: Script) -> Pair:
    return script.length("W"), script.length("H")


def add_warp(script: Script, warp: Warp) -> None:
    script.add(warp)
    script.sizes.update(zip(warp.map.axes, warp.after, strict=True))
    script.clip()


def warp_by(
    script: Script,
    step: Any,
    map: Map,
    when: Number,
    drawn: Mapping[str, Number],
    after: Point | None = None,
    reads_part: bool = False,
) -> None:
    """Add a warp with the step's filter and border. The size stays, unless `after` gives one."""
    before, outside = [script.length(axis) for axis in map.axes], outside_of(step)
    warp = Warp(
        map,
        before,
        after or before,
        step.interpolation,
        outside,
        when,
        drawn,
        reads_part=reads_part,
        like=getattr(step, "like", None),
    )
    add_warp(script, warp)


class RandomAffine(RandomStep, MayImitate):
    """Shear, rotate and scale about a centre, and then shift, each by a drawn amount.

    The size stays the same. A box becomes the smallest box around its moved corners, and masks take
    the nearest pixel.

    Args:
        degrees: The range of the angle, clockwise: `(min, max)`, or `d` for `(-d, d)`.
        translate: The greatest shifts `(x, y)` in either direction, as fractions of the width and
            the height. A shift is a whole number of pixels.
        scale: The range `(min, max)` of the factor. Shrinking does not antialias.
        shear: The range of the shear along x, in degrees as `(min, max)` or one number. With four
            numbers, the last two are the range along y.

    >>> import numpy as np, augpad
    >>> augpad.RandomAffine((90, 90))(np.array([[1, 2], [3, 4]])).tolist()
    [[3, 1], [4, 2]]
    """

    degrees: Degrees
    translate: Annotated[Sequence[float], Argument(_as_translate, is_input=True)] | None = None
    scale: ScaleRange | None = None
    shear: Annotated[Any, Argument(_as_shear, is_input=True)] | None = None
    interpolation: WarpFilter = "nearest"
    fill: BorderFill = 0
    center: _Center | None = None
    _: KW_ONLY
    padding_mode: PaddingMode = "constant"
    mask_fill: MaskFill = None

    def _describe(self, script: Script) -> None:
        width, height = size = size_of(script)
        drawn = {"angle": script.within("angle", self.degrees)}
        for axis, share, length in zip("xy", self.translate or (), size, strict=False):
            if share != 0:
                shift = script.uniform(f"shift {axis}", -share * length, share * length)
                drawn[f"shift {axis}"] = nearest(shift)
        if self.scale:
            drawn["scale"] = script.within("scale", self.scale)
        slopes: dict[str, Number] = {}
        for axis, first in ("x", 0), ("y", 2):
            if bounds := (self.shear or ())[first : first + 2]:
                drawn[f"shear {axis}"] = script.within(f"shear {axis}", bounds)
                sin, cos = sin_cos(drawn[f"shear {axis}"])
                slopes[axis] = sin / cos
        x, y = self.center or (width / 2, height / 2)
        matrix = affine_matrix(
            (x, y),
            drawn["angle"],
            (drawn.get("shift x", 0.0), drawn.get("shift y", 0.0)),
            drawn.get("scale", 1.0),
            (slopes.get("x", 0.0), slopes.get("y", 0.0)),
        )
        warp_by(script, self, AffineMap(matrix), script.when, drawn)


class RandomRotation(RandomStep, MayImitate):
    """Rotate by a uniformly drawn angle.

    A box becomes the smallest box around its moved corners, and masks take the nearest pixel.

    Args:
        degrees: The range of the angle, anticlockwise: `(min, max)`, or `d` for `(-d, d)`.
        expand: Whether the output grows to hold all of an image that is turned about its middle.
            The size then depends on the angle, so a stacked batch needs a crop or resize after it.

    >>> import numpy as np, augpad
    >>> augpad.RandomRotation((45, 45), expand=True)(np.zeros((10, 20))).shape
    (22, 22)
    """

    degrees: Degrees
    interpolation: WarpFilter = "nearest"
    expand: Flag = False
    center: _Center | None = None
    fill: BorderFill = 0
    _: KW_ONLY
    padding_mode: PaddingMode = "constant"
    mask_fill: MaskFill = None

    def _describe(self, script: Script) -> None:
        width, height = before = after = size_of(script)
        angle = script.within("angle", self.degrees)
        x, y = self.center or (width / 2, height / 2)
        matrix = affine_matrix((x, y), -angle)
        if self.expand:
            matrix, grown = _expanded(matrix, before, self.center is None)
            after = where(script.when, grown[0], width), where(script.when, grown[1], height)
        warp_by(script, self, AffineMap(matrix), script.when, {"angle": angle}, after)


def _expanded(
    matrix: tuple[Number, ...], size: Pair, is_centred: bool
) -> tuple[tuple[Number, ...], Pair]:
    """Torchvision's size for a turned image, and the matrix that keeps its middle in the middle."""
    (a, b, c, d, e, f), (width, height) = matrix, size
    is_quarter_turn = (a * b == 0) * is_centred
    lengths = []
    for across, down, start in (a, b, c), (d, e, f):
        middle = across * (width - 1) / 2 + down * (height - 1) / 2 + start + 0.5
        length = abs(across) * width + abs(down) * height
        hull = -floor(_SLACK - middle - length / 2) - floor(middle - length / 2 + _SLACK)
        lengths.append(where(is_quarter_turn, nearest(length), hull))
    x, y = (width - lengths[0]) / 2, (height - lengths[1]) / 2
    return (a, b, c + a * x + b * y, d, e, f + d * x + e * y), (lengths[0], lengths[1])
