"""Picks the stage for a step that is not fused. And the stage that calls any callable."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..core._layout import Layout, as_tensor_layout, guess
from ..core._leaves import Call, Roles, kind_of
from ..core._stage import Entry, Stage
from ..core._streams import Source
from ..support._imports import imported
from ._unadapted import ARRAY_IGNORED, ONE_IMAGE_BY_KEYWORD, ignores_arrays, is_albumentations

Step = Callable[..., Any]

_LIBRARIES = ("torchvision.", "albumentations.", "torch.nn.modules.container", "augpad.nn")
_STEP_CLASSES = ("torchvision.transforms.", "albumentations.")


def is_own(step: Step) -> bool:
    """Whether it is a `Transform` with no `__call__` of its own, which a pipeline need not call."""
    return getattr(type(step), "_has_plain_call", False)


def library_class(step: object, *modules: str) -> type | None:
    """The step's class, or its nearest base, that comes from one of these modules."""
    return next((cls for cls in type(step).__mro__ if cls.__module__.startswith(modules)), None)


def held_by(step: Step) -> Sequence[Step]:
    """The steps directly inside a container of any library."""
    if isinstance(own := getattr(step, "transforms", None), (list, tuple)):
        return own
    if isinstance(step, type) or not library_class(step, *_LIBRARIES):
        return ()
    from ._containers import members

    return members(step) or ()


def entries_of(
    steps: Iterable[Any], layout: str | None, inputs: Roles | None, source: Source
) -> Iterator[Entry]:
    """The steps in order, flattened, with these settings where they have none."""
    for step in steps:
        if is_own(step):
            entries = step._entries(layout, inputs, source)
        else:
            entries = [Entry(step, layout, inputs, source, stage_for)]
        for entry in entries:
            yield entry
            if entry.make_stage:
                layout = None  # from here on it is followed call by call
            elif layout and entry.step is not None and entry.step._makes_tensors:
                layout = as_tensor_layout(layout)


def stage_for(entry: Entry, place: int) -> Stage:
    step = entry.step
    if isinstance(step, type) and step.__module__.startswith(_STEP_CLASSES):
        name = step.__name__
        raise TypeError(f"Step {place} is the class {name}. Pass an instance, {name}(...).")
    if is_own(step) or library_class(step, *_LIBRARIES, "monai."):
        from ._adapted import adapted_stage  # here, to keep `import augpad` quick

        return adapted_stage(entry, place)
    return AnyCallable(entry, place)


class AnyCallable(Stage):
    """Calls the step in the call's own form."""

    def __init__(self, entry: Entry, place: int) -> None:
        self.step = step = entry.step
        self._place, self._source = place, entry.source
        self._key_position = key_position(step)
        is_kornias = library_class(step, "kornia.augmentation") is not None
        self.is_random = self._key_position is not None or is_kornias
        self._ignores_arrays, self._takes_one_image = ignores_arrays(step), is_albumentations(step)

    def check_in_loader(self, of_items: bool) -> None:
        if not takes_batches(self.step):
            raise TypeError(
                f"Step {self._place} of the Loader's transform, {_shown(self.step)}, is a plain "
                "callable, and may be written for an image, a sample or a batch. Say which: "
                'Lambda(f) calls it on each image, Lambda(f, per="sample") on each sample with its '
                'targets, and Lambda(f, per="batch") on the whole batch.'
            )

    def run(self, call: Call, key: Any, layout: Layout, /) -> tuple[Call, Layout]:
        if self._takes_one_image and isinstance(call, dict) and _is_batch(call, layout):
            raise TypeError(f"{_shown(self.step)} got a batch. {ONE_IMAGE_BY_KEYWORD}")
        try:
            call = self.call(call, key)
        except Exception as error:
            add_note(error, self.step, self._place)
            if self._takes_one_image and not isinstance(call, dict):
                error.add_note(ONE_IMAGE_BY_KEYWORD)
            raise
        if layout.history.range or layout.history.has_only_decided:
            layout = layout.with_history(layout.history.after_function())
        return call, layout

    def call(self, call: Call, key: Any, **keywords: object) -> Call:
        is_array = self._ignores_arrays and isinstance(_first_image(call), np.ndarray)
        position = self._key_position
        try:
            if position is not None and (type(call) is dict or position >= len(call)):
                call = self._source.lend_seed(call_as_given, self.step, call, key=key, **keywords)
            else:
                call = call_as_given(self.step, call, **keywords)
        except (TypeError, AttributeError) as error:  # it may expect another form of call
            given = list(call) if type(call) is dict else [type(x).__name__ for x in call]
            error.add_note(
                f"It was called with {given}. Lambda(step) would call it on each image alone. A "
                'Loader passes labels too only if inputs lists them, as in ("image", None).'
            )
            raise
        if is_array and isinstance(_first_image(call), np.ndarray):
            raise TypeError(f"{_shown(self.step)} got an array. {ARRAY_IGNORED}")
        return call


def takes_batches(step: Step) -> bool:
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


def call_as_given(step: Step, call: Call, **keywords: object) -> Call:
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


def add_note(error: Exception, step: Step, place: int, where: str = "") -> None:
    error.add_note(f"Raised in step {place} of an augpad pipeline, {_shown(step)}{where}.")


def _shown(step: Step) -> str:
    try:
        text = " ".join(repr(step).split())
    except ValueError:  # albumentations cannot show a container that holds a Lambda without a name
        text = type(step).__name__
    return text if len(text) <= 200 else text[:197] + "..."


def key_position(step: Step) -> int | None:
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
