"""`SanitizeBoundingBoxes`."""

from dataclasses import KW_ONLY
from typing import Annotated

from ..ops._select import Select, Thresholds
from ..run._script import Script
from ..run._selecting import SelectStage
from ._arguments import FieldNames, FindsLabels, Flag, number
from ._step import Step


class SanitizeBoundingBoxes(Step):
    """Clip boxes to the image, and drop those that are then too small or too much cut off.

    The same rows go from the labels, the instance masks, the polygons, the keypoints, the `fields`,
    and entries such as `area`, `iscrowd`, `difficult` and `scores`. Each must have a row for each
    box. A box exactly at a threshold stays. In a batch, each of these comes back as a list with an
    entry for each sample.

    Args:
        min_size: The least width and height, in pixels. As in torchvision, it is 1 or more.
        min_area: The least area, in pixels, also 1 or more.
        min_visibility: The least share of a box that must be left: the product of the shares that
            this step and each earlier one of the `Compose` kept when it clipped the box. After a
            step whose share is unknown, such as another library's warp, it is a `ValueError`.
        refit: Whether to first fit each box to what is left of its instance's mask, polygon or
            rotated box. An instance of which nothing is left is dropped.

    >>> import numpy as np
    >>> from augpad import CenterCrop, Compose, SanitizeBoundingBoxes
    >>> train = Compose([CenterCrop(4), SanitizeBoundingBoxes(min_visibility=0.5)])
    >>> result = train(image=np.eye(8), bboxes=[[0, 0, 3, 3], [3, 3, 5, 7]], labels=["cat", "dog"])
    >>> result["bboxes"], result["labels"]
    ([[1, 1, 3, 4]], ['dog'])
    """

    min_size: Annotated[float, number(1, is_input=False)] = 1.0
    min_area: Annotated[float, number(1, is_input=False)] = 1.0
    labels_getter: FindsLabels | None = "default"
    _: KW_ONLY
    min_visibility: Annotated[float, number(0, 1, is_input=False)] = 0.0
    fields: FieldNames | None = None
    refit: Flag = False

    _make_stage = SelectStage

    @property
    def _thresholds(self) -> Thresholds:
        return Thresholds(self.min_size, self.min_area, self.min_visibility)

    def _describe(self, script: Script) -> None:
        script.add(Select(dict(script.sizes), self._thresholds))
