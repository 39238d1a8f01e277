"""The role "obb", and `ConvertBoxes`."""

import itertools

import numpy as np
import pytest
from portable import without_kernels
from shapes import area

import augpad
from augpad import Compose, ConvertBoxes, Pad, SanitizeBoundingBoxes

IMAGE = np.zeros((100, 100, 3), np.uint8)
DIAMOND = [40, 50, 50, 40, 60, 50, 50, 60]


def least_area(points):
    """Over many directions."""
    turned = np.exp(1j * np.linspace(0, np.pi / 2, 20_000))[:, None] * (points @ (1, 1j))
    return (np.ptp(turned.real, axis=1) * np.ptp(turned.imag, axis=1)).min()


@pytest.mark.parametrize("kind", [list, np.array])
def test_a_stretch_gives_the_least_rectangle(kind, executor):
    for _ in range(2):
        (box,) = augpad.Resize((100, 200))(image=IMAGE, obb=kind([[*DIAMOND, 7]]))["obb"]
        assert area(box[:8]) == pytest.approx(640) and box[8] == 7


def test_each_corner_goes_where_its_pixel_goes_and_no_crop_cuts_it(executor):
    steps = Compose([augpad.RandomHorizontalFlip(1), Pad((-45, -5, 0, 0))])
    assert steps(image=IMAGE, obb=[[*DIAMOND, "ship"]])["obb"] == [
        [15, 45, 5, 35, -5, 45, 5, 55, "ship"]
    ]


@pytest.mark.parametrize("seed", range(20))
def test_a_warp_gives_the_least_rectangle_around_the_corners(seed):
    rng = np.random.default_rng(seed)
    sides = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
    sides = sides.real * rng.uniform(2, 12, (6, 1)) + 1j * sides.imag * rng.uniform(2, 12, (6, 1))
    corners = 50 + 50j + sides * np.exp(1j * rng.uniform(0, 7, (6, 1)))
    boxes = np.stack([corners.real, corners.imag], -1)
    step = [augpad.RandomAffine(90, None, (0.6, 1.2), 35), augpad.RandomPerspective(0.5, 1)][
        seed % 2
    ]
    result = step(image=IMAGE, obb=boxes.reshape(6, 8), keypoints=boxes - 0.5, key=seed)
    with without_kernels():
        portable = step(image=IMAGE, obb=boxes.reshape(6, 8), key=seed)["obb"]
    np.testing.assert_allclose(result["obb"], portable, atol=1e-9)
    for box, points in zip(result["obb"].reshape(6, 4, 2), result["keypoints"] + 0.5, strict=True):
        along, across = box[1] - box[0], box[3] - box[0]
        assert along @ across == pytest.approx(0, abs=1e-8)
        assert area(box) == pytest.approx(least_area(points), 1e-3)
        shares = (points - box[0]) @ np.linalg.inv([along, across])
        assert (abs(shares - 0.5) <= 0.5 + 1e-9).all()


def test_a_stacked_batch_has_a_draw_for_each_sample(executor):
    step, keys = augpad.RandomResizedCrop(64, (0.5, 1)), np.arange(3)
    stacked = step(image=np.stack([IMAGE] * 3), obb=np.array([[DIAMOND]] * 3), key=keys)["obb"]
    alone = [step(image=IMAGE, obb=np.array([DIAMOND]), key=key)["obb"] for key in range(3)]
    assert stacked.dtype == np.float32 and np.array_equal(stacked, alone)


def test_sanitising_drops_a_rotated_box_that_was_once_out_of_view(executor):
    near_corner = [-30, 10, 10, -30, 12, -28, -28, 12]  # whose hull is in view
    boxes = np.array([DIAMOND, np.add(DIAMOND, 30), near_corner])
    step = Compose([Pad((0, 0, -45, -45)), Pad(50), SanitizeBoundingBoxes()])
    for _ in range(2):
        result = step(image=IMAGE, obb=boxes, labels=[1, 2, 3])
        assert result["obb"].tolist() == [np.add(DIAMOND, 50).tolist()] and result["labels"] == [1]


def test_visibility_is_that_of_the_hull():
    for least, count in (0.24, 1), (0.26, 0):
        step = Compose([Pad((0, 0, -55, 0)), Pad(20), SanitizeBoundingBoxes(min_visibility=least)])
        assert len(step(image=IMAGE, obb=[DIAMOND], labels=[1])["labels"]) == count


def test_beside_upright_boxes_they_are_rows_and_shapes():
    step = Compose([Pad((0, 0, -55, 0)), SanitizeBoundingBoxes(refit=True)])
    boxes = [[0, 0, 100, 100]] * 2
    result = step(
        image=IMAGE, bboxes=boxes, obb=[DIAMOND, np.add(DIAMOND, 9).tolist()], labels=[1, 2]
    )
    assert (result["bboxes"], result["obb"], result["labels"]) == (
        [[40, 45, 45, 55]],
        [DIAMOND],
        [1],
    )


@pytest.mark.parametrize(
    ("boxes", "complaint"), [([[50, 50, 20, 10, 30]], "8 or more"), ([[0.3] * 8], "fractions")]
)
def test_other_numbers_are_refused(boxes, complaint):
    with pytest.raises(ValueError, match=complaint):
        augpad.RandomHorizontalFlip(1)(image=IMAGE, obb=boxes)


# ConvertBoxes ------------------------------------------------------------------------------------

WIDE = np.zeros((40, 80, 3), np.uint8)
FORMATS = {
    "bboxes": [20, 5, 61, 15],
    "xywh": [20, 5, 41, 10],
    "cxcywh": [40.5, 10, 41, 10],
    "yolo": [40.5 / 80, 0.25, 41 / 80, 0.25],
}


@pytest.mark.parametrize(("old", "new"), list(itertools.product(FORMATS, repeat=2)))
@pytest.mark.parametrize("kind", [list, np.array])
def test_each_format_becomes_each_other(old, new, kind, executor):
    step = ConvertBoxes(new, inputs={"bboxes": old})
    for _ in range(2):
        result = step(image=WIDE, bboxes=kind([[*FORMATS[old], 3]]))["bboxes"]
        np.testing.assert_allclose(result, [[*FORMATS[new], 3]], 1e-6)


@pytest.mark.parametrize("between", [[], [augpad.Lambda(np.copy)], [SanitizeBoundingBoxes()]])
def test_later_steps_read_the_new_format(between, executor):
    steps = [ConvertBoxes("yolo"), *between, Pad((0, 0, -40, 0)), SanitizeBoundingBoxes()]
    step, boxes = Compose(steps), np.array([FORMATS["bboxes"], [50, 0, 70, 9]], float)
    for _ in range(2):
        result = step(image=WIDE, bboxes=boxes, labels=[1, 2])
        np.testing.assert_allclose(result["bboxes"], [[0.75, 0.25, 0.5, 0.25]])
        assert result["labels"] == [1]


@pytest.mark.parametrize("inputs", [None, ("image", "bboxes")])  # which makes two segments
def test_a_plan_gives_the_boxes_back_in_their_first_format(inputs):
    step = Compose([ConvertBoxes("yolo", inputs={"unused": None}), Pad(10, inputs=inputs)])
    plan = step.sample(WIDE)
    np.testing.assert_allclose(
        plan.invert(bboxes=[[0.505, 1 / 3, 0.41, 1 / 6]])["bboxes"], [FORMATS["bboxes"]]
    )


def test_boxes_without_a_role_or_in_another_format_are_refused():
    with pytest.raises(ValueError, match="have no role"):
        ConvertBoxes("yolo")(image=WIDE, bbox=[FORMATS["bboxes"]])
    with pytest.raises(ValueError, match="end before they start"):
        ConvertBoxes("yolo")(image=WIDE, bboxes=[[50, 20, 10, 10]])
