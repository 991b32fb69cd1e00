"""The hub's side of running the device's work again. Each rank plays its `Recording` in a new process."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from ..errors import InputError, InternalError
from ..log.records import Entry
from ..log.tables import Log
from ..memory.arena import Arena
from ..waits.changes import Change, Run
from ..waits.rule import Answer
from ..waits.stale_views import StalePass
from .helpers import Helpers
from .hub import Hub
from .rank_pool import RankPool
from .settings import Settings
from .standby import replace_file
from .wiping import Wiper


class _Played(NamedTuple):
    """A `Run` without its tables."""

    entries: list[Entry]
    facts: tuple[int, int, dict[int, Answer], bool, int, dict[int, bytes], dict[int, list[StalePass]]]

    @classmethod
    def of(cls, hub: Hub, entries: list[Entry]) -> "_Played":
        size = hub.round, sum(hub.instructions)
        return cls(
            entries, (*size, hub.answers, hub.pauses.has_timed_out, hub.other_data, hub.traces, hub.stale_passes)
        )

    def as_run(self, settings: Settings, order: str) -> Run:
        return Run(order, self.entries, Log(settings.ranks, settings.chip, self.entries), *self.facts)


class Replays:
    """A `waits.changes.Replay`, for as long as the first run's pool is open."""

    def __init__(
        self,
        settings: Settings,
        arena: Arena,
        wiper: Wiper,
        pool: RankPool,
        on_progress: Callable[[Hub], None],
        helpers: int,
    ) -> None:
        self._settings = settings
        self._arena = arena
        self._wiper = wiper
        self._pool = pool
        self._on_progress = on_progress
        self.room = helpers
        """For so many helpers."""
        self._helpers: list[Helpers[_Played]] = []  # for each block of `expecting`, the innermost first

    def __call__(self, change: Change) -> Run | None:
        if not (played := next(filter(None, (each.take(change) for each in self._helpers)), None)):
            self._wiper.finish()
            try:
                played = self._play(change)
            finally:
                self._wiper.start()
        return played and played.as_run(self._settings, change.order)

    @contextmanager
    def expecting(self, changes: Iterable[Change], at_once: bool = False) -> Iterator[None]:
        """Helpers start with the next replay, which may be the first of those."""
        self._helpers.insert(0, helpers := Helpers(changes, self.room, self._play_as_helper))
        try:
            if at_once:
                helpers.start()
            yield
        finally:
            self._helpers.remove(helpers)
            helpers.close()

    def _play(self, change: Change) -> _Played | None:
        settings, entries = replace(self._settings, schedule=change.order), list[Entry]()
        hub = Hub(settings, self._arena, entries.append, self._on_progress, change)
        try:
            with self._pool.replaying(change) as has_started:
                if not has_started:
                    return None
                hub.run(self._pool)
        except (InputError, InternalError):
            if change.has_made_up_bytes:
                return None
            raise
        return None if self._pool.exit_codes else _Played.of(hub, entries)

    def _play_as_helper(self, change: Change) -> _Played | None:
        """On a memory and a socket of its own, under the descriptors of the hub's. The ranks look for them there."""
        own = os.memfd_create("commsim")
        os.ftruncate(own, os.fstat(self._arena.descriptor).st_size)
        replace_file(self._arena.descriptor, own)
        self._pool.listen_anew()
        self._on_progress = lambda _: None
        return self._play(change)


def as_run(settings: Settings, hub: Hub, entries: list[Entry]) -> Run:
    return _Played.of(hub, entries).as_run(settings, settings.schedule)._replace(bytes_from_disk=hub.bytes_from_disk)
