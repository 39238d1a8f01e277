"""A `Loader` over a stream goes on rightly after a resume, a peek or a loop that is left early."""

import itertools
import pickle
import random

import numpy as np
import pytest
from loader_cases import GRID, draws, loaded, numbered, order, stopped
from stream_cases import Numbers, Restarting, Rewinding, RunningOn, Sized, make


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
