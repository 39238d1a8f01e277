"""Polygons, rotated boxes and composed samples, as tensors and beside other libraries' steps."""

import pickle
from pathlib import Path

import albumentations as A
import numpy as np
import pytest
import torch
from annotation_files import plain, write_coco, write_yolo
from PIL import Image
from shapes import rectangle, star
from torchvision import tv_tensors
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as F
from versions import needs_torch

import augpad
from augpad import CenterCrop, Compose, ConvertBoxes, Rasterize

FIXTURES = Path(__file__).parents[1] / "fixtures"
RNG = np.random.default_rng(0)
IMAGES = RNG.integers(0, 256, (4, 40, 60, 3), np.uint8)
TENSOR = torch.from_numpy(IMAGES[0]).permute(2, 0, 1)
RINGS = [star(RNG, (30, 20), 15), rectangle(2, 3, 12, 9)]
FLIP = augpad.RandomHorizontalFlip(1)
has_rotated_formats = pytest.mark.skipif(
    not hasattr(tv_tensors.BoundingBoxFormat, "XYWHR"), reason="this torchvision has none"
)


def rotated(form):
    boxes = tv_tensors.BoundingBoxes(
        [[30.0, 20, 16, 6, 30], [22, 18, 4, 10, -70]], format="CXCYWHR", canvas_size=(40, 60)
    )
    return F.convert_bounding_box_format(boxes, new_format=form)


def corner_sets(boxes):
    corners = F.convert_bounding_box_format(boxes, new_format="XYXYXYXY").numpy().reshape(-1, 4, 2)
    return np.sort(corners @ (1, 1j))


@has_rotated_formats
@pytest.mark.parametrize("form", ["XYWHR", "CXCYWHR", "XYXYXYXY"])
@pytest.mark.parametrize(
    ("name", "argument"),
    [
        ("RandomHorizontalFlip", 1),
        ("RandomVerticalFlip", 1),
        ("CenterCrop", (36, 50)),
        ("Pad", 5),
        ("Resize", (80, 120)),
        ("RandomRotation", (25, 25)),
    ],
)
def test_rotated_formats_move_as_in_torchvision(form, name, argument, executor):
    _, ours = getattr(augpad, name)(argument)(TENSOR, rotated(form))
    _, theirs = getattr(v2, name)(argument)(TENSOR, rotated(form))
    assert (ours.format, tuple(ours.canvas_size)) == (theirs.format, tuple(theirs.canvas_size))
    np.testing.assert_allclose(corner_sets(ours), corner_sets(theirs), atol=1e-3)


@pytest.mark.parametrize(("role", "form"), [("xywh", "XYWH"), ("cxcywh", "CXCYWH")])
def test_converted_bounding_boxes_know_their_format(role, form, executor):
    boxes = tv_tensors.BoundingBoxes([[1.0, 2, 30, 20]], format="XYXY", canvas_size=(40, 60))
    ours = Compose([ConvertBoxes(role), v2.RandomVerticalFlip(1), FLIP])(TENSOR, boxes)[1]
    theirs = F.horizontal_flip(
        F.vertical_flip(F.convert_bounding_box_format(boxes, new_format=form))
    )
    assert ours.format == theirs.format and torch.equal(ours, theirs)


@needs_torch(2, 10)
def test_a_compiled_pipeline_remembers_the_boxes_format():
    def brighter(inputs):
        return inputs | {"image": inputs["image"] + 1}

    transform = Compose([ConvertBoxes("xywh"), brighter, FLIP])
    compiled = torch.compile(lambda inputs: transform(inputs, key=1), backend="aot_eager")
    result = compiled({"image": TENSOR, "bboxes": torch.tensor([[10.0, 2, 30, 20]])})
    assert result["bboxes"].tolist() == [[30, 2, 20, 18]]


def test_tensors_give_what_arrays_give(executor):
    steps = Compose([augpad.RandomAffine(30, shear=10), CenterCrop(24)])
    obb = rectangle(20, 15, 36, 22).reshape(1, 8)
    expected = steps(image=IMAGES[0], polygons=RINGS, obb=obb, key=1)
    result = steps(
        image=TENSOR, polygons=list(map(torch.tensor, RINGS)), obb=torch.tensor(obb), key=1
    )
    for name in "polygons", "obb":
        for ours, theirs in zip(result[name], expected[name], strict=True):
            torch.testing.assert_close(ours, torch.from_numpy(theirs))
    masks = Rasterize()(result)["masks"]
    assert torch.equal(masks, torch.from_numpy(Rasterize()(expected)["masks"])) and masks.any()


@pytest.mark.parametrize("step", [v2.RandomHorizontalFlip(0), A.HorizontalFlip(p=1)])
@pytest.mark.parametrize("target", [{"polygons": RINGS}, {"obb": np.arange(8.0)[None]}])
def test_other_libraries_steps_never_leave_outlines_behind(step, target):
    with pytest.raises(TypeError, match="would leave the"):
        Compose([step])(image=IMAGES[0], **target)


@pytest.mark.parametrize("step", [v2.RandomInvert(1), A.InvertImg(p=1)])
def test_their_value_steps_leave_outlines_alone(step):
    result = Compose([step, FLIP])(image=IMAGES[0], polygons=RINGS)
    np.testing.assert_array_equal(result["image"], 255 - IMAGES[0, :, ::-1])
    np.testing.assert_allclose(result["polygons"][0], RINGS[0] * (-1, 1) + (60, 0))


COMPOSING = [
    augpad.Mosaic(70),
    augpad.CopyPaste(1),
    augpad.MixUp(alpha=32),
    augpad.CutMix(),
]


def objects():
    rings = [[ring + 3 * number for ring in RINGS] for number in range(4)]
    boxes = [np.array([[*ring.min(0), *ring.max(0)] for ring in own]) for own in rings]
    return {"polygons": rings, "bboxes": boxes, "labels": [[n, n + 4] for n in range(4)]}


@pytest.mark.parametrize("step", COMPOSING, ids=repr)
@pytest.mark.parametrize("kind", ["PIL", "tensor"])
def test_any_kind_of_image_is_composed_alike(step, kind):
    expected = Compose([step], layout="NHWC")(image=list(IMAGES), **objects(), key=3)
    if kind == "PIL":
        images, layout = list(map(Image.fromarray, IMAGES)), "NHWC"
    else:
        images, layout = list(torch.from_numpy(IMAGES).permute(0, 3, 1, 2)), "NCHW"
    result = Compose([step], layout=layout)(image=images, **objects(), key=3)
    assert type(result["image"][0]) is type(images[0])
    result["image"] = [x if kind == "PIL" else x.permute(1, 2, 0) for x in result["image"]]
    np.testing.assert_array_equal(result.pop("image"), expected.pop("image"))
    assert plain(result) == plain(expected)


@pytest.mark.parametrize("key", range(6))
def test_a_mosaic_that_is_never_drawn_whole_gives_the_same(key):
    mosaic = Compose([augpad.Mosaic(100)], layout="NHWC")
    after = augpad.RandomAffine((9, 9), scale=(1.3, 1.3), interpolation="bilinear", fill=114)
    after = Compose([after, CenterCrop(30)], layout="NHWC")
    together = Compose([mosaic, after])(image=list(IMAGES), **objects(), key=key)
    apart = after(mosaic(image=list(IMAGES), **objects(), key=key))
    assert type(together["image"][0]) is np.ndarray
    np.testing.assert_array_equal(together["image"], apart["image"])
    assert plain(together) == plain(apart)


# Stored data -------------------------------------------------------------------------------------


def test_stored_steps_give_the_stored_result():
    transform, expected = pickle.loads((FIXTURES / "format2_detection.pickle").read_bytes())[:2]
    steps = [augpad.Mosaic(90), CenterCrop(50), augpad.CopyPaste(0.9)]
    steps += [augpad.MixUp(alpha=32, fields=["labels"]), augpad.CutMix()]
    steps += [augpad.SanitizeBoundingBoxes(refit=True), Rasterize(2), augpad.ConvertBoxes("yolo")]
    stored, new = (
        plain(each(image=list(IMAGES), **objects(), key=3))
        for each in (transform, Compose(steps, layout="NHWC"))
    )
    # The fixture's outlines are cut between pixels, where CutMix follows the pixels' edges.
    assert stored == new and all(stored[name] == expected[name] for name in ("image", "labels"))


def test_stored_data_sets_open(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the fixture's paths are relative
    write_coco(tmp_path)
    write_yolo(tmp_path, ["1 0.5 0.5 0.25 0.5"])
    coco, yolo, masks = pickle.loads((FIXTURES / "format2_detection.pickle").read_bytes())[2:]
    assert coco[0]["labels"].tolist() == [3, 2]
    assert yolo[0]["bboxes"].tolist() == [[30, 15, 50, 45]]
    Path("masks").mkdir()
    Image.new("L", (80, 60), 9).save("masks/0.png")
    assert np.mean(masks[0]["mask"][...]) == 9


def test_packed_points_keep_their_role(tmp_path):
    stored = augpad.Shards(FIXTURES / "pack_format1_keypoints")
    augpad.pack(stored, tmp_path / "pack")
    for item in stored[0], augpad.Shards(tmp_path / "pack")[0]:
        assert CenterCrop(4)(item)["keypoints"].tolist() == [[[1, 1, 2], [0, 0, 0]]]


def test_a_smaller_pack_has_smaller_outlines(tmp_path):
    data = augpad.YoloFolder(write_yolo(tmp_path, ["1 0 0 0.5 0 0.5 0.5 0 0.5", None]))
    augpad.pack(data, tmp_path / "pack", max_size=40)
    first, empty = augpad.Shards(tmp_path / "pack")
    assert plain(first["polygons"]) == [rectangle(0, 0, 20, 15).tolist()]
    assert plain(first["obb"]) == [rectangle(0, 0, 20, 15).ravel().tolist()]
    assert len(empty["polygons"]) == len(empty["obb"]) == 0


@pytest.mark.parametrize("counts", [(1, 1), (2, 2), (2, 3)])
def test_masks_without_boxes_are_mixed_whether_or_not_their_numbers_agree(counts):
    masks = [tv_tensors.Mask(torch.ones(count, 8, 8, dtype=torch.uint8)) for count in counts]
    items = [(torch.zeros(3, 8, 8), {"masks": x, "labels": torch.arange(len(x))}) for x in masks]
    ((_, targets),) = augpad.Loader(items, batch_size=2, transform=augpad.MixUp())
    assert [len(rows) for name in targets for rows in targets[name]] == [sum(counts)] * 4
