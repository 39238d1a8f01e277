"""Perspectives and curves against their portable forms, and any step before a small crop."""

import fuzz_warp
import numpy as np
import oracle_warp
from fuzz import NUMBERS, random_array
from oracle import MODES
from portable import without_kernels

import augpad
from augpad.expr._values import Values
from augpad.ops._maps import ProjectiveMap
from augpad.ops._warp import WarpPass


def assert_portable_form_agrees(make, **call):
    with without_kernels():
        expected = make()(**call)
    for name, result in make()(**call).items():
        np.testing.assert_array_equal(result, expected[name], strict=True)


def random_perspective(rng, **settings):
    return augpad.RandomPerspective(
        rng.choice([0.05, 0.5, 0.5, 1]), rng.choice([1, 0.8]), **settings
    )


def check_perspective_bytes(rng):
    size = [rng.choice([1, 2, 5, 31, 33, 70, 70, 150]) for _ in "HW"]
    image = fuzz_warp.random_image(rng, size, rng.choice(fuzz_warp.REALS))
    given, layout, _ = fuzz_warp.in_layout(rng, image)
    settings = fuzz_warp.random_settings(rng, image, rng.choice(oracle_warp.INTERPOLATIONS))
    step = random_perspective(rng, layout=layout, **settings)
    boxes = np.array([[0, 0, size[1], size[0]], [0.25, 0.5, 0.75, 1]])
    call = {"image": given, "bboxes": boxes, "keypoints": boxes[:, :2], "key": rng.getrandbits(32)}
    assert_portable_form_agrees(lambda: augpad.Compose([step]), **call)


def check_any_projective_map(rng):
    """Also those that no step draws: turned, with the horizon in view, or of absurd numbers."""
    shape = rng.choice([3, 40, 90]), rng.choice([7, 40, 90, 130]), rng.choice([1, 3, 3])
    image = np.ascontiguousarray(random_array(rng, shape, rng.choice(["u1", "f4"])))
    matrix = np.eye(3) + [
        [rng.gauss(0, x) for x in row] for row in ([0.5, 0.5, 20],) * 2 + ([0.01, 0.01, 0.3],)
    ]
    matrix = matrix.round(rng.choice([0, 9, 9, 9])) * rng.choice([1] * 9 + [-1, 1e-30, 1e25, 1e38])
    if rng.random() < 0.1:
        matrix.flat[rng.randrange(9)] = rng.choice([0, np.nan, np.inf, 1e12, 1e-44])
    corners = [rng.choice([0, 0, 0, 5, -9, 300]) for _ in range(4)]
    warp = WarpPass(
        letters="HWC",
        shape=(rng.choice([2, 50]), rng.choice([9, 50, 140]), shape[2]),
        source_dtype=image.dtype,
        dtype=image.dtype,
        map=ProjectiveMap(matrix.ravel().tolist(), corners),
        taps=rng.choice([1, 2, 2, 4]),
        mode=rng.choice(["constant"] * 5 + list(MODES)),
        fill=np.full((1, 1, 1), 7, image.dtype),
        premultiplies=False,
    )
    if warp.compiled:
        result = warp.compiled.run(image, (), None, None, None)
        np.testing.assert_array_equal(result, warp.run(image, Values(())), strict=True)


def check_gamma_bytes(rng):
    layout = rng.choice(["HWC", "CHW", "NHWC", "NCHW", "CDHW"])
    shape = [rng.choice([1, 2, 3] if axis in "NCD" else [1, 7, 40]) for axis in layout]
    image = random_array(rng, tuple(shape), rng.choice(NUMBERS))
    options = {
        "own_range": image.dtype.name not in ("uint8", "uint16") or rng.random() < 0.5,
        "p": rng.choice([1, 0.6]),
    }
    options |= {"per_channel": rng.random() < 0.5, "layout": layout}
    gamma = rng.choice([(0.8, 1.25), (0.001, 0.1), (1, 1000), 1])
    assert_portable_form_agrees(
        lambda: augpad.RandomGamma(gamma, **options), image=image, key=rng.getrandbits(32)
    )


def check_a_crop_of_anything(rng):
    """Only the crop's window is computed, and it has the bytes that it has in the whole."""
    size, count = (rng.randint(60, 130), rng.randint(80, 130)), rng.choice([None, None, 3])
    image = random_array(rng, (count or 1, *size, 3), "u1") * np.uint8(3)
    image = image / np.float32(255) if rng.random() < 0.3 else image
    border = {"padding_mode": rng.choice(["constant"] * 3 + list(MODES))}
    warp = border | {"interpolation": rng.choice(oracle_warp.INTERPOLATIONS)}
    makers = [
        lambda: augpad.RandomAffine(180, (0.3, 0.3), (0.5, 2), 20, **warp),
        lambda: random_perspective(rng, **warp),
        lambda: augpad.ColorJitter(0.4, rng.choice([0, 0.4]), 0.4, 0.1),
        lambda: augpad.RandomGamma(own_range=rng.random() < 0.3, p=0.8),
        lambda: augpad.GaussianBlur(rng.choice([3, 9])),
        lambda: augpad.RandomAdjustSharpness(2),
        lambda: augpad.RandomErasing(0.9, value=rng.choice([0, "random"])),
        lambda: augpad.RandomApply([augpad.RandomRotation(90, **warp), augpad.RandomInvert()]),
        lambda: augpad.Resize((100, 120)),
        lambda: augpad.PadCrop(20, **border),
        augpad.RandomHorizontalFlip,
        augpad.RandAugment,
    ]
    steps = [rng.choice(makers)() for _ in range(rng.randint(1, 3))]
    crop = augpad.RandomCrop(rng.randint(1, 40), padding=rng.choice([0, 0, 30]), **border)
    inputs = {"image": image, "mask": (image[..., 0] > image[..., 1]).astype("u1")}
    inputs = inputs if count else {name: each[0] for name, each in inputs.items()}
    layout, key = "NHWC" if count else "HWC", rng.getrandbits(32)
    whole = augpad.Compose(steps, layout=layout)(**inputs, key=key)
    # Steps that do nothing keep the crop at its place, and so keep its draws.
    alone = augpad.Compose([augpad.Pad(0)] * len(steps) + [crop], layout=layout)
    fused = augpad.Compose([*steps, crop], layout=layout)(**inputs, key=key)
    np.testing.assert_equal(fused, alone(**whole, key=key))


CHECKS = [
    check_perspective_bytes,
    check_any_projective_map,
    check_gamma_bytes,
    check_a_crop_of_anything,
]
