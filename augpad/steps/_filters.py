"""The transforms that sharpen and blur. They leave masks, boxes and points alone."""

from dataclasses import KW_ONLY
from typing import Annotated, Any

from ..expr._functions import sin_cos
from ..expr._symbols import Number, maximum
from ..ops._filter import Blur, Sharpen
from ..ops._neighbours import Median, Streak
from ..run._script import Script
from ..support._arguments import as_ints
from ._arguments import Probability, as_axes, as_floats, number, whole_interval
from ._colours import MAX_FACTOR
from ._declaration import Argument
from ._step import RandomValueStep

MAX_KERNEL_SIZE = 2**16 - 1
_REACH = 4  # in sigmas, of a Gaussian whose size is left out
_WEIGHT_AT_REACH = 0.000335462  # just under exp(-8)


class RandomAdjustSharpness(RandomValueStep):
    """With probability `p`, sharpen or soften the image.

    It scales the difference between the image and a copy that is smoothed over 3x3 pixels. The
    outermost pixels stay as they are.

    Args:
        sharpness_factor: 0 gives the smoothed copy, 1 the image as it is, and 2 a sharper image.

    >>> import numpy as np, augpad
    >>> dot = np.pad(np.array([[130]], np.uint8), 1)
    >>> int(augpad.RandomAdjustSharpness(0, p=1)(dot)[1, 1])
    50
    """

    sharpness_factor: Annotated[float, number(0, MAX_FACTOR)]
    p: Probability = 0.5

    def _describe(self, script: Script) -> None:
        script.needs("HW")
        chance = script.chance("", self.p)
        when, drawn = script.when * chance, {"sharpen": chance}
        script.add(Sharpen(step=self._name, when=when, drawn=drawn, factor=self.sharpness_factor))


def _as_kernel_size(kernel_size: Any, name: str) -> tuple[int, ...]:
    sizes = as_ints(kernel_size, name)
    if len(sizes) not in (1, 2, 3) or not all(n % 2 and 0 < n <= MAX_KERNEL_SIZE for n in sizes):
        raise ValueError(
            f"{name}={kernel_size!r} must be one odd number from 1 to {MAX_KERNEL_SIZE}, or one "
            "for each axis, as (width, height) or (width, height, depth)."
        )
    return sizes * 2 if len(sizes) == 1 else sizes


def _as_sigma(sigma: Any, name: str) -> tuple[float, float]:
    sigmas = as_floats(sigma, name)
    if len(sigmas) > 2 or not 0 < sigmas[0] <= sigmas[-1]:
        raise ValueError(f"{name}={sigma!r} must be a positive number, or two as (low, high).")
    return sigmas[0], sigmas[-1]


class GaussianBlur(RandomValueStep):
    """Blur with a Gaussian of a drawn width. It reflects the borders.

    Args:
        kernel_size: An odd number of pixels, or `(width, height)` as in torchvision, and then
            perhaps a depth. By default the kernel reaches four times the drawn `sigma` each way.
        sigma: The standard deviation in pixels, or a range `(low, high)` to draw it from.
        axes: Those along which it blurs. `"DHW"` blurs a volume, and `"HW"` each of its slices.

    >>> import numpy as np, augpad
    >>> dot = np.array([[0, 0, 100, 0, 0]], np.uint8)
    >>> augpad.GaussianBlur(3, sigma=1)(dot).tolist()
    [[0, 27, 45, 27, 0]]
    """

    kernel_size: Annotated[Any, Argument(_as_kernel_size)] | None = None
    sigma: Annotated[Any, Argument(_as_sigma, is_input=True)] = (0.1, 2.0)
    _: KW_ONLY
    axes: Annotated[Any, Argument(as_axes)] = "HW"
    p: Probability = 1.0

    def _check(self) -> None:
        sizes = self.kernel_size
        if sizes is None and self.sigma[1] * _REACH > MAX_KERNEL_SIZE // 2:
            raise ValueError(
                f"sigma={self.sigma} needs a kernel_size past the limit of {MAX_KERNEL_SIZE}."
            )
        if sizes and (
            len(sizes) == 3 if "D" not in self.axes else len(sizes) < 3 and len(set(sizes)) > 1
        ):
            raise ValueError(
                f"kernel_size={sizes} does not suit axes={self.axes!r}. Give one number, or "
                "(width, height, depth) if the axes include D."
            )

    def _describe(self, script: Script) -> None:
        script.needs({*self.axes, "H", "W"})
        sigma = script.within("sigma", self.sigma)
        sizes = dict(zip("WHD", (self.kernel_size or (MAX_KERNEL_SIZE,)) * 3, strict=False))
        script.add(
            Blur(
                step=self._name,
                when=script.sometimes(self.p),
                drawn={"sigma": sigma},
                radii={axis: sizes[axis] // 2 for axis in self.axes},
                sigma=sigma,
                greatest_sigma=self.sigma[1],
                least_weight=0.0 if self.kernel_size else _WEIGHT_AT_REACH,
            )
        )


def _odd_sizes(most: int) -> Argument:
    def check(kernel_size: Any, name: str) -> tuple[int, int]:
        low, high = whole_interval(1, most).check(kernel_size, name)
        if not low % 2 == high % 2 == 1:
            raise ValueError(
                f"{name}={kernel_size!r} must be odd, so that the image does not shift."
            )
        return low, high

    return Argument(check)


def _draw_radius(script: Script, sizes: tuple[int, int]) -> tuple[Number, range]:
    """The drawn radius, and all that could have been drawn."""
    script.needs("HW")
    low, high = sizes[0] // 2, sizes[1] // 2
    return script.among("radius", (low, high)), range(low, high + 1)


class MotionBlur(RandomValueStep):
    """Average the pixels on a line of a drawn length and direction, as a moving camera does.

    The line has the pixel in its middle, so nothing shifts. It reflects the borders, and treats the
    slices of a volume one by one.

    Args:
        kernel_size: How many pixels the line has: an odd number up to 255, or a range
            `(low, high)` to draw one from, with both ends.

    >>> import numpy as np, augpad
    >>> streak = augpad.MotionBlur(3)(np.pad(np.array([[90]], np.uint8), 2))
    >>> streak[streak > 0].tolist()
    [30, 30, 30]
    """

    kernel_size: Annotated[Any, _odd_sizes(255)] = (3, 7)
    _: KW_ONLY
    p: Probability = 1.0

    def _describe(self, script: Script) -> None:
        radius, radii = _draw_radius(script, self.kernel_size)
        angle = script.uniform("angle", 0.0, 180.0)
        sin, cos = sin_cos(angle)
        longer = maximum(abs(sin), abs(cos))
        streak = Streak(
            step=self._name,
            when=script.sometimes(self.p),
            drawn={"motion": 2 * radius + 1, "angle": angle},
            radius=radius,
            radii=radii,
            direction=(cos / longer, sin / longer),
        )
        script.add(streak)


class MedianBlur(RandomValueStep):
    """Replace each value by the median of the square around it. The edge is repeated, as in OpenCV.

    It treats the slices of a volume one by one.

    Args:
        kernel_size: The square's side: an odd number up to 15, or a range `(low, high)` to draw one
            from, with both ends.

    >>> import numpy as np, augpad
    >>> augpad.MedianBlur()(np.array([[1, 2, 99, 4, 5]], np.uint8)).tolist()
    [[1, 2, 4, 5, 5]]
    """

    kernel_size: Annotated[Any, _odd_sizes(15)] = 3
    _: KW_ONLY
    p: Probability = 1.0

    def _describe(self, script: Script) -> None:
        radius, radii = _draw_radius(script, self.kernel_size)
        when, drawn = script.sometimes(self.p), {"median": 2 * radius + 1}
        script.add(Median(step=self._name, when=when, drawn=drawn, radius=radius, radii=radii))
