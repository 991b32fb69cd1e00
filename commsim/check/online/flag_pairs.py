"""Flags whose sets and waits do not pair up.

The rules are the hardware's: an event flag is one bit, a cross-core counter holds 15, and both outlive the kernel.
"""

from collections.abc import Sequence
from functools import partial

from ..._engine import DoubleSets, Flag
from ...diagnostics import core_findings as words
from ...diagnostics.advice import COUNTER_LIMIT, counter_overflow
from ...diagnostics.findings import Site
from ...machine.core import Core
from ...machine.monitor import Monitor, Signal, flag_name
from ...pipes import Timeline


class FlagPairs(Monitor):
    def __init__(self, core: Core) -> None:
        self._core = core
        self._report = core.recorder.report
        self.compiled = DoubleSets(self, core)

    def set_twice(self, flag: Flag, first: int, second: int) -> None:
        sites = self._core.site(first, flag.source), self._core.site(second, flag.source)
        self._report(("double set", first, second, flag), lambda: words.set_twice(flag_name(flag), *sites))

    def signalled(self, signal: Signal, count: int) -> None:
        if count == COUNTER_LIMIT + 1:
            self._report(("overflow", signal.site), lambda: counter_overflow(signal.flag_id, self._sender(signal)))

    def sync_all_passed(self, in_the_way: Sequence[Signal]) -> None:
        for each in in_the_way:
            site = self._core.locate()
            describe = partial(
                words.taken_by_sync_all, each.flag_id, self._sender(each), self._core.site(site, Timeline.S)
            )
            self._report(("taken", each.site, site), describe)

    def finished(self) -> None:
        for flag, site in self._core.events.used():
            if site is not None:
                describe = partial(words.left_set, flag_name(flag), self._core.site(site, flag.source))
                self._report(("left over", site, flag), describe)

    def launch_ended(self, unreceived: Sequence[tuple[int, Signal]], incomplete: Sequence[Signal]) -> None:
        for receiver, each in unreceived:
            self._report(
                ("unreceived", each.site), partial(words.unreceived, each.flag_id, receiver, self._sender(each))
            )
        for each in incomplete:
            describe = partial(words.incomplete, each.flag_id, each.sets, each.senders, self._sender(each))
            self._report(("incomplete", each.site), describe)

    def _sender(self, signal: Signal) -> Site:
        return self._core.recorder.site(signal.site, signal.core, signal.pipe, "sets")
