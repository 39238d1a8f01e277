"""`Lambda`: a function as a step."""

import inspect
from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Annotated, Any

import numpy as np

from ..run._stage import foreign_stage, interop
from ._arguments import one_of
from ._declaration import Argument
from ._step import Seeded


def _as_function(function: Any, name: str) -> Any:
    if not callable(function):
        raise TypeError(f"Lambda takes a function or another callable, but got {function!r}.")
    return function


class Lambda(Seeded):
    """Call a function on each image, on each sample, or on the whole batch.

    Args:
        function: It gets its inputs in the kind and layout that they have at this step, and returns
            new ones. If it has a parameter `rng`, it gets a `np.random.Generator` that follows the
            seed and the key. Draws from any other generator follow neither.
        per: With `"image"` it takes one image, and masks and coordinates are left as they are; the
            images of one sample get `rng` in the same state. With `"sample"` it takes one sample
            in the call's own form, such as `(image, mask)`, and returns that form. With `"batch"`
            it takes the whole call.

    >>> import numpy as np, augpad
    >>> add_noise = augpad.Lambda(lambda image, rng: image + rng.normal(size=image.shape), seed=0)
    >>> first, second = add_noise(np.zeros((2, 8, 8, 3)))
    >>> np.array_equal(first, second)
    False
    >>> swap = augpad.Lambda(lambda left, right: (right, left), per="sample")
    >>> swap(np.zeros((8, 8, 3)), np.ones((8, 8, 3)))[0].max().item()
    1.0
    """

    function: Annotated[Callable[..., Any], Argument(_as_function)]
    _: KW_ONLY
    per: Annotated[str, one_of("image", "sample", "batch")] = "image"

    _may_move = False
    _make_stage = foreign_stage

    def _check(self) -> None:
        try:
            self._takes_rng = "rng" in inspect.signature(self.function).parameters
        except ValueError:  # a built-in without a signature
            self._takes_rng = False

    def make_params(self, size: tuple[int, ...], rng: "np.random.Generator") -> Any:
        return (rng, rng.bit_generator.state) if self._takes_rng else None

    def transform(self, value: Any, role: str, params: Any) -> Any:
        if role != "image":
            return value
        if params is None:
            result = self.function(value)
            if result is value and isinstance(value, np.ndarray):
                interop().check_took_array(self.function)
            return result
        rng, state = params
        rng.bit_generator.state = state
        return self.function(value, rng=rng)
