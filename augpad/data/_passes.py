"""Where a `Loader`'s next pass starts, and how far the open ones have come."""

from typing import NamedTuple

from ._jobs import Position


class Progress(NamedTuple):
    epoch: int
    position: Position = Position()
    used_up: int = 0  # how many of the following epochs other passes have had meanwhile


class Traversal:
    def __init__(self, start: Progress, can_be_undone: bool) -> None:
        self.start, self.can_be_undone = start, can_be_undone
        self.epoch, self.position = start.epoch, start.position
        self.used = start.position  # what a checkpoint stores
        self.given = 0  # batches
        self.holds_one_back = False  # whether its loop has not yet used the last of those
        self.is_finished = False

    @property
    def is_peek(self) -> bool:
        """Whether it has handed out one batch and no more, as for `next(iter(loader))`."""
        return self.given == 1 and not self.is_finished


class Traversals:
    """The passes since the position was last set. Each uses up an epoch, unless it is undone."""

    def __init__(self, start: Progress, is_chosen: bool) -> None:
        self._next = start
        self.is_chosen = is_chosen  # whether the user has said where the next pass starts
        self._reached: Traversal | None = None  # the pass that a checkpoint describes
        self._open: list[Traversal] = []  # the one that ran last at the end
        self._newest: Traversal | None = None
        self._loop_has_ended = False  # since the newest pass began

    def at(self, epoch: int, position: Position | None) -> "Traversals":
        """The passes from this place on. Without a position, one in this epoch is kept.

        Lightning takes a stream's first batch, then sets the epoch, and then goes on with that
        pass. So a pass that has only peeked at this epoch still counts.
        """
        peek, start = self._newest, self.next_start()
        if peek in self._open and peek.is_peek and (peek.epoch, position) == (epoch, None):
            peek.can_be_undone = True
            return self
        kept = start.position if epoch == start.epoch else start.position.of_next_epoch()
        return Traversals(Progress(epoch, position or kept), is_chosen=True)

    def peek_to_undo(self) -> Traversal | None:
        newest = self._newest
        return newest if newest and newest.is_peek and newest.can_be_undone else None

    def next_start(self) -> Progress:
        return peek.start if (peek := self.peek_to_undo()) else self._next

    def begin(self, peek: Traversal | None, epoch_matters: bool) -> Traversal:
        """`peek` is what `peek_to_undo` gave when the iterator was made.

        So in `zip(loader, loader)` the first pass is not taken for a peek. Of several peeks in a
        row only the first is undone, so that the later ones give new batches.
        """
        start = peek.start if peek and peek is self.peek_to_undo() else self._next
        follows_peek = self._newest and self._newest.is_peek and not self._loop_has_ended
        is_worth_keeping = epoch_matters or self.is_chosen or start.position.has_begun
        this = Traversal(start, can_be_undone=is_worth_keeping and not follows_peek)
        self._next = Progress(start.epoch + 1 + start.used_up, start.position.of_next_epoch())
        self.is_chosen = False
        self._newest = self._reached = this
        self._loop_has_ended = False
        self._open.append(this)
        return this

    def advance(self, this: Traversal, position: Position) -> None:
        this.used = this.position if this.holds_one_back else position
        this.position, this.given = position, this.given + 1
        if position.marks and this is self._newest:
            self._next = self._next._replace(position=position.of_next_epoch())
        if self._open[-1] is not this:  # in one step, so that Ctrl-C cannot lose it
            self._open = [*[other for other in self._open if other is not this], this]
        self._reached = this

    def finish(self, this: Traversal) -> None:
        this.is_finished, self._reached = True, None
        if this.position.marks and this is self._newest:
            self._next = self._next._replace(position=this.position.finished().of_next_epoch())

    def close(self, this: Traversal) -> None:
        self._open.remove(this)
        self._loop_has_ended |= not this.is_peek
        # After a peek in the middle of another pass, the state is that one's.
        if this is self._reached and this.given <= 1 and self._open:
            self._reached = self._open[-1]

    def progress(self) -> Progress:
        """What a checkpoint stores."""
        reached = self._reached
        if reached is None:
            return self.next_start()
        following = self._next if reached is self._newest else self.next_start()
        return Progress(reached.epoch, reached.used, following.epoch - reached.epoch - 1)

    def start_of_copy(self) -> Progress:
        """A copy has no open pass, so its next one is the rest of the pass that is open here."""
        return self.progress() if self._open else self.next_start()
