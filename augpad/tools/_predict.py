"""`predict_tiled`: its arguments, and the way of the tiles from the image to the result."""

import collections
import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, SupportsIndex

import numpy as np

from ..arrays import _lazy, _pil
from ..arrays._arrays import backend_of, constant, is_masked
from ..arrays._lazy import as_array
from ..arrays._types import Array, host_dtype
from ..batch._fields import Field, kind_of
from ..batch._layout import SPATIAL, Layout, check_layout, layout_of
from ..ops._gather import INDEX_MODES
from ..padding._out import check_memory
from ..steps._arguments import as_flag, as_floats, as_size, one_of
from ..support._arguments import as_int
from ..support._imports import imported
from ..support._progress import with_progress
from ._canvas import Band, Whole
from ._cutter import Cutter
from ._grid import Grid, GridTile, Line
from ._model import Model, Prediction


def predict_tiled(
    model: Callable[[Any], Any],
    image: Any,
    size: SupportsIndex | Iterable[SupportsIndex],
    *,
    overlap: float | Iterable[float] = 0.25,
    blend: Literal["gaussian", "mean"] = "gaussian",
    flips: str = "",
    role: Literal["image", "mask", "flow"] | None = None,
    batch_size: SupportsIndex = 8,
    padding_mode: str = "reflect",
    layout: str | None = None,
    out: Any = None,
    progress: bool = False,
) -> Any:
    """Run a model over an image or volume of any size, tile by tile, and blend the predictions.

    The result has the image's kind, device and layout, and the model's channels and dtype. Only
    averaged integers become floats. No gradients are kept.

    Args:
        model: Takes a batch of tiles in the image's kind, dtype and layout, with N first. It
            returns that layout with any channels, at the tiles' size or a whole multiple of it.
        image: An array, a tensor, a PIL image, or a lazy array such as zarr's, which is read a row
            of tiles at a time. For the last two the model gets NumPy arrays. It may be a batch.
        size: Of a tile: one length, or one for each spatial axis in the order D, H, W.
        overlap: The share of a tile that the next one covers too, from 0 to below 1. One number, or
            one for each spatial axis.
        blend: The weights in overlaps: `"gaussian"`, to favour a tile's centre, or `"mean"`.
        flips: Axes, such as `"HW"`. Predictions are averaged over all combinations of these flips.
        role: What the model returns. An `"image"`, such as scores, is averaged. So is `"flow"`,
            whose vectors follow the flips. A `"mask"` holds classes: a pixel takes that of the
            nearest tile, and flips vote. By default floats are an image, and so are 8- or 16-bit
            integers with three or more channels. Other integers and bools are a mask.
        batch_size: The most tiles in one call of the model.
        padding_mode: What surrounds an image that is smaller than a tile: `"reflect"`,
            `"symmetric"`, `"edge"`, `"wrap"`, or `"constant"` for zeros.
        layout: The image's axes, such as `"HWC"` or `"CDHW"`. By default they are read from the
            shape, as the transforms read them.
        out: Receives the result, and is returned: an array, tensor, memory map, or zarr or h5py
            array. Memory then follows a row of tiles, and not the image.
        progress: Whether to show a progress bar.

    >>> import numpy as np, augpad
    >>> augpad.predict_tiled(lambda tiles: tiles, np.arange(1.0, 8.0), 4, overlap=0.5)
    array([1., 2., 3., 4., 5., 6., 7.])
    >>> photo = np.zeros((300, 500, 3), np.float32)
    >>> augpad.predict_tiled(lambda tiles: tiles.repeat(2, 1).repeat(2, 2), photo, 128).shape
    (600, 1000, 3)
    """
    if not callable(model):
        raise TypeError(f"model must be callable, but got a {type(model).__name__}. It goes first.")
    if blend not in ("gaussian", "mean"):
        raise ValueError(f'blend must be "gaussian" or "mean", but got {blend!r}.')
    if role not in (None, "image", "mask", "flow"):
        raise ValueError(f'role must be "image", "mask", "flow" or None, but got {role!r}.')
    if (most := as_int(batch_size, "batch_size")) < 1:
        raise ValueError(f"batch_size must be at least 1, but got {batch_size}.")
    one_of(*INDEX_MODES).check(padding_mode, "padding_mode")
    shows_progress, sizes = as_flag(progress, "progress"), np.atleast_1d(as_size(size)).tolist()
    image = _as_image(image)
    letters = _letters_of(image, check_layout(layout), len(sizes))
    grid = _grid_over(image, letters, sizes, overlap)
    _check_flips(flips, "".join(grid.lines))
    if out is not None:
        _check_out(out, image)

    tile_sizes = {axis: line.size for axis, line in grid.lines.items()}
    predict = Model(model, letters.removeprefix("N"), tile_sizes, flips, role)
    cut = Cutter(image, letters, grid, padding_mode)
    torch = imported("torch")
    with torch.no_grad() if torch else contextlib.nullcontext():
        results = _predictions(lambda tiles: predict(cut(tiles)), grid, most, out is not None)
        if shows_progress:
            results = with_progress(results, "Predicting", "tile", grid.count, delay=0)
        rest = iter(results)
        first = next(rest)
        assert predict.prediction
        setting = grid, predict.prediction, blend, first[1]
        canvas = Whole(*setting) if out is None else Band(*setting, out, "N" in letters)
        for tile, values in itertools.chain([first], rest):
            canvas.add(tile, values)
        if isinstance(canvas, Band):
            canvas.finish()
            return out
    return _in_kind_of(
        image, canvas.means if "N" in letters else canvas.means[0], predict.prediction
    )


def _as_image(image: Any) -> Array:
    if _pil.is_pil(image):
        _pil.form_of(image)
        return _pil.read(image)
    if is_masked(image):
        raise TypeError("predict_tiled takes no masked arrays. Call .filled() first.")
    if _lazy.is_lazy(image):
        return image
    array = as_array(image)
    if not array.ndim or (kind_of(image) is None and array.dtype.kind not in "biuf"):
        raise TypeError(
            f"Got a {type(image).__name__} as the image, but expected an array, a tensor, a PIL "
            "image, or a lazy array such as zarr's."
        )
    return array


def _letters_of(image: Array, layout: str | None, lengths: int) -> str:
    """`lengths` is how many the tiles' size has."""
    rank = len(image.shape)
    if layout is None and rank in (1, lengths):
        layout = SPATIAL[-rank:]
    field = Field(image, kind_of(image) or "array", "image")
    letters = layout_of(field, Layout(layout))
    if "N" in letters[1:]:
        raise ValueError(f"Got layout={layout!r}, but predict_tiled needs N first. Move that axis.")
    if 0 in field.shape:
        raise ValueError(f"Got an empty {field}, so there is no tile to predict.")
    return letters


def _grid_over(image: Array, letters: str, sizes: list[int], overlap: Any) -> Grid:
    lengths = dict(zip(letters, map(int, image.shape), strict=True))
    axes = [axis for axis in SPATIAL if axis in letters]
    overlaps = list(as_floats(overlap, "overlap"))
    if not all(0 <= share < 1 for share in overlaps):
        raise ValueError(
            f"overlap is a share of a tile, so it must be in [0, 1), but got {overlap!r}. For an "
            "overlap in pixels, divide it by the tile's size."
        )
    for name, values in ("size", sizes), ("overlap", overlaps):
        if len(values) not in (1, len(axes)):
            raise ValueError(
                f"Got {name}={tuple(values)}, but the image of shape {tuple(image.shape)}, read as "
                f"{letters}, has the spatial axes {''.join(axes)}. Give one value or one for each, "
                "or pass layout."
            )
        values *= len(axes) // len(values)
    lines = map(Line.over, [lengths[axis] for axis in axes], sizes, overlaps)
    by_axis = dict(zip(axes, lines, strict=True))
    return Grid({axis: by_axis[axis] for axis in letters if axis in axes}, lengths.get("N", 1))


def _check_flips(flips: object, axes: str) -> None:
    if not isinstance(flips, str):
        raise TypeError(f'flips must be a string of axes, such as "{axes}", but got {flips!r}.')
    if len(set(flips) & set(axes)) < len(flips):
        raise ValueError(
            f"Got flips={flips!r}, but expected axes from {axes!r}, each once at most."
        )


def _check_out(out: Any, image: Array) -> None:
    is_in_memory = isinstance(out, np.ndarray) or backend_of(out).channels_first
    if not (is_in_memory or (_lazy.is_lazy(out) and hasattr(out, "__setitem__"))):
        raise TypeError(
            f"Got a {type(out).__name__} as out, but expected an array, a tensor, a memory map, or "
            "a zarr or h5py array, of the result's shape."
        )
    if out is image:
        raise ValueError("out is the image itself. Pass another array.")
    if is_in_memory:
        check_memory(out, image)


def _predictions(
    predict: Callable[[list[GridTile]], Array], grid: Grid, most: int, checks_first: bool
) -> Iterable[tuple[GridTile, Array]]:
    """Each tile with its prediction, which lasts until the next batch.

    With `checks_first`, a last batch that is shorter runs first, as a model may fail on it alone.
    """
    short = grid.count % most if checks_first and grid.count > most else 0
    held: Iterable[tuple[GridTile, Array]] = ()
    if short:
        last = list(collections.deque(grid, short))
        values = predict(last)
        held = zip(last, backend_of(values).copy(values), strict=True)
    tiles: Iterator[GridTile] = itertools.islice(grid, grid.count - short)
    while batch := list(itertools.islice(tiles, most)):
        yield from zip(batch, predict(batch), strict=True)
    yield from held


def _in_kind_of(image: Array, means: Array, prediction: Prediction) -> Array:
    dtype = host_dtype(prediction.dtype)
    if backend_of(image).channels_first:
        means = backend_of(image).from_host(means) if isinstance(means, np.ndarray) else means
        if dtype.kind == "f" and not isinstance(prediction.dtype, np.dtype):
            return means.to(prediction.dtype)
        return means.half() if dtype == np.float16 else means
    means = means.astype(np.float16) if dtype == np.float16 else means
    return (
        means if isinstance(image, np.ndarray) or _lazy.is_lazy(image) else constant(means, image)
    )
