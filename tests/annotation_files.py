"""Writes small data sets in COCO's and YOLO's formats."""

import json
import shutil

import numpy as np
from PIL import Image

TRIANGLE = [10, 10, 40, 10, 40, 30]


def write_photo(path, size=(80, 60), orientation=1):
    """Dark, but for its first quarter as it is stored."""
    path.parent.mkdir(parents=True, exist_ok=True)
    photo, exif = Image.new("RGB", size), Image.Exif()
    photo.paste("white", (0, 0, size[0] // 2, size[1] // 2))
    exif[0x0112] = orientation
    photo.save(path, exif=exif)


def coco_document():
    def annotation(number, image, category, bbox, **more):
        return {"id": number, "image_id": image, "category_id": category, "bbox": bbox} | more

    return {
        "annotations": [
            annotation(501, 30, 90, [10, 10, 30, 20], segmentation=[TRIANGLE], iscrowd=0),
            annotation(502, 4, 7, [1, 2, 3, 4], segmentation=[[1, 2, 4, 2, 4, 6]], iscrowd=0),
            annotation(503, 30, 11, [50, 40, 20, 10], segmentation=[], iscrowd=1),
        ],
        "images": [
            {"id": number, "file_name": name, "width": 80, "height": 60}
            for number, name in ((30, "a.jpg"), (9, "sub/b.jpg"), (4, "c.png"))
        ],
        "categories": [
            {"id": 90, "name": "brush"},
            {"id": 7, "name": "träin"},
            {"id": 11, "name": "cat"},
        ],
    }


def write_coco(root, document=None):
    for name in "a.jpg", "sub/b.jpg", "c.png":
        if not (root / name).exists():
            write_photo(root / name)
    (root / "coco.json").write_text(json.dumps(document or coco_document(), indent=1))
    return root, root / "coco.json"


def write_yolo(root, labels, configuration="train: images/train\nnames: [cat, dog]\n"):
    """`labels` has the text of each photo's file, or None."""
    (root / "labels/train").mkdir(parents=True)
    for number, text in enumerate(labels):
        write_photo(root / f"images/train/{number}.jpg")
        if text is not None:
            content = text if isinstance(text, bytes) else text.encode()
            (root / f"labels/train/{number}.txt").write_bytes(content)
    if configuration is not None:
        (root / "data.yaml").write_text(configuration, "utf-8")
    return root


def coco_as_yolo(coco, root, copies=1):
    """The real photos, with each person's first ring."""
    document = json.loads((coco / "person_keypoints.json").read_bytes())
    for kind in "images", "labels":
        (root / kind / "train").mkdir(parents=True)
    for number, photo in enumerate(document["images"] * copies):
        shutil.copyfile(coco / photo["file_name"], root / f"images/train/{number}.jpg")
        rings = [
            x["segmentation"][0] for x in document["annotations"] if x["image_id"] == photo["id"]
        ]
        rows = [np.reshape(ring, (-1, 2)) / (photo["width"], photo["height"]) for ring in rings]
        lines = [" ".join(["0", *[f"{x:.8f}" for x in row.ravel()]]) for row in rows]
        (root / f"labels/train/{number}.txt").write_text("\n".join(lines))
    (root / "data.yaml").write_text("train: images/train\nnames: [person]\n")
    return root


def plain(value):
    """A data set or an item as lists, to compare."""
    if isinstance(value, dict):
        return {name: plain(each) for name, each in value.items()}
    if hasattr(value, "shape"):
        array = np.asarray(value)
        return (
            [array.shape, int(array.sum())]
            if array.size > 999
            else array.astype(float).round(3).tolist()
        )
    is_sequence = hasattr(value, "__getitem__") and not isinstance(value, str)
    return [plain(each) for each in value] if is_sequence else value
