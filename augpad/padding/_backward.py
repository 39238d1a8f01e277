"""The work of `pad_backward`: the adjoint of the gather that pads."""

from collections.abc import Sequence
from typing import NamedTuple

from ..arrays._arrays import backend_of, is_masked, namespace
from ..arrays._types import Array, DType, Order
from ..expr._symbols import Number
from ..expr._values import Values
from ..ops._adjoint import adjoint
from ..ops._gather import INDEX_MODES, GatherPass, gather_pass
from ..support._arguments import check_extendable
from ._arguments import Axes, PadWidth, as_widths
from ._dispatch import Dispatcher
from ._pad import grown_shape, modes_by_axis, padding_maps


class _Backward(NamedTuple):
    shape: tuple[Number, ...]
    forward: GatherPass

    def run(self, grad: Array, values: Values, out: Array) -> Array:
        shape = tuple(map(values, self.shape))
        if is_masked(grad):
            raise TypeError("pad_backward takes no masked arrays. Call .filled(0) first.")
        sums = adjoint(self.forward, backend_of(grad).widened(grad), values, shape)
        return namespace(grad).astype(sums, grad.dtype, copy=False)


def _prepare_backward(
    padded: tuple[Number, ...],
    dtype: DType,
    order: Order,
    pad_width: PadWidth,
    mode: str | Sequence[str],
    axes: Axes | None,
) -> _Backward:
    listed, widths = as_widths(pad_width, axes, len(padded))
    modes = modes_by_axis(mode, pad_width, listed, len(padded), INDEX_MODES)
    shape = grown_shape(padded, [(-before, -after) for before, after in widths])
    for axis, length in enumerate(shape):
        if length < 0:
            raise ValueError(
                f"grad of shape {padded} is too short on axis {axis} for widths {widths[axis]}. "
                "It must have the shape of pad's output."
            )
        if any(widths[axis]):
            check_extendable(axis, length, modes[axis])
    return _Backward(shape, gather_pass(padding_maps(shape, widths, modes), dtype))


BACKWARDS = Dispatcher(_prepare_backward)
