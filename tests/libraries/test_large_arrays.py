"""zarr, h5py and xarray on chunked, compressed stores; and `predict_tiled` with torch and MONAI."""

import collections
import io
import pickle
import random

import array_api_strict
import fuzz_lazy
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
import xarray
import zarr
from monai.inferers import sliding_window_inference
from oracle import MODES, assert_same
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

import augpad
from augpad import Compose, Loader, RandomCrop, predict_tiled

CHUNK = 64
SCENE = np.random.default_rng(0).integers(0, 256, (640, 768, 3), np.uint8)
CHUNK_BYTES = CHUNK * CHUNK * 3

Opened = collections.namedtuple("Opened", "array chunks_read")


class CountingStore(zarr.storage.WrapperStore):
    gets = sets = 0

    async def get(self, key, prototype, byte_range=None):
        type(self).gets += key.startswith("c/")
        return await super().get(key, prototype, byte_range)

    async def set(self, key, value):
        type(self).sets += key.startswith("c/")
        await super().set(key, value)


class CountingFile(io.FileIO):
    count = 0

    def readinto(self, buffer):
        self.count += len(buffer) // CHUNK_BYTES  # noise does not shrink, and an index is smaller
        return super().readinto(buffer)


def counting_zarr(path, **options):
    store = CountingStore(zarr.storage.LocalStore(path))
    return zarr.create_array(store, **options)


@pytest.fixture(scope="module", params=["zarr", "h5py", "xarray"])
def opened(request, tmp_path_factory):
    folder, chunks = tmp_path_factory.mktemp("store"), (CHUNK, CHUNK, 3)
    if request.param == "h5py":
        with h5py.File(folder / "scene.h5", "w") as file:
            file.create_dataset("scene", data=SCENE, chunks=chunks, compression="gzip")
        with CountingFile(folder / "scene.h5") as raw, h5py.File(raw, rdcc_nbytes=0) as file:
            yield Opened(file["scene"], lambda: raw.count)
    elif request.param == "zarr":
        yield Opened(counting_zarr(folder, data=SCENE, chunks=chunks), lambda: CountingStore.gets)
    else:

        class Group(CountingStore):
            async def get(self, key, prototype, byte_range=None):
                Group.gets += key.startswith("scene/c/")
                return await super().get(key, prototype, byte_range)

        data = xarray.Dataset({"scene": (("y", "x", "band"), SCENE)}, {"y": np.arange(640)})
        data.to_zarr(folder, encoding={"scene": {"chunks": chunks}}, consolidated=False)
        store = Group(zarr.storage.LocalStore(folder, read_only=True))
        yield Opened(
            xarray.open_zarr(store, chunks=None, consolidated=False).scene, lambda: Group.gets
        )


def check(opened, function, most_chunks):
    before, result = opened.chunks_read(), function(opened.array)
    assert 0 < opened.chunks_read() - before <= most_chunks
    assert type(result) is np.ndarray
    assert_same(result, function(SCENE))


@pytest.mark.parametrize("mode", MODES)
def test_a_crop_reads_four_of_120_chunks(mode, opened):
    for start in (100, 100), (-20, -30), (630, 750):
        check(opened, lambda x: augpad.crop(x, start, 50, mode=mode), 4)  # noqa: B023
    transform = RandomCrop(60, padding=40, padding_mode=mode)
    for key in range(4):
        check(opened, lambda x: transform(x, key=key), 4)  # noqa: B023


@pytest.mark.parametrize(
    "steps",
    [
        [augpad.RandomResizedCrop(32, scale=(0.002, 0.004))],
        [augpad.RandomHorizontalFlip(), augpad.Resize(500, "bicubic"), RandomCrop(40)],
        [augpad.RandomRotation(180, "bilinear", padding_mode="reflect"), RandomCrop(40)],
        [augpad.RandomAffine(30, shear=5, padding_mode="wrap"), RandomCrop(32)],
    ],
)
def test_a_resize_or_a_warp_reads_four_too(steps, opened):
    transform = Compose([*steps, augpad.Normalize(0.5, 0.25)])
    for key in range(3):
        check(opened, lambda x: transform(x, key=key), 4)  # noqa: B023


def test_a_stored_mask_is_flipped(opened):
    sample = augpad.RandomHorizontalFlip(1)({"image": SCENE, "mask": opened.array})
    assert_same(sample["mask"], SCENE[:, ::-1])


def test_a_loader_takes_scenes_and_torchvision_gets_arrays(opened):
    options = {"batch_size": 3, "repeats": 3, "seed": 0, "transform": RandomCrop(20)}
    check(opened, lambda x: next(iter(Loader([x], **options)))[0], 12)
    check(opened, Compose([v2.CenterCrop(9)]), 120)


def test_tiles_read_each_chunk_once(opened):
    check(opened, lambda x: predict_tiled(lambda tiles: tiles[..., :1], x, 100), 120)


@pytest.mark.parametrize("device", [None, "cpu", "meta"])
@pytest.mark.parametrize("prefetch", [0, 2])
def test_a_loader_over_a_stack(device, prefetch, tmp_path):
    images = SCENE.reshape(5, 128, 768, 3)
    masks, labels = images[..., 0] % 5, np.arange(5)
    store = counting_zarr(tmp_path / "images", data=images, chunks=(1, 128, 64, 3))
    with h5py.File(tmp_path / "targets.h5", "w") as file:
        targets = [file.create_dataset(k, data=v) for k, v in (("m", masks), ("l", labels))]
        steps = [RandomCrop(32), augpad.RandomVerticalFlip(), augpad.ToTensor()]
        options = {"batch_size": 2, "seed": 0, "device": device, "prefetch": prefetch}
        options["transform"] = Compose(steps, inputs=("image", "mask"))
        before, batches = CountingStore.gets, list(Loader(store, *targets, **options))
    assert CountingStore.gets - before <= 5 * 2
    torch.testing.assert_close(batches, list(Loader(images, masks, labels, **options)))


def test_a_loader_pickles_its_store_and_no_pixels(tmp_path):
    store = zarr.create_array(tmp_path, data=SCENE.reshape(5, 128, 768, 3))
    loader = Loader(store, batch_size=5, transform=RandomCrop(8), seed=0)
    stored = pickle.dumps(loader)
    assert len(stored) < 10_000
    assert_same(next(iter(pickle.loads(stored)))[0], next(iter(loader))[0])


def test_series_and_sparse_matrices_still_pass_through():
    others = pd.Series([1, 2]), scipy.sparse.eye(640, 768, format="csr"), pd.DataFrame(SCENE[0])
    results = augpad.CenterCrop(8)(SCENE, *others)
    assert all(result is other for result, other in zip(results[1:], others, strict=True))
    ((_, rows),) = Loader([(SCENE, others[0])], batch_size=1, shuffle=False)
    assert np.array_equal(rows, [[1, 2]])


def test_a_pil_image_is_narrowed_as_a_lazy_array_is(executor):
    pixels = SCENE[:70, :90]
    for seed in range(60 if executor == "native" else 15):
        transform = Compose(fuzz_lazy.random_pipeline(random.Random(seed), True))
        try:
            expected = transform(pixels, key=seed)
        except ValueError:  # a blur that is wider than the image
            continue
        assert_same(np.asarray(transform(Image.fromarray(pixels), key=seed)), expected)


# Tiles -------------------------------------------------------------------------------------------


def network(rank, factor=1):
    torch.manual_seed(0)
    convolution = getattr(torch.nn, f"Conv{rank}d")(2, 3, 3, padding=1)
    return torch.nn.Sequential(convolution, torch.nn.Upsample(scale_factor=factor))


@pytest.mark.parametrize(("blend", "mode"), [("gaussian", "gaussian"), ("mean", "constant")])
@pytest.mark.parametrize(
    ("shape", "size", "overlap", "factor"),
    [
        ((1, 2, 70, 95), (32, 24), 0.25, 1),
        ((3, 2, 33, 40), (16, 16), 0.6, 2),
        ((1, 2, 11, 50), (16, 16), 0, 1),
        ((1, 2, 20, 9, 25), (8, 12, 8), (0.5, 0.25, 0.3), 1),
    ],
)
def test_tiles_match_monai(blend, mode, shape, size, overlap, factor):
    model, image = network(len(size), factor), torch.rand(shape)
    expected = sliding_window_inference(
        image, size, 4, model, overlap, mode, padding_mode="reflect"
    )
    layout = "NC" + "DHW"[-len(size) :]
    result = predict_tiled(model, image, size, overlap=overlap, blend=blend, layout=layout)
    torch.testing.assert_close(result, expected)
    assert not result.requires_grad


def test_tensors_keep_their_device_and_no_gradients():
    def model(tiles):
        assert not torch.is_grad_enabled()
        assert type(tiles) is torch.Tensor
        assert tiles.device == image.device
        return tiles[:, :2]

    image = tv_tensors.Image(torch.rand(3, 20, 30), requires_grad=True)
    assert predict_tiled(model, image, 16, flips="W").equal(image[:2])
    image = torch.empty(3, 10, 30, device="meta", dtype=torch.float16)
    for out in None, torch.empty(2, 10, 30, device="meta", dtype=torch.float16):
        result = predict_tiled(model, image, 16, flips="W", out=out)
        assert (result.shape, result.device, result.dtype) == (
            (2, 10, 30),
            image.device,
            image.dtype,
        )
    assert torch.is_grad_enabled()


def test_the_arithmetic_for_devices_matches_the_hosts(monkeypatch):
    model, image = network(2, 2), torch.rand(2, 37, 50)
    expected = predict_tiled(model, image, 16, flips="HW")
    monkeypatch.setattr("augpad.tools._model._is_on_device", lambda tiles: True)
    for out in None, np.empty((3, 74, 100), "f4"), torch.empty(3, 74, 100):
        result = predict_tiled(model, image, 16, flips="HW", out=out)
        assert torch.as_tensor(result).equal(expected)


def test_kinds_and_dtypes_of_predictions():
    image = torch.rand(3, 20, 30)
    halves = predict_tiled(lambda x: x.bfloat16(), image, 16)
    torch.testing.assert_close(halves, image.bfloat16(), rtol=0, atol=0)
    assert predict_tiled(lambda x: x.numpy(), image, 16).equal(image)
    assert_same(predict_tiled(torch.from_numpy, image.numpy(), 16), image.numpy())
    picture = Image.fromarray(SCENE[:20, :30])
    assert_same(predict_tiled(lambda x: x, picture, 16), SCENE[:20, :30].astype("f4"))
    with pytest.raises(TypeError) as caught:
        predict_tiled(network(2), np.zeros((2, 20, 20), "f4"), 16)
    assert "converts the tiles" in caught.value.__notes__[0]


@pytest.mark.parametrize("on_device", [False, True])
def test_tensors_of_classes_and_of_flow(on_device, monkeypatch):
    monkeypatch.setattr("augpad.tools._model._is_on_device", lambda tiles: on_device)
    image = torch.randn(2, 37, 50)
    for out in None, torch.empty(37, 50, dtype=torch.int64):
        result = predict_tiled(lambda x: x.argmax(1), image, 16, flips="HW", out=out)
        torch.testing.assert_close(result, image.argmax(0))
    halves = predict_tiled(lambda x: x.bfloat16(), image, 16, role="mask")
    torch.testing.assert_close(halves, image.bfloat16(), rtol=0, atol=0)
    flow = predict_tiled(lambda x: x, image, 16, flips="W", role="flow")
    assert not flow[0].any() and flow[1].equal(image[1])


@pytest.mark.parametrize("layer", [torch.nn.BatchNorm2d(2), torch.nn.Dropout2d(0.5)])
def test_a_model_that_training_mode_changes_is_refused_in_that_mode(layer):
    model, image = torch.nn.Sequential(layer), torch.rand(2, 20, 30)
    with pytest.raises(ValueError, match=r"model\.eval\(\).*lambda"):
        predict_tiled(model.train(), image, 16)
    torch.testing.assert_close(predict_tiled(model.eval(), image, 16), model(image[None])[0])
    layer.train()  # on purpose, inside a model that is not training
    predict_tiled(model, image, 16)
    predict_tiled(lambda tiles: model.train()(tiles), image, 16)
    predict_tiled(torch.nn.Sequential(torch.nn.Dropout(0), torch.nn.InstanceNorm2d(2)), image, 16)


def test_an_array_of_another_library_gives_one():
    image = array_api_strict.asarray(SCENE[:9, :20] / 2)
    result = predict_tiled(lambda x: -x, image, 12, flips="W")
    assert type(result) is type(image)
    assert_same(np.asarray(result), -np.asarray(image))


def test_each_chunk_of_out_is_written_once(tmp_path):
    options = {"shape": SCENE.shape, "chunks": (CHUNK, 256, 3), "dtype": "u1"}
    out, before = (
        counting_zarr(tmp_path / "out", **options),
        (CountingStore.gets, CountingStore.sets),
    )
    predict_tiled(lambda tiles: 255 - tiles, SCENE, 100, out=out)
    assert (CountingStore.gets, CountingStore.sets) == (before[0], before[1] + 30)
    assert_same(out[:], 255 - SCENE)
    with h5py.File(tmp_path / "out.h5", "w") as file:
        out = file.create_dataset("out", **options, compression="lzf")
        assert_same(predict_tiled(lambda tiles: tiles, SCENE, 100, out=out)[:], SCENE)
    out = xarray.DataArray(np.zeros(SCENE.shape, "f4"))
    assert_same(predict_tiled(lambda tiles: tiles, SCENE, 100, out=out).values, SCENE.astype("f4"))
