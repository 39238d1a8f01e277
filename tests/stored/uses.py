"""The inputs and calls whose results are stored, and the form that a result is stored in.

Pickles name this module's functions and classes, so they keep their names.
"""

import hashlib
import itertools
import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import augpad

# Inputs ------------------------------------------------------------------------------------------


def pixels(*shape, start=0):
    """Noise that no release of NumPy can change."""
    places = np.arange(start, start + math.prod(shape), dtype=np.uint64)
    mixed = places * places * np.uint64(2654435761) + places * np.uint64(40503)
    return (20 + (mixed >> np.uint64(13)) % np.uint64(200)).astype(np.uint8).reshape(shape)


IMAGES = pixels(10, 12, 16, 3)
MASKS = np.where(pixels(10, 12, 16) > 205, pixels(10, 12, 16, start=7) % 3 + 1, 0).astype(np.uint8)
BOXES = np.float32([[[1 + n / 4, 2, 7, 9], [9, 0.5, 15, 4 + n / 2]] for n in range(10)])
POINTS = np.float32([[[3, 4 + n / 2], [11.5, 7]] for n in range(10)])
LABELS = np.arange(10, dtype=np.int64)
PHOTOS = [pixels(12 + n, 20 - n, 3, start=n) for n in range(10)]


def targets(index):
    return {
        "image": IMAGES[index],
        "mask": MASKS[index],
        "bboxes": BOXES[index],
        "keypoints": POINTS[index],
    }


def as_tensor(images):
    return torch.tensor(images).movedim(-1, -3).contiguous()


# For each kind of input, a few calls as keywords. A call on a batch of 4 comes last.
CALLS = {
    "targets": [
        targets(0),
        {"image": IMAGES[1] / np.float32(255), "mask": MASKS[1]},
        targets(slice(4)),
    ],
    "images": [{"image": Image.fromarray(IMAGES[0])}, {"image": IMAGES[:4]}],
    "tensors": [{"image": as_tensor(IMAGES[0])}, {"image": as_tensor(IMAGES[:4])}],
    "labels": [{"image": IMAGES[:4], "label": LABELS[:4]}],
    "instances": [targets(index) | {"labels": np.int64([3, 8]), "area": [9, 7]} for index in (0, 5)]
    + [targets(slice(4)) | {"labels": [np.int64([3, 8])] * 4, "area": [[9, 7]] * 4}],
    "volumes": [{"image": pixels(4, 2, 6, 7, 8), "mask": pixels(4, 6, 7, 8) // 210}],
}


def write_photos():
    """Make the folder "photos" in the working directory. A stored folder has that relative root."""
    for number, photo in enumerate(PHOTOS):
        folder = Path("photos", ["ant", "bee", "cat"][number % 3])
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(photo).save(folder / f"{number}.png")


# A user's own functions and steps ----------------------------------------------------------------


def halve(image):
    return image // 2


def shift_values(image, rng):
    return image // 2 + np.uint8(rng.integers(100))


class RandomRoll(augpad.Transform):
    def make_params(self, size, rng):
        return int(rng.integers(size[1]))

    def transform(self, value, role, params):
        return np.roll(value, params, axis=1)


class CifarCrop(augpad.PadCrop):
    def __init__(self, seed):
        super().__init__(2, padding_mode="reflect", seed=seed)
        self.note = "a subclass"


# Uses --------------------------------------------------------------------------------------------


def keyed(step, inputs):
    calls = CALLS[inputs]
    results = [step(**call, key=key) for call in calls for key in (0, (3, 2**40 + 1))]
    return [*results, step(**calls[-1], key=(2, np.array([9, 0, 4, 4])))]


def sequence(step, inputs):
    return [step(**call) for call in CALLS[inputs] * 2]


def replay(plan, index):
    """`index` picks the samples that the plan was made for."""
    moved = plan.apply(**targets(slice(*index) if isinstance(index, list) else index))
    return [plan.size, plan.matrix, moved, plan.invert(**moved)]


def replay_list(plan):
    moved = plan.apply(PHOTOS[:3])
    return [plan.size, plan.matrix, moved, plan.invert(moved)]


def forward(module):
    """Training mode goes on with a seeded sequence, and eval mode draws nothing."""
    batch = as_tensor(IMAGES[:4])
    return [module(batch), module(batch), module.eval()(batch)]


def epochs(loader):
    return [len(loader), list(loader), list(loader)]


def items(dataset):
    return [dataset[index] for index in range(len(dataset))]


def items_by_epoch(dataset):
    before = items(dataset)
    dataset.set_epoch(4)
    return [before, items(dataset)]


def folder(dataset):
    names = [[Path(path).as_posix(), label] for path, label in dataset.samples]
    return [dataset.classes, dataset.class_to_idx, dataset.targets, names, items(dataset)]


# What happens to an object before it is stored ---------------------------------------------------

_open_passes = []


def after_calls(step, inputs):
    sequence(step, inputs)
    return step


def after_forward(module):
    module(as_tensor(IMAGES[:4]))
    return module


def after_batches(loader, count, epoch=0):
    """The loader in the middle of a pass, which stays open."""
    loader.set_epoch(epoch)
    _open_passes.append(iter(loader))
    list(itertools.islice(_open_passes[-1], count))
    return loader


def after_epoch(loader):
    list(loader)
    return loader


def at_epoch(dataset, epoch):
    dataset.set_epoch(epoch)
    return dataset


# Results -----------------------------------------------------------------------------------------


def summary(result):
    """Plain data: a digest of each array of integers, and some values of each one of floats."""
    if isinstance(result, Mapping):
        return {str(name): summary(value) for name, value in result.items()}
    if isinstance(result, (list, tuple)):
        return [summary(value) for value in result]
    if isinstance(result, np.generic):
        return result.item()
    if not isinstance(result, (np.ndarray, torch.Tensor, Image.Image)):
        return result
    array = result.numpy() if isinstance(result, torch.Tensor) else np.asarray(result)
    form = f"{type(result).__name__} {array.dtype} {array.shape}"
    if array.dtype.kind != "f":
        return f"{form} {hashlib.sha256(array.astype('<i8').tobytes()).hexdigest()[:12]}"
    values = array.astype(np.float64).ravel()
    if values.size > 32:  # the two means change with any value, and the second with its place
        ramp = np.linspace(-1, 1, values.size)
        some = values[np.linspace(0, values.size - 1, 12).astype(int)]
        values = np.array([*some, values.mean(), (values * ramp).mean()])
    return [form, *values.round(5).tolist()]


def differences(found, stored, where="result"):
    """Where two summaries differ by more than the rounding of another processor."""
    if isinstance(found, dict) and isinstance(stored, dict) and list(found) == list(stored):
        return [d for n in found for d in differences(found[n], stored[n], f"{where}[{n!r}]")]
    if isinstance(found, list) and isinstance(stored, list) and len(found) == len(stored):
        pairs = enumerate(zip(found, stored, strict=True))
        return [d for n, pair in pairs for d in differences(*pair, f"{where}[{n}]")]
    are_floats = isinstance(found, float) and isinstance(stored, float)
    is_same = math.isclose(found, stored, abs_tol=1e-4) if are_floats else found == stored
    return [] if is_same else [f"{where} is {found!r}, but was {stored!r}"]


def evaluate(code, **names):
    """Run an expression of `cases`, which has augpad's public names and this module's."""
    import augpad.nn

    public = {name: getattr(augpad, name) for name in augpad.__all__}
    public |= {"nn": augpad.nn, "transforms": augpad.transforms}
    return eval(code, globals() | public | names)
