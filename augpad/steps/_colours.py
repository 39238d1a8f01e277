"""The transforms that adjust colours. They leave masks, boxes and points alone.

They take RGB or grey, in uint8, uint16 or floats from 0 to 1, and follow torchvision's tensor
kernels.
"""

import itertools
from typing import Annotated, ClassVar

from ..expr._symbols import Number, look_up, where
from ..ops._colour import Colour, Grey, with_channels
from ..ops._colour_formulas import Adjustment
from ..run._script import Script
from ..support._arguments import as_int
from ._arguments import Probability, Range, as_floats, number, whole_number
from ._declaration import Argument
from ._dropout import add_shuffle
from ._step import ChangesValues, RandomValueStep, SameKind

MAX_FACTOR = 1e6  # the kernels' limit, so that a product with a pixel fits an int32


def _as_jitter(value: Range, name: str) -> tuple[float, float] | None:
    """The range that an argument of `ColorJitter` stands for, or None if it changes nothing."""
    neutral, least, most = (0.0, -0.5, 0.5) if name == "hue" else (1.0, 0.0, MAX_FACTOR)
    ends = as_floats(value, name)
    if len(ends) == 1:
        ends = max(neutral - ends[0], least), neutral + ends[0]
    if len(ends) != 2 or not least <= ends[0] <= ends[1] <= most:
        raise ValueError(
            f"{name}={value!r} must be one number, which says how far to go from {neutral:g} "
            f"either way, or a range (low, high). The range must lie from {least:g} to {most:g}."
        )
    return None if ends == (neutral, neutral) else (ends[0], ends[1])


_Jitter = Annotated[Range, Argument(_as_jitter, is_input=True)]


class ColorJitter(RandomValueStep):
    """Change brightness, contrast, saturation and hue by drawn amounts, in a drawn order.

    Args:
        brightness: The range `(low, high)` of the factor. A number `x` means
            `(max(1 - x, 0), 1 + x)`. A factor of 0 gives black.
        contrast: A range or a number, as for `brightness`. A factor of 0 gives the image's mean
            grey.
        saturation: A range or a number, as for `brightness`. A factor of 0 gives a grey image.
        hue: The range of the shift, as a fraction of the colour wheel from -0.5 to 0.5. A number
            `x` means `(-x, x)`.

    >>> import numpy as np, augpad
    >>> red = np.array([[[255, 0, 0]]], np.uint8)
    >>> augpad.ColorJitter(hue=(1 / 3, 1 / 3))(red).tolist()
    [[[0, 255, 0]]]
    """

    brightness: _Jitter | None = None
    contrast: _Jitter | None = None
    saturation: _Jitter | None = None
    hue: _Jitter | None = None

    def _describe(self, script: Script) -> None:
        drawn = {
            name: script.uniform(name, *ends)
            for name in ("brightness", "contrast", "saturation", "hue")
            if (ends := getattr(self, name))
        }
        amounts = {Adjustment[name.upper()]: amount for name, amount in drawn.items()}
        orders = list(itertools.permutations(amounts))
        order = script.draw("order", len(orders)) if len(orders) > 1 else 0
        for turn in range(len(amounts)):
            adjustment = look_up([kinds[turn].value for kinds in orders], order)
            amount: Number = 0.0
            for kind, own in amounts.items():
                amount = where(adjustment == kind.value, own, amount)
            script.add(
                Colour(
                    step=self._name,
                    when=script.when,
                    drawn={} if turn else drawn | ({"order": order} if len(orders) > 1 else {}),
                    adjustment=adjustment,
                    possible=list(amounts),
                    amount=amount,
                )
            )


class RandomPhotometricDistort(RandomValueStep):
    """Change brightness, contrast, saturation, hue and the channels' order, each by chance.

    The contrast comes before the saturation and the hue, or after them (Liu et al., 2016).

    Args:
        brightness: The range `(low, high)` of the factor, or a number as in `ColorJitter`.
        contrast: Likewise.
        saturation: Likewise.
        hue: The range of the shift, as a fraction of the colour wheel from -0.5 to 0.5.
        p: The probability of each change.

    >>> import numpy as np, augpad
    >>> distort = augpad.RandomPhotometricDistort((0.5, 0.5), 0, 0, 0, p=1)
    >>> distort(np.full((1, 1, 3), 200, np.uint8)).tolist()
    [[[100, 100, 100]]]
    """

    brightness: _Jitter | None = (0.875, 1.125)
    contrast: _Jitter | None = (0.5, 1.5)
    saturation: _Jitter | None = (0.5, 1.5)
    hue: _Jitter | None = (-0.05, 0.05)
    p: Probability = 0.5

    def _describe(self, script: Script) -> None:
        drawn = {
            name: (script.sometimes(self.p, f"{name} applies"), script.uniform(name, *ends))
            for name in ("brightness", "contrast", "saturation", "hue")
            if (ends := getattr(self, name))
        }
        is_early = script.draw("contrast first", 2)
        turns = (
            ("brightness", 1),
            ("contrast", is_early),
            ("saturation", 1),
            ("hue", 1),
            ("contrast", 1 - is_early),
        )
        for name, is_its_turn in [turn for turn in turns if turn[0] in drawn]:
            applies, amount = drawn[name]
            kind, when = Adjustment[name.upper()], applies * is_its_turn
            shown = {name: where(when, amount, float(name != "hue"))}
            script.add(
                Colour(
                    step=self._name,
                    when=when,
                    drawn=shown,
                    adjustment=kind.value,
                    possible=[kind],
                    amount=amount,
                )
            )
        add_shuffle(script, self._name, script.sometimes(self.p, "shuffle applies"))


class Grayscale(SameKind, ChangesValues):
    """Replace each pixel by `0.2989 R + 0.587 G + 0.114 B`, truncated for integers.

    An array or tensor keeps its channel axis, and gains one if 3 channels need it. A PIL image gets
    mode L or RGB.

    Args:
        num_output_channels: 1, or 3 for three equal channels.

    >>> import numpy as np, augpad
    >>> augpad.Grayscale()(np.array([[[255, 0, 0]]], np.uint8)).tolist()
    [[[76]]]
    """

    num_output_channels: Annotated[int, Argument(as_int)] = 1

    def _check(self) -> None:
        if self.num_output_channels not in (1, 3):
            raise ValueError(
                f"num_output_channels must be 1 or 3, but got {self.num_output_channels}."
            )

    def _describe(self, script: Script) -> None:
        frame, channels = script.frame, self.num_output_channels
        script.add(Grey(step=self._name, when=script.when, channels=channels))
        if frame.kind == "pil" and channels == 1:
            script.frame = frame._replace(layout=frame.layout.replace("C", ""), channels=None)
        elif "C" in frame.layout:
            script.frame = frame._replace(channels=channels)
        elif channels == 3:
            layout = with_channels(frame.layout, frame.kind not in ("array", "pil"))
            script.frame = frame._replace(layout=layout, channels=channels)


class _RandomAdjustment(RandomValueStep, is_base=True):
    """One fixed adjustment, with probability `p`."""

    _adjustment: ClassVar[Adjustment]

    def _amount(self) -> float:
        return 0.0

    def _describe(self, script: Script) -> None:
        kind, chance = self._adjustment, script.chance("", self._arguments["p"])
        script.add(
            Colour(
                step=self._name,
                when=script.when * chance,
                drawn={kind.name.lower(): chance},
                adjustment=kind.value,
                possible=[kind],
                amount=self._amount(),
            )
        )


class RandomGrayscale(_RandomAdjustment):
    """With probability `p`, do what `Grayscale` does, but keep the number of channels.

    >>> import numpy as np, augpad
    >>> augpad.RandomGrayscale(p=1)(np.array([[[255, 0, 0]]], np.uint8)).tolist()
    [[[76, 76, 76]]]
    """

    p: Probability = 0.1

    _adjustment = Adjustment.GREY


class RandomInvert(_RandomAdjustment):
    """With probability `p`, subtract each value from white.

    >>> import numpy as np, augpad
    >>> augpad.RandomInvert(p=1)(np.array([[0, 55]], np.uint8)).tolist()
    [[255, 200]]
    """

    p: Probability = 0.5

    _adjustment = Adjustment.INVERT


class RandomSolarize(_RandomAdjustment):
    """With probability `p`, invert the values at or above a threshold.

    Args:
        threshold: Below 1, a share of white, such as 0.5. Otherwise a level, such as 128 for uint8.

    >>> import numpy as np, augpad
    >>> augpad.RandomSolarize(128, p=1)(np.array([[127, 128, 255]], np.uint8)).tolist()
    [[127, 127, 0]]
    """

    threshold: Annotated[float, number(0, 65535)]
    p: Probability = 0.5

    _adjustment = Adjustment.SOLARIZE

    def _amount(self) -> float:
        return self.threshold


class RandomPosterize(_RandomAdjustment):
    """With probability `p`, keep only the highest bits of each value.

    Args:
        bits: How many bits to keep, from 0 to 8. Floats are rounded down to `2 ** bits` levels.

    >>> import numpy as np, augpad
    >>> augpad.RandomPosterize(2, p=1)(np.array([[63, 64, 255]], np.uint8)).tolist()
    [[0, 64, 192]]
    """

    bits: Annotated[int, whole_number(0, 8, is_input=True)]
    p: Probability = 0.5

    _adjustment = Adjustment.POSTERIZE

    def _amount(self) -> float:
        return self.bits


class RandomAutocontrast(_RandomAdjustment):
    """With probability `p`, stretch each channel so that it reaches from black to white.

    A channel of one value stays as it is. Each frame of a clip is stretched on its own.

    >>> import numpy as np, augpad
    >>> augpad.RandomAutocontrast(p=1)(np.array([[10, 20, 60]], np.uint8)).tolist()
    [[0, 51, 255]]
    """

    p: Probability = 0.5

    _adjustment = Adjustment.AUTOCONTRAST


class RandomEqualize(_RandomAdjustment):
    """With probability `p`, flatten the histogram of each channel, in 256 bins.

    A channel with fewer than 255 pixels below its highest bin stays as it is, as in Pillow. Each
    frame of a clip has its own histogram.

    >>> import numpy as np, augpad
    >>> dim = np.repeat(np.array([[10, 11, 12]], np.uint8), 255, axis=0)
    >>> augpad.RandomEqualize(p=1)(dim)[0].tolist()
    [0, 128, 255]
    """

    p: Probability = 0.5

    _adjustment = Adjustment.EQUALIZE
