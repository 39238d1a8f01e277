"""The role "polygons", and `Rasterize`."""

import numpy as np
import pytest
from portable import without_kernels
from shapes import area, holds, hull, mask_of, rectangle, star

import augpad
from augpad import CenterCrop, Compose, Pad, RandomHorizontalFlip, Rasterize, SanitizeBoundingBoxes
from augpad.ops._draw import outline_of

IMAGE = np.zeros((40, 60, 3), np.uint8)
FLIP = RandomHorizontalFlip(1)


def crop(left, top, right, bottom, height=40, width=60):
    return Pad((-left, -top, right - width, bottom - height))


def test_vertices_lie_on_pixel_edges(executor):
    (ring,) = FLIP(image=np.zeros((4, 6)), polygons=[rectangle(1, 0, 3, 2)])["polygons"]
    assert ring.tolist() == [[5, 0], [3, 0], [3, 2], [5, 2]]
    (ring,) = augpad.Resize((8, 18))(image=np.zeros((4, 6)), polygons=[ring])["polygons"]
    assert ring.tolist() == [[15, 0], [9, 0], [9, 4], [15, 4]]


def test_a_crop_cuts_the_shape_and_does_not_clamp_it(executor):
    triangle = np.add([[-4, 0], [4, 0], [4, 4]], (10, 0))
    (ring,) = crop(10, 0, 20, 10)(image=IMAGE, polygons=[triangle])["polygons"]
    assert area(ring) == 12 and ring.dtype == np.float32


def test_a_pad_does_not_bring_back_what_was_cropped(executor):
    steps = Compose([crop(0, 0, 10, 10), Pad(30)])
    polygons = [rectangle(5, 5, 30, 30), rectangle(20, 20, 30, 30)]
    cut, gone = steps(image=IMAGE, polygons=polygons)["polygons"]
    assert area(cut) == 25 and gone.shape == (0, 2)


RING = [1.0, 2.0, 9.0, 2.0, 9.0, 8.0]
FLIPPED = [59.0, 2.0, 51.0, 2.0, 51.0, 8.0]
FORMS = {
    "array": lambda ring: np.reshape(ring, (3, 2)).astype("f4"),
    "strided": lambda ring: np.asfortranarray(np.reshape(ring, (3, 2))),
    "pairs": lambda ring: np.reshape(ring, (3, 2)).tolist(),
    "tuples": lambda ring: [tuple(pair) for pair in np.reshape(ring, (3, 2)).tolist()],
    "coco": lambda ring: [ring, ring],
    "flat arrays": lambda ring: [np.array(ring)],
    "one flat ring": lambda ring: ring,
    "several arrays": lambda ring: [np.reshape(ring, (3, 2))] * 2,
    "contour": lambda ring: np.reshape(ring, (3, 1, 2)),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("count", [0, 1, 2, 3])
def test_each_form_comes_back_as_it_was(form, count):
    expected = [FORMS[form](FLIPPED)] * count
    for _ in range(2):  # the second call is native
        result = FLIP(image=IMAGE, polygons=[FORMS[form](RING)] * count)["polygons"]
        assert repr(result) == repr(expected)


@pytest.mark.parametrize("form", FORMS)
def test_batches_views_and_loaders_keep_each_samples_polygons(form):
    counts, (given, flipped) = (2, 0), map(FORMS[form], (RING, FLIPPED))
    polygons, expected = [[given] * n for n in counts], repr([[flipped] * n for n in counts])
    items = [{"image": IMAGE, "polygons": own} for own in polygons]
    listed = RandomHorizontalFlip(1, layout="NHWC")
    for _ in range(2):
        assert repr(FLIP(image=np.stack([IMAGE] * 2), polygons=polygons)["polygons"]) == expected
        assert repr(listed(image=[IMAGE] * 2, polygons=polygons)["polygons"]) == expected
        assert repr([item["polygons"] for item in listed(items)]) == expected
        views = augpad.Views([FLIP, FLIP])(items[0])["polygons"]
        assert repr(views) == repr(([flipped] * 2,) * 2)
        (batch,) = augpad.Loader(items, batch_size=2, transform=FLIP, shuffle=False)
        assert repr(batch["polygons"]) == expected


def test_the_role_can_be_given_to_any_name_or_position():
    objects = [{"bbox": [1, 2, 8, 6], "segmentation": [RING]}]
    step = RandomHorizontalFlip(1, inputs={"bbox": "xywh", "segmentation": "polygons"})
    by_position = RandomHorizontalFlip(1, inputs=("image", "polygons"))
    as_points = RandomHorizontalFlip(1, inputs={"polygons": "keypoints"})
    for _ in range(2):
        assert step(IMAGE, objects)[1] == [{"bbox": [51, 2, 8, 6], "segmentation": [FLIPPED]}]
        assert by_position(IMAGE, [[RING]])[1] == [[FLIPPED]]
        assert as_points(image=IMAGE, polygons=[[1, 2]])["polygons"] == [[58, 2]]


def test_an_emptied_ring_leaves_its_list_but_the_instance_stays():
    far = [50.0, 30.0, 55.0, 30.0, 55.0, 35.0]
    result = crop(0, 0, 20, 20)(image=IMAGE, polygons=[[far, RING], [far], []])["polygons"]
    assert result == [[RING], [], []]


@pytest.mark.parametrize(
    ("polygons", "error", "complaint"),
    [
        ([[[1, 2, 3, 4, 5]]], ValueError, "pairs of numbers"),
        ([np.ones((4, 3))], ValueError, "pairs of numbers"),
        ([np.full((3, 2), np.nan)], ValueError, "finite"),
        (["triangle"], TypeError, "Got a str"),
        ([{"size": [40, 60], "counts": [2400]}], TypeError, "run-length"),
        ([rectangle(0.1, 0.1, 0.5, 0.9)], ValueError, "fractions"),
    ],
)
def test_bad_polygons_are_refused(polygons, error, complaint):
    for step in RandomHorizontalFlip(1), Rasterize():
        with pytest.raises(error, match=complaint):
            step(image=IMAGE, polygons=polygons)


def test_a_batch_needs_a_list_for_each_sample():
    for step in FLIP, Rasterize():
        with pytest.raises(ValueError, match="entry for each sample"):
            step(image=np.stack([IMAGE] * 2), polygons=[rectangle(1, 1, 5, 5)] * 2)


def random_ring(rng):
    """A star, or vertices anywhere, whose edges then cross."""
    if rng.random() < 0.5:
        return star(rng, rng.uniform(0, 50, 2), rng.uniform(5, 40), rng.integers(3, 30))
    return rng.uniform(-20, 70, (rng.integers(3, 12), 2)).round(rng.choice([0, 5]))


@pytest.mark.parametrize("seed", range(60))
def test_a_point_is_inside_a_moved_polygon_if_it_was_and_has_stayed_in_view(seed):
    rng = np.random.default_rng(seed)
    rings = [random_ring(rng) for _ in range(4)]
    steps = [
        augpad.RandomCrop((30, 34)),
        augpad.RandomAffine(180, (0.2, 0.2), (0.7, 1.5), 20),
        augpad.RandomPerspective(0.4, 0.5),
        Pad(7),
        augpad.RandomResizedCrop((33, 41), (0.3, 1)),
        augpad.RandomRotate90(),
    ]
    moving = Compose([steps[n] for n in rng.permutation(len(steps))[1:] if n] or steps)
    points = np.column_stack([rng.uniform(0, (59, 39), (400, 2)), np.ones(400)])
    moving = Compose([steps[0], moving], inputs={"points": "coco_keypoints"})
    result = moving(image=IMAGE, polygons=rings, points=points, key=seed)
    with without_kernels():
        portable = moving(image=IMAGE, polygons=rings, key=seed)["polygons"]
    moved, is_seen = result["points"][:, :2] + 0.5, result["points"][:, 2] > 0
    for ring, new, other in zip(rings, result["polygons"], portable, strict=True):
        np.testing.assert_allclose(new, other, atol=1e-9)
        assert (new >= 0).all() and (new <= result["image"].shape[1::-1]).all()
        was_inside = holds(ring, *(points[is_seen, :2] + 0.5).T)
        assert np.array_equal(holds(new, *moved[is_seen].T), was_inside)


@pytest.mark.parametrize("seed", range(40))
def test_cutting_and_drawing_can_trade_places_and_leave_a_tight_box(seed, executor):
    rng = np.random.default_rng(seed)
    rings = [star(rng, (30, 20), 34, 24) for _ in range(4)]
    steps = [augpad.RandomCrop((26, 36)), Pad(3), augpad.RandomCrop((14, 20))]
    cut = Compose(steps)(image=IMAGE, polygons=rings, key=seed)
    drawn_first = Compose(steps)(**Rasterize()(image=IMAGE, polygons=rings), key=seed)
    assert np.array_equal(Rasterize()(**cut)["masks"], drawn_first["masks"])
    fine = Compose([augpad.Resize((14 * 40, 20 * 40)), Rasterize()])(**cut)["masks"]
    for ring, mask in zip(cut["polygons"], fine, strict=True):
        if area(ring) > 2:  # a sharp tip has no pixels for some way
            np.testing.assert_allclose(
                [*ring.min(0), *ring.max(0)], np.divide(hull(mask), 40), atol=1
            )


def test_the_pieces_of_a_shape_that_reaches_round_the_window_have_a_tight_box(executor):
    xs = [12, 12, 50, 50, 12, 12, 15, 15, 45, 45, 15, 15]
    ys = [14, 2, 2, 38, 38, 26, 26, 35, 35, 5, 5, 14]
    (ring,) = crop(10, 10, 30, 30)(image=IMAGE, polygons=[np.column_stack([xs, ys])])["polygons"]
    assert [*ring.min(0), *ring.max(0)] == [2, 0, 5, 20] and mask_of(ring, 20, 20).sum() == 24


@pytest.mark.parametrize("step", [augpad.ElasticTransform(120, 6), augpad.GridDistortion(3, 0.3)])
def test_a_distortion_bends_the_edges(step, executor):
    given = {"image": np.zeros((96, 96, 3), np.uint8), "polygons": [rectangle(15, 15, 80, 80)]}
    masks = Rasterize()(**given)["masks"]
    result = step(**given, masks=masks, key=1)
    drawn = Rasterize()(image=result["image"], polygons=result["polygons"])["masks"]
    assert (result["masks"] != masks).sum() > 100 and (drawn != result["masks"]).sum() < 8


def test_a_plan_moves_polygons_back():
    plan = Compose([augpad.Resize(80), augpad.PadTo(square=True)]).sample(IMAGE)
    moved = plan.apply(image=IMAGE, polygons=[[RING]])["polygons"]
    np.testing.assert_allclose(plan.invert(polygons=moved)["polygons"], [[RING]])


# Rasterize ---------------------------------------------------------------------------------------


@pytest.mark.parametrize("stride", [1, 3])
def test_a_pixel_is_set_if_its_centre_is_inside(stride, executor):
    rng = np.random.default_rng(0)
    rings = [random_ring(rng) + 1e-3 * np.array([np.pi, np.e]) for _ in range(30)]
    result = Rasterize(stride)(image=IMAGE, polygons=rings, label=3)
    assert list(result) == ["image", "masks", "label"] and result["masks"].dtype == np.uint8
    size = -(-40 // stride), 60 // stride
    assert np.array_equal(result["masks"], [mask_of(ring / stride, *size) for ring in rings])


def test_an_instance_is_the_union_of_its_rings(executor):
    rings = [rectangle(0, 0, 4, 4).ravel(), rectangle(2, 0, 6, 4).ravel()]
    masks = Rasterize()(image=IMAGE, polygons=[rings, []])["masks"]
    assert masks.sum((1, 2)).tolist() == [24, 0]
    assert Rasterize()(image=IMAGE, polygons=[])["masks"].shape == (0, 40, 60)


def test_later_steps_take_the_result_for_masks():
    steps = [Rasterize(), Pad(1, fill=9), CenterCrop((42, 30)), SanitizeBoundingBoxes()]
    step = Compose(steps, inputs=("image", "polygons", "bboxes", None))
    rings, boxes = [rectangle(0, 0, 4, 4), rectangle(20, 5, 30, 9)], [[0, 0, 4, 4], [20, 5, 30, 9]]
    _, masks, boxes, labels = step(IMAGE, rings, boxes, [7, 8])
    assert [hull(mask) for mask in masks] == boxes == [[5, 6, 15, 10]] and labels == [8]


def test_small_masks_go_through_value_steps_and_sanitising_but_cannot_move():
    given = {
        "image": IMAGE,
        "polygons": [rectangle(8, 8, 24, 16), []],
        "bboxes": [[8, 8, 24, 16], [0, 0, 0, 0]],
    }
    steps = [Rasterize(4), augpad.RandomInvert(1), SanitizeBoundingBoxes()]
    result = Compose(steps)(**given)
    assert result["masks"].shape == (1, 10, 15) and result["bboxes"] == [[8, 8, 24, 16]]
    with pytest.raises(ValueError, match="Put Rasterize after"):
        Compose([Rasterize(4), FLIP])(**given)


def test_rasterize_refuses_what_it_cannot_do():
    with pytest.raises(TypeError, match="found no polygons"):
        Rasterize()(image=IMAGE, bboxes=[[0, 0, 4, 4]])
    with pytest.raises(ValueError, match="has that entry already"):
        Rasterize()(image=IMAGE, polygons=[], masks=np.zeros((0, 40, 60), bool))
    with pytest.raises(ValueError, match="outside the RandomApply"):
        augpad.RandomApply([Rasterize()])


# Refitting ---------------------------------------------------------------------------------------


@pytest.mark.parametrize("shape", ["masks", "polygons"])
def test_refit_gives_the_box_of_what_shows(shape, executor):
    letter = np.array([[0, 0], [1, 0], [1, 7], [8, 7], [8, 8], [0, 8]])
    other = rectangle(4, 5, 7, 7)
    shapes = [letter, other] if shape == "polygons" else [mask_of(x, 8, 8) for x in (letter, other)]
    given = {"image": np.zeros((8, 8)), "bboxes": [[0, 0, 8, 8], [3, 2, 8, 8]], shape: shapes}
    for refit, boxes in (False, [[0, 0, 8, 4], [3, 2, 8, 4]]), (True, [[0, 0, 1, 4]]):
        step = Compose([Pad((0, 0, 0, -4)), SanitizeBoundingBoxes(refit=refit)])
        for _ in range(2):
            result = step(**given, labels=["L", "o"])
            assert result["bboxes"] == boxes and len(result[shape]) == len(result["labels"]) == len(
                boxes
            )


def test_a_list_of_float32_rings_gives_what_a_tuple_gives(executor):
    rings = [random_ring(np.random.default_rng(n)).astype(np.float32) for n in range(9)]
    step = Compose([augpad.RandomRotation(40), augpad.RandomCrop(12)])
    quick, general = (step(image=IMAGE, polygons=x, key=1)["polygons"] for x in (rings, (*rings,)))
    for one, other in zip(quick, general, strict=True):
        np.testing.assert_array_equal(one, other, strict=True)


def test_refit_refuses_coarse_masks():
    step = Compose([Rasterize(8), SanitizeBoundingBoxes(refit=True)])
    with pytest.raises(TypeError, match="before Rasterize"):
        step(image=IMAGE, bboxes=[[8, 8, 32, 32]], polygons=[rectangle(8, 8, 32, 32)])


def test_refit_to_a_rotated_box_leaves_out_what_was_cut_off():
    step = Compose([augpad.CenterCrop(20), Pad(20), SanitizeBoundingBoxes(refit=True)])
    obb = rectangle(5, 10, 24, 30).reshape(1, 8)
    assert step(image=IMAGE, bboxes=[[5, 10, 24, 30]], obb=obb)["bboxes"] == [[20, 20, 24, 40]]


@pytest.mark.parametrize("shape", [(0,), (0, 2), (0, 5, 2)])
def test_an_empty_array_has_no_instances(shape):
    step = Compose([Pad(1), SanitizeBoundingBoxes(), Rasterize()])
    assert step(image=IMAGE, bboxes=[], polygons=np.zeros(shape))["masks"].shape == (0, 42, 62)


@pytest.mark.parametrize("step", [augpad.GridDistortion(), augpad.RandomRotation(45)])
def test_pieces_that_are_tied_into_one_ring_keep_the_box_of_separate_rings(step, executor):
    pieces = [rectangle(*box) for box in ([24, 48, 33, 56], [46, 42, 51, 48], [23, 4, 31, 9])]
    tied = outline_of(np.any([mask_of(piece, 64, 64) for piece in pieces], axis=0))
    step = Compose([step, augpad.RandomCrop(32), SanitizeBoundingBoxes(refit=True)])
    given = {"image": np.zeros((64, 64, 3), np.uint8), "bboxes": np.array([[0.0, 0, 64, 64]])}
    for key in range(60):
        one, apart = (step(**given, polygons=[x], key=key)["bboxes"] for x in (tied, pieces))
        np.testing.assert_allclose(one, apart, atol=0.1)


def test_refit_keeps_the_format_and_needs_shapes():
    step = SanitizeBoundingBoxes(refit=True, inputs={"bboxes": "yolo"})
    boxes = np.array([[0.5, 0.5, 1, 1, 7]])
    result = step(image=IMAGE, bboxes=boxes, polygons=[rectangle(-9, 10, 30, 20)])
    assert result["bboxes"].tolist() == [[0.25, 0.375, 0.5, 0.25, 7]]
    with pytest.raises(TypeError, match="Pass masks=, polygons= or obb="):
        step(image=IMAGE, bboxes=boxes)
