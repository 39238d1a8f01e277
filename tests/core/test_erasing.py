"""RandomErasing."""

import math

import numpy as np
import pytest

from augpad import Compose, Normalize, PadCrop, RandomApply, RandomErasing
from augpad.arrays import _native

DTYPES = ["?", "u1", "i1", "u2", ">i2", "u4", "i8", "u8", "f2", "f4", "f8"]
QUARTER = {"p": 1, "scale": (0.25, 0.25), "ratio": (1, 1)}


def test_one_box_is_covered_and_targets_stay(executor, batch):
    erase = RandomErasing(1, (0.125, 0.125), (2, 2), (0, 7, 9), seed=0)
    result = erase(image=batch, mask=batch[..., 0], bboxes=[[[0, 0, 40, 4]]] * 12)
    assert np.array_equal(result["mask"], batch[..., 0]) and result["bboxes"][0] == [[0, 0, 40, 4]]
    for before, after in zip(batch, result["image"], strict=True):
        top, left = np.argwhere(after[..., 0] == 0)[0]
        expected = before.copy()
        expected[top : top + 16, left : left + 8] = 0, 7, 9
        assert np.array_equal(after, expected) and (after[..., 0] == 0).sum() == 128


def test_every_place_is_drawn_and_p_is_kept(executor):
    erased = RandomErasing(0.25, (0.25, 0.25), (1, 1), 1, layout="NHW", seed=0)(
        np.zeros((2000, 4, 4), "u1")
    )
    assert len(np.unique(erased, axis=0)) == 1 + 3 * 3
    assert erased.any((1, 2)).mean() == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("value", [0, "random"])
@pytest.mark.parametrize("shape", [(1, 1), (0, 5), (1, 100), (8, 8)])
def test_a_box_that_never_fits_erases_nothing(executor, shape, value):
    image = np.ones(shape, "u1")
    assert np.array_equal(RandomErasing(1, (1, 1), value=value)(image), image)


def test_noise_on_bytes_covers_0_to_255(executor):
    images = np.zeros((8, 128, 128, 3), "u1")
    counts = np.bincount(RandomErasing(**QUARTER, value="random", seed=0)(images).ravel())
    counts[0] -= images.size * 3 // 4
    expected = images.size / 4 / 256
    assert len(counts) == 256 and ((counts - expected) ** 2 / expected).sum() < 330  # p = 0.001


def test_noise_on_floats_is_normal_and_independent(executor):
    result = RandomErasing(**QUARTER, value="random", seed=0)(np.full((8, 128, 128, 3), np.nan))
    noise = result[~np.isnan(result)].reshape(8, 64, 64, 3)
    for x in np.linspace(-3, 3, 13):
        assert (noise < x).mean() == pytest.approx((1 + math.erf(x / 2**0.5)) / 2, abs=0.006)
    for axis in range(4):
        assert abs((noise * np.roll(noise, 1, axis)).mean()) < 0.012


@pytest.mark.parametrize("dtype", DTYPES)
def test_noise_is_the_same_in_any_layout_and_executor(dtype, monkeypatch):
    images = np.zeros((3, 2, 20, 41, 3), dtype)

    def erase(array, layout):
        return RandomErasing(1, value="random", layout=layout)(array, key=4)

    result = erase(images, "NTHWC")
    assert result.any() and np.array_equal(result[:, 0], result[:, 1])
    assert np.array_equal(erase(np.moveaxis(images, 4, 2), "NTCHW"), np.moveaxis(result, 4, 2))
    monkeypatch.setattr(_native, "kernels", None)
    assert np.array_equal(erase(images, "NTHWC"), result)


def test_noise_in_a_box_wider_than_the_kernels_buffer(monkeypatch):
    erase, image = RandomErasing(1, (0.5, 0.5), (0.001, 0.001), "random"), np.zeros((4, 4000))
    result = erase(image, key=0)
    assert np.count_nonzero(result[2]) > 2000
    monkeypatch.setattr(_native, "kernels", None)
    assert np.array_equal(erase(image, key=0), result)


@pytest.mark.parametrize("value", [0, "random"])
def test_it_fuses_and_has_plans(executor, batch, value):
    steps = [PadCrop(2), Normalize(0.5, 0.25), RandomApply([RandomErasing(1, value=value)])]
    transform = Compose(steps, seed=0)
    result, plain = transform(batch, key=1), Compose(steps[:2], seed=0)(batch, key=1)
    assert 0 < (result != plain).any((1, 2, 3)).sum() < 12 and (result == plain).mean() > 0.7
    assert np.array_equal(transform.sample(batch, key=1).apply(batch), result)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"scale": (0.5, 0.1)}, "least, greatest"),
        ({"scale": (0, 2)}, "from 0 to 1"),
        ({"ratio": (0, 2)}, "ratio="),
        ({"value": "noise"}, '"random"'),
        ({"value": (1, 2)}, "has 2 values"),
        ({"value": 0.5}, "does not fit dtype uint8"),
    ],
)
def test_bad_arguments(arguments, error, image):
    with pytest.raises(ValueError, match=error):
        RandomErasing(**arguments)(image)
