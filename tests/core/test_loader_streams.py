"""A `Loader` over a stream: its order, its draws, its ranks and its resumes."""

import gc
import itertools
import pickle
import random
import weakref

import numpy as np
import pytest
from loader_cases import CROP, GRID, draw_for, draws, labels, loaded, numbered, order, stopped

from augpad import Loader


class Numbers:
    """Its order follows its epoch."""

    def __init__(self, count):
        self.count, self.epoch, self.read = count, None, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        for number in np.random.default_rng(self.epoch).permutation(self.count).tolist():
            self.read += 1
            yield GRID, number


class Sized(Numbers):
    def __len__(self):
        return self.count


class Rewinding:
    """Its state is where it stands, and it goes back to the start when it runs out."""

    def __init__(self, count):
        self.count, self.at, self.turns, self.read = count, 0, 0, 0

    def __iter__(self):
        while self.at < self.count:
            self.at, self.read = self.at + 1, self.read + 1
            yield GRID, (self.at + self.turns) % self.count
        self.at, self.turns = 0, self.turns + 1

    def state_dict(self):
        return {"at": self.at, "turns": self.turns}

    def load_state_dict(self, state):
        vars(self).update(state)


class Restarting(Rewinding):
    """Each pass starts at 0, unless a state has just been loaded."""

    is_loaded = False

    def __iter__(self):
        if not self.is_loaded:
            self.at, self.turns = 0, self.turns + 1
        self.is_loaded = False
        while self.at < self.count:
            self.at, self.read = self.at + 1, self.read + 1
            yield GRID, (self.at + self.turns) % self.count

    def load_state_dict(self, state):
        vars(self).update(state, is_loaded=True)


def make(stream, batch_size=3, **options):
    return Loader(stream, batch_size=batch_size, transform=CROP, seed=0, **options)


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


@pytest.mark.parametrize("kind", [Numbers, Sized, Rewinding, Restarting])
@pytest.mark.parametrize("count", [8, 9])
@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize("stop", range(5))
def test_a_resume_at_any_batch_goes_on_through_the_next_epochs(kind, count, drop_last, stop):
    whole, first, second = (make(kind(count), drop_last=drop_last) for _ in range(3))
    expected = [draws(whole) for _ in range(4)]
    list(first)
    before, state = stopped(first, stop)
    resumed = loaded(second, state)
    rest = draws(resumed) if state["epoch"] == 1 else []
    assert [draws(before) + rest, draws(resumed), draws(resumed)] == expected[1:]


@pytest.mark.parametrize("kind", [Rewinding, Restarting])
@pytest.mark.parametrize("seed", range(40))
def test_passes_of_any_length_are_the_same_with_prefetch_and_across_resumes(kind, seed):
    rng = random.Random(seed)
    count, options = rng.randint(4, 14), {"drop_last": rng.random() < 0.5}
    options["batch_size"] = rng.randint(2, 4)
    plain, ahead, resumed = (make(kind(count), prefetch=n, **options) for n in (0, 2, 1))
    for epoch in range(1, 7):
        stop = rng.choice([None, 2, 3, 4])
        (expected, _), (batches, _) = stopped(plain, stop), stopped(ahead, stop)
        again, state = stopped(resumed, stop)
        assert order(batches) == order(again) == order(expected) != []
        resumed = loaded(make(kind(count), **options), state)
        resumed.set_epoch(epoch)


@pytest.mark.parametrize(("kind", "left"), [(Rewinding, 9), (Restarting, 10)])
def test_a_peek_at_one_sample(kind, left):
    next(iter(loader := make(kind(10), 1)))
    assert len(set(order(loader))) == left


@pytest.mark.parametrize("kind", [Rewinding, Restarting])
@pytest.mark.parametrize("prefetch", [0, 2, 20])
def test_a_loop_that_is_left_early_loses_nothing_that_was_read_ahead(kind, prefetch):
    loader, own = make(kind(30), prefetch=prefetch), kind(30)
    for batches in 2, 1, 3, 2:
        expected = [number for _, number in itertools.islice(own, 3 * batches)]
        first, state = stopped(loader, batches)
        assert order(first) == expected
    later = loaded(make(kind(30)), state)
    later.set_epoch(state["epoch"] + 1)
    assert order(later) == order(loader) == [number for _, number in own]


@pytest.mark.parametrize("kind", [Rewinding, Restarting])
def test_a_peek_that_is_undone_puts_the_stream_back(kind):
    loader, plain = make(kind(20)), make(kind(20))
    for epoch in range(3):
        loader.set_epoch(epoch)
        next(iter(loader))
        assert draws(loader) == draws(plain)


def test_a_state_from_before_the_first_batch_and_a_function_that_returns_the_stream():
    stream = Rewinding(30)
    state = (loader := make(lambda: stream)).state_dict()
    assert [order(stopped(loader, 1)[0]) for _ in range(2)] == [[1, 2, 3], [4, 5, 6]]
    assert order(stopped(loaded(loader, state), 1)[0]) == [1, 2, 3]


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_a_failure_in_the_midst_of_reading_loses_nothing(error):
    class Failing(Rewinding):
        def __iter__(self):
            for item in super().__iter__():
                if self.read == 14:
                    raise error
                yield item

    loader, seen = make(Failing(30)), []
    with pytest.raises(error):
        for batch in loader:
            seen += order([batch])
    assert seen + order(loader) == order(make(Rewinding(30)))


def test_what_the_user_changes_in_a_stream_between_passes_stands():
    class Long(Rewinding):
        def state_dict(self):  # whose repr leaves the place out
            return {"middle": np.pad([self.at], 1000)}

        def load_state_dict(self, state):
            self.at = int(state["middle"][1000])

    loader = make(stream := Long(30))
    list(itertools.islice(loader, 2))
    stream.at = 27
    assert order(loader) == [28, 29, 0]


@pytest.mark.parametrize("kind", [Rewinding, Restarting])
def test_the_users_change_outlasts_a_peek(kind):
    class Growing(kind):
        def state_dict(self):
            return super().state_dict() | {"count": self.count}

    loader = make(stream := Growing(8))
    for epoch, stream.count in enumerate([8, 16, 24]):
        loader.set_epoch(epoch)
        next(iter(loader))
        assert sorted(order(loader)) == list(range(stream.count))


def test_two_passes_cannot_share_a_stream_with_a_state():
    loader = make(Rewinding(30))
    with pytest.raises(RuntimeError, match="Another pass"):
        list(zip(loader, loader, strict=True))


def test_of_a_stream_with_a_state_only_one_batch_is_read_again():
    _, state = stopped(make(Rewinding(100)), 30)
    assert len(order(loaded(make(stream := Rewinding(100)), state))) == stream.read - 3 == 10


def test_a_resume_decodes_nothing_that_it_passes():
    class Unread:
        shape, dtype = GRID.shape, GRID.dtype

        def __getitem__(self, index):
            raise AssertionError

    _, state = stopped(make(lambda: numbered(9)), 2)
    items = [(Unread(), n) for n in range(6)] + numbered(9)[6:]
    assert order(loaded(make(lambda: items), state)) == [6, 7, 8]


@pytest.mark.parametrize(
    "item",
    [
        lambda n: (GRID, n),
        lambda n: [GRID, np.array(n)],
        lambda n: {"image": GRID, "caption": f"photo {n}"},
        lambda n: GRID + n,
    ],
)
def test_a_stream_that_comes_in_another_order_is_not_resumed(item):
    def stream():
        return map(item, random.sample(range(100), 100))

    resumed = loaded(make(stream), stopped(make(stream), 4)[1])
    with pytest.raises(ValueError, match="first 12 entries of its stream again"):
        next(iter(resumed))
    resumed.set_epoch(1)
    assert len(list(resumed)) == 34


class RunningOn:
    """Its generator runs on from pass to pass, and it has no state."""

    def __init__(self, count, seed=0):
        self.count, self.rng = count, random.Random(seed)

    def __iter__(self):
        return iter(self.rng.sample(range(self.count), self.count))


ORDERED_BY = {
    "stream": lambda indices, size: make(lambda: ((GRID, n) for n in indices), size),
    "sampler": lambda indices, size: make(numbered(100), size, sampler=indices),
}


@pytest.mark.parametrize("by", ORDERED_BY.values(), ids=ORDERED_BY)
@pytest.mark.parametrize("count", [12, 100])
@pytest.mark.parametrize("epochs", [1, 3])
def test_a_resume_between_epochs_does_not_repeat_the_first_order_unseen(by, count, epochs):
    def state_of(loader):
        for _ in range(epochs - 1):
            list(loader)
        return stopped(loader, None)[1]

    state = state_of(by(RunningOn(count), 3))
    with pytest.raises(ValueError, match=f"epoch {epochs} would repeat an earlier"):
        list(loaded(by(RunningOn(count), 5), state))
    assert sorted(order(loaded(by(RunningOn(count, seed=1), 5), state))) == list(range(count))

    state = state_of(fixed := by(range(count), 3))
    assert draws(loaded(by(range(count), 5), state)) == draws(fixed)


def test_a_peek_before_the_state_is_loaded_hides_no_repeat():
    first, second = (ORDERED_BY["stream"](RunningOn(100), 8) for _ in range(2))
    next(iter(first)), next(iter(second)), list(first)
    with pytest.raises(ValueError, match="would repeat"):
        list(loaded(second, first.state_dict()))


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


def test_a_rest_that_is_too_short_for_a_larger_batch_empties_no_epoch():
    _, state = stopped(make(Rewinding(100), 8, drop_last=True), 11)
    resumed = loaded(make(Rewinding(100), 16, drop_last=True), state)
    assert [len(list(resumed)) for _ in range(3)] == [0, 6, 6]


def test_a_generator_object_serves_the_pass_after_a_resume():
    _, state = stopped(make(iter(numbered(40))), None)
    assert order(loaded(make(iter(numbered(40))), state)) == list(range(40))


def test_a_pickle_and_a_new_transform_lose_nothing_that_was_read_ahead():
    loader, expected = make(Numbers(20)), order(make(Numbers(20)))
    batches = iter(loader)
    first = order([next(batches)])
    assert first + order(pickle.loads(pickle.dumps(loader))) == expected
    loader.transform = None
    rest = list(batches)
    assert first + order(rest) == expected and rest[0][0].shape == (3, *GRID.shape)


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
