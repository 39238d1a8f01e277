"""What version 0.1.0 stored still opens, and gives the same results. See `tests/stored`."""

import io
import json
import pickle
import tarfile
from pathlib import Path

import pytest
import torch
from stored.uses import differences, evaluate, summary, write_photos
from versions import needs_torch

import augpad

with tarfile.open(Path(__file__).parents[1] / "fixtures" / "version_0_1.tar.xz") as archive:
    FILES = {member.name: archive.extractfile(member).read() for member in archive}
RECORDS = {record["name"]: record for record in json.loads(FILES["index.json"])}
MISTAKES = [name for name in RECORDS if name.startswith("mistake ")]
RIGHT = [name for name in RECORDS if name not in MISTAKES]


def opened(name, kind="pickle"):
    data = FILES[f"{name}.{kind}"]
    if kind == "pickle":
        return pickle.load(io.BytesIO(data))
    if kind == "pt":
        return torch.load(io.BytesIO(data), weights_only=False)
    if kind == "json":
        return augpad.from_dict(json.loads(data))
    loader = evaluate(RECORDS[name]["made"])
    loader.load_state_dict(json.loads(data))
    return loader


def case(name, *more):
    return pytest.param(name, *more, marks=[needs_torch(2, 5)] * ("torch generator" in name))


def files_of(names):
    return [case(name, kind) for name in names for kind in RECORDS[name]["files"]]


def assert_stored_result(name, it):
    record = RECORDS[name]
    assert differences(summary(evaluate(record["use"], it=it)), record["result"]) == []


@pytest.fixture(scope="module")
def folder_with_photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        write_photos()
    return folder


@pytest.fixture(autouse=True)
def beside_the_photos(folder_with_photos, monkeypatch):
    monkeypatch.chdir(folder_with_photos)


@pytest.mark.parametrize(("name", "kind"), files_of(RIGHT))
def test_a_stored_object_gives_the_stored_result(name, kind):
    it = opened(name, kind)
    assert type(it).__name__ == RECORDS[name]["type"]
    assert_stored_result(name, it)


@pytest.mark.parametrize("name", [case(name) for name in RIGHT if RECORDS[name]["again"]])
def test_keys_seeds_and_orders_give_the_stored_result(name, executor):
    assert_stored_result(name, evaluate(RECORDS[name]["made"]))


@pytest.mark.parametrize("name", [case(n) for n in RIGHT if "pickle" in RECORDS[n]["files"]])
def test_an_opened_object_can_be_stored_again(name):
    assert_stored_result(name, pickle.loads(pickle.dumps(opened(name))))


@needs_torch(2, 5)
@pytest.mark.parametrize("name", ["module Pad", "module Augment", "drawn Compose nested"])
def test_modules_and_steps_load_with_weights_only(name):
    import augpad.nn  # noqa: F401 (tells torch that augpad's classes are safe)

    assert_stored_result(name, torch.load(io.BytesIO(FILES[f"{name}.pt"]), weights_only=True))


@pytest.mark.parametrize(("name", "kind"), files_of(MISTAKES))
def test_a_stored_mistake_still_opens(name, kind):
    assert type(opened(name, kind)).__name__ == RECORDS[name]["type"]


# Nothing in these tells a mistake from an argument that was meant, or the mistake is corrected.
NOT_REFUSED = ("that is a width", "that is a flag", "without shuffle", "a fraction", "for others")


@pytest.mark.parametrize("name", [name for name in MISTAKES if not name.endswith(NOT_REFUSED)])
def test_a_stored_mistake_raises_at_its_first_call(name):
    it, image = opened(name), torch.arange(3 * 8 * 8, dtype=torch.uint8).view(3, 8, 8)
    with pytest.raises((TypeError, ValueError), match=r"Pass|pass|Put|put|Say which|Give|Use"):
        if isinstance(it, augpad.Loader | augpad.AugmentedDataset):
            next(iter(it))
        elif "plan" in name:
            it.apply(evaluate("IMAGES[0]"))
        elif "visibility" in name:
            it(image=image.permute(1, 2, 0).numpy(), bboxes=[[1, 1, 5, 5]], key=1)
        else:
            it(image)


def test_both_formats_of_a_state_are_among_the_fixtures():
    states = [json.loads(data) for name, data in FILES.items() if name.endswith(".state")]
    assert {state["format"] for state in states} == {1, 2}


@pytest.mark.parametrize("name", ["RandomCrop", "ColorJitter", "MixUp"])
def test_other_draws_are_noticed(name):
    with pytest.raises(AssertionError):
        assert_stored_result(f"seeded {name}", opened(f"drawn {name}"))
