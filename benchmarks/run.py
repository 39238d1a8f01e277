"""Measures augpad beside its peers, and prints each row with its target."""

import argparse
import functools
import os

import matplotlib.pyplot as plt
import numpy as np
import rows
import torch
from timing import PAGE, Contenders, Table, duration, race, threads
from tqdm import tqdm

import augpad


def check(row: rows.Row) -> None:
    for name, function in {"augpad": row.ours, **row.peers}.items() if row.check else ():
        if not row.check(function()):
            raise SystemExit(f"{name} gives a wrong result for: {row.work}")


def measure(row: rows.Row, best: dict[str, float], with_threads: bool) -> None:
    """Take one more look at a row, and lower the times in `best`."""
    contenders = {"augpad": row.ours, **row.peers} | (
        {row.floor_name: row.floor} if row.floor else {}
    )
    if with_threads and row.on_two_threads:
        contenders |= on_threads(row)
    with threads(1):
        # Two rounds of a contender that takes seconds are enough.
        times = race({name: f for name, f in contenders.items() if best.get(name, 0) < 1}, rounds=2)
    best.update({name: min(time, best.get(name, time)) for name, time in times.items()})


def on_threads(row: rows.Row) -> Contenders:
    """augpad on two threads; and on one and two, a copy of as many bytes as one call writes."""
    source = torch.ones(row.on_two_threads // 4)

    def copy() -> None:
        torch.from_numpy(np.empty(len(source), "f4")).copy_(source)

    def on_two(set_threads, function) -> None:
        set_threads(2)
        function()
        set_threads(1)

    return {
        "augpad 2": functools.partial(on_two, augpad.set_num_threads, row.ours),
        "copy 2": functools.partial(on_two, torch.set_num_threads, copy),
        "copy 1": copy,
    }


def verdict(row: rows.Row, times: dict[str, float]) -> tuple[str, str]:
    ours = times["augpad"]
    if row.floor:
        ratio = ours / times[row.floor_name]
        measured, met = f"{ratio:.2f}x the time of {row.floor_name}", ratio <= row.factor
    else:
        peer = min(row.beats, key=times.get)
        measured, met = (
            f"{times[peer] / ours:.2f}x faster than {peer}",
            times[peer] / ours >= row.factor,
        )
    return measured, f"{row.factor:g}x: {'met' if met else '**missed**'}"


def draw_chart(results: list[tuple[rows.Row, dict[str, float]]]) -> None:
    firsts = {row.number: (row, times) for row, times in reversed(results)}
    figure, panels = plt.subplots(2, 3, figsize=(12, 5), layout="constrained")
    for panel, number in zip(panels.flat, "123467", strict=True):
        row, times = firsts[number]
        names = sorted(["augpad", *row.peers], key=times.get, reverse=True)
        colours = ["#d9480f" if name == "augpad" else "#adb5bd" for name in names]
        bars = panel.barh(names, [1 / times[name] for name in names], color=colours)
        panel.bar_label(bars, [duration(times[name]) for name in names], padding=3)
        panel.set(
            title=row.work.replace("`", ""), xticks=[], xlim=(0, 1.3 / min(map(times.get, names)))
        )
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.suptitle("Throughput on one thread (longer is faster), labelled with the time per call")
    figure.savefig(PAGE.parent / "images" / "speed.png", dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", default="123456789T", help="such as 14 for rows 1 and 4")
    parser.add_argument("--passes", type=int, default=12)
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    args = parser.parse_args()
    is_baseline = os.environ.get("AUGPAD_SIMD") == "baseline"

    groups = [group for numbers, group in rows.GROUPS.items() if set(numbers) & set(args.rows)]
    results = [(row, {}) for group in groups for row in group() if row.number in args.rows]
    for row, _ in results:
        check(row)
    # A shared machine is slow for seconds on end, so each row is revisited over the whole run.
    for _ in tqdm(range(args.passes), "passes", leave=False, disable=None):
        for row, times in results:
            measure(row, times, "9" in args.rows)

    name = "baseline" if is_baseline else "rows"
    table = Table(name, "#", "Work", "augpad", "Peers", "Result", "Target")
    for row, times in results:
        others = ", ".join(f"{n} {duration(times[n])}" for n in sorted(row.peers, key=times.get))
        table.add(row.number, row.work, duration(times["augpad"]), others, *verdict(row, times))
    for row, times in results:
        if "augpad 2" in times:
            ours, copy = times["augpad"] / times["augpad 2"], times["copy 1"] / times["copy 2"]
            copies = f"the copy {duration(times['copy 1'])} to {duration(times['copy 2'])}"
            target = f"a copy's {copy:.2f}x: {'met' if ours >= copy else '**missed**'}"
            table.add(
                "9",
                row.work,
                duration(times["augpad 2"]),
                copies,
                f"{ours:.2f}x on two threads",
                target,
            )
    if args.write:
        table.write()
        if not is_baseline and set("123467") <= set(args.rows):
            draw_chart(results)


if __name__ == "__main__":
    main()
