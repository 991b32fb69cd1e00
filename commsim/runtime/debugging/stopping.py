"""`replay --break-at`: a recorder that calls the debugger when it is told of a finding's access."""

import ctypes
import os
import sys
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from functools import partial
from types import FrameType, TracebackType

from ..._engine import Flag
from ...diagnostics.call_sites import stack_of
from ...diagnostics.findings import Finding, Kind, finding_text
from ...diagnostics.sources import is_cpp
from ...log.recorder import Recorder
from ...log.records import RecordKind, Sync, UninitUse
from ...log.stacks import frames
from ...machine.core import Core
from ...machine.current import CoreGreenlet
from ...machine.monitor import Monitor
from ...pipes import core_identity
from ..prompts import BreakAt, Prompt, Wish
from .breakpoints import Breakpoints

_SET_PTRACER = 0x59616D61
_CPP_ENDINGS = (".asc", ".cce", ".cc", ".cpp", ".cxx", ".h", ".hpp")  # a saved run's sources may have moved


class _Hung(BaseException):
    """It reaches a C++ kernel's call while that kernel's frames are still there."""


class StoppingRecorder(Recorder):
    """Without a record's number, it stops at the first access that the site's core makes from the site's lines."""

    def __init__(self, rank: int, wanted: BreakAt, breakpoints: Breakpoints, running: Callable[[], Core]) -> None:
        super().__init__(rank)
        self.running, self.is_followed = running, True
        self._wanted, self._breakpoints, self._site = wanted, breakpoints, wanted.finding.sites[wanted.site]
        self._lines = [(os.path.basename(each.file), each.line) for each in stack_of(self._site)]
        self._is_in_cpp = self._site.file.endswith(_CPP_ENDINGS) or is_cpp(self._site.file)
        self._stops_at_launch = self._site.thread is not None and wanted.finding.kind is not Kind.UNINITIALIZED
        self._has_stopped = False
        self._process = os.getpid()

    def monitor(self, core: Core) -> Monitor:
        return _LoneWaits(core, partial(self._see, core.number) if self._is_hang else lambda _: None)

    def before_record(self, op: int, detail: int, core: int, site: int) -> None:
        if op < RecordKind.RELEASE:
            may_be_wanted = not (self._wanted.is_online or self._is_hang)
        else:
            may_be_wanted = detail == Sync.THREADS and self._stops_at_launch
        if may_be_wanted or self._wanted.record == self.count:
            self._see(core, site)

    def uninit_use(self, use: UninitUse) -> None:
        if self._wanted.finding.kind is Kind.UNINITIALIZED:
            self._see(use.core, use.site)
        super().uninit_use(use)

    def report(self, key: Hashable, describe: Callable[[], Finding]) -> None:
        super().report(key, describe)
        found = self._findings[key]
        if found.kind is self._wanted.finding.kind and any(self._is_at(each.file, each.line) for each in found.sites):
            if isinstance(key, BaseException) and key.__traceback__ is not None:
                self._stop(None, key.__traceback__, self.running())
            else:
                self._stop(sys._getframe())

    def leaving_cpp(self, error: BaseException, core: int, site: int) -> None:
        if isinstance(error, _Hung) or self._wanted.is_online:
            self._see(core, site)

    def at_hang(self, cores: Mapping[Core, CoreGreenlet]) -> None:
        """Nothing can move any more."""
        for core, thread in cores.items():
            if self._is_hang and not self._has_stopped and self._is_of(core.number):
                if not self._is_in_cpp or core.placement.kind == "host":
                    self._stop(thread.gr_frame, core=core)
                    continue
                with suppress(_Hung):
                    thread.throw(_Hung)

    @property
    def _is_hang(self) -> bool:
        return self._site.role == "waits" and not self._wanted.is_online

    def _is_at(self, file: str, line: int) -> bool:
        return (os.path.basename(file), line) == self._lines[-1]

    def _is_of(self, core: int) -> bool:
        return core_identity(core) == (self._site.core, self._site.core_kind)

    def _see(self, core: int, site: int) -> None:
        if not self._has_stopped and self._is_of(core) and self._wanted.record in (None, self.count):
            lines = [(os.path.basename(each.file), each.line) for each in frames(self.stacks.entries, site)[::-1]]
            if self._stops_at_launch or lines == self._lines[-len(lines) :]:  # a hang also gives the launch
                self._stop(sys._getframe())

    def _stop(self, frame: FrameType | None, traceback: TracebackType | None = None, core: Core | None = None) -> None:
        if self._has_stopped or os.getpid() != self._process:
            return
        self._has_stopped, site = True, self._site
        text = f"{finding_text(self._wanted.finding)}\n\nstopped: {site.actor}"
        if self._is_in_cpp:
            ctypes.CDLL(None).prctl(_SET_PTRACER, ctypes.c_ulong(self._wanted.caller), 0, 0, 0)
            self._breakpoints.ask(Prompt(Wish.GDB, text, self._process, site.file, site.line))
        else:
            self._breakpoints.debugger.message(text)
            self._breakpoints.debugger.stop(frame, traceback, core)


class _LoneWaits(Monitor):
    """A wait for a flag that is not set holds only its pipe. By the time of the hang, the core has gone further."""

    def __init__(self, core: Core, see: Callable[[int], None]) -> None:
        self._core, self._see = core, see

    def synced(self, flag: Flag, site: int | None) -> None:
        if site is None and not self._core.events.is_raised(flag):
            self._see(self._core.locate())
