"""Reads CIFAR-10 or CIFAR-100 from either official layout, binary or Python."""

import pickle
from pathlib import Path

import numpy as np

MEAN, STD = (0.4914, 0.4822, 0.4465), (0.2470, 0.2435, 0.2616)
PIXELS = 3 * 32 * 32


def read(folder: Path, train: bool = True, classes: int = 10) -> tuple[np.ndarray, np.ndarray]:
    """Return NHWC uint8 images, in planar memory as torchvision keeps them, and int64 labels."""
    if classes == 100:
        names, count = ["train" if train else "test"], 50_000 if train else 10_000
    else:
        names, count = [f"data_batch_{i}" for i in range(1, 6)] if train else ["test_batch"], 10_000
    parts = [_read_file(_find(folder, name, classes), classes, count) for name in names]
    pixels, labels = (np.concatenate(column) for column in zip(*parts, strict=True))
    return pixels.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), labels.astype(np.int64)


def _find(folder: Path, name: str, classes: int) -> Path:
    for pattern in (
        f"{name}.bin",
        name,
        f"cifar-{classes}-*/{name}.bin",
        f"cifar-{classes}-*/{name}",
    ):
        for path in sorted(folder.glob(pattern)):
            if path.is_file():
                return path
    raise SystemExit(f"{folder} has no {name} or {name}.bin. Unpack CIFAR-{classes} there.")


def _read_file(path: Path, classes: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    try:
        if path.suffix == ".bin":
            label_bytes = 1 if classes == 10 else 2  # CIFAR-100 has a coarse label first
            records = np.fromfile(path, np.uint8).reshape(count, label_bytes + PIXELS)
            return records[:, label_bytes:], records[:, label_bytes - 1]
        batch = pickle.loads(path.read_bytes(), encoding="latin1")
        labels = np.reshape(batch["labels" if classes == 10 else "fine_labels"], count)
        return batch["data"].reshape(count, PIXELS), labels
    except (ValueError, EOFError, KeyError, pickle.UnpicklingError) as error:
        raise SystemExit(
            f"{path} is truncated, or is not CIFAR-{classes} ({error}). Download it again."
        ) from None


def download(folder: Path, classes: int = 10) -> Path:
    from torchvision import datasets

    try:
        (datasets.CIFAR10 if classes == 10 else datasets.CIFAR100)(folder, download=True)
    except (OSError, RuntimeError) as error:
        raise SystemExit(
            f"Could not download CIFAR-{classes} ({error}). Fetch it from "
            "https://www.cs.toronto.edu/~kriz/cifar.html, unpack it, and pass the folder as --data."
        ) from None
    return folder
