"""A call's draws: on the host, on a key's device, or in a trace of torch's or JAX's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays._arrays import backend_of, is_jax, is_tracer, jax_backend, to_host
from ..arrays._types import Array
from ..batch._fields import Field
from ..batch._samples import key_for
from ..expr._draws import Drawer, Key
from ..expr._streams import Seeding


def traced_tensor(fields: Sequence[Field]) -> Array:
    """A tensor of the call, if one of torch's tracers is watching what happens to it."""
    for field in fields:
        if (backend := backend_of(field.value)).traces_with_symbols:
            return field.value if backend.is_traced(field.value) else None
    return None


def take_words(sources: Sequence[Seeding], key: Key, traced: Array = None) -> list[Any]:
    if key:
        return [source.keyed_word() for source in sources]
    if traced is None:
        return [source.next_word() for source in sources]
    from ..expr._traced import word_in_graph

    return [word_in_graph(source.stream, traced) for source in sources]


def draw_table(
    drawer: Drawer,
    inputs: Sequence[int],
    words: list[Any],
    key: Key,
    number: int | None,
    samples: int | None,
    traced: bool,
) -> Array:
    """For a batch of `samples`, or else for one image, which may be sample `number` of a list."""
    drawer = drawer if key else drawer.unkeyed
    arguments = inputs, words, *key_for(key, number, samples), 1 if samples is None else samples
    if not traced:
        return drawer.draw(*arguments)
    from ..expr._traced import draw_in_graph

    return draw_in_graph(drawer, *arguments)


def check_replayable(fields: Sequence[Field], key: Key) -> None:
    """Refuse recordings of a random step that would repeat one draw for ever."""
    for field in fields:
        if not key and is_jax(field.value) and jax_backend().is_recording(field.value):
            raise TypeError(
                "Got no key in a JAX trace, which would then repeat one draw for ever. Pass key=, "
                "with a traced integer or a jax.random key."
            )
        if backend_of(field.value).is_capturing(field.value):
            raise RuntimeError(
                "A CUDA graph would repeat one draw for ever. Augment before the captured part."
            )


def check_not_traced(image: object, what: object) -> None:
    """For a draw without a key that Python makes, and that a trace would hold as a constant."""
    if backend_of(image).is_recording(image):
        raise RuntimeError(
            f"{what} draws in Python, so a trace would repeat one draw for ever. Call it before "
            "the part that is traced or exported."
        )


def choices_for(field: Field, choices: Array) -> Array:
    """The choices where this field can use them. Into a JAX trace, it is the field that moves."""
    if isinstance(choices, np.ndarray):
        return choices
    if not is_tracer(choices):
        backend = backend_of(choices)
        serves = backend is backend_of(field.value) and (
            backend.is_accelerated(field.value) or not backend.is_accelerated(choices)
        )
        return choices if serves else to_host(choices)
    if field.kind != "array":
        got = {"pil": "a PIL image", "list": "a list"}.get(field.kind, "a tensor")
        raise TypeError(
            f"Got a traced JAX key, and {got} as {field.role}. Pass that as a JAX or NumPy array."
        )
    field.value = jax_backend().from_array(field.value)
    field.describe()
    return choices
