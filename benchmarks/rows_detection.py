"""Detection: torchvision's presets on decoded photos, and YOLO's recipe from files.

The rows for YOLO's recipe have Ultralytics beside them only if you have installed it.
"""

import functools
import importlib.util
import os
import runpy
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from images import photo_paths, photos
from PIL import Image
from rows_loader import scratch_folder
from timing import Row, each
from torchvision import tv_tensors
from torchvision.transforms import v2

import augpad

OBJECTS, VERTICES = 7, 26  # in a photo and in an outline, as COCO has on average
PHOTOS, BATCH_SIZE = 128, 16
MEAN_COLOUR = 123, 117, 104


def recipes() -> dict[str, Any]:
    """Not at import, as the released commit imports this module too, and lacks their steps."""
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / "detection_recipes.py"))


def outlines(seed: int) -> np.ndarray:
    """Star-shaped objects, in fractions of a photo's size."""
    rng, angles = np.random.default_rng(seed), np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
    radii = rng.uniform(0.03, 0.25, (OBJECTS, 1, 2))
    rays = rng.uniform(0.7, 1, (OBJECTS, VERTICES, 1)) * np.stack(
        [np.cos(angles), np.sin(angles)], 1
    )
    return rng.uniform(radii, 1 - radii) + rays * radii


def fixed_size_crop(sample: dict[str, Any]) -> dict[str, Any]:
    """The preset "lsj" crops, and then pads at the bottom and the right."""
    height, width = (min(length, 1024) for length in v2.query_size([sample["image"]]))
    pad = v2.Pad([0, 0, 1024 - width, 1024 - height], fill=MEAN_COLOUR)
    return pad(v2.RandomCrop((height, width))(sample))


THEIR_PRESETS = {
    "hflip": [],
    "lsj": [v2.ScaleJitter((1024, 1024)), fixed_size_crop],
    "multiscale": [v2.RandomShortestSize(list(range(480, 801, 32)), max_size=1333)],
    "ssd": [
        v2.RandomPhotometricDistort(),
        v2.RandomZoomOut(fill=MEAN_COLOUR),
        v2.RandomIoUCrop(),
    ],
    "ssdlite": [v2.RandomIoUCrop()],
}


def is_detection_sample(sample: dict[str, Any]) -> bool:
    is_unit = sample["image"].dtype == torch.float32 and 0 < sample["image"].max() <= 1.001
    return is_unit and len(sample["bboxes"]) == len(sample["labels"]) <= OBJECTS


def seeded(function: Callable[[], object]) -> Callable[[], object]:
    """The sizes that are drawn differ so much that each round must draw the same."""
    return lambda: (torch.manual_seed(0), function())[1]


def presets() -> Iterator[Row]:
    samples = []
    for seed, photo in enumerate(photos()[::4]):
        vertices = outlines(seed) * photo.shape[1::-1]
        boxes = np.hstack([vertices.min(1), vertices.max(1)]).astype(np.float32)
        samples.append({"image": photo, "bboxes": boxes, "labels": np.arange(OBJECTS)})

    def typed(sample: dict[str, Any], convert: Callable[[np.ndarray], Any]) -> dict[str, Any]:
        size = sample["image"].shape[:2]
        boxes = tv_tensors.BoundingBoxes(sample["bboxes"], format="XYXY", canvas_size=size)
        return {"image": convert(sample["image"]), "bboxes": boxes, "labels": torch.arange(OBJECTS)}

    kinds = {"PIL images": Image.fromarray, "tensors": v2.functional.to_image}
    last = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.SanitizeBoundingBoxes()]
    for name, steps in THEIR_PRESETS.items():
        theirs = v2.Compose([*steps, v2.RandomHorizontalFlip(), *last, v2.ToPureTensor()])
        peers = {
            f"torchvision on {kind}": seeded(each(theirs, [typed(x, convert) for x in samples]))
            for kind, convert in kinds.items()
        }
        ours = seeded(each(recipes()["preset"](name), samples))
        shared = {"check": is_detection_sample, "items": len(samples)}
        yield Row("S6", f'The preset "{name}"', ours, peers, dict.fromkeys(peers, 4), **shared)


@functools.cache
def yolo_folder(has_polygons: bool) -> Path:
    root = scratch_folder()
    for kind in "images", "labels":
        (root / kind / "train").mkdir(parents=True)
    for seed, path in enumerate(photo_paths()[:PHOTOS]):
        shutil.copyfile(path, root / "images" / "train" / f"{seed}.jpg")
        low, high = outlines(seed).min(1), outlines(seed).max(1)
        boxes = np.hstack([(low + high) / 2, high - low])
        rows = outlines(seed).reshape(OBJECTS, -1) if has_polygons else boxes
        table = np.column_stack([np.arange(OBJECTS), rows])
        np.savetxt(root / "labels" / "train" / f"{seed}.txt", table, "%g")
    return root


def ultralytics_epoch(has_polygons: bool, **settings: object) -> Callable[[], object]:
    os.environ["YOLO_OFFLINE"], os.environ["YOLO_VERBOSE"] = "1", "false"
    os.environ.setdefault("OMP_NUM_THREADS", str(augpad.get_num_threads()))  # or it sets 1
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_yolo_dataset

    task = "segment" if has_polygons else "detect"
    options = get_cfg(overrides={"task": task, "imgsz": 640, "augmentations": [], **settings})
    facts = {"names": {n: str(n) for n in range(OBJECTS)}, "nc": OBJECTS, "channels": 3}
    folder = yolo_folder(has_polygons) / "images" / "train"
    data = build_yolo_dataset(options, str(folder), BATCH_SIZE, facts)
    # It keeps the latest 8 batches of decoded photos. Here that would be all of them, so it keeps
    # one batch, and decodes about one photo for each sample as it does on a real data set.
    data.max_buffer_length = BATCH_SIZE
    loader = torch.utils.data.DataLoader(data, BATCH_SIZE, True, collate_fn=data.collate_fn)
    return lambda: [batch["img"].shape for batch in loader][-1]


def yolo_row(work: str, has_polygons: bool, mix_up: float = 0, copy_paste: float = 0) -> Row:
    stride = 4 if has_polygons else None
    recipe = recipes()["yolo"](mix_up=mix_up, copy_paste=copy_paste, mask_stride=stride)
    data = augpad.YoloFolder(yolo_folder(has_polygons))
    loader = augpad.Loader(data, batch_size=BATCH_SIZE, transform=recipe, prefetch=0)
    peers = {}
    if importlib.util.find_spec("ultralytics"):
        mixing = {"mixup": mix_up, "copy_paste": copy_paste, "copy_paste_mode": "mixup"}
        peers["Ultralytics"] = ultralytics_epoch(has_polygons, **mixing)
    return Row(
        "S7",
        f"YOLO's recipe at 640, from files: {work}",
        lambda: [batch["image"].shape for batch in loader][-1],
        peers,
        dict.fromkeys(peers, 5),
        check=lambda shape: shape == (BATCH_SIZE, 3, 640, 640),
        items=PHOTOS,
    )


def yolo() -> Iterator[Row]:
    yield yolo_row("boxes", False)
    yield yolo_row("polygons, to masks of stride 4", True)
    yield yolo_row("the same, with `MixUp` for 15% and `CopyPaste` for 30%", True, 0.15, 0.3)


GROUPS = {"S6": presets, "S7": yolo}
