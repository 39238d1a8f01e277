"""`CopyPaste`, `MixUp` and `CutMix` beside targets, and that an instance's rows stay together."""

import numpy as np
import pytest
from shapes import hull, mask_of, rectangle, star

import augpad
from augpad import Compose, CopyPaste, CutMix, Loader, MixUp, Rasterize, SanitizeBoundingBoxes


def sample(level, boxes, size=(4, 6), shapes=("masks",)):
    rings = [rectangle(*box) for box in boxes]
    masks = np.array([mask_of(ring, *size) for ring in rings], bool).reshape(-1, *size)
    return {
        "image": np.full((*size, 3), level, np.uint8),
        "bboxes": np.reshape(boxes, (-1, 4)),
        "labels": level + np.arange(len(boxes)),
        "area": masks.sum((1, 2)),
    } | {name: {"masks": masks, "polygons": rings}[name] for name in shapes}


def masks_of(item, shape):
    if shape == "masks":
        return np.asarray(item["masks"])
    return Rasterize()(image=item["image"], polygons=item["polygons"])["masks"]


SHAPES = pytest.mark.parametrize("shapes", [("masks",), ("polygons",), ("masks", "polygons")])


@SHAPES
def test_what_a_paste_covers_leaves_the_instances_below(shapes, executor):
    below = sample(10, [[0, 0, 4, 4], [3, 1, 5, 3], [0, 0, 1, 1]], shapes=shapes)
    result, _ = CopyPaste(1, layout="NHWC")([below, sample(20, [[2, 0, 6, 4]], shapes=shapes)])
    assert result["image"][..., 0].tolist() == [[10, 10, 20, 20, 20, 20]] * 4
    assert result["labels"].tolist() == [10, 12, 20] and result["area"].tolist() == [8, 1, 16]
    assert result["bboxes"].tolist() == [[0, 0, 2, 4], [0, 0, 1, 1], [2, 0, 6, 4]]
    for shape in shapes:
        masks = masks_of(result, shape)
        assert list(map(hull, masks)) == result["bboxes"].tolist()
        assert masks.sum((1, 2)).tolist() == [8, 1, 16]


@SHAPES
def test_a_paste_may_leave_a_hole_or_two_pieces(shapes):
    below = sample(10, [[0, 0, 9, 9], [0, 4, 9, 5]], (9, 9), shapes)
    result, _ = CopyPaste(1, layout="NHWC")([below, sample(20, [[3, 3, 6, 6]], (9, 9), shapes)])
    for shape in shapes:
        *under, pasted = masks_of(result, shape) > 0
        assert np.array_equal(under, (masks_of(below, shape) > 0) & ~pasted) and pasted.sum() == 9


def test_any_number_of_instances_is_pasted_and_each_as_often():
    pair = [sample(10, []), sample(20, [[n, 0, n + 1, 4] for n in range(4)])]
    step = CopyPaste(0.8, layout="NHWC")
    labels = [step(pair, key=key)[0]["labels"] for key in range(500)]
    np.testing.assert_allclose(np.bincount(list(map(len, labels))), [100] * 5, atol=30)
    np.testing.assert_allclose(np.bincount(np.concatenate(labels))[20:], [250] * 4, atol=40)


def test_a_partner_of_another_size_is_cut_and_maps_and_points_follow():
    small, large = sample(10, [[0, 0, 6, 4]]), sample(20, [[4, 2, 9, 9]], (9, 9))
    small |= {"mask": np.ones((4, 6), np.uint8), "keypoints": [[[1, 1, 2], [5, 3, 2]]]}
    large |= {"mask": np.full((9, 9), 2, np.uint8), "keypoints": [[[4, 2, 2], [8, 8, 2]]]}
    step = CopyPaste(1, layout="NHWC", inputs={"keypoints": "coco_keypoints"})
    result, _ = step([small, large])
    assert result["bboxes"].tolist() == [[0, 0, 6, 4], [4, 2, 6, 4]]
    assert (
        np.array_equal(result["mask"], result["image"][..., 0] // 10) and result["mask"].sum() == 28
    )
    assert result["keypoints"] == [[[1, 1, 2], [0, 0, 0]], [[4, 2, 2], [0, 0, 0]]]


def test_visibility_counts_what_is_covered():
    pair = [sample(10, [[0, 0, 4, 4]]), sample(20, [[1, 0, 6, 4]])]
    for least, labels in (0.2, [10, 20]), (0.3, [20]):
        step = Compose([CopyPaste(1), SanitizeBoundingBoxes(min_visibility=least)], layout="NHWC")
        for _ in range(2):
            assert step(pair)[0]["labels"].tolist() == labels


def test_neither_a_crowd_nor_an_object_whose_box_was_emptied_is_pasted():
    partner = sample(20, [[n, 0, n + 1, 4] for n in range(3)]) | {"iscrowd": [0, 1, 0]}
    partner["bboxes"][2] = 0  # as RandomIoUCrop leaves it
    for key in range(10):
        result, _ = CopyPaste(1, layout="NHWC")(
            [sample(10, []) | {"iscrowd": []}, partner], key=key
        )
        assert result["labels"].tolist() == [20] and (result["image"][:, 1:] == 10).all()


def test_copy_paste_needs_shapes_unless_there_are_no_objects():
    step = CopyPaste(1, layout="NHWC")
    with pytest.raises(TypeError, match="needs the shape"):
        step([sample(10, [[0, 0, 4, 4]], shapes=())] * 2)
    with pytest.raises(TypeError, match="needs the shape"):
        step(np.zeros((2, 4, 6, 3)))
    empty = {"image": np.zeros((4, 6, 3)), "bboxes": [], "labels": [], "masks": []}
    assert step([empty, empty])[0]["labels"] == []


# MixUp and CutMix --------------------------------------------------------------------------------


def columns(samples, stacked):
    batch = {name: [each[name] for each in samples] for name in samples[0]}
    return batch | {"image": np.stack(batch["image"])} if stacked else batch


@pytest.mark.parametrize("stacked", [False, True])
def test_mix_up_blends_as_without_targets_and_joins_the_rows(stacked, executor):
    samples = [sample(10, [[0, 0, 4, 4]]), sample(200, [[1, 1, 2, 2]] * 2), sample(90, [])]
    result = MixUp(layout="NHWC")(columns(samples, stacked), key=3)
    plain, _ = MixUp(num_classes=3)(columns(samples, True)["image"], [0, 1, 2], key=3)
    assert np.array_equal(result["image"], plain)
    assert [x.tolist() for x in result["labels"]] == [[10], [200, 201, 10], [200, 201]]
    assert [list(map(hull, x)) for x in result["masks"]] == [x.tolist() for x in result["bboxes"]]


def test_mix_up_of_two_sizes_keeps_each_samples_size():
    small, large = sample(10, [[0, 0, 6, 4]]), sample(200, [[4, 2, 9, 9]], (9, 9))
    first, second = MixUp(alpha=1e6, layout="NHWC")([small, large])
    assert (first["image"] == 105).all() and first["bboxes"].tolist() == [
        [0, 0, 6, 4],
        [4, 2, 6, 4],
    ]
    assert np.array_equal(second["image"][..., 0], np.where(second["masks"][1], 105, 200))


def test_mix_up_refuses_a_map_of_classes_whatever_is_drawn():
    images, masks = np.zeros((2, 4, 6, 3)), np.zeros((2, 4, 6), np.uint8)
    step = augpad.RandomChoice([MixUp(), CutMix()], p=[0, 1], layout="NHWC")
    for batch in (images, masks), (list(images), list(masks)):
        with pytest.raises(TypeError, match="no pixel would have one value in the mask"):
            step(image=batch[0], mask=batch[1])


@pytest.mark.parametrize("form", [np.array, list])
def test_cut_mix_pastes_masks_with_the_pixels(form, executor):
    masks = np.arange(5)[:, None, None] + np.zeros((20, 30), np.int64)
    images = masks[..., None].repeat(3, -1).astype(np.uint8)
    plain, _ = CutMix(num_classes=5)(images, np.arange(5), key=1)
    step = CutMix(layout="NHWC")
    for result in (
        step(form(images), form(masks), key=1),
        step({"x": form(images), "label": form(masks)}, key=1).values(),
    ):
        image, mask = result
        assert np.array_equal(image, plain) and np.array_equal(mask, plain[..., 0])


def test_cut_mix_beside_a_mask_still_mixes_the_classes():
    images, masks = np.zeros((2, 8, 8, 3)), np.arange(2)[:, None, None] + np.zeros((8, 8), int)
    result = CutMix(num_classes=2)(image=images, mask=masks, labels=[0, 1], key=1)
    assert np.array_equal(result["labels"][:, 1], result["mask"].mean((1, 2)))
    with pytest.raises(TypeError, match="found no labels"):
        CutMix(num_classes=2)(image=images, mask=masks)


@pytest.mark.parametrize("shapes", [(), ("masks",), ("polygons",)])
def test_cut_mix_cuts_the_partners_objects_and_covers_the_samples_own(shapes):
    boxes = [[0, 0, 30, 20], [2, 2, 8, 8], [12, 6, 18, 12], [20, 0, 30, 20]]
    pair = [sample(10, boxes, (20, 30), shapes), sample(20, boxes[::-1], (20, 30), shapes)]
    for key in range(30):
        result = CutMix(layout="NHWC")(pair, key=key)[0]
        expected = {
            level + n: hull(mask)
            for level, own in zip((10, 20), (boxes, boxes[::-1]), strict=True)
            for n, box in enumerate(own)
            if (mask := mask_of(rectangle(*box), 20, 30) & (result["image"][..., 0] == level)).any()
        }
        assert (
            dict(zip(result["labels"].tolist(), result["bboxes"].tolist(), strict=True)) == expected
        )
        for shape in shapes:
            assert list(map(hull, masks_of(result, shape))) == list(expected.values())


def test_cut_mix_adds_only_what_shows_of_a_partners_object():
    triangle = np.array([[0, 0], [30, 0], [0, 20]])
    partner = sample(20, [[0, 0, 30, 20]], (20, 30), ()) | {"polygons": [triangle]}
    partner["area"] = masks_of(partner, "polygons").sum((1, 2), dtype=int)
    pair, counts = [sample(10, [], (20, 30), ["polygons"]), partner], set()
    step = Compose([CutMix(), SanitizeBoundingBoxes(min_visibility=0.001)], layout="NHWC")
    for key in range(60):
        result = step(pair, key=key)[0]
        areas = masks_of(result, "polygons").sum((1, 2))
        assert areas.all() and areas.tolist() == result["area"].tolist()
        counts.add(len(areas))
    assert counts == {0, 1}


def test_one_label_for_each_image_needs_a_stacked_batch():
    images, masks = [np.zeros((8, 8, 3))] * 2, [np.zeros((8, 8), int)] * 2
    with pytest.raises(ValueError, match="only in a stacked batch"):
        CutMix(num_classes=2, layout="NHWC")(image=images, mask=masks, label=[0, 1])


def test_a_loader_must_hand_over_the_labels_of_boxes_that_are_mixed():
    items = [(np.zeros((8, 8, 3)), np.array([[0, 0, 4, 4]]), np.array([n])) for n in range(2)]
    with pytest.raises(ValueError, match="Add None to inputs"):
        list(Loader(items, batch_size=2, transform=MixUp(inputs=("image", "bboxes"))))
    mix = MixUp(inputs=("image", "bboxes", None))
    ((_, boxes, labels),) = Loader(items, batch_size=2, transform=mix, shuffle=False)
    assert [x.tolist() for x in labels] == [[0, 1], [1, 0]] and boxes[0].shape == (2, 4)


def test_a_last_batch_of_one_is_not_mixed_with_itself():
    items = [sample(10 * n, [[0, 0, 4, 4]]) for n in range(3)]
    *_, last = Loader(items, batch_size=2, transform=MixUp(), shuffle=False)
    assert last["labels"][0].tolist() == [20]


# Any pipeline ------------------------------------------------------------------------------------


def scene(rng, first):
    """Objects that do not overlap. Each has its number in its label, its pixels and its point."""
    height, width = rng.integers(48, 72, 2)
    centres = np.array([[1, 1], [3, 1], [1, 3], [3, 3]]) * (width, height) / 4
    centres = centres[rng.permutation(4)[: rng.integers(5)]]
    rings = [star(rng, centre, 11, 9, least=0.6) for centre in centres]
    numbers = first + np.arange(len(rings))
    masks = np.array([mask_of(x, height, width) for x in rings], bool).reshape(-1, height, width)
    classes = (masks * numbers[:, None, None]).sum(0).astype(np.uint8)
    return {
        "image": classes[..., None].repeat(3, -1),
        "bboxes": np.reshape([[*x.min(0), *x.max(0)] for x in rings], (-1, 4)),
        "labels": numbers,
        "masks": masks,
        "polygons": rings,
        "keypoints": np.column_stack([centres - 0.5, numbers])[:, None],
        "iscrowd": numbers % 3 == 0,
    }


def random_pipeline(rng):
    nearest = {"interpolation": "nearest"}
    steps = [
        augpad.Mosaic(100, p=0.8, fill=0),
        CopyPaste(0.7),
        CutMix(),
        augpad.RandomApply([MixUp()], 0.3),
        augpad.RandomAffine(40, (0.1, 0.1), (0.8, 1.3), **nearest),
        augpad.RandomPerspective(0.3, **nearest),
        augpad.RandomCrop(56, pad_if_needed=True),
        augpad.RandomIoUCrop(0.6),
        augpad.RandomZoomOut(side_range=(1, 1.5)),
        augpad.RandomHorizontalFlip(),
        augpad.RandomRotate90(),
        augpad.RandomApply([augpad.Resize((70, 64), **nearest)]),
        SanitizeBoundingBoxes(3),
        SanitizeBoundingBoxes(min_visibility=0.2),
    ]
    chosen = [augpad.Pad(1)]
    chosen += [steps[n] for n in rng.permutation(len(steps))[: rng.integers(2, 7)]]
    return Compose(
        [*chosen, SanitizeBoundingBoxes(refit=True)], inputs={"keypoints": "coco_keypoints"}
    )


def inner(mask):
    """Without the two pixels along its border, which nearest sampling may have moved."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(mask, 2), (5, 5))
    return windows.all((2, 3))


@pytest.mark.parametrize("seed", range(80))
def test_each_rows_targets_belong_to_one_instance(seed):
    rng = np.random.default_rng(seed)
    items, transform = [scene(rng, 1 + 4 * n) for n in range(9)], random_pipeline(rng)
    loader = Loader(
        items, batch_size=5, transform=transform, shuffle=True, seed=seed, prefetch=seed % 2
    )
    for batch in loader:
        for item in [
            dict(zip(batch, each, strict=True)) for each in zip(*batch.values(), strict=True)
        ]:
            rows = [item[name] for name in ("labels", "bboxes", "masks", "keypoints", "iscrowd")]
            shown = item["image"][..., 0]
            for number, box, mask, ((x, y, seen),), is_crowd, drawn in zip(
                *rows, masks_of(item, "polygons") > 0, strict=True
            ):
                assert is_crowd == (number % 3 == 0) and seen in (0, number)
                assert box.tolist() == hull(mask)
                assert drawn[inner(mask)].all() and mask[inner(drawn)].all()
                assert not seen or (box[0] - 2 <= x <= box[2] + 1 and box[1] - 2 <= y <= box[3] + 1)
                assert "MixUp" in repr(transform) or (shown[mask] == number).all()
