"""`CopyPaste`."""

from dataclasses import KW_ONLY

from ..expr._draws import MAX_COUNT
from ..ops._composite import PasteInstances
from ..run._compositing import CompositeStage
from ..run._script import Script
from ._arguments import FieldNames, FindsLabels, Probability
from ._step import Seeded


class CopyPaste(Seeded):
    """Paste into each sample of a batch some instances of the one before it (Ghiasi et al., 2021).

    It needs `masks` or `polygons`. From one to all of the partner's instances are pasted, in their
    own places. What they cover leaves the masks and polygons below, and those boxes shrink. An
    instance that is wholly covered is dropped from all that has a row for it.

    Args:
        p: The probability, for each sample.

    >>> import numpy as np, augpad
    >>> masks = np.zeros((2, 1, 4, 6), bool)
    >>> masks[0, :, :, :4] = masks[1, :, :, 2:] = True
    >>> boxes, images = [[[0, 0, 4, 4]], [[2, 0, 6, 4]]], np.zeros((2, 4, 6, 3), np.uint8)
    >>> augpad.CopyPaste(1, layout="NHWC")(image=images, masks=masks, bboxes=boxes)["bboxes"][0]
    [[0, 0, 2, 4], [2, 0, 6, 4]]
    """

    p: Probability = 0.5
    _: KW_ONLY
    labels_getter: FindsLabels | None = "default"
    fields: FieldNames | None = None

    _is_random = True
    _make_stage = CompositeStage

    def _describe(self, script: Script) -> None:
        script.add(
            PasteInstances(
                when=script.when * script.chance("", self.p),
                subset=script.draw("subset", MAX_COUNT),
                labels_getter=self.labels_getter,
                fields=self.fields,
            )
        )
