"""A seed around a function reaches the transforms that the function passes its key to."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import oracle
import pytest
from loader_cases import STEPS
from oracle import assert_same

from augpad import AugmentedDataset, Compose, Lambda, Loader, PadCrop, RandomApply, Views

pytestmark = pytest.mark.usefixtures("executor")
RECIPE = Compose(STEPS)


def passing_its_key_to(transform):
    return lambda images, key: transform(images, key=key)


def through_a_loader(images, function, seed):
    loader = Loader(images, batch_size=4, transform=function, shuffle=False, seed=seed)
    return np.concatenate([batch for (batch,) in loader])


def through_a_data_set(images, function, seed):
    dataset = AugmentedDataset(images, function, seed=seed)
    dataset.set_epoch(0)
    return np.stack([dataset[index] for index in range(len(images))])


def through_a_compose(images, function, seed):
    return Compose([function], seed=seed)(images, key=(0, np.arange(len(images))))


WAYS = pytest.mark.parametrize("way", [through_a_loader, through_a_data_set, through_a_compose])


@WAYS
@pytest.mark.parametrize("seed", [0, 5, -3, 2**64 - 1])
def test_the_draws_are_those_of_the_transform_under_that_seed(way, seed, batch):
    expected = [oracle.recipe(image, (0, n), seed=seed % 2**64) for n, image in enumerate(batch)]
    function = passing_its_key_to(RECIPE)
    assert_same(way(batch, function, seed), np.stack(expected))
    assert_same(way(batch, passing_its_key_to(Compose([function])), seed), np.stack(expected))


@WAYS
@pytest.mark.parametrize(
    "function",
    [
        lambda images, key: RECIPE(images, key=(*key, 1)),
        lambda images, key: RECIPE.sample(images, key=key).apply(images),
        passing_its_key_to(Lambda(lambda image, rng: rng.permutation(image))),
        passing_its_key_to(RandomApply([Lambda(np.flipud)])),
    ],
)
def test_every_kind_of_keyed_draw_follows_the_seed(way, function, batch):
    first, again, other = (way(batch, function, seed).tobytes() for seed in (1, 1, 2))
    assert first == again != other


@WAYS
def test_a_transform_with_a_seed_of_its_own_keeps_it(way, batch):
    function = passing_its_key_to(Compose(STEPS, seed=7))
    assert_same(way(batch, function, 1)[3], oracle.recipe(batch[3], (0, 3), seed=7))


def test_views_through_one_function_differ(image):
    first, second = Views([passing_its_key_to(PadCrop(9))] * 2)(image, key=0)
    assert not np.array_equal(first, second)


def test_the_seed_reaches_neither_later_calls_nor_other_threads(image):
    def fail(image, key):
        assert_same(pool.submit(RECIPE, image, key=key).result(), expected)
        raise KeyError

    expected = oracle.recipe(image, (0, 1), seed=0)
    with ThreadPoolExecutor(1) as pool, pytest.raises(KeyError):
        pool.submit(int).result()  # on free-threaded Python a new thread inherits the context
        Compose([fail], seed=5)(image, key=(0, 1))
    assert_same(RECIPE(image, key=(0, 1)), expected)
