import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pytest
import torch
import torchvision
from jpeg_files import by_pillow, encoded, exif_with, picture
from oracle import assert_same
from pack_items import assert_same_item, pattern, varied_items
from PIL import Image, ImageFile
from torchvision import tv_tensors
from versions import needs_keypoints

import augpad
from augpad import ImageFolder, Loader, Shards, open_image, pack
from augpad.data import _pack_writer

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def root(tmp_path):
    """Ten files in two classes: JPEGs of several kinds, and a PNG."""
    rng, root = np.random.default_rng(0), tmp_path / "photos"
    kinds = [{}, {"sampling": "grey"}, {"progressive": True}, {"exif": exif_with(6)}]
    for n in range(9):
        (folder := root / "ab"[n % 2]).mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(256, size=(70 + n, 90, 3), dtype="u1")
        (folder / f"{n}.jpg").write_bytes(encoded(pixels, quality=95, **kinds[n % 4]))
    Image.fromarray(picture(rng, 70, 80)).save(root / "b" / "9.png")
    return root


@pytest.fixture
def small_files(monkeypatch):
    monkeypatch.setattr(_pack_writer, "FILE_ROWS", 4)


@pytest.fixture
def packed(root, tmp_path, small_files):
    pack(ImageFolder(root), tmp_path / "pack")
    return tmp_path / "pack"


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def repacked(items, tmp_path, **options):
    pack(items, tmp_path / "out", **options)
    return Shards(tmp_path / "out")


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("options", [{}, {"mode": "L", "exif": False, "max_size": 50}], ids=str)
def test_a_pack_gives_the_folders_items_and_batches(
    options, raw, root, tmp_path, small_files, executor
):
    folder = ImageFolder(root, **options)
    shards = repacked(folder, tmp_path, raw=raw)
    assert shards.classes == ["a", "b"]
    assert_same_item(list(shards), list(folder))
    transform = augpad.Compose([augpad.RandomResizedCrop(16), augpad.ToTensor()])
    ours, expected = (
        Loader(x, batch_size=4, transform=transform, seed=0) for x in (shards, folder)
    )
    assert_same_item(list(ours), list(expected))


@pytest.mark.parametrize("raw", [False, True])
def test_an_item_keeps_its_structure_and_types(raw, tmp_path, small_files):
    assert_same_item(list(repacked(varied_items(), tmp_path, raw=raw)), varied_items())


@needs_keypoints
@pytest.mark.parametrize("mode", [None, "hard"])
def test_boxes_keep_their_clamping_mode(mode, tmp_path):
    options = {"format": "XYXY", "canvas_size": (9, 12), "clamping_mode": mode}
    boxes = tv_tensors.BoundingBoxes([[1.0, 2, 3, 4]], **options)
    assert repacked([boxes], tmp_path)[0].clamping_mode == mode


@needs_keypoints
def test_points_that_an_older_torchvision_lacks_are_not_called_damage(tmp_path, monkeypatch):
    shards = repacked([tv_tensors.KeyPoints([[1.0, 2]], canvas_size=(9, 12))], tmp_path)
    monkeypatch.delattr(tv_tensors, "KeyPoints")
    with pytest.raises(ImportError, match=r"KeyPoints, which need torchvision 0\.23"):
        shards[0]


def test_a_pack_of_format_1_opens(executor):
    shards, content = Shards(FIXTURES / "pack_format1"), (FIXTURES / "pack_photo.jpg").read_bytes()
    assert shards.classes == ["cat", 2]
    photos = [(by_pillow(content), 0), (by_pillow(content, "L")[..., None], [by_pillow(content)])]
    assert_same_item(list(shards), photos + varied_items()[:8])
    assert_same(shards[0][0][9:20, 150:], by_pillow(content)[9:20, 150:])
    lazy, raw, stored = pickle.loads((FIXTURES / "format2_files.pickle").read_bytes())
    assert_same_item([lazy, raw], [by_pillow(content), pattern(9, 12, 5, dtype="f4")])
    assert type(stored) is Shards


def test_a_pack_of_format_1_with_a_mask_file_opens(executor):
    pickled = pickle.loads((FIXTURES / "format2_packed_item.pickle").read_bytes())
    for item in Shards(FIXTURES / "pack_format1_mask")[0], pickled:
        assert_same(item["image"][...], by_pillow((FIXTURES / "pack_photo.jpg").read_bytes()))
        assert_same(item["mask"][...], pattern(*item["image"].shape[:2]))


def test_the_same_data_gives_the_same_bytes(packed, root, tmp_path):
    before = augpad.get_num_threads()
    augpad.set_num_threads(5)
    pack(ImageFolder(shutil.copytree(root, tmp_path / "moved")), tmp_path / "again")
    augpad.set_num_threads(before)
    pack(Shards(packed), tmp_path / "from a pack")
    assert contents(packed) == contents(tmp_path / "again") == contents(tmp_path / "from a pack")
    assert len(contents(packed)) == 3


def test_hugging_face_opens_a_pack_and_is_packed(packed, root, tmp_path):
    dataset = datasets.load_dataset(str(packed), split="train", cache_dir=tmp_path / "cache")
    folder = ImageFolder(root)
    assert list(dataset["label"]) == folder.targets
    for row, (pixels, _) in zip(dataset, folder, strict=True):
        assert_same(np.asarray(row["image"].convert("RGB")), pixels)
    dataset = dataset.select_columns(["image", "label"]).class_encode_column("label")
    shards = repacked(dataset, tmp_path)
    assert shards.classes == ["0", "1"]
    assert_same_item(
        list(shards), [row | {"image": np.asarray(row["image"].convert("RGB"))} for row in dataset]
    )
    assert Path(folder.samples[0][0]).read_bytes() in next(
        iter(contents(tmp_path / "out").values())
    )
    assert Shards(tmp_path / "out", columns=("label", "image"))[9][0] == 1


def test_max_size_moves_targets_and_keeps_masks_lossless(tmp_path):
    classes = np.kron(np.array([[0, 200], [9, 255]], "u1"), np.ones((30, 40), "u1"))
    mask = Image.fromarray(classes).convert("P")
    mask.save(tmp_path / "mask.png")
    photo = encoded(np.dstack([classes] * 3), quality=100)
    items = [
        {"image": photo, "mask": given, "bbox": [[8, 4, 40, 20]], "keypoints": [[39.5, 29.5]]}
        for given in (classes, mask, tmp_path / "mask.png")
    ]
    for item in repacked(items, tmp_path, max_size=40, quality=50, inputs={"bbox": "xywh"}):
        assert_same(item["mask"][...], classes[::2, ::2])
        assert (item["bbox"], item["keypoints"]) == ([[4, 2, 20, 10]], [[19.5, 14.5]])
        assert 0 < np.abs(item["image"][..., 0] - classes[::2, ::2].astype(int)).mean() < 6


def test_max_size_alone_leaves_small_photos_and_keeps_pngs_lossless(root, tmp_path):
    folder = ImageFolder(root)
    assert_same_item(list(repacked(folder, tmp_path / "same", max_size=90)), list(folder))
    shards, expected = repacked(folder, tmp_path, max_size=45), ImageFolder(root, max_size=45)
    assert [x.shape for x, _ in shards][:4] == [x.shape for x, _ in expected][:4]
    assert_same_item(shards[9], expected[9])
    assert not np.array_equal(shards[0][0], expected[0][0])


def test_quality_gives_pillows_jpeg(tmp_path):
    pixels = picture(np.random.default_rng(1), 40, 50)
    ((image, other),) = repacked([(pixels, pixels[..., 0])], tmp_path, quality=60)
    assert_same_item([image, other], [by_pillow(encoded(pixels, quality=60)), pixels[..., 0]])


@pytest.mark.parametrize(
    ("items", "options", "complaint"),
    [
        ([(pattern(9, 9, 3), pattern(9, 9))], {"max_size": 99}, "image or a mask"),
        ([{"image": pattern(9, 9, 3), "bbox": [1, 2, 3, 4]}], {"max_size": 5}, "bbox"),
        ([1, 2, object()], {}, "(?s)cannot store a object.*item 2"),
        ([np.array([None])], {}, "dtype object"),
        ([b"404"], {}, "(?s)unknown to Pillow.*item 0"),
        ([encoded(pattern(90, 90, 3))[:-500]], {}, "ends before"),
        ([{"img": encoded(pattern(9, 9, 3))}, {"img": b"<html>"}], {}, "(?s)<html>.*item 1"),
        ([("a.jpg", 1)], {"max_size": 9}, "no image"),
        ([{"gt": Image.new("P", (9, 9)), "img": Image.new("RGB", (9, 9))}], {}, '"gt": "mask"'),
        ([1], {"quality": 101}, "1 to 100"),
        ([1], {"quality": 9, "raw": True}, "only one"),
        ([], {}, "empty"),
        ("photos", {}, "ImageFolder"),
    ],
)
def test_what_is_refused_leaves_nothing(items, options, complaint, tmp_path):
    with pytest.raises((OSError, TypeError, ValueError), match=complaint):
        pack(items, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("options", [{"raw": True}, {"quality": 90}])
def test_a_palette_file_is_not_stored_as_colours_if_it_may_be_the_mask(options, tmp_path):
    item = {"gt": tmp_path / "gt.png", "scan": tmp_path / "scan.png"}
    for path, mode in zip(item.values(), "PL", strict=True):
        Image.fromarray(pattern(9, 12)).convert(mode).save(path)
    with pytest.raises(ValueError, match='"gt": "mask"'):
        pack([item], tmp_path / "out", **options)
    (stored,) = repacked([item], tmp_path, inputs={"gt": "mask"}, **options)
    assert_same(stored["gt"][...], pattern(9, 12))


def test_an_array_with_more_pixels_than_pillow_opens_can_be_read_back(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 20)
    assert_same(repacked([pattern(9, 12, 3)], tmp_path)[0][...], pattern(9, 12, 3))


def test_a_photos_checksum_goes_with_it_to_another_process(tmp_path):
    pack([content := encoded(pattern(40, 50, 3))], tmp_path / "out")
    (file,) = (tmp_path / "out").iterdir()
    place = content.index(b"\xff\xdb") + 5
    damaged = content[:place] + bytes([content[place] ^ 64]) + content[place + 1 :]
    file.write_bytes(file.read_bytes().replace(content, damaged))
    with pytest.raises(OSError, match="checksum"):
        pickle.loads(pickle.dumps(Shards(tmp_path / "out")[0]))[...]


def test_a_cut_file_is_packed_if_pillow_is_told_to_load_it(tmp_path, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    content = encoded(pattern(90, 90, 3))[:-500]
    assert_same_item(repacked([content], tmp_path)[0], by_pillow(content))


def test_a_data_set_may_reuse_its_buffer(tmp_path):
    class Reusing:
        buffer = np.zeros((8, 8, 3), "u1")

        def __len__(self):
            return 30

        def __getitem__(self, index):
            self.buffer[...] = index
            return self.buffer

    assert [x[0, 0, 0] for x in repacked(Reusing(), tmp_path)] == list(range(30))


def test_a_folder_that_holds_anything_is_not_written_to(packed, root):
    (root / "c").mkdir()
    (root / "c" / ".hidden.txt").touch()
    for folder in packed, root, root / "c":
        before = contents(folder)
        with pytest.raises(FileExistsError, match="never overwrites"):
            pack([1], folder)
        assert contents(folder) == before


PACKING = """if True:
    import os, resource, signal, sys, augpad
    from augpad.data import _pack_writer
    _pack_writer.FILE_ROWS = 3
    root, destination, fault, moment = sys.argv[1:]
    if fault == "full":  # a limit on a file's size fails a write as a full disk does
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(moment),) * 2)
    else:
        calls, real = [], getattr(os, fault)
        def counted(*arguments):
            calls.append(1)
            len(calls) == int(moment) and os.kill(os.getpid(), signal.SIGKILL)
            return real(*arguments)
        setattr(os, fault, counted)
    augpad.pack(augpad.ImageFolder(root), destination)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX's signals and limits")
@pytest.mark.parametrize("fault", ["fsync 1", "fsync 4", "rename 1", "rename 4", "full 9000"])
def test_no_half_made_pack_opens(fault, root, tmp_path):
    before, folder = contents(root), tmp_path / "pack"
    command = [sys.executable, "-c", PACKING, root, folder, *fault.split()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert contents(root) == before
    if "full" in fault:
        assert "File too large" in result.stderr and not folder.exists()
        return
    assert result.returncode == -signal.SIGKILL
    with pytest.raises(OSError, match="unfinished"):
        Shards(folder)
    with pytest.raises(FileExistsError, match="unfinished"):
        pack([1], folder)


@pytest.mark.parametrize("number", range(3))
@pytest.mark.parametrize("fault", ["cut", "longer", "gone"])
def test_a_pack_that_is_not_whole_does_not_open(fault, number, packed):
    path = sorted(packed.iterdir())[number]
    content = path.read_bytes()
    path.unlink() if fault == "gone" else path.write_bytes(
        content[:-1] if fault == "cut" else content + b"\0"
    )
    with pytest.raises(OSError, match=path.name):
        Shards(packed)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("fault", ["zeros", "cut", "gone"])
def test_a_pack_that_changes_while_it_is_open_is_an_error(fault, raw, root, tmp_path, executor):
    pack(ImageFolder(root), tmp_path / "out", raw=raw)
    (path,) = (tmp_path / "out").iterdir()
    os.utime(path, (0, 0))
    shards, unread = Shards(path.parent), Shards(path.parent)
    image, _ = shards[0]
    path.unlink() if fault == "gone" else path.write_bytes(
        bytes(path.stat().st_size * (fault == "zeros"))
    )
    for use in [lambda: shards[1], lambda: unread[1], *[lambda: augpad.Resize(9)(image)] * 2 * raw]:
        with pytest.raises(OSError, match=path.name):
            use()


@pytest.mark.parametrize("loads_truncated", [False, True])
def test_damage_to_a_photo_or_its_index_is_always_caught(loads_truncated, tmp_path, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", loads_truncated)
    content = encoded(pattern(20, 20, 3))
    pack([content], tmp_path)
    (path,) = tmp_path.iterdir()
    sound, index = path.read_bytes(), augpad._kernels.jpeg_index(content, "")
    places = [sound.index(part) + n for part in (content, index) for n in range(len(part))]
    for place in places[::5]:
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 4]) + sound[place + 1 :])
        with pytest.raises(OSError, match=path.name):
            Shards(tmp_path)[0][:1, :1]


def test_damage_anywhere_gives_an_error_or_the_right_items(tmp_path):
    rng, refusals = np.random.default_rng(0), 0
    items = [item for n, item in enumerate(varied_items()) if n != 2]  # whose pixels are raw
    pack(items, tmp_path)
    (path,) = tmp_path.iterdir()
    sound = path.read_bytes()
    for place in rng.integers(len(sound), size=600):
        path.write_bytes(sound[:place] + rng.bytes(1) + sound[place + 1 :])
        try:
            assert_same_item(list(Shards(tmp_path)), items)
        except OSError as error:
            refusals += 1
            assert path.name in str(error)
    assert 100 < refusals < 600


@pytest.mark.parametrize(
    ("metadata", "complaint"), [({"format": 2}, "format 2.*Upgrade"), (None, "did not write it")]
)
def test_another_format_is_named(metadata, complaint, tmp_path):
    table = pa.table({"a": [1]}, metadata=metadata and {"augpad": json.dumps(metadata)})
    with pa.ipc.new_file(str(tmp_path / "data-00000-of-00001.arrow"), table.schema) as writer:
        writer.write(table)
    with pytest.raises(OSError, match=complaint):
        Shards(tmp_path)


def test_a_small_window_of_a_wide_raw_image(tmp_path, executor):
    pixels = pattern(30, 3000, 4, dtype="u2")
    (image,) = repacked([pixels], tmp_path, raw=True)
    for _ in range(2):
        assert_same(augpad.CenterCrop(10)(image), pixels[10:20, 1495:1505])
    assert_same(image[3:9, 5:], pixels[3:9, 5:])


def test_a_file_of_another_pack_is_refused_even_at_the_same_size(tmp_path, small_files):
    for name, value in ("one", 1), ("two", 2):
        pack([np.full((8, 8), value, "u1")] * 8, tmp_path / name, raw=True)
    shutil.copy(min((tmp_path / "two").iterdir()), tmp_path / "one")
    with pytest.raises(OSError, match="another pack"):
        Shards(tmp_path / "one")[0]


def test_wrapped_folders_keep_their_files_and_classes(root, tmp_path):
    folder, theirs = ImageFolder(root), torchvision.datasets.ImageFolder(root)
    data = torch.utils.data.ConcatDataset([torch.utils.data.Subset(folder, [7, 0]), theirs])
    shards = repacked(data, tmp_path)
    assert_same_item(list(shards), [(np.asarray(image), label) for image, label in data])
    (content,) = contents(tmp_path / "out").values()
    assert [content.count(Path(folder.samples[n][0]).read_bytes()) for n in (0, 1, 7)] == [2, 1, 2]
    assert shards.classes == ["a", "b"]


def test_cmyk_and_palette_images_become_rgb(tmp_path):
    images = [Image.fromarray(pattern(9, 12, 3)).convert(mode) for mode in ("CMYK", "P")]
    expected = [np.asarray(image.convert("RGB")) for image in images]
    assert_same_item(list(repacked(images, tmp_path / "pil")), expected)
    hub = datasets.Dataset.from_dict({"image": images})
    assert_same_item([item["image"] for item in repacked(hub, tmp_path)], expected)


def test_a_picture_that_is_packed_only_by_name_is_warned_of(root, tmp_path):
    with pytest.warns(augpad.AugpadWarning, match=r"9\.png, and not that file"):
        pack([{"image": root / "a" / "0.jpg", "gt": root / "b" / "9.png"}], tmp_path / "out")


@pytest.mark.parametrize("start", ["spawn", *["fork"] * hasattr(os, "fork")])
def test_torchs_workers_read_a_pack(start, packed, root):
    dataset = augpad.AugmentedDataset(Shards(packed), augpad.CenterCrop(8))
    ((images, _),) = torch.utils.data.DataLoader(
        dataset, 10, num_workers=1, multiprocessing_context=start
    )
    assert_same(images.numpy(), np.array([augpad.CenterCrop(8)(x) for x, _ in ImageFolder(root)]))


def test_without_pyarrow_the_error_names_the_command(packed, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    for use in lambda: Shards(packed), lambda: pack([1], tmp_path / "out"):
        with pytest.raises(ImportError, match="pip install pyarrow"):
            use()
    assert open_image(encoded(pattern(2, 2, 3))).shape == (2, 2, 3)
