"""Feeds a training loop: `Loader`, `AugmentedDataset`, and the data sets of image files."""
