import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

from augpad import (
    Compose,
    MixUp,
    Normalize,
    Pad,
    PadCrop,
    RandomHorizontalFlip,
    Standardize,
    ToTensor,
    preview,
)

IMAGE = np.random.default_rng(0).integers(0, 256, (16, 32, 3), np.uint8)
STAY, FLIP = Pad(0), RandomHorizontalFlip(1)
MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.3, 0.1]


def pair(*arguments, **named):
    """The pictures of the input and of one draw. Each pixel of IMAGE is 8x8 in them."""
    sheet = np.asarray(preview(*arguments, n=1, **named))
    return sheet[8:136, 8:264], sheet[8:136, 272:528]


def test_shows_the_input_and_different_draws_and_uses_up_none():
    step = PadCrop(4, seed=0)
    sheet = np.asarray(preview(step, IMAGE))
    tiles = sheet[8:, 8:].reshape(3, 136, 3, 264, 3)[:, :128:8, :, :256:8].swapaxes(1, 2)
    assert_array_equal(tiles[0, 0], IMAGE)
    assert len(np.unique(tiles.reshape(9, -1), axis=0)) > 6
    assert_array_equal(step(IMAGE), PadCrop(4, seed=0)(IMAGE))
    assert not np.array_equal(preview(step, IMAGE, key=1), sheet)


@pytest.mark.parametrize(
    "steps",
    [
        [ToTensor()],
        [Standardize()],
        [ToTensor(), Normalize(MEAN, STD)],
        [Compose([Normalize(120, 60, scale=1)]), ToTensor(dtype=torch.float64)],
        [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)],
    ],
    ids=str,
)
@pytest.mark.parametrize("convert", [np.asarray, Image.fromarray])
def test_scaling_and_normalising_are_undone(steps, convert):
    assert_array_equal(*pair(Compose(steps), convert(IMAGE)))


def test_targets_are_drawn_where_they_are_and_follow_the_draw():
    black, mask = np.zeros_like(IMAGE), np.zeros((16, 32), np.uint8)
    mask[2:5, 3:9] = 7
    for target, (top, bottom, left, right) in [
        ({"mask": mask}, (16, 39, 24, 71)),
        ({"masks": np.stack([0 * mask, mask])}, (16, 39, 24, 71)),
        ({"bboxes": [[3, 2, 9, 5, "cat"]]}, (16, 39, 24, 71)),
        ({"keypoints": np.array([[3, 2], [-1, 2]])}, (16, 22, 24, 30)),
    ]:
        given, drawn = pair(FLIP, image=black, **target)
        for tile in given, drawn[:, ::-1]:
            rows, columns = tile.any(2).nonzero()
            found = rows.min(), rows.max(), columns.min(), columns.max()
            assert found == pytest.approx((top, bottom, left, right), abs=1)


def test_every_format_of_boxes_gives_the_same_picture():
    expected, _ = pair(STAY, image=IMAGE, bboxes=np.array([[4, 2, 12, 6]]))
    for role, box in ("xywh", [4, 2, 8, 4]), ("cxcywh", [8, 4, 8, 4]), ("yolo", [0.25] * 4):
        assert_array_equal(pair(Pad(0, inputs=("image", role)), IMAGE, [box])[1], expected)
    boxes = tv_tensors.BoundingBoxes([[4, 2, 8, 4]], format="XYWH", canvas_size=(16, 32))
    assert_array_equal(
        pair(STAY, torch.tensor(IMAGE).permute(2, 0, 1), {"any": boxes})[1], expected
    )
    assert_array_equal(*pair(STAY, image=IMAGE, bboxes=[], keypoints=np.zeros((0, 17, 3))))


def test_batches_lists_and_other_ranges():
    expected, _ = pair(STAY, image=IMAGE, bboxes=[[4, 2, 12, 6]])
    batch, boxes = np.stack([IMAGE, 0 * IMAGE]), [np.array([[4, 2, 12, 6]]), np.ones((0, 4))]
    assert_array_equal(pair(STAY, image=batch, bboxes=boxes)[1], expected)
    listed = np.asarray(preview(Pad(0, layout="NHWC"), image=list(batch), bboxes=boxes, n=1))
    assert_array_equal(listed[144:272, 8:264], expected)
    grey = Image.fromarray(IMAGE).convert("L")
    assert_array_equal(pair(v2.RandomHorizontalFlip(1), grey)[1][::8, ::-8], grey.convert("RGB"))


def test_a_volume_is_cut_across_each_axis():
    volume = IMAGE.astype(np.int16).transpose(2, 0, 1).repeat(4, 0) * 10 - 1000
    volume[6, 0, :2] = -1000, 1550

    def cuts(**inputs):
        sheet = np.asarray(preview(RandomHorizontalFlip(1, layout="DHW"), n=1, **inputs))
        return sheet[8:, 8:].reshape(2, 136, 3, 264, 3).swapaxes(1, 2)

    for row, shown in zip(cuts(image=volume), (volume, volume[..., ::-1]), strict=True):
        for tile, cut in zip(row, (shown[6], shown[:, 8], shown[..., 16]), strict=True):
            assert_array_equal(tile[::8, ::8, 0][: len(cut), : cut.shape[1]], cut // 10 + 100)
    mask = np.zeros(volume.shape, np.uint8)
    mask[6, 8, 16] = 1
    for target in {"mask": mask}, {"keypoints": [[16, 8, 6]]}:
        changes = (cuts(image=volume, **target) != cuts(image=volume))[0].any(-1)
        assert [tuple(np.argwhere(each).mean(0) // 8) for each in changes] == [
            (8, 16),
            (6, 16),
            (6, 8),
        ]


def test_errors():
    with pytest.raises(TypeError, match="no image"):
        preview(STAY, mask=IMAGE[..., 0])
    with pytest.raises(TypeError, match="transform first"):
        preview(IMAGE, STAY)
    with pytest.raises(ValueError, match="0 or more"):
        preview(STAY, IMAGE, n=-1)


@pytest.mark.parametrize("labels", [[0, 1], np.eye(2)], ids=["indices", "probabilities"])
def test_mixed_labels_are_no_picture(labels):
    batch, mix = np.stack([IMAGE, IMAGE[::-1]]), MixUp(num_classes=2)
    assert preview(mix, batch, labels) == preview(mix, image=batch, labels=labels)


@pytest.mark.parametrize("compose", [Compose, v2.Compose])
def test_targets_keep_their_roles_past_to_pure_tensor(compose):
    boxes = tv_tensors.BoundingBoxes([[12, 4, 8, 8]], format="XYWH", canvas_size=(16, 32))
    image, mask = Image.fromarray(IMAGE), tv_tensors.Mask(IMAGE[..., 0] > 128)
    given, drawn = pair(compose([v2.ToImage(), v2.ToPureTensor()]), image, mask, boxes)
    assert_array_equal(drawn, given)


def changed(**targets):
    """Which pixels of the flipped IMAGE the targets mark."""
    return (pair(FLIP, image=IMAGE, **targets)[1] != pair(FLIP, image=IMAGE)[1]).any(-1)


def test_a_polygon_is_filled():
    marks = changed(polygons=[np.array([[0, 0], [16, 0], [0, 16]])])
    ys, xs = np.mgrid[:128, :256]
    assert np.mean(marks == (xs - ys > 127)) > 0.99


def test_a_rotated_box_is_outlined():
    ys, xs = np.nonzero(changed(obb=[[8, 2, 14, 8, 8, 14, 2, 8]]))
    assert len(ys) > 200 and np.allclose(abs(xs - 191.5) + abs(ys - 63.5), 48, atol=3)


def test_a_box_bears_the_name_of_its_class():
    box = {"bboxes": [[2, 2, 30, 14]]}
    first = changed(**box, labels=[0], class_names=["cat", "hippopotamus"])
    second = changed(**box, labels=[1], class_names=["cat", "hippopotamus"])
    assert changed(**box).sum() < first.sum() < second.sum()
    assert_array_equal(changed(**box, labels=["hippopotamus"]), second)
