"""Loads that unoptimised C++ repeats without waiting for anything.

It reads `tiling->count` anew in every turn of a loop. From an unchanged cache line that tells nothing new, so it is
taken for a wait only once the loop stands still, or after very long.
"""

from dataclasses import dataclass

from ..machine.core import Core
from .spin import spin_of

_QUIET_REREADS = 200_000
_FED_REREAD_COST = 10  # in instructions, so that a trial soon gives up on a loop whose bound it has made huge


@dataclass(slots=True)
class _Seen:
    """What one line of source loads from one address in the data cache."""

    held: tuple[int, bytes]
    """The cache line's number, and its bytes there."""
    returned: bytes
    states: dict[int, object]
    """The kernel's at the last repeat, for each of the source line's loads, by frame."""
    quiet_repeats: int = _QUIET_REREADS


class Rereads:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._seen: dict[tuple[int, int, int], _Seen] = {}
        self._first: tuple[tuple[int, int, int], int] | None = None

    def quiet(self, site: int, frame: int, address: int, size: int, is_volatile: bool, stores: int) -> bytes | None:
        """What a load returns, if the machine need not make it. Otherwise `loaded` must follow.

        `stores` is how many the kernel has made through pointers.
        """
        key = (site, address, size)
        seen = self._seen.get(key)
        if seen and seen.held == self._core.cache.held(address, size):
            self._first = None
            return seen.returned if self._is_quiet(seen, frame, is_volatile, stores) else None
        self._first = key, frame
        return None

    def loaded(self, data: bytes) -> None:
        if self._first is not None:
            key, frame = self._first
            if held := self._core.cache.held(*key[1:]):
                self._seen[key] = _Seen(held, data, {frame: None})

    def _is_quiet(self, seen: _Seen, frame: int, is_volatile: bool, stores: int) -> bool:
        """A trial's bytes can make a loop's bound huge, so there no number of repeats shows a wait."""
        if frame not in seen.states:  # as in `*p * *p`, which would otherwise pass for two turns of a loop
            seen.states[frame] = None
            return True
        spin = spin_of(self._core)
        is_fed = spin.observer is not None
        if not seen.quiet_repeats or (is_volatile and not is_fed):
            return False
        if is_fed and seen.returned != seen.held[1]:
            self._core.instructions += _FED_REREAD_COST
        state = (spin.variables.compiled_state(), stores) if spin.variables.is_visible else None
        seen.quiet_repeats = 0 if state and state == seen.states[frame] else seen.quiet_repeats - (not is_fed)
        seen.states[frame] = state
        return True
