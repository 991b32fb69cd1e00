"""A core's cycle counter. commsim models no time, so it only has to grow, and to let a timed wait end."""

from ..machine.core import Core

MOST_CYCLES = 1 << 50
_IDLE_READS = 64


class CycleCounter:
    """It counts the core's instructions, and the time that is skipped."""

    def __init__(self, core: Core) -> None:
        self.offset = 0
        self.reads = 0
        self.stands_at: int | None = None
        """While a loop that does not end with time is moved on by its count.

        A delay within the loop must still end. So idle time passes, and is taken back at the next access.
        """
        self._core = core
        self._idle_reads = self._jump = 0
        self._accesses = -1

    @property
    def now(self) -> int:
        return self._core.instructions + self.offset if self.stands_at is None else self.stands_at

    def read(self, accesses: int) -> int:
        """A loop that reads it again and again, with no access to GM, only lets time pass."""
        self.reads += 1
        if accesses != self._accesses:
            self._accesses, self._idle_reads, self._jump = accesses, 0, 0
        self._idle_reads += 1
        if self.stands_at is not None:
            return self.stands_at + min(1 << 4 * min(self._idle_reads - 1, 16), MOST_CYCLES) - 1
        if self._idle_reads > _IDLE_READS and self.now < MOST_CYCLES:
            self._jump += self._jump // 8 + 1
            self.offset += self._jump
        return self.now
