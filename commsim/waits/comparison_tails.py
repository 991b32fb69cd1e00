"""Whether a kernel ignores the spare bits of a comparison, when its scalar unit loads them with the real ones.

A comparison takes whole repeats, so its last lanes often hold uninitialised data. Kernels load its bits as a word, and
then mask or clamp them in scalar code, which no check can follow. So one replay inverts those bits. If the job then
does or stores anything else, it has used them.
"""

from collections.abc import Hashable

from .changes import Change, Run
from .replaying import Replayer, is_same


class TailVerdicts:
    """What is learnt of a call stack in one order holds in the others."""

    def __init__(self, replayer: Replayer) -> None:
        self._replayer = replayer
        self._is_used: dict[Hashable, bool] = {}

    def used(self, run: Run) -> list[int]:
        """The sites of the loads whose spare bits matter."""
        log = run.log
        sites = sorted({use.site for _, use in log.uninit_uses if use.is_tail})
        if new := [site for site in sites if log.stack(site) not in self._is_used]:
            used = self._used_among(run, new)
            self._is_used.update({log.stack(site): site in used for site in new})
        return [site for site in sites if self._is_used[log.stack(site)]]

    def _used_among(self, run: Run, sites: list[int]) -> list[int]:
        if self._is_same_with(run, sites):
            return []
        if not self._is_same_with(run, []):
            self._replayer.is_complete = False
            return []
        return [site for site in sites if len(sites) == 1 or not self._is_same_with(run, [site])] or sites

    def _is_same_with(self, run: Run, inverted: list[int]) -> bool:
        log = run.log
        loads = {(rank, use.site) for rank, use in log.uninit_uses if use.site in inverted}
        own = frozenset((rank, log.own_site(rank, site)) for rank, site in loads)
        again = self._replayer(Change(run.order, inverted_tails=own))
        return again is not None and is_same(run, again)
