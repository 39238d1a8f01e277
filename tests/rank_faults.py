"""One rank of a job that meets with trouble. It records what each of its loaders gave or raised."""

import json
import os
import signal
import sys
from pathlib import Path

import torch
from loader_cases import CROP, GRID, labels, loaded, numbered, stopped
from torch import distributed

from augpad import Loader

RANK = int(os.environ.get("RANK", "0"))


class Own:
    """This rank's stream, with a state that would not serve another rank."""

    def __init__(self, lengths, fails=False):
        self.first, self.stop, self.fails = 100 * RANK, 100 * RANK + lengths[RANK], fails
        self.next = self.first

    def __iter__(self):
        while self.next < self.stop:
            self.next += 1
            yield GRID, self.next - 1
        self.next = self.first
        if self.fails:
            raise OSError("the disk is gone")

    def state_dict(self):
        return {"next": self.next}

    def load_state_dict(self, state):
        self.next = state["next"]


class Sized(Own):
    def __len__(self):
        return self.stop - self.first


def make(stream, **options):
    return Loader(stream, **{"batch_size": 2, "transform": CROP, "split": False} | options)


def resumed_from_rank_0():
    before, state = stopped(make(Own([9, 9])), 2)
    distributed.broadcast_object_list(states := [state])
    return labels(before) + labels(loaded(make(Own([9, 9]), batch_size=3), states[0]))


def epochs_of_unequal_streams(kind):
    loader = make(kind([8, 11]))
    first, state = stopped(loader, None)
    resumed = loaded(make(kind([8, 11])), state)
    return [labels(each) for each in (first, loader, loader, resumed)]


def trusting_the_length():
    loader = make(Sized([7, 3]))
    return labels(stopped(loader, len(loader))[0])


def leaving_early():
    loader = make(lambda: numbered(7))
    return labels(stopped(loader, 2)[0]) + labels(loader)


def out_of_step():
    loader = make(lambda: numbered(7))
    return labels(stopped(loader, 1 + RANK)[0]) + ([] if RANK else labels(loader))


CASES = {
    "5 and 3": lambda: labels(make(Own([5, 3]))),
    "5 and 3, uneven": lambda: labels(make(Own([5, 3]), even=False)),
    "samplers": lambda: labels(make(numbered(9), sampler=range(RANK, 9 - 4 * RANK, 2))),
    "resumed": resumed_from_rank_0,
    "epochs": lambda: epochs_of_unequal_streams(Own) + epochs_of_unequal_streams(Sized),
    "sized": trusting_the_length,
    "early": leaving_early,
    "out of step": out_of_step,
    "empty": lambda: labels(make(Own([5, 0]))),
    "raises": lambda: labels(make(Own([9, 3], fails=True))),
    "dealt": lambda: labels(make(lambda: numbered(5), split=True)),
    "not the same": lambda: labels(make(Own([5, 5]), split=True)),
    "dealt at random": lambda: labels(
        make(numbered(40), sampler=torch.utils.data.RandomSampler(range(40)), split=True)
    ),
}


def streams():
    results = {}
    torch.manual_seed(RANK)
    for name, case in CASES.items():
        try:
            results[name] = case()
        except (OSError, RuntimeError, ValueError) as error:
            results[name] = str(error)
        distributed.barrier()
    return results


def job(dies_at):
    """Saves a state at each step, with the draws that all ranks have used until then."""
    options = {"batch_size": 3, "transform": CROP, "collate_fn": list}
    loader, file, seen = Loader(Files(), num_workers=1, **options), Path("checkpoint.json"), []
    if file.exists():
        state, seen = json.loads(file.read_text())
        loader.load_state_dict(state)
    for step, samples in enumerate(loader):
        if (RANK, step) == (1, dies_at):
            os.kill(os.getpid(), signal.SIGKILL)
        everyone = [None] * distributed.get_world_size()
        distributed.all_gather_object(everyone, [(n, x.item()) for x, n in samples])
        seen += [draw for own in everyone for draw in own]
        if RANK == 0:
            file.write_text(json.dumps([loader.state_dict(), seen]))


class Files:
    def __len__(self):
        return 30

    def __getitem__(self, index):
        return GRID, index


if __name__ == "__main__":
    distributed.init_process_group("gloo")
    if sys.argv[1] == "first":
        Path(f"rank{RANK}.json").write_text(json.dumps(streams()))
    job(dies_at=2 if sys.argv[1] == "first" else None)
    distributed.destroy_process_group()
