"""The ranks of a `Loader` share a seed or say that they do not, and none waits for ever."""

import json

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
