"""Pads, crops and flips in their plainest calls."""

import functools
import itertools
from collections.abc import Callable, Iterator

import albumentations as A
import cv2
import numpy as np
import peers
import torch
from images import RNG, cifar, cifar_batch, cifar_floats, photo
from peers import BORDERS, MEAN, STD, v1, v2
from PIL import Image
from timing import Row
from torchvision import tv_tensors

import augpad


def geometry(pad: int, mode: str = "constant", **options) -> augpad.Compose:
    return augpad.Compose(
        [augpad.PadCrop(pad, padding_mode=mode), augpad.RandomHorizontalFlip()], **options
    )


def recipe() -> augpad.Compose:
    return augpad.Compose([geometry(4), augpad.ToTensor(), augpad.Normalize(MEAN, STD)])


def is_window(image: np.ndarray, pad: int, mode: str = "constant") -> Callable[[object], bool]:
    """Checks that a result, or the first of several, is a maybe flipped crop of the image."""
    (height, width), padded = image.shape[:2], np.pad(image, ((pad, pad), (pad, pad), (0, 0)), mode)

    def check(result) -> bool:
        result = result["image"] if isinstance(result, dict) else result
        result = result[0] if isinstance(result, (list, tuple)) else result
        array = np.asarray(result)
        array = array[0] if array.ndim == 4 else array
        array = np.moveaxis(array, 0, -1) if len(array) == 3 else array
        if array.dtype.kind == "f":
            array = np.round(array if array.max() > 5 else (array * STD + MEAN) * 255)
        places = itertools.product(range(2 * pad + 1), range(2 * pad + 1), (1, -1))
        windows = (padded[y : y + height, x : x + width][:, ::step] for y, x, step in places)
        return any(
            (w[height // 2] == array[height // 2]).all() and (w == array).all() for w in windows
        )

    return check


def single_images() -> Iterator[Row]:
    image = cifar_batch(1)[0]
    picture, tensor = Image.fromarray(image), torch.from_numpy(image).permute(2, 0, 1).contiguous()
    check, bind = is_window(image, 4), functools.partial
    others = {
        "OpenCV": bind(peers.opencv, image, 4),
        "NumPy": bind(peers.numpy, image, 4),
        "albumentations": bind(peers.albumentations(32, 4), image=image),
        "torchvision v1": bind(peers.torchvision(v1, 32, 4), tensor),
        "torchvision v2": bind(peers.torchvision(v2, 32, 4), tensor),
        "kornia": bind(peers.kornia(32, 4), tensor.float()),
    }
    yield Row(
        "1",
        "One 32x32x3 array, crop and flip",
        bind(geometry(4), image),
        others,
        {"OpenCV": 2},
        check=check,
    )

    album, by_kornia = peers.albumentations(32, 4, normalize=True), peers.kornia(32, 4, True)
    old, new = (peers.torchvision(version, 32, 4, normalize=True) for version in (v1, v2))
    others = {
        "OpenCV": lambda: peers.to_tensor(peers.opencv(image, 4)),
        "NumPy": lambda: peers.to_tensor(peers.numpy(image, 4)),
        "albumentations": bind(album, image=image),
        "torchvision v1": lambda: old(Image.fromarray(image)),
        "torchvision v2": bind(new, tensor),
        "kornia": lambda: by_kornia(tensor / 255),
    }
    yield Row(
        "2",
        "One 32x32 array, basic recipe",
        bind(recipe(), image),
        others,
        {"albumentations": 14},
        check=check,
    )
    others = {
        "OpenCV": lambda: peers.to_tensor(peers.opencv(np.asarray(picture), 4)),
        "albumentations": lambda: album(image=np.asarray(picture)),
        "torchvision v1": bind(old, picture),
        "torchvision v2": bind(new, picture),
    }
    both = {"torchvision v1": 15, "torchvision v2": 15}
    yield Row(
        "3", "One 32x32 PIL image, basic recipe", bind(recipe(), picture), others, both, check=check
    )


def batch_row(number: str, images: np.ndarray, pad: int, mode: str, factor: float) -> Row:
    count, size = images.shape[:2]
    planes = torch.from_numpy(images).permute(0, 3, 1, 2).contiguous()
    album = peers.albumentations(size, pad, mode)
    others = {
        "OpenCV": lambda: [peers.opencv(image, pad, BORDERS[mode]) for image in images],
        "NumPy": lambda: peers.numpy_batch(images, pad, mode),
        "albumentations": lambda: [album(image=image)["image"] for image in images],
    }
    if mode == "constant":
        old, new = (peers.torchvision(version, size, pad) for version in (v1, v2))
        others["torchvision v1"] = lambda: [old(image) for image in planes]
        others["torchvision v2"] = lambda: [new(image) for image in planes]
        others["kornia"] = functools.partial(peers.kornia(size, pad), planes.float())
    ours, work = (
        functools.partial(geometry(pad, mode), images),
        f"Batch of {count} at {size}x{size}x3, pad {pad} ({mode}), crop and flip",
    )
    check = is_window(images[0], pad, mode)
    return Row(
        number,
        work,
        ours,
        others | {"a copy": images.copy},
        within={"a copy": factor},
        check=check,
        on_two_threads=images.nbytes * (number == "5"),
    )


def batches() -> Iterator[Row]:
    factor = 2 if augpad.backend_info()["simd"] == "avx512" else 2.5
    for mode in BORDERS:
        yield batch_row("4", cifar_batch(512), 4, mode, factor)
    yield batch_row("5", np.stack([photo(224, 224, i) for i in range(32)]), 28, "constant", 1.5)


def epochs() -> Iterator[Row]:
    planar = cifar()[0]
    labels = np.arange(len(planar))  # so that a result tells which image it came from

    def exhaust(epoch: Callable[[], Iterator]) -> tuple:
        count = 0
        for batch in epoch():
            count += len(batch[0])
        return count, *batch

    def check(result: tuple) -> bool:
        count, images, indices = result
        return count == len(planar) and is_window(planar[indices[0].item()], 4)(images)

    for memory, images in ("planar", planar), ("packed", cifar_batch(50_000)):

        def cast(images=images) -> None:
            order = np.random.permutation(len(images))
            for at in range(0, len(images), 512):
                images[order[at : at + 512]].astype("f4")

        loader = augpad.Loader(images, labels, batch_size=512, transform=recipe())
        found = peers.loaders(images, labels, 512) if memory == "planar" else {}
        others = {name: functools.partial(exhaust, epoch) for name, epoch in found.items()}
        ours, name = functools.partial(exhaust, loader.__iter__), '`x[indices].astype("f4")`'
        yield Row(
            "6",
            f"CIFAR-10 in a `Loader`, basic recipe, from {memory} memory",
            ours,
            others | {name: cast},
            within={name: 1.1},
            check=check,
            items=len(images),
            on_two_threads=512 * 3072 * 4,
            headline="CIFAR-10: pad, crop and flip" * (memory == "planar"),
        )


def pad_row(number: str, work: str, array: np.ndarray, width: int, axes: tuple, mode: str) -> Row:
    widths = [(width, width) if axis in axes else (0, 0) for axis in range(array.ndim)]
    expected, others = np.pad(array, widths, mode), {"np.pad": lambda: np.pad(array, widths, mode)}
    if axes == (0, 1):
        others["OpenCV"] = lambda: cv2.copyMakeBorder(
            array, width, width, width, width, BORDERS[mode]
        )
    elif mode in peers.TORCH_MODES:
        tensor, flat = torch.from_numpy(array)[(None,) * (4 - array.ndim)], [width] * 2 * len(axes)
        others["F.pad"] = lambda: torch.nn.functional.pad(tensor, flat, peers.TORCH_MODES[mode])

    def ours() -> np.ndarray:
        return augpad.pad(array, width, mode, axes=axes)

    def check(result) -> bool:
        return np.array_equal(np.squeeze(np.asarray(result)), expected)

    if number == "7":
        return Row(number, work, ours, others, {"np.pad": 15}, check=check)
    shared = expected.nbytes * (mode == "reflect")
    return Row(
        number,
        f"{work}, {mode}",
        ours,
        others | {"a copy": expected.copy},
        within={"a copy": 1.25},
        check=check,
        on_two_threads=shared,
    )


def pads() -> Iterator[Row]:
    yield pad_row("7", "`pad` 32x32x3 by 4", cifar_batch(1)[0], 4, (0, 1), "constant")
    for work, array, width, axes in [
        ("`pad` 1080x1920x3 uint8 by 32", photo(1080, 1920), 32, (0, 1)),
        ("`pad` 64x64x56x56 float32 by 1", cifar_floats(64, 64, 56, 56), 1, (2, 3)),
        ("`pad` 128x128x128 float32 by 8", cifar_floats(128, 128, 128), 8, (0, 1, 2)),
    ]:
        for mode in BORDERS:
            yield pad_row("8", work, array, width, axes, mode)


def targets() -> Iterator[Row]:
    image, mask, bind = photo(512, 512), photo(512, 512)[..., 1] // 32, functools.partial
    tensor = tv_tensors.Image(torch.from_numpy(image).permute(2, 0, 1).contiguous())
    ours, theirs = geometry(32), peers.torchvision(v2, 512, 32)
    both = {"albumentations": 3, "torchvision v2": 3}
    others = {
        "albumentations": bind(peers.albumentations(512, 32), image=image, mask=mask),
        "torchvision v2": bind(theirs, tensor, tv_tensors.Mask(mask)),
    }
    check = is_window(image, 32)
    yield Row(
        "T",
        "512x512 image and mask, crop and flip",
        bind(ours, image=image, mask=mask),
        others,
        both,
        check=check,
    )

    boxes = np.hstack([RNG.uniform(0, 250, (8, 2)), RNG.uniform(260, 512, (8, 2))]).astype("f4")
    points = RNG.uniform(0, 511, (17, 2)).astype("f4")
    formats = {
        "bbox_params": A.BboxParams("pascal_voc"),
        "keypoint_params": A.KeypointParams("xy", remove_invisible=False),
    }
    canvas = {"canvas_size": (512, 512)}
    wrapped = (
        tv_tensors.BoundingBoxes(boxes, format="XYXY", **canvas),
        tv_tensors.KeyPoints(points, **canvas),
    )
    call = {"image": image, "bboxes": boxes, "keypoints": points}
    others = {
        "albumentations": bind(peers.albumentations(512, 32, **formats), **call),
        "torchvision v2": bind(theirs, tensor, *wrapped),
    }
    yield Row(
        "T",
        "512x512 image, 8 boxes and 17 points, crop and flip",
        bind(ours, **call),
        others,
        both,
        check=check,
    )


GROUPS = {"1,2,3": single_images, "4,5": batches, "6": epochs, "7,8": pads, "T": targets}
