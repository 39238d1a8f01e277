"""The transforms that pad and crop."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY
from numbers import Integral
from typing import Annotated, Any

from ..expr._symbols import Number, floor, maximum, may, minimum, where
from ..ops._window import Outside
from ..run._script import Script
from ._arguments import (
    BorderFill,
    Flag,
    MaskFill,
    Padding,
    PaddingMode,
    Probability,
    Size,
    interval,
    one_of,
    outside_of,
    widths_of,
)
from ._step import RandomStep, SameKind

Widths = dict[str, tuple[Number, Number]]


def _trim(script: Script, padding: Any, extra: Mapping[str, Number] | None = None) -> Widths:
    """Crop by the negative widths, and return what is left to pad. `extra` adds to both sides."""
    widths: Widths = {}
    for axis, given in widths_of(padding, script.sizes).items():
        length, more = script.length(axis), (extra or {}).get(axis, 0)
        before, after = (minimum(width + more, 0) if width < 0 else 0 for width in given)
        kept = length + before + after
        if may(kept < length):
            complaint = "removes {} from axis {}, which has only {}."
            script.require(kept >= 0, complaint, length - kept, axis, length)
            script.window(axis, kept, -before, Outside())
        widths[axis] = given[0] + more - before, given[1] + more - after
    return widths


def _draw_window(
    script: Script, widths: Widths, window: dict[str, Number], outside: Outside, advice: str = ""
) -> None:
    sizes = dict(script.sizes)
    padded = {axis: length + sum(widths[axis]) for axis, length in sizes.items()}
    shortfall = functools.reduce(maximum, [window[axis] - sizes[axis] for axis in window])
    for axis, size in window.items():
        script.require(
            size <= padded[axis],
            "cannot take a {} window from a {} image padded to {}. Use padding={} or more, or a "
            f"smaller size.{advice}",
            *(window, sizes, padded, (shortfall + 1) // 2),
        )
    for axis, size in window.items():
        script.window(axis, size, -widths[axis][0], outside, places=padded[axis] - size + 1)
    script.clip()


def middle(spare: Number) -> Number:
    """Where torchvision starts a central window that is `spare` shorter than the image."""
    # A half rounds to the even side when it crops, and towards the start when it pads.
    return where(spare > 0, spare // 2 + (spare % 4 == 3), -(-spare // 2))


class PadCrop(RandomStep):
    """Pad, then crop at a uniformly drawn place. The padded image is never built.

    `PadCrop(4)` is the usual CIFAR augmentation: it shifts the image by up to 4 pixels each way.

    Args:
        size: The output's size, by default the input's: one int for every spatial axis, or
            `(height, width)`, with the depth first for a volume.

    >>> import numpy as np, augpad
    >>> augpad.PadCrop(4)(np.zeros((32, 32, 3), np.uint8)).shape
    (32, 32, 3)
    """

    padding: Padding
    _: KW_ONLY
    size: Size | None = None
    fill: BorderFill = 0
    padding_mode: PaddingMode = "constant"
    mask_fill: MaskFill = None

    def _describe(self, script: Script) -> None:
        window = dict(script.sizes) if self.size is None else script.per_axis(self.size, "size")
        _draw_window(script, _trim(script, self.padding), window, outside_of(self))


class Pad(SameKind):
    """Add a border around the image.

    >>> import numpy as np, augpad
    >>> augpad.Pad((-2, 0, 2, 0), padding_mode="reflect")(np.array([[1, 2, 3, 4]]))
    array([[3, 4, 3, 4]])
    """

    padding: Padding
    fill: BorderFill = 0
    padding_mode: PaddingMode = "constant"
    _: KW_ONLY
    mask_fill: MaskFill = None

    def _describe(self, script: Script) -> None:
        for axis, (before, after) in _trim(script, self.padding).items():
            script.window(axis, before + script.sizes[axis] + after, -before, outside_of(self))
        script.clip()


class RandomCrop(RandomStep):
    """Crop at a uniformly drawn place, after padding if that is asked for.

    Args:
        pad_if_needed: Whether to pad an image that is still too small, which is otherwise an error.
            As in torchvision, both sides get the whole shortfall.

    >>> import numpy as np, augpad
    >>> augpad.RandomCrop((24, 48), pad_if_needed=True)(np.zeros((32, 32, 3))).shape
    (24, 48, 3)
    """

    size: Size
    padding: Padding | None = None
    pad_if_needed: Flag = False
    fill: BorderFill = 0
    padding_mode: PaddingMode = "constant"
    _: KW_ONLY
    mask_fill: MaskFill = None

    def _check_positional(self, arguments: tuple[Any, ...]) -> None:
        """albumentations writes `RandomCrop(256, 256)` for a height and a width."""
        if len(arguments) < 2 or not all(isinstance(each, Integral) for each in arguments[:2]):
            return
        size, padding = map(int, arguments[:2])
        if padding >= max(16, size / 2):
            raise ValueError(
                f"RandomCrop({size}, {padding}) would pad by {padding} on each side, as its "
                "second argument is the padding. For a height and a width, pass "
                f"RandomCrop(({size}, {padding})). To pad that much, pass padding={padding}."
            )

    def _describe(self, script: Script) -> None:
        window, widths = script.per_axis(self.size, "size"), widths_of(self.padding, script.sizes)
        shortfalls = {
            axis: maximum(size - script.sizes[axis] - sum(widths[axis]), 0)
            for axis, size in window.items()
            if self.pad_if_needed
        }
        _draw_window(
            script,
            _trim(script, self.padding, shortfalls),
            window,
            outside_of(self),
            " If sizes vary, pass pad_if_needed=True.",
        )


class CenterCrop(SameKind):
    """Crop the middle of the image. If the image is too small, it is padded.

    >>> import numpy as np, augpad
    >>> augpad.CenterCrop((1, 2))(np.array([[1, 2, 3, 4]]))
    array([[2, 3]])
    """

    size: Size
    _: KW_ONLY
    fill: BorderFill = 0
    padding_mode: PaddingMode = "constant"
    mask_fill: MaskFill = None

    def _describe(self, script: Script) -> None:
        for axis, size in script.per_axis(self.size, "size").items():
            script.window(axis, size, middle(script.sizes[axis] - size), outside_of(self))
        script.clip()


class RandomZoomOut(RandomStep):
    """With probability `p`, put the image at a drawn place on a larger canvas (Liu et al., 2016).

    Args:
        side_range: The range `(low, high)` of the canvas's sides, as a multiple of the image's.

    >>> import numpy as np, augpad
    >>> augpad.RandomZoomOut(side_range=(2, 2), p=1)(np.zeros((30, 40, 3), np.uint8)).shape
    (60, 80, 3)
    """

    fill: BorderFill = 0
    side_range: Annotated[Iterable[float], interval(1, 1e3)] = (1.0, 4.0)
    p: Probability = 0.5
    _: KW_ONLY
    padding_mode: PaddingMode = "constant"
    mask_fill: MaskFill = None

    def _describe(self, script: Script) -> None:
        factor, when = script.within("factor", self.side_range), script.sometimes(self.p)
        for axis, length in dict(script.sizes).items():
            spare = when * (floor(length * factor) - length)
            start = -floor(script.uniform(axis) * (spare + 1))
            script.window_at(axis, length + spare, start, (-spare, 0), outside_of(self))
        script.clip()


class PadTo(RandomStep):
    """Pad up to a size, then to a square, then to a multiple. It never crops.

    Give at least one of `size`, `square` and `multiple`.

    Args:
        size: The least size of the output: one int for every spatial axis, or `(height, width)`,
            with the depth first for a volume.
        multiple: Each length is rounded up to a multiple of this: one int, or one per spatial axis.
        square: Whether to pad every spatial axis to the length of the longest.
        anchor: Where the image lies in the output: `"center"` (an odd pixel of padding goes after
            it), `"start"`, `"end"` or `"random"`.

    >>> import numpy as np, augpad
    >>> augpad.PadTo(multiple=32)(np.zeros((375, 500, 3), np.uint8)).shape
    (384, 512, 3)
    """

    size: Size | None = None
    _: KW_ONLY
    multiple: Size | None = None
    square: Flag = False
    anchor: Annotated[str, one_of("center", "start", "end", "random")] = "center"
    fill: BorderFill = 0
    padding_mode: PaddingMode = "constant"
    mask_fill: MaskFill = None

    def _check(self) -> None:
        if self.size is None and self.multiple is None and not self.square:
            raise ValueError("PadTo has nothing to pad to. Give size, multiple or square=True.")

    @property
    def _is_random(self) -> bool:  # type: ignore[override]
        return self.anchor == "random"

    def _describe(self, script: Script) -> None:
        least = script.per_axis(self.size or 0, "size")
        sizes = {axis: maximum(length, least[axis]) for axis, length in script.sizes.items()}
        if self.square:
            sizes = dict.fromkeys(sizes, functools.reduce(maximum, sizes.values()))
        for axis, step in script.per_axis(self.multiple or 1, "multiple").items():
            size = -(-sizes[axis] // step) * step
            spare = size - script.sizes[axis]
            before = {"center": spare // 2, "start": 0}.get(self.anchor, spare)
            places = spare + 1 if self._is_random else None
            script.window(axis, size, -before, outside_of(self), places)
        script.clip()
