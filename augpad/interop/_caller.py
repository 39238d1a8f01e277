"""Calls a step for each sample: with its generators seeded, and with a note on any error."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..batch._samples import check_key_lengths
from ..expr._streams import Seeding, as_key
from ..run._drawing import check_not_traced
from ..run._members import key_on_host
from ._adapter import Adapter
from ._generators import Lock, with_device, word_for
from ._stages import add_note

Input = TypeVar("Input")
Result = TypeVar("Result")


class SizesDiffer(Exception):
    """The step draws its output's size, and its library can take the stacked batch whole."""


class Caller:
    def __init__(self, adapter: Adapter, source: Seeding, place: int) -> None:
        self._adapter, self._source, self._place = adapter, source, place

    def words(self, key: Any, count: int | None) -> list[int] | None:
        """What each sample's draws follow, or None if they are left to the step's generators."""
        source = self._source
        place = 0 if key is None and source.is_global else self._place  # see `Script.draw`
        if not self.is_seeded(key):
            return None
        word, parts = source.next_word() if key is None else source.keyed_word(), key_on_host(key)
        check_key_lengths(parts, count)
        if count is None:
            return [word_for([word, place, *map(int, parts)])]
        columns = [part.tolist() if _is_array(part) else [int(part)] * count for part in parts]
        columns += [] if any(map(_is_array, parts)) else [range(count)]
        return [word_for([word, place, *own]) for own in zip(*columns, strict=True)]

    def is_seeded(self, key: Any) -> bool:
        if self._adapter.generators and (key is not None or self._source.stream):
            return True
        return self._adapter.needs_word()

    def once(
        self,
        function: Callable[[Input], Result],
        value: Input,
        words: list[int] | None,
        key: Any,
        image: object,
    ) -> Result:
        """Call it on one sample, or on a whole batch with the word of its first sample."""
        self._check_not_traced(key, image)
        if words and self._adapter.generators:
            return self._seeded(function, [value], words, key, image, None, False)[0]
        try:
            return function(value)
        except Exception as error:
            add_note(error, self._adapter.step, self._place, _sample_and_key(key, None))
            raise

    def each(
        self,
        function: Callable[[Input], Result],
        values: Sequence[Input],
        words: list[int] | None,
        key: Any,
        image: object,
        form: Callable[[Result], object] | None,
    ) -> list[Result]:
        """Call it on each sample of a batch. To be stacked, the results must have one `form`."""
        adapter = self._adapter
        self._check_not_traced(key, image)
        if words and adapter.generators:
            return self._seeded(function, values, words, key, image, form, True)
        may_start_again = form and adapter.takes_batch
        states = [(g, g.get_state()) for g in adapter.generators] if may_start_again else []
        try:
            return self._loop(function, values, lambda number: None, key, form, True)
        except SizesDiffer:
            for generator, state in states:
                generator.set_state(state)
            raise

    def _check_not_traced(self, key: Any, image: object) -> None:
        if key is None and self._adapter.needs_word():
            check_not_traced(image, self._adapter.step)

    def _seeded(
        self,
        function: Callable[[Input], Result],
        values: Sequence[Input],
        words: list[int],
        key: Any,
        image: object,
        form: Callable[[Result], object] | None,
        is_batch: bool,
    ) -> list[Result]:
        generators = with_device(self._adapter.generators, image)

        def seed(number: int) -> None:
            for generator in generators:
                generator.manual_seed(words[number])

        with Lock.held:
            states = [(generator, generator.get_state()) for generator in generators]
            try:
                return self._loop(function, values, seed, key, form, is_batch)
            finally:
                for generator, state in states:
                    generator.set_state(state)

    def _loop(
        self,
        function: Callable[[Input], Result],
        values: Sequence[Input],
        seed: Callable[[int], None],
        key: Any,
        form: Callable[[Result], object] | None,
        is_batch: bool,
    ) -> list[Result]:
        step, results, first = self._adapter.step, [], None
        for number, value in enumerate(values):
            seed(number)
            try:
                results.append(function(value))
            except Exception as error:
                add_note(
                    error, step, self._place, _sample_and_key(key, number if is_batch else None)
                )
                raise
            got = form and form(results[-1])
            if number and got != first:
                if self._adapter.takes_batch:
                    raise SizesDiffer
                raise ValueError(
                    f"{step!r} gave {first} for sample 0, but {got} for sample {number}, and these "
                    "cannot be stacked. Pass a list of images, or end the step with a crop."
                )
            first = got
        return results


def _is_array(part: object) -> bool:
    return getattr(part, "ndim", 0) > 0


def _sample_and_key(key: Any, number: int | None) -> str:
    """Names the sample, and its key, which in a `Loader` is its epoch and its index in the data."""
    sample = "" if number is None else f", on sample {number} of the batch"
    parts = () if key is None else as_key(key)
    if not parts or (number is None and any(map(_is_array, parts))):
        return sample
    own = [int(part[number] if _is_array(part) else part) for part in parts]
    return f"{sample}, with the key {tuple(own)}"
