"""A block's shape, and which of its threads are running."""

from collections.abc import Callable
from contextvars import ContextVar
from math import prod
from typing import NamedTuple

import numpy as np

from ..._engine import RunningLanes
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


class Context(RunningLanes):
    """Arrays have an entry for every lane of every warp, even if the last warp is partial."""

    def __init__(self, core: Core, shape: dim3, site: Callable[[], int]) -> None:
        self.core = core
        self.shape = shape
        self.site = site
        """Gives that of the running operation."""
        self.end_slice: Callable[[], None] = core.waits.end_slice
        linear = np.arange(align(prod(shape), WARP_SIZE), dtype=np.int32)
        self.index = (linear % shape.x, linear // shape.x % shape.y, linear // (shape.x * shape.y))
        self.exists: Array = linear < prod(shape)
        super().__init__(core, self.exists)

    def _slice_is_up(self, are_together: bool) -> None:
        """By preference, it ends between two iterations of a loop that all threads are in.

        A block that stopped halfway through a publication would make other blocks' warps wait, and so part.
        """
        core = self.core
        if are_together or core.device.arena.is_detached or core.instructions >= core.slice_ends + _GRACE:
            self.end_slice()


def whole_warps(mask: Array) -> Array:
    """All lanes of the warps that have a thread in `mask`."""
    return np.asarray(mask.reshape(-1, WARP_SIZE).any(axis=1)).repeat(WARP_SIZE)
