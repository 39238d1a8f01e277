"""Write the archive, with the interpreter of a checkout of commit 5fae66b.

    cd tests && python -m stored.make fixtures/version_0_1.tar.xz

Its `index.json` lists records. Each has a `name`; the expression that `made` an object; the `files`
that hold it; the expression that `use`s it as `it`; and the `result` of that. With `again`, the
same expression must give the same result in later versions too.
"""

import contextlib
import io
import json
import pickle
import sys
import tarfile
import tempfile
import warnings
from pathlib import Path

import torch

import augpad

from . import cases
from .uses import after_batches, evaluate, summary, write_photos


def step_records():
    for name, code, inputs in cases.STEPS:
        yield record(f"step {name}", code.format(""), f"keyed(it, {inputs!r})", document=True)
        if "{}" in code:
            seeded, use = code.format("seed=11"), f"sequence(it, {inputs!r})"
            yield record(f"seeded {name}", seeded, f"[{use}, keyed(it, {inputs!r})]", document=True)
            yield record(f"drawn {name}", f"after_calls({seeded}, {inputs!r})", use)
    for name, code in cases.GENERATORS.items():
        yield record(f"drawn {name}", f"after_calls({code}, 'images')", "sequence(it, 'images')")


def plan_records():
    for name, code in cases.PLANS.items():
        one, batch = f"{code}.sample(**targets(0), key=5)", f"{code}.sample(**targets(slice(4)))"
        yield record(f"plan {name}", one, "replay(it, 0)")
        yield record(f"plan of a batch {name}", batch, "replay(it, [0, 4])", again=False)
    yield record("plan of a list", cases.LIST_PLAN, "replay_list(it)", again=False)


def loader_records():
    for name, code in cases.LOADERS.items():
        yield record(f"loader {name}", code, "epochs(it)")
        yield record(
            f"loader in mid-epoch {name}", f"after_batches({code}, 2, 3)", "epochs(it)", again=False
        )
        yield state_record(f"state {name}", code, after_batches(evaluate(code), 2, 3))
    code = cases.LOADERS["arrays"]
    yield record("loader after an epoch", f"after_epoch({code})", "epochs(it)")
    yield state_record("state before the first pass", code, evaluate(code))
    yield state_record("state after an epoch", code, evaluate(f"after_epoch({code})"))
    # Such a loader drew its seed from the global generator, and stores that seed.
    code = cases.UNSEEDED_LOADER
    yield record("loader without a seed", code, "epochs(it)", again=False)
    yield state_record("state without a seed", code, after_batches(evaluate(code), 2))


def other_records():
    for name, code in cases.MODULES.items():
        yield record(f"module {name}", code, "forward(it)")
    for name, (code, use) in cases.DATA_SETS.items():
        # The default seed is no promise, but a stored data set keeps the one that it had.
        again = "AugmentedDataset" not in code or "seed=" in code
        yield record(f"data set {name}", code, f"{use}(it)", again)
    for name, code in (cases.MISTAKES | cases.MISTAKEN_PLANS).items():
        yield record(f"mistake {name}", code, None, again=False, document=True)


def record(name, made, use, again=True, document=False):
    it, saved = evaluate(made), io.BytesIO()
    files = {"pickle": pickle.dumps(it, protocol=4)}
    if not name.startswith(("seeded", "loader in", "plan of a batch")):
        torch.save(it, saved)
        files["pt"] = saved.getvalue()
    if document and isinstance(it, augpad.Transform):
        with contextlib.suppress(ValueError):  # it holds a function or a subclass
            files["json"] = json.dumps(it.to_dict()).encode()
    # The copy's result, as a copy of a loader goes on with the pass that its original has open.
    result = use and summary(evaluate(use, it=pickle.loads(files["pickle"])))
    entry = {"name": name, "made": made, "use": use, "again": again, "result": result}
    return entry | {"type": type(it).__name__}, files


def state_record(name, made, loader):
    state, resumed = loader.state_dict(), evaluate(made)
    resumed.load_state_dict(state)
    entry = {"name": name, "made": made, "use": "epochs(it)", "again": False, "type": "Loader"}
    result = summary(evaluate(entry["use"], it=resumed))
    return entry | {"result": result}, {"state": json.dumps(state).encode()}


def main(destination):
    if destination.exists():
        sys.exit(f"{destination} exists, and fixtures are never regenerated. Name a new file.")
    if augpad.__version__ != "0.1.0":
        sys.exit(f"This is augpad {augpad.__version__}. Run it with a checkout of commit 5fae66b.")
    warnings.simplefilter("error", augpad.AugpadWarning)
    torch.manual_seed(0)
    index, contents = [], {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_photos()
        for records in step_records, plan_records, loader_records, other_records:
            if records is other_records:
                warnings.simplefilter("ignore", augpad.AugpadWarning)
            for entry, files in records():
                index.append(entry | {"files": list(files)})
                contents |= {f"{entry['name']}.{kind}": data for kind, data in files.items()}
    contents["index.json"] = json.dumps(index).encode()
    with tarfile.open(destination, "x:xz") as archive:
        for name, data in contents.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
