"""The machine's side of the rule that decides which loads are waits. Only that rule may change how a run goes."""

from typing import Any, Protocol

from ..memory.footprint import Bursts
from ..memory.pattern import Array
from .taint import Loaded


class WaitPolicy(Protocol):
    """One core's."""

    is_probing: bool
    """Whether the two `fed_` methods are to be called."""
    is_polling: bool
    """Whether the kernel has declared its loads to be polls."""

    def fed_bytes(self, site: int, footprint: Bursts, data: Array) -> Array:
        """What a load from GM returns in place of `data`."""

    def fed_number(self, value: Any) -> Any:
        """What a scalar load returns in place of `value`."""

    def before_load(self, site: int, footprint: Bursts, data: Array) -> bool:
        """A load would return `data`. The policy may block the core, and then returns True to have it load again."""

    def loaded(self, data: Array, is_cached: bool) -> Loaded | None:
        """That load has been made. Returns the earlier one, if it only repeats that."""

    def logged(self, load: Loaded) -> None:
        """That load has got a record of its own."""

    def stored(self, site: int, footprint: Bursts) -> None: ...

    def signalled(self) -> None: ...

    def passed_barrier(self) -> None: ...

    def progressed(self) -> None:
        """The core has done some other work that no waiting loop does."""

    def end_slice(self) -> None:
        """The core has issued all that it may in this round. Blocks it until the next, or for ever."""

    def finished(self) -> None: ...
