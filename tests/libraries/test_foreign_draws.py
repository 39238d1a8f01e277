"""Other libraries' steps draw for each sample, and follow seeds and keys."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import albumentations as A
import numpy as np
import pytest
import torch
from foreign_cases import IMG, copies, distinct, first_batch
from oracle import assert_same
from torchvision import transforms as v1
from torchvision.transforms import v2

import augpad
from augpad import AugmentedDataset, Compose, Loader, Pad, ToTensor


def test_each_array_of_a_loader_is_rotated_by_its_own_angle(image):
    (images,) = first_batch(copies(image, 16), steps=[v2.RandomRotation(30), ToTensor()])
    assert images.shape == (16, 3, 32, 32) and distinct(images) >= 15


def test_colour_jitter_follows_the_loaders_seed(image):
    steps = [ToTensor(), v2.ColorJitter(0.9, 0.9)]
    (first,), (second,) = (first_batch(copies(image, 64), steps=steps) for _ in range(2))
    assert distinct(first) == 64 and torch.equal(first, second)


@pytest.mark.parametrize("step", [v1.RandomCrop(9), v2.RandomCrop(9), A.RandomCrop(9, 9)])
def test_images_and_frames_of_a_sample_share_a_draw(step):
    first, second = Compose([step])(IMG, IMG.copy())
    assert first.shape == (9, 9, 3)
    assert_same(first, second)
    clips = Compose([step], layout="NTHWC", seed=0)(copies(copies(IMG, 5), 4))
    assert clips.shape == (4, 5, 9, 9, 3) and distinct(clips) == 4
    assert all(distinct(clip) == 1 for clip in clips)


CONTAINERS = [
    v2.Compose([augpad.RandomCrop(4)]),
    v1.Compose([augpad.RandomCrop(4, seed=1), v1.Lambda(lambda x: x)]),
    v2.RandomApply([augpad.RandomCrop(4, seed=1)], p=1),
    v1.RandomChoice([v1.RandomCrop(4), v2.RandomCrop(4), augpad.RandomCrop(4), A.RandomCrop(4, 4)]),
    v1.RandomOrder([v1.RandomCrop(4), v1.RandomInvert()]),
    v2.Compose([v2.RandomResize(20, 90), v2.RandomCrop(4)]),
    v2.Compose([v2.RandomCrop(4), v2.Lambda(lambda x: x)]),
    v1.Compose([v1.ToPILImage(), v1.RandomCrop(4), v1.ToTensor()]),
    torch.nn.Sequential(v2.RandomCrop(9), v1.RandomCrop(4)),
    augpad.nn.Augment(augpad.RandomCrop(4)),
    A.Compose([A.OneOf([A.RandomCrop(4, 4), A.RandomResizedCrop((4, 4))], p=1), A.GaussNoise()]),
]


@pytest.mark.parametrize("container", CONTAINERS, ids=lambda c: type(c).__name__)
def test_draws_in_containers_follow_the_key(container):
    images = copies(IMG, 6)
    dataset = AugmentedDataset(list(images), container, seed=0)
    dataset.set_epoch(0)
    states = torch.get_rng_state(), random.getstate()
    (together,) = next(
        iter(Loader(images, batch_size=6, transform=container, seed=0, shuffle=False))
    )
    assert sorted(together.shape) == [3, 4, 4, 6] and distinct(together) == 6
    for n in 0, 0, 5:
        np.testing.assert_array_equal(dataset[n], together[n])
    assert torch.equal(states[0], torch.get_rng_state()) and states[1] == random.getstate()
    dataset.set_epoch(1)
    assert not np.array_equal(dataset[0], together[0])
    assert distinct(Compose([container])(images)) > 3


def test_a_seed_is_a_stream_and_threads_do_not_disturb_it():
    def make():
        return Compose([v2.RandomCrop(9), A.GaussNoise(p=1)], seed=5)

    steps = make()
    first, second = steps(IMG), steps(IMG)
    assert distinct([first, second]) == 2
    assert_same(make()(IMG), first)
    assert_same(pickle.loads(pickle.dumps(steps))(IMG), steps(IMG))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda key: steps(copies(IMG, 8), key=key), range(12)))
    for key, result in enumerate(results):
        assert_same(result, steps(copies(IMG, 8), key=key))


def test_albumentations_differs_between_workers_and_epochs():
    steps = Compose([A.RandomCrop(9, 9)])
    loader = torch.utils.data.DataLoader(
        [IMG] * 2, None, num_workers=2, collate_fn=steps, generator=torch.Generator().manual_seed(0)
    )
    assert distinct([*loader, *loader]) == 4


def test_a_step_without_draws_gets_the_batch_in_one_call(batch):
    for step, calls in (v2.Resize(8), 1), (v1.Grayscale(), 1), (v2.RandomCrop(8), 12):
        seen = []
        step.register_forward_hook(lambda *arguments, seen=seen: seen.append(1))
        Compose([step])(batch)
        assert len(seen) == calls


def test_a_step_that_draws_its_size_gets_a_stacked_batch_whole(batch):
    step, planes = v2.RandomResize(8, 200), torch.from_numpy(batch).movedim(3, 1)
    torch.manual_seed(0)
    expected = step(planes)
    torch.manual_seed(0)
    assert_same(Compose([step])(batch), expected.movedim(1, 3).numpy())
    assert len({x.shape for x in Compose([step], layout="NHWC", seed=0)(list(batch))}) > 6


def test_an_error_arrives_as_itself_and_leaves_the_generators():
    inner = A.RandomCrop(9, 9)
    before = torch.get_rng_state(), inner.py_random, inner.py_random.getstate()
    for step, error in (
        (v2.RandomCrop(9), ValueError),
        (inner, A.augmentations.crops.transforms.CropSizeError),
    ):
        with pytest.raises(error) as caught:
            Compose([Pad(0), step], layout="NHWC", seed=0)([IMG, IMG, IMG[:5]])
        assert all(
            part in caught.value.__notes__[0] for part in ("step 1", "RandomCrop", "sample 2")
        )
    assert torch.equal(before[0], torch.get_rng_state())
    assert inner.py_random is before[1] and inner.py_random.getstate() == before[2]
