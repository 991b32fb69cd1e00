"""Warps that wait: telling one that spins, holding it, and finding those that wait for their own threads.

A warp spins when two turns of a polling loop in a row access the same addresses and read the same values.
"""

from collections import deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ...diagnostics.findings import Finding, Kind, place
from ...diagnostics.hang_text import OWN_WARP_FIX, OWN_WARP_WHY
from ...errors import Fault
from ...log.records import Stall, Wait
from ...log.thread_steps import WARP_SIZE, Purpose, ThreadStall
from ...machine.simt.operations import Operation
from ...machine.simt.reach import Reach
from ...machine.simt.thread_context import Context, whole_warps
from ...memory.buffer import GM
from ...memory.footprint import Bursts
from ...memory.pattern import Array
from ...memory.scatter import bits
from ...pipes import Timeline
from ..spin import spin_of

_REMEMBERED = 1024  # accesses; a turn with more of them is work, not a wait
_RECENT_WRITES = 64
_SURE_TURNS = 8  # after which a loop that counts nothing will not end by itself
_FAIR_TURNS = 1024  # after which other warps get to run, whatever the loop
_REHEARSED_STEPS = 1000
_V = int(Timeline.V)


class _Sight(NamedTuple):
    number: int
    reach: Reach
    site: int
    polled: Array | None
    """The values, if it is a poll."""

    def of(self, warp: int) -> "_Sight | None":
        reach = self.reach
        own = reach.threads // WARP_SIZE == warp
        if not own.any():
            return None
        part = reach._replace(threads=reach.threads[own], addresses=reach.addresses[own])
        return _Sight(self.number, part, self.site, None if self.polled is None else self.polled[own])


class _Write(NamedTuple):
    """One that some threads sat out."""

    reach: Reach
    site: int
    changed: Array | None
    old: Array | None
    together: list[Array]
    """The sets of threads that have run as one since, its own first."""


@dataclass
class _Warp:
    since: int
    """The number of the first access of its present turn."""
    signature: Hashable = None
    polls: list[_Sight] = field(default_factory=list)
    turns: int = 0
    allowed: int = 0
    is_counted: bool = False
    barriers: int = 0
    """How many the block had passed when its present turn began."""
    meets_others: bool = False
    """Whether its last turn had a barrier, so that no other warp gets far without it."""


class Waits:
    def __init__(self, context: Context, run_masked_threads: Callable[[Array], bool]) -> None:
        self.held = np.zeros(context.size, np.bool_)
        self._context = context
        self._core = context.core
        self._run_masked_threads = run_masked_threads
        self._sights: deque[_Sight] = deque(maxlen=_REMEMBERED)
        self._count = self._turns = 0
        self._writes: deque[_Write] = deque(maxlen=_RECENT_WRITES)
        self._warps: dict[tuple[int, Operation], _Warp] = {}
        self._spinning: dict[int, _Warp] = {}
        self._spinners = np.zeros(context.size, np.bool_)
        self._loopers = np.zeros(context.size, np.bool_)  # those that have gone round a loop lately
        self._rescuer: tuple[_Sight, int, int] | None = None

    def read(self, reach: Reach, site: int, values: Array) -> None:
        purpose = self._context.purpose
        self._note(reach, site, values if purpose >= Purpose.POLLED else None)
        if purpose is Purpose.AWAITED:
            unaffected: set[int] = set()
            for write in self._writes:
                if write.reach.buffer is reach.buffer:
                    self._check_own_warp(write, _Sight(0, reach, site, values), unaffected)

    def wrote(self, reach: Reach, site: int, changed: Array | None, old: Array | None) -> None:
        context = self._context
        self._note(reach, site, None)
        if context.active < context.size:
            self._writes.append(_Write(reach, site, changed, old, [context.mask]))

    def rejoined(self, mask: Array) -> None:
        for write in list(self._writes):
            if np.count_nonzero(self._context.exists > mask) and len(write.together) < _RECENT_WRITES:
                write.together.append(mask)
            else:
                self._writes.popleft()

    def turned(self, jump: Operation, barriers: int) -> None:
        """The running threads go round a loop once more."""
        context = self._context
        self._turns += 1
        if context.is_rehearsal:
            return
        if jump.closes_wait:
            for number in sorted(set((context.threads // WARP_SIZE).tolist())):
                self._turned(number, jump, barriers)
        self._loopers |= context.mask
        if not self._turns % _FAIR_TURNS:  # all of them, since warps that part here would cost a run each
            self.held = self.held | whole_warps(self._loopers)
            self._loopers[:] = False

    def resolve(self) -> bool:
        """No warp can run. Wait until a held one can; returns False if none is held."""
        if not np.count_nonzero(self.held):
            return False
        while True:
            free = {n for n, warp in self._spinning.items() if self._may_go_on(warp)}
            if any(self._spinning[n].meets_others for n in free):
                free |= {n for n, warp in self._spinning.items() if warp.meets_others}
            self._spinning = {n: warp for n, warp in self._spinning.items() if n not in free}
            held = np.isin(np.arange(self._context.size) // WARP_SIZE, list(self._spinning))
            if (held != self.held).any():
                self.held = held
                return True
            self._sleep()

    def would_write(self, reach: Reach) -> None:
        """In a rehearsal: note a masked thread that would write what its own warp is waiting for."""
        for number, warp in self._spinning.items():
            own = reach.threads // WARP_SIZE == number
            for poll in warp.polls:
                writers = reach.threads[own & np.isin(reach.addresses, poll.reach.addresses)]
                if writers.size and self._rescuer is None:
                    self._rescuer = (poll, int(writers[0]), self._context.site())

    def _note(self, reach: Reach, site: int, polled: Array | None) -> None:
        self._sights.append(_Sight(self._count, reach, site, polled))
        self._count += 1
        if not self._spinning and polled is None:
            self._core.waits.progressed()

    def _turned(self, number: int, jump: Operation, barriers: int) -> None:
        warp = self._warps.setdefault((number, jump), _Warp(-_REMEMBERED, is_counted=jump.is_counted))
        length, warp.since = self._count - warp.since, self._count
        warp.meets_others, warp.barriers = barriers > warp.barriers, barriers
        if length >= _REMEMBERED:
            warp.signature, warp.turns, warp.allowed = None, 0, 0
            return
        turn = [part for back in range(length, 0, -1) if (part := self._sights[-back].of(number))]
        warp.polls = [each for each in turn if each.polled is not None]
        signature = frozenset(
            (each.site, *pair)
            for each in turn
            for pair in zip(each.reach.addresses.tolist(), _listed(each), strict=True)
        )
        if signature != warp.signature or not warp.polls:
            warp.signature, warp.turns, warp.allowed = signature, 0, 0
            return
        warp.turns += 1
        if warp.turns > warp.allowed:
            own = np.arange(self._context.size) // WARP_SIZE == number
            self._spinning[number], self.held = warp, self.held | own
            self._spinners[own] = self._context.mask[own]

    def _may_go_on(self, warp: _Warp) -> bool:
        return warp.turns <= warp.allowed or any(
            bits(poll.reach.held(self._context)).tolist() != _listed(poll) for poll in warp.polls
        )

    def _sleep(self) -> None:
        warps = self._spinning.values()
        words = {
            Bursts(address, poll.reach.dtype.itemsize)
            for warp in warps
            for poll in warp.polls
            if poll.reach.buffer.space == GM
            for address in poll.reach.addresses.tolist()
        }
        turns = [warp.turns - 1 for warp in warps if warp.is_counted or warp.turns <= _SURE_TURNS]
        allowed = spin_of(self._core).sleep_on(sorted(words), min(turns, default=0), not turns, self._describe)
        for warp in warps:
            warp.allowed = max(warp.allowed, allowed)

    def _describe(self) -> Stall:
        """The job has stopped, so the masked threads can be let run, to see whether they would have helped."""
        self._context.is_rehearsal = True
        with suppress(Fault, Exception):  # they run past their point of rejoining, and may do anything there
            for _ in range(_REHEARSED_STEPS):
                if self._rescuer or not self._run_masked_threads(~self.held | self._spinners & self.held):
                    break
        warp = next(iter(self._spinning.values()))
        poll, writer, site = self._rescuer or (warp.polls[0], -1, -1)
        assert poll.polled is not None
        reach, core = poll.reach, self._core
        owner = reach.buffer.owner if reach.buffer.in_window else core.device.rank
        writes_at = place(core.site(site, _V)) if self._rescuer else ""
        threads = ThreadStall(int(reach.threads[0]), str(poll.polled[0]), owner, writer, writes_at)
        turns = warp.turns if warp.is_counted else 0
        return Stall(Wait.THREADS, poll.site, core.number, _V, reach.label(0), turns=turns, threads=threads)

    def _check_own_warp(self, write: _Write, sight: _Sight, unaffected: set[int]) -> None:
        """The wait has ended only because the writer's side of the branch happened to run first.

        That is not so for `unaffected` threads, whose word is again what it was before, as after a lock's release.
        """
        poll = sight.reach
        if set(write.reach.addresses.tolist()).isdisjoint(poll.addresses.tolist()):
            return
        keys = [(reach.addresses * 64 + reach.threads // WARP_SIZE).tolist() for reach in (write.reach, poll)]
        changers = range(len(keys[0])) if write.changed is None else np.flatnonzero(write.changed).tolist()
        lane_of, seen = {keys[0][lane]: lane for lane in reversed(changers)}, _listed(sight)
        for lane, (key, thread) in enumerate(zip(keys[1], poll.threads.tolist(), strict=True)):
            if key not in lane_of or thread in unaffected:
                continue
            writer = int(write.reach.threads[lane_of[key]])
            if any(mask[writer] and mask[thread] for mask in write.together):
                continue
            if write.old is None or bits(write.old)[lane_of[key]] != seen[lane]:
                self._report_own_warp(poll.label(lane), (sight.site, thread), (write.site, writer))
                return
            unaffected.add(thread)

    def _report_own_warp(self, subject: str, waiter: tuple[int, int], writer: tuple[int, int]) -> None:
        def describe() -> Finding:
            sites = tuple(
                replace(self._core.site(site, _V, role, subject), thread=thread)
                for role, (site, thread) in (("waits", waiter), ("sets", writer))
            )
            message = f"{sites[0].actor} can wait for ever for thread {writer[1]}, a masked lane of its own warp"
            return Finding(Kind.DEADLOCK, message, sites, why=OWN_WARP_WHY, fix=OWN_WARP_FIX)

        self._core.recorder.report(("own warp", waiter[0], writer[0]), describe)


def _listed(sight: _Sight) -> list[int]:
    return [0] * len(sight.reach.threads) if sight.polled is None else bits(sight.polled).tolist()
