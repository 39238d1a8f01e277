"""Augments COCO people with their boxes and joints, and draws overlays. Left joints are red."""

import argparse
import json
from pathlib import Path

from PIL import Image, ImageDraw

from augpad import Compose, PadCrop, PadTo, RandomHorizontalFlip

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("annotations", type=Path, help="a person_keypoints JSON file")
parser.add_argument("images", type=Path, help="the folder of its photos")
parser.add_argument("--count", type=int, default=2, help="how many photos to draw")
parser.add_argument("--out", default="overlays.png")
args = parser.parse_args()

coco = json.loads(args.annotations.read_bytes())
joints = coco["categories"][0]["keypoints"]
pairs = [(i, joints.index(n.replace("left", "right"))) for i, n in enumerate(joints) if "left" in n]
flip = RandomHorizontalFlip(swap_keypoints=pairs)
formats = {"bbox": "xywh", "keypoints": "coco_keypoints", "segmentation": None}
augment = Compose([PadTo(480), PadCrop(40, size=480), flip], inputs=formats, seed=0)

photos = coco["images"][: args.count]
sheet = Image.new("RGB", (4 * 480, len(photos) * 480))
for row, photo in enumerate(photos):
    people = [person for person in coco["annotations"] if person["image_id"] == photo["id"]]
    image = Image.open(args.images / photo["file_name"]).convert("RGB")
    for column in range(4):
        view, moved = augment(image, people)
        pen = ImageDraw.Draw(view)
        for person in moved:
            left, top, width, height = person["bbox"]
            pen.rectangle((left, top, left + width, top + height), outline="yellow", width=2)
            for index, name in enumerate(joints):
                x, y, visibility = person["keypoints"][3 * index : 3 * index + 3]
                if visibility:
                    pen.circle((x, y), 4, fill="red" if "left" in name else "cyan")
        sheet.paste(view, (column * 480, row * 480))
sheet.save(args.out)
print(f"Wrote {args.out}")
