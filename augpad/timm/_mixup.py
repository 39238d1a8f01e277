"""`Mixup`: timm's MixUp and CutMix, with smoothed labels."""

from typing import Annotated

from ..expr._symbols import Number, floor, maximum, minimum, nearest, real, sqrt, where
from ..ops._mix import WHOLE_SHARE, Mix
from ..run._mixing import MixStage
from ..run._script import Script
from ..steps._arguments import Flag, Probability, interval, number, one_of, whole_number
from ..steps._distributions import draw_beta
from ..steps._step import RandomStep

_DRAWS_FOR = {"batch": "batch", "pair": "pair", "elem": "sample"}


class Mixup(RandomStep, module="timm"):
    """Mix each sample of a batch, and its label, with the one at its place in the reversed batch.

    Call it on a batch and its labels, or make it the last step of a `Loader`'s transform. Labels
    become float32 of shape (samples, classes). The images that it is given are not changed. Set
    its attribute `mixup_enabled` to False to end the mixing, and keep the smoothing.

    Args:
        mixup_alpha: A blend's weight is drawn from Beta(alpha, alpha). With 0, nothing is blended.
        cutmix_alpha: The same for the area of a pasted box. With 0, none is pasted.
        cutmix_minmax: In place of that, the range of the box's sides, as shares of the image's.
        prob: The probability of mixing.
        switch_prob: The probability of a box, if a blend is possible too.
        mode: Whether there is one draw for the `"batch"`, for each `"pair"`, or for each `"elem"`.
        correct_lam: Whether the labels follow the box's area after it is clipped to the image.
        label_smoothing: The share of a label that is spread over all classes.
        num_classes: How many classes there are.
        multi_label: Whether each label is a row with a 0 or 1 for each class. Smoothing then moves
            each towards one half.

    >>> import numpy as np, augpad
    >>> mix = augpad.timm.Mixup(0.8, 1.0, num_classes=10)
    >>> images, labels = mix(np.zeros((4, 32, 32, 3), np.float32), [0, 4, 9, 2])
    >>> labels.shape, round(float(labels.min()), 3)
    ((4, 10), 0.01)
    """

    mixup_alpha: Annotated[float, number(0, 1e9, is_input=False)] = 1.0
    cutmix_alpha: Annotated[float, number(0, 1e9, is_input=False)] = 0.0
    cutmix_minmax: Annotated[tuple[float, float], interval(0, 1)] | None = None
    prob: Probability = 1.0
    switch_prob: Probability = 0.5
    mode: Annotated[str, one_of(*_DRAWS_FOR)] = "batch"
    correct_lam: Flag = True
    label_smoothing: Annotated[float, number(0, 1)] = 0.1
    num_classes: Annotated[int, whole_number(1)] = 1000
    multi_label: Flag = False

    mixup_enabled = True
    _make_stage = MixStage

    @property
    def mix_prob(self) -> float:
        """timm's name for `prob`. It has no setter, so a change is an error and is not lost.

        >>> import augpad
        >>> augpad.timm.Mixup(prob=0.5).mix_prob
        0.5
        """
        return self.prob

    def _check(self) -> None:
        if not (self.mixup_alpha or self.cutmix_alpha or self.cutmix_minmax):
            raise ValueError(
                "Mixup has no way to mix. Give mixup_alpha or cutmix_alpha above 0, or "
                "cutmix_minmax."
            )

    def _describe(self, script: Script) -> None:
        when = script.when * script.chance("", self.prob)
        may_cut = bool(self.cutmix_alpha or self.cutmix_minmax)
        cuts = (
            script.chance("cuts", self.switch_prob)
            if may_cut and self.mixup_alpha
            else int(may_cut)
        )
        blended = (
            nearest(draw_beta(script, self.mixup_alpha) * WHOLE_SHARE) if self.mixup_alpha else 0
        )
        box, pasted = self._draw_box(script) if may_cut else ([0] * 4, 0.0)
        spread = 0.5 if self.multi_label else 1 / self.num_classes
        mix = Mix(
            when=when,
            label_share=when * where(cuts, nearest(pasted * WHOLE_SHARE), blended),
            pixel_share=when * (1 - cuts) * blended,
            box=tuple([when * cuts * edge for edge in box]),
            blends=self.mixup_alpha > 0,
            classes=self.num_classes,
            labels_getter="default",
            fields=None,
            is_opposite=True,
            draws_for=_DRAWS_FOR[self.mode],
            smoothing=(1 - self.label_smoothing, self.label_smoothing * spread),
        )
        script.add(mix)

    def _draw_box(self, script: Script) -> tuple[list[Number], Number]:
        """Its top, bottom, left and right, and the partner's share of the label."""
        box: list[Number] = []
        share = None if self.cutmix_minmax else draw_beta(script, self.cutmix_alpha, "box ")
        for axis, length in script.sizes.items():
            if share is None:
                least, end = (floor(length * bound) for bound in self.cutmix_minmax or ())
                side = floor(script.uniform(f"side {axis}", least, end))
                start = floor(script.uniform(axis, 0.0, length - side + 1))
            else:
                side = floor(length * sqrt(share))
                start = floor(script.uniform(axis, 0.0, length)) - side // 2
            box += maximum(start, 0), minimum(start + side, length)
        area = real(box[1] - box[0]) * (box[3] - box[2]) / (script.sizes["H"] * script.sizes["W"])
        return box, area if share is None or self.correct_lam else share
