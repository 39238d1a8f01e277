"""Pads a photo to a multiple of 32, runs a network that needs that, and undoes the padding."""

import argparse

import torch
from PIL import Image

from augpad import Compose, PadTo, ToTensor

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("image")
parser.add_argument("--out", default="overlays.png")
args = parser.parse_args()


def network(x: torch.Tensor) -> torch.Tensor:
    """Stands in for a U-Net: scores "darker" and "brighter" than each 32x32 block's mean."""
    blocks = torch.nn.functional.pixel_unshuffle(x.mean(1, keepdim=True), 32)
    contrast = torch.nn.functional.pixel_shuffle(blocks - blocks.mean(1, keepdim=True), 32)
    return torch.cat([-contrast, contrast], 1)


image = Image.open(args.image).convert("RGB")
plan = Compose([PadTo(multiple=32, padding_mode="reflect"), ToTensor()]).sample(image)
logits = plan.invert(network(plan.apply(image)[None]))
print(f"{plan}, and logits of shape {tuple(logits.shape)}")

prediction = Image.fromarray(logits[0].argmax(0).bool().numpy()).convert("RGB")
Image.blend(image, prediction, 0.35).save(args.out)
