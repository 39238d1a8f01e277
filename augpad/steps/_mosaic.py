"""`Mosaic`."""

from dataclasses import KW_ONLY
from typing import Annotated

from ..ops._composite import Backdrop, Quarters
from ..ops._lowering import Share
from ..ops._window import Outside
from ..run._compositing import CompositeStage
from ..run._script import Script
from ._arguments import BorderFill, FieldNames, FindsLabels, Lengths, MaskFill, Probability, as_size
from ._declaration import Argument
from ._step import Seeded

_GREY = Share(114 / 255)


def _as_canvas(size: object, name: str) -> int | tuple[int, ...]:
    checked = as_size(size, name, least=2)
    if isinstance(checked, tuple) and len(checked) != 2:
        raise ValueError(f"{name}={size} must be one int, or the height and the width.")
    return checked


class Mosaic(Seeded):
    """Make each sample of a batch of four that meet at a drawn centre, as in YOLO's recipes.

    The sample itself lies at the top left, and the three before it in the other corners. None is
    resized. The centre is drawn from the middle half of the canvas, and what reaches past the
    canvas is cut off.

    Maps of classes are laid out as the images are. Boxes, labels, instance masks, points and all
    else with a row for each object are joined, and come back as a list with an entry for each
    sample. Boxes are clipped, so follow it with `SanitizeBoundingBoxes`.

    Args:
        size: The canvas's side, or its height and width.
        p: The probability, for each sample. One that is left out keeps its own size.
        fill: What the images leave uncovered: a number, or one per channel. By default it is
            114/255 of white.
        mask_fill: The same for maps of classes, by default 0.

    >>> import numpy as np, augpad
    >>> images, boxes = np.zeros((4, 8, 8, 3), np.uint8), [[[2, 2, 6, 6]]] * 4
    >>> result = augpad.Mosaic(16)(image=images, bboxes=boxes, labels=[[0], [1], [2], [3]])
    >>> result["image"].shape, result["labels"][0]
    ((4, 16, 16, 3), [0, 3, 2, 1])
    """

    size: Annotated[Lengths, Argument(_as_canvas)]
    _: KW_ONLY
    p: Probability = 1.0
    fill: BorderFill | None = None
    mask_fill: MaskFill = None
    labels_getter: FindsLabels | None = "default"
    fields: FieldNames | None = None

    _is_random = True
    _make_stage = CompositeStage

    def _describe(self, script: Script) -> None:
        sizes = script.per_axis(self.size, "size")
        centre = {}
        for axis, length in sizes.items():
            margin = max(length // 4, 1)
            centre[axis] = margin + script.draw(axis, length - 2 * margin + 1)
        outside = Outside("constant", _GREY if self.fill is None else self.fill, self.mask_fill)
        script.add(
            Quarters(
                when=script.when * script.chance("", self.p),
                centre=centre,
                canvas=Backdrop((int(sizes["H"]), int(sizes["W"])), outside),
                labels_getter=self.labels_getter,
                fields=self.fields,
            )
        )
