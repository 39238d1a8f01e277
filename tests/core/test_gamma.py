"""`RandomGamma`, against NumPy's power in float64."""

import re

import numpy as np
import pytest

from augpad import Compose, Normalize, RandomGamma

pytestmark = pytest.mark.usefixtures("executor")
RNG = np.random.default_rng(0)


def drawn_powers(step, image, key):
    return list(
        map(float, re.findall(r"gamma(?: \d+)? ([\d.]+)", repr(step.sample(image, key=key))))
    )


@pytest.mark.parametrize("gamma", [0.05, 0.5, 1, 2.2, 30])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_every_level_is_the_rounded_power(dtype, gamma):
    white = np.iinfo(dtype).max
    levels = np.arange(white + 1)[None]
    exact = (levels / white) ** gamma * white
    result = RandomGamma(gamma)(levels.astype(dtype))
    assert result.dtype == dtype
    assert abs(result - exact).max() <= 0.5 + white * max(gamma, 1) * 3e-7  # it computes in float32


@pytest.mark.parametrize(
    ("dtype", "error"), [("float16", 1e-3), ("float32", 3e-6), ("float64", 1e-14)]
)
def test_floats_are_as_exact_as_their_dtype(dtype, error):
    image = np.concatenate([RNG.random(4000), [0, 1, 1e-3]]).astype(dtype)[None]
    for gamma in 0.3, 1.25:
        result = RandomGamma(gamma)(image)
        np.testing.assert_allclose(result, image.astype(float) ** gamma, rtol=error)
        assert result[0, -3:-1].tolist() == [0, 1]


def test_a_power_of_1_changes_nothing():
    image = RNG.random((9, 7, 3), np.float32)
    assert np.array_equal(RandomGamma(1)(image), image)


def test_each_channel_may_draw_its_own_power():
    image, step = RNG.random((6, 7, 13)), RandomGamma((0.5, 2), per_channel=True, layout="HWC")
    powers = drawn_powers(step, image, 1)
    assert len(set(powers)) == 13
    np.testing.assert_allclose(step(image, key=1), image**powers, atol=1e-4)


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_scan_keeps_its_own_range(per_channel):
    scans = RNG.normal(0, 300, (3, 2, 5, 6, 7)).astype(np.float32) * [[[[[1]]], [[[5]]]]]
    axes = (2, 3, 4) if per_channel else (1, 2, 3, 4)
    low, span = scans.min(axes, keepdims=True), np.ptp(scans, axes, keepdims=True)
    step = RandomGamma(1.7, own_range=True, per_channel=per_channel, layout="NCDHW")
    np.testing.assert_allclose(step(scans), low + span * ((scans - low) / span) ** 1.7, atol=1e-8)


def test_a_flat_image_and_missing_values_stay():
    step = RandomGamma(2, own_range=True)
    assert (step(np.full((3, 4), 7, np.uint8)) == 7).all()
    np.testing.assert_allclose(step(np.array([[np.nan, 2, 4, 6]])), [[np.nan, 2, 3, 6]])


def test_the_power_is_uniform():
    step = RandomGamma((0.5, 2), layout="NHW")
    powers = np.sort(-np.log(step(np.full((2000, 1, 1), np.exp(-1)), key=0)).ravel())
    assert abs(powers - np.linspace(0.5, 2, 2000)).max() < 0.06


def test_floats_outside_the_unit_range_need_their_own_range():
    image = RNG.integers(0, 256, (8, 8, 3), np.uint8)
    with pytest.raises(ValueError, match="own_range=True"):
        RandomGamma()(image.astype(np.float32))
    for dtype in "int16", "int64":
        with pytest.raises(TypeError, match="own_range=True"):
            RandomGamma()(image.astype(dtype))
    with pytest.raises(ValueError, match=r"Normalize.*own_range=True"):
        Compose([Normalize(0.5, 0.25), RandomGamma()])(image)
    assert Compose([Normalize(0.5, 0.25), RandomGamma(own_range=True)])(image).min() < -1


@pytest.mark.parametrize("gamma", [0, -1, (2, 1), (1, 2, 3), float("nan"), 1e9])
def test_a_bad_power_is_refused(gamma):
    with pytest.raises(ValueError, match="gamma"):
        RandomGamma(gamma)
