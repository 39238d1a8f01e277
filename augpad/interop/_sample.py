"""`Sample`: the items that one call of another library's step works on."""

from collections.abc import Mapping
from typing import Protocol

from ..arrays._types import Array
from ..batch._fields import Call, Field, as_result
from ._items import Item


class _Call(Protocol):
    """The call that a sample is a part of."""

    call: Call
    fields: list[Field]

    def rebuilt(self, extras: Mapping[str, Array]) -> Call: ...


class Sample:
    """What one call of a step works on: one sample, or a whole batch. The first image is first."""

    __slots__ = ("added", "extras", "fields", "items", "source", "word")

    def __init__(
        self,
        items: list[Item],
        extras: dict[str, Array],
        word: int | None,
        source: _Call | None = None,
        fields: list[Field] | None = None,
    ) -> None:
        self.items, self.extras, self.source, self.fields = items, extras, source, fields or []
        self.word = word  # which its draws follow, unless they are the global ones
        self.added: Mapping[str, object] = {}  # keywords that the step has added

    def assemble(self, values: Mapping[Item, Array], extras: Mapping[str, Array]) -> object:
        """The inputs in the caller's own structure, with these values and None for other items."""
        if self.source is None:
            return values[self.items[0]]
        for field in self.source.fields:
            field.value = None
        for field, item in zip(self.fields, self.items, strict=True):
            field.value = values.get(item)
        return as_result(self.source.rebuilt(extras))
