"""The event flags between the pipes of one core. The k-th set of a flag answers its k-th wait."""

from collections import Counter, defaultdict, deque

from ..log.records import Stall, Wait
from .monitor import Flag
from .pipeline import Pipeline
from .queues import WaitCondition

EVENT_IDS = 8


class Events:
    def __init__(self, core: Pipeline) -> None:
        self._core = core
        self.raised: defaultdict[Flag, deque[tuple[int, int]]] = defaultdict(deque)
        """The sets that no wait has taken yet, each with its clock and its site."""
        self._queued: Counter[Flag] = Counter()  # sets that are stuck behind a wait of their own pipe

    def set(self, flag: Flag) -> None:
        core = self._core
        site, issued = core.locate(), core.order.at_issue
        for synced in core.monitors.synced:
            synced(flag, site)
        if core.queues.stalled:
            self._queued[flag] += 1
            core.queues.submit(flag.source, self._raise_queued, flag, issued, site)
            core.queues.resume()
        else:
            self.raised[flag].append((core.order.release(flag.source, issued), site))

    def wait(self, flag: Flag) -> None:
        core, pipe, raised = self._core, flag.target, self.raised[flag]
        for synced in core.monitors.synced:
            synced(flag, None)
        if raised and pipe not in core.queues.stalled:
            core.order.acquire(pipe, raised.popleft()[0])
            return
        site = core.locate()
        core.wait_in(pipe, WaitCondition(lambda: raised, lambda: self._stall(flag, site)), self._lower, flag)

    def _raise_queued(self, flag: Flag, issued: int, site: int) -> None:
        self._queued[flag] -= 1
        self.raised[flag].append((self._core.order.release(flag.source, issued), site))

    def _lower(self, flag: Flag) -> None:
        self._core.order.acquire(flag.target, self.raised[flag].popleft()[0])

    def _stall(self, flag: Flag, site: int) -> Stall:
        number = self._core.number
        missing = (number,) if self._queued[flag] else ()
        return Stall(Wait.PIPE_FLAG, site, number, flag.target, str(flag), missing=missing)
