"""What the tests of a `Loader` share."""

import itertools
import json

import numpy as np

from augpad import PadCrop, RandomCrop, RandomHorizontalFlip

STEPS = PadCrop(4), RandomHorizontalFlip()
# The one pixel that a crop keeps of this grid tells the draw.
GRID = np.arange(2**16, dtype=np.int32).reshape(256, 256)
CROP = RandomCrop(1, seed=0)


def order(loader):
    return [index for _, indices in loader for index in indices.tolist()]


def labels(loader):
    return [indices.tolist() for _, indices in loader]


def digest(batches):
    return [(images.tobytes(), indices.tolist()) for images, indices in batches]


def numbered(count):
    return [(GRID, number) for number in range(count)]


def draws(batches):
    """Each sample's label, with the draw that `CROP` has made for it."""
    return [pair for x, y in batches for pair in zip(y.tolist(), x.ravel().tolist(), strict=True)]


def draw_for(epoch, key):
    return int(CROP(GRID, key=(epoch, key))[0, 0])


def stopped(loader, count):
    """The first batches, and the state after them, as it comes back from JSON."""
    batches = iter(loader)
    first = list(itertools.islice(batches, count))
    return first, json.loads(json.dumps(loader.state_dict()))


def loaded(loader, state):
    loader.load_state_dict(state)
    return loader
