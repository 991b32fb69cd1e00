"""The settings that a core keeps from one launch to the next: the vector mask and the atomic mode."""

from collections.abc import Callable
from typing import NamedTuple

from ..errors import Fault
from ..memory.stores import AtomicOp

MASK, MASK_MODE, ATOMIC_TYPE, ATOMIC_OP = "mask", "mask-mode", "atomic-type", "atomic-op"
FULL_MASK = (1 << 128) - 1
_MOST_ELEMENTS = 1 << 24


class Mask(NamedTuple):
    """The 128-bit mask register, and how it is read."""

    bits: int = FULL_MASK
    counts: bool = False

    def elements(self, times: int = 1) -> int:
        """In count mode, for an instruction that runs over them so many `times`."""
        count = self.bits & 0xFFFFFFFF
        if count * times > _MOST_ELEMENTS:
            raise Fault("count-too-large", count=count * times)
        return count


class Modes:
    def __init__(self) -> None:
        self.mask = Mask()
        self.atomic_type = 0
        """Unless it is 0, the writes of the core's pipes are `GM = op(GM, data)`."""
        self.atomic_op = int(AtomicOp.ADD)
        self.set_at: dict[str, int] = {}
        """For each setting that is not at its default, the site that set it."""
        self.inherited: set[str] = set()
        """Those of them that an earlier launch left, and that this one has not set."""

    def start_launch(self) -> "Modes":
        self.inherited = set(self.set_at)
        return self

    def note(self, setting: str, is_default: bool, locate: Callable[[], int]) -> None:
        """The kernel sets a setting."""
        self.inherited.discard(setting)
        if is_default:
            self.set_at.pop(setting, None)
        else:
            self.set_at[setting] = locate()
