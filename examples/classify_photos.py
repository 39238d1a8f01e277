"""Classifies photos with a pretrained network, after augpad and after torchvision."""

import argparse
import time
from pathlib import Path

import timm
import torch
from PIL import Image
from torchvision import transforms

import augpad

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="holds a folder of photos per class")
parser.add_argument("--model", default="resnet18.a1_in1k", help="fetched from Hugging Face by timm")
args = parser.parse_args()

photos = [Image.open(path).convert("RGB") for path in sorted(args.folder.glob("*/*"))]
if not photos:
    parser.error(f"{args.folder} has no folders of photos in it")
model = timm.create_model(args.model, pretrained=True).eval()

predictions = []
for name, library in ("augpad", augpad), ("torchvision", transforms):
    preprocess = library.Compose(
        [
            library.Resize(256),
            library.CenterCrop(224),
            library.ToTensor(),
            library.Normalize(MEAN, STD),
        ]
    )
    classes, seconds = [], 0.0
    for photo in photos:
        start = time.perf_counter()
        image = preprocess(photo)
        seconds += time.perf_counter() - start
        with torch.inference_mode():
            classes.append(int(model(image[None]).argmax()))
    predictions.append(classes)
    print(f"{name}: {seconds / len(photos) * 1e6:.0f} us to prepare a photo")

equal = sum(ours == theirs for ours, theirs in zip(*predictions, strict=True))
print(f"{equal} of {len(photos)} predictions are equal")
