"""Which entries lose rows with their boxes: by name, and never by length."""

import numpy as np
import pytest

import augpad
from augpad import Compose, Loader, Pad, SanitizeBoundingBoxes

IMAGE = np.zeros((10, 10, 3), np.uint8)
RIGHT_HALF = Pad((-5, 0, 0, 0))
BOXES = [[0, 0, 4, 4], [4, 2, 9, 6]]  # of which the right half keeps only the second
CROPPED = Compose([RIGHT_HALF, SanitizeBoundingBoxes()])


def in_each_form(transform, entries):
    """Functions that each give what the transform makes of these entries, in one form of call."""
    own = {"image": IMAGE, **entries}

    def first_of(batch):
        return {name: value[0] for name, value in batch.items()}

    def loaded(item):
        return next(iter(Loader([item] * 2, batch_size=2, shuffle=False, transform=transform)))

    return [
        lambda: transform(**own),
        lambda: transform(own),
        lambda: transform(IMAGE, entries)[1],
        lambda: transform(np.stack([IMAGE] * 2), [entries] * 2)[1][0],
        lambda: first_of(transform(**{n: np.stack([value] * 2) for n, value in own.items()})),
        lambda: first_of(loaded(own)),
        lambda: first_of(loaded((IMAGE, entries))[1]),
    ]


@pytest.mark.parametrize("kind", [list, np.array])
@pytest.mark.parametrize(
    "name",
    ["area", "iscrowd", "is_crowd", "areas", "difficult", "gt_ignore_flags", "scores", "trackIDs"],
)
def test_rows_of_known_names_go_with_their_boxes(name, kind):
    whole = {"orig_size": kind([60, 80]), "image_labels": kind([0, 1]), "other": kind([4, 5])}
    entries = {"boxes": np.array(BOXES), "labels": kind([3, 8]), name: kind([1, 0]), **whole}
    for run in in_each_form(CROPPED, entries):
        result = run()
        assert list(result["labels"]) == [8] and list(result[name]) == [0]
        assert all(list(result[n]) == list(whole[n]) for n in whole)


@pytest.mark.parametrize("count", [0, 1, 2, 3])
@pytest.mark.parametrize("labels", [[], ["labels"]])
def test_entries_of_the_image_stay_whole_beside_any_number_of_boxes(count, labels):
    whole = {"orig_size": [60, 80], "image_id": np.array([7]), "scale_factor": np.ones(2)}
    whole |= {"neg_category_ids": [1, 2], "input_ids": [5, 6, 7], "id": 4, "name": "a.jpg"}
    entries = {"boxes": np.tile(BOXES[0], (count, 1))} | dict.fromkeys(labels, np.arange(count))
    for run in in_each_form(CROPPED, entries | whole):
        result = run()
        assert len(result["boxes"]) == 0
        assert all(np.array_equal(result[name], whole[name]) for name in whole)


@pytest.mark.parametrize("count", [0, 1, 2])
@pytest.mark.parametrize(
    ("name", "labels"),
    [("category_ids", []), ("species", []), ("category_ids", ["labels"]), ("cls", ["labels"])],
)
def test_an_undecided_name_is_refused_beside_any_number_of_boxes(name, labels, count):
    entries = {"boxes": np.tile(BOXES[0], (count, 1)), name: [7, 8][:count]}
    entries |= dict.fromkeys(labels, np.arange(count))
    for run in in_each_form(CROPPED, entries):
        with pytest.raises(ValueError, match=rf"fields=\['{name}'\].*inputs=\{{'{name}': None"):
            run()
    advised = [({"fields": [name]}, 0), ({"inputs": {name: None}}, count)]
    for options, length in [*advised, ({"labels_getter": None}, count)]:
        for run in in_each_form(Compose([RIGHT_HALF, SanitizeBoundingBoxes(**options)]), entries):
            assert len(run()[name]) == length


def test_the_role_none_unties_a_known_name():
    call = {"image": IMAGE, "bboxes": BOXES, "labels": [3, 8], "scores": [0.1, 0.2, 0.7]}
    with pytest.raises(ValueError, match=r"3 rows in 'scores'.*inputs=\{'scores': None\}"):
        CROPPED(**call)
    assert Compose([CROPPED], inputs={"scores": None})(**call)["scores"] == call["scores"]


def test_rows_are_found_in_a_dict_that_has_no_role():
    target, meta, other = {"labels": [3, 8], "area": [16, 20]}, {"area": [1, 2]}, {"a": 1}
    result = CROPPED(image=IMAGE, bboxes=BOXES, target=target, meta=meta, other=other)
    assert result["target"] == {"labels": [8], "area": [20]} and target["area"] == [16, 20]
    assert result["meta"] is meta and result["other"] is other
    by_position = Compose([CROPPED], inputs=("image", "bboxes", None))
    assert by_position(IMAGE, BOXES, target)[2] == result["target"]


@pytest.mark.parametrize("name", ["objects", "instances", "anything"])
def test_a_photo_without_objects_is_no_odd_case(name):
    transform = Compose([CROPPED], inputs={"bbox": "xywh"})
    some = {"image": IMAGE, name: [{"bbox": [6, 0, 3, 3], "area": 9, "segmentation": None}]}
    none = {"image": IMAGE, name: []}
    assert transform(none)[name] == []
    for items in [some, none], [none, none]:
        (batch,) = Loader(items, batch_size=2, shuffle=False, transform=transform)
        assert list(map(len, batch[name])) == [len(item[name]) for item in items]
    empty = {"boxes": [], "labels": [], "area": [], "masks": []}
    assert CROPPED({"image": IMAGE, name: empty})[name] == empty
    assert CROPPED({"image": IMAGE[None], name: [empty]})[name] == [empty]


def test_tied_rows_have_views():
    views = augpad.Views([Pad(0), RIGHT_HALF])
    call = {"image": IMAGE, "boxes": BOXES, "labels": [3, 8], "area": [16, 20], "size": [1, 2]}
    result = Compose([views, SanitizeBoundingBoxes()])(call)
    assert result["area"] == ([16, 20], [20]) and result["size"] == [1, 2]
