"""A trial: every step under each tracer. The tests try only a few, as compiling them is slow."""

import io

import jax
import numpy as np
import pytest
import torch
from pipelines import ALL, MIXING, Keyed, inputs_for, pipeline
from torch.utils._pytree import tree_map

each_step = pytest.mark.parametrize("name", ALL)


def assert_close(result, expected):
    """A compiler may fuse a product into a sum, which can move a byte by one."""
    for ours, theirs in zip(*map(jax.tree.leaves, (result, expected)), strict=True):
        assert ours.dtype == theirs.dtype
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4 if ours.dtype.kind == "f" else 1)
        assert np.isclose(ours, theirs, atol=1e-4).mean() > 0.98


@each_step
def test_jax_jit(name):
    transform, inputs = pipeline(name), inputs_for(name)
    jitted = jax.jit(lambda inputs, key: transform(**inputs, key=key))
    for key in range(8):
        assert_close(jitted(inputs, key), transform(**inputs, key=key))


@each_step
def test_torch_export(name):
    module, inputs = Keyed(pipeline(name)), tree_map(torch.from_numpy, inputs_for(name))
    file = io.BytesIO()
    torch.export.save(torch.export.export(module, (inputs, torch.tensor(0))), file)
    file.seek(0)
    loaded = torch.export.load(file).module()
    for key in torch.arange(8):
        assert_close(loaded(inputs, key), module(inputs, key))


@each_step
def test_torch_compile(name):
    torch.compiler.reset()
    module, inputs = Keyed(pipeline(name)), tree_map(torch.from_numpy, inputs_for(name))
    compiled = torch.compile(module, fullgraph=name not in MIXING, backend="aot_eager")
    for key in torch.arange(8):
        assert_close(compiled(inputs, key), module(inputs, key))
