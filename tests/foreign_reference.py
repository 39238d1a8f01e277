"""What torchvision and albumentations give on their own, for a cell of foreign_sweep.py."""

import copy
import functools
import random

import albumentations as A
import numpy as np
import torch
from foreign_catalogue import (
    HEIGHT,
    KINDS,
    SAMPLES,
    TAKE_FLOATS,
    WIDTH,
    make_sample,
    stack,
    torchvision_arguments,
)
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2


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
