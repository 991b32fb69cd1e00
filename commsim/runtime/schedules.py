"""The schedules: which stores become visible after a round, and which ranks run in the next.

A raw poll hides its condition, so what it is shown decides what can be learned about it. `early` shows a
waiting core the least that might satisfy it, and `late` the most.
"""

from dataclasses import dataclass, field
from random import Random

from .._engine import Delivery
from .messages import Resume


@dataclass(slots=True)
class RankState:
    """What the hub knows of a rank from its last report."""

    id: int
    has_ended: bool = False
    can_run: bool = False
    can_be_pushed: tuple[int, ...] = ()
    going_on: tuple[int, ...] = ()
    is_working: bool = False
    needs: int = 0
    is_about_to_poll: bool = False
    is_draining: bool = False
    is_giving_way: bool = False
    is_held: bool = False
    """By an injected fault."""
    resume: Resume = field(default_factory=Resume)
    """The answers that are waiting for it."""


Sleeper = tuple[int, int]
"""A rank and one of its cores."""
Choice = tuple[list[RankState], bool]
"""The ranks to run, and whether their spinning cores may resume."""


class Schedule:
    tracks_awaited = True

    def __init__(self, ranks: list[RankState], delivery: Delivery, random: Random) -> None:
        self.ranks = ranks
        self.delivery = delivery
        self.random = random
        self._candidates: set[int] = set()  # no other rank can move, unless a delivery has stirred it since

    def note_report(self, rank: int) -> None:
        self._candidates.add(rank)

    def let_run(self, rank: int) -> None:
        self.ranks[rank].can_run = True
        self._candidates.add(rank)

    def next_round(self) -> Choice:
        """Deliver some stores. Returns no ranks only if all are visible and still no rank can move."""
        raise NotImplementedError

    def everything(self) -> Choice:
        for rank in self.shuffled(self.delivery.backlogged()):
            self.delivery.deliver_all(rank)
        return self.movable(), True

    def movable(self, counting_spinners: bool = True) -> list[RankState]:
        self._candidates.update(self.delivery.take_stirred())
        ready = [rank for rank in map(self.ranks.__getitem__, sorted(self._candidates)) if self._is_ready(rank, True)]
        self._candidates = {rank.id for rank in ready}
        return [rank for rank in ready if not rank.is_held and (counting_spinners or self._is_ready(rank, False))]

    def _is_ready(self, rank: RankState, counting_spinners: bool) -> bool:
        delivery = self.delivery
        return not rank.has_ended and (
            rank.can_run
            or (0 < rank.needs <= delivery.visible(rank.id) and (counting_spinners or not rank.is_about_to_poll))
            or (rank.is_draining and delivery.visible(rank.id) == delivery.issued(rank.id))
            or (counting_spinners and delivery.has_woken(rank.id))
        )

    def shuffled(self, ranks: list[int]) -> list[int]:
        self.random.shuffle(ranks)
        return ranks


class Early(Schedule):
    """Exposes waits that pass too soon: stale flags, short counts, shared slots, one credit too many."""

    def next_round(self) -> Choice:
        for rank in self.shuffled(self.delivery.backlogged()):
            self.advance(rank)
        while not (movable := self.movable()) and (backlogged := self.delivery.backlogged()):
            self.deliver_some(backlogged)
        return movable, True

    def advance(self, rank: int, needs: int = 0) -> None:
        """Only as far as the first store that a core is waiting for; and show a core one store at a time.

        A rank that waits for its own stores is served at once only if no other rank could tell.
        """
        delivery, state = self.delivery, self.ranks[rank]
        needs = state.needs if delivery.is_private(rank) and not state.is_about_to_poll else needs
        while True:
            number, sleepers = delivery.first_awaited(rank)
            if not number or self.will_look(sleepers):
                delivery.deliver_up_to(rank, min(needs, number - 1) if number else needs)
                return
            delivery.deliver_up_to(rank, number)
            if self.will_look(sleepers):
                return

    def will_look(self, sleepers: list[Sleeper]) -> bool:
        """Whether one of them has been woken and is free to run. No store waits for a rank that is held."""
        return any(self.delivery.is_woken(owner, core) and not self.ranks[owner].is_held for owner, core in sleepers)

    def deliver_some(self, backlogged: list[int]) -> None:
        """Nothing can move. Let a few ranks go on, so that they run ahead of the others' stores."""
        draining = [rank for rank in backlogged if self.ranks[rank].is_draining]
        private = [rank for rank in draining if self.delivery.is_private(rank)]
        polling = [rank for rank in backlogged if self.ranks[rank].needs > self.delivery.visible(rank)]
        if polling and not private:
            for rank in self.shuffled(polling)[: (len(polling) + 1) // 2]:
                self.advance(rank, self.ranks[rank].needs)
            return
        for rank in private or self.shuffled(draining)[: (len(draining) + 1) // 2] or self.shuffled(backlogged):
            self.delivery.deliver_all(rank)


class Late(Schedule):
    """Exposes waits that are overtaken: a fast rank's next signal overshoots or replaces the awaited value."""

    tracks_awaited = False

    def __init__(self, ranks: list[RankState], delivery: Delivery, random: Random) -> None:
        super().__init__(ranks, delivery, random)
        self._priority = self.shuffled([rank.id for rank in ranks])

    def next_round(self) -> Choice:
        woken, _ = self.everything()
        if working := self.movable(counting_spinners=False):
            return working, False
        woken.sort(key=lambda rank: self._priority[rank.id])
        return woken[: (len(woken) + 1) // 2], True


class Mixed(Early):
    """`random`: each run has its own blend of the two extremes, and its own slow ranks."""

    def __init__(self, ranks: list[RankState], delivery: Delivery, random: Random) -> None:
        super().__init__(ranks, delivery, random)
        self._eagerness = random.choice((0.0, 0.1, 0.5, 1.0))
        self._attendance = random.choice((0.5, 0.8, 1.0))
        self._slow = set(random.sample(range(len(ranks)), random.randint(0, len(ranks) // 2)))

    def next_round(self) -> Choice:
        for rank in self.shuffled(self.delivery.backlogged()):
            if self.random.random() < self._eagerness:
                self.delivery.deliver_all(rank)
            else:
                self.advance(rank)
        while not (fast := [rank for rank in self.movable() if rank.id not in self._slow]):
            backlogged = [rank for rank in self.delivery.backlogged() if rank not in self._slow]
            visible = self.delivery.total
            self.deliver_some(backlogged)
            if self.delivery.total == visible:  # nothing is left, or a slow rank must first see what is visible
                return super().next_round()
        present = [rank for rank in fast if self.random.random() < self._attendance]
        return present or [self.random.choice(fast)], True


SCHEDULE_TYPES: dict[str, type[Schedule]] = {"early": Early, "late": Late, "random": Mixed}
