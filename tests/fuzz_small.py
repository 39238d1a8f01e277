"""Small images, whose gathers get tables or one loop of permutes from their second call on."""

import fuzz
import numpy as np
import oracle
from oracle import MODES, assert_same

import augpad


def random_case(rng):
    """A transform, what it should give for the key 0, and its input's shape and dtype."""
    layout = rng.choice(["HWC", "HWC", "CHW", "HW"])
    lengths = {"H": rng.choice([1, 2, 7, 32]), "C": rng.choice([1, 2, 3, 3, 4, 5])}
    lengths["W"] = rng.choice([1, 2, 5, 16, 17, 28, 32, 32, 33, 42, 43, 64, 65, 128, 129])
    channels = lengths["C"] if "C" in layout else 1
    pad, mode = rng.choice([0, 1, 4, 4, 50, 300]), rng.choice(MODES)
    size = [rng.randint(1, lengths[axis] + min(2 * pad, 9)) for axis in "HW"]
    options = {
        "size": rng.choice([None, tuple(size)]),
        "padding_mode": mode,
        "fill": rng.choice([0, 9, tuple(range(1, channels + 1))]),
    }
    chain = [("PadCrop", {"padding": dict.fromkeys("HW", (pad, pad)), **options})]
    chain.append(("RandomFlip", {"p": 0.5, "axes": "HW"}))
    if rng.random() < 0.5:
        chain.append(("Normalize", {"mean": np.linspace(-0.2, 0.6, channels), "std": 0.3}))
    steps = [getattr(augpad, name)(**arguments) for name, arguments in chain]
    dtype = np.dtype(rng.choice(["u1", "u1", "u1", "u2", ">u2", "i4", "f2", "f4", "f8"]))

    def expected(array):
        return oracle.run_chain(chain, array, layout, 5, (0,))

    shape = tuple(lengths[axis] for axis in layout)
    return augpad.Compose(steps, layout=layout, seed=5), expected, shape, dtype


def assert_calls_agree(transform, expected, array):
    general, *later = (transform(array, key=0) for _ in range(3))
    tolerance = 2e-3 if general.dtype == "f2" else 1e-5
    np.testing.assert_allclose(general, expected(array), tolerance, tolerance)
    for result in later:
        assert_same(result, general)


def check_small_images(rng):
    transform, expected, shape, dtype = random_case(rng)
    assert_calls_agree(transform, expected, fuzz.random_array(rng, shape, dtype))


CHECKS = [check_small_images]
