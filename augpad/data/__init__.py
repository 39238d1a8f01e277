"""Feeds a training loop: `Loader` for data in arrays, `AugmentedDataset` for the rest."""
