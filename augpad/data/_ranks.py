"""Which rank a `Loader` serves, and how the ranks agree on a seed."""

from ..core._streams import process_group


def find_ranks(rank: int | None, world_size: int | None) -> tuple[int, int]:
    """Fill in from `torch.distributed` whichever of the two was not given."""
    group = process_group()
    if group is None and rank is None and (world_size or 1) > 1:
        raise ValueError(f"Got world_size={world_size} without torch.distributed. Pass rank too.")
    if rank is None:
        rank = group.get_rank() if group and world_size != 1 else 0
    world_size = world_size or (group.get_world_size() if group else 1)
    if rank >= world_size:
        raise ValueError(f"rank={rank} must be less than world_size={world_size}.")
    return rank, world_size


def seed_of_rank_0(seed: int, world_size: int) -> int:
    """Every rank must call this, as it waits for the others."""
    group = process_group()
    if group is None or group.get_world_size() != world_size:
        raise ValueError(
            f"{world_size} ranks need one seed, but they cannot share it themselves, as they are "
            "not torch.distributed's whole group. Pass the same seed to the Loader on each."
        )
    seeds = [seed]
    group.broadcast_object_list(seeds, src=0)
    return seeds[0]
