"""Data sets that another process can import."""

import numpy as np
from torchvision import datasets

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


class UncheckedCifar(datasets.CIFAR10):
    """For files with the official pixels in new pickles, whose checksums differ."""

    train_list = tuple((name, None) for name, _ in datasets.CIFAR10.train_list)
    test_list = (("test_batch", None),)
    meta = datasets.CIFAR10.meta | {"md5": None}
