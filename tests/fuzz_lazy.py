"""A lazy array gives the bits of the same pixels in a NumPy array."""

import numpy as np
from oracle import MODES, assert_same

import augpad
from augpad import Compose


class Store:
    """The least that a lazy array has. `reads` counts how often each element was read."""

    def __init__(self, array):
        self._array, self.shape, self.dtype = array, array.shape, array.dtype
        self.reads, self.slices = np.zeros(array.shape, int), 0

    def __getitem__(self, index):
        for each, length in zip(index, self.shape, strict=True):
            assert 0 <= each.start <= each.stop <= length
            assert type(each.start) is type(each.stop) is int
            assert each.step is None
        self.reads[index] += 1
        self.slices += 1
        return self._array[index]


def random_step(rng, has_colours):
    size = rng.randint(1, 30), rng.randint(1, 30)
    outside = {"padding_mode": rng.choice(MODES), "fill": rng.choice([0, 7])}
    filters = ["nearest", "bilinear", "bicubic", "lanczos", "box"]
    scaling = {"interpolation": rng.choice(filters), "antialias": rng.random() < 0.7}
    warping = {"interpolation": rng.choice(filters[:3]), **outside}
    steps = [
        lambda: augpad.Pad([rng.choice([0, 1, 9, 100]) for _ in range(4)], **outside),
        lambda: augpad.RandomCrop(size, rng.choice([0, 3, 80]), pad_if_needed=True, **outside),
        lambda: augpad.CenterCrop(size),
        lambda: augpad.Resize((rng.randint(1, 150), rng.randint(1, 150)), **scaling),
        lambda: augpad.RandomResize(20, 90, **scaling),
        lambda: augpad.RandomResizedCrop(size, **scaling),
        lambda: augpad.RandomRotation(180, expand=rng.random() < 0.3, **warping),
        lambda: augpad.RandomAffine(40, (0.9, 0.9), (0.2, 3), 20, **warping),
        lambda: augpad.RandomApply([augpad.RandomAffine(40, (0.3, 0.3), **warping)]),
        augpad.RandomHorizontalFlip,
        augpad.RandomVerticalFlip,
        augpad.RandomRotate90,
        augpad.RandomTranspose,
        lambda: augpad.Cutout(rng.randint(1, 40)),
    ]
    colours = [
        lambda: augpad.ColorJitter(0.5, rng.choice([0, 0.5]), 0.5, 0.1),
        lambda: augpad.RandomApply([augpad.GaussianBlur(rng.choice([3, 9]), (0.5, 3))]),
        lambda: augpad.GaussianBlur((1, 5)),
        lambda: augpad.RandomAdjustSharpness(2),
        lambda: augpad.RandomErasing(value="random"),
        augpad.RandomGrayscale,
        augpad.RandomInvert,
        augpad.TrivialAugmentWide,
    ]
    return rng.choice(steps + colours * has_colours)()


def random_pipeline(rng, has_colours):
    steps = [random_step(rng, has_colours) for _ in range(rng.choice([0, 1, 1, 2, 2, 3]))]
    size, mode = (rng.randint(1, 40), rng.randint(1, 40)), rng.choice(MODES)
    padding = rng.choice([0, 0, 5, 60])
    return [*steps, augpad.RandomCrop(size, padding, pad_if_needed=True, padding_mode=mode)]


def check_lazy_transforms(rng):
    layout = rng.choice(["HW", "HWC", "HWC", "CHW", "NHWC", "NCHW", "HWN", "THWC", "NHW"])
    lengths = {"N": rng.randint(1, 3), "T": 2, "C": rng.choice([1, 3])}
    lengths |= {axis: rng.choice([1, 2, 5, 33, 64, 90]) for axis in "HW"}
    dtype = rng.choice(["u1", "u1", "f4", ">u2", "f8", "i8"])
    values = np.random.default_rng(rng.getrandbits(32)).integers(
        0, 256, [lengths[a] for a in layout]
    )
    image = (values / 255 if dtype[0] == "f" else values).astype(dtype)
    mask = values.take(0, layout.index("C")) if "C" in layout else values
    steps = random_pipeline(rng, dtype in ("u1", "f4"))
    if rng.random() < 0.2 and dtype != "i8":
        steps.append(augpad.Normalize(0.5, 0.25))
    transform, key = Compose(steps, layout=layout), rng.getrandbits(32)
    try:
        expected = transform(image=image, mask=mask, key=key)
    except ValueError:  # such as a blur that is wider than the image
        return
    for _ in range(2):  # the second call has a known form
        result = transform(image=Store(image), mask=Store(mask), key=key)
        for name in expected:
            assert_same(result[name], expected[name])
            assert result[name].flags.c_contiguous


def check_lazy_crop(rng):
    shape = [rng.choice([1, 2, 3, 10, 40]) for _ in range(rng.randint(1, 3))]
    array = np.arange(1, np.prod(shape) + 1).reshape(shape).astype(rng.choice(["i8", ">f4"]))
    axes = rng.sample(range(len(shape)), rng.randint(1, len(shape)))
    starts = [rng.choice([rng.randint(-5, 40), rng.randint(-500, 500)]) for _ in axes]
    sizes = [rng.choice([0, 1, 2, 5, 12, 100]) for _ in axes]
    options = {"axes": axes, "mode": [rng.choice(MODES) for _ in axes]}
    store, expected = Store(array), augpad.crop(array, starts, sizes, **options)
    result = augpad.crop(store, starts, sizes, **options)
    assert_same(result, expected)
    assert not np.shares_memory(result, array)
    if expected.size:  # each value names its element, so this is just what was needed
        assert_same(store.reads, np.isin(array, expected).astype(int))


CHECKS = [check_lazy_transforms, check_lazy_crop]
