"""Random warps and quarter turns against the oracle."""

import pickle

import numpy as np
import oracle_warp
from fuzz import DTYPES, random_array
from oracle import MODES
from portable import without_kernels

import augpad

REALS = ["u1"] * 6 + ["f4", "f4", "?", "i1", "u2", "i2", ">u2", "u4", "i4", "i8", "u8", "f2", "f8"]


def random_size(rng):
    return tuple(rng.choice([1, 2, 3, 5, 8, 16, 17, 31, 32, 33, 40, 70]) for _ in "HW")


def random_image(rng, size, dtype):
    """HWC, in any memory, but most often in the ones that have loops of their own."""
    channels, style = rng.choice([1, 1, 2, 3, 3, 3, 4, 5]), rng.randrange(4)
    image = random_array(rng, (*size, channels + (style == 0)), dtype)
    if dtype == "u1":
        image = image * np.uint8(3)
    if style == 0:
        return np.ascontiguousarray(image)[..., :channels]
    return np.ascontiguousarray(image) if style == 1 else image


def random_settings(rng, image, interpolation):
    fill = [
        rng.randrange(2 if image.dtype == bool else 100)
        for _ in range(rng.choice([1, image.shape[2]]))
    ]
    mode = rng.choice(["constant"] * 4 + list(MODES))
    return {"interpolation": interpolation, "padding_mode": mode, "fill": fill}


def in_layout(rng, image):
    """The image as HWC or as dense CHW, that layout, and the way back."""
    if rng.random() < 0.5:
        return image, "HWC", lambda result: result
    return (
        np.ascontiguousarray(image.transpose(2, 0, 1)),
        "CHW",
        lambda result: result.transpose(1, 2, 0),
    )


def random_affine(rng, **settings):
    center = rng.choice([None, None, (0, 0), (rng.uniform(-20, 60), rng.uniform(-20, 60))])
    if rng.random() < 0.3:
        degrees = rng.choice([5, 180, (90, 90), (-180, -180)])
        return augpad.RandomRotation(degrees, expand=rng.random() < 0.5, center=center, **settings)
    return augpad.RandomAffine(
        rng.choice([0, 3, 180]),
        rng.choice([None, (0.2, 0.2), (1, 0)]),
        rng.choice([None, None, (0.7, 1.5), (0.05, 0.6), (2, 30)]),
        rng.choice([None, None, 20, (-60, 60, -60, 60)]),
        center=center,
        **settings,
    )


def check_affine(rng):
    """The image, its mask, boxes and points all follow the plan's matrix."""
    size, interpolation = random_size(rng), rng.choice(oracle_warp.INTERPOLATIONS)
    image = random_image(rng, size, rng.choice(REALS))
    settings, mask_fill = random_settings(rng, image, interpolation), rng.choice([None, 99])
    given, layout, back = in_layout(rng, image)
    step = random_affine(rng, **settings, mask_fill=mask_fill, layout=layout)
    mask = random_array(rng, size, rng.choice(["u1", "i8", "f4"]))
    corners = np.array([[rng.uniform(0, n) for n in size[::-1]] for _ in range(4)])
    boxes = np.sort(corners.reshape(2, 2, 2), 1).reshape(2, 4)
    call, key = {"image": given, "mask": mask, "keypoints": corners}, rng.getrandbits(32)
    call["bboxes"] = boxes + np.array([0, 0, 1, 1])
    result, plan = step(**call, key=key), step.sample(given, key=key)
    matrix, mode = plan.matrix, settings["padding_mode"]
    assert (
        result["image"].dtype.str[1:] == image.dtype.str[1:] and result["mask"].shape == plan.size
    )
    oracle_warp.assert_matches(
        back(result["image"]), image, matrix, interpolation, mode, settings["fill"]
    )
    mask_rule = ("constant", mask_fill) if mask_fill else (mode, 0)
    oracle_warp.assert_matches(result["mask"], mask, matrix, "nearest", *mask_rule)
    np.testing.assert_allclose(result["keypoints"], oracle_warp.points(corners, matrix), atol=1e-8)
    np.testing.assert_allclose(
        result["bboxes"], oracle_warp.boxes(call["bboxes"], matrix, plan.size), atol=1e-8
    )
    np.testing.assert_allclose(
        plan.invert(keypoints=result["keypoints"])["keypoints"], corners, atol=1e-8
    )
    undone = plan.invert(mask=result["mask"], fill=7)["mask"]
    oracle_warp.assert_matches(undone, result["mask"], np.linalg.inv(matrix), fill=7)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(plan)).apply(image=given)["image"], result["image"]
    )


def check_warp_bytes(rng):
    """The kernel and the portable form agree to the bit, also on NaNs and on absurd matrices."""
    interpolation = rng.choice(oracle_warp.INTERPOLATIONS)
    image = random_image(rng, random_size(rng), rng.choice(REALS))
    if image.dtype.kind == "f" and image.flags.writeable and rng.random() < 0.5:
        image[rng.randrange(len(image)), ::3] = rng.choice([np.nan, np.inf, -np.inf])
    given, layout, _ = in_layout(rng, image)
    settings = random_settings(rng, image, interpolation) | {"layout": layout}
    if rng.random() < 0.1:
        scale, far = 10 ** rng.uniform(-9, 9), rng.choice([0, 1e5, -1e9])
        step = augpad.RandomAffine(180, None, (scale, scale), 89.999, center=(far, 3), **settings)
    else:
        step = random_affine(rng, **settings)
    key, twin = rng.getrandbits(32), pickle.dumps(step)
    with without_kernels():
        expected = pickle.loads(twin)(image=given, key=key)["image"]
    np.testing.assert_array_equal(step(image=given, key=key)["image"], expected, strict=True)


def check_upright_bytes(rng):
    """Tall uint8 images that are only scaled and shifted have a loop of their own."""
    size = rng.randint(48, 70), rng.choice([1, 2, 11, 43, 90, 700])
    image = random_image(rng, size, "u1")
    given, layout, _ = in_layout(rng, image)
    settings = random_settings(rng, image, "bilinear") | {"layout": layout}
    scale, angle = rng.choice([(0.2, 0.5), (0.5, 1.5), (2, 9)]), rng.choice([0, 0, 0, 180])
    step = augpad.RandomAffine((angle, angle), (0.6, 0.6), scale, **settings)
    key, twin = rng.getrandbits(32), pickle.dumps(step)
    with without_kernels():
        expected = pickle.loads(twin)(image=given, key=key)["image"]
    np.testing.assert_array_equal(step(image=given, key=key)["image"], expected, strict=True)


def check_warp_among_steps(rng):
    """A batch through pads, flips and warps equals its samples through those steps one by one."""
    size, count = random_size(rng), rng.choice([1, 2, 5])
    batch = random_array(rng, (count, *size, rng.choice([1, 3])), rng.choice(["u1", "f4"]))
    choices = [
        lambda: random_affine(rng, interpolation=rng.choice(["nearest", "bilinear"]), fill=9),
        augpad.RandomRotate90,
        augpad.RandomTranspose,
        augpad.RandomHorizontalFlip,
        lambda: augpad.Pad((1, 2), padding_mode="edge"),
        lambda: augpad.CenterCrop((9, 20)),
    ]
    steps = [rng.choice(choices)() for _ in range(rng.randint(1, 3))] + [augpad.CenterCrop(12)]
    key = rng.getrandbits(32)
    results = augpad.Compose(steps, layout="NHWC")(batch, key=key)
    for index, (sample, result) in enumerate(zip(batch, results, strict=True)):
        for place, step in enumerate(steps):
            # Steps that do nothing keep this one at its place, and so keep its draws.
            alone = augpad.Compose([augpad.Pad(0)] * place + [step], layout="HWC")
            sample = alone(sample, key=(key, index))
        np.testing.assert_array_equal(result, sample, strict=True)


def check_quarter_turns(rng):
    size = random_size(rng)
    image = random_image(rng, size, rng.choice(DTYPES))
    given, layout, back = in_layout(rng, image)
    places = np.arange(size[0] * size[1]).reshape(size)
    if rng.random() < 0.6:
        step, moves = (
            augpad.RandomRotate90(layout=layout),
            [lambda a, k=k: np.rot90(a, k) for k in range(4)],
        )
    else:
        step, moves = (
            augpad.RandomTranspose(layout=layout),
            [lambda a: a, lambda a: a.swapaxes(0, 1)],
        )
    x, y = rng.randrange(size[1]), rng.randrange(size[0])
    call = {
        "image": given,
        "mask": places,
        "keypoints": np.array([[x, y]]),
        "bboxes": np.array([[x, y, x + 1, y + 1]]),
    }
    plan = step.sample(given, key=rng.getrandbits(32))
    result = plan.apply(**call)
    move = next(move for move in moves if np.array_equal(move(places), result["mask"]))
    np.testing.assert_array_equal(back(result["image"]), move(image), strict=True)
    ((row, column),) = np.argwhere(result["mask"] == places[y, x])
    np.testing.assert_array_equal(result["keypoints"], [[column, row]], strict=True)
    np.testing.assert_array_equal(
        result["bboxes"], [[column, row, column + 1, row + 1]], strict=True
    )
    for name, undone in plan.invert(**result).items():
        np.testing.assert_array_equal(undone, call[name], strict=True)


CHECKS = [
    check_affine,
    check_warp_bytes,
    check_upright_bytes,
    check_warp_among_steps,
    check_quarter_turns,
]
