"""`to_dict` and `from_dict`, and sequences and mappings of other kinds as arguments."""

import collections
import functools
import inspect
import json
import random
import re
import sys
import types
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from catalogue import CLASSES, ONLY_POLYGONS, ONLY_VOLUMES, arguments_of
from omegaconf import OmegaConf
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

import augpad
from augpad import from_dict, transforms

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format1_documents.json"
IMAGES = (np.arange(4 * 20 * 24 * 3).reshape(4, 20, 24, 3) * 7 % 256).astype(np.uint8)
CARRIERS = {
    "JSON": lambda document: json.loads(json.dumps(document, allow_nan=False)),
    "YAML": lambda document: yaml.safe_load(yaml.safe_dump(document)),
    "OmegaConf": lambda document: OmegaConf.create(OmegaConf.to_yaml(OmegaConf.create(document))),
}
DESCRIBABLE = [name for name in CLASSES if name != "Lambda"]
FLIP = {"step": "RandomHorizontalFlip"}


def example(name, convert=lambda value: value):
    cls = CLASSES[name]
    return cls(**{key: convert(value) for key, value in arguments_of(cls).items()})


def result(step):
    """The step's images, as a list of arrays."""
    name = type(step).__name__
    inputs = {"image": torch.tensor(IMAGES) if "Dtype" in name else IMAGES}
    if name == "ForegroundCrop":
        inputs["mask"] = IMAGES[..., 0] == 7
    if name == "SanitizeBoundingBoxes":
        inputs |= {"bboxes": [[[0, 0, 9, 9]]] * 4, "area": [[81]] * 4}
        step = augpad.Compose([augpad.Pad(0), step], layout="NHWC")  # which min_visibility needs
    labels = [[0]] * 4 if "bboxes" in inputs else [0, 1, 2, 3]
    images = step(**inputs, labels=labels, key=3)["image"]
    return [np.asarray(view) for view in (images if isinstance(images, tuple) else [images])]


def digest(step):
    return zlib.crc32(b"".join(view.astype(float).round(2).tobytes() for view in result(step)))


def compose(*steps):
    return {"step": "Compose", "transforms": list(steps)}


@pytest.mark.parametrize("carry", CARRIERS.values(), ids=CARRIERS)
def test_a_document_survives_each_carrier(carry):
    for step in map(example, DESCRIBABLE):
        assert repr(from_dict(carry(step.to_dict()))) == repr(step)


def test_stored_documents_still_open():
    for entry in json.loads(FIXTURE.read_bytes()):
        assert digest(from_dict(entry["document"])) == entry["digest"], entry["document"]


def test_a_document_is_short_and_independent():
    step = augpad.Compose([augpad.PadCrop({"H": 4}, fill=0), augpad.ToTensor(dtype=torch.half)])
    steps = [{"step": "PadCrop", "padding": {"H": 4}}, {"step": "ToTensor", "dtype": "float16"}]
    document = step.to_dict()
    assert document == {"format": 1, **compose(*steps)}
    from_dict(document)
    assert document == step.to_dict()  # reading left it as it was
    document["transforms"][0]["padding"]["H"] = 5
    assert step.transforms[0].padding == {"H": 4}


@pytest.mark.parametrize("carry", CARRIERS.values(), ids=CARRIERS)
def test_fills_that_json_has_no_word_for(carry):
    kinds = np.ndarray, Image.Image, torch.Tensor, tv_tensors.Image, tv_tensors.Mask, "others"
    fill = dict(zip(kinds, [(np.nan, np.inf, -np.inf), 1, 2, 3, 4, 5], strict=True))
    rebuilt = from_dict(carry(augpad.Pad(1, fill, mask_fill=np.nan).to_dict()))
    np.testing.assert_equal((dict(rebuilt.fill), rebuilt.mask_fill), (fill, np.nan))


def test_a_seed_starts_again():
    step = augpad.PadCrop(9, seed=5)
    first = step(IMAGES)
    assert np.array_equal(from_dict(step.to_dict())(IMAGES), first)


class Narrower(augpad.Pad):
    pass


@pytest.mark.parametrize(
    ("step", "where"),
    [
        (augpad.Lambda(abs), "transforms[1].function"),
        (abs, "transforms[1]"),
        (v2.Pad(1), "transforms[1]"),
        (Narrower(1), "transforms[1]"),
        (type("Pad", (augpad.Transform,), {})(), "transforms[1]"),
        (augpad.PadCrop(1, seed=np.random.default_rng(0)), "transforms[1].seed"),
        (augpad.MixUp(labels_getter=len), "transforms[1].labels_getter"),
        (augpad.Pad(1, {int: 0}), "transforms[1].fill"),
        (augpad.Views([augpad.Pad(1, (1j, 2))]), "transforms[1].transforms[0].fill[0]"),
    ],
)
def test_what_a_document_cannot_hold_is_refused(step, where):
    with pytest.raises(ValueError, match=re.escape(f"At {where} of the document")):
        augpad.Compose([augpad.Pad(1), step]).to_dict()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"step": "RandomCorp"}, r"\[1\]\.step .*Did you mean 'RandomCrop'"),
        ({"step": "Pad", "pading": 1}, r"\[1\]\.pading .*Did you mean 'padding'"),
        ({"step": "Pad"}, r"\[1\] .*needs the argument 'padding'"),
        ({"step": "PadCrop", "padding": 1.5}, r"\[1\] .*padding must be an integer"),
        ({"step": "ToTensor", "dtype": "load"}, r"\[1\]\.dtype .*'load'"),
        ({"step": "Pad", "padding": 1, "fill": {"this.s": 0}}, r"\[1\]\.fill\.this\.s .*'others'"),
        ({"step": "Lambda", "function": "print"}, r"\[1\] .*takes a function"),
        ({"step": "Compose", "transforms": FLIP}, r"\[1\]\.transforms .*a list of steps"),
        ({"step": "Pad", "padding": {False: 1}}, r"\[1\]\.padding .*must be a string"),
        ({"step": "Pad", "padding": b"4"}, r"\[1\]\.padding .*bytes"),
        ({"step": "Pad", "padding": "4" * 1001}, r"\[1\]\.padding .*1001 characters"),
        ({"format": 2, **FLIP}, r"\[1\]\.format .*upgrade"),
        ({"_target_": "this.s"}, r"\[1\] .*expected a step"),
        ("RandomHorizontalFlip", r"\[1\] .*expected a step"),
    ],
)
def test_a_wrong_document_is_told_where(step, message):
    with pytest.raises(ValueError, match=f"^At transforms{message}"):
        from_dict(compose(FLIP, step))
    assert "this" not in sys.modules


@pytest.mark.parametrize("document", ['{"step": "Pad"}', [FLIP], None])
def test_a_document_is_a_mapping(document):
    with pytest.raises(ValueError, match=r"At the top .*expected a mapping"):
        from_dict(document)


def test_a_document_builds_nothing_but_steps():
    class Mine(augpad.Transform):
        pass

    others = {*dir(augpad), *dir(transforms), *dir(v2)} - {
        *DESCRIBABLE,
        *ONLY_VOLUMES,
        *ONLY_POLYGONS,
        "Lambda",
    }
    for name in *others, "Mine", "SameKind", "_Mixing", "augpad.Pad", None, ["Pad"]:
        with pytest.raises(ValueError, match="not one of augpad's own steps"):
            from_dict({"step": name})


def test_damaged_documents_build_or_say_where():
    junk = [None, True, -1, 0, 10**30, 1e308, float("nan"), "", "H", [], {}, [[]], [None], FLIP]
    rng, refused = random.Random(0), 0
    for name in DESCRIBABLE:
        document = example(name).to_dict()
        for key in inspect.signature(type(example(name))).parameters:
            for value in rng.sample(junk, 4):
                try:
                    step = from_dict(document | {key: value})
                except ValueError as error:
                    refused += 1
                    assert str(error).startswith("At ")
                    assert isinstance(error.__cause__, (TypeError, ValueError, type(None)))
                else:
                    assert repr(from_dict(step.to_dict())) == repr(step)
    assert refused > 500


def doubling(first, level):
    """YAML in which each of 60 levels uses the one before it twice."""
    lines = [f"- &a{n + 1} {level.replace('X', f'[*a{n}, *a{n}]')}" for n in range(60)]
    return yaml.safe_load("\n".join([f"- &a0 {first}", *lines]))


def test_aliases_serve_until_they_pass_a_limit():
    steps = doubling("{step: RandomInvert}", "{step: Compose, transforms: X}")
    assert from_dict(steps[3])(IMAGES).shape == IMAGES.shape
    for document in steps[20], {"step": "Pad", "padding": doubling("1", "X")[-1]}:
        with pytest.raises(ValueError, match="more than 1024 steps or 65536 values"):
            from_dict(document)
    with pytest.raises(ValueError, match=r"At padding\[65533\] .*65536 values"):
        from_dict({"step": "Pad", "padding": range(10**12)})


def test_a_cycle_is_refused():
    with pytest.raises(ValueError, match=r"At transforms\[0\] .*contains itself"):
        from_dict(yaml.safe_load("&top {step: Compose, transforms: [*top]}"))


def test_nesting_has_a_limit():
    def nested(depth):
        return functools.reduce(
            lambda inner, _: {"step": "RandomApply", "transforms": [inner]}, range(depth), FLIP
        )

    assert repr(from_dict(nested(31))).count("RandomApply") == 31
    for depth in 32, 10**4:
        with pytest.raises(ValueError, match="nested more than 64 deep") as caught:
            from_dict(nested(depth))
        assert len(str(caught.value)) < 200


def test_omegaconf_interpolations_are_followed():
    config = OmegaConf.create("{side: 8, crop: {step: CenterCrop, size: ['${side}', 6]}}")
    assert from_dict(config.crop).size == (8, 6)
    for wrong in "???", "${nowhere}", "${crop.size}":
        config.crop.size = wrong
        with pytest.raises(ValueError, match=r"^At size of the document"):
            from_dict(config.crop)


def as_omegaconf(value):
    try:
        return OmegaConf.create(value) if isinstance(value, (list, tuple, dict)) else value
    except ValueError:  # it holds steps or types
        return value


def as_collections(value):
    if isinstance(value, dict):
        return types.MappingProxyType({key: as_collections(each) for key, each in value.items()})
    is_sequence = isinstance(value, (list, tuple))
    return collections.deque(map(as_collections, value)) if is_sequence else value


@pytest.mark.parametrize("convert", [as_omegaconf, as_collections])
def test_steps_take_any_sequence_or_mapping(convert):
    for name in DESCRIBABLE:
        assert example(name, convert).to_dict() == example(name).to_dict()
    assert augpad.Pad(1, inputs=convert(["image", None])).inputs == ("image", None)


@pytest.mark.parametrize("convert", [as_omegaconf, as_collections])
def test_functions_take_any_sequence_or_mapping(convert):
    image = IMAGES[0]
    plan = augpad.CenterCrop(8).sample(image)

    def first_batch(**options):
        return next(iter(augpad.Loader(IMAGES, batch_size=2, seed=0, **options)))

    for call in [
        lambda c: augpad.pad(image, c([[1, 2], [3, 4]]), axes=c([0, 1]), fill=c([7, 8, 9])),
        lambda c: augpad.pad(image, c({0: [1, 2], 1: 3}), c(["edge", "wrap"])),
        lambda c: augpad.pad(image, 1, constant_values=c([1, 2])),
        lambda c: augpad.pad(image, 1, "mean", stat_length=c([1, 2])),
        lambda c: augpad.crop(image, c([-1, 2]), c([4, 5]), mode=c(["edge", "wrap"])),
        lambda c: augpad.flip(image, c([0, 2])),
        lambda c: augpad.pad_stack([image], multiple=c([7, 9]), axes=c([0, 1]), fill=c([1, 2, 3])),
        lambda c: augpad.pad_backward(np.ones((5, 6)), c([1, 2]), c(["edge", "wrap"])),
        lambda c: augpad.padded_shape(c([3, 4]), c([[1, 2], [3, 4]])),
        lambda c: augpad.compat.tf_pad(image, c([[1, 2], [3, 4], [0, 0]])),
        lambda c: augpad.compat.copy_make_border(image, 1, 1, 1, 1, 0, value=c([1, 2, 3])),
        lambda c: augpad.nn.Pad(c([1, 2]), c(["edge", "wrap"]), axes=c([0, 1]))(
            torch.eye(3)
        ).numpy(),
        lambda c: plan.invert(image[:8, :8], fill=c([1, 2, 3])),
        lambda c: first_batch(indices=c([3, 1, 0]), weights=c([1, 2, 3, 4])),
    ]:
        np.testing.assert_equal(call(convert), call(lambda value: value))


@pytest.mark.parametrize(
    "arguments", ["scale: [1e-3, 1]", "ratio: [3/4, 4/3]", "layout: None", "scale: '(0.2, 1)'"]
)
def test_python_in_yaml_is_pointed_out(arguments):
    with pytest.raises(ValueError, match="was read as text"):
        augpad.from_dict(yaml.safe_load(f"{{step: RandomResizedCrop, size: 8, {arguments}}}"))


def test_constants_may_be_named_as_torchvision_names_them():
    resize = augpad.from_dict({"step": "Resize", "size": 8, "interpolation": "NEAREST_EXACT"})
    policy = augpad.from_dict({"step": "AutoAugment", "policy": "CIFAR10"})
    assert (resize.interpolation, policy.policy) == ("nearest-exact", "cifar10")
