"""Calls the model on a batch of tiles, checks what it returns, and joins its results over flips."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..arrays._arrays import backend_of, constant, flipped, is_array, namespace, to_host
from ..arrays._types import Array, DType, along, dtype_name, host_dtype
from ..batch._layout import spelled
from ..ops._flow import AXES
from ..padding._functions import flip
from ..support._imports import imported


class Prediction(NamedTuple):
    """What the model makes of one tile."""

    letters: str
    shape: tuple[int, ...]
    factors: Mapping[str, int]  # by spatial axis, how many of its pixels match one of the tile's
    dtype: DType
    role: str  # "image" for values that can be averaged, "mask" for classes, or "flow"
    working_dtype: np.dtype[Any]  # in which predictions are joined


def _is_on_device(tiles: Array) -> bool:
    return backend_of(tiles).is_accelerated(tiles)


def _check_mode(model: object) -> None:
    """Refuse a torch model whose predictions would be noisy, or rest on the batch's other tiles."""
    torch = imported("torch")
    if not (torch and isinstance(model, torch.nn.Module) and model.training):
        return
    for layer in model.modules():
        is_dropout = isinstance(layer, torch.nn.modules.dropout._DropoutNd) and layer.p
        drops = is_dropout or getattr(layer, "drop_prob", 0)  # which is timm's name for it
        if layer.training and (drops or getattr(layer, "track_running_stats", False)):
            raise ValueError(
                f"The model is in training mode, which changes what its {type(layer).__name__} "
                "does. To predict, call model.eval() first. To keep that mode, as for Monte Carlo "
                "dropout, pass lambda tiles: model(tiles)."
            )


def _role_of(declared: str | None, dtype: np.dtype[Any], channels: int) -> str:
    """Integers and bools are taken for classes, unless they have the form of a colour picture."""
    if declared == "flow" and (dtype.kind != "f" or channels not in (2, 3)):
        raise ValueError(
            f'role="flow" needs floats with the channels u, v and perhaps w, but the model '
            f"returned {dtype} with {channels} channel(s). For other values, leave role out."
        )
    is_picture = dtype.itemsize <= 2 and dtype.kind != "b" and channels >= 3
    return declared or ("image" if dtype.kind == "f" or is_picture else "mask")


def _working_dtype(role: str, dtype: np.dtype[Any], tiles: Array) -> np.dtype[Any]:
    if role == "mask":
        return dtype.newbyteorder("=")
    is_double = dtype.itemsize > (4 if dtype.kind == "f" else 2)
    return np.dtype("f8" if is_double and not backend_of(tiles).lacks_float64(tiles) else "f4")


def _mean(views: Iterator[Array], flips: int) -> Array:
    """Of the next `2**flips` views. It is taken in halves, so equal views give just their value."""
    if not flips:
        return next(views)
    mean, other = _mean(views, flips - 1), _mean(views, flips - 1)
    with np.errstate(invalid="ignore"):
        return mean / 2 + other / 2


def _most_frequent(views: list[Array]) -> Array:
    """Each pixel's class by a vote. In a tie the earlier view wins, and the first is unflipped."""
    xp = namespace(views[0])
    votes = [sum([xp.astype(view == other, xp.uint8) for other in views]) for view in views]
    winner, most = views[0], votes[0]
    for view, count in zip(views[1:], votes[1:], strict=True):
        winner, most = xp.where(count > most, view, winner), xp.maximum(count, most)
    return winner


class Model:
    """Its results are NumPy arrays, unless the tiles are tensors on another device than the CPU."""

    def __init__(
        self,
        function: Callable[[Array], Array],
        letters: str,
        sizes: Mapping[str, int],
        flips: str,
        role: str | None,
    ) -> None:
        _check_mode(function)
        self._role = role
        self._function, self._letters, self._sizes, self._flips = function, letters, sizes, flips
        self.prediction: Prediction | None = None  # known after the first call

    def __call__(self, tiles: Array) -> Array:
        """The result may be the model's own memory, which its next call overwrites."""
        if not self._flips:
            return self._call(tiles)
        views = self._views(self._flips, tiles)
        views = itertools.chain([next(views)], views)
        assert self.prediction
        if self.prediction.role == "mask":
            return _most_frequent(list(views))
        return _mean(views, len(self._flips))

    def _views(self, flips: str, tiles: Array) -> Iterator[Array]:
        """A new array of predictions for each combination of flips, flipped back."""
        if not flips:
            result = self._call(tiles)
            assert self.prediction
            xp, name = namespace(result), self.prediction.working_dtype.name
            yield xp.astype(result, getattr(xp, name), copy=True)
            return
        axis, rest = flips[0], flips[1:]
        mirrored = flip(tiles, 1 + self._letters.index(axis))  # first, as a model may work in place
        yield from self._views(rest, tiles)
        assert self.prediction
        letters = self.prediction.letters
        for view in self._views(rest, mirrored):
            if self.prediction.role == "flow":
                component = AXES.index(axis)
                view[along(1 + letters.index("C"), component, component + 1)] *= -1
            yield flipped(view, 1 + letters.index(axis))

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
        result = backend_of(result).plain(result)
        if not _is_on_device(tiles):
            return to_host(result)
        is_alike = backend_of(result) is backend_of(tiles)
        return result.to(tiles.device) if is_alike else constant(to_host(result), tiles)

    def _note(self, tiles: Array) -> str:
        kind = backend_of(tiles).noun
        note = (
            f"predict_tiled gave the model {kind} of {dtype_name(tiles.dtype)}, with shape "
            f"{tuple(tiles.shape)} and layout N{self._letters}."
        )
        torch = imported("torch")
        is_module = torch and isinstance(self._function, torch.nn.Module)
        if is_module and not backend_of(tiles).channels_first:
            note += " For a torch model, pass a tensor, or a function that converts the tiles."
        return note

    def _read(self, result: Array, tiles: Array) -> Prediction:
        shape, dtype = tuple(result.shape), host_dtype(result.dtype)
        if dtype.kind not in "biuf" and not dtype.name.startswith(("bfloat", "float8")):
            raise TypeError(f"The model returned {dtype}, but only real numbers can be averaged.")
        for letters in self._readings(backend_of(result).channels_first):
            lengths = dict(zip(letters, shape[1:], strict=False))
            if len(shape) != 1 + len(letters) or shape[0] != tiles.shape[0]:
                continue
            if all(lengths[a] and lengths[a] % size == 0 for a, size in self._sizes.items()):
                factors = {axis: lengths[axis] // size for axis, size in self._sizes.items()}
                if len(set(factors.values())) > 1 and self._has_moved_channels(letters, shape):
                    break
                role = _role_of(self._role, dtype, lengths.get("C", 1))
                working = _working_dtype(role, dtype, tiles)
                return Prediction(letters, shape[1:], factors, result.dtype, role, working)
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

    def _readings(self, channels_first: bool) -> list[str]:
        """The layouts that a result may have, likeliest first. It may gain or lose the axis C."""
        letters = self._letters
        if "C" in letters:
            return [letters, letters.replace("C", "")]
        frames = "T" * letters.startswith("T")
        first = frames + "C" + letters.removeprefix(frames)
        return (
            [letters, first, letters + "C"] if channels_first else [letters, letters + "C", first]
        )
