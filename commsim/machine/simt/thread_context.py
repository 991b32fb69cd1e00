"""A block's shape, and which of its threads are running."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

from ..._engine import count_lanes
from ...log.thread_steps import WARP_SIZE
from ...memory.arena import align
from ...memory.pattern import Array
from ..core import Core

_GRACE = 1000  # instructions
RUNNING: ContextVar["Context"] = ContextVar("threads")
"""Set while a block runs on this core."""


class dim3(NamedTuple):
    """A block's size. Thread (x, y, z) has the linear index `x + X * (y + Y * z)`."""

    x: int = 1
    y: int = 1
    z: int = 1


class Context:
    """Arrays have an entry for every lane of every warp, even if the last warp is partial."""

    def __init__(self, core: Core, shape: dim3, site: Callable[[], int]) -> None:
        self.core = core
        self.shape = shape
        self.site = site
        """Gives that of the running operation."""
        self.active = shape.x * shape.y * shape.z
        self.size = align(self.active, WARP_SIZE)
        linear = np.arange(self.size, dtype=np.int32)
        self.index = (linear % shape.x, linear // shape.x % shape.y, linear // (shape.x * shape.y))
        self.exists: Array = linear < self.active
        self.mask = self.exists
        self._threads: Array | None = None

    def activate(self, mask: Array) -> None:
        if mask is not self.mask:
            self.mask, self.active, self._threads = mask, count_lanes(mask), None

    @property
    def threads(self) -> Array:
        """The running ones, in ascending order."""
        if self._threads is None:
            self._threads = self.mask.nonzero()[0]
        return self._threads

    def count(self, instructions: int, are_together: bool = False) -> None:
        """This may end the core's time slice, by preference between two iterations of a loop that all threads are in.

        A block that stopped halfway through a publication would make other blocks' warps wait, and so part.
        """
        core = self.core
        core.instructions += instructions
        if core.instructions >= core.slice_ends + (0 if are_together or core.device.arena.is_detached else _GRACE):
            core.waits.end_slice()


def whole_warps(mask: Array) -> Array:
    """All lanes of the warps that have a thread in `mask`."""
    return np.asarray(mask.reshape(-1, WARP_SIZE).any(axis=1)).repeat(WARP_SIZE)
