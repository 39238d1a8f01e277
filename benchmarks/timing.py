"""Times contenders against each other in one run."""

import contextlib
import importlib
import platform
import re
import time
import timeit
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import torch

import augpad

Contenders = Mapping[str, Callable[[], object]]
SLOW = 2  # seconds: a call this long averages the noise out by itself


class Row(NamedTuple):
    """One piece of work, with its contenders and its targets."""

    number: str
    work: str
    ours: Callable[[], object]
    peers: Contenders
    beats: Mapping[str, float] = {}  # augpad should be so many times faster than these peers,
    within: Mapping[str, float] = {}  # and take at most so many times as long as these
    beyond: Mapping[str, float] = {}  # or at most so many seconds more than these
    check: Callable[[Any], bool] | None = None  # of each result, but for the peers in `within`
    items: int = 1  # how many one call handles; times are shown per item
    on_two_threads: int = 0  # the bytes of a copy whose gain from a second thread it should match
    headline: str = ""  # its name in the README's table and in the chart, if it stands there


class Per(NamedTuple):
    """A contender that handles another number of items than its row says."""

    function: Callable[[], object]
    items: int

    def __call__(self) -> object:
        return self.function()


def find_rows(numbers: set[str]) -> list[Row]:
    """From every module `rows*.py` in this folder."""
    found = []
    for path in sorted(Path(__file__).parent.glob("rows*.py")):
        for key, group in importlib.import_module(path.stem).GROUPS.items():
            if numbers & set(key.split(",")):
                found += [row for row in group() if row.number in numbers]
    return found


def each(function: Callable[[Any], object], items: Sequence[Any]) -> Callable[[], object]:
    """A contender that calls the function on every item, and returns the last result."""
    *others, last = items

    def run() -> object:
        for item in others:
            function(item)
        return function(last)

    return run


def race(contenders: Contenders, rounds: int = 9, seconds: float = 0.02) -> dict[str, float]:
    """Warm each up, let them take turns, and return each one's best time per call."""
    best, calls = {}, {}
    for name, function in contenders.items():
        started, calls[name] = time.perf_counter(), 0
        while time.perf_counter() - started < seconds:
            function()
            calls[name] += 1
        best[name] = (time.perf_counter() - started) / calls[name]
    for _ in range(rounds):
        for name, function in contenders.items():
            if best[name] < SLOW:
                best[name] = min(
                    best[name], timeit.timeit(function, number=calls[name]) / calls[name]
                )
    return best


@contextlib.contextmanager
def threads(count: int) -> Iterator[None]:
    setters = augpad.set_num_threads, torch.set_num_threads, cv2.setNumThreads
    before = augpad.get_num_threads(), torch.get_num_threads(), cv2.getNumThreads()
    for setter in setters:
        setter(count)
    yield
    for setter, value in zip(setters, before, strict=True):
        setter(value)


def duration(seconds: float) -> str:
    unit, name = (1, "s") if seconds >= 1 else (1e-3, "ms") if seconds >= 1e-3 else (1e-6, "µs")
    return f"{float(f'{seconds / unit:.3g}'):g} {name}"


def machine() -> str:
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    facts = dict(re.findall(r"^(model name|cpu family)\s*: (.*)", info, re.MULTILINE))
    name = facts.get("model name", platform.processor())
    family = f" (family {facts['cpu family']})" if "cpu family" in facts else ""
    return (
        f"{name}{family}, {augpad.get_num_threads()} cores, {augpad.backend_info()['simd']} kernels"
    )


class Table:
    """A Markdown table that prints as it grows."""

    def __init__(self, *columns: str) -> None:
        print(f"Measured on {machine()}.\n")
        self.add(*columns)
        self.add(*["---"] * len(columns))

    def add(self, *cells: object) -> None:
        print(table_line(cells), flush=True)


def table_line(cells: Iterable[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"
