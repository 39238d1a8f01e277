"""Traced keys, shards and bfloat16. `make traces` tries every step, as compiling them is slow."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from oracle import MEAN, STD, assert_same
from pipelines import inputs_for, pipeline

import augpad
from augpad.arrays import _jax
from augpad.expr._code import Draw
from augpad.expr._draws import drawn
from augpad.expr._functions import exp, sin_cos
from augpad.expr._values import Values

pytestmark = pytest.mark.filterwarnings("error")  # JAX warns where it cuts 64 bits down
IMAGES = inputs_for("Pad")["image"]
CLOSED_OVER = jnp.asarray(IMAGES)
BASIC = augpad.Compose([augpad.PadCrop(3), augpad.RandomHorizontalFlip()], seed=2**63 + 5)


def assert_same_trees(result, expected):
    for ours, theirs in zip(jax.tree.leaves(result), jax.tree.leaves(expected), strict=True):
        assert ours.dtype == theirs.dtype
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("name", ["RandomResizedCrop", "RandomChoice", "ScaleJitter", "CutMix"])
def test_a_traced_key_gives_the_draws_of_a_plain_one(name):
    transform, inputs = pipeline(name), inputs_for(name)
    jitted = jax.jit(lambda inputs, key: transform(**inputs, key=key))
    for key in range(-5, 5):
        assert_same_trees(jitted(inputs, key), transform(**inputs, key=key))
    assert not jax.config.jax_enable_x64


def test_each_form_of_key():
    indices = np.array([7, 2**31 + 1, 0, 3], np.uint32)
    keys = jax.random.split(jax.random.key(0), 4)
    words = np.asarray(jax.random.key_data(keys)).astype(np.uint64)
    numbers = words[:, 0] << np.uint64(32) | words[:, 1]
    jitted = jax.jit(lambda key: BASIC(IMAGES, key=key))
    for key, plain in [
        (jax.random.key(7), 7),
        (jax.random.PRNGKey(7), 7),
        (keys, numbers),
        (jax.random.key_data(keys), numbers),
        ((keys[1], jnp.asarray(indices)), (int(numbers[1]), indices)),
        (jax.random.key(7, impl="rbg"), (7, 7)),
    ]:
        expected = BASIC(IMAGES, key=plain)
        assert_same(BASIC(IMAGES, key=key), expected)
        assert_same(np.asarray(jitted(key)), expected)


def test_vmap_scan_and_grad():
    one = jax.jit(lambda image, key: BASIC(image, key=(3, key)))
    expected, keys = BASIC(IMAGES, key=3), jnp.arange(4)
    assert_same(np.asarray(jax.vmap(one)(IMAGES, keys)), expected)
    _, scanned = jax.lax.scan(lambda _, pair: (0, one(*pair)), 0, (IMAGES, keys))
    assert_same(np.asarray(scanned), expected)

    # Each pixel's gradient is the number of times that it shows.
    places = np.arange(1, 37, dtype=np.float32).reshape(6, 6)
    slope = jax.grad(lambda image, key: one(image, key).sum())(places, 1)
    assert_same(np.asarray(slope), np.isin(places, BASIC(places, key=(3, 1))).astype(np.float32))


def test_xla_rounds_reals_as_the_host_does():
    degrees = drawn(Draw(0, 0, 0, 0), 2**32) / 7.0 * 0.3 * 1e-6 - 90.1 + 0.7
    number = sin_cos(degrees)[0] * exp(degrees / 100.0, 1)
    choices = np.random.default_rng(0).integers(2**32, size=(1, 999))
    with _jax.with_64_bits():
        traced = jax.jit(lambda choices: Values((), choices)(number))(choices)
    assert_same(np.asarray(traced), Values((), choices, batched=True)(number))


def test_fixed_sizes_need_no_call_to_the_host():
    transform = pipeline("RandomResizedCrop", "RandomRotate90", "RandomErasing", "Normalize")
    assert "callback" not in str(jax.make_jaxpr(lambda key: transform(IMAGES, key=key))(0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, key: BASIC(x), "no key"),
        (lambda x, key: BASIC(CLOSED_OVER), "no key"),
        (
            lambda x, key: augpad.RandomResize(4, 9)(x[0], key=key),
            "size of this transform's output",
        ),
        (lambda x, key: BASIC.sample(x, key=key), "plans"),
        (lambda x, key: augpad.Lambda(lambda x, rng: x)(x, key=key), "your own steps"),
        (lambda x, key: BASIC(image=x[0], bboxes=[[0, 0, 1, 1]], key=key), "a list as bboxes"),
        (lambda x, key: BASIC(x, key=key * 0.5), "must be an integer"),
        (lambda x, key: augpad.ToTensor()(x), "a JAX trace cannot hold"),
    ],
)
def test_what_cannot_be_traced_says_why(call, message):
    with pytest.raises(TypeError, match=message):
        jax.make_jaxpr(call)(IMAGES, 0)


def test_a_traced_label_outside_the_classes_gives_nan():
    mix = jax.jit(lambda labels: augpad.MixUp(num_classes=4)(IMAGES, labels, key=0)[1])
    assert np.isnan(mix(jnp.array([0, 1, 9, 3]))).all(1).tolist() == [False, False, True, True]


def test_a_drawn_size_that_fails_a_check_raises_when_it_runs():
    transform = augpad.Compose([augpad.RandomResize(4, 9), augpad.RandomCrop(10)])
    with pytest.raises(Exception, match="drawn size"):
        jax.jit(lambda key: transform(IMAGES[0], key=key))(0).block_until_ready()
        jax.effects_barrier()


@pytest.mark.parametrize("name", ["Pad", "Normalize", "Resize", "RandomErasing", "MixUp"])
def test_bfloat16(name):
    transform, inputs = pipeline(name), inputs_for(name, jnp.bfloat16)
    expected = transform(**inputs | {"image": inputs["image"].astype(np.float32)}, key=0)["image"]
    for call in jax.jit(lambda x: transform(**x, key=0)), lambda x: transform(**x, key=0):
        result = call(inputs)["image"]  # first of JAX, then of NumPy
        assert_same(np.asarray(result), expected.astype(jnp.bfloat16))


def test_sharded_arrays(python):
    code = f"""
        import jax, numpy as np, augpad
        from jax.sharding import AxisType, NamedSharding, PartitionSpec

        images = np.random.default_rng(0).integers(256, size=(4, 6, 6, 3), dtype=np.uint8)
        steps = [augpad.PadCrop(2), augpad.Normalize({MEAN}, {STD}), augpad.MixUp(num_classes=4)]
        transform, labels = augpad.Compose(steps), np.arange(4, dtype=np.int32)
        expected = transform(images, labels, key=labels)
        for kind in AxisType.Auto, AxisType.Explicit:
            sharding = NamedSharding(jax.make_mesh((2,), ("data",), (kind,)), PartitionSpec("data"))
            x, y = jax.device_put((images, labels), sharding)
            for call in transform, jax.jit(transform):
                results = call(x, y, key=y)
                assert results[0].addressable_shards[0].data.shape == (2, 6, 6, 3)
                for ours, theirs in zip(results, expected):
                    np.testing.assert_allclose(ours, theirs, atol=1e-6)
            with jax.set_mesh(sharding.mesh):
                mixed, _ = jax.jit(transform)(x, y, key=y)
            np.testing.assert_allclose(mixed, expected[0], atol=1e-6)
            for mode in "wrap", "maximum":
                np.testing.assert_array_equal(augpad.pad(x, 1, mode), np.pad(images, 1, mode))
    """
    python(code=code, XLA_FLAGS="--xla_force_host_platform_device_count=2")
