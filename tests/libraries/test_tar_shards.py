import io
import json
import os
import pickle
import tarfile

import numpy as np
import pytest
import webdataset
from jpeg_files import by_pillow, encoded
from oracle import assert_same
from PIL import Image

from augpad import Loader, RandomHorizontalFlip, RandomResizedCrop, Shards, pack

pytestmark = pytest.mark.filterwarnings("error")

PHOTOS = [
    encoded(np.random.default_rng(n).integers(256, size=(20, 30, 3), dtype="u1")) for n in range(6)
]


def write(path, members, mode="w"):
    with tarfile.open(path, mode) as archive:
        for name, content in members:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


@pytest.fixture
def folder(tmp_path):
    """Three shards of two samples, as WebDataset writes them."""
    for shard in range(3):
        with (
            open(tmp_path / f"part-{shard + 8:02}.tar", "wb") as file,
            webdataset.TarWriter(file) as sink,
        ):
            for n in 2 * shard, 2 * shard + 1:
                others = {"cls": n, "txt": f"café {n}", "json": {"n": [n]}, "npy": np.arange(n)}
                sink.write({"__key__": f"s{n}", "jpg": PHOTOS[n], "pyd": [n], **others})
    return tmp_path


def test_items_are_decoded_by_their_extension_and_never_unpickled(folder, executor):
    for n, item in enumerate(items := list(Shards(folder))):
        assert_same(item.pop("jpg")[...], by_pillow(PHOTOS[n]))
        assert item.pop("npy").tolist() == list(range(n)) and pickle.loads(item.pop("pyd")) == [n]
        assert item == {"__key__": f"s{n}", "cls": n, "txt": f"café {n}", "json": {"n": [n]}}
    assert len(items) == 6 and Shards(folder)[-1]["cls"] == 5


@pytest.mark.parametrize(
    ("source", "labels"),
    [
        ("part-09.tar", [2, 3]),
        ("*.tar", [0, 1, 2, 3, 4, 5]),
        ("part-{08..10}.tar", [0, 1, 2, 3, 4, 5]),
        ("part-{1,0}{0..0}.tar", FileNotFoundError),
        ("part-{10,08}.tar", [4, 5, 0, 1]),
        (["part-10.tar", "part-0*"], [4, 5, 0, 1, 2, 3]),
        ("*.zip", FileNotFoundError),
        ([], ValueError),
    ],
)
def test_sources(source, labels, folder, monkeypatch):
    monkeypatch.chdir(folder)
    if isinstance(labels, list):
        shards = Shards(source, columns=["cls"])
        monkeypatch.chdir("..")
        assert [label for (label,) in pickle.loads(pickle.dumps(shards))] == labels
    else:
        with pytest.raises(labels):
            Shards(source)


def test_columns(folder):
    image, label, key = Shards(folder, columns=("png;JPG", "cls", "__key__"))[1]
    assert (image.shape, label, key) == ((20, 30, 3), 1, "s1")
    with pytest.raises(ValueError, match=r"'png', but s0 in .*part-08.tar has only .*'jpg'"):
        Shards(folder, columns=("png",))
    with pytest.raises(TypeError, match="tuple"):
        Shards(folder, columns="jpg")


def test_keys_and_fields(tmp_path):
    palette = Image.new("P", (30, 20), 7)
    palette.putpalette(range(48))
    palette.save(mask := io.BytesIO(), "PNG")
    members = [
        *[("./v1.0/a.seg.png", mask.getvalue()), ("v1.0/a.JPG", PHOTOS[0]), ("b.jpg", PHOTOS[1])],
        *[("v1.0/a.cls", b"\xef\xbb\xbf3\r\n"), ("b.cls", b"4"), ("b.TXT", b"\xef\xbb\xbfx\r\ny")],
        *[("b.json", b"\xef\xbb\xbf[1]"), ("._b.jpg", b"junk"), ("LICENSE", b"MIT")],
    ]
    a, b = shards = Shards(write(tmp_path / "x.TAR", members).parent)
    assert list(a) == ["__key__", "jpg", "seg.png", "cls"]
    assert (a["__key__"], a["cls"], b["cls"], b["txt"], b["json"]) == ("v1.0/a", 3, 4, "x\ny", [1])
    assert_same(a["seg.png"][...], np.full((20, 30), 7, "u1"))
    flip = RandomHorizontalFlip(1, inputs={"seg.png": "mask"})
    (batch,) = Loader(shards, batch_size=1, transform=flip, indices=[0], shuffle=False)
    assert batch["seg.png"].shape == (1, 20, 30) and batch["jpg"].shape == (1, 20, 30, 3)


@pytest.mark.parametrize(
    ("photo", "mask"), [("rgb.png", "mask.png"), ("rgb.png", "gt.png"), ("png", "depth.png")]
)
def test_a_mask_is_not_taken_for_the_image(photo, mask, tmp_path):
    files = {mask: Image.new("L", (30, 20), 7), photo: Image.new("RGB", (30, 20))}
    for name, image in files.items():
        image.save(tmp_path / f"a.{name}")
    path = write(
        tmp_path / "x.tar", [(f"a.{x}", (tmp_path / f"a.{x}").read_bytes()) for x in files]
    )
    item = Shards(path)[0]
    assert [(name, item[name].shape) for name in list(item)[1:]] == [
        (photo, (20, 30, 3)),
        (mask, (20, 30)),
    ]
    assert [x.ndim for x in Shards(path, columns=(mask, photo))[0]] == [2, 3]


def png(image):
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


CLASSES = np.random.default_rng(0).integers(2, size=(20, 30), dtype="u1") * 7


@pytest.mark.parametrize("columns", [None, ("jpg", "mask.png"), ("mask.png", "jpg")])
def test_a_mask_in_colours_is_never_blended(columns, tmp_path):
    mask = png(Image.fromarray(CLASSES).convert("RGB"))
    path = write(tmp_path / "x.tar", [("a.jpg", PHOTOS[0]), ("a.mask.png", mask)])
    shards = Shards(path, columns=columns)
    with pytest.raises(ValueError, match="no role"):
        list(Loader(shards, batch_size=1, transform=RandomResizedCrop(9)))
    with pytest.raises(ValueError, match="image or a mask"):
        pack(shards, tmp_path / "pack", max_size=9)
    roles = columns and tuple(["image" if name == "jpg" else "mask" for name in columns])
    crop = RandomResizedCrop(9, inputs=roles or {"mask.png": "mask"})
    (batch,) = Loader(shards, batch_size=1, transform=crop)
    assert np.unique(batch[roles.index("mask") if roles else "mask.png"]).tolist() == [0, 7]


@pytest.mark.parametrize(("mode", "other"), [("L", "P"), ("P", "P"), ("P", "RGB")])
def test_a_file_named_as_the_image_is_the_image(mode, other, tmp_path):
    files = {"a.img.png": mode, "a.gt.png": other}
    members = [(name, png(Image.fromarray(CLASSES).convert(x))) for name, x in files.items()]
    item = Shards(write(tmp_path / "x.tar", members))[0]
    assert list(item) == ["__key__", "img.png", "gt.png"] and item["img.png"].shape == (20, 30, 3)


def test_a_grey_file_that_is_declared_an_image_is_rgb_from_a_tar_and_from_its_pack(tmp_path):
    grey = encoded(CLASSES[..., None].repeat(3, 2), "grey")
    path = write(tmp_path / "x.tar", [("a.l.jpg", PHOTOS[0]), ("a.r.jpg", grey)])
    pack(shards := Shards(path, columns=("l.jpg", "r.jpg")), tmp_path / "pack")
    flip = RandomHorizontalFlip(1, inputs=("image", "image"))
    for data in shards, Shards(tmp_path / "pack"):
        assert data[0][1].shape == (20, 30)
        ((_, right),) = Loader(data, batch_size=1, transform=flip, shuffle=False)
        assert_same(right[0], by_pillow(grey)[:, ::-1])
        assert_same(flip(*data[0])[1], by_pillow(grey)[:, ::-1])


def test_a_glob_that_matches_a_folder_and_its_files_gives_each_once(folder):
    assert len(Shards(f"{folder}/**", columns=("cls",))) == 6


@pytest.mark.parametrize("record", [512, 10240, 1 << 16, 1 << 20])
def test_an_archive_may_have_records_of_any_usual_size(record, tmp_path, monkeypatch):
    for count in range(1, 22):
        with monkeypatch.context() as writing:
            writing.setattr(tarfile, "RECORDSIZE", record)
            members = [("a.txt", b""), *[(f"{n}.cls", b"1") for n in range(count)]]
            path = write(tmp_path / "x.tar", members[count % 2 :])
        assert len(Shards(path)) == len(members) - count % 2


def test_a_hard_link_is_read_and_a_symbolic_one_refused(tmp_path):
    (tmp_path / "a.cls").write_text("5")
    os.link(tmp_path / "a.cls", tmp_path / "b.cls")
    (tmp_path / "c.cls").symlink_to("a.cls")
    for name, members in ("hard.tar", "ab"), ("soft.tar", "ac"):
        with tarfile.open(tmp_path / name, "w") as archive:
            for member in members:
                archive.add(tmp_path / f"{member}.cls", f"{member}.cls")
    assert list(Shards(tmp_path / "hard.tar", columns=("cls",))) == [(5,), (5,)]
    with pytest.raises(OSError, match=r"c\.cls in .* no plain file"):
        Shards(tmp_path / "soft.tar")


def test_a_loader_resumes_exactly_on_each_rank(folder):
    def loader(rank):
        shards, crop = Shards(folder, columns=("jpg", "cls")), RandomResizedCrop(8)
        return Loader(shards, batch_size=1, transform=crop, seed=0, rank=rank, world_size=2)

    labels = []
    for rank in range(2):
        unbroken, broken, resumed = list(loader(rank)), loader(rank), loader(rank)
        next(iter(broken))
        resumed.load_state_dict(json.loads(json.dumps(broken.state_dict())))
        assert [x.tobytes() for x, _ in resumed] == [x.tobytes() for x, _ in unbroken[1:]]
        labels += [int(y[0]) for _, y in unbroken]
    assert sorted(labels) == list(range(6))


@pytest.mark.parametrize(
    "fault", ["a byte", "the end", "a member", "a header", "gzip", "two in one", "zeros"]
)
def test_a_damaged_archive_is_refused_when_it_is_opened(fault, tmp_path):
    members = [(f"{n}.cls", b"1") for n in range(20)]
    path = write(tmp_path / "x.tar", members, "w:gz" if fault == "gzip" else "w")
    content = path.read_bytes()
    faults = {"a byte": content[:-1], "the end": content[:2048], "a member": content[:1536]}
    faults |= {"a header": content[:1024] + b"x" + content[1025:], "two in one": content * 2}
    faults["zeros"] = content[:2048].ljust(len(content), b"\0")  # a download that was broken off
    path.write_bytes(faults.get(fault, content))
    with pytest.raises(OSError, match=r"x\.tar"):
        Shards(path)


@pytest.mark.parametrize(
    "members",
    [
        [("a.cls", b"1"), ("a.CLS", b"2")],
        [("a.cls", b"cat")],
        [("a.txt", b"\xff")],
        [("a.json", b"{")],
        [("a.npy", pickle.dumps([1]))],
        [("a.jpg", b"404")],
    ],
)
def test_a_bad_member_is_named(members, tmp_path):
    with pytest.raises(OSError, match=r"(?i)a\.\w+ in .*x\.tar|x\.tar has a\.cls twice"):
        Shards(write(tmp_path / "x.tar", members))[0]


def test_an_archive_that_is_rewritten_is_an_error(tmp_path, executor):
    path = write(tmp_path / "x.tar", [("a.cls", b"1"), ("b.cls", b"2")])
    os.utime(path, (0, 0))
    shards = Shards(path)
    write(path, [("b.cls", b"2"), ("a.cls", b"1")])
    with pytest.raises(OSError, match=r"x\.tar has changed"):
        shards[0]


def test_a_member_beyond_4_gib(tmp_path, executor):
    filler, photo = tarfile.TarInfo("a.bin"), tarfile.TarInfo("b.jpg")
    filler.size, photo.size = 2**32 + 512, len(PHOTOS[2])
    with open(tmp_path / "x.tar", "wb") as file:
        file.write(filler.tobuf())
        file.seek(filler.size, os.SEEK_CUR)  # a hole, which takes no space
        file.write(photo.tobuf() + PHOTOS[2].ljust(10240, b"\0"))
    assert_same(Shards(tmp_path / "x.tar")[1]["jpg"][...], by_pillow(PHOTOS[2]))
