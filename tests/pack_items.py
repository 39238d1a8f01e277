"""Items of every kind that a pack holds. fixtures/pack_format1 has these, so only add to them."""

from pathlib import Path

import numpy as np
import torch
from torchvision import tv_tensors


def pattern(*shape, dtype="u1"):
    return (np.arange(np.prod(shape)) * 7 % 251).reshape(shape).astype(dtype)


def varied_items():
    boxes = tv_tensors.BoundingBoxes([[1.0, 2, 3, 4]], format="XYWH", canvas_size=(9, 12))
    return [
        {"image": pattern(9, 12, 3), "label": 3, "name": "a", "mask": pattern(9, 12)},
        {"image": pattern(9, 12, 1), "label": 2.5, "name": None, "extra": [{"id": 2**70}, ()]},
        (pattern(9, 12, 5, dtype=">f4"), np.float32(1.5), b"\0bytes\0", Path("a/b.txt"), "\udce9"),
        (pattern(9, 12, dtype="u2"), {1: True, (2, 3): float("inf")}, np.array(["x", "yz"])),
        [torch.arange(24).view(2, 3, 4).bfloat16(), torch.tensor(7), torch.zeros(0, dtype=bool)],
        (tv_tensors.Image(torch.from_numpy(pattern(3, 9, 12))), boxes),
        pattern(2, 9, 12, 3),
        "text",
    ]


def assert_same_item(found, expected):
    if isinstance(expected, dict):
        assert type(found) is dict and list(found) == list(expected)
        assert_same_item(list(found.values()), list(expected.values()))
    elif isinstance(expected, (tuple, list)):
        assert type(found) is type(expected)
        for pair in zip(found, expected, strict=True):
            assert_same_item(*pair)
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(np.asarray(found), expected, strict=True)
    elif isinstance(expected, torch.Tensor):
        assert (type(found), found.dtype) == (type(expected), expected.dtype)
        # An older torchvision's boxes have no clamping mode, but a stored one is kept.
        assert vars(found) in (vars(expected), {"clamping_mode": "soft"} | vars(expected))
        assert torch.equal(found, expected)
    else:
        assert type(found) is type(expected) and found == expected
