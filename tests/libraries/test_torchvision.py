import itertools

import numpy as np
import pytest
import torch
from oracle import MEAN, STD, assert_same
from PIL import Image
from torchvision import transforms, tv_tensors
from torchvision.transforms import v2
from versions import needs_keypoints

import augpad

PIXELS = torch.arange(1, 91, dtype=torch.uint8).reshape(3, 5, 6)
FILLS = [None, 7, [7], (1, 2, 3), {torch.Tensor: 9}, {tv_tensors.Image: 4, "others": 5}]


@pytest.mark.parametrize("padding", [2, [2], (1, 3), (1, 2, 3, 0), (-1, 2, 0, -2)])
@pytest.mark.parametrize("fill", FILLS)
def test_constant_pad(padding, fill):
    for image in PIXELS, tv_tensors.Image(PIXELS):
        ours, theirs = (library.Pad(padding, fill)(image) for library in (augpad, v2))
        assert type(ours) is type(theirs) and torch.equal(ours, theirs)


@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric"])
def test_pad_modes(mode):
    assert torch.equal(*(library.Pad((1, 2, 3, 0), 0, mode)(PIXELS) for library in (augpad, v2)))


def test_negative_widths_crop_first_for_every_kind():
    row = np.uint8([[1, 2, 3, 4]])
    for image in row, torch.from_numpy(row), Image.fromarray(row):
        assert np.asarray(augpad.Pad((-2, 0, 2, 0), padding_mode="reflect")(image)).tolist() == [
            [3, 4, 3, 4]
        ]


def test_center_crop():
    for size in itertools.product(range(1, 10), repeat=2):
        assert torch.equal(augpad.CenterCrop(size)(PIXELS), v2.CenterCrop(size)(PIXELS))


@pytest.mark.parametrize(
    "arguments",
    [
        (4,),
        ((5, 6), 1),
        ((7, 5), None, True, 9),
        (8, (1, 0), True, 0, "reflect"),
        (4, (0, -1, 1, 0)),
    ],
)
def test_random_crop_has_the_same_set_of_windows(arguments):
    torch.manual_seed(0)
    crops = (library.RandomCrop(*arguments) for library in (augpad, v2))
    ours, theirs = ({crop(PIXELS).numpy().tobytes() for _ in range(300)} for crop in crops)
    assert ours == theirs


@needs_keypoints
@pytest.mark.parametrize("form", ["XYXY", "XYWH", "CXCYWH"])
@pytest.mark.parametrize("clamping", ["soft", "hard", None])
@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
def test_tv_tensors_move_as_they_do_in_torchvision(form, clamping, dtype):
    corners = torch.tensor([[2, 0, 6, 2], [0, 2, 2, 4]], dtype=dtype)
    boxes = v2.functional.convert_bounding_box_format(corners, "XYXY", form)
    target = {
        "boxes": tv_tensors.BoundingBoxes(
            boxes, format=form, canvas_size=(5, 6), clamping_mode=clamping
        ),
        "masks": tv_tensors.Mask(PIXELS[:2]),
        "points": tv_tensors.KeyPoints(
            torch.tensor([[[3, 2], [4, 1]]], dtype=dtype), canvas_size=(5, 6)
        ),
        "labels": torch.tensor([1, 2]),
    }

    def run(library):
        flips = [library.RandomHorizontalFlip(1), library.RandomVerticalFlip(1)]
        fill = {tv_tensors.Video: 114, tv_tensors.Mask: 255, "others": 0}
        steps = [library.Pad((2, 2, 0, 1), fill), *flips, library.CenterCrop((8, 4))]
        return library.Compose(steps)(tv_tensors.Video(PIXELS[None]), target)

    (video, ours), (expected, theirs) = run(augpad), run(v2)
    assert type(video) is tv_tensors.Video and torch.equal(video, expected)
    for name, value in theirs.items():
        assert type(ours[name]) is type(value) and vars(ours[name]) == vars(value)
        torch.testing.assert_close(ours[name], value)


def test_a_mask_never_takes_the_images_fill():
    for fill in 114, {torch.Tensor: 114}:
        assert augpad.Pad(1, fill)(PIXELS, tv_tensors.Mask(PIXELS[0]))[1][0, 0] == 0


def test_a_target_may_come_alone():
    boxes = tv_tensors.BoundingBoxes([[0, 0, 1, 1]], format="XYXY", canvas_size=(5, 6))
    assert augpad.RandomHorizontalFlip(1)(boxes).tolist() == [[5, 0, 6, 1]]
    assert augpad.Pad(1)(tv_tensors.Mask(torch.zeros(9, 5, 6))).shape == (9, 7, 8)


def test_a_batch_with_a_target_per_sample():
    masks = [{"masks": tv_tensors.Mask(PIXELS[:count])} for count in (0, 3)]
    for images in torch.stack([PIXELS] * 2), [PIXELS] * 2:
        moved, targets = augpad.PadCrop(2, layout="NCHW")(images, masks)
        assert len(targets[0]["masks"]) == 0 and torch.equal(targets[1]["masks"], moved[1])


@needs_keypoints
def test_boxes_of_another_canvas_are_refused():
    boxes = tv_tensors.BoundingBoxes(torch.ones(1, 4), format="XYXY", canvas_size=(6, 5))
    with pytest.raises(ValueError, match="canvas_size"):
        augpad.Pad(1)(PIXELS, boxes)


@pytest.mark.parametrize("compose", [transforms.Compose, v2.Compose, augpad.Compose])
def test_steps_mix_with_torchvisions(compose, image):
    theirs = [transforms.Pad(4), transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
    ours = [augpad.Pad(4), augpad.ToTensor(), augpad.Normalize(MEAN, STD)]
    picture = Image.fromarray(image)
    for steps in itertools.product(*zip(theirs, ours, strict=True)):
        torch.testing.assert_close(
            compose(list(steps))(picture), transforms.Compose(theirs)(picture)
        )


def test_several_inputs_inside_v2_compose():
    steps = [augpad.Pad(1), v2.RandomHorizontalFlip(1), augpad.RandomVerticalFlip(1)]
    image, mask, label = v2.Compose(steps)(tv_tensors.Image(PIXELS), tv_tensors.Mask(PIXELS), 3)
    assert torch.equal(image.data, mask.data) and label == 3
    assert_same(image.numpy(), np.pad(PIXELS, ((0, 0), (1, 1), (1, 1)))[:, ::-1, ::-1])


def test_an_arrays_plan_undoes_a_networks_output(image):
    plan = augpad.Compose([augpad.PadTo(multiple=20), augpad.ToTensor()]).sample(image)
    logits = plan.apply(image).repeat(14, 1, 1)[:40]  # as many classes as rows
    assert plan.invert(logits, layout="CHW").shape == (40, 32, 32)
    assert plan.invert(logits[None, :21]).shape == (1, 21, 32, 32)
    assert plan.invert(logits, layout="HWC").shape == (32, 32, 40)
    assert torch.equal(plan.invert(logits[:3]), augpad.ToTensor()(image))
