"""The back end for JAX: its keys, traces and shards. This is imported once an array is at hand."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.random import threefry2x32_p

from ._backend import Backend
from ._types import Array, Host


def _is_tracer(value: object) -> bool:
    return isinstance(value, jax.core.Tracer)


def with_64_bits() -> contextlib.AbstractContextManager[object]:
    """Draws and positions need int64 and float64. None of those reaches the caller."""
    if not hasattr(jax, "enable_x64"):
        raise RuntimeError(
            f"A traced key needs JAX 0.8 or later, but this is {jax.__version__}. Upgrade it, or "
            "call the transform outside jit, vmap and scan."
        )
    return jax.enable_x64(True)


def _explicit_sharding(array: Array) -> Any:
    """The sharding in the array's type, if the array lies on a mesh with explicit axes."""
    sharding = getattr(jax, "typeof", lambda array: None)(array)
    sharding = getattr(sharding, "sharding", None)
    if sharding is None or not getattr(sharding.mesh, "explicit_axes", ()):
        return None
    return sharding


class Jax(Backend):
    def device(self, array: Array) -> Any:
        """None for an array that is traced or sharded, as JAX itself places what joins those."""
        return None if _is_tracer(array) or len(array.devices()) > 1 else array.device

    def to_host(self, array: Array) -> Host:
        return np.asarray(array)

    def from_array(self, array: Array) -> Array:
        return jnp.asarray(array)

    def written(self, array: Array, index: tuple[Any, ...], values: Array) -> Array:
        return array.at[index].set(values)

    def is_traced(self, array: Array) -> bool:
        return _is_tracer(array)

    draws_in_place = is_traced

    def is_recording(self, array: Array) -> bool:
        """Also for an array that the traced function has not been given, but closes over."""
        return _is_tracer(array) or _is_tracer(jax.lax.iota(np.int32, 1))

    def is_readable(self, array: Array) -> bool:
        return not _is_tracer(array)

    def full_precision(self, draws: Array) -> contextlib.AbstractContextManager[object]:
        return with_64_bits() if _is_tracer(draws) else contextlib.nullcontext()

    def require(self, holds: Array, message: str) -> None:
        def check(holds: Host) -> None:
            if not holds.all():
                raise ValueError(message)

        jax.debug.callback(check, holds) if _is_tracer(holds) else check(holds)

    def is_random_key(self, value: Array, is_whole_key: bool) -> bool:
        """Among other parts, two uint32 may be the indices of two samples, and are read so."""
        if jnp.issubdtype(value.dtype, jax.dtypes.prng_key):
            return True
        return (
            value.dtype == np.uint32 and value.shape[-1:] == (2,) and value.ndim + is_whole_key > 1
        )

    def key_parts(self, key: Array) -> list[Array]:
        """Each pair of a `jax.random` key's words as an int64, so that `key(7)` draws as 7 does."""
        words = key if key.dtype == np.uint32 else jax.random.key_data(key)
        with with_64_bits() if _is_tracer(words) else contextlib.nullcontext():
            wide = (self.unsharded(words) if _is_tracer(words) else np.asarray(words)).astype(
                np.int64
            )
            return [wide[..., at] << 32 | wide[..., at + 1] for at in range(0, wide.shape[-1], 2)]

    def threefry(self, key: Sequence[Array], block: Sequence[Array]) -> tuple[Array, Array]:
        """JAX has the same cipher as one operation, which compiles sooner than its 130 steps."""
        words = [jnp.asarray(word, np.int64).astype(np.uint32) for word in (*key, *block)]
        low, high = threefry2x32_p.bind(*jnp.broadcast_arrays(*words))
        return low.astype(np.int64), high.astype(np.int64)

    def opaque(self, operands: Sequence[Array]) -> list[Array]:
        """The same float64s, hidden from the compiler so that each operation rounds on its own.

        XLA would fuse a product into a sum, regroup constants and multiply by a divisor's inverse,
        and it drops `optimization_barrier` before it has finished. One operand must be drawn.
        """
        bits = [jax.lax.bitcast_convert_type(each, np.int64) for each in operands]
        some = next(each for each in bits if each.ndim) & 0xFFFF
        zero = (jax.lax.rem(some * some, np.int64(7)) == 3).astype(np.int64)  # no square leaves 3
        return [jax.lax.bitcast_convert_type(each ^ zero, np.float64) for each in bits]

    def call_on_host(
        self,
        function: Callable[[Host, Host], Host],
        array: Array,
        choices: Array,
        shape: Sequence[int],
        dtype: Any,
    ) -> Array:
        """Call `function(array, choices)` each time the traced code runs."""

        def call(array: Array, choices: Array) -> Host:
            return function(np.asarray(array), np.asarray(choices).astype(np.int64))

        # A callback would cut an int64 down to an int32, and no choice needs more than 32 bits.
        result, narrow = jax.ShapeDtypeStruct(shape, dtype), choices.astype(np.uint32)
        return jax.pure_callback(call, result, array, narrow, vmap_method="sequential")

    def unsharded(self, tracer: Array) -> Array:
        sharding = _explicit_sharding(tracer)
        if sharding is None:
            return tracer
        return jax.sharding.reshard(tracer, sharding.update(spec=jax.sharding.PartitionSpec()))

    def over_shards(
        self,
        function: Callable[[Array, Array], Array],
        array: Array,
        draws: Array,
        shape: Sequence[int],
    ) -> Array:
        """`function(array, draws)`, of this shape. An axis that keeps its length keeps its shards.

        On explicit axes JAX wants to be told how each gather is sharded, so the compiler is asked.
        """
        sharding = _explicit_sharding(array)
        if sharding is None:
            return function(array, draws)
        sizes = zip(sharding.spec, array.shape, shape, strict=False)
        spec = jax.sharding.PartitionSpec(
            *[name if old == new else None for name, old, new in sizes]
        )
        mesh = (
            jax.sharding.use_abstract_mesh(sharding.mesh)
            if _is_tracer(array)
            else jax.set_mesh(array.sharding.mesh)
        )
        with mesh:
            if _is_tracer(draws):  # only what is an argument moves to the compiler's mesh
                return jax.sharding.auto_axes(function, out_sharding=spec)(array, draws)
            return jax.sharding.auto_axes(lambda own: function(own, draws), out_sharding=spec)(
                array
            )


JAX = Jax()
