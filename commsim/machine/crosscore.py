"""Signals between the cores of one launch: cross-core flags and `sync_all`.

A signal fires when each of its senders has set it once more. Those that span the launch go through the hub;
those within one block resolve here.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..diagnostics.advice import COUNTER_LIMIT, counter_overflow
from ..diagnostics.findings import Finding, Kind
from ..errors import Fault
from ..log.records import Op, Stall, Sync, Wait
from ..pipes import Timeline, core_identity
from .core import Core, CorePlacement
from .device import Device
from .queues import WaitCondition

SYNC_ALL, SYNC_VECTORS = -1, -2  # in place of a flag id


class Route(NamedTuple):
    """Who sets a signal, and whose counters it raises, as core numbers."""

    flag_id: int
    senders: tuple[int, ...]
    receivers: tuple[int, ...]
    spans_launch: bool
    received_as: int


@dataclass(slots=True)
class _Firing:
    key: int
    sets: int = 0
    horizon: int = 0
    last_set: tuple[int, int, int] = field(default=(0, 0, 0))  # site, core, lane


class Signals:
    """Shared by the cores of one launch."""

    def __init__(self, device: Device, placements: Sequence[CorePlacement]) -> None:
        self._device = device
        self._placements = placements
        self._routes: dict[tuple[int, int, int], Route] = {}
        self._sets: Counter[tuple[Route, int]] = Counter()
        self._forming: dict[tuple[Route, int], _Firing] = {}
        self._counters: defaultdict[tuple[int, int], deque[_Firing]] = defaultdict(deque)

    def route(self, placement: CorePlacement, mode: int, flag_id: int) -> Route:
        key = (placement.number, mode, flag_id)
        if key not in self._routes:
            self._routes[key] = self._find_route(placement, mode, flag_id)
        return self._routes[key]

    def set(self, core: Core, route: Route, lane: int) -> None:
        """It fires once the pipe has finished its earlier work, and carries only that."""
        site, issued = core.locate(), core.order.at_issue
        core.spin.signalled()
        core.queues.submit(lane, lambda: self._set(core, route, lane, issued, site))

    def wait(self, core: Core, flag_id: int, lane: int = Timeline.S) -> None:
        site, counter = core.locate(), self._counters[core.number, flag_id]
        issued = core.order.at_issue

        def acquire() -> None:
            firing = counter.popleft()
            if lane == Timeline.S:
                step = core.order.scalar_load(site)
            else:
                step = core.order.begin(lane, issued, site)
                core.order.pipe_barrier(lane)
            core.recorder.sync(Op.ACQUIRE, _what(flag_id), core.number, step, firing.key, flag_id)
            core.port.horizon = max(core.port.horizon, firing.horizon)
            core.spin.passed_barrier()

        core.wait_in(lane, WaitCondition(lambda: counter, lambda: self._stall(core, flag_id, site, lane)), acquire)

    def report_left_over(self) -> None:
        """At the launch's end. Counters outlive it, so the next kernel's wait would pass too early."""
        for (receiver, flag_id), counter in self._counters.items():
            if counter:
                index, kind = core_identity(receiver)
                message = f"cross-core flag {flag_id} is set for {kind} core {index}, which never waits for it"
                self._report(counter[-1], message, "the next kernel's wait for it passes too early")
        for (route, _), firing in self._forming.items():
            message = f"cross-core flag {route.flag_id} is set by only {firing.sets} of {len(route.senders)} cores"
            self._report(firing, message, "the set outlives the kernel, and counts towards the next one's")

    def _set(self, core: Core, route: Route, lane: int, issued: int, site: int) -> None:
        device = self._device
        generation = (route, self._sets[route, core.number])
        self._sets[route, core.number] += 1
        if generation not in self._forming:
            self._forming[generation] = _Firing(device.new_number())
        firing = self._forming[generation]
        firing.sets += 1
        firing.horizon = device.outbox.issued
        firing.last_set = (site, core.number, lane)
        step = (lane, core.order.counts[lane], core.order.release(lane, issued), site)
        core.recorder.sync(Op.RELEASE, _what(route.flag_id), core.number, step, firing.key, route.flag_id)
        is_complete = firing.sets == len(route.senders)
        if is_complete:
            del self._forming[generation]
        if route.spans_launch:
            device.arrive(firing.key, len(route.senders), lambda: self._fire(route, firing))
        elif is_complete:
            self._fire(route, firing)

    def _fire(self, route: Route, firing: _Firing) -> None:
        for receiver in route.receivers:
            counter = self._counters[receiver, route.received_as]
            counter.append(firing)
            if len(counter) == COUNTER_LIMIT + 1:
                self._report_overflow(route.flag_id, *firing.last_set)

    def _report_overflow(self, flag_id: int, site: int, core: int, lane: int) -> None:
        recorder = self._device.recorder
        recorder.report(("overflow", site), lambda: counter_overflow(flag_id, recorder.site(site, core, lane, "sets")))

    def _find_route(self, placement: CorePlacement, mode: int, flag_id: int) -> Route:
        if mode == 0:
            peers = tuple(s.number for s in self._placements if s.kind == placement.kind or flag_id == SYNC_ALL)
            return Route(flag_id, peers, peers, True, flag_id)
        # In a vector launch, blocks 2i and 2i + 1 are the two vector cores of one group.
        is_mixed = any(s.kind != placement.kind for s in self._placements)
        group = [
            s
            for s in self._placements
            if (s.block == placement.block if is_mixed else s.block // 2 == placement.block // 2)
        ]
        vectors = tuple(s.number for s in group if s.kind == "vector")
        cube = tuple(s.number for s in group if s.kind == "cube")
        if mode == 1:
            peers = vectors if placement.kind == "vector" else (placement.number,)
            return Route(flag_id, peers, peers, False, flag_id)
        if not is_mixed:
            raise Fault(
                "invalid",
                f"a mode {mode} flag joins a cube core and vector cores, but this launch has only {placement.kind} cores",
                'launch the kernel with kind="mix"',
            )
        if mode == 2:
            return Route(flag_id, *((cube, vectors) if placement.kind == "cube" else (vectors, cube)), False, flag_id)
        if placement.kind == "cube":
            return Route(flag_id, cube, (vectors[flag_id // 16],), False, flag_id % 16)
        return Route(flag_id, (placement.number,), cube, False, flag_id + 16 * placement.subblock)

    def _stall(self, core: Core, flag_id: int, site: int, lane: int) -> Stall:
        missing: tuple[int, ...] = ()
        for route, generation in self._forming:
            if route.received_as == flag_id and core.number in route.receivers and not missing:
                missing = tuple(n for n in route.senders if self._sets[route, n] <= generation)
        wait = Wait.SYNC_ALL if flag_id < 0 else Wait.CROSS_CORE_FLAG
        return Stall(wait, site, core.number, int(lane), str(flag_id), missing=missing)

    def _report(
        self,
        firing: _Firing,
        message: str,
        why: str,
        fix: str = "give every set its wait before the kernel ends",
    ) -> None:
        recorder = self._device.recorder
        site, core, lane = firing.last_set
        recorder.report(
            ("signal", site, why),
            lambda: Finding(Kind.EVENT, message, (recorder.site(site, core, lane, "sets"),), why=why, fix=fix),
        )


def _what(flag_id: int) -> Sync:
    return Sync.SYNC_ALL if flag_id < 0 else Sync.CROSS_CORE_FLAG
