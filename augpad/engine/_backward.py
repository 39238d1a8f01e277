"""The work of `pad_backward`: the adjoint of the gather that pads."""

from collections.abc import Sequence
from typing import NamedTuple

from ..executors._adjoint import adjoint
from ..executors._execute import tensors
from ..executors._gather import INDEX_MODES, GatherPass, gather_pass
from ..expressions._symbols import Number
from ..expressions._values import Values
from ..support._arguments import check_extendable
from ..support._arrays import Array, DType, Order, is_masked, is_tensor, namespace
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
        if not is_tensor(grad):
            sums = adjoint(self.forward, grad, values, shape)
            return namespace(grad).astype(sums, grad.dtype, copy=False)
        return adjoint(self.forward, tensors().widened(grad), values, shape).to(grad.dtype)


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
