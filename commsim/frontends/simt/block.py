"""One block of threads, running one vector function, in either language.

Every thread has its own place in the code. The threads at the earliest place run together, so the sides of a branch run
one after the other and rejoin behind it. A warp that waits is held, and the others go on.
"""

from abc import ABC, abstractmethod

import numpy as np

from ..._engine import count_lanes
from ...diagnostics.text import ranges
from ...errors import Fault
from ...log.thread_steps import WARP_SIZE
from ...machine.core import Core
from ...machine.simt.thread_context import RUNNING, Context, dim3, whole_warps
from ...memory.pattern import Array
from ...waits.simt.slow_warps import slow_warps
from ...waits.simt.warp_waits import WarpWaits
from ...waits.variables import Threads
from .thread_memory import MemoryWithSlowWarps, ThreadMemory

_ITERATION_COST = 10  # in instructions, so that a loop with no access to memory reaches the limit soon


def running_block(instruction: str) -> "Block":
    context = RUNNING.get(None)
    if context is None:
        raise Fault("outside-simt-function", instruction=instruction)
    block: Block = context.core.units[Block]
    return block


def asc_syncthreads() -> None:
    """Wait for all threads of the block, and make their earlier accesses visible to it. All must get here."""
    running_block("asc_syncthreads")
    raise Fault("syncthreads-out-of-reach")


class Block(ABC):
    variables: Threads

    def __init__(self, core: Core, shape: dim3, site: int) -> None:
        self.context = context = Context(core, shape, self._site)
        self._waits = WarpWaits(context)
        self.memory = (MemoryWithSlowWarps if slow_warps(context) else ThreadMemory)(context, self._waits)
        self._at_barrier = np.zeros_like(context.mask)
        self._barrier_site = site

    def run(self) -> None:
        token = RUNNING.set(self.context)
        try:
            while self._has_threads():
                if not self._run_earliest(self._held()) and not self._waits.resolve():
                    self._pass_barrier()
        finally:
            RUNNING.reset(token)

    def close(self) -> None:
        """It has ended. Its parts lead back to it, and the collector would free their arrays only much later."""
        vars(self.context).clear()
        vars(self).clear()

    def _held(self) -> Array:
        return self._at_barrier | self._waits.held if count_lanes(self._at_barrier) else self._waits.held

    @abstractmethod
    def _has_threads(self) -> bool:
        """Whether any has not ended."""

    @abstractmethod
    def _run_earliest(self, held: Array) -> bool:
        """Returns whether any thread could run."""

    @abstractmethod
    def _site(self) -> int:
        """That of the running threads."""

    def _turn(self, are_together: bool) -> None:
        """The running threads go round a loop once more."""
        self.context.count(_ITERATION_COST, are_together)
        self._waits.turned()

    def _stop_at_barrier(self) -> None:
        """A warp stops as a whole, so its masked threads can never follow."""
        context = self.context
        self._barrier_site = self._site()
        self._require_all(whole_warps(context.mask) & context.exists & ~context.mask)
        self._at_barrier = self._at_barrier | context.mask

    def _pass_barrier(self) -> None:
        self._require_all(self.context.exists & ~self._at_barrier)
        self._at_barrier = np.zeros_like(self._at_barrier)
        self.memory.masked_lanes.rejoined(self.context.exists)
        self.memory.passed_barrier()

    def _require_all(self, missing: Array) -> None:
        if count_lanes(missing):
            threads = np.flatnonzero(missing).tolist()
            more = f" and {len(threads) - WARP_SIZE} more" if len(ranges(threads)) > 100 else ""
            listed = ranges(threads[:WARP_SIZE] if more else threads, "thread")
            fault = Fault("syncthreads-skipped", threads=listed, more=more)
            fault.site = self._barrier_site
            raise fault
