"""A state loads with another batch size or number of ranks, and no sample is lost."""

import collections
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from loader_cases import CROP, draws, loaded, numbered, order, stopped
from stored.states import STATE_CASES

from augpad import Loader


def ranks(count, world_size, state=None, **options):
    options = {"transform": CROP, "seed": 1, "world_size": world_size} | options
    made = [Loader(numbered(count), rank=rank, **options) for rank in range(world_size)]
    return [loaded(loader, state) if state else loader for loader in made]


def test_from_two_ranks_to_four():
    first = [stopped(loader, 1) for loader in ranks(24, 2, batch_size=4)]
    seen = [index for batches, _ in first for index in order(batches)]
    assert first[0][1] == first[1][1]
    resumed = ranks(24, 4, first[0][1], batch_size=2)
    rest = [order(loader) for loader in resumed]
    assert len(seen) == 8 and list(map(len, rest)) == [4] * 4
    assert sorted(sum(rest, seen)) == list(range(24))
    fresh = ranks(24, 4, batch_size=2)[3]
    fresh.set_epoch(1)
    assert draws(resumed[3]) == draws(fresh)


@pytest.mark.parametrize("seed", range(60))
def test_any_chain_of_resumes_gives_each_draw_of_the_epoch_once(seed):
    rng = np.random.default_rng(seed)
    count, even = rng.integers(1, 40), bool(seed % 2)
    options = {
        "shuffle": rng.random() < 0.8,
        "indices": rng.integers(count, size=30) if rng.random() < 0.3 else None,
        "weights": rng.random(count) if rng.random() < 0.3 else None,
        "repeats": rng.integers(1, 4),
        "even": even,
    }
    expected = collections.Counter(draws(ranks(count, 1, batch_size=7, **options)[0]))
    seen, state = collections.Counter(), None
    for batches in *rng.integers(3, size=3), None:
        loaders = ranks(count, rng.integers(1, 5), state, batch_size=rng.integers(1, 5), **options)
        results = [stopped(loader, batches) for loader in loaders]
        seen.update([draw for first, _ in results for draw in draws(first)])
        assert not even or len({len(draws(first)) for first, _ in results}) == 1
        if (state := results[0][1])["epoch"]:
            break
    assert seen >= expected and seen.keys() == expected.keys()
    # Only the leg that reaches the end fills its ranks up.
    assert (seen - expected).total() < (4 * options["repeats"] if even else 1)


def test_another_batch_size_keeps_the_order_and_counts_its_own_batches():
    (whole,), (first,) = ranks(23, 1, batch_size=5), ranks(23, 1, batch_size=5)
    before, state = stopped(first, 2)
    (resumed,) = ranks(23, 1, state, batch_size=3)
    assert len(resumed) - resumed.state_dict()["batch"] == 5  # for the 13 that are left
    assert draws(before) + draws(pickle.loads(pickle.dumps(resumed))) == draws(whole)


@pytest.mark.parametrize("version", [1, 2])
def test_older_states_load_on_other_ranks_too(version):
    state = {"format": version, "samples": 24, "batch_size": 4, "shuffle": True, "drop_last": False}
    state |= {"world_size": 2, "seed": 1, "epoch": 0, "batch": 1}
    (whole,), (resumed,) = ranks(24, 1, batch_size=8), ranks(24, 1, state, batch_size=8)
    assert draws(resumed) == draws(whole)[8:]


def test_set_epoch_can_start_at_a_batch():
    (whole,), (later,) = ranks(10, 1, batch_size=3), ranks(10, 1, batch_size=3)
    whole.set_epoch(2)
    later.set_epoch(2, batch=2)
    later.set_epoch(2)
    assert draws(later) == draws(whole)[6:] and draws(later) == draws(whole)


def test_weighted_draws_that_are_made_piece_by_piece_count_their_repeats():
    count = 300_000  # more than one piece
    weights = np.random.default_rng(0).random(count) ** 8
    keys = []

    def note(images, key):
        keys.append(key[1])
        return images

    images = np.zeros((count, 1, 1), np.uint8)
    list(Loader(images, batch_size=70_000, weights=weights, transform=note))
    times = collections.Counter()
    for key in np.concatenate(keys).tolist():
        assert key >> 32 == times[key % 2**32]
        times[key % 2**32] += 1
    assert times.total() == count and max(times.values()) > 10


FIXTURES = Path(__file__).parents[1] / "fixtures"
STORED = [
    pytest.param(name, case, id=f"{file.stem}: {name}")
    for file in sorted(FIXTURES.glob("format3_loader*.json"))
    for name, case in json.loads(file.read_text()).items()
]


@pytest.mark.parametrize(("name", "stored"), STORED)
def test_stored_states_of_format_3_go_on_as_they_did(name, stored):
    loader = loaded(STATE_CASES[name](), stored["state"])
    assert [list(draw) for draw in draws(loader) + draws(loader)] == stored["rest"]


def test_a_stored_loader_with_a_sampler_goes_on_as_it_did():
    loader, rest = pickle.loads((FIXTURES / "format2_loader_with_sampler.pickle").read_bytes())
    assert draws(loader) == rest != []
