"""`breakpoint()` in a process that has no terminal."""

import os
import sys
from functools import cached_property
from typing import TYPE_CHECKING

from ..hostcode.imports import after_import
from ..prompts import Ask

if TYPE_CHECKING:
    from .debugger import Debugger


class Breakpoints:
    def __init__(self, ask: Ask) -> None:
        """It takes the place of the process's earlier one."""
        self.ask, self._process = ask, os.getpid()
        sys.breakpointhook = self._on_breakpoint
        after_import("pdb", lambda pdb: setattr(pdb, "set_trace", self._stop))

    @cached_property
    def debugger(self) -> "Debugger":
        from .debugger import Debugger  # which takes time to import

        return Debugger(self.ask)

    def _on_breakpoint(self, *_: object, **__: object) -> None:
        if os.environ.get("PYTHONBREAKPOINT") != "0":
            self._stop()

    def _stop(self, **_: object) -> None:
        if os.getpid() == self._process:  # and not a replay or a trial
            self.debugger.stop(sys._getframe(1))
