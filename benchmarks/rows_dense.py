"""Segmentation and detection, beside MONAI, albumentations and torchvision."""

from collections.abc import Iterator

import albumentations as A
import numpy as np
import torch
from albumentations.pytorch import ToTensorV2
from images import RNG, photos
from monai.transforms import FgBgToIndicesd, RandCropByPosNegLabeld
from timing import Row, each
from torchvision import tv_tensors
from torchvision.transforms import v2

import augpad

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PAIR = ("image", "mask")


def blobs(shape: tuple[int, ...]) -> np.ndarray:
    """A mask with three balls, each of its own class."""
    mask, places = np.zeros(shape, np.uint8), np.ogrid[tuple(map(slice, shape))]
    for value in 1, 2, 3:
        centre = RNG.uniform(0.2, 0.8, len(shape)) * shape
        squares = sum((place - at) ** 2 for place, at in zip(places, centre, strict=True))
        mask[squares < (min(shape) / 6) ** 2] = value
    return mask


def patch_row(what: str, volume: np.ndarray, mask: np.ndarray, by_class: bool = False) -> Row:
    ours = augpad.ForegroundCrop(128, by_class=by_class, layout="CDHW")
    lists = {"fg_indices_key": "mask_fg_indices", "bg_indices_key": "mask_bg_indices"}
    theirs = RandCropByPosNegLabeld(PAIR, "mask", (128, 128, 128), pos=1, neg=0, **lists)
    sample = {"image": torch.from_numpy(volume), "mask": torch.from_numpy(mask)}
    listed = FgBgToIndicesd("mask")(sample)  # as a cached data set may hold, at 8 bytes a voxel

    def with_monai(given: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        (patch,) = theirs(given)
        return {name: patch[name].contiguous() for name in PAIR}  # it returns views

    return Row(
        "27",
        f"`ForegroundCrop(128{', by_class=True' * by_class})` of 155x240x240: {what}",
        lambda: ours(sample),
        {
            "MONAI": lambda: with_monai(sample),
            "MONAI, with all positions listed ahead": lambda: with_monai(listed),
        },
        beats={"MONAI": 3},
        check=lambda patch: patch["image"].shape == (1, 128, 128, 128) and patch["mask"].any(),
    )


def segmentation_rows() -> Iterator[Row]:
    pairs = [(photo, blobs(photo.shape[:2])) for photo in photos()[::8]]
    flip, finish = augpad.RandomHorizontalFlip(), [augpad.ToTensor(), augpad.Normalize(MEAN, STD)]
    moves = [A.Resize(512, 512), A.RandomCrop(448, 448), A.HorizontalFlip()]
    theirs = A.Compose([*moves, A.Normalize(MEAN, STD), ToTensorV2()])
    peers = {"albumentations": each(lambda pair: theirs(image=pair[0], mask=pair[1]), pairs)}
    for crop in augpad.RandomCrop(448), augpad.ForegroundCrop(448):
        ours = augpad.Compose([augpad.Resize((512, 512)), crop, flip, *finish])
        yield Row(
            "27",
            f"Photo and mask: resize to 512, `{type(crop).__name__}(448)`, flip, normalise",
            each(lambda pair, ours=ours: ours(image=pair[0], mask=pair[1]), pairs),
            peers,
            beats={"albumentations": 3} if isinstance(crop, augpad.RandomCrop) else {},
            check=lambda result: result["image"].shape[1:] == result["mask"].shape == (448, 448),
            items=len(pairs),
        )


def detection_row() -> Row:
    photo = photos()[0]
    corners = RNG.uniform(0, min(photo.shape[:2]) - 80, (20, 2))
    boxes, labels = np.hstack([corners, corners + 80]).astype("f4"), np.arange(20)
    sanitize = augpad.SanitizeBoundingBoxes(min_visibility=0.3)
    ours = augpad.Compose([augpad.RandomResizedCrop(320), augpad.RandomHorizontalFlip(), sanitize])
    options = A.BboxParams("pascal_voc", ["labels"], min_visibility=0.3)
    theirs = A.Compose([A.RandomResizedCrop((320, 320)), A.HorizontalFlip()], options)
    on_tensors = v2.Compose(
        [v2.RandomResizedCrop(320), v2.RandomHorizontalFlip(), v2.SanitizeBoundingBoxes()]
    )
    sample = {
        "image": torch.from_numpy(photo).permute(2, 0, 1),
        "bboxes": tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=photo.shape[:2]),
        "labels": torch.from_numpy(labels),
    }
    return Row(
        "27",
        "Photo and 20 boxes: `RandomResizedCrop(320)`, flip, sanitise by visibility",
        lambda: ours(image=photo, bboxes=boxes, labels=labels),
        {
            "albumentations": lambda: theirs(image=photo, bboxes=boxes, labels=labels),
            "torchvision v2, by size only": lambda: on_tensors(sample),
        },
        check=lambda result: len(result["bboxes"]) == len(result["labels"]),
    )


def dense() -> Iterator[Row]:
    volume, mask = RNG.random((1, 155, 240, 240), np.float32), blobs((155, 240, 240))[None]
    yield patch_row("float32, uint8 mask", volume, mask)
    yield patch_row("float32, uint8 mask", volume, mask, by_class=True)
    yield patch_row("float32, float32 mask", volume, mask.astype(np.float32))
    yield patch_row("in NIfTI's order of memory", *map(np.asfortranarray, (volume, mask)))
    yield from segmentation_rows()
    yield detection_row()


GROUPS = {"27": dense}
