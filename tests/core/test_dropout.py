"""Holes, dropped channels and shuffled ones."""

import collections

import numpy as np
import pytest

from augpad import ChannelDropout, CoarseDropout, RandomChannelPermutation

pytestmark = pytest.mark.usefixtures("executor")


def test_a_hole_is_a_box_of_the_drawn_size_at_any_place():
    step, seen = (
        CoarseDropout(1, (0.2, 0.5), fill=(1, 2, 3), layout="NHWC"),
        np.zeros((10, 20), bool),
    )
    sides = set()
    for result in step(np.zeros((400, 10, 20, 3), np.uint8), key=0):
        hole = result[..., 0] == 1
        height, width = hole.any(1).sum(), hole.any(0).sum()
        assert hole.sum() == height * width and (result == hole[..., None] * (1, 2, 3)).all()
        sides.add((height, width))
        seen |= hole
    assert seen.all()
    assert {h for h, _ in sides} == {2, 3, 4, 5} and {w for _, w in sides} == set(range(4, 11))


def test_the_count_of_holes_has_both_ends():
    results = CoarseDropout((0, 3), 0, fill=1, layout="NHW")(
        np.zeros((200, 60, 60), np.int16), key=0
    )
    assert set(results.sum((1, 2)).tolist()) == {0, 1, 2, 3}


def test_a_hole_in_a_volume_has_a_depth():
    result = CoarseDropout(1, 0.5, fill=np.nan, layout="CDHW")(np.zeros((2, 8, 6, 4), np.float32))
    assert np.isnan(result).sum((1, 2, 3)).tolist() == [4 * 3 * 2] * 2


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
@pytest.mark.parametrize(
    ("dtype", "channels"), [("u1", 3), ("u1", 13), ("u2", 5), ("u2", 13), ("f4", 3), ("f8", 2)]
)
def test_channels_are_dropped_and_shuffled_whole(dtype, channels, layout):
    planes = np.random.default_rng(0).integers(20, 200, (channels, 5, 37)).astype(dtype)
    image, axis = (planes, 0) if layout == "CHW" else (np.moveaxis(planes, 0, 2).copy(), 2)
    for key in range(5):
        shuffled = np.moveaxis(RandomChannelPermutation(layout=layout)(image, key=key), axis, 0)
        assert sorted(map(bytes, shuffled.copy())) == sorted(map(bytes, planes))
        step = ChannelDropout(channels // 2, fill=tuple(range(channels)), layout=layout)
        dropped = np.moveaxis(step(image, key=key), axis, 0)
        is_gone = [(plane == number).all() for number, plane in enumerate(dropped)]
        assert sum(is_gone) == channels // 2
        np.testing.assert_array_equal(dropped[~np.array(is_gone)], planes[~np.array(is_gone)])


def test_all_orders_and_all_channels_are_equally_likely():
    pixels = np.tile(np.arange(1, 5, dtype=np.uint8), (4800, 1, 1, 1))
    for step, outcomes in (RandomChannelPermutation, 24), (ChannelDropout, 4):
        counts = collections.Counter(map(bytes, step(layout="NHWC")(pixels, key=0)))
        expected = len(pixels) / outcomes
        assert len(counts) == outcomes
        assert max(abs(count - expected) for count in counts.values()) < 4 * expected**0.5


def test_a_channel_must_be_left(image):
    for count, given in (3, image), ((1, 3), image), (1, image[..., 0]):
        with pytest.raises(ValueError, match="nothing would be left"):
            ChannelDropout(count)(given)
