"""A `Loader` of arrays: its draws, its targets and its attributes."""

import tracemalloc

import numpy as np
import oracle
import pytest
from loader_cases import STEPS, digest, order
from oracle import assert_same

from augpad import Compose, Lambda, Loader, PadCrop

pytestmark = pytest.mark.usefixtures("executor")


@pytest.mark.parametrize("options", [{}, {"batch_size": 5}, {"rank": 1, "world_size": 2}])
def test_a_samples_draw_depends_on_seed_epoch_and_index_alone(options, make_loader, batch):
    loader = make_loader(**options)
    for epoch in range(2):
        for images, indices in list(loader):  # listed first, as no batch may be overwritten
            for image, index in zip(images, indices, strict=True):
                assert_same(image, oracle.recipe(batch[index], (epoch, index), seed=3))


def test_declared_targets_follow(batch):
    masks, points = batch[..., 0], np.full((12, 1, 2), 16)
    transform = Compose(STEPS, inputs=("image", "mask", "keypoints", None))
    loader = Loader(batch, masks, points, masks, np.arange(12), batch_size=12, transform=transform)
    ((images, moved, centres, kept, indices),) = loader
    assert_same(moved, images[..., 0])
    assert_same(kept, masks[indices])
    assert_same(moved[range(12), centres[:, 0, 1], centres[:, 0, 0]], kept[:, 16, 16])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("row", [np.ones(4), [1, 2, 9, 9], np.ones((32, 32)), {"bbox": [1, 2]}])
def test_a_ragged_target_without_a_role_is_refused(row, batch):
    targets, labels = [[row] * (n % 3) for n in range(12)], [[1] * n for n in range(12)]
    with pytest.raises(ValueError, match="no role"):
        next(iter(Loader(batch, targets, batch_size=2, transform=PadCrop(4), shuffle=False)))
    for transform in PadCrop(4, inputs=("image", None)), None:
        loader = Loader(batch, targets, labels, batch_size=2, transform=transform, shuffle=False)
        assert len(next(iter(loader))[1][1]) == 1


def test_axis_0_is_always_the_samples():
    for shape, layout in [((3, 8, 8), None), ((9, 28, 28), "HW"), ((2, 9, 8, 8), "NCHW")]:
        transform = PadCrop(0, size=5, layout=layout)
        ((images,),) = Loader(np.zeros(shape), batch_size=9, transform=transform)
        assert images.shape == (*shape[:-2], 5, 5)


def test_a_function_may_take_the_batch(make_loader, batch):
    def negate(images):
        images *= 255  # in place, which must not reach the data set
        return images

    before, step = batch.copy(), Lambda(negate, per="batch")
    for steps in [step, *STEPS], [*STEPS, step], [step]:
        loader = make_loader(transform=Compose(steps), shuffle=False)
        assert [x.shape for x, _ in loader] == [(2, 32, 32, 3)] * 6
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
def test_bad_arguments(options, complaint, make_loader):
    with pytest.raises(ValueError, match=complaint):
        list(make_loader(**options))


def test_arrays_of_unequal_length(batch):
    with pytest.raises(ValueError, match="same length"):
        Loader(batch, np.arange(11), batch_size=2)


def test_the_attributes_of_a_data_loader(make_loader, batch):
    loader = make_loader(batch_size=5, drop_last=True)
    assert (len(loader.dataset), len(loader.sampler), len(loader.batch_sampler)) == (12, 12, 2)
    assert loader.batch_size == loader.batch_sampler.batch_size == 5
    assert_same(loader.dataset[3][0], batch[3])
    assert list(loader.sampler)[:10] == order(loader)
    for name in "dataset", "batch_size", "sampler", "batch_sampler", "shuffle", "prefetch":
        with pytest.raises(AttributeError, match=f"{name} is fixed"):
            setattr(loader, name, None)


@pytest.mark.parametrize("prefetch", [0, 2])
def test_an_assigned_transform_takes_effect_from_the_next_batch(prefetch, make_loader):
    loader, other = make_loader(prefetch=prefetch), PadCrop(0, size=8)
    batches = iter(loader)
    next(batches)
    with pytest.raises(ValueError, match="only 2"):
        loader.transform = PadCrop(1, inputs=("image", "mask", "mask"))
    loader.transform = other
    assert loader.transform is other and digest(batches) == digest(make_loader(transform=other))[1:]
