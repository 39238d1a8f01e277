"""A `Loader` over a stream: its order, its draws, its ranks and its errors."""

import gc
import itertools
import weakref

import numpy as np
import pytest
from loader_cases import GRID, draw_for, draws, labels, loaded, numbered, order, stopped
from stream_cases import Numbers, Rewinding, RunningOn, Sized, make


@pytest.mark.parametrize("options", [{}, {"prefetch": 0}, {"num_workers": 3}])
def test_a_stream_keeps_its_order_and_its_draws_follow_the_place(options, executor):
    loader = make(lambda: ((GRID, 10 * n) for n in range(7)), **options)
    for epoch in range(2):
        assert draws(loader) == [(10 * n, draw_for(epoch, n)) for n in range(7)]


def test_each_repeat_has_its_own_draw():
    expected = [(n, draw_for(0, n + repeat * 2**32)) for n in range(5) for repeat in range(2)]
    assert draws(make(iter(numbered(5)), 4, repeats=2)) == expected


def test_a_stream_may_fill_one_buffer():
    def stream():
        item = {"image": np.zeros((600, 600), np.uint8)}
        for number in range(6):
            item["image"][...] = item["label"] = number
            yield item

    for batch in make(stream):
        assert batch["image"].ravel().tolist() == batch["label"].tolist()


class OwnIterator:
    def __init__(self, entries):
        self.entries, self.at = entries, 0

    def __iter__(self):
        self.at = 0
        return self

    def __next__(self):
        self.at += 1
        if self.at > len(self.entries):
            raise StopIteration
        return self.entries[self.at - 1]


def test_a_source_that_is_its_own_iterator_starts_once_in_each_pass():
    indices = [n % 7 for n in range(1100)]
    stream = make(OwnIterator([(GRID, n) for n in indices]), 100)
    for loader in stream, make(numbered(7), 100, sampler=OwnIterator(indices)):
        assert [order(itertools.islice(loader, 20)) for _ in range(2)] == [indices] * 2

    class Once(OwnIterator):
        def __iter__(self):
            return self

    list(loader := make(numbered(7), sampler=Once(range(7))))
    with pytest.raises(ValueError, match="only once"):
        list(loader)


@pytest.mark.parametrize("even", [True, False])
@pytest.mark.parametrize("drop_last", [True, False])
def test_split_deals_the_samples_out(even, drop_last):
    for count, world_size in itertools.product(range(1, 14), (2, 3)):
        options = {"split": True, "even": even, "drop_last": drop_last, "world_size": world_size}
        loaders = [make(Sized(count), 2, rank=rank, **options) for rank in range(world_size)]
        batches = [list(loader) for loader in loaders]
        assert list(map(len, batches)) == list(map(len, loaders))
        assert not even or len(set(map(len, batches))) == 1
        seen, alone = [x for own in batches for x in draws(own)], draws(make(Sized(count)))
        if drop_last:
            assert len(set(seen)) == len(seen) > count - 2 * world_size and set(seen) <= set(alone)
        else:
            assert set(seen) == set(alone) and len(seen) - count < (world_size if even else 1)


@pytest.mark.parametrize("kind", [Numbers, Rewinding])
def test_a_split_stream_resumes_on_other_ranks(kind):
    first = [stopped(make(kind(24), 4, rank=n, world_size=2, split=True), 1) for n in range(2)]
    loaders = [make(kind(24), 2, rank=n, world_size=4, split=True) for n in range(4)]
    parts = [batches for batches, _ in first] + [loaded(x, first[1][1]) for x in loaders]
    assert sorted([x for part in parts for x in draws(part)]) == sorted(draws(make(kind(24))))


def test_ranks_with_streams_of_their_own():
    def own(rank, world_size=2, even=False):
        return make(Numbers(9), rank=rank, world_size=world_size, split=False, even=even)

    assert not set(draws(own(0))) & set(draws(own(1)))
    before, state = stopped(own(1), 1)
    assert draws(before) + draws(loaded(own(1), state)) == draws(own(1))
    with pytest.raises(ValueError, match="not that of rank 0"):
        loaded(own(0), state)
    with pytest.raises(ValueError, match="only between epochs"):
        loaded(own(1, 3), state)
    with pytest.raises(ValueError, match="whole group"):
        list(own(0, even=True))


@pytest.mark.parametrize("options", [{"prefetch": 0}, {"prefetch": 4}, {"on_error": "skip"}])
def test_a_streams_error_comes_after_the_batches_before_it(options):
    def stream(fails=True):
        yield from numbered(7)
        if fails:
            raise ConnectionError("the line is down")
        yield GRID, 7

    loader, seen = make(stream, **options), []
    with pytest.raises(ConnectionError, match="item 7 of the stream"):
        for batch in loader:
            seen += labels([batch])
    assert seen == [[0, 1, 2], [3, 4, 5]]
    assert labels(loaded(make(lambda: stream(False)), loader.state_dict())) == [[6, 7]]


@pytest.mark.parametrize("on_error", ["raise", "skip"])
@pytest.mark.parametrize("is_sampler", [False, True])
def test_a_loader_leaves_no_source_to_the_garbage_collector(on_error, is_sampler):
    source = RunningOn(30) if is_sampler else Rewinding(30)
    data, sampler = (numbered(30), source) if is_sampler else (source, None)
    loader, source = make(data, sampler=sampler, on_error=on_error), weakref.ref(source)
    del data, sampler
    gc.disable()
    try:
        stopped(loader, 2), list(loader)
        del loader
        assert source() is None
    finally:
        gc.enable()


def test_an_endless_stream_is_read_only_a_little_ahead():
    numbers = itertools.count()
    assert labels([next(iter(make((GRID, n) for n in numbers)))]) == [[0, 1, 2]]
    assert next(numbers) == 9


def test_a_stream_that_is_empty_or_used_up():
    with pytest.raises(ValueError, match="no samples in epoch 0"):
        list(make(list().__iter__))  # noqa: C408
    loader = make(iter(numbered(4)))
    assert len(order(loader)) == 4
    with pytest.raises(ValueError, match="only once"):
        list(loader)
    assert not list(make(Numbers(0), rank=1, world_size=2, split=False, even=False))


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"shuffle": True}, "stream and shuffle=True"),
        ({"indices": [0]}, "stream and indices"),
        ({"weights": [1]}, "stream and weights"),
        ({"sampler": [0]}, "stream and a sampler"),
        ({"repeats": 2}, "multiple of repeats"),
        ({"rank": 0, "world_size": 2}, "no split="),
        ({"on_error": "ignore"}, "'raise' or 'skip'"),
    ],
)
def test_what_a_stream_does_not_go_with(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        make(Numbers(4), **options)


def test_a_stream_has_no_length_and_no_indices():
    loader = make(Numbers(4))
    with pytest.raises(TypeError, match="no length"):
        len(loader)
    with pytest.raises(TypeError, match="no indices"):
        next(iter(loader.sampler))
    loader.sampler.set_epoch(5)
    assert order(loader) == np.random.default_rng(5).permutation(4).tolist()
