"""The ranks of a `Loader` agree on a seed and on the end of a stream, and none waits for ever."""

import json
import os
from pathlib import Path

import pytest
from loader_cases import draw_for

FAULTS = Path(__file__).parents[1] / "rank_faults.py"
PROGRAM = """if True:
    import datetime, json
    import numpy as np, torch, torch.distributed as distributed, augpad
    from augpad.data import _ranks

    distributed.init_process_group("gloo")
    rank, seen = distributed.get_rank(), {}

    def make(size, **options):
        options = {"batch_size": size, "shuffle": True} | options
        return augpad.Loader(np.zeros((40, 2, 2)), np.arange(40), **options)

    def note(name, loader):
        try:
            seen[name] = [index for _, indices in loader for index in indices.tolist()]
        except (ValueError, RuntimeError) as error:
            seen[name] = str(error)

    _ranks._SECONDS_FOR_ALL = 60  # however busy the machine is
    note("a seed for each", make(2, seed=42 + rank))
    note("one seed", make(2, seed=42))
    note("a seed for each, later", make(2, seed=42 + rank))
    note("in order", make(2, seed=42 + rank, shuffle=False, transform=augpad.PadCrop(1)))
    note("weighted", make(2, seed=42 + rank, weights=np.ones(40)))
    torch.manual_seed(rank)
    for epoch in range(2):
        note(f"no seed {epoch}", make(2))
    torch.manual_seed(0)
    note("seed of rank 0", make(2, world_size=1))

    _ranks._SECONDS_FOR_ALL = _ranks._SECONDS_FOR_RANK_0 = 0.1
    for early in range(2):
        for seed in None, 7:
            loader = make(3 + early, seed=seed)
            if rank == early:
                next(iter(loader))
            distributed.barrier()
            note(f"peek on rank {early} with seed {seed}", loader)

    distributed.barrier()
    if rank == 0:
        store = distributed.distributed_c10d._get_default_store()
        store.set_timeout(datetime.timedelta(seconds=1))
        note("unpaired", make(2))
    with open(f"rank{rank}.json", "w") as file:
        json.dump(seen, file)
    distributed.barrier()
    distributed.destroy_process_group()
"""


def test_two_ranks_in_each_way_of_seeding(torchrun, tmp_path):
    (tmp_path / "ranks.py").write_text(PROGRAM)
    torchrun("ranks.py")
    first, second = (json.loads((tmp_path / f"rank{rank}.json").read_text()) for rank in (0, 1))
    for name in "a seed for each", "a seed for each, later":
        for error in first[name], second[name]:
            assert all(part in error for part in ("seed=42", "seed=43", "the same seed"))
    peeks = [name for name in first if name.startswith("peek")]
    for name in "one seed", "in order", "no seed 0", "no seed 1", *peeks:
        assert sorted(first[name] + second[name]) == list(range(40)), name
    assert first["no seed 1"] != first["no seed 0"] == first["seed of rank 0"][::2]
    assert len(first["weighted"]) == len(second["weighted"]) == 20
    assert "world_size=1" in first["unpaired"]


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_streams_that_end_or_fail_and_then_a_rank_that_is_killed(torchrun, tmp_path):
    assert "SIGKILL" in torchrun(FAULTS, "first", fails=True)
    first, second = (json.loads((tmp_path / f"rank{rank}.json").read_text()) for rank in (0, 1))
    for name, expected in {
        "5 and 3": ([[0, 1], [2, 3]], [[100, 101], [102]]),
        "5 and 3, uneven": ([[0, 1], [2, 3], [4]], [[100, 101], [102]]),
        "sized": ([[0, 1], [2, 3]], [[100, 101], [102]]),
        "samplers": ([[0, 2]], [[1, 3]]),
        "dealt": ([[0, 2], [4]], [[1, 3], [4]]),
    }.items():
        assert (first[name], second[name]) == expected, name
    assert first["resumed"] == [[0, 1], [2, 3], [4, 5, 6], [7, 8]]
    assert second["resumed"] == [[100 + n for n in batch] for batch in first["resumed"]]
    assert first["epochs"] == [[[0, 1], [2, 3], [4, 5], [6, 7]]] * 8
    assert second["epochs"] == [[[100, 101], [102, 103], [104, 105], [106, 107]]] * 8
    assert first["early"] == second["early"] == [[0, 1], [2, 3]] * 2 + [[4, 5], [6]]
    for name, complaint in {
        "out of step": "leave their loops together",
        "empty": "no samples on rank 1",
        "raises": "the disk is gone",
    }.items():
        assert complaint in first[name] and complaint in second[name]
    assert "must have the same stream" in f"{first['not the same']}{second['not the same']}"
    dealt = first["dealt at random"] + second["dealt at random"]
    assert sorted([index for batch in dealt for index in batch]) == list(range(40))

    assert len(json.loads((tmp_path / "checkpoint.json").read_text())[1]) == 12
    torchrun(FAULTS, "again", ranks=3)
    _, seen = json.loads((tmp_path / "checkpoint.json").read_text())
    assert sorted(seen) == [[index, draw_for(0, index)] for index in range(30)]
