import json
import os
import pickle
import shutil
import subprocess
import sys
import threading
import types
import zlib
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest
import torch
from oracle import assert_same
from PIL import Image
from torchvision import datasets

from augpad import (
    CenterCrop,
    Compose,
    ImageFolder,
    Loader,
    RandomCrop,
    RandomHorizontalFlip,
    ToTensor,
)

pytestmark = pytest.mark.filterwarnings("error")

EXAMPLES = Path(__file__).parents[2] / "examples"

# In grey levels. All other files equal OpenCV's pixels.
TOLERANCES = {
    "pil_sample_cmyk.jpg": 2,  # OpenCV divides by 256 where it should by 255
    "tiff_16bit_RGB.tiff": 1,  # OpenCV rounds here, and keeps the high byte elsewhere
}
NOT_RGB = "10ct_32bit_128.tiff"  # floats with no set range, which OpenCV cannot read either
IN_ALPHA = "tm3n3p02.png"  # flat blue, at four levels of transparency


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(256, size=(height, width, 3), dtype=np.uint8)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(path, **options)
    return path


@pytest.fixture
def root(tmp_path):
    """Nine images of different sizes, in the classes a, b and c."""
    for n in range(9):
        save(tmp_path / "abc"[n // 3] / f"{n}.png", noise(20 + n, 30 - n, n))
    return tmp_path


def test_the_listing_is_torchvisions(root):
    for name in "a/z.JPG", "a/x/1.png", "a/x/y/1.png", "a/x-1/1.Png", "a/d.jpg/1.png", "B/é.webp":
        save(root / name, noise(2, 2))
    (root / "a" / "notes.txt").touch()
    (root / "loose.png").touch()
    (root / "linked").symlink_to(root / "b")
    ours, theirs = ImageFolder(root), datasets.ImageFolder(root)
    for name in "classes", "class_to_idx", "samples", "targets":
        assert getattr(ours, name) == getattr(theirs, name)


def test_hidden_entries_and_links_to_parents_are_skipped(root):
    before = ImageFolder(root).samples
    for name in ".ipynb_checkpoints/1.png", "a/.thumbnails/1.png", "a/._0.png":
        save(root / name, noise(2, 2))
    (root / "a" / "up").symlink_to(root)
    (root / "a" / "here").symlink_to(root / "a")
    assert ImageFolder(root).samples == before


def test_classes_fix_the_labels(root):
    classes = ImageFolder(root).classes
    shutil.rmtree(root / "b")
    assert ImageFolder(root, classes=classes).targets == [0, 0, 0, 2, 2, 2]
    assert ImageFolder(root, classes=np.array(["c", "a"])).class_to_idx == {"c": 0, "a": 1}


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"classes": ["a", "b"]}, r"\['c'\], which are not in classes"),
        ({"classes": ["a", "b", "c", "a"]}, "once"),
        ({"classes": {"a", "b", "c"}}, "list"),
        ({"classes": {"a": 2, "b": 1, "c": 0}}, "list"),
        ({"classes": "abc"}, "list"),
        ({"mode": "P"}, "mode must be"),
        ({"extensions": []}, "extensions must be"),
        ({"extensions": 3}, "extensions must be"),
        ({"max_size": 0}, "at least 1"),
    ],
)
def test_bad_arguments(options, complaint, root):
    with pytest.raises((TypeError, ValueError), match=complaint):
        ImageFolder(root, **options)


def test_empty_folders_are_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="no subfolders"):
        ImageFolder(tmp_path)
    (tmp_path / "cat").mkdir()
    for classes in None, ["cat"]:
        with pytest.raises(FileNotFoundError, match="no file that ends in"):
            ImageFolder(tmp_path, classes=classes)


def test_every_real_file_matches_opencv(real_data, tmp_path):
    for name in "imagenet", "annotated", "pngsuite", "photos":
        (tmp_path / name).symlink_to(real_data / name)
    (tmp_path / "cifar").mkdir()
    (tmp_path / "cifar" / "test.webp").symlink_to(real_data / "cifar10" / "test_batch.webp")
    folder, by_default = ImageFolder(tmp_path, mode="RGB"), ImageFolder(tmp_path)
    assert len(folder) > 440
    for index, (path, _) in enumerate(folder.samples):
        if path.endswith(NOT_RGB):
            with pytest.raises(OSError, match='mode="F"'):
                folder[index]
            assert_same(
                ImageFolder(tmp_path, mode="F")[index][0][..., 0], np.array(Image.open(path))
            )
        else:
            difference = cv2.absdiff(folder[index][0], cv2.imread(path)[..., ::-1])
            assert difference.max() <= TOLERANCES.get(os.path.basename(path), 0), path
            assert np.array_equal(by_default[index][0], folder[index][0]) != path.endswith(IN_ALPHA)


def test_a_file_is_read_by_its_content(tmp_path):
    save(tmp_path / "a" / "0.JPEG", noise(4, 4), format="PNG")
    save(tmp_path / "a" / "1.jpg", Image.new("CMYK", (8, 8), (255, 0, 0, 0)), quality=100)
    for name in "2.png", "3.pgm", "4.tif":
        cv2.imwrite(tmp_path / "a" / name, np.array([[0, 256, 40000]], np.uint16))
    (misnamed, _), (cyan, _), *deep = ImageFolder(tmp_path)
    assert_same(misnamed, noise(4, 4))
    assert cyan[4, 4].tolist() == [0, 255, 255]
    assert [x.tolist() for x, _ in deep] == [[[[0] * 3, [1] * 3, [156] * 3]]] * 3


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "CMYK", "YCbCr", "HSV", "F"])
def test_every_mode_gives_hwc(mode, root):
    expected = np.atleast_3d(np.array(Image.open(root / "a" / "0.png").convert(mode)))
    folder = ImageFolder(root, mode=mode)
    assert_same(folder[0][0], expected)
    assert folder[0][0].flags.c_contiguous and folder[0][0].flags.writeable
    assert_same(next(iter(Loader(folder, batch_size=1, shuffle=False)))[0][0], expected)


@pytest.mark.parametrize("stored", [noise(20, 40), noise(20, 40)[..., 0].astype("u2") << 8])
def test_exif_turns_upright_unless_told_not_to(stored, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    save(tmp_path / "a" / "0.png", stored, exif=exif)
    as_stored = ImageFolder(tmp_path, exif=False)[0][0]
    assert as_stored.shape == (20, 40, 3)
    assert_same(ImageFolder(tmp_path)[0][0], np.rot90(as_stored, -1))
    assert ImageFolder(tmp_path, max_size=10)[0][0].shape == (10, 5, 3)


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_max_size_shrinks_the_longer_side(suffix, tmp_path):
    smooth = cv2.resize(noise(3, 4), (803, 601), interpolation=cv2.INTER_CUBIC)
    for n, pixels in enumerate([smooth, smooth[:1], smooth[:30, :20]]):
        save(tmp_path / "a" / f"{n}.{suffix}", pixels)
    large, thin, small = (image for image, _ in ImageFolder(tmp_path, max_size=64))
    assert (large.shape, thin.shape, small.shape) == ((48, 64, 3), (1, 64, 3), (30, 20, 3))
    assert cv2.absdiff(large, cv2.resize(smooth, (64, 48), interpolation=cv2.INTER_AREA)).mean() < 2


def test_the_cache_outlives_the_files_and_cannot_be_written_through(root):
    folder = ImageFolder(root, cache=True)
    small = len(pickle.dumps(folder))
    expected = [image.copy() for image, _ in folder]
    assert len(pickle.dumps(folder)) == small
    shutil.rmtree(root / "a")
    folder[0][0][...] = 0
    for images, _ in Loader(folder, batch_size=4, shuffle=False):
        images[0][...] = 0
    assert all(map(np.array_equal, [image for image, _ in folder], expected))


def test_a_cache_that_cannot_fit_is_refused_at_the_start(root, monkeypatch):
    needed = sum(image.nbytes for image, _ in ImageFolder(root))
    memory = types.SimpleNamespace(available=needed)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    ImageFolder(root, cache=True)
    memory.available -= 1
    with pytest.raises(MemoryError, match="max_size"):
        ImageFolder(root, cache=True)
    ImageFolder(root, cache=True, max_size=16)


@pytest.mark.parametrize("fault", ["cut", "empty", "text", "gone", "huge"])
def test_a_bad_file_is_named_at_its_batch(fault, root, monkeypatch):
    path = save(root / "b" / "4.png", noise(64, 64), format="JPEG")
    content, folder, threads = path.read_bytes(), ImageFolder(root), threading.active_count()
    loader = Loader(folder, batch_size=2, transform=RandomCrop(8), shuffle=False)
    expected, seen = [x.tobytes() for x, _ in loader], []
    loader.set_epoch(0)
    with monkeypatch.context() as patch:
        if fault == "huge":
            patch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
        elif fault == "gone":
            path.unlink()
        else:
            path.write_bytes({"cut": content[: len(content) // 2], "empty": b""}.get(fault, b"404"))
        with pytest.raises(OSError, match=r"4\.png"):
            for x, _ in loader:
                seen.append(x.tobytes())
        assert len(seen) == 2 and folder.verify() == [str(path)]
    assert threading.active_count() <= threads
    path.write_bytes(content)
    loader.load_state_dict(loader.state_dict())
    assert seen + [x.tobytes() for x, _ in loader] == expected and folder.verify() == []


@pytest.mark.parametrize("options", [{}, {"cache": True}])
@pytest.mark.parametrize("prefetch", [None, 0])
def test_a_loader_gives_what_keyed_calls_give(prefetch, options, root):
    transform = Compose([RandomCrop(16), ToTensor()], seed=1)
    folder = ImageFolder(root, **options)
    loader = Loader(folder, batch_size=4, transform=transform, prefetch=prefetch)
    threads = threading.active_count()
    for epoch in range(2):
        for indices, (x, y) in zip(list(loader.batch_sampler), loader, strict=True):
            assert (threading.active_count() > threads) == (prefetch is None)
            pictures = [(n, Image.open(folder.samples[n][0])) for n in indices]
            assert torch.equal(x, torch.stack([transform(p, key=(epoch, n)) for n, p in pictures]))
            assert y.dtype == torch.int64 and y.tolist() == [n // 3 for n in indices]


def test_a_thin_photo_is_not_taken_for_chw(tmp_path):
    save(tmp_path / "a" / "0.png", noise(3, 50))
    ((x, _),) = Loader(ImageFolder(tmp_path), batch_size=1, transform=CenterCrop(2), shuffle=False)
    assert x.shape == (1, 2, 2, 3)


def test_a_subclass_reads_its_items_on_the_callers_thread(root):
    class Named(ImageFolder):
        def __getitem__(self, index):
            return *super().__getitem__(index), threading.current_thread().name

    ((_, _, names),) = Loader(Named(root), batch_size=9, transform=CenterCrop(8), shuffle=False)
    assert names == [threading.current_thread().name] * 9


def test_long_work_shows_a_bar_and_leaves_no_trace(root, python):
    code = """
        import multiprocessing, sys, threading, time
        import augpad
        from PIL import Image

        folder, real_open = augpad.ImageFolder(sys.argv[1]), Image.open
        Image.open = lambda file: time.sleep(0.15) or real_open(file)
        augpad.set_num_threads(1)
        folder.verify()
        multiprocessing.set_start_method("spawn")  # raises if something has fixed it
        assert threading.active_count() == 1 and "torch" not in sys.modules
    """
    assert "Verifying" in python(root, code=code)


def test_a_killed_run_resumes_to_the_same_batches(root, tmp_path_factory):
    code = """if True:
        import json, os, pathlib, sys, zlib
        import augpad

        transform = augpad.Compose([augpad.RandomCrop(16), augpad.RandomHorizontalFlip()])
        folder, saved = augpad.ImageFolder(sys.argv[1]), pathlib.Path(sys.argv[2])
        loader = augpad.Loader(folder, batch_size=4, transform=transform, repeats=2)
        if saved.exists():
            loader.load_state_dict(json.loads(saved.read_text()))
        while True:
            for x, y in loader:
                saved.write_text(json.dumps(loader.state_dict()))
                print(zlib.crc32(x), flush=True)
                input()
    """
    saved, seen = tmp_path_factory.mktemp("run") / "state.json", []
    for batches in 2, 5, 3:  # of 5 in an epoch
        command = sys.executable, "-c", code, root, saved
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
            run.stdin.write(b"\n" * (batches - 1))
            run.stdin.flush()
            seen += [int(run.stdout.readline()) for _ in range(batches)]
            run.kill()
    transform = Compose([RandomCrop(16), RandomHorizontalFlip()])
    seed = json.loads(saved.read_text())["seed"]
    unbroken = Loader(ImageFolder(root), batch_size=4, transform=transform, repeats=2, seed=seed)
    assert seen == [zlib.crc32(x) for _ in range(2) for x, _ in unbroken]


def test_the_demo_shows_a_folders_photos(root, python, tmp_path):
    for path in root.glob("*/*.png"):
        save(path, Image.new("RGB", (40, 30), (1, 200, 3)))
    python(EXAMPLES / "demo.py", root)
    assert (
        (np.array(Image.open(tmp_path / "out" / "demo.png"))[..., :3] == (1, 200, 3)).all(2).any()
    )


def test_an_assigned_transform_is_refused_and_not_ignored(tmp_path):
    save(tmp_path / "cat" / "1.png", noise(8, 8))
    with pytest.raises(AttributeError, match="Give the transform to the Loader"):
        ImageFolder(tmp_path).transform = ToTensor()

    class Own(ImageFolder):
        def __getitem__(self, index):
            return self.transform(super().__getitem__(index))

    own = Own(tmp_path)
    own.transform = CenterCrop(4)
    assert own[0][0].shape == (4, 4, 3)
