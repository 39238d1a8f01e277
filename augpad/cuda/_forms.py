"""What a pass tells the kernels of a GPU. Nothing here needs torch or CUDA."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..arrays._types import DType
from ..expr._symbols import Number


class CudaForm(NamedTuple):
    """The first three are as in a `NativeForm`, for the function in csrc/cuda/`name`.h."""

    name: str
    parameters: Mapping[str, Sequence[Number]]
    settings: Mapping[str, Any]  # each value of an int or a text gets a kernel of its own
    suits: Number = 1  # if this is 0 for a sample, the call runs without the kernel
    held_bytes: Number = 0  # that each sample keeps until a later pass
    is_view: bool = False  # it only picks a window, which the next pass may read where it lies
    is_exact: bool = True  # if not, it sums floats in another order than the host does
    source_shape: Sequence[Number] | None = None  # if the route's inputs do not list it


class CudaPass(NamedTuple):
    """A pass as one sample sees it, so with no axis N."""

    form: CudaForm
    letters: str
    shape: Sequence[Number]
    order: Sequence[int]
    source_dtype: DType
    dtype: DType
    when: Number
