"""The settings that a core keeps from one launch to the next: the vector mask and the atomic mode."""

from enum import IntEnum
from typing import NamedTuple

from ..errors import Fault

FULL_MASK = (1 << 128) - 1
_MOST_ELEMENTS = 1 << 24


class Setting(IntEnum):
    MASK = 0
    MASK_MODE = 1
    ATOMIC_TYPE = 2
    ATOMIC_OP = 3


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
