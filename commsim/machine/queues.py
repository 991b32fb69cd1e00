"""Pipes that are stalled on a wait, and the instructions that queue behind it."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from ..log.records import Stall


class WaitCondition(NamedTuple):
    """What a wait is waiting for."""

    is_open: Callable[[], object]
    describe: Callable[[], Stall]


class Queues:
    def __init__(self) -> None:
        self.stalled: dict[int, deque[tuple[Callable[[], None], WaitCondition | None]]] = {}
        """By lane. Nearly always empty, since a set usually precedes its wait."""
        self._resuming = False

    def defer(self, lane: int, action: Callable[[], None], condition: WaitCondition | None = None) -> None:
        self.stalled.setdefault(lane, deque()).append((action, condition))

    def submit(self, lane: int, action: Callable[[], None], condition: WaitCondition | None = None) -> None:
        """Do it now if the pipe is free and the condition is open, or else when they are."""
        if lane in self.stalled or (condition is not None and not condition.is_open()):
            self.defer(lane, action, condition)
        else:
            action()

    def can_resume(self) -> bool:
        return bool(self.stalled) and not self._resuming and self._free_lane() is not None

    def resume(self) -> None:
        """Run all that can run. An action may block the core, or open another pipe's condition."""
        if self._resuming:
            return
        self._resuming = True
        while (lane := self._free_lane()) is not None:
            queue = self.stalled[lane]
            action, _ = queue.popleft()
            if not queue:
                del self.stalled[lane]
            action()
        self._resuming = False

    def stalls(self) -> list[Stall]:
        return [queue[0][1].describe() for queue in self.stalled.values() if queue[0][1] is not None]

    def _free_lane(self) -> int | None:
        for lane, queue in self.stalled.items():
            condition = queue[0][1]
            if condition is None or condition.is_open():
                return lane
        return None
