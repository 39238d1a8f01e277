"""An `ImageFolder`'s `samples` and `targets`: two lists, each of which follows edits of the other.

They are real lists, as torchvision's are, so that JSON, NumPy and torch take them.
"""

import numbers
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn, Self, SupportsIndex, TypeAlias

Sample: TypeAlias = tuple[str, int]


class SampleList(list[Sample]):
    """`(path, label)` pairs. Each edit is repeated on `targets`."""

    def __init__(self, samples: Iterable[Sample]) -> None:
        super().__init__(samples)
        self.targets = Targets(self)

    def __setitem__(self, index: Any, value: Any) -> None:
        value = list(value) if isinstance(index, slice) else value
        labels: Any = _labels_of(value) if isinstance(index, slice) else value[1]
        super().__setitem__(index, value)
        list.__setitem__(self.targets, index, labels)

    def __delitem__(self, index: SupportsIndex | slice) -> None:
        super().__delitem__(index)
        list.__delitem__(self.targets, index)

    # A list's other edits do not go through the two above, unless they are made to.

    def insert(self, index: SupportsIndex, sample: Sample) -> None:
        self[index:index] = [sample]

    def append(self, sample: Sample) -> None:
        self.extend([sample])

    def extend(self, samples: Iterable[Sample]) -> None:
        self[len(self) :] = samples

    def pop(self, index: SupportsIndex = -1) -> Sample:
        sample = self[index]
        del self[index]
        return sample

    def remove(self, sample: Sample) -> None:
        del self[self.index(sample)]

    def clear(self) -> None:
        del self[:]

    def reverse(self) -> None:
        self[:] = reversed(self)

    def sort(self, **options: Any) -> None:
        self[:] = sorted(self, **options)

    def __iadd__(self, samples: Iterable[Sample]) -> Self:  # type: ignore[override, misc]
        self.extend(samples)
        return self

    def __imul__(self, times: SupportsIndex) -> Self:
        self[:] = self * times
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class Targets(list[int]):
    """The samples' labels. A label may be replaced, but none may be added, dropped or moved."""

    def __init__(self, samples: SampleList) -> None:
        super().__init__(_labels_of(samples))
        self._samples = samples

    def __getitem__(self, index: Any) -> Any:
        try:
            return super().__getitem__(index)
        except IndexError:  # as when `samples` has just been cut down by the same indices
            raise IndexError(f"There is no target {index} among {len(self)}. {_ADVICE}") from None

    def __setitem__(self, index: Any, value: Any) -> None:
        old = self._samples[index]
        is_slice = isinstance(index, slice)
        self._samples[index] = relabelled(old, value) if is_slice else (old[0], value, *old[2:])

    def __eq__(self, other: object) -> bool:
        # Whoever has assigned an array to `targets` expects a mask here, and not False.
        if isinstance(other, numbers.Number):
            raise TypeError("targets is a list. To compare each label, use np.array(targets).")
        return super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        is_equal = self.__eq__(other)
        return is_equal if is_equal is NotImplemented else not is_equal

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise TypeError(f"Cannot add, drop or move a label apart from its image. {_ADVICE}")

    append = clear = extend = insert = pop = remove = reverse = sort = _refuse
    __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


_ADVICE = "To add, drop or move items, edit only samples: targets follows by itself."


def _labels_of(samples: Iterable[Sample]) -> list[int]:
    return [sample[1] for sample in samples]


def relabelled(samples: Sequence[Any], labels: Any) -> list[Sample]:
    labels = labels.tolist() if getattr(labels, "ndim", None) == 1 else list(labels)
    if len(labels) != len(samples):
        raise ValueError(f"Got {len(labels)} targets for {len(samples)} samples. {_ADVICE}")
    return [(old[0], label, *old[2:]) for old, label in zip(samples, labels, strict=True)]


def check_moved_once(before: Sequence[Sample], after: Sequence[Sample]) -> None:
    """Refuse to pick `samples` and then `targets` by the same indices, as torchvision needs.

    The labels have moved with the first of the two, so the second would give images wrong labels.
    """
    places = {sample[0]: place for place, sample in enumerate(before)}
    picked = [places.get(sample[0], len(after)) for sample in after]
    if max(picked, default=0) >= min(len(before), len(after)):
        return
    once = [before[place][1] for place in picked]
    twice = [once[place] for place in picked]
    labels = _labels_of(after)
    if (
        all(isinstance(label, numbers.Number) for label in once + labels)
        and once != labels == twice
    ):
        raise ValueError(
            "samples and targets were both picked by the same indices, which would move the "
            f"labels twice. {_ADVICE}"
        )
