import tracemalloc

import numpy as np
import pytest
from oracle import MODES, assert_same, source_index

import augpad
from augpad import compat

pytestmark = pytest.mark.usefixtures("executor")
ALL_MODES = (*MODES, "linear_ramp", "maximum", "mean", "median", "minimum")


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: augpad.pad([1, 2, 3], (1, 8), "reflect"), [2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2, 3]),
        (lambda: augpad.pad([7], (2, 1), "reflect"), [7, 7, 7, 7]),
        (lambda: compat.onnx_pad([1, 2, 3, 4], (-2, 1), mode="wrap"), [3, 4, 3]),
        (lambda: augpad.crop([1, 2, 3], -2, 4, mode="reflect"), [3, 2, 1, 2]),
        (lambda: augpad.pad_backward(np.ones(7), (2, 2), "reflect"), [2, 3, 2]),
        (lambda: augpad.pad(np.uint8([0]), (4, 0), "linear_ramp", end_values=8), [8, 6, 4, 2, 0]),
    ],
)
def test_cases_that_others_get_wrong(call, expected):
    assert call().tolist() == expected


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("length", [1, 2, 3, 17])
def test_wide_borders_follow_the_index_formula(mode, length):
    indices = [source_index(position, length, mode) for position in range(-70, length + 95)]
    expected = [0 if index is None else index + 1 for index in indices]
    assert augpad.pad(np.arange(1, length + 1), (70, 95), mode).tolist() == expected


@pytest.mark.parametrize("mode", [*ALL_MODES, "empty"])
def test_every_element_of_out_is_written(mode):
    array, out = np.arange(12.0).reshape(3, 4), np.full((7, 8), np.nan)
    assert augpad.pad(array, 2, mode, out=out) is out
    assert_same(out, np.pad(array, 2, "constant" if mode == "empty" else mode))


def test_a_bad_out_is_refused_before_anything_is_written():
    memory = np.ones((6, 6))
    read_only = np.ones((4, 4))
    read_only.flags.writeable = False
    for out, complaint in [
        (read_only, "read-only"),
        (memory[1:5, 1:5], "overlaps"),
        (np.ones((4, 5)), "shape"),
        (np.ones((4, 4), "f4"), "dtype"),
    ]:
        with pytest.raises(ValueError, match=complaint):
            augpad.pad(memory[:2, :2], 1, out=out)
        assert (out == 1).all()


def test_widths_as_a_dict_or_for_some_axes():
    array = np.arange(24).reshape(2, 3, 4)
    expected = np.pad(array, ((0, 0), (1, 1), (2, 3)), "wrap")
    assert_same(augpad.pad(array, {1: 1, -1: (2, 3)}, "wrap"), expected)
    assert_same(augpad.pad(array, ((2, 3), (1, 1)), "wrap", axes=[np.int8(-1), 1]), expected)
    assert augpad.padded_shape(array.shape, {1: 1, -1: (2, 3)}) == expected.shape


@pytest.mark.parametrize("first", ALL_MODES)
@pytest.mark.parametrize("second", ALL_MODES)
def test_a_mode_per_axis_is_one_pad_after_another(first, second):
    array = np.arange(12.0).reshape(3, 4) ** 2
    expected = np.pad(np.pad(array, ((2, 2), (0, 0)), first), ((0, 0), (2, 2)), second)
    assert_same(augpad.pad(array, 2, [first, second]), expected)


def test_a_callable_mode_sees_what_numpy_shows_it():
    def mode(line, widths, axis, kwargs):
        line[: widths[0]] = line.sum() + axis + kwargs["extra"]

    array = np.arange(6).reshape(2, 3)
    assert_same(augpad.pad(array, (2, 1), mode, extra=5), np.pad(array, (2, 1), mode, extra=5))


def test_fills_are_per_channel_and_exact(image):
    assert augpad.pad(image, 1, axes=(0, 1), fill=128)[0, 0].tolist() == [128] * 3
    five = augpad.pad(np.zeros((2, 2, 5), "u1"), 1, axes=(0, 1), fill=(1, 2, 3, 4, 5))
    assert five[0, 0].tolist() == five[1, -1].tolist() == [1, 2, 3, 4, 5]
    assert augpad.pad(np.zeros(1, "u8"), 1, fill=2**64 - 1)[0] == 2**64 - 1


@pytest.mark.parametrize(("dtype", "fill"), [("u1", -100), ("i4", 2.7), ("?", 2), ("i8", np.nan)])
def test_an_inexact_fill_is_refused_by_name(dtype, fill):
    with pytest.raises(ValueError, match=f"{fill}.*{np.dtype(dtype)}"):
        augpad.pad(np.zeros(2, dtype), 1, fill=fill)


def test_equal_but_differently_typed_arguments_do_not_share_a_cached_plan():
    array = np.ones(1)
    assert not np.signbit(augpad.pad(array, 1, fill=0.0)[0])
    assert np.signbit(augpad.pad(array, 1, fill=-0.0)[0])
    with pytest.raises(TypeError):
        augpad.pad(array, 1.0, fill=0.0)


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ((-1,), {}),
        ((1.5,), {}),
        ((None,), {}),
        (("1",), {}),
        (((1, 2, 3),), {}),
        ((((1, 1),) * 3,), {}),
        ((1, "mirror"), {}),
        ((1, "edge"), {"constant_values": 1}),
        ((1, "maximum"), {"stat_length": 0}),
        ((1, "mean"), {"stat_length": -1}),
        ((2**62,), {}),
    ],
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_refusals_have_numpys_exception_types(arguments, options):
    array = np.ones((2, 2))
    with pytest.raises((TypeError, ValueError)) as refusal:
        np.pad(array, *arguments, **options)
    with pytest.raises(refusal.type):
        augpad.pad(array, *arguments, **options)


def test_fill_and_constant_values_exclude_each_other():
    with pytest.raises(ValueError, match="both"):
        augpad.pad([1], 1, fill=1, constant_values=1)


@pytest.mark.parametrize("mode", MODES)
def test_variable_width_strings(mode):
    array = np.array(["a", "b" * 40], np.dtypes.StringDType())
    assert_same(augpad.pad(array, 3, mode), np.pad(array, 3, mode))


def test_a_masked_array_keeps_its_mask():
    array = np.ma.array([1, 2, 3], mask=[1, 0, 0], fill_value=9)
    assert augpad.pad(array, 1, "edge").tolist() == [None, None, 2, 3, 3]
    assert augpad.pad(array, 1).filled().tolist() == [0, 9, 2, 3, 0]


def test_the_highest_rank():
    array = np.arange(4).reshape((2,) + (1,) * 62 + (2,))
    padded = augpad.pad(array, 1, "wrap", axes=(0, -1))
    assert_same(padded.reshape(4, 4), np.pad(array.reshape(2, 2), 1, "wrap"))


@pytest.mark.parametrize("mode", MODES)
def test_a_call_allocates_its_output_and_little_else(mode, executor):
    if executor == "portable":
        pytest.skip("the portable executor makes a copy per axis")
    array = np.zeros((500, 500, 3), "u1")
    tracemalloc.start()
    result = augpad.pad(array, 30, mode, axes=(0, 1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.nbytes <= peak < result.nbytes + 50_000


def test_backward_overwrites_or_accumulates():
    out = np.full(3, 10.0)
    augpad.pad_backward(np.ones(7), 2, "edge", out=out, accumulate=True)
    assert out.tolist() == [13, 11, 13]
    augpad.pad_backward(np.ones(7), 2, "edge", out=out)
    assert out.tolist() == [3, 1, 3]
    with pytest.raises(ValueError, match="too short"):
        augpad.pad_backward(np.ones(3), 2)


def test_a_window_may_miss_the_array_by_far():
    assert augpad.crop([1, 2, 3], 10**15, 2, fill=7).tolist() == [7, 7]
    assert augpad.crop([1, 2, 3], -3 * 10**15, 4, mode="wrap").tolist() == [1, 2, 3, 1]


@pytest.mark.parametrize("mode", MODES)
def test_pad_stack(mode):
    items = [np.arange(h * w * 3).reshape(h, w, 3) + 1 for h, w in [(2, 5), (3, 1)]]
    stacked, real = augpad.pad_stack(items, mode=mode, multiple=4, axes=(0, 1), return_mask=True)
    for item, padded, mask in zip(items, stacked, real, strict=True):
        widths = (0, 4 - item.shape[0]), (0, 8 - item.shape[1]), (0, 0)
        assert_same(padded, np.pad(item, widths, mode))
        assert_same(mask, np.pad(item > 0, widths))


@pytest.mark.parametrize(
    ("items", "options", "complaint"),
    [
        ([], {}, "at least one"),
        ([np.ones(1), np.ones(1, "f4")], {}, "dtype"),
        ([np.ones((2, 2, 3))], {"multiple": 4}, "Pass axes"),
        ([np.ones((2, 2)), np.ones((2, 3))], {"axes": 0}, "differ on axis 1"),
    ],
)
def test_pad_stack_refusals(items, options, complaint):
    with pytest.raises(ValueError, match=complaint):
        augpad.pad_stack(items, **options)


def test_mxnet_and_tf_signatures(image):
    expected = np.pad(image, ((4, 4), (4, 1), (0, 0)), constant_values=3)
    assert_same(compat.mxnet_pad(image, "constant", (4, 4, 4, 1, 0, 0), 3), expected)
    assert_same(compat.tf_pad(image, [[4, 4], [4, 1], [0, 0]], constant_values=3), expected)
    for mode in ("REFLECT", "SYMMETRIC", "WRAP"):
        widths = [[40, 1], [0, 2], [1, 1]]
        assert_same(compat.tf_pad(image, widths, mode), np.pad(image, widths, mode.lower()))
    with pytest.raises(ValueError, match="3 axes need 6"):
        compat.mxnet_pad(image, "edge", (4, 4, 4, 4))
