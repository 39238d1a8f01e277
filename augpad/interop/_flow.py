"""Takes flow through a library's geometric step, though no library knows of vectors.

The step moves the field's pixels, and three points, which show how it turns and scales vectors.
"""

from collections.abc import Callable

import numpy as np

from ..arrays._arrays import is_tensor, namespace
from ..arrays._types import Array, Host, along, dtype_name, host_dtype
from ._items import Item
from ._sample import Sample

ADVICE = (
    "Another library's step can move flow only if it is a flip, a crop, a resize or an affine "
    "map, and its border is not mirrored. Use augpad's own step."
)
# A third channel holds this, and so tells the field's own pixels from the image's fill.
_MARK = -4096.0


def call_with_flow(call: Callable[[Sample], object], sample: Sample, role: str) -> None:
    """`role` is the one under which the library moves a field, and leaves its values alone."""
    flows = [item for item in sample.items if item.role == "flow"]
    others = [item for item in sample.items if item.role != "flow"]
    height, width = sample.items[0].size()
    marked = [_marked(flow, role) for flow in flows]
    points = Item(np.array([[0.0, 0], [width, 0], [0, height]]), "keypoints", "", True)
    pixels = [item for item in others if item.has_pixels]
    tables = [item for item in others if not item.has_pixels]
    inner = Sample([*pixels, *marked, *tables, points], sample.extras, sample.word)
    call(inner)
    sample.added = inner.added
    matrix = (points.value[1:] - points.value[0]).T / (width, height)
    is_whole = abs(matrix - matrix.round()) < 1e-6  # a library may work in float32
    for flow, moved in zip(flows, marked, strict=True):
        field = _turned(moved, np.where(is_whole, matrix.round(), matrix), flow.value.dtype)
        if role == "mask" and is_tensor(field):  # as albumentations' converters make it
            flow.convert(field, moved.layout)
        else:
            flow.value, flow.layout = field, moved.layout


def _marked(flow: Item, role: str) -> Item:
    field = flow.as_tensor() if role == "image" else flow.as_array()
    axis, xp = flow.layout.find("C"), namespace(field)
    if axis < 0 or field.shape[axis] != 2 or host_dtype(field.dtype).kind != "f":
        raise ValueError(
            f"Flow must be floats with the two channels u, v, but got shape {tuple(field.shape)} "
            f"and dtype {dtype_name(field.dtype)}, read as {flow.layout}."
        )
    field = xp.astype(field, xp.result_type(field.dtype, xp.float32), copy=False)
    mark = xp.full_like(field[along(axis, 0, 1)], _MARK)
    return Item(xp.concat([field, mark], axis=axis), role, flow.layout)


def _turned(moved: Item, matrix: Host, dtype: object) -> Array:
    xp, axis = namespace(moved.value), moved.layout.index("C")
    *parts, mark = (moved.value[along(axis, n, n + 1)] for n in range(3))
    rows = [
        sum(entry * part for entry, part in zip(row, parts, strict=True) if entry)
        for row in matrix.tolist()
    ]
    field = xp.where(abs(mark - _MARK) < 1, xp.concat(rows, axis=axis), 0.0)
    return xp.astype(field, getattr(xp, dtype_name(dtype)), copy=False)
