"""A call's draws: on the host, on a key's device, or in a trace of torch's or JAX's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..executors._execute import tensors
from ..expressions._draws import Key, Sampler
from ..support._arrays import Array, is_jax, is_tensor, jax_side
from ._leaves import Leaf
from ._samples import key_for
from ._streams import Source


def traced_tensor(leaves: Sequence[Leaf]) -> Array:
    """A tensor of the call, if one of torch's tracers is watching what happens to it."""
    for leaf in leaves:
        if is_tensor(leaf.value):
            return leaf.value if tensors().is_traced() else None
    return None


def take_words(sources: Sequence[Source], key: Key, traced: Array = None) -> list[Any]:
    if key:
        return [source.keyed_word() for source in sources]
    if traced is None:
        return [source.next_word() for source in sources]
    from ._traced import word_in_graph

    return [word_in_graph(source.stream, traced) for source in sources]


def draw_table(
    sampler: Sampler,
    inputs: Sequence[int],
    words: list[Any],
    key: Key,
    number: int | None,
    samples: int | None,
    traced: bool,
) -> Array:
    """For a batch of `samples`, or else for one image, which may be sample `number` of a list."""
    sampler = sampler if key else sampler.unkeyed
    arguments = inputs, words, *key_for(key, number, samples), 1 if samples is None else samples
    if not traced:
        return sampler.draw(*arguments)
    from ._traced import draw_in_graph

    return draw_in_graph(sampler, *arguments)


def check_replayable(leaves: Sequence[Leaf], key: Key) -> None:
    """Refuse recordings of a random step that would repeat one draw for ever."""
    for leaf in leaves:
        if not key and is_jax(leaf.value) and jax_side().is_tracing(leaf.value):
            raise TypeError(
                "Got no key in a JAX trace, which would then repeat one draw for ever. Pass key=, "
                "with a traced integer or a jax.random key."
            )
        if is_tensor(leaf.value) and tensors().is_capturing(leaf.value.device):
            raise RuntimeError(
                "A CUDA graph would repeat one draw for ever. Augment before the captured part."
            )


def check_not_traced(image: object, what: object) -> None:
    """For a draw without a key that Python makes, and that a trace would hold as a constant."""
    is_torchs = is_tensor(image) and tensors().is_recording()
    if is_torchs or (is_jax(image) and jax_side().is_tracing(image)):
        raise RuntimeError(
            f"{what} draws in Python, so a trace would repeat one draw for ever. Call it before "
            "the part that is traced or exported."
        )


def choices_for(leaf: Leaf, choices: Array) -> Array:
    """The choices where this leaf can use them. Into a JAX trace, it is the leaf that moves."""
    if isinstance(choices, np.ndarray):
        return choices
    if is_tensor(choices):
        serves = is_tensor(leaf.value) and (choices.is_cpu or not leaf.value.is_cpu)
        return choices if serves else choices.numpy(force=True)
    if leaf.kind != "array":
        got = {"pil": "a PIL image", "list": "a list"}.get(leaf.kind, "a tensor")
        raise TypeError(
            f"Got a traced JAX key, and {got} as {leaf.role}. Pass that as a JAX or NumPy array."
        )
    leaf.value = jax_side().jnp.asarray(leaf.value)
    leaf.describe()
    return choices
