"""A seeded transform has draws of its own in each other process, and a run still repeats."""

import multiprocessing
import os
import pickle

import numpy as np
import pytest

from augpad import Compose, Lambda, PadCrop, Transform

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
METHODS = multiprocessing.get_all_start_methods()
POOL = """
    import multiprocessing, sys
    import numpy as np, augpad

    GRID = np.arange(10_000).reshape(100, 100)
    made_on_import = augpad.RandomCrop(2, seed=0)

    def draw(transform, **key):
        return int(transform(GRID, **key)[0, 0])

    def use_the_global(barrier, results):
        barrier.wait()
        results.put(tuple(draw(made_on_import) for _ in range(4)))

    def use_a_key(number):
        return draw(made_on_import, key=number)

    def make_its_own(seed):
        return draw(augpad.RandomCrop(2, seed=seed))

    if __name__ == "__main__":
        context = multiprocessing.get_context(sys.argv[1])
        with context.Pool(2) as pool:
            print(pool.map(draw, [augpad.RandomCrop(2, seed=0)] * 16, chunksize=2))
            for function in use_a_key, make_its_own:
                assert pool.map(function, range(8)) == list(map(function, range(8)))
        arguments = context.Barrier(4), context.SimpleQueue()
        children = [context.Process(target=use_the_global, args=arguments) for _ in range(4)]
        for child in children:
            child.start()
        print(sorted(number for _ in children for number in arguments[1].get()))
        print(draw(made_on_import) == make_its_own(0))
"""


@pytest.mark.parametrize("method", METHODS)
def test_each_child_has_its_own_draws_and_each_run_the_same(method, python):
    output = python(method, code=POOL)
    sent, inherited, parent_is_undisturbed = map(eval, output.splitlines())
    assert len(set(sent)) == len(set(inherited)) == 16 and parent_is_undisturbed
    assert python(method, code=POOL) == output


class Shift(Transform):
    def make_params(self, size, rng):
        return rng.integers(10**9)

    def transform(self, value, role, params):
        return value + params


def add_noise(image, rng):
    return image + rng.integers(10**9)


@pytest.mark.skipif("fork" not in METHODS, reason="needs fork")
@pytest.mark.parametrize(
    "transform",
    [
        PadCrop(20, seed=np.random.default_rng(0)),
        Compose([Compose([PadCrop(20)], seed=0)]),
        Lambda(add_noise, seed=0),
        Shift(seed=0),
    ],
)
def test_every_kind_of_seeded_step_branches_in_every_pool(transform):
    images, seen = [np.arange(99 * 99).reshape(99, 99)] * 4, set()
    for _ in range(2):
        with multiprocessing.get_context("fork").Pool(2) as pool:
            seen |= {image.tobytes() for image in pool.map(transform, images, chunksize=1)}
    assert len(seen) == 8


@pytest.mark.skipif("fork" not in METHODS, reason="needs fork")
def test_a_plain_pickle_goes_on_as_its_original_in_any_process():
    def draw(transform):
        return transform(np.zeros((1, 1))).item()

    transform = Shift(seed=0)
    stored = pickle.dumps(transform)
    assert pickle.dumps(transform) == stored
    expected = draw(pickle.loads(stored))
    if os.fork() == 0:
        is_right = draw(pickle.loads(stored)) == expected
        copy_of_branch = pickle.loads(pickle.dumps(transform))
        os._exit(not (is_right and draw(copy_of_branch) == draw(transform) != expected))
    assert os.wait()[1] == 0 and draw(transform) == expected
