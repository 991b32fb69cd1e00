"""The machine's side of the rule that decides which loads are waits. Only that rule may change how a run goes."""

from typing import Protocol

from ..log.recorder import Step
from ..memory.footprint import Bursts
from ..memory.pattern import Array


class WaitPolicy(Protocol):
    """One core's. The hooks that run for every access are in engine/machine/wait_policy.h."""

    may_pause: bool
    """Whether the run has pauses for this core, so that `before_access` is to be called."""
    is_changed: bool
    """Whether it has pauses or trials, so that `shown` is to be called."""
    changed_sites: set[int] | None
    """If that is only for the loads at some."""
    is_polling: bool
    """Whether the kernel has declared its loads to be polls."""

    def before_access(self, step: Step, footprint: Bursts) -> None:
        """The policy may block the core."""

    def shown(self, step: Step, footprint: Bursts, data: Array) -> Array:
        """What a load from GM returns in place of `data`."""

    def inverts_tail(self, site: int) -> bool:
        """Whether the scalar unit is to find the spare bits of a comparison inverted."""

    def signalled(self) -> None: ...

    def passed_barrier(self) -> None: ...

    def progressed(self) -> None:
        """The core has done some other work that no waiting loop does."""

    def end_slice(self) -> None:
        """The core has issued all that it may in this round. Blocks it until the next, or for ever."""

    def finished(self) -> None: ...
