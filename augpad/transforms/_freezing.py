"""Refuses changes to a stand-in once a pipeline of augpad's has taken its twin."""

from typing import Any, NoReturn

from ._prepared import is_stand_in


def freeze(step: Any) -> None:
    """The pipeline would not see a later change to the step, its lists or its members."""
    own = vars(step)
    for name in [name for name in step._stock.names if type(own.get(name)) is list]:
        own[name] = _FrozenList(own[name])
        step._changes[0] += 1
    own["_is_frozen"] = True
    for member in filter(is_stand_in, step._members()):
        freeze(member)


def note_change(step: Any) -> None:
    """Count a change, so that the twin is built again. For a frozen step, raise."""
    if step._is_frozen:
        _refuse_change()
    step._changes[0] += 1


def _refuse_change(*_: object, **__: object) -> NoReturn:
    raise AttributeError(
        "This step is in a Loader, an AugmentedDataset or one of augpad's own containers, which "
        "would not see the change. Make a new step, and a new one of those."
    )


class _FrozenList(list[Any]):
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse_change
    __delitem__ = __iadd__ = __imul__ = __setitem__ = _refuse_change

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)
