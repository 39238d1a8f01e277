"""A sample's polygons as users have them, and as one table of vertices.

An instance is a ring of shape (n, 2), or a list of rings, which may be flat as COCO's are.
"""

import itertools
import numbers
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..arrays._arrays import backend_of, is_array, to_host, upload
from ..arrays._types import Host, host_dtype

_FURTHEST = 2.0**40  # from the origin, so that no step's arithmetic overflows
_OBJECT, _FLOAT32 = np.dtype(object), np.dtype(np.float32)
_FORMS = "Give each instance an array of shape (n, 2), or a list of flat rings x1, y1, x2, y2, ..."


class Rings(NamedTuple):
    vertices: Host  # float64 rows of x and y
    ends: Host  # of each ring among the vertices, as int64

    def each(self) -> list[Host]:
        return [self.vertices[a:b] for a, b in itertools.pairwise([0, *self.ends.tolist()])]

    @staticmethod
    def of(rings: list[Host]) -> "Rings":
        ends = np.fromiter(itertools.accumulate(map(len, rings)), np.int64, len(rings))
        vertices = np.empty((ends[-1] if rings else 0, 2))
        return Rings(np.concatenate(rings, out=vertices) if rings else vertices, ends)


def read_rings(polygons: Any) -> tuple[Rings, list[int]]:
    """All the rings, and the number of each one's instance."""
    if _are_plain(polygons):
        rings, owners = polygons, list(range(len(polygons)))
    else:
        rings, owners = [], []
        for number, instance in enumerate([polygons] if _is_only_ring(polygons) else polygons):
            own = _rings_in(instance)
            rings += own
            owners += [number] * len(own)
    found = Rings.of(rings)
    if not abs(found.vertices).max(initial=0) <= _FURTHEST:
        raise ValueError("The vertices of polygons must be finite, and at most 2**40 in size.")
    return found, owners


def count_instances(polygons: Any) -> int:
    return 1 if _is_only_ring(polygons) else len(polygons)


def with_rings(model: Any, rings: Rings) -> Any:
    """Polygons in the form of `model`. An instance stays, but its list loses the emptied rings."""
    if _are_plain(model):
        return rings._replace(vertices=rings.vertices.astype(np.float32)).each()
    return _refilled(model, iter(rings.each()), True)


def _are_plain(polygons: Any) -> bool:
    """Whether each instance is one ring of float32, as `YoloFolder` gives them. That is quicker."""
    return type(polygons) is list and all(
        type(x) is np.ndarray and x.dtype is _FLOAT32 and x.shape[1:] == (2,) for x in polygons
    )


def _refilled(model: Any, rings: Iterator[Host], keeps_empty: bool) -> Any:
    if _is_ring(model):
        return _like(model, next(rings, np.empty((0, 2))))
    if model is None:
        return None
    parts = [_refilled(part, rings, False) for part in model]
    parts = parts if keeps_empty else [part for part in parts if part is not None and len(part)]
    return tuple(parts) if isinstance(model, tuple) else parts


def with_only_ring(instance: Any, ring: Host) -> Any:
    """An instance in the same form, whose shape is this ring."""
    return _refilled(instance, itertools.chain([ring], itertools.repeat(ring[:0])), False)


def _is_only_ring(polygons: Any) -> bool:
    """Whether one instance stands without a list around it. An empty array stands for none."""
    return _is_ring(polygons) and len(polygons) > 0


def _is_ring(value: Any) -> bool:
    if type(value) is np.ndarray or (not isinstance(value, (list, tuple)) and is_array(value)):
        is_table = value.ndim == 1 or value.shape[1:] in ((2,), (1, 2))  # OpenCV's are (n, 1, 2)
        return is_table and value.dtype is not _OBJECT
    first: Any = value[0] if isinstance(value, (list, tuple)) and value else None
    if type(first) is np.ndarray or is_array(first):
        return tuple(first.shape) in ((), (2,))
    return _is_number(first) or _is_pair(first)


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) or getattr(value, "shape", None) == ()


def _is_pair(value: object) -> bool:
    return isinstance(value, (list, tuple)) and len(value) == 2 and _is_number(value[0])


def _rings_in(value: Any) -> list[Host]:
    if _is_ring(value):
        return [_as_vertices(value)]
    if isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) > 0:
        return [ring for part in value for ring in _rings_in(part)]
    if value is None:
        return []
    if isinstance(value, Mapping) and "counts" in value:
        raise TypeError(
            "Got a run-length mask among the polygons. Decode it, and pass all instances as masks. "
            "Or read the file with augpad.CocoFolder, which traces its outline."
        )
    raise TypeError(f"Got a {type(value).__name__} among the polygons. {_FORMS}")


def _as_vertices(ring: Any) -> Host:
    try:
        if type(ring) is not np.ndarray:
            ring = to_host(ring) if is_array(ring) else np.array(ring, float)
        if ring.dtype.kind in "iuf":
            return ring.reshape(-1, 2)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"A ring of the polygons does not consist of pairs of numbers. {_FORMS}")


def _like(model: Any, vertices: Host) -> Any:
    """Integers become floats, as a cut falls between them."""
    if isinstance(model, (list, tuple)):
        if _is_number(model[0]):
            return type(model)(vertices.ravel().tolist())
        return type(model)(map(tuple if isinstance(model[0], tuple) else list, vertices.tolist()))
    vertices = vertices.reshape(-1, *model.shape[1:])
    if isinstance(model, np.ndarray):
        return vertices.astype(model.dtype if model.dtype.kind == "f" else np.float32)
    plain = backend_of(model).plain(model)
    if host_dtype(model.dtype).kind == "f":
        return upload(vertices.copy(), plain, model.dtype)
    return upload(vertices.astype(np.float32), plain)
