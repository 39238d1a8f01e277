"""The whole of a call on one image as one native step, for inputs like the last one."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine import _native
from ..engine._arrays import host_dtype
from ..engine._execute import tensors
from . import _pil
from ._inputs import Leaf, kind_of
from ._scene import keeps_kind
from ._segment import Segment
from ._streams import global_word, torch_word

Shortcut = Callable[[Any], Any]  # returns None, having drawn nothing, for an input that differs


def no_shortcut(image: Any) -> None:
    return None


def make_shortcut(segment: Segment, image: Any) -> Shortcut | None:
    """Call this once the general path has run on `image`, so that its kernel is compiled."""
    kind = kind_of(image)
    host = tensors().as_host(image) if kind == "tensor" else image
    usable = (kind == "pil" and image.mode != "1") or type(host) is np.ndarray
    if not usable or len(segment.sources) > 1 or segment.inputs not in (None, ("image",)):
        return None
    leaf = Leaf(image, str(kind), None, ())
    scene = segment.scene_for(leaf, segment.layout, False, True)
    passes = scene.passes(leaf, scene.frame)
    plan, compiled = passes[0], passes[0].kernel
    if len(passes) > 1 or not (compiled and compiled.complete and scene.sampler.native):
        return None
    # A kernel takes any N, on which channels-last may depend; and torch takes native bytes only.
    if (kind == "tensor" and plan.batched) or not host_dtype(leaf.dtype).isnative:
        return None
    finish = tensors().wrapper(plan) if plan.to_tensor or kind == "tensor" else None
    word: tuple[Any, Any] = segment.sources[0].next_word if segment.sources else None, None
    if word[0] is global_word and sys.modules.get("torch"):
        word = torch_word()  # the same word, without a Python frame
    run = _native.kernels.Shortcut(compiled.kernel, scene.sampler.native, *word, finish).run
    if kind == "tensor":
        as_host = tensors().as_host
        return lambda tensor: None if (array := as_host(tensor)) is None else run(array)
    if kind == "pil":
        return _for_pil(run, image, keeps_kind(passes))
    return run


def _for_pil(run: Shortcut, model: Any, writes: bool) -> Shortcut:
    mode, size, (shape, dtype), ndarray = model.mode, model.size, _pil.describe(model), np.ndarray
    is_file = type(model) is not sys.modules["PIL.Image"].Image

    def shortcut(image: Any) -> Any:
        if image.mode != mode or image.size != size:
            return None
        data = image.tobytes()
        if is_file and (image.mode != mode or image.size != size):  # loading may change them
            return None
        result = run(ndarray(shape, dtype, data))
        return _pil.write(result, image) if writes and result is not None else result

    return shortcut
