"""Streams of each kind, and a `Loader` over one."""

import random

import numpy as np
from loader_cases import CROP, GRID

from augpad import Loader


class Numbers:
    """Its order follows its epoch."""

    def __init__(self, count):
        self.count, self.epoch, self.read = count, None, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        for number in np.random.default_rng(self.epoch).permutation(self.count).tolist():
            self.read += 1
            yield GRID, number


class Sized(Numbers):
    def __len__(self):
        return self.count


class Rewinding:
    """Its state is where it stands, and it goes back to the start when it runs out."""

    def __init__(self, count):
        self.count, self.at, self.turns, self.read = count, 0, 0, 0

    def __iter__(self):
        while self.at < self.count:
            self.at, self.read = self.at + 1, self.read + 1
            yield GRID, (self.at + self.turns) % self.count
        self.at, self.turns = 0, self.turns + 1

    def state_dict(self):
        return {"at": self.at, "turns": self.turns}

    def load_state_dict(self, state):
        vars(self).update(state)


class Restarting(Rewinding):
    """Each pass starts at 0, unless a state has just been loaded."""

    is_loaded = False

    def __iter__(self):
        if not self.is_loaded:
            self.at, self.turns = 0, self.turns + 1
        self.is_loaded = False
        while self.at < self.count:
            self.at, self.read = self.at + 1, self.read + 1
            yield GRID, (self.at + self.turns) % self.count

    def load_state_dict(self, state):
        vars(self).update(state, is_loaded=True)


def make(stream, batch_size=3, **options):
    return Loader(stream, batch_size=batch_size, transform=CROP, seed=0, **options)


class RunningOn:
    """Its generator runs on from pass to pass, and it has no state."""

    def __init__(self, count, seed=0):
        self.count, self.rng = count, random.Random(seed)

    def __iter__(self):
        return iter(self.rng.sample(range(self.count), self.count))
