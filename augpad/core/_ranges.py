"""The rules for ranges: whether values are raw integers, floats from 0 to 1, or normalised."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..ops._effect import UNIT, Effect, Normalising, Range
from ..support import _lazy, _pil
from ..support._arrays import Host, host_dtype, is_tensor, namespace, to_host
from ._leaves import Leaf

_BYTES = Range((0.0,), (255.0,))
_PLAINLY_ABOVE_WHITE = 16  # times white; noise and overshoot stay far below
_PLAINLY_BELOW_BLACK, _SHARE_BELOW_BLACK = -0.5, 0.05
_ROUNDING = 0.01  # of a mean and deviation that undo others
_MOST_VALUES, _MOST_LAZY_VALUES = 2**21, 2**16  # that are read of one image


class Values(NamedTuple):
    """What is known of an image's values, between two steps."""

    range: Range | None
    kind: str  # that of the dtype, as NumPy spells it, or "" if even that is not known
    is_palette: bool = False
    is_input: bool = True  # they are still the values that the stage was given
    assumed_by: object = None  # the step that has taken the input for floats from 0 to 1

    @staticmethod
    def of(image: Leaf, known: Range | None) -> "Values":
        """`known` is what earlier stages have found out about floats."""
        dtype = host_dtype(image.dtype)
        if dtype.kind == "u":
            known = Range((0.0,), (float(np.iinfo(dtype).max),))
        elif dtype.kind != "f":
            known = UNIT if dtype.kind == "b" else None
        return Values(known, dtype.kind, image.kind == "pil" and image.value.mode in ("P", "PA"))


def follow_range(effects: Iterable[Effect], values: Values) -> Values:
    """The values after these steps. A step or an argument that contradicts them is an error."""
    for effect in effects:
        step, normalising = effect.step, effect.normalising
        if effect.branches:
            values = _after_any_of([follow_range(branch, values) for branch in effect.branches])
        if values.is_palette and (effect.to_float in ("scaled", "bytes") or normalising):
            raise ValueError(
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
            _check_levels(effect, values.range)
        elif values.kind == "u" and 0 < (effect.threshold or 0) < 1:
            raise ValueError(
                f"{step!r} got integers, so its threshold is less than one level. Give it in the "
                "image's units, such as 128 for uint8, or use augpad's step, which takes a share."
            )
        if normalising:
            values = values._replace(range=_normalised(effect, values.range), is_input=False)
        if effect.gives or effect.is_opaque:
            kind = "f" if effect.gives else ""
            values = Values(effect.gives, kind, False, False, values.assumed_by)
    return values


def _after_any_of(outcomes: Sequence[Values]) -> Values:
    first = outcomes[0]
    assumed_by = next((each.assumed_by for each in outcomes if each.assumed_by is not None), None)
    return Values(
        first.range if all(each.range == first.range for each in outcomes) else None,
        first.kind if all(each.kind == first.kind for each in outcomes) else "",
        all(each.is_palette for each in outcomes),
        all(each.is_input for each in outcomes),
        assumed_by,
    )


def _is_for_unit_range(normalising: Normalising) -> bool:
    mean, std, scale = normalising
    are_small = min(mean) >= 0 and max(mean) <= 1 and min(std) > 0 and max(std) <= 1
    return scale is None and are_small and not (max(mean) == 0 and min(std) == 1)


def _is_unit(known: Range | None) -> bool:
    return known is not None and min(known.black) > -_ROUNDING and max(known.white) < 1 + _ROUNDING


def _as_unit(effect: Effect, values: Values) -> Values:
    known = values.range
    if known is None:
        is_first = values.is_input and values.assumed_by is None
        return values._replace(
            range=UNIT, assumed_by=effect.step if is_first else values.assumed_by
        )
    if _is_unit(known):
        return values
    if min(known.black) < 0:
        cause = "an earlier Normalize has made it so. Put this step before the Normalize"
    else:
        cause = (
            "no earlier step has scaled it. Use ToTensor, or pass scale=True to ToDtype. If a "
            "Normalize's mean and std are meant for these values, pass it scale=1"
        )
    raise ValueError(
        f"{effect.step!r} takes floats from 0 to 1, but the image at this step runs from "
        f"{min(known.black):.3g} to {max(known.white):.5g}, as {cause}."
    )


def _check_levels(effect: Effect, known: Range | None) -> None:
    """Refuse a fill in 8-bit units for floats that are no longer in those units."""
    if known is None or effect.fill is None:
        return
    white, level = max(known.white), _highest_level(effect.fill)
    if level > (1 if _is_unit(known) else max(_PLAINLY_ABOVE_WHITE, 4 * white)):
        raise ValueError(
            f"{effect.step!r} fills with {level:g}, but white is {white:.3g} in the float image at "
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


def _normalised(effect: Effect, known: Range | None) -> Range | None:
    assert effect.normalising
    mean, std, scale = effect.normalising
    factor = 1.0 if scale is None else scale
    if known is None:
        return None
    white = abs(factor)
    is_too_wide = min(mean) >= 0 and max(std) >= _PLAINLY_ABOVE_WHITE * white
    if _is_unit(known) and (max(mean) > max(white, 1) or is_too_wide):
        raise ValueError(
            f"{effect.step!r} is meant for values in the image's own units, such as 0 to 255, but "
            "unsigned integers are scaled to [0, 1] before it applies, so they would be scaled "
            "twice. Put it before any ToTensor, and give augpad's Normalize a scale, such as "
            "scale=1. Or give it a mean and std for 0 to 1, and no scale."
        )
    if len({len(mean), len(std), len(known.white)} - {1}) > 1:
        return None  # the step itself says that the channels do not fit
    ends = [(np.multiply(end, factor) - mean) / std for end in known]
    return Range(tuple(np.minimum(*ends).tolist()), tuple(np.maximum(*ends).tolist()))


def check_pixels(image: Leaf, step: object, samples: Host | None) -> bool:
    """Check that an image runs from 0 to 1, as `step` needs. Return False if it is blank.

    `samples` picks those of a stacked batch that the call is for.
    """
    pixels = _some_pixels(image, samples)
    pixels = pixels[np.isfinite(pixels)]
    if not pixels.size:
        return False
    low, high = float(pixels.min()), float(pixels.max())
    if np.mean(pixels < _PLAINLY_BELOW_BLACK) >= _SHARE_BELOW_BLACK:
        advice = "If it is normalised already, do that after this step and not before it."
    elif high > _PLAINLY_ABOVE_WHITE:
        advice = "If it runs from 0 to 255, keep it in uint8, or divide it by 255."
    else:
        return low < high
    raise ValueError(
        f"{step!r} takes floats from 0 to 1, but the {image} has values from {low:.4g} to "
        f"{high:.4g}. {advice} Give a Normalize the factor that takes the values to its own units, "
        "as in scale=1/255, or scale=1 to leave them as they are."
    )


def _some_pixels(image: Leaf, samples: Host | None) -> Host:
    """All of an image, or the middle of one that is too large to read whole."""
    value, shape = image.value, list(image.shape)
    if image.kind == "pil":
        return np.asarray(_pil.read(value))
    if samples is not None and len(samples):
        value, shape = value[int(samples[0]) : int(samples[0]) + 1, ...], [1, *shape[1:]]
    kept, is_lazy = shape.copy(), _lazy.is_lazy(value)
    while math.prod(kept) > (_MOST_LAZY_VALUES if is_lazy else _MOST_VALUES):
        kept[kept.index(max(kept))] //= 2
    spans = [slice((n - k) // 2, (n - k) // 2 + k) for n, k in zip(shape, kept, strict=True)]
    window = value[tuple(spans)]
    if is_lazy or isinstance(window, np.ndarray):
        return np.ma.compressed(window) if hasattr(window, "mask") else np.asarray(window)
    xp = namespace(window)
    return to_host(xp.astype(window.detach() if is_tensor(window) else window, xp.float32))
