"""The transforms that sharpen and blur along H and W. They leave masks, boxes and points alone."""

from ..core._script import Script
from ..core._streams import Seed
from ..ops._filter import Blur, Sharpen
from ..support._arguments import as_ints
from ._arguments import Inputs, Size, as_floats, as_probability
from ._colours import MAX_FACTOR, Range, as_number
from ._transform import SameKind

MAX_KERNEL_SIZE = 2**16 - 1


class RandomAdjustSharpness(SameKind):
    """With probability `p`, sharpen or soften the image.

    It scales the difference between the image and a copy that is smoothed over 3x3 pixels. The
    outermost pixels stay as they are.

    Args:
        sharpness_factor: 0 gives the smoothed copy, 1 the image as it is, and 2 a sharper image.
        p: The probability, for each sample.
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.
        seed: An int or a generator that makes the draws repeatable.

    >>> import numpy as np, augpad
    >>> dot = np.pad(np.array([[130]], np.uint8), 1)
    >>> int(augpad.RandomAdjustSharpness(0, p=1)(dot)[1, 1])
    50
    """

    sharpness_factor: float
    p: float
    _is_random = True

    def __init__(
        self,
        sharpness_factor: float,
        p: float = 0.5,
        *,
        layout: str | None = None,
        inputs: Inputs = None,
        seed: Seed = None,
    ) -> None:
        factor = as_number(sharpness_factor, "sharpness_factor", MAX_FACTOR)
        self._set_up(layout, inputs, sharpness_factor=factor, p=as_probability(p), seed=seed)

    def _describe(self, script: Script) -> None:
        for axis in "HW":
            script.length(axis)
        chance = script.chance("", self.p)
        when, drawn = script.when * chance, {"sharpen": chance}
        script.add(Sharpen(step=self._name, when=when, drawn=drawn, factor=self.sharpness_factor))


class GaussianBlur(SameKind):
    """Blur with a Gaussian of a drawn width. It takes any number of channels, and reflects the
    borders.

    Args:
        kernel_size: An odd number of pixels, or `(width, height)` as in torchvision.
        sigma: The standard deviation in pixels, or a range `(low, high)` to draw it from.
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.
        seed: An int or a generator that makes the draws repeatable.

    >>> import numpy as np, augpad
    >>> dot = np.array([[0, 0, 100, 0, 0]], np.uint8)
    >>> augpad.GaussianBlur(3, sigma=1)(dot).tolist()
    [[0, 27, 45, 27, 0]]
    """

    kernel_size: tuple[int, int]
    sigma: tuple[float, float]
    _is_random = True

    def __init__(
        self,
        kernel_size: Size,
        sigma: Range = (0.1, 2.0),
        *,
        layout: str | None = None,
        inputs: Inputs = None,
        seed: Seed = None,
    ) -> None:
        sizes, sigmas = as_ints(kernel_size, "kernel_size"), as_floats(sigma, "sigma")
        if len(sizes) not in (1, 2) or not all(n % 2 and 0 < n <= MAX_KERNEL_SIZE for n in sizes):
            raise ValueError(
                f"kernel_size={kernel_size!r} must be one odd number from 1 to {MAX_KERNEL_SIZE}, "
                "or two as (width, height)."
            )
        if len(sigmas) > 2 or not 0 < sigmas[0] <= sigmas[-1]:
            raise ValueError(f"sigma={sigma!r} must be a positive number, or two as (low, high).")
        sizes, sigmas = (sizes[0], sizes[-1]), (sigmas[0], sigmas[-1])
        self._set_up(layout, inputs, kernel_size=sizes, sigma=sigmas, seed=seed)

    def _describe(self, script: Script) -> None:
        for axis in "HW":
            script.length(axis)
        (width, height), (low, high) = self.kernel_size, self.sigma
        sigma = script.uniform("sigma", low, high) if low < high else low
        script.add(
            Blur(
                step=self._name,
                when=script.when,
                drawn={"sigma": sigma},
                radii=(height // 2, width // 2),
                sigma=sigma,
                greatest_sigma=high,
            )
        )
