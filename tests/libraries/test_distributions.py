"""Steps with torchvision's names draw as torchvision's do. Each test is seeded."""

import collections
import json
import re

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats
from torchvision import tv_tensors
from torchvision.transforms import v2

import augpad


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_alike(ours, theirs):
    """Each column is one number of a draw."""
    for column, pair in enumerate(zip(np.transpose(ours), np.transpose(theirs), strict=True)):
        assert stats.ks_2samp(*pair, method="asymp").pvalue > 1e-3, f"column {column}"


def compare(name, arguments, inputs, measure, count):
    ours, theirs = getattr(augpad, name)(**arguments), getattr(v2, name)(**arguments)
    assert_alike(
        [measure(ours(*inputs, key=key)) for key in range(count)],
        [measure(theirs(*inputs)) for _ in range(count)],
    )


@pytest.fixture(scope="module")
def cat(request):
    photo = Image.open(request.config.rootpath / "docs/images/cat.jpg").resize((36, 27))
    return v2.functional.pil_to_tensor(photo)


def boxes(*rows):
    return tv_tensors.BoundingBoxes(rows, format="XYXY", canvas_size=(150, 200))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("RandomZoomOut", {}),
        ("RandomZoomOut", {"side_range": (1.2, 1.5), "p": 0.9}),
        ("RandomShortestSize", {"min_size": [30, 60, 90, 120], "max_size": 140}),
        ("RandomIoUCrop", {}),
        (
            "RandomIoUCrop",
            {"min_scale": 0.2, "max_aspect_ratio": 1.1, "sampler_options": [0.2, 0.6], "trials": 5},
        ),
    ],
)
def test_sizes_and_boxes(name, arguments):
    inputs = (
        torch.zeros(1, 150, 200, dtype=torch.uint8),
        boxes([20.0, 30, 110, 140], [140, 10, 190, 60]),
    )
    compare(
        name, arguments, inputs, lambda x: [*x[0].shape[1:], *x[1].ravel().numpy().round(2)], 600
    )


def colours(image):
    pixels = image.numpy().astype(float)
    return [
        *pixels.mean((1, 2)),
        pixels.std(),
        pixels.std(0).mean(),
        *pixels[1, ::13, ::17].ravel(),
    ]


@pytest.mark.parametrize("name", ["RandomPhotometricDistort", "RandomChannelPermutation"])
def test_colours(name, cat):
    compare(name, {}, [cat], colours, 800)


@pytest.mark.parametrize(
    "arguments",
    [{}, {"severity": 10, "mixture_width": 2, "chain_depth": 1, "alpha": 0.3, "all_ops": False}],
)
def test_augmix(cat, arguments):
    """On floats, as torchvision truncates the blend of bytes."""
    image = cat / 255
    compare(
        "AugMix",
        arguments,
        [image],
        lambda x: np.round([*colours(x), abs(x - image).mean()], 3),
        500,
    )


@pytest.mark.parametrize("alpha", [0.05, 1, 7])
def test_the_weights_of_augmix(alpha, cat, monkeypatch):
    step = augpad.AugMix(chain_depth=1, alpha=alpha)
    monkeypatch.setattr(np, "array2string", lambda row, **_: str(row.tolist()))  # all of a batch's
    shown = repr(step.sample(cat.expand(500, -1, -1, -1), key=0))
    weights = np.transpose([json.loads(row) for row in re.findall(r"weight (\[.*?\])", shown)])
    rng = np.random.default_rng(0)
    kept = rng.beta(alpha, alpha, (500, 1))
    assert_alike(weights, np.hstack([kept, (1 - kept) * rng.dirichlet([alpha] * 3, 500)]).round(4))


def test_augmix_blends_what_torchvision_s_operations_give(cat):
    step, seen = augpad.AugMix(10, 1, 1), collections.Counter()
    magnitudes = {
        name.lower(): (name, own) for name, (own, _) in v2.AugMix._AUGMENTATION_SPACE.items()
    }
    for key in range(120):
        kept, operation, _ = repr(step.sample(cat, key=key)).partition(": ")[2].split(", ")
        short, _, level = (
            operation.replace("saturation", "color").replace("_", "").rstrip(")").partition("(")
        )
        (name, table), level, kept = magnitudes[short], int(level or 0), float(kept.split()[1])
        amount = (
            0.0
            if table(10, 27, 36) is None
            else float(table(10, 27, 36)[abs(level)]) * (-1 if level < 0 else 1)
        )
        changed = v2.AugMix()._apply_image_or_video_transform(
            cat, name, amount, v2.InterpolationMode.BILINEAR, {"others": None}
        )
        assert abs(step(cat, key=key) - (kept * cat + (1 - kept) * changed)).max() <= 1.6, operation
        seen[name] += 1
    assert len(seen) == 13


def test_augmix_refuses_targets(cat):
    for target in {"mask": cat[0]}, {"bboxes": [[1, 2, 8, 9]]}:
        with pytest.raises(TypeError, match="moved in another way"):
            augpad.AugMix()(image=cat, **target)


@pytest.mark.skipif(not hasattr(v2, "GaussianNoise"), reason="needs a later torchvision")
def test_noise():
    compare(
        "GaussianNoise", {"mean": 0.1, "sigma": 0.3}, [torch.full((2, 2, 2), 0.5)], np.ravel, 1000
    )


@pytest.mark.filterwarnings("ignore:The image decoding")
def test_jpeg(cat):
    compare("JPEG", {"quality": (5, 12)}, [cat], colours, 300)


@pytest.mark.skipif(not hasattr(v2.Transform, "make_params"), reason="needs a later torchvision")
@pytest.mark.parametrize(("alpha", "sigma"), [(50.0, 5.0), ((20.0, 40.0), 3.0), (6.0, 1.0)])
def test_an_elastic_field_is_as_strong_and_as_smooth(alpha, sigma):
    """The shifts at an edge, where torchvision's are greater, and inside; and their differences."""
    lag, count = round(sigma), 400
    points = np.array([[0, 30], [40, 30], [40 + lag, 30], [40, 30 + 2 * lag]])
    plan = augpad.ElasticTransform(alpha, sigma, layout="NHW").sample(
        np.zeros((count, 60, 80)), key=0
    )
    ours = plan.invert(keypoints=np.stack([points * 1.0] * count))["keypoints"] - points
    theirs = v2.ElasticTransform(alpha, sigma)
    fields = (theirs.make_params([torch.zeros(1, 60, 80)])["displacement"][0] for _ in range(count))
    theirs = np.stack([field.numpy()[points[:, 1], points[:, 0]] * (40, 30) for field in fields])
    ours, theirs = (
        np.hstack([x[:, 0], x[:, 1], x[:, 2] - x[:, 1], x[:, 3] - x[:, 1]]) for x in (ours, theirs)
    )
    assert_alike(ours, theirs)
    np.testing.assert_allclose(ours.std(0), theirs.std(0), rtol=0.2)
