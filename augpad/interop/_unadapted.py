"""What goes wrong when a library's step has no adapter, such as a container of a function."""

from typing import Any

import numpy as np

from ..support._imports import imported


def ignores_arrays(step: Any) -> bool:
    """Whether it is or holds a step of torchvision v2 that hands a NumPy array back untouched."""
    v2 = imported("torchvision.transforms.v2")
    if v2 is None or not isinstance(step, v2.Transform):
        return False
    if not type(step).forward.__module__.startswith("torchvision."):
        return False
    if hasattr(step, "transforms"):
        return any(map(ignores_arrays, step.transforms))
    return not {np.ndarray, object} & set(step._transformed_types)


def is_albumentations(step: object) -> bool:
    library = imported("albumentations")
    return library is not None and isinstance(step, (library.BasicTransform, library.BaseCompose))


ARRAY_IGNORED = (
    "torchvision v2 leaves NumPy arrays as they are, and augpad converts them only for the steps "
    "that it adapts. Put augpad.ToTensor before this step."
)
ONE_IMAGE_BY_KEYWORD = (
    "The step takes one image by keyword, but it is a plain callable to augpad: it changes the "
    "parameters of __call__, or holds a Compose with bbox_params. To call it for each sample, use "
    'augpad.Lambda(step, per="sample") on keywords, or Lambda(lambda x: step(image=x)["image"]).'
)
