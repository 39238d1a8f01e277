"""Which of other libraries' steps make a `Loader` shuffle by default."""

import albumentations as A
import kornia.augmentation as K
import monai.transforms as M
import pytest
import torch
from torchvision import transforms as v1
from torchvision.transforms import v2
from versions import needs

import augpad
import augpad.nn
from augpad import Compose, Lambda, ToTensor


@pytest.mark.parametrize(
    "step",
    [
        v1.RandomCrop(8),
        v2.ColorJitter(0.1),
        v2.Compose([v2.Resize(8), v2.RandomHorizontalFlip()]),
        v2.RandomApply([v2.Grayscale(3)]),
        torch.nn.Sequential(v2.RandomRotation(9)),
        augpad.nn.Augment(augpad.PadCrop(1)),
        A.Compose([A.Resize(8, 8), A.HorizontalFlip()]),
        A.RandomCrop(8, 8),
        K.AugmentationSequential(K.RandomAffine(9, p=1)),
        Lambda(M.RandSpatialCrop(8)),
    ],
    ids=lambda step: type(step).__name__,
)
def test_a_step_that_draws_shuffles(step, make_loader):
    assert make_loader(transform=Compose([ToTensor(), step])).state_dict()["shuffle"] is True


@pytest.mark.parametrize(
    "step",
    [
        v1.Compose([v1.Resize(8), v1.CenterCrop(8)]),
        v2.Compose([v2.Resize(8), v2.RandomHorizontalFlip(1)]),
        v2.GaussianBlur(3, sigma=1),
        A.Compose([A.LongestMaxSize(8), A.PadIfNeeded(8, 8), A.CenterCrop(8, 8)]),
        K.AugmentationSequential(K.Resize((8, 8)), K.CenterCrop(8)),
    ],
    ids=lambda step: type(step).__name__,
)
def test_steps_for_evaluation_ask_for_shuffle(step, make_loader):
    with pytest.raises(ValueError, match="shuffle=False"):
        make_loader(transform=Compose([ToTensor(), step]))


@needs("monai", 1, 5)  # 1.3 cannot make this Compose under NumPy 2
def test_a_monai_compose_draws_if_one_of_its_steps_does(make_loader):
    assert make_loader(transform=Lambda(M.Compose([M.RandFlip(0.5)]))).state_dict()["shuffle"]
    with pytest.raises(ValueError, match="shuffle=False"):
        make_loader(transform=Lambda(M.Compose([M.Resize((8, 8)), M.Lambda(abs)])))
