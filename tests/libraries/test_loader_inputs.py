"""A `Loader` reads its arrays and items as a call reads its inputs."""

import numpy as np
import pytest
import torch
from foreign_cases import FLIP, IMG, copies, distinct, first_batch
from oracle import assert_same
from PIL import Image
from torchvision import tv_tensors

import augpad
from augpad import Compose, Lambda, Normalize, RandomCrop, Resize, ToTensor, Views

CLASSES = IMG[..., 0] // 100 * 4


@pytest.fixture(params=["arrays", "items"])
def load(request):
    """The first batch, of columns that are given as arrays or as a list of items."""

    def load(images, *columns, steps):
        if request.param == "arrays":
            return first_batch(np.stack(images), *columns, steps=steps)
        return first_batch(list(zip(images, *columns, strict=True)), steps=steps)

    return load


def test_a_map_of_a_mask_dtype_is_a_mask(load):
    _, labels, masks = load(
        [IMG] * 3, [0, 1, 2], copies(CLASSES, 3).astype(int), steps=[Resize(32), ToTensor()]
    )
    assert masks.shape == (3, 32, 42) and masks.unique().tolist() == [0, 4, 8]
    assert labels.tolist() == [0, 1, 2]


def test_an_undecided_map(load):
    assert_same(load([IMG] * 3, copies(CLASSES, 3), steps=[FLIP])[1][2], CLASSES[:, ::-1])
    with pytest.raises(ValueError, match=r'no role.*"mask"'):
        load([IMG] * 3, copies(CLASSES, 3), steps=[Resize(32)])


def test_a_further_map_beyond_the_declared_roles(load):
    steps = [Compose([FLIP], inputs=("image", "mask"))]
    _, _, weights = load([IMG] * 3, copies(CLASSES, 3), copies(CLASSES / 8, 3), steps=steps)
    assert_same(weights[0], CLASSES[:, ::-1] / 8)


@pytest.mark.parametrize(
    "column",
    [np.ones((3, 17, 2)), [np.ones((n, 4)) for n in range(3)], [[], [], [[1, 2, 3, 4]]]],
)
def test_tables_without_a_role_are_refused_if_pixels_move(load, column):
    with pytest.raises(ValueError, match=r'1 holds a table.*"bboxes"'):
        load([IMG] * 3, column, steps=[FLIP])
    assert len(load([IMG] * 3, column, steps=[Normalize(0, 1)])[1]) == 3
    assert len(load([IMG] * 3, column, steps=[Compose([FLIP], inputs=("image", None))])[1]) == 3


def test_a_vector_for_each_sample_passes_through(load):
    assert_same(load([IMG] * 3, np.eye(3), steps=[FLIP])[1], np.eye(3))


def test_names_give_roles_in_a_column_of_dicts(load):
    _, targets = load([IMG] * 2, [{"boxes": [[10, 10, 30, 30]]}] * 2, steps=[FLIP])
    boxes = targets["boxes"][1] if isinstance(targets, dict) else targets[1]["boxes"]
    assert boxes == [[50, 10, 70, 30]]


def test_boxes_of_one_count_keep_their_format(load):
    boxes = tv_tensors.BoundingBoxes([[10, 10, 20, 30]], format="XYWH", canvas_size=(60, 80))
    assert load([IMG] * 2, [boxes] * 2, steps=[FLIP])[1][1].tolist() == [[50, 10, 20, 30]]


def test_a_list_is_a_data_set_though_its_shapes_agree():
    (palettes,) = first_batch([Image.fromarray(CLASSES).convert("P")] * 2, steps=[Resize(32)])
    assert set(np.unique(palettes)) == {0, 4, 8}
    whites = [np.full((8, 8, 3), np.iinfo(dtype).max, dtype) for dtype in ("u1", "u2")]
    assert (first_batch(whites, steps=[ToTensor()])[0] == 1).all()
    greys, masks = first_batch([(IMG[..., 0], CLASSES)] * 2, steps=[FLIP])
    assert greys.shape == masks.shape == (2, 60, 80)
    photos = [Image.fromarray(IMG)] * 3
    assert augpad.Loader(photos, batch_size=2, shuffle=False).dataset is photos


class ReadsTwice:
    def __init__(self, base):
        self.base = base

    def __getitem__(self, index):
        return self.base[index][0], self.base[index][1]


class OneBuffer:
    def __init__(self, side, make):
        self.item = {"image": make(np.zeros((side, side, 3), "u1")), "vector": make(np.zeros(2))}

    def __len__(self):
        return 8

    def __getitem__(self, index):
        self.item["image"][...] = self.item["vector"][...] = index
        self.item["index"] = index
        return self.item


@pytest.mark.parametrize("side", [8, 200, 400])
@pytest.mark.parametrize("make", [np.asarray, torch.from_numpy])
@pytest.mark.parametrize("steps", [[FLIP], [Lambda(lambda image: image)]])
def test_a_data_set_may_reuse_its_buffers(side, make, steps):
    batch = first_batch(OneBuffer(side, make), steps=steps)
    for column in batch["image"][:, 0, 0, 0], batch["vector"][:, 0], batch["index"]:
        assert column.tolist() == list(range(8))


def test_labels_beside_tensors_are_tensors():
    images, labels = first_batch([(torch.zeros(3, 8, 8), n) for n in range(3)], steps=[FLIP])
    assert type(images) is type(labels) is torch.Tensor


def test_a_clip_is_one_sample():
    clip = torch.from_numpy(copies(IMG, 6)).permute(0, 3, 1, 2)
    crop = RandomCrop(20)
    clips = [
        augpad.AugmentedDataset([(clip, 0)], crop)[0][0],
        *first_batch([clip] * 2, steps=[crop])[0],
    ]
    assert [distinct(each) for each in clips] == [1, 1, 1] and distinct(clips[1:]) == 2


@pytest.mark.parametrize("workers", [0, 2])
def test_a_wrapper_may_read_an_index_twice_for_one_item(workers):
    base = augpad.AugmentedDataset([(IMG, IMG)], RandomCrop(9), seed=0)
    base.set_epoch(0)
    options = {"sampler": [0] * 6, "num_workers": workers, "batch_size": None}
    pairs = list(torch.utils.data.DataLoader(ReadsTwice(base), **options))
    assert all(torch.equal(*pair) for pair in pairs) and distinct(x for x, _ in pairs) == 6


@pytest.mark.parametrize("step", [augpad.GaussianBlur(3, 1), augpad.RandomRotation((90, 90))])
def test_a_range_of_one_number_draws_nothing(step):
    with pytest.raises(ValueError, match="shuffle="):
        augpad.Loader([IMG], batch_size=1, transform=step)


def test_views_come_before_samples():
    item = {"image": IMG, "boxes": np.array([[1, 1, 9, 9]]), "labels": [7], "keypoints": [[3, 4]]}
    steps = [Views([augpad.Pad(0), FLIP]), augpad.SanitizeBoundingBoxes()]
    batch = first_batch([item] * 3, steps=steps)
    assert batch["keypoints"] == ([[[3, 4]]] * 3, [[[76, 4]]] * 3)
    assert batch["labels"] == ([[7]] * 3, [[7]] * 3)
    assert [len(view) for view in batch["boxes"]] == [3, 3]
