"""Other libraries' pad signatures, on arrays and tensors of any rank, dtype and width.

Each function has the original's argument names and order, and its values wherever the original
is defined. Negative widths crop first, and the remainder is padded.
"""

from collections.abc import Mapping as _Mapping, Sequence as _Sequence
from typing import Any as _Any

import numpy as _np

from .arrays import _arrays, _lazy, _types
from .padding import _arguments, _out
from .padding._pad import pad as _pad
from .support import _arguments as _checks

__all__ = ["copy_make_border", "mxnet_pad", "onnx_pad", "tf_pad", "torch_pad"]

_MXNET_MODES = {name: name for name in ("constant", "edge", "reflect", "symmetric", "wrap")}
_TF_MODES = {name.upper(): name for name in ("constant", "reflect", "symmetric", "wrap")}
_TORCH_MODES = {
    "constant": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
}
# By the values of OpenCV's BORDER_CONSTANT, _REPLICATE, _REFLECT, _WRAP and _REFLECT_101.
_OPENCV_MODES = {0: "constant", 1: "edge", 2: "symmetric", 3: "wrap", 4: "reflect"}
_BORDER_ISOLATED = 16  # a NumPy view is always isolated from the array around it


def mxnet_pad(data: _Any, mode: str, pad_width: _Sequence[int], constant_value: _Any = 0) -> _Any:
    """Pad as MXNet's `pad` does.

    Args:
        data: An array or tensor.
        mode: `"constant"`, `"edge"`, `"reflect"`, `"symmetric"` or `"wrap"`.
        pad_width: Two widths for each axis in turn: `(before_1, after_1, before_2, after_2, ...)`.
        constant_value: The border in mode `"constant"`.

    >>> import numpy as np
    >>> mxnet_pad(np.zeros((32, 32, 3), np.uint8), "constant", (4, 4, 4, 4, 0, 0)).shape
    (40, 40, 3)
    """
    data = _lazy.as_array(data)
    flat = _flat_widths(pad_width, data.ndim, "pad_width")
    widths = dict(enumerate(zip(flat[::2], flat[1::2], strict=True)))
    return _crop_then_pad(data, widths, _translate(mode, _MXNET_MODES), constant_value)


def onnx_pad(
    data: _Any,
    pads: _Sequence[int],
    constant_value: _Any = None,
    axes: _Sequence[int] | None = None,
    mode: str = "constant",
) -> _Any:
    """Pad as ONNX's `Pad` operator does.

    Args:
        data: An array or tensor.
        pads: The width before each axis, and then the width after each axis.
        constant_value: The border in mode `"constant"`. By default it is 0, or for text the empty
            string.
        axes: The axes that `pads` is about, by default all.
        mode: `"constant"`, `"edge"`, `"reflect"`, `"symmetric"` or `"wrap"`.

    >>> onnx_pad([1, 2, 3, 4], [-2, 1], mode="wrap")
    array([3, 4, 3])
    """
    data = _lazy.as_array(data)
    listed = _arguments.as_axes(axes, data.ndim)
    flat = _flat_widths(pads, len(listed), "pads")
    pairs = zip(flat[: len(listed)], flat[len(listed) :], strict=True)
    if constant_value is None:
        constant_value = "" if _types.host_dtype(data.dtype).kind in "OSTU" else 0
    widths = dict(zip(listed, pairs, strict=True))
    return _crop_then_pad(data, widths, _translate(mode, _MXNET_MODES), constant_value)


def tf_pad(
    tensor: _Any,
    paddings: _Sequence[_Sequence[int]],
    mode: str = "CONSTANT",
    constant_values: _Any = 0,
) -> _Any:
    """Pad as TensorFlow's `pad` does.

    Args:
        tensor: An array or tensor.
        paddings: A pair `[before, after]` for each axis.
        mode: `"CONSTANT"`, `"REFLECT"` or `"SYMMETRIC"`, or `"WRAP"`, which TensorFlow lacks.
        constant_values: The border in mode `"CONSTANT"`.

    >>> tf_pad([1, 2, 3], [[2, 0]], "SYMMETRIC")
    array([2, 1, 1, 2, 3])
    """
    tensor = _lazy.as_array(tensor)
    pairs = [_checks.as_ints(pair, "paddings") for pair in paddings]
    if len(pairs) != tensor.ndim or any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"paddings={paddings} must be {tensor.ndim} pairs, one per axis.")
    widths = {axis: (pair[0], pair[1]) for axis, pair in enumerate(pairs)}
    return _crop_then_pad(tensor, widths, _translate(str(mode).upper(), _TF_MODES), constant_values)


def torch_pad(input: _Any, pad: _Sequence[int], mode: str = "constant", value: _Any = None) -> _Any:
    """Pad as `torch.nn.functional.pad` does.

    Args:
        input: An array or tensor.
        pad: The widths before and after the last axis, then those of the axis before it, and so on.
        mode: `"constant"`, `"reflect"`, `"replicate"` or `"circular"`.
        value: The border in mode `"constant"`, by default 0.

    >>> torch_pad([1, 2, 3], (0, 4), "reflect")
    array([1, 2, 3, 2, 1, 2, 3])
    """
    array = _lazy.as_array(input)
    flat = _checks.as_ints(pad, "pad")
    if len(flat) % 2 or len(flat) > 2 * array.ndim:
        raise ValueError(f"pad={pad} must be pairs of widths, for at most {array.ndim} axes.")
    name = _translate(mode, _TORCH_MODES)
    if name != "constant" and value:
        raise ValueError(f"value={value} is for mode 'constant', but the mode is {mode!r}.")
    widths = {array.ndim - 1 - i // 2: (flat[i], flat[i + 1]) for i in range(0, len(flat), 2)}
    value = 0 if value is None else value
    kind = _types.host_dtype(array.dtype).kind
    if kind in "biu":  # torch truncates
        value = bool(value) if kind == "b" else int(value)
    # torch's reflection and replication read what a negative width on the other side removes.
    if name in ("reflect", "edge") and _torch_defines(array.shape, widths, name):
        growth = {axis: (max(a, 0), max(b, 0)) for axis, (a, b) in widths.items()}
        trims = {axis: (min(a, 0), min(b, 0)) for axis, (a, b) in widths.items()}
        if growth != widths:
            return _crop_then_pad(_crop_then_pad(array, growth, name, 0), trims, name, 0)
    return _crop_then_pad(array, widths, name, value)


def copy_make_border(
    src: _Any,
    top: int,
    bottom: int,
    left: int,
    right: int,
    borderType: int,
    dst: _Any = None,
    value: _Any = None,
) -> _Any:
    """Pad as OpenCV's `copyMakeBorder` does. An image with one channel keeps that axis.

    Args:
        src: An image whose first two axes are its height and width.
        top: The rows to add above.
        bottom: The rows to add below.
        left: The columns to add on the left.
        right: The columns to add on the right.
        borderType: One of OpenCV's constants, such as `cv2.BORDER_REFLECT_101`.
        dst: An array that receives the result. As in OpenCV, one of another size is not used.
        value: The constant border. As in OpenCV, it is rounded and saturated, and channels that it
            does not list get 0: a plain 128 on an RGB image is (128, 0, 0).

    >>> import numpy as np
    >>> copy_make_border(np.array([[1, 2, 3]]), 0, 0, 2, 0, 4)  # cv2.BORDER_REFLECT_101
    array([[3, 2, 1, 2, 3]])
    """
    image = _lazy.as_array(src)
    if image.ndim < 2:
        raise ValueError(f"src must have axes H and W, but its shape is {tuple(image.shape)}.")
    mode = _translate(_checks.as_int(borderType, "borderType") & ~_BORDER_ISOLATED, _OPENCV_MODES)
    above, below, before, after = _checks.as_ints((top, bottom, left, right), "the widths")
    widths = {0: (above, below), 1: (before, after)}
    fill, (height, width, *channels) = _opencv_fill(image, value), image.shape
    shape = height + above + below, width + before + after, *channels
    if _arrays.is_array(dst) and _arrays.backend_of(dst) is _arrays.backend_of(image):
        if dst.dtype != image.dtype or _with_channels(dst.shape) != _with_channels(shape):
            dst = None
        elif dst.ndim != image.ndim or _out.overlaps(dst, image):
            dst[...] = _crop_then_pad(image, widths, mode, fill).reshape(dst.shape)
            return dst
    return _crop_then_pad(image, widths, mode, fill, dst)


def _with_channels(shape: _Sequence[int]) -> tuple[int, ...]:
    return (*shape, 1) if len(shape) == 2 else tuple(shape)


def _opencv_fill(image: _Any, value: _Any) -> _Any:
    channels = image.shape[-1] if image.ndim > 2 else 1
    listed = _np.ravel(0 if value is None else value).astype(float)
    if channels > 4 and listed.size == 4 and (listed == listed[0]).all():
        listed = _np.full(channels, listed[0])  # OpenCV's one way to fill more than four channels
    pixel = _np.concatenate([listed, _np.zeros(channels)])[:channels]
    dtype = _types.host_dtype(image.dtype)
    if dtype.kind in "iu":
        limits = _np.iinfo(dtype)
        return [min(max(round(number), limits.min), limits.max) for number in pixel.tolist()]
    return pixel != 0 if dtype.kind == "b" else pixel


def _torch_defines(shape: _Sequence[int], widths: dict[int, tuple[int, int]], mode: str) -> bool:
    return all(
        shape[axis] + sum(pair) >= 0 and (mode == "edge" or max(pair) < shape[axis])
        for axis, pair in widths.items()
    )


def _translate(mode: _Any, modes: _Mapping[_Any, str]) -> str:
    if mode not in modes:
        raise ValueError(f"Mode {mode!r} is not supported. Use one of {list(modes)}.")
    return modes[mode]


def _flat_widths(widths: _Any, axes: int, name: str) -> tuple[int, ...]:
    flat = _checks.as_ints(widths, name)
    if len(flat) != 2 * axes:
        raise ValueError(f"{name} has {len(flat)} entries, but {axes} axes need {2 * axes}.")
    return flat


def _crop_then_pad(
    array: _Any, widths: dict[int, tuple[int, int]], mode: str, fill: _Any, out: _Any = None
) -> _Any:
    kept = [slice(None)] * array.ndim
    growth = []
    for axis, (before, after) in widths.items():
        length = array.shape[axis]
        size = length + before + after
        if size < 0:
            raise ValueError(
                f"Widths {(before, after)} remove {length - size} elements from axis {axis}, which "
                f"has only {length}."
            )
        # A width that removes more than the axis holds eats into the border on the other side.
        start = min(max(-before, 0), length)
        stop = max(length + min(after, 0), start)
        before = min(max(before, 0), size)
        kept[axis] = slice(start, stop)
        growth.append((before, size - before - (stop - start)))
    fill = fill if mode == "constant" else None
    return _pad(array[(*kept, ...)], growth, mode, axes=list(widths), fill=fill, out=out)
