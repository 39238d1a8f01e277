"""Records the released commit's results, checks this one against them, or shows a case."""

import argparse
import collections
import lzma
import pickle
import sys
import traceback
from pathlib import Path


def run_cases(numbers, records=None):
    """Yields each number with its trial, those without torch first."""
    from .cases import needs_torch, run_case

    for number in sorted(numbers, key=needs_torch):
        yield number, run_case(number, records and records[number][1])


def record(path, count):
    records = {
        number: ([tuple(call.summary()) for call in trial.calls], trial.pickles)
        for number, trial in run_cases(range(count))
    }
    path.write_bytes(lzma.compress(pickle.dumps([records[n] for n in range(count)], 4)))


def first_difference(trial, summaries):
    """The first call that differs with its place, the released summary and its own, if any."""
    from .trial import Summary

    for place, (call, released) in enumerate(zip(trial.calls, summaries, strict=False)):
        if (own := call.summary()) != released:
            return place, call, Summary(*released), own
    assert len(trial.calls) == len(summaries), "a case's calls depend on something not compared"
    return None


def check(records, numbers):
    from .corrections import CORRECTIONS

    calls, corrected, differences = 0, collections.Counter(), collections.defaultdict(list)
    for number, trial in run_cases(numbers, records):
        calls += len(trial.calls)
        if found := first_difference(trial, records[number][0]):
            place, call, released, own = found
            if correction := next((c for c in CORRECTIONS if c(call, released)), None):
                corrected[correction.__name__] += 1
                continue
            what = next(f for f, a, b in zip(own._fields, own, released, strict=True) if a != b)
            if what == "error":
                what = f"{own.error or 'a result'} in place of {released.error or 'a result'}"
            origin = traceback.extract_tb(call.result.__traceback__)[-1] if own.error else None
            where = f" from {Path(origin.filename).name}:{origin.lineno}" if origin else ""
            differences[f"{call.action}: {what}{where}"].append(f"{number}.{place}")
    for name, count in corrected.items():
        print(f"{count} corrected on purpose: {name}")
    for what, cases in sorted(differences.items(), key=lambda item: -len(item[1])):
        print(f"{len(cases)} differ in {what}. For example (case.call): {' '.join(cases[:6])}")
    total = sum(map(len, differences.values()))
    print(f"{total} of {len(numbers)} cases differ, with {calls} calls in all.")
    return total


def show(records, numbers, with_values):
    from .trial import describe, without_addresses

    for number, trial in run_cases(numbers, records):
        print(f"Case {number}: {without_addresses(trial.subject)}")
        for place, call in enumerate(trial.calls):
            given = (call.arguments, call.options)
            print(f"{number}.{place} {call.action}: {_brief(given)}")
            if isinstance(call.result, Exception):
                print(f"    raises {call.result!r}")
                continue
            print(f"    gives {_brief(call.result)} {call.summary()[1:]}")
            if with_values:
                print(*describe(call.result)[0], without_addresses(call.result), sep="\n")


def _brief(value):
    from .trial import describe, without_addresses

    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_brief(item)}" for name, item in value.items()) + "}"
    if isinstance(value, (tuple, list)):
        return f"{type(value).__name__}({', '.join(map(_brief, value))})"
    if getattr(value, "ndim", 0) > 1 or hasattr(value, "getbands"):
        return " ".join(describe(value)[0][:3])
    return without_addresses(value)


def main():
    parser = argparse.ArgumentParser(prog="python -m compare", description=__doc__)
    parser.add_argument("action", choices=["record", "check", "show"])
    parser.add_argument("file", type=Path, help="the released commit's record")
    parser.add_argument("numbers", type=int, nargs="*", help="these cases only")
    parser.add_argument("--cases", type=int, help="how many; by default all that are recorded")
    parser.add_argument("--start", type=int, default=0, help="the first case")
    parser.add_argument("--portable", action="store_true", help="as if installed with no compiler")
    parser.add_argument("--values", action="store_true", help="show each result in full")
    args = parser.parse_args()
    if args.portable:  # which is why augpad is imported late in this file
        sys.modules["augpad._kernels"] = None
    import augpad

    assert augpad.backend_info()["native"] != args.portable, "the kernels are not built"
    if args.action == "record":
        return record(args.file, args.cases or 100_000)
    records = pickle.loads(lzma.decompress(args.file.read_bytes()))
    numbers = args.numbers or range(args.start, len(records))[: args.cases]
    if args.action == "show":
        return show(records, numbers, args.values)
    return 1 if check(records, numbers) else 0


if __name__ == "__main__":
    sys.exit(main())
