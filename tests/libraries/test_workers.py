import json
import multiprocessing
import os

import numpy as np
import oracle
import pytest
import torch
from child_process import epoch_of, train_in_child
from oracle import MEAN, STD
from PIL import Image
from torch.utils.data import ConcatDataset, DataLoader, Subset, WeightedRandomSampler
from torchvision import tv_tensors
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
        loader = augpad.Loader(np.zeros((9, 2, 2)), np.arange(9), batch_size=2, shuffle=True)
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
            x, y = next(
                iter(Loader(images, list(range(12)), batch_size=5, shuffle=True, **options))
            )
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


def test_a_device_does_not_change_how_arrays_are_read():
    images = np.zeros((4, 64, 64, 13), np.uint8)
    for device in None, "cpu", "meta":
        ((x,),) = Loader(
            images, batch_size=4, transform=augpad.Pad(2), device=device, shuffle=False
        )
        assert x.shape == (4, 68, 68, 13)


def test_a_torchvision_data_set(cifar_folder):
    """Its PIL images give the batches that its array does."""
    cifar = UncheckedCifar(cifar_folder, train=False)
    for transform in RECIPE, PadCrop(4), None:
        options = {"batch_size": 200, "transform": transform, "seed": 0, "indices": range(300)}
        options["shuffle"] = True
        arrays = Loader(cifar.data, cifar.targets, **options)
        for ours, theirs in zip(Loader(cifar, **options), arrays, strict=True):
            assert list(map(type, ours)) == list(map(type, theirs))
            assert all(map(np.array_equal, ours, theirs))


@pytest.mark.parametrize("prefetch", [0, 1])
def test_torchvisions_detection_items(prefetch):
    def item(n):
        size = 10 + n, 12
        boxes = tv_tensors.BoundingBoxes([[1, 2, 7, 8]] * 2, format="XYXY", canvas_size=size)
        masks = tv_tensors.Mask(torch.rand(2, *size) < 0.5)
        target = {"boxes": boxes, "masks": masks, "labels": torch.arange(2), "image_id": n}
        return tv_tensors.Image(torch.rand(3, *size)), target

    items, transform = [item(n) for n in range(4)], augpad.RandomCrop(8, seed=0)
    ((images, targets),) = Loader(items, batch_size=4, transform=transform, prefetch=prefetch)
    assert images.shape == (4, 3, 8, 8) and type(images) is tv_tensors.Image
    for place, n in enumerate(targets["image_id"].tolist()):
        image, target = transform(items[n], key=(0, n))
        assert torch.equal(images[place], image)
        for name in "boxes", "masks", "labels":
            assert type(targets[name]) is list and type(targets[name][place]) is type(target[name])
            assert torch.equal(targets[name][place], target[name])


def test_every_output_of_a_data_set_reaches_the_device():
    items = [{"image": Image.new("RGB", (9 + n, 9)), "bboxes": np.ones((n, 4))} for n in range(3)]
    (batch,) = Loader(items, batch_size=3, transform=augpad.RandomCrop(8), device="meta")
    assert batch["image"].shape == (3, 8, 8, 3) and batch["image"].is_meta
    assert all(boxes.is_meta for boxes in batch["bboxes"])


def weighted():
    return WeightedRandomSampler([1, 1] + [0] * 30, 32, generator=torch.Generator().manual_seed(0))


def drawn_under_repeats(indices):
    """The centres of a grid whose nth repeat has the key that a `Loader` would give it."""
    keys = [(0, index + (indices[:n].count(index) << 32)) for n, index in enumerate(indices)]
    draws = [[oracle.draw(7, key, "PadCrop", 0, a, 9) for a in "HW"] for key in keys]
    return [9 * top + left for top, left in draws]


@pytest.fixture
def keyed_grids():
    dataset = AugmentedDataset(Grids(), PadCrop(4), seed=7)
    dataset.set_epoch(0)
    return dataset


@pytest.mark.parametrize("options", [{}, *WORKERS])
def test_each_repeat_in_a_pass_has_its_own_draw_whatever_the_workers(options, keyed_grids):
    indices = list(weighted())
    loader = DataLoader(keyed_grids, 4, sampler=indices, **options)
    for _ in range(2):
        assert list(sum(centres(loader), ())) == drawn_under_repeats(indices)
    assert len(iter(loader)) == 8


@pytest.mark.parametrize("workers", [0, 2])
def test_repeats_are_seen_without_batches_and_through_torchs_wrappers(workers, keyed_grids):
    indices = list(weighted())
    for dataset, shift in (
        (keyed_grids, 0),
        (Subset(keyed_grids, range(5, 9)), 5),
        (ConcatDataset([Subset(keyed_grids, range(3, 9)), Grids()]), 3),
    ):
        expected = drawn_under_repeats([index + shift for index in indices])
        singles = DataLoader(dataset, None, sampler=indices, num_workers=workers)
        assert [image[4, 4] for image, _ in singles] == expected
        batches = DataLoader(dataset, 8, sampler=indices, num_workers=workers)
        assert list(sum(centres(batches), ())) == expected


def test_reading_by_hand_and_other_passes_are_no_repeats(keyed_grids):
    expected, loader = drawn_under_repeats(list(range(32))), DataLoader(keyed_grids, 1)
    for index, ((one, _), (other, _)) in enumerate(zip(loader, loader, strict=True)):
        assert one[0, 4, 4] == other[0, 4, 4] == expected[index]
        assert keyed_grids[31][0][4, 4] == expected[31]


def test_without_a_seed_a_data_set_follows_torchs():
    def draws():
        dataset = AugmentedDataset(Grids(), PadCrop(4))
        dataset.set_epoch(0)
        return dataset, [dataset[index][0][4, 4] for index in range(32)]

    torch.manual_seed(1)
    (_, first), (_, second_view) = draws(), draws()
    torch.manual_seed(2)
    assert second_view != first != draws()[1]
    torch.manual_seed(1)
    dataset, again = draws()
    assert again == first == list(sum(centres(DataLoader(dataset, 8, num_workers=2)), ()))


def test_under_a_wrapped_sampler_repeats_differ_whatever_the_workers():
    dataset = AugmentedDataset(Grids(), PadCrop(4))
    dataset.set_epoch(0)
    alone, workers = (
        centres(DataLoader(dataset, 8, sampler=dataset.wrap_sampler(weighted()), num_workers=n))
        for n in (0, 2)
    )
    assert alone == workers and len(set(sum(alone, ()))) > 16


@pytest.mark.parametrize("method", ["spawn", *["fork"] * hasattr(os, "fork")])
def test_a_child_that_is_no_worker_has_its_own_epoch(method):
    dataset, context = AugmentedDataset(Grids(), epoch_of), multiprocessing.get_context(method)
    dataset.set_epoch(1)
    seen = context.SimpleQueue()
    child = context.Process(target=train_in_child, args=(dataset, seen))
    child.start()
    child.join()
    assert child.exitcode == 0 and seen.get() == 7 and dataset[0] == 1


@pytest.mark.parametrize(
    "options", [{}, {"dtype": torch.bfloat16}, {"memory_format": torch.channels_last}]
)
def test_items_give_the_tensors_that_arrays_do(options, batch):
    """In later batches too, which are written in place."""
    transform = Compose([PadCrop(4), ToTensor(**options)], inputs=("image", "mask"))
    shared = {"batch_size": 5, "transform": transform, "seed": 0}
    items = Loader([(image, image[..., 0]) for image in batch], **shared)
    for ours, theirs in zip(items, Loader(batch, batch[..., 0], **shared), strict=True):
        for one, other in zip(ours, theirs, strict=True):
            assert torch.equal(one, other)
            assert (one.dtype, one.stride()) == (other.dtype, other.stride())
