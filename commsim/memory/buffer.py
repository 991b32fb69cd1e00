"""An allocation: what gives an address its bounds and its name."""

from dataclasses import dataclass, field

import numpy as np

GM = "gm"
VIRTUAL = "virtual"


@dataclass(slots=True, eq=False)
class Buffer:
    """The bytes [start, end) of one space. An address outside every allocation gets an empty buffer."""

    name: str
    space: str
    """`gm`, `virtual` (a window address that has not been mapped to a rank) or a core-local space."""
    start: int
    end: int
    dtype: np.dtype
    shape: tuple[int, ...]
    site: int
    owner: int = -1
    """Whose memory it is: a rank for global memory, a core's serial number for local memory."""
    id: int = -1
    """Its number in the window log; global memory only."""
    in_window: bool = False
    is_named: bool = False
    starts_as_zeros: bool = False
    """Whether its unwritten bytes, which are uninitialised all the same, read as 0 and not as poison."""
    freed_at: int | None = None
    """The site of the `rank.free` that ended it."""
    padding: int = 0
    """In a symmetric heap, the bytes of the heap after it. An overrun that stays in them runs on, as on an NPU."""
    on_member: dict[int, "Buffer"] = field(default_factory=dict)
    """For a virtual buffer, its copies in the members' windows, as far as they have been asked for."""

    def placed(self, start: int, owner: int) -> "Buffer":
        """The copy of a virtual buffer at a physical address. A large job makes one for each pair of ranks."""
        place = GM, start, start + self.end - self.start, self.dtype, self.shape, self.site, owner, self.id
        state = self.in_window, self.is_named, self.starts_as_zeros, self.freed_at, self.padding
        return Buffer(self.name, *place, *state)

    def label(self, low: int, high: int) -> str:
        """How findings name the addresses [low, high)."""
        return label(self.name, self.dtype.itemsize, low - self.start, high - self.start)


def label(name: str, itemsize: int, low: int, high: int) -> str:
    """The elements that hold bytes [low, high) of a buffer, as an index or a slice."""
    first, last = low // itemsize, -(-high // itemsize)
    return f"{name}[{first}]" if last == first + 1 else f"{name}[{first}:{last}]"
