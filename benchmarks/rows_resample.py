"""Resizing decoded photos, each in turn, so that none is in the cache."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import albumentations
import cv2
import cykooz_resizer as fir
import numpy as np
import torch
from images import noise, photos
from PIL import Image
from timing import Contenders, Per, Row, each
from torchvision import transforms as v1
from torchvision.transforms import v2

import augpad

MEAN, STD, SIDE = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225), 224
SCALES = 1 / 16, 1 / 8, 0.3, 1 / 2, 0.9, 1.1, 2, 4


def tensors() -> list[torch.Tensor]:
    """Channels-last, in which torch resizes uint8 fastest."""
    return [torch.from_numpy(photo).permute(2, 0, 1) for photo in photos()]


def is_normalised(image: torch.Tensor) -> bool:
    fits = image.shape == (3, SIDE, SIDE) and image.dtype == torch.float32
    return fits and bool(-2.2 < image.min() < image.max() < 2.7)


def recipe(
    number: str, work: str, steps: Callable[[Any], list], theirs: list, beats: dict[str, float]
) -> Row:
    """`steps` gives the geometry in a library that has torchvision's names."""
    ours = augpad.Compose([*steps(augpad), augpad.ToTensor(), augpad.Normalize(MEAN, STD)])
    first = v1.Compose([*steps(v1), v1.ToTensor(), v1.Normalize(MEAN, STD)])
    second = v2.Compose(
        [*steps(v2), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
    )
    albumented = albumentations.Compose(
        [*theirs, albumentations.Normalize(MEAN, STD), albumentations.ToTensorV2()]
    )
    pictures = [Image.fromarray(photo) for photo in photos()]
    fewer = pictures[3::4]  # they end in the same photo
    peers = {
        "torchvision v1": Per(each(first, fewer), len(fewer)),
        "torchvision v2": each(second, tensors()),
        "albumentations": each(lambda photo: albumented(image=photo)["image"], photos()),
        "augpad from PIL": each(ours, pictures),
    }
    return Row(
        number,
        work,
        each(ours, photos()),
        peers,
        beats,
        check=is_normalised,
        items=len(photos()),
    )


def cropping() -> Iterator[Row]:
    yield recipe(
        "17",
        "Decoded photo: `RandomResizedCrop(224)`, flip",
        lambda library: [library.RandomResizedCrop(SIDE), library.RandomHorizontalFlip()],
        [albumentations.RandomResizedCrop((SIDE, SIDE)), albumentations.HorizontalFlip()],
        {"torchvision v2": 4, "albumentations": 3},
    )._replace(headline="Decoded photos: resized crop and flip")
    steps = [augpad.RandomResizedCrop(SIDE), augpad.RandomHorizontalFlip()]
    steps += augpad.ToTensor(), augpad.Normalize(MEAN, STD)
    some = photos()[:32]
    yield Row(
        "17",
        "List of 32 photos: `RandomResizedCrop(224)`, flip",
        partial(augpad.Compose(steps, layout="NHWC"), some),
        {"one by one": each(augpad.Compose(steps), some)},
        check=lambda result: is_normalised(result if result[0].ndim == 2 else result[-1]),
        items=len(some),
        on_two_threads=len(some) * 3 * SIDE * SIDE * 4,
    )


def is_middle(image: torch.Tensor) -> bool:
    """Blurred, as albumentations does not antialias, and rounds sizes differently."""
    expected = v1.CenterCrop(SIDE)(v1.Resize(256)(Image.fromarray(photos()[-1])))
    pixels = (image.permute(1, 2, 0).numpy() * STD + MEAN) * 255
    return is_normalised(image) and abs(cv2.blur(pixels - expected, (9, 9))).mean() < 3


def evaluating() -> Iterator[Row]:
    yield recipe(
        "18",
        "Decoded photo: `Resize(256)`, `CenterCrop(224)`",
        lambda library: [library.Resize(256), library.CenterCrop(SIDE)],
        [albumentations.SmallestMaxSize(256), albumentations.CenterCrop(SIDE, SIDE)],
        {"torchvision v2": 5},
    )._replace(check=is_middle, headline="Decoded photos: resize and centre crop")


def resizing() -> Iterator[Row]:
    """All resize the same windows, which are drawn beforehand."""
    torch.manual_seed(0)
    usual = v1.RandomResizedCrop(SIDE)
    windows = [usual.get_params(tensor, usual.scale, usual.ratio) for tensor in tensors()]
    views = [p[y : y + h, x : x + w] for p, (y, x, h, w) in zip(photos(), windows, strict=True)]
    size, resizer = (SIDE, SIDE), fir.Resizer()
    algorithm = fir.ResizeAlg.convolution(fir.FilterType.bilinear)
    for_fir = [
        (
            fir.ImageData(photo.shape[1], photo.shape[0], fir.PixelType.U8x3, photo.tobytes()),
            fir.ResizeOptions(algorithm, crop_box=fir.CropBox(x, y, w, h)),
        )
        for photo, (y, x, h, w) in zip(photos(), windows, strict=True)
    ]

    def by_fir(item: tuple[fir.ImageData, fir.ResizeOptions]) -> fir.ImageData:
        resizer.resize(item[0], result := fir.ImageData(*size, fir.PixelType.U8x3), item[1])
        return result

    def by_torch(batch: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.interpolate(batch, size, mode="bilinear", antialias=True)

    def is_resized(result: Any) -> bool:
        if isinstance(result, fir.ImageData):
            result = np.frombuffer(result.get_buffer(), np.uint8).reshape(*size, 3)
        elif isinstance(result, torch.Tensor):
            result = result[0].permute(1, 2, 0).numpy()
        return abs(np.asarray(result, float) - cv2.resize(views[-1], size)).mean() < 4

    peers = {
        "OpenCV": each(lambda view: cv2.resize(view, size), views),
        "fast_image_resize": each(by_fir, for_fir),
        "torch": each(by_torch, [torch.from_numpy(v)[None].permute(0, 3, 1, 2) for v in views]),
        "Pillow": each(
            lambda picture: picture.resize(size, Image.Resampling.BILINEAR),
            [Image.fromarray(view) for view in views],
        ),
    }
    yield Row(
        "19",
        "`Resize` of a photo's random window to 224x224, uint8",
        each(augpad.Resize(size), views),
        peers,
        beats=dict.fromkeys(peers, 1),
        check=is_resized,
        items=len(views),
    )


def resizes() -> Iterator[tuple[str, Contenders]]:
    """Cells for sweep.py. OpenCV skips pixels as it shrinks, so there its peer is INTER_AREA."""
    kinds = [("uint8", channels, "HWC") for channels in (1, 3, 4)] + [("uint8", 3, "CHW")]
    kinds += [("float32", 3, "HWC"), ("float32", 3, "CHW")]
    kinds += [(dtype, 3, "HWC") for dtype in ("uint16", "float64")]
    for (dtype, channels, layout), scale in itertools.product(kinds, SCALES):
        side = 1000 if scale < 1 else 250
        size, array = (round(side * scale),) * 2, noise(side, side, channels, dtype=dtype)
        method = cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR
        peers = {"OpenCV": partial(cv2.resize, array, size, interpolation=method)}
        tensor = torch.from_numpy(array).permute(2, 0, 1)
        if layout == "CHW":
            tensor, peers = tensor.contiguous(), {}
        if dtype != "uint16":
            peers["torchvision"] = partial(v2.Resize(size), tensor)
        ours = partial(augpad.Resize(size, layout=layout), tensor if layout == "CHW" else array)
        yield f"{side}x{side}x{channels} {dtype} {layout} to {size[0]}", {"augpad": ours, **peers}


GROUPS = {"17": cropping, "18": evaluating, "19": resizing}
