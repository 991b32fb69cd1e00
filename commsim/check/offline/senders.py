"""Who should have written a word that a core waits for. The log shows only who writes such words elsewhere.

The inference is commsim's own. It assumes that all ranks run one program, and so send by one pattern.
"""

from collections import Counter, defaultdict

import numpy as np

from ...log.records import RecordKind
from ...log.tables import Log
from . import spans
from .spans import Range


class Traffic:
    """The stores to all members' copies of one window buffer, with addresses relative to its start."""

    def __init__(self, log: Log, record: int) -> None:
        buffer, records = log.buffer(record), log.records
        place = (buffer.group, buffer.window, buffer.offset)
        copies = [number for number, each in enumerate(log.buffers) if (each.group, each.window, each.offset) == place]
        is_store = np.isin(records["op"], (RecordKind.STORE, RecordKind.ATOMIC))
        stores = spans.of_records(log, np.flatnonzero(is_store & np.isin(records["buffer"], copies)))
        base = records["start"][stores.record] - records["offset"][stores.record]
        self._members = log.groups[buffer.group].members if buffer.group in log.groups else tuple(range(log.ranks))
        self._low, self._high = stores.low - base, stores.high - base
        self._sender, self._owner = log.rank[stores.record], records["owner"][stores.record]
        self._counts_signals = bool((records["op"][stores.record] == RecordKind.ATOMIC).any())
        self._by_word: dict[Range, defaultdict[int, Counter[int]]] = {}

    def owed_by(self, owner: int, word: Range) -> set[int]:
        """Ranks that have written this word on other members more often than on `owner`, by the same pattern."""
        counts, members = self._counts(word), self._members
        others = {member: senders for member, senders in counts.items() if member != owner and senders}
        if not others or owner not in members:
            return set()

        def shifted(member: int, sender: int) -> int:
            return members[(members.index(sender) - members.index(member) + members.index(owner)) % len(members)]

        remote = {member: {s: n for s, n in senders.items() if s != member} for member, senders in others.items()}
        same = {sender for senders in remote.values() for sender in senders}
        moved = {shifted(member, sender) for member, senders in remote.items() for sender in senders}
        is_relative = len(moved) < len(same) or (len(moved) == len(same) and same <= {owner})
        expected: Counter[int] = Counter()
        for member, senders in remote.items():
            expected |= Counter({shifted(member, s) if is_relative else s: n for s, n in senders.items()})
        return set(expected - counts[owner]) - {owner}

    def behind(self, owner: int, word: Range) -> set[int]:
        """Of a counter that all add to: who has added less often than the others, or than `owner` has to theirs."""
        counts = self._counts(word)
        most = max(counts[owner].values(), default=0)
        return {s for s, n in counts[owner].items() if s != owner and n < max(most, counts[s][owner])}

    def likeliest(self, owner: int, word: Range) -> set[int]:
        """With no pattern to go by: those who wrote the word before, or else who have sent `owner` the least."""
        earlier = Counter({sender: n for sender, n in self._counts(word)[owner].items() if sender != owner})
        sent = Counter(self._sender[self._owner == owner].tolist())
        peers = [member for member in self._members if member != owner]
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
