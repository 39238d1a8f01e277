"""The loaders whose states are in `fixtures/format3_loader*.json`, with their next two passes."""

from loader_cases import CROP, GRID, numbered

from augpad import Loader


class Counting:
    """An endless order in passes of 11, as a sampler or as a stream."""

    def __init__(self, entry):
        self.entry, self.state = entry, {"word": 1, "given": 0}

    def __iter__(self):
        state = self.state
        while state["given"] < 11:
            state.update(word=state["word"] * 75 % 65537, given=state["given"] + 1)
            yield self.entry(state["word"] % 6)
        state["given"] = 0

    def state_dict(self):
        return self.state

    def load_state_dict(self, state):
        self.state = state


def make(data, **options):
    return Loader(data, **{"batch_size": 2, "transform": CROP, "seed": 5} | options)


STATE_CASES = {
    "elastic": lambda **options: make(numbered(30), **{"repeats": 3} | options),
    "stream": lambda: make(lambda: numbered(9)),
    "stream with a state": lambda: make(Counting(lambda index: (GRID, index))),
    "sampler with a state": lambda: make(numbered(6), sampler=Counting(int)),
    "batch sampler": lambda: make(numbered(6), batch_size=None, batch_sampler=[[1], [1, 2]] * 2),
}
