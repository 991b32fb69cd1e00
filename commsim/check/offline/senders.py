"""Who should have written a word that a core waits for. The log shows only what was sent.

The rules are commsim's own, and the first that fits decides: the one rank whose plain stores the word holds; the one
rank that has not come as far as the waiter; a pattern on which all other ranks agree. All else is marked as a guess.
"""

from collections import Counter, defaultdict
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from ...diagnostics.poll_text import Clue
from ...log.records import RecordKind, Stall, Wait
from ...log.tables import Log
from . import spans
from .spans import Range


class Debt(NamedTuple):
    ranks: set[int]
    clue: Clue


class Debtors:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._traffic: dict[int, Traffic] = {}
        self._lagging: dict[tuple[int, int], set[int]] = {}

    def of(self, stall: Stall, poll: int, word: Range, signals: list[int]) -> Debt:
        """`signals` are the stores that the word holds."""
        log, row = self._log, self._log.records[poll]
        owner, number, rank = int(row["owner"]), int(row["buffer"]), int(log.rank[poll])
        if not log.buffer(poll).window:
            return Debt({owner}, Clue.ONLY_SENDER)
        senders = set(log.rank[signals].tolist())
        if len(senders) == 1 and senders != {rank} and RecordKind.ATOMIC not in log.records["op"][signals]:
            return Debt(senders, Clue.ONLY_SENDER)
        if number not in self._traffic:
            self._traffic[number] = Traffic(log, poll)
        traffic, base = self._traffic[number], int(row["start"] - row["offset"])
        word, peers = (word[0] - base, word[1] - base), set(traffic.members) - {rank}
        behind = self._behind(rank, stall) & peers
        if len(peers) <= 1:
            launch = log.begun_launches(rank)[-1:]
            may_be_own = peers and not traffic.crosses_ranks and any(e.blocks > 1 or "mix" in e.kind for e in launch)
            return Debt(peers or {rank}, Clue.GUESS if may_be_own else Clue.ONLY_SENDER)
        pattern = traffic.owed_by(owner, word) if owner == rank else set()
        if len(behind) == 1 and all(self._has_same_launches(peer, rank) for peer in peers - behind):
            return Debt(behind, Clue.BEHIND)
        if pattern and (not behind or pattern <= behind):
            return Debt(pattern, Clue.PATTERN)
        if behind:
            return Debt(behind | (senders - {rank} if len(behind) == 1 else set()), Clue.GUESS)
        if owner != rank:
            is_only_one = all(self._waits_at(peer, stall.site) for peer in peers - {owner})
            return Debt({owner}, Clue.ONLY_SENDER if is_only_one else Clue.GUESS)
        return Debt(traffic.slower(owner, word) or traffic.likeliest(owner, word), Clue.GUESS)

    def _has_same_launches(self, peer: int, rank: int) -> bool:
        """So far. Where ranks have different parts, one that launches less may simply have no part in this wait."""
        own, theirs = ([launch.kernel for launch in self._log.begun_launches(each)] for each in (rank, peer))
        return theirs[: len(own)] == own

    def _waits_at(self, rank: int, site: int) -> bool:
        return any(stall.site == site for stall in self._log.endings[rank].stalls)

    def _behind(self, rank: int, stall: Stall) -> set[int]:
        """The ranks that have made only some of this rank's launches, or that poll at a line which it has passed."""
        log, key = self._log, (rank, stall.site)
        if key not in self._lagging:
            kernels = [[launch.kernel for launch in log.begun_launches(each)] for each in range(log.ranks)]
            own, rows = kernels[rank], log.records[log.of_rank[rank]]
            passed = set(rows["site"][rows["launch"] == len(own)].tolist())
            passed -= {each.site for each in log.endings[rank].stalls}
            self._lagging[key] = {
                peer
                for peer, ending in log.endings.items()
                if kernels[peer] == own[: len(kernels[peer])]
                if kernels[peer] != own or any(each.wait is Wait.POLL and each.site in passed for each in ending.stalls)
            }
        return self._lagging[key]


class Traffic:
    """The stores to all members' copies of one window buffer, with addresses relative to its start."""

    def __init__(self, log: Log, record: int) -> None:
        buffer, records = log.buffer(record), log.records
        place = (buffer.group, buffer.window, buffer.offset)
        copies = [number for number, each in enumerate(log.buffers) if (each.group, each.window, each.offset) == place]
        is_store = np.isin(records["op"], (RecordKind.STORE, RecordKind.ATOMIC))
        stores = spans.of_records(log, np.flatnonzero(is_store & np.isin(records["buffer"], copies)))
        base = records["start"][stores.record] - records["offset"][stores.record]
        self.members = log.groups[buffer.group].members if buffer.group in log.groups else tuple(range(log.ranks))
        self._low, self._high = stores.low - base, stores.high - base
        self._sender, self._owner = log.rank[stores.record], records["owner"][stores.record]
        self._counts_signals = bool((records["op"][stores.record] == RecordKind.ATOMIC).any())
        self.crosses_ranks = bool((self._sender != self._owner).any())
        self._by_word: dict[Range, defaultdict[int, Counter[int]]] = {}

    def owed_by(self, owner: int, word: Range) -> set[int]:
        """Ranks whose signals are missing, if the other members have all had theirs from the same ranks.

        The same means by number or by distance. Routed signals have no such pattern, and give nothing.
        """
        counts, members = self._counts(word), self.members
        others = {m: senders for m, senders in counts.items() if m != owner and set(senders) - {m}}
        if owner not in members or len(others) < min(len(members) - 1, 2 + self._counts_signals):
            return set()

        def shifted(member: int, sender: int) -> int:
            return members[(members.index(sender) - members.index(member) + members.index(owner)) % len(members)]

        by_distance = [Counter({shifted(m, s): n for s, n in each.items() if s != m}) for m, each in others.items()]
        by_number = [each if self._counts_signals else each - Counter({m: each[m]}) for m, each in others.items()]
        for views in (by_number, by_distance):
            expected = reduce(or_, views, Counter[int]())
            is_regular = all(set(view) == set(expected) for view in views) and set(counts[owner]) <= {owner, *expected}
            if is_regular and (missing := set(expected - counts[owner]) - {owner}):
                return missing
        return set()

    def slower(self, owner: int, word: Range) -> set[int]:
        """Of a counter that all add to: who has added less often than the others, or than `owner` has to theirs."""
        counts = self._counts(word)
        most = max(counts[owner].values(), default=0)
        return {s for s, n in counts[owner].items() if s != owner and n < max(most, counts[s][owner])}

    def likeliest(self, owner: int, word: Range) -> set[int]:
        """With no pattern to go by: those who wrote the word before, or else who have sent `owner` the least."""
        earlier = Counter({sender: n for sender, n in self._counts(word)[owner].items() if sender != owner})
        sent = Counter(self._sender[self._owner == owner].tolist())
        peers = [member for member in self.members if member != owner]
        if len(earlier) == 1 and (not self._counts_signals or len(set(sent) - {owner}) > 1 or earlier.total() > 1):
            return set(earlier)
        least = min((sent[peer] for peer in peers), default=0)
        return {peer for peer in peers if sent[peer] == least}

    def _counts(self, word: Range) -> defaultdict[int, Counter[int]]:
        if word not in self._by_word:
            keep = (self._low < word[1]) & (word[0] < self._high)
            counts = self._by_word[word] = defaultdict(Counter)
            for owner, sender in zip(self._owner[keep].tolist(), self._sender[keep].tolist(), strict=True):
                counts[owner][sender] += 1
        return self._by_word[word]
