import itertools

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from oracle import assert_same

from augpad import compat

ARRAY = np.arange(1, 25, dtype="f4").reshape(1, 1, 4, 6)


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
def test_torch_pad_wherever_torch_is_defined(mode):
    tensor, compared = torch.from_numpy(ARRAY), 0
    for widths in itertools.product([-5, -2, -1, 0, 1, 3, 5], repeat=4):
        try:
            expected = torch.nn.functional.pad(tensor, widths, mode)
        except RuntimeError:
            continue
        # Here torch wraps round into memory that it has not written yet.
        pairs = zip(widths[::2], widths[1::2], (6, 4), strict=True)
        if mode == "circular" and any(max(a, b) > n + min(a, 0) + min(b, 0) for a, b, n in pairs):
            continue
        assert torch.equal(compat.torch_pad(tensor, widths, mode), expected), widths
        compared += 1
    assert compared > 300


@pytest.mark.parametrize(
    ("dtype", "value"), [(torch.int32, -2.7), (torch.bool, 2), (torch.half, 0.1)]
)
def test_torch_pad_casts_its_value_as_torch_does(dtype, value):
    tensor = torch.zeros(2, dtype=dtype)
    expected = torch.nn.functional.pad(tensor, (1, 0), value=value)
    assert torch.equal(compat.torch_pad(tensor, (1, 0), value=value), expected)


@pytest.mark.parametrize("border", [0, 1, 2, 3, 4, cv2.BORDER_WRAP | cv2.BORDER_ISOLATED])
@pytest.mark.parametrize("value", [None, 128, (1.5, 300, -4), (1, 2, 3, 4)])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_copy_make_border(border, value, dtype, image):
    for source in image[:5, :7].astype(dtype), image[:1, :2, 0].astype(dtype):
        expected = cv2.copyMakeBorder(source, 1, 12, 20, 0, border, value=value)
        assert_same(compat.copy_make_border(source, 1, 12, 20, 0, border, value=value), expected)


@pytest.mark.parametrize("border", range(5))
@pytest.mark.parametrize("channels", [(), (3,)])
def test_copy_make_border_with_src_inside_dst(border, channels, image):
    ours, theirs = (image[:12, :15, slice(3) if channels else 0].copy() for _ in range(2))
    assert cv2.copyMakeBorder(theirs[2:9, 4:14], 2, 3, 4, 1, border, theirs) is theirs
    assert compat.copy_make_border(ours[2:9, 4:14], 2, 3, 4, 1, border, ours) is ours
    assert_same(ours, theirs)


@pytest.mark.parametrize("dtype", ["u1", "f4"])
@pytest.mark.parametrize("shape", [(7, 9), (7, 9, 1), (7, 9, 3), (9, 7), (63,), (0, 0)])
def test_copy_make_border_writes_only_to_a_dst_that_fits(shape, dtype, image):
    ours, theirs = np.ones(shape, dtype), np.ones(shape, dtype)
    expected = cv2.copyMakeBorder(image[:5, :7, 0], 1, 1, 1, 1, cv2.BORDER_WRAP, theirs)
    result = compat.copy_make_border(image[:5, :7, 0], 1, 1, 1, 1, cv2.BORDER_WRAP, ours)
    assert (result is ours) == (expected is theirs)
    assert_same(result, expected)
    assert_same(ours, theirs)


def onnxruntime_pad(data, pads, value, axes, mode):
    names = {
        "data": data,
        "pads": np.int64(pads),
        "value": np.array(value, "f4"),
        "axes": np.int64(axes),
    }
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Pad", list(names), ["y"], mode=mode)],
        "pad",
        [],
        [onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [onnx.numpy_helper.from_array(array, name) for name, array in names.items()],
    )
    model = onnx.helper.make_model(
        graph, opset_imports=[onnx.helper.make_opsetid("", 19)], ir_version=9
    )
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {})[0]


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_onnx_pad_beside_onnxruntime(mode):
    cases = list(itertools.product([-1, 0, 2], [-1, 1], [0, 1], [-1, 0, 2]))
    if mode == "constant":
        cases += [(-8, 0, 4, 0), (3, 1, -7, 0)]  # these remove more than the axis holds
    for pads in cases:
        arguments = ARRAY, pads, 1.5, (-1, 2), mode
        assert_same(compat.onnx_pad(*arguments), onnxruntime_pad(*arguments))


@pytest.mark.parametrize(
    ("mode", "pads", "columns"),
    [("reflect", [0, 2, 0, 0], [0, 1, 0, 1]), ("edge", [0, 2, 0, 0], [0, 0, 0, 1])],
)
def test_the_onnx_specifications_examples(mode, pads, columns):
    data = np.array([[1.0, 1.2], [2.3, 3.4], [4.5, 5.7]])
    assert_same(compat.onnx_pad(data, pads, mode=mode), data[:, columns])
    assert_same(compat.onnx_pad(data, pads), np.hstack([np.zeros((3, 2)), data]))
    assert_same(
        compat.onnx_pad(data, [2, 1, 1, 1], mode="wrap"), data[[1, 2, 0, 1, 2, 0]][:, [1, 0, 1, 0]]
    )
