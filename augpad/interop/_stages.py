"""The stage that calls any callable, and the notes that name a step in its errors."""

import functools
import inspect
import sys
from typing import Any

import numpy as np

from ..batch._batch import Batch, new_batch
from ..batch._fields import Call, kind_of
from ..batch._layout import Layout, guess
from ..run._stage import Entry, Stage
from ..support._imports import imported
from ._recognition import AnyStep, held_by, library_class
from ._unadapted import ARRAY_IGNORED, ONE_IMAGE_BY_KEYWORD, ignores_arrays, is_albumentations


class AnyCallable(Stage):
    """Calls the step in the call's own form."""

    def __init__(self, entry: Entry, place: int) -> None:
        self.step = step = entry.step
        self._place, self._source = place, entry.source
        self._key_position = key_position(step)
        is_kornias = library_class(step, "kornia.augmentation") is not None
        self.is_random = self._key_position is not None or is_kornias
        self._ignores_arrays, self._takes_one_image = ignores_arrays(step), is_albumentations(step)
        self._is_plain = self._key_position is None and not self._ignores_arrays

    def check_in_loader(self, of_items: bool) -> None:
        if not takes_batches(self.step):
            raise TypeError(
                f"Step {self._place} of the Loader's transform, {_shown(self.step)}, is a plain "
                "callable, and may be written for an image, a sample or a batch. Say which: "
                'Lambda(f) calls it on each image, Lambda(f, per="sample") on each sample with its '
                'targets, and Lambda(f, per="batch") on the whole batch.'
            )

    def run(self, batch: Batch, key: Any, /) -> Batch:
        call, layout, repeats, visibility = batch
        if self._takes_one_image and isinstance(call, dict) and _is_batch(call, layout):
            raise TypeError(f"{_shown(self.step)} got a batch. {ONE_IMAGE_BY_KEYWORD}")
        try:
            if self._is_plain and type(call) is tuple and len(call) == 1:  # the usual call
                call = (self.step(call[0]),)
            else:
                call = self.call(call, key)
        except Exception as error:
            if self._is_plain and type(call) is tuple and len(call) == 1:
                _add_call_note(error, call)
            add_note(error, self.step, self._place)
            if self._takes_one_image and not isinstance(call, dict):
                error.add_note(ONE_IMAGE_BY_KEYWORD)
            raise
        history = layout.history
        if history.range or history.has_only_decided:
            layout = layout.with_history(history.after_function())
        return new_batch(Batch, (call, layout, repeats, visibility))

    def call(self, call: Call, key: Any, **keywords: object) -> Call:
        is_array = self._ignores_arrays and isinstance(_first_image(call), np.ndarray)
        position = self._key_position
        try:
            if position is not None and (type(call) is dict or position >= len(call)):
                call = self._source.lend_seed(call_as_given, self.step, call, key=key, **keywords)
            else:
                call = call_as_given(self.step, call, **keywords)
        except Exception as error:
            _add_call_note(error, call)
            raise
        if is_array and isinstance(_first_image(call), np.ndarray):
            raise TypeError(f"{_shown(self.step)} got an array. {ARRAY_IGNORED}")
        return call


def _add_call_note(error: Exception, call: Call) -> None:
    if isinstance(error, (TypeError, AttributeError)):  # it may expect another form of call
        given = list(call) if type(call) is dict else [type(x).__name__ for x in call]
        error.add_note(
            f"It was called with {given}. Lambda(step) would call it on each image alone. A "
            'Loader passes labels too only if inputs lists them, as in ("image", None).'
        )


def takes_batches(step: AnyStep) -> bool:
    """Whether a callable that has no adapter is known to be written for batches."""
    while isinstance(step, functools.partial):
        step = step.func
    module = getattr(step, "__module__", None) or ""
    if module.startswith(("augpad.", "kornia.")) or library_class(step, "kornia."):
        return True
    if module == "torch.nn.modules.container":
        return all(map(takes_batches, held_by(step)))
    is_identity = (module, type(step).__name__) == ("torch.nn.modules.linear", "Identity")
    return is_identity or key_position(step) is not None


def call_as_given(step: AnyStep, call: Call, **keywords: object) -> Call:
    if isinstance(call, dict):
        result = step(**call, **keywords)
        if isinstance(result, dict):
            return result
        wanted = "keywords, so it must return a dict"
    else:
        result = step(*call, **keywords)
        if len(call) == 1:
            return (result,)
        if isinstance(result, (tuple, list)):
            return tuple(result)
        wanted = "several inputs, so it must return a tuple"
    raise TypeError(f"{step!r} returned a {type(result).__name__}. It was given {wanted}.")


def add_note(error: Exception, step: AnyStep, place: int, where: str = "") -> None:
    error.add_note(f"Raised in step {place} of an augpad pipeline, {_shown(step)}{where}.")


def _shown(step: AnyStep) -> str:
    try:
        text = " ".join(repr(step).split())
    except ValueError:  # albumentations cannot show a container that holds a Lambda without a name
        text = type(step).__name__
    return text if len(text) <= 200 else text[:197] + "..."


def key_position(step: AnyStep) -> int | None:
    """If it takes the call's key, how many inputs it can take by position before that."""
    torch = imported("torch")
    is_module = torch and isinstance(step, torch.nn.Module)
    try:
        parameters = inspect.signature(step.forward if is_module else step).parameters  # type: ignore[attr-defined]
    except (TypeError, ValueError, RuntimeError):  # a built-in or a script without a signature
        return None
    key = parameters.get("key")
    if key is None or not (key.default is None or key.default is key.empty):
        return None
    if key.kind is key.POSITIONAL_OR_KEYWORD:
        return list(parameters).index("key")
    return sys.maxsize if key.kind is key.KEYWORD_ONLY else None


def _is_batch(call: Call, layout: Layout) -> bool:
    letters, batched, listed = layout[:3]
    if letters or batched or listed:
        return batched or listed or "N" in letters  # type: ignore[operator]
    first = _first_image(call)
    return getattr(first, "ndim", 0) == 4 and "N" in (guess(str(kind_of(first)), first.shape) or "")


def _first_image(call: Call) -> Any:
    """This is asked of every single image, so it looks only in the usual places."""
    first: Any = call[0] if isinstance(call, tuple) and call else call
    if isinstance(first, (tuple, dict)) and first:
        return first.get("image") if isinstance(first, dict) else first[0]
    return first
