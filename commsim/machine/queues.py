"""Pipes that are stalled on a wait, and the instructions that queue behind it."""

from collections import deque
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from ..log.records import Stall


class WaitCondition(Struct):
    """What a wait is waiting for."""

    is_met: Callable[[], object]
    describe: Callable[[], Stall]


class Queues:
    def __init__(self) -> None:
        self.stalled: dict[int, deque[tuple[WaitCondition | None, Callable[..., None], tuple[Any, ...]]]] = {}
        """By pipe. Nearly always empty, since a set usually precedes its wait."""
        self._resuming = False

    def submit(
        self, pipe: int, action: Callable[..., None], *args: Any, condition: WaitCondition | None = None
    ) -> None:
        """Call `action(*args)` now if the pipe is free and the condition is met, or else when they are."""
        if pipe in self.stalled or (condition is not None and not condition.is_met()):
            self.stalled.setdefault(pipe, deque()).append((condition, action, args))
        else:
            action(*args)

    def hold(self, pipe: int, condition: WaitCondition) -> None:
        """The pipe's running action is complete only once the condition is met."""
        self.stalled.setdefault(pipe, deque()).appendleft((condition, lambda: None, ()))

    def can_resume(self) -> bool:
        return bool(self.stalled) and not self._resuming and self._free_pipe() is not None

    def resume(self) -> None:
        """Run all that can run. An action may block the core, or meet another pipe's condition."""
        if self._resuming:
            return
        self._resuming = True
        while (pipe := self._free_pipe()) is not None:
            queue = self.stalled[pipe]
            _, action, args = queue.popleft()
            if not queue:
                del self.stalled[pipe]
            action(*args)
        self._resuming = False

    def stalls(self) -> list[Stall]:
        return [queue[0][0].describe() for queue in self.stalled.values() if queue[0][0] is not None]

    def _free_pipe(self) -> int | None:
        for pipe, queue in self.stalled.items():
            condition = queue[0][0]
            if condition is None or condition.is_met():
                return pipe
        return None
