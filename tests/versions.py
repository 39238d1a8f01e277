"""Marks for tests of what older libraries lack. `make oldest` runs the rest against those."""

import importlib.metadata

import pytest


def version_of(name):
    return tuple(map(int, importlib.metadata.version(name).split(".")[:2]))


def needs(name, *version):
    reason = f"needs {name} {'.'.join(map(str, version))}"
    return pytest.mark.skipif(version_of(name) < version, reason=reason)


def needs_torch(*version):
    return needs("torch", *version)


# For a test whose reference, or whose way of calling it, is that of today's torchvision.
needs_todays_torchvision = needs("torchvision", 0, 29)
needs_keypoints = needs("torchvision", 0, 23)
