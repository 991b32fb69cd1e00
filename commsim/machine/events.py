"""The event flags between the pipes of one core. The k-th set of a flag answers its k-th wait."""

from collections import Counter, defaultdict, deque
from typing import TYPE_CHECKING

from ..diagnostics.findings import Finding, Kind
from ..log.records import Stall, Wait
from ..pipes import Timeline
from .queues import WaitCondition

if TYPE_CHECKING:
    from .core import Core

EVENT_IDS = 8


class Flag:
    """From one lane to another. There is one object for each."""

    __slots__ = ("event_id", "source", "target")

    def __init__(self, source: int, target: int, event_id: int) -> None:
        self.source, self.target, self.event_id = source, target, event_id

    def __str__(self) -> str:
        return f"(PIPE_{Timeline(self.source).name}, PIPE_{Timeline(self.target).name}, EVENT_ID{self.event_id})"


class Events:
    def __init__(self, core: "Core") -> None:
        self._core = core
        self._raised: defaultdict[Flag, deque[tuple[int, int]]] = defaultdict(deque)  # clock and site
        self._queued: Counter[Flag] = Counter()  # sets that are stuck behind a wait of their own pipe
        self._unawaited: dict[Flag, int] = {}  # in program order; the site of the set

    def set(self, flag: Flag, site: int) -> None:
        core = self._core
        if flag in self._unawaited:
            self._report_double_set(flag, self._unawaited[flag], site)
        self._unawaited[flag] = site
        issued = core.order.at_issue
        if core.queues.stalled:
            self._queued[flag] += 1
            core.queues.submit(flag.source, lambda: self._raise_queued(flag, issued, site))
            core.queues.resume()
        else:
            self._raised[flag].append((core.order.release(flag.source, issued), site))

    def wait(self, flag: Flag) -> None:
        core, lane, raised = self._core, flag.target, self._raised[flag]
        self._unawaited.pop(flag, None)
        if raised and lane not in core.queues.stalled:
            core.order.acquire(lane, raised.popleft()[0])
            return
        site = core.locate()
        core.wait_in(lane, WaitCondition(lambda: raised, lambda: self._stall(flag, site)), lambda: self._lower(flag))

    def free_id(self) -> int:
        """An event id that a suggested flag pair can use without meeting one of the kernel's own."""
        used = {flag.event_id for flag in self._raised}
        busy = {flag.event_id for flag, raised in self._raised.items() if raised}
        return min(range(EVENT_IDS), key=lambda event_id: (event_id in busy, event_id in used, -event_id))

    def report_left_over(self) -> None:
        for flag, raised in self._raised.items():
            if raised:
                self._report_unawaited(flag, raised[-1][1])

    def _raise_queued(self, flag: Flag, issued: int, site: int) -> None:
        self._queued[flag] -= 1
        self._raised[flag].append((self._core.order.release(flag.source, issued), site))

    def _stall(self, flag: Flag, site: int) -> Stall:
        number = self._core.number
        return Stall(
            Wait.PIPE_FLAG, site, number, flag.target, str(flag), missing=(number,) if self._queued[flag] else ()
        )

    def _lower(self, flag: Flag) -> None:
        self._core.order.acquire(flag.target, self._raised[flag].popleft()[0])

    def _report_double_set(self, flag: Flag, first: int, second: int) -> None:
        core = self._core
        core.recorder.report(
            ("double set", first, second, flag),
            lambda: Finding(
                Kind.EVENT,
                f"flag {flag} is set twice with no wait in between",
                (core.site(first, flag.source, "sets"), core.site(second, flag.source, "again")),
                why="a flag is one bit, so the second set is lost and a later wait or barrier can hang",
                fix=f"add cce.wait_flag{flag} before the second set, or give that set another event id",
            ),
        )

    def _report_unawaited(self, flag: Flag, site: int) -> None:
        core = self._core
        core.recorder.report(
            ("left over", site, flag),
            lambda: Finding(
                Kind.EVENT,
                f"flag {flag} is still set when the kernel ends",
                (core.site(site, flag.source, "sets"),),
                why="the flag outlives the kernel, so the next kernel's wait for it passes too early",
                fix=f"add cce.wait_flag{flag} before the kernel returns, or drop the set",
            ),
        )
