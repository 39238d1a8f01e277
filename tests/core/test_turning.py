import pickle

import fuzz
import fuzz_warp
import numpy as np
import oracle_warp
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import MODES
from oracle_warp import INTERPOLATIONS

import augpad
from augpad import (
    CenterCrop,
    Compose,
    RandomAffine,
    RandomRotate90,
    RandomRotation,
    RandomTranspose,
)

pytestmark = pytest.mark.usefixtures("executor")

STEPS = [
    RandomAffine(40, (0.2, 0.1), (0.6, 1.4), (-9, 9, 0, 20), "bilinear", fill=5),
    RandomRotation(180, "bicubic", padding_mode="reflect"),
    RandomRotate90(),
    RandomTranspose(),
]


def noise(*shape, dtype="u1"):
    return np.random.default_rng(0).integers(1, 256, shape).astype(dtype)


@pytest.mark.parametrize("check", fuzz_warp.CHECKS)
def test_random_cases_match_the_oracle(check, executor):
    fuzz.run(check, range(200 if executor == "native" else 40))


def test_a_quarter_turn_moves_points_and_boxes_with_their_pixels():
    image, step = np.array([[1, 2, 3], [4, 5, 6]]), RandomRotate90()
    plans = (step.sample(image, key=key) for key in range(99))
    for plan in (
        next(p for p in plans if "quarter turns 1" in repr(p)),
        RandomRotation((90, 90), expand=True).sample(image),
    ):
        result = plan.apply(image=image, keypoints=[[0, 0]], bboxes=[[0, 0, 1, 1]])
        assert result["image"].tolist() == [[3, 6], [2, 5], [1, 4]]
        assert (result["keypoints"], result["bboxes"]) == ([[0, 2]], [[0, 2, 1, 3]])
        assert plan.size == (3, 2) and plan.matrix.tolist() == [[0, 1, 0], [-1, 0, 2], [0, 0, 1]]


@pytest.mark.parametrize("kind", [list, np.array, np.float32])
def test_a_box_that_was_cropped_away_gains_no_area(kind):
    crop, turn = CenterCrop(40), RandomRotation((45, 45), expand=True)
    inputs = {"image": noise(60, 80), "bboxes": kind([[0, 0, 10, 60], [0, 55, 80, 60]])}
    reach = 20 / 2**0.5  # from the middle of the 58x58 result to those of the left and lower edges
    expected = [[29 - reach, 29 + reach] * 2, [29 + reach, 29 + reach] * 2]
    for result in Compose([crop, turn])(**inputs), turn(**crop(**inputs)):
        assert_allclose(result["bboxes"], expected, atol=1e-4)
    skipped = Compose([crop, augpad.RandomApply([turn], p=1e-9)])(**inputs, key=0)
    assert_array_equal(skipped["bboxes"], [[0, 0, 0, 40], [0, 40, 40, 40]])


@pytest.mark.parametrize("center", [None, (3, -2.5)])
def test_the_matrix_follows_the_arguments(center):
    step = RandomAffine((25, 25), None, (1.5, 1.5), (10, 10, -20, -20), center=center)
    expected = oracle_warp.affine(center or (15, 10), 25, scale=1.5, shear=(10, -20))
    assert_allclose(step.sample(noise(20, 30)).matrix, expected, atol=1e-12)
    turned = RandomRotation((25, 25), center=center).sample(noise(20, 30)).matrix
    assert_allclose(turned, oracle_warp.affine(center or (15, 10), -25), atol=1e-12)


def test_draws_are_uniform_and_each_sample_has_its_own():
    batch = np.zeros((4000, 10, 10, 1))
    turns = RandomRotate90(0.8).sample(batch, key=0).matrix
    counts = [
        np.mean((turns[:, 0, :2] == row).all(1)) for row in ((1, 0), (0, 1), (-1, 0), (0, -1))
    ]
    assert_allclose(counts, [0.4, 0.2, 0.2, 0.2], atol=0.03)
    assert RandomTranspose(0.3).sample(batch, key=0).matrix[:, 0, 1].mean() == pytest.approx(
        0.3, abs=0.03
    )
    shifts = RandomAffine(0, (0.2, 0)).sample(batch, key=0).matrix[:, :2, 2]
    places, counts = np.unique(shifts, axis=0, return_counts=True)
    assert places.tolist() == [[x, 0] for x in range(-2, 3)]
    assert_allclose(counts / 4000, np.array([1, 2, 2, 2, 1]) / 8, atol=0.03)


@pytest.mark.parametrize("step", STEPS, ids=repr)
def test_batches_clips_and_volumes_equal_their_frames(step):
    clips = noise(3, 2, 4, 20, 20, 3)
    before, transform = clips.copy(), Compose([step], layout="NTDHWC")
    result = pickle.loads(pickle.dumps(transform))(clips, key=5)
    for n, t, d in np.ndindex(3, 2, 4):
        assert_array_equal(result[n, t, d], step(clips[n, t, d], key=(5, n)))
    assert_array_equal(clips, before)
    assert transform(clips[:0]).shape == clips[:0].shape
    assert transform.sample(clips).matrix.shape == (3, 4, 4)


@pytest.mark.parametrize(
    "step", [RandomRotate90(), RandomTranspose(), RandomRotation(90, expand=True)]
)
def test_a_stacked_batch_needs_one_size(step):
    batch = noise(16, 6, 9, 3)
    with pytest.raises(ValueError, match="different sizes"):
        step(batch, key=0)
    assert Compose([step, CenterCrop(5)])(batch).shape == (16, 5, 5, 3)
    assert len({each.shape for each in Compose([step], layout="NHWC")(list(batch), key=0)}) > 1
    assert RandomTranspose(1)(batch).shape == (16, 9, 6, 3)


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
@pytest.mark.parametrize(
    "value", [np.uint8(255), np.int16(-32768), np.float32(0.1), np.float32("inf"), 1 / 3]
)
def test_a_flat_image_stays_flat(interpolation, value):
    image = np.full((40, 50, 3), value)
    for mode in MODES:
        step = RandomAffine(180, None, (0.3, 2), None, interpolation, value, padding_mode=mode)
        assert_array_equal(step(image, key=0), image, strict=True)


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
def test_whole_moves_are_exact_even_beside_a_nan(interpolation):
    image = noise(40, 40, dtype="f4") / 7
    image[5, 6] = np.nan
    for k in range(4):
        step = RandomRotation((90 * k, 90 * k), interpolation, fill=np.nan)
        assert_array_equal(step(image), np.rot90(image, k))


def test_bilinear_bytes_have_no_bias():
    image = noise(200, 200, 3)
    plan = RandomRotation((33, 33), "bilinear").sample(image)
    errors = plan.apply(image) - oracle_warp.warp(image, plan.matrix, plan.size, "bilinear")
    assert abs(errors).max() < 0.53 and abs(errors.mean()) < 0.02


@pytest.mark.parametrize("step", STEPS, ids=repr)
def test_a_larger_image_of_a_pair_moves_at_its_own_scale(step):
    small, large = noise(10, 14), noise(30, 42)
    to_large = np.array([[3, 0, 1], [0, 3, 1], [0, 0, 1]])
    for key in range(4):
        matrix = to_large @ step.sample(small, key=key).matrix @ np.linalg.inv(to_large)
        settings = [
            getattr(step, *each)
            for each in (("interpolation", "nearest"), ("padding_mode", "edge"), ("fill", 0))
        ]
        oracle_warp.assert_matches(
            step(image=[small, large], key=key)["image"][1], large, matrix, *settings
        )


def test_whole_coordinates_become_floats_only_in_a_warp():
    call = {"image": noise(8, 8), "bboxes": np.array([[1, 2, 3, 4]])}
    assert RandomAffine(0)(**call)["bboxes"].dtype == np.float32
    assert RandomRotate90()(**call)["bboxes"].dtype == call["bboxes"].dtype


def test_a_transposition_swaps_joints():
    step, points = RandomTranspose(1, swap_keypoints=[(0, 1)]), [[1, 2], [3, 0]]
    plan = step.sample(noise(4, 5))
    assert plan.apply(keypoints=points)["keypoints"] == [[0, 3], [2, 1]]
    assert plan.invert(**plan.apply(keypoints=points))["keypoints"] == points


def test_threads_change_nothing():
    image, threads = noise(701, 503, 3), augpad.get_num_threads()
    try:
        results = []
        for count in 1, 3:
            augpad.set_num_threads(count)
            results.append(
                [step(each, key=1) for step in STEPS[::2] for each in (image, image[..., 0].copy())]
            )
    finally:
        augpad.set_num_threads(threads)
    for alone, shared in zip(*results, strict=True):
        assert_array_equal(alone, shared)


def test_empty_images_and_very_long_ones():
    assert RandomRotation(30)(np.zeros((0, 5))).shape == (0, 5)
    assert RandomTranspose(1)(np.zeros((0, 5))).shape == (5, 0)
    assert (RandomRotation((45, 45), "bilinear", True, fill=7)(np.zeros((0, 5))) == 7).all()
    line = noise(1, 2**20 + 5)
    assert_array_equal(RandomTranspose(1)(line), line.T)
    assert_array_equal(RandomRotation((180, 180))(line), line[:, ::-1])


@pytest.mark.parametrize(
    "wrong",
    [
        {"degrees": -1},
        {"degrees": (10, 0)},
        {"degrees": (1, 2, 3)},
        {"degrees": float("nan")},
        {"translate": 0.1},
        {"translate": (0.1, 4)},
        {"scale": (0, 1)},
        {"scale": (1, 1e30)},
        {"shear": 90},
        {"shear": (0, 1, 2)},
        {"center": (1,)},
        {"interpolation": "lanczos"},
        {"padding_mode": "mean"},
    ],
    ids=str,
)
def test_a_wrong_argument_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        RandomAffine(**{"degrees": 0} | wrong)


def test_inputs_that_cannot_be_warped():
    with pytest.raises(TypeError, match="complex64"):
        RandomRotation(9, "bilinear")(np.zeros((8, 8), "c8"))
    with pytest.raises(ValueError, match="fill"):
        RandomRotation(9, fill=300)(noise(8, 8))
    with pytest.raises(ValueError, match="axis H"):
        RandomRotate90(layout="WC")(noise(8, 3))
