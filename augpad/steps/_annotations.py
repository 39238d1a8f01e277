"""The steps that give annotations the form that a model takes. They leave the pixels alone."""

from typing import Annotated

from ..batch._fields import BOX_ROLES
from ..ops._reformat import Reformat
from ..run._rasterizing import RasterizeStage
from ..run._script import Script
from ._arguments import one_of, whole_number
from ._step import Step


class ConvertBoxes(Step):
    """Give the boxes in another format. Later steps of the `Compose` read them in that one.

    Extra columns stay. Rotated boxes keep their four corners.

    Args:
        role: `"bboxes"` for corners, `"xywh"` or `"cxcywh"` for a corner or the centre and then
            the size, or `"yolo"` for the last in fractions of the image's size.

    >>> import numpy as np, augpad
    >>> augpad.ConvertBoxes("yolo")(image=np.zeros((40, 80)), bboxes=[[20, 0, 60, 10]])["bboxes"]
    [[0.5, 0.125, 0.5, 0.25]]
    """

    role: Annotated[str, one_of(*BOX_ROLES)]

    _changes_roles = True

    @property
    def _box_role(self) -> str:
        return self.role

    def _describe(self, script: Script) -> None:
        script.add(Reformat(self.role))


class Rasterize(Step):
    """Draw each instance's polygons, and give the masks in their place.

    The key `polygons` becomes `masks`: uint8 of shape (instances, H, W), with 1 where a pixel's
    centre lies inside. Put it after the steps that move pixels, so that masks exist only at the
    final size.

    Args:
        stride: How many of the image's pixels one of a mask spans, on each axis. A side is rounded
            up. Above 1, no later step may move pixels.

    >>> import numpy as np, augpad
    >>> triangle = np.array([[0, 0], [4, 0], [0, 2]])
    >>> augpad.Rasterize()(image=np.zeros((2, 4)), polygons=[triangle])["masks"].tolist()
    [[[1, 1, 1, 0], [1, 0, 0, 0]]]
    """

    stride: Annotated[int, whole_number(1, 2**16)] = 1

    _changes_roles = True
    _make_stage = RasterizeStage
