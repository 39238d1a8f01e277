"""The transforms that resize."""

import functools
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from ..expr._functions import exp, log, log_of_drawn
from ..expr._symbols import (
    Number,
    clamp,
    floor,
    look_up,
    maximum,
    minimum,
    nearest,
    real,
    sqrt,
    where,
)
from ..ops._resample import MAX_SIDE, Resample, Stretch
from ..run._script import Script
from ..support._arguments import as_int, as_ints
from ._arguments import as_flag, as_floats, as_size, interval
from ._declaration import Argument
from ._interpolation import ResizeFilter
from ._step import MayImitate, RandomStep, SameKind

_TRIES = 10  # for a window that fits


def _as_size(size: object, name: str) -> int | tuple[int, ...]:
    checked = as_size(size, name)
    if (checked if isinstance(checked, int) else max(checked)) > MAX_SIDE:
        raise ValueError(f"{name}={size} is too large: the limit is 2**30.")
    return checked


def _as_side(side: object, name: str) -> int:
    _as_size(as_int(side, name), name)
    return as_int(side, name)


def _as_scales(bounds: object, name: str) -> tuple[float, ...]:
    values = as_floats(bounds, name)
    if len(values) != 2 or not (0 <= values[0] <= values[1] <= 1e9 and values[1] >= 1e-9):
        raise ValueError(f"{name}={bounds} must be a pair (least, greatest), from 1e-9 to 1e9.")
    return values


_NewSize = Annotated[Any, Argument(_as_size, is_input=True)]
_Side = Annotated[int, Argument(_as_side, is_input=True)]
_Scales = Annotated[Sequence[float], Argument(_as_scales, is_input=True)]
_Antialias = Annotated[
    bool | None,
    Argument(
        lambda flag, name: flag is not None and as_flag(flag, name),
        text="Whether the filter widens as the image shrinks, so that no pixel is skipped.",
    ),
]


def require_resizable(script: Script) -> None:
    for side in script.sizes.values():
        script.require(side > 0, "cannot resize an empty {} image.", script.sizes)
        script.require(side <= MAX_SIDE, "got a side of {}, but the limit is 2**30.", side)


class Resizing(SameKind, MayImitate, is_base=True):
    def _sides(self, script: Script, takes_volumes: bool = False) -> dict[str, Number]:
        if "D" in script.sizes and not takes_volumes:
            raise script.fault(
                "cannot resize a volume. Use Resize, or a layout with T in place of D."
            )
        require_resizable(script)
        return dict(script.sizes)

    def _resize(
        self,
        script: Script,
        sizes: Mapping[str, Number],
        window: Mapping[str, Number] | None = None,
        is_central: Number = 0,
    ) -> None:
        """Resize the image, or a window of the given lengths, at a drawn place or in the middle."""
        axes = {}
        for axis, whole in dict(script.sizes).items():
            first: Number = 0
            length = whole
            if window:
                length = where(script.when, window[axis], whole)
                # Not `draw`, whose check of a drawn count would wait for a device.
                first = floor(script.uniform(axis, 0.0, whole - length + 1))
                first = where(is_central, (whole - length) // 2, first)
            size = maximum(sizes[axis], 1)
            script.require(size <= MAX_SIDE, "gives a side of {}, but the limit is 2**30.", size)
            script.sizes[axis] = where(script.when, size, whole)
            axes[axis] = Stretch(whole, first, length, script.sizes[axis])
        interpolation = self._arguments["interpolation"]
        antialias = getattr(self, "antialias", True)  # timm's step has no such argument
        script.add(Resample(axes, interpolation, antialias, script.when, self.like))
        script.clip()


def _with_shortest(sides: Mapping[str, Number], shortest: Number) -> dict[str, Number]:
    least = functools.reduce(minimum, sides.values())
    return {axis: side * shortest // least for axis, side in sides.items()}


def _with_longest(sides: Mapping[str, Number], longest: Number) -> dict[str, Number]:
    most = functools.reduce(maximum, sides.values())
    return {axis: side * longest // most for axis, side in sides.items()}


class Resize(Resizing):
    """Resize to a given size, or to a given length of the shortest or the longest side.

    Args:
        size: (height, width), or (depth, height, width) for a volume. One int is the length of the
            shortest side, and the proportions are kept. With None, the longest side gets the length
            `max_size`.
        max_size: A limit on the longest side, for a `size` that keeps the proportions.

    >>> import numpy as np, augpad
    >>> augpad.Resize(256)(np.zeros((375, 500, 3), np.uint8)).shape
    (256, 341, 3)
    """

    size: _NewSize | None
    interpolation: ResizeFilter = "bilinear"
    max_size: _Side | None = None
    antialias: _Antialias = True

    def _check(self) -> None:
        size, limit = self.size, self.max_size
        if size is None and limit is None:
            raise ValueError("With size=None, max_size must give the longest side's length.")
        if limit is not None and size is not None and (isinstance(size, tuple) or limit <= size):
            raise ValueError(
                f"max_size={limit} limits the longest side, so size must be None, or one int "
                f"below it that gives the shortest side, but got size={size}."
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


class RandomResizedCrop(Resizing, RandomStep):
    """Crop a window whose area, proportions and place are drawn, and resize it.

    If none of ten drawn windows fits, it takes the largest whose proportions are within `ratio`. In
    a volume, the window's share of the depth is the cube root of its share of the whole.

    Args:
        size: The output's (height, width), or (depth, height, width), or one int for all.
        scale: The range of the window's area or volume, as a share of the image's.
        ratio: The range of its width over its height, which is drawn on a log scale.

    >>> import numpy as np, augpad
    >>> augpad.RandomResizedCrop(224)(np.zeros((375, 500, 3), np.uint8)).shape
    (224, 224, 3)
    """

    size: _NewSize
    scale: _Scales = (0.08, 1.0)
    ratio: Annotated[Sequence[float], interval(1e-9, 1e9, is_input=False)] = (3 / 4, 4 / 3)
    interpolation: ResizeFilter = "bilinear"
    antialias: _Antialias = True

    def _check(self) -> None:
        if self.scale[0] > 1:
            raise ValueError(
                f"scale={self.scale} is a share of the image's area, so no window would ever fit. "
                "Start it at 1 or less. To zoom out, pad first or use ScaleJitter."
            )

    def _describe(self, script: Script) -> None:
        sides = self._sides(script, takes_volumes=True)
        height, width = script.length("H"), script.length("W")
        window = sides | {
            "H": clamp(nearest(width / self.ratio[0]), 1, height),
            "W": clamp(nearest(height * self.ratio[1]), 1, width),
        }
        area, (low, high) = real(height) * width, (log(ratio) / 2 for ratio in self.ratio)
        is_central: Number = int(self.like is not None)  # torchvision's last resort
        for attempt in reversed(range(_TRIES)):  # so that the first one that fits prevails
            share, drawn = script.uniform(f"area{attempt}", *self.scale), {}
            if "D" in sides:
                root = exp(log_of_drawn(maximum(share, 1e-9)) / 3, limit=7)
                share, drawn["D"] = root * root, nearest(root * sides["D"])
            side = sqrt(area * share)
            stretch = exp(script.uniform(f"ratio{attempt}", low, high), max(-low, high))
            drawn |= {"H": nearest(side / stretch), "W": nearest(side * stretch)}
            room = functools.reduce(minimum, [sides[axis] - drawn[axis] for axis in drawn])
            fits = functools.reduce(minimum, drawn.values(), room + 1) > 0
            window = {axis: where(fits, drawn[axis], window[axis]) for axis in window}
            is_central = where(fits, 0, is_central) if self.like else 0
        self._resize(script, script.per_axis(self.size, "size"), window, is_central)


class RandomResize(Resizing, RandomStep):
    """Resize so that the shorter side has a drawn length, and keep the proportions.

    Args:
        min_size: The least length of the shorter side.
        max_size: The end of the range. As in torchvision, it is itself never drawn.

    >>> import numpy as np, augpad
    >>> 256 <= len(augpad.RandomResize(256, 480)(np.zeros((375, 500, 3), np.uint8))) < 480
    True
    """

    min_size: _Side
    max_size: _Side
    interpolation: ResizeFilter = "bilinear"
    antialias: _Antialias = True

    def _check(self) -> None:
        if self.max_size <= self.min_size:
            raise ValueError(
                "max_size must be above min_size, as it is itself never drawn, but got "
                f"min_size={self.min_size} and max_size={self.max_size}."
            )

    def _describe(self, script: Script) -> None:
        shortest = self.min_size + script.draw("size", self.max_size - self.min_size)
        self._resize(script, _with_shortest(self._sides(script), shortest))


def _as_sides(sides: object, name: str) -> tuple[int, ...]:
    if not (lengths := as_ints(sides, name)):
        raise ValueError(f"{name}={sides!r} must hold at least one length.")
    return tuple([_as_side(length, name) for length in lengths])


class RandomShortestSize(Resizing, RandomStep):
    """Resize so that the shorter side has a length from a list, and keep the proportions.

    Args:
        min_size: The lengths, of which one is drawn, or a single one.
        max_size: A limit on the longer side, which may make the shorter one shorter still.

    >>> import numpy as np, augpad
    >>> augpad.RandomShortestSize([480, 512], max_size=600)(np.zeros((375, 500, 3), np.uint8)).shape
    (450, 600, 3)
    """

    min_size: Annotated[Any, Argument(_as_sides)]
    max_size: _Side | None = None
    interpolation: ResizeFilter = "bilinear"
    antialias: _Antialias = True

    def _describe(self, script: Script) -> None:
        sides, lengths = self._sides(script, takes_volumes=True), self.min_size
        sizes = _with_shortest(sides, look_up(lengths, script.among("size", (0, len(lengths) - 1))))
        if self.max_size:
            limited = _with_longest(sides, self.max_size)
            sizes = {axis: minimum(sizes[axis], limited[axis]) for axis in sizes}
        self._resize(script, sizes)


class ScaleJitter(Resizing, RandomStep):
    """Resize to fit inside `target_size` times a drawn factor, and keep the proportions.

    Args:
        target_size: The target's (height, width), or one int for both.
        scale_range: The range of the factor that the target is scaled by.

    >>> import numpy as np, augpad
    >>> augpad.ScaleJitter((100, 100), (2, 2))(np.zeros((30, 40, 3), np.uint8)).shape
    (150, 200, 3)
    """

    target_size: _NewSize
    scale_range: _Scales = (0.1, 2.0)
    interpolation: ResizeFilter = "bilinear"
    antialias: _Antialias = True

    def _describe(self, script: Script) -> None:
        sides, target = self._sides(script), script.per_axis(self.target_size, "target_size")
        scale, sizes = script.uniform("scale", *self.scale_range), {}
        for axis, side in sides.items():
            # Dividing last makes the side that meets the target exact.
            fitted = minimum(*[real(side) * target[each] / sides[each] for each in sides])
            sizes[axis] = floor(fitted * scale)
        self._resize(script, sizes)
