"""Warps and quarter turns of the real photos and of CIFAR-10, beside OpenCV and torchvision."""

import random
from collections.abc import Iterator

import cv2
import numpy as np
import torch
from images import cifar, photos
from timing import Row, each
from torchvision.transforms import v2

import augpad

DEGREES, SCALE = 30, (0.8, 1.2)
FLAGS = {"nearest": cv2.INTER_NEAREST, "bilinear": cv2.INTER_LINEAR}
BORDERS = {"constant": cv2.BORDER_CONSTANT, "reflect": cv2.BORDER_REFLECT_101}


def warp_row(
    what: str, images: list[np.ndarray], interpolation: str, mode: str = "constant"
) -> Row:
    def with_opencv(image: np.ndarray) -> np.ndarray:
        height, width = image.shape[:2]
        middle, angle = ((width - 1) / 2, (height - 1) / 2), random.uniform(-DEGREES, DEGREES)
        matrix = cv2.getRotationMatrix2D(middle, angle, random.uniform(*SCALE))
        flags, border = FLAGS[interpolation], BORDERS[mode]
        return cv2.warpAffine(image, matrix, (width, height), flags=flags, borderMode=border)

    step = augpad.RandomAffine(DEGREES, None, SCALE, None, interpolation, padding_mode=mode)
    return Row(
        "26",
        f"`RandomAffine`, {interpolation}, {mode}: {what}",
        each(step, images),
        {"OpenCV": each(with_opencv, images)},
        beats={"OpenCV": 1} if images[0].dtype == np.uint8 else {},
        check=lambda result: result.shape == images[-1].shape and result.std() > 0,
        items=len(images),
    )


def warps() -> Iterator[Row]:
    some = photos()[::8]
    for what, images in {
        "RGB photo": some,
        "grey photo": [cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY) for photo in some],
        "RGBA photo": [cv2.cvtColor(photo, cv2.COLOR_RGB2RGBA) for photo in some],
        "float32 RGB photo": [photo.astype(np.float32) for photo in some],
    }.items():
        for interpolation in FLAGS:
            yield warp_row(what, images, interpolation)
    yield warp_row("RGB photo", some, "bilinear", "reflect")

    tensors = [torch.tensor(photo).permute(2, 0, 1).contiguous() for photo in some[:8]]
    yield Row(
        "26",
        "`RandomAffine`, nearest: photo as a uint8 CHW tensor",
        each(augpad.RandomAffine(DEGREES, None, SCALE), tensors),
        {"torchvision v2": each(v2.RandomAffine(DEGREES, None, SCALE), tensors)},
        check=lambda result: result.shape == tensors[-1].shape,
        items=len(tensors),
    )
    batch, turn = cifar()[0][:512].transpose(0, 3, 1, 2), augpad.RandomRotation(135)
    yield Row(
        "26",
        "`RandomRotation(135)`: CIFAR-10 batch, NCHW",
        lambda: turn(batch),
        {"a copy": batch.copy},
        check=lambda result: result.shape == batch.shape,
        items=len(batch),
    )
    yield Row(
        "26",
        "`RandomTranspose(1)`: RGB photo",
        each(augpad.RandomTranspose(1), some),
        {"OpenCV": each(cv2.transpose, some)},
        check=lambda result: np.array_equal(result, some[-1].swapaxes(0, 1)),
        items=len(some),
    )


GROUPS = {"26": warps}
