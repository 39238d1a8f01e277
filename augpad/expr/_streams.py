"""Where a call's randomness comes from: a global generator, a private stream, or a key."""

import itertools
import os
import sys
import threading
import weakref
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex, TypeAlias, TypeVar

import numpy as np

from ..arrays._arrays import (
    backend_of,
    dynamo_is_tracing,
    is_array,
    is_jax,
    is_tracer,
    jax_backend,
    leave_graph,
)
from ..arrays._threads import loader_worker
from ..arrays._types import Host, host_dtype
from ..storage._pickles import reduced
from ..support._arguments import as_int
from ..support._imports import imported
from ._copies import Copies, Forks
from ._draws import Key, mix, on_host

if TYPE_CHECKING:
    import torch

Seed: TypeAlias = "SupportsIndex | np.random.Generator | torch.Generator | None"
Result = TypeVar("Result")

# While a pipeline calls a function with its key, the seed for the function's unseeded transforms.
OUTER_SEED: ContextVar[int] = ContextVar("augpad_outer_seed", default=0)

# A compiled graph can hold a string but not an object, so it finds objects here.
BY_HANDLE: "weakref.WeakValueDictionary[str, Any]" = weakref.WeakValueDictionary()


def new_handle(owner: object) -> str:
    handle = os.urandom(12).hex()  # unique across processes, as compilers cache graphs on disk
    BY_HANDLE[handle] = owner
    return handle


_thread = threading.local()


def global_word() -> int:
    """The next word of torch's global generator if torch is imported, and else of NumPy's."""
    if imported("torch") is None:
        return int(np.random.random() * 2**53)
    try:
        redraw, cell = _thread.torch_word
    except AttributeError:
        _thread.torch_word = torch_word()
        return global_word()
    redraw()
    return cell.item()


def skip_global_words(count: int) -> None:
    for _ in range(count):
        global_word()


def torch_word(count: int = 1) -> tuple[Callable[[], object], Host] | None:
    """A function that draws words from torch's global generator, and the cells they land in."""
    if (torch := imported("torch")) is None:
        return None
    # Redrawing a kept tensor costs a quarter of making one. One made in inference mode could not
    # be written outside it. `from_numpy` fails in a torch that was built for NumPy 1.
    cells = np.zeros(count, np.int64)
    with torch.inference_mode(False):
        return torch.frombuffer(cells, dtype=torch.int64).squeeze().random_, cells


def process_group() -> Any:
    """`torch.distributed`, if this process has joined a group."""
    distributed = imported("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed
    return None


def as_seed(seed: Any) -> Any:
    torch = imported("torch")
    if seed is None or (torch and isinstance(seed, torch.Generator)):
        return seed
    if not hasattr(seed, "__index__") and isinstance(seed, np.random.Generator):
        return seed
    return as_word(seed, "seed, unless it is a np.random.Generator or a torch.Generator,")


def as_word(value: Any, name: str) -> int:
    number = as_int(value, name)
    if not -(2**63) <= number < 2**64:
        raise ValueError(f"{name} must fit in 64 bits, but got {number}.")
    return number


class Stream:
    """A private sequence of words, different on each rank and in each other process."""

    def __init__(
        self, seed: Any, calls: int = 0, rank: int = 0, copies: Mapping[str, Any] = {}
    ) -> None:
        self.seed = seed
        self.handle = new_handle(self)
        self._start: tuple[Any, int] = None, 0  # with the context that it was made for
        self.restore(calls, rank, copies)

    def restore(self, calls: int, rank: int, copies: Mapping[str, Any] = {}) -> None:
        self._calls = itertools.count(calls)  # atomic, with no lock for a fork to inherit
        self._parent_rank, self._copies = rank, Copies(**copies)

    def counters(self) -> dict[str, Any]:
        """The arguments of `restore`, for a pickle."""
        calls = int(repr(self._calls).removeprefix("count(")[:-1])  # the only way to peek
        rank = self._rank(loader_worker())
        return {"calls": calls, "rank": rank, "copies": self._copies.stored(rank)}

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("Stream", {"seed": self.seed, **self.counters()})

    _restore = __init__

    def _rank(self, worker: object) -> int:
        if group := process_group():
            return group.get_rank()
        # A spawned worker is in no group, and has its rank from the pickle that brought it.
        return self._parent_rank if worker else 0

    def next_word(self) -> int:
        if _is_in_backward_pass():
            raise RuntimeError(
                "A transform with seed= was called during a backward pass, as activation "
                "checkpointing does. It would draw anew, and the gradients would be wrong. Leave "
                "seed= out, pass key=, or call the transform before the checkpointed part."
            )
        seed, worker = self.seed, loader_worker()
        context = self._rank(worker), worker.seed if worker else -1, Forks.ancestry
        made_for, start = self._start
        if made_for != context:
            # A DataLoader worker has a seed of its own, which stands for the last branching.
            branch = self._copies.branch()[: -1 if worker else None]
            start = mix(seed if type(seed) is int else 0, *context[:2], *branch)
            self._start = context, start
        if type(seed) is int:
            step = next(self._calls)
        elif isinstance(seed, np.random.Generator):
            step = int(seed.integers(2**63))
        else:
            step = int(sys.modules["torch"].randint(2**62, (), generator=seed, device=seed.device))
        return start + step  # a cipher's key: neighbours give unrelated draws


def _is_in_backward_pass() -> bool:
    torch = imported("torch")
    return torch is not None and torch._C._current_graph_task_id() >= 0


class Seeding(NamedTuple):
    """Where a step's word comes from: without a key, and with one."""

    stream: Stream | None = None
    seed: int = 0

    @property
    def next_word(self) -> Callable[[], int]:
        return self.stream.next_word if self.stream else global_word

    @property
    def is_global(self) -> bool:
        return self.stream is None

    def keyed_word(self) -> int:
        """csrc/python/words.cpp does the same."""
        return self.seed ^ OUTER_SEED.get() if self.is_global else self.seed

    def lend_seed(
        self, function: Callable[..., Result], /, *inputs: Any, key: Any, **named: Any
    ) -> Result:
        """Call a function with the key. Unseeded transforms that get a key there take this seed."""
        if key is None or (self.is_global and not self.seed):  # nothing would change
            return function(*inputs, key=key, **named)
        if dynamo_is_tracing():
            return leave_graph(lambda: self.lend_seed(function, *inputs, key=key, **named))
        token = OUTER_SEED.set(self.keyed_word())
        try:
            return function(*inputs, key=key, **named)
        finally:
            OUTER_SEED.reset(token)


def host_key(key: Any) -> Key | None:
    """The key as ints and NumPy arrays, or None if it is on a device, in a trace or wrong."""
    try:
        parts = as_key(key)
    except (TypeError, ValueError):
        return None
    is_plain = [type(part) is int or backend_of(part).memory(part) is not None for part in parts]
    return tuple(map(on_host, parts)) if all(is_plain) else None


def as_key(key: Any) -> Key:
    parts = key if isinstance(key, tuple) else (key,)
    if not parts:
        raise ValueError("key=() is empty. Give an int, or a tuple such as (epoch, index).")
    checked = []
    for part in parts:
        if type(part) is int and 0 <= part < 2**63:
            checked.append(part)
        elif is_jax(part) and jax_backend().is_random_key(part, is_whole_key=part is key):
            checked += map(_key_part, jax_backend().key_parts(part))
        else:
            checked.append(_key_part(part))
    return tuple(checked)


def _key_part(part: Any) -> Any:
    torch = imported("torch")
    if torch and isinstance(part, torch.SymInt):
        return part
    if not (isinstance(part, (list, range)) or is_array(part)):
        return as_word(part, "Each part of a key")
    backend = backend_of(part)
    stays = backend.traces_with_symbols or backend.is_traced(part)
    values: Any = part if stays else np.asarray(part)
    is_integral = host_dtype(values.dtype).kind in "iu" or (not stays and values.size == 0)
    if values.ndim < 2 and is_integral:
        if stays:
            return values if is_tracer(values) else values.long()
        return np.array(values, np.int64) if values.ndim else int(values)
    raise TypeError(f"A part of a key must be an integer, or one per sample, but got {part!r}.")
