import itertools
import tracemalloc

import numpy as np
import pytest
from fuzz_lazy import Store
from oracle import MODES, assert_same

from augpad import predict_tiled
from augpad.arrays import _native

BLENDS = ("gaussian", "mean")


def identity(tiles):
    return tiles


def from_the_corner(tiles):
    """Depends on where a tile lies and on which way up it is."""
    return tiles.cumsum(1).cumsum(2)


def by_definition(model, image, size, overlap, blend, factor=1):
    """For an HWC image that is at least a tile."""
    starts = [
        sorted({min(at, n - m) for at in range(0, n, max(int(m * (1 - overlap)), 1))})
        for n, m in zip(image.shape, size, strict=False)
    ]
    y, x = np.ogrid[: size[0], : size[1]]
    distances = sum(((i - (m - 1) / 2) / (m / 8)) ** 2 for i, m in zip((y, x), size, strict=True))
    weights = np.exp(-distances / 2).clip(1e-3) if blend == "gaussian" else np.ones(size)
    weights = np.kron(weights, np.ones((factor, factor)))[..., None]
    sums = totals = 0
    for top, left in itertools.product(*starts):
        below, right = image.shape[0] - top - size[0], image.shape[1] - left - size[1]
        widths = factor * np.array([(top, below), (left, right), (0, 0)])
        tile = image[None, top : top + size[0], left : left + size[1]]
        sums = sums + np.pad(model(tile)[0] * weights, widths)
        totals = totals + np.pad(weights, widths)
    return sums / totals


class Sink:
    """An `out` that notes the rows of each write."""

    def __init__(self, shape, dtype="f4", chunks=None):
        self.array, self.writes = np.full(shape, 99, dtype), []
        self.shape, self.dtype, self.chunks = shape, self.array.dtype, chunks

    def __getitem__(self, index):
        raise AssertionError("out was read")

    def __setitem__(self, index, values):
        self.writes.append(index)
        self.array[index] = values


@pytest.fixture
def photo():
    return np.random.default_rng(0).random((37, 50, 3), np.float32)


@pytest.mark.parametrize("blend", BLENDS)
def test_an_identity_model_gives_the_image_to_the_bit(blend, photo, executor):
    row = predict_tiled(identity, [1, 2, 3, 4, 5, 6, 7], 4, overlap=0.5, blend=blend)
    assert row.tolist() == [1, 2, 3, 4, 5, 6, 7]
    for size, overlap in (16, 0), (16, 0.25), ((7, 64), 0.8), (1, 0.5), (64, 0.5):
        options = {"overlap": overlap, "blend": blend, "flips": "WH" * (size != 1)}
        assert_same(predict_tiled(identity, photo, size, **options), photo)


@pytest.mark.parametrize("blend", BLENDS)
@pytest.mark.parametrize("overlap", [0, 0.25, 0.7])
@pytest.mark.parametrize("factor", [1, 3])
def test_overlaps_are_weighted_means(blend, overlap, factor, photo, executor):
    def model(tiles):
        return from_the_corner(tiles).repeat(factor, 1).repeat(factor, 2)[..., :2]

    expected = by_definition(model, photo, (12, 17), overlap, blend, factor)
    options = {"overlap": overlap, "blend": blend, "batch_size": 5}
    result = predict_tiled(model, photo, (12, 17), **options)
    np.testing.assert_allclose(result, expected, rtol=1e-5)
    for chunks in None, (10, 10, 2):
        out = Sink(result.shape, chunks=chunks)
        assert predict_tiled(model, Store(photo), (12, 17), out=out, **options) is out
        assert_same(out.array, result)
        rows = [(index[0].start, index[0].stop) for index in out.writes]
        assert [first for first, _ in rows] == [0] + [stop for _, stop in rows[:-1]]
        assert not chunks or all(first % 10 == 0 for first, _ in rows)


def test_flips_average_all_combinations(photo):
    def flipping(tiles):
        views = [(), (1,), (2,), (1, 2)]
        return sum(np.flip(from_the_corner(np.flip(tiles, axes)), axes) for axes in views) / 4

    def in_place(tiles):
        assert tiles.flags.c_contiguous
        tiles[...] = from_the_corner(tiles)
        return tiles

    before, expected = photo.copy(), by_definition(flipping, photo, (16, 16), 0.25, "gaussian")
    np.testing.assert_allclose(predict_tiled(in_place, photo, 16, flips="HW"), expected, rtol=1e-5)
    assert_same(photo, before)


def test_a_model_may_reuse_its_memory(photo):
    memory = np.empty((5, 16, 16, 3), np.float32)

    def model(tiles):
        return np.multiply(tiles, 2, out=memory[: len(tiles)])

    for flips in "", "W":
        out = predict_tiled(model, photo, 16, batch_size=5, flips=flips, out=np.empty_like(photo))
        assert_same(out, photo * 2)


@pytest.mark.parametrize("mode", MODES)
def test_an_image_smaller_than_a_tile_is_padded_around(mode, photo):
    small = photo[:3, :8]
    expected = from_the_corner(np.pad(small, ((6, 7), (4, 4), (0, 0)), mode)[None])[0, 6:9, 4:12]
    assert_same(predict_tiled(from_the_corner, small, 16, padding_mode=mode), expected)
    out = predict_tiled(from_the_corner, Store(small), 16, padding_mode=mode, out=Sink((3, 8, 3)))
    assert_same(out.array, expected)


@pytest.mark.parametrize("layout", ["CHW", "WHC", "NHWC", "NCDHW", "DHWC", "THW", "NW", "HCW"])
def test_any_layout_is_kept(layout):
    lengths = {"N": 2, "T": 2, "C": 3, "D": 9, "H": 5, "W": 14}
    image = np.random.default_rng(0).random([lengths[axis] for axis in layout]).astype(">f4")
    tile = tuple(lengths[a] if a in "TC" else 6 for a in layout.removeprefix("N"))

    def model(tiles):
        assert (tiles.shape[1:], tiles.dtype) == (tile, np.float32)
        assert len(tiles) <= 4
        return -tiles

    for out in None, np.empty(image.shape, np.float32):
        result = predict_tiled(model, Store(image), 6, layout=layout, batch_size=4, out=out)
        assert_same(result, -image)


def test_a_size_tells_a_volume_and_channels_may_come_or_go(photo):
    volume = np.random.default_rng(0).random((9, 10, 11))
    assert_same(
        predict_tiled(identity, volume, (4, 5, 6), flips="D", overlap=(0, 0.5, 0.2)), volume
    )
    assert_same(predict_tiled(lambda x: x[..., 1], photo, 16, flips="W"), photo[..., 1])
    grey = photo[..., 0]
    for axis in 0, 2:
        result = predict_tiled(lambda x: np.stack([x, -x], axis + 1), grey, 16, flips="HW")  # noqa: B023
        assert_same(result, np.stack([grey, -grey], axis))


@pytest.mark.parametrize(
    ("made", "given"), [("u1", "f4"), ("?", "f4"), ("i8", "f8"), ("f2", "f2"), ("f8", "f8")]
)
def test_integers_are_averaged_as_floats_and_rounded_into_out(made, given, photo, executor):
    def model(tiles):
        return (tiles.cumsum(1) * 10).astype(made)

    role = "image" if made in ("?", "i8") else None
    result = predict_tiled(model, photo, 16, role=role)
    assert result.dtype == given
    expected = by_definition(model, photo, (16, 16), 0.25, "gaussian")
    np.testing.assert_allclose(result, expected, rtol=1e-3 if made == "f2" else 1e-5)
    out = predict_tiled(model, photo, 16, role=role, out=np.empty(photo.shape, made))
    assert_same(out, (result if made[0] == "f" else result.round()).astype(made))


@pytest.mark.parametrize("blend", BLENDS)
@pytest.mark.parametrize("flips", ["", "W", "HW"])
@pytest.mark.parametrize(
    ("dtype", "channels"), [("i8", ()), ("u1", ()), ("i2", (1,)), ("u1", (2,)), ("i4", (3,))]
)
def test_class_indices_are_not_averaged(blend, flips, dtype, channels, photo):
    def model(tiles):
        classes = np.where(from_the_corner(tiles[..., 0]) % 1 < 0.5, 1, 9)
        return np.multiply.outer(classes, np.ones(channels)).astype(dtype)

    result = predict_tiled(model, photo, 16, blend=blend, flips=flips)
    assert result.dtype == dtype and np.unique(result).tolist() == [1, 9]


@pytest.mark.parametrize("overlap", [0, 0.25, 0.8])
@pytest.mark.parametrize("factor", [1, 3])
@pytest.mark.parametrize("shape", [(37, 50), (5, 50), (37, 5)])
@pytest.mark.parametrize(("dtype", "role"), [("i8", None), ("f8", "mask")])
def test_a_pixel_takes_the_class_of_the_nearest_tile(overlap, factor, shape, dtype, role):
    def model(tiles):
        """Each pixel's row and column in the image, and its distances from the tile's centre."""
        distances = abs(np.moveaxis(np.indices((12, 12)), 0, -1) * 2 - 11)
        both = np.concatenate(np.broadcast_arrays(tiles, distances), -1)
        return both.repeat(factor, 1).repeat(factor, 2).astype(dtype)

    places = np.moveaxis(np.indices(shape), 0, -1)
    expected = np.dstack([places, places])
    for axis, length in enumerate(shape):
        step = int(12 * (1 - overlap))
        starts = np.array([*range(0, length - 12, step), length - 12] if length > 12 else [-3])
        expected[..., 2 + axis] = abs(2 * (places[..., axis, None] - starts) - 11).min(-1)
    expected = expected.repeat(factor, 0).repeat(factor, 1).astype(dtype)
    options = {"overlap": overlap, "role": role, "layout": "HWC"}
    assert_same(predict_tiled(model, places, 12, **options), expected)
    for chunks in None, (10, 10, 4):
        out = predict_tiled(model, places, 12, out=Sink(expected.shape, dtype, chunks), **options)
        assert_same(out.array, expected)


def test_large_ids_and_bools_stay_whole():
    ids = 2**62 + np.arange(2 * 9 * 10 * 11).reshape(2, 9, 10, 11)
    for image in ids, ids % 3 == 0:
        for out in None, np.empty_like(image):
            result = predict_tiled(identity, image, 6, flips="DW", layout="NDHW", out=out)
            assert_same(result, image)


def test_flips_vote_on_classes():
    def model(tiles):
        return np.full(tiles.shape, [7, 2, 2, 5][tiles[0, 0, 0]])

    image = np.array([[0, 1], [2, 3]])
    assert predict_tiled(model, image, 2, flips="HW").tolist() == [[2, 2], [2, 2]]
    assert predict_tiled(model, image, 2, flips="H").tolist() == [[7, 7], [7, 7]]


def test_flow_follows_the_flips():
    def slopes(tiles):
        return np.stack([np.gradient(tiles, axis=2), np.gradient(tiles, axis=1)], -1)

    y, x = np.mgrid[:30.0, :40.0]
    result = predict_tiled(slopes, 5 * x - 2 * y, 16, flips="HW", role="flow")
    assert_same(result, np.broadcast_to([5.0, -2.0], (30, 40, 2)))


def test_infinities_stay_and_a_nan_does_not_spread(photo, executor):
    photo[13, 13], photo[14, 25], photo[25, 14] = -np.inf, np.nan, np.inf
    np.testing.assert_array_equal(predict_tiled(identity, photo, 16, flips="H"), photo)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("layout", ["W", "CW", "HWC", "TCHW", "WCH", "CDHW", "DHWC"])
def test_the_kernel_gives_the_portable_bits(dtype, layout, monkeypatch):
    def predicted(seed):
        rng = np.random.default_rng(seed)
        numbers = [np.inf, -np.inf, np.nan, 0, np.finfo(dtype).max, -np.finfo(dtype).max]
        numbers += list(rng.normal(size=300))
        image = np.zeros([rng.integers(1, 22 if axis in "DHW" else 4) for axis in layout])
        spatial = [place + 1 for place, axis in enumerate(layout) if axis in "DHW"]
        factors = rng.integers(1, 3, len(spatial))

        def model(tiles):
            shape = np.array(tiles.shape)
            shape[spatial] *= factors
            return rng.choice(numbers, shape).astype(dtype, "CF"[seed % 2])

        size, overlap = rng.integers(4, 12, len(spatial)), rng.random(len(spatial)) * 0.7
        return predict_tiled(model, image, size, overlap=overlap, layout=layout)

    native = [predicted(seed) for seed in range(6)]
    monkeypatch.setattr(_native, "kernels", None)
    for seed, result in enumerate(native):
        np.testing.assert_array_equal(result, predicted(seed))


def test_memory_follows_a_row_of_tiles(tmp_path):
    peaks = []
    for rows in 1000, 1000, 10_000:  # the first fills caches
        image = np.broadcast_to(np.float32(3), (rows, 500))
        out = np.lib.format.open_memmap(tmp_path / f"{len(peaks)}.npy", "w+", "f4", image.shape)
        tracemalloc.start()
        predict_tiled(identity, image, 128, out=out)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert out.min() == out.max() == 3
    assert peaks[2] < 1.2 * peaks[1] < out.nbytes / 4


def test_a_progress_bar_is_shown_on_request(photo, capsys):
    pytest.importorskip("tqdm")
    predict_tiled(identity, photo, 16)
    assert not capsys.readouterr().err
    assert_same(predict_tiled(identity, photo, 16, progress=True), photo)
    assert "/12 " in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"overlap": 1}, ValueError, r"in \[0, 1\), but got 1"),
        ({"overlap": -0.1}, ValueError, r"in \[0, 1\), but got -0.1"),
        ({"overlap": float("nan")}, ValueError, "overlap"),
        ({"overlap": (0, 0, 0)}, ValueError, "spatial axes HW"),
        ({"size": 0}, ValueError, "size"),
        ({"size": (4, 4, 4), "layout": "HWC"}, ValueError, "spatial axes HW"),
        ({"blend": "constant"}, ValueError, '"gaussian" or "mean"'),
        ({"role": "classes"}, ValueError, '"image", "mask", "flow"'),
        ({"role": "flow", "model": lambda x: x[..., 0]}, ValueError, "channels u, v"),
        ({"flips": "D"}, ValueError, "axes from 'HW'"),
        ({"flips": "HH"}, ValueError, "once"),
        ({"flips": True}, TypeError, "string of axes"),
        ({"batch_size": 0}, ValueError, "at least 1"),
        ({"padding_mode": "zeros"}, ValueError, "padding_mode"),
        ({"layout": "HW"}, ValueError, "names 2 axes"),
        ({"layout": "HWN"}, ValueError, "N first"),
        ({"image": np.zeros((0, 5))}, ValueError, "empty"),
        ({"image": "scene.tif"}, TypeError, "Got a str"),
        ({"image": np.ma.zeros((5, 5))}, TypeError, "masked"),
        ({"model": None}, TypeError, "callable"),
        ({"model": lambda x: {"out": x}}, TypeError, "returned a dict"),
        ({"model": lambda x: x * 1j}, TypeError, "real numbers"),
        ({"model": lambda x: x[:, 1:-1, 1:-1]}, ValueError, r"\(\d, 14, 14, 3\).*16x16"),
        ({"model": lambda x: x[:, ::2, ::2]}, ValueError, "whole multiple"),
        ({"model": lambda x: x.transpose(0, 3, 1, 2)}, ValueError, "layout NHWC"),
        ({"model": lambda x: x[..., :1].repeat(32, 3).swapaxes(1, 3)}, ValueError, "layout NHWC"),
        ({"model": lambda x: x[:1]}, ValueError, r"with \d results"),
        ({"model": np.squeeze, "batch_size": 11}, ValueError, r"shape \(16, 16, 3\)"),
        ({"model": lambda x: x[:4], "batch_size": 8}, ValueError, "any number of them"),
        ({"model": lambda x: x[..., :2]}, ValueError, r"out has shape.*\(37, 50, 2\)"),
        ({"out": Sink((37, 50, 3), "u1")}, TypeError, "uint8, which cannot hold.*float32"),
    ],
)
def test_errors_come_before_anything_is_written(change, error, message, photo):
    arguments = {"model": identity, "image": photo, "size": 16, "out": Sink(photo.shape)} | change
    with pytest.raises(error, match=message):
        predict_tiled(**arguments)
    assert not arguments["out"].writes


def test_out_must_be_separate_writable_memory(photo):
    frozen = np.zeros_like(photo)
    frozen.flags.writeable = False
    for out, message in (photo, "itself"), (photo[::-1], "overlaps"), (frozen, "read-only"):
        with pytest.raises(ValueError, match=message):
            predict_tiled(identity, photo, 16, out=out)
    with pytest.raises(TypeError, match="Got a str as out"):
        predict_tiled(identity, photo, 16, out="result.zarr")
