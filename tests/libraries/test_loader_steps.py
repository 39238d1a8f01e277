"""A `Loader` whose transform has other libraries' steps, or steps that need the whole batch."""

import albumentations as A
import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import transforms as v1
from torchvision.models import ResNet18_Weights
from torchvision.transforms import v2

import augpad
from augpad import Compose, Loader, Normalize, RandomCrop, ToTensor

RNG = np.random.default_rng(0)
IMAGES = [RNG.integers(256, size=(12 + n, 20 - n, 3), dtype=np.uint8) for n in range(7)]


@pytest.mark.parametrize("prefetch", [0, 2])
@pytest.mark.parametrize(
    ("kind", "steps"),
    [
        (np.array, [v2.RandomResizedCrop(8), ToTensor()]),
        (np.array, [RandomCrop(8), ToTensor(), v2.ColorJitter(0.9), Normalize(0.5, 0.2)]),
        (np.array, [A.RandomCrop(8, 8), A.RandomBrightnessContrast(p=1), ToTensor()]),
        (Image.fromarray, [v1.RandomResizedCrop(8), v1.ToTensor()]),
        (Image.fromarray, [RandomCrop(8), v1.RandomRotation(30), v1.ToTensor(), augpad.Pad(1)]),
    ],
)
def test_each_item_is_what_a_keyed_call_gives(kind, steps, prefetch):
    items, transform = [(kind(x), n) for n, x in enumerate(IMAGES)], Compose(steps, seed=1)
    before = torch.get_rng_state()
    for x, y in Loader(items, batch_size=3, transform=transform, prefetch=prefetch, seed=0):
        singles = [transform(items[n][0], key=(0, n)) for n in y.tolist()]
        assert type(y) is torch.Tensor and torch.equal(x, torch.stack(singles))
    assert torch.equal(torch.get_rng_state(), before)


def test_a_batch_of_arrays_that_became_pil_images_is_stacked_again(batch):
    transform = Compose([v1.ToPILImage(), v1.RandomHorizontalFlip(1), v1.ToTensor()])
    ((x,),) = Loader(batch, batch_size=12, transform=transform, shuffle=False)
    assert torch.equal(x, torch.from_numpy(batch).permute(0, 3, 1, 2).flip(-1) / 255)


@pytest.mark.parametrize("form", ["arrays", "tuples", "dicts"])
@pytest.mark.parametrize("mix", [augpad.MixUp, augpad.CutMix, v2.MixUp])
def test_mixing_gets_the_labels_unasked(mix, form):
    """Image n is all n, so a mixed image's mean tells its weights."""
    flat = np.ones((6, 9, 9, 3), np.float32) * np.arange(6, dtype="f4")[:, None, None, None]
    pairs = [(image[: 8 + n % 2], n) for n, image in enumerate(flat)]
    data = {
        "arrays": (flat, range(6)),
        "tuples": (pairs,),
        "dicts": ([{"image": x, "label": y} for x, y in pairs],),
    }[form]
    transform = Compose([RandomCrop(8), ToTensor(), mix(num_classes=6)])
    for batch in Loader(*data, batch_size=3, transform=transform, seed=0, prefetch=1):
        x, y = batch.values() if form == "dicts" else batch
        assert y.shape == (3, 6) and (mix is augpad.CutMix or (y > 0).sum() > 3)
        assert torch.allclose(x.mean((1, 2, 3)), y @ torch.arange(6.0), atol=1e-5)


@pytest.mark.parametrize("prefetch", [0, 2])
def test_views_are_a_tuple_of_batches(prefetch, batch):
    transform = Compose([augpad.Views([RandomCrop(8), RandomCrop(8), RandomCrop(4)]), ToTensor()])
    keyed = Compose([transform], seed=0)
    for images, data in (batch, (batch, range(12))), (IMAGES, (IMAGES, range(7))):
        for views, y in Loader(*data, batch_size=3, transform=transform, prefetch=prefetch, seed=0):
            singles = zip(*[keyed(images[n], key=(0, n)) for n in y.tolist()], strict=True)
            assert type(views) is tuple and all(map(torch.equal, views, map(torch.stack, singles)))


@pytest.mark.parametrize("is_chosen", [False, True])
@pytest.mark.parametrize("form", ["arrays", "items"])
def test_under_repeats_the_partner_is_another_image(form, is_chosen, batch):
    mix = augpad.MixUp(num_classes=12)
    steps = [RandomCrop(8), augpad.RandomChoice([mix, mix]) if is_chosen else mix, ToTensor()]
    data = (batch, range(12)) if form == "arrays" else ([(x, n) for n, x in enumerate(batch)],)
    loader = Loader(*data, batch_size=9, transform=Compose(steps), repeats=3, seed=0)
    for indices, (_, y) in zip(list(loader.batch_sampler), loader, strict=True):
        for place, weights in enumerate(y):
            assert set(weights.nonzero()[:, 0].tolist()) == {indices[place], indices[place - 3]}
            assert indices[place] != indices[place - 3]


def test_a_models_preset_serves_in_a_lambda():
    preset = ResNet18_Weights.DEFAULT.transforms()
    transform = Compose([ToTensor(), augpad.Lambda(preset)])
    ((x,),) = Loader(IMAGES, batch_size=7, transform=transform, shuffle=False)
    torch.testing.assert_close(x, torch.stack([preset(v1.ToTensor()(image)) for image in IMAGES]))


def test_photos_of_several_modes_stack_once_converted():
    items = [(Image.fromarray(x).convert("L" if n % 2 else "RGB"), n) for n, x in enumerate(IMAGES)]
    transform = Compose([augpad.Lambda(lambda photo: photo.convert("RGB")), RandomCrop(8)])
    assert next(iter(Loader(items, batch_size=7, transform=transform)))[0].shape == (7, 8, 8, 3)
