"""Running the device's work again, with a change. `runtime.replays` does it; this is what its users see."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from msgspec import Struct
from msgspec.structs import replace

from ..log.records import Entry
from ..log.tables import Log
from .pauses import Point
from .rule import Answer, Feed, Question
from .stale_views import StalePass, StaleWords
from .waiter_paths import Sweep


class EditedFile(NamedTuple):
    file: str
    lines: tuple[bytes, ...]
    numbers: tuple[int, ...]
    """For each line, its number before the edits. A new line has that of its neighbour."""


class Garbled(NamedTuple):
    """The loads at one site, from a point to a later number in its timeline."""

    first: Point
    last: int
    site: int
    threads: tuple[int, ...] = ()
    """Which of a SIMT instruction's."""
    fed: Feed | None = None
    """If there is one, they return it in place of garbage."""


class Change(Struct, frozen=True):
    """With the first run's order and nothing else, a replay has the first run's log."""

    order: str
    questions: tuple[Question, ...] = ()
    """Trials change nothing, since they are made in copies of the rank. The replay ends with the last answer."""
    is_fed_in_place: bool = False
    """The one question's core is fed the old bytes in the replay itself, so that other cores take part."""
    garbled: tuple[Garbled, ...] = ()
    """Loads that return `garbage` in every byte."""
    garbage: int = 0
    sums_variables: bool = False
    """What kernels leave in Python variables that their host can reach counts as `other_data`."""
    inverted_tails: frozenset[tuple[int, int]] = frozenset()
    """Ranks, with their sites at which the spare bits of a comparison are loaded the other way round."""
    edited: tuple[EditedFile, ...] = ()
    """The kernels run from these texts."""
    traces_syncs: bool = False
    wait_sites: tuple[tuple[int, int], ...] = ()
    """Ranks, with their sites whose loops are known to be waits. A pause does not last until those end."""
    stale: tuple[StaleWords, ...] = ()
    """For each rank, or for none. Polls are shown the earlier values of these words first."""
    sweeps: tuple[Sweep, ...] = ()
    """The same for waits in which SIMT threads take part. Each has an answer, as if it were a question."""

    @property
    def has_made_up_bytes(self) -> bool:
        """Then the job may do anything."""
        return bool(self.garbled or self.is_fed_in_place or self.stale or self.sweeps or self.inverted_tails)

    def for_rank(self, rank: int) -> "Change":
        """With only its own `wait_sites`, `stale` and `sweeps`, as those of all ranks can be many."""
        sweeps = tuple(each for each in self.sweeps if each.rank == rank)
        sites = tuple(each for each in self.wait_sites if each[0] == rank)
        return replace(self, wait_sites=sites, stale=self.stale[rank : rank + 1], sweeps=sweeps)


class Run(NamedTuple):
    order: str
    entries: list[Entry]
    log: Log
    rounds: int
    instructions: int
    answers: dict[int, Answer]
    """By the question's place in the change."""
    has_timed_out: bool
    """A loop gave up on a store that a pause held back."""
    other_data: int
    """A checksum of what hosts would have been handed that they were not in the first run, or 0. Their ranks
    went no further."""
    traces: dict[int, bytes]
    """If they were asked for, each rank's pickled `Traces`."""
    stale_passes: dict[int, list[StalePass]]
    """By rank."""
    bytes_from_disk: int = 0
    """Of the first run: the uploads that each replay reads from there."""


class Replay(Protocol):
    def __call__(self, change: Change) -> Run | None:
        """None if the replay could not be made."""

    def expecting(self, changes: Iterable[Change]) -> AbstractContextManager[object]:
        """Within its block, those will probably be replayed, in that order. So they can be made side by side."""
