"""Images that are read a window at a time, such as those in files."""

import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from ..storage._pickles import reduced
from . import _lazy, _native, _pil
from ._pil import Window
from ._types import Host

UINT8 = np.dtype(np.uint8)
_FOR_AN_ARRAY = "For an array, call np.asarray on it."


class WindowReader(Protocol):
    def read(self, window: Window, /) -> Host:
        """The window's pixels. Unless they own their memory, they are only to be read."""


class LazyImage(NDArrayOperatorsMixin):
    """A lazy array of layout HWC, or HW. It keeps no pixels, so each use reads them anew.

    Operators read it whole, and give arrays.
    """

    __slots__ = ("_awaits_role", "_is_map", "_reader", "dtype", "shape")

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any], reader: WindowReader) -> None:
        self.shape, self.dtype, self._reader = shape, dtype, reader
        self._awaits_role = False  # whether `_for_role` may give another image
        self._is_map = False  # whether it is read as a mask, a depth or a flow

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Host]:
        return iter(self[...])

    def __getitem__(self, index: Any) -> Any:
        """As NumPy's. Ints and slices on H and W narrow what is read."""
        parts = list(index) if isinstance(index, tuple) else [index]
        window = [0, self.shape[0], 0, self.shape[1]]
        for axis, part in enumerate(parts[:2]):
            if (narrowed := _narrowed(part, self.shape[axis])) is None:
                break
            window[2 * axis], window[2 * axis + 1], parts[axis] = narrowed
        pixels = self._reader.read(tuple(window))
        pixels = pixels if pixels.flags.owndata else self._copied(pixels)
        picked = pixels[tuple(parts)]
        is_all = picked.shape == pixels.shape and picked.strides == pixels.strides
        return pixels if is_all and picked.base is pixels else picked

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Host:
        if copy is False:
            raise ValueError("A lazy image has no pixels in memory to share. Pass copy=None.")
        return np.asarray(self[...], dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(out, LazyImage) for out in options.get("out", ())):
            raise TypeError(f"A lazy image cannot be changed in place. {_FOR_AN_ARRAY}")
        options = {name: _lazy.loaded(value) for name, value in options.items()}
        # A tensor would wrap the result, and turn a comparison's bools into uint8.
        arrays = [
            np.asarray(x)
            if hasattr(x, "__array_wrap__") and not isinstance(x, (np.ndarray, np.generic))
            else _lazy.loaded(x)
            for x in inputs
        ]
        return getattr(ufunc, method)(*arrays, **options)

    if not TYPE_CHECKING:  # which would then allow any name

        def __getattr__(self, name: str) -> NoReturn:
            advice = f" {_FOR_AN_ARRAY}" * hasattr(np.ndarray, name)
            raise AttributeError(f"A lazy image has no attribute {name!r}.{advice}")

    def __repr__(self) -> str:
        return f"<lazy image of shape {self.shape} and dtype {self.dtype}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("LazyImage", {"pixels": self[...]})

    def _restore(self, pixels: Host) -> None:
        LazyImage.__init__(self, pixels.shape, pixels.dtype, InMemory(pixels))

    def _copied(self, pixels: Host) -> Host:
        return pixels.copy()

    def _for_role(self, is_image: bool | None) -> "LazyImage":
        """A palette file, for one, is its colours as an image and its indices as a mask.

        None is for an input without a role beside the first image: a map if it has one channel.
        """
        return self

    def _checked(self) -> "LazyImage":
        """The same image, once it is known that reading it will find no damage."""
        return self

    def _shared(self) -> "LazyImage":
        """The same image for several uses in a row, which may keep what is costly to read."""
        return self


def _narrowed(index: object, length: int) -> tuple[int, int, object] | None:
    """The start and the stop of what an int or a slice picks, and the index into just that."""
    if isinstance(index, slice):
        picked = range(length)[index]
        first, last = sorted((picked[0], picked[-1])) if picked else (0, -1)
        return first, last + 1, slice(None, None, picked.step)
    if not isinstance(index, (int, np.integer)) or isinstance(index, bool):
        return None
    if not -length <= (place := operator.index(index)) < length:
        raise IndexError(f"index {place} is out of bounds for an axis with size {length}")
    return place % length, place % length + 1, 0


class InMemory:
    def __init__(self, pixels: Host) -> None:
        self._pixels = pixels

    def read(self, window: Window) -> Host:
        top, bottom, left, right = window
        return self._pixels[top:bottom, left:right]


def is_read_natively(value: object) -> bool:
    """Whether C++ reads its windows, without the GIL and on the thread that transforms them."""
    kernels = _native.kernels
    return kernels is not None and type(getattr(value, "_reader", None)) is kernels.NativeReader


def form_of(image: LazyImage) -> tuple[str, tuple[int, ...]]:
    """As `_lazy.form_of`, which would take a tenth of the time that a photo holds the GIL."""
    if image.dtype is UINT8 and image.shape[-1] == 3 and not image._awaits_role:
        return "RGB", image.shape
    tag, shape = _lazy.form_of(image)
    return f"{tag} {image._awaits_role} {image._is_map}", shape


def read_window(image: Any, window: Window) -> Host:
    """Of a lazy image or a loaded PIL image, only to be read."""
    return image._reader.read(window) if isinstance(image, LazyImage) else _pil.read(image, window)
