"""The hub's side of an order's pauses: when a paused core goes on."""

from ..memory.footprint import Bursts
from ..waits.pauses import GIVES_UP, SLOW_WARP, Point
from .schedules import Schedule, Sleeper

_MOST_PUSHED = 2


class PausedCores:
    def __init__(self, pauses: tuple[Point, ...], schedule: Schedule) -> None:
        self.has_timed_out = False
        self.since = 0
        """The round in which a core has last paused."""
        self._pauses = pauses
        self._giving_up = [(each.rank, each.core) for each in pauses if each.timeline == GIVES_UP]
        self._schedule = schedule
        self._ranks = schedule.ranks
        self._watching = schedule.delivery.watching
        self._paused: dict[int, Bursts] = {}  # what each would store, by their places in `pauses`
        self._pushed: dict[Sleeper, Bursts] = {}

    def note(self, paused: dict[int, Bursts], in_round: int) -> None:
        self._paused.update(paused)
        self.since = in_round if paused else self.since

    def move_on(self, may_push: bool = True) -> bool:
        """Nothing else can move. First, loops that only look like waits end, since a real one may follow them. Then
        a paused store lets those that wait for it give up, if they ever do; and so do the cores that the order names.

        Returns whether some rank can run now.
        """
        for sleeper, footprint in self._pushed.items():
            self.has_timed_out |= sleeper not in self._watching(footprint)
        self._pushed = {}
        self._paused = {n: each for n, each in self._paused.items() if not self._ranks[self._pauses[n].rank].has_ended}
        if not self._paused:
            return False
        if working := [each for each in self._ranks if each.is_working and not each.has_ended]:
            watchers = ((sleeper, each) for each in self._paused.values() for sleeper in self._watching(each))
            self._pushed = {sleeper: each for sleeper, each in watchers if self._ranks[sleeper[0]].is_working}
            for each in working:
                each.resume.pushes_work = True
                self._schedule.let_run(each.id)
            return True
        number = min(self._paused)
        pause, footprint = self._pauses[number], self._paused[number]
        outlasts_waits = footprint.length and pause.timeline != SLOW_WARP
        waiters = [*self._giving_up, *(self._watching(footprint)[:_MOST_PUSHED] if outlasts_waits else ())]
        can_go = (each for each in waiters if may_push and each[1] in self._ranks[each[0]].can_be_pushed)
        self._pushed = dict.fromkeys(can_go, footprint)
        for rank, core in self._pushed:
            self._ranks[rank].resume.push += (core,)
            self._ranks[rank].resume.is_held_back = True
            self._schedule.let_run(rank)
        if not self._pushed:
            del self._paused[number]
            self._ranks[pause.rank].resume.unpause += (number,)
            self._schedule.let_run(pause.rank)
        return True
