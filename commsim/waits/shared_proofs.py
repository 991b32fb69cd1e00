"""The proofs of endless loops that some ranks of a large job lend to the others, which then need no copy of their own.

The same lines may have a time-out on one rank alone. So a proof holds only for a rank whose variables are those of the
ranks that gave it, apart from the ones in which these differ among themselves, such as a rank's number.
"""

from collections import Counter
from collections.abc import Collection

Fingerprints = dict[int, int]
"""Hashes of a core's numbers, by hashes of their places."""
Proof = tuple[Collection[int], int]
"""The places that vary, and a checksum of the rest."""

_FIRST_RANKS = 8


def gives_proofs(rank: int) -> bool:
    """With the powers of two, a node's number varies among these ranks too."""
    return rank < _FIRST_RANKS or rank.bit_count() == 1


def holds_for(proof: Proof, numbers: Fingerprints) -> bool:
    varying, checksum = proof
    return _checksum(numbers, {*varying}) == checksum


def _checksum(numbers: Fingerprints, varying: set[int]) -> int:
    return hash(frozenset(each for each in numbers.items() if each[0] not in varying))


class SharedProofs:
    """The hub's. A loop has a proof for as long as every rank that has looked into it has found it endless."""

    def __init__(self) -> None:
        self._loops: dict[int, tuple[Fingerprints, set[int]] | None] = {}
        self._news: list[tuple[int, Proof | None]] = []
        self._told = Counter[int]()

    def add(self, loop: int, numbers: Fingerprints | None) -> None:
        """None says that the loop has not been proven endless."""
        is_new = loop not in self._loops
        if (known := self._loops.setdefault(loop, (numbers or {}, set()))) is None:
            return
        if numbers is None:
            self._loops[loop] = None
            self._news.append((loop, None))
            return
        first, varying = known
        if (more := {place for place, _ in first.items() ^ numbers.items()} - varying) or is_new:
            varying |= more
            self._news.append((loop, (tuple(varying), _checksum(first, varying))))

    def news_for(self, rank: int) -> dict[int, Proof | None]:
        told, self._told[rank] = self._told[rank], len(self._news)
        return {} if gives_proofs(rank) else dict(self._news[told:])
