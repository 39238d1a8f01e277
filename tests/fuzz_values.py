"""Noise, filters, dropout, fields and volumes: the kernels against their portable forms."""

import fuzz_warp
import numpy as np
from fuzz import random_array
from fuzz_windows import assert_portable_form_agrees
from oracle import MODES

import augpad

REALS = ["u1"] * 6 + ["f4"] * 3 + ["i1", "u2", ">u2", "i2", "i4", "f2", "f8"]
IMAGES, VOLUMES = ["HWC", "HWC", "HWC", "CHW", "HW", "NHWC", "NCHW"], ["DHW", "CDHW", "DHWC"]


def random_images(rng, layout, dtype):
    """Widths that end within a vector of each size, and some that fill several."""
    lengths = {"N": [1, 3], "C": [1, 2, 3, 3, 3, 4, 13], "D": [1, 2, 9], "H": [1, 2, 9, 17, 40, 67]}
    shape = [rng.choice(lengths.get(axis, [1, 3, 8, 22, 33, 64, 90])) for axis in layout]
    images = random_array(rng, shape, dtype)
    if images.dtype.kind == "f":
        return images / images.dtype.type(17)
    return images * images.dtype.type(2) if dtype == "u1" and rng.random() < 0.7 else images


def random_value_step(rng):
    """A step, a layout, and images that it takes."""
    layout, chance = rng.choice(IMAGES * 2 + VOLUMES), {"p": rng.choice([1, 1, 0.6])}
    is_per_channel, axes = rng.random() < 0.5, "DHW" if "D" in layout else "HW"
    filters = [rng.choice(["nearest", "bilinear"]) for _ in range(2)]
    step, dtypes = rng.choice(
        [
            (augpad.RandomIntensity((0.2, 3), 0.3, per_channel=is_per_channel, **chance), REALS),
            (augpad.GaussianNoise(0.01, (0, 0.4), rng.random() < 0.5, **chance), REALS),
            (augpad.Standardize(per_channel=is_per_channel), REALS),
            (augpad.CLAHE((1, 9), rng.choice([1, 2, (3, 2)]), **chance), ["u1"] * 5 + ["f4", "u2"]),
            (augpad.MotionBlur((1, rng.choice([7, 41])), **chance), REALS),
            (augpad.MedianBlur((1, rng.choice([3, 5, 7])), **chance), REALS),
            (augpad.GaussianBlur(axes=rng.choice([axes, axes[0], "W"]), **chance), REALS),
            (augpad.JPEG((1, 100), **chance), ["u1"]),
            (augpad.Downscale((0.1, 1), interpolation=filters, **chance), REALS),
            (augpad.CoarseDropout((0, 9), (0.01, 1), 1, **chance), REALS),
            (augpad.RandomChannelPermutation(**chance), REALS),
            (augpad.ChannelDropout((0, 1), 1, **chance), REALS),
        ]
    )
    images = random_images(rng, layout, rng.choice(dtypes))
    has_one_channel = "C" not in layout or images.shape[layout.index("C")] == 1
    if has_one_channel and isinstance(step, augpad.ChannelDropout):
        return random_value_step(rng)
    return [step], layout, images


def random_field_or_volume(rng):
    layout = rng.choice(IMAGES + VOLUMES * 2)
    options = {
        "interpolation": rng.choice(["nearest", "bilinear", "bilinear", "bicubic"]),
        "padding_mode": rng.choice(["constant"] * 4 + list(MODES)),
        "fill": 1,
        "p": rng.choice([1, 1, 0.6]),
    }
    steps = [
        augpad.ElasticTransform(rng.choice([0, 20, 900]), rng.choice([1, 5, 30]), **options),
        augpad.GridDistortion(rng.choice([1, 4, 30]), rng.choice([0.1, 0.4, 1]), **options),
    ]
    if "D" in layout:
        scale, spacing = rng.choice([None, (0.3, 3)]), rng.choice([None, (3, 1, 0.7)])
        steps += 3 * [augpad.RandomAffine3D(180, scale, 0.2, spacing=spacing, **options)]
    return [rng.choice(steps)], layout, random_images(rng, layout, rng.choice(fuzz_warp.REALS))


def check_value_bytes(rng):
    steps, layout, images = random_value_step(rng)
    steps += [augpad.CenterCrop(rng.choice([1, 5, 20]))] * rng.randrange(2)
    if isinstance(steps[0], augpad.Downscale):  # a resize's two forms may round differently
        steps[0] = augpad.Downscale((0.1, 1), interpolation="nearest")
    key = rng.getrandbits(32)
    assert_portable_form_agrees(lambda: augpad.Compose(steps, layout=layout), image=images, key=key)


def check_field_and_volume_bytes(rng):
    steps, layout, images = random_field_or_volume(rng)
    steps += [augpad.CenterCrop(rng.choice([1, 5, 20]))] * rng.randrange(2)
    mask = random_array(rng, images.shape, rng.choice(["u1", "i2", "i8"]))
    call = {"image": images, "mask": mask, "key": rng.getrandbits(32)}
    assert_portable_form_agrees(lambda: augpad.Compose(steps, layout=layout), **call)


def check_box_crop_bytes(rng):
    image = random_images(rng, "HWC", "u1")
    corners = np.sort(
        np.random.default_rng(rng.getrandbits(32)).random((rng.randint(1, 5), 2, 2)), 1
    )
    boxes = (corners * image.shape[1::-1]).reshape(-1, 4)
    if boxes.max() <= 2:  # which would be refused, as they look like fractions
        return check_box_crop_bytes(rng)
    step = rng.choice([augpad.RandomIoUCrop(trials=5), augpad.BoxCrop(20, degrees=40, shift=0.2)])
    call = {"image": image, "bboxes": boxes, "key": rng.getrandbits(32)}
    assert_portable_form_agrees(lambda: augpad.Compose([step], layout="HWC"), **call)


def check_nearest_resizes_of_many_rows(rng):
    """From 64 rows on, a table of shuffles repays the time that it takes to make."""
    shape, size = ([rng.randint(64, 90), rng.randint(1, 200)] for _ in range(2))
    image = random_array(rng, (*shape, rng.choice([1, 1, 3])), rng.choice(["u1", "u1", "i2", "f4"]))
    steps = [augpad.Resize(size, "nearest"), augpad.RandomFlip("HW")]
    key = rng.getrandbits(32)
    assert_portable_form_agrees(lambda: augpad.Compose(steps, layout="HWC"), image=image, key=key)


CHECKS = [
    check_value_bytes,
    check_field_and_volume_bytes,
    check_box_crop_bytes,
    check_nearest_resizes_of_many_rows,
]
