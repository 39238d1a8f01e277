"""The real images in ../shared/data; without that folder, noise and Matplotlib's one photo."""

import functools
import runpy
from pathlib import Path

import numpy as np
from matplotlib import cbook
from PIL import Image

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
ARE_REAL = DATA.is_dir()
RNG = np.random.default_rng(0)


def noise(*shape: int, dtype: str = "u1") -> np.ndarray:
    return RNG.integers(1, 256, shape, "u1").astype(dtype)


@functools.cache
def cifar() -> tuple[np.ndarray, np.ndarray]:
    """The 50,000 training images, NHWC over planar memory as torchvision has them, and labels."""
    if ARE_REAL:
        read_sheet = runpy.run_path(str(DATA / "unpack_cifar10.py"))["read_sheet"]
        rows = np.concatenate([read_sheet(f"data_batch_{n}") for n in range(1, 6)])
        digits = "".join((DATA / "cifar10" / "labels.txt").read_text().split()[:5])
        labels = np.array(list(digits), np.int64)
    else:
        rows, labels = noise(50_000, 3072), RNG.integers(10, size=50_000)
    return rows.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), labels


def cifar_batch(count: int) -> np.ndarray:
    """The first images, in packed memory."""
    return np.ascontiguousarray(cifar()[0][:count])


def cifar_floats(*shape: int) -> np.ndarray:
    """Their pixels as float32, in any shape."""
    return np.resize(cifar_batch(5000), shape).astype("f4")


def photo_paths() -> list[Path]:
    """The 252 ImageNet photos."""
    if not ARE_REAL:
        return [Path(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))] * 252
    return sorted((DATA / "imagenet").glob("*/*.JPEG"))


@functools.cache
def photos() -> list[np.ndarray]:
    """Those photos as HWC RGB arrays."""
    return [np.array(Image.open(path).convert("RGB")) for path in photo_paths()]


def photo(height: int, width: int, index: int = 0) -> np.ndarray:
    """One of them, resized."""
    return np.array(Image.open(photo_paths()[index]).convert("RGB").resize((width, height)))
