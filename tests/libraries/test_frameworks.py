"""A `Loader` in Lightning and Accelerate, and on Hugging Face's data sets."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from augpad import Compose, Loader, RandomCrop, ToTensor

PROGRAM = Path(__file__).parents[1] / "framework_run.py"


def check(ranks):
    """Each rank recorded the indices that it saw of 11 samples."""
    evenly = 11 + len(ranks) - 1
    for name in "fit epoch 0", "fit epoch 1", "accelerate":
        seen = [index for rank in ranks for index in rank[name]]
        assert set(seen) == set(range(11)) and len(seen) == evenly, name
    assert ranks[0]["fit epoch 0"] != ranks[0]["fit epoch 1"]
    for name in "validate", "test", "predict":
        assert sorted(index for rank in ranks for index in rank[name]) == list(range(11)), name
    for rank in ranks:
        assert rank["resumed"] == rank["accelerate"][2:]
        assert sorted(rank["gathered"]) == list(range(11))
    assert ranks[0]["alone"] == list(range(11))
    assert ranks[0]["own share"] == list(range(0, 11, len(ranks)))
    assert len({key for rank in ranks for key in rank["keys of repeats"]}) == 2 * len(ranks)


@pytest.mark.filterwarnings("ignore")
def test_on_one_process(tmp_path, monkeypatch):
    import framework_run

    monkeypatch.chdir(tmp_path)
    check([framework_run.run(1)])


def test_on_two_processes(torchrun, tmp_path):
    torchrun(PROGRAM)
    check([json.loads((tmp_path / f"rank{rank}.json").read_text()) for rank in (0, 1)])


def test_a_hugging_face_data_set():
    import datasets

    rng = np.random.default_rng(0)
    pictures = [
        Image.fromarray(rng.integers(256, size=(9 + n, 12, 3), dtype="u1")) for n in range(5)
    ]
    boxes = [[[1.0, 2.0, 7.0, 8.0]] * n for n in range(5)]
    dataset = datasets.Dataset.from_dict({"image": pictures, "bboxes": boxes, "label": range(5)})
    transform = Compose([RandomCrop(8), ToTensor()], seed=0)
    (batch,) = Loader(dataset, batch_size=5, transform=transform)
    assert sorted(batch["label"].tolist()) == list(range(5))
    for image, moved, n in zip(*batch.values(), strict=True):
        expected = transform(image=pictures[n], bboxes=boxes[n], key=(0, int(n)))
        assert torch.equal(image, expected["image"]) and moved == expected["bboxes"]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_seeded_transform_in_the_processes_of_a_hugging_face_map():
    import datasets

    def corners():
        crop, grid = RandomCrop(2, seed=0), np.arange(10_000).reshape(100, 100)
        dataset = datasets.Dataset.from_dict({"number": range(16)})
        return list(dataset.map(lambda _: {"corner": crop(grid)[0, 0]}, num_proc=4)["corner"])

    first = corners()
    assert len(set(first)) == 16 and corners() == first
