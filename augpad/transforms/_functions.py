"""Fills the two `functional` modules with torchvision's functions, each wrapped where it gains."""

import contextlib
import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays._arrays import dynamo_is_tracing
from ..arrays._types import dtype_name
from ..batch._fields import kind_of
from ..batch._layout import History
from ..ops._effect import UNIT
from ._function_steps import FASTER, Faster
from ._runs import STAND_IN, Strict
from ._torchvision import their_attribute, their_module, their_names

# Below this many values, making a step takes longer than torchvision's function does.
_LEAST_VALUES = 3 * 128 * 128
# A function keeps nothing between calls, so a check of the range would read each image twice.
_UNCHECKED = STAND_IN.with_history(History(range=UNIT))
_TAKE_ARRAYS = ("to_image", "to_pil_image", "to_tensor")
_TAKE_NO_IMAGE = ("_boxes", "_format", "_keypoints", "_mask", "_video", "is_pure_tensor")
_WRAPPED: dict[Callable[..., Any], Callable[..., Any]] = {}  # so that two names stay one function


def offer_functions(scope: dict[str, Any]) -> None:
    module = scope["__name__"]
    theirs = their_module(module.removeprefix("augpad."))
    if theirs is None:
        raise ImportError(f"{module} needs torchvision. Install it, or use augpad's steps.")
    scope["__all__"] = their_names(module)
    scope["__getattr__"] = functools.partial(their_attribute, module)
    for name in scope["__all__"]:
        found = scope[name] = getattr(theirs, name)
        is_for_images = not name.endswith(_TAKE_NO_IMAGE) and name != "register_kernel"
        if inspect.isfunction(found) and is_for_images:
            scope[name] = _WRAPPED.get(found) or _WRAPPED.setdefault(found, _wrapped(found, module))


def _wrapped(original: Callable[..., Any], module: str) -> Callable[..., Any]:
    name, is_v2 = original.__name__, module.endswith("v2.functional")
    takes_arrays, is_kernel = name in _TAKE_ARRAYS, name.endswith("_image")
    faster = FASTER.get(name.removesuffix("_image"))
    run = faster and _runner(faster, is_v2, ("tensor",) if is_kernel else ("tensor", "pil", *["Image", "Video"] * is_v2))

    @functools.wraps(original)
    def function(*positional: Any, **named: Any) -> Any:
        if positional and type(positional[0]) is np.ndarray and not takes_arrays:
            return _as_arrays(function(_as_tensor(positional[0]), *positional[1:], **named), positional[0])
        done = run and positional and not dynamo_is_tracing() and run(*positional, **named)
        return done[0] if done else original(*positional, **named)

    function.__module__ = module
    function.__prepare_scriptable__ = lambda: original  # type: ignore[attr-defined]
    if is_v2:  # `register_kernel` and a step's `_call_kernel` look a function up by identity
        kernels = their_module("transforms.v2.functional._utils")._KERNEL_REGISTRY
        kernels.update({function: kernels[original]} if original in kernels else {})
    return function


def _runner(faster: Faster, is_v2: bool, kinds: tuple[str, ...]) -> Callable[..., Any]:
    """It gives the result in a tuple, or None if torchvision's function is to do the work."""
    is_told = "like" in inspect.signature(faster.steps).parameters
    told = {"like": "torchvision.v2" if is_v2 else "torchvision"} if is_told else {}

    def run(image: Any, /, *positional: Any, **named: Any) -> Any:
        if (kind := kind_of(image)) not in kinds:
            return None
        is_pil = kind == "pil"
        values = math.prod((3, *image.size) if is_pil else image.shape)
        if values < _LEAST_VALUES or (kind if is_pil else dtype_name(image.dtype)) not in faster.on:
            return None
        with contextlib.suppress(TypeError, ValueError):
            steps = faster.steps(*positional, **named, **told)
            steps = steps if isinstance(steps, list) else [steps]
            for step in steps:
                step._is_v2 = is_v2
            strict = Strict(steps, _UNCHECKED)
            # Under a key, no word is taken from the global generator.
            return strict.run_known((image,), 0) or strict.run((image,), 0)
        return None

    return run


def _as_tensor(array: Any) -> Any:
    """An array has its channels last."""
    import torch

    if array.ndim < 2:
        raise TypeError(f"An image has a height and a width, but got shape {array.shape}.")
    is_readable = array.flags.writeable and min(array.strides) >= 0
    tensor = torch.from_numpy(array if is_readable else array.copy())
    return tensor[None] if array.ndim == 2 else tensor.movedim(-1, -3)


def _as_arrays(result: Any, model: Any) -> Any:
    if isinstance(result, tuple):
        return tuple([_as_arrays(each, model) for each in result])
    if kind_of(result) != "tensor":
        return result
    array = result.movedim(-3, -1).numpy()
    return array[..., 0] if model.ndim == 2 and array.shape[-1] == 1 else array
