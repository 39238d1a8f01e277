"""Calls that once fell out of the fused program, beside the call that they should be as fast as."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np
from images import RNG, cifar_batch, photo
from timing import Per, Row, each

import augpad
from augpad import Compose, RandomCrop, SanitizeBoundingBoxes


def random_boxes(count: int, side: int) -> np.ndarray:
    starts = RNG.uniform(0, side / 2, (count, 2))
    return np.hstack([starts, starts + RNG.uniform(2, side / 2, (count, 2))])


def listed_boxes() -> Iterator[Row]:
    image, boxes = cifar_batch(1)[0], random_boxes(3, 32)
    step = Compose([augpad.PadCrop(4), augpad.RandomHorizontalFlip()], inputs={"bbox": "xywh"})
    yield Row(
        "C1",
        "Crop and flip of 32x32 with 3 boxes in a list",
        partial(step, image=image, bboxes=boxes.tolist()),
        {"an array": partial(step, image=image, bboxes=boxes)},
        within={"an array": 3},
    )
    boxes = random_boxes(100, 32) / 2
    objects = [{"bbox": box, "category_id": 1, "area": 9.5, "iscrowd": 0} for box in boxes.tolist()]
    yield Row(
        "C1",
        "The same with 100 COCO dicts, for each",
        partial(step, image, objects),
        {"an array": partial(step, image, {"bbox": boxes})},
        beyond={"an array": 2e-6},
        items=100,
    )


def new_steps() -> Iterator[Row]:
    image, numbers = photo(64, 64), range(200)  # more than any cache by their values would hold
    for name, make in {
        "Resize(n)": lambda n: augpad.Resize(20 + n % 40),
        "RandomCrop(n)": lambda n: RandomCrop(20 + n % 40),
        "RandomRotation((n, n))": lambda n: augpad.RandomRotation((n / 7, n / 7)),
        "ColorJitter(n)": lambda n: augpad.ColorJitter(0.1 + n / 999, 0.2, 0.2),
        "GaussianBlur(5, n)": lambda n: augpad.GaussianBlur(5, 0.5 + n / 99),
    }.items():
        yield Row(
            "C2",
            f"`{name}`, built for each call",
            each(lambda n, make=make: make(n)(image), numbers),
            {"a kept step": each(lambda step: step(image), list(map(make, numbers)))},
            beyond={"a kept step": 50e-6},
            items=len(numbers),
        )


def choice_of_sizes() -> Iterator[Row]:
    image, keys = photo(480, 640), range(44)
    resizes = [augpad.Resize(size, max_size=1333) for size in range(480, 801, 32)]
    choice = augpad.RandomChoice(resizes)
    by_height = {step.size: step for step in resizes}
    chosen = [by_height[len(choice(image, key=key))] for key in keys]
    yield Row(
        "C3",
        "`RandomChoice` of 11 resizes of 480x640",
        each(lambda key: choice(image, key=key), keys),
        {"the chosen resize": each(lambda step: step(image), chosen)},
        within={"the chosen resize": 1.2},
        items=len(keys),
    )


def small_windows() -> Iterator[Row]:
    large = photo(1280, 1280)
    small = large[:64, :64].copy()
    for name, step in {
        "RandomAffine": augpad.RandomAffine(30, scale=(0.8, 1.2), interpolation="bilinear"),
        "RandomPerspective": augpad.RandomPerspective(0.3, p=1),
        "ColorJitter": augpad.ColorJitter(0.4, saturation=0.4, hue=0.1),
        "RandomGamma": augpad.RandomGamma(),
    }.items():
        cropped = Compose([step, RandomCrop(64)])
        yield Row(
            "C4",
            f"`{name}` of 1280x1280, then a crop of 64x64",
            each(lambda key, cropped=cropped: cropped(large, key=key), range(32)),
            {"a 64x64 image": each(lambda key, step=step: step(small, key=key), range(32))},
            within={"a 64x64 image": 3},
            items=32,
        )


def sanitised_crops() -> Iterator[Row]:
    image = photo(128, 128)
    sample = {"image": image, "bboxes": random_boxes(8, 128), "labels": np.arange(8)}
    for least, as_list in itertools.product((0, 0.3), (False, True)):
        step = Compose([RandomCrop(64), SanitizeBoundingBoxes(min_visibility=least)])
        call = sample | {name: sample[name].tolist() for name in ("bboxes", "labels") if as_list}
        yield Row(
            "C5",
            f"Crop of 64x64 with 8 boxes{' in a list' * as_list}, sanitised"
            + " with `min_visibility`" * bool(least),
            partial(step, **call),
            {"the crop alone": partial(RandomCrop(64), **call)},
            within={"the crop alone": 3},
        )
    step = Compose([RandomCrop(64), SanitizeBoundingBoxes(min_visibility=0.3)], layout="NHWC")
    many, few = ({name: [own] * count for name, own in sample.items()} for count in (1024, 64))
    yield Row(
        "C5",
        "The same with `min_visibility` on a list of 1,024, for each",
        partial(step, **many),
        {"a list of 64": Per(partial(step, **few), 64)},
        within={"a list of 64": 2},
        items=1024,
    )


GROUPS = {
    "C1": listed_boxes,
    "C2": new_steps,
    "C3": choice_of_sizes,
    "C4": small_windows,
    "C5": sanitised_crops,
}
