"""Roles by name, and the formats of boxes and points."""

import pickle
import random

import fuzz
import numpy as np
import pytest
from oracle import assert_same

import augpad
from augpad import (
    CenterCrop,
    Compose,
    Pad,
    PadCrop,
    PadTo,
    RandomCrop,
    RandomFlip,
    RandomHorizontalFlip,
    RandomVerticalFlip,
)

pytestmark = [pytest.mark.usefixtures("executor"), pytest.mark.filterwarnings("error")]
IMAGE = np.random.default_rng(0).integers(256, size=(60, 80, 3), dtype="u1")


def flip(**inputs):
    return RandomHorizontalFlip(1, inputs=inputs or None)


@pytest.mark.parametrize("make", [list, np.array, np.float32])
@pytest.mark.parametrize(
    ("name", "role", "given", "expected"),
    [
        ("boxes", None, [[10, 10, 30, 30]], [[50, 10, 70, 30]]),
        ("bboxes", "xywh", [[50, 10, 20, 30]], [[10, 10, 20, 30]]),
        ("bbox", "xywh", [50, 10, 20, 30], [10, 10, 20, 30]),
        ("bboxes", "cxcywh", [[20, 20, 10, 8, 3]], [[60, 20, 10, 8, 3]]),
        ("bboxes", "yolo", [[0.25, 0.5, 0.125, 0.5]], [[0.75, 0.5, 0.125, 0.5]]),
        ("keypoints", "coco_keypoints", [10, 10, 2, 20, 20, 2], [69, 10, 2, 59, 20, 2]),
        ("joints", "coco_keypoints", [[10, 10, 1], [7, 7, 0]], [[69, 10, 1], [0, 0, 0]]),
    ],
)
def test_formats_go_in_and_come_out(name, role, given, expected, make):
    transform = flip(**{name: role}) if role else flip()
    for _ in range(2):
        assert np.array(transform(image=IMAGE, **{name: make(given)})[name]).tolist() == expected
        item = transform((IMAGE, {"objects": [{name: make(given)}]}))
        assert np.array(item[1]["objects"][0][name]).tolist() == expected


@pytest.mark.parametrize("seed", range(60))
def test_every_format_agrees_with_corners(seed):
    rng = random.Random(seed)
    chain, _, _, (height, width) = fuzz.random_chain(rng, ["HW"], values=False)
    roles = {"xywh": "xywh", "cxcywh": "cxcywh", "yolo": "yolo"}
    transform = Compose([getattr(augpad, n)(**args) for n, args in chain], inputs=roles)

    def formats(corners, size):
        low, high = corners[..., :2], corners[..., 2:]
        centred = np.concatenate([(low + high) / 2, high - low], -1)
        xywh = np.concatenate([low, high - low], -1)
        return {"xywh": xywh, "cxcywh": centred, "yolo": centred / np.tile(size[::-1], 2)}

    corners = np.sort(np.random.default_rng(seed).random((3, 5, 2, 2)), 2) * (width, height)
    corners = corners.reshape(3, 5, 4)
    corners[:, 0] = 0, 0, width + 0.25, height  # to be clipped
    call = {"image": np.zeros((3, 1, height, width)), "bboxes": corners}
    transform = Compose([transform], layout="NCHW")
    for _ in range(2):
        result = transform(**call, **formats(corners, (height, width)), key=seed)
        for name, expected in formats(result["bboxes"], result["image"].shape[2:]).items():
            np.testing.assert_allclose(result[name], expected, atol=1e-9)


def test_whole_centres_may_become_halves():
    moved = CenterCrop(59, inputs={"b": "cxcywh"})(image=IMAGE, b=np.array([[40, 30, 80, 60]]))
    assert_same(moved["b"], np.float32([[29.5, 29.5, 59, 59]]))


def test_a_coco_point_that_has_left_stays_unlabelled():
    there_and_back = Compose([CenterCrop(20), PadTo((60, 80))], inputs={"p": "coco_keypoints"})
    people = np.array([[40, 30, 2, 5, 30, 2, 49, 39, 1], [50, 30, 2, 0, 0, 0, 30, 20, 2]])
    for _ in range(2):
        moved = there_and_back(image=IMAGE, p=people)["p"]
        assert moved.tolist() == [[40, 30, 2, 0, 0, 0, 49, 39, 1], [0, 0, 0, 0, 0, 0, 30, 20, 2]]


def test_names_reach_into_other_keywords_and_none_passes_through():
    target = {"bbox": [50, 10, 20, 30], "mask": IMAGE[:7], "id": IMAGE}
    transform = flip(bbox="xywh", id=None, mask=None, depth="image")
    for _ in range(2):
        result = transform(image=IMAGE, target=target, depth=IMAGE[..., 0])
        assert result["target"]["bbox"] == [10, 10, 20, 30] and result["target"]["id"] is IMAGE
        assert result["target"]["mask"] is target["mask"]
        assert_same(result["depth"], IMAGE[:, ::-1, 0])
    assert pickle.loads(pickle.dumps(transform)).inputs == transform.inputs


def test_boxes_that_are_no_boxes_pass_through():
    transform = flip()
    for value in 3, "none", ["a", "b", "c", "d"], []:
        assert transform(image=IMAGE, boxes=value)["boxes"] == value


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (RandomVerticalFlip(1, swap_keypoints=[(0, 1)]), [[3, 55], [1, 57]]),
        (RandomFlip("W", 1, swap_keypoints=[(0, 1)]), [[76, 4], [78, 2]]),
        (RandomFlip("HW", 1, swap_keypoints=[(0, 1)]), [[78, 57], [76, 55]]),  # a half turn
    ],
)
def test_joints_swap_sides_in_each_mirror(transform, expected):
    assert (
        transform(image=IMAGE, keypoints=np.array([[1, 2], [3, 4]]))["keypoints"].tolist()
        == expected
    )


def test_invert_takes_every_call_form():
    roles = ("image", "mask", "xywh")
    call = IMAGE, IMAGE[..., 0], np.array([[50, 10, 20, 30]])
    plan = Compose([PadTo(96), flip()], inputs=roles).sample(*call)
    for undone in plan.invert(*plan.apply(*call)), plan.invert(plan.apply(call)):
        assert all(map(np.array_equal, undone, call))
    named = {"image": IMAGE, "keypoints": [[3, 4]], "label": 7}
    assert plan.invert(**plan.apply(**named))["keypoints"] == [[3, 4]]


def test_names_add_up_through_a_compose():
    call = {"image": IMAGE, "seg": IMAGE[..., 0], "bboxes": [[10, 10, 30, 20]]}
    for transform in (
        Compose([Pad(2), flip(seg="mask")], inputs={"bboxes": "xywh"}),
        Compose([Pad(2, inputs={"seg": "mask"}), flip(bboxes="xywh")]),
        Compose([Pad(2), Compose([flip()], inputs={"seg": "mask", "bboxes": "xywh"})]),
    ):
        result = transform(**call)
        assert result["bboxes"] == [[42, 12, 30, 20]]
        assert_same(result["seg"], result["image"][..., 0])
    with pytest.raises(ValueError, match="two roles"):
        Compose([flip(b="xywh"), flip(b="yolo")])


def test_boxes_beside_their_labels_in_an_object_array():
    boxes = np.array([[10, 10, 30, 20, "cat"]], object)
    assert flip()(image=IMAGE, boxes=boxes)["boxes"].tolist() == [[50, 10, 70, 20, "cat"]]
    with pytest.raises(TypeError, match="must be numbers"):
        flip()(image=IMAGE, bboxes=[["10", "10", "30", "20"]])


def test_invert_takes_a_keyword_y_and_a_lists_stacked_outputs():
    plan = Pad(2, inputs={"x": "image", "y": "mask"}).sample(IMAGE)
    assert_same(plan.invert(**plan.apply(x=IMAGE, y=IMAGE))["y"], IMAGE)
    plan = PadTo((64, 96), layout="NHWC").sample([IMAGE, IMAGE[:50, :50]])
    assert [x.shape for x in plan.invert(np.zeros((2, 21, 64, 96)))] == [(21, 60, 80), (21, 50, 50)]


def test_a_larger_image_first_is_told_to_come_last():
    with pytest.raises(ValueError, match="smallest first"):
        RandomCrop(192)(np.zeros((400, 400, 3)), np.zeros((200, 200, 3)))


def test_there_may_be_no_masks():
    transform = PadCrop(4)
    for _ in range(2):
        assert transform(image=IMAGE, masks=np.array([]))["masks"].shape == (0,)


def test_dicts_among_the_arguments_cannot_change():
    transform = Pad({"H": 1}, {"others": 0}, inputs={"a": None})
    for argument in transform.padding, transform.fill, transform.inputs:
        with pytest.raises(TypeError, match="fixed at construction"):
            argument["H"] = 5


@pytest.mark.parametrize("inputs", [{"a": "box"}, {1: "mask"}])
def test_bad_names_and_roles(inputs):
    with pytest.raises(ValueError, match="each name"):
        Pad(1, inputs=inputs)
