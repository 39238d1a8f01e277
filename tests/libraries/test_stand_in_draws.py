"""A seed gives the same draws whether augpad or torchvision does a stand-in's work."""

import numpy as np
import pytest
import stand_in_cases as cases
import torch
from torchvision.transforms import InterpolationMode
from versions import needs_todays_torchvision

from augpad import transforms as v1
from augpad.transforms import v2

pytestmark = [needs_todays_torchvision, pytest.mark.filterwarnings("ignore:The transform `ToT")]

IMAGES = cases.images(40, 48)
PICTURE, BYTES, FLOATS = IMAGES["RGB"], IMAGES["uint8"], IMAGES["float32"]
both_versions = pytest.mark.parametrize("T", [v1, v2], ids=["v1", "v2"])


GEOMETRY = {
    "RandomCrop": lambda T: T.RandomCrop((50, 30), (1, 2, 3, 4), pad_if_needed=True),
    "RandomResizedCrop": lambda T: T.RandomResizedCrop(24),
    "flips": lambda T: T.Compose([T.RandomHorizontalFlip(), T.RandomVerticalFlip()]),
    "RandomRotation": lambda T: T.RandomRotation(60, InterpolationMode.BILINEAR, True),
    "RandomAffine": lambda T: T.RandomAffine(
        30, (0.2, 0.2), (0.7, 1.2), (0, 9, 0, 9), InterpolationMode.BILINEAR
    ),
    "RandomPerspective": lambda T: T.RandomPerspective(),
    "sizes": lambda T: T.Compose(
        [
            T.RandomZoomOut(),
            T.ScaleJitter((40, 60)),
            T.RandomResize(20, 40),
            T.RandomShortestSize([20, 30]),
        ]
    ),
    "choices": lambda T: T.Compose(
        [
            T.RandomChoice(
                [T.RandomCrop(30), T.RandomApply([T.RandomVerticalFlip()]), T.RandomCrop(20)]
            ),
            T.RandomErasing(0),
            T.RandomCrop(12),
        ]
    ),
}


@both_versions
@pytest.mark.parametrize("name", GEOMETRY)
def test_a_seed_gives_one_geometry_whether_or_not_torchvision_does_the_work(T, name):
    step, with_gradient = GEOMETRY[name](T), FLOATS.clone().requires_grad_()
    for seed in range(12):
        results = []
        for image in FLOATS, with_gradient:
            torch.manual_seed(seed)
            results.append((step(image).detach(), torch.rand(1)))
        torch.testing.assert_close(*results, atol=2e-3, rtol=0)
    assert step(with_gradient).requires_grad


@both_versions
def test_a_seed_gives_a_map_of_int64_the_field_and_the_box_of_its_image(T):
    classes = torch.randint(1, 20, (1, 40, 48), dtype=torch.uint8)
    elastic = T.ElasticTransform(interpolation=InterpolationMode.NEAREST)
    for seed, step in enumerate([elastic, *[T.RandomErasing()] * 8]):
        results = []
        for image in classes, classes.long():
            torch.manual_seed(seed)
            results.append(T.Compose([step, T.RandomCrop(30)])(image).long())
        assert (results[0] != results[1]).float().mean() < 0.01


@pytest.mark.parametrize(
    ("step", "image"),
    [
        (v2.RandomResizedCrop(8), IMAGES["RGBA"]),
        (v1.RandomChoice([v1.RandomCrop(9), v1.ColorJitter(0.5, 0.5)]), FLOATS.half()),
        (v2.Compose([v2.RandomCrop(9), v2.ToDtype(torch.half), v2.RandomErasing(1)]), FLOATS),
    ],
)
def test_the_global_generator_is_never_set_back(step, image, monkeypatch):
    """Other threads would then get a draw twice."""
    torch.manual_seed(5)
    monkeypatch.setattr(torch, "set_rng_state", None)
    results = {np.array(step(image)).tobytes() for _ in range(9)}
    assert len(results) > 5 and torch.initial_seed() == 5


def test_make_params_tells_what_a_call_draws():
    step = v2.RandomResizedCrop(16)
    torch.manual_seed(0)
    params = step.make_params([FLOATS])
    torch.manual_seed(0)
    torch.testing.assert_close(step(FLOATS), step.transform(FLOATS, params))
