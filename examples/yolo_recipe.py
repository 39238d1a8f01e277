"""YOLO's recipe on a YOLO data set, with the mosaic and the mixing off for the last epochs.

The picture has a row for each epoch, with the first samples that a model would get.
"""

import argparse

from detection_recipes import yolo
from PIL import Image

from augpad import Compose, Loader, YoloFolder, preview

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="a data.yaml, or the folder that holds it")
parser.add_argument("--size", type=int, default=640)
parser.add_argument("--batch-size", type=int, default=16)
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--last-epochs", type=int, default=1, help="how many go without the mosaic")
parser.add_argument("--out", default="overlays.png")
args = parser.parse_args()

data = YoloFolder(args.data)
has_polygons = "polygons" in data[0]
shared = {"mask_stride": 4 if has_polygons else None, "swap_keypoints": data.swap_keypoints}
recipe = yolo(args.size, mix_up=0.15, copy_paste=0.3 * has_polygons, **shared)
loader = Loader(data, batch_size=args.batch_size, transform=recipe, seed=0)

SIDE, COLUMNS = 272, 4
sheet = Image.new("RGB", (COLUMNS * SIDE, args.epochs * SIDE))
for epoch in range(args.epochs):
    if epoch == args.epochs - args.last_epochs:
        loader.transform = yolo(args.size, mosaic=False, **shared)
    objects = 0
    for batch in loader:  # batch["image"] is uint8 of shape (N, 3, size, size); the rest are lists
        objects += sum(map(len, batch["labels"]))
    print(f"epoch {epoch}: {objects / len(data):.1f} objects in a sample")

    for column, sample in enumerate(zip(range(COLUMNS), *batch.values(), strict=False)):
        targets = dict(zip(batch, sample[1:], strict=True))
        if has_polygons:  # at the image's size, to be drawn on it
            masks = targets["masks"].repeat_interleave(4, 1).repeat_interleave(4, 2)
            targets["masks"] = masks[:, : args.size, : args.size]
        picture = preview(Compose([]), n=0, class_names=data.classes, **targets)
        sheet.paste(picture, (column * SIDE, epoch * SIDE))
sheet.save(args.out)
