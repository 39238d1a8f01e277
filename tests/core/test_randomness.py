import collections
import copy
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import oracle
import pytest
from oracle import assert_same

from augpad import Compose, PadCrop, RandomHorizontalFlip, RandomVerticalFlip
from augpad.expr._code import Draw, compile_code
from augpad.expr._draws import Drawer, drawn, halves, threefry

pytestmark = pytest.mark.usefixtures("executor")
GRID = np.arange(81).reshape(9, 9)


def places(transform, calls=20):
    return [int(transform(GRID)[4, 4]) for _ in range(calls)]


@pytest.mark.parametrize(
    ("key", "counter", "expected"),
    [  # Random123's known answers for Threefry-2x32 with 20 rounds, each with its second word first
        (0, 0, 0x99BA4EFE_6B200159),
        (2**64 - 1, 2**64 - 1, 0xBB002BE7_1CB996FC),
        (0x03707344_13198A2E, 0x85A308D3_243F6A88, 0x483DF7A0_C4923A9C),
    ],
)
def test_the_generator_gives_its_published_vectors(key, counter, expected):
    assert oracle.threefry(key, counter) == expected
    assert threefry(halves(key), halves(counter)) == halves(expected)
    code = compile_code([drawn(Draw(0, 0, *halves(counter)), 2**31)], (), draws=True)
    top_bits = Drawer(code).draw((), [key], (), False, 1)
    assert top_bits.item() == expected >> 33


def test_keyed_draws_are_pinned():
    transform = Compose([PadCrop(4), RandomHorizontalFlip()], seed=7)
    corners = [transform(GRID, key=(3, index))[4, 3:5].tolist() for index in range(6)]
    assert corners == [[34, 35], [72, 73], [76, 75], [73, 72], [0, 18], [12, 13]]


@pytest.mark.parametrize("seed", range(20))
def test_draws_follow_their_definition_for_any_64_bit_key(seed):
    rng = random.Random(seed)
    word, part, padding = rng.getrandbits(64), -rng.getrandbits(63), rng.getrandbits(30)
    offsets = [oracle.draw(word, (part,), "PadCrop", 0, a, 2 * padding + 1) - padding for a in "HW"]
    plan = PadCrop(padding, seed=word).sample(GRID, key=part)
    assert repr(plan) == "Plan(9x9 -> 9x9: H offset {}, W offset {})".format(*offsets)


def test_all_81_places_come_up_equally_often():
    batch = np.broadcast_to(GRID, (81_000, 9, 9))
    counts = np.bincount(PadCrop(4, layout="NHW", seed=0)(batch)[:, 4, 4])
    assert len(counts) == 81
    assert ((counts - 1000) ** 2 / 1000).sum() < 137  # chi-squared, 80 degrees, p = 0.0001


def test_steps_with_one_seed_are_independent():
    across, down = RandomHorizontalFlip(seed=0), RandomVerticalFlip(seed=0)
    for transform in Compose([across, down]), lambda x: down(across(x)):
        counts = collections.Counter(int(transform(GRID)[0, 0]) for _ in range(400))
        assert len(counts) == 4 and min(counts.values()) > 60


@pytest.mark.parametrize("seed", [lambda: 1, lambda: np.uint8(1), lambda: np.random.default_rng(1)])
def test_a_seed_repeats_a_stream_and_a_copy_goes_on_with_it(seed):
    transform = PadCrop(4, seed=seed())
    first = places(transform)
    assert first == places(PadCrop(4, seed=seed())) != places(PadCrop(4, seed=2))
    assert places(copy.deepcopy(transform)) == places(transform) != first


def test_a_key_leaves_the_stream_alone():
    transform = PadCrop(4, seed=1)
    transform(GRID, key=0)
    assert places(transform) == places(PadCrop(4, seed=1))


def test_threads_share_a_stream_without_losing_or_repeating_a_draw():
    transform = PadCrop(4, seed=1)
    with ThreadPoolExecutor(4) as pool:
        drawn = [p for part in pool.map(places, [transform] * 4, [200] * 4) for p in part]
    assert sorted(drawn) == sorted(places(PadCrop(4, seed=1), 800))


def test_alternating_flips():
    transform = RandomHorizontalFlip(alternate=True, layout="NHW")
    batch, indices = np.broadcast_to(GRID, (200, 9, 9)), np.arange(200)
    flips = [transform(batch, key=(epoch, indices))[:, 0, 0] == 8 for epoch in range(3)]
    assert 70 < flips[0].sum() < 130
    assert_same(flips[1], ~flips[0])
    assert_same(flips[2], flips[0])
    for key in None, 1:
        with pytest.raises(ValueError, match="epoch, index"):
            transform(batch, key=key)


@pytest.mark.parametrize("key", [1.5, "a", (), 2**64, np.arange(3), [0.5] * 12, True])
def test_bad_keys(key, batch):
    with pytest.raises((TypeError, ValueError), match="key"):
        PadCrop(4)(batch, key=key)


def test_without_torch_numpy_seeds_the_draws(python):
    code = """
        import sys
        import numpy as np, augpad

        def run(seed):
            np.random.seed(seed)
            return [augpad.PadCrop(4)(np.arange(81).reshape(9, 9))[4, 4] for _ in range(9)]

        print(run(0) == run(0) != run(1), {"torch", "PIL", "cv2", "torchvision"} & set(sys.modules))
    """
    assert python(code=code) == "True set()\n"
