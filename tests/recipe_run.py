"""Runs the manual's recipes on the ranks of one job: each whole, and then stopped and resumed.

It records what the model is given at each step, and its weights and the rates of its optimiser.
"""

import contextlib
import json
import os
import re
import sys
import zlib
from pathlib import Path

import datasets
import torch
from torch import distributed, nn
from torch.optim.optimizer import register_optimizer_step_post_hook


def snippets(page):
    text = (Path(__file__).parents[1] / "docs" / page).read_text("utf-8")
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


NAMES = "rows streamed webdataset buckets accelerate trainer lightning ray".split()  # noqa: SIM905
RECIPES = dict(zip(NAMES, snippets("recipes.md"), strict=True))
(ON_A_FOLDER,) = snippets("many-gpus.md")
LOOP = ON_A_FOLDER[: ON_A_FOLDER.rindex("train(")]
del RECIPES["ray"]
RECIPES = {name: LOOP * ("\ntrain(" in f"\n{code}") + code for name, code in RECIPES.items()}
RECIPES["folder"] = ON_A_FOLDER


def changed(name, old, new):
    assert old in RECIPES[name]
    return RECIPES[name].replace(old, new)


RECIPES["trainer that skips by itself"] = changed("trainer", "def get_resumed_", "def unused_")
RECIPES["lightning on a stream"] = changed(
    "lightning",
    'ImageFolder("photos/train"),',
    'lambda: iter(ImageFolder("photos/train")), split=True,',
)


class Stop(Exception):
    pass


def checksum(*tensors):
    return zlib.crc32(b"".join([tensor.detach().numpy().tobytes() for tensor in tensors]))


def record(code, folder, stop_at=None):
    """For each step: the inputs, the learning rate, and the weights afterwards."""
    steps, inputs = [], []

    def before_layer(module, arguments):
        if isinstance(module, nn.Linear):
            if len(steps) == stop_at:
                raise Stop
            inputs.append(checksum(arguments[0]))

    def after_step(optimizer, *_):
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        if inputs:  # Accelerate's optimiser wraps another
            steps.append([inputs.pop(), optimizer.param_groups[0]["lr"], checksum(*weights)])

    if distributed.get_rank() == 0 and not folder.exists():
        folder.mkdir()
        for data in "photos", "rows", "shards":
            (folder / data).symlink_to(Path(data).resolve())
    distributed.barrier()
    torch.manual_seed(0)
    with (
        contextlib.chdir(folder),
        nn.modules.module.register_module_forward_pre_hook(before_layer),
        register_optimizer_step_post_hook(after_step),
        contextlib.suppress(Stop),
    ):
        exec(code, {"__name__": "__main__"})
    distributed.barrier()
    return steps


if __name__ == "__main__":
    distributed.init_process_group("gloo")
    leave_group, distributed.destroy_process_group = distributed.destroy_process_group, lambda: None
    distributed.init_process_group = lambda *_, **__: None  # the recipes share one group
    datasets.config.SLEEP_TIME_ON_THREADS_SHUTDOWN = 0  # at the end of each shuffled stream
    results = {}
    for name in sys.argv[1:]:
        whole = record(RECIPES[name], Path(f"{name}, whole"))
        results[name] = {"whole": whole, "resumed": {}}
        for stop in 3, len(whole) - 3:  # in the first epoch, and in the last
            folder = Path(f"{name}, stopped at {stop}")
            assert record(RECIPES[name], folder, stop) == whole[:stop], name
            results[name]["resumed"][stop] = record(RECIPES[name], folder)
    Path(f"rank{os.environ['RANK']}.json").write_text(json.dumps(results))
    leave_group()
