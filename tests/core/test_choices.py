"""RandomApply, RandomChoice and Views."""

import pickle

import numpy as np
import pytest

from augpad import (
    CenterCrop,
    Compose,
    Cutout,
    Loader,
    Normalize,
    Pad,
    PadCrop,
    RandomApply,
    RandomChoice,
    RandomCrop,
    RandomHorizontalFlip,
    RandomVerticalFlip,
    Views,
)

pytestmark = pytest.mark.usefixtures("executor")
MIRROR, INVERT = RandomHorizontalFlip(1), RandomVerticalFlip(1)
CORNERS = np.array([[[1], [2]], [[3], [4]]], np.uint8)


def copies(count, image=CORNERS):
    return np.stack([image] * count)


def distinct(images):
    return len({image.tobytes() for image in images})


def mirrored(image):
    return image[:, ::-1]


@pytest.mark.parametrize("mirror", [MIRROR, mirrored])
def test_each_sample_decides_with_the_given_odds(mirror):
    batch, options = copies(2000), {"layout": "NHWC", "seed": 0}
    first = RandomApply([mirror, INVERT], 0.3, **options)(batch)[:, 0, 0, 0]
    assert np.bincount(first) / 2000 == pytest.approx([0, 0.7, 0, 0, 0.3], abs=0.03)
    first = RandomChoice([Compose([]), mirror, INVERT], [1, 2, 5], **options)(batch)[:, 0, 0, 0]
    assert np.bincount(first) / 2000 == pytest.approx([0, 1 / 8, 2 / 8, 5 / 8], abs=0.03)


def test_nested_choices_multiply():
    inner = RandomChoice([MIRROR, Compose([RandomApply([INVERT], 0.5)])])
    first = RandomApply([inner], 0.8, layout="NHWC", seed=0)(copies(2000))[:, 0, 0, 0]
    assert np.bincount(first) / 2000 == pytest.approx([0, 0.4, 0.4, 0.2], abs=0.03)


def test_certain_choices(batch):
    assert np.array_equal(RandomApply([PadCrop(4), Cutout(8), MIRROR], 0)(batch), batch)
    assert np.array_equal(RandomApply([MIRROR], 1)(batch), batch[:, :, ::-1])
    assert np.array_equal(RandomChoice([MIRROR, INVERT], [0, 1e308])(batch), batch[:, ::-1])


def test_a_choice_stays_in_one_segment():
    inner = RandomChoice([Compose([Cutout(2), MIRROR]), PadCrop(2, seed=1)])
    assert Compose([PadCrop(4), RandomApply([inner]), Normalize(0, 1)])._pipeline.only


def test_the_same_step_twice_draws_twice():
    cutout, zeros = Cutout(1, fill=1), np.zeros((50, 32, 32, 1), np.uint8)
    twice = Compose([cutout, RandomApply([cutout, cutout], 1), RandomApply([cutout], 1)])
    assert np.median(twice(zeros, key=0).sum((1, 2, 3))) == 4


@pytest.mark.parametrize("member", [MIRROR, mirrored])
def test_a_key_fixes_each_sample_whatever_the_batch(member, batch):
    steps = [RandomChoice([PadCrop(4), Compose([member, Cutout(8)])]), RandomApply([INVERT])]
    transform, indices = Compose(steps, seed=3), np.arange(100, 112)
    singles = [transform(image, key=(1, i)) for image, i in zip(batch, indices, strict=True)]
    assert np.array_equal(transform(batch, key=(1, indices)), singles)
    listed = Compose([transform], layout="NHWC")(list(batch), key=(1, indices))
    assert np.array_equal(listed, singles)
    assert np.array_equal(pickle.loads(pickle.dumps(transform))(batch, key=(1, indices)), singles)


def test_a_foreign_member_does_not_change_who_is_chosen(batch):
    fused, foreign = (RandomApply([step], seed=0)(batch) for step in (MIRROR, mirrored))
    assert np.array_equal(fused, foreign) and not np.array_equal(fused, batch)


@pytest.mark.parametrize("key", [None, 5])
def test_a_member_keeps_its_own_seed(key, batch):
    def run(outer, inner):
        return RandomApply([RandomChoice([PadCrop(4, seed=inner)])], 1, seed=outer)(batch, key=key)

    assert np.array_equal(run(0, 7), run(1, 7))
    assert not np.array_equal(run(0, 7), run(0, 8))


def test_targets_follow_the_choice():
    images = np.zeros((40, 10, 12, 3), np.uint8)
    images[:, 4, 5] = 1
    points, boxes = np.tile([[5, 4]], (40, 1, 1)), [np.array([[5, 4, 6, 5]])] * 40
    for other in INVERT, Compose([INVERT, lambda **named: named]):
        choice = RandomChoice([PadCrop(2), MIRROR, other], seed=0)
        result = choice(image=images, mask=images[..., 0], keypoints=points, bboxes=boxes)
        _, y, x = np.nonzero(result["mask"])
        assert np.array_equal(result["image"][..., 0], result["mask"]) and len(set(x)) > 3
        assert np.array_equal(result["keypoints"][:, 0], np.c_[x, y])
        assert np.array_equal(np.concatenate(result["bboxes"]), np.c_[x, y, x + 1, y + 1])


def test_branches_of_different_sizes(batch):
    for other in Pad(2), Compose([Pad(2), mirrored]):
        choice = RandomChoice([CenterCrop(20), other], layout="NHWC", seed=0)
        assert {image.shape for image in choice(list(batch))} == {(20, 20, 3), (36, 36, 3)}
        with pytest.raises(ValueError, match="different sizes"):
            choice(batch)
    fused = Compose([RandomChoice([CenterCrop(20), Pad(2)]), CenterCrop(16)])
    assert np.array_equal(fused(batch), batch[:, 8:24, 8:24])


def test_plans_repeat_and_undo_a_choice(batch):
    choice = RandomChoice([MIRROR, RandomApply([INVERT])], seed=0)
    plan = pickle.loads(pickle.dumps(choice.sample(batch, key=1)))
    assert np.array_equal(plan.apply(batch), choice(batch, key=1))
    assert np.array_equal(plan.invert(plan.apply(batch)), batch)
    assert repr(RandomApply([MIRROR], 0).sample(batch[0])) == (
        "Plan(32x32 -> 32x32: apply False, W flip False)"
    )
    with pytest.raises(TypeError, match="Cannot make a plan of RandomApply"):
        RandomApply([mirrored]).sample(batch)


def test_members_that_convert_are_refused(batch):
    with pytest.raises(ValueError, match=r"Normalize.*outside the RandomApply"):
        RandomApply([Normalize(0, 1)])(batch)
    with pytest.raises(TypeError, match=r"float32 and ndarray of uint8.*outside the RandomApply"):
        RandomApply([np.float32], seed=0)(batch)


def test_a_foreign_member_gets_one_sample_with_its_label(batch):
    def relabel(image, label):
        assert np.array_equal(image, batch[label])
        return image * 0, label + 100

    images, labels = RandomApply([relabel], seed=0)(batch, np.arange(12))
    assert np.array_equal(labels, np.arange(12) + 100 * ~images.any((1, 2, 3)))
    assert 0 < (labels >= 100).sum() < 12


def test_the_members_settings_serve_the_choice():
    volume, mask = np.arange(8).reshape(2, 2, 2), np.ones((2, 2, 2), int)
    pad = Pad(1, fill=9, layout="DHW", inputs=("image", "mask"))
    image, mask = RandomApply([pad], 1)(volume, mask)
    assert (image.shape, image[0, 0, 0], mask[0, 0, 0]) == ((4, 4, 4), 9, 0)


@pytest.mark.parametrize("holder", [lambda steps: RandomApply(steps, 1), Views])
def test_roles_by_name_add_up(holder, image):
    transform = Compose([holder([Pad(1, 9, inputs={"a": "mask"})])], inputs={"b": "mask"})
    result = transform(image=image, a=image[..., 0], b=image[..., 0])
    assert [np.ravel(result[name])[0] for name in ("image", "a", "b")] == [9, 0, 0]


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: RandomApply(MIRROR), "Wrap it in"),
        (lambda: Views([]), "at least one"),
        (lambda: RandomApply([Pad]), "callable instance"),
        (lambda: RandomApply([MIRROR], 2), "probability"),
        (lambda: RandomChoice([MIRROR], [1, 2]), "each of the 1 steps"),
        (lambda: RandomChoice([MIRROR, INVERT], [0, 0]), "each of the 2 steps"),
        (lambda: RandomChoice([MIRROR, INVERT], [-1, 2]), "each of the 2 steps"),
    ],
)
def test_bad_arguments(make, error):
    with pytest.raises((TypeError, ValueError), match=error):
        make()


def test_each_moved_input_becomes_a_tuple(image):
    views, label = Views([MIRROR, INVERT]), np.array([1, 2])
    (first, second), same = views(image, label)
    assert np.array_equal(first, image[:, ::-1]) and np.array_equal(second, image[::-1])
    assert same is label and len(views(image)) == 2
    assert Views([MIRROR, INVERT], layout="HWC")([image, 3])[1] == 3
    result = views({"image": image, "target": {"boxes": [[0, 0, 2, 4]], "labels": [5]}})
    assert result["target"] == {"boxes": ([[30, 0, 32, 4]], [[0, 28, 2, 32]]), "labels": [5]}
    first, second = Views([MIRROR, INVERT], layout="NHWC")([image] * 3)
    assert type(first) is list and np.array_equal(second, [image[::-1]] * 3)


@pytest.mark.parametrize("key", [None, 0])
def test_each_view_draws_on_its_own(key, image):
    crop = RandomCrop(8, seed=1)
    for transform in (
        Views([crop] * 6),
        Views([RandomApply([crop], 1)] * 6),
        Compose([Views([Compose([])] * 6), RandomCrop(8)], seed=0),
    ):
        assert distinct(transform(image, key=key)) == 6


def test_earlier_steps_are_shared_and_later_ones_fuse(batch):
    steps = [PadCrop(4), Views([CenterCrop(16), MIRROR]), Normalize(0, 1, scale=1)]
    transform = Compose(steps, seed=0)
    small, large = transform(batch, key=2)
    assert small.dtype == np.float32 and np.array_equal(small, large[:, 8:24, 23:7:-1])
    assert all(pipeline.only for pipeline in transform._pipeline.stages[1].inner)
    assert np.array_equal(transform(batch[5], key=(2, 5))[1], large[5])


def test_a_plain_function_gets_all_views(image):
    stack = Compose([Views([MIRROR, INVERT]), CenterCrop(8), np.stack])
    assert stack(image).shape == (2, 8, 8, 3)


def test_views_of_views(image):
    views = Compose([Views([MIRROR, INVERT]), Views([RandomCrop(4)] * 3)])(image, key=0)
    assert np.shape(views) == (2, 3, 4, 4, 3) and distinct([*views[0], *views[1]]) == 6


def test_a_view_cannot_change_what_the_next_gets(image):
    def blank(sample):
        sample["image"] = sample["image"] * 0
        return sample

    first, second = Views([blank, MIRROR])({"image": image})["image"]
    assert not first.any() and np.array_equal(second, image[:, ::-1])


def test_views_in_a_loader(batch):
    def epoch(size):
        transform = Views([PadCrop(4), RandomCrop(16)])
        options = {"batch_size": size, "transform": transform, "seed": 0}
        return [(*views, y) for views, y in Loader(batch, np.arange(12), **options)]

    (whole,), parts = epoch(12), epoch(5)
    assert [column.shape for column in whole] == [(12, 32, 32, 3), (12, 16, 16, 3), (12,)]
    for column, pieces in zip(whole, zip(*parts, strict=True), strict=True):
        assert np.array_equal(column, np.concatenate(pieces))
