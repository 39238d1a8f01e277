"""Warps and value steps at 512x512, alone and in a pipeline, beside OpenCV and albumentations."""

import os
import runpy
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from images import photo, photos
from timing import Row, each

import augpad

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
import albumentations as A

DRAWS = range(12)  # the same ones in each round, as their costs differ


def keyed(step: Callable, draws: range = DRAWS, **inputs: object) -> Callable[[], object]:
    return each(lambda key: step(**inputs, key=key)["image"], draws)


def reseeded(step: Callable, draws: range = DRAWS, **inputs: object) -> Callable[[], object]:
    calls = each(lambda _: step(**inputs)["image"], draws)

    def run() -> object:
        step.set_random_seed(0)
        return calls()

    return run


def warps() -> Iterator[Row]:
    """OpenCV is given the matrices that augpad draws."""
    affine = augpad.RandomAffine(30, scale=(0.8, 1.2), interpolation="bilinear")
    for dtype, factor in ("uint8", 2), ("float32", 1.5):
        images = [each.astype(dtype) for each in photos()[::16]]
        for step, rows, warp in (
            (affine, 2, cv2.warpAffine),
            (augpad.RandomPerspective(0.5, 1), 3, cv2.warpPerspective),
        ):
            drawn = [
                (x, step.sample(x, key=n).matrix[:rows], x.shape[1::-1])
                for n, x in enumerate(images)
            ]
            last = warp(*drawn[-1])
            yield Row(
                "S1",
                f"`{type(step).__name__}` of a {dtype} photo",
                each(
                    lambda n, step=step, images=images: step(images[n], key=n), range(len(images))
                ),
                {"OpenCV": each(lambda own, warp=warp: warp(*own), drawn)},
                beats={"OpenCV": factor},
                check=lambda result, last=last: abs(result * 1.0 - last).mean() < 0.5,
                items=len(images),
            )


def value_steps() -> Iterator[Row]:
    image, rng = photo(512, 512), np.random.default_rng(0)
    grey, levels = image[..., 1].copy(), np.arange(256) / 255
    line, clahe = np.eye(5, dtype="f4") / 5, cv2.createCLAHE(2.5)

    def clahe_of_lightness() -> np.ndarray:
        lab = cv2.cvtColor(image, cv2.COLOR_RGB2LAB)
        lab[..., 0] = clahe.apply(lab[..., 0])
        return cv2.cvtColor(lab, cv2.COLOR_LAB2RGB)

    def jpeg() -> np.ndarray:
        return cv2.imdecode(cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, 75))[1], 1)

    def noise() -> np.ndarray:
        drawn = cv2.randn(np.empty(image.shape, np.int16), (0,) * 3, (25,) * 3)
        return cv2.add(image, drawn, dtype=cv2.CV_8U)

    def field() -> np.ndarray:
        shifts = cv2.resize(
            rng.uniform(-9, 9, (4, 4, 2)).astype("f4"), (512, 512), interpolation=cv2.INTER_CUBIC
        )
        return cv2.remap(image, shifts, None, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP)

    linear = dict.fromkeys(("upscale", "downscale"), cv2.INTER_LINEAR)
    cases = [
        (
            "RandomIntensity(shift=0.2)",
            A.RandomBrightnessContrast(p=1),
            lambda: cv2.convertScaleAbs(image, None, 1.1, 9),
        ),
        (
            "RandomGamma()",
            A.RandomGamma(p=1),
            lambda: cv2.LUT(image, (levels**1.2 * 255).astype("u1")),
        ),
        ("GaussianNoise()", A.GaussNoise((0.1, 0.1), p=1), noise),
        ("Standardize()", A.Normalize(normalization="image_per_channel"), None),
        ("CLAHE(2.5)", A.CLAHE((2.5, 2.5), p=1), clahe_of_lightness),
        ("CLAHE(2.5)", A.CLAHE((2.5, 2.5), p=1), lambda: clahe.apply(grey), grey),
        ("MotionBlur(5)", A.MotionBlur((5, 5), p=1), lambda: cv2.filter2D(image, -1, line)),
        ("MedianBlur(3)", A.MedianBlur((3, 3), p=1), lambda: cv2.medianBlur(image, 3)),
        ("MedianBlur(5)", A.MedianBlur((5, 5), p=1), lambda: cv2.medianBlur(image, 5)),
        ("MedianBlur(7)", A.MedianBlur((7, 7), p=1), lambda: cv2.medianBlur(image, 7)),
        (
            "GaussianBlur(sigma=1.2)",
            A.GaussianBlur(0, (1.2, 1.2), p=1),
            lambda: cv2.GaussianBlur(image, (9, 9), 1.2),
        ),
        ("JPEG(75)", A.ImageCompression(quality_range=(75, 75), p=1), jpeg),
        (
            "Downscale()",
            A.Downscale((0.5, 1), linear, p=1),
            lambda: cv2.resize(cv2.resize(image, (380, 380)), (512, 512)),
        ),
        ("CoarseDropout()", A.CoarseDropout((1, 8), (0.05, 0.2), (0.05, 0.2), p=1), None),
        ("ChannelDropout()", A.ChannelDropout(p=1), None),
        ("RandomChannelPermutation()", A.ChannelShuffle(p=1), None),
        (
            "RandomPhotometricDistort(p=1)",
            A.Compose([A.ColorJitter(0.125, 0.5, 0.5, 0.05, p=1), A.ChannelShuffle(p=1)]),
            None,
        ),
        ("ElasticTransform()", A.ElasticTransform(67, 5, p=1), None),
        ("GridDistortion()", A.GridDistortion(4, 0.1, p=1), field),
    ]
    for code, theirs, opencv, *other in cases:
        given = other[0] if other else image
        peers = {
            "albumentations": reseeded(theirs, image=given),
            "a copy": each(np.copy, [given] * len(DRAWS)),
        }
        peers |= {"OpenCV": each(lambda _, opencv=opencv: opencv(), DRAWS)} if opencv else {}
        yield Row(
            "S2",
            f"`{code}`" + ", grey" * bool(other),
            keyed(
                eval(code, {name: getattr(augpad, name) for name in augpad.__all__}), image=given
            ),
            peers,
            beats={"albumentations": 3} | ({"OpenCV": 1} if opencv else {}),
            check=lambda result, given=given: result.shape == given.shape and result.std() > 0,
            items=len(DRAWS),
        )


def segmentation() -> Iterator[Row]:
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples/beside_albumentations.py"))
    image, draws = photo(600, 800), range(200)
    sample = {"image": image, "mask": image[..., 0] // 64}
    yield Row(
        "S3",
        "The segmentation example: 600x800 with a mask to 512x512",
        keyed(example["ours"], draws, **sample),
        {"albumentations": reseeded(example["theirs"], draws, **sample)},
        beats={"albumentations": 6},
        check=lambda result: result.shape == (512, 512, 3),
        items=len(draws),
    )


def pose() -> Iterator[Row]:
    image, boxes = photo(480, 640), np.float32([[230, 90, 400, 390]])
    joints, rng = np.random.default_rng(0).uniform(230, 390, (17, 2)), np.random.default_rng(0)

    def with_opencv(_: int) -> np.ndarray:
        (left, top, right, bottom), (angle, scale) = (
            boxes[0].tolist(),
            rng.uniform((-40, 0.7), (40, 1.4)),
        )
        x, y = (left + right) / 2, (top + bottom) / 2
        matrix = cv2.getRotationMatrix2D(
            (x, y), angle, scale * min(192 / (right - left), 256 / (bottom - top)) / 1.25
        )
        matrix[:, 2] += 96 - x, 128 - y
        cv2.transform(joints[None], matrix)
        return cv2.warpAffine(image, matrix, (192, 256))

    step, draws = augpad.BoxCrop((256, 192), scale=(0.7, 1.4), degrees=40), range(64)
    matrices = [step.sample(image=image, bboxes=boxes, key=key).matrix[:2] for key in draws]
    yield Row(
        "S5",
        "`BoxCrop` of a person in 480x640 to 256x192, with 17 joints",
        keyed(step, draws, image=image, bboxes=boxes, keypoints=joints),
        {
            "OpenCV": each(with_opencv, draws),
            "`warpAffine` alone": each(
                lambda matrix: cv2.warpAffine(image, matrix, (192, 256)), matrices
            ),
        },
        beats={"`warpAffine` alone": 1},
        check=lambda result: result.shape == (256, 192, 3),
        items=len(draws),
    )


GROUPS = {"S1": warps, "S2": value_steps, "S3": segmentation, "S5": pose}
