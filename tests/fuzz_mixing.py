"""Random cases for the choices, erasing and mixing."""

import contextlib

import numpy as np
from fuzz import NUMBERS, random_array
from portable import without_kernels

import augpad
from augpad.arrays import _native
from augpad.arrays._types import SCALARS
from augpad.expr._values import Values
from augpad.ops._noise import NoisePass

# Steps that draw nothing that matters, so that a branch has one right result.
CERTAIN = [
    lambda rng: augpad.RandomHorizontalFlip(1),
    lambda rng: augpad.RandomVerticalFlip(1),
    lambda rng: augpad.RandomTranspose(1),
    lambda rng: augpad.Pad(
        rng.randrange(4), 9, rng.choice(["constant", "edge", "reflect", "wrap"])
    ),
    lambda rng: augpad.CenterCrop((rng.randint(3, 14), rng.randint(3, 14)), fill=5),
    lambda rng: augpad.PadTo(multiple=rng.choice([4, 7]), anchor="end"),
    lambda rng: augpad.Resize((rng.randint(3, 14), rng.randint(3, 14))),
    lambda rng: augpad.RandomRotation((30, 30), expand=rng.random() < 0.5),
    lambda rng: augpad.RandomInvert(1),
    lambda rng: augpad.RandomGrayscale(1),
    lambda rng: augpad.GaussianBlur(3, 1.0),
    lambda rng: augpad.Cutout(999, fill=3),
]


def random_steps(rng, count, depth):
    """Steps, and every list of plain steps that a sample can take through them."""
    steps, paths = [], [[]]
    for _ in range(count):
        kind = rng.choice(["plain", "apply", "choice"]) if depth and len(paths) < 5 else "plain"
        if kind == "plain":
            step = rng.choice(CERTAIN)(rng)
            ways = [[step]]
        elif kind == "apply":
            inner, ways = random_steps(rng, rng.randint(1, 2), depth - 1)
            step, ways = augpad.RandomApply(inner, seed=rng.choice([None, 1])), [[], *ways]
        else:
            branches = [random_steps(rng, rng.randint(0, 2), depth - 1) for _ in range(2)]
            step = augpad.RandomChoice([augpad.Compose(inner) for inner, _ in branches])
            ways = [way for _, own in branches for way in own]
        steps.append(step)
        paths = [path + way for path in paths for way in ways]
    return steps, paths


def check_choices(rng):
    """Each sample's image, mask and points are those of one path, run step by step."""
    steps, paths = random_steps(rng, rng.randint(1, 3), 2)
    image = random_array(rng, (rng.randint(4, 12), rng.randint(4, 12), 3), "u1")
    sample = {"image": image, "mask": image[..., 0], "keypoints": np.array([[1.0, 2.0]])}
    outcomes = []
    for path in paths:
        outcomes.append(sample)
        for step in path:
            outcomes[-1] = augpad.Compose([step], layout="HWC")(**outcomes[-1])
    transform = augpad.Compose(steps, layout="NHWC")
    join = np.stack if len({each["image"].shape for each in outcomes}) == 1 else list
    with without_kernels() if rng.random() < 0.2 else contextlib.nullcontext():
        batch = {name: join([value] * 6) for name, value in sample.items()}
        result = transform(**batch, key=rng.getrandbits(32))
    for image, mask, points in zip(*result.values(), strict=True):
        assert any(
            np.array_equal(image, each["image"])
            and np.array_equal(mask, each["mask"])
            and np.allclose(points, each["keypoints"])
            for each in outcomes
        ), transform


def random_batch(rng, dtypes):
    """A layout, an array in it, and the same array as NTHWC."""
    layout = "".join(rng.sample("NTHWC", 5)) if rng.random() < 0.5 else "NTHWC"
    lengths = {"N": rng.randint(1, 5), "T": rng.randint(1, 2), "C": rng.randint(1, 4)}
    lengths |= {axis: rng.choice([1, 2, 5, 9, 33, 70]) for axis in "HW"}
    array = random_array(rng, tuple(lengths[axis] for axis in layout), rng.choice(dtypes))
    return layout, array, lambda other: np.einsum(f"{layout}->NTHWC", other)


def check_erasing(rng):
    """Noise lands in the box that a constant fills, and is the same in both executors."""
    layout, array, _ = random_batch(rng, [*NUMBERS, "?"])
    options = {"p": 0.8, "scale": (0, rng.random()), "ratio": (0.1, 9), "layout": layout}
    inside = augpad.RandomErasing(value=1, **options)(np.zeros(array.shape), key=1) == 1
    result = augpad.RandomErasing(value="random", **options)(array, key=1)
    assert np.array_equal(result[~inside], array[~inside])
    assert inside.sum() < 100 or (result != array)[inside].mean() > 0.25
    with without_kernels():
        assert np.array_equal(augpad.RandomErasing(value="random", **options)(array, key=1), result)


def check_mixing(rng):
    layout, array, plain = random_batch(rng, NUMBERS)
    count, before = len(plain(array)), array.copy()
    step = rng.choice([augpad.MixUp, augpad.CutMix])(alpha=rng.choice([0.1, 1, 8]))
    copy = [augpad.Compose([])] * rng.randint(0, 1)  # after which it mixes in place
    transform = augpad.Compose([*copy, step], layout=layout, inputs=("image", None))
    result, soft = transform(array, np.eye(count), key=1)
    own, mixed = plain(array).astype(float), plain(result).astype(float)
    if isinstance(step, augpad.MixUp):
        error = {"f2": 0.01, "f4": 1e-5, "f8": 1e-12}.get(array.dtype.str[1:], 0.5001)
        assert np.abs(mixed - np.tensordot(soft.astype(float), own, 1)).max() <= error
    else:
        marks = np.empty(array.shape)
        plain(marks)[...] = np.arange(count).reshape(-1, 1, 1, 1, 1)
        origins = plain(transform(marks, np.eye(count), key=1)[0]).astype(int)
        assert np.array_equal(mixed, np.take_along_axis(own, origins, 0))
        shares = [np.bincount(each.ravel(), minlength=count) / each.size for each in origins]
        assert np.allclose(soft, shares, atol=1e-6)
    with without_kernels():
        assert np.array_equal(transform(array, np.eye(count), key=1)[0], result)
    assert np.array_equal(array, before)


def check_junk_mixing(rng):
    """The kernels refuse or clip what does not fit. The sanitizers watch the rest."""
    if _native.kernels is None:
        return

    def number():
        return rng.choice([0, 0, 0, 0, 1, 1, 2, 3, -1, 2**24, 2**40, -(2**60)])

    shape = tuple(rng.choice([0, 1, 2, 3, 3, 3]) for _ in range(rng.choice([6, 6, 6, 5])))
    source = random_array(rng, shape, rng.choice([*NUMBERS, "c8", "S3", "O"]))
    source, before = source.copy() if rng.random() < 0.8 else source, source.copy()
    table = np.zeros((5, shape[0]), np.int64) + np.array([[0], [0], [1], [0], [1]])
    for _ in range(rng.randrange(3) if table.size else 0):
        table.flat[rng.randrange(table.size)] = number()
    with contextlib.suppress(TypeError, ValueError):
        target = np.empty(shape, rng.choice([source.dtype] * 5 + ["u1"]))
        _native.kernels.mix(
            source, target, rng.choice([*SCALARS, "other"]), table, number(), number()
        )
    assert np.array_equal(source, before)

    image = random_array(rng, (3, 5), "u2")
    box = {name: (number(), number()) for name in ("rows", "columns", "key")}
    dtypes = {"source_dtype": image.dtype, "dtype": image.dtype}
    noise = NoisePass(letters="HW", shape=(3, 5), **dtypes, **box)
    result = noise.compiled.run(image, (), None, None, None)
    if min(box["key"]) >= 0 and max(box["key"]) < 2**32:
        assert np.array_equal(result, noise.run(image, Values(())))


CHECKS = [check_choices, check_erasing, check_mixing, check_junk_mixing]
