"""Runs every public step of torchvision and albumentations in a `Compose`, and on its own.

    python tests/foreign_sweep.py [SEEDS [LIBRARY OR STEP ...]]

A cell is a step, a kind of input, one image or a batch, and the targets beside it. The reference
calls the library as its manual says, sample by sample, from the same state of its generators.
"""

import collections
import copy
import functools
import inspect
import itertools
import os
import random
import sys
import warnings
from typing import NamedTuple

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations as A
import numpy as np
import torch
from PIL import Image
from torchvision import transforms as v1, tv_tensors
from torchvision.transforms import v2

import augpad

HEIGHT, WIDTH, SAMPLES = 36, 44, 3
KINDS = {  # each makes its kind from an HWC array
    "array": lambda x: x,
    "CHW array": lambda x: x.transpose(2, 0, 1).copy(),
    "PIL": Image.fromarray,
    "tensor": lambda x: torch.from_numpy(x.transpose(2, 0, 1).copy()),
    "HWC tensor": lambda x: torch.from_numpy(x.copy()),
}
TARGETS = (), ("mask",), ("bboxes",), ("keypoints",), ("mask", "bboxes", "keypoints")


@functools.cache
def torchvision_arguments(library):
    members = [library.RandomCrop(30), library.RandomInvert()]
    pixels = 3 * HEIGHT * WIDTH
    return {
        **dict.fromkeys(["CenterCrop", "FiveCrop", "RandomCrop", "TenCrop"], (24,)),
        **dict.fromkeys(["RandomResizedCrop", "Resize"], (20,)),
        **dict.fromkeys(["Compose", "RandomOrder"], (members,)),
        "ColorJitter": (0.5, 0.5, 0.5, 0.2),
        "ConvertBoundingBoxFormat": ("XYWH",),
        "ConvertImageDtype": (torch.float32,),
        "GaussianBlur": (3,),
        "JPEG": ((20, 80),),
        "LinearTransformation": (torch.zeros(pixels, pixels).fill_diagonal_(2), torch.ones(pixels)),
        "Normalize": ([0.4, 0.5, 0.6], [0.2, 0.3, 0.4]),
        "Pad": (3,),
        "RandomAdjustSharpness": (2,),
        "RandomAffine": (20, (0.1, 0.1), (0.8, 1.2)),
        "RandomApply": ([library.RandomVerticalFlip(), library.ColorJitter(0.5)],),
        "RandomChoice": ([library.RandomRotation(20), library.ColorJitter(0.5)],),
        "RandomErasing": (1,),
        "RandomPosterize": (3,),
        "RandomResize": (20, 50),
        "RandomRotation": (30,),
        "RandomShortestSize": ([20, 24, 28, 32],),
        "RandomSolarize": (100,),
        "ScaleJitter": ((30, 30), (0.5, 2)),
        "SetClampingMode": ("hard",),
        "ToDtype": (torch.float32, True),
    }


def albumentations_arguments():
    size = {"height": 24, "width": 28}

    def members():
        return [A.VerticalFlip(), A.RandomBrightnessContrast(), A.Affine(rotate=(-20, 20))]

    return {
        **dict.fromkeys(
            ["AtLeastOneBBoxRandomCrop", "CenterCrop", "CropNonEmptyMaskIfExists"], size
        ),
        **dict.fromkeys(["RandomCrop", "RandomSizedBBoxSafeCrop", "Resize"], size),
        "LongestMaxSize": {"max_size": 30},
        "SmallestMaxSize": {"max_size": 30},
        **{
            name: {"transforms": members()}
            for name in ["Compose", "OneOf", "RandomOrder", "ReplayCompose", "Sequential", "SomeOf"]
        },
        "Affine": {"rotate": (-20, 20), "scale": (0.8, 1.2)},
        "ConstrainedCoarseDropout": {"mask_indices": [10]},
        "Crop": {"x_min": 3, "y_min": 2, "x_max": 35, "y_max": 30},
        "CropAndPad": {"px": 3},
        "GridElasticDeform": {"num_grid_xy": (3, 3), "magnitude": 3},
        "OneOrOther": {"first": A.HorizontalFlip(), "second": A.InvertImg()},
        "Pad": {"padding": 3},
        "PadIfNeeded": {"min_height": 40, "min_width": 50},
        "RandomResizedCrop": {"size": (24, 28)},
        "RandomSizedCrop": {"min_max_height": (20, 30), "size": (24, 28)},
        "RandomSunFlare": {"src_radius": 20},
        "SelectiveChannelTransform": {"transforms": [A.InvertImg(p=1)], "channels": (0, 1)},
        "XYMasking": {"num_masks_x": 2, "mask_x_length": 4},
    }


_OTHER_INPUTS = "needs inputs besides these"
_VOLUMES = "takes volumes; test_foreign_steps.py tries some"
LEFT_OUT = {
    **dict.fromkeys(
        ["Transform", "BaseCompose", "BasicTransform", "DualTransform"], "a base class"
    ),
    **dict.fromkeys(["ImageOnlyTransform", "Transform3D"], "a base class"),
    **dict.fromkeys(["FDA", "HistogramMatching", "PixelDistributionAdaptation"], _OTHER_INPUTS),
    **dict.fromkeys(
        ["Mosaic", "OverlayElements", "RandomCropNearBBox", "TextImage"], _OTHER_INPUTS
    ),
    **dict.fromkeys(["CenterCrop3D", "CoarseDropout3D", "CubicSymmetry", "Pad3D"], _VOLUMES),
    **dict.fromkeys(["PadIfNeeded3D", "RandomCrop3D", "ToTensor3D"], _VOLUMES),
    **dict.fromkeys(["CutMix", "MixUp"], "needs labels, which test_foreign_steps.py gives it"),
    "UniformTemporalSubsample": "takes clips, which test_foreign_steps.py covers",
    "Lambda": "called as any other callable is",
}
TAKE_FLOATS = ("LinearTransformation", "Normalize", "FromFloat")


def public_steps():
    """Yield the library's name, the step's name, and the step or the reason that it is left out."""
    for library, module in ("v1", v1), ("v2", v2), ("albumentations", A):
        arguments = albumentations_arguments() if module is A else torchvision_arguments(module)
        for name, cls in sorted(vars(module).items()):
            is_step = inspect.isclass(cls) and any("__call__" in vars(c) for c in cls.__mro__)
            if not is_step or not cls.__module__.startswith(module.__name__):
                continue
            if name in LEFT_OUT:
                yield library, name, LEFT_OUT[name]
            elif module is A:
                yield library, name, cls(**arguments.get(name, {}), p=1)
            elif name.startswith("Sanitize"):
                yield library, name, cls(labels_getter=None)
            else:
                yield library, name, cls(*arguments.get(name, ()))


class Cell(NamedTuple):
    library: str
    name: str
    step: object
    kind: str
    is_batch: bool
    targets: tuple


def cells(steps):
    for library, name, step in steps:
        for rest in itertools.product(KINDS, (False, True), TARGETS):
            yield Cell(library, name, step, *rest)


def make_sample(rng):
    """Smooth colours with some noise, and targets that are symmetric in no way."""
    coarse = Image.fromarray(rng.integers(0, 236, (5, 6, 3), np.uint8))
    image = np.asarray(coarse.resize((WIDTH, HEIGHT), Image.BILINEAR))
    starts = rng.uniform(1, 18, (3, 2))
    return {
        "image": image + rng.integers(0, 20, image.shape, np.uint8),
        "mask": rng.choice(np.uint8([0, 10, 200]), (9, 11)).repeat(4, 0).repeat(4, 1),
        "bboxes": np.hstack([starts, starts + rng.uniform(6, 16, (3, 2))]).astype("f4"),
        "keypoints": rng.uniform(1, 33, (4, 2)).astype("f4"),
    }


def in_kind(kind, role, value):
    if role == "image":
        return KINDS[kind](value)
    if kind == "PIL":
        return Image.fromarray(value) if role == "mask" else value.tolist()
    return torch.from_numpy(value.copy()) if "tensor" in kind else value.copy()


def stack(values):
    if isinstance(values[0], (np.ndarray, torch.Tensor)):
        return (np.stack if isinstance(values[0], np.ndarray) else torch.stack)(values)
    return values


def seed_libraries(step, seed):
    torch.default_generator.manual_seed(seed)
    random.seed(seed)
    if hasattr(step, "set_random_state"):
        step.set_random_state(np.random.default_rng(seed), random.Random(seed))


def by_torchvision(cell, sample):
    """The library's result for one sample, or for a batch if the sample's values are stacked."""
    image, size = sample["image"], (HEIGHT, WIDTH)
    if cell.kind == "PIL":
        image = Image.fromarray(image)
    elif not (
        "array" in cell.kind and cell.name in ("ToTensor", "ToImage", "ToPILImage", "PILToTensor")
    ):
        image = torch.from_numpy(image).movedim(-1, -3).contiguous()
    if cell.name == "PILToTensor" and "array" in cell.kind and cell.library == "v2":
        image = Image.fromarray(image)  # the library would hand an array back as it is
    if cell.library == "v1":
        return sample | {"image": cell.step(image)}
    wrappers = {
        "mask": tv_tensors.Mask,
        "bboxes": lambda x: tv_tensors.BoundingBoxes(
            x.reshape(-1, 4), format="XYXY", canvas_size=size
        ),
        "keypoints": lambda x: tv_tensors.KeyPoints(x, canvas_size=size),
    }
    return cell.step({"image": image} | {r: wrappers[r](sample[r].copy()) for r in cell.targets})


def by_albumentations(cell, sample):
    """The result, with a row for each that went in: no area for a lost box, NaN for a point."""
    data = {role: value.copy() for role, value in sample.items()}
    for role in data.keys() & {"bboxes", "keypoints"}:
        data[role] = np.hstack([data[role], np.arange(len(data[role]))[:, None]])
    result = cell.step(**data)
    if "bboxes" in data:
        pieces = [result["bboxes"][result["bboxes"][:, -1] == n, :4] for n in range(3)]
        hulls = [[*p[:, :2].min(0), *p[:, 2:].max(0)] if len(p) else [0] * 4 for p in pieces]
        result["bboxes"] = np.array(hulls)
    if "keypoints" in data:
        found = {row[-1]: row[:2] for row in result["keypoints"]}
        result["keypoints"] = np.array([found.get(n, [np.nan] * 2) for n in range(4)])
    return {role: result[role] for role in sample}


def reference(cell, samples, seed):
    """A result for each sample."""
    if cell.library == "albumentations":
        step = albumentations_twin(cell)
        seed_libraries(step, seed)
        return [by_albumentations(cell._replace(step=step), sample) for sample in samples]
    seed_libraries(cell.step, seed)
    results = [by_torchvision(cell, sample) for sample in samples]
    if (
        cell.kind == "PIL"
        or cell.name == "RandomIoUCrop"
        or len(set(map(image_shape, results))) == 1
    ):
        return results
    seed_libraries(cell.step, seed)  # it draws its size, so gets a stacked batch whole
    batch = by_torchvision(cell, {role: stack([s[role] for s in samples]) for role in samples[0]})
    if "bboxes" in batch:
        batch["bboxes"] = batch["bboxes"].reshape(SAMPLES, -1, 4)
    return [{role: value[n] for role, value in batch.items()} for n in range(SAMPLES)]


def albumentations_twin(cell):
    """The step in the `Compose` that the library needs for coordinates, with the same draws."""
    step = copy.deepcopy(cell.step)
    is_compose = isinstance(step, A.Compose)
    twin = A.Compose(
        step.transforms if is_compose else [step],
        bbox_params=A.BboxParams("pascal_voc") if "bboxes" in cell.targets else None,
        keypoint_params=A.KeypointParams("xy", remove_invisible=False)
        if "keypoints" in cell.targets
        else None,
    )
    if isinstance(step, A.ReplayCompose):
        twin.set_deterministic(False)

    def call(**data):
        return twin(force_apply=not is_compose, **data)

    call.set_random_state = twin.set_random_state
    return call


def image_shape(result):
    image = result["image"][0] if isinstance(result["image"], tuple) else result["image"]
    return tuple(np.asarray(image).shape)


def expected_image(cell, image):
    """The reference's image as the cell must give it: a type, and pixels."""
    if isinstance(image, tuple):
        return [pair for crop in image for pair in expected_image(cell, crop)]
    is_tensor = isinstance(image, torch.Tensor)
    converts = cell.name in ("ToTensor", "ToImage", "ToPILImage", "PILToTensor", "ToTensorV2")
    if cell.name == "ToTensor" and "tensor" in cell.kind:
        converts = False  # v2's leaves tensors alone
    if converts or isinstance(image, Image.Image):
        return [(type(image), np.asarray(image))]
    pixels = np.asarray(image.movedim(0, -1) if is_tensor else image)
    if cell.kind in ("CHW array", "tensor"):
        pixels = pixels.transpose(2, 0, 1)
    kind = Image.Image if cell.kind == "PIL" and pixels.dtype == np.uint8 else np.ndarray
    return [(torch.Tensor if "tensor" in cell.kind else kind, pixels)]


def sample_of(value, number):
    return tuple(crop[number] for crop in value) if isinstance(value, tuple) else value[number]


def compare(cell, got, expected):
    images = got["image"] if isinstance(got["image"], tuple) else [got["image"]]
    for image, (kind, pixels) in zip(images, expected_image(cell, expected["image"]), strict=True):
        is_sliced = cell.is_batch and kind is tv_tensors.Image
        assert isinstance(image, torch.Tensor if is_sliced else kind), (type(image), kind)
        image = np.asarray(image)
        assert (image.shape, image.dtype) == (pixels.shape, pixels.dtype), (
            image.shape,
            pixels.shape,
        )
        # A mean is summed in the order of memory, which may turn a rounding.
        np.testing.assert_allclose(image.astype(float), pixels, atol=1e-5, rtol=1e-5)
    for role in cell.targets:
        value, wanted = np.asarray(got[role]), np.asarray(expected[role])
        if role == "mask":
            assert value.dtype == wanted.dtype
            np.testing.assert_array_equal(value.squeeze(), wanted.squeeze())
        else:
            np.testing.assert_allclose(value.reshape(wanted.shape), wanted, atol=2e-3)


@functools.cache
def moves_pixels(name):
    """Whether the v2 twin of a v1 step ever changes a mask, or refuses one."""
    twin = getattr(v2, name)(*torchvision_arguments(v2).get(name, ()))
    sample = make_sample(np.random.default_rng(0))
    image, mask = KINDS["tensor"](sample["image"]), tv_tensors.Mask(sample["mask"])
    image = image / 255 if name in TAKE_FLOATS else image
    try:
        return any(not torch.equal(twin(image, mask)[1], mask) for _ in range(30))
    except TypeError:
        return True


def designed_refusal(cell, error, expected):
    """The rule that lets augpad refuse this cell, if there is one."""
    names_twin = isinstance(error, TypeError) and "torchvision.transforms.v2." in str(error)
    if cell.library == "v1" and cell.targets and names_twin and moves_pixels(cell.name):
        return "a v1 step that moves pixels, beside a target"
    if cell.name in ("FiveCrop", "TenCrop") and cell.targets and isinstance(error, TypeError):
        return "crops that would leave points behind"
    if "cannot be stacked" in str(error) and len(set(map(image_shape, expected))) > 1:
        return "a stacked batch that comes out in several sizes"
    return None


def run_cell(cell, seed):
    """Return "agrees" or the reason for a refusal, and raise for anything else."""
    rng = np.random.default_rng(seed)
    roles = ("image", *cell.targets)
    samples = [make_sample(rng) for _ in range(SAMPLES if cell.is_batch else 1)]
    samples = [{role: sample[role] for role in roles} for sample in samples]
    if cell.name in TAKE_FLOATS and cell.kind != "PIL":
        samples = [sample | {"image": sample["image"] / np.float32(255)} for sample in samples]

    def inputs():
        columns = {role: [in_kind(cell.kind, role, s[role]) for s in samples] for role in roles}
        return {role: stack(c) if cell.is_batch else c[0] for role, c in columns.items()}

    try:
        expected = reference(cell, samples, seed)
    except Exception as error:
        expected = error
    compose = augpad.Compose(
        [cell.step], layout="NHWC" if cell.is_batch and cell.kind == "PIL" else None
    )
    given = inputs()
    seed_libraries(cell.step, seed)
    try:
        got = compose(**given)
    except Exception as error:
        if isinstance(expected, Exception):
            return "the library refuses it"
        if reason := designed_refusal(cell, error, expected):
            return reason
        raise
    if isinstance(expected, Exception):
        raise AssertionError("The library refuses this, but augpad did not.") from expected
    assert not (cell.library == "v1" and cell.targets and moves_pixels(cell.name)), "left behind"
    for number, wanted in enumerate(expected):
        compare(
            cell, {r: sample_of(got[r], number) if cell.is_batch else got[r] for r in roles}, wanted
        )
    for role, value in inputs().items():
        np.testing.assert_array_equal(
            np.asarray(given[role]), np.asarray(value), "An input changed."
        )
    check_key(cell, compose, given, seed)
    return "agrees"


def check_key(cell, compose, given, seed):
    """A key gives one result whatever the generators hold, and leaves them as they were."""
    results = []
    for state in seed + 1, seed + 2:
        seed_libraries(cell.step, state)
        before = torch.get_rng_state(), random.getstate()
        try:
            image = compose(**given, key=seed)["image"]
        except ValueError as error:
            if "cannot be stacked" not in str(error):
                raise
            image = []
        results.append(
            [np.asarray(x) for x in (image if isinstance(image, (list, tuple)) else [image])]
        )
        assert torch.equal(before[0], torch.get_rng_state()) and before[1] == random.getstate()
    for first, second in zip(*results, strict=True):
        np.testing.assert_array_equal(first, second)


def main(seeds=1, *names):
    warnings.simplefilter("ignore")
    warnings.simplefilter("error", augpad.AugpadWarning)
    torch.set_num_threads(1)
    steps = [step for step in public_steps() if not names or {*step[:2]} & {*names}]
    counts, seen = collections.Counter(), set()
    for number, cell in enumerate(cells(step for step in steps if not isinstance(step[2], str))):
        for seed in range(int(seeds)):
            try:
                outcome = run_cell(cell, number * int(seeds) + seed)
            except Exception as error:
                outcome = "FAILED"
                if cell[:2] not in seen:
                    seen.add(cell[:2])
                    print(
                        "FAILED",
                        *cell[:2],
                        *cell[3:],
                        repr(error)[:330],
                        repr(error.__cause__)[:200],
                        flush=True,
                    )
            counts[cell.library, outcome] += 1
    for (library, outcome), count in sorted(counts.items()):
        print(f"{library:15} {count:6} {outcome}")
    for library, name, reason in steps:
        if isinstance(reason, str):
            print(f"Left out: {library} {name}: {reason}")
    return any(outcome == "FAILED" for _, outcome in counts)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
