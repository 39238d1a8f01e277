import collections
import pickle
import random

import fuzz
import numpy as np
import pytest
from oracle import assert_same

import augpad
from augpad import CenterCrop, Compose, Cutout, Normalize, Pad, PadCrop, PadTo, RandomHorizontalFlip

pytestmark = pytest.mark.usefixtures("executor")


def test_structures_come_back_as_they_came(image):
    Item = collections.namedtuple("Item", "picture label")
    labels = np.arange(3)
    first, rest = RandomHorizontalFlip(1)(Item(image, "cat"), {"views": [image], "labels": labels})
    assert type(first) is Item and first.label == "cat" and rest["labels"] is labels
    assert_same(first.picture, image[:, ::-1])
    assert_same(rest["views"][0], image[:, ::-1])


def test_masks_have_their_own_fill_and_keep_their_values(image):
    mask = np.full((32, 32), 5, "u1")
    steps = [Pad(1, fill=114), Cutout(99), Normalize(0.5, 0.5)]
    assert_same(Compose(steps)(image=image, mask=mask)["mask"], np.pad(mask, 1))
    assert Pad(1, padding_mode="edge")({"image": image, "mask": mask})["mask"].min() == 5
    ignoring = Pad(1, padding_mode="edge", mask_fill=255, inputs=("image", "mask", None))
    for result in ignoring(image, mask, mask), ignoring((image, mask, mask)):
        assert_same(result[1], np.pad(mask, 1, constant_values=255))
        assert result[2] is mask
    with pytest.raises(ValueError, match=r"mask_fill=-100.*uint8"):
        Pad(1, mask_fill=-100)(image=image, mask=mask)


@pytest.mark.parametrize("instances", [(), (0,), (3,), (2, 32)])
def test_masks_have_their_spatial_axes_last(instances, image):
    result = PadCrop(4)(image=image, masks=np.broadcast_to(image[..., 0], (*instances, 32, 32)))
    assert_same(result["masks"], np.broadcast_to(result["image"][..., 0], (*instances, 32, 32)))


def test_a_larger_image_gets_the_window_at_its_own_scale():
    small, large = np.arange(16).reshape(4, 4), np.arange(64).reshape(8, 8)
    window = Pad((-2, -1, 0, -1))(small, large)
    assert_same(window[0], small[1:3, 2:4])
    assert_same(window[1], large[2:6, 4:8])
    transform = Compose([PadCrop(2), RandomHorizontalFlip(), Cutout(2)], inputs=("image", "image"))
    for key in range(20):
        low, high = transform(small, small.repeat(3, 0).repeat(3, 1), key=key)
        assert_same(high, low.repeat(3, 0).repeat(3, 1))


@pytest.mark.parametrize("seed", range(200))
def test_boxes_and_points_follow_the_pixels(seed):
    rng = random.Random(seed)
    chain, _, _, shape = fuzz.random_chain(rng, ["HW"], values=False)
    for _, args in chain:
        args.update({"mask_fill": 0} if "mask_fill" in args else {})
    transform = Compose([getattr(augpad, name)(**args) for name, args in chain])
    (top, bottom), (left, right) = (sorted(rng.sample(range(n + 1), 2)) for n in shape)
    masks = np.zeros((2, *shape), bool)
    masks[0, top:bottom, left:right] = masks[1, top, left] = True
    targets = {
        "bboxes": np.float32([[left, top, right, bottom, 7]]),
        "keypoints": [(left, top, "a")],
    }
    result = transform(image=np.zeros(shape), masks=masks, **targets, key=seed)

    x1, y1, x2, y2, label = result["bboxes"][0].astype(int)
    drawn = np.zeros_like(result["masks"][0])
    drawn[y1:y2, x1:x2] = True
    assert_same(drawn, result["masks"][0])
    assert 0 <= x1 <= x2 <= drawn.shape[1] and 0 <= y1 <= y2 <= drawn.shape[0] and label == 7
    x, y, name = result["keypoints"][0]
    assert np.argwhere(result["masks"][1]).tolist() in ([], [[y, x]]) and name == "a"


def test_a_box_follows_a_center_crop_that_pads():
    result = CenterCrop(15)(image=np.ones((12, 12)), bboxes=np.array([[0, 0, 12, 12]]))
    assert result["bboxes"].tolist() == [[1, 1, 13, 13]] and result["image"][1:13, 1:13].all()


def test_joints_swap_sides_in_a_flip_only():
    call = {"image": np.zeros((1, 4)), "keypoints": np.array([[0, 0, 1], [2, 0, 2]])}
    flipped, kept = (RandomHorizontalFlip(p, swap_keypoints=[(0, 1)])(**call) for p in (1, 0))
    assert flipped["keypoints"].tolist() == [[1, 0, 2], [3, 0, 1]]
    assert_same(kept["keypoints"], call["keypoints"])


def test_a_batch_takes_targets_per_sample_or_stacked(batch):
    transform = Compose([PadCrop(4), RandomHorizontalFlip(swap_keypoints=[(0, 2)])])
    rng = np.random.default_rng(0)
    boxes = [np.sort(rng.uniform(0, 32, (n % 3, 4))) for n in range(12)]
    masks = [x.transpose(2, 0, 1)[: n % 3] for n, x in enumerate(batch)]
    points = rng.integers(0, 32, (12, 2, 3, 3))
    targets = {"image": batch, "bboxes": boxes, "keypoints": points, "masks": masks}
    together = transform(**targets, key=np.arange(12))
    for i in range(12):
        for name, value in transform(**{k: v[i] for k, v in targets.items()}, key=i).items():
            assert_same(together[name][i], value)


def test_nested_lists_of_joints_belong_to_their_sample(batch):
    points = np.arange(16).reshape(2, 2, 2, 2)  # as many people and joints as samples
    transform = PadCrop(4, layout="NHWC")
    expected = transform(image=batch[:2], keypoints=points, key=1)["keypoints"].tolist()
    for images in batch[:2], list(batch[:2]):
        assert transform(image=images, keypoints=points.tolist(), key=1)["keypoints"] == expected


@pytest.mark.parametrize("empty", [[], np.zeros((0, 4)), np.array([])])
def test_an_image_may_have_no_boxes(empty, image):
    assert np.shape(PadCrop(4)(image=image, bboxes=empty)["bboxes"]) == np.shape(empty)


@pytest.mark.parametrize(
    ("targets", "error", "complaint"),
    [
        ({"mask": np.zeros((31, 32))}, ValueError, "does not fit"),
        ({"mask": np.zeros((32, 64))}, ValueError, "does not fit"),
        ({"mask": np.zeros((16, 16))}, ValueError, "does not fit"),
        ({"masks": np.zeros((32, 32, 3))}, ValueError, "spatial axes last"),
        ({"mask": "mask.png"}, TypeError, "str"),
        ({"depth": np.zeros((16, 16))}, ValueError, "depth="),
        ({"bboxes": np.zeros((2, 3))}, ValueError, "4 or more columns"),
        ({"keypoints": np.zeros((1, 2), "u1")}, ValueError, "uint8"),
    ],
)
def test_a_target_that_does_not_fit_is_refused(targets, error, complaint, image):
    with pytest.raises(error, match=complaint):
        CenterCrop(8)(image=image, **targets)


def test_boxes_for_a_batch_need_the_samples(batch):
    with pytest.raises(ValueError, match="one array per sample"):
        PadCrop(4)(image=batch, bboxes=np.zeros((12, 4)))


def test_roles_hold_for_later_steps(image):
    transform = Compose([Pad(0, inputs=("image", "mask")), Normalize(0, 1)])
    assert_same(transform(image, image)[1], image)


def test_inputs_must_match_the_call(image):
    with pytest.raises(TypeError, match="2 inputs, but the call has 3"):
        PadCrop(4, inputs=("image", "mask"))(image, image, 1)


def test_a_plan_repeats_its_draw_and_pickles(batch):
    transform = Compose([PadCrop(4), RandomHorizontalFlip(), Cutout(4)])
    plan = transform.sample(batch, key=3)
    for twin in plan, plan, pickle.loads(pickle.dumps(plan)):
        assert_same(twin.apply(batch), transform(batch, key=3))
        assert repr(twin) == repr(plan)
    with pytest.raises(ValueError, match="does not fit"):
        plan.apply(batch[:, 1:])


def test_a_plan_for_a_list(batch):
    images = [batch[0], batch[1, :9]]
    plan = pickle.loads(pickle.dumps(PadTo(40, anchor="random", layout="NHWC").sample(images)))
    for undone, image in zip(plan.invert(plan.apply(images)), images, strict=True):
        assert_same(undone, image)


def test_a_foreign_step_has_no_plan(image):
    with pytest.raises(TypeError, match="foreign"):
        Compose([PadCrop(4), np.copy]).sample(image)


def test_pad_to_a_multiple_and_back():
    array = np.arange(20).reshape(4, 5)
    plan = PadTo(multiple=4).sample(array)
    assert plan.apply(array).shape == (4, 8)
    assert_same(plan.invert(plan.apply(array)), array)
    for shape, undone in [((7, 4, 8), (7, 4, 5)), ((4, 8, 7), (4, 5, 7)), ((8, 16), (8, 10))]:
        assert plan.invert(np.zeros(shape)).shape == undone


@pytest.mark.parametrize("seed", range(200))
def test_invert_puts_each_surviving_pixel_back(seed):
    chain, transform, layout, shape = fuzz.random_chain(random.Random(seed), fuzz.LAYOUTS, False)
    for _, args in chain:
        args.update({"mask_fill": -1} if "mask_fill" in args else {})
    marking = Compose([getattr(augpad, n)(**args) for n, args in chain], layout=layout, seed=5)
    array = np.arange(np.prod(shape)).reshape(shape)
    survivors = marking(image=array, mask=array, key=0)["mask"]
    plan = transform.sample(array, key=0)
    assert_same(
        plan.invert(plan.apply(array), fill=-1), np.where(np.isin(array, survivors), array, -1)
    )
