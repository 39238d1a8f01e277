"""`Backend`: all that augpad needs of an array library, and the back ends of NumPy."""

import contextlib
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from ._types import Array, DType, Host, Order, inverse


class Backend:
    """Serves any library that follows the array API. A subclass says what its library does better.

    Values that are no arrays get this back end too, which answers for them as for plain data.
    """

    channels_first = False  # whether the library's images have C before H and W, by custom
    noun = "an array"

    def namespace(self, array: Array) -> Any:
        import array_api_compat

        return array_api_compat.array_namespace(array)

    def kind(self, array: Array) -> str:
        return "array"

    def check(self, array: Array) -> None:
        """Refuse an array that is not dense."""

    # Devices -------------------------------------------------------------------------------------

    def device(self, array: Array) -> Any:
        return getattr(array, "device", None)

    def is_accelerated(self, array: Array) -> bool:
        """Whether it is on a device that has to be waited for, such as a GPU."""
        return False

    def lacks_float64(self, array: Array) -> bool:
        return False

    def to_host(self, array: Array) -> Host:
        """The values, in a dtype that NumPy has. This waits for the array's device."""
        if not hasattr(array, "__dlpack__"):
            return np.asarray(array)
        if np.__version__.startswith("2.0."):  # which cannot ask another device for a copy
            return np.from_dlpack(array)
        return np.from_dlpack(array, device="cpu")

    def upload(self, values: Array, like: Array, dtype: Any = None) -> Array:
        """Put values that change from call to call on `like`'s device, without waiting for it."""
        return self.namespace(like).asarray(values, dtype=dtype, device=self.device(like))

    def constant(self, values: Host, like: Array, dtype: Any = None) -> Array:
        """As `upload`, but a device may keep the result. So never write to it or hand it out."""
        return self.upload(values, like, dtype)

    def to_device(self, array: Array, device: Any) -> Array:
        """For a torch device. The arrays of other libraries stay where they are."""
        return array

    # The native kernels --------------------------------------------------------------------------

    def memory(self, array: Array) -> Host | None:
        """A NumPy view of the values or of their bits, if working on the view loses nothing."""
        return None

    def takes_cuda_kernels(self, array: Array) -> bool:
        """Whether it is on an NVIDIA GPU, and working on its memory there loses nothing."""
        return False

    def as_host(self, array: Array) -> Host | None:
        """As `memory`, but only if NumPy has the dtype and the array has no class to keep."""
        return None

    def as_hosts(self, arrays: Sequence[Any]) -> list[Host] | None:
        """`as_host` of all, if that is possible and quicker than working on them as they are."""
        return None

    def footprint(self, array: Array) -> Host | None:
        """An array at the same addresses, to find overlaps. Never read it: it may be a device's."""
        return None

    def is_written_through(self, array: Array, view: Host) -> bool:
        """Whether writing to the result of `as_host` changes the array. Autograd is told."""
        return True

    def wrapper(self, dtype: DType, cls: type | None = None) -> Callable[[Host], Array] | None:
        """What makes an array of this library from a kernel's output, unless that is one."""
        return None

    def from_host(
        self, result: Host, dtype: "DType | None" = None, cls: type | None = None
    ) -> Array:
        """The inverse of `memory`."""
        wrap = self.wrapper(result.dtype if dtype is None else dtype, cls)
        return wrap(result) if wrap else result

    # Subclasses that say what an array holds, such as torchvision's -----------------------------

    def pixel_class(self, array: Array) -> type | None:
        return None

    def plain(self, array: Array) -> Array:
        return array

    def with_class(self, array: Array, cls: type | None) -> Array:
        return array

    def wrap_like(self, array: Array, model: Array, **changes: Any) -> Array:
        """With the class of `model`, and with what that class notes, such as a format of boxes."""
        return array

    # Traces and gradients ------------------------------------------------------------------------

    traces_with_symbols = False  # whether a trace may leave lengths open, so nothing can be kept

    def is_traced(self, array: Array) -> bool:
        """Whether a tracer watches what happens to this array."""
        return False

    def is_recording(self, array: Array) -> bool:
        """Whether a graph is being made, which would hold a draw of Python's as a constant."""
        return False

    def is_capturing(self, array: Array) -> bool:
        """Whether a CUDA graph is being captured on the array's device."""
        return False

    def is_readable(self, array: Array) -> bool:
        """Whether `to_host` can fetch the values."""
        return True

    def draws_in_place(self, array: Array) -> bool:
        """Whether the draws for a part of a key are made where that part is."""
        return False

    def require(self, holds: Array, message: str) -> None:
        """Raise a `ValueError` unless all hold. A trace or a GPU raises its own, when it runs."""
        if not self.namespace(holds).all(holds):
            raise ValueError(message)

    def full_precision(self, draws: Array) -> contextlib.AbstractContextManager[object]:
        """Within it, arithmetic on these draws has 64 bits."""
        return contextlib.nullcontext()

    def over_shards(
        self,
        function: Callable[[Array, Array], Array],
        array: Array,
        draws: Array,
        shape: Sequence[int],
    ) -> Array:
        """`function(array, draws)`, whose result has this shape, also if they are sharded."""
        return function(array, draws)

    def pin_lengths(self, array: Array, axes: Collection[int]) -> Array:
        """Make a trace that holds positions along these axes refuse other lengths."""
        return array

    def detach(self, array: Array) -> Array:
        return array

    def takes_adjoint(self, array: Array) -> bool:
        """Whether a gradient is wanted, and `with_adjoint` finds it better than the library."""
        return False

    def with_adjoint(
        self, array: Array, forward: Callable[[Array], Array], adjoint: Callable[[Array], Array]
    ) -> Array:
        """`forward(array)`, a linear map whose gradient `adjoint` gives."""
        return forward(array)

    # Moving elements -----------------------------------------------------------------------------

    def memory_order(self, array: Array) -> Order:
        """Axes from outermost to innermost, for Fortran arrays and channels-last tensors."""
        return None

    def in_order(self, array: Array, order: Order) -> Array:
        """The same values in dense memory of this order, if the library's arrays have one."""
        return array

    def copy(self, array: Array) -> Array:
        return self.namespace(array).asarray(array, copy=True)

    def moved(self, move: Callable[..., Array], *arrays: Array) -> Array:
        """`move(*arrays)`, for a function that only moves elements, in any dtype they share."""
        return move(*arrays)

    def widened(self, array: Array) -> Array:
        """The same values in a dtype that the library has arithmetic for."""
        return array

    def take(self, array: Array, index: Array, axis: int) -> Array:
        """For one row of indices, of which none is negative."""
        return self.namespace(array).take(array, index, axis=axis)

    def take_along(self, array: Array, index: Array, axis: int) -> Array:
        """For indices of the array's rank, which broadcast against its other axes."""
        return self.namespace(array).take_along_axis(array, index, axis=axis)

    def concat(self, arrays: Sequence[Array], axis: int = 0) -> Array:
        xp = self.namespace(arrays[0])
        return self.moved(lambda *own: xp.concat(own, axis=axis), *arrays)

    def stack(self, arrays: Sequence[Array], axis: int = 0) -> Array:
        return self.namespace(arrays[0]).stack(list(arrays), axis=axis)

    def written(self, array: Array, index: tuple[Any, ...], values: Array) -> Array:
        """The array with `values` at `index`. It is changed in place if the library allows."""
        array[index] = values
        return array


class NumPy(Backend):
    def namespace(self, array: Array) -> Any:
        return np

    def to_host(self, array: Array) -> Host:
        return np.asarray(array)

    def memory(self, array: Array) -> Host | None:
        return np.asarray(array)

    def as_host(self, array: Array) -> Host | None:
        return self.memory(array)

    def footprint(self, array: Array) -> Host:
        return array

    def memory_order(self, array: Array) -> Order:
        return tuple(reversed(range(array.ndim))) if array.flags.fnc else None

    def in_order(self, array: Array, order: Order) -> Array:
        if type(array) is not np.ndarray:
            return array
        if order is None:
            return np.asarray(array, order="C")
        return np.asarray(array.transpose(order), order="C").transpose(inverse(order))

    def copy(self, array: Array) -> Array:
        return array.copy("K")

    def take(self, array: Array, index: Array, axis: int) -> Array:
        return array[(*[slice(None)] * axis, index)]  # `np.take` would first make it contiguous


class Masked(NumPy):
    """For `numpy.ma`. The kernels would lose the mask, so callers move it beside the data."""

    def memory(self, array: Array) -> None:
        return None

    def concat(self, arrays: Sequence[Array], axis: int = 0) -> Array:
        return np.ma.concatenate(arrays, axis)

    def stack(self, arrays: Sequence[Array], axis: int = 0) -> Array:
        return np.ma.stack(arrays, axis)


ARRAY_API, NUMPY, MASKED = Backend(), NumPy(), Masked()
