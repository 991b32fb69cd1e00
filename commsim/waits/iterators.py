"""Watching a kernel's `for` loops, whose iterators are state that no variable shows."""

import dis
import sys
from collections.abc import Callable
from functools import cache
from types import CodeType, FrameType
from typing import Any, ClassVar


class IteratorWatch:
    """Traces the frames that are on a core's stack, from now until `stop`."""

    _active: ClassVar[set["IteratorWatch"]] = set()
    _tracer_before: ClassVar[Any] = None
    stop_other_tracing: ClassVar[Callable[[], None] | None] = None
    """`idle_loops` traces at times that depend on the machine's load. So it must give way, or proofs would too."""

    def __init__(self, frames: list[FrameType]) -> None:
        self._executed: dict[FrameType, set[int]] = {frame: set() for frame in frames}
        self._active.add(self)
        if IteratorWatch.stop_other_tracing is not None:
            IteratorWatch.stop_other_tracing()
        for frame in frames:
            frame.f_trace_opcodes, frame.f_trace = True, self._note
        if len(self._active) == 1:
            IteratorWatch._tracer_before = sys.gettrace()
        sys.settrace(_ignore_new_frames)

    @classmethod
    def is_active(cls) -> bool:
        return bool(cls._active)

    def stop(self) -> None:
        for frame in self._executed:
            frame.f_trace_opcodes, frame.f_trace = False, None
        if self._active == {self}:
            sys.settrace(IteratorWatch._tracer_before)
        self._active.discard(self)

    def only_restarted(self, frames: list[FrameType]) -> bool:
        """Whether every `for` loop that took a step, in those of `frames` that were traced, also began anew."""
        traced = [frame for frame in frames if self._executed.get(frame)]
        return bool(traced) and all(
            start in self._executed[frame]
            for frame in traced
            for start, steps in _for_loops(frame.f_code)
            if not self._executed[frame].isdisjoint(steps)
        )

    def _note(self, frame: FrameType, event: str, _: object) -> Any:
        if event == "opcode":
            self._executed[frame].add(frame.f_lasti)
        return self._note


def _ignore_new_frames(frame: FrameType, event: str, _: object) -> None:
    return None


@cache
def _for_loops(code: CodeType) -> list[tuple[int, range]]:
    """For each, the offset of the instruction that leads into it, and those at which a trace shows its steps."""
    loops, before = [], None
    for each in dis.get_instructions(code):
        if each.opname == "FOR_ITER" and before is not None:
            loops.append((before.offset, range(before.offset + 2, each.offset + 2)))
        if each.opname != "EXTENDED_ARG":
            before = each
    return loops
