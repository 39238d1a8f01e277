"""Which rank a `Loader` serves, and how the ranks agree on a seed."""

import os
import sys
from typing import TYPE_CHECKING, Any

from ..core._streams import process_group

if TYPE_CHECKING:
    import torch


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


def seed_of_rank_0(seed: int, world_size: int, device: "torch.device | None") -> int:
    """Every rank must call this, as it waits for the others."""
    group = process_group()
    if group is None or group.get_world_size() != world_size:
        raise ValueError(
            f"{world_size} ranks need one seed, but they cannot share it themselves, as they are "
            "not torch.distributed's whole group. Pass the same seed to the Loader on each."
        )
    seeds = [seed]
    group.broadcast_object_list(seeds, src=0, device=_own_gpu(group, device))
    return seeds[0]


def _own_gpu(group: Any, device: "torch.device | None") -> "torch.device | None":
    """The GPU for this rank's messages, if the group cannot send from the CPU, as with NCCL.

    torch would take the current one, and until `set_device` that is GPU 0 on every rank.
    """
    if not all(backend.startswith("cuda:") for backend in group.get_backend_config().split(",")):
        return None
    if bound := group.group.WORLD.bound_device_id:
        return bound
    if device is not None and device.type == "cuda" and device.index is not None:
        return device
    torch = sys.modules["torch"]
    local_rank = int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count()
    return torch.device("cuda", torch.cuda.current_device() or local_rank)
