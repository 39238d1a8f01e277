"""The steps that turn and crop volumes, and points in three dimensions."""

import json
import pickle

import numpy as np
import pytest

import augpad
from augpad import (
    CenterCrop,
    Compose,
    Loader,
    RandomAffine,
    RandomAffine3D,
    RandomApply,
    RandomFlip,
    RandomResizedCrop,
    RandomRotate90,
    Resize,
)

pytestmark = pytest.mark.usefixtures("executor")
SHAPE = 20, 24, 36
VOLUME = np.random.default_rng(0).uniform(1, 200, SHAPE).astype(np.float32)
MOVES = {
    "affine": RandomAffine3D(40, (0.8, 1.3), 0.05, spacing=(1.5, 1, 0.8)),
    "grid": augpad.GridDistortion(2, 0.15),
    "cube": RandomRotate90(axes="DHW"),
    "resized crop": RandomResizedCrop((24, 30, 30), (0.7, 1), (1.3, 1.6)),
    "pad and flip": Compose([augpad.PadCrop(2), RandomFlip("DHW")]),
}


@pytest.mark.parametrize("name", MOVES)
def test_a_point_lands_where_its_blob_does(name):
    step, point = Compose([MOVES[name]], layout="DHW"), np.array([19.3, 10.6, 9.2])
    blob = np.exp(-((np.indices(SHAPE).T - point[::-1]).T ** 2).sum(0) / 6)
    mask = (blob > 0.3) * 4 + 3
    for key in range(4):
        plan = step.sample(blob, key=key)
        result = plan.apply(image=blob, mask=mask, keypoints=[[*point, "nodule"]])
        weights, ((*moved, label),) = result["image"], result["keypoints"]
        centre = [np.average(axis, weights=weights) for axis in np.indices(weights.shape)[::-1]]
        assert moved == pytest.approx(centre, abs=0.05) and label == "nodule"
        assert set(np.unique(result["mask"])) <= {0, 3, 7}
        assert result["mask"][tuple(np.round(moved[::-1]).astype(int))] == 7
        np.testing.assert_allclose(plan.invert(keypoints=np.array([moved]))["keypoints"], [point])
        if name != "grid":
            np.testing.assert_allclose(plan.matrix @ (*point, 1), (*moved, 1))
            np.testing.assert_allclose(plan.invert(weights), blob, atol=0.22)


def test_a_turn_keeps_lengths_whatever_the_spacing():
    dot = np.zeros((9, 9, 17), np.uint8)
    dot[6, 4, 8] = 1
    turn = {"degrees": (0, (90, 90), 0), "layout": "DHW"}
    for spacing, named in ((2, 1, 1), {}), ("zooms", {"zooms": np.float32([5, 2.5, 2.5])}):
        result = RandomAffine3D(**turn, spacing=spacing)(image=dot.astype(float), **named)["image"]
        assert np.unravel_index(result.argmax(), dot.shape) == (4, 4, 12)


def test_a_turn_about_d_is_that_of_each_slice():
    flat = RandomAffine((25, 25), interpolation="bilinear", layout="DHW")(VOLUME)
    np.testing.assert_allclose(
        RandomAffine3D(((25, 25), 0, 0), layout="DHW")(VOLUME), flat, atol=1e-3
    )


def test_each_sample_has_its_own_spacing():
    spacings, degrees = np.array([(1, 1, 1), (3, 1, 1), (1, 2, 4.0)]), (30, 30)
    expected = [RandomAffine3D(degrees, spacing=own, layout="DHW")(VOLUME) for own in spacings]
    step, stack = RandomAffine3D(degrees, spacing="spacing", layout="NDHW"), np.stack([VOLUME] * 3)
    items = [{"image": VOLUME, "spacing": tuple(own)} for own in spacings]
    for result in (
        step(image=stack, spacing=spacings)["image"],
        step({"image": stack, "spacing": spacings})["image"],
        step(image=list(stack), spacing=list(spacings))["image"],
        [item["image"] for item in step(items)],
        step.sample(image=stack, spacing=spacings).apply(stack),
        next(iter(Loader(items, batch_size=3, shuffle=False, transform=step)))["image"],
    ):
        np.testing.assert_allclose(result, expected, atol=1e-3)


def test_a_spacing_that_is_missing_wrong_or_stale_is_refused():
    step = RandomAffine3D(30, spacing="spacing", layout="DHW")
    for named, cause in (
        ({}, "no such input"),
        ({"spacing": (1, 1)}, "3 numbers"),
        ({"spacing": (0, 1, 1)}, "positive"),
    ):
        with pytest.raises(ValueError, match=cause):
            step(image=VOLUME, **named)
    with pytest.raises(ValueError, match="has resized the volume"):
        Compose([Resize((8, 8, 8)), step], layout="DHW")(image=VOLUME, spacing=(2, 1, 1))


def test_what_has_no_depth_is_refused():
    step = RandomAffine3D(30, layout="DHW")
    for target in {"bboxes": [[1, 2, 8, 9]]}, {"keypoints": [[3, 4]]}:
        with pytest.raises(ValueError, match="rows of x, y, z"):
            step(image=VOLUME, **target)
    with pytest.raises(ValueError, match="works on axis D"):
        RandomAffine3D(30)(VOLUME[0])


def test_flow_turns_with_the_volume():
    flow = np.broadcast_to(np.float32([1, 2, 3]), (*SHAPE, 3))
    step = RandomAffine3D((0, (90, 90), 0), layout="DHWC", inputs=("image", "flow"))
    assert step(VOLUME[..., None], flow)[1][10, 12, 18].tolist() == [3, 2, -1]
    with pytest.raises(ValueError, match="three channels"):
        step(VOLUME[..., None], flow[..., :2])


@pytest.mark.parametrize("axes", ["HW", "DH", "DW", "WD"])
def test_quarter_turns_are_numpy_s(axes):
    step, plane = RandomRotate90(axes=axes, layout="DHW"), list(map("DHW".index, axes))
    for key in range(6):
        turns = int(repr(step.sample(VOLUME, key=key))[-2])
        np.testing.assert_array_equal(step(VOLUME, key=key), np.rot90(VOLUME, turns, plane))


def test_a_cube_lies_in_24_ways_and_is_never_mirrored():
    step, cubes = (
        RandomRotate90(axes="DHW", layout="NDHW"),
        np.tile(np.arange(8).reshape(2, 2, 2), (300, 1, 1, 1)),
    )
    plan = step.sample(mask=cubes, key=0)
    assert len(set(map(bytes, plan.apply(mask=cubes)["mask"]))) == 24
    np.testing.assert_allclose(np.linalg.det(plan.matrix), 1)


def test_a_resized_crop_takes_its_share_of_the_volume():
    step = RandomResizedCrop(8, (0.2, 0.4), layout="NDHW")
    matrices = step.sample(np.broadcast_to(0.0, (300, 60, 100, 100)), key=0).matrix
    sides = 8 / matrices[:, range(3), range(3)]
    shares = sides.prod(1) / 600_000
    assert 0.19 < shares.min() < 0.21 and 0.39 < shares.max() < 0.41
    np.testing.assert_allclose(sides[:, 2] / 60, shares ** (1 / 3), atol=0.01)


def test_the_3d_warp_keeps_what_all_steps_promise():
    step = RandomAffine3D(
        (10, 20, (0, 30)), (0.9, 1.1), (0.1, 0, 0.2), spacing=(2, 1, 1), p=0.9, layout="DHW"
    )
    expected, crop = step(VOLUME, key=3), CenterCrop(5, layout="DHW")
    for same in (
        pickle.loads(pickle.dumps(step)),
        augpad.from_dict(json.loads(json.dumps(step.to_dict()))),
    ):
        np.testing.assert_array_equal(same(VOLUME, key=3), expected)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(step.sample(VOLUME, key=3))).apply(VOLUME), expected
    )
    np.testing.assert_array_equal(Compose([step, crop])(VOLUME, key=3), crop(expected))
    np.testing.assert_array_equal(RandomApply([step], p=0)(VOLUME), VOLUME)
    np.testing.assert_array_equal(step(VOLUME.T.copy().T, key=3), expected)


@pytest.mark.parametrize("between", [augpad.Lambda(np.copy), augpad.Lambda(dict, per="sample")])
def test_a_spacing_stays_stale_past_a_function(between):
    turn = augpad.RandomAffine3D(30, spacing="spacing")
    call = {"image": np.zeros((6, 8, 8)), "spacing": (2, 1, 1)}
    assert augpad.Compose([between, turn], layout="DHW")(**call)["image"].shape == (6, 8, 8)
    for first in augpad.Resize((8, 8, 8)), augpad.RandomRotate90(axes="DW"):
        for later in [between, turn], [augpad.Views([turn, turn])]:
            with pytest.raises(ValueError, match="Put that step after this one"):
                augpad.Compose([first, *later], layout="DHW")(**call)


def test_a_grid_has_a_limit_on_its_cells():
    with pytest.raises(ValueError, match="cells in all"):
        augpad.GridDistortion(256, layout="DHW")(np.zeros((4, 4, 4)))
