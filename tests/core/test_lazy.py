"""Lazy arrays, on a store that counts each element read. The real ones are in tests/libraries."""

import fuzz
import fuzz_lazy
import numpy as np
import pytest
from fuzz_lazy import Store
from oracle import MODES, assert_same

import augpad
from augpad import CenterCrop, Compose, Loader, RandomCrop

FLIP = augpad.RandomHorizontalFlip(1)


@pytest.fixture
def scene():
    return np.random.default_rng(0).integers(1, 256, (400, 500, 3), np.uint8)


@pytest.fixture
def scenes():
    return np.random.default_rng(1).integers(1, 256, (6, 50, 60, 3), np.uint8)


def pixels_read(store):
    return store.reads.sum() // 3


def test_random_pipelines_give_the_bits_of_an_array(executor):
    fuzz.run(fuzz_lazy.check_lazy_transforms, range(100, 200 if executor == "native" else 140))
    fuzz.run(fuzz_lazy.check_lazy_crop, range(200))


@pytest.mark.parametrize("mode", MODES)
def test_a_crop_reads_its_window_alone(mode, scene):
    transform = RandomCrop(20, padding=300, padding_mode=mode)
    for key in range(30):
        store = Store(scene)
        assert_same(transform(store, key=key), transform(scene, key=key))
        assert pixels_read(store) <= 20 * 20


@pytest.mark.parametrize(
    ("steps", "side"),
    [
        ([augpad.Resize((800, 1000))], 12),
        ([augpad.Resize((200, 250), "lanczos")], 52),
        ([augpad.RandomHorizontalFlip(), augpad.ScaleJitter((400, 500), (0.5, 2))], 44),
        ([augpad.RandomRotate90()], 20),
        *[([augpad.RandomRotation(180, "bicubic", padding_mode=mode)], 32) for mode in MODES],
        ([augpad.RandomApply([augpad.RandomRotation(90)]), augpad.Resize((800, 1000))], 20),
        ([augpad.Pad(99, padding_mode="edge"), augpad.Pad(99, padding_mode="reflect")], 20),
        ([augpad.ColorJitter(0.5, 0, 0.5, 0.1), augpad.GaussianBlur(5), augpad.Cutout(200)], 24),
        ([augpad.Normalize(0.5, 0.5), augpad.Pad(50)], 20),
    ],
)
def test_steps_before_a_crop_read_what_the_crop_needs(steps, side, scene):
    transform = Compose([*steps, RandomCrop(20)])
    for key in range(12):
        store = Store(scene)
        assert_same(transform(store, key=key), transform(scene, key=key))
        assert pixels_read(store) <= side**2


def test_a_window_that_misses_a_flipped_image_reads_nothing(scene):
    steps = [augpad.RandomVerticalFlip(), augpad.Resize((90, 90)), RandomCrop(8, padding=300)]
    transform = Compose(steps)
    for key in range(20):
        assert_same(transform(Store(scene), key=key), transform(scene, key=key))


def test_a_step_that_needs_all_gets_all(scene):
    def doubled(image):
        assert type(image) is np.ndarray
        return image * 2

    for step in (
        augpad.RandomEqualize(1),
        augpad.Lambda(doubled),
        augpad.RandomApply([augpad.Lambda(doubled)], p=0),
    ):
        assert_same(
            Compose([step, CenterCrop(9)])(Store(scene)), Compose([step, CenterCrop(9)])(scene)
        )
    assert_same(augpad.pad(Store(scene), 2), np.pad(scene, 2))
    assert_same(augpad.flip(Store(scene), 0), scene[::-1])


def test_a_lazy_batch_and_its_labels_mix(scenes):
    labels, mix = np.eye(6, dtype="f4"), augpad.MixUp(num_classes=6)
    for result, expected in zip(
        mix(Store(scenes), Store(labels), key=0), mix(scenes, labels, key=0), strict=True
    ):
        assert_same(result, expected)


def test_targets_follow_in_any_container(scene):
    mask, boxes = scene[..., 0], np.array([[10, 10, 30, 30]])
    for _ in range(2):
        result = FLIP({"image": scene, "mask": Store(mask), "more": [{"masks": Store(mask[None])}]})
        assert_same(result["mask"], mask[:, ::-1])
        assert_same(result["more"][0]["masks"], mask[None, :, ::-1])
        assert FLIP(image=scene, boxes=Store(boxes))["boxes"].tolist() == [[470, 10, 490, 30]]
        names = Store(np.arange(3))
        assert FLIP(Store(scene), names)[1] is names
    assert_same(FLIP(image=scene, depth=Store(mask))["depth"], mask[:, ::-1])


def test_a_plan_reads_nothing_until_it_is_applied(scene):
    store = Store(scene)
    plan = RandomCrop(20).sample(store)
    assert not store.slices
    assert_same(plan.apply(store), plan.apply(scene))
    assert pixels_read(store) == 400
    assert_same(plan.invert(Store(plan.apply(scene))), plan.invert(plan.apply(scene)))


def test_views_read_their_own_windows(scene):
    store = Store(scene)
    for view, expected in zip(augpad.FiveCrop(8)(store), augpad.FiveCrop(8)(scene), strict=True):
        assert_same(view, expected)
    assert pixels_read(store) == 5 * 64


def test_slices_may_have_another_dtype_than_the_file(scene):
    store = Store(scene / 4)  # as NIfTI and netCDF files scale their integers
    store.dtype = np.dtype("i2")
    transform = Compose([RandomCrop(20), augpad.Resize(30)])
    for key in 0, 1:
        assert_same(transform(store, key=key), transform(scene / 4, key=key))
    assert_same(augpad.crop(store, -1, 3, fill=0.5), augpad.crop(scene / 4, -1, 3, fill=0.5))


def test_wrong_slices_are_refused(scene):
    class Squeezing(Store):
        def __getitem__(self, index):
            return super().__getitem__(index).squeeze()

    with pytest.raises(TypeError, match=r"has shape \(4, 3\), but should have \(1, 4, 3\)"):
        CenterCrop((1, 4))(Squeezing(scene))


def test_an_empty_batch_stays_empty(scenes, executor):
    assert RandomCrop(8)(Store(scenes[:0])).shape == (0, 8, 8, 3)


@pytest.mark.parametrize("form", ["stacked", "lists", "pairs", "list and stack", "dicts"])
@pytest.mark.parametrize("views", [1, 2])
def test_a_loader_reads_each_samples_window(form, views, scenes):
    masks, names = scenes[..., 0], ("image", "mask")
    crop = RandomCrop(8, 4, padding_mode="wrap")
    step = crop if views == 1 else augpad.Views([crop, crop])
    options = {"batch_size": 4, "seed": 0, "transform": Compose([step], inputs=names)}
    expected = list(Loader(scenes, masks, **options))
    stores = [Store(each) for each in scenes], [Store(each) for each in masks]
    if form == "stacked":
        stores = [Store(scenes)], [Store(masks)]
        loader = Loader(stores[0][0], stores[1][0], **options)
    elif form == "list and stack":
        stores = stores[0], [Store(masks)]
        loader = Loader(stores[0], stores[1][0], **options)
    elif form == "dicts":
        items = [dict(zip(names, pair, strict=True)) for pair in zip(*stores, strict=True)]
        batches = Loader(items, **options | {"transform": Compose([step])})
        loader = (batch.values() for batch in batches)
    else:
        parts = stores if form == "lists" else [list(zip(*stores, strict=True))]
        loader = Loader(*parts, **options)
    for batch, wanted in zip(loader, expected, strict=True):
        for part, other in zip(batch, wanted, strict=True):
            assert type(part) is type(other)
            assert_same(np.array(part), np.array(other))
    assert sum(map(pixels_read, stores[0])) == views * 6 * 64
    assert sum(store.reads.sum() for store in stores[1]) == views * 6 * 64


def test_a_loader_without_a_transform_gives_arrays(scenes):
    store = Store(scenes)
    for data in store, [Store(each) for each in scenes]:
        ((images, labels),) = Loader(data, Store(np.arange(6)), batch_size=6, shuffle=False)
        assert_same(images, scenes)
        assert_same(labels, np.arange(6))
    assert store.slices == 1  # neighbours are read together
