"""A `Loader` of a data set or a list, whose items differ in size."""

import collections
import pickle
import tracemalloc

import numpy as np
import pytest
from oracle import assert_same

from augpad import CenterCrop, Compose, Lambda, Loader, MixUp, Pad, RandomCrop, RandomHorizontalFlip
from augpad.data import _item_batches

pytestmark = pytest.mark.usefixtures("executor")
STEPS = RandomCrop(8), RandomHorizontalFlip()
Pair = collections.namedtuple("Pair", "image label")


@pytest.fixture
def images():
    rng = np.random.default_rng(0)
    return [rng.integers(256, size=(10 + n, 20 - n, 3), dtype=np.uint8) for n in range(7)]


class Mapped:
    """A data set with no more than the protocol."""

    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        assert type(index) is int
        return self.items[index]


def only_batch(*data, **options):
    (batch,) = Loader(*data, batch_size=99, shuffle=False, seed=3, **options)
    return batch


@pytest.mark.parametrize("prefetch", [0, 2])
@pytest.mark.parametrize("wrap", [list, Mapped])
def test_each_sample_is_what_a_keyed_call_gives(wrap, prefetch, images):
    transform = Compose(STEPS, seed=3)
    dataset = wrap([(image, n) for n, image in enumerate(images)])
    loader = Loader(dataset, batch_size=3, transform=transform, prefetch=prefetch)
    assert loader.dataset is dataset
    for epoch in range(2):
        for x, y in list(loader):
            assert_same(x, np.stack([transform(images[n], key=(epoch, n)) for n in y]))


@pytest.mark.parametrize("prefetch", [0, 2])
def test_a_batch_has_the_structure_of_an_item(prefetch, images):
    options = {"transform": CenterCrop(8), "prefetch": prefetch}
    crops, labels = np.stack([CenterCrop(8)(image) for image in images]), np.arange(7)
    (bare,) = only_batch(images, **options)
    assert_same(bare, crops)
    pair = only_batch([Pair(image, n) for n, image in enumerate(images)], **options)
    assert_same(pair.image, crops)
    assert_same(pair.label, labels)
    for x, y in (
        only_batch(images, range(7), **options),
        only_batch([[image, n] for n, image in enumerate(images)], **options),
    ):
        assert_same(x, crops)
        assert_same(y, labels)
    (first, second), _ = only_batch([((image, image), 0) for image in images], **options)
    assert_same(first, crops)
    assert_same(second, crops)
    items = [
        {"image": image, "id": f"n{n}", "about": {"odds": n / 2, "tags": [1] * n, "no": None}}
        for n, image in enumerate(images)
    ]
    named = only_batch(items, **options)
    assert list(named) == ["image", "id", "about"] and named["id"] == [f"n{n}" for n in range(7)]
    assert_same(named["image"], crops)
    assert_same(named["about"]["odds"], labels / 2)
    assert named["about"]["tags"][:3] == [[], [1], [1, 1]] and named["about"]["no"] == [None] * 7


@pytest.mark.parametrize("prefetch", [0, 2])
@pytest.mark.parametrize("transform", [None, Pad(0)])
def test_what_is_ragged_stays_a_list_of_new_arrays(transform, prefetch, images):
    images = [images[0], *images, images[0]]
    (ragged,) = only_batch(images, transform=transform, prefetch=prefetch)
    assert type(ragged) is list
    for result, image in zip(ragged, images, strict=True):
        assert_same(result, image)
        assert not np.shares_memory(result, image)


def test_dtypes_that_differ_are_not_promoted(images):
    items = [(images[0], 0), (images[0] / 255, 1)]
    assert [x.dtype for x in only_batch(items, transform=CenterCrop(8))[0]] == ["u1", "f8"]


@pytest.mark.parametrize("prefetch", [0, 2])
@pytest.mark.parametrize("counts", [[0, 1, 2, 3, 0, 1, 2], [2] * 7])
@pytest.mark.parametrize("form", ["tuple", "dict", "nested", "arrays"])
def test_masks_stack_and_boxes_stay_a_list(form, counts, prefetch, images):
    masks = [image[..., 0] for image in images]
    boxes = [np.tile([1.0, 2, 9, 9], (count, 1)) for count in counts]
    classes = [np.arange(count) for count in counts]
    rows = list(zip(images, masks, boxes, classes, strict=True))
    declared = Compose(STEPS, inputs=("image", "mask", "bboxes"), seed=3)
    names = "image", "mask", "bboxes", "labels"
    if form == "tuple":
        batch = only_batch(rows, transform=declared, prefetch=prefetch)
    elif form == "arrays":
        batch = only_batch(images, masks, boxes, classes, transform=declared, prefetch=prefetch)
    elif form == "dict":
        items = [dict(zip(names, row, strict=True)) for row in rows]
        batch = only_batch(items, transform=Compose(STEPS), prefetch=prefetch).values()
    else:
        items = [(row[0], dict(zip(names[1:], row[1:], strict=True))) for row in rows]
        x, target = only_batch(items, transform=Compose(STEPS), prefetch=prefetch)
        batch = x, *target.values()
    assert [type(column) for column in batch] == [np.ndarray, np.ndarray, list, list]
    for n, results in enumerate(zip(*batch, strict=True)):
        expected = *declared(*rows[n][:3], key=(0, n)), classes[n]
        for result, wanted in zip(results, expected, strict=True):
            assert_same(result, wanted)


def test_a_target_without_a_role_is_refused(images):
    for target in [images[0]], [{"bbox": [1, 2, 3, 4]}], [[1, 2, 9, 9]], [np.ones(4)]:
        with pytest.raises(ValueError, match=r"no role.*inputs="):
            only_batch([(images[0], []), (images[0], target)], transform=CenterCrop(8))
    for target in images[0][::2, ::2, 0], np.zeros((2, 4)):
        items = [(images[0], target)]
        with pytest.raises(ValueError, match=r"Entry 1.*inputs="):
            only_batch(items, transform=CenterCrop(8))
        kept = only_batch(items, transform=CenterCrop(8, inputs=("image", None)))[1]
        assert_same(kept, target[None])
    with pytest.raises(ValueError, match="only 1"):
        only_batch(images, transform=CenterCrop(8, inputs=("image", "mask")))


def test_a_function_may_take_the_whole_batch(images):
    def blank(batch):
        kinds.append((type(batch), len(batch)))
        for image in batch:
            image[...] = 0  # in place, which must not reach the data set
        return batch

    kinds, items = [], [(image, 0) for image in images]
    step = Lambda(blank, per="batch")
    for steps in [step, *STEPS], [*STEPS, step], [*STEPS, step, CenterCrop(8)]:
        x, _ = only_batch(items, transform=Compose(steps))
        assert x.shape == (7, 8, 8, 3) and not x.any()
    assert kinds == [(list, 7), (np.ndarray, 7), (np.ndarray, 7)]
    assert all(image.any() for image in images)


@pytest.mark.parametrize("layout", ["HWC", "NHWC"])
def test_a_layout_serves_with_or_without_n(layout):
    items = [(np.zeros((3, 9 + n, 13)), n) for n in range(2)]
    assert only_batch(items, transform=CenterCrop(2, layout=layout))[0].shape == (2, 2, 2, 13)


def test_a_loader_of_items_pickles(images):
    loader = Loader(Mapped(images), range(7), batch_size=7, transform=Compose(STEPS), prefetch=1)
    ((x, y),), ((twin_x, twin_y),) = pickle.loads(pickle.dumps(loader)), loader
    assert_same(x, twin_x)
    assert_same(y, twin_y)


@pytest.mark.parametrize("prefetch", [0, 2])
def test_items_must_agree_in_structure(prefetch, images):
    for odd in {"image": images[1], "label": 1}, (images[1], 1):
        with pytest.raises(ValueError, match="Items 0 and 1 of the data set differ"):
            only_batch([{"image": images[0]}, odd], prefetch=prefetch)


def test_an_error_of_the_transform_names_the_samples(images):
    with pytest.raises(ValueError) as caught:
        only_batch(images, transform=RandomCrop(15), indices=[5, 6], prefetch=1)
    assert "6" in caught.value.__notes__[0]
    with pytest.raises(TypeError) as caught:
        only_batch([("cat.jpg", 0)], transform=RandomCrop(15))
    assert "holds ('str', 'int')" in caught.value.__notes__[0]


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (["photos/"], "ImageFolder"),
        ([3], "also takes a stream"),
        ([{"image": []}], "Got a dict with the keys .*image"),
        ([[]], "empty"),
        ([np.zeros((8, 8))], "three or more"),
        ([Mapped([np.zeros((8, 8))]), [1, 2]], "same length"),
    ],
)
def test_what_is_no_data_set(data, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        Loader(*data, batch_size=1)


@pytest.mark.parametrize("prefetch", [0, 2])
@pytest.mark.parametrize("transform", [None, Pad(1)])
def test_a_batch_need_not_be_like_the_one_before(transform, prefetch):
    """Memory is set aside by the last batch's shapes, and those may change at any sample."""
    rng = np.random.default_rng(0)
    sizes = np.repeat(rng.integers(5, 8, 30), rng.integers(1, 12, 30))
    items = []
    for size in sizes:
        image, other = rng.integers(256, size=(2, size, 6, 3), dtype=np.uint8)
        entries = [("image", image), ("right", other), ("mask", other[..., 0])]
        items.append(dict(entries[:: rng.choice([1, -1])]))
    options = {"transform": transform, "shuffle": False, "prefetch": prefetch}
    for number, batch in enumerate(list(Loader(items, batch_size=4, **options))):
        expected = [transform(item) if transform else item for item in items[4 * number :][:4]]
        for name, column in batch.items():
            assert (type(column) is list) == (len(set(sizes[4 * number :][:4])) > 1)
            for result, item in zip(column, expected, strict=True):
                assert_same(result, item[name])


def test_samples_are_written_straight_into_their_batch(executor):
    if executor == "portable":
        pytest.skip("only the kernels write in place")
    items = [(np.zeros((300 + n % 2, 300, 3), np.uint8), n) for n in range(24)]
    batches = iter(Loader(items, batch_size=8, transform=RandomCrop(290)))
    next(batches)
    tracemalloc.start()
    images, _ = next(batches)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert images.nbytes <= peak < images.nbytes + images[0].nbytes


@pytest.mark.parametrize(
    ("has_mask", "last"),
    [(False, []), (True, []), (False, [MixUp(num_classes=7)]), (False, [Lambda(lambda x: x)])],
)
def test_plain_batches_are_joined_as_by_their_roles(has_mask, last, images, monkeypatch):
    items = [
        (np.float32(image), *[image[..., 0] > 99] * has_mask, n, n / 2, str(n))
        for n, image in enumerate(images)
    ]
    join_if_plain, joined = _item_batches.join_if_plain, []

    def batches(join):
        monkeypatch.setattr(_item_batches, "join_if_plain", join)
        return list(Loader(items, batch_size=2, seed=3, transform=Compose([*STEPS, *last])))

    quick = batches(lambda batch: joined.append(join_if_plain(batch)) or joined[-1])
    assert [batch is not None for batch in joined] == [False, True, True, True]
    for found, expected in zip(quick, batches(lambda _: None), strict=True):
        np.testing.assert_equal(found, expected)
        assert list(map(type, found)) == list(map(type, expected))


def test_stacked_vectors_are_not_taken_for_images(images):
    items = [{"image": image, "embedding": np.arange(5.0)} for image in images]
    batch = only_batch(
        items, transform=Compose([CenterCrop(8), Lambda(lambda batch: batch, per="batch"), Pad(1)])
    )
    assert batch["image"].shape == (7, 10, 10, 3)
    assert_same(batch["embedding"], np.tile(np.arange(5.0), (7, 1)))


def test_an_array_in_a_file_is_read_batch_by_batch(batch):
    class InFile:
        shape, dtype, ndim, rows_read = batch.shape, batch.dtype, 4, 0

        def __getitem__(self, index):
            self.rows_read += np.arange(12)[index[0] if type(index) is tuple else index].size
            return batch[index]

    options, stored = {"batch_size": 3, "transform": Compose(STEPS), "seed": 0}, InFile()
    assert_same(next(iter(Loader(stored, **options)))[0], next(iter(Loader(batch, **options)))[0])
    assert stored.rows_read == 3


@pytest.mark.parametrize("layout", [None, "NHWC"])
@pytest.mark.parametrize(
    "make_item",
    [
        lambda image, n: {"image": [image, image[::-1]]},  # as many frames as samples in a batch
        lambda image, n: {"image": image, "bboxes": np.array([1.0, 2, 9, 9])},
        lambda image, n: {"image": image, "bboxes": np.ones((n, 4)) if n else np.array([])},
        lambda image, n: {"image": image, "boxes": [[1, 2, 9, 9]] * n},
        lambda image, n: {"image": image, "masks": [image[..., 0]] * n},
    ],
)
def test_lists_and_vectors_in_an_item_mean_what_they_do_in_a_call(make_item, layout, images):
    items = [make_item(image, n) for n, image in enumerate(images)]
    loader = Loader(items, batch_size=2, transform=Compose(STEPS, layout=layout), seed=3)
    for indices, batch in zip(list(loader.batch_sampler), loader, strict=True):
        for place, n in enumerate(indices):
            for name, expected in Compose(STEPS, seed=3)(items[n], key=(0, n)).items():
                assert_same(batch[name][place], expected)


def test_boxes_move_though_the_first_item_has_none(images):
    items = [(images[0], {"boxes": []}), (images[0], {"boxes": [[1, 2, 9, 9]]})]
    assert only_batch(items, transform=RandomHorizontalFlip(1))[1]["boxes"] == [
        [],
        [[11, 2, 19, 9]],
    ]


def test_lists_of_labels_or_words_pass_through(images):
    items = [(image, [1] * n, [["a", "cat"]] * n) for n, image in enumerate(images)]
    _, labels, words = only_batch(items, transform=CenterCrop(8))
    assert (labels[2], words[1]) == ([1, 1], [["a", "cat"]])


@pytest.mark.parametrize("prefetch", [0, 2])
def test_a_dict_for_each_object_follows_by_names(prefetch, images):
    counts = [0] * 40 + [1, 0, 2]  # the first items that are read together have no object
    items = [(images[0], [{"bbox": [1, 2, 4, 5], "id": 7}] * n, [3] * n) for n in counts]
    flip = RandomHorizontalFlip(1, inputs={"bbox": "xywh"})
    _, objects, labels = only_batch(items, transform=flip, prefetch=prefetch)
    assert objects == [[{"bbox": [20 - 1 - 4, 2, 4, 5], "id": 7}] * n for n in counts]
    assert labels == [[3] * n for n in counts]
    with pytest.raises(ValueError, match="Entry 1"):
        only_batch([(images[0], [[1, 2, 4, 5]])], transform=flip)


def test_a_later_stage_reads_colour_images_rightly_after_a_grey_one(batch):
    steps = Compose([CenterCrop(8), Lambda(np.copy), Pad(1)])
    items = [(batch[0, ..., 0], 0), (batch[1], 1)]
    ((images, _),) = Loader(items, batch_size=2, transform=steps, shuffle=False)
    assert [image.shape for image in images] == [(10, 10), (10, 10, 3)]


@pytest.mark.parametrize("last", [Lambda(np.copy), MixUp()], ids=["each", "mix"])
def test_vectors_beside_the_images_pass_by_a_later_stage(last, batch):
    items = [{"image": x, "label": np.eye(12)[n], "more": np.ones(5)} for n, x in enumerate(batch)]
    steps = Compose([CenterCrop(8), last])
    (result,) = Loader(items, batch_size=12, transform=steps, shuffle=False)
    assert result["label"].shape == (12, 12) and np.array_equal(result["more"], np.ones((12, 5)))
