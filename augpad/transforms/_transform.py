"""What every transform shares: the call, plans, `repr` and pickling. And `Compose`."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar, overload

from numpy import ndarray

from ..core._layout import as_tensor_layout, check_layout
from ..core._leaves import Roles, as_call, as_result
from ..core._pipeline import Entry, Pipeline
from ..core._script import Script
from ..core._streams import Seed, Source, Stream, as_seed
from ..foreign._stages import stage_for
from ..support import _native
from ..support._arrays import dynamo_is_tracing, untraced
from ._arguments import Inputs, as_roles
from ._replay import Plan, sample_plan
from ._stored import CLASSES, FORMAT, restore_transform

Input = TypeVar("Input")
_INTERNALS = ("_arguments", "_pipeline", "_stream")


class Transform:
    """A subclass passes its checked arguments to `_set_up`, and describes itself in `_describe`."""

    __slots__ = ("__dict__", "__weakref__", "_state")

    layout: str | None
    inputs: Roles | None
    _name: str  # salts the draws, and names the class in pickles
    _is_random = False
    _makes_tensors = False
    _arguments: dict[str, Any] = {}  # noqa: RUF012 (replaced on each instance, never changed)

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("augpad.") and "__init__" in vars(cls):
            cls._name = cls.__name__
            CLASSES[cls._name] = cls

    def _set_up(self, layout: str | None, inputs: Inputs, **arguments: Any) -> None:
        arguments |= {"layout": check_layout(layout), "inputs": as_roles(inputs)}
        seed = as_seed(arguments.get("seed"))
        if seed is not None:
            arguments["seed"] = seed
        vars(self).update(arguments, _arguments=arguments)
        self._stream = None if seed is None else Stream(seed)
        self._pipeline = Pipeline(self._entries(None, None, Source()))
        self._state = self._pipeline.only and self._pipeline.only.state

    def _describe(self, script: Script) -> None:
        raise NotImplementedError

    def _entries(self, layout: str | None, inputs: Roles | None, outer: Source) -> Iterator[Entry]:
        """The steps, with the settings of an enclosing `Compose` where they have none."""
        yield Entry(self, self.layout or layout, self.inputs or inputs, self._source(outer))

    def _source(self, outer: Source) -> Source:
        if self._stream is None:
            return outer
        seed = self._stream.seed
        return Source(self._stream, seed if type(seed) is int else outer.seed)

    def __call__(self, /, *inputs: Any, key: Any = None, **named: Any) -> Any:
        """Transform the inputs with one draw, and return them in the form in which they came."""
        # What `Pipeline.run` would do first for a single segment, without its two Python frames.
        if self._state and ((inputs and type(inputs[0]) is ndarray) or not dynamo_is_tracing()):
            kernels = _native.kernels
            if kernels and (result := kernels.call(self._state, inputs, named, key)) is not None:
                return result
        return as_result(self._pipeline.run(as_call(inputs, named), key)[0])

    def sample(self, *inputs: Any, key: Any = None, **named: Any) -> Plan:
        """Draw for these inputs without touching their pixels, and return the draw as a plan.

        >>> import numpy as np, augpad
        >>> augpad.RandomHorizontalFlip(p=1).sample(np.zeros((8, 8)))
        Plan(8x8 -> 8x8: W flip True)
        """
        return untraced(sample_plan, self, as_call(inputs, named), key)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._arguments:
            raise AttributeError(f"{self._name}.{name} is fixed at construction. Make a new one.")
        object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        parameters = inspect.signature(CLASSES[self._name]).parameters.values()
        shown = [
            f"{parameter.name}={self._arguments[parameter.name]!r}"
            for parameter in parameters
            if parameter.name == "p" or self._arguments[parameter.name] != parameter.default
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    def __reduce__(self) -> tuple[Any, ...]:
        subclass = None if type(self) is CLASSES[self._name] else type(self)
        counters = self._stream and self._stream.counters()
        added = {k: v for k, v in vars(self).items() if k not in (*self._arguments, *_INTERNALS)}
        stored = FORMAT, self._name, self._arguments, counters, subclass
        return restore_transform, stored, added or None


class SameKind(Transform):
    """Tells type checkers that one input comes back as the kind it was."""

    if TYPE_CHECKING:

        @overload
        def __call__(self, image: Input, /, *, key: Any = None) -> Input: ...
        @overload
        def __call__(self, *inputs: Any, key: Any = None, **named: Any) -> Any: ...
        def __call__(self, *inputs: Any, key: Any = None, **named: Any) -> Any: ...


class Compose(Transform):
    """Run callables in order. Neighbouring augpad steps are fused into one pass.

    `layout`, `inputs` and `seed` serve the steps that have none of their own. Any other callable
    is called in the form in which the `Compose` was.

    >>> import numpy as np
    >>> from augpad import Compose, PadCrop, RandomHorizontalFlip
    >>> augment = Compose([PadCrop(4), RandomHorizontalFlip()], seed=0)
    >>> augment(np.zeros((32, 32, 3), np.uint8)).shape
    (32, 32, 3)
    """

    transforms: tuple[Callable[..., Any], ...]

    def __init__(
        self,
        transforms: Iterable[Callable[..., Any]],
        *,
        layout: str | None = None,
        inputs: Inputs = None,
        seed: Seed = None,
    ) -> None:
        if not isinstance(transforms, Iterable):
            raise TypeError(
                f"Compose takes a list of steps, but got {transforms!r}. Wrap it in []."
            )
        steps = tuple(transforms)
        for step in steps:
            if not callable(step) or (isinstance(step, type) and issubclass(step, Transform)):
                raise TypeError(f"Each step must be a callable instance, but got {step!r}.")
        self._set_up(layout, inputs, transforms=steps, seed=seed)

    def _entries(self, layout: str | None, inputs: Roles | None, outer: Source) -> Iterator[Entry]:
        layout, inputs, source = self.layout or layout, self.inputs or inputs, self._source(outer)
        if not self.transforms:
            yield Entry(None, layout, inputs, source)  # no step, but still a copy
        for step in self.transforms:
            # A subclass with a __call__ of its own must be called.
            if isinstance(step, Transform) and type(step).__call__ is Transform.__call__:
                entries = step._entries(layout, inputs, source)
            else:
                entries = iter([Entry(step, layout, inputs, source, stage_for)])
            for entry in entries:
                yield entry
                if entry.make_stage:
                    layout = None  # from here on it is followed call by call
                elif layout and entry.step is not None and entry.step._makes_tensors:
                    layout = as_tensor_layout(layout)

    def __repr__(self) -> str:
        settings = [
            f", {k}={v!r}"
            for k, v in self._arguments.items()
            if k != "transforms" and v is not None
        ]
        return f"{type(self).__name__}({list(self.transforms)!r}{''.join(settings)})"
