"""The objects of one sample, by their shapes: where each lies, and what a paste leaves of it."""

import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..arrays import _pil
from ..arrays._arrays import backend_of, is_array, namespace, select, to_host, upload
from ..arrays._pil import Window
from ..arrays._types import Host, host_dtype
from ..batch._boxes import as_floats, corners_of, four_corners_of, reshaped, ring_around, within
from ..batch._fields import BOX_ROLES, SHAPED_ROLES, Field, kind_of
from ..batch._polygons import Rings, read_rings, with_only_ring
from ..batch._rows import take_rows
from ..batch._ties import AMOUNTS, CROWDS
from ._cutting import cut
from ._draw import outline_of, rasterized


class _Shapes(Protocol):
    hulls: Host  # x1, y1, x2, y2 of each instance's part in the image, or zeros if it has none

    def pixels(self, rows: Sequence[int], window: Window) -> Host:
        """The flags of those in the window that any of these instances covers."""


class _Masks:
    def __init__(self, masks: Any, size: tuple[int, ...]) -> None:
        planes = [np.asarray(x) if _pil.is_pil(x) else to_host(x) for x in masks]
        self._planes: list[Any] = [
            x if x.ndim == 2 else x.any(tuple(range(x.ndim - 2))) for x in planes
        ]
        self._size, self.hulls = size, np.zeros((len(planes), 4))
        for hull, plane in zip(self.hulls, self._planes, strict=True):
            hull[:] = hull_of(plane) * (size[::-1] * 2) / np.maximum(plane.shape[::-1] * 2, 1)

    def pixels(self, rows: Sequence[int], window: Window) -> Host:
        top, bottom, left, right = window
        found = np.zeros((bottom - top, right - left), bool)
        for plane in map(self._planes.__getitem__, rows):
            step = max(len(plane) // self._size[0], 1)
            found |= plane[::step, ::step][top:bottom, left:right] != 0
        return found


class _Outlines:
    def __init__(
        self, rings: Rings, owners: Sequence[int], count: int, size: tuple[int, ...]
    ) -> None:
        rings = cut(rings, (0, 0), size[::-1])
        self._rings, self._owners, self.hulls = rings, owners, np.zeros((count, 4))
        lengths = np.bincount(owners, np.diff(rings.ends, prepend=0), count).astype(np.intp)
        if (has_any := lengths > 0).any():
            starts = (lengths.cumsum() - lengths)[has_any]
            ends = [end.reduceat(rings.vertices, starts) for end in (np.minimum, np.maximum)]
            self.hulls[has_any] = np.hstack(ends)

    def pixels(self, rows: Sequence[int], window: Window) -> Host:
        top, bottom, left, right = window
        is_chosen = np.isin(self._owners, rows)
        vertices, ends = Rings.of(list(itertools.compress(self._rings.each(), is_chosen)))
        shape = 1, bottom - top, right - left
        return rasterized(Rings(vertices - (left, top), ends), [0] * len(ends), shape)[0].view(bool)


def hull_of(plane: Host) -> Host:
    """x1, y1, x2, y2 of the pixels that are set, or zeros."""
    rows = np.flatnonzero(plane.any(axis=1))
    if not len(rows):
        return np.zeros(4)
    columns = np.flatnonzero(plane[rows[0] : rows[-1] + 1].any(axis=0))
    return np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1], float)


def has_area(hulls: Host) -> Host:
    return (hulls[:, 2] > hulls[:, 0]) & (hulls[:, 3] > hulls[:, 1])


def window_around(hulls: Host) -> Window:
    (left, top), (right, bottom) = np.floor(hulls[:, :2].min(0)), np.ceil(hulls[:, 2:].max(0))
    return int(top), int(bottom), int(left), int(right)


class _Remainder(NamedTuple):
    """What a paste has left of an instance."""

    share: float
    pixels: Host  # of a window
    origin: tuple[int, int]  # its x and y


class Instances(NamedTuple):
    """Each column has a row for each instance, or is None. Its role is as `Tie.role` gives it."""

    columns: Mapping[Any, Any]
    roles: Mapping[Any, str | None]
    size: tuple[int, ...]  # the image's height and width

    def shapes(self, roles: Sequence[str] = SHAPED_ROLES) -> Iterator[tuple[str, _Shapes]]:
        """Those of the columns that have these roles and any rows, in the order of the roles."""
        for role in roles:
            for name in self._named(role):
                yield role, self._shapes_in(name)

    def _named(self, *roles: str) -> list[Hashable]:
        columns = self.columns.items()
        return [n for n, x in columns if self.roles[n] in roles and x is not None and len(x)]

    def _shapes_in(self, name: Hashable) -> _Shapes:
        role, value = self.roles[name], self.columns[name]
        if role == "masks":
            return _Masks(value, self.size)
        if role == "polygons":
            return _Outlines(*read_rings(value), len(value), self.size)
        if role == "obb":
            corners = four_corners_of(self._field(name), value)
        else:
            corners = ring_around(corners_of(self._field(name), value, self.size))
        rings = Rings.of(list(np.nan_to_num(corners, posinf=0, neginf=0)))
        return _Outlines(rings, range(len(value)), len(value), self.size)

    def _field(self, name: Hashable) -> Field:
        return Field(self.columns[name], kind_of(self.columns[name]) or "list", self.roles[name])

    def taken(self, rows: Host) -> "Instances":
        columns = {n: x if x is None else take_rows(x, rows) for n, x in self.columns.items()}
        return self._replace(columns=columns)

    def in_view(self) -> "Instances":
        """Without those that have no shape left, though a box with an area counts as one."""
        found = [has_area(shapes.hulls) for _, shapes in self.shapes()]
        return self.taken(np.flatnonzero(np.any(found, axis=0))) if found else self

    def can_be_pasted(self, shapes: Sequence[_Shapes]) -> Host:
        """Not a crowd, nor one whose box a crop has emptied, as sanitising would drop its label."""
        flags = [has_area(each.hulls) for each in shapes]
        for crowds in map(self.columns.__getitem__, self._named(CROWDS)):
            flags.append(np.ravel(to_host(crowds) if is_array(crowds) else crowds) == 0)
        return np.all(flags, axis=0)

    def under(self, cover: Host) -> "Instances":
        """What stays visible when these pixels of the image are pasted over."""
        if not (all_shapes := [shapes for _, shapes in self.shapes()]):
            return self
        count, remainders = len(all_shapes[0].hulls), dict[int, _Remainder]()
        is_judged = np.zeros(count, bool)
        for shapes in all_shapes:  # an instance without an outline is judged by its box
            remainders |= _remainders_of(
                shapes, np.flatnonzero(has_area(shapes.hulls) & ~is_judged), cover
            )
            is_judged |= has_area(shapes.hulls)
        shares = np.ones(count)
        shares[list(remainders)] = [remainder.share for remainder in remainders.values()]
        columns = dict(self.columns)
        for name in self._named("masks"):
            columns[name] = _without(columns[name], cover)
        for name in self._named("polygons"):
            columns[name] = self._polygons_under(name, remainders, cover)
        for name in self._named(*BOX_ROLES):
            columns[name] = self._shrunken(name, remainders)
        for name in self._named("coco_keypoints"):
            columns[name] = _hidden(columns[name], cover)
        for name in self._named(AMOUNTS):
            columns[name] = _scaled(columns[name], shares)
        return self._replace(columns=columns).taken(np.flatnonzero(shares))

    def _polygons_under(
        self, name: Hashable, remainders: Mapping[int, _Remainder], cover: Host
    ) -> list[Any]:
        polygons = list(self.columns[name])
        if self._named("masks", "polygons") != [name]:  # they were found from another column
            remainders = _remainders_of(self._shapes_in(name), list(remainders), cover)
        for row, remainder in remainders.items():
            polygons[row] = with_only_ring(
                polygons[row], outline_of(remainder.pixels) + remainder.origin
            )
        return polygons

    def _shrunken(self, name: Hashable, remainders: Mapping[int, _Remainder]) -> Any:
        field = self._field(name)
        corners = corners_of(field, field.value, self.size)
        new = corners.copy()
        for row, remainder in remainders.items():
            new[row] = within(hull_of(remainder.pixels) + remainder.origin * 2, corners[row])
        boxes = as_floats(field.value) if field.role in ("cxcywh", "yolo") else field.value
        return reshaped(field, boxes, corners, new, self.size)


def _remainders_of(shapes: _Shapes, rows: Any, cover: Host) -> dict[int, _Remainder]:
    """For those of these instances that lose any pixel."""
    remainders = {}
    for row in rows:
        window = top, bottom, left, right = window_around(shapes.hulls[row : row + 1])
        if (hidden := cover[top:bottom, left:right]).any():
            before = shapes.pixels([row], window)
            after = before & ~hidden
            had, has = int(np.count_nonzero(before)), int(np.count_nonzero(after))
            if has < had or (not had and hidden.all()):
                remainders[row] = _Remainder(has / max(had, 1), after, (left, top))
    return remainders


def _without(masks: Any, cover: Host) -> Any:
    if isinstance(masks, (list, tuple)):
        return type(masks)([_without(mask, cover) for mask in masks])
    if _pil.is_pil(masks):
        return _pil.writer(masks.mode)(_without(np.asarray(masks), cover), masks)
    backend, factor = backend_of(masks), masks.shape[-2] // len(cover)
    plain = backend.plain(masks)
    flags = upload(cover if factor == 1 else cover.repeat(factor, 0).repeat(factor, 1), plain)
    zero = namespace(plain).zeros_like(plain[..., :1, :1])
    return backend.wrap_like(select(flags, zero, plain), masks)


def _hidden(points: Any, cover: Host) -> Any:
    """COCO's points, with those under the cover made 0, 0, 0."""
    if not is_array(points) and is_array(points[0]):
        return type(points)([_hidden(each, cover) for each in points])
    table = np.array(to_host(points) if is_array(points) else points)
    triples = table.reshape(-1, 3)
    places = np.nan_to_num(triples[:, 1::-1].astype(float)) + 0.5
    ys, xs = np.clip(places, 0, np.subtract(cover.shape, 1)).astype(np.intp).T
    triples[cover[ys, xs]] = 0
    return _like(points, triples.reshape(table.shape))


def _scaled(amounts: Any, shares: Host) -> Any:
    table = to_host(amounts) if is_array(amounts) else np.array(amounts)
    scaled = (table.T * shares).T
    is_whole = host_dtype(table.dtype).kind in "iu"
    return _like(amounts, (scaled.round() if is_whole else scaled).astype(table.dtype))


def _like(model: Any, table: Host) -> Any:
    if isinstance(model, np.ndarray):
        return table.view(type(model))
    return upload(table, model, model.dtype) if is_array(model) else type(model)(table.tolist())
