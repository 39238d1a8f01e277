"""Fills the two `functional` modules with torchvision's functions, each wrapped where it gains."""

import contextlib
import functools
import inspect
import math
from collections.abc import Callable
from enum import Enum
from typing import Any

from ..arrays._arrays import dynamo_is_tracing
from ..arrays._types import dtype_name
from ..batch._fields import kind_of
from ..batch._layout import History
from ..ops._effect import UNIT
from ._function_steps import FASTER, Faster
from ._runs import STAND_IN, Strict
from ._torchvision import their_attribute, their_module, their_names

# For fewer values than in a 224x224 photo, making the steps may cost what it saves.
_LEAST_VALUES = 2**17
# A function keeps nothing between calls, so a check of the range would read each image twice.
_UNCHECKED = STAND_IN.with_history(History(range=UNIT))


def offer_functions(scope: dict[str, Any]) -> None:
    module = scope["__name__"]
    theirs = their_module(module.removeprefix("augpad."))
    if theirs is None:
        raise ImportError(f"{module} needs torchvision. Install it, or use augpad's steps.")
    scope["__all__"] = their_names(module)
    scope["__getattr__"] = functools.partial(their_attribute, module)
    for name in scope["__all__"]:
        found = scope[name] = getattr(theirs, name)
        own_name = getattr(found, "__name__", name)
        if faster := FASTER.get(own_name.removesuffix("_image")):
            scope[name] = _wrapped(found, faster, module)
    if "register_kernel" in scope:
        scope["register_kernel"] = _taking_wrappers(scope["register_kernel"], module)


def _taking_wrappers(original: Callable[..., Any], module: str) -> Callable[..., Any]:
    @functools.wraps(original)
    def register_kernel(functional: Any, tv_tensor_cls: type) -> Any:
        is_wrapper = getattr(functional, "__module__", "") == module
        return original(functional.__wrapped__ if is_wrapper else functional, tv_tensor_cls)

    register_kernel.__module__ = module
    return register_kernel


@functools.cache  # so that two names stay one function
def _wrapped(original: Callable[..., Any], faster: Faster, module: str) -> Callable[..., Any]:
    is_v2, is_kernel = module.endswith("v2.functional"), original.__name__.endswith("_image")
    kinds = ("tensor",) if is_kernel else ("tensor", "pil", *["Image", "Video"] * is_v2)
    run = _runner(faster, is_v2, kinds)

    @functools.wraps(original)
    def function(*positional: Any, **named: Any) -> Any:
        done = run(*positional, **named) if positional and not dynamo_is_tracing() else None
        return original(*positional, **named) if done is None else done

    function.__module__ = module
    function.__prepare_scriptable__ = lambda: original  # type: ignore[attr-defined]
    if is_v2:  # a step's `_call_kernel` looks a function up by identity
        kernels = their_module("transforms.v2.functional._utils")._KERNEL_REGISTRY
        kernels.update({function: kernels[original]} if original in kernels else {})
    return function


def _blends(arguments: tuple[Any, ...]) -> bool:
    texts = [getattr(each, "value", each) for each in arguments if isinstance(each, (str, Enum))]
    return "bilinear" in texts or "bicubic" in texts


def _runner(faster: Faster, is_v2: bool, kinds: tuple[str, ...]) -> Callable[..., Any]:
    """It gives None if torchvision's function is to do the work."""
    is_told = "like" in inspect.signature(faster.steps).parameters
    told = {"like": "torchvision.v2" if is_v2 else "torchvision"} if is_told else {}

    def run(image: Any, /, *positional: Any, **named: Any) -> Any:
        if (kind := kind_of(image)) not in kinds:
            return None
        is_pil = kind == "pil"
        form = "pil" if is_pil else dtype_name(image.dtype)
        if is_pil and "blended pil" in faster.on and _blends((*positional, *named.values())):
            form = "blended pil"
        shape = (3, *image.size) if is_pil else image.shape
        if form not in faster.on or math.prod(shape) < _LEAST_VALUES:
            return None
        with contextlib.suppress(TypeError, ValueError):
            steps = faster.steps(*positional, **named, **told)
            steps = steps if isinstance(steps, list) else [steps]
            for step in steps:
                step._is_v2 = is_v2
            # Under a key, no word is taken from the global generator.
            return Strict(steps, _UNCHECKED)(image, key=0)
        return None

    return run
