"""Crops and letterboxes COCO photos with their boxes, and maps a letterbox's boxes back.

Each row of the picture has three training draws, the letterbox, and the photo with the boxes that
came back from it.
"""

import argparse
import json
from pathlib import Path

from PIL import Image, ImageDraw

from augpad import Compose, PadTo, RandomCrop, RandomHorizontalFlip, Resize, SanitizeBoundingBoxes

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("annotations", type=Path, help="a COCO JSON file")
parser.add_argument("images", type=Path, help="the folder of its photos")
parser.add_argument("--count", type=int, default=2, help="how many photos to draw")
parser.add_argument("--out", default="overlays.png")
args = parser.parse_args()

SIDE, FORMAT = 320, {"bboxes": "xywh"}
letterbox = Compose([Resize(None, max_size=SIDE), PadTo(SIDE, fill=114)], inputs=FORMAT)
crop = RandomCrop((240, 320), pad_if_needed=True)
sanitize = SanitizeBoundingBoxes(min_visibility=0.4, fields=["ids"])
train = Compose([crop, RandomHorizontalFlip(), letterbox, sanitize], inputs=FORMAT, seed=0)


def drawn(image: Image.Image, bboxes: list[list[float]], **_: object) -> Image.Image:
    picture = image.copy()
    for x, y, width, height in bboxes:
        ImageDraw.Draw(picture).rectangle((x, y, x + width, y + height), outline="yellow", width=2)
    picture.thumbnail((SIDE, SIDE))
    return picture


coco = json.loads(args.annotations.read_bytes())
photos = coco["images"][: args.count]
sheet = Image.new("RGB", (5 * SIDE, len(photos) * SIDE))
for row, photo in enumerate(photos):
    image = Image.open(args.images / photo["file_name"]).convert("RGB")
    objects = [each for each in coco["annotations"] if each["image_id"] == photo["id"]]
    boxes, labels, ids = (
        [each[name] for each in objects] for name in ("bbox", "category_id", "id")
    )
    draws = [train(image=image, bboxes=boxes, labels=labels, ids=ids) for _ in range(3)]
    print(f"{photo['file_name']}: of {len(ids)} objects, kept {[draw['ids'] for draw in draws]}")

    # To predict, draw a plan. Here the true boxes stand in for a detector's.
    plan = letterbox.sample(image)
    boxed = plan.apply(image=image, bboxes=boxes)
    on_photo = plan.invert(bboxes=boxed["bboxes"])
    for column, sample in enumerate([*draws, boxed, {"image": image, **on_photo}]):
        sheet.paste(drawn(**sample), (column * SIDE, row * SIDE))
sheet.save(args.out)
