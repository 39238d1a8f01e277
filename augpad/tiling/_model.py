"""Calls the model on a batch of tiles, checks what it returns, and averages over flips."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ..core._layout import spelled
from ..engine._functions import flip
from ..executors._execute import tensors
from ..support._arrays import (
    Array,
    DType,
    constant,
    dtype_name,
    flipped,
    host_dtype,
    is_array,
    is_tensor,
    namespace,
)
from ..support._imports import imported


class Prediction(NamedTuple):
    """What the model makes of one tile."""

    letters: str
    shape: tuple[int, ...]
    factors: Mapping[str, int]  # by spatial axis, how many of its pixels match one of the tile's
    dtype: DType
    mean_dtype: np.dtype[np.floating]  # in which predictions are averaged


def _is_on_device(tiles: Array) -> bool:
    return is_tensor(tiles) and not tiles.is_cpu


class Model:
    """Its results are NumPy arrays, unless the tiles are tensors on another device than the CPU."""

    def __init__(
        self, function: Callable[[Array], Array], letters: str, sizes: Mapping[str, int], flips: str
    ) -> None:
        self._function, self._letters, self._sizes, self._flips = function, letters, sizes, flips
        self.prediction: Prediction | None = None  # known after the first call

    def __call__(self, tiles: Array) -> Array:
        """The result may be the model's own memory, which its next call overwrites."""
        return self._mean_over(self._flips, tiles)

    def _mean_over(self, flips: str, tiles: Array) -> Array:
        """In halves, so that equal predictions give just their value."""
        if not flips:
            return self._call(tiles)
        axis, rest = flips[0], flips[1:]
        mirrored = flip(tiles, 1 + self._letters.index(axis))  # first, as a model may work in place
        mean = self._halved(self._mean_over(rest, tiles))
        assert self.prediction
        place = 1 + self.prediction.letters.index(axis)
        with np.errstate(invalid="ignore"):
            mean += flipped(self._halved(self._mean_over(rest, mirrored)), place)
        return mean

    def _halved(self, predictions: Array) -> Array:
        assert self.prediction
        xp = namespace(predictions)
        return xp.astype(predictions, getattr(xp, self.prediction.mean_dtype.name), copy=False) / 2

    def _call(self, tiles: Array) -> Array:
        try:
            result = self._function(tiles)
        except Exception as error:
            error.add_note(self._note(tiles))
            raise
        if not is_array(result):
            raise TypeError(
                f"The model returned a {type(result).__name__}, but predict_tiled needs one array "
                'or tensor. Pick it in a function, such as lambda tiles: model(tiles)["out"].'
            )
        shape = tuple(result.shape)
        self.prediction = self.prediction or self._read(result, tiles)
        if shape != (expected := (tiles.shape[0], *self.prediction.shape)):
            raise ValueError(
                f"The model returned shape {shape} for tiles of shape {tuple(tiles.shape)}, but "
                f"expected {expected}, as for the other tiles. It must take any number of them."
            )
        if _is_on_device(tiles):
            result = result if is_tensor(result) else constant(np.asarray(result), tiles)
            return tensors().as_plain(result).to(tiles.device)
        if is_tensor(result):
            result = tensors().as_plain(result)
            is_known = result.dtype in tensors().NUMPY_DTYPES
            return (result if is_known else result.float()).numpy(force=True)
        return np.asarray(result)

    def _note(self, tiles: Array) -> str:
        kind = "a tensor" if is_tensor(tiles) else "an array"
        note = (
            f"predict_tiled gave the model {kind} of {dtype_name(tiles.dtype)}, with shape "
            f"{tuple(tiles.shape)} and layout N{self._letters}."
        )
        torch = imported("torch")
        if torch and isinstance(self._function, torch.nn.Module) and not is_tensor(tiles):
            note += " For a torch model, pass a tensor, or a function that converts the tiles."
        return note

    def _read(self, result: Array, tiles: Array) -> Prediction:
        shape, dtype = tuple(result.shape), host_dtype(result.dtype)
        if dtype.kind not in "biuf" and not dtype.name.startswith(("bfloat", "float8")):
            raise TypeError(f"The model returned {dtype}, but only real numbers can be averaged.")
        is_double = dtype.itemsize > (4 if dtype.kind == "f" else 2)
        is_double &= not getattr(tiles, "is_mps", False)  # which has no float64
        mean_dtype = np.dtype("f8") if is_double else np.dtype("f4")
        for letters in self._readings(is_tensor(result)):
            lengths = dict(zip(letters, shape[1:], strict=False))
            if len(shape) != 1 + len(letters) or shape[0] != tiles.shape[0]:
                continue
            if all(lengths[a] and lengths[a] % size == 0 for a, size in self._sizes.items()):
                factors = {axis: lengths[axis] // size for axis, size in self._sizes.items()}
                if len(set(factors.values())) > 1 and self._has_moved_channels(letters, shape):
                    break
                return Prediction(letters, shape[1:], factors, result.dtype, mean_dtype)
        raise ValueError(
            f"The model returned shape {shape} for tiles of shape {tuple(tiles.shape)}, with "
            f"layout N{self._letters}. Expected that layout, with {tiles.shape[0]} results, any "
            f"channels, and the size {spelled(self._sizes)} or a whole multiple of it. "
            "Transpose, pad or resize its output in a function, or choose a size that it keeps."
        )

    def _has_moved_channels(self, letters: str, shape: tuple[int, ...]) -> bool:
        """Whether it is likelier a result with C at the other end than an uneven enlargement."""
        rest = letters.replace("C", "")
        other = dict(zip("C" + rest if letters[-1] == "C" else rest + "C", shape[1:], strict=False))
        return "C" in letters and len({other[a] / size for a, size in self._sizes.items()}) == 1

    def _readings(self, is_torch: bool) -> list[str]:
        """The layouts that a result may have, likeliest first. It may gain or lose the axis C."""
        letters = self._letters
        if "C" in letters:
            return [letters, letters.replace("C", "")]
        frames = "T" * letters.startswith("T")
        first = frames + "C" + letters.removeprefix(frames)
        return [letters, first, letters + "C"] if is_torch else [letters, letters + "C", first]
