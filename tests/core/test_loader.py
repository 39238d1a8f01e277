import json
import pickle
import tracemalloc

import numpy as np
import oracle
import pytest
from oracle import assert_same

from augpad import AugmentedDataset, Compose, Loader, PadCrop, RandomHorizontalFlip

pytestmark = pytest.mark.usefixtures("executor")
STEPS = PadCrop(4), RandomHorizontalFlip()


@pytest.fixture
def make(batch):
    def make(**options):
        options = {"batch_size": 2, "transform": Compose(STEPS), "seed": 3} | options
        return Loader(batch, np.arange(12), **options)

    return make


def order(loader):
    return [index for _, indices in loader for index in indices.tolist()]


def digest(batches):
    return [(images.tobytes(), indices.tolist()) for images, indices in batches]


@pytest.mark.parametrize("options", [{}, {"batch_size": 5}, {"rank": 1, "world_size": 2}])
def test_a_samples_draw_depends_on_seed_epoch_and_index_alone(options, make, batch):
    loader = make(**options)
    for epoch in range(2):
        for images, indices in list(loader):  # listed first, as no batch may be overwritten
            for image, index in zip(images, indices, strict=True):
                assert_same(image, oracle.recipe(batch[index], (epoch, index), seed=3))


def test_each_pass_is_a_new_order_of_all_samples(make):
    loader = make()
    first, second = order(loader), order(loader)
    assert sorted(first) == sorted(second) == order(make(shuffle=False)) == list(range(12))
    assert second != first != order(make(seed=4))
    loader.sampler.set_epoch(0)
    assert order(loader) == first
    abandoned = make()
    next(iter(abandoned))
    assert order(abandoned) == second


@pytest.mark.parametrize(("drop_last", "sizes", "seen"), [(False, [2, 1], 12), (True, [2], 10)])
def test_ranks_get_equally_many(drop_last, sizes, seen, make):
    loaders = [make(rank=rank, world_size=5, drop_last=drop_last) for rank in range(5)]
    assert len({index for loader in loaders for index in order(loader)}) == seen
    for loader in loaders:
        assert [len(images) for images, _ in loader] == sizes and len(loader) == len(sizes)


@pytest.mark.parametrize("stop", [2, 6])
@pytest.mark.parametrize("seed", [3, None])
def test_a_restored_loader_goes_on_where_it_stopped(stop, seed, make):
    loader = make(seed=seed)
    loader.set_epoch(4)
    batches = iter(loader)
    for _ in range(stop):
        next(batches)
    restored = make(seed=seed)
    restored.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    restored.set_epoch(4)
    assert digest(restored) == digest(batches)
    assert digest(restored) == digest(loader)
    restored = make(seed=seed)
    restored.load_state_dict(loader.state_dict())  # after a finished pass
    assert digest(restored) == digest(loader)


def test_a_state_that_does_not_fit_names_both_configurations(make):
    state = make().state_dict()
    with pytest.raises(ValueError, match=r"'batch_size': 2.*'batch_size': 3"):
        make(batch_size=3).load_state_dict(state)
    with pytest.raises(ValueError, match="format 99"):
        make().load_state_dict(state | {"format": 99})


def test_a_loader_pickles(make):
    loader = make(seed=None)
    assert digest(pickle.loads(pickle.dumps(loader))) == digest(loader)


def test_declared_targets_follow_and_undeclared_ones_are_refused(batch):
    masks, points = batch[..., 0], np.full((12, 1, 2), 16)
    transform = Compose(STEPS, inputs=("image", "mask", "keypoints", None))
    loader = Loader(batch, masks, points, masks, np.arange(12), batch_size=12, transform=transform)
    ((images, moved, centres, kept, indices),) = loader
    assert_same(moved, images[..., 0])
    assert_same(kept, masks[indices])
    assert_same(moved[range(12), centres[:, 0, 1], centres[:, 0, 0]], kept[:, 16, 16])
    for undeclared in masks, batch.repeat(2, 1).repeat(2, 2):
        with pytest.raises(ValueError, match="inputs="):
            Loader(batch, undeclared, batch_size=2, transform=PadCrop(4))


def test_ragged_targets_come_as_an_object_array(batch):
    boxes = np.array([np.tile([1, 2, 9, 9], (n % 3, 1)) for n in range(12)], object)
    transform = Compose(STEPS, inputs=("image", "bboxes"), seed=3)
    for _, moved, indices in Loader(batch, boxes, range(12), batch_size=5, transform=transform):
        for result, i in zip(moved, indices, strict=True):
            assert_same(result, transform(batch[i], boxes[i], key=(0, i))[1])


def test_axis_0_is_always_the_samples():
    for shape, layout in [((3, 8, 8), None), ((9, 28, 28), "HW"), ((2, 9, 8, 8), "NCHW")]:
        transform = PadCrop(0, size=5, layout=layout)
        ((images,),) = Loader(np.zeros(shape), batch_size=9, transform=transform)
        assert images.shape == (*shape[:-2], 5, 5)


def test_foreign_steps_receive_the_batch(make, batch):
    def negate(images):
        images *= 255  # in place, which must not reach the data set
        return images

    before = batch.copy()
    for steps in [negate, *STEPS], [*STEPS, negate], [negate]:
        assert [x.shape for x, _ in make(transform=Compose(steps))] == [(2, 32, 32, 3)] * 6
    assert_same(batch, before)


def test_a_memory_map_is_never_copied(tmp_path):
    images = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", "u1", (4000, 3, 32, 32))
    loader = Loader(images.transpose(0, 2, 3, 1), batch_size=50, transform=Compose(STEPS))
    tracemalloc.start()
    assert sum(len(x) for (x,) in loader if type(x) is np.ndarray) == 4000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 50 * 3072


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"batch_size": 0}, "at least 1"),
        ({"rank": 2, "world_size": 2}, "less than"),
        ({"world_size": 2}, "Pass rank"),
        ({"rank": 0, "world_size": 2, "seed": None}, "same seed"),
    ],
)
def test_bad_arguments(options, complaint, make):
    with pytest.raises(ValueError, match=complaint):
        list(make(**options))


def test_arrays_of_unequal_length(batch):
    with pytest.raises(ValueError, match="same length"):
        Loader(batch, np.arange(11), batch_size=2)


def test_a_data_set_is_fresh_until_it_has_an_epoch(batch):
    dataset = AugmentedDataset([(image, "label") for image in batch], Compose(STEPS), seed=3)
    assert len({dataset[0][0].tobytes() for _ in range(20)}) > 10
    dataset.set_epoch(2)
    for twin in dataset, pickle.loads(pickle.dumps(dataset)):
        assert_same(twin[-1][0], oracle.recipe(batch[11], (2, 11), seed=3))
    keyed = AugmentedDataset(batch, lambda item, key: key)
    keyed.set_epoch(1)
    assert keyed[4] == (1, 4)
