"""The inputs of one call of a transform: images and their targets, in every call form."""

import collections
import dataclasses

import numpy as np

from . import arrays

GUESSED = ("HWC",) * 9 + ("HW", "HW", "CHW", "CHW", "CHW", "NHWC", "NHWC", "NHWC", "NCHW", "NCHW")
DECLARED = (
    *("NHWC", "NHWC", "NHWC", "NCHW", "NHW", "NHW", "THWC", "TCHW", "NTHWC", "NTCHW"),
    *("DHW", "CDHW", "DHWC", "NCDHW", "HWN", "HNWC", "WHC", "HCW", "CW", "NW"),
)
ROLES = (
    *[("image", None), ("image", "mask"), ("image", "mask"), ("image", "image")],
    *[("image", "masks"), ("image", "bboxes"), ("image", "keypoints"), ("mask", "image", None)],
    *[("image", "bboxes", "keypoints"), ("image", "mask", "bboxes", None), ("mask",)],
)
_TUPLES = {n: collections.namedtuple("Item", list("abcd"[:n])) for n in range(1, 5)}


@dataclasses.dataclass(frozen=True)
class Data:
    """What a call's inputs are like."""

    layout: str
    declares_layout: bool
    roles: tuple
    declares_roles: bool
    lengths: dict
    is_list: bool = False
    kind: str = "array"
    dtype: str = "u1"
    memory: str = "plain"
    form: str = "positional"
    style: int = 0  # seeds the choice of the targets' kinds and dtypes, so that they can recur

    @property
    def spatial(self):
        return [axis for axis in "DHW" if axis in self.layout]


def any_data(dice):
    declares = dice.chance(0.35)
    layout = dice.pick(*DECLARED, *GUESSED[4:14]) if declares else dice.pick(*GUESSED)
    roles = dice.mostly(("image",), *ROLES, p=0.5)
    channels = {"C": dice.mostly(3, 1, 1, 2, 4, 4, 5, p=0.7)}
    data = Data(layout, declares, roles, dice.chance(0.5 if len(roles) > 1 else 0.05), channels)
    return changed(dice, data, "lengths", "kind", "dtype", "memory", "form", "is_list", "style")


def changed(dice, data, *fields):
    """The data with these fields drawn anew."""
    draws = {
        "lengths": lambda: _lengths(dice, data.lengths["C"]),
        "kind": lambda: _kind(dice, data.layout),
        "dtype": lambda: arrays.any_dtype(dice),
        "memory": lambda: arrays.any_memory(dice),
        "form": lambda: _form(dice, data),
        "is_list": lambda: data.declares_layout and "N" in data.layout and dice.chance(0.5),
        "style": lambda: dice.between(0, 2**30),
    }
    return dataclasses.replace(data, **{field: draws[field]() for field in fields})


def next_data(dice, data):
    """Often the same or in another size, which are the calls that caches answer."""
    others = ["kind"], ["dtype"], ["memory"], ["form"], ["is_list"], ["style"], ["lengths", "dtype"]
    return changed(dice, data, *dice.pick([], [], ["lengths"], ["lengths"], dice.pick(*others)))


def _lengths(dice, channels):
    least, greatest = dice.mostly((6, 14), (0, 5), (1, 7), (15, 40), (32, 32), p=0.75)
    return {
        **{axis: dice.between(least, greatest) for axis in "HW"},
        "D": dice.between(min(least, 5), 7),
        "N": dice.mostly(dice.between(2, 4), 0, 1, 1, 9),
        "T": dice.between(1, 3),
        "C": dice.mostly(channels, 1, 3, 4, p=0.95),
    }


def _kind(dice, layout):
    kinds = ["array"] * (8 if layout[-1] == "C" or "C" not in layout else 4)
    kinds += ["pil"] * (5 if layout in ("HW", "HWC", "NHW", "NHWC") else 0)
    if dice.has_torch:
        kinds += ["tensor"] * (2 if layout[-1] == "C" else 5)
        kinds += {"CHW": ["Image"] * 2, "NCHW": ["Image"], "TCHW": ["Video"] * 2}.get(layout, [])
    return dice.mostly(dice.pick(*kinds), "masked", "leaf" if dice.has_torch else "array", p=0.93)


def _form(dice, data):
    if data.declares_roles:
        return dice.mostly("positional", "tuple", "namedtuple", "list", "keywords", p=0.4)
    if set(data.roles) <= {"image", None}:
        return dice.mostly("positional", "tuple", "namedtuple", "keywords", "dict", "nested", p=0.6)
    return dice.pick(
        "keywords", "keywords", "dict", "nested", "typed" if dice.has_torch else "dict"
    )


def make_call(dice, data):
    """Positional and keyword arguments."""
    values = make_values(dice, data)
    if data.form in ("positional", "typed"):
        return tuple(values), {}
    if data.form in ("tuple", "list"):
        return (tuple(values) if data.form == "tuple" else values,), {}
    if data.form == "namedtuple":
        return (_TUPLES[len(values)](*values),), {}
    named = {}
    for role, value in zip(data.roles, values, strict=True):
        named[role or "label"] = [named[role], value] if role in named else value
    if data.form == "keywords":
        return (), named
    if data.form == "dict":
        return (collections.OrderedDict(named) if data.style % 5 == 0 else named,), {}
    if data.roles[0] != "image":
        return ({"id": "a", "sample": named},), {}
    return (named.pop("image"), {"target": named, "id": 7}), {}


def make_values(dice, data):
    """One input for each role."""
    single = dataclasses.replace(data, layout=data.layout.replace("N", ""))
    samples = [single] * data.lengths["N"]
    if data.is_list and data.style % 3:
        samples = [changed(dice, single, "lengths") for _ in samples]
    values = []
    for place, role in enumerate(data.roles):
        by_sample = data.is_list or ("N" in data.layout and data.style % 2 and role in _RAGGED)
        if role is None:
            values.append(dice.pick(3, "cat", None, 0.5, np.arange(3), np.int64(4), [1, 2]))
        elif by_sample:
            values.append([_value(dice, sample, role, place) for sample in samples])
        else:
            values.append(_value(dice, data, role, place))
    return values


_RAGGED = ("masks", "bboxes", "keypoints")


def _value(dice, data, role, place):
    style = type(dice)(data.style + place, dice.has_torch)
    if role in ("bboxes", "keypoints"):
        return _coordinates(dice, style, data, role)
    kind, dtype, layout, lengths = data.kind, data.dtype, data.layout, dict(data.lengths)
    if place and data.roles[0] == "image":
        factor = style.mostly(1, 2, 2, 3, p=0.85)
        lengths |= {axis: factor * lengths[axis] for axis in "HW"}
        lengths["W"] += dice.chance(0.01)  # which fits no image
        kind = style.mostly(kind, "array", "tensor" if dice.has_torch else "masked", p=0.9)
    if role != "image":
        dtype = style.mostly("u1", "i8", "i8", "?", "i4", "u2", "f4", p=0.5)
        layout = style.mostly(layout.replace("C", ""), layout)
        kind = "tensor" if kind in ("Image", "Video", "leaf") else kind
        if role == "masks":
            layout = "N" * ("N" in layout) + "I" + "".join(a for a in layout if a in "DHW")
            lengths["I"] = dice.between(0, 3)
        if data.form == "typed":
            kind, layout = "Mask", layout.replace("C", "")
    if kind == "pil" and layout in ("HW", "HWC"):
        modes = arrays.PIL_MODES[min(lengths["C"], 4) if "C" in layout else 1]
        return arrays.picture(dice, lengths["H"], lengths["W"], style.pick(*modes))
    shape = tuple(lengths[axis] for axis in layout)
    return arrays.of_kind(dice, "array" if kind == "pil" else kind, shape, dtype, data.memory)


def _coordinates(dice, style, data, role):
    lengths, width = data.lengths, 4 if role == "bboxes" else 2
    kind = style.pick("array", "array", "list", "tuples", "tensor" if dice.has_torch else "array")
    dtype = style.pick("f4", "f4", "f4", "f8", "f8", "i8", "i8", "i4", "i2", "u1", "f2")
    extra = 0 if data.form == "typed" else style.mostly(0, 1, 2, p=0.7)
    lead = [lengths["N"]] * ("N" in data.layout) + [2] * style.chance(0.05)
    shape = (*lead, dice.mostly(dice.between(3, 5), 0, 1), width + extra)
    table = dice.values(shape, "u1") * (max(lengths["H"], lengths["W"]) / 230)
    if role == "bboxes" and dice.chance(0.9):
        table[..., :4].sort()
    table = (table - (dtype != "u1")).astype(dtype)
    if data.form == "typed":
        from torchvision import tv_tensors

        canvas = lengths["H"], lengths["W"] + dice.chance(0.02)
        if role == "keypoints":
            return tv_tensors.KeyPoints(table, canvas_size=canvas)
        return tv_tensors.BoundingBoxes(
            table.reshape(-1, 4),
            format=style.pick("XYXY", "XYXY", "XYWH", "CXCYWH"),
            canvas_size=canvas,
            clamping_mode=style.pick("soft", "hard", None),
        )
    if kind == "tensor":
        import torch

        return torch.from_numpy(table)
    if kind == "array":
        return np.asfortranarray(table) if data.memory == "fortran" else table
    rows = table.tolist()
    if table.ndim == 2 and extra:
        rows = [[*row[:-1], "cat"] for row in rows]
    return [tuple(row) for row in rows] if kind == "tuples" and table.ndim == 2 else rows


def any_key(dice, data):
    """A key for this data; now and then one that is refused."""
    number = dice.mostly(dice.between(0, 99), -1, 2**63 + 5, -(2**63), 2**40, np.int64(6), p=0.9)
    keys = [number, (dice.between(0, 3), number), (dice.between(0, 3), number), (1, 2, number)]
    if "N" in data.layout:
        each = dice.values((data.lengths["N"],), dice.pick("u1", "i8", "u8", ">i4"))
        keys += [(dice.between(0, 3), each), each, (each.tolist(), 2), (1, range(len(each)))]
        if dice.has_torch:
            keys.append((5, arrays.tensor(dice, each.shape, "i4")))
    return dice.mostly(dice.pick(*keys), (), "a", 1.5, 2**64, (0, np.arange(11)), p=0.985)
