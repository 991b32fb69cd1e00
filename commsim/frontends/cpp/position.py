"""Where a core is in its C++ kernel."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(slots=True)
class Position:
    sites: Mapping[int, int]
    frame: int = 0
    """The runtime's number for the call stack. It becomes a site only when one is needed."""

    def locate(self) -> int:
        return self.sites[self.frame]
