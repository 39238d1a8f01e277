from unittest import mock

from augpad.arrays import _native


def without_kernels():
    """A context in which calls run as if the kernels had not been built."""
    return mock.patch.object(_native, "kernels", None)
