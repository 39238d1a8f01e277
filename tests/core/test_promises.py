"""Programs keep working, and stored data keeps opening. The fixtures are never regenerated."""

import inspect
import json
import pickle
import zlib
from pathlib import Path

import numpy as np
import pytest

import augpad

FIXTURES = Path(__file__).parents[1] / "fixtures"
FOLDERS = [path.parent.name for path in Path(augpad.__file__).parent.glob("*/__init__.py")]
# The released default gave a wrong result, as the changelog tells; or there was none.
NEW_DEFAULTS = {
    ("Loader", "batch_size"): "None",
    ("Loader", "shuffle"): "None",
    ("AugmentedDataset", "seed"): "None",
}
GRID = np.arange(63).reshape(7, 9)


def stored(name):
    return json.loads((FIXTURES / name).read_bytes())


@pytest.mark.parametrize(("name", "released"), stored("signatures.json").items())
def test_released_signatures_are_still_offered(name, released):
    if name.startswith("nn."):
        pytest.importorskip("torch")
    plan = augpad.Pad(1).sample(GRID)
    offered = inspect.signature(
        eval(name, {**vars(augpad), "nn": name[:3] == "nn." and augpad.nn, "plan": plan})
    )
    described = [[p.name, p.kind.name, repr(p.default)] for p in offered.parameters.values()]
    if name == "plan.invert":  # whose first argument keywords may replace
        described[0][2] = released[0][2]
    released = [[p, kind, NEW_DEFAULTS.get((name, p), default)] for p, kind, default in released]
    assert [entry for entry in described if entry in released] == released
    for _, kind, default in [entry for entry in described if entry not in released]:
        assert kind.startswith("VAR_") or (kind == "KEYWORD_ONLY" and "_empty" not in default)


def test_nothing_else_is_public():
    public = {name for name in vars(augpad) if not name.startswith("_")}
    assert public - {*FOLDERS, "nn"} == set(augpad.__all__) <= set(dir(augpad))
    for layer in set(FOLDERS) - {"transforms", "timm"}:
        assert all(name.startswith("_") for name in vars(getattr(augpad, layer)))


@pytest.mark.parametrize("name", ["pad", "crop", "preview", "Loader", "MixUp", "AutoAugment"])
def test_a_name_imports_what_it_needs_when_it_is_first_used(python, name):
    code = f"import sys, augpad; print('augpad.arrays' in sys.modules, augpad.{name}.__name__)"
    assert python(code=code).split() == ["False", name]


def test_a_pickle_opens_before_its_classes_are_imported(python):
    code = f"""
import pickle, numpy
for item, expected in pickle.load(open({str(FIXTURES / "format1.pickle")!r}, "rb")):
    print(getattr(item, "apply", item)(numpy.arange(63).reshape(7, 9)).tolist() == expected)
"""
    assert set(python(code=code).split()) == {"True"}


def test_format_1_transforms_and_plans_open():
    for item, expected in pickle.loads((FIXTURES / "format1.pickle").read_bytes()):
        assert getattr(item, "apply", item)(GRID).tolist() == expected


def test_a_format_1_to_tensor_opens():
    torch = pytest.importorskip("torch")
    transform = pickle.loads((FIXTURES / "format1_to_tensor.pickle").read_bytes())
    assert transform(GRID).dtype == torch.float16


def test_a_format_1_loader_state_opens():
    fixture = stored("format1_loader.json")
    loader = augpad.Loader(
        np.stack([GRID] * 9), range(9), batch_size=2, transform=augpad.PadCrop(3)
    )
    loader.load_state_dict(fixture["state"])
    assert [[x[:, 3, 4].tolist(), y.tolist()] for x, y in loader] == fixture["rest"]


def test_a_format_2_loader_state_opens():
    fixture = stored("format2_loader.json")
    order = {"indices": [1, 2, 3, 5, 8], "weights": range(1, 10), "repeats": 2}
    loader = augpad.Loader(
        np.stack([GRID] * 9), range(9), batch_size=2, transform=augpad.PadCrop(3), **order
    )
    loader.load_state_dict(fixture["state"])
    assert [[x[:, 3, 4].tolist(), y.tolist()] for x, y in loader] == fixture["rest"]


def test_stored_resizes_warps_and_colours_keep_their_draws(executor):
    image = (np.arange(9 * 11 * 3).reshape(9, 11, 3) * 7 % 256).astype("u1")
    for step, digests, plan in pickle.loads((FIXTURES / "format1_more_steps.pickle").read_bytes()):
        assert [zlib.crc32(step(image, key=key).tobytes()) for key in range(8)] == digests
        assert zlib.crc32(plan.apply(image).tobytes()) == digests[3]


def test_a_newer_format_is_refused():
    restore, (_, *arguments), _ = augpad.Pad(1).__reduce__()
    with pytest.raises(ValueError, match="upgrade"):
        restore(3, *arguments)


def test_format_2_pickles_open_and_keep_their_draws(executor):
    """Each entry has a step, the checksums of its batches under four keys, and perhaps a plan."""
    images = (np.arange(4 * 9 * 11 * 3).reshape(4, 9, 11, 3) * 7 % 256).astype("u1")
    entries, (loader, rest) = pickle.loads((FIXTURES / "format2.pickle").read_bytes())
    for step, digests, plan in entries:
        assert [zlib.crc32(step(images, key=key).tobytes()) for key in range(4)] == digests
        assert plan is None or zlib.crc32(plan.apply(images).tobytes()) == digests[3]
    assert [zlib.crc32(x.tobytes()) for x, _ in loader] == rest


def test_stored_warps_and_value_steps_keep_their_draws():
    for step, call, digests, plan in pickle.loads(
        (FIXTURES / "format2_more_steps.pickle").read_bytes()
    ):
        results = [*[step(**call, key=key) for key in range(4)], plan.apply(**call)]
        assert [zlib.crc32(each["image"].tobytes()) for each in results] == [*digests, digests[3]]
