"""Calls that C++ runs whole, against Python: lists of rows, dropping rows, new steps."""

import copy
import random
from unittest import mock

import numpy as np
import pytest
from portable import without_kernels

import augpad
from augpad import Compose, RandomCrop, SanitizeBoundingBoxes
from augpad.arrays import _native
from augpad.expr._values import Values
from augpad.ops._select import SelectPass, Thresholds
from augpad.run._segment import Segment
from augpad.run._selecting import SelectStage

pytestmark = pytest.mark.skipif(_native.kernels is None, reason="the kernels are not built")
IMAGE = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)
MOVES = [
    lambda: RandomCrop(24),
    lambda: augpad.PadCrop(9),
    lambda: augpad.RandomHorizontalFlip(),
    lambda: augpad.Resize((30, 33)),
    lambda: augpad.RandomAffine(30, (0.3, 0.3)),
    lambda: augpad.RandomApply([augpad.RandomRotation(40)]),
    lambda: augpad.RandomInvert(),
]


def without_python():
    def refuse(*_):
        raise AssertionError("the call has reached Python")

    return mock.patch.object(Segment, "_run_in_python", refuse)


def random_boxes(rng, role, count):
    corners = [
        sorted(rng.sample(range(51), 2)) + sorted(rng.sample(range(41), 2)) for _ in range(count)
    ]
    left, right, top, bottom = np.reshape(corners, (count, 4)).T
    table = {
        "bboxes": [left, top, right, bottom],
        "xywh": [left, top, right - left, bottom - top],
        "cxcywh": [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top],
        "yolo": [
            (left + right) / 100,
            (top + bottom) / 80,
            (right - left) / 50,
            (bottom - top) / 40,
        ],
    }[role]
    return np.transpose(table)


def plain(value):
    """With the types of all that it holds."""
    if isinstance(value, np.ndarray):
        return str(value.dtype), value.shape, value.tolist()
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    return (
        (type(value), list(map(plain, value))) if isinstance(value, list | tuple) else repr(value)
    )


def assert_alike(make, calls):
    native, portable = make(), make()
    for key, call in enumerate(calls):
        before = copy.deepcopy(call)
        with without_kernels():
            expected = portable(**call, key=key)
        assert plain(native(**call, key=key)) == plain(expected)
        assert plain(call) == plain(before)
    return native


@pytest.mark.parametrize("seed", range(60))
def test_lists_of_rows_give_the_same_numbers_and_types(seed):
    rng = random.Random(seed)
    role, steps = rng.choice(["bboxes", "xywh", "cxcywh", "yolo"]), rng.choices(MOVES[1:], k=2)
    outer, inner = rng.choices([list, tuple], k=2)
    extra, is_one_each = rng.choice([[], ["cat"], [7, 2.5]]), rng.random() < 0.3

    def call():
        rows = [
            inner([*row, *extra]) for row in random_boxes(rng, role, rng.randint(1, 3)).tolist()
        ]
        points = [[rng.randrange(40), rng.choice([3, 4.5])] for _ in range(3)]
        joints = [[*point, rng.randrange(3)] for point in points]
        boxes = [{"bbox": row} for row in rows] if is_one_each else {"bbox": outer(rows)}
        return {"image": IMAGE, "objects": boxes, "keypoints": points, "joints": joints}

    assert_alike(
        lambda: Compose([x() for x in steps], inputs={"bbox": role, "joints": "coco_keypoints"}),
        [call() for _ in range(6)],
    )


@pytest.mark.parametrize("seed", range(80))
def test_the_same_rows_are_dropped(seed):
    rng = random.Random(seed)
    role, steps = (
        rng.choice(["bboxes", "xywh", "cxcywh", "yolo"]),
        [rng.choice(MOVES), rng.choice(MOVES[1:])],
    )
    options = {"min_size": rng.choice([1, 6]), "min_visibility": rng.choice([0, 0.4, 1])}
    as_boxes = rng.choice([np.ndarray.tolist, np.float32, np.float64, np.asarray])
    as_labels, samples = rng.choice([list, tuple, np.array]), rng.choice([None, None, 3])

    def sample():
        count = rng.choice([0, 1, 2, 5, 5, 9])
        masks = np.arange(count, dtype=np.uint8)[:, None, None] + np.zeros((40, 50), np.uint8)
        boxes = as_boxes(random_boxes(rng, role, count))
        return {"bbox": boxes, "labels": as_labels(range(count)), "masks": masks}

    def call():
        if samples is None:
            return {"image": IMAGE, **sample()}
        targets = [sample() for _ in range(samples)]
        if seed % 2:
            return {"image": [IMAGE] * samples, "target": targets}
        return {"image": [IMAGE] * samples} | {
            name: [x[name] for x in targets] for name in targets[0]
        }

    def make():
        layout = "NHWC" if samples else None
        last = SanitizeBoundingBoxes(**options)
        return Compose([*[x() for x in steps], last], inputs={"bbox": role}, layout=layout)

    assert_alike(make, [call() for _ in range(6)])


@pytest.mark.parametrize("as_rows", [np.array, list])
def test_a_warm_call_with_sanitising_runs_no_python(as_rows):
    step = Compose([RandomCrop(24), SanitizeBoundingBoxes(min_visibility=0.5)])
    call = {"bboxes": as_rows([[0, 0, 9, 9], [20, 15, 30, 25]]), "labels": as_rows([4, 5])}
    step(image=IMAGE, **call)
    with without_python(), mock.patch.object(SelectStage, "run", None):
        kept = {tuple(step(image=IMAGE, **call, key=key)["labels"]) for key in range(200)}
    assert {(5,), (4, 5)} <= kept


def test_rows_that_do_not_count_the_boxes_are_refused_in_a_warm_call():
    step = Compose([RandomCrop(24), SanitizeBoundingBoxes()])
    step(image=IMAGE, bboxes=[[0, 0, 9, 9]] * 2, labels=[1, 2])
    with pytest.raises(ValueError, match="2 boxes, but 3 rows"):
        step(image=IMAGE, bboxes=[[0, 0, 9, 9]] * 2, labels=[1, 2, 3])


@pytest.mark.parametrize(
    "make",
    [
        lambda n: augpad.Resize(10 + n),
        lambda n: augpad.RandomRotation(10.0 + n),
        lambda n: augpad.ColorJitter(0.1 + n / 50, hue=0.2),
        lambda n: Compose([augpad.PadCrop(1 + n), augpad.RandomHorizontalFlip(0.3 + n / 99)]),
        lambda n: augpad.RandomApply([augpad.GaussianBlur(3, 1 + n / 9)], p=0.5 + n / 99),
    ],
)
def test_a_new_step_with_other_numbers_starts_warm(make):
    with without_kernels():
        expected = [make(n)(IMAGE, key=n) for n in range(8)]
    make(1)(IMAGE)
    with without_python():
        np.testing.assert_equal([make(n)(IMAGE, key=n) for n in range(1, 8)], expected[1:])


def test_a_new_step_checks_values_for_itself():
    augpad.ColorJitter(0.1)(IMAGE / 255)
    with pytest.raises(ValueError, match=r"ColorJitter\(brightness=\(0.8, 1.2\)\)"):
        augpad.ColorJitter(0.2)(IMAGE / 1)
    RandomCrop(9)(image=IMAGE, bboxes=np.array([[1.0, 2, 30, 30]]))
    with pytest.raises(ValueError, match="bboxes"):
        RandomCrop(8)(image=IMAGE, bboxes=np.array([[20.0, 20, 5, 5]]))


def test_an_error_shows_the_numbers_of_its_own_step():
    RandomCrop(9)(IMAGE)
    for size in 60, 70:
        with pytest.raises(ValueError, match=rf"RandomCrop\(size={size}\)"):
            RandomCrop(size)(IMAGE)
        with pytest.raises(ValueError, match=rf"RandomCrop\(size={size}\)"):
            Compose([augpad.RandomResize(20, 30), RandomCrop(size)])(IMAGE)


def test_a_subclass_shows_itself_in_an_error():
    class Tagged(RandomCrop):
        def __repr__(self):
            return f"Tagged {self.tag}"

    step = Tagged(99)
    step.tag = 7
    with pytest.raises(ValueError, match="Tagged 7"):
        step(IMAGE)
    with pytest.raises(ValueError, match="size=99"):
        Compose([augpad.RandomResize(20, 30), step])(IMAGE)


@pytest.mark.parametrize("role", ["bboxes", "xywh", "cxcywh", "yolo"])
def test_both_forms_of_the_pass_judge_boxes_alike(role):
    boxes, types = random_boxes(random.Random(0), role, 200), {"dtype": np.dtype(bool)}
    types |= {"source_dtype": boxes.dtype, "thresholds": Thresholds(5.0, 100.0, 0.0)}
    judge = SelectPass(letters=".", shape=(200,), role=role, size=(30, 40), **types)
    stays = judge.run(boxes, Values(()))
    assert 0 < stays.sum() < 200
    np.testing.assert_array_equal(judge.compiled.run(boxes, (), None, None, None), stays)
