"""One input on its way through other people's steps: its axes rearranged, and put back."""

import math
import sys
from collections.abc import Mapping, Sequence

import numpy as np

from ..arrays import _pil
from ..arrays._arrays import is_tensor, memory_order, namespace
from ..arrays._types import Array, Host
from ..batch._fields import COORDINATE_ROLES, kind_of
from ..batch._parts import refilled
from ..padding._pad import pad
from ..support._imports import imported

# The order of axes that each library expects. "." is any other axis, such as a mask's instances.
CHANNELS_FIRST = "NT.DCHW"
CHANNELS_LAST = "NT.DHWC"
_USUAL_AXES = {("HWC", "CHW"): (2, 0, 1), ("CHW", "HWC"): (1, 2, 0)}


class Item:
    """An image, a mask or a table of coordinates, in the form that the last step left it in.

    `original` and `original_layout` say what the caller is to get back. A step whose job is to
    convert replaces them. Coordinates have the layout "", or "N" if they are stacked.
    """

    __slots__ = ("is_declared", "layout", "original", "original_layout", "role", "value")

    def __init__(self, value: Array, role: str, layout: str, is_declared: bool = False) -> None:
        self.value = self.original = value
        self.layout = self.original_layout = layout
        self.role, self.is_declared = role, is_declared

    @property
    def has_pixels(self) -> bool:
        return self.role not in COORDINATE_ROLES

    def size(self, axes: str = "HW") -> tuple[int, ...]:
        """The lengths of those of `axes` that it has."""
        shape = shape_of(first_picture(self.value))
        return tuple([int(shape[self.layout.index(axis)]) for axis in axes if axis in self.layout])

    def as_tensor(self, dense: bool = False) -> Array:
        """As torchvision takes it: a tensor with channels first. An image always has the axis C.

        With `dense`, what was no tensor is copied, so that its memory is in that order too.
        """
        value, layout = self.value, self.layout
        is_host = type(value) is np.ndarray or not is_tensor(value)
        if is_host:
            value = as_numpy(value)
        if "C" not in layout and self.role == "image":
            value, layout = value[..., None], layout + "C"
        self.layout = ordered(layout, CHANNELS_FIRST)
        value = transposed(value, layout, self.layout)
        if is_host:
            value = sys.modules["torch"].from_numpy(copied(value)) if dense else to_tensor(value)
        self.value = value
        return value

    def as_array(self) -> Host:
        """As albumentations takes it: a NumPy array with channels last."""
        layout, self.layout = self.layout, ordered(self.layout, CHANNELS_LAST)
        self.value = transposed(as_numpy(self.value), layout, self.layout)
        return self.value

    def keep(self, value: Array) -> None:
        """Take the result of a step that returns the kind that it was given."""
        self.value = value
        picture = value[0] if type(value) is tuple else value
        if not hasattr(picture, "shape"):  # its mode may have changed
            self.layout = "HWC"[: len(shape_of(picture))]

    def convert(self, value: Array, layout: str) -> None:
        """Take the result of a step whose job is to change the kind or the layout."""
        self.value = self.original = value
        self.layout = self.original_layout = layout

    def restore(self, dense: bool = False) -> Array:
        """Go back to the kind and layout that came in; with `dense`, in that order of memory."""
        value, layout = self.value, self.layout
        if value is not self.original and self.role not in COORDINATE_ROLES:
            if type(value) is tuple:  # the crops of FiveCrop
                value = tuple([self._restored(crop, layout, dense) for crop in value])
            else:
                value = self._restored(value, layout, dense)
            self.value = self.original = value
        self.layout = self.original_layout
        return value

    def _restored(self, value: Array, layout: str, dense: bool) -> Array:
        original, wanted = self.original, self.original_layout
        if not hasattr(value, "shape"):  # a PIL image, which has stayed one
            self.original_layout = layout
            return value
        is_host = type(original) is np.ndarray or not is_tensor(original)
        if is_host:
            value = as_numpy(value)
        if len(layout) != len(wanted):
            value, layout, wanted = _match_channels(value, layout, wanted, not is_host)
            self.original_layout = wanted
        value = transposed(value, layout, wanted)
        if type(value) is np.ndarray:
            value = copied(value) if dense and not value.flags.c_contiguous else value
        elif dense and layout != wanted:
            value = value.contiguous()
        return value if type(original) is np.ndarray else to_kind_of(original, value)


def _match_channels(value: Array, layout: str, wanted: str, first: bool) -> tuple[Array, str, str]:
    """Drop an axis C that was only added for the library, unless the step has filled it."""
    if "C" not in layout:
        return value, layout, wanted.replace("C", "")
    axis = layout.index("C")
    if value.shape[axis] == 1:
        return value.squeeze(axis), layout.replace("C", ""), wanted
    return value, layout, ordered(wanted + "C", "NT.CDHW") if first else wanted + "C"


def first_picture(value: Array) -> Array:
    """A step may make several images of one, as FiveCrop does, in a tuple, a list or a dict."""
    while type(value) is not np.ndarray and isinstance(value, (tuple, list, dict)) and value:
        value = next(iter(value.values() if isinstance(value, Mapping) else value))
    return value


def are_several_pictures(samples: Sequence[Array]) -> bool:
    """Whether each is a container of one form, which starts with an image."""
    first = samples[0]
    if (
        not isinstance(first, (tuple, list, Mapping))
        or kind_of(picture := first_picture(first)) is None
    ):
        return False
    names = set(first) if isinstance(first, Mapping) else None
    return len(getattr(picture, "shape", "HW")) > 1 and all(
        type(x) is type(first) and len(x) == len(first) and (not names or set(x) == names)
        for x in samples
    )


def form_of(image: Array) -> object:
    """What the images of a batch must share to be stacked."""
    image = first_picture(image)
    return (tuple(image.shape), image.dtype) if hasattr(image, "dtype") else ()


def shape_of(value: Array) -> tuple[int, ...]:
    return value.shape if hasattr(value, "shape") else _pil.form_of(value)[1]


def ordered(layout: str, order: str) -> str:
    if layout in ("HWC", "CHW"):  # sorting would cost as much as a small flip
        return "HWC" if order[-1] == "C" else "CHW"
    return "".join(sorted(layout, key=order.index))


def transposed(value: Array, layout: str, wanted: str) -> Array:
    """A view of a NumPy array or a tensor with its axes in another order."""
    if layout == wanted:
        return value
    axes = _USUAL_AXES.get((layout, wanted)) or [layout.index(axis) for axis in wanted]
    return value.transpose(axes) if isinstance(value, np.ndarray) else value.permute(axes)


def as_numpy(value: Array) -> Host:
    """A NumPy array in native byte order, which shares the value's memory if it can."""
    if type(value) is not np.ndarray:
        if is_tensor(value):
            return (value if value.is_cpu else value.cpu()).numpy()  # refuses to cut a gradient
        if _pil.is_pil(value):
            _pil.form_of(value)
            value = _pil.read(value)
        value = np.asarray(value)
    return value if value.dtype.isnative else value.astype(value.dtype.newbyteorder("="))


def to_tensor(value: Array) -> Array:
    if not isinstance(value, np.ndarray):
        return value
    strides = value.strides
    if (
        not value.flags.behaved
        or min(strides, default=0) < 0
        or math.gcd(*strides) % value.itemsize
    ):
        value = value.copy()  # torch takes no read-only or unaligned memory, nor negative strides
    return sys.modules["torch"].from_numpy(value)


def to_kind_of(original: Array, value: Array) -> Array:
    """A NumPy array or a tensor, as the kind of thing that `original` is."""
    if isinstance(original, np.ndarray):
        return value
    if is_tensor(original):
        if not is_tensor(value):
            value = to_tensor(value).to(original.device)
        plain = sys.modules["torch"].Tensor
        kind = type(original) if is_tv_tensor(original) else plain
        return value if type(value) is kind else value.as_subclass(kind)
    if _pil.is_pil(original):
        return _to_pil(np.ascontiguousarray(value), original)
    return namespace(original).asarray(value) if hasattr(original, "__dlpack__") else value


def is_tv_tensor(value: object) -> bool:
    tv_tensors = imported("torchvision.tv_tensors")
    return tv_tensors is not None and isinstance(value, tv_tensors.TVTensor)


def _to_pil(pixels: Host, original: Array) -> Array:
    """A picture of the original's mode if the pixels still fit it, or else of the mode for them."""
    shape, dtype = _pil.describe(original)
    if pixels.shape[2:] == shape[2:] and pixels.dtype == dtype.newbyteorder("="):
        return _pil.writer(original.mode)(pixels.astype(dtype, copy=False), original)
    if pixels.dtype == np.uint8 and (pixels.ndim == 2 or pixels.shape[2] <= 4):
        return sys.modules["PIL.Image"].fromarray(
            pixels.squeeze(2) if pixels.shape[2:] == (1,) else pixels
        )
    return pixels  # as no mode holds normalised colours


def copied(array: Host) -> Host:
    """A copy in C order. NumPy takes up to twenty times as long to move the axis of channels."""
    return array.copy() if array.flags.fnc else pad(array, 0)


def unstacked(value: Array, axis: int) -> Sequence[Array]:
    """The samples of a batch, each of the batch's own class."""
    if isinstance(value, (list, tuple)):
        return value
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return list(np.moveaxis(np.asanyarray(value), axis, 0))
    if not is_tensor(value):
        return namespace(value).unstack(value, axis=axis)
    if not is_tv_tensor(value):
        return value.unbind(axis)
    wrap = sys.modules["torchvision.tv_tensors"].wrap
    return [wrap(sample, like=value) for sample in value.unbind(axis)]


def gathered(samples: list[Array], axis: int, original: Array) -> Array:
    """The results for the samples of `original`: stacked as it was if they can be, or in a list."""
    first = samples[0]
    if isinstance(original, (list, tuple)):
        return type(original)(samples)
    if are_several_pictures(samples):
        names = first if isinstance(first, Mapping) else range(len(first))
        return refilled(first, [gathered([x[n] for x in samples], axis, original) for n in names])
    if isinstance(first, (int, float)):
        return np.array(samples)
    if isinstance(original, np.ndarray) and original.dtype == object:
        return np.fromiter(samples, object)
    if not hasattr(first, "dtype") or any(sample.shape != first.shape for sample in samples):
        return samples
    if isinstance(first, (np.ndarray, np.generic)):
        batch = np.stack(samples, axis)  # in the samples' order of memory
        return batch if batch.flags.c_contiguous else copied(batch)
    if not is_tensor(first):
        return namespace(first).stack(samples, axis=axis)
    if hasattr(first, "format"):  # torchvision's boxes, which have no axis for samples
        return samples
    torch = sys.modules["torch"]
    batch = torch.stack(samples, axis).contiguous()
    if is_tensor(original) and batch.ndim == original.ndim == 4 and memory_order(original):
        batch = batch.contiguous(memory_format=torch.channels_last)
    if is_tv_tensor(first):
        return sys.modules["torchvision.tv_tensors"].wrap(batch, like=first)
    return batch
