"""Other libraries' lambdas and subclasses, which augpad calls as they are."""

import albumentations as A
import pytest
import torch
from foreign_cases import CHW, IMG, MIRRORS, copies, first_batch
from oracle import assert_same
from PIL import Image
from torchvision import transforms as v1
from torchvision.transforms import v2

import augpad
from augpad import AugpadWarning, Compose, ToTensor

pytestmark = pytest.mark.filterwarnings("error::augpad.AugpadWarning")


def test_lambdas_and_subclasses_are_called_as_released(batch):
    seen = []

    class Mine(v2.RandomHorizontalFlip):
        def forward(self, images):
            seen.append(images)
            return super().forward(images)

    Compose([v2.Lambda(lambda x: seen.append(x) or x), v1.Lambda(lambda x: seen.append(x) or x)])(
        batch
    )
    with pytest.warns(AugpadWarning, match="Lambda"):
        Compose([Mine()])(batch)
    assert [images is batch for images in seen] == [True] * 3


class MyFlip(v2.RandomHorizontalFlip):
    pass


class MyInvert(A.InvertImg):
    pass


@pytest.mark.parametrize(
    "step", [MyFlip(1), v2.RandomApply([v2.Lambda(lambda x: x), MIRRORS[0]], p=1)]
)
def test_an_array_that_torchvision_ignores_is_reported(step):
    with pytest.warns(AugpadWarning, match="ToTensor"):
        assert Compose([step])(IMG) is IMG
    with pytest.raises(TypeError, match="ToTensor"):
        augpad.Lambda(step)(IMG)
    result = Compose([ToTensor(), augpad.Lambda(step)])(copies(IMG, 2))
    torch.testing.assert_close(result[1], CHW.flip(-1) / 255)


def test_a_subclass_of_albumentations_says_what_it_needs(batch):
    steps = Compose([MyInvert(p=1)])
    assert_same(steps(image=IMG)["image"], 255 - IMG)
    with pytest.warns(AugpadWarning, match="whole batch as one image"):
        steps(image=batch)
    with pytest.raises(KeyError, match=r"augpad\.Lambda"):
        steps(IMG)


def test_an_error_arrives_from_a_step_that_cannot_be_shown():
    step = A.Compose([A.Lambda(), A.RandomCrop(99, 99)])
    with pytest.raises(A.augmentations.crops.transforms.CropSizeError):
        Compose([step])(image=IMG)


def test_a_lambda_in_a_container_never_gets_a_list_of_images(batch):
    steps = [v1.CenterCrop(9), v1.ToTensor(), lambda x: x * 2]
    pictures = [(Image.fromarray(image[: 21 + n]), n) for n, image in enumerate(batch)]
    images, _ = first_batch(pictures, steps=[v1.Compose(steps)])
    torch.testing.assert_close(images, torch.stack([v1.Compose(steps)(p) for p, _ in pictures]))
    target = {"image": pictures[0][0], "mask": batch[0, :21, :, 0], "label": 3}
    container = v2.Compose([v2.CenterCrop(9), lambda s: s | {"mode": s["image"].mode}])
    result = first_batch([target] * 2, steps=[container])
    assert (result["mode"], result["label"].tolist()) == (["RGB"] * 2, [3, 3])
    assert result["mask"].shape == (2, 9, 9)
    container = v1.Compose([v1.ToPILImage(), *steps])
    (images,) = first_batch(batch, steps=[container])
    torch.testing.assert_close(images, torch.stack([container(image) for image in batch]))
