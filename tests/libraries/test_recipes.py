"""The manual's recipes, with the real libraries on two ranks, go on as if they had not stopped."""

import io
import json
import math
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("transformers", reason="the oldest torch is too old for it")

import datasets
import webdataset
from recipe_run import RECIPES

PROGRAM = Path(__file__).parents[1] / "recipe_run.py"
COUNT = 56  # 7 batches of 4 on each rank


def write_data(root):
    rng, files = np.random.default_rng(0), []
    for number in range(COUNT):
        pixels = rng.integers(256, size=[(48, 48), (36, 60), (60, 36)][number % 3], dtype="u1")
        picture = Image.fromarray(pixels).convert("RGB" if number % 8 else "L")
        picture.save(file := io.BytesIO(), "JPEG")
        files.append(file.getvalue())
        folder = root / "photos" / "train" / f"class{number % 4}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.jpg").write_bytes(files[-1])
    (root / "shards").mkdir()
    for shard, numbers in enumerate(np.split(np.arange(COUNT), [13, 26, 42])):  # of unequal sizes
        images = [{"bytes": files[n], "path": None} for n in numbers]
        rows = datasets.Dataset.from_dict({"image": images, "label": numbers % 4})
        rows.cast_column("image", datasets.Image()).to_parquet(root / "rows" / f"{shard}.parquet")
        with webdataset.TarWriter(str(root / "shards" / f"{shard}.tar")) as tar:
            for n in numbers:
                photo = files[n][:-200] if n == 20 else files[n]
                tar.write({"__key__": str(n), "jpg": photo, "txt": f"A café, {'seen ' * n}"})


def test_each_recipe_resumes_in_mid_epoch(torchrun, tmp_path):
    """They share one test, as the ranks take longer to import the libraries than to run them."""
    write_data(tmp_path)
    environment = {"ACCELERATE_USE_CPU": "1", "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    torchrun(PROGRAM, *RECIPES, **environment)
    ranks = [json.loads((tmp_path / f"rank{rank}.json").read_text()) for rank in (0, 1)]
    for name in RECIPES:
        first, second = (rank[name]["whole"] for rank in ranks)
        assert len(first) == len(second) >= 14, name
        repeated = 2 * (name == "buckets")  # of whose 15 batches each epoch has one on both ranks
        assert len({inputs for inputs, _, _ in first + second}) == 2 * len(first) - repeated, name
        assert [weights for _, _, weights in first] == [weights for _, _, weights in second], name
        for rank in ranks:
            whole = rank[name]["whole"]
            for stop, rest in rank[name]["resumed"].items():
                saved_at = len(whole) - len(rest)
                assert int(stop) - 2 <= saved_at <= int(stop), (name, stop)
                assert rest == whole[saved_at:], (name, stop)

    rates = [rate / 0.01 for _, rate, _ in ranks[0]["accelerate"]["whole"]]
    assert rates == pytest.approx([(1 + math.cos(math.pi * n / 28)) / 2 for n in range(28)])
    assert [round(rate, 2) for rate in rates[7::7]] == [0.85, 0.5, 0.15]
