"""What becomes of inputs that have no declared role: the right result, or an error."""

import numpy as np
import pytest
from oracle import assert_same

from augpad import (
    CenterCrop,
    ColorJitter,
    Compose,
    Cutout,
    ForegroundCrop,
    Grayscale,
    Lambda,
    Normalize,
    Pad,
    PadCrop,
    RandomApply,
    RandomCrop,
    RandomHorizontalFlip,
    RandomRotation,
    Resize,
)

pytestmark = [pytest.mark.usefixtures("executor"), pytest.mark.filterwarnings("error")]
RNG = np.random.default_rng(0)
IMAGE = RNG.integers(256, size=(60, 80, 3), dtype="u1")
GREY = IMAGE[..., 0].copy()
CLASSES = RNG.choice(np.uint8([0, 4, 9]), (60, 80))


def flip(**options):
    return RandomHorizontalFlip(1, **options)


def blend():
    return Compose([Resize(32), Normalize(0, 1)])


@pytest.mark.parametrize("name", ["label", "labels", "seg", "segmentation", "annotation"])
@pytest.mark.parametrize("classes", [CLASSES, CLASSES[..., None], CLASSES.astype("f4")])
def test_a_map_under_a_label_name_is_a_mask(name, classes):
    steps = blend()
    expected = steps(image=IMAGE, mask=classes)["mask"]
    for _ in range(2):
        assert_same(steps({"image": IMAGE, name: classes})[name], expected)
        assert_same(steps({name: classes, "photo": IMAGE})[name], expected)
        assert_same(steps(image=IMAGE, **{name: classes})[name], expected)
        assert_same(steps(image=IMAGE, target={name: classes})["target"][name], expected)
    assert set(np.unique(expected)) == {0, 4, 9}


@pytest.mark.parametrize("dtype", [bool, "i4", "i8"])
def test_a_map_of_a_mask_dtype_is_a_mask(dtype):
    classes, steps = CLASSES.astype(dtype), blend()
    expected = steps(image=IMAGE, mask=classes)["mask"]
    assert_same(steps(IMAGE, classes)[1], expected)
    assert_same(steps(GREY, classes)[1], expected)
    assert_same(steps(np.stack([IMAGE] * 5), np.stack([classes] * 5))[1][4], expected)
    assert_same(steps(np.stack([IMAGE] * 5), [classes] * 5)[1][4], expected)
    listed = Compose([steps], layout="NHWC")([IMAGE[:40], IMAGE], [classes[:40], classes])
    assert_same(listed[1][1], expected)


UNDECIDED = [
    (IMAGE, CLASSES),
    (IMAGE, CLASSES[..., None]),
    (IMAGE, CLASSES.astype("f4")),
    (IMAGE, IMAGE.astype("f4")),
    (GREY, CLASSES),
]


@pytest.mark.parametrize("call", UNDECIDED)
@pytest.mark.parametrize(
    "step",
    [
        Resize(32),
        Normalize(0, 1),
        Pad(2, fill=9),
        Pad(2, mask_fill=9),
        Cutout(4),
        RandomRotation(9, interpolation="bilinear"),
        Lambda(np.copy),
        RandomApply([Lambda(np.copy)], p=1e-9),
    ],
)
def test_an_undecided_input_is_refused_where_it_matters(call, step):
    for _ in range(2):
        with pytest.raises(ValueError, match=r'no role.*"mask".*"image"'):
            Compose([step])(*call)


@pytest.mark.parametrize("call", UNDECIDED)
@pytest.mark.parametrize(
    "step", [flip(), RandomCrop(32), PadCrop(4), Pad(2, 0, "reflect"), Resize(32, "nearest")]
)
def test_an_undecided_input_goes_through_steps_that_treat_all_alike(call, step):
    for _ in range(2):
        assert_same(step(*call, key=1)[1], step(image=call[0], mask=call[1], key=1)["mask"])


def test_a_role_follows_each_calls_channels():
    steps, planes = Resize(32, layout="CHW"), np.zeros((3, 60, 80), "f4")
    for _ in range(3):
        assert steps(planes, planes)[1].shape == (3, 32, 42)
    with pytest.raises(ValueError, match="no role"):
        steps(planes, planes[:1])


def test_a_label_beside_a_grey_image_of_its_dtype_is_undecided():
    with pytest.raises(ValueError, match='"label": "mask"'):
        blend()({"image": GREY, "label": CLASSES})


def test_roles_last_through_steps_that_make_images_grey():
    steps = Compose([Grayscale(), Lambda(np.copy), Resize(32)])
    first, second = steps(IMAGE, IMAGE)
    assert_same(first, second)
    assert set(np.unique(steps({"image": IMAGE, "label": CLASSES})["label"])) == {0, 4, 9}


def test_a_keyword_of_the_images_size_moves_whenever_it_has_that_size():
    transform = flip()
    for _ in range(3):
        assert transform(image=IMAGE, other=IMAGE[:7, :9])["other"].base is IMAGE
    for _ in range(3):
        assert_same(transform(image=IMAGE, other=IMAGE)["other"], IMAGE[:, ::-1])
    assert transform(image=IMAGE, other=IMAGE[:7, :9])["other"].base is IMAGE


def test_depth_moves_as_a_mask_with_a_border_of_zero():
    depth = RNG.uniform(1, 10, (60, 80)).astype("f4")
    assert_same(ColorJitter(0.2)({"image": IMAGE, "depth": depth})["depth"], depth)
    steps = Compose([Resize(30), Pad(2, fill=9, mask_fill=255), Normalize(0.5, 0.5)])
    expected = np.pad(Resize(30)(mask=depth)["mask"], 2)
    assert_same(steps(image=IMAGE, depth=depth)["depth"], expected)
    assert_same(Compose([steps], inputs=("image", "depth"))(IMAGE, depth)[1], expected)
    with pytest.raises(ValueError, match='"depth"'):
        ColorJitter(0.2)(IMAGE, depth)


def test_flow_turns_under_its_name():
    flow = np.full((60, 80, 2), 5, "f4")
    for result in flip()({"image": IMAGE, "flow": flow}), flip()(image=IMAGE, flow=flow):
        assert result["flow"][0, 0].tolist() == [-5, 5]
    with pytest.raises(ValueError, match='"flow_back": "flow"'):
        flip()(image=IMAGE, flow_back=flow)


def test_names_give_roles_inside_keywords():
    result = flip()(image=IMAGE, target=[{"boxes": [[10, 10, 30, 30]], "mask": CLASSES}])
    assert result["target"][0]["boxes"] == [[50, 10, 70, 30]]
    assert_same(result["target"][0]["mask"], CLASSES[:, ::-1])


@pytest.mark.parametrize(
    ("entries", "advice"),
    [
        ({"bbox": [10, 10, 30, 30]}, '"bbox": "bboxes".*"bbox": None'),
        ({"bbox": []}, "no role"),
        ({"bbox_xyxy": [10, 10, 30, 30]}, '"bbox_xyxy": "bboxes"'),
        ({"gtBoxes": np.ones((3, 4))}, '"gtBoxes": "bboxes"'),
        ({"points": np.ones((3, 2))}, '"points": "keypoints".*"points": None'),
        ({"landmarks": [(1.5, 2)]}, '"landmarks": "keypoints"'),
        ({"xywh": [[1, 2, 3, 4]]}, '"xywh": '),
        ({"gt_polygons": [np.ones((3, 2)), np.ones((5, 2))]}, "polygon"),
        ({"objects": [{"segmentation": [[1, 2, 3, 4, 5, 6]]}]}, "'segmentation'"),
        ({"object": {"bndbox": {"xmin": "10", "ymin": "7"}}}, "'bndbox'"),
    ],
)
def test_coordinates_without_a_role_are_refused_if_pixels_move(entries, advice):
    transform, still = flip(), ColorJitter(0.2)
    for _ in range(2):
        with pytest.raises(ValueError, match=advice):
            transform(image=IMAGE, **entries)
        with pytest.raises(ValueError, match=advice):
            transform({"image": IMAGE, **entries})
        assert still({"image": IMAGE, **entries}).keys() == {"image", *entries}
    (name,) = entries
    assert flip(inputs={name: None})(image=IMAGE, **entries)[name] is entries[name]


@pytest.mark.parametrize("table", [[[5, 10, 25, 30]], np.ones((3, 4)), np.ones((0, 4))])
def test_a_table_by_position_is_refused_if_pixels_move(table):
    with pytest.raises(ValueError, match=r'inputs=\("image", "bboxes"\)'):
        flip()(IMAGE, table)
    assert np.array_equal(ColorJitter(0.2)(IMAGE, table)[1], table)


@pytest.mark.parametrize("size", [(120, 160, 3), (30, 40, 3), (17, 15, 20), (121, 161)])
def test_a_keyword_at_another_resolution_is_refused_if_pixels_move(size):
    with pytest.raises(ValueError, match=r'"other": "image".*None'):
        flip()(image=IMAGE, other=np.zeros(size))
    assert ColorJitter(0.2)(image=IMAGE, other=np.zeros(size))["other"].shape == size


def test_what_only_looks_like_a_target_passes_through():
    others = {
        "meta": {"image": "cat.jpg", "mask": np.ones(77), "K": np.eye(3)},
        "pose": np.eye(4)[:3],
        "box_labels": [1, 2, 3, 4],
        "num_points": [3, 4],
        "checkpoint": [[1, 2], [3, 4]],
        "label": np.eye(10),
        "depth": 3,
    }
    transform = flip()
    for _ in range(2):
        result = transform(image=IMAGE, **others)
        assert all(result[name] is value for name, value in others.items())
    assert transform(IMAGE, [0, 1, 1, 0])[1] == [0, 1, 1, 0]
    assert transform(np.stack([IMAGE] * 2), [[0, 1], [1, 0]])[1] == [[0, 1], [1, 0]]


MISFITS = [
    ("bboxes", [[50, 10, 20, 30]], "end before.*xywh"),
    ("bboxes", np.float32([[0.5, 0.5, 0.2, 0.2]]), "yolo"),
    ("boxes", np.float32([[0.1, 0.2, 0.3, 0.4]]), "first pixel"),
    ("bboxes", [[10, 10, 30, 12, 28, 30, 8, 28]], "four corners"),
    ("bboxes", np.array([[10, 10, 30, 10, 30, 30, 10, 30, 7]]), "four corners"),
    ("keypoints", [[1, 1, 2] * 17] * 2, "51 numbers.*coco_keypoints"),
    ("keypoints", np.full((2, 8), 3), "Reshape pairs"),
    ("keypoints", [10, 10, 2, 20, 20, 2], "coco_keypoints"),
    ("keypoints", RNG.random((5, 2)), "first pixel"),
]


@pytest.mark.parametrize(("name", "rows", "advice"), MISFITS)
def test_coordinates_that_do_not_fit_their_role(name, rows, advice):
    transform = flip()
    for _ in range(2):
        with pytest.raises(ValueError, match=advice):
            transform(image=IMAGE, **{name: rows})
    declared = flip(inputs={name: "keypoints" if name == "keypoints" else "bboxes"})
    assert np.shape(declared(image=IMAGE, **{name: rows})[name]) == np.shape(rows)


@pytest.mark.parametrize(
    ("role", "rows", "advice"),
    [
        ("xywh", [[0.1, 0.2, 0.3, 0.4]], "fractions"),
        ("yolo", [[17, 0.3, 0.3, 0.1, 0.1]], "class"),
        ("yolo", [[0, 0.3, 0.3, 0.1, 0.1]], "class"),
    ],
)
def test_boxes_in_another_unit_than_their_roles(role, rows, advice):
    with pytest.raises(ValueError, match=advice):
        flip(inputs={"b": role})(image=IMAGE, b=rows)


def test_all_boxes_of_the_first_batch_are_checked():
    with pytest.raises(ValueError, match="xywh"):
        flip(layout="NHWC")(image=[IMAGE] * 2, bboxes=[[[2, 2, 30, 30]], [[40, 40, 10, 10]]])


def test_predictions_may_hold_any_numbers():
    assert flip().sample(IMAGE).invert(bboxes=[[9, 9, 5, 5]])["bboxes"] == [[75, 9, 71, 5]]


def test_a_depth_map_of_another_size_is_not_left_behind():
    with pytest.raises(ValueError, match="another size"):
        flip()(image=IMAGE, depth=np.zeros((48, 64)))


@pytest.mark.parametrize("setting", [{"inputs": {"bboxes": "xywh"}}, {"layout": "HWC"}])
def test_a_setting_in_a_call_is_refused(setting):
    with pytest.raises(TypeError, match="when you make"):
        flip()(image=IMAGE, **setting)
    assert flip()(image=IMAGE, layout="portrait", inputs=[1, 2])["layout"] == "portrait"
    assert flip(inputs=dict.fromkeys(setting))(image=IMAGE, **setting).keys() > setting.keys()


def test_six_columns_beside_a_volume():
    with pytest.raises(ValueError, match="three dimensions"):
        flip(layout="DHW")(image=np.zeros((9, 60, 80)), bboxes=[[1, 2, 3, 14, 15, 6]])


def test_extra_columns_that_are_no_corners():
    for extra in [1, 0.9, 0, 7], [1, 2, 3, 4], [10, 10, 30, 30], ["cat", 0, 0, 0]:
        result = flip()(image=IMAGE, bboxes=[[10, 10, 30, 30, *extra]])
        assert result["bboxes"] == [[50, 10, 70, 30, *extra]]


def test_the_first_real_rows_are_checked_and_no_later_ones():
    transform, coco = flip(), np.array([[50, 10, 20, 30]])
    for rows in np.zeros((0, 4), int), np.zeros((3, 4), int), np.full((3, 4), -1):
        transform(image=IMAGE, bboxes=rows)
    with pytest.raises(ValueError, match="xywh"):
        transform(image=IMAGE, bboxes=coco)
    transform(image=IMAGE, bboxes=np.array([[5, 5, 20, 30], [-1, -1, -1, -1]]))
    assert transform(image=IMAGE[:50], bboxes=coco)["bboxes"].tolist() == [[60, 10, 30, 30]]


def test_a_list_of_images_beside_as_many_labels_needs_a_layout():
    for call in ([IMAGE] * 8, list(range(8))), ([IMAGE] * 8, np.arange(8)), ([(IMAGE, 0)] * 2,):
        with pytest.raises(ValueError, match=r'"NHWC".*"HWC"'):
            flip()(*call)
        assert (
            len(flip(layout="HWC")(*call))
            == len(CenterCrop(9)(*call))
            == len(flip(layout="NHWC")(*call))
        )
    assert flip()([IMAGE, 3])[1] == 3
    assert len(flip()(image=[IMAGE] * 2, mask=[IMAGE] * 2, label=3)["mask"]) == 2


def test_an_arrays_channels_are_last_or_in_doubt():
    for shape in (13, 64, 80), (128, 28, 28), (64, 13, 80):
        with pytest.raises(ValueError, match="Pass layout"):
            Pad(1)(np.zeros(shape))
    assert Pad(1)(np.zeros((64, 80, 13))).shape == (66, 82, 13)
    assert Pad(1)(np.zeros((16, 16, 200))).shape == (18, 18, 200)


def test_plain_targets_beside_a_batch_of_one():
    transform, image = flip(), IMAGE.transpose(2, 0, 1)[None]
    for boxes in [[10, 10, 30, 30]], np.array([[10, 10, 30, 30]] * 2):
        for _ in range(2):
            result = transform(image=image, bboxes=boxes, mask=CLASSES)
            assert np.array(result["bboxes"]).tolist() == [[50, 10, 70, 30]] * len(boxes)
            assert_same(result["mask"], CLASSES[:, ::-1])
        with pytest.raises(ValueError, match="batch of 2"):
            transform(image=image.repeat(2, 0), bboxes=boxes, mask=CLASSES)


def test_one_mask_serves_a_clip():
    result = flip(layout="TCHW")(image=np.zeros((5, 3, 60, 80)), mask=CLASSES)
    assert_same(result["mask"], CLASSES[:, ::-1])


@pytest.mark.parametrize("make", [np.stack, list])
@pytest.mark.parametrize("count", [1, 3])
def test_no_instance_owns_the_border(make, count):
    instances = make([CLASSES] * count)
    result = Pad(4, mask_fill=255)(image=IMAGE, mask=CLASSES, masks=instances)
    assert_same(result["mask"], np.pad(CLASSES, 4, constant_values=255))
    assert all(np.array_equal(each, np.pad(CLASSES, 4)) for each in result["masks"])
    for images in [IMAGE] * 2, np.stack([IMAGE] * 2):
        pad = Pad(4, mask_fill=255, layout="NHWC")
        assert pad(image=images, masks=[instances] * 2)["masks"][1][0][0, 0] == 0
        assert pad(image=images, masks=[CLASSES] * 2)["masks"][1][0, 0] == 255


def test_the_fill_for_others_reaches_masks():
    assert Pad(1, {np.ndarray: 9, "others": 255})(image=IMAGE, mask=CLASSES)["mask"][0, 0] == 255


def test_an_id_survives_a_resize():
    resize = Resize(30)
    for _ in range(2):
        boxes = resize(image=IMAGE, bboxes=np.array([[10, 10, 30, 30, 900100259690]]))["bboxes"]
        assert_same(boxes, np.float64([[5, 5, 15, 15, 900100259690]]))
        with pytest.raises(ValueError, match=r"2\*\*53"):
            resize(image=IMAGE, bboxes=np.array([[10, 10, 30, 30, 2**53 + 1]]))
    assert resize(image=IMAGE, bboxes=np.array([[10, 10, 30, 30]]))["bboxes"].dtype == np.float32


@pytest.mark.parametrize("dtype", [bool, "i8"])
def test_a_lone_map_of_classes_is_not_blended(dtype):
    classes, plan = CLASSES.astype(dtype), Resize((60, 80)).sample(IMAGE[:30, :40])
    for blending in Resize(32), plan.invert:
        with pytest.raises(ValueError, match="mask="):
            blending(classes)
        assert set(np.unique(blending(mask=classes)["mask"])) == set(np.unique(classes))
    assert_same(Resize(32, "nearest")(classes), Resize(32)(mask=classes)["mask"])


def test_invert_does_not_guess_at_axes():
    plan, output = flip().sample(IMAGE[:8, :8]), RNG.random((8, 8, 8))
    with pytest.raises(ValueError, match='"HWC" or "CHW"'):
        plan.invert(output)
    assert_same(plan.invert(output, layout="CHW"), output[..., ::-1])


def test_a_foreground_crop_looks_in_every_mask_of_a_list():
    masks = [np.zeros((60, 80), "u1") for _ in range(3)]
    masks[2][50, 70] = 1
    crop = ForegroundCrop(8)
    assert all(crop(image=IMAGE, masks=masks, key=n)["masks"][2].any() for n in range(50))
    batch = crop(image=np.stack([IMAGE] * 3), masks=[masks, [], masks[::-1]])["masks"]
    assert batch[0][2].any() and batch[2][0].any()
    assert crop(image=IMAGE, masks=[])["image"].shape == (8, 8, 3)


@pytest.mark.parametrize("between", [[], [Lambda(np.copy)]])
def test_a_foreground_crop_ignores_a_border(between):
    mask = np.zeros((60, 80), "u1")
    mask[50, 70] = 1
    steps = Compose([Pad(20, mask_fill=255), *between, ForegroundCrop(8)])
    assert all((steps(image=IMAGE, mask=mask, key=n)["mask"] == 1).any() for n in range(50))


def test_a_second_size_is_not_taken_for_a_padding():
    with pytest.raises(ValueError, match=r"RandomCrop\(\(256, 256\)\).*padding=256"):
        RandomCrop(256, 256)
    paddings = RandomCrop(32, 4), RandomCrop(224, 28), RandomCrop(8, 8), RandomCrop(32, padding=32)
    assert [crop.padding for crop in paddings] == [4, 28, 8, 32]
