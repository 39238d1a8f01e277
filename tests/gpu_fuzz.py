"""Runs the fuzzers' checks, and each route that they run on the host once more on a GPU.

`python tests/gpu_fuzz.py 2000` uses a real GPU if there is one, and else the simulated one.
"""

import sys
import warnings
from unittest import mock

import fuzz
import numpy as np
import torch
from simulated_cuda import any_gpu
from tqdm import tqdm

from augpad.expr._values import Values
from augpad.ops._on_cuda import cuda_route
from augpad.run._route import Route

_NOT_OF_PIXELS = "junk", "vast", "expressions", "lazy", "backward", "visibility"
CHECKS = [
    check
    for check in (*fuzz.CHECKS, *fuzz.other_checks())
    if not any(word in check.__name__ for word in _NOT_OF_PIXELS)
]


def _compare(gpu, route, array, inputs, choices):
    kernel = cuda_route(route.for_kernels)
    dtypes = [each.dtype for each in route.passes] + [array.dtype]
    if not kernel or any(isinstance(x, np.dtype) and not _suits_torch(x) for x in dtypes):
        return False
    expected = route.native.run(array, inputs, choices, None, None)
    tensor = torch.from_numpy(array.copy("K")).to(gpu.name)
    result = kernel.run(tensor, Values(inputs, choices, route.passes[0].batched), None)
    if result is None:
        return False
    theirs = torch.from_numpy(expected).view(result.dtype)
    is_exact = all(each.form.is_exact for each in kernel._passes)
    tolerance = 0 if is_exact else 2e-2 if result.element_size() == 2 else 1e-5
    torch.testing.assert_close(result.cpu(), theirs, atol=tolerance, rtol=tolerance, equal_nan=True)
    return True


def _suits_torch(dtype):
    return dtype.char in "?bBhHiIlLefdFD" and dtype.isnative


def run(gpu, seeds):
    """Each seed picks a check, in turn. Returns how many routes have been compared."""
    compared, on_host = 0, Route.run

    def both(route, value, inputs, choices=None, *more):
        nonlocal compared
        result = on_host(route, value, inputs, choices, *more)
        is_native = (
            route.native
            and route.native.has_passes
            and not (route.window or any(x is not None for x in more))
        )
        if is_native and type(value) is np.ndarray:
            with warnings.catch_warnings(action="error", category=UserWarning):
                compared += _compare(gpu, route, value, inputs, choices)
        return result

    with mock.patch.object(Route, "run", both):
        for seed in seeds:
            fuzz.run(CHECKS[seed % len(CHECKS)], [seed])
    return compared


if __name__ == "__main__":
    with any_gpu("real" if torch.cuda.is_available() else "simulated") as found:
        seeds = range(*map(int, sys.argv[1:]))
        print(f"{run(found, tqdm(seeds, disable=None))} routes agree.")
