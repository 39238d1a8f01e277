"""The steps that mix each sample of a batch, and its label, with the one before it."""

from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal

from ..expr._symbols import Number, floor, maximum, minimum, nearest, real, sqrt
from ..ops._mix import WHOLE_SHARE, Mix
from ..run._mixing import MixStage
from ..run._script import Script
from ._arguments import FieldNames, as_floats, as_labels_getter, whole_number
from ._declaration import Argument
from ._distributions import draw_beta
from ._step import RandomStep


def _as_alpha(alpha: Any, name: str) -> float:
    alphas = as_floats(alpha, name)
    if len(alphas) > 1 or not 1e-9 <= alphas[0] <= 1e9:
        raise ValueError(
            f"{name}={alpha} must be one number from 1e-9 to 1e9. To mix only some samples, use "
            "RandomApply."
        )
    return alphas[0]


_Classes = Annotated[
    int,
    whole_number(1)._replace(
        text="How many classes there are. Labels that are rows of probabilities need none."
    ),
]
_Getter = Annotated[
    Callable[[Any], object] | Literal["default"],
    Argument(
        as_labels_getter,
        text="A function that finds the labels in the inputs, or None if there are none. By "
        'default they are the second input, or the entry "label" or "labels". In a `Loader`, they '
        "are found without it.",
    ),
]


class _Mixing(RandomStep, is_base=True):
    _: KW_ONLY
    alpha: Annotated[float, Argument(_as_alpha)] = 1.0
    num_classes: _Classes | None = None
    labels_getter: _Getter | None = "default"
    fields: FieldNames | None = None

    _make_stage = MixStage

    def _add(self, script: Script, share: Number, box: tuple[Number, ...] | None = None) -> None:
        parts = script.when * nearest(share * WHOLE_SHARE)
        edges = tuple([script.when * edge for edge in box or (0, 0, 0, 0)])
        script.add(
            Mix(
                when=script.when,
                label_share=parts,
                pixel_share=0 if box else parts,
                box=edges,
                blends=box is None,
                classes=self.num_classes,
                labels_getter=self.labels_getter,
                fields=self.fields,
            )
        )


class MixUp(_Mixing):
    """Blend each sample of a batch with the one before it, and their labels (Zhang et al., 2018).

    Each sample draws its own weight. Images keep their dtype, so integers are rounded. Labels
    become float32 of shape (samples, classes), as `cross_entropy` takes them. Beside boxes or
    other targets with a row for each object, the rows of both samples are joined instead.

    Args:
        alpha: The weight is drawn from Beta(alpha, alpha). Near 0, most samples barely change.

    >>> import numpy as np, augpad
    >>> images, labels = augpad.MixUp(num_classes=10)(np.zeros((3, 32, 32, 3)), [0, 4, 9])
    >>> labels.shape, labels.sum(1)
    ((3, 10), array([1., 1., 1.], dtype=float32))
    """

    def _describe(self, script: Script) -> None:
        self._add(script, draw_beta(script, self.alpha))


class CutMix(_Mixing):
    """Paste into each sample of a batch a box from the one before it (Yun et al., 2019).

    Each sample draws its own box, around any pixel. The two labels are mixed by area, after the box
    is clipped to the image. They become float32 of shape (samples, classes). Masks are pasted with
    the pixels, and objects are cut and covered as by `CopyPaste`. Targets need no labels.

    Args:
        alpha: The box's share of the area, before clipping, is drawn from Beta(alpha, alpha).

    >>> import numpy as np, augpad
    >>> pair = np.stack([np.zeros((8, 8, 3)), np.ones((8, 8, 3))])
    >>> images, labels = augpad.CutMix(num_classes=2)(pair, [0, 1])
    >>> np.array_equal(images.mean((1, 2, 3)), labels[:, 1])
    True
    """

    def _describe(self, script: Script) -> None:
        reach, box = 0.5 * sqrt(draw_beta(script, self.alpha)), list[Number]()
        for axis in "HW":
            length = script.sizes[axis]
            centre, half = floor(script.uniform(axis) * length), floor(reach * length)
            box += maximum(centre - half, 0), minimum(centre + half, length)
        top, bottom, left, right = box
        area = real(bottom - top) * (right - left)
        self._add(script, area / (real(script.sizes["H"]) * script.sizes["W"]), tuple(box))
