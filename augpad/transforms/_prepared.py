"""What follows from a stand-in's attributes: its twin, and the way to run it."""

from collections.abc import Callable, Iterator
from typing import Any

from ..arrays._arrays import backend_of, is_array
from ..steps._compose import Compose
from ..steps._transform import Transform
from ..support._cache import cached_property
from ._runs import STAND_IN, Neighbours, fused, in_turn
from ._torchvision import installed
from ._twins import CONTAINERS, FUSED, twin_of

# Called directly, as `dynamo_is_tracing` first looks for torch, which takes three times as long.
is_compiling = getattr(getattr(installed("torch"), "compiler", None), "is_dynamo_compiling", bool)


def is_stand_in(step: Any) -> bool:
    """Whether it is a stand-in that its twin may replace: not customised, and without hooks."""
    if not hasattr(type(step), "_twin"):
        return False
    return step._has_plain_call and not (step._is_customised() or step._has_hooks())


class Prepared:
    """All that follows from a stand-in's attributes. It holds while `watched` equals `seen`."""

    def __init__(self, step: Any) -> None:
        self._step, self.is_customised = step, step._stock.is_customised(step)
        members = [] if self.is_customised else step._members()
        inner = [member._prepared() for member in members if is_stand_in(member)]
        self.watched = [*_mutable_parts(step), *[x for each in inner for x in each.watched]]
        self.seen = [each.copy() for each in self.watched]
        # With augpad's own arguments or members, torchvision's code plays no part in a call.
        self.is_augpads = bool(step._is_bare or step._options) or any(
            [*[isinstance(x, Transform) for x in members], *[x.is_augpads for x in inner]]
        )
        # A usual step's `__call__` goes straight to `run`.
        self.is_usual = not (self.is_augpads or self.is_customised or step._has_hooks())
        self.twin: Any = None
        self.error: Exception | None = None
        try:
            self.twin = None if self.is_customised else self._make_twin(members)
        except (TypeError, ValueError) as error:
            self.error = error
        self.is_fused = (
            self.is_usual
            and step._plain_name in FUSED
            and len(inner) == len(members)
            and all(prepared.is_fused for prepared in inner)
            and self.twin is not None
        )

    def _make_twin(self, members: list[Any]) -> Any:
        step, arguments = self._step, self._step._given()
        if step._plain_name in CONTAINERS:
            arguments["transforms"] = [x._twin() if is_stand_in(x) else x for x in members]
        twin = twin_of(step._plain_name, arguments, step._is_v2)
        is_v2s_lambda = step._plain_name == "Lambda" and step._is_v2 and not step._is_bare
        if is_v2s_lambda and not (twin._takes_rng or step._options):
            return None  # torchvision's also calls the function on the targets
        if step._stream:  # so that a seeded step's draws go on where they were before a change
            vars(twin)["_stream"] = step._stream
            twin._prepare()
        twin._is_v2 = step._is_v2
        twin._pipeline.expect(STAND_IN)
        return twin

    def pipeline(self) -> Any:
        """For a call that is augpad's own, with a key, keywords or arrays."""
        if self.twin is None and self._step._plain_name in CONTAINERS:
            raise self.error  # type: ignore[misc]
        return self.twin or self._adapted

    @cached_property
    def for_batches(self) -> Compose:
        return Compose([self.pipeline()])  # which reads axes by augpad's rules

    @cached_property
    def _adapted(self) -> Compose:
        adapted = Compose([self._step._original()])
        adapted._pipeline.expect(STAND_IN)
        return adapted

    @cached_property
    def run(self) -> Callable[..., Any]:
        """For a call in torchvision's form."""
        if self._step._plain_name != "Compose":
            return Neighbours([self._step])
        members = _flattened(self._step._members())
        runs = list(fused(members, lambda step: is_stand_in(step) and step._is_fused()))
        return runs[0] if len(runs) == 1 else lambda *inputs: in_turn(runs, inputs)


class _Reading:
    """What a function returns, as something that `==` compares with its earlier copy."""

    def __init__(self, read: Callable[[], object]) -> None:
        self.copy = read

    def __eq__(self, other: object) -> bool:
        return is_compiling() or self.copy() == other


def _mutable_parts(step: Any) -> Iterator[Any]:
    """All that can change without `__setattr__`, and the count of the changes that it has seen."""
    own = {**vars(step), **vars(step).get("_modules", {})}
    yield from (step._changes, *step._stock.tables_of(step))
    if step._plain_name == "ToTensor" and (torch := installed("torch")):
        yield _Reading(torch.get_default_dtype)
    for name in own.keys() & step._stock.names:
        value = getattr(own[name], "_modules", own[name])  # a `ModuleList` has a dict
        if isinstance(value, (list, dict)):
            yield value
        elif is_array(value) and backend_of(value).memory(value) is not None:
            yield _Reading(value.tolist)


def _flattened(steps: list[Any]) -> Iterator[Any]:
    for step in steps:
        is_sequence = is_stand_in(step) and step._plain_name == "Compose"
        yield from _flattened(step._members()) if is_sequence else [step]
