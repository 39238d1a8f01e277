"""Writes the figures of docs/performance.md and of the README, and draws their chart."""

from collections.abc import Iterable
from pathlib import Path

import images
import matplotlib.pyplot as plt
from report import Results, Times, in_order
from timing import Row, duration, machine, table_line

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "performance.md"
# The numbers of the rows in each of the page's tables.
SHOWN = {
    "recipes": "6 20 21 2 3 17 18",
    "files": "F F6",
    "jobs": "S8 S9 S6 S7 S3 S4 S5 T",
    "steps": "1 7 S1 S2",
}
CHARTED = "torchvision", "albumentations", "kornia", "FFCV", "DALI"


def write(results: Results) -> None:
    if not images.ARE_REAL:
        raise SystemExit("The manual's figures need the real images, in ../shared/data.")
    for page in PAGE, ROOT / "README.md":
        replace(page, "machine", f"Measured on {machine()}.")
    for name, numbers in SHOWN.items():
        lines = []
        for row, times in in_order(results, numbers.split()):
            if peers := [peer for peer in row.peers if is_rival(row, peer)]:
                ours, peer = times["augpad"], min(peers, key=times.get)
                lines.append((row.work, duration(ours), peer, gain(ours, times[peer])))
        replace(PAGE, name, table(("Work", "augpad", "Fastest other", "Gain"), lines))

    headlines = [(row, times) for row, times in results if row.headline]
    headlines.sort(key=lambda result: result[1]["augpad"])
    lines = []
    for row, times in headlines:
        ours, theirs = times["augpad"], by_library(times)["torchvision"]
        lines.append((row.headline, duration(ours), duration(theirs), gain(ours, theirs)))
    replace(
        ROOT / "README.md", "headlines", table(("Recipe", "augpad", "torchvision", "Gain"), lines)
    )
    draw_chart(headlines)


def is_rival(row: Row, peer: str) -> bool:
    """The others are yardsticks: a copy, or augpad in another use."""
    return peer not in row.within and not peer.startswith(("augpad", "a copy", "one by one"))


def gain(ours: float, theirs: float) -> str:
    return f"{theirs / ours:.{int(theirs < 10 * ours)}f}x"


def table(columns: tuple[str, ...], lines: Iterable[tuple[str, ...]]) -> str:
    return "\n".join(map(table_line, [columns, ["---"] * len(columns), *lines]))


def replace(page: Path, name: str, content: str) -> None:
    start, end = f"<!-- {name} -->\n", f"\n<!-- /{name} -->"
    text = page.read_text("utf-8")
    before, after = text[: text.index(start)], text[text.index(end) :]
    page.write_text(before + start + content + after, "utf-8")


def by_library(times: Times) -> Times:
    """Each library's best time, so the faster of torchvision's two versions."""
    found = {name: [t for peer, t in times.items() if peer.startswith(name)] for name in CHARTED}
    return {name: min(each) for name, each in found.items() if each}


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
