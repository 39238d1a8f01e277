"""The crops that read a sample's boxes."""

import numpy as np
import pytest

from augpad import (
    BoxCrop,
    Compose,
    Loader,
    Pad,
    RandomApply,
    RandomCrop,
    RandomHorizontalFlip,
    RandomIoUCrop,
    Resize,
    SanitizeBoundingBoxes,
)

pytestmark = pytest.mark.usefixtures("executor")
IMAGE = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
BOXES = [[20, 10, 50, 50], [0, 0, 9, 8], [60, 40, 78, 58]]


@pytest.mark.parametrize("kind", [list, np.array, np.float32])
@pytest.mark.parametrize(
    ("role", "box"),
    [("bboxes", BOXES[0]), ("xywh", [20, 10, 30, 40]), ("cxcywh", [35, 30, 30, 40])],
)
def test_a_box_of_the_output_s_size_is_a_plain_crop(role, box, kind):
    step = BoxCrop((40, 30), margin=1, inputs=("image", role))
    for _ in range(2):  # the first call runs in Python
        np.testing.assert_array_equal(step(IMAGE, kind([box]))[0], IMAGE[10:50, 20:50])


def test_a_box_may_lie_far_out_or_begin_before_the_image():
    wide, step = np.tile(IMAGE, (1, 900, 1)), BoxCrop((40, 30), margin=1)
    for left in -7, 71_000:
        result = step(image=wide, bboxes=[[left, 10, left + 30, 50]])["image"]
        np.testing.assert_array_equal(result[:, 7:], wide[10:50, left + 7 : left + 30])


def test_the_box_is_taken_where_earlier_steps_leave_it():
    step = Compose([Pad(3), RandomHorizontalFlip(1), BoxCrop((40, 30), margin=1)])
    for _ in range(2):
        np.testing.assert_array_equal(
            step(image=IMAGE, bboxes=BOXES)["image"], IMAGE[10:50, 49:19:-1]
        )


def test_scale_angle_and_shift_have_their_ranges():
    step = BoxCrop((80, 80), margin=2, scale=(0.5, 1.5), degrees=30, shift=0.1, layout="NHWC")
    matrices = step.sample(
        image=np.stack([IMAGE] * 400), bboxes=np.array([BOXES] * 400), key=0
    ).matrix
    centres = (np.linalg.inv(matrices) @ (39.5, 39.5, 1))[:, :2] + 0.5
    angles = np.degrees(np.arctan2(matrices[:, 1, 0], matrices[:, 0, 0]))
    drawn = np.column_stack([np.linalg.det(matrices) ** 0.5, angles, centres])
    np.testing.assert_allclose(
        [drawn.min(0), drawn.max(0)], [[0.5, -30, 32, 26], [1.5, 30, 38, 34]], 0.02
    )


@pytest.mark.parametrize(
    "boxes", [[], np.zeros((0, 4)), [[5, 5, 5, 5]], np.array([[np.nan, 0, 5, 5]])]
)
def test_a_sample_without_a_box_is_refused(boxes):
    step = BoxCrop(16)
    for _ in range(2):
        with pytest.raises(ValueError, match="first box"):
            step(image=IMAGE, bboxes=boxes)
    with pytest.raises(TypeError, match="needs boxes for each sample"):
        step(IMAGE)
    assert RandomApply([step], p=0)(image=IMAGE, bboxes=boxes)["image"].shape == IMAGE.shape


def test_a_loader_crops_each_sample_around_its_own_box():
    boxes = np.array([[[x, 10, x + 30, 50]] for x in range(6)], np.float32)
    step = BoxCrop((40, 30), margin=1, inputs=("image", "bboxes", None))
    for data in (
        [np.stack([IMAGE] * 6), boxes, np.arange(6)],
        [[(IMAGE, own, x) for x, own in enumerate(boxes)]],
    ):
        for images, _, lefts in Loader(*data, batch_size=2, transform=step, shuffle=True, seed=0):
            np.testing.assert_array_equal(images, [IMAGE[10:50, x : x + 30] for x in lefts])


def test_an_overlapping_crop_keeps_the_boxes_whose_centres_it_holds():
    step, boxes = RandomIoUCrop(sampler_options=[0.3]), np.array(BOXES)
    for key in range(30):
        plan = step.sample(image=IMAGE, bboxes=BOXES, key=key)
        start = -plan.matrix[:2, 2].astype(int)
        stop = start + plan.size[::-1]
        result = step(image=IMAGE, bboxes=BOXES, key=key)
        np.testing.assert_array_equal(
            result["image"], IMAGE[start[1] : stop[1], start[0] : stop[0]]
        )
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        is_held = ((start < centres) & (centres < stop)).all(1, keepdims=True)
        cut = boxes.clip(np.tile(start, 2), np.tile(stop, 2)) - np.tile(start, 2)
        assert result["bboxes"] == (cut * is_held).tolist()
        shared, own = ((x[:, 2:] - x[:, :2]).prod(1) for x in (cut * is_held, boxes))
        assert max(shared / (own + np.prod(plan.size) - shared)) >= 0.3


@pytest.mark.parametrize("boxes", [[], np.zeros((0, 4), np.float32)])
def test_a_sample_without_boxes_is_not_cropped(boxes):
    step = RandomIoUCrop(sampler_options=[0], trials=2)
    for _ in range(2):
        assert step(image=IMAGE, bboxes=boxes)["image"].shape == IMAGE.shape


def test_later_steps_see_the_size_that_was_found():
    half = RandomIoUCrop(0.5, 0.5, sampler_options=[0])
    ones, step = np.ones((60, 80), np.uint8), Compose([half, RandomCrop((28, 40))])
    plans = [step.sample(image=ones, bboxes=BOXES, key=key) for key in range(20)]
    assert all(plan.apply(ones).all() for plan in plans)
    assert {repr(plan).split("H offset ")[2][0] for plan in plans} == {"0", "1", "2"}
    too_large = Compose([half, RandomCrop(45)])
    for _ in range(2):
        with pytest.raises(ValueError, match="30x40"):
            too_large(image=ones, bboxes=BOXES)


def test_a_stack_stays_one_if_a_resize_follows():
    step = Compose([RandomIoUCrop(), Resize((16, 16)), SanitizeBoundingBoxes()], layout="NHWC")
    result = step(image=np.stack([IMAGE] * 20), bboxes=[BOXES] * 20, labels=[[0, 1, 2]] * 20, key=0)
    assert result["image"].shape == (20, 16, 16, 3)
    assert [len(x) for x in result["labels"]] == [len(x) for x in result["bboxes"]]
    assert {len(x) for x in result["labels"]} == {1, 2, 3}
