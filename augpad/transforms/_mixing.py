"""The steps that mix each sample of a batch, and its label, with the one before it."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, SupportsIndex, TypeAlias

from ..core._leaves import Roles
from ..core._mixing import MixStage
from ..core._script import Script
from ..core._stage import Entry
from ..core._streams import Seed, Source
from ..executors._mix import WHOLE_SHARE
from ..expressions._draws import MAX_COUNT
from ..expressions._functions import exp, sin_cos
from ..expressions._symbols import Number, clamp, floor, maximum, minimum, nearest, real, sqrt
from ..ops._mix import Mix
from ..support._arguments import as_int
from ._arguments import Inputs, as_floats
from ._transform import Transform

LabelsGetter: TypeAlias = Callable[[Any], object] | Literal["default"]


def _draw_beta(script: Script, alpha: float) -> Number:
    """From Beta(alpha, alpha), in closed form: Bailey's polar method gives Student's t with
    2 alpha degrees of freedom, of which this is a function. So no draw is ever rejected.
    """
    if alpha == 1:  # the default, which is uniform
        return script.uniform("weight")
    root = (script.draw("radius", MAX_COUNT) + 0.5) / MAX_COUNT
    for _ in range(8):  # brings it near 1, where four terms give its logarithm
        root = sqrt(root)
    z = (root - 1) / (root + 1)
    logarithm = 2**9 * z * (1 + z * z * (1 / 3 + z * z * (1 / 5 + z * z * (1 / 7))))
    limit = min(23 / alpha, 60)
    power = exp(maximum(logarithm / alpha, -limit), limit)
    _, cos = sin_cos(script.uniform("angle", 0.0, 180.0))
    return clamp(0.5 + 0.5 * cos * sqrt((1 - power) / (power + (1 - power) * cos * cos)), 0.0, 1.0)


class _Mixing(Transform):
    alpha: float
    num_classes: int | None
    labels_getter: LabelsGetter
    _is_random = True

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        num_classes: SupportsIndex | None = None,
        labels_getter: LabelsGetter = "default",
        layout: str | None = None,
        inputs: Inputs = None,
        seed: Seed = None,
    ) -> None:
        alphas = as_floats(alpha, "alpha")
        if len(alphas) > 1 or not 1e-9 <= alphas[0] <= 1e9:
            raise ValueError(
                f"alpha={alpha} must be one number from 1e-9 to 1e9. To mix only some samples, "
                "use RandomApply."
            )
        count = None if num_classes is None else as_int(num_classes, "num_classes")
        if count is not None and count < 1:
            raise ValueError(f"num_classes must be 1 or more, but got {count}.")
        if not (callable(labels_getter) or labels_getter == "default"):
            raise ValueError(
                f'labels_getter must be a function or "default", but got {labels_getter!r}.'
            )
        self._set_up(
            layout,
            inputs,
            alpha=alphas[0],
            num_classes=count,
            labels_getter=labels_getter,
            seed=seed,
        )

    def _entries(self, layout: str | None, inputs: Roles | None, outer: Source) -> Iterator[Entry]:
        for entry in super()._entries(layout, inputs, outer):
            yield entry._replace(make_stage=MixStage)

    def _add(self, script: Script, share: Number, box: tuple[Number, ...] | None = None) -> None:
        parts = script.when * nearest(share * WHOLE_SHARE)
        edges = tuple([script.when * edge for edge in box or (0, 0, 0, 0)])
        getter = self.labels_getter if callable(self.labels_getter) else None
        script.add(Mix(parts, 0 if box else parts, edges, self.num_classes, getter))


class MixUp(_Mixing):
    """Blend each sample of a batch with the one before it, and their labels (Zhang et al., 2018).

    Each sample draws its own weight. Images keep their dtype, so integers are rounded. Labels
    become float32 of shape (samples, classes), as `cross_entropy` takes them.

    Args:
        alpha: The weight is drawn from Beta(alpha, alpha). Near 0, most samples barely change.
        num_classes: How many classes there are. It is not needed for labels that are rows of
            probabilities.
        labels_getter: A function that finds the labels in the inputs. By default they are the
            second input, or the entry "label" or "labels". In a `Loader`, they are found without
            it.
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, such as `("image", "image", None)`.
        seed: An int or a generator that makes the draws repeatable.

    >>> import numpy as np, augpad
    >>> images, labels = augpad.MixUp(num_classes=10)(np.zeros((3, 32, 32, 3)), [0, 4, 9])
    >>> labels.shape, labels.sum(1)
    ((3, 10), array([1., 1., 1.], dtype=float32))
    """

    def _describe(self, script: Script) -> None:
        self._add(script, _draw_beta(script, self.alpha))


class CutMix(_Mixing):
    """Paste into each sample of a batch a box from the one before it (Yun et al., 2019).

    Each sample draws its own box, around any pixel. The two labels are mixed by area, after the box
    is clipped to the image. They become float32 of shape (samples, classes).

    Args:
        alpha: The box's share of the area, before clipping, is drawn from Beta(alpha, alpha).
        num_classes: How many classes there are. It is not needed for labels that are rows of
            probabilities.
        labels_getter: A function that finds the labels in the inputs. By default they are the
            second input, or the entry "label" or "labels". In a `Loader`, they are found without
            it.
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, such as `("image", "image", None)`.
        seed: An int or a generator that makes the draws repeatable.

    >>> import numpy as np, augpad
    >>> pair = np.stack([np.zeros((8, 8, 3)), np.ones((8, 8, 3))])
    >>> images, labels = augpad.CutMix(num_classes=2)(pair, [0, 1])
    >>> np.array_equal(images.mean((1, 2, 3)), labels[:, 1])
    True
    """

    def _describe(self, script: Script) -> None:
        reach, box = 0.5 * sqrt(_draw_beta(script, self.alpha)), list[Number]()
        for axis in "HW":
            length = script.sizes[axis]
            centre, half = floor(script.uniform(axis) * length), floor(reach * length)
            box += maximum(centre - half, 0), minimum(centre + half, length)
        top, bottom, left, right = box
        area = real(bottom - top) * (right - left)
        self._add(script, area / (real(script.sizes["H"]) * script.sizes["W"]), tuple(box))
