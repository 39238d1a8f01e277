"""Raw integers, floats from 0 to 1 and normalised values: a step gets what it is meant for."""

import numpy as np
import pytest
from oracle import assert_same

import augpad
from augpad import ColorJitter, Compose, Lambda, Loader, Normalize, Pad, RandomApply, Views

pytestmark = [pytest.mark.usefixtures("executor"), pytest.mark.filterwarnings("error")]
IMAGE = np.random.default_rng(0).integers(256, size=(60, 80, 3), dtype="u1")
LEVELS, UNIT = IMAGE.astype("f4"), IMAGE / np.float32(255)
SCORES = (UNIT - 0.45) / 0.23
NEED_UNIT = [
    lambda: ColorJitter(0.2),
    lambda: augpad.RandomInvert(1e-9),
    lambda: augpad.RandomSolarize(0.5),
    lambda: augpad.RandomPosterize(4),
    lambda: augpad.RandomAdjustSharpness(2),
    augpad.RandomAutocontrast,
    augpad.RandomEqualize,
    augpad.RandAugment,
    augpad.TrivialAugmentWide,
    augpad.AutoAugment,
    lambda: Normalize(0.45, 0.23),
    lambda: RandomApply([ColorJitter(0.2), Lambda(np.copy)], p=1e-9),
]


@pytest.mark.parametrize("make", NEED_UNIT)
def test_floats_in_another_range_are_refused(make):
    step = make()
    for image, advice in 2 * [(LEVELS, "divide it by 255"), (SCORES, "normalised already")]:
        with pytest.raises(ValueError, match=advice):
            step(image)
    assert step(UNIT + np.random.default_rng(0).normal(0, 0.2, UNIT.shape)).shape == UNIT.shape


@pytest.mark.parametrize("make", NEED_UNIT)
@pytest.mark.parametrize("between", [[], [Pad(1)], [Views([Pad(1)])], [Lambda(np.copy)], [np.copy]])
def test_normalised_values_are_refused(make, between):
    with pytest.raises(ValueError, match="takes floats from 0 to 1"):
        Compose([Normalize(0.45, 0.23), *between, make()])(IMAGE)


def test_what_the_program_knows_needs_no_pixels():
    with pytest.raises(ValueError, match="before the Normalize"):
        Compose([Normalize(0.5, 0.5), ColorJitter(0.2)])(np.full((8, 8, 3), 255, "u1"))


def test_some_steps_take_any_range():
    for step in augpad.Grayscale(), augpad.GaussianBlur(3, 1), Normalize(0, 1), Pad(1):
        np.testing.assert_allclose(step(LEVELS), step(UNIT) * 255, atol=1e-3)


@pytest.mark.parametrize("undo", [Normalize(-2, 4), Lambda(lambda x: x / 4 + 0.5)])
def test_a_normalize_may_be_undone(undo):
    steps = Compose([Normalize(0.5, 0.25), undo, augpad.RandomInvert(1)])
    np.testing.assert_allclose(steps(IMAGE), 1 - UNIT, atol=1e-5)


def test_the_first_image_that_is_not_blank_is_checked_and_no_later_one():
    step = ColorJitter(0.2)
    for blank in 3 * [np.zeros_like(UNIT), np.ones_like(UNIT), np.full_like(UNIT, np.nan)]:
        step(blank)
    with pytest.raises(ValueError, match="255"):
        step(LEVELS)
    step(UNIT)
    assert step(LEVELS[:9]).shape == (9, 80, 3)


def test_a_loader_checks_all_of_its_first_batch():
    for data in np.stack([UNIT, LEVELS]), [UNIT, LEVELS]:
        with pytest.raises(ValueError, match="255"):
            next(iter(Loader(data, batch_size=2, transform=ColorJitter(0.2), shuffle=False)))


def test_a_dark_image_or_a_hot_pixel_decides_nothing():
    step, hot = ColorJitter(0.2), UNIT.copy()
    hot[0, 0] = 40
    for image in LEVELS / 30, hot:
        step(image)
    with pytest.raises(ValueError, match="255"):
        step(LEVELS)


def test_a_bright_image_from_minus_one_to_one_decides_nothing():
    step = ColorJitter(0.2)
    step(UNIT * 1.4 - 0.4)
    with pytest.raises(ValueError, match="normalised"):
        step(UNIT * 2 - 1)


def test_a_check_behind_a_function_does_not_wait_for_a_draw():
    with pytest.raises(ValueError, match="255"):
        RandomApply([Lambda(np.copy), ColorJitter(0.2)], p=1e-9)(LEVELS)


def test_a_later_step_shows_that_a_fill_was_in_levels():
    with pytest.raises(ValueError, match="white is 1"):
        Compose([Pad(2, fill=114), Normalize(0.45, 0.23)])(UNIT)


@pytest.mark.parametrize("image", [LEVELS, IMAGE.astype(int)])
def test_a_scale_says_what_the_units_are(image):
    with pytest.raises(ValueError, match="scale=1/255"):
        Normalize(0.45, 0.23)(image)
    for step in Normalize(0.45, 0.23, scale=1 / 255), Normalize(0.45 * 255, 0.23 * 255):
        np.testing.assert_allclose(step(image), SCORES, atol=1e-4)


@pytest.mark.parametrize(
    "steps",
    [
        [Normalize(0, 255)],
        [Normalize(127.5, 127.5)],
        [Normalize(0, 1), Normalize(127.5, 127.5, scale=1)],
        [Normalize(0, 1), Normalize(0.5, 0.5, scale=1 / 255)],
    ],
)
def test_nothing_is_scaled_twice(steps):
    with pytest.raises(ValueError, match="scaled twice"):
        Compose(steps)(IMAGE)


def test_a_scale_is_no_flag():
    with pytest.raises(ValueError, match=r"leave it out.*scale=1"):
        Normalize(0.5, 0.5, scale=True)


@pytest.mark.parametrize(
    "step",
    [
        Pad(2, fill=114),
        Pad(2, fill=(0, 0, 255)),
        augpad.RandAugment(fill=128),
        augpad.RandomErasing(value=128),
        augpad.Cutout(4, fill=128),
        augpad.RandomRotation(9, fill=128),
    ],
)
def test_a_fill_in_levels_is_refused_after_scaling(step):
    for scaling in Normalize(0, 1), Normalize(0.45, 0.23):
        with pytest.raises(ValueError, match=r"white is|from 0 to 1"):
            Compose([scaling, step])(IMAGE)
    assert Compose([step, Normalize(0, 1)])(IMAGE).max() <= 1


def test_a_fill_may_suit_any_floats_that_are_not_scaled():
    assert Pad(1, fill=114)(LEVELS)[0, 0, 0] == 114
    assert Compose([Normalize(120, 1, scale=1), Pad(1, fill=114)])(IMAGE)[0, 0, 0] == 114
    assert Compose([Normalize(0.45, 0.23), Pad(1, fill=2)])(IMAGE)[0, 0, 0] == 2


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_a_threshold_below_one_is_a_share_of_white(dtype):
    white = np.iinfo(dtype).max
    image = np.array([[0, 1, white // 2, white // 2 + 1, white]], dtype)
    assert_same(augpad.RandomSolarize(0.5, p=1)(image), np.where(image > white / 2, ~image, image))
