"""Each step that tracers and devices can take, in a pipeline whose output has a fixed size."""

import numpy as np
import torch
from catalogue import CLASSES, ONLY_IMAGES, arguments_of, facts

import augpad as A


def _batch(dtype=np.uint8, samples=4):
    images = np.random.default_rng(0).integers(256, size=(samples, 12, 16, 3))
    return (images if np.dtype(dtype).kind == "u" else images / 255).astype(dtype)


def _has_one_size(steps):
    transform = A.Compose(steps)
    return len({np.shape(transform(_batch()[0], key=key)) for key in range(16)}) == 1


def _example(cls):
    """Without what holds only for bytes, or needs 64 bits."""
    arguments = arguments_of(cls)
    for name in {"fill", "dtype"} & arguments.keys():
        del arguments[name]
    return cls(**arguments | {"threshold": 1} if "threshold" in arguments else arguments)


STEPS = {}  # these move boxes and masks too, or leave them alone
DRAWN_SIZES = {}  # on the way, each sample has a size of its own
MIXING = {}  # these take labels, and no other targets
for _name, _cls in CLASSES.items():
    _stages = facts(_cls(**arguments_of(_cls)))
    if _stages.reads_inputs or _stages.changes_rows or _stages.makes_tensors:
        continue  # what reads values has tests of its own, and a conversion gives no JAX array
    if _stages.mixes:
        MIXING[_name] = [_example(_cls)]
    elif not _stages.runs_ahead or not hasattr(A, _name):
        continue  # it calls the user's code, or stands in for one of torchvision's conversions
    elif _cls is A.Downscale:  # which has its old size again at the end
        DRAWN_SIZES[_name] = [_example(_cls)]
    elif _has_one_size([_step := _example(_cls)]):
        STEPS[_name] = [_step]
    elif _has_one_size([A.CenterCrop(10), _step]):
        STEPS[_name] = [A.CenterCrop(10), _step]
    else:
        DRAWN_SIZES[_name] = [_step, A.RandomCrop(12, pad_if_needed=True)]
READS_BACK = MIXING  # class indices are checked on the host
ALL = STEPS | DRAWN_SIZES | MIXING


class Keyed(torch.nn.Module):
    def __init__(self, transform):
        super().__init__()
        self.transform = transform

    def forward(self, inputs, key):
        return self.transform(**inputs, key=key)


def pipeline(*names, **options):
    return A.Compose([step for name in names for step in ALL[name]], layout="NHWC", **options)


def inputs_for(name, dtype=np.uint8, samples=4):
    """A batch as keywords, with the targets that the step takes."""
    rng = np.random.default_rng(0)
    images = _batch(np.uint8 if name == "JPEG" else dtype, samples)
    if name in MIXING:
        return {"image": images, "label": rng.integers(5, size=samples, dtype=np.int32)}
    if name in ONLY_IMAGES:
        return {"image": images}
    corners = rng.uniform(0, 6, (samples, 2, 2))
    return {
        "image": images,
        "mask": rng.integers(3, size=(samples, 12, 16), dtype=np.uint8),
        "bboxes": np.concatenate([corners, corners + 5], -1).astype(np.float32),
        "keypoints": corners.astype(np.int32),
    }
