"""The rules for ranges: whether values are raw integers, floats from 0 to 1, or normalised."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import _lazy, _pil
from ..arrays._arrays import backend_of, namespace, to_host
from ..arrays._types import Host, host_dtype
from ..batch._fields import Address, Field
from ..batch._layout import History, ValueRange
from ..ops._effect import UNIT, Effect, Normalising
from ..support._errors import SpoiledInputError

_BYTES = ValueRange((0.0,), (255.0,))
_PLAINLY_ABOVE_WHITE = 16  # times white; noise and overshoot stay far below
_PLAINLY_BELOW_BLACK, _SHARE_BELOW_BLACK = -0.5, 0.05
_ROUNDING = 0.01  # of a mean and deviation that undo others
_SHARE_ABOVE_WHITE = 0.001  # a few hot pixels are less
_SURELY_UNIT = -0.25, 4  # under 0.1% of CIFAR-10 stays within this when scaled from -1 to 1
_MOST_IMAGES = 16
_MOST_VALUES, _MOST_LAZY_VALUES = 2**20, 2**16  # that are read of one image


class KnownValues(NamedTuple):
    """What is known of an image's values, between two steps."""

    range: ValueRange | None
    kind: str  # that of the dtype, as NumPy spells it, or "" if even that is not known
    is_palette: bool = False
    is_input: bool = True  # they are still the values that the stage was given
    filled_by: tuple[object, float] | None = None  # a step and its fill, while the range is unknown
    assumed_by: object = None  # the step that has taken the input for floats from 0 to 1

    @staticmethod
    def of(image: Field, history: History) -> "KnownValues":
        dtype, known = host_dtype(image.dtype), history.range
        if dtype.kind == "u":
            known = ValueRange((0.0,), (float(np.iinfo(dtype).max),))
        elif dtype.kind != "f":
            known = UNIT if dtype.kind == "b" else None
        is_palette = image.kind == "pil" and image.value.mode in ("P", "PA")
        return KnownValues(known, dtype.kind, is_palette or history.holds_indices)


def follow_range(effects: Iterable[Effect], values: KnownValues, address: Address) -> KnownValues:
    """The values after these steps. A step or an argument that contradicts them is an error."""
    for effect in effects:
        if effect.on and not effect.on & address:
            continue
        step, normalising = effect.step, effect.normalising
        if effect.branches:
            values = _after_any_of(
                [follow_range(branch, values, address) for branch in effect.branches]
            )
        if values.is_palette and (effect.to_float in ("scaled", "bytes") or normalising):
            raise SpoiledInputError(
                f"{step!r} got a palette image, and would scale its indices as if they were grey "
                'levels. For its colours, call image.convert("RGB") first. If it is a mask, pass '
                'it as mask=, or give it the role "mask" in inputs.'
            )
        scales = effect.to_float == "scaled" or (normalising and normalising.scale is None)
        if scales and values.kind == "u":
            values = values._replace(range=UNIT)
        elif effect.to_float == "bytes" and values.kind == "u":
            known = UNIT if values.range == _BYTES else None
            values = values._replace(range=known, is_input=False)
        if (effect.to_float or normalising) and values.kind in tuple("biu"):
            values = values._replace(kind="f")
        if values.kind == "f":
            if effect.needs_unit or (normalising and _is_for_unit_range(normalising)):
                values = _as_unit(effect, values)
            if effect.above_white and _is_unit(values.range):
                raise SpoiledInputError(
                    f"The {effect.above_white} of {step!r} is a share of white, which is 1 in this "
                    "float image, but it is larger than that. For 8-bit levels, divide it by 255."
                )
            level = _highest_level(effect.fill)
            if values.range:
                _check_fill(step, level, values.range)
            elif level > 1:
                values = values._replace(filled_by=(step, level))
        elif values.kind == "u" and 0 < (effect.threshold or 0) < 1:
            raise SpoiledInputError(
                f"{step!r} got integers, so its threshold is less than one level. Give it in the "
                "image's units, such as 128 for uint8, or use augpad's step, which takes a share."
            )
        if normalising:
            values = values._replace(
                range=_normalised(effect, values.range), is_input=False, filled_by=None
            )
        if effect.gives or effect.is_opaque:
            kind = "f" if effect.gives else ""
            values = KnownValues(effect.gives, kind, False, False, None, values.assumed_by)
    return values


def _after_any_of(outcomes: Sequence[KnownValues]) -> KnownValues:
    first = outcomes[0]
    assumed_by = next((each.assumed_by for each in outcomes if each.assumed_by is not None), None)
    return KnownValues(
        first.range if all(each.range == first.range for each in outcomes) else None,
        first.kind if all(each.kind == first.kind for each in outcomes) else "",
        all(each.is_palette for each in outcomes),
        all(each.is_input for each in outcomes),
        first.filled_by,
        assumed_by,
    )


def _is_for_unit_range(normalising: Normalising) -> bool:
    mean, std, scale = normalising
    are_small = min(mean) >= 0 and max(mean) <= 1 and min(std) > 0 and max(std) <= 1
    return scale is None and are_small and not (max(mean) == 0 and min(std) == 1)


def _is_unit(known: ValueRange | None) -> bool:
    return known is not None and min(known.black) > -_ROUNDING and max(known.white) < 1 + _ROUNDING


def _as_unit(effect: Effect, values: KnownValues) -> KnownValues:
    known = values.range
    if known is None:
        if values.filled_by:
            _check_fill(*values.filled_by, UNIT)
        is_first = values.is_input and values.assumed_by is None
        return values._replace(
            range=UNIT, assumed_by=effect.step if is_first else values.assumed_by
        )
    if _is_unit(known):
        return values
    if min(known.black) < 0:
        cause = "it has been normalised. Put this step before the Normalize or Standardize"
    else:
        cause = (
            "no earlier step has scaled it. Use ToTensor, or pass scale=True to ToDtype. If a "
            "Normalize's mean and std are meant for these values, pass it scale=1"
        )
    raise SpoiledInputError(
        f"{effect.step!r} takes floats from 0 to 1, but the image at this step runs from "
        f"{min(known.black):.3g} to {max(known.white):.5g}, as {cause}."
        + getattr(effect.step, "_range_advice", "")
    )


def _check_fill(step: object, level: float, known: ValueRange) -> None:
    """Refuse a fill in 8-bit units for floats that are no longer in those units."""
    white = max(known.white)
    if level > (1 if _is_unit(known) else max(_PLAINLY_ABOVE_WHITE, 4 * white)):
        raise SpoiledInputError(
            f"{step!r} fills with {level:g}, but white is {white:.3g} in the float image at "
            "this step. For a colour in 8-bit units, put the step before ToTensor and Normalize. "
            "Or give the fill in the image's units, such as 114 / 255."
        )


def _highest_level(fill: Any) -> float:
    if isinstance(fill, dict):  # by type; masks and PIL images hold no scaled floats
        named = [v for k, v in fill.items() if getattr(k, "__module__", "PIL.")[:4] != "PIL."]
        masks = [v for k, v in fill.items() if getattr(k, "__name__", "") == "Mask"]
        for mask_fill in masks:
            named.remove(mask_fill)
        return min(map(_highest_level, named or [fill.get("others")]))
    if fill is None or isinstance(fill, str):
        return 0.0
    return max([level for level in np.ravel(fill).real.tolist() if math.isfinite(level)], default=0)


def _normalised(effect: Effect, known: ValueRange | None) -> ValueRange | None:
    assert effect.normalising
    mean, std, scale = effect.normalising
    factor = 1.0 if scale is None else scale
    if known is None:
        return None
    white = abs(factor)
    is_too_wide = min(mean) >= 0 and max(std) >= _PLAINLY_ABOVE_WHITE * white
    if _is_unit(known) and (max(mean) > max(white, 1) or is_too_wide):
        raise SpoiledInputError(
            f"{effect.step!r} is meant for values in the image's own units, such as 0 to 255, but "
            "they run from 0 to 1 when it applies, so they would be scaled twice. Give it a mean "
            "and std for 0 to 1, and no scale. Or put it before ToTensor and any colour step, and "
            "as it scales unsigned integers by default, give augpad's Normalize scale=1."
        )
    if len({len(mean), len(std), len(known.white)} - {1}) > 1:
        return None  # the step itself says that the channels do not fit
    ends = [(np.multiply(end, factor) - mean) / std for end in known]
    return ValueRange(tuple(np.minimum(*ends).tolist()), tuple(np.maximum(*ends).tolist()))


_NORMALIZE_ADVICE = (
    " For a Normalize, you may instead pass the factor that takes the values to its units, as in "
    "scale=1/255, or scale=1 to leave them as they are."
)


def check_pixels(images: Sequence[Field], step: object, samples: Host | None) -> bool:
    """Check that images run from 0 to 1, as `step` needs. Return False if they leave that open.

    `samples` picks those of a stacked batch that the call is for.
    """
    picks = [None] if samples is None or images[0].nesting else samples[:_MOST_IMAGES].tolist()
    windows = [_some_pixels(image, n) for image in images[:_MOST_IMAGES] for n in picks]
    pixels = np.concatenate([np.zeros(0), *[window.ravel() for window in windows]])
    pixels = pixels[np.isfinite(pixels)]
    if not pixels.size:
        return False
    low, high = float(pixels.min()), float(pixels.max())
    bright = np.mean(pixels > _PLAINLY_ABOVE_WHITE)
    if np.mean(pixels < _PLAINLY_BELOW_BLACK) >= _SHARE_BELOW_BLACK:
        advice = "If it is normalised already, do that after this step and not before it."
    elif bright >= _SHARE_ABOVE_WHITE or (bright and not (pixels % 1).any()):
        advice = "If it runs from 0 to 255, keep it in uint8, or divide it by 255."
    else:  # a dark image from 0 to 255, or a bright normalised one, may get this far
        return _SURELY_UNIT[0] <= low < high <= _SURELY_UNIT[1]
    raise SpoiledInputError(
        f"{step!r} takes floats from 0 to 1, but the {images[0]} has values from {low:.4g} to "
        f"{high:.4g}. {advice}{getattr(step, '_range_advice', _NORMALIZE_ADVICE)}"
    )


def _some_pixels(image: Field, sample: int | None) -> Host:
    """All of an image, or the middle of one that is too large to read whole."""
    value, shape = image.value, list(image.shape)
    if image.kind == "pil":
        return np.asarray(_pil.read(value))
    if sample is not None:
        value = _lazy.Row(value, sample) if _lazy.is_lazy(value) else value[sample, ...]
        shape = shape[1:]
    kept, is_lazy = shape.copy(), _lazy.is_lazy(value)
    while math.prod(kept) > (_MOST_LAZY_VALUES if is_lazy else _MOST_VALUES):
        kept[kept.index(max(kept))] //= 2
    spans = [slice((n - k) // 2, (n - k) // 2 + k) for n, k in zip(shape, kept, strict=True)]
    window = value[tuple(spans)]
    if is_lazy or isinstance(window, np.ndarray):
        return np.ma.compressed(window) if hasattr(window, "mask") else np.asarray(window)
    xp = namespace(window)
    return to_host(xp.astype(backend_of(window).detach(window), xp.float32))
