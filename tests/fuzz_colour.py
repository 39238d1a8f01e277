"""Random cases of the colour steps, filters and policies."""

import pickle

import fuzz
import numpy as np
import oracle_colour as oracle
from portable import without_kernels

import augpad

DTYPES = ["u1", "u1", "u1", "u2", ">u2", "f2", "f4", ">f4", "f8"]
LAYOUTS = ["HWC", "HWC", "CHW", "HW", "NHWC", "NCHW", "THWC", "NTCHW", "WHC", "CDHW", "HWNC"]


def random_pictures(rng, layout, channels):
    """Values over some or all of the dtype's range, in any memory."""
    lengths = {"H": rng.choice([1, 2, 3, 9, 32, 70]), "W": rng.choice([1, 2, 3, 11, 32, 33, 100])}
    shape = [(lengths | {"C": channels}).get(letter) or rng.choice([1, 2, 3]) for letter in layout]
    dtype = np.dtype(rng.choice(DTYPES))
    low, high = rng.choice([(0, 1), (0, 1), (0.2, 0.5), (0.3, 0.3), (-0.5, 1.5)])
    values = np.random.default_rng(rng.getrandbits(32)).uniform(low, high, shape).clip(0, 1)
    values = (values * (np.iinfo(dtype).max if dtype.kind == "u" else 1)).astype(dtype)
    if layout.endswith("C") and rng.random() < 0.2:  # as Pillow keeps RGB, with no last spare slot
        strides = np.empty((*shape[:-1], channels + 1), dtype).strides
        slots = values.size // channels * (channels + 1) - 1
        view = np.ndarray(shape, dtype, np.zeros(slots, dtype), 0, strides)
    else:
        view = fuzz.random_array(rng, tuple(shape), dtype.str)
    if not view.flags.writeable:
        view = np.ndarray(shape, dtype, bytearray(values.nbytes + 1), 1)  # unaligned
    view[...] = values
    return view


def frames(array, layout):
    """Each frame, as HWC."""
    if "C" not in layout:
        array, layout = array[..., None], layout + "C"
    array = np.moveaxis(array, [layout.index(letter) for letter in "HWC"], [-3, -2, -1])
    return array.reshape(-1, *array.shape[-3:])


def fixed_step(rng, white):
    """A step that draws nothing, and its oracle."""
    factor, turns = rng.choice([0, 1, rng.uniform(0, 1.9)]), rng.uniform(-0.5, 0.5)
    threshold, bits = white * rng.randrange(5) / 4, rng.randrange(9)
    width, height = (rng.choice([1, 3, 5, 9, 23]) for _ in range(2))
    sigma = rng.choice([0.01, 0.3, 1, 2, 50])
    cases = [
        (augpad.ColorJitter, {"brightness": (factor, factor)}, oracle.brightness, factor),
        (augpad.ColorJitter, {"contrast": (factor, factor)}, oracle.contrast, factor),
        (augpad.ColorJitter, {"saturation": (factor, factor)}, oracle.saturation, factor),
        (augpad.ColorJitter, {"hue": (turns, turns)}, oracle.hue, turns),
        (augpad.RandomGrayscale, {"p": 1}, oracle.grey),
        (augpad.RandomInvert, {"p": 1}, oracle.invert),
        (augpad.RandomSolarize, {"threshold": threshold, "p": 1}, oracle.solarize, threshold),
        (augpad.RandomPosterize, {"bits": bits, "p": 1}, oracle.posterize, bits),
        (augpad.RandomAutocontrast, {"p": 1}, oracle.autocontrast),
        (augpad.RandomEqualize, {"p": 1}, oracle.equalize),
        (
            augpad.RandomAdjustSharpness,
            {"sharpness_factor": factor, "p": 1},
            oracle.sharpen,
            factor,
        ),
        (
            augpad.GaussianBlur,
            {"kernel_size": (width, height), "sigma": sigma},
            oracle.blur,
            width,
            height,
            sigma,
        ),
    ]
    cls, arguments, function, *numbers = rng.choice(cases)
    return cls(**arguments), lambda image: function(image, *numbers)


def random_steps(rng, white):
    jitter = [rng.choice([None, 0.4, 0.9]) for _ in range(3)] + [rng.choice([None, 0.5])]
    steps = [
        lambda: augpad.ColorJitter(*jitter),
        lambda: augpad.RandomGrayscale(0.5),
        lambda: augpad.RandomSolarize(white / 2),
        lambda: augpad.RandomPosterize(rng.randrange(9)),
        lambda: augpad.RandomAdjustSharpness(rng.uniform(0, 3)),
        lambda: augpad.GaussianBlur(rng.choice([3, 9, (1, 5)])),
        lambda: augpad.AutoAugment(rng.choice(["imagenet", "cifar10", "svhn"])),
        lambda: augpad.PadCrop({"H": 2, "W": 2}),
        lambda: augpad.Cutout(2),
        lambda: augpad.RandomApply([augpad.GaussianBlur(5), augpad.ColorJitter(*jitter)]),
        lambda: augpad.RandomChoice([augpad.RandomInvert(1), augpad.GaussianBlur(3)]),
        augpad.RandomAutocontrast,
        augpad.RandomEqualize,
        augpad.RandomInvert,
        augpad.RandomHorizontalFlip,
        augpad.TrivialAugmentWide,
        augpad.RandAugment,
    ]
    return [rng.choice(steps)() for _ in range(rng.randint(1, 3))]


def check_colour_step(rng):
    layout = rng.choice(LAYOUTS)
    array = random_pictures(rng, layout, rng.choice([1, 3, 3]))
    step, expected = fixed_step(rng, oracle.white_of(array))
    before, result = array.copy(), augpad.Compose([step], layout=layout)(array)
    assert np.array_equal(array, before)
    assert not np.shares_memory(array, result)
    for frame, source in zip(frames(result, layout), frames(array, layout), strict=True):
        oracle.assert_close(frame, expected(source))


def check_colour_chain(rng):
    """Fusing, batching and the source's strides change no bit."""
    layout = rng.choice(["NHWC", "NCHW", "NTHWC", "NHW"])
    batch = random_pictures(rng, layout, rng.choice([1, 3, 3]))
    steps, key = random_steps(rng, oracle.white_of(batch)), rng.getrandbits(20)
    result = augpad.Compose(steps, layout=layout)(batch, key=key)
    sample = rng.randrange(len(batch))
    alone = np.ascontiguousarray(batch[sample])
    for place, step in enumerate(steps):  # the pads keep each step's place, and so its draws
        alone = augpad.Compose([augpad.Pad(0)] * place + [step], layout=layout[1:])(
            alone, key=(key, sample)
        )
    np.testing.assert_array_equal(result[sample], alone)


def check_colour_portable(rng):
    """The portable forms give the kernels' bits."""
    layout = rng.choice(LAYOUTS)
    array = random_pictures(rng, layout, rng.choice([1, 3, 3]))
    transform = augpad.Compose(random_steps(rng, oracle.white_of(array)), layout=layout)
    key = rng.getrandbits(20)
    result = transform(array, key=key)
    with without_kernels():
        portable = pickle.loads(pickle.dumps(transform))(array, key=key)
    if array.dtype.itemsize == 8 and ("Jitter" in repr(transform) or "Augment" in repr(transform)):
        # A mean in float64 depends on the order of its sum, and a threshold may follow it.
        assert np.isclose(result, portable, 0, 1e-12).mean() > 0.9 or np.ptp(array) == 0
    else:
        np.testing.assert_array_equal(result, portable)


CHECKS = [check_colour_step, check_colour_chain, check_colour_portable]
