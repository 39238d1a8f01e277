"""Measures augpad beside its peers, and prints each row with its target."""

import argparse
import functools

import matplotlib.pyplot as plt
import numpy as np
import rows
import torch
from timing import PAGE, Table, duration, race, threads

import augpad


def measure(row: rows.Row, rounds: int) -> dict[str, float]:
    contenders = {"augpad": row.ours, **row.peers}
    for name, function in contenders.items() if row.check else ():
        if not row.check(function()):
            raise SystemExit(f"{name} gives a wrong result for: {row.work}")
    with threads(1):
        return race(contenders | ({row.floor_name: row.floor} if row.floor else {}), rounds)


def verdict(row: rows.Row, times: dict[str, float]) -> tuple[str, str]:
    ours = times["augpad"]
    if row.floor:
        ratio = ours / times[row.floor_name]
        measured, met = f"{ratio:.2f}x the time of {row.floor_name}", ratio <= row.factor
    else:
        peer = min(row.beats, key=times.get)
        measured, met = (
            f"{times[peer] / ours:.1f}x faster than {peer}",
            times[peer] / ours >= row.factor,
        )
    return measured, f"{row.factor:g}x: {'met' if met else '**missed**'}"


def thread_gains(row: rows.Row, rounds: int) -> tuple[float, float]:
    """What a second thread gains for augpad, and for a copy of as many bytes as one call writes."""
    source = torch.ones(row.on_two_threads // 4)

    def copy() -> None:
        torch.from_numpy(np.empty(len(source), "f4")).copy_(source)

    def on(count: int, setter, function) -> None:
        setter(count)
        function()

    gains = []
    for setter, function in (augpad.set_num_threads, row.ours), (torch.set_num_threads, copy):
        with threads(1):
            times = race(
                {n: functools.partial(on, n, setter, function) for n in (1, 2)}, rounds, 0.05
            )
        gains.append(times[1] / times[2])
    return gains[0], gains[1]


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
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    args = parser.parse_args()
    is_baseline = augpad.backend_info()["simd"] != "avx2"

    results = []
    table = Table(
        "baseline" if is_baseline else "rows", "#", "Work", "augpad", "Peers", "Result", "Target"
    )
    for numbers, group in rows.GROUPS.items():
        for row in group() if set(numbers) & set(args.rows) else ():
            if row.number in args.rows:
                times = measure(row, args.rounds)
                others = ", ".join(
                    f"{n} {duration(times[n])}" for n in sorted(row.peers, key=times.get)
                )
                table.add(
                    row.number, row.work, duration(times["augpad"]), others, *verdict(row, times)
                )
                results.append((row, times))
    for row, _ in results if "9" in args.rows else ():
        if row.on_two_threads:
            ours, copy = thread_gains(row, args.rounds)
            met = "met" if ours >= copy else "**missed**"
            table.add(
                "9",
                row.work,
                "",
                "",
                f"two threads gain {ours:.2f}x",
                f"a copy's {copy:.2f}x: {met}",
            )
    if args.write:
        table.write()
        if not is_baseline and set("123467") <= set(args.rows):
            draw_chart(results)


if __name__ == "__main__":
    main()
