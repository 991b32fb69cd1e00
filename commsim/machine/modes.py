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


class LeftModes:
    """The settings that a rank's finished launches have left on some core. Nothing says which block will get it."""

    def __init__(self) -> None:
        self._left: dict[str, list[dict[int, int]]] = {}  # by the kind of core, and for each setting: sites by core
        self._sites: dict[str, list[int | None]] = {}

    def note(self, kind: str, core: int, set_at: list[int | None]) -> None:
        self._sites.pop(kind, None)
        for left, site in zip(self._of(kind), set_at, strict=True):
            if site is None:
                left.pop(core, None)
            else:
                left[core] = site

    def sites(self, kind: str) -> list[int | None]:
        """For each setting, a line that has left it, or None."""
        if kind not in self._sites:
            self._sites[kind] = [next(iter(left.values()), None) for left in self._of(kind)]
        return self._sites[kind]

    def _of(self, kind: str) -> list[dict[int, int]]:
        return self._left.get(kind) or self._left.setdefault(kind, [{} for _ in Setting])
