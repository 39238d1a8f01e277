"""What every adapter is: the facts about one step, and the way to call it on one sample."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ._generators import Generator
from ._items import Item
from ._stages import Step

if TYPE_CHECKING:
    from ._samples import Sample


class Adapter:
    """Calls one step. A subclass for each library fills in what it knows of that step."""

    generators: tuple[Generator, ...] = ()  # that it draws from, which a seed must govern
    takes_batch = False  # whether the library can treat a stacked batch in one call
    moves = False  # whether it may move pixels
    keeps_values = False  # whether it does nothing else, and by whole pixels
    is_container = False
    takes_any_call = True  # whether it is called as given if the call has no image
    assumes_chw = False  # whether a tensor of no known layout has its channels third from last
    mixes_samples = False
    makes_tensors = False
    makes_views = False
    reads_fields = False
    spares_tensors = False  # whether an undeclared tensor may be something other than an image
    roles: Mapping[str, str] = {}  # that the step itself gives to names

    def __init__(self, step: Step) -> None:
        self.step = step

    def __call__(self, sample: "Sample") -> "Sample":
        """Replace the values of the sample's items and fields by the step's results."""
        raise NotImplementedError

    def check(self, items: Sequence[Item]) -> None:
        """Refuse inputs that the step would leave behind, whether or not a draw selects it."""

    def fields(self, inputs: object) -> dict[str, object]:
        """With `reads_fields`, the other things among the inputs that it reads, such as labels."""
        return {}

    def needs_word(self) -> bool:
        """Whether each sample needs a word to draw from even without a seed or key."""
        return False

    def is_current(self) -> bool:
        """Whether a container still holds what it held when it was judged."""
        return True

    def _refuse(self, item: Item, advice: str) -> TypeError:
        return TypeError(
            f"{type(self.step).__name__} may move the image's pixels, but cannot move the "
            f"{item.role} beside it. {advice}"
        )
