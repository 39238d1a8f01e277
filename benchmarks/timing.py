"""Times contenders against each other in one run."""

import contextlib
import platform
import re
import time
import timeit
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import cv2
import torch

import augpad

Contenders = Mapping[str, Callable[[], object]]
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def race(contenders: Contenders, rounds: int = 9, seconds: float = 0.02) -> dict[str, float]:
    """Warm each up, let them take turns, and return each one's best time per call."""
    best, calls = {}, {}
    for name, function in contenders.items():
        started, calls[name] = time.perf_counter(), 0
        while time.perf_counter() - started < seconds:
            function()
            calls[name] += 1
        best[name] = (time.perf_counter() - started) / calls[name]
    for turn in range(rounds):
        for name, function in contenders.items():
            if best[name] < 1 or turn < 2:  # a contender that takes seconds needs few rounds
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
    """A Markdown table that prints as it grows, and can replace its old self in the docs."""

    def __init__(self, name: str, *columns: str) -> None:
        self.name, self.lines = name, []
        for line in f"Measured on {machine()}.", "":
            self.say(line)
        self.add(*columns)
        self.add(*["---"] * len(columns))

    def say(self, line: str) -> None:
        self.lines.append(line)
        print(line, flush=True)

    def add(self, *cells: object) -> None:
        self.say(f"| {' | '.join(map(str, cells))} |")

    def write(self) -> None:
        start, end = f"<!-- {self.name} -->\n", f"<!-- /{self.name} -->"
        text = PAGE.read_text("utf-8")
        before, after = text.partition(start)[0], text.partition(end)[2]
        PAGE.write_text(before + start + "\n".join(self.lines) + "\n" + end + after, "utf-8")
