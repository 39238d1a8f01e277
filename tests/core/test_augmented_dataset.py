"""The keys that an `AugmentedDataset` gives its transform."""

import pickle

import numpy as np
import oracle
import pytest
from loader_cases import STEPS
from oracle import assert_same

from augpad import AugmentedDataset, Compose, Loader

pytestmark = pytest.mark.usefixtures("executor")


def test_a_data_set_is_fresh_until_it_has_an_epoch(batch):
    dataset = AugmentedDataset([(image, "label") for image in batch], Compose(STEPS), seed=3)
    assert len({dataset[0][0].tobytes() for _ in range(20)}) > 10
    dataset.set_epoch(2)
    for twin in dataset, pickle.loads(pickle.dumps(dataset)):
        assert_same(twin[-1][0], oracle.recipe(batch[11], (2, 11), seed=3))
    keyed = AugmentedDataset(batch, lambda item, key: key)
    keyed.set_epoch(1)
    assert keyed[4] == (1, 4)


def test_a_wrapped_sampler_keys_repeats_as_a_loader_does(batch):
    dataset = AugmentedDataset(batch, lambda item, key: key)
    sampler = dataset.wrap_sampler(np.array([4, 1, 4, 4]))
    sampler.set_epoch(2)
    keys = [(2, 4), (2, 1), (2, 4 + 2**32), (2, 4 + 2**33)]
    assert list(sampler) == [4, 1, 4, 4] and len(sampler) == 4
    assert [dataset[index] for index in pickle.loads(pickle.dumps(list(sampler)))] == keys
    assert [dataset[i] for part in dataset.wrap_sampler([[4, 1], [4, 4]]) for i in part] == keys


def test_in_a_loader_it_follows_the_loaders_epoch(batch):
    dataset = AugmentedDataset(batch, Compose(STEPS), seed=3)
    loader = Loader(dataset, batch_size=6, shuffle=False)
    loader.set_epoch(4)
    for epoch in 4, 5:
        expected = [oracle.recipe(image, (epoch, n), seed=3) for n, image in enumerate(batch)]
        assert_same(np.concatenate([images for (images,) in loader]), np.stack(expected))
    for options in {"repeats": 2}, {"weights": range(12)}, {"indices": [1, 1]}:
        with pytest.raises(ValueError, match="transform="):
            Loader(dataset, batch_size=6, shuffle=False, **options)
