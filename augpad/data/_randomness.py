"""What a `Loader` can tell of a transform's draws without running it."""

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..interop._containers import adapter_for
from ..interop._recognition import held_by
from ..interop._stages import key_position
from ..run._stage import twin_or_self
from ..steps._transform import Transform
from ..support._imports import imported

_LIBRARIES = {"augpad", "torchvision", "albumentations", "kornia", "monai", "timm"}
# Steps of libraries without an adapter that draw, though their names do not start with "Rand".
_DRAWING = {"ColorJiggle", "ColorJitter", "OneOf", "SomeOf"}
# Steps that draw nothing if each of these ranges is one number.
_RANGES = {
    "ColorJitter": ("brightness", "contrast", "saturation", "hue"),
    "GaussianBlur": ("sigma",),
    "RandomGamma": ("gamma",),
    "RandomRotation": ("degrees",),
}
# Bases in MONAI and kornia whose names say nothing, as steps that do not draw have them too.
_NO_SIGN = {"Randomizable", "RandomizableTrait", "RandomGeneratorBase"}
# Steps that draw nothing but whether they apply.
_ONLY_CHANCE = {
    *("RandFlip", "RandomAdjustSharpness", "RandomApply", "RandomAutocontrast", "RandomEqualize"),
    *("RandomGrayscale", "RandomHorizontalFlip", "RandomInvert", "RandomPosterize"),
    *("RandomSolarize", "RandomVerticalFlip"),
}


def is_known_to_draw(transform: Callable[..., object] | None) -> bool:
    """Unlike a stage's `is_random`, this is False for a step that is not known."""
    return any(map(_draws, steps_in(transform)))


def may_alternate(transform: Callable[..., object] | None) -> bool:
    """Whether it holds a flip that alternates by epoch, or a function in it is seen to use one."""
    steps = list(steps_in(transform))
    named = [value for step in steps if _takes_key(step) for value in _named_by(step)]
    steps += [step for each in named if isinstance(each, Transform) for step in steps_in(each)]
    return any(isinstance(step, Transform) and vars(step).get("alternate") for step in steps)


def _named_by(function: Any) -> list[object]:
    """The values that a function or a callable object can be seen to use."""
    if isinstance(function, functools.partial):
        return [*function.args, *function.keywords.values(), *_named_by(function.func)]
    if not inspect.isfunction(function):
        return list(getattr(getattr(function, "__self__", function), "__dict__", {}).values())
    try:
        variables = inspect.getclosurevars(function)
    except ValueError:  # one of its variables has no value yet
        return []
    return [*variables.nonlocals.values(), *variables.globals.values()]


def steps_in(step: Any) -> Iterator[Any]:
    """The step and all that it holds, but for those that never apply."""
    if step is None or _probability(step) == 0:
        return
    step, torch = inspect.unwrap(step), imported("torch")
    step = twin_or_self(step)
    yield step
    members = [getattr(step, "function", None)] if _library_names(step) else []
    if isinstance(held := getattr(step, "transforms", None), (list, tuple)):
        members += held
    elif torch and isinstance(step, torch.nn.Module):
        members += [*step.children(), vars(step).get("transform")]  # the last for `nn.Augment`
    for member in members:
        yield from steps_in(member)


def _draws(step: Any) -> bool:
    names = _library_names(step)
    if 0 < _probability(step) < 1 or _takes_key(step):
        return True
    if names & _ONLY_CHANCE or _has_fixed_ranges(step, names):
        return False
    if isinstance(step, Transform):
        return step._is_random or step._takes_rng or "RandomChoice" in names
    if not held_by(step) and (adapter := adapter_for(step)):
        return adapter.draws
    return any(name.startswith("Rand") or name in _DRAWING for name in names)


def _has_fixed_ranges(step: Any, names: set[str]) -> bool:
    ranges = [getattr(step, each, ()) for name in names for each in _RANGES.get(name, ())]
    given = [np.ravel(each) for each in ranges if each is not None]
    # Of several adjustments, the order is drawn too.
    return len(given) == 1 and len(set(given[0].tolist())) == 1


def _library_names(step: object) -> set[str]:
    """The names of its class and that one's bases, as far as they are a known library's."""
    classes = [cls for cls in type(step).__mro__ if cls.__module__.split(".")[0] in _LIBRARIES]
    return {cls.__name__ for cls in classes} - _NO_SIGN


def _probability(step: object) -> float:
    """That a known library's step applies. MONAI calls it `prob`."""
    p = getattr(step, "p", getattr(step, "prob", 1)) if _library_names(step) else 1
    return p if isinstance(p, (int, float)) else 1


def _takes_key(step: Any) -> bool:
    """Whether it is a function of the user's that asks for the key, which serves only to draw."""
    return not _library_names(step) and key_position(step) is not None
