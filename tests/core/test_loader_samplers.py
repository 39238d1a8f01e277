"""A `Loader` with a sampler, a batch sampler or a `collate_fn`."""

import itertools
import random
import tracemalloc

import numpy as np
import pytest
from loader_cases import CROP, GRID, draw_for, draws, labels, loaded, numbered, order, stopped

from augpad import Compose, Lambda, Loader, MixUp, RandomCrop, Views


def make(data=None, **options):
    sized = {} if "batch_sampler" in options else {"batch_size": 2}
    return Loader(*data or [numbered(6)], **{"transform": CROP, "seed": 0} | sized | options)


class Unseeded:
    def __iter__(self):
        for _ in range(11):
            yield (random.randrange(6) + np.random.randint(6)) % 6


class Wandering:
    """Its order follows only from its own state, which runs on through the epochs."""

    def __init__(self):
        self.word, self.given = 1, 0

    def __iter__(self):
        while self.given < 11:
            self.word, self.given = self.word * 75 % 65537, self.given + 1
            yield self.word % 6
        self.given = 0

    def state_dict(self):
        return dict(vars(self))

    def load_state_dict(self, state):
        vars(self).update(state)


@pytest.mark.parametrize("data", [[numbered(6)], [np.stack([GRID] * 6), range(6)]])
def test_draws_are_keyed_and_each_repeat_has_its_own(data, executor):
    keys = [3, 1, 3 + 2**32, 5, 3 + 2**33]
    expected = [(key % 2**32, draw_for(0, key)) for key in keys]
    loader = make(data, sampler=[3, np.int8(1), 3, -1, 3])
    assert len(loader) == 3 and list(loader.sampler) == [3, 1, 3, 5, 3]
    assert draws(loader) == expected
    loader = make(data, batch_sampler=[[3], np.array([1, 3, 5]), (3,)])
    assert len(loader) == 3 and loader.batch_size is None
    assert draws(loader) == expected and labels(loader) == [[3], [1, 3, 5], [3]]


def test_the_sampler_is_told_each_epoch():
    class ByEpoch:
        def set_epoch(self, epoch):
            self.epoch = epoch

        def __iter__(self):
            return iter([self.epoch])

    class InBatches:
        sampler = ByEpoch()

        def __iter__(self):
            yield list(self.sampler)

    for loader in make(sampler=ByEpoch()), make(batch_sampler=InBatches()):
        assert order(loader) + order(loader) == [0, 1]
        loader.sampler.set_epoch(4)
        assert order(loader) == [4]
    loader = make(sampler=(own := ByEpoch()))
    own.set_epoch(3)  # as for a DataLoader
    assert order(loader) + order(loader) == [3, 4]


def test_a_sampler_that_is_empty_until_it_has_an_epoch():
    class Filled(list):
        def set_epoch(self, epoch):
            self[:] = [epoch]

    assert order(make(sampler=Filled())) == [0]


def test_a_sampler_that_can_be_read_only_once():
    loader = make(sampler=iter(range(4)))
    assert order(loader) == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="only once"):
        list(loader)


def test_looking_at_the_indices_or_skipping_batches_disturbs_no_state():
    expected, loader = draws(make(sampler=Wandering())), make(sampler=Wandering())
    assert list(loader.sampler) == [index for index, _ in expected]
    loader.set_epoch(0, batch=2)
    before, state = stopped(loader, 1)
    assert draws(before) + draws(loaded(make(sampler=Wandering()), state)) == expected[4:]


def test_an_endless_sampler_with_a_length_resumes():
    class Endless:
        def __len__(self):
            return 4

        def __iter__(self):
            return itertools.cycle(range(6))

    options = {"rank": 0, "world_size": 2, "split": False}
    _, state = stopped(make(sampler=Endless(), **options), 4)
    assert labels(stopped(loaded(make(sampler=Endless(), **options), state), 1)[0]) == [[2, 3]]


@pytest.mark.parametrize("argument", ["collate_fn", "transform"])
def test_a_stop_iteration_in_the_users_code_does_not_pass_for_the_end(argument):
    def spent(_):
        return next(iter(()))

    options = {argument: Lambda(spent) if argument == "transform" else spent}
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(make(shuffle=False, **options))


@pytest.mark.parametrize("kind", [Unseeded, Wandering])
@pytest.mark.parametrize("stop", range(8))
def test_a_resume_has_the_same_indices_and_draws(kind, stop):
    whole, first = make(sampler=kind()), make(sampler=kind())
    expected = [draws(whole) for _ in range(3)]
    assert expected[1] != expected[2] and len(set(expected[1])) == 11
    list(first)
    before, state = stopped(first, stop)
    resumed = loaded(make(sampler=kind(), batch_size=3), state)
    rest = draws(resumed) if stop < 7 else []
    assert [draws(before) + rest, draws(resumed)] == expected[1:]


def test_an_endless_sampler_with_a_state_takes_no_more_memory_as_it_goes_and_resumes():
    class Round(Wandering):
        def __iter__(self):
            while True:
                self.given += 1
                yield self.given**2 % 6

    def endless():
        return make([np.zeros((6, 1, 1))], sampler=Round(), batch_size=500, transform=None)

    batches = iter(loader := endless())
    tracemalloc.start()
    for _ in range(100):
        next(batches)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 50_000 * 8 / 2

    state = loader.state_dict()
    (rest,), _ = stopped(loaded(make(sampler=Round(), batch_size=1), state), 1)
    times = sum(n**2 % 6 == 3 for n in range(1, 50_001))
    assert draws([rest]) == [(3, draw_for(0, 3 + times * 2**32))]


def test_the_global_generators_are_put_back():
    before = random.getstate(), np.random.get_state()[1].tolist()
    list(make(sampler=Unseeded()))
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before


def test_split_deals_indices_or_whole_batches_out():
    def ranks(**options):
        return [make(rank=rank, world_size=2, split=True, **options) for rank in range(2)]

    dealt = [draw for loader in ranks(sampler=Unseeded()) for draw in draws(loader)]
    assert sorted(dealt) == sorted(draws(make(sampler=Unseeded())))
    batches = [[0, 1], [2], [3, 4, 5]]
    assert list(map(labels, ranks(batch_sampler=batches, even=False))) == [batches[::2], [[2]]]
    assert list(map(labels, ranks(batch_sampler=batches))) == [batches[::2], batches[1:]]


def test_ranks_with_the_same_index_have_draws_of_their_own():
    ranks = [make(sampler=[1, 1], rank=rank, world_size=2, split=False) for rank in range(2)]
    assert len({draw for loader in ranks for draw in draws(loader)}) == 4


def test_an_endless_sampler_and_a_batch_sampler_that_fills_one_list():
    assert labels(itertools.islice(make(sampler=itertools.cycle([4])), 600)) == [[4, 4]] * 600

    class OneList:
        def __iter__(self):
            batch = [0]
            for batch[0] in range(6):
                yield batch

    assert order(make(batch_sampler=OneList())) == list(range(6))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"sampler": [6]}, "gave 6, but there are 6"),
        ({"sampler": [0.0]}, "must give integers"),
        ({"sampler": [[0, 1]]}, "lists of them as batch_sampler"),
        ({"sampler": 3}, "must be iterable"),
        ({"batch_sampler": [0, 1]}, "lists of integers"),
        ({"batch_sampler": [[]]}, "empty batch"),
        ({"batch_sampler": [[0]], "batch_size": 1}, "and batch_size"),
        ({"batch_sampler": [[0]], "drop_last": True}, "and drop_last"),
        ({"batch_sampler": [[0]], "sampler": [0]}, "only one"),
        ({"sampler": [0], "shuffle": True}, "and shuffle=True"),
        ({"sampler": [0], "rank": 0, "world_size": 2}, "no split="),
        ({"split": False}, "world_size=1"),
        ({"batch_size": None}, "needs batch_size"),
        ({"collate_fn": "list"}, "must be a function"),
    ],
)
def test_mistakes_are_named(options, complaint):
    with pytest.raises((IndexError, TypeError, ValueError), match=complaint):
        list(make(**options))


@pytest.mark.parametrize(
    "item",
    [
        GRID,
        (GRID,),
        (GRID, 3, "a caption"),
        {"image": GRID, "mask": GRID, "bboxes": np.array([[1.0, 2, 200, 250]]), "id": 7},
    ],
)
@pytest.mark.parametrize("later", [[], [Lambda(np.negative)], [Views([RandomCrop(2)] * 2)]])
def test_collate_fn_gets_what_the_transform_makes_of_each_item(item, later, executor):
    transform = Compose([RandomCrop(8), *later], seed=0)
    for data in [item] * 3, lambda: [item] * 3:
        batches = make([data], transform=transform, shuffle=False, collate_fn=list)
        samples = [sample for batch in batches for sample in batch]
        assert repr(samples) == repr([transform(item, key=(0, n)) for n in range(3)])


def test_collate_fn_gets_rows_of_arrays_and_mixed_samples(batch):
    transform = Compose([RandomCrop(8), MixUp(num_classes=12)])
    for data in [batch, np.arange(12)], [list(zip(batch, range(12), strict=True))]:
        plain = make(data, transform=transform, batch_size=4)
        collated = make(data, transform=transform, batch_size=4, collate_fn=list)
        for stacked, samples in zip(plain, collated, strict=True):
            for column, parts in zip(stacked, zip(*samples, strict=True), strict=True):
                assert np.array_equal(column, parts)


class InBulk:
    def __init__(self):
        self.calls = []

    def __len__(self):
        return 6

    def __getitem__(self, index):
        return GRID, index

    def __getitems__(self, indices):
        self.calls.append(indices)
        return [(GRID, index) for index in indices]


def test_a_data_set_is_read_in_batches_unless_a_subclass_reads_items_its_own_way():
    class Shifted(InBulk):
        def __getitem__(self, index):
            return GRID, index + 10

    assert labels(make([data := InBulk()], batch_size=4)) == data.calls != []

    class Finished(InBulk):
        def __getitems__(self, indices):
            return [np.stack([GRID for _ in indices]), np.array(indices)]

    assert labels(make([Finished()], shuffle=False)) == [[0, 1], [2, 3], [4, 5]]
    assert sorted(order(make([Shifted()]))) == list(range(10, 16))
