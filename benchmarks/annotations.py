"""Times and weighs the opening of large annotation files, beside pycocotools. Needs Linux."""

import argparse
import contextlib
import io
import json
import multiprocessing
import os
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pycocotools.coco import COCO
from tqdm import trange

import augpad

PHOTOS, OBJECTS, VERTICES, CLASSES, SIZE = 118_000, 860_000, 26, 80, (640, 480)  # as in COCO
MODELS = 1000  # the photos and their objects repeat after so many, so that files can be links
opened: Any = None  # which a forked worker inherits


def write_models(root: Path) -> list[list[str]]:
    """Write each model's photo and label file, and return its objects as the ends of JSON dicts."""
    rng, models = np.random.default_rng(0), []
    for number, count in enumerate(np.diff(np.arange(MODELS + 1) * OBJECTS // PHOTOS)):
        labels, rings = rng.integers(CLASSES, size=count), rng.random((count, VERTICES, 2))
        Image.new("RGB", SIZE).save(root / f"{number}.jpg")
        rows = np.column_stack([labels, rings.reshape(count, -1)])
        np.savetxt(root / f"{number}.txt", rows, "%g")
        objects = [
            {
                "segmentation": [ring.round(2).ravel().tolist()],
                "bbox": np.hstack([ring.min(0), np.ptp(ring, 0)]).round(2).tolist(),
                "area": np.ptp(ring, 0).prod(),
                "iscrowd": 0,
                "category_id": int(label),
            }
            for label, ring in zip(labels, rings * SIZE, strict=True)
        ]
        models.append([json.dumps(each, separators=(",", ":"))[1:] for each in objects])
    return models


def write_files(root: Path, count: int) -> int:
    """Write the same photos in both formats, and return the number of their objects."""
    models, written = write_models(root), 0
    for kind in "images", "labels":
        (root / kind / "train").mkdir(parents=True)
    size = {"width": SIZE[0], "height": SIZE[1]}
    lists = {
        "images": [{"id": n, "file_name": f"{n}.jpg", **size} for n in range(count)],
        "categories": [{"id": label} for label in range(CLASSES)],
    }
    with (root / "coco.json").open("w") as file:
        file.write(json.dumps(lists)[:-1] + ',"annotations":[')
        for photo in trange(count, desc="writing", leave=False, disable=None):
            for kind, ending in ("images", "jpg"), ("labels", "txt"):
                os.link(
                    f"{root}/{photo % MODELS}.{ending}", f"{root}/{kind}/train/{photo}.{ending}"
                )
            for rest in models[photo % MODELS]:
                file.write(f'{"," * (written > 0)}{{"id":{written},"image_id":{photo},{rest}')
                written += 1
        file.write("]}")
    return written


class Pycocotools:
    def __init__(self, root: Path) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            self.coco = COCO(root / "coco.json")

    def __len__(self) -> int:
        return len(self.coco.imgs)

    def __getitem__(self, index: int) -> list[np.ndarray]:
        objects = self.coco.loadAnns(self.coco.getAnnIds(index))
        return [np.array(each["segmentation"]) for each in objects]


READERS: dict[str, Callable[[Path], Any]] = {
    "pycocotools": Pycocotools,
    "`CocoFolder`": lambda root: augpad.CocoFolder(root / "images/train", root / "coco.json"),
    "`YoloFolder`": augpad.YoloFolder,
}


def memory(file: str, entry: str) -> int:
    return 1024 * int(re.findall(rf"{entry}:\s*(\d+)", Path("/proc/self", file).read_text())[0])


def read_items() -> int:
    for index in range(0, len(opened), max(len(opened) // PHOTOS, 1)):
        opened[index]
    return memory("smaps_rollup", "Private_Dirty")


def measure(name: str, root: Path) -> tuple[float, int, int, int]:
    """The seconds, and the bytes at the peak, afterwards, and in a worker."""
    global opened
    before, started = memory("status", "VmRSS"), time.perf_counter()
    opened = READERS[name](root)
    seconds = time.perf_counter() - started
    peak, kept = (memory("status", entry) - before for entry in ("VmHWM", "VmRSS"))
    return seconds, peak, kept, in_a_process("fork", read_items)


def in_a_process(method: str, function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    from timing import Table, duration  # which brings torch, and the other processes need none

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="*", type=int, default=[PHOTOS, 10 * PHOTOS])
    args = parser.parse_args()
    columns = "Photos", "Objects", "Reader", "Time", "Peak memory", "Kept", "A worker's own"
    table = Table(*columns)
    for count in args.photos:
        with tempfile.TemporaryDirectory() as folder:
            objects = write_files(Path(folder), count)
            for name in READERS:
                if name != "pycocotools" or count < 3 * PHOTOS:  # it would fill the memory
                    seconds, *sizes = in_a_process("spawn", measure, name, Path(folder))
                    cells = [f"{size / 1e6:,.0f} MB" for size in sizes]
                    table.add(f"{count:,}", f"{objects:,}", name, duration(seconds), *cells)


if __name__ == "__main__":
    main()
