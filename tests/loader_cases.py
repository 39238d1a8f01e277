"""What the tests of a `Loader` of arrays share."""

from augpad import PadCrop, RandomHorizontalFlip

STEPS = PadCrop(4), RandomHorizontalFlip()


def order(loader):
    return [index for _, indices in loader for index in indices.tolist()]


def digest(batches):
    return [(images.tobytes(), indices.tolist()) for images, indices in batches]
