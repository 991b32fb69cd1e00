"""pdb in a rank's process. It shows only the job's own frames, and talks to the user through the hub."""

import io
import os
import pdb
import signal
import sys
from contextlib import nullcontext
from types import FrameType, TracebackType
from typing import Any

from greenlet import getcurrent

from ...diagnostics.findings import actor_name
from ...machine.core import Core
from ...pipes import core_identity
from ..hostcode.files import flush_prints
from ..hostcode.imports import is_jobs_code
from ..prompts import Ask, Prompt, Wish
from ..signals import LOOK
from .looking import looking


class Debugger(pdb.Pdb):
    def __init__(self, ask: Ask) -> None:
        self._shown = io.StringIO()
        super().__init__(stdin=self, stdout=self._shown, nosigint=True, readrc=False)  # type: ignore[arg-type]
        self._ask, self._process = ask, os.getpid()
        self._core: Core | None = None
        self._on_look = signal.getsignal(LOOK)
        self._is_detached = False

    def stop(self, frame: FrameType | None, traceback: TracebackType | None = None, core: Core | None = None) -> None:
        """In the innermost of the job's frames. `core` is for one that is not running, and so cannot be stepped."""
        self.reset()
        self._core, live = core, frame if core is None else None
        while live is not None:
            live.f_trace, self.botframe, live = self.trace_dispatch, live, live.f_back
        self.interaction(frame, traceback)
        self._core = None
        if core is None and (self.stoplineno != -1 or self.breaks):
            sys.settrace(self.trace_dispatch)

    def interaction(self, frame: FrameType | None, traceback: Any) -> None:
        if self._is_detached or os.getpid() != self._process:  # a replay or a trial, which nobody sees
            self.set_continue()
            return
        core = self._core or getattr(getcurrent(), "actor", None)
        self.prompt = f"({'import' if core is None else actor_name(core.device.rank, *core_identity(core.number))}) "
        signal.signal(LOOK, signal.SIG_IGN)  # the search for endless loops would take the trace function
        with nullcontext() if core is None else looking(core):
            super().interaction(frame, traceback)
        if self.stoplineno == -1 and not self.breaks:
            signal.signal(LOOK, self._on_look)

    def readline(self) -> str:
        flush_prints()
        text = self._shown.getvalue()
        self._shown.seek(0)
        self._shown.truncate()
        line = self._ask(Prompt(Wish.LINE, text))
        return "detach\n" if line is None else f"{line}\n"

    def get_stack(self, f: FrameType | None, t: TracebackType | None) -> tuple[list[tuple[FrameType, int]], int]:
        stack, _ = super().get_stack(f, t)
        own = [each for each in stack if is_jobs_code(each[0].f_code.co_filename)] or stack
        shown = [place for place, (frame, _) in enumerate(own) if not frame.f_globals.get("__tracebackhide__")]
        return own, (shown or [len(own) - 1])[-1]

    def stop_here(self, frame: FrameType) -> bool:
        return is_jobs_code(frame.f_code.co_filename) and super().stop_here(frame)

    def do_detach(self, _: str) -> bool:
        """detach
        Continue, and stop no more on this rank."""
        self._is_detached = True
        self.clear_all_breaks()
        self.set_continue()
        return True

    def do_quit(self, arg: str) -> bool:
        """q(uit)
        End the whole job."""
        self._ask(Prompt(Wish.QUIT, ""))
        return self.do_detach(arg)

    do_q = do_exit = do_quit
