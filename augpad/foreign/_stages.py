"""Picks the stage for a step that is not fused. And the stage that calls any callable."""

import inspect
import pickle
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..core._layout import Layout, as_tensor_layout, guess
from ..core._leaves import Call, Roles, kind_of
from ..core._stage import Entry, Stage
from ..core._streams import Source
from ..support._arrays import dynamo_is_tracing
from ..support._imports import imported
from ..support._warnings import Warn
from ._unadapted import ARRAY_IGNORED, ONE_IMAGE_BY_KEYWORD, ignores_arrays, is_albumentations

Step = Callable[..., Any]

_LIBRARIES = ("torchvision.", "albumentations.", "torch.nn.modules.container", "augpad.nn")
_STEP_CLASSES = ("torchvision.transforms.", "albumentations.")
_WATCHED_BATCHES = 8  # reading the generators takes about 100 microseconds


def is_own(step: Step) -> bool:
    """Whether it is a `Transform` with no `__call__` of its own, which a pipeline need not call."""
    return getattr(type(step), "_has_plain_call", False)


def held_by(step: Step) -> Sequence[Step]:
    """The steps directly inside a container of any library."""
    if isinstance(own := getattr(step, "transforms", None), (list, tuple)):
        return own
    if isinstance(step, type) or not type(step).__module__.startswith(_LIBRARIES):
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


def stage_for(entry: Entry, place: int, warn: Warn) -> Stage:
    if isinstance(entry.step, type) and entry.step.__module__.startswith(_STEP_CLASSES):
        name = entry.step.__name__
        raise TypeError(f"Step {place} is the class {name}. Pass an instance, {name}(...).")
    if is_own(entry.step) or type(entry.step).__module__.startswith(_LIBRARIES):
        from ._adapted import adapted_stage  # here, to keep `import augpad` quick

        return adapted_stage(entry, place, warn)
    return AnyCallable(entry, place, warn)


class AnyCallable(Stage):
    """Calls the step in the call's own form."""

    def __init__(self, entry: Entry, place: int, warn: Warn) -> None:
        step, self._source = entry.step, entry.source
        self.step, self._place, self._warn = step, place, warn
        self._key_position = _key_position(step)
        self.takes_key = self.is_random = self._key_position is not None
        self._batches_to_watch = _WATCHED_BATCHES
        self._ignores_arrays, self._takes_one_image = ignores_arrays(step), is_albumentations(step)

    def run(self, call: Call, key: Any, layout: Layout, /) -> tuple[Call, Layout]:
        before = None
        if self._batches_to_watch > 0 and _is_batch(call, layout) and not dynamo_is_tracing():
            # On one of several threads, the draws that are seen may be the others'.
            is_main = threading.current_thread() is threading.main_thread()
            before = _global_states() if is_main else None
        if self._takes_one_image and isinstance(call, dict) and _is_batch(call, layout):
            self._warn(
                f"one image {self._place}",
                f"{_shown(self.step)} got a whole batch as one image. {ONE_IMAGE_BY_KEYWORD}",
            )
        is_array = self._ignores_arrays and isinstance(_first_image(call), np.ndarray)
        try:
            position = self._key_position
            if position is not None and (type(call) is dict or position >= len(call)):
                call = self._source.lend_seed(call_as_given, self.step, call, key=key)
            elif type(call) is tuple and len(call) == 1:
                call = (self.step(call[0]),)
            else:
                call = call_as_given(self.step, call)
        except Exception as error:
            add_note(error, self.step, self._place)
            if self._takes_one_image and not isinstance(call, dict):
                error.add_note(ONE_IMAGE_BY_KEYWORD)
            raise
        if is_array and isinstance(_first_image(call), np.ndarray):
            self._warn(f"array {self._place}", f"{_shown(self.step)} got an array. {ARRAY_IGNORED}")
        if before is not None:
            self._compare(before)
        return call, layout

    def _compare(self, before: dict[str, bytes]) -> None:
        after = _global_states()
        for name in before:
            if after[name] != before[name]:
                self._warn(
                    f"one draw {self._place}",
                    f"{_shown(self.step)} got a whole batch and drew from {name}'s global "
                    "generator, so the samples may share one draw, which follows no seed or key. "
                    "To call it per sample, wrap it in augpad.Lambda; give the function a "
                    "parameter rng to get a generator that follows them. If it is written for "
                    "batches, filter this warning.",
                )
        self._batches_to_watch -= 1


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


def _key_position(step: Step) -> int | None:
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
    letters, batched, listed, _, _ = layout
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


def _global_states() -> dict[str, bytes]:
    states = {}
    if torch := imported("torch"):
        states["torch"] = bytes(torch.get_rng_state().tolist())  # an old torch may lack `.numpy()`
    if numpy_random := imported("numpy.random"):
        states["NumPy"] = pickle.dumps(numpy_random.get_state(legacy=False))
    if random := imported("random"):
        states["Python"] = pickle.dumps(random.getstate())
    return states
