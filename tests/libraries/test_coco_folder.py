"""`CocoFolder`, beside pycocotools."""

import json
import pickle
import sys

import numpy as np
import pytest
import torch
from annotation_files import TRIANGLE, coco_document, plain, write_coco, write_photo
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from shapes import hull, star

import augpad
from augpad import CocoFolder, Compose, Loader, Rasterize


def opened(root, document=None, **options):
    return CocoFolder(*write_coco(root, document), **options)


def test_items_have_corners_in_pixels_and_labels_in_the_order_of_the_ids(tmp_path):
    data = opened(tmp_path)
    assert (data.classes, data.category_ids) == (["träin", "cat", "brush"], [7, 11, 90])
    first, empty, _ = data
    assert first["image"].shape == (60, 80, 3) and not isinstance(first["image"], np.ndarray)
    assert plain({name: first[name] for name in list(first)[1:]}) == {
        "bboxes": [[10, 10, 40, 30], [50, 40, 70, 50]],
        "labels": [2, 1],
        "polygons": [[TRIANGLE], [[50, 40, 70, 40, 70, 50, 50, 50]]],
        "iscrowd": [0, 1],
        "image_id": 30,
    }
    assert (empty["bboxes"].shape, empty["labels"].dtype, empty["polygons"]) == ((0, 4), "i8", [])
    assert data[-1]["image_id"] == 4 and data.swap_keypoints == []
    data = opened(tmp_path, background=True)
    assert data[0]["labels"].tolist() == [3, 2] and data.category_ids[3] == 90
    assert data.classes[:2] == ["background", "träin"]


def test_changing_an_item_leaves_the_data_set(tmp_path):
    data = opened(tmp_path)
    before, item = plain(data), data[0]
    for array in item["bboxes"], item["labels"], item["iscrowd"], item["polygons"][0][0]:
        array += 1
    assert plain(data) == before


def each(name, key, change):
    return lambda document: [x.update({key: change(x.get(key))}) for x in document[name]]


def first(name, **entries):
    return lambda document: document[name][0].update(entries)


SAME = {
    "image ids as text": each("annotations", "image_id", str),
    "category ids as text": each("annotations", "category_id", str),
    "the categories' own ids as text": each("categories", "id", str),
    "ids as floats": each("annotations", "image_id", float),
    "the photos' own ids as floats": each("images", "id", float),
    "one id for all annotations": each("annotations", "id", lambda _: 1),
    "flags": each("annotations", "iscrowd", bool),
    "backslashes": each("images", "file_name", lambda name: name.replace("/", "\\")),
    "other letter case": each("images", "file_name", str.upper),
    "sizes as text": each("images", "width", str),
    "no sizes": each("images", "height", lambda _: None),
    "no segmentation": lambda document: document["annotations"][2].pop("segmentation"),
    "null": lambda document: document["annotations"][2].update(segmentation=None),
    "an empty ring": lambda document: document["annotations"][2].update(segmentation=[[]]),
    "a bare ring": first("annotations", segmentation=TRIANGLE),
    "pairs": first("annotations", segmentation=np.reshape(TRIANGLE, (3, 2)).tolist()),
    "a list of pairs": first("annotations", segmentation=np.reshape(TRIANGLE, (1, 3, 2)).tolist()),
    "no bbox": first("annotations", bbox=[]),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_users_have_it_gives_the_same(name, tmp_path):
    clean, document = plain(opened(tmp_path)), coco_document()
    SAME[name](document)
    assert plain(opened(tmp_path, document)) == clean


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_encodings_and_line_ends(encoding, end, tmp_path):
    clean = opened(tmp_path)
    text = json.dumps(coco_document(), indent=1, ensure_ascii=False).replace("\n", end)
    (tmp_path / "OTHER.JSON").write_bytes(text.encode(encoding))
    other = CocoFolder(tmp_path, tmp_path / "OTHER.JSON")
    assert (plain(other), other.classes) == (plain(clean), clean.classes)


def test_ids_may_be_any_text(tmp_path):
    document = coco_document()
    each("images", "id", "photo {}".format)(document)
    each("annotations", "image_id", "photo {}".format)(document)
    (batch,) = Loader(opened(tmp_path, document), batch_size=3, shuffle=False)
    assert batch["image_id"] == ["photo 30", "photo 9", "photo 4"]
    assert list(map(len, batch["bboxes"])) == [2, 0, 1]


def test_boxes_of_no_size_stay_and_those_past_the_edge_are_clipped(tmp_path):
    document = coco_document()
    document["annotations"][0]["bbox"] = [5, 5, 0, 0]
    document["annotations"][2]["bbox"] = [-3, 50, 99, 20]
    assert opened(tmp_path, document)[0]["bboxes"].tolist() == [[5, 5, 5, 5], [0, 50, 80, 60]]


def test_refit_keeps_an_object_without_an_outline_and_ignores_what_is_past_the_edge(tmp_path):
    document = coco_document()
    document["annotations"][0]["segmentation"] = [[-9, -9, 30, -9, 30, 20, -9, 20]]
    step = Compose([augpad.Pad(10), augpad.SanitizeBoundingBoxes(refit=True)])
    boxes = step(opened(tmp_path, document)[0])["bboxes"]
    assert boxes.tolist() == [[10, 10, 40, 30], [60, 50, 80, 60]]


@pytest.mark.parametrize("names", ["LEye REye", "leftEye rightEye", "EYE_L EYE_R"])
def test_left_and_right_joints_are_paired_and_a_flip_needs_them(names, tmp_path):
    document = coco_document()
    document["categories"][0]["keypoints"] = ["lip", *names.split()]
    document["annotations"][0]["keypoints"] = [20, 25, 2, 15, 15, 2, 30, 15, 1]
    data = opened(tmp_path, document)
    assert data.swap_keypoints == [(1, 2)]
    flip, item = augpad.RandomHorizontalFlip(1), data[0]
    as_it_is = augpad.RandomHorizontalFlip(1, swap_keypoints=[])(item)["keypoints"]
    swapped = augpad.RandomHorizontalFlip(1, swap_keypoints=data.swap_keypoints)(item)["keypoints"]
    assert np.array_equal(swapped, as_it_is[:, [0, 2, 1]])
    for call in (
        lambda: flip(item),
        lambda: list(Loader(data, batch_size=2, transform=flip, shuffle=True)),
    ):
        with pytest.raises(ValueError, match=r"swap_keypoints=data\.swap_keypoints"):
            call()
    document["categories"][1]["keypoints"] = [*names.split(), "lip"]
    with pytest.raises(ValueError, match="different places"):
        _ = opened(tmp_path, document).swap_keypoints


def test_a_file_of_boxes_alone_or_of_no_annotations_gives_no_other_keys(tmp_path):
    document = coco_document()
    for annotation in document["annotations"]:
        del annotation["segmentation"], annotation["iscrowd"]
    for own in document, {name: document[name] for name in ("images", "categories")}:
        assert list(opened(tmp_path, own)[0]) == ["image", "bboxes", "labels", "image_id"]


def runs(counts, size=(60, 80)):
    return first("annotations", segmentation={"size": size, "counts": counts})


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (first("annotations", image_id=31), "annotation 501 .* image_id 31"),
        (first("annotations", category_id=[1]), r"annotation 501 .* category_id \[1\]"),
        (first("annotations", bbox=[1, 2, 3]), "annotation 501 .* bbox"),
        (first("annotations", bbox=[1, 2, -3, 4]), "annotation 501 .* negative"),
        (first("annotations", bbox=[1, 2, float("nan"), 4]), "annotation 501 .* not finite"),
        (first("annotations", bbox=None, segmentation=None), "annotation 501 .* bbox"),
        (first("annotations", segmentation=[TRIANGLE[1:]]), "annotation 501 .* segmentation"),
        (first("annotations", segmentation="mask.png"), "annotation 501 .* segmentation"),
        (first("annotations", segmentation=[[1e99] * 6]), "annotation 501 .* not finite"),
        (first("annotations", keypoints=[1, 2]), "annotation 501 .* keypoints"),
        (first("annotations", segmentation=[[[1, 2, 3]] * 4]), "annotation 501 .* segmentation"),
        (
            lambda document: [
                first("annotations", keypoints=[2, 2, 40, 30, 5, 5])(document),
                first("categories", keypoints=["head", "tail", "paw"])(document),
            ],
            "annotation 501 .* number of keypoints",
        ),
        (each("annotations", "bbox", lambda box: [x / 80 for x in box]), "fractions"),
        (first("annotations", iscrowd="yes"), "annotation 501 .* iscrowd"),
        (runs([5, 5]), "annotation 501 .* add up"),
        (runs("5P"), "annotation 501 .* segmentation"),
        (runs("55"), "image 30 .* add up"),
        (runs([4800], (80, 60)), "image 30 .* 60 wide"),
        (
            lambda document: document["annotations"][0].pop("category_id"),
            "needs .* category_id.*501",
        ),
        (first("images", id=9), "more than one image with the id 9"),
        (first("images", file_name=None), "needs its id and file_name"),
        (first("images", width=81), "image 30 .* 81 wide .*a.jpg is 80 wide"),
        (first("images", file_name="gone.jpg"), "gone.jpg is missing.* image 30"),
        (first("categories", id=7), "more than one category"),
        (lambda document: document.pop("images"), "no list 'images'"),
    ],
)
def test_an_error_names_the_file_and_the_id(change, complaint, tmp_path):
    change(document := coco_document())
    with pytest.raises((ValueError, FileNotFoundError), match=complaint) as caught:
        opened(tmp_path, document)[0]
    assert "coco.json" in str(caught.value)


def test_a_file_that_is_cut_short_names_its_line(tmp_path):
    root, file = write_coco(tmp_path)
    file.write_text(file.read_text()[:99])
    with pytest.raises(ValueError, match=r"coco.json is not JSON: .* line \d+"):
        CocoFolder(root, file)


@pytest.mark.parametrize(
    ("exif", "size", "corner"), [(True, (60, 80), (0, -1)), (False, (80, 60), (0, 0))]
)
def test_coordinates_are_those_of_the_upright_photo_unless_exif_is_off(
    exif, size, corner, tmp_path
):
    write_photo(tmp_path / "a.jpg", orientation=6)
    first("images", width=size[0], height=size[1])(document := coco_document())
    item = opened(tmp_path, document, exif=exif)[0]
    assert item["image"].shape[1::-1] == size and item["image"][corner].min() > 250
    assert item["bboxes"][0].tolist() == [10, 10, 40, 30]
    with pytest.raises(ValueError, match=f"pass exif={exif}"):
        opened(tmp_path, document, exif=not exif)[0]


# Beside pycocotools ------------------------------------------------------------------------------


@pytest.mark.parametrize("density", [0.02, 0.5, 0.98, 1])
@pytest.mark.parametrize("is_packed", [False, True])
def test_a_run_length_mask_comes_back_exactly(density, is_packed, tmp_path, executor):
    mask = np.asfortranarray(np.random.default_rng(0).random((60, 80)) < density).astype("u1")
    ends = np.flatnonzero(np.diff(mask.ravel("F"), prepend=0, append=2))
    counts = (
        coco_masks.encode(mask)["counts"].decode()
        if is_packed
        else np.diff(ends, prepend=0).tolist()
    )
    runs(counts)(document := coco_document())
    item = opened(tmp_path, document)[0]
    assert np.array_equal(Rasterize()(item)["masks"][0], mask)
    steps = [augpad.CenterCrop((40, 50)), augpad.RandomHorizontalFlip(1), Rasterize()]
    assert np.array_equal(Compose(steps)(item)["masks"][0], mask[10:50, 15:65][:, ::-1])


def test_rasterising_differs_from_pycocotools_only_along_the_outline():
    rng, differing, outline = np.random.default_rng(0), 0, 0
    for _ in range(50):
        rings = [
            star(rng, rng.uniform(0, 100, 2), rng.uniform(5, 50)).ravel().tolist() for _ in "ab"
        ]
        (ours,) = Rasterize()(image=np.zeros((90, 100)), polygons=[rings])["masks"]
        theirs = coco_masks.decode(coco_masks.merge(coco_masks.frPyObjects(rings, 90, 100)))
        differing += (ours != theirs).sum()
        outline += (np.diff(theirs, axis=0) != 0).sum() + (np.diff(theirs, axis=1) != 0).sum()
    assert differing < outline / 12


@pytest.fixture
def real(real_data):
    folder = real_data / "annotated" / "coco"
    return folder, folder / "person_keypoints.json"


def test_the_real_file(real):
    data, coco = CocoFolder(*real), COCO(real[1])
    assert data.swap_keypoints == [(n, n + 1) for n in range(1, 17, 2)]
    for item in map(Rasterize(), data):
        objects = coco.imgToAnns[item["image_id"]]
        assert item["keypoints"].reshape(-1, 51).tolist() == [x["keypoints"] for x in objects]
        for box, mask, theirs in zip(item["bboxes"], item["masks"], objects, strict=True):
            np.testing.assert_allclose([*box[:2], *box[2:] - box[:2]], theirs["bbox"], atol=1e-3)
            np.testing.assert_allclose(hull(mask), box, atol=1.5)
            assert (mask != coco.annToMask(theirs)).sum() < 0.02 * mask.sum()


def packed(data, folder):
    augpad.pack(data, folder / "pack")
    return augpad.Shards(folder / "pack")


@pytest.mark.parametrize(
    "route", [lambda data, _: data, packed, lambda data, _: pickle.loads(pickle.dumps([*data]))]
)
@pytest.mark.parametrize(
    "first_steps", [[], [augpad.Lambda(np.copy)], [augpad.Mosaic(900)], [augpad.MixUp()]]
)
def test_points_that_leave_the_image_lose_their_visibility_without_inputs(
    real, route, first_steps, tmp_path
):
    data = route(torch.utils.data.ConcatDataset([CocoFolder(*real)] * 2), tmp_path)
    steps = Compose([augpad.Resize(400), *first_steps, augpad.CenterCrop(200), augpad.Pad(200)])
    (batch,) = Loader(data, batch_size=4, transform=steps, shuffle=False, seed=1)
    points = np.concatenate(batch["keypoints"]).reshape(-1, 3)
    is_seen = points[:, 2] > 0
    assert is_seen.any() and not points[~is_seen].any()
    assert (abs(points[is_seen, :2] - 299.5) <= 100).all()


# Pickles and workers -----------------------------------------------------------------------------


def test_a_pickle_holds_the_arguments_and_opens_without_the_files(tmp_path):
    data = opened(tmp_path, background=True)
    stored = pickle.dumps(data)
    assert plain(pickle.loads(stored)) == plain(data) and len(stored) < 500
    (tmp_path / "coco.json").unlink()
    with pytest.raises(FileNotFoundError):
        len(pickle.loads(stored))


@pytest.mark.skipif(sys.platform != "linux", reason="it needs each way to start a process")
def test_workers_share_the_annotations(tmp_path, python):
    write_coco(tmp_path)
    code = """
        import multiprocessing, os, augpad

        def wait_and_read(data, go):
            go.wait()
            raise SystemExit(int(data[0]["labels"][0]))

        if __name__ == "__main__":
            data = augpad.CocoFolder(".", "coco.json")
            context = multiprocessing.get_context("spawn")
            os.remove("coco.json")
            worker = context.Process(target=wait_and_read, args=(data, go := context.Event()))
            worker.start()
            data._annotations.tables["labels"][0] = 42
            go.set()
            worker.join()
            print("exit", worker.exitcode)
    """
    assert "exit 42" in python(code=code)
