"""One program for every size, one native path for every call form, and plans' matrices."""

import collections
import math
import random

import fuzz
import numpy as np
import oracle
import pytest
from oracle import assert_same

import augpad
from augpad import CenterCrop, Compose, Normalize, Pad, PadCrop, PadTo, RandomHorizontalFlip
from augpad.expr._functions import exp, log, sin_cos
from augpad.run._segment import Segment

Item = collections.namedtuple("Item", "image label")
FORMS = {
    "positional": lambda x: ((x,), {}),
    "keywords": lambda x: ((), {"image": x, "mask": x[..., 0], "label": 3, "K": np.eye(3)}),
    "tuple": lambda x: (((x, len(x)),), {}),
    "namedtuple": lambda x: ((Item(x, "cat"),), {}),
    "dict": lambda x: (({"image": x, "labels": list(range(len(x)))},), {}),
    "ordered": lambda x: ((collections.OrderedDict(image=x, boxes=np.ones((len(x), 4)) * 2),), {}),
    "key": lambda x: ((x,), {"key": (len(x), np.int64(2))}),
    "rows": lambda x: ((), {"image": x, "bboxes": [[1, 1, 4, 4, "cat"]] * len(x)}),
    "list": lambda x: (([x, x[1:], x[:, 1:]],), {}),
    "list of boxes": lambda x: (
        (),
        {"image": np.stack([x, x]), "bboxes": [np.ones((len(x), 4), int)] * 2},
    ),
}


@pytest.mark.parametrize("dtype", ["u1", ">u2", "i4", "f2", "f8", "?"])
@pytest.mark.parametrize("form", FORMS)
def test_a_new_size_needs_no_python(form, dtype, monkeypatch):
    layout = "NHWC" if form.startswith("list") else None
    transform = Compose([PadCrop(4), RandomHorizontalFlip(), Normalize(0.5, 1)], layout=layout)
    for size in range(8, 20):
        inputs, named = FORMS[form](np.eye(size, 30 - size)[..., None].repeat(3, 2).astype(dtype))
        transform(*inputs, **named)
        monkeypatch.setattr(Segment, "_run_in_python", None)  # a call of which would fail


@pytest.mark.parametrize("seed", range(150))
def test_one_transform_serves_sizes_in_any_order(seed, executor):
    """Whether steps fuse or fail depends on the size, and must not on the sizes before."""
    rng = random.Random(seed)
    chain, transform, layout, shape = fuzz.random_chain(rng, ["HWC", "CHW", "NHWC", "DHW"])
    for key in range(8):
        sizes = [
            n if axis == "C" else max(1, n + rng.randint(-3, 6))
            for axis, n in zip(layout, shape, strict=True)
        ]
        array = fuzz.random_array(rng, tuple(sizes), "u1")
        fresh = Compose([getattr(augpad, n)(**args) for n, args in chain], layout=layout, seed=5)
        try:
            expected = fresh(array, key=key)
        except ValueError as error:
            with pytest.raises(ValueError) as caught:
                transform(array, key=key)
            assert str(caught.value) == str(error)
        else:
            assert_same(transform(array, key=key), expected)
            np.testing.assert_allclose(
                expected, oracle.run_chain(chain, array, layout, 5, (key,)), 1e-5, 1e-4
            )


def test_containers_of_a_repeated_call_are_new(image):
    transform, item = PadCrop(1), (image, {"labels": [1, 2], "tags": [["a"], ["b"]]})
    for _ in range(3):
        target = transform(item)[1]
        assert target == item[1] and target["labels"] is not item[1]["labels"]
        assert target["tags"][0] is not item[1]["tags"][0]


def test_a_long_pipeline(image, executor):
    assert_same(Compose([RandomHorizontalFlip(1)] * 1001)(image), image[:, ::-1])


@pytest.mark.parametrize("seed", range(100))
def test_the_matrix_maps_each_surviving_pixel_to_its_place(seed, executor):
    chain, _, layout, shape = fuzz.random_chain(random.Random(seed), ["HW", "DHW", "NHW"], False)
    for _, args in chain:
        args.update({"mask_fill": -1} if "mask_fill" in args else {})
    transform = Compose([getattr(augpad, name)(**args) for name, args in chain], layout=layout)
    numbers = np.arange(np.prod(shape)).reshape(shape)
    plan = transform.sample(numbers, key=seed)
    moved, is_batch = plan.apply(mask=numbers)["mask"], layout[0] == "N"
    rank = len(layout) - is_batch
    assert plan.size == moved.shape[is_batch:] and plan.matrix.dtype == "f8"
    assert plan.matrix.shape == (*shape[:is_batch], rank + 1, rank + 1)
    for place in np.argwhere(moved >= 0)[::7]:
        origin = np.unravel_index(moved[tuple(place)], shape)
        matrix = plan.matrix[place[0]] if is_batch else plan.matrix
        assert (matrix @ (*origin[::-1][:rank], 1)).tolist() == [*place[::-1][:rank], 1]


def test_a_list_has_a_size_and_a_matrix_for_each():
    steps = [PadTo(multiple=4), CenterCrop(2, layout="NHW"), Pad(1, inputs=("mask",))]
    plan = PadTo(multiple=4, layout="NHW").sample([np.zeros((4, 5)), np.zeros((1, 1))])
    assert plan.size == [(4, 8), (4, 4)]
    assert [matrix[:2, 2].tolist() for matrix in plan.matrix] == [[1, 0], [1, 1]]
    through_segments = Compose(steps, layout="NHW").sample(np.zeros((1, 4, 5)))
    assert through_segments.size == (4, 4) and through_segments.matrix[0, :2, 2].tolist() == [-1, 0]


def test_the_spelled_out_functions_match_the_c_library():
    for x in np.linspace(-20, 20, 401).tolist():
        assert exp(x, 20) == pytest.approx(math.exp(x), rel=1e-11)
        assert log(math.exp(x)) == pytest.approx(x, abs=1e-14)
        angle = math.radians(37 * x)
        assert sin_cos(37 * x) == pytest.approx((math.sin(angle), math.cos(angle)), abs=1e-14)
    assert [sin_cos(90 * turns) for turns in (1, 2, -1)] == [(1, 0), (0, -1), (-1, 0)]


def test_exit_while_a_daemon_thread_is_in_a_call(python):
    code = """
        import threading, time
        import numpy as np, augpad
        transform, batch = augpad.PadCrop(4, seed=0), np.zeros((64, 64, 64, 3), "u1")
        def work():
            while True:
                transform(batch), augpad.pad(batch, 1)
        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.05)
    """
    assert [python(code=code) for _ in range(3)] == [""] * 3
