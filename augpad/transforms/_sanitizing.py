"""`SanitizeBoundingBoxes`."""

from collections.abc import Iterable, Iterator

from ..core._leaves import Roles
from ..core._rows import LabelsGetter
from ..core._sanitizing import SanitizeStage
from ..core._stage import Entry
from ..core._streams import Source
from ._arguments import Inputs, as_floats
from ._transform import Transform


class SanitizeBoundingBoxes(Transform):
    """Clip boxes to the image, and drop those that are then too small or too much cut off.

    The same rows go from the labels, the instance masks, the keypoints, the `fields`, and entries
    such as `area`, `iscrowd`, `difficult` and `scores`. Each must have a row for each box. A box
    exactly at a threshold stays. In a batch, each of these comes back as a list with an entry for
    each sample.

    Args:
        min_size: The least width and height, in pixels. As in torchvision, it is 1 or more.
        min_area: The least area, in pixels, also 1 or more.
        labels_getter: "default" takes the entry "labels", or else any whose name has "label" in it,
            or else the first positional input that has rows and no role. A function is given the
            inputs, and returns the labels or a tuple of several. None says there are none.
        min_visibility: The least share of a box that must be left: the product of the shares that
            this step and each earlier one of the `Compose` kept when it clipped the box. After a
            step whose share is unknown, such as another library's warp, it is a `ValueError`.
        fields: The names of further keywords or dict entries, such as `["category_ids"]`.
        layout: One letter per axis, such as "NHWC".
        inputs: The roles of the inputs, by position or by name.

    >>> import numpy as np
    >>> from augpad import CenterCrop, Compose, SanitizeBoundingBoxes
    >>> train = Compose([CenterCrop(4), SanitizeBoundingBoxes(min_visibility=0.5)])
    >>> result = train(image=np.eye(8), bboxes=[[0, 0, 3, 3], [3, 3, 5, 7]], labels=["cat", "dog"])
    >>> result["bboxes"], result["labels"]
    ([[1, 1, 3, 4]], ['dog'])
    """

    min_size: float
    min_area: float
    labels_getter: LabelsGetter
    min_visibility: float
    fields: tuple[str, ...] | None

    def __init__(
        self,
        min_size: float = 1.0,
        min_area: float = 1.0,
        labels_getter: LabelsGetter = "default",
        *,
        min_visibility: float = 0.0,
        fields: str | Iterable[str] | None = None,
        layout: str | None = None,
        inputs: Inputs = None,
    ) -> None:
        if not (labels_getter is None or callable(labels_getter) or labels_getter == "default"):
            raise ValueError(
                f'labels_getter must be "default", a function or None, but got {labels_getter!r}. '
                "Give the names of entries in fields."
            )
        self._set_up(
            layout,
            inputs,
            min_size=_within(min_size, "min_size", 1),
            min_area=_within(min_area, "min_area", 1),
            labels_getter=labels_getter,
            min_visibility=_within(min_visibility, "min_visibility", 0, 1),
            fields=_as_names(fields),
        )

    def _entries(self, layout: str | None, inputs: Roles | None, outer: Source) -> Iterator[Entry]:
        for entry in super()._entries(layout, inputs, outer):
            yield entry._replace(make_stage=SanitizeStage)


def _within(value: object, name: str, least: int, most: int | None = None) -> float:
    numbers = as_floats(value, name)
    if len(numbers) != 1 or numbers[0] < least or (most is not None and numbers[0] > most):
        wanted = f"{least} or more" if most is None else f"from {least} to {most}"
        raise ValueError(f"{name} must be one number, {wanted}, but got {value!r}.")
    return numbers[0]


def _as_names(fields: object) -> tuple[str, ...] | None:
    if fields is None:
        return None
    are_several = isinstance(fields, Iterable) and not isinstance(fields, str)
    names = tuple(fields) if are_several else (fields,)  # type: ignore[arg-type]
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f'fields must be names, such as ["category_ids"], but got {fields!r}.')
    return tuple(map(str, names))
