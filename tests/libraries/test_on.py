"""`on`: a value step changes only the images that it names."""

import inspect
import pickle

import numpy as np
import pytest
from catalogue import CLASSES, EXAMPLES, build, facts, moves
from scipy import stats

import augpad
from augpad import Compose, Grayscale, Loader, Normalize, RandomInvert

pytestmark = pytest.mark.usefixtures("executor")
LEFT, RIGHT = np.random.default_rng(0).integers(30, 220, (2, 24, 32, 3), np.uint8)
TAKE_ON = [name for name, cls in CLASSES.items() if "on" in inspect.signature(cls).parameters]


def changed(result):
    return [not any(np.array_equal(x, given) for given in (LEFT, RIGHT)) for x in result]


def test_every_step_that_only_changes_values_takes_it():
    stages = {name: facts(build(f"{name}-plain")) for name in CLASSES if hasattr(augpad, name)}
    still = {
        name for name, own in stages.items() if own.only and not (moves(own) or own.changes_rows)
    }
    assert still - {"ToTensor", "ConvertBoxes"} == set(TAKE_ON) - {"timm.Erasing"}


@pytest.mark.parametrize("name", TAKE_ON)
def test_only_the_named_image_changes(name):
    cls, arguments = EXAMPLES.get(f"{name}-options") or EXAMPLES[f"{name}-plain"]
    expected = cls(**arguments)(RIGHT, key=2)
    by_name, by_position = cls(**arguments, on="right"), cls(**arguments, on=1)
    for _ in range(2):  # the first call runs in Python
        for left, right in (
            by_name(image=LEFT, right=RIGHT, key=2).values(),
            by_position(LEFT, RIGHT, key=2),
        ):
            np.testing.assert_array_equal(left, LEFT)
            np.testing.assert_array_equal(right, expected)


def test_a_name_holds_at_any_depth_and_a_position_in_any_form():
    nested = RandomInvert(1, on=["b", "c"])({"a": LEFT, "b": {"image": RIGHT}, "c": [LEFT, RIGHT]})
    assert changed([nested["a"], nested["b"]["image"], *nested["c"]]) == [False, True, True, True]
    second = RandomInvert(1, on=1)
    assert changed(second((LEFT, RIGHT))) == changed(second([LEFT, RIGHT])) == [False, True]
    batched = RandomInvert(1, on=1, layout="NHWC")
    assert list(map(changed, batched([(LEFT, RIGHT)] * 3))) == [[False, True]] * 3
    assert list(map(changed, batched([LEFT] * 2, [RIGHT] * 2))) == [[False, False], [True, True]]


def test_it_holds_in_loaders_choices_views_and_plans():
    second, named = RandomInvert(1, on=1), RandomInvert(1, on="b")
    for data in [LEFT[None], RIGHT[None]], [[(LEFT, RIGHT)]]:
        (batch,) = Loader(*data, batch_size=1, transform=second, shuffle=False)
        assert changed([column[0] for column in batch]) == [False, True]
    (batch,) = Loader([{"a": LEFT, "b": RIGHT}], batch_size=1, transform=named, shuffle=False)
    assert changed([batch["a"][0], batch["b"][0]]) == [False, True]
    for steps in [second], [second, augpad.Lambda(np.copy)]:
        assert changed(augpad.RandomApply(steps, p=1)(LEFT, RIGHT)) == [False, True]
    for step in augpad.Views([second] * 2), Compose([augpad.Views([Compose([])] * 2), second]):
        assert list(map(changed, step(LEFT, RIGHT))) == [[False, False], [True, True]]
    plan = pickle.loads(pickle.dumps(second.sample(LEFT, RIGHT)))
    assert changed(plan.apply(LEFT, RIGHT)) == [False, True]


def test_each_image_keeps_its_own_range_and_channels():
    steps = [Normalize(0.5, 0.25, on=0), RandomInvert(1, on=1)]
    assert np.array_equal(Compose(steps)(LEFT, RIGHT)[1], 255 - RIGHT)
    with pytest.raises(ValueError, match="before the Normalize"):
        Compose([Normalize(0.5, 0.25, on=1), RandomInvert(1, on=1)])(LEFT, RIGHT)
    for grey, other in (0, 1), (1, 0):
        step = Compose([Grayscale(on=grey), augpad.RandomIntensity(per_channel=True, on=0)])
        for result in step(LEFT, RIGHT), step.sample(LEFT, RIGHT).apply(LEFT, RIGHT):
            assert (result[grey].shape[2], result[other].shape[2]) == (1, 3)


@pytest.mark.parametrize("first", [LEFT, LEFT[..., 0]], ids=["rgb", "grey"])
def test_each_channel_of_any_image_has_its_own_uniform_draw(first, executor):
    step = augpad.RandomIntensity((1, 2), per_channel=True, on="bands", inputs={"bands": "image"})
    call = {"image": first, "bands": np.ones((*LEFT.shape[:2], 7))}
    scales = np.array([step(**call, key=key)["bands"][0, 0] for key in range(400)])
    assert min(stats.kstest(each - 1, "uniform").pvalue for each in scales.T) > 1e-4
    assert abs(np.corrcoef(scales.T) - np.eye(7)).max() < 0.2


def test_an_image_that_is_not_there_is_an_error():
    never = augpad.RandomApply([augpad.Lambda(np.copy), RandomInvert(on="rigth")], p=0)
    for step in RandomInvert(on="rigth"), RandomInvert(on="mask"), RandomInvert(on=2), never:
        with pytest.raises(ValueError, match=r"only the images \['image', 'right'\]"):
            step(image=LEFT, right=RIGHT, mask=LEFT[..., 0])
    for wrong in -1, [], True, 1.5:
        with pytest.raises((TypeError, ValueError), match="position"):
            RandomInvert(on=wrong)
