"""Times and weighs the listing of large folders, beside torchvision's."""

import argparse
import itertools
import os
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

from timing import Table, duration
from torchvision import datasets
from tqdm import trange

import augpad

CLASSES = 1000


def grow(root: Path, start: int, stop: int) -> None:
    """Give each class the files numbered from `start` to `stop`, as links to one empty file."""
    for label in trange(CLASSES, desc="linking", leave=False, disable=None):
        folder = root / f"n{label:08}"
        folder.mkdir(exist_ok=True)
        (folder / "model").touch()
        for number in range(start, stop):
            os.link(folder / "model", folder / f"n{label:08}_{number}.JPEG")


def seconds(make: Callable[[Path], object], root: Path) -> float:
    started = time.process_time()
    make(root)
    return time.process_time() - started


def peak_bytes(make: Callable[[Path], object], root: Path) -> int:
    tracemalloc.start()
    make(root)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=int, default=[128_000, 1_280_000])
    args = parser.parse_args()
    counts = [0, *sorted(files // CLASSES for files in args.files)]
    table = Table("Files", "augpad", "torchvision", "Peak memory", "torchvision's")
    makers = augpad.ImageFolder, datasets.ImageFolder
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for start, stop in itertools.pairwise(counts):
            grow(root, start, stop)
            rounds = [[seconds(make, root) for make in makers] for _ in range(2)]
            times = [duration(min(column)) for column in zip(*rounds, strict=True)]
            peaks = [f"{peak_bytes(make, root) / 1e6:.0f} MB" for make in makers]
            table.add(f"{stop * CLASSES:,}", *times, *peaks)


if __name__ == "__main__":
    main()
