"""One input on its way through other people's steps: its axes rearranged, and put back."""

import math
import sys
from collections.abc import Sequence

import numpy as np

from ..executors._coordinates import COORDINATE_ROLES
from ..support import _pil
from ..support._arrays import Array, Host, is_tensor, memory_order, namespace

# The order of axes that each library expects. "." is any other axis, such as a mask's instances.
CHANNELS_FIRST = "NT.DCHW"
CHANNELS_LAST = "NT.DHWC"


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

    def form(self) -> tuple[object, ...]:
        """Restore it, and return what the images of a batch must share to be stacked."""
        value = self.restore()
        value = value[0] if type(value) is tuple and value else value
        return (tuple(value.shape), value.dtype) if hasattr(value, "dtype") else ()

    def size(self, axes: str = "HW") -> tuple[int, ...]:
        """The lengths of those of `axes` that it has."""
        shape = shape_of(self.value)
        return tuple([int(shape[self.layout.index(axis)]) for axis in axes if axis in self.layout])

    def as_tensor(self) -> Array:
        """As torchvision takes it: a tensor with channels first. An image always has the axis C."""
        value, layout = self.value, self.layout
        if "C" not in layout and self.role == "image":
            value, layout = (
                (value if is_tensor(value) else as_numpy(value))[..., None],
                layout + "C",
            )
        if not is_tensor(value):
            value = as_numpy(value)
        self.layout = ordered(layout, CHANNELS_FIRST)
        self.value = to_tensor(transposed(value, layout, self.layout))
        return self.value

    def as_array(self) -> Host:
        """As albumentations takes it: a NumPy array with channels last."""
        layout, self.layout = self.layout, ordered(self.layout, CHANNELS_LAST)
        self.value = transposed(as_numpy(self.value), layout, self.layout)
        return self.value

    def convert(self, value: Array, layout: str) -> None:
        """Take the result of a step whose job is to change the kind or the layout."""
        self.value = self.original = value
        self.layout = self.original_layout = layout

    def restore(self, dense: bool = False) -> Array:
        """Go back to the kind and layout that came in; with `dense`, in that order of memory."""
        value = self.value
        if value is self.original or self.role in COORDINATE_ROLES:
            self.layout = self.original_layout
            return value
        dense = dense and (self.layout != self.original_layout or not is_tensor(self.original))
        if type(value) is tuple:  # the crops of FiveCrop
            value = tuple([self._restored(crop) for crop in value])
        else:
            value = self._restored(value)
        self.value = self.original = value = _contiguous(value) if dense else value
        self.layout = self.original_layout
        return value

    def _restored(self, value: Array) -> Array:
        original, layout, wanted = self.original, self.layout, self.original_layout
        if not hasattr(value, "shape"):  # a PIL image, which has stayed one
            return value
        if not is_tensor(original):
            value = as_numpy(value)
        if layout != wanted:
            value, layout, wanted = _match_channels(value, layout, wanted, is_tensor(original))
            value = transposed(value, layout, wanted)
        self.original_layout = wanted
        return to_kind_of(original, value)


def _match_channels(value: Array, layout: str, wanted: str, first: bool) -> tuple[Array, str, str]:
    """Drop an axis C that was only added for the library, unless the step has filled it."""
    if "C" not in layout:
        return value, layout, wanted.replace("C", "")
    if "C" in wanted:
        return value, layout, wanted
    axis = layout.index("C")
    if value.shape[axis] == 1:
        return value.squeeze(axis), layout.replace("C", ""), wanted
    return value, layout, ordered(wanted + "C", "NT.CDHW") if first else wanted + "C"


def shape_of(value: Array) -> tuple[int, ...]:
    return value.shape if hasattr(value, "shape") else _pil.look(value)[1]


def ordered(layout: str, order: str) -> str:
    if layout in ("HWC", "CHW"):  # sorting would cost as much as a small flip
        return "HWC" if order[-1] == "C" else "CHW"
    return "".join(sorted(layout, key=order.index))


def transposed(value: Array, layout: str, wanted: str) -> Array:
    """A view of a NumPy array or a tensor with its axes in another order."""
    if layout == wanted:
        return value
    axes = [layout.index(axis) for axis in wanted]
    return value.transpose(axes) if isinstance(value, np.ndarray) else value.permute(axes)


def as_numpy(value: Array) -> Host:
    """A NumPy array in native byte order, which shares the value's memory if it can."""
    if type(value) is not np.ndarray:
        if is_tensor(value):
            return value.cpu().numpy()  # which refuses to cut a gradient
        if _pil.is_pil(value):
            _pil.look(value)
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
    tv_tensors = sys.modules.get("torchvision.tv_tensors")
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


def _contiguous(value: Array) -> Array:
    if type(value) is np.ndarray:
        return value if value.flags.c_contiguous else value.copy()
    if type(value) is tuple:
        return tuple(map(_contiguous, value))
    return to_kind_of(value, value.contiguous()) if is_tensor(value) else value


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
    if type(first) is tuple:  # the crops of FiveCrop
        return tuple(
            [gathered(list(crops), axis, original) for crops in zip(*samples, strict=True)]
        )
    if isinstance(original, np.ndarray) and original.dtype == object:
        return np.fromiter(samples, object)
    if not hasattr(first, "dtype") or any(sample.shape != first.shape for sample in samples):
        return samples
    if isinstance(first, (np.ndarray, np.generic)):
        shape = (*first.shape[:axis], len(samples), *first.shape[axis:])
        dtype = np.result_type(*{sample.dtype for sample in samples})
        return np.stack(samples, axis, out=np.empty(shape, dtype))  # `out` fixes the order
    if not is_tensor(first):
        return namespace(first).stack(samples, axis=axis)
    if hasattr(first, "format"):  # torchvision's boxes, which have no axis for samples
        return samples
    torch = sys.modules["torch"]
    batch = torch.stack(samples, axis).contiguous()
    if is_tensor(original) and batch.ndim == original.ndim == 4 and memory_order(original):
        batch = batch.contiguous(memory_format=torch.channels_last)
    return (
        sys.modules["torchvision.tv_tensors"].wrap(batch, like=first)
        if is_tv_tensor(first)
        else batch
    )
