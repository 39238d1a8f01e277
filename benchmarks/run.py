"""Measures augpad beside its peers and the released commit, and prints each row with its target.

The rows come from every module `rows*.py` in this folder. Its `GROUPS` maps row numbers, such as
"1,2,3", to a function that yields those `Row`s.
"""

import argparse
import functools
import importlib
import os
import time
from pathlib import Path

import images
import matplotlib.pyplot as plt
import numpy as np
import released
import torch
from timing import PAGE, SLOW, Contenders, Row, Table, duration, race, threads
from tqdm import tqdm

import augpad

Times = dict[str, float]  # the best so far of each contender, per item


def find_rows(numbers: set[str] | None) -> list[Row]:
    found = []
    for path in sorted(Path(__file__).parent.glob("rows*.py")):
        for key, group in importlib.import_module(path.stem).GROUPS.items():
            if numbers is None or numbers & set(key.split(",")):
                found += [row for row in group() if numbers is None or row.number in numbers]
    return sorted(found, key=lambda row: 10.5 if row.number == "T" else int(row.number))


def check(row: Row) -> None:
    for name, function in {"augpad": row.ours, **row.peers}.items() if row.check else ():
        if name not in row.within and not row.check(function()):
            raise SystemExit(f"{name} gives a wrong result for: {row.work}")


def measure(row: Row, best: Times, with_threads: bool, with_slow: bool) -> None:
    """Take one more look at a row, and lower the times in `best`."""
    contenders = {"augpad": row.ours, **row.peers}
    if with_threads and row.on_two_threads:
        contenders |= on_threads(row)
    items = {name: getattr(function, "items", row.items) for name, function in contenders.items()}
    items |= {"augpad 2": items["augpad"], "copy 1": 1, "copy 2": 1}
    if not with_slow:
        contenders = {n: f for n, f in contenders.items() if best[n] * items[n] < SLOW}
    with threads(1):
        for name, seconds in race(contenders, 2, 0.005).items():
            lower(best, name, seconds / items[name])


def lower(best: Times, name: str, seconds: float) -> None:
    best[name] = min(seconds, best.get(name, seconds))


def on_threads(row: Row) -> Contenders:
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


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def results_and_targets(row: Row, times: Times) -> tuple[str, str]:
    judged = []
    for peer, factor in row.beats.items():
        lead = times[peer] / times["augpad"]
        judged.append(
            (f"{lead:.2f}x faster than {peer}", f"{factor:g}x: {verdict(lead >= factor)}")
        )
    for peer, factor in row.within.items():
        cost = times["augpad"] / times[peer]
        judged.append(
            (f"{cost:.2f}x the time of {peer}", f"{factor:g}x: {verdict(cost <= factor)}")
        )
    return "; ".join(result for result, _ in judged), "; ".join(target for _, target in judged)


def tabulate(name: str, results: list[tuple[Row, Times]]) -> Table:
    table = Table(name, "#", "Work", "augpad", "Peers", "Result", "Target")
    for row, times in results:
        others = ", ".join(f"{n} {duration(times[n])}" for n in sorted(row.peers, key=times.get))
        ours = duration(times["augpad"])
        table.add(row.number, row.work, ours, others, *results_and_targets(row, times))
    for row, times in results:
        if "augpad 2" in times:
            ours, copy = times["augpad"] / times["augpad 2"], times["copy 1"] / times["copy 2"]
            copies = f"the copy {duration(times['copy 1'])} to {duration(times['copy 2'])}"
            gain, target = f"{ours:.2f}x on two threads", f"a copy's {copy:.2f}x"
            cells = duration(times["augpad 2"]), copies, gain, f"{target}: {verdict(ours >= copy)}"
            table.add("9", row.work, *cells)
    if not images.ARE_REAL:
        table.say("\nThe real images were missing, so these are noise and one photo.")
    return table


def tabulate_released(results: list[tuple[Row, Times]]) -> Table:
    table = Table("released", "#", "Work", "Now", released.COMMIT, "Ratio", "Within 10%")
    for row, times in results:
        if "released" in times:
            now, then = times["alone"], times["released"]
            cells = duration(now), duration(then), f"{now / then:.2f}x", verdict(now <= 1.1 * then)
            table.add(row.number, row.work, *cells)
    return table


def draw_chart(results: list[tuple[Row, Times]]) -> None:
    firsts = {row.number: (row, times) for row, times in reversed(results)}
    figure, panels = plt.subplots(2, 3, figsize=(12, 5), layout="constrained")
    for panel, number in zip(panels.flat, "123467", strict=True):
        row, times = firsts[number]
        names = sorted(
            ["augpad", *(row.peers.keys() - row.within.keys())], key=times.get, reverse=True
        )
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
    parser.add_argument("--rows", help="such as 1,2,11,T; 9 adds two threads to the others")
    parser.add_argument("--seconds", type=float, default=300, help="when to start no further pass")
    parser.add_argument("--quick", action="store_true", help="three passes in place of twelve")
    parser.add_argument("--released", type=Path, default=released.PYTHON, help="its Python")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    args = parser.parse_args()
    deadline = time.monotonic() + args.seconds
    is_baseline = os.environ.get("AUGPAD_SIMD") == "baseline"
    numbers = set(args.rows.split(",")) if args.rows else None

    compared, rival = released.NUMBERS & (numbers or released.NUMBERS), None
    if compared and args.released.exists() and not is_baseline:
        rival = released.Released(args.released, sorted(compared))
    results = [(row, {}) for row in find_rows(numbers)]
    if not results:
        parser.error(f"there are no rows {args.rows}")
    for row, _ in results:
        check(row)
    if rival:
        rival.wait_until_ready()
    # A shared machine is slow for seconds on end, so each row is revisited over the whole run.
    for turn in tqdm(range(3 if args.quick else 12), "passes", leave=False, disable=None):
        for row, times in results:
            measure(row, times, numbers is None or "9" in numbers, turn < 2 - args.quick)
            if rival and row.number in compared:
                lower(times, "alone", released.time_alone(row))
                lower(times, "released", rival.time(row))
        if time.monotonic() > deadline:
            break

    tables = [tabulate("baseline" if is_baseline else "rows", results)]
    if rival:
        print()
        tables.append(tabulate_released(results))
    if args.write:
        for table in tables:
            table.write()
        if numbers is None and not is_baseline:
            draw_chart(results)


if __name__ == "__main__":
    main()
