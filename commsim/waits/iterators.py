"""Watching a kernel's `for` loops, whose iterators are state that no variable shows."""

import dis
import re
import sys
from collections.abc import Callable
from functools import cache
from types import CodeType, FrameType
from typing import Any, ClassVar, NamedTuple

_EXTENDED_ARG, _CACHE = (bytes([dis.opmap[name]]) for name in ("EXTENDED_ARG", "CACHE"))
_FOR_ITER = re.compile(re.escape(bytes([dis.opmap["FOR_ITER"]])))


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
            loop.start in self._executed[frame]
            for frame in traced
            for loop in for_loops(frame.f_code)
            if not self._executed[frame].isdisjoint(range(loop.start + 2, loop.step + 2))
        )

    def _note(self, frame: FrameType, event: str, _: object) -> Any:
        if event == "opcode":
            self._executed[frame].add(frame.f_lasti)
        return self._note


def _ignore_new_frames(frame: FrameType, event: str, _: object) -> None:
    return None


class ForLoop(NamedTuple):
    """Offsets in the bytecode."""

    start: int
    """Of the instruction that leads into it."""
    step: int
    """Of its `FOR_ITER`, before which there may be `EXTENDED_ARG`s."""
    end: int
    """To which it jumps when the iterator has ended."""


@cache
def for_loops(code: CodeType) -> list[ForLoop]:
    """`dis.get_instructions` takes a hundred times as long, and each rank of a large job would have to wait for it."""
    operations, arguments, loops = code.co_code[::2], code.co_code[1::2], []
    for step in (found.start() for found in _FOR_ITER.finditer(operations)):
        first = len(operations[:step].rstrip(_EXTENDED_ARG))
        after = len(operations) - len(operations[step + 1 :].lstrip(_CACHE))
        start = len(operations[:first].rstrip(_CACHE)) - 1
        loops.append(ForLoop(2 * start, 2 * step, 2 * (after + int.from_bytes(arguments[first : step + 1]))))
    return loops
