"""The transforms that turn by any angle. They work on H and W, and on each slice of D."""

from collections.abc import Iterable

from ..core._script import Script
from ..core._streams import Seed
from ..executors._warp import TAPS, Matrix
from ..expressions._functions import sin_cos
from ..expressions._symbols import Number, floor, nearest, where
from ..ops._op import Fill
from ..ops._warp import Pair, Warp, affine_matrix
from ._arguments import (
    Inputs,
    as_flag,
    as_floats,
    as_outside,
    outside_of,
)
from ._interpolation import Interpolation, as_interpolation
from ._transform import SameKind

_LIMIT = 1e9  # on any argument, so that a matrix and its inverse stay finite
_SLACK = 1e-4  # of a pixel, by which a turned image may stick out of an expanded one


def as_warp_interpolation(interpolation: object) -> str:
    return as_interpolation(interpolation, tuple(TAPS))


def _as_numbers(values: object, name: str, counts: tuple[int, ...], form: str) -> tuple[float, ...]:
    numbers = as_floats(values, name)
    if len(numbers) not in counts:
        raise ValueError(f"{name} must be {form}, but got {values!r}.")
    if max(map(abs, numbers)) > _LIMIT:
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


def _as_degrees(degrees: object) -> tuple[float, ...]:
    return _as_ranges(degrees, "degrees", (1, 2), "a number or (min, max)")


def _as_center(center: object) -> tuple[float, ...] | None:
    return None if center is None else _as_numbers(center, "center", (2,), "(x, y)")


def _uniform(script: Script, label: str, bounds: tuple[float, ...]) -> Number:
    """A fixed value is no draw, so that the sizes that follow from it are fixed too."""
    return bounds[0] if bounds[0] == bounds[1] else script.uniform(label, bounds[0], bounds[1])


def size_of(script: Script) -> Pair:
    return script.length("W"), script.length("H")


def add_warp(script: Script, warp: Warp) -> None:
    script.add(warp)
    script.sizes["W"], script.sizes["H"] = warp.after
    script.clip()


class RandomAffine(SameKind):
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
        interpolation: "nearest", "bilinear" or "bicubic", or torchvision's or Pillow's constant.
        fill: What lies outside the image: a number, one per channel, or a dict by type.
        center: `(x, y)`, from the image's top left corner. By default it is the middle.
        padding_mode: "constant", "edge", "reflect", "symmetric" or "wrap".
        mask_fill: A constant for what lies outside a mask, in every mode.
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.
        seed: An int or a generator that makes the draws repeatable.

    >>> import numpy as np, augpad
    >>> augpad.RandomAffine((90, 90))(np.array([[1, 2], [3, 4]])).tolist()
    [[3, 1], [4, 2]]
    """

    degrees: tuple[float, ...]
    translate: tuple[float, ...] | None
    scale: tuple[float, ...] | None
    shear: tuple[float, ...] | None
    interpolation: str
    fill: Fill
    center: tuple[float, ...] | None
    padding_mode: str
    mask_fill: Fill
    _is_random = True

    def __init__(
        self,
        degrees: float | Iterable[float],
        translate: Iterable[float] | None = None,
        scale: Iterable[float] | None = None,
        shear: float | Iterable[float] | None = None,
        interpolation: Interpolation = "nearest",
        fill: object = 0,
        center: Iterable[float] | None = None,
        *,
        padding_mode: str = "constant",
        mask_fill: object = None,
        layout: str | None = None,
        inputs: Inputs = None,
        seed: Seed = None,
    ) -> None:
        if translate is not None:
            translate = _as_numbers(translate, "translate", (2,), "two fractions (x, y)")
            if not 0 <= min(translate) <= max(translate) <= 1:
                raise ValueError(
                    f"translate={translate} must be fractions of the size, each from 0 to 1."
                )
        if scale is not None:
            scale = _as_ranges(scale, "scale", (2,), "(min, max)")
            if scale[0] < 1 / _LIMIT:
                raise ValueError(
                    f"scale={scale} would shrink the image to nothing. Each factor must be 1e-9 "
                    "or more."
                )
        if shear is not None:
            shear = _as_ranges(
                shear, "shear", (1, 2, 4), "a number, or (min, max) for x and perhaps y"
            )
            if max(map(abs, shear)) >= 90:
                raise ValueError(
                    f"shear={shear} is too large. Each angle must be above -90 and below 90 "
                    "degrees."
                )
        self._set_up(
            layout,
            inputs,
            degrees=_as_degrees(degrees),
            translate=translate,
            scale=scale,
            shear=shear,
            interpolation=as_warp_interpolation(interpolation),
            center=_as_center(center),
            **as_outside(fill, padding_mode, mask_fill),
            seed=seed,
        )

    def _describe(self, script: Script) -> None:
        width, height = size = size_of(script)
        drawn = {"angle": _uniform(script, "angle", self.degrees)}
        for axis, share, length in zip("xy", self.translate or (), size, strict=False):
            if share:
                shift = script.uniform(f"shift {axis}", -share * length, share * length)
                drawn[f"shift {axis}"] = nearest(shift)
        if self.scale:
            drawn["scale"] = _uniform(script, "scale", self.scale)
        slopes: dict[str, Number] = {}
        for axis, first in ("x", 0), ("y", 2):
            if bounds := (self.shear or ())[first : first + 2]:
                drawn[f"shear {axis}"] = _uniform(script, f"shear {axis}", bounds)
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
        add_warp(
            script,
            Warp(matrix, size, size, self.interpolation, outside_of(self), script.when, drawn),
        )


class RandomRotation(SameKind):
    """Rotate by a uniformly drawn angle.

    A box becomes the smallest box around its moved corners, and masks take the nearest pixel.

    Args:
        degrees: The range of the angle, anticlockwise: `(min, max)`, or `d` for `(-d, d)`.
        interpolation: "nearest", "bilinear" or "bicubic", or torchvision's or Pillow's constant.
        expand: Whether the output grows to hold all of an image that is turned about its middle.
            The size then depends on the angle, so a stacked batch needs a crop or resize after it.
        center: `(x, y)`, from the image's top left corner. By default it is the middle.
        fill: What lies outside the image: a number, one per channel, or a dict by type.
        padding_mode: "constant", "edge", "reflect", "symmetric" or "wrap".
        mask_fill: A constant for what lies outside a mask, in every mode.
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.
        seed: An int or a generator that makes the draws repeatable.

    >>> import numpy as np, augpad
    >>> augpad.RandomRotation((45, 45), expand=True)(np.zeros((10, 20))).shape
    (22, 22)
    """

    degrees: tuple[float, ...]
    interpolation: str
    expand: bool
    center: tuple[float, ...] | None
    fill: Fill
    padding_mode: str
    mask_fill: Fill
    _is_random = True

    def __init__(
        self,
        degrees: float | Iterable[float],
        interpolation: Interpolation = "nearest",
        expand: bool = False,
        center: Iterable[float] | None = None,
        fill: object = 0,
        *,
        padding_mode: str = "constant",
        mask_fill: object = None,
        layout: str | None = None,
        inputs: Inputs = None,
        seed: Seed = None,
    ) -> None:
        self._set_up(
            layout,
            inputs,
            degrees=_as_degrees(degrees),
            interpolation=as_warp_interpolation(interpolation),
            expand=as_flag(expand, "expand"),
            center=_as_center(center),
            **as_outside(fill, padding_mode, mask_fill),
            seed=seed,
        )

    def _describe(self, script: Script) -> None:
        width, height = before = after = size_of(script)
        angle = _uniform(script, "angle", self.degrees)
        x, y = self.center or (width / 2, height / 2)
        matrix = affine_matrix((x, y), -angle)
        if self.expand:
            matrix, grown = _expanded(matrix, before, self.center is None)
            after = where(script.when, grown[0], width), where(script.when, grown[1], height)
        outside = outside_of(self)
        add_warp(
            script,
            Warp(matrix, before, after, self.interpolation, outside, script.when, {"angle": angle}),
        )


def _expanded(matrix: Matrix, size: Pair, is_centred: bool) -> tuple[Matrix, Pair]:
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
