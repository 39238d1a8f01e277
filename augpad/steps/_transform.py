"""`Transform`: what every step shares, be it augpad's or a user's."""

import copyreg
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from ..arrays._arrays import untraced
from ..batch._fields import Roles, as_call, as_result, merged_roles
from ..batch._layout import check_layout
from ..expr._streams import Seed, Seeding, Stream, as_seed
from ..run._members import with_row_names
from ..run._pipeline import Pipeline
from ..run._plan import Plan, sample_plan
from ..run._stage import Entry, Stage, foreign_stage, interop
from ..support._cache import cached_property
from ..support._imports import imported
from ._arguments import Inputs, as_roles
from ._nesting import check_views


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

    __slots__ = ("__dict__", "__weakref__", "_segment")
    layout: str | None = None
    inputs: Roles | None = None
    _stream: Stream | None = None
    _is_random = False
    _makes_tensors = False
    _changes_roles = False  # of boxes or polygons, for the later steps
    _has_plain_call = True
    _make_stage: ClassVar[Callable[..., Stage] | None] = foreign_stage  # None if it is fused
    _may_move = True  # these two are for a step that defines `transform`
    _takes_rng = False
    _arguments: dict[str, Any] = {}  # noqa: RUF012 (replaced on each instance, never changed)

    def __init_subclass__(cls) -> None:
        cls._has_plain_call = cls.__call__ is Transform.__call__
        cls._takes_rng = cls.make_params is not Transform.make_params

    def __init__(
        self, *, layout: str | None = None, inputs: Inputs = None, seed: Seed = None
    ) -> None:
        checked = {"layout": check_layout(layout), "inputs": as_roles(inputs)}
        self._keep({"seed": as_seed(seed), **checked})
        self._prepare()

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

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Make checked arguments the step's attributes, and start the stream of its seed."""
        own, seed = vars(self), arguments.get("seed")
        own |= arguments
        own["_arguments"], own["_stream"] = arguments, None if seed is None else Stream(seed)

    def _prepare(self) -> None:
        """Build the pipeline now, as torch.compile could not."""
        pipeline = vars(self)["_pipeline"] = self._make_pipeline()
        object.__setattr__(self, "_segment", pipeline.only)  # C++ tries this before `__call__`

    @cached_property
    def _pipeline(self) -> Pipeline:
        """For a user's step that has not called `__init__`."""
        return self._make_pipeline()

    def _make_pipeline(self) -> Pipeline:
        entries = list(self._entries(None, None, Seeding()))
        if any(entry.make_stage for entry in entries):
            check_views(entries)
            entries = with_row_names(entries)
            entries = interop().with_their_roles(entries) if imported("albumentations") else entries
        return Pipeline(entries)

    def _entries(self, layout: str | None, inputs: Roles | None, outer: Seeding) -> Iterator[Entry]:
        """The steps, with the settings of an enclosing `Compose` where they have none."""
        roles = merged_roles(inputs, self.inputs)
        yield Entry(self, self.layout or layout, roles, self._source(outer), type(self)._make_stage)

    def _source(self, outer: Seeding) -> Seeding:
        if self._stream is None:
            return outer
        seed = self._stream.seed
        return Seeding(self._stream, seed if type(seed) is int else outer.seed)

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
                `bboxes`, `keypoints`, `polygons` and `obb` are moved, and others such as `label`
                pass through.

        >>> import numpy as np, augpad
        >>> flip = augpad.RandomHorizontalFlip(p=1)
        >>> flip(image=np.array([[1, 2, 3]]), keypoints=[[0, 0]], label="cat")
        {'image': array([[3, 2, 1]]), 'keypoints': [[2, 0]], 'label': 'cat'}
        """
        call = as_call(inputs, named) if named else inputs
        return as_result(self._pipeline.run_call(call, key).call)

    def sample(self, *inputs: Any, key: Any = None, **named: Any) -> Plan:
        """Make a draw for these inputs, and return it as a `Plan`, which can repeat and undo it.

        No pixel is transformed. A `Compose` that holds another library's step, views or mixing has
        no plan.

        Args:
            *inputs: What the transform would be called with. The first image is enough, except for
                a step that reads a mask, boxes or a spacing.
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
        from ..storage._documents import write_document  # here, as few programs need it

        return write_document(self)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._arguments:
            raise AttributeError(
                f"{type(self).__name__}.{name} is fixed at construction. Make a new one."
            )
        object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        shown = [f"{k}={v!r}" for k, v in vars(self).items() if k[0] != "_" and v is not None]
        return f"{type(self).__name__}({', '.join(shown)})"

    def __reduce__(self) -> tuple[Any, ...]:
        """A user's step is stored as its attributes."""
        state = {name: value for name, value in vars(self).items() if name != "_pipeline"}
        return copyreg.__newobj__, (type(self),), state  # type: ignore[attr-defined]


def from_dict(document: Mapping[str, object]) -> Transform:
    """Build a transform from what `to_dict` returned, or from a configuration of that form.

    It builds nothing but augpad's own steps, so a document cannot run code of its choosing.

    Args:
        document: A mapping with a step's name under `"step"`, and the step's arguments under their
            own names. Any mappings and sequences serve, such as OmegaConf's.

    Raises:
        ValueError: If the document is wrong, too large or nested too deeply. The message says
            where in the document the fault is.

    >>> import augpad
    >>> steps = [{"step": "PadCrop", "padding": 4}, {"step": "RandomHorizontalFlip"}]
    >>> augpad.from_dict({"step": "Compose", "transforms": steps, "seed": 0})
    Compose([PadCrop(padding=4), RandomHorizontalFlip(p=0.5)], seed=0)
    """
    from ..storage._documents import read_document  # here, as few programs need it

    return read_document(document)
