"""Each row of the manual's table of albumentations' steps, run in both libraries."""

import inspect
from pathlib import Path

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image

import augpad

A = pytest.importorskip("albumentations", "2.0.8")

PAGE = (Path(__file__).parents[2] / "docs" / "migrating.md").read_text("utf-8")
TABLE = PAGE.partition("### Thirty steps")[2].partition("\n#")[0].splitlines()
ROWS = [[x.strip("` ") for x in line.split("|")[1:4]] for line in TABLE if line.startswith("| `")]
PHOTO = np.array(Image.open(get_sample_data("grace_hopper.jpg", False)).resize((160, 200)))
# Its values are its places, so that they show how far a pixel has moved.
RAMP = np.dstack([*np.indices(PHOTO.shape[:2]) + 20, np.full(PHOTO.shape[:2], 99)]).astype("u1")
DRAWS = 500


def always(code, library):
    name, _, arguments = code.partition("(")
    cls = getattr(library, name)
    chance = {"p": 1} if "p" in inspect.signature(cls).parameters else {}
    step = eval(f"make({arguments}", {"make": lambda *a, **named: cls(*a, **named, **chance)})
    return library.Compose([step], seed=0)


def measures(step, image):
    """For each draw: the height, the mean, the contrast, the fine detail and the change."""
    rows = []
    for _ in range(DRAWS):
        result = step(image=image)["image"].astype(np.float32)
        change = abs(result - image).mean() if result.shape == image.shape else 0
        detail = abs(np.diff(result, axis=0)).mean() + abs(np.diff(result, axis=1)).mean()
        rows.append([len(result), result.mean(), result.std(), detail, change])
    return np.array(rows)


def assert_alike(theirs, ours, match):
    if match == "Pixels":
        expected, got = theirs(image=PHOTO)["image"], ours(image=PHOTO)["image"]
        np.testing.assert_allclose(got, expected, atol=1 if got.dtype == np.uint8 else 1e-5)
        assert got.dtype == expected.dtype
    elif match == "Strength":
        expected, got = (measures(step, PHOTO)[:, -1].mean() for step in (theirs, ours))
        assert 0.75 < got / expected < 1.33
    else:
        for image in PHOTO, RAMP:
            expected, got = measures(theirs, image), measures(ours, image)
            error = np.sqrt((expected.var(0) + got.var(0)) / DRAWS)
            # albumentations truncates where augpad rounds, which is worth half a level.
            np.testing.assert_array_less(abs(got.mean(0) - expected.mean(0)), 4 * error + 0.7)
            spread = expected.std(0)
            np.testing.assert_array_less(abs(got.std(0) - spread), 0.3 * spread + 0.2)


@pytest.mark.filterwarnings("ignore:ShiftScaleRotate is a special case")
@pytest.mark.parametrize(("theirs", "ours", "match"), ROWS, ids=[row[0] for row in ROWS])
def test_a_row(theirs, ours, match):
    assert len(ROWS) == 30
    assert_alike(always(theirs, A), always(ours, augpad), match)


@pytest.mark.parametrize(
    ("theirs", "ours", "match"),
    [
        ("RandomBrightnessContrast(0.3, 0.1)", "RandomIntensity((0.7, 1.3), 0.1)", "Draws"),
        ("Rotate(30)", "RandomRotation(20, 'bilinear')", "Draws"),
        ("ElasticTransform(200, 8)", "ElasticTransform(300, 8)", "Strength"),
        ("Resize(96, 128)", "Resize((96, 128))", "Pixels"),
    ],
)
def test_a_wrong_conversion_is_noticed(theirs, ours, match):
    with pytest.raises(AssertionError):
        assert_alike(always(theirs, A), always(ours, augpad), match)
