"""The steps that blank parts of an image or reorder its channels. They leave the targets alone."""

from dataclasses import KW_ONLY
from typing import Annotated, Any

from ..expr._symbols import Number, floor, maximum, nearest
from ..ops._channels import DropChannels, ShuffleChannels
from ..ops._cover import Cover
from ..run._script import Script
from ..support._fills import as_fill
from ._arguments import Lengths, Probability, Range, interval, whole_interval
from ._declaration import Argument
from ._step import RandomValueStep

_MOST_HOLES = 256

_Fill = Annotated[
    Any,
    Argument(
        as_fill, text="A number or one per channel, in the units that the image has at this step."
    ),
]


class CoarseDropout(RandomValueStep):
    """Cover a drawn number of boxes, which lie inside the image. Masks, boxes and points stay.

    Args:
        holes: How many, up to 256, or a range `(low, high)` to draw that from, with both ends.
        size: Each side of a hole as a share of the image's, or a range `(low, high)` from which
            each side is drawn. In a volume, a hole has a depth too.

    >>> import numpy as np, augpad
    >>> int(augpad.CoarseDropout(1, 0.25, fill=1)(np.zeros((8, 16), np.uint8)).sum())
    8
    """

    holes: Annotated[Any, whole_interval(0, _MOST_HOLES, is_input=False)] = (1, 8)
    size: Annotated[Range, interval(0, 1, may_be_one=True)] = (0.05, 0.2)
    fill: _Fill = 0
    _: KW_ONLY
    p: Probability = 1.0

    def _describe(self, script: Script) -> None:
        count, when = script.among("holes", self.holes), script.sometimes(self.p)
        boxes: list[dict[str, tuple[Number, Number]]] = [{} for _ in range(self.holes[1])]
        for hole, box in enumerate(boxes):
            for axis, length in script.sizes.items():
                side = maximum(nearest(length * script.within(f"size {axis}{hole}", self.size)), 1)
                first = floor(script.uniform(f"{axis}{hole}") * (length - side + 1))
                box[axis] = first, first + side * (hole < count)
        if boxes:
            drawn = {"holes": count}
            script.add(Cover(step=self._name, when=when, drawn=drawn, boxes=boxes, fill=self.fill))


class ChannelDropout(RandomValueStep):
    """Replace drawn channels by one value. At least one channel must be left.

    Args:
        count: How many, or a range `(low, high)` to draw that from, with both ends.

    >>> import numpy as np, augpad
    >>> sorted(augpad.ChannelDropout()(np.full((1, 1, 3), 9, np.uint8)).ravel().tolist())
    [0, 9, 9]
    """

    count: Annotated[Lengths, whole_interval(0, 2**20)] = 1
    fill: _Fill = 0
    _: KW_ONLY
    p: Probability = 1.0

    def _describe(self, script: Script) -> None:
        count = script.among("count", self.count)
        dropping = DropChannels(
            step=self._name,
            when=script.sometimes(self.p),
            drawn={"channels dropped": count},
            key=script.key("channels"),
            count=count,
            greatest_count=self._arguments["count"][1],
            fill=self.fill,
        )
        script.add(dropping)


class RandomChannelPermutation(RandomValueStep):
    """Put the channels in a drawn order. All orders are equally likely, the given one too.

    >>> import numpy as np, augpad
    >>> shuffle, pixel = augpad.RandomChannelPermutation(), np.array([[[1, 2, 3]]], np.uint8)
    >>> len({shuffle(pixel, key=key).tobytes() for key in range(100)})
    6
    """

    _: KW_ONLY
    p: Probability = 1.0

    def _describe(self, script: Script) -> None:
        add_shuffle(script, self._name, script.sometimes(self.p))


def add_shuffle(script: Script, step: str, when: Number) -> None:
    key = script.key("channels")
    script.add(ShuffleChannels(step=step, when=when, drawn={"shuffle": when}, key=key))
