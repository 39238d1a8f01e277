"""Times the released commit on request, in a process that runs this file with its augpad."""

import json
import subprocess
import sys
from pathlib import Path

from timing import Row, find_rows, race, threads

import augpad

COMMIT = "5fae66b"
PYTHON = Path(__file__).parents[1] / "build" / "released" / "bin" / "python"  # from `make bench`


def time_alone(row: Row) -> float:
    """Both commits are timed by this, so that neither finds the cache as a peer left it."""
    with threads(1):
        return race({"augpad": row.ours}, 4, 0.003)["augpad"] / row.items


class Released:
    def __init__(self, python: Path, numbers: list[str]) -> None:
        command = [python, Path(__file__).resolve(), *numbers]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def wait_until_ready(self) -> None:
        if self._answer() == augpad.__file__:
            raise SystemExit(f"{self._process.args[0]} imports this augpad, not that of {COMMIT}.")

    def time(self, row: Row) -> float:
        print(row.work, file=self._process.stdin, flush=True)
        return self._answer()

    def _answer(self):
        for line in self._process.stdout:
            if line.startswith("answer "):  # some peers print too
                return json.loads(line.removeprefix("answer "))
        raise SystemExit(f"The process that times {COMMIT} has ended.")


def serve(numbers: list[str]) -> None:
    by_work = {row.work: row for row in find_rows(set(numbers))}
    print("\nanswer", json.dumps(augpad.__file__), flush=True)
    for work in sys.stdin:
        print("\nanswer", time_alone(by_work[work.rstrip("\n")]), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1:])
