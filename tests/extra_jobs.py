"""The jobs that each extra promises, for an environment that has nothing else. See .ci/packages."""

import json
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from PIL import Image

import augpad

CROP = augpad.RandomResizedCrop(8)


def first_batch(data):
    return next(iter(augpad.Loader(data, batch_size=1, transform=CROP)))


def pillow():
    assert first_batch(augpad.ImageFolder("images", cache=True))[0].shape == (1, 8, 8, 3)
    with tarfile.open("shard.tar", "w") as archive:
        archive.add("images/train/0.jpg", "0.jpg")
    assert first_batch(augpad.Shards("shard.tar"))["jpg"].shape == (1, 8, 8, 3)
    assert augpad.preview(CROP, augpad.open_image("images/train/0.jpg")).mode == "RGB"


def arrow():
    augpad.pack(augpad.ImageFolder("images"), "pack", max_size=10)
    assert augpad.Shards("pack")[0][0].shape == (5, 10, 3)


def detection():
    Path("data.yaml").write_text("train: images/train\nnames: [cat]")
    Path("images/train/0.txt").write_text("0 0.5 0.5 0.5 0.5")
    assert augpad.YoloFolder("data.yaml")[0]["bboxes"].tolist() == [[5, 2.5, 15, 7.5]]
    first_column = {"size": [10, 20], "counts": "0:n5"}  # packed, so it needs pycocotools
    coco = {
        "images": [{"id": 0, "file_name": "0.jpg"}],
        "categories": [{"id": 0, "name": "cat"}],
        "annotations": [
            {"id": 0, "image_id": 0, "category_id": 0, "bbox": [0, 0, 1, 10]}
            | {"segmentation": first_column}
        ],
    }
    Path("coco.json").write_text(json.dumps(coco))
    item = augpad.CocoFolder("images/train", "coco.json")[0]
    assert augpad.Rasterize()(item)["masks"].sum() == 10


def opencv():
    Path("deep.ppm").write_bytes(b"P6 1 1 65535 " + np.array([1, 300, 65535], ">u2").tobytes())
    assert np.asarray(augpad.open_image("deep.ppm")).tolist() == [[[1, 300, 65535]]]


def torch():
    from augpad.nn import Augment
    from augpad.timm import create_transform
    from augpad.transforms import v2

    image = v2.functional.to_image(Image.open("images/train/0.jpg"))
    assert Augment(CROP)(image).shape == create_transform(8)(image).shape == (3, 8, 8)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("images/train").mkdir(parents=True)
        Image.new("RGB", (20, 10)).save("images/train/0.jpg")
        if sys.argv[1] != "torch":  # the others all promise these too
            pillow()
        globals()[sys.argv[1]]()
