"""What all steps promise. `catalogue` finds the steps, so a new one needs no word here."""

import copy
import inspect
import json
import pickle

import numpy as np
import pytest
import torch
from catalogue import (
    CLASSES,
    EXAMPLES,
    LACKING_VALUES,
    ONLY_IMAGES,
    ONLY_POLYGONS,
    ONLY_VOLUMES,
    build,
    facts,
    moves,
)
from PIL import Image
from portable import without_kernels
from torch.utils._pytree import tree_map
from torchvision import tv_tensors

import augpad
from augpad.run import _programs

HEIGHT, WIDTH, SAMPLES = 24, 32, 4
KEYS = [(epoch, np.arange(SAMPLES) + epoch) for epoch in range(6)]  # for a batch
OWN_KEYS = [(epoch, 5) for epoch in range(6)]
IMAGES = np.random.default_rng(0).integers(1, 256, (SAMPLES, HEIGHT, WIDTH, 3), np.uint8)
TOP, BOTTOM, LEFT, RIGHT = 7, 16, 11, 22  # of the one object in each sample
MIDDLE = (LEFT + RIGHT - 1) // 2, (TOP + BOTTOM - 1) // 2


def examples(condition=lambda stages: True, but=()):
    names = [name for name in EXAMPLES if name.partition("-")[0] not in but]
    return pytest.mark.parametrize("name", [n for n in names if condition(facts(build(n)))])


def with_targets(condition):
    return examples(condition, but=ONLY_IMAGES)


def is_planned(stages):
    return stages.only is not None


every_step = examples()
per_sample = examples(lambda stages: stages.per_sample)


def inputs_for(step, images=IMAGES):
    """A batch in lists, with all the targets that the step takes."""
    stages, mask = facts(step), np.zeros(images.shape[1:3], np.uint8)
    if stages.mixes and not stages.changes_rows:
        return {"image": images, "labels": np.arange(SAMPLES)}
    if any(name in repr(step) for name in ONLY_IMAGES):
        return {"image": list(images)}
    mask[TOP:BOTTOM, LEFT:RIGHT] = 1
    corners = np.array([[LEFT, TOP], [RIGHT, TOP], [RIGHT, BOTTOM], [LEFT, BOTTOM]], np.float32)
    sample = {
        "mask": mask,
        "masks": mask[None],
        "bboxes": np.array([[LEFT, TOP, RIGHT, BOTTOM]], np.float32),
        "keypoints": np.array([[MIDDLE]], np.float32),
        "polygons": [corners],
        "obb": corners.reshape(1, 8),
        "labels": np.array([7]),
    }
    return {"image": list(images)} | {name: [own] * SAMPLES for name, own in sample.items()}


def sample_of(inputs, number):
    return {name: column[number] for name, column in inputs.items()}


def run(name, key, images=IMAGES, **settings):
    step = augpad.Compose([build(name)], layout="NHWC", **settings)
    return step(**inputs_for(step, images), key=key)


def assert_same(result, expected, tolerance=0):
    def compare(ours, theirs):
        assert type(ours) is type(theirs) and ours.dtype == theirs.dtype
        np.testing.assert_allclose(np.asarray(ours), np.asarray(theirs), 0, tolerance)

    tree_map(compare, result, expected)


def views_of(result):
    """A call's result for each of its views, of which most steps make one."""
    if not isinstance(result["image"], tuple):
        return [result]
    return [
        {name: own[view] if isinstance(own, tuple) else own for name, own in result.items()}
        for view in range(len(result["image"]))
    ]


def test_every_public_step_is_found():
    assert not LACKING_VALUES, "add a value for each of these to VALUES in tests/catalogue.py"
    public = [getattr(augpad, name) for name in augpad.__all__]
    steps = {x for x in public if isinstance(x, type) and issubclass(x, augpad.Transform)}
    assert steps - set(CLASSES.values()) == {
        getattr(augpad, x) for x in ("Transform", *ONLY_VOLUMES, *ONLY_POLYGONS)
    }


# Types and layouts -------------------------------------------------------------------------------

# How to make it of a batch of NHWC arrays, and its layout.
KINDS = {
    "strided": (lambda x: np.repeat(x[:, ::-1], 2, axis=2)[:, ::-1, ::2], "NHWC"),
    "planar array": (lambda x: np.ascontiguousarray(x.transpose(0, 3, 1, 2)), "NCHW"),
    "tensor": (lambda x: torch.tensor(x).permute(0, 3, 1, 2).contiguous(), "NCHW"),
    "channels_last": (lambda x: torch.tensor(x).permute(0, 3, 1, 2), "NCHW"),
    "tv_tensors": (lambda x: tv_tensors.Image(x.transpose(0, 3, 1, 2)), "NCHW"),
    "PIL": (lambda x: [Image.fromarray(each) for each in x], "NHWC"),
}


def pixels_of(name, images, layout):
    """Each view of each sample as an HWC array."""
    step = augpad.Compose([build(name)], layout=layout)
    inputs = inputs_for(step)
    if isinstance(inputs["image"], list):
        inputs["image"] = (
            [tv_tensors.wrap(x, like=images) for x in images]
            if isinstance(images, tv_tensors.Image)
            else list(images)
        )
    else:
        inputs["image"] = images
    found = [x for view in views_of(step(**inputs, key=KEYS[0])) for x in view["image"]]
    is_planar = layout == "NCHW" or facts(step).makes_tensors
    return [np.moveaxis(np.asarray(x), 0, -1) if is_planar else np.atleast_3d(x) for x in found]


@every_step
def test_each_type_and_layout_gives_the_same_pixels(name):
    expected, stages = pixels_of(name, IMAGES, "NHWC"), facts(build(name))
    for kind, (convert, layout) in KINDS.items():
        needs_stack = stages.mixes and not stages.changes_rows
        if not (kind == "PIL" and needs_stack):
            assert_same(pixels_of(name, convert(IMAGES), layout), expected)


@per_sample
def test_a_sample_gets_the_same_alone_in_a_list_and_stacked(name):
    step, key = augpad.Compose([build(name)], layout="NHWC"), (3, np.arange(SAMPLES))
    inputs = inputs_for(step)
    listed = views_of(step(**inputs, key=key))
    for number in range(SAMPLES):
        alone = views_of(build(name)(**sample_of(inputs, number), key=(3, number)))
        for own, together in zip(alone, listed, strict=True):
            assert_same(own, sample_of(together, number))
    stacked = inputs | {name: np.stack(inputs[name]) for name in inputs.keys() & {"image", "mask"}}
    if all(len({x.shape for x in view["image"]}) == 1 for view in listed):
        for own, together in zip(views_of(step(**stacked, key=key)), listed, strict=True):
            assert_same(
                tree_map(np.asarray, {name: list(own[name]) for name in own}),
                tree_map(np.asarray, together),
            )
    else:
        with pytest.raises(ValueError, match="different sizes"):
            step(**stacked, key=key)


@every_step
def test_inputs_stay_as_they_are(name):
    step = augpad.Compose([build(name)], layout="NHWC")
    inputs = inputs_for(step, IMAGES.copy())
    before = copy.deepcopy(inputs)
    for key in KEYS:
        step(**inputs, key=key)
    assert_same(inputs, before)


# Targets -----------------------------------------------------------------------------------------


@with_targets(lambda stages: stages.changes_rows or not stages.mixes)
def test_the_targets_of_an_object_stay_together(name):
    checked = 0
    for view in [view for key in KEYS for view in views_of(run(name, key))]:
        for sample in [sample_of(view, number) for number in range(SAMPLES)]:
            sample = tree_map(np.asarray, sample)
            assert set(np.unique(sample["mask"])) <= {0, 1, 255}
            assert np.array_equal(sample["mask"] == 1, (sample["masks"] == 1).any(0))
            rows = [sample[each] for each in ("masks", "bboxes", "keypoints", "labels", "obb")]
            for mask, box, ((x, y),), label, obb, ring in zip(
                *rows, sample["polygons"], strict=True
            ):
                assert label == 7
                slack = 1 + max(mask.shape) / 16  # a mask takes the nearest pixel
                if 0 <= y <= len(mask) - 1 and 0 <= x <= mask.shape[1] - 1:
                    assert mask[round(y), round(x)] == 1
                    assert box[0] <= x + 0.5 <= box[2] and box[1] <= y + 0.5 <= box[3]
                ys, xs = np.nonzero(mask == 1)
                is_inside = (
                    len(ys) and not (mask[[0, -1]] == 1).any() | (mask[:, [0, -1]] == 1).any()
                )
                if is_inside:
                    hull = xs.min(), ys.min(), xs.max() + 1, ys.max() + 1
                    for corners in box.reshape(2, 2), ring:
                        around = [*corners.min(0), *corners.max(0)]
                        np.testing.assert_allclose(around, hull, atol=slack)
                    centre = np.reshape(hull, (2, 2)).mean(0)
                    np.testing.assert_allclose(obb.reshape(4, 2).mean(0), centre, atol=slack)
                checked += len(ys) > 0
    assert checked


@with_targets(lambda stages: moves(stages) and (stages.changes_rows or not stages.mixes))
def test_an_image_moves_as_its_mask_does(name):
    """A bright object on a dark ground. Policies change values too, but leave two levels apart."""
    images = np.full_like(IMAGES, 60)
    images[:, TOP:BOTTOM, LEFT:RIGHT] = 200
    agree = []
    for view in [view for key in KEYS for view in views_of(run(name, key, images))]:
        for image, mask in zip(view["image"], view["mask"], strict=True):
            if (mask == 1).any():
                level = np.median(image[mask == 1, 0])
                agree.append(np.mean((abs(image[..., 0] - level) < 50) == (mask == 1)))
    assert np.median(agree) > 0.9


@examples(lambda stages: not (moves(stages) or stages.mixes or stages.changes_rows))
def test_a_step_that_moves_nothing_leaves_the_targets(name):
    result, given = run(name, KEYS[0]), inputs_for(build(name))
    for target in given.keys() - {"image"}:
        np.testing.assert_array_equal(tree_map(np.asarray, result[target]), given[target])


@with_targets(lambda stages: moves(stages) and is_planned(stages))
def test_boxes_are_clipped_to_the_image(name):
    step, whole = build(name), [[0.0, 0, WIDTH, HEIGHT]]
    for key in OWN_KEYS:
        result = step(image=IMAGES[0], mask=IMAGES[0, ..., 0], bboxes=whole, key=key)
        assert np.min(result["bboxes"]) >= 0
        assert (np.array(result["bboxes"]) <= result["mask"].shape[::-1] * 2).all()


def steps_with(argument, but=()):
    steps = [name for name, cls in CLASSES.items() if argument in inspect.signature(cls).parameters]
    return pytest.mark.parametrize("step", [name for name in steps if name not in but])


@steps_with("mask_fill")
def test_a_border_follows_its_arguments(step):
    """On images that are small enough for every crop to need a border."""
    cls, arguments = EXAMPLES[f"{step}-options"]
    if "pad_if_needed" in inspect.signature(cls).parameters:
        arguments = arguments | {"pad_if_needed": True}
    images, masks = np.full((32, 6, 7, 3), 99, np.uint8), np.ones((32, 6, 7), np.uint8)

    def values(**border):
        made = cls(**arguments | border, layout="NHWC")
        result = made(image=list(images), mask=list(masks), bboxes=[[[0, 0, 7, 6]]] * 32, key=0)
        return [set(np.concatenate(result[name], axis=None).tolist()) for name in ("image", "mask")]

    has_modes = "padding_mode" in arguments
    pixels, classes = values(
        fill=7, mask_fill=9, **{"padding_mode": "constant"} if has_modes else {}
    )
    assert 7 in pixels and classes == {1, 9}
    if has_modes:
        assert values(fill=7, mask_fill=None, padding_mode="edge") == [{99}, {1}]


# The `p` of these two is a list of weights, and the chance that a crop looks for the foreground.
@steps_with("p", but=("RandomChoice", "ForegroundCrop"))
def test_a_probability_of_0_changes_no_pixel(step):
    cls, arguments = EXAMPLES[f"{step}-options"]
    inputs = inputs_for(cls(**arguments))
    result = cls(**arguments | {"p": 0}, layout="NHWC")(**inputs, key=0)
    assert_same(result["image"], inputs["image"])


# Draws -------------------------------------------------------------------------------------------


@every_step
def test_a_key_or_a_seed_repeats_a_draw(name):
    assert_same(run(name, KEYS[1]), run(name, KEYS[1]))
    if not EXAMPLES[name][1].get("alternate"):  # which needs a key
        assert_same(run(name, None, seed=4), run(name, None, seed=4))


@examples(lambda stages: not stages.is_random)
def test_a_step_that_does_not_draw_ignores_the_key(name):
    assert_same(run(name, KEYS[0]), run(name, KEYS[1]))


@pytest.mark.parametrize("step", [x for x in CLASSES if x.startswith("Rand")])
def test_a_random_step_follows_the_key(step):
    name, images = [name for name in EXAMPLES if name.startswith(f"{step}-")][-1], IMAGES // 2
    assert len({pickle.dumps(run(name, (epoch, KEYS[0][1]), images)) for epoch in range(12)}) > 1


# Plans, pickles and documents --------------------------------------------------------------------


@with_targets(is_planned)
def test_a_plan_repeats_the_call_and_undoes_it(name):
    step = build(name)
    inputs = sample_of(inputs_for(step), 0)
    for key in OWN_KEYS:
        plan, result = step.sample(**inputs, key=key), step(**inputs, key=key)
        assert_same(plan.apply(**inputs), result)
        opened = pickle.loads(pickle.dumps(plan))
        assert repr(opened) == repr(plan)
        assert_same(opened.apply(**inputs), result)
        assert plan.size == result["mask"].shape
        points = np.asarray(result["keypoints"])
        if name.startswith(("Elastic", "GridDistortion")):
            with pytest.raises(ValueError, match="no matrix"):
                _ = plan.matrix
        else:
            x, y, w = plan.matrix @ (*MIDDLE, 1)
            np.testing.assert_allclose(points, [[[x / w, y / w]]], atol=1e-3)
        np.testing.assert_allclose(
            plan.invert(keypoints=points)["keypoints"], [[MIDDLE]], atol=1e-3
        )


@examples(lambda stages: not is_planned(stages))
def test_any_other_step_says_that_it_has_no_plan(name):
    with pytest.raises(TypeError, match="Cannot make a plan"):
        build(name).sample(IMAGES[0])


def through_json(step):
    return augpad.from_dict(json.loads(json.dumps(step.to_dict(), allow_nan=False)))


@pytest.mark.parametrize(
    "store", [lambda x: pickle.loads(pickle.dumps(x)), copy.deepcopy, through_json]
)
@every_step
def test_a_stored_step_comes_back_the_same(name, store):
    step = build(name, layout="NHWC", inputs={"hr": "image", "step": None}, seed=2**64 - 1)
    if store is through_json and "function" in EXAMPLES[name][1]:
        with pytest.raises(ValueError, match="function"):
            step.to_dict()
        return
    opened, inputs = store(step), inputs_for(step)
    assert (type(opened), repr(opened)) == (type(step), repr(step))
    assert_same(opened(**inputs, key=KEYS[0]), step(**inputs, key=KEYS[0]))


# The ways in which a step can run ----------------------------------------------------------------


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@every_step
def test_the_kernels_agree_with_the_portable_form(name, dtype):
    images = (IMAGES * {"uint8": 1.0, "uint16": 257.0, "float32": 1 / 255}[dtype]).astype(dtype)
    try:
        with without_kernels():
            expected = [run(name, key, images) for key in KEYS[:3]]
    except (TypeError, ValueError) as refusal:  # such as of a fill in levels on floats
        assert dtype != "uint8"
        with pytest.raises(type(refusal)):
            run(name, KEYS[0], images)
        return
    step = augpad.Compose([build(name)], layout="NHWC")
    for key, own in [*zip(KEYS, expected, strict=False)] * 2:  # the first call runs in Python
        assert_same(step(**inputs_for(step, images), key=key), own, 1e-5)


@examples(is_planned)
def test_fusing_changes_nothing(name):
    """On an image that is large enough for only the crop's window to be computed."""
    image = np.random.default_rng(1).integers(0, 256, (120, 150, 3), np.uint8)
    step, crop = build(name), augpad.CenterCrop((5, 6))
    inputs = {
        "image": image,
        "mask": image[..., 0] // 64,
        "bboxes": np.array([[40.0, 30, 110, 90]]),
    }
    inputs = {name: inputs[name] for name in inputs.keys() & inputs_for(step).keys()}
    for key in OWN_KEYS:
        fused = augpad.Compose([step, crop])(**inputs, key=key)
        assert_same(fused, crop(**step(**inputs, key=key)))


@examples(is_planned)
def test_a_branch_that_is_not_taken_does_nothing(name):
    inputs = sample_of(inputs_for(build(name)), 0)
    try:
        result = augpad.RandomApply([build(name)], p=0)(**inputs, key=OWN_KEYS[0])
    except ValueError as refusal:
        assert "must be the same for all samples" in str(refusal)
    else:
        assert_same(result, inputs)


@pytest.mark.parametrize("step", CLASSES)
def test_a_step_does_not_depend_on_those_that_ran_before_it(step):
    """Steps of one class share their programs."""
    names, alone = [name for name in EXAMPLES if name.startswith(f"{step}-")], {}
    for name in names:
        _programs._SHARED.clear()
        alone[name] = run(name, KEYS[0])
    for name in names * 2:
        assert_same(run(name, KEYS[0]), alone[name])
