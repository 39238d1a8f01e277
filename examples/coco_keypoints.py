"""Augments COCO people with their boxes and joints, and draws overlays. Left joints are red."""

import argparse
import json
from pathlib import Path

import numpy as np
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
augment = Compose([PadTo(480), PadCrop(40, size=480), flip], seed=0)

photos = coco["images"][: args.count]
sheet = Image.new("RGB", (4 * 480, len(photos) * 480))
for row, photo in enumerate(photos):
    people = [person for person in coco["annotations"] if person["image_id"] == photo["id"]]
    boxes = np.reshape([person["bbox"] for person in people], (-1, 4))
    boxes[:, 2:] += boxes[:, :2]  # COCO gives width and height, and augpad takes corners
    points = np.reshape([person["keypoints"] for person in people], (-1, len(joints), 3))
    image = Image.open(args.images / photo["file_name"]).convert("RGB")
    for column in range(4):
        view = augment(image=image, bboxes=boxes, keypoints=points)
        pen = ImageDraw.Draw(view["image"])
        for box, person in zip(view["bboxes"], view["keypoints"], strict=True):
            pen.rectangle(box.tolist(), outline="yellow", width=2)
            for name, (x, y, visibility) in zip(joints, person, strict=True):
                if visibility:
                    pen.circle((x, y), 4, fill="red" if "left" in name else "cyan")
        sheet.paste(view["image"], (column * 480, row * 480))
sheet.save(args.out)
print(f"Wrote {args.out}")
