"""Crops and letterboxes COCO photos with their objects, and maps a letterbox's boxes back.

The picture shows each photo, and three training draws of it.
"""

import argparse

from PIL import Image

import augpad
from augpad import Compose, PadTo, RandomCrop, RandomHorizontalFlip, Resize, SanitizeBoundingBoxes

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("annotations", help="a COCO JSON file")
parser.add_argument("images", help="the folder of its photos")
parser.add_argument("--count", type=int, default=2, help="how many photos to draw")
parser.add_argument("--out", default="overlays.png")
args = parser.parse_args()

data = augpad.CocoFolder(args.images, args.annotations)
letterbox = Compose([Resize(None, max_size=320), PadTo(320, fill=114)])
crop = RandomCrop((240, 320), pad_if_needed=True)
flip = RandomHorizontalFlip(swap_keypoints=data.swap_keypoints)
train = Compose([crop, flip, letterbox, SanitizeBoundingBoxes(min_visibility=0.4)])

items = [data[index] for index in range(min(args.count, len(data)))]
pictures = [augpad.preview(train, item, n=3, class_names=data.classes) for item in items]
sheet = Image.new("RGB", (len(pictures) * pictures[0].width, pictures[0].height))
for column, picture in enumerate(pictures):
    sheet.paste(picture, (column * pictures[0].width, 0))
sheet.save(args.out)

for item in items:
    # To predict, draw a plan. Here the true boxes stand in for a detector's.
    plan = letterbox.sample(item["image"])
    predicted = plan.apply(item)["bboxes"]
    error = abs(plan.invert(bboxes=predicted)["bboxes"] - item["bboxes"]).max(initial=0)
    print(f"image {item['image_id']}: {len(predicted)} boxes came back within {error:.1g} pixels")
