"""A typical albumentations pipeline for segmentation, and the same in augpad.

It times both on a photo and its mask, and draws four results of each. albumentations' are on top.
"""

import argparse
import os
import timeit

import numpy as np
from PIL import Image

import augpad

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it asks the network for its version
import albumentations as A

SIZE, VOID = 512, 255

theirs = A.Compose(
    [
        A.RandomResizedCrop((SIZE, SIZE), scale=(0.5, 1.0)),
        A.HorizontalFlip(p=0.5),
        A.VerticalFlip(p=0.5),
        A.Affine(
            scale=(0.9, 1.1),
            keep_ratio=True,
            translate_percent=(-0.06, 0.06),
            rotate=(-15, 15),
            fill_mask=VOID,
            p=0.5,
        ),
        A.RandomBrightnessContrast(brightness_limit=0.2, contrast_limit=0.2, p=0.5),
        A.HueSaturationValue(hue_shift_limit=18, sat_shift_limit=30, val_shift_limit=0, p=0.5),
        A.OneOf(
            [
                A.GaussNoise(std_range=(0.02, 0.08)),
                A.GaussianBlur(sigma_limit=(0.5, 2)),
                A.MotionBlur(blur_limit=(3, 7)),
            ],
            p=0.5,
        ),
        A.OneOf(
            [
                A.ElasticTransform(alpha=120, sigma=8, fill_mask=VOID),
                A.GridDistortion(5, 0.2, fill_mask=VOID),
            ],
            p=0.3,
        ),
        A.CLAHE(clip_limit=(1, 4), p=0.3),
        A.ImageCompression(quality_range=(50, 95), p=0.3),
        A.CoarseDropout((1, 8), (0.05, 0.1), (0.05, 0.1), p=0.3),
    ],
    seed=0,
)

warp = augpad.RandomAffine(15, (0.06, 0.06), (0.9, 1.1), interpolation="bilinear", mask_fill=VOID)
spoil = [
    augpad.GaussianNoise(sigma=(0.02, 0.08)),
    augpad.GaussianBlur(sigma=(0.5, 2)),
    augpad.MotionBlur((3, 7)),
]
distort = [
    augpad.ElasticTransform(90, 8, mask_fill=VOID),
    augpad.GridDistortion(5, 0.3, mask_fill=VOID),
]
ours = augpad.Compose(
    [
        augpad.RandomResizedCrop(SIZE, scale=(0.5, 1.0)),
        augpad.RandomFlip("HW"),
        augpad.RandomApply([warp], p=0.5),
        augpad.RandomIntensity(scale=(0.8, 1.2), shift=0.2, p=0.5),
        augpad.RandomApply([augpad.ColorJitter(saturation=0.3, hue=0.1)], p=0.5),
        augpad.RandomApply([augpad.RandomChoice(spoil)], p=0.5),
        augpad.RandomApply([augpad.RandomChoice(distort)], p=0.3),
        augpad.CLAHE(clip_limit=(1, 4), p=0.3),
        augpad.JPEG((50, 95), p=0.3),
        augpad.CoarseDropout((1, 8), (0.05, 0.1), p=0.3),
    ],
    seed=0,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image")
    parser.add_argument("mask", help="a palette or grey picture of classes, with 255 for void")
    parser.add_argument("--out", default="overlays.png")
    args = parser.parse_args()
    sample = {
        "image": np.array(Image.open(args.image).convert("RGB")),
        "mask": np.array(Image.open(args.mask)),
    }

    sheet = Image.new("RGB", (4 * SIZE, 2 * SIZE))
    for row, (name, pipeline) in enumerate({"albumentations": theirs, "augpad": ours}.items()):
        for column in range(4):
            result = pipeline(**sample)
            is_object = (result["mask"] > 0) & (result["mask"] != VOID)
            shown = np.where(
                is_object[..., None], result["image"] // 2 + np.uint8([127, 0, 0]), result["image"]
            )
            sheet.paste(Image.fromarray(shown), (column * SIZE, row * SIZE))
        seconds = timeit.timeit(lambda pipeline=pipeline: pipeline(**sample), number=100) / 100
        print(f"{name}: {seconds * 1e3:.2f} ms a sample")
    sheet.save(args.out)


if __name__ == "__main__":
    main()
