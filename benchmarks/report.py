"""Prints the times of the rows as tables, each with its target."""

import statistics
from collections.abc import Iterator

import images
from timing import Row, Table, duration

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
        "baseline": "O7",
    }.items()
}


def in_order(results: Results, numbers: list[str]) -> Results:
    return [result for number in numbers for result in results if result[0].number == number]


def show(name: str, results: Results) -> None:
    """Prints one table, if any of its rows were measured."""
    special = {"threads": on_two_threads, "released": beside_released, "baseline": beside_baseline}
    columns, *lines = special.get(name, beside_peers)(in_order(results, TABLES[name]))
    if not lines:
        return
    print(f"\n## {name}\n")
    table = Table(*columns)
    for line in lines:
        table.add(*line)
    if not images.ARE_REAL:
        print("\nThe real images were missing, so these are noise and one photo.")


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


def beside_baseline(results: Results) -> Iterator[tuple[str, ...]]:
    yield "Work", "With 128-bit vectors", "Times that of this level", "Target"
    for row, times in results:
        if "baseline" not in times:
            continue
        ratio = times["baseline"] / times["alone"]
        yield row.work, duration(times["baseline"]), f"{ratio:.2f}x", f"2x: {verdict(ratio <= 2)}"
