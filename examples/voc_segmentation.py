"""Scale jitter and foreground crops of a photo and its palette mask, where 255 means "ignore"."""

import argparse

import torch
from PIL import Image

from augpad import Compose, ForegroundCrop, RandomHorizontalFlip, ScaleJitter, ToTensor

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("image")
parser.add_argument("mask")
parser.add_argument("--size", type=int, default=420)
parser.add_argument("--out", default="overlays.png")
args = parser.parse_args()

# This is what `VOCSegmentation(transforms=...)` takes: a callable for (image, target).
jitter = ScaleJitter((args.size, args.size), scale_range=(0.75, 4))
crop = ForegroundCrop(args.size, ignore=255, by_class=True, fill=(124, 116, 104), mask_fill=255)
augment = Compose([jitter, crop, RandomHorizontalFlip()], inputs=("image", "mask"), seed=0)
image, mask = Image.open(args.image).convert("RGB"), Image.open(args.mask)

sheet = Image.new("RGB", (4 * args.size, args.size))
for column in range(4):
    view, target = augment(image, mask)
    sheet.paste(Image.blend(view, target.convert("RGB"), 0.5), (column * args.size, 0))
sheet.save(args.out)

x, y = Compose([augment, ToTensor(mask_dtype=torch.int64)])(image, mask)
print(f"image {tuple(x.shape)} {x.dtype}, mask {y.dtype} with classes {y.unique().tolist()}")
