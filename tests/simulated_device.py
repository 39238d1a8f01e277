"""A device for machines without one. Its tensors say "meta", but hold values, in host memory.

It refuses what a real one does: operands from two devices, arithmetic and indexing on the wide
unsigned dtypes (as CUDA), and if asked float64 (as MPS). It lists each upload, each wait, and each
of torch's operators that would launch a kernel.
"""

import contextlib
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from augpad.arrays import _torch, _torch_devices

aten = torch.ops.aten
DEVICE = torch.device("meta")
COPIES = aten._to_copy.default, aten.copy_.default, aten.clone.default
# The host has to know a value, or the size of a result that depends on values.
WAITS = aten._local_scalar_dense, aten.nonzero, aten.equal, aten.masked_select, aten._unique2
ALLOCATIONS = aten.empty, aten.empty_strided, aten.empty_like, aten.new_empty
WIDE_UNSIGNED = torch.uint16, torch.uint32, torch.uint64


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, values.shape, values.stride(), dtype=values.dtype, device=DEVICE
        )
        tensor.held = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), options=None):
        raise RuntimeError("A tensor of the simulated device was used after its end.")

    def numpy(self, force=False):
        assert force, "A device's tensor is no NumPy array."
        return self.detach().cpu().numpy()

    def is_conj(self):
        return self.held.is_conj()

    def tolist(self):
        return self.cpu().tolist()


class Device(TorchDispatchMode):
    def __init__(self, has_float64):
        super().__init__()
        self.has_float64, self.may_wait = has_float64, True
        self.uploads = []  # the tensors, as they were on the host
        self.launches, self.waits = [], []
        self.allocated = []  # the bytes of each tensor that was made empty

    def forget(self):
        for record in self.uploads, self.launches, self.waits, self.allocated:
            record.clear()

    def check_upload(self, tensor, non_blocking):
        assert not non_blocking, "Only CUDA may be sent memory without a wait."

    def check_use(self, tensors, results):
        """For a device with streams. The results are the tensors that the operator has made."""

    @contextlib.contextmanager
    def without_waiting(self):
        self.may_wait = False
        yield
        self.may_wait = True

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        options = dict(options or {})
        tensors = [x for x in tree_leaves((arguments, options)) if isinstance(x, torch.Tensor)]
        here = [x for x in tensors if isinstance(x, OnDevice)]
        there = [x for x in tensors if not isinstance(x, OnDevice)]
        target = options.get("device") or (DEVICE if here else None)
        if not here and target != DEVICE:
            return function(*arguments, **options)

        is_view = function.is_view or function is aten._unsafe_view.default
        is_free = is_view or function.overloadpacket in ALLOCATIONS
        if function in COPIES and there and target == DEVICE:
            self.uploads.append(there[0].clone())
            self.check_upload(there[0], options.get("non_blocking"))
        elif function is not aten._assert_async.msg:
            assert all(x.ndim == 0 for x in there), f"{function} got tensors of two devices."
        if (function in COPIES and target != DEVICE) or function.overloadpacket in WAITS:
            assert self.may_wait, f"{function} waits for the device."
            self.waits.append(function)
        elif not (is_free or (function in COPIES and there)):
            self.launches.append(function)
        if not (function in COPIES or is_free):
            assert all(x.dtype not in WIDE_UNSIGNED for x in here), f"{function} lacks the dtype."

        if "device" in options:
            options["device"] = torch.device("cpu")
        arguments, options = tree_map_only(OnDevice, lambda x: x.held, (arguments, options))
        result = function(*arguments, **options)
        if function.overloadpacket in ALLOCATIONS:
            self.allocated.append(result.nbytes)
        if not is_view:
            self.check_use([x.held for x in here], tree_leaves(result) if target == DEVICE else [])
        return result if target != DEVICE else tree_map(lambda x: self._put(x, function), result)

    def _put(self, value, function):
        if not isinstance(value, torch.Tensor):
            return value
        assert self.has_float64 or value.dtype != torch.float64, f"{function} gives float64."
        return OnDevice(value)


@contextlib.contextmanager
def simulated_device(has_float64=True, cls=Device):
    """While this is entered, augpad takes the path that it takes on a GPU."""
    modes = _torch._dispatch_modes
    with (
        cls(has_float64) as device,
        # To augpad the simulation must look like neither a tracer nor a device without values.
        mock.patch.object(_torch, "_dispatch_modes", lambda: modes() - 1),
        mock.patch.object(_torch_devices, "_disable_current_modes", contextlib.nullcontext),
        mock.patch.object(_torch_devices, "_has_values", lambda tensor: True),
        mock.patch.object(_torch, "_DEVICES_WITHOUT_FLOAT64", () if has_float64 else ("meta",)),
        mock.patch.dict(_torch_devices._kept, clear=True),
    ):
        yield device
