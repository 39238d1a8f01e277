"""Finds every step, and makes examples of it from the names of its arguments.

A new step needs nothing here, unless it has an argument of a name that no other step has.
"""

import contextlib
import copy
import inspect

import torch

import augpad
from augpad.batch._layout import Frame
from augpad.run._checks import Effects
from augpad.transforms import _conversions

MEMBERS = [augpad.RandomHorizontalFlip(), augpad.Compose([augpad.PadCrop(2), augpad.Cutout(3)])]
# By name, values that suit a 12x16 RGB image. A step gets the first that it accepts.
VALUES = {
    "alpha": [0.2],
    "anchor": ["random"],
    "axes": [["H", "W"]],
    "bits": [3],
    "brightness": [0.4],
    "center": [(7, 5)],
    "chain_depth": [2],
    "clip_limit": [(2, 30)],
    "contrast": [(0.5, 2)],
    "count": [(1, 2)],
    "degrees": [30],
    "distortion_scale": [0.7],
    "dtype": [torch.float64],
    "fill": [(1, 2, 3)],
    "function": [copy.copy],
    "gamma": [(0.5, 2)],
    "grid": [(2, 3)],
    "holes": [(2, 3)],
    "hue": [0.05],
    "ignore": [(0, 255)],
    "interpolation": ["bicubic", "bilinear"],
    "kernel_size": [(3, 5)],
    "magnitude": [4],
    "margin": [1.6],
    "mask_fill": [255],
    "max_aspect_ratio": [1.5],
    "max_scale": [0.9],
    "max_size": [20],
    "mean": [(0.49, 0.48, 0.45), 0.1],
    "min_area": [9],
    "min_aspect_ratio": [0.7],
    "min_scale": [0.5],
    "min_size": [8],
    "mixture_width": [2],
    "multiple": [(5, 7)],
    "num_classes": [5],
    "num_magnitude_bins": [11],
    "num_ops": [3],
    "num_output_channels": [3],
    "p": [0.8, (1, 3)],
    "padding": [(1, 2, 3, 4)],
    "padding_mode": ["edge"],
    "policy": ["svhn"],
    "quality": [(20, 90)],
    "ratio": [(0.5, 2)],
    "role": ["bboxes"],
    "sampler_options": [(0, 0.1)],
    "saturation": [0.1],
    "scale": [(0.5, 0.9)],
    "scale_range": [(0.5, 2)],
    "severity": [8],
    "sharpness_factor": [2],
    "shear": [(1, 2, 3, 4)],
    "shift": [0.1],
    "side_range": [(1.2, 2)],
    "sigma": [(0.5, 1.5)],
    "size": [(8, 9)],
    "std": [(0.25, 0.24, 0.26)],
    "target_size": [(12, 12)],
    "threshold": [100],
    "transforms": [MEMBERS],
    "translate": [(0.1, 0.2)],
    "trials": [10],
    "value": ["random"],
}
OWN_VALUES = {  # where the usual one would show too little, or is not taken
    "CoarseDropout": {"size": [(0.2, 0.4)]},
    "ElasticTransform": {"alpha": [(30, 20)], "sigma": [(3, 4)]},
    "Erasing": {"max_count": [2], "mode": ["rand"]},
    "Mixup": {
        **dict.fromkeys(("cutmix_alpha", "mixup_alpha", "prob", "switch_prob"), (0.8,)),
        **{"cutmix_minmax": [(0.2, 0.8)], "label_smoothing": [0], "mode": ["elem"]},
    },
    "Policy": {"config": ["rand-m9-n3-p0.9-mstd0.5-inc1"]},
    "GaussianNoise": {"sigma": [(0.02, 0.2)]},
    "GridDistortion": {"amount": [0.4], "cells": [(1, 2)]},
    "Mosaic": {"size": [(40, 50)]},
    "RandomShortestSize": {"min_size": [(16, 20)], "max_size": [25]},
}
ONLY_VOLUMES = {"RandomAffine3D"}  # which tests/core/test_volumes.py checks in the same ways
ONLY_POLYGONS = {"Rasterize"}  # which has no plan and draws nothing: tests/core/test_polygons.py
ONLY_IMAGES = {"AugMix"}  # it refuses targets
# Without these, a step that has them cannot be built or called.
NEEDED = ("num_classes", "size")

# These keep their defaults here, and have tests of their own.
LEFT_OUT = {"layout", "inputs", "seed", "fields", "labels_getter", "mask_dtype", "memory_format"}
LEFT_OUT |= {"like", "min_visibility", "on", "per", "swap_keypoints"}

_PUBLIC = {
    cls._name: cls
    for module in (augpad, augpad.timm, _conversions)
    for name in dir(module)
    if inspect.isclass(cls := getattr(module, name))
    and hasattr(cls, "_declared")
    and name not in ONLY_VOLUMES | ONLY_POLYGONS
}


def _lacking(cls):
    known = LEFT_OUT | VALUES.keys() | OWN_VALUES.get(cls.__name__, {}).keys()
    parameters = inspect.signature(cls).parameters.values()
    return [x.name for x in parameters if x.name not in known and not isinstance(x.default, bool)]


LACKING_VALUES = {name: _lacking(cls) for name, cls in _PUBLIC.items() if _lacking(cls)}
CLASSES = {name: cls for name, cls in _PUBLIC.items() if name not in LACKING_VALUES}


def arguments_of(cls, variant="options"):
    """The variant "plain" keeps defaults, "options" changes what it can, and "flags" those too."""
    parameters = inspect.signature(cls).parameters
    values = VALUES | OWN_VALUES.get(cls.__name__, {})
    required = [n for n, each in parameters.items() if each.default is each.empty or n in NEEDED]
    chosen = {name: values[name][0] for name in required}
    for name, parameter in parameters.items() if variant != "plain" else ():
        is_flag = variant == "flags" and isinstance(parameter.default, bool)
        for value in [not parameter.default] if is_flag else values.get(name, ()):
            with contextlib.suppress(TypeError, ValueError):
                cls(**chosen | {name: value})
                chosen[name] = value
                break
    return chosen


def _examples():
    found = {}
    for name, cls in CLASSES.items():
        seen = []
        for variant in "plain", "options", "flags":
            if (arguments := arguments_of(cls, variant)) not in seen:
                seen.append(arguments)
                found[f"{name}-{variant}"] = cls, arguments
    return found


EXAMPLES = _examples()


def build(example, **settings):
    """With those of `layout`, `inputs` and `seed` that it takes."""
    cls, arguments = EXAMPLES[example]
    if cls in (_conversions.ConvertImageDtype, _conversions.ToDtype):  # which take only tensors
        return augpad.Compose([_conversions.PILToTensor(), cls(**arguments)], **settings)
    taken = settings.keys() & inspect.signature(cls).parameters.keys()
    return cls(**arguments, **{name: settings[name] for name in taken})


def facts(step):
    """What its stages say of themselves, such as `mixes` and `makes_tensors`."""
    return step._pipeline


def moves(stages):
    effects = stages.effects(Frame("HWC", "array", {"H": 24, "W": 32}, None, 3))
    return Effects(effects).moving is not None
