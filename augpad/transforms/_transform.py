"""What every transform shares: the call, plans, `repr` and pickling. And `Compose`."""

import copyreg
import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np

from ..core._layout import check_layout
from ..core._leaves import Roles, as_call, as_result, merged_roles
from ..core._pipeline import Pipeline
from ..core._script import Script
from ..core._stage import Entry
from ..core._streams import Seed, Source, Stream, as_seed
from ..foreign._stages import entries_of, stage_for
from ..support import _native
from ..support._arrays import untraced
from ..support._cache import cached_property
from ..support._imports import imported
from . import _HOME_OF
from ._arguments import Inputs, as_roles
from ._nesting import as_steps, check_views
from ._replay import Plan, sample_plan
from ._stored import CLASSES, FORMAT, restore_transform, storable

Input = TypeVar("Input")
_INTERNALS = ("_arguments", "_pipeline", "_stream")


class Transform:
    """The base class of all augpad's steps, and of your own.

    A subclass defines `make_params` and `transform`, which are called for each sample. Its
    `__init__` needs to call this one only if the step is to take these arguments itself. Otherwise
    it follows those of its `Compose`.

    Args:
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.
        seed: An int or a generator that makes the draws repeatable.

    >>> import numpy as np, augpad
    >>> class RandomRoll(augpad.Transform):
    ...     def make_params(self, size, rng):
    ...         return rng.integers(size[1])
    ...
    ...     def transform(self, value, role, params):
    ...         return np.roll(value, params, axis=1)
    >>> result = RandomRoll(seed=0)(image=np.eye(8), mask=np.eye(8))
    >>> np.array_equal(result["image"], result["mask"])
    True
    """

    # augpad's own steps pass their checked arguments to `_set_up`, and define `_describe`.

    __slots__ = ("__dict__", "__weakref__", "_segment_state")

    layout: str | None = None
    inputs: Roles | None = None
    _stream: Stream | None = None
    _name: str  # salts the draws, and names the class in pickles
    _is_random = False
    _makes_tensors = False
    _is_users = True  # a subclass of none of augpad's steps
    _has_plain_call = True
    _may_move = True  # these two are for a step that defines `transform`
    _takes_rng = False
    _arguments: dict[str, Any] = {}  # noqa: RUF012 (replaced on each instance, never changed)

    def __init_subclass__(cls) -> None:
        if _HOME_OF.get(cls.__name__) == cls.__module__:  # one of augpad's public steps
            cls._name = cls.__name__
            CLASSES[cls._name] = cls
        cls._has_plain_call = cls.__call__ is Transform.__call__
        if _native.kernels and cls._has_plain_call and cls in CLASSES.values():
            _native.kernels.call_natively(cls)  # what C++ cannot run still reaches `__call__`
        cls._takes_rng = cls.make_params is not Transform.make_params
        cls._is_users = not issubclass(cls, tuple(CLASSES.values()))
        if cls._has_plain_call and not (cls._is_users or cls.__module__.startswith("augpad.")):
            _check_nothing_is_ignored(cls)
        if cls._is_users and not cls.__module__.startswith("augpad."):
            cls._segment_state = None  # a user's step may never call `__init__`

    def __init__(
        self, *, layout: str | None = None, inputs: Inputs = None, seed: Seed = None
    ) -> None:
        self._set_up(layout, inputs, seed=seed)

    def make_params(self, size: tuple[int, ...], rng: "np.random.Generator") -> Any:
        """Draw what `transform` needs for one sample. A step that draws nothing may leave it out.

        Args:
            size: The first image's height and width, after its depth if it is a volume.
            rng: The sample's generator, which follows the seed and the key.

        >>> import numpy as np, augpad
        >>> class Dim(augpad.Transform):
        ...     def make_params(self, size, rng):
        ...         return rng.uniform(0.5, 1)
        >>> Dim().make_params((8, 8), np.random.default_rng(0)) < 1
        True
        """
        return None

    def transform(self, value: Any, role: str, params: Any) -> Any:
        """Return the result for one input of one sample. Every subclass of yours defines it.

        Args:
            value: The input, in the kind and layout that it has at this step. Do not write to it.
            role: What it is, such as "image", "mask", "bboxes" or "keypoints".
            params: What `make_params` returned for this sample.

        >>> import numpy as np, augpad
        >>> class Negate(augpad.Transform):
        ...     def transform(self, value, role, params):
        ...         return -value if role == "image" else value
        >>> Negate()(np.ones((1, 2)))
        array([[-1., -1.]])
        """
        raise NotImplementedError(
            f"{type(self).__name__} has no method transform(value, role, params). Define it in a "
            "subclass of Transform, and call the step itself."
        )

    def _set_up(self, layout: str | None, inputs: Inputs, **arguments: Any) -> None:
        arguments |= {"layout": check_layout(layout), "inputs": as_roles(inputs)}
        seed = as_seed(arguments.get("seed"))
        if seed is not None:
            arguments["seed"] = seed
        vars(self).update(arguments, _arguments=arguments)
        self._stream = None if seed is None else Stream(seed)
        vars(self).pop("_pipeline", None)
        # C++ tries a call with this before `__call__` runs: see `call_natively`.
        self._segment_state = self._pipeline.only and self._pipeline.only.state

    @cached_property
    def _pipeline(self) -> Pipeline:
        entries = list(self._entries(None, None, Source()))
        check_views(entries)
        if imported("albumentations") and any(entry.make_stage for entry in entries):
            from ..foreign._albumentations_roles import with_their_roles

            return Pipeline(with_their_roles(entries))
        return Pipeline(entries)

    def _describe(self, script: Script) -> None:
        raise NotImplementedError

    def _entries(self, layout: str | None, inputs: Roles | None, outer: Source) -> Iterator[Entry]:
        """The steps, with the settings of an enclosing `Compose` where they have none."""
        make_stage = stage_for if type(self)._describe is Transform._describe else None
        yield Entry(
            self,
            self.layout or layout,
            merged_roles(inputs, self.inputs),
            self._source(outer),
            make_stage,
        )

    def _source(self, outer: Source) -> Source:
        if self._stream is None:
            return outer
        seed = self._stream.seed
        return Source(self._stream, seed if type(seed) is int else outer.seed)

    def __call__(self, /, *inputs: Any, key: Any = None, **named: Any) -> Any:
        """Transform the inputs with one draw, and return them in the form in which they came.

        Each sample of a batch has a draw of its own. The inputs are never changed.

        Args:
            *inputs: An image or a batch, and perhaps its targets, in any nesting of tuples, lists
                and dicts.
            key: An int or a tuple of ints, such as `(epoch, index)`. The same key and seed always
                give the same draw. For a batch, a part may be an array with a value for each
                sample.
            **named: Or inputs by keyword, which come back as a dict. `image`, `mask`, `masks`,
                `bboxes` and `keypoints` are moved, and others such as `label` pass through.

        >>> import numpy as np, augpad
        >>> flip = augpad.RandomHorizontalFlip(p=1)
        >>> flip(image=np.array([[1, 2, 3]]), keypoints=[[0, 0]], label="cat")
        {'image': array([[3, 2, 1]]), 'keypoints': [[2, 0]], 'label': 'cat'}
        """
        return as_result(self._pipeline.run(as_call(inputs, named), key)[0])

    def sample(self, *inputs: Any, key: Any = None, **named: Any) -> Plan:
        """Make a draw for these inputs, and return it as a `Plan`, which can repeat and undo it.

        No pixel is transformed. A `Compose` that holds another library's step, views or mixing has
        no plan.

        Args:
            *inputs: What the transform would be called with. The first image is enough, except that
                `ForegroundCrop` needs its mask.
            key: As in a call.
            **named: Or the inputs by keyword.

        >>> import numpy as np, augpad
        >>> augpad.RandomHorizontalFlip(p=1).sample(np.zeros((8, 8)))
        Plan(8x8 -> 8x8: W flip True)
        """
        return untraced(sample_plan, self, as_call(inputs, named), key)

    def to_dict(self) -> dict[str, Any]:
        """Return the step's name and arguments as plain data, ready for JSON or YAML.

        `augpad.from_dict` builds an equal transform from it. Arguments that have their default
        value are left out. An int seed is kept, but not how many draws it has given so far.

        Raises:
            ValueError: If it is or holds something that plain data cannot describe, such as a
                function, a generator or another library's step. The message says where.

        >>> import augpad
        >>> augpad.RandomCrop((24, 32), padding=4).to_dict()
        {'format': 1, 'step': 'RandomCrop', 'size': [24, 32], 'padding': 4}
        """
        from ._documents import to_dict

        return to_dict(self)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._arguments:
            raise AttributeError(
                f"{type(self).__name__}.{name} is fixed at construction. Make a new one."
            )
        object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        if self._is_users:
            shown = [f"{k}={v!r}" for k, v in vars(self).items() if k[0] != "_" and v is not None]
            return f"{type(self).__name__}({', '.join(shown)})"
        parameters = inspect.signature(CLASSES[self._name]).parameters.values()
        shown = [
            f"{parameter.name}={self._arguments[parameter.name]!r}"
            for parameter in parameters
            if parameter.name == "p" or self._arguments[parameter.name] != parameter.default
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    def __reduce__(self) -> tuple[Any, ...]:
        if self._is_users:  # stored as its attributes
            state = {name: value for name, value in vars(self).items() if name != "_pipeline"}
            return copyreg.__newobj__, (type(self),), state  # type: ignore[attr-defined]
        subclass = None if type(self) is CLASSES[self._name] else type(self)
        counters = self._stream and self._stream.counters()
        added = {k: v for k, v in vars(self).items() if k not in (*self._arguments, *_INTERNALS)}
        stored = FORMAT, self._name, storable(self._arguments), counters, subclass
        return restore_transform, stored, added or None


def _check_nothing_is_ignored(cls: type[Transform]) -> None:
    """For a subclass of one of augpad's steps, which never calls the methods below."""
    ignored = ["forward", "get_params", "_get_params", "_transform"]
    is_fused = cls._describe is not Transform._describe or cls._entries is not Transform._entries
    ignored += ["make_params", "transform"] * is_fused
    if defined := [
        name for name in ignored if callable(getattr(cls, name, None)) and name in vars(cls)
    ]:
        raise TypeError(
            f"{cls.__name__} defines {defined[0]}, which augpad's {cls._name} would never call. "
            "For a step of your own, subclass augpad.Transform and define make_params and "
            "transform. Or subclass torchvision's step, which a Compose also takes."
        )


class SameKind(Transform):
    """Tells type checkers that one input comes back as the kind it was."""

    if TYPE_CHECKING:

        @overload
        def __call__(self, image: Input, /, *, key: Any = None) -> Input: ...
        @overload
        def __call__(self, *inputs: Any, key: Any = None, **named: Any) -> Any: ...
        def __call__(self, *inputs: Any, key: Any = None, **named: Any) -> Any: ...


class Compose(Transform):
    """Run steps in order. Neighbouring steps of augpad are fused, and run as one native call.

    Steps of torchvision and albumentations work too: each gets its inputs in the form that it
    needs, and a draw for each sample. A plain callable gets what the `Compose` was called with.
    `layout`, `inputs` and `seed` apply to the steps that have none of their own.

    Args:
        transforms: A list of steps.
        layout: One letter per axis, such as `"NHWC"`. By default it is read from the shape.
        inputs: The role of each input, by position or by name, such as `("image", "mask")`.
        seed: An int or a generator that makes the draws repeatable.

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
        self._set_up(layout, inputs, transforms=as_steps(transforms, "Compose"), seed=seed)

    def _entries(self, layout: str | None, inputs: Roles | None, outer: Source) -> Iterator[Entry]:
        layout, inputs, source = (
            self.layout or layout,
            merged_roles(inputs, self.inputs),
            self._source(outer),
        )
        if not self.transforms:
            yield Entry(None, layout, inputs, source)  # no step, but still a copy
        yield from entries_of(self.transforms, layout, inputs, source)

    def __repr__(self) -> str:
        settings = [
            f", {k}={v!r}"
            for k, v in self._arguments.items()
            if k != "transforms" and v is not None
        ]
        return f"{type(self).__name__}({list(self.transforms)!r}{''.join(settings)})"
