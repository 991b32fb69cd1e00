"""What findings call a program's allocations: the variable on the line, numbered if one line has made several."""

import re
from collections import defaultdict

from ...machine.core import Core
from ...memory.buffer import Buffer

_ALLOCATED = re.compile(r"[(,]\s*&\s*\(?\s*([\w.>\[\]-]*\w\]?)|\)\s*&\s*([\w.>\[\]-]*\w\]?)|(\w+)\s*=[^=;]*alloc")


class BufferNames:
    def __init__(self, host: Core) -> None:
        self._host = host
        self._made: defaultdict[tuple[str, int, str], list[Buffer]] = defaultdict(list)

    def next(self, otherwise: str) -> str:
        """A loop or a helper makes `p`, `p#2` and so on. The last numbers are used again once they are freed."""
        key = self._here(otherwise)
        made = self._made[key]
        while made and made[-1].freed_at is not None:
            made.pop()
        return f"{key[2]}#{len(made) + 1}" if made else key[2]

    def add(self, buffer: Buffer, otherwise: str) -> None:
        """It has the name that `next` gave."""
        self._made[self._here(otherwise)].append(buffer)

    def _here(self, otherwise: str) -> tuple[str, int, str]:
        """The file, the line and the variable that the program's line allocates, or else a helper's caller."""
        stacks, site = self._host.recorder.stacks, self._host.locate()
        while site >= 0:
            entry = stacks.entries[site]
            if found := _ALLOCATED.search(entry.source):
                return entry.file, entry.line, found[1] or found[2] or found[3]
            site = entry.caller
        return "", 0, otherwise
