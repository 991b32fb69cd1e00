"""The hub's side of running the device's work again. Each rank plays its `Recording` in a new process."""

from collections.abc import Callable

from msgspec.structs import replace

from ..errors import InputError, InternalError
from ..log.records import Entry
from ..log.tables import Log
from ..memory.arena import Arena
from ..waits.changes import Change, Run
from .hub import Hub
from .rank_pool import RankPool
from .settings import Settings


class Replays:
    """A `waits.changes.Replay`, for as long as the first run's pool is open."""

    def __init__(self, settings: Settings, arena: Arena, pool: RankPool, on_progress: Callable[[Hub], None]) -> None:
        self._settings = settings
        self._arena = arena
        self._pool = pool
        self._on_progress = on_progress

    def __call__(self, change: Change) -> Run | None:
        settings, entries = replace(self._settings, schedule=change.order), list[Entry]()
        self._arena.clear()
        hub = Hub(settings, self._arena, entries.append, self._on_progress, change)
        try:
            with self._pool.replaying(change) as has_started:
                if not has_started:
                    return None
                hub.run(self._pool)
        except (InputError, InternalError):
            if change.garbled or change.is_fed_in_place:  # the job was fed nonsense, and may do anything with it
                return None
            raise
        return None if self._pool.exit_codes else as_run(settings, hub, entries)


def as_run(settings: Settings, hub: Hub, entries: list[Entry]) -> Run:
    log, size = Log(settings.ranks, settings.chip, entries), (hub.round, sum(hub.instructions))
    return Run(
        settings.schedule, entries, log, *size, hub.answers, hub.pauses.has_timed_out, hub.other_data, hub.traces
    )
