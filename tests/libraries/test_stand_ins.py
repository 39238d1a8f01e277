"""Every public name of torchvision's transforms does the same under augpad's import."""

import copy
import importlib
import inspect
import warnings

import numpy as np
import pytest
import stand_in_cases as cases
import torch
from scipy import stats
from stand_in_cases import form_of, levels_of, outcome
from torch.utils._pytree import tree_map_only
from torchvision.transforms import InterpolationMode
from versions import needs_todays_torchvision

from augpad.support._errors import SpoiledInputError

pytestmark = [needs_todays_torchvision, pytest.mark.filterwarnings("ignore")]

STEPS, FUNCTIONS = (
    ("transforms", "transforms.v2"),
    ("transforms.functional", "transforms.v2.functional"),
)
SMALL, LARGE = (40, 48), (230, 200)  # augpad's functions leave small images to torchvision


def both(path):
    return [importlib.import_module(f"{library}.{path}") for library in ("augpad", "torchvision")]


def public(paths, is_wanted=lambda value: True):
    modules = {path: both(path)[1] for path in paths}
    return [
        (p, n)
        for p, m in modules.items()
        for n, v in vars(m).items()
        if n[0] != "_" and is_wanted(v)
    ]


def is_step(value):
    return inspect.isclass(value) and "__call__" in dir(value) and not hasattr(value, "__members__")


def is_function(value):
    return inspect.isfunction(value) and value.__name__ != "register_kernel"


@pytest.mark.parametrize("path", [*STEPS, *FUNCTIONS])
def test_every_name_is_there_with_its_parameters(path):
    ours, theirs = both(path)
    for _, name in public([path]):
        own, other = getattr(ours, name), getattr(theirs, name)
        assert name in dir(ours)
        if inspect.ismodule(other) and other.__name__.startswith("torchvision.transforms."):
            assert name in ("F_pil", "F_t") or own.__name__.startswith("augpad.")
        elif own is not other:
            given = list(inspect.signature(own).parameters.values())
            wanted = list(inspect.signature(other).parameters.values())
            assert given[: len(wanted)] == wanted, name
            assert inspect.isfunction(other) or (
                issubclass(own, other) and issubclass(own, torch.nn.Module)
            )


def limits(name, arguments):
    """The levels by which an image may differ, and the share of its values that may differ more."""
    text = f"{name} {arguments}".lower()
    if "hue" in text:
        return 12, 0.001  # Pillow's hues and saturations have 256 steps
    if any(word in text for word in ("rotat", "affine", "perspective")):
        return 2, 0.01  # which of two pixels is the nearer may differ
    return 2.1 * (5 if "normalize" in text else 1), 0


def check_values(got, expected, name, arguments):
    most, share = limits(name, arguments)
    for (kind, ours), (_, theirs) in zip(levels_of(got), levels_of(expected), strict=True):
        if (name, kind) == ("ElasticTransform", "BoundingBoxes"):
            continue  # torchvision's miss their pixels
        limit = most if kind == "image" else 1e-3
        is_off = ~np.isclose(ours, theirs, rtol=1e-5, atol=limit, equal_nan=True)
        allowed = share if kind in ("image", "Mask") else 0
        assert is_off.sum() <= allowed * is_off.size, (
            kind,
            is_off.mean(),
            np.abs(ours - theirs).max(),
        )


def calls_of(module, name):
    return cases.container_calls(module).get(name) or cases.CLASS_CALLS[name]


def built(path, name):
    """For each list of arguments, its text and the two steps, or the classes of their errors."""

    def build(module, positional, named):
        return outcome(lambda: getattr(module, name)(*positional, **named))

    each = [[build(m, *copy.deepcopy(call)) for call in calls_of(m, name)] for m in both(path)]
    return zip(map(str, calls_of(both(path)[1], name)), *each, strict=True)


def seeded(step, inputs, seed):
    torch.manual_seed(seed)
    own = tree_map_only(torch.Tensor, lambda x: x if x.requires_grad else x.clone(), inputs)
    return outcome(lambda: step(*own))


def type_of(step, inputs, seed):
    result = seeded(step, inputs, seed)
    return result if inspect.isclass(result) else type(result)


def draws(step, inputs):
    """Whether torchvision's result depends on the seed."""
    results = [seeded(step, inputs, seed) for seed in range(12)]
    each = [(form_of(x), [y.tobytes() for _, y in levels_of(x)]) for x in results]
    return any(other != each[0] for other in each)


def is_named_fault(got, kind, name):
    """A palette's indices are not scaled, and a mask of another size is not left behind."""
    return got is SpoiledInputError and kind == "P" and name in ("ToTensor", "Compose")


@pytest.mark.parametrize(("path", "name"), public(STEPS, is_step))
def test_a_step_gives_torchvisions_result(path, name):
    inputs = {kind: (image,) for kind, image in cases.images(*SMALL).items()}
    inputs |= cases.samples(*SMALL) if path.endswith("v2") else {}
    faults = []
    for text, ours, theirs in built(path, name):
        if inspect.isclass(theirs) or inspect.isclass(ours):
            is_augpads = path == "transforms" and ("'others'" in text or "(None,), {" in text)
            faults += [(text, ours, theirs)] * (ours is not theirs and not is_augpads)
            continue
        probes = [
            inputs[kind]
            for kind in ("RGB", "float32", "objects", "a batch with labels")
            if kind in inputs
        ]
        is_random = any(draws(theirs, probe) for probe in probes)
        for kind, given in inputs.items():
            if kind == "no samples" and RuntimeError in [
                type_of(theirs, given, n) for n in range(4)
            ]:
                continue  # augpad gives an empty batch
            try:
                is_drawn = is_random or (name in ("CutMix", "MixUp") and draws(theirs, given))
                (check_forms if is_drawn else check_alike)(ours, theirs, given, name, text, kind)
            except AssertionError as error:
                faults.append((text, kind, str(error)[:150]))
    assert not faults, "\n".join(map(str, faults))


def check_alike(ours, theirs, inputs, name, text, kind):
    expected = seeded(theirs, inputs, 0)
    for _ in range(2):  # the second call runs no Python
        got = seeded(ours, inputs, 0)
        if not is_named_fault(got, kind, name):
            assert form_of(got) == form_of(expected), (form_of(got)[1], form_of(expected)[1])
            check_values(got, expected, name, text)


def check_forms(ours, theirs, inputs, name, text, kind):
    """Each kind of result of ours is one that torchvision gives, but for drawn lengths."""

    def rough(step, seed):
        result = seeded(step, inputs, seed)
        structure, leaves = form_of(result)
        return str(structure), *[
            (x[0], x[1] if isinstance(x[1], str) else (len(x[1]), x[2]))
            if isinstance(x, tuple)
            else x
            for x in leaves
        ]

    got = {rough(ours, seed) for seed in range(3)}
    for seed in range(100):
        got.discard(rough(theirs, seed))
        if not got:
            return
    raise AssertionError(f"{[x[1:] for x in got]} against {rough(theirs, 0)[1:]}")


def statistics(result):
    """Lengths, and the mean of each part of each image and target."""
    found = []
    for _, levels in levels_of(result):
        found += levels.shape
        halves = (
            [levels]
            if levels.ndim < 2
            else [
                *np.array_split(levels, 2, -2),
                *np.array_split(levels, 2, 1 if levels.shape[-1] == 3 else -1),
            ]
        )
        found += [each.mean() if each.size else 0 for each in halves] + [levels.std()]
    return found


@pytest.mark.parametrize(("path", "name"), public(STEPS, is_step))
def test_a_step_draws_from_torchvisions_distribution(path, name):
    images, samples = cases.images(*SMALL), cases.samples(*SMALL)
    inputs = [(images["uint8"],), (images["rank 4 floats"],)]
    if path.endswith("v2"):
        inputs = [samples["objects"], samples["a batch with labels"]]
        inputs[0] = (
            samples["a mask"] if name == "ElasticTransform" else inputs[0]
        )  # its boxes differ
    for text, ours, theirs in built(path, name):
        for given in () if inspect.isclass(theirs) or type(ours) is type(theirs) else inputs:
            if any(inspect.isclass(seeded(theirs, given, n)) for n in range(30)) or not draws(
                theirs, given
            ):
                continue
            got, expected = (
                np.array([statistics(seeded(step, given, seed)) for seed in range(250)])
                for step in (ours, theirs)
            )
            for a, b in zip(got.T, expected.T, strict=True):
                # A level of rounding must not count where a result has only a few values.
                jitter = np.random.default_rng(0).normal(
                    0, 0.01 * (1 + np.abs(b).max()), (2, len(a))
                )
                with warnings.catch_warnings(action="ignore"):
                    assert stats.ks_2samp(a + jitter[0], b + jitter[1]).pvalue > 1e-5, text


@pytest.mark.parametrize(("path", "name"), public(FUNCTIONS, is_function))
def test_a_function_gives_torchvisions_result(path, name):
    ours, theirs = (getattr(module, name) for module in both(path))
    stem = name
    for ending in "_image", "_video", "_mask", "_bounding_boxes", "_keypoints":
        stem = stem if stem in cases.FUNCTION_CALLS else stem.removesuffix(ending)
    calls, faults = cases.FUNCTION_CALLS[stem], []
    inputs = cases.images(*LARGE)
    if stem in ("affine", "perspective", "rotate"):
        del inputs["float16"]  # two equal calls of torch's warp give other values, some of them NaN
    inputs |= {kind: own[-1] for kind, own in cases.samples(*LARGE).items() if "alone" in kind}
    for kind, image in inputs.items() if ours is not theirs else ():
        for positional, named in calls:
            got, expected = (
                seeded(lambda x: function(x, *positional, **named), [image], 0)  # noqa: B023
                for function in (ours, theirs)
            )
            try:
                assert form_of(got) == form_of(expected), (form_of(got)[1], form_of(expected)[1])
                check_values(got, expected, name, positional)
            except AssertionError as error:
                faults.append((str(positional)[:60], named, kind, str(error)[:150]))
    assert not faults, "\n".join(map(str, faults))


@pytest.mark.parametrize("path", FUNCTIONS)
@pytest.mark.parametrize("name", ["affine", "perspective", "rotate"])
def test_a_bicubic_warp_of_a_large_tensor_raises_torchvisions_error(path, name):
    corners = [[0, 0], [255, 0], [255, 255], [0, 255]]
    arguments = {
        "affine": (10, [0, 0], 1.0, [0.0, 0.0]),
        "perspective": (corners, [[9, 5], *corners[1:]]),
        "rotate": (10,),
    }[name]
    for module in both(path):
        with pytest.raises(ValueError, match="'bicubic' is unsupported with Tensor input"):
            getattr(module, name)(torch.zeros(3, 256, 256), *arguments, InterpolationMode.BICUBIC)
