"""Choosing flags and barriers that can go together, the dearest first.

Each choice is made with the earlier ones in effect, so of two that make each other needless only one goes. The model
rules most out, and those that change no order in GM either are tried all at once. Each of the rest takes a replay.
"""

from collections.abc import Callable, Collection, Sequence

from ...diagnostics.findings import Finding
from ...diagnostics.needless import Call, Option, Savings
from ...diagnostics.search_text import Shortfall
from ...waits.changes import Change, Replay
from ...waits.replaying import is_same
from ...waits.search import Checked
from ..experiment import NoReplay, with_edits
from .candidates import Candidate, Candidates, edits
from .census import Census
from .model import all_hold

_BETWEEN_CORES = (Call.SYNC_ALL, Call.CROSS_CORE_FLAG)
HasError = Callable[[list[Finding]], bool]


def find_needless(
    replay: Replay, first: Checked, orders: int, has_error: HasError, ruled_out: Collection[Option]
) -> Savings:
    """For a run that has no error. `orders` is how many others a trial may try."""
    traced = replay(Change(first.run.order, traces_syncs=True))
    if traced is None or not is_same(first.run, traced):
        return Savings(shortfall=Shortfall.NO_REPLAY)
    known = {each.identity: each.count for each in first.findings}

    def is_right(chosen: Sequence[Candidate]) -> bool:
        search = with_edits(replay, first.run.order, (edit for each in chosen for edit in edits(each)))
        if search is None or search.first.run.other_data:
            return False
        is_as_before = all(each.count <= known.get(each.identity, 0) for each in search.first.findings)
        return (
            is_as_before
            and search.try_orders(orders, has_error) is None
            and search.shortfall is not Shortfall.NO_REPLAY
        )

    census = Census(traced)
    candidates, choice = Candidates(census), _Choice(census, is_right)
    removals = [each for each in candidates.removals() if each.options.isdisjoint(ruled_out)]
    narrowings = [one for each in candidates.removals() for one in candidates.narrowings(each)]
    try:
        choice.one_by_one([each for each in removals if each.call in _BETWEEN_CORES])
        choice.add([each for each in removals if each.call is Call.FULL_BARRIER])
        choice.add([each for each in narrowings if each.options.isdisjoint(ruled_out)])
        choice.add([each for each in removals if each.call in (Call.FLAG, Call.BARRIER)])
    except NoReplay:
        return Savings(shortfall=Shortfall.NO_REPLAY)
    advice = tuple(map(candidates.advice, choice.chosen))
    return Savings(advice, frozenset(candidates.examined()), frozenset(candidates.ruled_out(choice.chosen)))


class _Choice:
    def __init__(self, census: Census, is_right: Callable[[Sequence[Candidate]], bool]) -> None:
        self.chosen: list[Candidate] = []
        """They have been tried together."""
        self._traces, self._is_right = census.traces, is_right
        self._failed: set[Candidate] = set()

    def add(self, candidates: Sequence[Candidate]) -> None:
        self._together(candidates)
        self.one_by_one(candidates)

    def one_by_one(self, candidates: Sequence[Candidate]) -> None:
        for each in candidates:
            if each not in self._failed and self._fits(self.chosen, each, in_gm_too=False):
                self._try([each])

    def _together(self, candidates: Sequence[Candidate]) -> None:
        new: list[Candidate] = []
        for each in candidates:
            if self._fits([*self.chosen, *new], each, in_gm_too=True):
                new.append(each)
        if new and not self._try(new) and len(new) > 1:
            self._together(new[: len(new) // 2])
            self._together(new[len(new) // 2 :])

    def _try(self, new: list[Candidate]) -> bool:
        if is_right := self._is_right([*self.chosen, *new]):
            self.chosen += new
        elif len(new) == 1:
            self._failed.update(new)
        return is_right

    def _fits(self, before: Sequence[Candidate], new: Candidate, in_gm_too: bool) -> bool:
        changes = {site: each.narrowed_to for each in before for site in each.sites}
        is_apart = all({*each.lines}.isdisjoint(new.lines) for each in before)
        if not is_apart or not (sites := new.sites - changes.keys()):
            return False
        return all_hold(self._traces, changes, dict.fromkeys(sites, new.narrowed_to), in_gm_too)
