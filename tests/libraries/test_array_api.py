import random

import array_api_strict
import fuzz
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from oracle import MODES, assert_same

import augpad

libraries = pytest.mark.parametrize("xp", [array_api_strict, jnp])
ARRAY = np.arange(12, dtype="f4").reshape(3, 4) ** 2
WIDTHS = (1, 7), (2, 0)


@libraries
@pytest.mark.parametrize("mode", [*MODES, "linear_ramp", "maximum", "mean", "median", "minimum"])
def test_pad(xp, mode):
    result = augpad.pad(xp.asarray(ARRAY), WIDTHS, mode)
    assert type(result) is type(xp.asarray(ARRAY)) and result.dtype == xp.float32
    np.testing.assert_allclose(np.from_dlpack(result), np.pad(ARRAY, WIDTHS, mode), rtol=1e-6)


@libraries
def test_the_other_functions(xp):
    for function in (
        lambda x: augpad.crop(x, (-2, 1), 3, fill=5),
        lambda x: augpad.flip(x, 0),
        lambda x: augpad.pad_backward(x, 1, "symmetric"),
        lambda x: augpad.pad_stack([x, x[1:, 2:]], return_mask=True)[1],
        lambda x: augpad.PadCrop(2)(image=x, bboxes=x, key=1)["bboxes"],
    ):
        assert_same(np.from_dlpack(function(xp.asarray(ARRAY))), function(ARRAY))


@libraries
@pytest.mark.parametrize("seed", range(12))
def test_transforms(xp, seed):
    rng = random.Random(seed)
    _, transform, _, shape = fuzz.random_chain(rng, fuzz.LAYOUTS)
    array = fuzz.random_array(rng, shape, "u1").copy()
    assert_same(np.from_dlpack(transform(xp.asarray(array), key=0)), transform(array, key=0))


@pytest.mark.parametrize("mode", [*MODES, "mean"])
def test_pad_under_jit_and_grad(mode):
    def loss(pad):
        return jax.jit(jax.value_and_grad(lambda x: (pad(x, WIDTHS, mode) ** 2).sum()))(ARRAY)

    for ours, theirs in zip(loss(augpad.pad), loss(jnp.pad), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)


def test_a_draw_is_never_baked_into_a_jax_trace():
    with pytest.raises(TypeError, match="no key in a JAX trace"):
        jax.jit(lambda x: augpad.PadCrop(1)(x))(ARRAY)
    assert_same(np.asarray(jax.jit(lambda x: augpad.Pad(1)(x))(ARRAY)), np.pad(ARRAY, 1))
