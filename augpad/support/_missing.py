"""The error for a name that augpad lacks. For one of torchvision's, it says what to use."""

import dis
from types import FrameType

TORCHVISION_STEPS = (
    *("ClampBoundingBoxes", "ClampKeyPoints", "ConvertBoundingBoxFormat", "Identity"),
    *("LinearTransformation", "RGB", "RandomOrder", "SanitizeKeyPoints", "SetClampingMode"),
    "UniformTemporalSubsample",
)

# augpad's own steps never need these two, but many recipes have them.
BORROWED_STEPS = ("ToPILImage", "ToPureTensor")
ONLY_IN_TRANSFORMS = (
    *("AutoAugmentPolicy", "ConvertImageDtype", "InterpolationMode", "PILToTensor", "ToDtype"),
    *("ToImage", *BORROWED_STEPS),
)


def no_such_name(module: str, name: str, asker: FrameType) -> AttributeError | ImportError:
    """What a module's `__getattr__` raises. `asker` is the frame that looked the name up."""
    message = f"module {module!r} has no attribute {name!r}"
    if name in TORCHVISION_STEPS:
        message = (
            f"augpad has no {name}. Put torchvision's step in augpad's Compose, where it works as "
            f"it is: `from torchvision.transforms.v2 import {name}`."
        )
    elif name == "functional":
        message = "augpad has no functional. Keep importing it from torchvision.transforms."
    elif name in ONLY_IN_TRANSFORMS:
        message = f"{name} is not in {module}. Write `from augpad.transforms import {name}`."
    else:
        return AttributeError(message)
    # `from ... import` would replace an AttributeError's message, and `hasattr` takes no other.
    is_import = asker.f_code.co_code[asker.f_lasti] == dis.opmap["IMPORT_FROM"]
    return ImportError(message, name=module) if is_import else AttributeError(message)
