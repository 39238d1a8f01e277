import collections
import pickle

import fuzz
import fuzz_dense
import numpy as np
import pytest
from oracle import assert_same

import augpad
from augpad import Compose, ForegroundCrop, Loader

PAIR = ("image", "mask")


def starts(crop, mask, count=600):
    """How often each window of a batch of these masks is drawn, by its first pixel's index."""
    masks = np.broadcast_to(mask, (count, *np.shape(mask)))
    places = np.broadcast_to(np.arange(np.size(mask)).reshape(np.shape(mask)), masks.shape)
    layout = "N" + "DHW"[-np.ndim(mask) :]
    drawn, _ = Compose([crop], layout=layout, inputs=PAIR)(places, masks, key=0)
    return collections.Counter(drawn.reshape(count, -1)[:, 0].tolist())


def assert_shares(counts, expected):
    assert counts.keys() == expected.keys()
    for key, share in expected.items():
        assert abs(counts[key] / counts.total() - share) < 4 * np.sqrt(share / counts.total())


@pytest.mark.parametrize(
    ("value", "expected"), [(1, range(2, 5)), (0, range(6)), (255, range(6)), (np.nan, range(6))]
)
def test_each_window_that_holds_the_pixel_is_as_likely(value, expected, executor):
    counts = starts(ForegroundCrop(3, ignore=255), np.where(np.arange(8) == 4, value, 0))
    assert_shares(counts, dict.fromkeys(expected, 1 / len(expected)))


def test_windows_stay_inside_the_image():
    assert_shares(starts(ForegroundCrop(3), [0, 1, 0, 0, 0, 0, 0, 1]), {0: 0.25, 1: 0.25, 5: 0.5})


def test_pixels_are_equally_likely_or_else_classes(executor):
    mask = np.array([[[1, 0], [1, 1]], [[0, 9], [-4, 0]]])
    by_pixel = starts(ForegroundCrop(1, ignore=[9]), mask)
    assert_shares(by_pixel, dict.fromkeys([0, 2, 3, 6], 1 / 4))
    by_class = starts(ForegroundCrop(1, ignore=[9], by_class=True), mask)
    assert_shares(by_class, dict.fromkeys([0, 2, 3], 1 / 6) | {6: 1 / 2})


def test_p_is_the_chance_of_looking():
    counts = starts(ForegroundCrop(1, p=0.6), [0, 0, 1, 0], 4000)
    assert_shares(counts, {0: 0.1, 1: 0.1, 2: 0.7, 3: 0.1})


def test_each_instance_is_a_class(executor):
    masks = np.zeros((3, 6, 8), bool)
    masks[0, :3], masks[2, 5, 7] = True, True
    crop = ForegroundCrop(1, by_class=True)
    results = [crop(image=np.zeros((6, 8)), masks=masks, key=key) for key in range(200)]
    found = collections.Counter(int(result["masks"].argmax()) for result in results)
    assert_shares(found, {0: 0.5, 2: 0.5})
    assert crop(image=np.zeros((6, 8)), masks=masks[:0])["masks"].shape == (0, 1, 1)


def test_a_small_image_is_padded_as_by_random_crop():
    image, mask, border = np.ones((1, 2), int), np.ones((1, 2), "u1"), {"fill": 7, "mask_fill": 255}
    results = [
        {repr(crop(image=image, mask=mask, key=key)) for key in range(100)}
        for crop in (
            ForegroundCrop((2, 4), **border),
            augpad.RandomCrop((2, 4), None, True, **border),
        )
    ]
    assert results[0] == results[1] and len(results[0]) == 6


@pytest.mark.parametrize("before", ["jitter", "turn", "sometimes", "another", "roles"])
def test_it_reads_the_mask_as_the_earlier_steps_leave_it(before, executor):
    step = {
        "jitter": augpad.ScaleJitter((60, 60), (1, 2)),
        "turn": augpad.RandomRotate90(),
        "sometimes": augpad.RandomApply([augpad.RandomVerticalFlip(1), augpad.Pad(9)]),
        "another": ForegroundCrop(20),
        "roles": augpad.RandomHorizontalFlip(inputs=("image", "mask")),
    }[before]
    roles = ("image", "masks") if before == "roles" else PAIR
    transform = Compose([step, ForegroundCrop(2, inputs=roles)], layout="NHW", inputs=PAIR)
    masks = np.zeros((8, 30, 40), "u1")
    masks[range(8), range(0, 24, 3), range(0, 40, 5)] = 1
    images, patches = transform(masks * 200, masks, key=5)
    assert patches.any((1, 2)).all() and images.any((1, 2)).all()
    assert_same(transform.sample(masks, masks, key=5).apply(masks, masks)[1], patches)


def test_a_sample_that_skips_it_stays_as_it_is():
    sometimes, mask = augpad.RandomApply([ForegroundCrop(1)]), np.eye(3, dtype=int)
    results = {str(sometimes(image=mask, mask=mask, key=key)["mask"]) for key in range(30)}
    assert results == {str(mask), "[[1]]"}


def test_every_form_of_a_batch_has_the_same_draws(batch, executor):
    masks = (batch[..., 0] > 253).astype("u1")
    crop = ForegroundCrop(4, layout="NHWC", inputs=PAIR)
    for _ in range(2):  # the second time in C++ alone
        images, patches = crop(batch, masks, key=3)
        assert patches.any((1, 2)).all()
        assert_same(np.stack(crop(list(batch), list(masks), key=3)[0]), images)
        assert_same(crop(batch, list(masks), key=3)[0], images)
        mixed = [image.astype(["u1", "i8"][n % 2]) for n, image in enumerate(batch)]
        assert np.array_equal(crop(mixed, list(masks), key=3)[0], images)
    one = ForegroundCrop(4, inputs=PAIR)
    assert_same(one(batch[7], masks[7], key=(3, 7))[0], images[7])
    assert_same(pickle.loads(pickle.dumps(crop))(batch, masks, key=3)[0], images)


def test_a_loader_reads_each_samples_own_mask(batch):
    masks, crop = (batch[..., 0] > 253).astype("u1"), ForegroundCrop(2, inputs=PAIR)
    options = {"batch_size": 5, "transform": crop, "seed": 0}
    of_arrays = list(Loader(batch, masks, **options))
    of_items = list(Loader(list(zip(batch, masks, strict=True)), **options))
    for (images, patches), (others, _) in zip(of_arrays, of_items, strict=True):
        assert patches.any((1, 2)).all() and np.array_equal(images[..., 0] > 253, patches)
        assert_same(others, images)


def test_a_mask_of_twice_the_size_and_a_mask_alone():
    mask = np.zeros((20, 20), "u1")
    mask[13, 6] = 1
    result = ForegroundCrop(1)(image=np.arange(100).reshape(10, 10), mask=mask)
    assert result["image"].tolist() == [[63]] and result["mask"].tolist() == [[0, 0], [1, 0]]
    assert ForegroundCrop(1)(mask=mask)["mask"].tolist() == [[1]]


def test_without_a_mask_it_is_an_error_every_time(image):
    crop = ForegroundCrop(4)
    crop(image=image, mask=image[..., 0])
    for call in [crop, crop, crop.sample]:
        with pytest.raises(TypeError, match=r"needs a mask .* only image of shape \(32, 32, 3\)"):
            call(image=image)
    with pytest.raises(TypeError, match="needs a mask for each sample"):
        crop(image=np.stack([image] * 2), mask=[image[..., 0], None])
    with pytest.raises(TypeError, match="real numbers, but got dtype complex"):
        crop(image=image, mask=np.zeros((32, 32), complex))
    with pytest.raises(TypeError, match="ignore must be"):
        ForegroundCrop(4, ignore="void")


def test_random_cases():
    fuzz.run(fuzz_dense.check_foreground_crop, range(250))
