import collections
import itertools
import pickle
import re

import fuzz
import fuzz_colour
import numpy as np
import oracle_colour as oracle
import pytest

import augpad
from augpad import ColorJitter, Compose, GaussianBlur, Grayscale, Normalize, RandAugment

CLAMPING = [
    ColorJitter(0.4),
    ColorJitter(hue=0.1),
    augpad.RandomPosterize(4),
    augpad.RandomAutocontrast(),
    augpad.RandomEqualize(),
    augpad.RandomAdjustSharpness(2),
    augpad.TrivialAugmentWide(),
    RandAugment(),
    augpad.AutoAugment(),
]
NEED_COLOURS = [
    *CLAMPING,
    Grayscale(3),
    augpad.RandomGrayscale(),
    augpad.RandomInvert(),
    augpad.RandomSolarize(1),
]
STEPS = [*NEED_COLOURS, GaussianBlur(5)]


def fresh(step, **settings):
    """With nothing cached from another test's executor."""
    return Compose([pickle.loads(pickle.dumps(step))], **settings)


def hue(turns):
    return ColorJitter(hue=(turns, turns))


def chosen(policy, image, key):
    """The (operation, level) pairs that a policy draws."""
    text = repr(policy.sample(image, key=key)).partition(": ")[2]
    return [(name, int(level or 0)) for name, level in re.findall(r"(\w+)(?:\((.?\d+)\))?", text)]


def test_steps_match_the_formulas(executor):
    fuzz.run(fuzz_colour.check_colour_step, range(800 if executor == "native" else 300))


def test_fusing_and_batching_change_nothing():
    fuzz.run(fuzz_colour.check_colour_chain, range(200))


def test_portable_forms_give_the_kernels_bits():
    fuzz.run(fuzz_colour.check_colour_portable, range(200))


def test_hue_turns_red_to_blue_and_leaves_grey_alone(executor):
    assert hue(-1 / 3)(np.array([[[255, 0, 0]]], np.uint8)).tolist() == [[[0, 0, 255]]]
    for dtype in np.uint8, np.uint16:
        greys = np.arange(np.iinfo(dtype).max + 1, dtype=dtype).repeat(3).reshape(16, -1, 3)
        for turns in -0.5, -0.1, 0.3:
            assert np.array_equal(hue(turns)(greys), greys)


@pytest.mark.parametrize("turns", [0, 1e-30])  # the first is no work at all, and the second is
def test_no_turn_of_the_hue_changes_no_colour(executor, turns):
    for dtype in np.uint8, np.uint16:
        colours = np.random.default_rng(0).integers(
            0, np.iinfo(dtype).max + 1, (200, 200, 3), dtype
        )
        assert np.array_equal(hue(turns)(colours), colours)


@pytest.mark.parametrize("flat", [np.uint8(7), np.uint16(7), np.float32(0.07)], ids=repr)
def test_a_flat_image_stays(executor, flat):
    image = np.full((40, 40), flat)
    for step in augpad.RandomAutocontrast(1), augpad.RandomEqualize(1), ColorJitter(contrast=0.9):
        assert np.array_equal(step(image), image)
    if flat.dtype.kind == "u":
        for step in GaussianBlur(9), augpad.RandomAdjustSharpness(1.7, 1):
            assert np.array_equal(step(image), image)


def test_autocontrast_reaches_white_exactly(executor):
    pairs = np.array([[[0, top]] for top in range(1, 256)], np.uint8)
    assert (augpad.RandomAutocontrast(1, layout="NHW")(pairs) == [0, 255]).all()


def test_nan_spreads_as_in_the_portable_form(image):
    floats = (image / 255).astype("f4")
    floats[3, 4, 1] = np.nan
    steps = [
        *(ColorJitter(**{name: 0.4}) for name in ("brightness", "contrast", "saturation", "hue"))
    ]
    steps += augpad.RandomAutocontrast(1), augpad.RandomPosterize(3, 1), augpad.RandomEqualize(1)
    for step in steps:
        result = step(floats, key=0)
        with fuzz_colour.without_kernels():
            np.testing.assert_array_equal(fresh(step)(floats, key=0), result, repr(step))


def test_jitter_takes_every_order_equally_often(image):
    image, amounts = (
        image[:6, :6],
        {"brightness": 1.5, "contrast": 0.5, "saturation": 1.8, "hue": 0.2},
    )
    steps = [ColorJitter(**{name: (amount, amount)}) for name, amount in amounts.items()]
    shares = collections.Counter(
        Compose(order)(image).tobytes() for order in itertools.permutations(steps)
    )
    jitter = ColorJitter(*[(amount, amount) for amount in amounts.values()])
    counts = collections.Counter(map(bytes, jitter(np.broadcast_to(image, (4800, 6, 6, 3)), key=0)))
    assert len(shares) > 20
    assert counts.keys() == shares.keys()
    assert all(abs(counts[result] / share - 200) < 60 for result, share in shares.items())


def test_amounts_and_chances_are_drawn_per_sample():
    halves = np.full((4000, 1, 1), 0.5)
    factors = 2 * ColorJitter(0.4, layout="NHW")(halves, key=0).ravel()
    assert np.allclose(np.sort(factors), np.linspace(0.6, 1.4, 4000), atol=0.025)
    assert abs(augpad.RandomInvert(0.3, layout="NHW")(0 * halves, key=0).mean() - 0.3) < 0.025


def test_a_clip_shares_its_draw_but_not_its_statistics(batch):
    clip = batch // np.arange(1, 13, dtype=np.uint8).reshape(-1, 1, 1, 1)
    step = ColorJitter(0.4, 0.8, 0.4, 0.1)
    result = Compose([step], layout="THWC")(clip, key=5)
    assert all(np.array_equal(a, step(b, key=5)) for a, b in zip(result, clip, strict=True))


def test_grayscale_sets_the_channels(executor, image):
    for channels in 1, 3:
        oracle.assert_close(Grayscale(channels)(image), oracle.grey(image, channels))
    plane = image[..., 0]
    assert np.array_equal(Grayscale()(plane), plane)
    for source in plane, plane[..., None], np.asfortranarray(plane):
        assert np.array_equal(Grayscale(3)(source), np.dstack([plane] * 3))
    chain = Compose([Grayscale(3), augpad.Pad(1, fill=(1, 2, 3)), Grayscale()], layout="HNW")
    assert chain(np.zeros((4, 2, 5), np.uint8))[0, 0, 0].tolist() == [1]


@pytest.mark.parametrize("step", STEPS, ids=repr)
def test_empty_batches_and_pickles(executor, step, batch):
    assert fresh(step)(batch[:0]).shape == (0, 32, 32, 3)
    copy = eval(repr(step), dict(vars(augpad)))
    assert np.array_equal(fresh(step)(batch, key=1), copy(batch, key=1))
    assert np.array_equal(copy.sample(batch, key=1).apply(batch), copy(batch, key=1))


@pytest.mark.parametrize("step", [step for step in STEPS if "Augment" not in repr(step)], ids=repr)
def test_masks_and_boxes_are_left_alone(step, batch):
    mask, boxes = batch[..., 0], np.full((12, 1, 4), [-5, 2, 40, 9])
    result = step(image=batch, mask=mask, bboxes=boxes)
    assert np.array_equal(result["mask"], mask)
    assert np.array_equal(result["bboxes"], boxes)


def test_rand_augment_at_magnitude_0_is_mild(executor, batch):
    batch = batch.repeat(20, 0)
    batch[:, 0, 0], batch[:, 0, 1] = 0, 255  # so that autocontrast has nothing to do
    result = RandAugment(1, 0)(batch, key=0)
    same = (result == batch).all((1, 2, 3))
    equalized = (result == augpad.RandomEqualize(1)(batch)).all((1, 2, 3))
    assert (same | equalized).all()
    assert 0 < equalized.sum() < 40


@pytest.mark.parametrize("magnitude", [1, 9, 30])
def test_rand_augment_takes_each_operation_and_sign_equally_often(magnitude, image):
    policy = RandAugment(100, magnitude)
    counts = collections.Counter(each for key in range(56) for each in chosen(policy, image, key))
    assert len(counts) == 5 + 2 * 9
    for (name, level), count in counts.items():
        expected = 200 if level and (name, -level) in counts else 400
        assert abs(count - expected) < 4 * expected**0.5


@pytest.mark.parametrize("policy", [augpad.TrivialAugmentWide, RandAugment, augpad.AutoAugment])
def test_targets_follow_a_policy(executor, policy):
    mask = np.zeros((200, 96, 96), np.uint8)
    mask[:, 42:51, 40:55] = 7
    boxes, points = np.full((200, 1, 4), [40, 42, 55, 51]), np.full((200, 1, 2), [47, 46])
    step = policy(*["cifar10"] * (policy is augpad.AutoAugment), mask_fill=255, layout="NHW")
    result = step(image=mask, mask=mask, bboxes=boxes, keypoints=points, key=0)
    assert set(np.unique(result["mask"])) == {0, 7, 255}
    moved = 0
    for sample, (box,), (point,) in zip(
        result["mask"], result["bboxes"], result["keypoints"], strict=True
    ):
        ys, xs = np.nonzero(sample == 7)
        if len(xs) and min(*xs, *ys) > 0 and max(*xs, *ys) < 95:
            assert np.allclose(box, [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], atol=1.6)
            assert np.allclose(point, [xs.mean(), ys.mean()], atol=1)
            moved += not np.allclose(point, [47, 46])
    assert moved > 10


@pytest.mark.parametrize("step", CLAMPING, ids=repr)
def test_a_step_that_clamps_refuses_normalised_input(step, image):
    with pytest.raises(ValueError, match="before the Normalize"):
        Compose([Normalize(0.5, 0.25), step])(image)


def test_other_steps_take_normalised_input(image):
    normalised = Normalize(0.5, 0.25)(image)
    for step in Grayscale(), GaussianBlur(3, 1):
        result = Compose([Normalize(0.5, 0.25), step])(image)
        assert np.array_equal(result, step(normalised))
        assert result.min() < 0


@pytest.mark.parametrize("step", NEED_COLOURS, ids=repr)
def test_other_channels_and_dtypes_are_refused(step):
    with pytest.raises(ValueError, match=r"takes RGB or grey.* has 4 channels"):
        step(np.zeros((8, 8, 4), np.uint8))
    with pytest.raises(TypeError, match=r"takes uint8, uint16 or floats.* int64"):
        step(np.zeros((8, 8, 3), np.int64))


def test_blur_takes_any_channels(executor):
    image = np.random.default_rng(0).random((40, 50, 13), np.float32)
    oracle.assert_close(GaussianBlur((3, 7), 1.5)(image), oracle.blur(image, 3, 7, 1.5))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("policy", [augpad.TrivialAugmentWide, RandAugment, augpad.AutoAugment])
def test_a_fill_in_the_wrong_units(policy, image):
    with pytest.raises(ValueError, match="fills with 116, but white is 1"):
        policy(fill=(0, 116, 104))(image / 255)
    policy(fill=128)(image)
    policy(fill=1, mask_fill=255)(image=image / 255, mask=np.zeros(image.shape[:2]))


def test_a_threshold_in_the_wrong_units(image):
    with pytest.raises(ValueError, match="white is 1 in the float64 image"):
        augpad.RandomSolarize(128)(image / 255)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ("ColorJitter(-1)", "brightness=-1"),
        ("ColorJitter(contrast=(2, 1))", "contrast=.2, 1"),
        ("ColorJitter(saturation=(1, 2, 3))", "saturation="),
        ("ColorJitter(hue=0.6)", "from -0.5 to 0.5"),
        ("Grayscale(2)", "1 or 3"),
        ("RandomPosterize(9)", "from 0 to 8"),
        ("RandomSolarize(-1)", "threshold must be"),
        ("RandomAdjustSharpness(float('nan'))", "finite"),
        ("GaussianBlur(4)", "odd"),
        ("GaussianBlur(3, 0)", "positive"),
        ("RandAugment(magnitude=31)", "from 0 to 30"),
        ("TrivialAugmentWide(1)", "from 2 to"),
        ("AutoAugment('mnist')", "imagenet, cifar10, svhn"),
    ],
)
def test_bad_arguments(call, complaint):
    with pytest.raises(ValueError, match=complaint):
        eval(call, dict(vars(augpad)))
