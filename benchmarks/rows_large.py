"""Row 25: a window of a large array on disk, and tiled prediction."""

import atexit
import functools
import itertools
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import torch
import zarr
from images import photo
from monai.inferers import sliding_window_inference
from timing import Row, each

import augpad

SIDE, WINDOW, CHUNKS = 8192, 256, (256, 256, 3)


def stores() -> dict[str, object]:
    """A mosaic of photos, in compressed chunks."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    band = np.concatenate([photo(512, 512, i) for i in range(SIDE // 512)], axis=1)
    options = {"shape": (SIDE, SIDE, 3), "chunks": CHUNKS, "dtype": "u1"}
    arrays = {
        "zarr": zarr.create_array(folder / "scene.zarr", **options),
        "h5py": h5py.File(folder / "scene.h5", "w").create_dataset(
            "x", **options, compression="lzf"
        ),
    }
    for array, top in itertools.product(arrays.values(), range(0, SIDE, 512)):
        array[top : top + 512] = band
    return arrays


def windows(name: str, array) -> Iterator[Row]:
    """All contenders read the same windows: those that the transform draws for these keys."""
    transform, keys = augpad.RandomCrop(WINDOW), range(32)
    plans = [transform.sample(array, key=key) for key in keys]
    corners = [tuple(int(-plan.matrix[axis, 2]) for axis in (1, 0)) for plan in plans]

    def sliced(corner):
        return array[corner[0] : corner[0] + WINDOW, corner[1] : corner[1] + WINDOW]

    expected = sliced(corners[-1])
    for work, ours in {
        "`crop`": each(lambda corner: augpad.crop(array, corner, WINDOW), corners),
        "`RandomCrop`": each(lambda key: transform(array, key=key), keys),
    }.items():
        yield Row(
            "25",
            f"{work}, {WINDOW}x{WINDOW} of {SIDE}x{SIDE}x3 in {name}",
            ours,
            {"a slice": each(sliced, corners)},
            within={"a slice": 1.5},
            check=lambda result: np.array_equal(result, expected),
            items=len(keys),
        )


def tiles(shape: tuple[int, ...], size: int, blend: str) -> Row:
    image, sizes = torch.rand(1, *shape), (size,) * (len(shape) - 1)
    model, mode = torch.nn.Identity(), {"mean": "constant"}.get(blend, blend)
    layout = "NC" + "DHW"[-len(sizes) :]
    return Row(
        "25",
        f"`predict_tiled`, identity, {'x'.join(map(str, shape))} in tiles of {size}, {blend}",
        functools.partial(augpad.predict_tiled, model, image, size, blend=blend, layout=layout),
        {"MONAI": functools.partial(sliding_window_inference, image, sizes, 8, model, mode=mode)},
        beats={"MONAI": 2},
        check=lambda result: torch.allclose(result, image, atol=1e-5),
    )


def rows() -> Iterator[Row]:
    for name, array in stores().items():
        yield from windows(name, array)
    yield tiles((3, 2048, 2048), 256, "gaussian")
    yield tiles((3, 2048, 2048), 256, "mean")
    yield tiles((1, 1024, 1024), 128, "gaussian")
    yield tiles((1, 192, 256, 256), 96, "gaussian")


GROUPS = {"25": rows}
