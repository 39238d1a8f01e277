"""Writes small data sets in the folders that the manual's programs read."""

import json
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image, ImageDraw

PHOTOS = Path(__file__).parents[1] / "docs" / "images"
CLASSES = "cat", "coffee"
TRIANGLE = [60, 40, 220, 60, 120, 180]
COUNT = 8


def save(picture, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)


def write_all(root):
    images, annotations = [], []
    for number in range(COUNT):
        label = number % len(CLASSES)
        photo = Image.open(PHOTOS / f"{CLASSES[label]}.jpg").resize((300, 200 + 20 * number))
        mask = Image.new("L", photo.size)
        ImageDraw.Draw(mask).polygon(TRIANGLE, fill=label + 1, outline=255)
        classes = [f"photos/{split}/{CLASSES[label]}" for split in ("train", "val")]
        for folder in *classes, "coco/train", "voc/images":
            save(photo, root / folder / f"{number}.jpg")
        save(mask, root / "voc" / "masks" / f"{number}.png")
        size = {"width": photo.width, "height": photo.height}
        images.append({"id": number, "file_name": f"{number}.jpg", **size})
        ids = {"id": number, "image_id": number, "category_id": label}
        annotations.append({**ids, "segmentation": [TRIANGLE]})
    categories = [{"id": label, "name": name} for label, name in enumerate(CLASSES)]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    (root / "coco" / "train.json").write_text(json.dumps(coco))

    organ = np.pad(np.ones((10, 20, 20), np.uint8), 20)
    for folder, voxels in ("imagesTr", organ * np.int16(400)), ("labelsTr", organ):
        (root / "scans" / folder).mkdir(parents=True)
        for name in "first", "second":
            scan = nibabel.Nifti1Image(voxels, np.diag([2, 1, 1, 1]))
            nibabel.save(scan, root / "scans" / folder / f"{name}.nii.gz")
