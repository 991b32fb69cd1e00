"""A warp that an order names as slow, as in `early+pause:r0c1.WARP.3`, comes last to every counter.

It pauses before an atomic until nothing else can move. So a barrier lacks just its adds, in every turn.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...log.thread_steps import WARP_SIZE
from ...machine.simt.thread_context import Context
from ...memory.footprint import Bursts
from ...memory.scatter import Update
from ..pauses import SLOW_WARP
from ..spin import spin_of
from .warp_waits import Held, WarpWaits


def slow_warps(context: Context) -> dict[int, int]:
    """By their places in the order's name."""
    own = context.core.number, SLOW_WARP
    return {n: each.seq for n, each in spin_of(context.core).rank.pauses.items() if each[1:3] == own}


class SlowWarps:
    """Those of one block."""

    def __init__(self, context: Context, waits: WarpWaits) -> None:
        self._context, self._waits = context, waits
        self._paused_at: set[tuple[int, int]] = set()  # warps and sites, since the last fence

    def before_fence(self) -> None:
        """Only what follows a fence can be the next arrival. So a histogram's loop pauses once."""
        self._paused_at.clear()

    @contextmanager
    def atomic(self, update: str, value: Any) -> Iterator[None]:
        """Atomics that poll or take a lock go on."""
        if update not in (Update.CAS, Update.EXCH) and np.any(value):
            self._waits.before_write = self._pause
        try:
            yield
        finally:
            self._waits.before_write = None

    def _pause(self, stored: Bursts) -> None:
        for pause, warp in slow_warps(self._context).items():
            is_running = self._context.mask[warp * WARP_SIZE :][:WARP_SIZE].any()
            if is_running and (place := (warp, self._context.site())) not in self._paused_at:
                self._paused_at.add(place)
                self._waits.pause_warp(pause, warp, stored)
                raise Held
