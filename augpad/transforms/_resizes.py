"""The transforms that resize."""

import functools
from collections.abc import Iterable, Mapping
from typing import SupportsIndex

from ..core._script import Script
from ..core._streams import Seed
from ..executors._resample import MAX_LENGTH
from ..executors._taps import FILTERS
from ..expressions._functions import exp, log
from ..expressions._symbols import (
    Number,
    clamp,
    floor,
    maximum,
    minimum,
    nearest,
    real,
    sqrt,
    where,
)
from ..ops._resample import Resample, Stretch
from ..support._arguments import as_int
from ._arguments import Inputs, Size, as_flag, as_floats, as_size
from ._interpolation import Interpolation, as_interpolation
from ._transform import SameKind

_TRIES = 10  # for a window that fits


def _as_size(size: object, name: str = "size") -> int | tuple[int, ...]:
    checked = as_size(size, name)
    if (checked if isinstance(checked, int) else max(checked)) > MAX_LENGTH:
        raise ValueError(f"{name}={size} is too large: the limit is 2**30.")
    return checked


def _as_side(side: object, name: str) -> int:
    _as_size(as_int(side, name), name)
    return as_int(side, name)


def _as_range(bounds: object, name: str, may_start_at_zero: bool = False) -> tuple[float, float]:
    values = as_floats(bounds, name)
    if len(values) == 2:
        low, high = values
        if (low >= 1e-9 or (may_start_at_zero and low >= 0)) and max(low, 1e-9) <= high <= 1e9:
            return low, high
    raise ValueError(f"{name}={bounds} must be a pair (least, greatest), from 1e-9 to 1e9.")


class _Resizing(SameKind):
    interpolation: str
    antialias: bool

    def _set_up_with_filter(
        self,
        interpolation: Interpolation,
        antialias: bool | None,
        layout: str | None,
        inputs: Inputs,
        **arguments: object,
    ) -> None:
        arguments["interpolation"] = as_interpolation(interpolation, ("nearest", *FILTERS))
        arguments["antialias"] = antialias is not None and as_flag(antialias, "antialias")
        self._set_up(layout, inputs, **arguments)

    def _sides(self, script: Script, takes_volumes: bool = False) -> dict[str, Number]:
        if "D" in script.sizes and not takes_volumes:
            raise script.fault(
                "cannot resize a volume. Use Resize, or a layout with T in place of D."
            )
        for side in script.sizes.values():
            script.require(side > 0, "cannot resize an empty {} image.", script.sizes)
            script.require(side <= MAX_LENGTH, "got a side of {}, but the limit is 2**30.", side)
        return dict(script.sizes)

    def _resize(
        self,
        script: Script,
        sizes: Mapping[str, Number],
        window: Mapping[str, Number] | None = None,
    ) -> None:
        """Resize the image, or a window of the given lengths at a drawn place."""
        axes = {}
        for axis, whole in dict(script.sizes).items():
            first: Number = 0
            length = whole
            if window:
                length = where(script.when, window[axis], whole)
                # Not `draw`, whose check of a drawn count would wait for a device.
                first = floor(script.uniform(axis, 0.0, whole - length + 1))
            size = maximum(sizes[axis], 1)
            script.require(size <= MAX_LENGTH, "gives a side of {}, but the limit is 2**30.", size)
            script.sizes[axis] = where(script.when, size, whole)
            axes[axis] = Stretch(whole, first, length, script.sizes[axis])
        script.add(Resample(axes, self.interpolation, self.antialias))
        script.clip()


def _with_shortest(sides: Mapping[str, Number], shortest: Number) -> dict[str, Number]:
    least = functools.reduce(minimum, sides.values())
    return {axis: side * shortest // least for axis, side in sides.items()}


def _with_longest(sides: Mapping[str, Number], longest: Number) -> dict[str, Number]:
    most = functools.reduce(maximum, sides.values())
    return {axis: side * longest // most for axis, side in sides.items()}


class Resize(_Resizing):
    """Resize to a given size, or to a given length of the shortest or the longest side.

    Args:
        size: (height, width), or (depth, height, width) for a volume. One int is the length of the
            shortest side, and the proportions are kept. With None, the longest side gets the length
            `max_size`.
        interpolation: "nearest", "bilinear", "bicubic", "lanczos" or "box", or torchvision's or
            Pillow's constant. Masks and palette images always take the nearest pixel.
        max_size: A limit on the longest side, for a `size` that keeps the proportions.
        antialias: Whether the filter widens as the image shrinks, so that no pixel is skipped.
        layout: One letter per axis, such as "NHWC" or "DHW".
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.

    >>> import numpy as np, augpad
    >>> augpad.Resize(256)(np.zeros((375, 500, 3), np.uint8)).shape
    (256, 341, 3)
    """

    size: int | tuple[int, ...] | None
    max_size: int | None

    def __init__(
        self,
        size: Size | None,
        interpolation: Interpolation = "bilinear",
        max_size: SupportsIndex | None = None,
        antialias: bool | None = True,
        *,
        layout: str | None = None,
        inputs: Inputs = None,
    ) -> None:
        size = None if size is None else _as_size(size)
        limit = None if max_size is None else _as_side(max_size, "max_size")
        if size is None and limit is None:
            raise ValueError("With size=None, max_size must give the longest side's length.")
        if limit is not None and size is not None and (isinstance(size, tuple) or limit <= size):
            raise ValueError(
                f"max_size={limit} limits the longest side, so size must be None, or one int "
                f"below it that gives the shortest side, but got size={size}."
            )
        self._set_up_with_filter(
            interpolation, antialias, layout, inputs, size=size, max_size=limit
        )

    def _describe(self, script: Script) -> None:
        sizes = self._sides(script, takes_volumes=True)
        if isinstance(self.size, tuple):
            sizes = script.per_axis(self.size, "size")
        elif self.size:
            sizes = _with_shortest(sizes, self.size)
        if self.max_size:
            longest = functools.reduce(maximum, sizes.values())
            sizes = _with_longest(
                sizes, minimum(longest, self.max_size) if self.size else self.max_size
            )
        self._resize(script, sizes)


class RandomResizedCrop(_Resizing):
    """Crop a window whose area, proportions and place are drawn, and resize it.

    If none of ten drawn windows fits, it takes the largest whose proportions are within `ratio`.

    Args:
        size: The output's (height, width), or one int for both.
        scale: The range of the window's area, as a share of the image's.
        ratio: The range of its width over its height, which is drawn on a log scale.
        interpolation: `"nearest"`, `"bilinear"`, `"bicubic"`, `"lanczos"` or `"box"`, as for
            `Resize`.
        antialias: Whether the filter widens as the image shrinks, so that no pixel is skipped.
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.
        seed: An int or a generator that makes the draws repeatable.

    >>> import numpy as np, augpad
    >>> augpad.RandomResizedCrop(224)(np.zeros((375, 500, 3), np.uint8)).shape
    (224, 224, 3)
    """

    size: int | tuple[int, ...]
    scale: tuple[float, float]
    ratio: tuple[float, float]
    _is_random = True

    def __init__(
        self,
        size: Size,
        scale: Iterable[float] = (0.08, 1.0),
        ratio: Iterable[float] = (3 / 4, 4 / 3),
        interpolation: Interpolation = "bilinear",
        antialias: bool | None = True,
        *,
        layout: str | None = None,
        inputs: Inputs = None,
        seed: Seed = None,
    ) -> None:
        scale = _as_range(scale, "scale", may_start_at_zero=True)
        if scale[0] > 1:
            raise ValueError(
                f"scale={scale} is a share of the image's area, so no window would ever fit. "
                "Start it at 1 or less. To zoom out, pad first or use ScaleJitter."
            )
        self._set_up_with_filter(
            interpolation,
            antialias,
            layout,
            inputs,
            size=_as_size(size),
            scale=scale,
            ratio=_as_range(ratio, "ratio"),
            seed=seed,
        )

    def _describe(self, script: Script) -> None:
        sides = self._sides(script)
        height, width = sides["H"], sides["W"]
        window = {
            "H": clamp(nearest(width / self.ratio[0]), 1, height),
            "W": clamp(nearest(height * self.ratio[1]), 1, width),
        }
        area, (low, high) = real(height) * width, (log(ratio) / 2 for ratio in self.ratio)
        for attempt in reversed(range(_TRIES)):  # so that the first one that fits prevails
            side = sqrt(area * script.uniform(f"area{attempt}", *self.scale))
            stretch = exp(script.uniform(f"ratio{attempt}", low, high), max(-low, high))
            drawn = {"H": nearest(side / stretch), "W": nearest(side * stretch)}
            fits = (
                minimum(
                    minimum(*drawn.values()), minimum(height - drawn["H"], width - drawn["W"]) + 1
                )
                > 0
            )
            window = {axis: where(fits, drawn[axis], window[axis]) for axis in window}
        self._resize(script, script.per_axis(self.size, "size"), window)


class RandomResize(_Resizing):
    """Resize so that the shorter side has a drawn length, and keep the proportions.

    Args:
        min_size: The least length of the shorter side.
        max_size: The end of the range. As in torchvision, it is itself never drawn.
        interpolation: `"nearest"`, `"bilinear"`, `"bicubic"`, `"lanczos"` or `"box"`, as for
            `Resize`.
        antialias: Whether the filter widens as the image shrinks, so that no pixel is skipped.
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.
        seed: An int or a generator that makes the draws repeatable.

    >>> import numpy as np, augpad
    >>> 256 <= len(augpad.RandomResize(256, 480)(np.zeros((375, 500, 3), np.uint8))) < 480
    True
    """

    min_size: int
    max_size: int
    _is_random = True

    def __init__(
        self,
        min_size: SupportsIndex,
        max_size: SupportsIndex,
        interpolation: Interpolation = "bilinear",
        antialias: bool | None = True,
        *,
        layout: str | None = None,
        inputs: Inputs = None,
        seed: Seed = None,
    ) -> None:
        least, end = _as_side(min_size, "min_size"), _as_side(max_size, "max_size")
        if end <= least:
            raise ValueError(
                "max_size must be above min_size, as it is itself never drawn, but got "
                f"min_size={least} and max_size={end}."
            )
        self._set_up_with_filter(
            interpolation, antialias, layout, inputs, min_size=least, max_size=end, seed=seed
        )

    def _describe(self, script: Script) -> None:
        shortest = self.min_size + script.draw("size", self.max_size - self.min_size)
        self._resize(script, _with_shortest(self._sides(script), shortest))


class ScaleJitter(_Resizing):
    """Resize to fit inside `target_size` times a drawn factor, and keep the proportions.

    Args:
        target_size: The target's (height, width), or one int for both.
        scale_range: The range of the factor that the target is scaled by.
        interpolation: `"nearest"`, `"bilinear"`, `"bicubic"`, `"lanczos"` or `"box"`, as for
            `Resize`.
        antialias: Whether the filter widens as the image shrinks, so that no pixel is skipped.
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.
        seed: An int or a generator that makes the draws repeatable.

    >>> import numpy as np, augpad
    >>> augpad.ScaleJitter((100, 100), (2, 2))(np.zeros((30, 40, 3), np.uint8)).shape
    (150, 200, 3)
    """

    target_size: int | tuple[int, ...]
    scale_range: tuple[float, float]
    _is_random = True

    def __init__(
        self,
        target_size: Size,
        scale_range: Iterable[float] = (0.1, 2.0),
        interpolation: Interpolation = "bilinear",
        antialias: bool | None = True,
        *,
        layout: str | None = None,
        inputs: Inputs = None,
        seed: Seed = None,
    ) -> None:
        self._set_up_with_filter(
            interpolation,
            antialias,
            layout,
            inputs,
            target_size=_as_size(target_size, "target_size"),
            scale_range=_as_range(scale_range, "scale_range", may_start_at_zero=True),
            seed=seed,
        )

    def _describe(self, script: Script) -> None:
        sides, target = self._sides(script), script.per_axis(self.target_size, "target_size")
        scale, sizes = script.uniform("scale", *self.scale_range), {}
        for axis, side in sides.items():
            # Dividing last makes the side that meets the target exact.
            fitted = minimum(*[real(side) * target[each] / sides[each] for each in sides])
            sizes[axis] = floor(fitted * scale)
        self._resize(script, sizes)
