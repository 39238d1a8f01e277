"""`on_error="skip"`: unreadable samples are replaced or left out, and nothing else changes."""

import io
import itertools
import warnings

import numpy as np
import pytest
from loader_cases import CROP, GRID, digest, draws, labels, loaded, order, stopped
from PIL import Image

import augpad
from augpad import Compose, ImageFolder, Lambda, Loader, MixUp, RandomCrop

pytestmark = pytest.mark.filterwarnings("ignore::augpad.AugpadWarning", "ignore:.*fork")
COUNT, BAD = 400, {17: "cut", 18: "empty", 203: "text", 399: "cut PNG"}


def file_of(number, damage=""):
    pixels = np.random.default_rng(number).integers(256, size=(24, 24, 3), dtype="u1")
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG" if "PNG" in damage else "JPEG")
    return {"empty": b"", "text": b"<html>", "": file.getvalue()}.get(damage, file.getvalue()[:-99])


def folder_of(root, bad):
    (root / "photos").mkdir()
    for number in range(COUNT):
        (root / "photos" / f"{number:03}.jpg").write_bytes(file_of(number, bad.get(number, "")))
    return ImageFolder(root)


@pytest.fixture(scope="module")
def damaged(tmp_path_factory):
    return folder_of(tmp_path_factory.mktemp("damaged"), BAD)


def make(data, *arrays, **options):
    options = {"batch_size": 16, "transform": RandomCrop(8), "on_error": "skip"} | options
    return Loader(data, *arrays, seed=0, **options)


@pytest.mark.parametrize("even", [True, False])
def test_a_folder_with_one_bad_file_in_a_hundred(damaged, even, tmp_path, executor):
    sound = list(make(folder_of(tmp_path, {}), range(COUNT)))
    loader = make(damaged, range(COUNT), even=even)
    with pytest.warns(augpad.AugpadWarning, match="loader.skipped") as caught:
        batches = list(loader)
        list(loader)
    assert len(caught) == 1 and sorted(loader.skipped) == list(BAD)
    assert all(f"{index:03}.jpg" in index.cause for index in loader.skipped)
    for (images, _, indices), (expected, _, wanted) in zip(batches, sound, strict=True):
        is_sound = ~np.isin(wanted, list(BAD))
        kept = is_sound if even else slice(None)
        assert np.array_equal(indices[kept], wanted[is_sound]) and not set(indices) & set(BAD)
        assert np.array_equal(images[kept], expected[is_sound])


@pytest.mark.parametrize("form", [lambda x: x, lambda x: (x, 0), lambda x: {"id": 0, "image": x}])
def test_none_in_the_place_of_an_image_is_unreadable(form):
    items = [form(GRID), form(None), form(GRID)]
    for data in items, lambda: items:
        loader = make(data, even=False, collate_fn=len, shuffle=False)
        assert list(loader) == [2] and loader.skipped == [1] and "None" in loader.skipped[0].cause


@pytest.mark.parametrize("even", [True, False])
def test_threads_workers_and_resumes_change_no_replacement(damaged, even):
    def run(**options):
        transform = Compose([RandomCrop(8), Lambda(np.negative), MixUp(num_classes=1)])
        return make(damaged, transform=transform, even=even, **options)

    expected = digest(run(prefetch=0))
    assert digest(run()) == digest(loader := run(num_workers=2)) == expected
    assert sorted(loader.skipped) == list(BAD)
    before, state = stopped(run(), 5)
    assert digest(before) + digest(loaded(run(), state)) == expected


def test_without_it_the_first_bad_file_raises(damaged):
    with pytest.raises(OSError, match=r"01[78]\.jpg"):
        list(make(damaged, shuffle=False, on_error="raise"))


@pytest.mark.parametrize("options", [{}, {"prefetch": 0}, {"num_workers": 2}])
def test_a_stream_takes_its_next(options):
    def stream():
        return ((file_of(n, {2: "cut", 3: "cut PNG", 9: "text"}.get(n, "")), n) for n in range(10))

    options |= {"batch_size": 3, "transform": Compose([RandomCrop(8), Lambda(np.negative)])}
    loader = make(stream, **options)
    assert labels(loader) == [[0, 1, 4], [5, 6, 7], [8]] and loader.skipped == [2, 3, 9]
    before, state = stopped(make(stream, **options), 1)
    rest = digest(loaded(make(stream, **options), state))
    assert digest(before) + rest == digest(make(stream, **options))
    ranks = [make(stream, rank=n, world_size=2, split=True, even=False, **options) for n in (0, 1)]
    assert list(map(labels, ranks)) == [[[0, 4, 6], [8]], [[1, 5, 7]]]


def test_a_pil_image_that_fails_only_when_it_is_loaded():
    def items():
        return [(Image.open(io.BytesIO(file_of(n, "cut" * (n == 1)))), n) for n in range(4)]

    assert order(make(items)) == order(make(items(), shuffle=False, even=False)) == [0, 2, 3]


class Failing:
    def __init__(self, count, bad, error=KeyError):
        self.count, self.bad, self.error = count, set(bad), error

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        if index in self.bad:
            raise self.error(index)
        return GRID, index


@pytest.mark.parametrize(
    "options",
    [
        {"indices": range(0, 100, 10)},
        {"weights": np.arange(100) % 10 == 0},
        {"sampler": range(0, 100, 10), "batch_size": 1},
        {"batch_sampler": [[0], [10, 20], [30, 40]], "batch_size": None},
    ],
)
def test_a_replacement_is_never_a_sample_that_the_order_keeps_out(options):
    seen = draws(make(Failing(100, [0, 30]), transform=CROP, **options))
    assert {index for index, _ in seen} <= set(range(10, 100, 10)) - {30}
    assert len(set(seen)) == len(seen) == len(order(make(Failing(100, []), **options)))
    if "batch_sampler" in options:
        assert [index for index, _ in seen[-2:]] == [40, 40]


def test_a_batch_that_is_all_left_out_and_a_data_set_that_reads_in_batches():
    class InBulk(Failing):
        def __getitems__(self, indices):
            return [self[index] for index in indices]

    loader = make(InBulk(9, [1, 2, 3]), batch_size=2, shuffle=False, even=False)
    assert labels(loader) == [[0], [4, 5], [6, 7], [8]] and loader.skipped == [1, 2, 3]


@pytest.mark.parametrize("even", [True, False])
@pytest.mark.parametrize("bad", [range(20), range(12)])
def test_most_samples_failing_is_an_error(even, bad):
    with pytest.raises(RuntimeError, match=r"unreadable.*mend the data.*KeyError"):
        list(make(Failing(20, bad), even=even))


def test_a_bad_shard_in_a_long_stream_is_passed():
    stream = ((b"<html>" if 700 <= n < 1300 else GRID, n) for n in range(2000))
    assert len(order(make(stream, batch_size=512))) == 1400


@pytest.mark.parametrize("has_state", [False, True])
def test_a_samplers_last_batch_of_one_finds_a_replacement(has_state):
    class Stateful(list):
        state_dict, load_state_dict = dict, print

    sampler = (Stateful if has_state else list)([0, 2, 4])
    options = {"batch_size": 2, "rank": 0, "world_size": 2, "split": False}
    assert order(make(Failing(9, [4]), sampler=sampler, **options)) in ([0, 2, 0], [0, 2, 2])


@pytest.mark.parametrize("count", [None, 10])
def test_a_stream_of_bad_files_ends(count):
    with pytest.raises(RuntimeError, match="Most samples are unreadable"):
        list(make(itertools.islice(itertools.repeat((b"<html>", 0)), count)))


def test_what_is_not_a_samples_fault_is_raised():
    with warnings.catch_warnings(action="error"):
        with pytest.raises(ValueError, match="300x300"):
            list(make(Failing(4, []), transform=RandomCrop(300)))
        with pytest.raises(MemoryError):
            list(make(Failing(4, [2], MemoryError)))
    with pytest.raises(RuntimeError, match=r"StopIteration(.|\n)*reading item 2"):
        list(make(Failing(4, [2], StopIteration), on_error="raise", num_workers=1))
