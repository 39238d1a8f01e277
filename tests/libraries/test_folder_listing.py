"""Which files an `ImageFolder` lists, and with what labels."""

import copy
import json
import os
import pickle
import random
import shutil
import unicodedata

import numpy as np
import pytest
import torch
from PIL import Image

from augpad import ImageFolder, Loader

pytestmark = pytest.mark.filterwarnings("error")


def make(root, *names):
    """Files whose pixels are their number."""
    for number, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), number).save(root / name, format="PNG")
    return root


@pytest.fixture
def root(tmp_path):
    return make(tmp_path / "photos", *[f"{'abc'[n // 2]}/{n}.png" for n in range(6)])


@pytest.mark.parametrize("split", ["val", "valid", "validation", "test", "Test"])
def test_a_held_out_split_takes_the_classes_of_train(split, tmp_path, monkeypatch):
    train = "Train" if split.istitle() else "train"
    make(tmp_path, *[f"{train}/{name}/0.png" for name in "abc"], f"{split}/c/0.png")
    (tmp_path / split / "a").mkdir()
    (tmp_path / "link").symlink_to(split)
    monkeypatch.chdir(tmp_path / split)
    for path in tmp_path / split, f"../{split}/", ".", "../link":
        folder = ImageFolder(path)
        assert (folder.classes, folder.targets) == (["a", "b", "c"], [2])
    assert ImageFolder(".", classes=["c", "a"]).targets == [0]


def test_other_folders_keep_their_own_classes(tmp_path):
    make(tmp_path, "train/a/0.png", "train/b/0.png", "other/b/0.png", "test/unknown/0.png")
    make(tmp_path, "alone/val/b/0.png", "alone/train")
    for name, classes in ("other", ["b"]), ("test", ["unknown"]), ("alone/val", ["b"]):
        assert ImageFolder(tmp_path / name).classes == classes


@pytest.mark.parametrize("forms", [("NFC", "NFD"), ("NFD", "NFC")])
def test_accents_match_in_either_unicode_form(forms, tmp_path):
    known, stored = (unicodedata.normalize(form, "éclair") for form in forms)
    make(tmp_path, f"train/{known}/0.png", "train/flan/0.png", f"val/{stored}/0.png")
    label = ImageFolder(tmp_path / "train").class_to_idx[known]
    assert ImageFolder(tmp_path / "val")[0][1] == label
    assert ImageFolder(tmp_path / "val", classes=["a", "b", known])[0][1] == 2


def test_extensions_choose_the_files(tmp_path):
    make(tmp_path, "a/0.AVIF", "a/1.gif", "a/2.jfif", "a/3.jpe", "a/4.png", "a/5.tga")
    for extensions, expected in (None, [0, 1, 2, 3, 4]), (".TGA", [5]), (["png", ".avif"], [0, 4]):
        assert [x[0, 0, 0] for x, _ in ImageFolder(tmp_path, extensions=extensions)] == expected
    with pytest.raises(FileNotFoundError, match=r"ends in \.jp2\..*extensions="):
        ImageFolder(tmp_path, extensions=[".jp2"])


def test_system_folders_and_links_in_a_circle_are_skipped(root):
    before = ImageFolder(root)
    make(root, "__MACOSX/a/._0.png", "a/__MACOSX/0.png", "a/@eaDir/0.png/thumb.jpg", "../x/0.png")
    links = {"loop": "loop", "here": ".", "up": "..", "a/up": "../..", "a/loop.png": "loop.png"}
    for name, target in (links | {"b/one": "two", "b/two": "one"}).items():
        (root / name).symlink_to(target)
    after = ImageFolder(root)
    assert (after.classes, after.samples) == (before.classes, before.samples)


def test_folders_that_link_to_each_other_are_listed_once_in_each(root):
    (root / "a" / "b").symlink_to("../b")
    (root / "b" / "a").symlink_to("../a")
    (root / "cc").symlink_to("c")
    assert [x[0, 0, 0] for x, _ in ImageFolder(root)] == [0, 1, 2, 3, 2, 3, 0, 1, 4, 5, 4, 5]


def test_inode_numbers_may_all_be_zero(root, monkeypatch):
    def without_inodes(stat):
        def call(*arguments, **options):
            mode, _, *rest = stat(*arguments, **options)
            return os.stat_result((mode, 0, *rest))

        return call

    (root / "a" / "up").symlink_to(root)
    with monkeypatch.context() as patch:
        for name in "stat", "lstat":
            patch.setattr(os, name, without_inodes(getattr(os, name)))
        assert len(ImageFolder(root)) == 6


def test_a_relative_root_outlasts_a_change_of_directory_and_a_move(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = ImageFolder("photos")
    assert folder.samples[0][0] == os.path.join("photos", "a", "0.png")
    monkeypatch.chdir(root)
    stored = pickle.dumps(folder)
    assert folder.verify() == pickle.loads(stored).verify() == []
    (tmp_path / "moved").mkdir()
    monkeypatch.chdir(tmp_path / "moved")
    shutil.move(root, ".")
    assert pickle.loads(stored).verify() == []


@pytest.mark.parametrize(
    "edit",
    [
        "s[1] = s[5]",
        "s[::2] = iter(s[3:])",
        "del s[1]",
        "del s[1:4]",
        "s.append(s[0])",
        "s.extend(s)",
        "s.insert(-2, s[0])",
        "s.pop(0)",
        "s.remove(s[2])",
        "s.clear()",
        "s.reverse()",
        "s.sort(key=lambda each: -each[1])",
        "s += s[:1]",
        "s *= 2",
        "Random(0).shuffle(s)",
    ],
)
def test_targets_follow_each_edit_of_samples(edit, root):
    original = ImageFolder(root)
    for folder in pickle.loads(pickle.dumps(original)), copy.copy(original), original:
        expected, targets = list(folder.samples), folder.targets
        for samples in expected, folder.samples:
            exec(edit, {"s": samples, "Random": random.Random})
        assert folder.samples == expected
        assert targets == folder.targets == [y for _, y in expected] == [y for _, y in folder]


def test_assignments_and_new_labels_reach_the_items_and_a_loader(root):
    folder = ImageFolder(root, cache=True)
    folder.samples = folder.samples[1:5]
    assert folder.targets == [0, 1, 1, 2]
    loader, old = Loader(folder, batch_size=4, shuffle=False), folder.targets
    for labels in [4, 5, 6, 7], np.arange(4, 8), torch.arange(4, 8):
        folder.targets = labels
        folder.targets[0], folder.targets[2:] = 9, np.zeros(2, int)
        ((x, y),) = loader
        assert y.tolist() == folder.targets == [y for _, y in folder.samples] == [9, 5, 0, 0]
        assert x[:, 0, 0, 0].tolist() == [1, 2, 3, 4]
    assert old == [0, 1, 1, 2]


def test_both_are_plain_lists_to_other_code(root):
    folder = ImageFolder(root)
    assert json.loads(json.dumps(folder.targets)) == torch.tensor(folder.targets).tolist()
    for each in folder.samples, folder.targets:
        assert b"augpad" not in pickle.dumps(each)
        assert type(copy.copy(each)) is type(each[:]) is list


@pytest.mark.parametrize(
    "edit",
    [
        "f.targets = [0]",
        "f.targets[:2] = []",
        "del f.targets[0]",
        "f.targets.append(0)",
        "f.targets.sort()",
        "f.targets[f.targets == 2] = 1",
    ],
)
def test_labels_cannot_part_from_their_images(edit, root):
    folder = ImageFolder(root)
    with pytest.raises((TypeError, ValueError), match=r"edit only samples|np\.array"):
        exec(edit, {"f": folder})
    assert folder.targets == [y for _, y in folder] == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("names", [("samples", "targets"), ("targets", "samples")])
def test_picking_both_lists_by_the_same_indices_gives_no_wrong_labels(names, root):
    folder, order = ImageFolder(root), [4, 0, 3, 1, 5, 2]
    with pytest.raises(ValueError, match="edit only samples"):
        for name in names:
            setattr(folder, name, [getattr(folder, name)[n] for n in order])
    folder = ImageFolder(root)
    picked = {name: [getattr(folder, name)[n] for n in order] for name in names}
    for name in names:
        setattr(folder, name, picked[name])
    assert [(x[0, 0, 0], y) for x, y in folder] == [(n, n // 2) for n in order]
