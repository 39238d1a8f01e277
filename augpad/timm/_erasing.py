"""`Erasing`: timm's random erasing."""

from typing import Annotated

from ..ops._noise import PasteNoise
from ..ops._paste import PasteBox
from ..run._script import Script
from ..steps._arguments import Probability, one_of, whole_number
from ..steps._erasing import draw_box
from ..steps._step import RandomValueStep

_SHARES, _RATIOS = (0.02, 1 / 3), (0.3, 1 / 0.3)


class Erasing(RandomValueStep, module="timm"):
    """With probability `p`, cover boxes of drawn sizes and places. It belongs after `Normalize`.

    Args:
        mode: What covers a box: `"const"` for 0, `"rand"` for one standard normal value for each
            channel, or `"pixel"` for one for each element.
        max_count: The number of boxes is drawn from 1 to this, and divides the area of each.

    >>> import numpy as np, augpad
    >>> float(augpad.timm.Erasing(p=1)(np.ones((32, 32), np.float32)).min())
    0.0
    """

    p: Probability = 0.5
    mode: Annotated[str, one_of("const", "rand", "pixel")] = "const"
    max_count: Annotated[int, whole_number(1, 32)] = 1

    def _describe(self, script: Script) -> None:
        when = script.when * script.chance("", self.p)
        count = script.among("count", (1, self.max_count))
        for box in range(self.max_count):
            label, applies = f"{box} ", when * (box < count)
            sides = draw_box(script, [share / count for share in _SHARES], _RATIOS, label)
            if self.mode == "const":
                script.add(PasteBox(sides, 0, applies))
            else:
                script.add(
                    PasteNoise(sides, script.key(f"{label}noise"), applies, self.mode == "rand")
                )
