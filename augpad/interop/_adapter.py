"""What every adapter is: the facts about one step, and the way to call it on one sample."""

import sys
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..arrays._types import Array, Host
from ..batch._fields import OUTLINE_ROLES
from ..ops._effect import OPAQUE, Effect
from ._generators import Generator
from ._items import Item, as_numpy, copied, to_tensor
from ._recognition import AnyStep
from ._sample import Sample

Shortcut = Callable[[Array], Array]


class Adapter:
    """Calls one step. A subclass for each library fills in what it knows of that step."""

    generators: tuple[Generator, ...] = ()  # that it draws from, which a seed must govern
    draws = False  # whether it is known to be random
    takes_batch = False  # whether the library can treat a stacked batch in one call
    moves = False  # whether it may move pixels
    keeps_values = False  # whether it only moves pixels, and by whole ones
    may_draw_size = False  # whether samples of one size may come out in several
    needs_one_size = False  # whether inputs of different sizes would be moved differently
    is_container = False
    takes_any_call = True  # whether it is called as given if the call has no image
    assumes_chw = False  # whether a tensor of no known layout has its channels third from last
    takes_plain_tensor = False  # whether it makes one CHW tensor of another, and needs no more
    likes_dense_memory = False
    mixes_samples = False
    needs_host = False  # whether it cannot work on a GPU
    makes_tensors = False
    makes_views = False  # whether it makes several images of one, as FiveCrop does
    reads_extras = False  # whether it needs inputs that have no role, such as labels
    spares_tensors = False  # whether an undeclared tensor may be something other than an image
    reads_formats = False  # whether it has been told the format of boxes or points
    roles: Mapping[str, str | None] = {}  # that the step itself gives to names

    def __init__(self, step: AnyStep) -> None:
        self.step = step

    def __call__(self, sample: Sample) -> Sample:
        """Replace the values of the sample's items and extras by the step's results."""
        raise NotImplementedError

    def effects(self) -> Sequence[Effect]:
        return [OPAQUE]

    def check(self, items: Sequence[Item]) -> None:
        """Refuse inputs that the step would leave behind, whether or not a draw selects it."""

    def extras(self, inputs: object) -> dict[str, object]:
        """With `reads_extras`, the other things among the inputs that it reads, such as labels."""
        return {}

    def shortcut(self, image: Array, layout: str) -> Shortcut | None:
        """A quicker way to treat a sample that is only an image of this type and layout.

        Its result is of the same type and layout, with any strides.
        """
        step, is_dense = self.step, self.likes_dense_memory
        if not self.takes_plain_tensor:
            return None
        if type(image) is sys.modules["torch"].Tensor and layout == "CHW":
            return step

        def on_array(array: Host) -> Array:
            planes = as_numpy(array).transpose(2, 0, 1)
            tensor = (
                sys.modules["torch"].from_numpy(copied(planes)) if is_dense else to_tensor(planes)
            )
            return step(tensor).numpy().transpose(1, 2, 0)

        return on_array if type(image) is np.ndarray and layout == "HWC" else None

    def needs_word(self) -> bool:
        """Whether each sample needs a word to draw from even without a seed or key."""
        return False

    def is_current(self) -> bool:
        """Whether a container still holds what it held when it was judged."""
        return True

    def _check_outline(self, item: Item) -> None:
        """For a step that would move an item or drop its rows, but knows no such role."""
        if item.role in OUTLINE_ROLES:
            hint = " Or put Rasterize() before it." if item.role == "polygons" else ""
            raise TypeError(
                f"{type(self.step).__name__} may move pixels or drop boxes, but would leave the "
                f"{item.role} beside them as they are. Use augpad's step for that.{hint}"
            )

    def _refuse(self, item: Item, advice: str) -> TypeError:
        return TypeError(
            f"{type(self.step).__name__} may move the image's pixels, but cannot move the "
            f"{item.role} beside it. {advice}"
        )
