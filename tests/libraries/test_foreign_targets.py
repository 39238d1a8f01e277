"""Masks, boxes and points follow other libraries' steps, or the call says that they cannot."""

import albumentations as A
import cv2
import numpy as np
import pytest
import torch
from foreign_cases import CHW, FLIP, IMG, MIRRORS, copies
from oracle import assert_same
from PIL import Image
from torchvision import transforms as v1, tv_tensors
from torchvision.transforms import v2
from versions import needs_keypoints

from augpad import Compose, Pad, ToTensor


def test_a_mask_follows_after_to_tensor():
    column = np.array([[1], [2]], np.uint8)
    steps = Compose([ToTensor(), v2.RandomVerticalFlip(1)], inputs=("image", "mask"))
    assert steps(column, column)[1].tolist() == [[2], [1]]


@pytest.mark.parametrize("step", [v2.Resize((7, 9)), A.Resize(7, 9)])
def test_a_declared_pil_mask_gains_no_class_and_keeps_its_palette(step):
    mask = Image.fromarray(np.uint8(IMG[..., 0] > 127) * 10)
    mask.putpalette(bytes(range(33)))
    image, result = Compose([step], inputs=("image", "mask"))(Image.fromarray(IMG), mask)
    assert (image.size, result.size, result.mode) == ((9, 7), (9, 7), "P")
    assert set(np.unique(result)) == {0, 10} and result.getpalette() == mask.getpalette()


@needs_keypoints
@pytest.mark.parametrize("mirror", MIRRORS)
@pytest.mark.parametrize(
    ("role", "given", "expected"),
    [
        ("bboxes", [[10, 10, 30, 30]], [[50, 10, 70, 30]]),
        ("bboxes", [(10, 10, 30, 30, "cat")], [(50, 10, 70, 30, "cat")]),
        ("bboxes", [], []),
        ("xywh", [[50, 10, 20, 30]], [[10, 10, 20, 30]]),
        ("cxcywh", [[20, 10, 5, 6]], [[60, 10, 5, 6]]),
        ("yolo", [[0.25, 0.5, 0.125, 0.25]], [[0.75, 0.5, 0.125, 0.25]]),
        ("keypoints", [[10, 10, 2], [-5, 20, 1]], [[69, 10, 2], [84, 20, 1]]),
        ("coco_keypoints", [10, 10, 2, 0, 0, 0, 20, 20, 1], [69, 10, 2, 0, 0, 0, 59, 20, 1]),
    ],
)
def test_coordinates_move_in_their_own_format(mirror, role, given, expected):
    steps = Compose([mirror, Pad(0)], inputs={"target": role})
    assert steps(image=IMG, target=given)["target"] == expected
    if "cat" not in str(given):
        for kind in np.array, torch.tensor:
            result = steps(image=IMG, target=kind(given))["target"]
            assert type(result) is type(kind(given)) and result.tolist() == expected
            assert role == "cxcywh" or result.dtype == kind(given).dtype


@pytest.mark.parametrize("resize", [v2.Resize((30, 20)), A.Resize(30, 20)])
def test_integer_boxes_are_scaled_as_floats(resize):
    boxes = Compose([resize])(image=IMG, bboxes=np.array([[1, 1, 7, 9]]))["bboxes"]
    assert_same(boxes, np.float32([[0.25, 0.5, 1.75, 4.5]]))


@needs_keypoints
@pytest.mark.parametrize("crop", [v2.CenterCrop(20), A.CenterCrop(20, 20)])
def test_what_is_cropped_away_keeps_its_row(crop):
    steps = Compose([crop], inputs={"joints": "coco_keypoints"})
    result = steps(image=IMG, bboxes=[[0, 0, 5, 5], [25, 25, 35, 35]], joints=[1, 1, 2, 35, 25, 2])
    assert result["bboxes"] == [[0, 0, 0, 0], [0, 5, 5, 15]]
    assert result["joints"] == [0, 0, 0, 5, 5, 2]


@needs_keypoints
@pytest.mark.parametrize("mirror", MIRRORS)
def test_every_kind_of_target_moves_in_a_batch(mirror):
    images, masks = copies(IMG, 2), [np.moveaxis(IMG > 9, 2, 0), np.zeros((0, 60, 80), bool)]
    boxes = [
        tv_tensors.BoundingBoxes([[10, 10, 20, 5]] * n, format="XYWH", canvas_size=(60, 80))
        for n in (1, 3)
    ]
    points, mask = np.full((2, 3, 4, 2), 9.0), images[..., 0].astype(np.int64)
    got = Compose([mirror])(image=images, mask=mask, masks=masks, bboxes=boxes, keypoints=points)
    assert_same(got["mask"], mask[:, :, ::-1])
    for result, given in zip(got["masks"], masks, strict=True):
        assert_same(result, given[:, :, ::-1])
    assert [b.tolist() for b in got["bboxes"]] == [[[50, 10, 20, 5]] * n for n in (1, 3)]
    assert got["bboxes"][0].format.name == "XYWH"
    assert_same(got["keypoints"], np.broadcast_to([70.0, 9], points.shape))


def test_depth_moves_but_keeps_its_values():
    image, depth = CHW / 255, torch.rand(1, 60, 80)
    normalize, resize = v2.Normalize([0.5], [0.25]), v2.Resize(20)
    result = Compose([normalize, resize], inputs=("image", "depth"))(image, depth)
    torch.testing.assert_close(
        result, (resize(normalize(image)), resize(tv_tensors.Mask(depth)).data)
    )
    assert [type(value) for value in result] == [torch.Tensor] * 2
    declared = Compose([normalize], inputs=("image", "image"))(image, depth)
    torch.testing.assert_close(declared, (normalize(image), normalize(depth)))
    with pytest.raises(TypeError, match="fill its border"):
        Compose([v2.Pad(1, fill=1)])(image=image, depth=depth)


def test_fills_by_class_reach_arrays():
    pad = v2.Pad(1, fill={tv_tensors.Image: 9, tv_tensors.Mask: 255})
    result = Compose([pad])(image=IMG, mask=IMG[..., 0])
    assert (result["image"][0, 0, 0], result["mask"][0, 0]) == (9, 255)


def test_to_image_turns_a_mask_into_torchvisions():
    steps = Compose(
        [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), FLIP], inputs=("image", "mask")
    )
    image, mask = steps(IMG, IMG[..., 0])
    assert (type(image), type(mask)) == (tv_tensors.Image, tv_tensors.Mask)
    assert torch.equal(mask, CHW[0].flip(-1))


def test_sanitising_drops_labels_with_their_boxes():
    steps = Compose([v2.Compose([v2.CenterCrop(20), v2.SanitizeBoundingBoxes()])])
    boxes = np.float32([[0, 0, 5, 5], [25, 25, 35, 35]])
    result = steps(image=IMG, bboxes=boxes, labels=[4, 7])
    assert (result["bboxes"].tolist(), result["labels"]) == ([[0, 5, 5, 15]], [7])
    result = steps(
        image=copies(IMG, 2), bboxes=[boxes, boxes[:1]], labels=[np.arange(2), np.arange(1)]
    )
    assert [labels.tolist() for labels in result["labels"]] == [[1], []]
    assert [len(boxes) for boxes in result["bboxes"]] == [1, 0]


def test_an_albumentations_compose_keeps_its_own_parameters():
    def make(format, **options):
        parameters = A.BboxParams(format, label_fields=["names"])
        inner = A.Compose(
            [A.Crop(30, 20, 50, 40)], parameters, additional_targets={"extra": "mask"}
        )
        return Compose([inner], **options)

    inputs = {"image": CHW, "names": ["lost", "kept"], "extra": CHW[0]}
    xywh = [[0, 0, 5, 5], [25, 25, 10, 10]]
    for format in "coco", "pascal_voc", "yolo", "albumentations":
        result = make(format, inputs={"bboxes": "xywh"})(**inputs, bboxes=xywh)
        np.testing.assert_allclose(result["bboxes"], [[0, 5, 5, 10]], atol=1e-4)
        assert result["names"] == ["kept"] and torch.equal(result["extra"], CHW[0, 20:40, 30:50])
    result = make("coco")(**inputs, bboxes=xywh)
    np.testing.assert_allclose(result["bboxes"], [[0, 5, 5, 10]], atol=1e-4)
    result = make("coco", inputs={"bboxes": "bboxes"})(
        **inputs, bboxes=[[0, 0, 5, 5], [25, 25, 35, 35]]
    )
    np.testing.assert_allclose(result["bboxes"], [[0, 5, 5, 15]], atol=1e-4)


def test_a_mirrored_border_adds_no_copies():
    pad = A.Pad(40, border_mode=cv2.BORDER_REFLECT_101)
    result = Compose([pad])(image=IMG, bboxes=[[1, 2, 9, 9]], keypoints=[[3, 4]])
    assert (result["bboxes"], result["keypoints"]) == ([[41, 42, 49, 49]], [[43, 44]])
    assert_same(result["image"], pad(image=IMG)["image"])


def test_what_would_be_left_behind_is_refused():
    with pytest.raises(TypeError, match=r"v2\.RandomCrop"):
        Compose([v1.RandomApply([v1.RandomCrop(4)], p=0)])(image=IMG, mask=IMG[..., 0])
    for step in MIRRORS:
        with pytest.raises(ValueError, match="second="):
            Compose([step])(image=IMG, second=IMG[::2, ::2])
    with pytest.raises(TypeError, match="palette"):
        Compose([A.InvertImg()])(Image.fromarray(IMG).convert("P"))


@pytest.mark.parametrize("crop", [v1.RandomCrop(9), v2.CenterCrop(9), A.RandomCrop(9, 9)])
def test_a_crop_of_two_sizes_is_refused(crop):
    small = IMG[::2, ::2]
    with pytest.raises(ValueError, match="aligned"):
        Compose([crop])(small, IMG)
    assert_same(*Compose([v2.Compose([v2.Resize(30), crop])])(small * 0, IMG * 0))
    assert len(Compose([crop], layout="NHWC")([small, IMG])) == 2


@pytest.mark.parametrize("kind", [np.array, torch.tensor])
def test_boxes_and_labels_keep_their_form_when_rows_are_dropped(kind):
    parameters = A.BboxParams("pascal_voc", label_fields=["labels"])
    steps = Compose([A.Compose([A.Crop(30, 20, 50, 40)], parameters)])
    for box, count in ([25, 25, 35, 35], 1), ([0, 0, 5, 5], 0):
        boxes, labels = kind(np.float32([box])), kind([7])
        result = steps(image=IMG, bboxes=boxes, labels=labels)
        assert (result["bboxes"].shape, result["bboxes"].dtype) == ((count, 4), boxes.dtype)
        assert (result["labels"].tolist(), result["labels"].dtype) == ([7] * count, labels.dtype)


def test_sanitising_takes_names_for_labels():
    steps = Compose([v2.CenterCrop(20), v2.SanitizeBoundingBoxes()])
    for names in ["lost", "kept"], np.array(["lost", "kept"]):
        result = steps(image=IMG, bboxes=[[0, 0, 5, 5], [25, 25, 35, 35]], labels=names)
        assert list(result["labels"]) == ["kept"] and type(result["labels"]) is type(names)
