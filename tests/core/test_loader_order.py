"""Which samples a `Loader` gives, in which order, and to which rank."""

import collections

import numpy as np
import oracle
import pytest
from loader_cases import order
from oracle import assert_same

from augpad import (
    CenterCrop,
    Compose,
    CutMix,
    Lambda,
    Loader,
    MixUp,
    Pad,
    PadCrop,
    RandomApply,
    RandomChoice,
    RandomHorizontalFlip,
    Views,
)

pytestmark = pytest.mark.usefixtures("executor")


def test_each_pass_is_a_new_order_of_all_samples(make_loader):
    loader = make_loader()
    first, second = order(loader), order(loader)
    assert sorted(first) == sorted(second) == order(make_loader(shuffle=False)) == list(range(12))
    assert second != first != order(make_loader(seed=4))
    loader.sampler.set_epoch(0)
    assert order(loader) == first
    abandoned = make_loader()
    next(iter(abandoned))
    assert order(abandoned) == second


@pytest.mark.parametrize(("drop_last", "sizes", "seen"), [(False, [2, 1], 12), (True, [2], 10)])
def test_ranks_get_equally_many(drop_last, sizes, seen, make_loader):
    loaders = [make_loader(rank=rank, world_size=5, drop_last=drop_last) for rank in range(5)]
    assert len({index for loader in loaders for index in order(loader)}) == seen
    for loader in loaders:
        assert [len(images) for images, _ in loader] == sizes and len(loader) == len(sizes)


def test_a_subset_keeps_the_draws_of_the_whole_data(make_loader, batch):
    assert order(make_loader(indices=[7, 2, 9], shuffle=False)) == [7, 2, 9]
    loader = make_loader(indices=np.array([7, 2, 9, 11, 4], ">u2"))
    seen = {index: image for x, y in loader for image, index in zip(x, y.tolist(), strict=True)}
    assert sorted(seen) == [2, 4, 7, 9, 11] and list(seen) != [7, 2, 9, 11, 4]
    for index, image in seen.items():
        assert_same(image, oracle.recipe(batch[index], (0, index), seed=3))


@pytest.mark.parametrize("scale", [1, 1e-320, 1e307])
def test_weights_set_the_odds(scale):
    count = 6000
    classes = np.arange(count) % 4
    weights = np.array([0, 1, 2, 5])[classes] * scale
    loader = Loader(np.zeros((count, 1, 1)), classes, batch_size=count, weights=weights, seed=0)
    first, second = order(loader), order(loader)
    expected = np.array([0, 1, 2, 5]) / 8 * count
    assert first != second and (abs(np.bincount(first) - expected) <= 4 * expected**0.5).all()


def test_weighted_draws_follow_the_documented_formula(make_loader):
    """Pins them, since a stored state must lead to the same batches in later releases."""
    weights = np.arange(12.0)
    highs, lows = (
        np.array([oracle.draw(3, (0, place), "Loader", 0, axis, 2**bits) for place in range(12)])
        for axis, bits in [("H", 27), ("W", 26)]
    )
    fractions = (highs + lows / 2**26) / 2**27
    expected = [int((weights.cumsum() <= u * weights.sum()).sum()) for u in fractions]
    assert order(make_loader(weights=weights)) == expected
    assert order(make_loader(weights=weights, shuffle=False)) == sorted(expected)
    assert set(order(make_loader(weights=weights, indices=[0, 5, 6] * 9))) == {5, 6}


@pytest.mark.parametrize(
    "options",
    [
        {"repeats": 3},
        {"indices": [5] * 6},
        {"weights": np.arange(12) < 2},
        {"weights": np.arange(12) < 2, "repeats": 2},
    ],
)
def test_the_nth_repeat_has_a_key_of_its_own(options, make_loader, batch):
    times = collections.Counter()
    for images, indices in make_loader(**options):
        for image, index in zip(images, indices.tolist(), strict=True):
            key = 0, index + (times[index] << 32)
            assert_same(image, oracle.recipe(batch[index], key, seed=3))
            times[index] += 1
    assert max(times.values()) > 2


def test_repeats_are_neighbours_on_one_rank(make_loader):
    for rank in range(2):
        once, thrice = (make_loader(rank=rank, world_size=2, repeats=n) for n in (1, 3))
        assert order(thrice) == np.repeat(order(once), 3).tolist() and len(thrice) == 9


@pytest.mark.parametrize("world_size", [5, 13])
@pytest.mark.parametrize("options", [{}, {"weights": range(12), "repeats": 2}, {"indices": [3, 1]}])
def test_uneven_ranks_together_see_what_one_would(options, world_size, make_loader):
    def samples(loader):
        return [(i, x.tobytes()) for b in loader for x, i in zip(*b, strict=True)]

    ranks = [
        make_loader(rank=n, world_size=world_size, even=False, **options) for n in range(world_size)
    ]
    assert sorted(s for loader in ranks for s in samples(loader)) == sorted(
        samples(make_loader(**options))
    )
    assert [len(list(loader)) for loader in ranks] == [len(loader) for loader in ranks]


def test_ranks_need_no_seed_when_nothing_is_random(make_loader):
    options = {"rank": 1, "world_size": 2, "seed": None, "shuffle": False}
    assert order(make_loader(transform=Pad(1), **options)) == [1, 3, 5, 7, 9, 11]
    for random in {}, {"transform": None, "weights": range(12)}:
        with pytest.raises(ValueError, match="same seed"):
            list(make_loader(**options, **random))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"indices": [0, 12]}, "12, which is out of range"),
        ({"indices": [-1]}, "-1, which is out of range"),
        ({"indices": []}, "empty"),
        ({"indices": [[1, 2]]}, "one axis"),
        ({"indices": {1, 2}}, "got a set"),
        ({"indices": np.arange(12) < 3}, "flatnonzero"),
        ({"indices": [1.0]}, "integers"),
        ({"weights": [1] * 11}, "11 weights for 12"),
        ({"weights": [1] * 11 + [-1]}, "weight 11 is -1"),
        ({"weights": [np.nan] * 12}, "is nan"),
        ({"weights": [np.inf] * 12}, "is inf"),
        ({"weights": range(12), "indices": [0]}, "has the weight 0"),
        ({"repeats": 0}, "at least 1"),
        ({"prefetch": -1}, "at least 0"),
        ({"prefetch": True}, "integer"),
    ],
)
def test_bad_orders_are_refused_at_the_start(options, complaint, make_loader):
    with pytest.raises((ValueError, TypeError), match=complaint):
        make_loader(**options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"transform": RandomHorizontalFlip(alternate=True)},
        {"transform": RandomApply([Lambda(np.copy)])},
        {"transform": RandomChoice([Pad(0), Pad(0)])},
        {"transform": Views([CenterCrop(8), PadCrop(1)])},
        {"transform": Lambda(lambda image, rng: image)},
        {"transform": lambda images, key: images},
        {"transform": None, "weights": range(12)},
    ],
)
def test_a_loader_that_draws_shuffles_by_default(options, make_loader):
    shuffled = order(make_loader(**options, shuffle=True))
    assert order(make_loader(**options)) == shuffled != sorted(shuffled)


@pytest.mark.parametrize(
    "transform",
    [
        None,
        Compose([CenterCrop(8), Pad(1)], seed=0),
        Lambda(np.copy),
        Views([CenterCrop(8), RandomHorizontalFlip(1)]),
        RandomApply([PadCrop(4)], p=0),
    ],
)
def test_a_loader_that_draws_nothing_asks_for_shuffle(transform, make_loader):
    with pytest.raises(ValueError, match=r"shuffle=True .* shuffle=False"):
        make_loader(transform=transform)
    assert order(make_loader(transform=transform, shuffle=False)) == list(range(12))


@pytest.mark.parametrize(("size", "repeats"), [(4, 4), (2, 4), (3, 2), (1, 1)])
@pytest.mark.parametrize(
    "mixing",
    [MixUp(num_classes=12), RandomChoice([MixUp(num_classes=12), CutMix(num_classes=12)])],
)
def test_mixing_a_sample_with_itself_is_refused(size, repeats, mixing, make_loader):
    options = {"batch_size": size, "repeats": repeats}
    with pytest.raises(ValueError, match=f"itself. Pass a batch_size of {2 * repeats} or more"):
        make_loader(transform=Compose([PadCrop(1), mixing]), **options)
    loader = make_loader(**options)
    with pytest.raises(ValueError, match="itself"):
        loader.transform = mixing
    assert len(order(loader)) == 12 * repeats


def test_a_short_last_batch_is_not_refused_for_having_nothing_to_mix(make_loader):
    loader = make_loader(transform=MixUp(num_classes=12, alpha=9), batch_size=11, repeats=2)
    classes = [(labels > 0).sum(axis=1).tolist() for _, labels in loader]
    assert classes == [[2] * 11, [2] * 11, [1] * 2]


def test_a_parameter_key_that_names_an_entry_is_no_sign_of_a_draw(make_loader):
    def scale(sample, key="image"):
        return sample

    with pytest.raises(ValueError, match="shuffle=False"):
        make_loader(transform=Lambda(scale, per="sample"))
