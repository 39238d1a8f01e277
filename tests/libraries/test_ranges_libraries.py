"""The rules for ranges hold whichever library a step comes from."""

import albumentations as A
import numpy as np
import pytest
import torch
from foreign_cases import IMG
from PIL import Image
from torchvision import transforms as v1
from torchvision.transforms import v2
from versions import needs

import augpad
from augpad import ColorJitter, Compose, Normalize, Pad, PadCrop, ToTensor
from augpad.nn import Augment
from augpad.transforms import ToDtype, ToImage

WHITE = np.full((16, 16, 3), 255, np.uint8)  # whose pixels give nothing away after a Normalize
SCALE = [
    [ToTensor()],
    [v1.ToTensor()],
    [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)],
    [A.ToFloat(), A.HorizontalFlip()],
    [v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Resize(9)])],
]
NORMALISE = [
    [ToTensor(), Normalize(0.5, 0.5)],
    [ToTensor(), v2.Normalize([0.5] * 3, [0.5] * 3), v2.RandomHorizontalFlip()],
    [A.Normalize(0.5, 0.5)],
]


@pytest.mark.parametrize("steps", NORMALISE)
@pytest.mark.parametrize(
    "step",
    [
        augpad.RandomInvert(),
        v2.ColorJitter(0.2),
        v1.RandomSolarize(0.5),
        v2.RandomApply([v2.ColorJitter(0.2)], p=1e-9),
        v2.RandomApply([ColorJitter(0.2)], p=1e-9),
        augpad.RandomApply([v2.ColorJitter(0.2)], p=1e-9),
        A.RandomBrightnessContrast(p=1e-9),
        v2.ToPILImage(),
    ],
)
def test_a_step_for_zero_to_one_after_a_normalize(steps, step):
    with pytest.raises(ValueError, match="before the Normalize"):
        Compose([*steps, step])(WHITE)


@pytest.mark.parametrize("steps", NORMALISE)
def test_steps_that_may_follow_a_normalize(steps):
    later = [v2.RandomErasing(), v2.GaussianBlur(3), A.Blur()]
    assert Compose([*steps, *later])(IMG).min() < 0


@needs("torchvision", 0, 19)
@pytest.mark.parametrize("steps", NORMALISE)
def test_noise_may_follow_a_normalize_unless_it_clips(steps):
    assert Compose([*steps, v2.GaussianNoise(clip=False)])(IMG).min() < 0
    with pytest.raises(ValueError, match="before the Normalize"):
        Compose([*steps, v2.GaussianNoise()])(WHITE)


@pytest.mark.parametrize("steps", SCALE)
@pytest.mark.parametrize(
    ("step", "advice"),
    [
        (A.Normalize(), "scaled twice"),
        (v2.Normalize([127.5], [127.5]), "scaled twice"),
        (Normalize(0.5, 0.5, scale=1 / 255), "scaled twice"),
        (Pad(2, fill=114), "white is 1"),
        (v2.Pad(2, fill=114), "white is 1"),
        (v2.RandomErasing(value=128), "white is 1"),
        (A.PadIfNeeded(20, 20, fill=114), "white is 1"),
    ],
)
def test_an_argument_in_levels_after_scaling(steps, step, advice):
    with pytest.raises(ValueError, match=advice):
        Compose([*steps, step])(WHITE)


def test_the_same_steps_on_floats_that_were_not_scaled():
    expected = A.Normalize()(image=IMG)["image"].transpose(2, 0, 1)
    result = Compose([ToTensor(), A.Normalize()])(IMG.astype("f4"))
    np.testing.assert_allclose(result, expected, atol=1e-5)
    result = Compose([ToTensor(), Normalize(127.5, 127.5, scale=255)])(WHITE)
    np.testing.assert_allclose(result, 1, atol=1e-5)


@pytest.mark.parametrize("cast", [ToDtype(torch.float32), v2.ToDtype(torch.float32)])
@pytest.mark.parametrize("step", [Normalize(0.45, 0.23), v2.Normalize([0.45], [0.23])])
def test_a_cast_without_scaling(cast, step):
    with pytest.raises(ValueError, match="scale=True"):
        Compose([ToImage(), cast, step])(WHITE * 0)


@pytest.mark.parametrize(
    "kind", [np.float32, torch.Tensor, lambda x: Image.fromarray(x).convert("F")]
)
@pytest.mark.parametrize("step", [Normalize(0.45, 0.23), v2.RandomInvert(), A.GaussNoise()])
def test_floats_from_outside_are_checked(kind, step):
    with pytest.raises(ValueError, match="divide it by 255"):
        Compose([ToTensor(), step])(kind(IMG[..., 0].copy()))


def test_a_share_is_no_threshold_for_torchvision():
    with pytest.raises(ValueError, match="less than one level"):
        Compose([v2.RandomSolarize(0.5)])(IMG)


@pytest.mark.parametrize(
    "steps",
    [
        [ToTensor()],
        [Normalize(0.5, 0.5)],
        [v1.ToTensor()],
        [ToImage(), Normalize(0, 1)],
        [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)],
    ],
)
def test_a_palettes_indices_are_not_scaled(steps):
    with pytest.raises(ValueError, match="convert"):
        Compose(steps)(Image.new("P", (8, 8), 3))


def test_a_palettes_indices_may_be_kept():
    picture = Image.new("P", (8, 8), 3)
    assert ToTensor(dtype=torch.int64)(picture).max() == ToTensor()(mask=picture)["mask"].max() == 3


@pytest.mark.parametrize(
    "transform",
    [
        Compose([PadCrop(4), Normalize(0.5, 0.25)]),
        torch.nn.Sequential(v2.RandomCrop(8), v2.Normalize([0.5], [0.25])),
        v2.ToDtype(torch.float32, scale=True),
    ],
)
def test_augment_refuses_what_the_model_needs_in_eval_mode(transform):
    with pytest.raises(ValueError, match="eval mode"):
        Augment(transform)


def test_augment_takes_a_normalize_that_is_undone():
    augment = Augment(Compose([Normalize(-2, 4), augpad.RandomInvert(1), Normalize(0.5, 0.25)]))
    batch = torch.rand(2, 3, 8, 8) * 4 - 2
    torch.testing.assert_close(augment(batch), -batch)
