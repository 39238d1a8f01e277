"""Steps that are a few lines of Python over a primitive, beside OpenCV and NumPy."""

from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
from images import photo
from rows_program import random_boxes
from timing import Row, each

import augpad

KEYS = range(8)


def perspectives() -> Iterator[Row]:
    step = augpad.RandomPerspective(p=1)
    for (height, width), dtype in (
        ((375, 500), "uint8"),
        ((1024, 1024), "uint8"),
        ((375, 500), "float32"),
    ):
        image = photo(height, width).astype(dtype)
        matrices = [step.sample(image, key=key).matrix for key in KEYS]
        theirs = partial(cv2.warpPerspective, image, dsize=(width, height))
        expected = theirs(matrices[-1]).astype(float)
        yield Row(
            "28",
            f"`RandomPerspective` of {height}x{width}x3 {dtype}",
            each(lambda key, image=image: step(image, key=key), KEYS),
            {"OpenCV": each(theirs, matrices)},
            {"OpenCV": 1},
            check=lambda result, expected=expected: abs(result - expected).mean() < 0.5,
            items=len(KEYS),
        )


def gammas() -> Iterator[Row]:
    levels = photo(512, 512)
    floats, step = levels.astype("f4") / 255, augpad.RandomGamma(1.3)

    def by_table() -> np.ndarray:
        return cv2.LUT(levels, ((np.arange(256) / 255) ** 1.3 * 255).round().astype("u1"))

    for image, theirs in (levels, by_table), (floats, partial(cv2.pow, floats, 1.3)):
        yield Row(
            "28",
            f"`RandomGamma` of 512x512x3 {image.dtype}",
            partial(step, image),
            {"OpenCV": theirs},
            {"OpenCV": 1},
            check=partial(np.allclose, theirs(), atol=1e-5),
        )


def mosaics() -> Iterator[Row]:
    images = [photo(480, 640, n) for n in range(16)]
    targets = {"bboxes": [random_boxes(7, 480) for _ in images], "labels": [np.arange(7)] * 16}
    canvas = np.zeros((1280, 1280, 3), np.uint8)
    yield Row(
        "28",
        "`Mosaic(1280)` of 16 photos of 480x640 with 7 boxes, for each",
        partial(augpad.Mosaic(1280, layout="NHWC"), image=images, **targets),
        {"a copy": lambda: [canvas.copy() for _ in images]},
        items=16,
    )


GROUPS = {"28": lambda: [*perspectives(), *gammas(), *mosaics()]}
