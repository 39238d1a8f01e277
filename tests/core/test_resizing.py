import pickle
import sys

import fuzz
import fuzz_resample
import numpy as np
import oracle_resample as oracle
import pytest
from oracle_resample import INTERPOLATIONS

from augpad import (
    CenterCrop,
    Compose,
    Normalize,
    PadTo,
    RandomApply,
    RandomChoice,
    RandomCrop,
    RandomHorizontalFlip,
    RandomResize,
    RandomResizedCrop,
    Resize,
    ScaleJitter,
)


def noise(*shape, dtype="u1"):
    return np.random.default_rng(0).integers(0, 256, shape).astype(dtype)


def resized_row(values, width, *arguments, dtype="u1", **options):
    return Resize((1, width), *arguments, inputs="image", **options)(np.array([values], dtype))[
        0
    ].tolist()


@pytest.mark.parametrize("check", fuzz_resample.CHECKS)
def test_random_cases_match_the_oracle(check, executor):
    fuzz.run(check, range(150 if executor == "native" else 40))


# Pixels ----------------------------------------------------------------------------------------


def test_shrinking_skips_no_pixel_unless_asked_to(executor):
    spike = [0, 0, 0, 255, 0, 0, 0, 0]
    assert resized_row(spike, 2) == [46, 27]
    assert resized_row(spike, 2, antialias=False) == [0, 0]


def test_masks_and_nearest_take_the_pixel_at_each_centre(executor):
    row = np.arange(6)[None]
    assert Resize((1, 2))(image=row, mask=row)["mask"].tolist() == [[1, 4]]
    assert resized_row(range(128), 160, "nearest")[7] == 6


def test_overshoot_is_clamped(executor):
    assert resized_row([0, 0, 255, 255], 8, "bicubic") == [0, 0, 0, 52, 203, 255, 255, 255]


@pytest.mark.parametrize("dtype", ["i1", "u2", "i2", "i4", "u4", "i8", "u8"])
def test_overshoot_is_clamped_in_every_integer_type(dtype, executor):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    row = resized_row([low, low, high, high], 8, "lanczos", dtype=dtype)
    assert (row[1], row[-2]) == (low, high) and row[2] < row[3] < row[4] < row[5]


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
def test_a_flat_image_keeps_its_value(interpolation, executor):
    values = [np.arange(256, dtype="u1"), np.array([0.1, 1, -3e30], "f4"), np.array([65535], "u2")]
    for pixel in [*values, np.array([0.3], "f2"), np.array([1 / 3]), np.array([2**31 - 1], "i4")]:
        for size in (1, 2), (5, 7), (9, 37):
            flat = np.broadcast_to(pixel, (7, 300 if size == (1, 2) else 23, len(pixel)))
            assert (Resize(size, interpolation, layout="HWC")(flat) == pixel).all()


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
def test_its_own_size_gives_a_copy(interpolation, executor):
    image = noise(9, 11, 3, dtype="f4") / 7
    image[4, 5] = np.nan, np.inf, -np.inf
    result = Resize((9, 11), interpolation)(image)
    assert np.array_equal(result, image, equal_nan=True) and not np.shares_memory(result, image)


@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_what_is_not_finite_spreads_only_as_far_as_the_filter(special, executor):
    image = np.ones((40, 50), "f4")
    image[20, 20] = special
    reached = np.outer(*[oracle.matrix(n, 31, "bilinear")[:, 20] for n in image.shape]) > 0
    assert np.array_equal(Resize((31, 31))(image), np.where(reached, special, 1), equal_nan=True)


@pytest.mark.parametrize(("interpolation", "side"), [("box", 200), ("bilinear", 800), ("box", 263)])
def test_rounding_has_no_bias(interpolation, side):
    image = noise(400, 400)
    exact = oracle.resize(image, {0: side, 1: side}, interpolation)
    assert abs((Resize(side, interpolation)(image) - exact).mean()) < 0.005


@pytest.mark.parametrize("length", [127, 128, 129, 993])
def test_stripes_do_not_add_up_the_errors_of_many_weights(length, executor):
    row = np.arange(length) % 2 * 255
    assert abs(resized_row(row, 1, "box")[0] - row.mean()) < 1


@pytest.mark.parametrize("interpolation", ["nearest", "box"])
def test_byte_order_changes_no_value(interpolation, executor):
    steps, image = Compose([Resize(5, interpolation), Normalize(0.5, 0.2)]), noise(9, 9, dtype="u2")
    assert np.array_equal(steps(image.astype(">u2")), steps(image))


def test_an_array_has_no_alpha(executor):
    pixels = np.array([[[255, 0, 0, 255], [0, 255, 0, 0]]], "u1")
    assert Resize((1, 1), layout="HWC")(pixels).tolist() == [[[128, 128, 0, 128]]]


def test_every_executor_and_thread_count_gives_the_same_bytes(python):
    code = """
        import hashlib, sys
        if "portable" in sys.argv:
            sys.modules["augpad._kernels"] = None
        import numpy as np
        import augpad
        augpad.set_num_threads(3 if "threads" in sys.argv else 1)
        digest = hashlib.sha1()
        image = np.random.default_rng(0).integers(0, 256, (2, 150, 700, 3))
        for dtype in "u1", "i2", "f2", "f4", "f8":
            for name in "nearest", "box", "bilinear", "bicubic", "lanczos":
                size = (37, 45) if dtype != "u1" else (450, 900)
                crop = augpad.RandomResizedCrop(size, (0.1, 1), (1, 5), name)
                digest.update(crop(image.astype(dtype), key=1).tobytes())
                digest.update(augpad.Resize((3, 4), name)(image[0].astype(dtype)).tobytes())
        print(digest.hexdigest())
    """
    digests = [python(code=code), python(code=code, AUGPAD_SIMD="baseline")]
    assert (
        len(
            {
                *digests,
                python("-W", "ignore", "script.py", "portable"),
                python("threads", code=code),
            }
        )
        == 1
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory as Linux gives it")
def test_memory_follows_the_output(python):
    code = """
        import resource
        import numpy as np
        from augpad import CenterCrop, Compose, Cutout, PadCrop, RandomRotation, Resize
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        Resize(2)(np.ones((300, 300), "u1"))
        before = peak()
        large = np.broadcast_to(np.arange(10_000).astype("u1"), (10_000, 10_000))
        assert Resize(1)(large) == 127
        assert Resize(3, antialias=False)(large).shape == (3, 3)
        for rest in [], [Cutout(2)], [PadCrop(1)], [Resize(4)], [RandomRotation(9)]:
            assert Compose([Resize(10**6), CenterCrop(8), *rest])(large).size <= 64
        print(peak() - before)
    """
    assert int(python(code=code)) < 16_000  # kB, where the source stands for 100,000


# Sizes and draws -------------------------------------------------------------------------------


@pytest.mark.parametrize(
    ("resize", "before", "after"),
    [
        (Resize(None, max_size=224), (30, 55), (122, 224)),
        (Resize(None, max_size=64), (1, 200), (1, 64)),
        (Resize(10), (40, 30), (13, 10)),
        (Resize([10], max_size=12), (40, 30), (12, 9)),
        (Resize(np.array([4, 6])), (40, 30), (4, 6)),
        (Resize(10, layout="DHW"), (20, 40, 30), (10, 20, 15)),
        (Resize((2, 3, 4), layout="DHW"), (20, 40, 30), (2, 3, 4)),
        (ScaleJitter((10, 100), (1, 1)), (40, 80), (10, 20)),
        (ScaleJitter((10, 10), (1e-3, 1e-3)), (40, 80), (1, 1)),
        (ScaleJitter((224, 224), (1, 1)), (30, 55), (122, 224)),
    ],
)
def test_sizes(resize, before, after):
    assert resize(noise(*before)).shape == after == resize.sample(noise(*before)).size


def test_random_resize_draws_up_to_but_not_its_max_size():
    sizes = {RandomResize(4, 7)(noise(10, 20), key=key).shape for key in range(40)}
    assert sizes == {(4, 8), (5, 10), (6, 12)}


def test_the_fallback_window_lies_all_along_a_narrow_image():
    columns = np.broadcast_to(np.arange(2000, dtype="f4"), (200, 100, 2000))
    centres = RandomResizedCrop(1, layout="NHW", seed=0)(columns)
    assert np.histogram(centres, 10, (0, 2000))[0].min() > 5


def test_keyed_windows_never_change(executor):
    places = np.arange(375 * 500).reshape(375, 500)
    crop = RandomResizedCrop(2, interpolation="nearest")
    assert crop(places, key=0).tolist() == [[24061, 24131], [51061, 51131]]
    assert crop(places, key=1).tolist() == [[44183, 44353], [115183, 115353]]
    assert ScaleJitter((64, 64), inputs="image")(places, key=0).shape == (44, 59)


def test_a_batch_equals_its_samples(batch, executor):
    steps = Compose([RandomResize(40, 60), RandomCrop(24), RandomResizedCrop(16), Normalize(0, 1)])
    together = steps(batch, key=5)
    assert np.array_equal(together, [steps(one, key=(5, i)) for i, one in enumerate(batch)])
    assert RandomResizedCrop(16)(batch[:0]).shape == (0, 16, 16, 3)


def test_a_branch_leaves_the_other_samples_as_they_are(batch, executor):
    crop = RandomResizedCrop(32, (0.1, 0.5), interpolation="lanczos")
    plan = RandomApply([crop]).sample(batch, key=1)
    is_spared = (plan.matrix == np.eye(3)).all((1, 2))
    assert 0 < is_spared.sum() < len(batch)
    assert np.array_equal((plan.apply(batch) == batch).all((1, 2, 3)), is_spared)
    either = RandomChoice([Resize((5, 9), "nearest"), Resize((5, 9), "box")])(batch, key=1)
    matches = [
        (either == Resize((5, 9), name)(batch)).all((1, 2, 3)) for name in ("nearest", "box")
    ]
    assert (matches[0] ^ matches[1]).all() and 0 < matches[0].sum() < len(batch)


def test_only_samples_with_wide_filters_leave_fixed_point(executor):
    images, crop = noise(16, 100, 100, 3), RandomResizedCrop(1, (0.1, 1))
    singles = [crop(image, key=(0, index)) for index, image in enumerate(images)]
    assert np.array_equal(crop(images, key=0), singles)


@pytest.mark.parametrize("step", [RandomResize(8, 64), ScaleJitter((32, 32))])
def test_drawn_sizes_need_a_list(step, batch, executor):
    with pytest.raises(ValueError, match="list"):
        step(batch, key=0)
    results = Compose([step], layout="NHWC")(list(batch), key=0)
    assert len({result.shape for result in results}) > 1


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: Resize(0), "size"),
        (lambda: Resize((4, -1)), "size"),
        (lambda: Resize(2.5), "size"),
        (lambda: Resize(2**40), "size"),
        (lambda: Resize(None), "max_size"),
        (lambda: Resize(8, max_size=8), "max_size"),
        (lambda: Resize((8, 8), max_size=9), "max_size"),
        (lambda: Resize(8, "hamming"), "interpolation"),
        (lambda: Resize(8, antialias="no"), "antialias"),
        (lambda: Resize((2, 3, 4))(noise(5, 5)), "size"),
        (lambda: Resize(8)(noise(0, 5)), "empty"),
        (lambda: Resize(2**29)(noise(1, 50)), "2\\*\\*30"),
        (lambda: Resize(8)(noise(5, 5, dtype="c8")), "complex64"),
        (lambda: RandomResizedCrop(8, scale=(1, 0.5)), "scale"),
        (lambda: RandomResizedCrop(8, scale=(0.5, np.nan)), "scale"),
        (lambda: RandomResizedCrop(8, scale=(8, 100)), "scale"),
        (lambda: RandomResizedCrop(8, ratio=(0, 1)), "ratio"),
        (lambda: RandomResize(8, 9, layout="DHW")(noise(5, 5, 5)), "volume"),
        (lambda: RandomResize(8, 8), "max_size"),
        (lambda: ScaleJitter((8, 8), (-1, 1)), "scale_range"),
        (lambda: ScaleJitter((0, 8)), "target_size"),
    ],
)
def test_errors_name_the_argument(make, name):
    with pytest.raises((TypeError, ValueError), match=name):
        make()


# Targets and plans -----------------------------------------------------------------------------


def test_points_lie_on_pixel_centres_in_any_order_of_steps():
    resize, flip = Resize((1, 8)), RandomHorizontalFlip(1)
    inputs = {"image": noise(1, 4), "keypoints": np.array([[0, 0], [3, 0]])}
    points = resize(**inputs)["keypoints"]
    assert points.dtype == np.float32 and points.tolist() == [[0.5, 0], [6.5, 0]]
    for steps in [resize, flip], [flip, resize]:
        assert Compose(steps)(**inputs)["keypoints"].tolist() == [[6.5, 0], [0.5, 0]]


def test_a_letterbox_maps_predictions_back_exactly(executor):
    image = np.full((7, 12), 9, "u1")
    plan = Compose([Resize(None, max_size=8), PadTo(square=True)]).sample(image)
    boxed = pickle.loads(pickle.dumps(plan)).apply(image=image, bboxes=[[0, 0, 12, 7]])
    assert np.array_equal(boxed["bboxes"], [[0, 2, 8, 6]])
    undone = plan.invert(**boxed)
    assert np.array_equal(undone["bboxes"], [[0, 0, 12, 7]])
    assert np.array_equal(undone["image"], image)


def test_undoing_a_resized_crop_puts_each_window_back(executor):
    masks = noise(3, 20, 30) | 1
    plan = RandomResizedCrop(90, scale=(0.2, 0.5), layout="NHW").sample(masks, key=3)
    undone = plan.invert(**plan.apply(image=masks, mask=masks))["mask"]
    shares = (undone != 0).mean((1, 2))
    assert np.allclose(shares, 90 * 90 / 600 / np.linalg.det(plan.matrix))
    assert np.array_equal(undone, masks * (undone != 0))


def test_boxes_stay_on_their_masks():
    mask = np.zeros((60, 80), "u1")
    mask[20:45, 25:60] = 1
    steps = Compose(
        [ScaleJitter((90, 90), (1, 2)), CenterCrop(64), RandomResizedCrop(50, (0.6, 1))]
    )
    for key in range(20):
        result = steps(image=mask, mask=mask, bboxes=np.array([[25, 20, 60, 45]]), key=key)
        ys, xs = np.nonzero(result["mask"])
        extent = xs.min(), ys.min(), xs.max() + 1, ys.max() + 1
        assert np.allclose(result["bboxes"][0], extent, atol=1.1)


@pytest.mark.parametrize("dtype", ["?", "i8", "c16", "U2", "O", "M8[s]", ">u2"])
def test_masks_of_any_dtype_gain_no_value(dtype, executor):
    masks = noise(3, 10, 12).astype(dtype)
    result = Resize((7, 20), "lanczos")(image=noise(10, 12), masks=masks)["masks"]
    assert result.dtype == masks.dtype
    assert np.array_equal(result, oracle.nearest(masks, {1: 7, 2: 20}))


def test_a_larger_image_stays_that_many_times_larger():
    small = noise(10, 12)
    results = RandomResizedCrop(8, interpolation="box", inputs=("image", "image"))(
        small, small.repeat(2, 0).repeat(2, 1), key=0
    )
    assert [result.shape for result in results] == [(8, 8), (16, 16)]
    assert abs(results[0].mean() - results[1].mean()) < 10
