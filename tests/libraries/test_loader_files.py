"""Files in a `Loader`: in folders, in items, and in Hugging Face's data sets."""

import gc
import io
import os
import sys
import threading
import time
import weakref

import datasets
import numpy as np
import pytest
import torch
from jpeg_files import by_pillow, encoded, exif_with
from oracle import assert_same
from PIL import Image
from torch.utils.data import ConcatDataset, Subset

from augpad import (
    CenterCrop,
    Compose,
    Grayscale,
    ImageFolder,
    Lambda,
    Loader,
    RandomHorizontalFlip,
    RandomResizedCrop,
    Resize,
    ToTensor,
    Views,
    _kernels,
)
from augpad.data import _encoded, _files, _recycling

pytestmark = pytest.mark.filterwarnings("error")

FLIP = RandomHorizontalFlip(1)
CLASSES = np.random.default_rng(0).integers(5, size=(70, 90), dtype=np.uint8)


def noise(seed, shape=(70, 90, 3)):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


@pytest.fixture
def root(tmp_path):
    """Twelve JPEGs: colour, grey, progressive and turned."""
    (tmp_path / "a").mkdir()
    kinds = [{}, {"sampling": "grey"}, {"progressive": True}, {"exif": exif_with(8)}]
    for n in range(12):
        (tmp_path / "a" / f"{n:02}.jpg").write_bytes(encoded(noise(n), **kinds[n % 4]))
    return tmp_path


@pytest.fixture
def photo(root):
    return root / "a" / "00.jpg"


@pytest.fixture
def palette(tmp_path):
    image = Image.fromarray(CLASSES)
    image.putpalette(noise(1, 768).tobytes())
    image.save(tmp_path / "mask.png")
    return tmp_path / "mask.png"


def first_batch(*data, transform=FLIP):
    return next(iter(Loader(*data, batch_size=4, transform=transform, shuffle=False)))


@pytest.mark.parametrize("options", [{}, {"prefetch": 0}, {"repeats": 3}], ids=str)
def test_a_folder_gives_the_batches_of_pillows_arrays(options, root, executor):
    folder, transform = ImageFolder(root), Compose([RandomResizedCrop(16), FLIP, ToTensor()])
    arrays = [(by_pillow((root / path).read_bytes()), label) for path, label in folder.samples]
    ours, expected = (
        Loader(data, batch_size=5, transform=transform, seed=1, **options)
        for data in (folder, arrays)
    )
    for _ in range(2):
        assert all(torch.equal(x, y) for (x, _), (y, _) in zip(ours, expected, strict=True))


def test_indices_are_kept_and_go_with_the_folder(root):
    gc.collect()
    before, folder = _kernels.IndexSlot.total_bytes(), ImageFolder(root)
    first_batch(folder, transform=CenterCrop(8))
    assert _kernels.IndexSlot.total_bytes() > before
    del folder
    gc.collect()
    assert _kernels.IndexSlot.total_bytes() == before


def test_subsets_and_concatenations_of_folders_are_read_as_folders_are(root):
    folder = ImageFolder(root)
    folder.targets = range(12)
    data = Subset(ConcatDataset([Subset(folder, torch.tensor([3, -1])), folder]), [5, 1, 0, 13, 2])
    loader = Loader(data, batch_size=5, transform=CenterCrop(30), shuffle=False)
    ((images, labels),) = loader
    assert labels.tolist() == [3, 11, 3, 11, 0] and loader._source.is_own
    assert_same(images, np.array([CenterCrop(30)(folder[n][0]) for n in labels]))


def test_large_files_are_read_a_few_at_a_time(root, monkeypatch):
    counts, real = [], _kernels.read_files
    monkeypatch.setattr(_files, "_BYTES_AT_ONCE", 5000)
    monkeypatch.setattr(_kernels, "read_files", lambda *x: counts.append(len(y := real(*x))) or y)
    assert len(list(ImageFolder(root)._borrow(range(12)))) == sum(counts) == 12 and max(counts) == 2


def test_a_file_that_is_rewritten_at_the_same_size_and_time_gives_its_new_pixels(root, photo):
    folder = ImageFolder(root)
    for seed in range(3):
        content, facts = encoded(noise(seed)).ljust(9000, b"\0"), photo.stat()
        photo.write_bytes(content)
        os.utime(photo, ns=(facts.st_atime_ns, facts.st_mtime_ns))
        images, _ = first_batch(folder, transform=CenterCrop(10))
        assert_same(images[0], by_pillow(content)[30:40, 40:50])


@pytest.mark.parametrize("prefetch", [0, 2])
def test_a_damaged_jpeg_is_named_in_every_epoch(prefetch, root):
    path = root / "a" / "04.jpg"
    path.write_bytes(path.read_bytes()[:-900] + b"\xff\xd9")
    folder = ImageFolder(root)
    loader = Loader(folder, batch_size=3, transform=CenterCrop(2), shuffle=False, prefetch=prefetch)
    for _ in range(2):
        with pytest.raises(OSError, match=r"04\.jpg"):
            list(loader)
    assert folder.verify() == [str(path)]


@pytest.mark.parametrize("options", [{"repeats": 4}, {"transform": Views([CenterCrop(4), FLIP])}])
def test_repeats_and_views_share_one_decoding(options, root, monkeypatch):
    reads, real = [], _kernels.jpeg_reader

    class Counted:
        def __init__(self, *arguments):
            self.read = lambda window: reads.append(window) or real(*arguments).read(window)

    monkeypatch.setattr(_kernels, "jpeg_reader", Counted)
    options = {"transform": RandomResizedCrop(8), "indices": [0, 1, 4]} | options
    list(Loader(ImageFolder(root), batch_size=12, shuffle=True, **options))
    assert len(reads) == 3


def test_the_next_batches_are_made_during_the_users_step(root, monkeypatch):
    opened, real = [], _encoded.EncodedImage
    monkeypatch.setattr(
        _encoded, "EncodedImage", lambda *x: opened.append(threading.current_thread()) or real(*x)
    )
    batches = iter(Loader(ImageFolder(root), batch_size=4, transform=RandomResizedCrop(8)))
    next(batches)
    deadline = time.monotonic() + 60
    while len(opened) < 12 and time.monotonic() < deadline:
        time.sleep(0.01)
    assert len(opened) == 12 and threading.current_thread() not in opened


def test_a_batchs_memory_is_used_again_once_all_views_have_gone():
    def batch():
        return recycler.empty((2, 3, 2**20), np.dtype("u1"), (0, 2, 1))

    recycler = _recycling.Recycler()
    view = torch.from_numpy(batch())[1].fill_(7)
    assert not recycler._spare
    del view
    assert len(recycler._spare) == 1 and (batch()[1] == 7).all()


def test_dropping_a_batch_runs_no_python_code_for_ctrl_c_to_break():
    recycler, calls = _recycling.Recycler(), []
    kept, dropped = (recycler.empty((2**23,), np.dtype("u1"), (0,)) for _ in range(2))
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame))
    del dropped
    sys.setprofile(None)
    assert not calls
    spare = weakref.ref(recycler._spare[0].block)
    del recycler
    assert spare() is None and kept.size


def test_a_batch_that_is_kept_in_any_form_is_never_written_again(root):
    transform = Compose([Resize((600, 600)), ToTensor()])
    loader = Loader(ImageFolder(root), batch_size=1, transform=transform, shuffle=False)
    expected = [x[0, :, :4].clone() for x, _ in loader]
    for keep in (
        lambda x: x[0, :, :4],
        lambda x: x.numpy()[0, :, :4],
        lambda x: x.detach()[0, :, :4],
    ):
        kept = [keep(x) for x, _ in loader]
        assert all(map(np.array_equal, kept, expected))


AS_FILE = {
    "path": lambda path: path,
    "bytes": lambda path: path.read_bytes(),
    "dict of bytes": lambda path: {"bytes": path.read_bytes(), "path": path.name},
    "dict of a path": lambda path: {"bytes": None, "path": str(path)},
}


@pytest.mark.parametrize("form", AS_FILE.values(), ids=AS_FILE)
def test_files_in_the_place_of_an_image_and_a_mask(form, photo, palette):
    image, mask = form(photo), form(palette)
    pixels, classes = by_pillow(photo.read_bytes())[None, :, ::-1], CLASSES[None, :, ::-1]
    assert_same(first_batch([image])[0], pixels)
    by_position = RandomHorizontalFlip(1, inputs=("image", "mask"))
    for batch in (
        first_batch([(image, mask)], transform=by_position),
        first_batch([image], [mask], transform=by_position),
        first_batch([(image, mask)]),
        first_batch([{"image": image, "mask": mask}]).values(),
        first_batch(
            [{"photo": image, "label": mask}], transform=Compose([Resize(70), FLIP])
        ).values(),
        first_batch(
            [{"x": image, "y": mask}], transform=Compose([FLIP], inputs={"y": "mask"})
        ).values(),
    ):
        for found, expected in zip(batch, (pixels, classes), strict=True):
            assert_same(found, expected)
    (masks,) = first_batch([{"image": image, "masks": [mask, mask]}])["masks"]
    assert_same(np.array(masks), classes[[0, 0]])
    assert_same(first_batch([mask])[0], by_pillow(palette.read_bytes())[None, :, ::-1])
    with pytest.raises(ValueError, match="no role"):
        first_batch([(image, mask)], transform=Resize(20))


def test_paths_of_a_pair_are_opened_in_either_order(photo, palette):
    for item in {"img": photo, "gt": palette}, {"gt": palette, "img": photo}:
        batch = first_batch([item])
        assert_same(batch["gt"][0], CLASSES[:, ::-1])
        assert_same(batch["img"][0], by_pillow(photo.read_bytes())[:, ::-1])
        with pytest.raises(ValueError, match="no role"):
            first_batch([item], transform=Resize(20))


def test_a_file_name_as_a_str_gets_advice(photo):
    with pytest.raises(TypeError, match=r"pathlib\.Path"):
        first_batch([(str(photo), 1)])


def test_a_deep_depth_map_keeps_its_values(photo, tmp_path):
    Image.fromarray(depth := CLASSES * np.uint16(1000)).save(tmp_path / "depth.png")
    batch = first_batch([{"image": photo, "depth": tmp_path / "depth.png"}])
    assert_same(batch["depth"][0], depth[:, ::-1])


def test_other_paths_and_bytes_pass_through(photo, palette):
    batch = first_batch([{"file": palette, "image": photo, "note": b"text", "name": str(photo)}])
    assert (batch["file"], batch["note"], batch["name"]) == ([palette], [b"text"], [str(photo)])
    for image in noise(0), photo, photo.read_bytes():
        assert first_batch([(image, 1, photo)])[2] == [photo]
    assert first_batch([{"file": photo, "pixels": noise(0)}])["file"] == [photo]
    for label in b"BMW X5 2019 photo front view", b"P1 level", b"":
        assert first_batch([(noise(0), label)])[1] == [label]
    kept = RandomHorizontalFlip(1, inputs=("image", None))
    assert first_batch([(photo, palette)], transform=kept)[1] == [palette]


@pytest.fixture
def hub(root, palette):
    def file(mode):
        Image.fromarray(noise(3)).convert(mode).save(content := io.BytesIO(), "PNG")
        return {"bytes": content.getvalue(), "path": None}

    photos = [{"bytes": path.read_bytes(), "path": path.name} for path in sorted(root.glob("a/*"))]
    photos += [file("RGB"), file("RGBA"), {"bytes": None, "path": str(root / "a" / "00.jpg")}]
    columns = {"image": photos, "mask": [str(palette)] * 15, "label": range(15)}
    dataset = datasets.Dataset.from_dict(columns).select([0, 1, 2, 4, 5, 6, 12, 13, 14])
    return dataset.cast_column("image", datasets.Image()).cast_column("mask", datasets.Image())


@pytest.mark.parametrize("mode", [None, "RGB", "L"])
@pytest.mark.parametrize(
    "ending", [[], [ToTensor()], [Grayscale()], [Grayscale(), ToTensor()]], ids=str
)
def test_a_hugging_face_column_gives_the_pixels_of_its_pil_images(ending, mode, hub):
    hub = hub.cast_column("image", datasets.Image(mode=mode)).select(
        [*range(7), 8] if ending else range(9)
    )
    transform = Compose([RandomResizedCrop(16), *ending])
    ours, expected = (
        Loader(x, batch_size=1, transform=transform, seed=0) for x in (hub, list(hub))
    )
    for found, batch in zip(ours, expected, strict=True):
        for name in batch:
            assert_same(np.asarray(found[name]), np.asarray(batch[name]))


def test_hugging_face_jpegs_skip_pillow_unless_a_function_gets_them(hub, monkeypatch):
    hub, seen = hub.select([0, 3]).remove_columns("mask"), []
    spy = Lambda(lambda x: seen.append(x) or x)
    for steps in [spy], [CenterCrop(8), spy]:
        first_batch(hub, transform=Compose(steps))
    assert [isinstance(x, Image.Image) for x in seen] == [True] * 4
    monkeypatch.delattr(Image, "open")
    assert first_batch(hub, transform=CenterCrop(8))["image"].shape == (2, 8, 8, 3)


@pytest.mark.parametrize("mode", ["L", "CMYK"])
def test_a_cut_jpeg_that_hugging_face_decodes_is_an_error(mode, tmp_path):
    Image.fromarray(noise(0)).convert(mode).save(path := tmp_path / "a.jpg")
    hub = datasets.Dataset.from_dict({"image": [str(path)]}).cast_column("image", datasets.Image())
    assert first_batch(hub, transform=CenterCrop(8))["image"].shape[:3] == (1, 8, 8)
    path.write_bytes(path.read_bytes()[:2000] + b"\xff\xd9")
    with pytest.raises(OSError, match="truncated"):
        first_batch(hub, transform=CenterCrop(8))


def test_a_hugging_face_transform_still_runs(hub):
    loader = Loader(hub, batch_size=2, transform=CenterCrop(2), shuffle=False)
    next(iter(loader))
    hub.set_transform(lambda rows: {"image": [x.convert("RGBA") for x in rows["image"]]})
    assert next(iter(loader))["image"].shape == (2, 2, 2, 4)
