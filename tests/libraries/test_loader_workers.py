"""A `Loader`'s worker processes change no batch, and none outlives its pass."""

import multiprocessing.queues
import os
import signal
import threading
from pathlib import Path

import albumentations as A
import numpy as np
import pytest
import torch
from loader_cases import CROP, GRID, digest, draws, loaded, numbered, order, stopped
from torchvision.transforms import v2

import augpad
from augpad import AugmentedDataset, Compose, CutMix, Lambda, Loader, RandomCrop, ToTensor

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
OTHER_CHILDREN = []
IMAGES = np.random.default_rng(0).integers(256, size=(11, 80, 80, 3), dtype=np.uint8)


class Numbered:
    """Its label is the index, unless `label` says otherwise."""

    def __init__(self, label=int):
        self.label = label

    def __len__(self):
        return 12

    def __getitem__(self, index):
        return GRID, self.label(index)


@pytest.fixture(autouse=True)
def other_children():
    """Earlier tests may have left some, as torch's compiler does."""
    OTHER_CHILDREN[:] = multiprocessing.active_children()


def workers():
    return [child for child in multiprocessing.active_children() if child not in OTHER_CHILDREN]


def described(value):
    if isinstance(value, (tuple, list)):
        return type(value), [*map(described, value)]
    if isinstance(value, dict):
        return {name: described(part) for name, part in value.items()}
    if isinstance(value, (np.ndarray, torch.Tensor)):
        return type(value), value.dtype, value.shape, np.asarray(value).tobytes()
    return value


@pytest.mark.parametrize(
    "steps",
    [
        [Lambda(np.flipud)],
        [A.RandomBrightnessContrast(p=1)],
        [ToTensor(), v2.RandomErasing(1), CutMix(num_classes=11)],
    ],
    ids=["function", "albumentations", "torchvision"],
)
@pytest.mark.parametrize("source", ["arrays", "dicts", "stream"])
def test_workers_change_no_batch(steps, source):
    items = [{"image": x, "label": n, "name": str(n)} for n, x in enumerate(IMAGES)]
    data = {"arrays": [IMAGES, range(11)], "dicts": [items], "stream": [lambda: items]}[source]

    def epochs(**options):
        transform = Compose([RandomCrop(76), *steps])
        loader = Loader(*data, batch_size=4, transform=transform, seed=0, **options)
        return described([list(loader), list(loader)])

    assert epochs(num_workers=2) == epochs()
    assert not workers()


def test_python_runs_in_processes_and_native_work_on_threads():
    def process(_):
        return os.getpid()

    for data, options in (Numbered(process), {}), (numbered(12), {}):
        options |= {"collate_fn": process, "shuffle": False}
        processes = set(Loader(data, batch_size=2, num_workers=2, **options))
        assert len(processes) == 2 and os.getpid() not in processes
    for data in numbered(12), IMAGES, lambda: numbered(12):
        for _ in Loader(data, batch_size=2, transform=CROP, num_workers=3):
            names = [thread.name for thread in threading.enumerate()]
            assert names.count("augpad-prefetch") == 3 and not workers()


def test_a_data_sets_own_draws_follow_the_seed_the_epoch_and_the_batch():
    def make(count):
        data = Numbered(lambda _: np.random.randint(2**30))
        return Loader(data, batch_size=3, shuffle=False, seed=0, num_workers=count)

    whole, (before, state) = make(2), stopped(make(1), 2)
    resumed = loaded(make(2), state)
    assert order(before) + order(resumed) + order(resumed) == (seen := order(whole) + order(whole))
    assert len(set(seen)) == 24


def test_an_augmented_data_set_and_a_new_transform_reach_the_workers():
    def run(**options):
        data = AugmentedDataset(Numbered(), RandomCrop(9), seed=0)
        loader = Loader(data, batch_size=2, shuffle=True, seed=0, **options)
        batches = iter(loader)
        first = digest([next(batches)])
        loader.transform = CROP
        return first, draws(batches), draws(loader)

    assert run(num_workers=2) == run()


def test_spawned_workers(python):
    python(
        code="""
        import multiprocessing, numpy as np, augpad

        def stream():
            return [(np.arange(81).reshape(9, 9), n) for n in range(5)]

        if __name__ == "__main__":
            multiprocessing.set_start_method("spawn")
            transform = augpad.Compose([augpad.RandomCrop(3), augpad.Lambda(np.negative)])
            one, other = (
                repr(list(augpad.Loader(stream, batch_size=2, transform=transform, seed=0, **kw)))
                for kw in ({}, {"num_workers": 1})
            )
            assert one == other
        """
    )


def killed_at_7(index):
    if index == 7:
        os.kill(os.getpid(), signal.SIGKILL)
    return index


def raises_at_7(index):
    return index if index != 7 else 1 // 0


def locked_at_7(index):
    return index if index != 7 else threading.Lock()


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.parametrize(
    ("label", "error", "complaint"),
    [
        (killed_at_7, RuntimeError, "DataLoader worker"),
        (raises_at_7, ZeroDivisionError, "reading item 7"),
        (locked_at_7, TypeError, "pickle"),
    ],
    ids=["killed", "raises", "cannot be sent"],
)
def test_after_a_workers_failure_the_state_resumes_on_other_ranks(label, error, complaint):
    options = {"batch_size": 2, "transform": CROP, "shuffle": False, "seed": 0, "even": False}
    loader = Loader(Numbered(label), num_workers=2, **options)
    checkpoint = loader.state_dict(), []
    with pytest.raises(error, match=complaint):  # torch may raise it anywhere in the loop
        for batch in loader:
            checkpoint = loader.state_dict(), checkpoint[1] + draws([batch])
    assert not workers()
    state, seen = checkpoint
    for rank in range(3):
        seen += draws(loaded(Loader(Numbered(), rank=rank, world_size=3, **options), state))
    assert sorted(seen) == draws(Loader(Numbered(), **options))


def test_an_item_that_cannot_reach_a_worker_is_an_error():
    items = [(GRID, threading.Lock())]
    with pytest.raises(TypeError, match="must be picklable"):
        list(Loader(lambda: items, batch_size=1, transform=Lambda(np.copy), num_workers=1))


def test_leaving_a_loop_ends_the_workers():
    loader = Loader(Numbered(), batch_size=1, transform=CROP, num_workers=2)
    for _ in loader:
        assert len(workers()) == 2
        break
    assert not workers() and len(order(loader)) == 12


def test_pin_memory_without_a_gpu_only_warns():
    if torch.cuda.is_available():
        pytest.skip("is about a machine without CUDA")
    with pytest.warns(augpad.AugpadWarning, match="no CUDA"):
        assert len(order(Loader(Numbered(), batch_size=4, transform=CROP, pin_memory=True))) == 12


def test_pin_memory_reaches_every_tensor_and_a_class_with_the_method(monkeypatch):
    class Own:
        def pin_memory(self):
            return "its own"

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: f"pinned {tensor.item()}")
    batch = {"x": torch.tensor(1), "rest": ([torch.tensor(2)], Own(), "text")}
    (found,) = Loader(
        [GRID], batch_size=1, shuffle=False, pin_memory=True, collate_fn=lambda _: batch
    )
    assert found == {"x": "pinned 1", "rest": (["pinned 2"], "its own", "text")}


@pytest.mark.parametrize(
    ("ranks", "own", "expected"), [("1", 24, 1), ("4", 24, 6), ("4", 3, 3), ("48", 24, 1)]
)
def test_a_rank_decodes_on_its_share_of_the_cores(ranks, own, expected, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", ranks)
    monkeypatch.setattr(
        os, "sched_getaffinity", lambda process: range(24 if process else own), raising=False
    )
    monkeypatch.setattr(augpad.arrays._threads, "cpu_quota", lambda: None)
    monkeypatch.setattr(augpad.arrays._threads, "_setting", None)
    for _ in Loader(lambda: numbered(2), batch_size=2):
        assert [x.name for x in threading.enumerate()].count("augpad-prefetch") == expected


@pytest.fixture
def ctrl_c():
    """A test that runs in the background would ignore it."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, handler)


def test_ctrl_c_as_a_batch_arrives_leaves_no_file_open(ctrl_c, monkeypatch):
    def receive(connection, original=multiprocessing.reduction.recv_handle):
        received.append(original(connection))
        ctrl_c()
        return received[-1]

    def close(file, original=os.close):
        closed.update({file} & {*received})
        original(file)

    received, closed = [], set()
    monkeypatch.setattr(multiprocessing.reduction, "recv_handle", receive)
    monkeypatch.setattr(os, "close", close)
    with pytest.raises(KeyboardInterrupt):
        list(Loader(Numbered(), batch_size=2, shuffle=False, num_workers=1))
    assert received and closed == set(received)


def test_ctrl_c_as_a_job_is_sent_does_not_break_into_the_queue(ctrl_c, monkeypatch):
    def put(queue, message, original=multiprocessing.queues.Queue.put):
        ctrl_c()
        sent.append(original(queue, message))

    batches, sent = iter(Loader(Numbered(), batch_size=2, shuffle=False, num_workers=1)), []
    next(batches)
    monkeypatch.setattr(multiprocessing.queues.Queue, "put", put)
    with pytest.raises(KeyboardInterrupt):
        next(batches)
    assert len(sent) == 2 and not workers()  # the job, and the word to stop


def test_a_slice_of_the_soak_with_interrupts_and_early_exits(python, real_data):
    assert "48 epochs" in python(Path(__file__).parents[1] / "soak.py", 0, 40)
