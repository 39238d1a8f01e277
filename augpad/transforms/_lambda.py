"""`Lambda`: a function as a step."""

import inspect
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from ..core._streams import Seed
from ..foreign._unadapted import ARRAY_IGNORED, ignores_arrays
from ._arguments import Inputs
from ._transform import Transform


class Lambda(Transform):
    """Call a function on each image, on each sample, or on the whole batch.

    Args:
        function: It gets its inputs in the kind and layout that they have at this step, and returns
            new ones. If it has a parameter `rng`, it gets a `np.random.Generator` that follows the
            seed and the key. Draws from any other generator follow neither.
        per: With `"image"` it takes one image, and masks and coordinates are left as they are; the
            images of one sample get `rng` in the same state. With `"sample"` it takes one sample
            in the call's own form, such as `(image, mask)`, and returns that form. With `"batch"`
            it takes the whole call.
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.
        seed: An int or a generator that makes the draws repeatable.

    >>> import numpy as np, augpad
    >>> add_noise = augpad.Lambda(lambda image, rng: image + rng.normal(size=image.shape), seed=0)
    >>> first, second = add_noise(np.zeros((2, 8, 8, 3)))
    >>> np.array_equal(first, second)
    False
    >>> swap = augpad.Lambda(lambda left, right: (right, left), per="sample")
    >>> swap(np.zeros((8, 8, 3)), np.ones((8, 8, 3)))[0].max().item()
    1.0
    """

    function: Callable[..., Any]
    per: str
    _may_move = False

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        per: Literal["image", "sample", "batch"] = "image",
        layout: str | None = None,
        inputs: Inputs = None,
        seed: Seed = None,
    ) -> None:
        if not callable(function):
            raise TypeError(f"Lambda takes a function or another callable, but got {function!r}.")
        if per not in ("image", "sample", "batch"):
            raise ValueError(f'per must be "image", "sample" or "batch", but got {per!r}.')
        try:
            self._takes_rng = "rng" in inspect.signature(function).parameters
        except ValueError:  # a built-in without a signature
            self._takes_rng = False
        self._set_up(layout, inputs, function=function, per=per, seed=seed)

    def make_params(self, size: tuple[int, ...], rng: "np.random.Generator") -> Any:
        return (rng, rng.bit_generator.state) if self._takes_rng else None

    def transform(self, value: Any, role: str, params: Any) -> Any:
        if role != "image":
            return value
        if params is None:
            result = self.function(value)
            if result is value and isinstance(value, np.ndarray) and ignores_arrays(self.function):
                raise TypeError(f"{type(self.function).__name__} got an array. {ARRAY_IGNORED}")
            return result
        rng, state = params
        rng.bit_generator.state = state
        return self.function(value, rng=rng)
