"""Flags whose sets and waits do not pair up.

The rules are the hardware's: an event flag is one bit, a cross-core counter holds 15, and both outlive the kernel.
"""

from collections.abc import Sequence
from functools import partial

from ...diagnostics import core_findings as words
from ...diagnostics.advice import COUNTER_LIMIT, counter_overflow
from ...diagnostics.findings import Site
from ...machine.core import Core
from ...machine.monitor import Flag, Monitor, Signal
from ...pipes import Timeline


class FlagPairs(Monitor):
    def __init__(self, core: Core) -> None:
        self._core = core
        self._report = core.recorder.report
        self._unawaited: dict[tuple[object, Flag], int] = {}  # the site of the set, in program order

    def synced(self, flag: Flag, site: int | None) -> None:
        core = self._core
        first = self._unawaited.pop((core.events, flag), None)
        if site is None:
            return
        self._unawaited[core.events, flag] = site
        if first is not None:
            sites = core.site(first, flag.source), core.site(site, flag.source)
            self._report(("double set", first, site, flag), lambda: words.set_twice(str(flag), *sites))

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
        for flag, raised in self._core.events.raised.items():
            if raised:
                site = raised[-1][1]
                self._report(
                    ("left over", site, flag), partial(words.left_set, str(flag), self._core.site(site, flag.source))
                )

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
