"""Each of augpad's steps in a pipeline whose output has a fixed size, for devices and tracers."""

import numpy as np
import torch

import augpad as A

MEAN, STD = (0.49, 0.48, 0.45), (0.25, 0.24, 0.26)

# These move boxes and masks too, or leave them alone.
STEPS = {
    "Pad": [A.Pad((1, 2), fill=(1, 2, 3))],
    "PadTo": [A.PadTo(multiple=8, padding_mode="reflect")],
    "PadCrop": [A.PadCrop(3, padding_mode="wrap")],
    "CenterCrop": [A.CenterCrop(9)],
    "RandomCrop": [A.RandomCrop(14, pad_if_needed=True)],
    "RandomFlip": [A.RandomFlip("HW")],
    "RandomHorizontalFlip": [A.RandomHorizontalFlip()],
    "RandomVerticalFlip": [A.RandomVerticalFlip()],
    "Cutout": [A.Cutout(5, fill=9)],
    "Normalize": [A.Normalize(MEAN, STD)],
    "Resize": [A.Resize((7, 20), "bicubic")],
    "RandomResizedCrop": [A.RandomResizedCrop(8)],
    "RandomRotate90": [A.CenterCrop(10), A.RandomRotate90()],
    "RandomTranspose": [A.CenterCrop(10), A.RandomTranspose()],
    "RandomAffine": [A.RandomAffine(30, (0.1, 0.1), (0.8, 1.2), 10, "bilinear")],
    "RandomRotation": [A.RandomRotation(90)],
    "ColorJitter": [A.ColorJitter(0.4, 0.4, 0.4, 0.1)],
    "Grayscale": [A.Grayscale()],
    "RandomGrayscale": [A.RandomGrayscale(0.5)],
    "RandomSolarize": [A.RandomSolarize(1)],
    "RandomPosterize": [A.RandomPosterize(3)],
    "RandomAutocontrast": [A.RandomAutocontrast()],
    "RandomEqualize": [A.RandomEqualize()],
    "RandomInvert": [A.RandomInvert()],
    "RandomAdjustSharpness": [A.RandomAdjustSharpness(2)],
    "GaussianBlur": [A.GaussianBlur(3)],
    "TrivialAugmentWide": [A.TrivialAugmentWide()],
    "RandAugment": [A.RandAugment()],
    "AutoAugment": [A.AutoAugment("cifar10")],
    "RandomErasing": [A.RandomErasing(0.8, value="random")],
    "RandomApply": [A.RandomApply([A.PadCrop(2), A.RandomInvert(1)])],
    "RandomChoice": [A.RandomChoice([A.Cutout(4), A.RandomRotation(20)])],
    "FiveCrop": [A.FiveCrop(6)],
    "TenCrop": [A.TenCrop(6)],
    "Views": [A.Views([A.RandomCrop(8), A.RandomHorizontalFlip()])],
}
# On the way, each sample has a size of its own.
DRAWN_SIZES = {
    "RandomResize": [A.RandomResize(8, 20), A.CenterCrop(8)],
    "ScaleJitter": [A.ScaleJitter((12, 12), (0.5, 2)), A.RandomCrop(12, pad_if_needed=True)],
}
# These take labels, and no other targets.
MIXING = {
    "MixUp": [A.MixUp(num_classes=5)],
    "CutMix": [A.CutMix(num_classes=5)],
}
READS_BACK = MIXING  # class indices are checked on the host
ALL = STEPS | DRAWN_SIZES | MIXING


class Keyed(torch.nn.Module):
    def __init__(self, transform):
        super().__init__()
        self.transform = transform

    def forward(self, inputs, key):
        return self.transform(**inputs, key=key)


def pipeline(*names, **options):
    return A.Compose([step for name in names for step in ALL[name]], layout="NHWC", **options)


def inputs_for(name, dtype=np.uint8, samples=4):
    """A batch as keywords, with the targets that the step takes."""
    rng = np.random.default_rng(0)
    images = rng.integers(256, size=(samples, 12, 16, 3))
    images = (images if np.dtype(dtype).kind == "u" else images / 255).astype(dtype)
    if name in MIXING:
        return {"image": images, "label": rng.integers(5, size=samples, dtype=np.int32)}
    corners = rng.uniform(0, 6, (samples, 2, 2))
    return {
        "image": images,
        "mask": rng.integers(3, size=(samples, 12, 16), dtype=np.uint8),
        "bboxes": np.concatenate([corners, corners + 5], -1).astype(np.float32),
        "keypoints": corners.astype(np.int32),
    }
