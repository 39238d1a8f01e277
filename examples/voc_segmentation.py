"""Scale jitter and foreground crops of photos and their palette masks, where 255 means "ignore"."""

import argparse

import torch

import augpad
from augpad import Compose, ForegroundCrop, RandomHorizontalFlip, ScaleJitter, ToTensor

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("images", help="such as VOC's JPEGImages")
parser.add_argument("masks", help="such as its SegmentationClass")
parser.add_argument("--stems", type=argparse.FileType(), help="a split's list of names")
parser.add_argument("--size", type=int, default=420)
parser.add_argument("--out", default="overlays.png")
args = parser.parse_args()

data = augpad.SegmentationFolder(args.images, args.masks, stems=args.stems)
jitter = ScaleJitter((args.size, args.size), scale_range=(0.75, 4))
crop = ForegroundCrop(args.size, ignore=255, by_class=True, fill=(124, 116, 104), mask_fill=255)
train = Compose([jitter, crop, RandomHorizontalFlip(), ToTensor(mask_dtype=torch.int64)])
augpad.preview(train, data[0]).save(args.out)

for batch in augpad.Loader(data, batch_size=8, transform=train):
    x, y = batch["image"], batch["mask"]
    print(f"images {tuple(x.shape)} {x.dtype}, masks {y.dtype} with classes {y.unique().tolist()}")
