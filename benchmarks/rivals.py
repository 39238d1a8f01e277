"""Times another augpad on request, in a process that runs this file: the released commit, or this
one with narrower vectors.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from timing import Row, find_rows, race, threads

import augpad

RELEASED = Path(__file__).parents[1] / "build" / "released" / "bin" / "python"  # from `make bench`


def time_alone(row: Row) -> float:
    """Both are timed by this, so that neither finds the cache as a peer left it."""
    with threads(1):
        return race({"augpad": row.ours}, 4, 0.003)["augpad"] / row.items


class Rival:
    def __init__(self, python: Path | str, numbers: set[str], **variables: str) -> None:
        self.numbers, self._variables = numbers, variables
        self._process = subprocess.Popen(
            [python, Path(__file__).resolve(), *sorted(numbers)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | variables,
        )

    def wait_until_ready(self) -> None:
        path, level = self._answer()
        if path == augpad.__file__ and level != self._variables.get("AUGPAD_SIMD"):
            raise SystemExit(f"{self._process.args[0]} runs this augpad, with {level} kernels.")

    def time(self, row: Row) -> float:
        print(row.work, file=self._process.stdin, flush=True)
        return self._answer()

    def _answer(self):
        for line in self._process.stdout:
            if line.startswith("answer "):  # some peers print too
                return json.loads(line.removeprefix("answer "))
        raise SystemExit(f"The process of {self._process.args[0]} has ended.")


def serve(numbers: list[str]) -> None:
    by_work = {row.work: row for row in find_rows(set(numbers))}
    print("\nanswer", json.dumps([augpad.__file__, augpad.backend_info()["simd"]]), flush=True)
    for work in sys.stdin:
        print("\nanswer", time_alone(by_work[work.rstrip("\n")]), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1:])
