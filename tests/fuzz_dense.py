"""Random cases for foreground crops, flow and the visibility of boxes."""

import pickle

import numpy as np
from fuzz import random_array
from oracle import MODES, assert_same

import augpad
from augpad.arrays import _native

MASK_DTYPES = ["u1", "u1", "?", "i1", "u2", ">i2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def in_other_memory(rng, values):
    array = random_array(rng, values.shape, values.dtype)
    if not array.flags.writeable:
        return values
    array[...] = values
    return array


def portably(function):
    kernels, _native.kernels = _native.kernels, None
    try:
        return function()
    finally:
        _native.kernels = kernels


def check_foreground_crop(rng):
    """The window is a true one with foreground, whatever the memory, the executor and the way."""
    layout = rng.choice(["HW", "HW", "W", "DHW", "HWC", "CDHW", "THW", "NHW", "HNW"])
    lengths = {"N": 3, "T": 2, "C": 2} | {x: rng.choice([1, 2, 5, 17, 20]) for x in "DH"}
    lengths["W"] = rng.choice([1, 3, 16, 40, 250])
    shape, spatial = [lengths[x] for x in layout], [x for x in layout if x in "DHW"]
    values = np.zeros(shape, rng.choice(MASK_DTYPES))
    for _ in range(rng.choice([0, 1, 1, 3, 20])):
        starts = [rng.randrange(n) for n in shape]
        values[tuple(slice(at, at + rng.choice([1, 1, 35])) for at in starts)] = rng.randint(1, 3)
    size, ignore = [rng.randint(1, 6) for _ in spatial], rng.choice([None, 2, (1, 3, 700, -1, 0.5)])
    options = {"ignore": ignore, "by_class": rng.random() < 0.5, "layout": layout}
    options |= {"inputs": ("image", "mask")}
    image, key = np.arange(1, values.size + 1).reshape(shape), rng.getrandbits(32)
    mask = in_other_memory(rng, values)
    crop = augpad.ForegroundCrop(size, **options)
    places, patch = crop(image, mask, key=key)

    assert_same(patch, np.where(places, values.flat[places - 1], 0).astype(values.dtype))
    others = tuple(axis for axis, letter in enumerate(layout) if letter != "N")
    had, has = ((~np.isin(x, np.append(ignore or 0, 0))).any(others) for x in (values, patch))
    assert np.array_equal(had, has)
    fresh = augpad.ForegroundCrop(size, **options)
    assert_same(portably(lambda: fresh(image, values, key=key))[0], places)
    plan = pickle.loads(pickle.dumps(crop.sample(image, mask, key=key)))
    assert_same(plan.apply(image, np.zeros_like(values))[0], places)


def random_steps(rng, modes):
    def border():
        return {"padding_mode": rng.choice(modes), "fill": 9, "mask_fill": 7}

    def size():
        return rng.randint(12, 40), rng.randint(12, 40)

    makers = [
        lambda: augpad.RandomHorizontalFlip(),
        lambda: augpad.RandomVerticalFlip(),
        lambda: augpad.RandomRotate90(),
        lambda: augpad.RandomTranspose(),
        lambda: augpad.PadCrop(rng.randint(0, 9), **border()),
        lambda: augpad.CenterCrop(size(), **border()),
        lambda: augpad.Resize(size()),
        lambda: augpad.RandomResizedCrop(size(), (0.3, 1)),
        lambda: augpad.RandomAffine(180, (0.1, 0.1), (0.7, 1.4), 15, "bilinear", **border()),
        lambda: augpad.RandomRotation(90, "bilinear", expand=True, **border()),
        lambda: augpad.RandomApply([rng.choice(makers[:-1])()]),
    ]
    return [rng.choice(makers)() for _ in range(rng.randint(1, 4))]


def check_flow(rng):
    """The field is an image's pixels, with vectors that go through the plan's matrix."""
    steps = random_steps(rng, [mode for mode in MODES if mode not in ("reflect", "symmetric")])
    shape, dtype = (rng.randint(8, 30), rng.randint(8, 30), 2), rng.choice(["f4", ">f4", "f8"])
    flow, key = random_array(rng, shape, dtype), rng.getrandbits(32)
    transform = augpad.Compose(steps, layout="HWC", inputs=("image", "image", "flow"))
    native = flow.astype(flow.dtype.newbyteorder("="))
    pixels, border, result = transform(native, np.zeros_like(native), flow, key=key)
    matrix = transform.sample(flow, flow, flow, key=key).matrix[:2, :2]
    np.testing.assert_allclose(result, (pixels - border) @ matrix.T, atol=2e-3)


def check_flow_with_mirrored_borders(rng):
    """Fused or step by step, natively or not, the field is the same."""
    options = {"layout": "NHWC", "inputs": "flow"}
    steps = [*random_steps(rng, ["reflect", "symmetric"]), augpad.CenterCrop(20)]
    flow, key = random_array(rng, (2, 11, 14, 2), rng.choice(["f4", "f8"])), rng.getrandbits(32)
    result = augpad.Compose(steps, **options)(flow, key=key)
    portable = portably(lambda: augpad.Compose(steps, **options)(flow, key=key))
    np.testing.assert_allclose(result, portable, atol=2e-3)
    listed = augpad.Compose(steps, **options)(list(flow), key=key)
    np.testing.assert_allclose(result, listed, atol=2e-3)


def check_visibility(rng):
    """Under pads, crops and flips, the share that is left is that of the box's painted pixels."""
    height, width, count = rng.randint(8, 20), rng.randint(8, 20), rng.randint(0, 6)
    boxes, masks = np.zeros((count, 4), rng.choice(["i8", "f4"])), np.zeros((count, height, width))
    for box, mask in zip(boxes, masks, strict=True):
        (left, right), (top, bottom) = (
            sorted(rng.sample(range(n + 1), 2)) for n in (width, height)
        )
        box[:], mask[top:bottom, left:right] = (left, top, right, bottom), 1
    makers = [
        augpad.RandomHorizontalFlip,
        augpad.RandomRotate90,
        lambda: augpad.PadCrop(rng.randint(1, 5)),
        lambda: augpad.RandomApply([augpad.CenterCrop(rng.randint(5, 20))]),
        lambda: augpad.RandomApply([augpad.PadCrop(3), augpad.Lambda(lambda image: image)]),
        lambda: augpad.Lambda(lambda image: image),
    ]
    steps, least = [rng.choice(makers)() for _ in range(4)], rng.choice([0, 0.25, 0.5, 0.75, 1])
    call = {"image": np.zeros((height, width)), "bboxes": boxes, "masks": masks}
    call |= {"labels": np.arange(count), "key": rng.getrandbits(32)}
    moved = augpad.Compose(steps)(**call)
    left = moved["masks"].sum((1, 2))
    rows = np.flatnonzero((left > 0) & (left >= least * masks.sum((1, 2))))
    result = augpad.Compose([*steps, augpad.SanitizeBoundingBoxes(min_visibility=least)])(**call)
    for name in "bboxes", "masks", "labels":
        assert_same(result[name], moved[name][rows])


CHECKS = [check_foreground_crop, check_flow, check_flow_with_mirrored_borders, check_visibility]
