"""`SegmentationFolder`."""

import pickle

import numpy as np
import pytest
from annotation_files import write_photo
from PIL import Image

import augpad
from augpad import Loader, SegmentationFolder

CLASSES = np.random.default_rng(0).choice([0, 3, 255], (60, 80)).astype(np.uint8)


def write_pair(root, mask, name="a", ending="png", **options):
    write_photo(root / "images" / f"{name}.jpg", **options)
    (path := root / "masks" / f"{name}.{ending}").parent.mkdir(parents=True, exist_ok=True)
    mask.save(path)
    return root / "images", root / "masks"


def with_palette(classes):
    picture = Image.fromarray(classes).convert("P")
    picture.putpalette(np.random.default_rng(0).integers(256, size=768).tolist())
    return picture


@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        (Image.fromarray(CLASSES), CLASSES),
        (with_palette(CLASSES), CLASSES),
        (Image.fromarray(CLASSES).convert("RGB"), CLASSES),
        (Image.fromarray(CLASSES).convert("LA"), CLASSES),
        (Image.fromarray(CLASSES * np.uint16(100)), CLASSES * np.uint16(100)),
        (Image.fromarray(CLASSES > 0), CLASSES > 0),
    ],
)
def test_a_mask_keeps_its_values(mask, expected, tmp_path):
    data = SegmentationFolder(*write_pair(tmp_path, mask))
    np.testing.assert_array_equal(np.asarray(data[0]["mask"]), expected, strict=True)
    (batch,) = Loader(data, batch_size=1, transform=augpad.Resize((120, 160)), shuffle=False)
    np.testing.assert_array_equal(batch["mask"][0, ::2, ::2], expected, strict=True)


def test_files_are_paired_by_stem_in_any_case_and_folder(tmp_path):
    for number, name in enumerate(["b.1", "b", "deep/b"]):
        folders = write_pair(tmp_path, Image.new("L", (80, 60), number), name, "PNG")
    (tmp_path / "masks/b.PNG").rename(tmp_path / "masks/B.png")
    assert [item["mask"][0, 0] for item in SegmentationFolder(*folders)] == [0, 1, 2]
    chosen = SegmentationFolder(*folders, stems=["\ufeffdeep\\b\r\n", "", "b"])
    assert [item["mask"][0, 0] for item in pickle.loads(pickle.dumps(chosen))] == [2, 1]


@pytest.mark.parametrize(
    ("extra", "complaint"),
    [
        ("images/b.jpg", r"b\.jpg has no file of the same name in .*masks"),
        ("masks/b.png", r"b\.png has no file of the same name in .*images"),
        ("images/a.png", "have one name"),
    ],
)
def test_a_missing_or_a_second_partner_is_an_error(extra, complaint, tmp_path):
    folders = write_pair(tmp_path, Image.fromarray(CLASSES))
    write_photo(tmp_path / extra)
    with pytest.raises((FileNotFoundError, ValueError), match=complaint):
        SegmentationFolder(*folders)


@pytest.mark.parametrize(
    ("mask", "ending", "complaint"),
    [
        (with_palette(CLASSES).convert("RGB"), "png", "has colours"),
        (Image.fromarray(CLASSES), "jpg", "is a JPEG"),
        (Image.fromarray(CLASSES[::2, ::2]), "png", "40 wide and 30 high"),
    ],
)
def test_a_mask_that_would_mislead_is_refused(mask, ending, complaint, tmp_path):
    with pytest.raises(ValueError, match=rf"a\.{ending} .*{complaint}"):
        SegmentationFolder(*write_pair(tmp_path, mask, ending=ending))[0]


def test_a_mask_belongs_to_the_upright_photo_unless_exif_is_off(tmp_path):
    folders = write_pair(tmp_path, Image.fromarray(CLASSES), orientation=8)
    with pytest.raises(ValueError, match="pass exif=False"):
        SegmentationFolder(*folders)[0]
    assert SegmentationFolder(*folders, exif=False)[0]["image"].shape == (60, 80, 3)
    write_pair(tmp_path, Image.fromarray(CLASSES.T), orientation=8)
    assert SegmentationFolder(*folders)[0]["image"].shape == (80, 60, 3)


def test_the_real_masks(real_data):
    voc = real_data / "annotated" / "voc"
    data = SegmentationFolder(voc / "JPEGImages", voc / "SegmentationClass")
    for item, path in zip(data, sorted((voc / "SegmentationClass").iterdir()), strict=True):
        assert np.array_equal(item["mask"], Image.open(path))
