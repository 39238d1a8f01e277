"""`RandomIntensity`, `GaussianNoise` and `Standardize` against their formulas."""

import math
import re

import numpy as np
import pytest

import augpad
from augpad import (
    CenterCrop,
    ColorJitter,
    Compose,
    GaussianNoise,
    RandomApply,
    RandomIntensity,
    Standardize,
)

pytestmark = pytest.mark.usefixtures("executor")
DTYPES = "uint8", "int8", "uint16", "int16", "int32", "float16", "float32", "float64", ">u2"


def bands(dtype, shape=(9, 11, 13)):
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    if dtype.kind == "f":
        return rng.normal(0.5, 2, shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape).astype(dtype)


def drawn(step, image, key, name):
    return [
        float(x)
        for x in re.findall(rf"{name}(?: \d+)? ([-\d.e]+)", repr(step.sample(image, key=key)))
    ]


@pytest.mark.parametrize("dtype", DTYPES)
def test_intensity_follows_its_formula(dtype):
    image, dtype = bands(dtype), np.dtype(dtype)
    result = RandomIntensity(1.5, (-0.25, -0.25), layout="HWC")(image)
    assert result.dtype == dtype.newbyteorder("=")
    if dtype.kind == "f":
        np.testing.assert_allclose(result, image.astype(float) * 1.5 - 0.25, 1e-3, 1e-6)
    else:
        limits = np.iinfo(dtype)
        exact = np.clip(image.astype(float) * 1.5 - 0.25 * limits.max, limits.min, limits.max)
        assert abs(result - exact).max() <= 0.51


def test_each_channel_draws_its_own_intensity():
    image, step = bands("float32"), RandomIntensity((0.5, 2), 0.3, per_channel=True, layout="HWC")
    scales, shifts = (drawn(step, image, 1, name) for name in ("scale", "shift"))
    assert len(set(scales)) == len(set(shifts)) == 13 and max(map(abs, shifts)) <= 0.3
    np.testing.assert_allclose(step(image, key=1), image * scales + shifts, atol=1e-3)


@pytest.mark.parametrize(
    "step", [RandomIntensity(1, 20), GaussianNoise(sigma=10), GaussianNoise(-3)]
)
def test_an_amount_in_levels_is_refused(step):
    with pytest.raises(ValueError, match=r"share of white.*divide it by 255"):
        step(np.zeros((4, 4), np.uint8))


@pytest.mark.parametrize(("levels", "deviation"), [(10, 10.0), (1, 1.04)])
def test_noise_on_bytes_is_rounded(levels, deviation):
    noisy = GaussianNoise(sigma=levels / 255)(np.full((400, 400), 128, np.uint8), key=0)
    assert noisy.mean() == pytest.approx(128, abs=0.06)
    assert noisy.std() == pytest.approx(deviation, rel=0.006)


def test_noise_is_normal_and_white():
    step = GaussianNoise(1, 2, clip=False, layout="NDHWC")
    noise = (step(np.zeros((3, 7, 30, 41, 5), np.float32), key=0) - 1) / 2
    shares = np.sort(np.vectorize(math.erf)(noise.ravel() / math.sqrt(2))) / 2 + 0.5
    assert abs(shares - np.linspace(0, 1, noise.size)).max() < 1.7 / math.sqrt(noise.size)
    for axis in range(noise.ndim):
        for lag in 1, 2, 4:
            if lag < noise.shape[axis]:
                assert abs((noise * np.roll(noise, lag, axis)).mean()) < 0.015


def test_only_clip_keeps_floats_in_range():
    grey = np.full((30, 30), 0.5, np.float32)
    free = GaussianNoise(sigma=1, clip=False)(grey, key=0)
    assert free.min() < -1 and np.array_equal(GaussianNoise(sigma=1)(grey, key=0), free.clip(0, 1))
    with pytest.raises(ValueError, match="clip=False"):
        GaussianNoise()(free * 3)
    scan = GaussianNoise(sigma=0.001)(np.full((30, 30), -1000, np.int16))
    assert scan.dtype == np.int16 and scan.mean() == pytest.approx(-1000, abs=6)


@pytest.mark.parametrize("per_channel", [True, False])
@pytest.mark.parametrize("dtype", DTYPES)
def test_standardize_follows_its_formula(dtype, per_channel):
    batch = bands(dtype, (2, 3, 4, 9, 11))
    exact, axes = batch.astype(float), (2, 3, 4) if per_channel else (1, 2, 3, 4)
    exact = (exact - exact.mean(axes, keepdims=True)) / exact.std(axes, keepdims=True)
    result = Standardize(per_channel=per_channel, layout="NCDHW")(batch)
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, exact, atol=1e-5)


def test_standardize_takes_flat_images_gaps_and_large_means():
    assert not Standardize()(np.full((30, 31), 0.1, np.float32)).any()
    np.testing.assert_array_equal(
        Standardize()(np.array([[np.nan, 1, 3, np.inf]])), [[np.nan, -1, 1, np.inf]]
    )
    assert Standardize()(np.array([[1e12, 1e12 + 2]])).tolist() == [[-1, 1]]


def test_standardize_is_for_all_samples_and_leaves_no_white(image):
    with pytest.raises(ValueError, match="same for all samples"):
        RandomApply([Standardize()])(image)
    with pytest.raises(ValueError, match="before the Normalize or Standardize"):
        Compose([Standardize(), ColorJitter(0.2)])(image)


@pytest.mark.parametrize("layout", ["HWC", "CHW", "WHC", "HCW"])
def test_neither_a_layout_nor_a_later_crop_changes_a_value(layout):
    image = bands("uint16", (90, 101, 3))
    order = ["HWC".index(axis) for axis in layout]
    for step in GaussianNoise(), Standardize(), RandomIntensity(per_channel=True):
        expected = CenterCrop(7)(step(image, key=1)).transpose(order)
        both = Compose([step, CenterCrop(7)], layout=layout)
        np.testing.assert_array_equal(both(image.transpose(order).copy(), key=1), expected)


def test_amounts_in_other_units_are_refused():
    image = np.full((8, 8, 3), 0.5)
    with pytest.raises(ValueError, match=r"sigma .* divide it by 255"):
        augpad.GaussianNoise(sigma=25)(image)
    with pytest.raises(ValueError, match=r"shift .* divide it by 255"):
        augpad.Compose([augpad.RandomInvert(), augpad.RandomIntensity(shift=20)])(image)
    with pytest.raises(ValueError, match="divide it by 100"):
        augpad.RandomGamma((80, 120))
    assert augpad.RandomIntensity(1, (20, 20))(image).max() == 20.5  # floats of no known range
