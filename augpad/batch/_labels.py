"""A batch's labels: where they are in a call, and how they are mixed."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..arrays._arrays import (
    backend_of,
    device_of,
    is_jax,
    is_readable,
    namespace,
    to_host,
    upload,
    widest,
)
from ..arrays._backend import NUMPY
from ..arrays._lazy import loaded
from ..arrays._types import Array, Host, dtype_name, host_dtype
from ..support._limits import check_inputs
from ._fields import TV_ROLES, Call, Roles, as_result, kind_of
from ._paths import Path, at, paths_to, spliced
from ._rows import LabelsGetter

_NAMES = ("label", "labels")
OPPOSITE = -1  # as a shift: a partner has the sample's place in the reversed batch


class Labels:
    """Takes the labels out of a call, where a table of them would pass for an image."""

    def __init__(self, call: Call, roles: Roles | None, getter: LabelsGetter) -> None:
        check_inputs(call)
        self.value: Any = None
        self.rest = call
        self._path = _found_by(getter, call) if callable(getter) else _usual_place(call, roles)
        if self._path is None or getter is None or _is_picture(at(call, self._path)):
            return
        holder = at(call, self._path[:-1])
        self.value = loaded(holder[self._path[-1]])
        # `inputs` need not name them, as a Loader hands them over unasked.
        self._is_extra = (
            isinstance(roles, tuple)
            and isinstance(holder, (tuple, list))
            and holder is as_result(call)
            and len(holder) == len(roles) + 1
        )
        self.rest = spliced(call, self._path, 1, [] if self._is_extra else [None])

    def put_back(self, rest: Call, labels: Array) -> Call:
        assert self._path is not None
        return spliced(rest, self._path, 0 if self._is_extra else 1, [labels])


def _is_picture(value: Any) -> bool:
    """Whether it has two axes for each sample, as a map of classes does."""
    is_listed = isinstance(value, list) and bool(value)
    first = value[0] if is_listed else value
    return kind_of(first) == "pil" or len(getattr(first, "shape", ())) + is_listed > 2


def _usual_place(call: Call, roles: Roles | None) -> Path | None:
    """The first input after the images that has no role, or the entry "label" or "labels"."""
    holder = as_result(call)
    path: Path = () if holder is call else (0,)
    if isinstance(holder, (tuple, list)):
        is_named = isinstance(roles, tuple) and len(roles) == len(holder)
        free = [n for n in range(1, len(holder)) if not (is_named and roles[n])]  # type: ignore[index]
        if not free or kind_of(holder[free[0]]) in TV_ROLES:
            return None
        holder, path = holder[free[0]], (*path, free[0])
        if not isinstance(holder, Mapping):
            return path
    named = roles if isinstance(roles, Mapping) else {}
    names = [x for x in _NAMES if isinstance(holder, Mapping) and x in holder and not named.get(x)]
    return (*path, names[0]) if names else None


def _found_by(getter: Callable[[Any], object], call: Call) -> Path:
    labels = getter(as_result(call))
    for path in paths_to(labels, call):
        return path
    raise TypeError(
        f"labels_getter returned a {type(labels).__name__} that is not among the inputs. It must "
        "return the labels themselves, and no copy."
    )


def partners_of(samples: Array, shift: int, axis: int = 0) -> Array:
    """For each sample, the one that is `shift` places before it, cyclically."""
    xp = namespace(samples)
    return xp.flip(samples, axis=axis) if shift == OPPOSITE else xp.roll(samples, shift, axis=axis)


def mixed_labels(
    step: object, labels: Array, classes: int | None, shares: Array, shift: int
) -> Array:
    """Float32 of shape (samples, classes). `shares` are the partners'."""
    are_known = isinstance(shares, np.ndarray)
    backend = backend_of(labels)
    if are_known and backend is not NUMPY and (host := backend.as_host(labels)) is not None:
        return backend.from_host(mixed_labels(step, host, classes, shares, shift))
    labels = np.asarray(labels) if kind_of(labels) is None else labels
    _check_form(step, labels, classes, shares.shape[0])
    if labels.ndim == 1:
        assert classes is not None
        _check_range(step, labels, classes)
        if are_known and isinstance(labels, np.ndarray):
            return _mixed_indices(labels.astype(np.intp, copy=False), classes, shares, shift)
    if not (are_known or is_jax(labels) or backend.is_accelerated(labels)):
        labels = upload(labels, shares)
    xp = namespace(labels)

    def mixed(own: Array, shares: Array) -> Array:
        if own.ndim == 1:
            numbers = (
                xp.astype(own, widest(own, np.dtype(np.int64)))
                if own.itemsize < 4 or host_dtype(own.dtype).kind == "u"
                else own
            )
            hot = numbers[:, None] == xp.arange(classes, device=device_of(own))
            # Under a tracer the range cannot be checked, so a label outside it gives NaN.
            own = xp.where(xp.any(hot, axis=1, keepdims=True), xp.astype(hot, xp.float32), xp.nan)
        own, given = xp.astype(own, xp.float32), upload(shares[:, None], own)
        return own * (1 - given) + partners_of(own, shift) * given

    return backend_of(labels).over_shards(mixed, labels, shares, labels.shape)


def _mixed_indices(labels: Host, classes: int, shares: Host, shift: int) -> Host:
    result = np.zeros(len(labels) * classes, np.float32)
    starts = np.arange(0, len(labels) * classes, classes)
    cut = len(labels) - shift
    result[starts + labels] = 1 - shares
    partners = labels[::-1] if shift == OPPOSITE else np.concatenate((labels[cut:], labels[:cut]))
    result[starts + partners] += shares
    return result.reshape(len(labels), classes)


def _check_form(step: object, labels: Array, classes: int | None, samples: int) -> None:
    shape, kind = tuple(labels.shape), host_dtype(labels.dtype).kind
    if len(shape) not in (1, 2) or shape[0] != samples:
        raise ValueError(
            f"{step!r} got labels of shape {shape} for a batch of {samples}. Give a class index "
            "for each sample, or a row of probabilities."
        )
    if samples and kind not in ("biu" if len(shape) == 1 else "biuf"):
        raise TypeError(
            f"{step!r} got labels of shape {shape} and dtype {dtype_name(labels.dtype)}. Class "
            "indices must be integers. Give other targets as numbers of shape (samples, columns)."
        )
    if len(shape) == 1 and classes is None:
        raise ValueError(f"{step!r} got class indices as labels, so it needs num_classes.")
    if shape[1:] == (1,) and kind in "iu" and classes != 1:
        raise ValueError(
            f"{step!r} got integer labels of shape {shape}. If they are class indices, pass "
            "labels[:, 0] and num_classes. If they are numbers to blend, make them floats."
        )
    if len(shape) == 2 and classes not in (None, shape[1]):
        raise ValueError(
            f"{step!r} got labels of shape {shape}, but expected {classes} probabilities for each "
            "sample. Check num_classes, and give class indices as integers along one axis."
        )


def _check_range(step: object, labels: Array, classes: int) -> None:
    if not is_readable(labels):
        return
    host = to_host(labels)
    if len(host) and not 0 <= int(host[host.argmin()]) <= int(host[host.argmax()]) < classes:
        sample = int(((host < 0) | (host >= classes)).argmax())
        raise ValueError(
            f"{step!r} got the label {host[sample]} for sample {sample} of the batch, but classes "
            f"are numbered from 0 to {classes - 1}. Check num_classes."
        )
