"""Roles and warnings that need torch or Pillow, and the annotations of COCO and VOC as they are."""

import json
from xml.etree import ElementTree

import numpy as np
import oracle
import pytest
import torch
from oracle import MODES, assert_same
from PIL import Image
from torchvision import tv_tensors

import augpad
from augpad import (
    AugpadWarning,
    CenterCrop,
    Compose,
    Normalize,
    PadCrop,
    RandomHorizontalFlip,
    ToTensor,
)

pytestmark = pytest.mark.filterwarnings("error::augpad.AugpadWarning")


@pytest.mark.parametrize("shape", [(64, 64, 13), (64, 28, 28)])
def test_a_guess_at_a_tensors_channels_warns(shape):
    with pytest.warns(AugpadWarning, match='layout="CHW"'):
        PadCrop(4)(torch.zeros(shape))
    assert PadCrop(4)(torch.zeros(13, 64, 64)).shape == (13, 64, 64)


def test_a_class_map_is_scaled_only_with_a_warning(image):
    item = {"image": image, "label": np.full((32, 32), 7, "u1")}
    with pytest.warns(AugpadWarning, match="class map"):
        assert ToTensor()(item)["label"].max() == pytest.approx(0.027, abs=1e-3)
    assert ToTensor(inputs={"label": "mask"})(item)["label"].max() == 7


def test_a_grey_picture_beside_a_photo_warns():
    with pytest.warns(AugpadWarning, match="class map"):
        ToTensor()(Image.new("RGB", (8, 8)), Image.new("L", (8, 8)))


def test_a_layout_that_contradicts_torchvisions_class_warns():
    with pytest.warns(AugpadWarning, match="ends in CHW"):
        PadCrop(4, layout="HWC")(tv_tensors.Image(torch.zeros(3, 8, 8)))


def test_scaling_twice_warns():
    row = np.uint8([[0, 255]])
    with pytest.warns(AugpadWarning, match="before ToTensor"):
        twice = Compose([ToTensor(), Normalize(127.5, 127.5, scale=1)])(row)
    assert twice.ravel().tolist() == pytest.approx([-1, -0.992], abs=1e-3)
    for steps in (
        [Normalize(127.5, 127.5, scale=1), ToTensor()],
        [ToTensor(), Normalize(127.5, 127.5, scale=255)],
    ):
        assert Compose(steps)(row).ravel().tolist() == pytest.approx([-1, 1])


def test_a_palette_image_as_a_tensor_warns():
    with pytest.warns(AugpadWarning, match="convert"):
        ToTensor()(Image.new("P", (8, 8), 3))
    assert ToTensor()(mask=Image.new("P", (8, 8), 3))["mask"].max() == 3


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
    transform = Compose(steps, inputs={"bbox": "xywh", "keypoints": "coco_keypoints"})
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
