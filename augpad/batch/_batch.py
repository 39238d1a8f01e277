"""`Batch`: a call on its way through a pipeline, with all that is known of it."""

from typing import Any, NamedTuple

from ._fields import Call, Field, Roles, reference
from ._layout import Layout
from ._parts import Parts
from ._roles import take_apart
from ._visibility import Visibility

UNKNOWN = Layout()
# Takes the class and its contents. A named tuple's own constructor is three times as slow.
new_batch: Any = tuple.__new__


class _Contents(NamedTuple):
    """A tuple, as torch.compile looks for tensors in those, and skips a function that has none."""

    call: Call
    layout: Layout = UNKNOWN
    repeats: int = 0  # how often a `Loader` gives each sample in a row; 0 outside one
    visibility: Visibility | None = None  # while a later step needs to know it


class Batch(_Contents):
    """One sample or several, stacked or in lists. Each stage takes one, and gives the next.

    The call is read into fields only when Python needs them, and then once for all who ask. C++
    reads and rebuilds a call of a form that it knows, so a warm call makes no fields at all.
    """

    _parts: Parts | None = None

    def read(self, inputs: Roles | None) -> Parts:
        """The fields with their roles. Other readers get the same, so leave them as they are."""
        if self._parts is None or self._parts.inputs != inputs:
            self._parts = take_apart(self.call, inputs, self.layout)
        return self._parts

    def take(self, inputs: Roles | None) -> Parts:
        """The same for a stage that replaces their values, and then rebuilds the call."""
        parts, self._parts = self.read(inputs), None
        return parts

    def loaded(self, inputs: Roles | None) -> "Batch":
        """With its lazy arrays in memory, for a stage that needs all of them."""
        has_changed = self.read(inputs).load()
        return self.followed_by(self.take(inputs).rebuild()) if has_changed else self

    def first_image(self, inputs: Roles | None) -> Field | None:
        """For a call to foreign code, which may take anything, such as a file's name."""
        try:
            return reference(self.read(inputs).fields)
        except TypeError:
            return None

    def followed_by(self, call: Call, layout: Layout | None = None) -> "Batch":
        """What a stage has made of it, or a part of it."""
        _, own, repeats, visibility = self
        return new_batch(Batch, (call, layout or own, repeats, visibility))

    def with_layout(self, layout: Layout) -> "Batch":
        return self.followed_by(self.call, layout)
