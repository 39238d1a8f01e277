"""Data sets that a spawned worker can import."""

import numpy as np

import augpad

GRID = np.arange(81).reshape(9, 9)


class Grids:
    """One image over and over. The centre of each result tells the draw."""

    def __init__(self, transform=None):
        self.transform = transform

    def __len__(self):
        return 32

    def __getitem__(self, index):
        return self.transform(GRID) if self.transform else GRID, augpad.get_num_threads()
