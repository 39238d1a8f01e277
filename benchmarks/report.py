"""Turns the times of the rows into the tables of docs/performance.md, and the README's chart."""

import statistics
from collections.abc import Iterator

import images
import matplotlib.pyplot as plt
from timing import PAGE, Row, Table, duration

Times = dict[str, float]  # the best so far of each contender, per item
Results = list[tuple[Row, Times]]

# The numbers of the rows in each table, in order. 9 stands for a second thread.
TABLES = {
    name: numbers.split()
    for name, numbers in {
        "recipes": "6 2 3 20 21 22 17 18 23 24",
        "files": "F F6 FM",
        "jobs": "F8 W C7 C6",
        "dense": "T 27 25",
        "detection": "S6 S7",
        "stand-ins": "S8 S9 SL",
        "functions": "S9F",
        "geometry": "1 4 5 7 8",
        "steps": "19 26",
        "warps": "S1 S3 S4 S5",
        "values": "S2",
        "calls": "11 12 13 14 15 16",
        "program": "C1 C2 C3 C4 C5",
        "built": "28",
        "threads": "9 5 6 8 17 20",
        "released": "1 2 3 4 5 6 7 8 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 T",
        "baseline": "6 2 20 21 17 18",
    }.items()
}
LIBRARIES = "torchvision", "albumentations", "kornia", "FFCV", "DALI"


def publish(name: str, results: Results, write: bool) -> None:
    """Prints one table, if any of its rows were measured, and writes it if asked."""
    chosen = [result for number in TABLES[name] for result in results if result[0].number == number]
    make_lines = {"threads": on_two_threads, "released": beside_released}.get(name, beside_peers)
    columns, *lines = make_lines(chosen)
    if not lines:
        return
    print()
    table = Table(name, *columns)
    for line in lines:
        table.add(*line)
    if not images.ARE_REAL:
        table.say("\nThe real images were missing, so these are noise and one photo.")
    if write:
        table.write()
        if name == "recipes":
            headlines = [(row, times) for row, times in chosen if row.headline]
            write_headlines(headlines)
            draw_chart(headlines)


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def beside_peers(results: Results) -> Iterator[tuple[str, ...]]:
    yield "Work", "augpad", "Beside it", "Result", "Target"
    for row, times in results:
        ours, ratios, targets = times["augpad"], [], []
        for peer, factor in row.beats.items():
            ratios.append(f"{times[peer] / ours:.2f}x faster than {peer}")
            targets.append(f"{factor:g}x: {verdict(times[peer] / ours >= factor)}")
        for peer, factor in row.within.items():
            ratios.append(f"{ours / times[peer]:.2f}x the time of {peer}")
            targets.append(f"{factor:g}x: {verdict(ours / times[peer] <= factor)}")
        for peer, seconds in row.beyond.items():
            ratios.append(f"{duration(ours - times[peer])} more than {peer}")
            targets.append(f"{duration(seconds)}: {verdict(ours - times[peer] <= seconds)}")
        others = ", ".join(f"{n} {duration(times[n])}" for n in sorted(row.peers, key=times.get))
        yield row.work, duration(ours), others, "; ".join(ratios), "; ".join(targets)


def on_two_threads(results: Results) -> Iterator[tuple[str, ...]]:
    yield "Work", "Gain", "A copy's gain", "Target"
    for row, times in results:
        if "augpad 2" in times:
            ours, copy = times["augpad"] / times["augpad 2"], times["copy 1"] / times["copy 2"]
            yield row.work, f"{ours:.2f}x", f"{copy:.2f}x", verdict(ours >= copy)


def beside_released(results: Results) -> Iterator[tuple[str, ...]]:
    """A line for each of the other tables. A ratio is a time as a multiple of the release's."""
    yield "Table", "Rows", "Median ratio", "Greatest ratio", "Rows above 1.1"
    for name in "recipes", "dense", "geometry", "steps", "calls":
        ratios = {
            row.work: times["alone"] / times["released"]
            for row, times in results
            if "released" in times and row.number in TABLES[name]
        }
        if ratios:
            median, most = statistics.median(ratios.values()), max(ratios.values())
            misses = "; ".join(f"{work}: {x:.2f}" for work, x in ratios.items() if x > 1.1)
            yield name, str(len(ratios)), f"{median:.2f}", f"{most:.2f}", misses or "none"


def by_library(times: Times) -> Times:
    """Each library's best time, so the faster of torchvision's two versions."""
    found = {name: [t for peer, t in times.items() if peer.startswith(name)] for name in LIBRARIES}
    return {name: min(each) for name, each in found.items() if each}


def write_headlines(results: Results) -> None:
    print()
    table = Table("headlines", "Recipe", "augpad", "torchvision", "Gain")
    for row, times in results:
        ours, theirs = times["augpad"], by_library(times)["torchvision"]
        gain = theirs / ours
        table.add(row.headline, duration(ours), duration(theirs), f"{gain:.{int(gain < 10)}f}x")
    table.write(PAGE.parents[1] / "README.md")


def draw_chart(results: Results) -> None:
    figure, panels = plt.subplots(2, 3, figsize=(12, 4.6), layout="constrained")
    for panel, (row, times) in zip(panels.flat, results, strict=True):
        shown = by_library(times) | {"augpad": times["augpad"]}
        names = sorted(shown, key=shown.get, reverse=True)
        colours = ["#d9480f" if name == "augpad" else "#adb5bd" for name in names]
        bars = panel.barh(names, [1 / shown[name] for name in names], color=colours)
        panel.bar_label(bars, [duration(shown[name]) for name in names], padding=3)
        panel.set(xticks=[], xlim=(0, 1.3 / min(shown.values())), ylim=(len(names) - 4.5, None))
        panel.set_title(row.headline, fontsize=11)
        panel.spines[["top", "right", "bottom", "left"]].set_visible(False)
    figure.suptitle("Images per second on one core (longer is faster), with the time per image")
    figure.savefig(PAGE.parent / "images" / "speed.png", dpi=90)
