"""`Plan`: one draw of a transform, to repeat or to undo."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..engine._arrays import Host, is_tensor, untraced
from ._arguments import as_fill
from ._inputs import Call, Leaf, as_call, as_result, check_palettes, take_apart
from ._layout import Frame, check_layout, frame_of
from ._pipeline import Foreign, Pipeline
from ._scene import Undoing, by_sample
from ._script import Erase, Mirror, Op, Reframe, spelled
from ._segment import Drawn, check_keywords, draw, samples_of
from ._stored import FORMAT, check_format
from ._streams import as_key


class Plan:
    """One draw of a transform, which `transform.sample` returns. It prints and pickles.

    >>> import numpy as np, augpad
    >>> plan = augpad.PadTo(multiple=4).sample(np.zeros((4, 5)))
    >>> plan
    Plan(4x5 -> 4x8: H offset 0, W offset -1)
    """

    def __init__(self, transform: Any, samples: list[list[Drawn]], is_list: bool) -> None:
        self._transform = transform
        self._samples = samples  # one, or one per entry of a list; each has a draw per segment
        self._is_list = is_list

    def apply(self, *inputs: Any, **named: Any) -> Any:
        """Repeat the draw on inputs in any of the transform's call forms.

        >>> import numpy as np, augpad
        >>> image = np.arange(64).reshape(8, 8)
        >>> plan = augpad.PadCrop(2).sample(image)
        >>> np.array_equal(plan.apply(image) * 2, plan.apply(mask=image * 2)["mask"])
        True
        """
        return untraced(self._apply, as_call(inputs, named))

    def _apply(self, call: Call) -> Any:
        for index, segment in enumerate(self._transform._pipeline.segments):
            leaves, rebuild = take_apart(call, segment.inputs)
            for group, drawn in zip(self._groups(leaves), self._samples, strict=True):
                scene, choices = drawn[index]
                check_palettes(group)
                check_keywords(call, scene.frame)
                scene.run(group, choices)
            call = rebuild()
        return as_result(call)

    def invert(self, y: Any, *, fill: Any = 0, layout: str | None = None) -> Any:
        """Undo the geometry on `y`, which has the transform's output size and any channels.

        Borders are discarded, and what was cropped away becomes `fill`. Without `layout`, `y` is
        read as the transform's output was, or else with its spatial axes last.

        >>> import numpy as np, augpad
        >>> plan = augpad.PadTo(multiple=8).sample(np.zeros((5, 6, 3)))
        >>> plan.invert(np.zeros((1, 21, 8, 8))).shape
        (1, 21, 5, 6)
        """
        return untraced(self._invert, y, as_fill(fill), check_layout(layout))

    def _invert(self, y: Any, fill: Any, layout: str | None) -> Any:
        if layout and self._is_list:
            layout = layout.replace("N", "")
        leaves, rebuild = take_apart((y,), None)
        for group, drawn in zip(self._groups(leaves), self._samples, strict=True):
            for scene, choices in reversed(drawn):
                Undoing(scene.frame_after(), scene.ops, fill, layout).run(group, choices)
                for leaf in group:
                    leaf.describe()
        return as_result(rebuild())

    def _groups(self, leaves: list[Leaf]) -> list[list[Leaf]]:
        if self._samples and not leaves:
            raise TypeError("Found no image, mask, boxes or keypoints for the plan to move.")
        return by_sample(leaves, len(self._samples)) if self._is_list else [leaves]

    def __repr__(self) -> str:
        samples = []
        for drawn in self._samples:
            sizes = f"{spelled(drawn[0].scene.frame.sizes)} -> {spelled(drawn[-1].scene.sizes)}"
            moves = [
                text for scene, choices in drawn for op in scene.ops for text in _told(op, choices)
            ]
            samples.append(f"{sizes}: {', '.join(moves)}" if moves else sizes)
        return f"Plan({'; '.join(samples)})"

    def __reduce__(self) -> tuple[Any, ...]:
        samples = [
            {**drawn[0].scene.frame._asdict(), "choices": [part.choices.tolist() for part in drawn]}
            for drawn in self._samples
        ]
        return restore_plan, (FORMAT, self._transform, samples, self._is_list)


def sample_plan(transform: Any, call: Call, key: Any) -> Plan:
    pipeline: Pipeline = transform._pipeline
    for stage in pipeline.stages:
        if isinstance(stage, Foreign):
            raise TypeError(
                f"Cannot make a plan of the foreign step {stage.step!r}. Sample from a Compose of "
                "augpad's transforms alone."
            )
    first, parts = pipeline.segments[0], () if key is None else as_key(key)
    listed = samples_of(call, take_apart(call, first.inputs)[0], first.layout, parts)
    words = [segment.words(parts) for segment in pipeline.segments]
    samples = []
    for _, image, layout, number in listed:
        frame, drawn = frame_of(image, layout, False), []
        for segment, own_words in zip(pipeline.segments, words, strict=True):
            scene = segment.scene(frame)
            choices = draw(scene, own_words, parts, number)
            drawn.append(Drawn(scene, choices.numpy(force=True) if is_tensor(choices) else choices))
            frame = scene.frame_after()
        samples.append(drawn)
    return Plan(transform, samples, is_list=not listed or listed[0].number is not None)


def restore_plan(version: int, transform: Any, stored: list[dict[str, Any]], is_list: bool) -> Plan:
    """Pickles name this function: it keeps its place and opens every released format."""
    check_format(version, "plan")
    samples = []
    for sample in stored:
        frame, drawn = Frame(*[sample[name] for name in Frame._fields]), []
        for segment, rows in zip(transform._pipeline.segments, sample["choices"], strict=True):
            scene = segment.scene(frame)
            choices = np.array(rows, np.int64).reshape(len(rows), len(scene.sampler.draws))
            drawn.append(Drawn(scene, choices))
            frame = scene.frame_after()
        samples.append(drawn)
    return Plan(transform, samples, is_list)


def _told(op: Op, choices: Host) -> Sequence[str]:
    def shown(values: Host) -> str:
        return str(values[0]) if len(values) == 1 else np.array2string(values, threshold=8)

    def start(window: Reframe) -> str:
        if window.slot < 0:
            return str(window.offset)
        return shown(window.offset + window.scale * choices[:, window.slot])

    if isinstance(op, Reframe):
        return [f"{op.axis} offset {start(op)}"]
    if isinstance(op, Mirror):
        return [f"{op.axis} flip {shown(choices[:, op.slot] != 0)}"]
    if isinstance(op, Erase):
        *windows, switch = op.spans
        places = [f"{window.axis} cutout {start(window)}" for window in windows]
        return [*places, f"cutout {shown(choices[:, switch.slot] != 0)}"]
    return []
