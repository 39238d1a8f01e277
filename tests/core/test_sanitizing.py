import pickle

import fuzz
import fuzz_dense
import numpy as np
import pytest
from oracle import assert_same

import augpad
from augpad import CenterCrop, Compose, Loader, Pad, SanitizeBoundingBoxes

IMAGE = np.zeros((10, 10, 3), np.uint8)
RIGHT_HALF = Pad((-5, 0, 0, 0))
BOXES = [[0, 0, 4, 4], [4, 2, 9, 6]]  # of which the right half keeps none and 0.8


def sample():
    return {
        "image": IMAGE,
        "bboxes": np.array(BOXES),
        "labels": np.array([3, 8]),
        "masks": np.stack([IMAGE[..., 0] + 1, IMAGE[..., 0] + 2]),
        "keypoints": np.array([[[1, 1], [2, 2]], [[6, 3], [7, 4]]]),
        "area": [16, 20],
        "mask": IMAGE[..., 0],
        "id": 5,
    }


def kept(steps, boxes, least=0.0, **options):
    transform = Compose([*steps, SanitizeBoundingBoxes(min_visibility=least)], **options)
    return transform(image=IMAGE, bboxes=boxes, labels=list(range(len(boxes))))["labels"]


def test_the_same_rows_go_everywhere(executor):
    transform = Compose([RIGHT_HALF, SanitizeBoundingBoxes(fields=["area"])])
    result = pickle.loads(pickle.dumps(transform))(**sample())
    assert result["bboxes"].tolist() == [[0, 2, 4, 6]] and result["labels"].tolist() == [8]
    assert_same(result["masks"], np.full((1, 10, 5), 2, "u1"))
    assert result["keypoints"].tolist() == [[[1, 3], [2, 4]]] and result["area"] == [20]
    assert result["mask"].shape == (10, 5) and result["id"] == 5


def test_lists_stay_lists_and_the_inputs_are_not_shared():
    call = {
        name: getattr(value, "tolist", value.copy)()
        for name, value in sample().items()
        if name in ("bboxes", "labels", "keypoints")
    }
    call |= {"image": IMAGE, "masks": list(sample()["masks"])}
    result = Compose([RIGHT_HALF, SanitizeBoundingBoxes()])(**call)
    assert result["bboxes"] == [[0, 2, 4, 6]] and result["keypoints"] == [[[1, 3], [2, 4]]]
    assert result["labels"] == [8] and [mask.max() for mask in result["masks"]] == [2]
    given = sample()
    assert not np.shares_memory(SanitizeBoundingBoxes()(**given)["masks"], given["masks"])


@pytest.mark.parametrize("scale", [[], [augpad.Resize((7, 13))], [augpad.RandomRotate90()]])
@pytest.mark.parametrize(
    ("role", "box"),
    [("bboxes", [0, 0, 10, 10]), ("xywh", [0.1, 0.3, 9.9, 9.7]), ("yolo", [0.85, 0.5, 0.3, 1])],
)
def test_a_box_wholly_in_view_is_wholly_visible(role, box, scale, executor):
    steps = [augpad.RandomHorizontalFlip(), *scale]
    assert kept(steps, np.array([box], "f4"), 1, inputs={"bboxes": role}) == [0]


@pytest.mark.parametrize(
    "between",
    [
        [],
        [augpad.Lambda(np.copy)],
        [augpad.ColorJitter(0.2), augpad.RandomChoice([augpad.Lambda(np.copy), Pad(0)])],
        [SanitizeBoundingBoxes()],
        [SanitizeBoundingBoxes(min_visibility=0.1)],
    ],
)
@pytest.mark.parametrize("wrap", [Compose, lambda steps: augpad.RandomApply(steps, p=1)])
def test_visibility_is_the_product_over_the_compose(between, wrap, executor):
    steps = [Pad((0, 0, -3, 0)), wrap([*between, Pad((0, 0, -2, 0))]), augpad.Resize((30, 30))]
    boxes = [[8, 0, 10, 10], [0, 0, 10, 10]]
    assert kept(steps, boxes, 0.6) == [] and kept(steps, boxes, 0.5) == [1]


def test_it_sees_the_steps_outside_its_choice_or_view():
    strict = SanitizeBoundingBoxes(min_visibility=0.9)
    call = {"image": IMAGE, "bboxes": [*BOXES, [6, 6, 9, 9]], "labels": ["a", "b", "c"]}
    assert Compose([RIGHT_HALF, augpad.RandomApply([strict], p=1)])(**call)["labels"] == ["c"]
    views = augpad.Views([Pad(0), Pad((0, 0, 0, -3))])
    assert Compose([RIGHT_HALF, views, strict])(**call)["labels"] == (["c"], [])
    assert Compose([augpad.Views([Pad(0)] * 2), strict])(**call)["labels"] == (call["labels"],) * 2


@pytest.mark.parametrize("p", [0, 1])
def test_visibility_follows_stacked_boxes_through_a_choice_that_runs_python(p):
    choice = augpad.RandomApply([Pad((0, 0, -2, 0)), augpad.Lambda(np.copy)], p=p)
    boxes = np.array([[[0, 0, 10, 10], [0, 0, 5, 5]], [[0, 0, 5, 5], [0, 0, 10, 10]]])
    call = {"image": np.stack([IMAGE] * 2), "bboxes": boxes, "labels": [["a", "b"]] * 2}
    left = 0.5 if p else 0.7
    for least, labels in (left, call["labels"]), (left + 0.01, [["b"], ["a"]]):
        steps = [Pad((0, 0, -3, 0)), choice, SanitizeBoundingBoxes(min_visibility=least)]
        assert Compose(steps, layout="NHWC")(**call)["labels"] == labels


class Zoom(augpad.Transform):
    def transform(self, value, role, params):
        return np.divide(value, 2) if role == "bboxes" else value


def test_an_unknown_step_may_come_after_the_count():
    strict, call = SanitizeBoundingBoxes(min_visibility=0.5), {"image": IMAGE, "bboxes": BOXES}
    assert len(Compose([RIGHT_HALF, strict, Zoom()])(**call)["bboxes"]) == 1
    views = augpad.Views([Compose([RIGHT_HALF, strict]), Zoom()])
    assert list(map(len, Compose([views, Zoom()])(**call)["bboxes"])) == [1, 2]


@pytest.mark.parametrize(
    "step", [Zoom(), lambda **call: call | {"bboxes": np.divide(call["bboxes"], 2)}]
)
def test_a_step_of_the_users_must_leave_the_boxes_alone(step):
    for steps in [step], [augpad.RandomApply([step], p=1), Pad(1)], [augpad.Views([Pad(1), step])]:
        with pytest.raises(ValueError, match="has changed the boxes"):
            kept(steps, BOXES, 0.5)
    assert len(kept([step], BOXES)) == len(kept([lambda **call: call], BOXES, 0.5)) == len(BOXES)


def test_a_loader_refuses_an_unknown_share_at_its_first_batch():
    steps = [Zoom(), SanitizeBoundingBoxes(min_visibility=0.5)]
    transform, boxes = Compose(steps, inputs=("image", "bboxes")), np.array([[[4, 4, 6, 6]]])
    for data in [[(IMAGE, boxes[0])]], [IMAGE[None], boxes]:
        with pytest.raises(ValueError, match="has changed the boxes"):
            next(iter(Loader(*data, batch_size=1, shuffle=False, transform=transform)))


def test_a_box_exactly_at_a_threshold_stays():
    boxes = [[0, 0, 2, 3], [0, 0, 2, 2.99], [0, 0, 1.99, 9], [-1, 0, 1, 5], [0, 0, np.inf, 5]]
    result = SanitizeBoundingBoxes(2, 6)(image=IMAGE, bboxes=[*boxes, [0, np.nan, 5, 5]])
    assert result["bboxes"] == [[0, 0, 2, 3]]
    assert kept([RIGHT_HALF], BOXES, 0.8) == [1] and kept([RIGHT_HALF], BOXES, 0.801) == []
    one_pixel = np.array([[(n + 0.5) / 10, 0.5, 0.1, 0.1] for n in range(10)], "f4")
    assert len(kept([], one_pixel, inputs={"bboxes": "yolo"})) == 10


def test_where_the_labels_are():
    boxes, inputs = [[0, 0, 0, 0], [0, 0, 5, 5]], ("image", "bboxes", None, None)
    assert SanitizeBoundingBoxes(inputs=inputs)(IMAGE, boxes, [1, 2], [3, 4])[2:] == ([2], [3, 4])
    both = SanitizeBoundingBoxes(labels_getter=lambda inputs: inputs[2:], inputs=inputs)
    assert both(IMAGE, boxes, [1, 2], [3, 4])[2:] == ([2], [4])
    call = {"image": IMAGE, "bboxes": boxes, "class_labels": ["a", "b"], "label": 7}
    assert list(SanitizeBoundingBoxes()(**call).values())[2:] == [["b"], 7]
    assert SanitizeBoundingBoxes(labels_getter=None)(**call)["class_labels"] == ["a", "b"]
    nested = {"image": IMAGE, "objects": {"bbox": boxes, "more": {"a": [1, 2], "b": None}}}
    result = SanitizeBoundingBoxes(fields="more", inputs={"bbox": "xywh"})(nested)
    assert result["objects"] == {"bbox": [[0, 0, 5, 5]], "more": {"a": [2], "b": None}}


def test_of_a_dict_for_each_object_whole_dicts_go():
    objects = [{"bbox": [0, 0, 6, 4], "category_id": 1}, {"bbox": [4, 2, 5, 4], "category_id": 2}]
    steps = [RIGHT_HALF, SanitizeBoundingBoxes(min_visibility=0.5)]
    transform = Compose(steps, inputs={"bbox": "xywh"})
    assert transform(IMAGE, objects)[1] == [{"bbox": [0, 2, 4, 4], "category_id": 2}]
    assert transform(IMAGE, [])[1] == []


def test_batches_give_lists(executor):
    steps = [RIGHT_HALF, SanitizeBoundingBoxes(min_visibility=0.9), Pad(1)]
    transform, images = Compose(steps, layout="NHWC"), np.stack([IMAGE] * 2)
    boxes = np.array([[BOXES[1], [5, 0, 7, 2]], [[5, 0, 7, 2], [6, 6, 9, 9]]])
    labels = np.array([[1, 2], [3, 4]])
    for x, y in (images, boxes), (images, list(boxes)), (list(images), list(boxes)):
        for given in labels, list(labels):
            result = transform(image=x, bboxes=y, labels=given)
            assert [each.tolist() for each in result["labels"]] == [[2], [3, 4]]
            assert result["bboxes"][0].tolist() == [[1, 1, 3, 3]]
        targets = [{"boxes": b, "labels": own} for b, own in zip(y, labels, strict=True)]
        assert [each["labels"].tolist() for each in transform(x, targets)[1]] == [[2], [3, 4]]
    assert transform(image=images, bboxes=boxes, label=[7, 8])["label"] == [7, 8]


@pytest.mark.parametrize("least", [0, 0.5])
def test_in_a_loader(least):
    steps = [
        augpad.RandomCrop(6),
        augpad.Lambda(np.copy),
        SanitizeBoundingBoxes(min_visibility=least),
    ]
    rows = [
        np.array([[0, 0, 3, 3], [3, 3, 7, 7], [6, 6, 10, 10]][: n % 4]).reshape(-1, 4)
        for n in range(12)
    ]
    items = [(IMAGE, {"boxes": boxes, "labels": np.arange(len(boxes))}) for boxes in rows]
    transform = Compose([*steps, augpad.Normalize(0, 1)], seed=0, layout="NHWC")
    ((images, target),) = Loader(items, batch_size=12, shuffle=False, transform=transform)
    one = Compose([*steps, augpad.Normalize(0, 1)], seed=0)
    expected = [one(*item, key=(0, n))[1] for n, item in enumerate(items)]
    assert images.shape == (12, 6, 6, 3) and sum(map(len, target["boxes"])) < sum(map(len, rows))
    for name in "boxes", "labels":
        assert [x.tolist() for x in target[name]] == [each[name].tolist() for each in expected]


def test_a_loader_never_leaves_positional_labels_behind():
    boxes, labels = np.array(BOXES), np.array([7, 8])

    def batch(inputs, *data):
        transform = Compose([RIGHT_HALF, SanitizeBoundingBoxes()], inputs=inputs)
        return next(iter(Loader(*data, batch_size=1, shuffle=False, transform=transform)))

    assert batch(None, [(IMAGE, {"boxes": boxes}, labels)])[2][0].tolist() == [8]
    for data in [[(IMAGE, boxes, labels)]], [IMAGE[None], boxes[None], labels[None]]:
        assert batch(("image", "bboxes", None), *data)[2][0].tolist() == [8]
        with pytest.raises(ValueError, match="Add None to inputs"):
            batch(("image", "bboxes"), *data)


def test_visibility_with_no_step_before_it_is_refused():
    strict = pickle.loads(pickle.dumps(SanitizeBoundingBoxes(min_visibility=0.5)))
    for transform in strict, Compose([strict, RIGHT_HALF]), augpad.RandomApply([strict], p=0):
        with pytest.raises(ValueError, match=r"no step before it.*one augpad\.Compose"):
            transform(image=IMAGE, bboxes=BOXES)


def test_half_precision_boxes_on_the_border_stay():
    boxes = np.array([[n / 8, 0, 10 - n / 8, 10] for n in range(40)], np.float16)
    assert len(kept([augpad.Resize((333, 333))], boxes, inputs={"bboxes": "xywh"})) == 40


@pytest.mark.parametrize("name", ["labels", "masks", "keypoints", "area"])
def test_another_length_is_an_error(name):
    call = sample() | {name: sample()[name][:1]}
    with pytest.raises(ValueError, match=f"got 2 boxes, but 1 rows? in '{name}'"):
        SanitizeBoundingBoxes(fields=["area"])(**call)


def test_other_errors():
    with pytest.raises(ValueError, match="no entry 'iscrowd'"):
        SanitizeBoundingBoxes(fields=["iscrowd"])(**sample())
    with pytest.raises(TypeError, match="found no boxes"):
        SanitizeBoundingBoxes()(image=IMAGE, labels=[1])
    with pytest.raises(TypeError, match="found no boxes"):
        SanitizeBoundingBoxes()({"image": IMAGE, "bbox": BOXES, "note": None})
    with pytest.raises(ValueError, match="got 0 boxes, but 1 row in 'labels'"):
        SanitizeBoundingBoxes()(IMAGE, {"boxes": [], "labels": [1]})
    with pytest.raises(TypeError, match="several tables of boxes"):
        SanitizeBoundingBoxes()(image=IMAGE, bboxes=BOXES, boxes=BOXES)
    with pytest.raises(TypeError, match="Cannot make a plan of Sanitize"):
        Compose([CenterCrop(4), SanitizeBoundingBoxes(min_visibility=0.1)]).sample(**sample())
    for wrong in {"min_size": 0}, {"min_visibility": 30}, {"labels_getter": "labels"}:
        with pytest.raises(ValueError, match=next(iter(wrong))):
            SanitizeBoundingBoxes(**wrong)


def test_a_sample_that_skips_a_branch_is_not_clipped(executor):
    never = augpad.RandomApply([augpad.RandomHorizontalFlip(), CenterCrop(4)], p=0)
    call = {"image": IMAGE, "bboxes": np.array([[-2, 3, 14, 5]]), "joints": np.array([[12, 3, 2]])}
    result = Compose([never], inputs={"joints": "coco_keypoints"})(**call)
    assert result["bboxes"].tolist() == [[-2, 3, 14, 5]] and result["joints"].tolist() == [
        [12, 3, 2]
    ]
    sometimes = augpad.RandomApply([Pad(0)], layout="NHWC")
    boxes = sometimes(image=np.stack([IMAGE] * 20), bboxes=np.stack([call["bboxes"]] * 20), key=0)
    assert set(boxes["bboxes"][:, 0, 0].tolist()) == {-2, 0}


# Boxes that reach past the edge ------------------------------------------------------------------


@pytest.mark.parametrize(
    ("role", "given", "expected"),
    [
        ("bboxes", [-1, 2, 5, 14], [0, 2, 5, 10]),
        ("xywh", [-1, 2, 6, 12], [0, 2, 5, 8]),
        ("cxcywh", [2, 8, 6, 12], [2.5, 6, 5, 8]),
        ("yolo", [0.75, 0.5, 0.500001, 0.2], [0.75, 0.5, 0.5, 0.2]),
    ],
)
@pytest.mark.parametrize("kind", [list, tuple, np.array, lambda rows: list(np.array(rows))])
def test_a_box_past_the_edge_is_clipped_as_by_any_other_step(role, given, expected, kind):
    boxes = kind([[*given, 7]])
    before, options = np.array(boxes), {"inputs": {"bboxes": role}}
    result = SanitizeBoundingBoxes(**options)(image=IMAGE, bboxes=boxes)["bboxes"]
    assert type(result) is type(boxes) and np.array_equal(boxes, before)
    np.testing.assert_allclose(result, [[*expected, 7]], atol=1e-6)
    np.testing.assert_allclose(result, Pad(0, **options)(image=IMAGE, bboxes=before)["bboxes"])


def test_clipping_keeps_the_other_numbers_exactly():
    boxes = [(0.1, 0.7, 0.2 + 3, 9.6, "cat"), (-2, 1, 5, 3, "dog"), (12, 0, 3, 3, "gone")]
    result = SanitizeBoundingBoxes(inputs={"bboxes": "xywh"})(image=IMAGE, bboxes=boxes)["bboxes"]
    assert result == [(0.1, 0.7, 0.2 + 3, 9.3, "cat"), (0, 1, 3, 3, "dog")]
    assert {type(number) for number in result[1][:4]} == {int}


def test_its_own_clip_counts_once_and_rounding_does_not():
    boxes, same = [[-5, 0, 5, 5], [-0.005, 0, 2, 10.005]], augpad.Lambda(np.copy)
    for steps in [same], [Pad(0)], [SanitizeBoundingBoxes()], [Pad(0), SanitizeBoundingBoxes()]:
        assert kept(steps, boxes, 0.5) == [0, 1] and kept(steps, boxes, 0.51) == [1]
        assert kept(steps, boxes, 1) == [1]


def test_each_object_and_each_sample_is_clipped():
    objects = [{"bbox": [-2, 0, 6, 4], "id": 1}, {"bbox": [1, 1, 2, 2], "id": 2}]
    result = SanitizeBoundingBoxes(inputs={"bbox": "xywh"})(IMAGE, objects)[1]
    assert result == [{"bbox": [0, 0, 4, 4], "id": 1}, objects[1]] and objects[0]["bbox"][0] == -2
    images, boxes = np.stack([IMAGE] * 2), np.float32([[[-1, 0, 5, 5]], [[5, 5, 11, 12]]])
    transform = SanitizeBoundingBoxes(inputs=("image", "bboxes"))
    for data in [images, boxes], [list(zip(images, boxes, strict=True))]:
        ((_, result),) = Loader(*data, batch_size=2, shuffle=False, transform=transform)
        assert [each.tolist() for each in result] == [[[0, 0, 5, 5]], [[5, 5, 10, 10]]]


def test_random_cases():
    fuzz.run(fuzz_dense.check_visibility, range(150))
