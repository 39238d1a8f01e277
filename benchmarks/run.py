"""Measures augpad beside its peers and the released commit, and prints each row with its target.

The rows come from every module `rows*.py` in this folder. Its `GROUPS` maps row numbers, such as
"1,2,3", to a function that yields those `Row`s.
"""

import argparse
import functools
import sys
import time
from pathlib import Path

import manual
import numpy as np
import report
import rivals
import torch
from report import TABLES, Times
from timing import SLOW, Contenders, Row, find_rows, race, threads
from tqdm import tqdm

import augpad
from augpad._kernels import narrowest_simd, simd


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", action="append", choices=TABLES, help="may be repeated")
    parser.add_argument("--rows", help="such as 1,2,11,T; 9 adds two threads to the others")
    parser.add_argument("--seconds", type=float, default=600, help="when to start no further pass")
    parser.add_argument("--quick", action="store_true", help="three passes in place of twelve")
    parser.add_argument("--released", type=Path, default=rivals.RELEASED, help="its Python")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    args = parser.parse_args()
    deadline = time.monotonic() + args.seconds
    if (bool(args.rows) + bool(args.table) + args.write) > 1:
        parser.error("give only one of --rows, --table and --write")
    names = args.table or list(TABLES)
    numbers = set(args.rows.split(",")) if args.rows else {n for t in names for n in TABLES[t]}

    others = {}
    compared = numbers.intersection(TABLES["released"])
    if "released" in names and compared and args.released.exists():
        others["released"] = rivals.Rival(args.released, compared)
    narrowed = numbers.intersection(TABLES["baseline"])
    if narrowed and narrowest_simd == "baseline" != simd:  # which needs AUGPAD_ALL_LEVELS=1
        others["baseline"] = rivals.Rival(sys.executable, narrowed, AUGPAD_SIMD="baseline")
    results = [(row, {}) for row in find_rows(numbers)]
    if not results:
        parser.error(f"there are no rows {args.rows}")
    for row, _ in results if names != ["released"] else ():
        check(row)
    for rival in others.values():
        rival.wait_until_ready()
    # A shared machine is slow for seconds on end, so each row is revisited over the whole run.
    for turn in tqdm(range(3 if args.quick else 12), "passes", leave=False, disable=None):
        for row, times in results:
            if names != ["released"]:  # which needs no peers
                measure(row, times, "9" in numbers, turn < 2 - args.quick)
            for name, rival in others.items():
                if row.number in rival.numbers:
                    lower(times, "alone", rivals.time_alone(row))
                    lower(times, name, rival.time(row))
        if time.monotonic() > deadline:
            break

    for name in names:
        report.show(name, results)
    if args.write:
        manual.write(results)


if __name__ == "__main__":
    main()
