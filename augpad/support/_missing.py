"""The error for a name that augpad lacks. For one of torchvision's, it says what to use."""

import dis
from types import FrameType

TORCHVISION_STEPS = (
    *("ClampBoundingBoxes", "ClampKeyPoints", "ConvertBoundingBoxFormat", "Identity"),
    *("LinearTransformation", "RGB", "RandomOrder", "SanitizeKeyPoints", "SetClampingMode"),
    *("ToPILImage", "ToPureTensor", "UniformTemporalSubsample"),
)
_ONLY_IN_TRANSFORMS = (
    *("AutoAugmentPolicy", "ConvertImageDtype", "InterpolationMode", "PILToTensor", "ToDtype"),
    *("ToImage", "functional", *TORCHVISION_STEPS),
)


def no_such_name(module: str, name: str, asker: FrameType) -> AttributeError | ImportError:
    """What a module's `__getattr__` raises. `asker` is the frame that looked the name up."""
    if name not in _ONLY_IN_TRANSFORMS:
        return AttributeError(f"module {module!r} has no attribute {name!r}")
    message = f"{name} is not in {module}. Write `from augpad.transforms.v2 import {name}`."
    # `from ... import` would replace an AttributeError's message, and `hasattr` takes no other.
    is_import = asker.f_code.co_code[asker.f_lasti] == dis.opmap["IMPORT_FROM"]
    return ImportError(message, name=module) if is_import else AttributeError(message)
