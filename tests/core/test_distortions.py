"""Warps by a field of shifts: pixels and targets must agree."""

import numpy as np
import pytest

from augpad import CenterCrop, Compose, ElasticTransform, GridDistortion
from augpad.arrays import _native
from augpad.ops._field import FieldMap

pytestmark = pytest.mark.usefixtures("executor")
STEPS = {
    "elastic": lambda **options: ElasticTransform((90, 60), (5, 6), **options),
    "grid": lambda **options: GridDistortion((3, 5), 0.4, **options),
}
each_step = pytest.mark.parametrize("make", STEPS.values(), ids=STEPS)
HEIGHT, WIDTH = 70, 90


def places(*shape):
    """An image whose pixels hold their own x and y, and z."""
    return np.moveaxis(np.indices(shape, float)[::-1], 0, -1).copy()


@each_step
def test_a_point_goes_to_the_pixel_that_reads_it(make):
    plan = make(padding_mode="edge").sample(places(HEIGHT, WIDTH), key=1)
    read, output = (
        x[15:-15, 15:-15].reshape(-1, 2)[::7]
        for x in (plan.apply(places(HEIGHT, WIDTH)), places(HEIGHT, WIDTH))
    )
    assert abs(read - output).max() > 2
    np.testing.assert_allclose(plan.apply(keypoints=read)["keypoints"], output, atol=1e-4)
    np.testing.assert_allclose(plan.invert(keypoints=output)["keypoints"], read, atol=1e-4)


def test_a_volume_is_distorted_along_its_depth_too():
    grid = places(20, 24, 28)
    plan = GridDistortion((2, 3, 4), 0.3, layout="DHWC").sample(grid, key=0)
    read, output = (x[4:-4, 4:-4, 4:-4].reshape(-1, 3)[::5] for x in (plan.apply(grid), grid))
    assert (abs(read - output).max(0) > 0.5).all()
    np.testing.assert_allclose(plan.apply(keypoints=read)["keypoints"], output, atol=1e-4)


@each_step
def test_a_box_is_the_hull_of_its_mask_which_gains_no_values(make):
    mask = np.full((4 * HEIGHT, 4 * WIDTH), 3, np.uint8)  # four times as fine as the image
    mask[80:200, 100:280] = 9
    step = make(padding_mode="reflect")
    for key in range(4):
        result = step(
            image=np.zeros((HEIGHT, WIDTH)), mask=mask, bboxes=[[25, 20, 70, 50]], key=key
        )
        assert set(np.unique(result["mask"])) == {3, 9}
        ys, xs = np.nonzero(result["mask"] == 9)
        hull = np.divide([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], 4)
        np.testing.assert_allclose(result["bboxes"][0], hull, atol=0.3)


def test_a_field_is_inverted_for_points_and_not_negated(monkeypatch):
    """Output x reads `49.5 + (x - 49.5) / 2`. A spline through nodes on a line is that line."""
    middles = np.arange(25) * 4 + 1.5
    shifts = np.tile((49.5 - middles) / 2, (1, 25)).astype(np.float32)
    monkeypatch.setattr(_native, "kernels", None)
    monkeypatch.setattr(FieldMap, "nodes", lambda *_: [shifts, 0 * shifts])
    result = GridDistortion(25)(image=places(100, 100), keypoints=[[69.5, 50]])
    assert result["image"][50, 89:91, 0].tolist() == pytest.approx([69.25, 69.75])
    assert result["keypoints"][0] == pytest.approx([89.5, 50])


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_a_field_of_zeros_changes_no_byte(dtype, interpolation):
    image = np.random.default_rng(0).uniform(0, 255, (40, 50, 3)).astype(dtype)
    for step in (
        ElasticTransform(0, 5, interpolation),
        GridDistortion(4, 0, interpolation=interpolation),
    ):
        assert step(image).tobytes() == image.tobytes()


def test_no_shift_is_greater_than_the_amount():
    step = GridDistortion(2, 0.2, padding_mode="edge", layout="NHWC")
    shifts = abs(step(np.stack([places(20, 40)] * 200), key=0) - places(20, 40)).max((0, 1, 2))
    assert (shifts <= (4, 2)).all() and (shifts > (3.5, 1.75)).all()


@each_step
@pytest.mark.parametrize("mode", ["constant", "reflect", "wrap"])
def test_a_later_crop_keeps_its_pixels(make, mode):
    image = np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8)
    step, crop = make(padding_mode=mode), CenterCrop((200, 40))
    np.testing.assert_array_equal(Compose([step, crop])(image, key=0), crop(step(image, key=0)))


@each_step
def test_what_a_field_cannot_do_is_refused(make, image):
    with pytest.raises(ValueError, match="cannot undo"):
        make().sample(image).invert(image)
    with pytest.raises(ValueError, match="vectors of flow"):
        make()({"image": image, "flow": np.zeros((32, 32, 2), np.float32)})


@each_step
def test_a_point_that_is_no_number_stays_so(make, image):
    rows = np.array([[np.nan, np.nan, 5, 5], [1, 2, 9, 9]])
    result = make()(image=image, bboxes=rows, keypoints=rows[:, :2])
    for table in result["bboxes"], result["keypoints"]:
        assert np.isnan(table[0, :2]).all() and np.isfinite(table[1]).all()


def test_a_point_finds_its_pixel_where_the_field_folds(executor):
    points = np.random.default_rng(0).uniform(0, 199, (2000, 2))
    plan = ElasticTransform(250, 5).sample(np.zeros((200, 200)), key=1)
    assert abs(plan.invert(**plan.apply(keypoints=points))["keypoints"] - points).max() < 0.1
