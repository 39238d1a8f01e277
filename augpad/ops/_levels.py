"""Pixels as floats that keep their dtype's scale, for the portable forms of colours and filters."""

import numpy as np

from ..arrays._arrays import namespace
from ..arrays._types import Array, DType, dtype_name, host_dtype
from ..expr._symbols import Number
from ..expr._values import Values
from ._indexing import Indexing

# The dtypes that hold colours, and their value of white.
WHITES = {"uint8": 255, "uint16": 65535, "float16": 1, "bfloat16": 1, "float32": 1, "float64": 1}


def white_of(dtype: DType) -> int:
    return WHITES[dtype_name(dtype)]


def greatest_level(dtype: DType) -> int:
    """White, for any real dtype."""
    host = host_dtype(dtype)
    return int(np.iinfo(host).max) if host.kind in "iu" else 1


class Levels:
    """One array's pixels in the precision of the kernels: float32, unless they are float64."""

    def __init__(self, array: Array, letters: str, values: Values) -> None:
        self.xp = xp = namespace(array)
        self.letters, self.white = letters, white_of(array.dtype)
        self.is_integer = self.white > 1
        self.indexing = Indexing(array, values)
        self._dtype = array.dtype
        self.real = array.dtype if dtype_name(array.dtype) == "float64" else xp.float32
        self.pixels = xp.astype(array, self.real, copy=False)

    def parameter(self, number: Number) -> Array:
        """A plain number, or an array that broadcasts along the samples."""
        return self.indexing.per_sample(number, self.real)

    def axes(self, letters: str) -> tuple[int, ...]:
        return tuple([place for place, letter in enumerate(self.letters) if letter in letters])

    def clamped(self, pixels: Array, low: float = 0, high: float | None = None) -> Array:
        """As torch's `clamp`: a NaN stays, and a value at a bound keeps its whole gradient."""
        low, high = float(low), float(self.white if high is None else high)
        return self.xp.where(pixels < low, low, self.xp.where(pixels > high, high, pixels))

    def stored(self, pixels: Array) -> Array:
        """In new memory and the array's dtype. Integers are clamped and truncated."""
        with np.errstate(over="ignore"):
            return self.xp.astype(self.clamped(pixels) if self.is_integer else pixels, self._dtype)
