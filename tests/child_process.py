"""What a spawned process must be able to import."""

from torch.utils.data import DataLoader


def epoch_of(item, key):
    return key[0]


def train_in_child(dataset, seen):
    """As a rank does whose framework starts the workers before it sets the epoch."""
    loader = DataLoader(
        dataset, 32, num_workers=1, persistent_workers=True, multiprocessing_context="fork"
    )
    list(loader)
    dataset.set_epoch(7)
    seen.put(next(iter(loader))[0].item())
