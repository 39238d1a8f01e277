import collections
import copy
import itertools
import json
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import oracle
import pytest
from oracle import assert_same

from augpad import (
    AugmentedDataset,
    AugpadWarning,
    Compose,
    Loader,
    Pad,
    PadCrop,
    RandomHorizontalFlip,
)

pytestmark = pytest.mark.usefixtures("executor")
STEPS = PadCrop(4), RandomHorizontalFlip()


@pytest.fixture
def make(batch):
    def make(**options):
        options = {"batch_size": 2, "transform": Compose(STEPS), "seed": 3} | options
        return Loader(batch, np.arange(12), **options)

    return make


def order(loader):
    return [index for _, indices in loader for index in indices.tolist()]


def digest(batches):
    return [(images.tobytes(), indices.tolist()) for images, indices in batches]


@pytest.mark.parametrize("options", [{}, {"batch_size": 5}, {"rank": 1, "world_size": 2}])
def test_a_samples_draw_depends_on_seed_epoch_and_index_alone(options, make, batch):
    loader = make(**options)
    for epoch in range(2):
        for images, indices in list(loader):  # listed first, as no batch may be overwritten
            for image, index in zip(images, indices, strict=True):
                assert_same(image, oracle.recipe(batch[index], (epoch, index), seed=3))


def test_each_pass_is_a_new_order_of_all_samples(make):
    loader = make()
    first, second = order(loader), order(loader)
    assert sorted(first) == sorted(second) == order(make(shuffle=False)) == list(range(12))
    assert second != first != order(make(seed=4))
    loader.sampler.set_epoch(0)
    assert order(loader) == first
    abandoned = make()
    next(iter(abandoned))
    assert order(abandoned) == second


@pytest.mark.parametrize(("drop_last", "sizes", "seen"), [(False, [2, 1], 12), (True, [2], 10)])
def test_ranks_get_equally_many(drop_last, sizes, seen, make):
    loaders = [make(rank=rank, world_size=5, drop_last=drop_last) for rank in range(5)]
    assert len({index for loader in loaders for index in order(loader)}) == seen
    for loader in loaders:
        assert [len(images) for images, _ in loader] == sizes and len(loader) == len(sizes)


@pytest.mark.parametrize("stop", [2, 6])
@pytest.mark.parametrize("seed", [3, None])
def test_a_restored_loader_goes_on_where_it_stopped(stop, seed, make):
    loader = make(seed=seed)
    loader.set_epoch(4)
    batches = iter(loader)
    for _ in range(stop):
        next(batches)
    restored = make(seed=seed)
    restored.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    restored.set_epoch(4)
    assert digest(restored) == digest(batches)
    assert digest(restored) == digest(loader)
    restored = make(seed=seed)
    restored.load_state_dict(loader.state_dict())  # after a finished pass
    assert digest(restored) == digest(loader)


def test_a_state_that_does_not_fit_names_both_configurations(make):
    state = make().state_dict()
    with pytest.raises(
        ValueError, match=r"'batch_size': 2.*'batch_size': 3.*differ in batch_size\."
    ):
        make(batch_size=3).load_state_dict(state)
    with pytest.raises(ValueError, match="format 99"):
        make().load_state_dict(state | {"format": 99})


def test_a_loader_pickles(make):
    loader = make(seed=None)
    assert digest(pickle.loads(pickle.dumps(loader))) == digest(loader)


def test_declared_targets_follow_and_undeclared_ones_are_refused(batch):
    masks, points = batch[..., 0], np.full((12, 1, 2), 16)
    transform = Compose(STEPS, inputs=("image", "mask", "keypoints", None))
    loader = Loader(batch, masks, points, masks, np.arange(12), batch_size=12, transform=transform)
    ((images, moved, centres, kept, indices),) = loader
    assert_same(moved, images[..., 0])
    assert_same(kept, masks[indices])
    assert_same(moved[range(12), centres[:, 0, 1], centres[:, 0, 0]], kept[:, 16, 16])
    for undeclared in masks, batch.repeat(2, 1).repeat(2, 2):
        with pytest.raises(ValueError, match="inputs="):
            Loader(batch, undeclared, batch_size=2, transform=PadCrop(4))


def test_ragged_targets_come_as_an_object_array(batch):
    boxes = np.array([np.tile([1, 2, 9, 9], (n % 3, 1)) for n in range(12)], object)
    transform = Compose(STEPS, inputs=("image", "bboxes"), seed=3)
    for _, moved, indices in Loader(batch, boxes, range(12), batch_size=5, transform=transform):
        for result, i in zip(moved, indices, strict=True):
            assert_same(result, transform(batch[i], boxes[i], key=(0, i))[1])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("row", [np.ones(4), [1, 2, 9, 9], np.ones((32, 32)), {"bbox": [1, 2]}])
def test_a_ragged_target_without_a_role_warns(row, batch):
    targets, labels = [[row] * (n % 3) for n in range(12)], [[1] * n for n in range(12)]
    with pytest.warns(AugpadWarning, match="Array 1 may hold boxes"):
        Loader(batch, targets, batch_size=2, transform=PadCrop(4))
    Loader(batch, targets, labels, batch_size=2, transform=PadCrop(4, inputs=("image", None)))
    Loader(batch, targets, batch_size=2)


def test_axis_0_is_always_the_samples():
    for shape, layout in [((3, 8, 8), None), ((9, 28, 28), "HW"), ((2, 9, 8, 8), "NCHW")]:
        transform = PadCrop(0, size=5, layout=layout)
        ((images,),) = Loader(np.zeros(shape), batch_size=9, transform=transform)
        assert images.shape == (*shape[:-2], 5, 5)


def test_foreign_steps_receive_the_batch(make, batch):
    def negate(images):
        images *= 255  # in place, which must not reach the data set
        return images

    before = batch.copy()
    for steps in [negate, *STEPS], [*STEPS, negate], [negate]:
        assert [x.shape for x, _ in make(transform=Compose(steps))] == [(2, 32, 32, 3)] * 6
    assert_same(batch, before)


def test_a_memory_map_is_never_copied(tmp_path):
    images = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", "u1", (4000, 3, 32, 32))
    loader = Loader(images.transpose(0, 2, 3, 1), batch_size=50, transform=Compose(STEPS))
    tracemalloc.start()
    assert sum(len(x) for (x,) in loader if type(x) is np.ndarray) == 4000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 50 * 3072


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"batch_size": 0}, "at least 1"),
        ({"rank": 2, "world_size": 2}, "less than"),
        ({"world_size": 2}, "Pass rank"),
        ({"rank": 0, "world_size": 2, "seed": None}, "same seed"),
    ],
)
def test_bad_arguments(options, complaint, make):
    with pytest.raises(ValueError, match=complaint):
        list(make(**options))


def test_arrays_of_unequal_length(batch):
    with pytest.raises(ValueError, match="same length"):
        Loader(batch, np.arange(11), batch_size=2)


def test_a_data_set_is_fresh_until_it_has_an_epoch(batch):
    dataset = AugmentedDataset([(image, "label") for image in batch], Compose(STEPS), seed=3)
    assert len({dataset[0][0].tobytes() for _ in range(20)}) > 10
    dataset.set_epoch(2)
    for twin in dataset, pickle.loads(pickle.dumps(dataset)):
        assert_same(twin[-1][0], oracle.recipe(batch[11], (2, 11), seed=3))
    keyed = AugmentedDataset(batch, lambda item, key: key)
    keyed.set_epoch(1)
    assert keyed[4] == (1, 4)


def test_pickles_of_the_first_release_go_on_with_the_same_batches():
    stored = Path(__file__).parents[1] / "fixtures" / "format1_loaders.pickle"
    loaders, (dataset, items) = pickle.loads(stored.read_bytes())
    for loader, batches in loaders:
        passes = itertools.chain(loader, loader)
        assert [[x[:, 3, 4].tolist(), y.tolist()] for x, y in passes] == batches
    assert [dataset[index].tolist() for index in range(3)] == items


def test_a_subset_keeps_the_draws_of_the_whole_data(make, batch):
    assert order(make(indices=[7, 2, 9], shuffle=False)) == [7, 2, 9]
    loader = make(indices=np.array([7, 2, 9, 11, 4], ">u2"))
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


def test_weighted_draws_follow_the_documented_formula(make):
    """Pins them, since a stored state must lead to the same batches in later releases."""
    weights = np.arange(12.0)
    highs, lows = (
        np.array([oracle.draw(3, (0, place), "Loader", 0, axis, 2**bits) for place in range(12)])
        for axis, bits in [("H", 27), ("W", 26)]
    )
    fractions = (highs + lows / 2**26) / 2**27
    expected = [int((weights.cumsum() <= u * weights.sum()).sum()) for u in fractions]
    assert order(make(weights=weights)) == expected
    assert order(make(weights=weights, shuffle=False)) == sorted(expected)
    assert set(order(make(weights=weights, indices=[0, 5, 6] * 9))) == {5, 6}


@pytest.mark.parametrize(
    "options",
    [
        {"repeats": 3},
        {"indices": [5] * 6},
        {"weights": np.arange(12) < 2},
        {"weights": np.arange(12) < 2, "repeats": 2},
    ],
)
def test_the_nth_repeat_has_a_key_of_its_own(options, make, batch):
    times = collections.Counter()
    for images, indices in make(**options):
        for image, index in zip(images, indices.tolist(), strict=True):
            key = 0, index + (times[index] << 32)
            assert_same(image, oracle.recipe(batch[index], key, seed=3))
            times[index] += 1
    assert max(times.values()) > 2


def test_repeats_are_neighbours_on_one_rank(make):
    for rank in range(2):
        once, thrice = (make(rank=rank, world_size=2, repeats=n) for n in (1, 3))
        assert order(thrice) == np.repeat(order(once), 3).tolist() and len(thrice) == 9


@pytest.mark.parametrize("world_size", [5, 13])
@pytest.mark.parametrize("options", [{}, {"weights": range(12), "repeats": 2}, {"indices": [3, 1]}])
def test_uneven_ranks_together_see_what_one_would(options, world_size, make):
    def samples(loader):
        return [(i, x.tobytes()) for b in loader for x, i in zip(*b, strict=True)]

    ranks = [make(rank=n, world_size=world_size, even=False, **options) for n in range(world_size)]
    assert sorted(s for loader in ranks for s in samples(loader)) == sorted(
        samples(make(**options))
    )
    assert [len(list(loader)) for loader in ranks] == [len(loader) for loader in ranks]


def test_a_shorter_rank_takes_the_first_ranks_state(make):
    first, last = (make(rank=rank, world_size=5, even=False) for rank in (0, 4))
    assert len(list(itertools.islice(first, 2))) == 2 > len(last)
    last.load_state_dict(first.state_dict())
    assert not list(last) and last.state_dict()["epoch"] == 1


def test_any_order_resumes_at_any_batch(batch):
    rng = np.random.default_rng(0)
    items = [(image, index) for index, image in enumerate(batch)]
    for _ in range(25):
        options = {
            "batch_size": rng.integers(1, 8),
            "shuffle": rng.random() < 0.7,
            "drop_last": rng.random() < 0.3,
            "world_size": (world_size := rng.integers(1, 4)),
            "rank": rng.integers(world_size),
            "indices": rng.integers(12, size=9) if rng.random() < 0.5 else None,
            "weights": rng.random(12) if rng.random() < 0.5 else None,
            "repeats": rng.integers(1, 3),
            "even": rng.random() < 0.5,
            "seed": 1,
            "transform": Compose(STEPS),
        }
        whole = Loader(batch, range(12), **options)
        dealt = list(whole.batch_sampler)
        first, second = digest(whole), digest(whole)
        assert [indices for _, indices in first] == dealt and len(first) == len(whole)
        stopped = Loader(batch, range(12), prefetch=rng.integers(3), **options)
        before = digest(itertools.islice(stopped, rng.integers(len(first) + 1)))
        resumed = Loader(items, prefetch=rng.integers(3), **options)
        resumed.load_state_dict(json.loads(json.dumps(stopped.state_dict())))
        assert before + digest(resumed) == first and digest(resumed) == second


@pytest.mark.parametrize(
    ("stored", "own"),
    [
        ({"indices": [1, 2]}, {"indices": [2, 1]}),
        ({"weights": range(12)}, {"weights": range(1, 13)}),
        ({"repeats": 2}, {}),
        ({}, {"even": False}),
    ],
)
def test_a_state_of_another_order_is_refused(stored, own, make):
    state = make(**stored).state_dict()
    assert state["format"] == (2 if stored else 1)  # which the first release refuses, or opens
    with pytest.raises(ValueError, match=next(iter(stored or own))):
        make(**own).load_state_dict(state)


@pytest.mark.parametrize("go_on", [0, 1])
def test_the_state_survives_a_look_at_one_batch_in_mid_pass(go_on, make):
    loader, restored = make(), make()
    batches = iter(loader)
    next(batches), next(batches), next(iter(loader))
    list(itertools.islice(batches, go_on))
    restored.load_state_dict(loader.state_dict())
    assert digest(restored) == digest(batches) != []
    assert digest(restored) == digest(loader)


def test_a_forgotten_pass_does_not_hold_the_state(make):
    loader = make()
    forgotten = iter(loader)
    next(forgotten)
    list(itertools.islice(loader, 3))
    assert (loader.state_dict()["epoch"], loader.state_dict()["batch"]) == (1, 3)
    loader.set_epoch(7)
    list(forgotten)
    assert (loader.state_dict()["epoch"], loader.state_dict()["batch"]) == (7, 0)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_in_mid_pass_goes_on_with_the_next_batch(duplicate, make):
    loader = make(repeats=2)
    batches = iter(loader)
    next(batches)
    twin = duplicate(loader)
    assert twin.state_dict() == loader.state_dict()
    assert digest(twin) == digest(batches) and digest(twin) == digest(loader)
    next(iter(loader))  # abandoned, so the next pass is the next epoch, in a copy too
    twin, restored = duplicate(loader), make(repeats=2)
    restored.load_state_dict(twin.state_dict())
    assert digest(restored) == digest(twin) == digest(loader)


def test_the_attributes_of_a_data_loader(make, batch):
    loader = make(batch_size=5, drop_last=True)
    assert (len(loader.dataset), len(loader.sampler), len(loader.batch_sampler)) == (12, 12, 2)
    assert loader.batch_size == loader.batch_sampler.batch_size == 5
    assert_same(loader.dataset[3][0], batch[3])
    assert list(loader.sampler)[:10] == order(loader)
    for name in "dataset", "batch_size", "sampler", "batch_sampler", "shuffle", "prefetch":
        with pytest.raises(AttributeError, match=f"{name} is fixed"):
            setattr(loader, name, None)


@pytest.mark.parametrize("prefetch", [0, 2])
def test_an_assigned_transform_takes_effect_from_the_next_batch(prefetch, make):
    loader, other = make(prefetch=prefetch), PadCrop(0, size=8)
    batches = iter(loader)
    next(batches)
    with pytest.raises(ValueError, match="only 2"):
        loader.transform = PadCrop(1, inputs=("image", "mask", "mask"))
    loader.transform = other
    assert loader.transform is other and digest(batches) == digest(make(transform=other))[1:]


def test_ranks_need_no_seed_when_nothing_is_random(make):
    options = {"rank": 1, "world_size": 2, "seed": None, "shuffle": False}
    assert order(make(transform=Pad(1), **options)) == [1, 3, 5, 7, 9, 11]
    for random in {}, {"transform": None, "weights": range(12)}:
        with pytest.raises(ValueError, match="same seed"):
            list(make(**options, **random))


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
def test_bad_orders_are_refused_at_the_start(options, complaint, make):
    with pytest.raises((ValueError, TypeError), match=complaint):
        make(**options)


def test_a_wrapped_sampler_keys_repeats_as_a_loader_does(batch):
    dataset = AugmentedDataset(batch, lambda item, key: key)
    sampler = dataset.wrap_sampler(np.array([4, 1, 4, 4]))
    sampler.set_epoch(2)
    keys = [(2, 4), (2, 1), (2, 4 + 2**32), (2, 4 + 2**33)]
    assert list(sampler) == [4, 1, 4, 4] and len(sampler) == 4
    assert [dataset[index] for index in pickle.loads(pickle.dumps(list(sampler)))] == keys
    assert [dataset[i] for part in dataset.wrap_sampler([[4, 1], [4, 4]]) for i in part] == keys
