"""A `Loader` over other libraries' streams, samplers and stores."""

import io
import itertools

import datasets
import h5py
import numpy as np
import pytest
import torch
import webdataset
import zarr
from accelerate import skip_first_batches
from loader_cases import CROP, GRID, digest, draw_for, draws, loaded, numbered, order, stopped
from PIL import Image
from torch.utils import data as torch_data

from augpad import Compose, Lambda, Loader, PadCrop, RandomCrop, ToTensor


def file_of(number):
    pixels = np.random.default_rng(number).integers(256, size=(24, 24, 3), dtype="u1")
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG" if number % 3 else "PNG")
    return file.getvalue()


@pytest.fixture(scope="module")
def rows():
    files = [{"bytes": file_of(number), "path": None} for number in range(30)]
    rows = datasets.Dataset.from_dict({"image": files, "label": range(30)})
    return rows.cast_column("image", datasets.Image())


def pairs(batches):
    return digest([(batch["image"], batch["label"]) for batch in batches])


@pytest.mark.parametrize("later", [[], [Lambda(lambda picture: picture.rotate(90))]])
@pytest.mark.parametrize("kind", ["plain", "shuffled", "mapped", "filtered"])
def test_a_hugging_face_stream_gives_its_own_items_and_resumes(rows, kind, later):
    is_old = int(datasets.__version__.split(".")[0]) < 5
    if is_old and kind == "filtered":
        pytest.skip("an older filter does not decode the images")

    def stream():
        plain = rows.to_iterable_dataset(3)
        return {
            "plain": plain,
            "shuffled": plain.shuffle(seed=0, buffer_size=8),
            "mapped": plain.map(lambda x: {"image": x["image"].rotate(5)}),
            "filtered": plain.filter(lambda x: x["label"] % 7),
        }[kind]

    transform, own = Compose([RandomCrop(8), *later], seed=0), stream()
    loader = Loader(stream(), batch_size=4, transform=transform)
    loader.set_epoch(1)
    own.set_epoch(1)
    before, state = stopped(loader, 3)
    resumed = loaded(Loader(stream(), batch_size=5, transform=transform), state)
    found = [pair for x in [*before, *resumed] for pair in zip(*x.values(), strict=True)]
    for place, ((image, label), item) in enumerate(zip(found, own, strict=True)):
        assert label == item["label"]
        assert np.array_equal(image, transform(item["image"], key=(1, place)))
    assert (state["marks"][0]["state"] is None) == (
        kind == "shuffled" or (is_old and kind == "mapped")
    )
    resumed.set_epoch(1)
    assert pairs(resumed)[0][1][:4] == before[0]["label"].tolist()


def test_a_hugging_face_stream_is_not_decoded_by_pillow(rows, monkeypatch):
    photos = rows.select([1, 2, 4, 5]).to_iterable_dataset(2).shuffle(seed=0, buffer_size=2)
    monkeypatch.setattr(Image, "open", None)
    (batch,) = Loader(photos, batch_size=4, transform=Compose([RandomCrop(8), ToTensor()]))
    assert batch["image"].shape == (4, 3, 8, 8)


def test_webdatasets_shuffle_follows_the_epoch_or_is_found_out(tmp_path):
    with webdataset.TarWriter(path := str(tmp_path / "photos.tar")) as tar:
        for number in range(30):
            tar.write({"__key__": str(number), "jpg": file_of(number), "cls": number})

    def make(shuffle):
        stream = webdataset.WebDataset(path, shardshuffle=False).compose(shuffle)
        return Loader(stream, batch_size=4, transform=RandomCrop(8), seed=0)

    def keys(batches):
        return [key for batch in batches for key in batch["__key__"]]

    whole, first, second = (make(webdataset.detshuffle(20, 20)) for _ in range(3))
    assert keys(whole) == keys(first)
    before, state = stopped(first, 2)
    assert keys(before) + keys(loaded(second, state)) == keys(whole)
    with pytest.raises(ValueError, match="not those that came before"):
        list(loaded(make(webdataset.shuffle(20)), state))


def test_streams_inside_others_get_the_epoch():
    def make():
        inner = webdataset.DataPipeline(lambda: iter(numbered(30)), webdataset.detshuffle(20, 20))
        chain = torch_data.ChainDataset([webdataset.DataPipeline(inner, webdataset.map(tuple))])
        return Loader(chain, batch_size=4, transform=CROP, seed=0)

    first, state = stopped(whole := make(), None)
    assert order(loaded(make(), state)) == order(whole) != order(first)


class Wrapped:
    """Its stream would go back to a loaded state in every pass."""

    def __init__(self):
        self.rows = datasets.Dataset.from_dict({"label": range(24)}).to_iterable_dataset()

    def __iter__(self):
        return ((GRID, row["label"]) for row in self.rows)

    def state_dict(self):  # with what neither `==` nor a plain pickle can compare
        return {"rows": self.rows.state_dict(), "more": (torch.ones(2), np.random.default_rng(0))}

    def load_state_dict(self, state):
        self.rows.load_state_dict(state["rows"])


@pytest.mark.parametrize("stop", [1, 3, None])
def test_a_class_around_a_hugging_face_stream_has_whole_epochs(stop):
    first, second = (Loader(Wrapped(), batch_size=4, transform=CROP) for _ in range(2))
    list(itertools.islice(first, stop))
    list(loaded(second, first.state_dict()))
    assert [order(x) for x in (first, first, second, second)] == [list(range(24))] * 4


def test_a_state_that_is_loaded_into_a_hugging_face_stream_itself_holds(rows):
    first, second = (rows.select([1, 2, 4, 5]).to_iterable_dataset() for _ in range(2))
    next(iter(first))
    second.load_state_dict(first.state_dict())
    assert len(list(Loader(second, batch_size=1, transform=RandomCrop(8)))) == 3


def test_a_webdataset_of_batches_is_refused():
    batches = webdataset.DataPipeline(lambda: numbered(4), webdataset.batched(2))
    with pytest.raises(ValueError, match="ends with batched"):
        list(Loader(batches, batch_size=2, transform=CROP))
    samples = batches.compose(webdataset.unbatched())
    assert order(Loader(samples, batch_size=2, transform=CROP)) == [0, 1, 2, 3]


def test_an_iterable_data_set_with_a_length_is_a_stream():
    class Counted(torch_data.IterableDataset):
        def __len__(self):
            return 5

        def __iter__(self):
            return iter(numbered(5))

    loader = Loader(Counted(), batch_size=2, transform=CROP)
    assert len(loader) == 3 and order(loader) == list(range(5))


@pytest.mark.parametrize("has_generator", [False, True])
@pytest.mark.parametrize("stop", [2, 9])
def test_torchs_random_samplers_resume(has_generator, stop):
    def make():
        generator = torch.Generator().manual_seed(0) if has_generator else None
        sampler = torch_data.RandomSampler(range(20), generator=generator)
        batches = torch_data.BatchSampler(sampler, 3, False)
        return Loader(numbered(20), batch_sampler=batches, transform=CROP, seed=0)

    whole, first = make(), make()
    expected = [order(whole) for _ in range(3)]
    assert order(first) == expected[0] != expected[1] != expected[2]
    before, state = stopped(first, stop)
    resumed = loaded(make(), state)
    assert [order(before) + (order(resumed) if stop < 7 else []), order(resumed)] == expected[1:]


def test_a_generator_gives_its_own_first_epoch_and_is_not_disturbed_by_a_peek():
    sampler = torch_data.RandomSampler(range(20), generator=torch.Generator().manual_seed(0))
    loader = Loader(numbered(20), batch_size=3, sampler=sampler)
    loader.set_epoch(0)
    next(iter(loader))
    assert list(loader.sampler) == order(loader) == list(sampler)


def test_a_distributed_sampler_gets_its_epoch_and_keeps_the_draws():
    sampler = torch_data.DistributedSampler(range(8), 2, 1)
    options = {"rank": 1, "world_size": 2, "split": False, "seed": 0}
    loader = Loader(numbered(8), batch_size=2, transform=CROP, sampler=sampler, **options)
    loader.set_epoch(3)
    assert draws(loader) == [(index, draw_for(3, index)) for index in sampler]
    assert sampler.epoch == 3
    with pytest.raises(ValueError, match="split=False"):
        Loader(numbered(8), batch_size=2, sampler=sampler, **options | {"split": True})


def test_accelerate_can_skip_the_first_batches():
    whole, loader = (Loader(numbered(9), batch_size=2, transform=CROP, seed=0) for _ in range(2))
    assert digest(skip_first_batches(loader, 2)) == digest(whole)[2:]
    assert digest(loader) == digest(whole)
    with pytest.raises(TypeError, match="set_epoch"):
        next(iter(torch_data.DataLoader(loader.dataset, collate_fn=loader.collate_fn)))


def test_a_subset_of_a_data_set_that_fills_one_buffer():
    class OneBuffer:
        buffer = np.zeros((4, 4), int)

        def __getitem__(self, index):
            self.buffer[...] = index
            return self.buffer

    ((images,),) = Loader(torch_data.Subset(OneBuffer(), [5, 2]), batch_size=2, shuffle=False)
    assert images[:, 0, 0].tolist() == [5, 2]


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("library", ["zarr", "h5py"])
def test_small_images_in_a_store_are_read_a_batch_at_a_time(library, batch, tmp_path, monkeypatch):
    if library == "zarr":
        store = zarr.create_array(tmp_path / "images", data=batch, chunks=(5, 32, 32, 3))
    else:
        store = h5py.File(tmp_path / "images.h5", "w").create_dataset("images", data=batch)
    options = {"batch_size": 6, "transform": PadCrop(4), "weights": np.ones(12), "seed": 0}
    expected = digest(Loader(batch, range(12), **options))
    assert digest(Loader(store, range(12), num_workers=1, **options)) == expected
    name, calls = {"zarr": "get_orthogonal_selection", "h5py": "__getitem__"}[library], []
    read = getattr(type(store), name)
    monkeypatch.setattr(type(store), name, lambda *a, **k: calls.append(a) or read(*a, **k))
    assert digest(Loader(store, range(12), **options)) == expected and len(calls) == 2
