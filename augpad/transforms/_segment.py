"""A segment: neighbouring augpad steps, which draw and run as one."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from ..engine._arrays import Array, Host
from ..engine._cache import Cache
from ..engine._execute import tensors
from ._draws import Key
from ._inputs import (
    PIXEL_ROLES,
    ROLES,
    Call,
    Leaf,
    Roles,
    check_palettes,
    has_size,
    reference,
    take_apart,
)
from ._layout import Frame, frame_of
from ._scene import Scene, by_sample, sample_list
from ._script import Script
from ._streams import Stream, as_key, global_word, new_handle

_NOT_TENSORS = ("array", "pil", "list")


class Step(Protocol):
    _name: str
    _is_random: bool
    _makes_tensors: bool

    def _write(self, script: Script) -> None: ...


class Source(NamedTuple):
    """Where a step's word comes from: without a key, and with one."""

    stream: Stream | None = None
    seed: int = 0

    @property
    def next_word(self) -> Callable[[], int]:
        return self.stream.next_word if self.stream else global_word


class Drawn(NamedTuple):
    """The outcome for one image or batch, or for one sample of a list."""

    scene: Scene
    choices: Array


class Sample(NamedTuple):
    """The part of a call that has one frame: all of it, or entry `number` of its lists."""

    leaves: list[Leaf]
    image: Leaf
    layout: str | None
    number: int | None = None


class Segment:
    def __init__(self, layout: str | None, inputs: Roles | None) -> None:
        self.layout, self.inputs = layout, inputs
        self.makes_tensors = False
        self.sources: list[Source] = []
        self.handle = new_handle(self)
        self._steps: list[tuple[Step, int, int]] = []
        self._scenes: Cache[Scene] = Cache(512)

    def add(self, step: Step, place: int, source: Source) -> None:
        if step._is_random and source not in self.sources:
            self.sources.append(source)
        self._steps.append((step, place, self.sources.index(source) if step._is_random else 0))
        self.makes_tensors |= step._makes_tensors

    def scene(self, frame: Frame) -> Scene:
        script = Script(frame.sizes)
        for step, place, source in self._steps:
            script.begin(step, step._name, place, source)
            step._write(script)
        return Scene(frame, script.ops, script.sizes, script.draws)

    def scene_for(self, image: Leaf, layout: str | None, batched: bool, keep: bool) -> Scene:
        key = (image.signature(), layout, batched) if keep and image.role in PIXEL_ROLES else None
        scene = self._scenes.get(key)
        return scene or self._scenes.keep(key, self.scene(frame_of(image, layout, batched)))

    def scene_count(self) -> int:
        return len(self._scenes)

    def words(self, key: Key, traced: Array = None) -> list[Any]:
        if key:
            return [source.seed for source in self.sources]
        if traced is None:
            return [source.next_word() for source in self.sources]
        from ._graph import word_in_graph

        return [word_in_graph(source.stream, traced) for source in self.sources]

    def run(
        self,
        call: Call,
        layout: str | None,
        key: Any,
        batched: bool = False,
        indices: Host | None = None,
    ) -> Call:
        """With `batched`, axis 0 is N; `indices` then picks the samples of images and masks."""
        leaves, rebuild = take_apart(call, self.inputs)
        if indices is not None:
            for leaf in leaves:
                if leaf.role in PIXEL_ROLES:
                    leaf.shape = (len(indices), *leaf.shape[1:])
        traced = _traced_tensor(leaves)
        parts = () if key is None else as_key(key)
        for group, image, own_layout, number in samples_of(call, leaves, layout, parts):
            scene = self.scene_for(image, own_layout, batched, traced is None)
            if number in (None, 0):
                _check_replayable(leaves, bool(self.sources), bool(parts))
                words = self.words(parts, traced)
            check_keywords(call, scene.frame)
            choices = draw(scene, words, parts, number, traced is not None)
            scene.run(group, choices, indices, traced is None)
        return rebuild()


def samples_of(call: Call, leaves: list[Leaf], layout: str | None, key: Key) -> list[Sample]:
    image = reference(leaves)
    batch = sample_list(image, layout)
    if batch is None or layout is None:
        if image is None and layout and "N" in layout and _is_empty_list(call):
            return []
        return [Sample(leaves, _checked(image, leaves, call), layout)]
    _check_lengths(key, len(batch))
    single = layout.replace("N", "")
    return [
        Sample(group, _checked(reference(group), group, call), single, number)
        for number, group in enumerate(by_sample(leaves, len(batch)))
    ]


def draw(
    scene: Scene, words: list[Any], key: Key, number: int | None, traced: bool = False
) -> Array:
    """Draw for a scene, which is sample `number` of a list if that is given."""
    scene.sampler.check(key)
    samples = scene.frame.samples
    per_sample = bool(key) and any(map(_is_per_sample, key))
    if number is None and per_sample:
        _check_lengths(key, samples)
    elif per_sample:
        key = tuple([part[number] if _is_per_sample(part) else part for part in key])
    elif number is not None:
        key = (*key, number)
    numbered = samples is not None and not per_sample
    arguments = words, key, numbered, 1 if samples is None else samples
    if not traced:
        return scene.sampler.draw(*arguments)
    from ._graph import draw_in_graph

    return draw_in_graph(scene.sampler, *arguments)


def _is_per_sample(part: Any) -> bool:
    return getattr(part, "ndim", 0) > 0


def _check_lengths(key: Key, samples: int | None) -> None:
    for part in key:
        if _is_per_sample(part) and part.shape[0] != samples:
            given = "is not a batch" if samples is None else f"is a batch of {samples}"
            raise ValueError(
                f"The key has values for {part.shape[0]} samples, but the input {given}. A key of "
                "several parts is a tuple, such as (epoch, index)."
            )


def _is_empty_list(call: Call) -> bool:
    first = call.get("image") if isinstance(call, dict) else call and call[0]
    return isinstance(first, list) and not first


def _checked(image: Leaf | None, leaves: Sequence[Leaf], call: Call) -> Leaf:
    if image is None:
        got = list(call) if isinstance(call, dict) else [type(value).__name__ for value in call]
        raise TypeError(
            f"Found no image to transform in {got}. An image is a PIL image, or an array or "
            "tensor of two or more axes; as a keyword it is image=."
        )
    if len(leaves) > 1:
        check_palettes(leaves)
    return image


def check_keywords(call: Call, frame: Frame) -> None:
    for name, value in call.items() if isinstance(call, dict) else ():
        if name not in ROLES and has_size(value, list(frame.sizes.values())):
            raise TypeError(
                f"The keyword {name}= holds something of the image's size, which would not follow "
                f"the image. Pass it as one of {', '.join(ROLES)}; image= takes a list too."
            )


def _traced_tensor(leaves: Sequence[Leaf]) -> Array:
    """A tensor of the call, if a tracer is recording what happens to it."""
    for leaf in leaves:
        if leaf.kind not in _NOT_TENSORS:
            return leaf.value if tensors().is_traced() else None
    return None


def _check_replayable(leaves: Sequence[Leaf], is_random: bool, is_keyed: bool) -> None:
    """Refuse recordings that would repeat one draw for ever."""
    jax = sys.modules.get("jax")
    for leaf in leaves if is_random else ():
        if jax and not is_keyed and isinstance(leaf.value, jax.core.Tracer):
            raise TypeError(
                "Got a JAX tracer, and the trace would repeat one draw for ever. Call random "
                "transforms outside jit and grad, or fix the draw on purpose with key=."
            )
        if leaf.kind not in _NOT_TENSORS and leaf.value.is_cuda:
            if sys.modules["torch"].cuda.is_current_stream_capturing():
                raise RuntimeError(
                    "A CUDA graph would repeat one draw for ever. Augment before the captured part."
                )
            return
