import json

import numpy as np
import oracle
import pytest
import torch
from oracle import MEAN, STD
from torch.utils.data import DataLoader
from worker_data import Grids, UncheckedCifar

import augpad
from augpad import (
    AugmentedDataset,
    Compose,
    Loader,
    Normalize,
    PadCrop,
    RandomHorizontalFlip,
    ToTensor,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*fork", "ignore:This DataLoader")
WORKERS = [
    {"num_workers": 1},
    {"num_workers": 2},
    {"num_workers": 2, "persistent_workers": True},
    {"num_workers": 2, "persistent_workers": True, "multiprocessing_context": "spawn"},
]
RECIPE = Compose([PadCrop(4), RandomHorizontalFlip(), ToTensor(), Normalize(MEAN, STD)])


def centres(loader):
    return [tuple(images[:, 4, 4].tolist()) for images, _ in loader]


@pytest.mark.parametrize("options", WORKERS[1:])
@pytest.mark.parametrize("seed", [None, 0, np.random.default_rng(0)])
def test_no_worker_or_epoch_repeats_another(seed, options):
    loader = DataLoader(Grids(PadCrop(4, seed=seed)), 16, **options)
    assert len(set(centres(loader) + centres(loader))) == 4


def test_seeding_torch_repeats_a_run_with_workers():
    def run():
        torch.manual_seed(0)
        return centres(DataLoader(Grids(PadCrop(4, seed=0)), 16, num_workers=2))

    assert run() == run()


def test_a_worker_uses_one_thread():
    assert next(iter(DataLoader(Grids(), num_workers=1)))[1] == 1


@pytest.mark.parametrize("options", [{}, *WORKERS])
def test_keyed_draws_do_not_depend_on_workers(options):
    dataset = AugmentedDataset(Grids(), PadCrop(4), seed=7)
    loader = DataLoader(dataset, 8, **options)
    assert len(set(centres(loader) + centres(loader))) == 8
    for epoch in 0, 1:
        dataset.set_epoch(epoch)
        draws = [[oracle.draw(7, (epoch, i), "PadCrop", 0, a, 9) for a in "HW"] for i in range(32)]
        assert list(sum(centres(loader), ())) == [9 * top + left for top, left in draws]


def test_two_ranks(torchrun, tmp_path):
    (tmp_path / "ranks.py").write_text("""if True:
        import json
        import numpy as np, torch.distributed as distributed, augpad

        grid, transform = np.arange(81).reshape(9, 9), augpad.PadCrop(4, seed=0)
        loader = augpad.Loader(np.zeros((9, 2, 2)), np.arange(9), batch_size=2)
        distributed.init_process_group("gloo")
        seen = {"draws": [int(transform(grid)[4, 4]) for _ in range(9)]}
        seen["samples"] = [index for _, indices in loader for index in indices.tolist()]
        seen["state"] = loader.state_dict()
        with open(f"rank{distributed.get_rank()}.json", "w") as file:
            json.dump(seen, file)
        distributed.destroy_process_group()
    """)
    torchrun("ranks.py")
    first, second = (json.loads((tmp_path / f"rank{rank}.json").read_text()) for rank in (0, 1))
    assert first["draws"] != second["draws"] and first["state"] == second["state"]
    assert len(first["samples"]) == len(second["samples"]) == 5
    assert set(first["samples"] + second["samples"]) == set(range(9))


def test_with_to_tensor_or_a_device_every_output_is_a_tensor(batch):
    for images in batch, torch.from_numpy(batch):
        for options in (
            {"transform": RECIPE},
            {"device": "cpu"},
            {"device": "meta", "transform": RECIPE},
        ):
            x, y = next(iter(Loader(images, list(range(12)), batch_size=5, **options)))
            assert x.device.type == y.device.type == options.get("device", "cpu")
            assert x.shape == ((5, 3, 32, 32) if "transform" in options else (5, 32, 32, 3))


def test_all_of_cifar_10_matches_the_oracle(cifar_folder):
    """One by one in a DataLoader, and in batches from planar memory."""
    assert augpad.backend_info()["native"]
    cifar = UncheckedCifar(cifar_folder)
    assert cifar.data.strides == (3072, 32, 1, 1024)
    dataset = AugmentedDataset(cifar, RECIPE, seed=1)
    dataset.set_epoch(0)
    batches = Loader(
        cifar.data, cifar.targets, batch_size=500, transform=RECIPE, shuffle=False, seed=1
    )
    done = 0
    for singles, batch in zip(DataLoader(dataset, 500, num_workers=1), batches, strict=True):
        crops = [oracle.recipe(cifar.data[i], (0, i), seed=1) for i in range(done, done + 500)]
        assert np.abs(batch[0].numpy() - oracle.normalised(np.stack(crops))).max() < 1e-6
        assert all(map(torch.equal, singles, batch))
        done += 500
    assert done == 50_000
