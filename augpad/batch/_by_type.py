"""torchvision's rules for roles and axes, which hold in a call of a stand-in for its steps."""

from collections.abc import Sequence

from ..support._errors import SpoiledInputError
from ._fields import TV_ROLES, Field, reference
from ._parts import Parts

_IMAGE_KINDS = ("pil", "Image", "Video")


def is_torchvisions_call(parts: Parts) -> bool:
    """torchvision takes no keywords and no arrays, so beside those augpad's own rules hold."""
    is_plain = parts.inputs is None and not isinstance(parts.root.model, dict)
    return is_plain and all(field.kind != "array" for field in (*parts.fields, *parts.passing))


def give_roles_by_type(parts: Parts) -> None:
    """Names play no part. A plain tensor is the image if it is the first and there is no other."""
    images = [field for field in parts.fields if field.kind in _IMAGE_KINDS]
    images = images or [field for field in parts.fields if field.kind == "tensor"][:1]
    for field in images:
        field.role, field.declared = "image", True
    parts.let_pass([x for x in parts.fields if x not in images and x.kind not in TV_ROLES])


def check_nothing_is_left_behind(parts: Parts, step: object) -> None:
    """For a step that moves pixels, beside inputs that pass through."""
    image = reference(parts.fields)
    size = image and _size_of(image)
    for field in parts.passing:
        if (field.given and 0 not in field.shape) or tuple(field.shape[-2:]) == size:
            where = "" if field.name is None else f" under {field.name!r}"
            what = f"named as {field.given}" if field.given else "of the image's size"
            raise SpoiledInputError(
                f"{step!r} would leave behind the plain {field.kind}{where}, which is {what}. To "
                "move it, wrap it in its class of tv_tensors, such as Mask, Image or "
                "BoundingBoxes, or give it a role in the transform's inputs. To leave it, give it "
                "the role None there."
            )


def _size_of(image: Field) -> Sequence[int]:
    if image.kind == "pil":
        return tuple(image.shape[:2])
    return tuple(getattr(image.value, "canvas_size", image.shape[-2:]))
