"""`YoloFolder`."""

import pickle

import numpy as np
import pytest
from annotation_files import coco_as_yolo, plain, write_photo, write_yolo
from shapes import rectangle

import augpad
from augpad import YoloFolder

BOXES = "1 0.5 0.5 0.25 0.5\n0 0.1 0.2 0.2 0.4\n"
CORNERS = [[30, 15, 50, 45], [0, 0, 16, 24]]
TRIANGLE = "1 0.125 0.5 0.5 0.5 0.5 1"


def targets(data, index=0):
    return plain({name: value for name, value in data[index].items() if name != "image"})


def test_boxes_become_corners_in_pixels(tmp_path):
    data = YoloFolder(write_yolo(tmp_path, [BOXES, "", None]))
    assert (len(data), data.classes) == (3, ["cat", "dog"])
    assert targets(data) == {"bboxes": CORNERS, "labels": [1, 0]}
    assert data[1]["bboxes"].shape == data[2]["bboxes"].shape == (0, 4)
    assert plain(pickle.loads(pickle.dumps(data))) == plain(data)
    data = YoloFolder(tmp_path / "data.yaml", background=True)
    assert data[0]["labels"].tolist() == [2, 1] and data.classes[2] == "dog"


@pytest.mark.parametrize(
    "text",
    [
        BOXES.encode("utf-8-sig"),
        BOXES.replace("\n", "\r\n"),
        BOXES.replace("\n", "\r"),
        BOXES.replace(" ", "\t"),
        "\n \n" + BOXES.replace("\n", "  \n\n").replace(" ", "  "),
        BOXES.replace("1 0.5", "1.0 5E-1").strip(),
    ],
)
def test_a_label_file_as_users_have_it_gives_the_same(text, tmp_path):
    assert targets(YoloFolder(write_yolo(tmp_path, [text]))) == {
        "bboxes": CORNERS,
        "labels": [1, 0],
    }


def test_polygons_and_boxes_among_them(tmp_path):
    data = YoloFolder(write_yolo(tmp_path, [f"{TRIANGLE}\n{BOXES}", None]))
    assert targets(data) == {
        "bboxes": [[10, 30, 40, 60], *CORNERS],
        "labels": [1, 1, 0],
        "polygons": [[[10, 30], [40, 30], [40, 60]], *[rectangle(*x).tolist() for x in CORNERS]],
    }
    assert data[1]["polygons"] == []


def test_four_corners_are_a_rotated_box_and_a_polygon(tmp_path):
    data = YoloFolder(write_yolo(tmp_path, ["0 0.5 -0.1 0.75 0.5 0.5 1 0.25 0.5", None]))
    corners = [[40, -6], [60, 30], [40, 60], [20, 30]]
    assert targets(data) == {
        "bboxes": [[20, 0, 60, 60]],
        "labels": [0],
        "polygons": [[[43.333, 0], *corners[1:], [36.667, 0]]],
        "obb": [np.ravel(corners).tolist()],
    }
    assert data[1]["obb"].shape == (0, 8)


@pytest.mark.parametrize(
    ("width", "points"), [(3, "0.25 0.5 2 0.9 0.9 0 0.75 0.5 2"), (2, "0.25 0.5 0 0 0.75 0.5")]
)
def test_poses_keep_their_visibility(width, points, tmp_path):
    settings = f"train: images/train\nnc: 2\nkpt_shape: [3, {width}]\nflip_idx: [2, 1, 0]"
    data = YoloFolder(write_yolo(tmp_path, [f"1 0.5 0.5 0.25 0.5 {points}", ""], settings))
    assert targets(data)["keypoints"] == [[[20, 30, 2], [0, 0, 0], [60, 30, 2]]]
    assert data.swap_keypoints == [(0, 2)] and data[1]["keypoints"].shape == (0, 3, 3)
    cropped = augpad.Pad((0, 0, -30, 0))(data[0])["keypoints"]
    assert cropped.tolist() == [[[20, 30, 2], [0, 0, 0], [0, 0, 0]]]


def test_the_real_objects_are_the_same_in_both_formats(real_data, tmp_path):
    coco = real_data / "annotated" / "coco"
    expected = augpad.CocoFolder(coco, coco / "person_keypoints.json")
    for ours, theirs in zip(YoloFolder(coco_as_yolo(coco, tmp_path)), expected, strict=True):
        for ring, rings in zip(ours["polygons"], theirs["polygons"], strict=True):
            np.testing.assert_allclose(ring.ravel(), rings[0], atol=1e-3)


@pytest.mark.parametrize(
    "settings",
    [
        "train: images/train\nnames:\n  1: dog\n  0: cat",
        "\ufeffTrain: images\\train\r\nNames: ['cat', 'dog']\r\nnc: 2\r\ntest:\r\n",
        "path: ../set\ntrain: [./images/train/]\nnames: [cat, dog]",
        "path: images\ntrain: train\nnames: [cat, dog]",
        "path: /where/it/was\ntrain: IMAGES/Train\nnames: [cat, dog]",
        "train: ../images/train\nnames: [cat, dog]",
        "train: lists/train.txt\nnames: classes.txt",
        "train: images/train",
        None,
    ],
)
def test_the_ways_to_give_a_split_and_the_names(settings, tmp_path, monkeypatch):
    root = write_yolo(tmp_path / "set", [BOXES, None], settings)
    (root / "lists").mkdir()
    (root / "lists/train.txt").write_bytes(
        b"\xef\xbb\xbf./images/train/0.jpg\r\n\r\n..\\images\\train\\1.JPG"
    )
    (root / "classes.txt").write_text("cat\ndog\n\n")
    monkeypatch.chdir(tmp_path)
    data = YoloFolder("set")
    monkeypatch.chdir(root)
    assert (len(data), data.classes, targets(data)["bboxes"]) == (2, ["cat", "dog"], CORNERS)


def test_other_layouts_and_letter_case(tmp_path):
    for photo, label in [
        ("one/valid/Images/a.b.JPG", "one/valid/LABELS/A.B.TXT"),
        ("images/two/valid/a.png", "images/two/valid/a.txt"),  # beside the photos
    ]:
        write_photo(tmp_path / photo)
        (tmp_path / label).parent.mkdir(exist_ok=True)
        (tmp_path / label).write_text(BOXES)
        data = YoloFolder(tmp_path / photo.partition("/valid")[0], "valid")
        assert targets(data)["bboxes"] == CORNERS and data.classes == ["0", "1"]


def test_an_empty_list_of_classes_names_none(tmp_path):
    (write_yolo(tmp_path, ["1 0.5 0.5 0.5 0.5"], None) / "classes.txt").touch()
    assert YoloFolder(tmp_path).classes == ["0", "1"]


def test_names_stay_text(tmp_path):
    data = YoloFolder(write_yolo(tmp_path, [BOXES], "train: images/train\nnames: [no, 007, é]"))
    assert data.classes == ["no", "007", "é"]


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("0 0.5 0.5 0.1", "has 4 numbers"),
        ("0 0.5 0.5 0.1 0.1 0.97", "has 6 numbers"),
        ("0 40 30 10 10", "no fractions"),
        ("0 0.5 nan 0.1 0.1", "no fractions"),
        ("0 0.5 0.5 0.1 0.1 0.2 0.2 2 0.3 0.3 2", "kpt_shape"),
        ("0 0.5 0.5 -0.1 0.1", "negative"),
        ("2 0.5 0.5 0.1 0.1", "the class 2"),
        ("0.5 0.5 0.1 0.1 1", "the class 0.5"),
        ("cat 0.5 0.5 0.1 0.1", "must be numbers"),
        ("0 0,5 0,5 0,1 0,1", "must be numbers"),
    ],
)
def test_an_error_names_the_file_and_the_line(row, complaint, tmp_path):
    with pytest.raises(ValueError, match=rf"Line 4 of .*1\.txt .*{complaint}"):
        YoloFolder(write_yolo(tmp_path, [BOXES, f"{BOXES}\n{row}", BOXES]))


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("val: images/train", r"data.yaml gives no folder or list for the split 'train'.*'val'"),
        ("train: nowhere", "data.yaml .*nowhere"),
        ("train: [a", "data.yaml is not YAML"),
        ("- train", "data.yaml must have entries"),
        ("train: images/train\nnames: [a, b]\nnc: 3", "data.yaml: nc is 3"),
        ("train: images/train\nkpt_shape: [17]", "data.yaml: kpt_shape"),
        ("train: images/train\nkpt_shape: [2, 3]\nflip_idx: [1, 1]", "data.yaml: flip_idx"),
        ("train: list.txt", "line 2 of .*list.txt"),
        ("train: labels", "no photos"),
    ],
)
def test_a_wrong_configuration_is_named(settings, complaint, tmp_path):
    (write_yolo(tmp_path, [BOXES], settings) / "list.txt").write_text(
        "images/train/0.jpg\ngone.jpg"
    )
    with pytest.raises((ValueError, FileNotFoundError), match=complaint):
        YoloFolder(tmp_path)


def test_no_label_is_left_out_in_silence(tmp_path):
    (write_yolo(tmp_path, [BOXES, BOXES]) / "images/train/1.jpg").unlink()
    with pytest.warns(augpad.AugpadWarning, match=r"1 of the label files have no photo.*1\.txt"):
        YoloFolder(tmp_path)
    (tmp_path / "labels").rename(tmp_path / "annotations")
    with pytest.raises(FileNotFoundError, match="Found no labels"):
        YoloFolder(tmp_path)


@pytest.mark.parametrize(
    ("split", "moved_to"),
    [
        ("images/train", "images/train/0.txt"),  # beside an empty folder of labels
        ("list.txt", "labels/train/0.jpg.txt"),
        ("[images/train, other/images]", "labels/train/0.txt"),
    ],
)
def test_a_source_whose_labels_are_not_found_is_an_error(split, moved_to, tmp_path):
    write_photo(write_yolo(tmp_path, [BOXES], f"train: {split}") / "other/images/1.jpg")
    (tmp_path / "list.txt").write_text("data/images/train/0.jpg")  # as CVAT writes it
    (tmp_path / "labels/train/0.txt").rename(tmp_path / moved_to)
    with pytest.raises(FileNotFoundError, match="Found no labels"):
        YoloFolder(tmp_path)


def test_a_file_in_another_encoding_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"0\.txt is not UTF-8"):
        YoloFolder(write_yolo(tmp_path, [BOXES.encode("utf-16")]))


def test_fractions_are_of_the_upright_photo_unless_exif_is_off(tmp_path):
    write_photo(write_yolo(tmp_path, ["0 0.75 0.25 0.5 0.5"]) / "images/train/0.jpg", orientation=6)
    for exif, box, level in (True, [30, 0, 60, 40], 255), (False, [40, 0, 80, 30], 0):
        item = YoloFolder(tmp_path, exif=exif)[0]
        assert item["bboxes"].tolist() == [box]
        assert abs(item["image"][box[1] : box[3], box[0] : box[2]].mean() - level) < 5
