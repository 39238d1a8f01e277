"""A `Loader` goes on where its state, its copy or its pickle was taken."""

import copy
import itertools
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from loader_cases import STEPS, digest

from augpad import Compose, Lambda, Loader, MixUp, RandomHorizontalFlip

pytestmark = pytest.mark.usefixtures("executor")


@pytest.mark.parametrize("stop", [2, 6])
@pytest.mark.parametrize("seed", [3, None])
def test_a_restored_loader_goes_on_where_it_stopped(stop, seed, make_loader):
    loader = make_loader(seed=seed)
    loader.set_epoch(4)
    batches = iter(loader)
    for _ in range(stop):
        next(batches)
    restored = make_loader(seed=seed)
    restored.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    restored.set_epoch(4)
    assert digest(restored) == digest(batches)
    assert digest(restored) == digest(loader)
    restored = make_loader(seed=seed)
    restored.load_state_dict(loader.state_dict())  # after a finished pass
    assert digest(restored) == digest(loader)


def test_a_state_that_does_not_fit_names_both_configurations(make_loader):
    state = make_loader().state_dict()
    with pytest.raises(ValueError, match="with seed=3, but this one has seed=4"):
        make_loader(seed=4).load_state_dict(state)
    with pytest.raises(ValueError, match="format 99"):
        make_loader().load_state_dict(state | {"format": 99})


def test_a_state_of_another_length_names_the_choice_of_file_types(make_loader):
    with pytest.raises(ValueError, match=r"samples=11.*samples=12.*extensions="):
        make_loader().load_state_dict(make_loader().state_dict() | {"samples": 11})


def test_a_loader_pickles(make_loader):
    loader = make_loader(seed=None)
    assert digest(pickle.loads(pickle.dumps(loader))) == digest(loader)


def test_pickles_of_the_first_release_go_on_with_the_same_batches():
    stored = Path(__file__).parents[1] / "fixtures" / "format1_loaders.pickle"
    loaders, (dataset, items) = pickle.loads(stored.read_bytes())
    for loader, batches in loaders:
        passes = itertools.chain(loader, loader)
        assert [[x[:, 3, 4].tolist(), y.tolist()] for x, y in passes] == batches
    assert [dataset[index].tolist() for index in range(3)] == items


def test_a_shorter_rank_takes_the_first_ranks_state(make_loader):
    first, last = (make_loader(rank=rank, world_size=5, even=False) for rank in (0, 4))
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
def test_a_state_of_another_order_is_refused(stored, own, make_loader):
    state = make_loader(**stored).state_dict()
    assert state["format"] == 3
    with pytest.raises(ValueError, match=next(iter(stored or own))):
        make_loader(**own).load_state_dict(state)


@pytest.mark.parametrize("go_on", [0, 1])
def test_the_state_survives_a_look_at_one_batch_in_mid_pass(go_on, make_loader):
    loader, restored = make_loader(), make_loader()
    batches = iter(loader)
    next(batches), next(batches), next(iter(loader))
    list(itertools.islice(batches, go_on))
    restored.load_state_dict(loader.state_dict())
    assert digest(restored) == digest(batches) != []
    assert digest(restored) == digest(loader)


def test_a_forgotten_pass_does_not_hold_the_state(make_loader):
    loader = make_loader()
    forgotten = iter(loader)
    next(forgotten)
    list(itertools.islice(loader, 3))
    assert (loader.state_dict()["epoch"], loader.state_dict()["batch"]) == (1, 3)
    loader.set_epoch(7)
    list(forgotten)
    assert (loader.state_dict()["epoch"], loader.state_dict()["batch"]) == (7, 0)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_in_mid_pass_goes_on_with_the_next_batch(duplicate, make_loader):
    loader = make_loader(repeats=2)
    batches = iter(loader)
    next(batches)
    twin = duplicate(loader)
    assert twin.state_dict() == loader.state_dict()
    assert digest(twin) == digest(batches) and digest(twin) == digest(loader)
    next(iter(loader))  # abandoned, so the next pass is the next epoch, in a copy too
    twin, restored = duplicate(loader), make_loader(repeats=2)
    restored.load_state_dict(twin.state_dict())
    assert digest(restored) == digest(twin) == digest(loader)


def restored_after(count, make_loader):
    """A loader that has loaded the state after so many batches, and the original."""
    loader, restored = make_loader(), make_loader()
    batches = iter(loader)
    list(itertools.islice(batches, count))
    restored.load_state_dict(loader.state_dict())
    return restored, digest(batches), loader


@pytest.mark.parametrize("count", [0, 2, 5])
@pytest.mark.parametrize("then", ["nothing", "hold the iterator", "set_epoch", "copy"])
def test_a_peek_after_loading_loses_nothing(count, then, make_loader):
    restored, rest, original = restored_after(count, make_loader)
    peeked = iter(restored)
    assert digest([next(peeked)]) == rest[:1]
    if then != "hold the iterator":
        del peeked
    if then == "set_epoch":
        restored.set_epoch(0)
    restored = copy.copy(restored) if then == "copy" else restored
    assert digest(restored) == rest and digest(restored) == digest(original)


ALTERNATING = RandomHorizontalFlip(alternate=True)


@pytest.mark.parametrize("peek_at", [None, 0, 3])
@pytest.mark.parametrize(
    "transform", [ALTERNATING, lambda images, key: ALTERNATING(images, key=key)]
)
def test_flips_alternate_with_a_peek_in_each_epoch(peek_at, transform, make_loader, batch):
    loader, flips = make_loader(transform=transform), np.zeros((4, 12), bool)
    for epoch in range(4):
        if peek_at is None:
            next(iter(loader))
        for number, (images, indices) in enumerate(loader):
            flips[epoch, indices] = (images != batch[indices]).any(axis=(1, 2, 3))
            if number == peek_at:
                next(iter(loader))
    assert (flips[1:] != flips[:-1]).all()


def test_a_state_after_a_peek_that_is_undone_leads_to_the_same_batches(make_loader):
    loader, restored = (make_loader(transform=ALTERNATING) for _ in range(2))
    batches = iter(loader)
    next(batches), next(batches), next(iter(loader))
    restored.load_state_dict(loader.state_dict())
    assert digest(restored) == digest(batches) and digest(restored) == digest(loader)


def test_a_peek_on_one_rank_leaves_the_ranks_in_step(make_loader):
    ranks = [make_loader(rank=rank, world_size=2) for rank in range(2)]
    next(iter(ranks[0]))
    assert sorted(i for loader in ranks for _, indices in loader for i in indices) == [*range(12)]


def test_repeated_peeks_give_new_batches(make_loader):
    plain, alternating = make_loader(), make_loader(transform=ALTERNATING, batch_size=6)
    assert len({next(iter(plain))[0].tobytes() for _ in range(6)}) == 6
    # The second may be the start of the loop that the first was a look at.
    assert len({next(iter(alternating))[0].tobytes() for _ in range(6)}) == 5


def test_a_loop_that_is_left_early_ends_its_epoch(make_loader):
    restored, _, original = restored_after(1, make_loader)
    list(itertools.islice(restored, 2))
    assert digest(restored) == digest(original)


def test_two_passes_side_by_side_are_two_epochs(make_loader):
    loader, twin = (make_loader(transform=ALTERNATING) for _ in range(2))
    first, second = zip(*zip(loader, loader, strict=True), strict=True)
    assert digest(first) == digest(twin) and digest(second) == digest(twin)


def test_a_pickle_that_is_refused_opens_and_can_be_repaired(make_loader):
    loader = make_loader(repeats=2)
    loader._transform = MixUp(num_classes=12)  # as version 0.1.0 allowed
    loader = pickle.loads(pickle.dumps(loader))
    assert len(loader) == 12 and loader.state_dict()["epoch"] == 0
    with pytest.raises(ValueError, match="mixed with itself"):
        next(iter(loader))
    loader.transform = Compose(STEPS)
    assert digest(loader) == digest(make_loader(repeats=2))


@pytest.mark.parametrize("change", [list.pop, lambda items: items.append(items[0])])
def test_data_that_has_changed_its_length_is_refused(change, batch):
    items = [(image, 0) for image in batch]
    loader = Loader(items, batch_size=4, transform=Lambda(np.copy), shuffle=False)
    change(items)
    for each in loader, pickle.loads(pickle.dumps(loader)):
        with pytest.raises(ValueError, match=r"had 12 samples .* now has 1[13]\. Make a new"):
            next(iter(each))


def test_data_that_shrinks_during_a_pass_is_named_as_the_cause(batch):
    items = [(image, 0) for image in batch]
    with pytest.raises(ValueError, match="had 12 samples"):
        for _ in Loader(items, batch_size=4, shuffle=False):
            items.pop()
