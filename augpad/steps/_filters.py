"""The transforms that sharpen and blur along H and W. They leave masks, boxes and points alone."""

from typing import Annotated, Any

from ..ops._filter import Blur, Sharpen
from ..run._script import Script
from ..support._arguments import as_ints
from ._arguments import Probability, as_floats, number
from ._colours import MAX_FACTOR
from ._declaration import Argument
from ._step import RandomStep

MAX_KERNEL_SIZE = 2**16 - 1


class RandomAdjustSharpness(RandomStep):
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
        for axis in "HW":
            script.length(axis)
        chance = script.chance("", self.p)
        when, drawn = script.when * chance, {"sharpen": chance}
        script.add(Sharpen(step=self._name, when=when, drawn=drawn, factor=self.sharpness_factor))


def _as_kernel_size(kernel_size: Any, name: str) -> tuple[int, int]:
    sizes = as_ints(kernel_size, name)
    if len(sizes) not in (1, 2) or not all(n % 2 and 0 < n <= MAX_KERNEL_SIZE for n in sizes):
        raise ValueError(
            f"{name}={kernel_size!r} must be one odd number from 1 to {MAX_KERNEL_SIZE}, or two "
            "as (width, height)."
        )
    return sizes[0], sizes[-1]


def _as_sigma(sigma: Any, name: str) -> tuple[float, float]:
    sigmas = as_floats(sigma, name)
    if len(sigmas) > 2 or not 0 < sigmas[0] <= sigmas[-1]:
        raise ValueError(f"{name}={sigma!r} must be a positive number, or two as (low, high).")
    return sigmas[0], sigmas[-1]


class GaussianBlur(RandomStep):
    """Blur with a Gaussian of a drawn width. It takes any number of channels, and reflects the
    borders.

    Args:
        kernel_size: An odd number of pixels, or `(width, height)` as in torchvision.
        sigma: The standard deviation in pixels, or a range `(low, high)` to draw it from.

    >>> import numpy as np, augpad
    >>> dot = np.array([[0, 0, 100, 0, 0]], np.uint8)
    >>> augpad.GaussianBlur(3, sigma=1)(dot).tolist()
    [[0, 27, 45, 27, 0]]
    """

    kernel_size: Annotated[Any, Argument(_as_kernel_size)]
    sigma: Annotated[Any, Argument(_as_sigma, is_input=True)] = (0.1, 2.0)

    def _describe(self, script: Script) -> None:
        for axis in "HW":
            script.length(axis)
        (width, height), sigma = self.kernel_size, script.within("sigma", self.sigma)
        script.add(
            Blur(
                step=self._name,
                when=script.when,
                drawn={"sigma": sigma},
                radii=(height // 2, width // 2),
                sigma=sigma,
                greatest_sigma=self.sigma[1],
            )
        )
