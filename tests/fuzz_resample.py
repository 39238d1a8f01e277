"""Random resizings against the filters in float64, and fused steps against separate ones."""

import numpy as np
import oracle_resample as oracle
from fuzz import NUMBERS, random_array

import augpad
from augpad.ops._gather import Conversion
from augpad.ops._resample import AxisScaling, ResamplePass

LAYOUTS = ["HW", "HWC", "HWC", "CHW", "CHW", "WHC", "THWC", "CTHW", "NHWC", "NCHW", "DHW", "DHWC"]


def random_length(rng, most=300):
    return rng.randint(1, min(most, rng.choice([3, 12, 40, 40, 70, 300])))


def random_image(rng, layout, dtype):
    most = 300 if len(layout) < 4 and "D" not in layout else 40
    others = {"C": rng.choice([1, 2, 3, 3, 3, 4, 7]), "T": 2, "N": rng.randint(1, 3)}
    shape = [others.get(letter) or random_length(rng, most) for letter in layout]
    return random_array(rng, tuple(shape), dtype)


def random_filter(rng):
    return {"interpolation": rng.choice(oracle.INTERPOLATIONS), "antialias": rng.random() < 0.8}


def check_resize(rng):
    layout, options = rng.choice(LAYOUTS), random_filter(rng)
    image = random_image(rng, layout, rng.choice([*NUMBERS, "u1", "u1", "u4", "i8", "?"]))
    most = 40 if "D" in layout else 300
    sizes = {layout.index(axis): random_length(rng, most) for axis in "DHW" if axis in layout}
    resize = augpad.Resize(list(sizes.values()), layout=layout, **options)
    result, mask = resize(image=image, mask=image).values()
    oracle.assert_close(result, oracle.resize(image, sizes, **options), image)
    assert np.array_equal(mask, oracle.nearest(image, sizes))


def check_resized_crop(rng):
    """Each sample's pixels, mask and points come from the window that the plan's matrix names."""
    images, options = random_image(rng, "NHWC", rng.choice(["u1", "u1", "f4"])), random_filter(rng)
    size = random_length(rng, 70), random_length(rng, 70)
    crop = augpad.RandomResizedCrop(size, layout="NHWC", seed=rng.getrandbits(32), **options)
    plan, points = crop.sample(images), np.zeros((len(images), 1, 2))
    result = plan.apply(image=images, mask=images[..., 0], keypoints=points)
    for index, (image, matrix) in enumerate(zip(images, plan.matrix, strict=True)):
        scale, origin = matrix.diagonal()[:2], matrix[:2, 2]
        left, top = np.rint(0.5 - (origin + 0.5) / scale).astype(int)
        width, height = np.rint(size[::-1] / scale).astype(int)
        window, sizes = image[top : top + height, left : left + width], dict(enumerate(size))
        assert window.shape[:2] == (height, width)
        oracle.assert_close(result["image"][index], oracle.resize(window, sizes, **options), image)
        assert np.array_equal(result["mask"][index], oracle.nearest(window[..., 0], sizes))
        assert np.allclose(result["keypoints"][index, 0], origin)


def random_step(rng):
    size, options = (random_length(rng, 70), random_length(rng, 70)), random_filter(rng)
    return rng.choice(
        [
            lambda: augpad.Resize(size, **options),
            lambda: augpad.Resize(size[0], max_size=80, **options),
            lambda: augpad.RandomResizedCrop(size, **options),
            lambda: augpad.RandomResize(size[0], size[0] + 9, **options),
            lambda: augpad.ScaleJitter(size, **options),
            lambda: augpad.CenterCrop(size),
            lambda: augpad.RandomCrop(size, pad_if_needed=True, padding_mode="edge"),
            lambda: augpad.PadCrop(2, padding_mode=rng.choice(["constant", "symmetric"])),
            lambda: augpad.Cutout(3),
            lambda: augpad.RandomApply([random_step(rng), random_step(rng)]),
            lambda: augpad.RandomRotation(30),
            augpad.RandomTranspose,
            augpad.RandomHorizontalFlip,
            augpad.RandomVerticalFlip,
        ]
    )()


def check_fusion(rng):
    layout = rng.choice(["HWC", "CHW", "THWC"])
    image = random_image(rng, layout, rng.choice(["u1", "u1", "u1", "u2", "f4", "i4"]))
    if max(image.shape) > 20 * min(image.shape[layout.index(axis)] for axis in "HW"):
        image = random_array(rng, tuple([20 if x in "HW" else 3 for x in layout]), image.dtype)
    steps = [random_step(rng) for _ in range(rng.randint(2, 4))]
    if rng.random() < 0.5:
        steps.insert(rng.choice([len(steps), rng.randint(0, len(steps))]), augpad.Normalize(0.5, 2))
    inputs = {"image": image, "mask": image, "keypoints": np.array([[1.0, 2.0]])}
    key = rng.getrandbits(32)
    fused = augpad.Compose(steps, layout=layout)(**inputs, key=key)
    for place, step in enumerate(steps):  # a step's draws follow its place
        inputs = augpad.Compose([augpad.Pad(0)] * place + [step], layout=layout)(**inputs, key=key)
    assert np.array_equal(fused["image"], inputs["image"])
    assert np.array_equal(fused["mask"], inputs["mask"])
    assert np.allclose(fused["keypoints"], inputs["keypoints"])


def check_junk_passes(rng):
    """The kernel refuses a bad pass, or stays in bounds, which the sanitizers would report."""

    def mostly(good):
        return (
            good if rng.random() < 0.96 else rng.choice([-1, 0, 1, 2, 99, 2**31, -(2**60), 2**60])
        )

    letters = rng.choice(["HW", "HWC", "CHW", "THWC", "DHW"])
    image = random_image(rng, letters, rng.choice(["u1", "f4", "c16"]))
    shape, scalings = list(image.shape), {}
    for place, letter in enumerate(letters):
        if letter in "DHW":
            length, shape[place] = shape[place], random_length(rng, 40)
            scalings[letter] = AxisScaling(*map(mostly, (0, length, shape[place], 0, 1)))
    coefficients = (0.5,) * rng.choice([0, 0, 1, 3])
    junk = ResamplePass(
        letters=letters,
        shape=tuple([mostly(length) % 99 for length in shape]),
        source_dtype=image.dtype,
        dtype=np.dtype("f4") if coefficients or rng.random() < 0.1 else image.dtype,
        scalings=scalings,
        premultiply=rng.random() < 0.2,
        sources=tuple(map(mostly, range(len(letters)))),
        conversion=Conversion(0, coefficients, coefficients),
        **random_filter(rng),
    )
    try:
        result = junk.compiled and junk.compiled.run(image, (), None, None, None)
    except (TypeError, ValueError):
        return
    assert result is None or result.shape == junk.shape


CHECKS = [check_resize, check_resized_crop, check_fusion, check_junk_passes]
