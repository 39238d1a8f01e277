"""Roles that need other libraries, and the annotations of COCO and VOC as they are."""

import json
from xml.etree import ElementTree

import albumentations as A
import numpy as np
import oracle
import pytest
import torch
from foreign_cases import FLIP, IMG, MIRRORS
from oracle import MODES, assert_same
from PIL import Image
from torchvision import transforms as v1, tv_tensors
from torchvision.transforms import v2

import augpad
from augpad import CenterCrop, Compose, Normalize, PadCrop, RandomHorizontalFlip, ToTensor

RED = torch.tensor([255, 0, 0], dtype=torch.uint8).view(3, 1, 1).expand(3, 8, 10)
CLASSES = np.random.default_rng(0).choice(np.uint8([0, 4, 9]), (32, 32))


def test_a_tensors_channels_are_first_or_in_doubt():
    for shape in (64, 64, 13), (64, 80, 13), (16, 16, 16):
        with pytest.raises(ValueError, match="Pass layout"):
            augpad.Pad(1)(torch.zeros(shape))
    assert augpad.Pad(1)(torch.zeros(13, 64, 80)).shape == (13, 66, 82)
    assert augpad.Pad(1)(torch.zeros(200, 16, 16)).shape == (200, 18, 18)


def test_a_layout_that_contradicts_torchvisions_class():
    with pytest.raises(ValueError, match="ends in CHW"):
        PadCrop(4, layout="HWC")(tv_tensors.Image(torch.zeros(3, 8, 8)))


@pytest.mark.parametrize(
    "kind",
    [np.asarray, torch.from_numpy, Image.fromarray, lambda x: Image.fromarray(x).convert("P")],
)
def test_a_label_map_is_a_mask(image, kind):
    steps = Compose([augpad.Resize(20), ToTensor()])
    for _ in range(2):
        assert steps({"image": image, "label": kind(CLASSES)})["label"].unique().tolist() == [
            0,
            4,
            9,
        ]
    with pytest.raises(ValueError, match=r'"mask".*"image"'):
        steps(image, kind(CLASSES))


def test_depth_keeps_its_values_and_dtype(image):
    depth = np.full((32, 32), 5000, np.uint16)
    result = ToTensor(mask_dtype=torch.int64)(image=image, depth=depth)["depth"]
    assert_same(result.numpy(), depth)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("frames", [2, 3])
def test_an_image_beside_a_video(order, frames):
    inputs = tv_tensors.Video(RED.expand(frames, 3, 8, 10)), tv_tensors.Image(RED)
    for result in augpad.ColorJitter(hue=(1 / 3, 1 / 3))(*inputs[::order]):
        assert (result.movedim(-3, -1).int() - torch.tensor([0, 255, 0])).abs().max() <= 1


def test_targets_in_torchvisions_classes_move_inside_a_keyword():
    boxes = tv_tensors.BoundingBoxes([[5, 1, 2, 3]], format="XYWH", canvas_size=(8, 10))
    result = RandomHorizontalFlip(1)(image=RED, target={"any": boxes})
    assert result["target"]["any"].tolist() == [[3, 1, 2, 3]]


def test_a_mask_of_torchvision_takes_the_fill_unless_it_holds_instances():
    pad = augpad.Pad(1, mask_fill=255)
    boxes = tv_tensors.BoundingBoxes([[1, 1, 2, 3]], format="XYXY", canvas_size=(8, 10))
    for shape, others, border in [
        ((8, 10), (), 255),
        ((1, 8, 10), (), 255),
        ((2, 8, 10), (), 0),
        ((1, 8, 10), (), 255),
        ((1, 8, 10), (boxes,), 0),
    ]:
        _, mask, *_ = pad(RED, tv_tensors.Mask(torch.ones(shape, dtype=torch.uint8)), *others)
        assert (mask[..., 0, :] == border).all()


@pytest.mark.parametrize("flip", [v1.RandomHorizontalFlip(1), *MIRRORS])
def test_other_libraries_flip_an_undeclared_map(image, flip):
    for classes in CLASSES, CLASSES.astype(int):
        assert_same(Compose([flip])(image, classes)[1], classes[:, ::-1])


@pytest.mark.parametrize("resize", [v2.Resize((20, 20)), A.Resize(20, 20)])
def test_other_libraries_follow_the_same_roles(image, resize):
    steps = Compose([resize])
    assert set(np.unique(steps(image, CLASSES.astype(int))[1])) == {0, 4, 9}
    assert set(np.unique(steps({"image": image, "seg": CLASSES})["seg"])) == {0, 4, 9}
    with pytest.raises(ValueError, match="no role"):
        steps(image, CLASSES)
    with pytest.raises(ValueError, match="mask="):
        steps(CLASSES.astype(int))
    with pytest.raises(ValueError, match="'bbox' have no role"):
        steps(image=image, bbox=[1, 2, 3, 4])
    with pytest.raises(ValueError, match="end before they start"):
        steps(image=image, bboxes=[[20, 5, 8, 8]])


@pytest.mark.parametrize(
    ("form", "given", "expected"),
    [
        ("coco", [10, 10, 20, 30], [50, 10, 20, 30]),
        ("yolo", [0.25, 0.5, 0.125, 0.5], [0.75, 0.5, 0.125, 0.5]),
        ("pascal_voc", [10, 10, 30, 30], [50, 10, 70, 30]),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_boxes_take_their_role_from_bbox_params(form, given, expected, order):
    params = A.BboxParams(form, label_fields=["labels"])
    steps = Compose([FLIP, A.Compose([A.NoOp()], bbox_params=params)][::order])
    result = steps(image=IMG, bboxes=[given], labels=[1])
    np.testing.assert_allclose(result["bboxes"], [expected], atol=1e-4)


def test_a_format_that_only_albumentations_knows():
    inner = A.Compose([A.HorizontalFlip(p=1)], keypoint_params=A.KeypointParams("yx"))
    assert np.allclose(Compose([inner])(image=IMG, keypoints=[[5, 10]])["keypoints"], [[5, 69]])
    with pytest.raises(ValueError, match="'yx'"):
        Compose([FLIP, inner])(image=IMG, keypoints=[[5, 10]])


@pytest.mark.parametrize("resize", [v2.Resize((30, 40)), A.Resize(30, 40)])
def test_other_libraries_keep_an_id(resize):
    boxes = Compose([resize])(image=IMG, bboxes=np.array([[2, 2, 8, 8, 900100259690]]))["bboxes"]
    assert boxes.dtype == np.float64 and boxes[0, 4] == 900100259690


@pytest.mark.parametrize("mode", ["L", "RGBA", "CMYK"])
def test_three_means_for_another_mode(mode):
    with pytest.raises(ValueError, match=f"mode {mode}.*convert"):
        Compose([ToTensor(), Normalize((0.5,) * 3, 1)])(Image.new(mode, (8, 8)))


def test_a_tensor_with_an_affine_comes_back_plain():
    class Placed(torch.Tensor):
        affine = torch.eye(4)

    transform = CenterCrop(2)
    for _ in range(2):
        assert type(transform(torch.zeros(1, 8, 8).as_subclass(Placed))) is torch.Tensor


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", ["RGB", "L", "LA", "F", "I;16B", "1", "LAB"])
def test_a_large_picture_gives_up_only_its_window(kind, mode, monkeypatch):
    picture = Image.frombytes(
        kind, (150, 100), np.random.default_rng(0).integers(64, size=60_000, dtype="u1")
    )
    array, windows, core = np.asarray(picture), [], picture.im

    class Watched:
        def crop(self, box):
            windows.append(box)
            return core.crop(box)

    monkeypatch.setattr(picture, "_im" if hasattr(picture, "_im") else "im", Watched())
    for padding in 0, 30, 400:
        steps = [PadCrop(padding, size=20, padding_mode=mode), RandomHorizontalFlip()]
        transform = Compose(steps, layout="HWC"[: array.ndim])
        for key in range(12):
            assert_same(np.asarray(transform(picture, key=key)), transform(array, key=key))
    assert {(right - left, bottom - top) for left, top, right, bottom in windows[:12]} == {(20, 20)}


def test_a_picture_that_maps_a_buffer(image):
    grey = np.ascontiguousarray(image[..., 0])
    transform = Compose([PadCrop(4), RandomHorizontalFlip()])
    for _ in range(2):
        result = transform(Image.fromarray(grey), key=1)
        assert_same(np.asarray(result), oracle.recipe(grey[..., None], (1,))[..., 0])


def test_coco_annotations_as_they_are(real_data):
    folder = real_data / "annotated" / "coco"
    coco = json.loads((folder / "person_keypoints.json").read_bytes())
    steps = [augpad.Pad((3, 5, 0, 0)), RandomHorizontalFlip(1)]
    transform = Compose(
        steps, inputs={"bbox": "xywh", "keypoints": "coco_keypoints", "segmentation": None}
    )
    for photo in coco["images"]:
        people = [person for person in coco["annotations"] if person["image_id"] == photo["id"]]
        picture, moved = transform(Image.open(folder / photo["file_name"]), people)
        for before, after in zip(people, moved, strict=True):
            x, y, width, height = before["bbox"]
            assert after["bbox"] == pytest.approx(
                [photo["width"] - x - width, y + 5, width, height]
            )
            x, y, seen = np.reshape(before["keypoints"], (17, 3)).T
            expected = np.stack([picture.width - 4 - x, y + 5, seen], 1) * (seen[:, None] > 0)
            assert after["keypoints"] == expected.ravel().tolist() and after["id"] == before["id"]


def test_voc_annotations_as_they_are(real_data):
    folder = real_data / "annotated" / "voc"
    for path in (folder / "Annotations").iterdir():
        found = ElementTree.parse(path).iter("bndbox")
        boxes = [
            [float(box.findtext(side)) for side in ("xmin", "ymin", "xmax", "ymax")]
            for box in found
        ]
        photo = Image.open(folder / "JPEGImages" / f"{path.stem}.jpg")
        mask = Image.open(folder / "SegmentationClass" / f"{path.stem}.png")
        result = RandomHorizontalFlip(1)(image=photo, mask=mask, boxes=boxes)
        assert result["mask"].tobytes() == mask.transpose(Image.FLIP_LEFT_RIGHT).tobytes()
        expected = [
            [photo.width - right, top, photo.width - left, bottom]
            for left, top, right, bottom in boxes
        ]
        np.testing.assert_allclose(result["boxes"], np.clip(expected, 0, photo.size * 2))
