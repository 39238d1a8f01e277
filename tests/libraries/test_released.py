"""Results and pickles of the released commit 3eb40fa. The fixtures are never regenerated."""

import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from versions import needs_todays_torchvision

TESTS = Path(__file__).parents[1]
RECORD = TESTS / "fixtures" / "released.xz"
STORED = pickle.loads((TESTS / "fixtures" / "format1_objects.pickle").read_bytes())
GRID = np.arange(63).reshape(7, 9)


@needs_todays_torchvision
def test_the_objects_of_random_cases_open():
    """But for those that hold a function of the program that made them."""
    records = pickle.loads(lzma.decompress(RECORD.read_bytes()))
    stored = [data for _, own in records for data in own.values() if b"compare." not in data]
    kinds = {type(pickle.loads(data)).__name__ for data in stored}
    assert len(stored) > 400 and kinds >= {
        "Plan",
        "Compose",
        "Loader",
        "AugmentedDataset",
        "Augment",
    }


@pytest.mark.parametrize("name", ["loader", "resumed loader"])
def test_a_loader_goes_on(name):
    data, expected = STORED[name]
    assert [[x.tolist(), y.tolist()] for x, y in pickle.loads(data)] == expected


@pytest.mark.parametrize("name", ["data set", "data set before set_epoch"])
def test_a_data_set_goes_on(name):
    data, expected = STORED[name]
    dataset = pickle.loads(data)
    assert [[x.tolist(), y] for x, y in map(dataset.__getitem__, range(5))] == expected


def test_modules_go_on():
    data, expected = STORED["modules"]
    assert pickle.loads(data)(torch.from_numpy(GRID)).tolist() == expected


@pytest.mark.parametrize(
    ("name", "images"),
    [
        ("plan of several segments", GRID),
        ("plan of a batch", np.stack([GRID + 100 * i for i in range(5)])),
        ("plan of a list", [GRID, GRID[:5], GRID.T]),
    ],
)
def test_a_plan_keeps_its_draws(name, images):
    data, (text, applied, undone) = STORED[name]
    plan = pickle.loads(data)
    assert repr(plan) == text
    assert [y.tolist() for y in plan.apply(images)] == applied
    assert [y.tolist() for y in plan.invert(plan.apply(images))] == undone
