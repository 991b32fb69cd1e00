"""The accesses of a core's other pipes to UB, while they exchange flags with a SIMT function.

To the core's clocks, a function is one instruction, so they cannot tell what such a flag orders. The accesses are
therefore logged as if threads had made them, and the checker of threads judges them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Protocol

import numpy as np

from ..._engine import Operand, entry
from ...log.recorder import Step
from ...log.records import RecordKind, Sync
from ...log.thread_steps import Act, Purpose, Target, ThreadStep
from ...pipes import Timeline
from ..core import Core
from ..monitor import UNKNOWN_SITE

_S, _V = int(Timeline.S), int(Timeline.V)
_ONE_THREAD = np.int16(0).tobytes(), np.int16(1).tobytes()


class Polls(Protocol):
    """The rule for waits, for the scalar unit's loads from UB."""

    def is_wait(self, site: int, word: Operand) -> bool: ...

    def accesses(self) -> int:
        """It grows with each load of the core from GM."""

    def before_load(self, site: int, word: Operand) -> bool:
        """It may let the threads run. Returns whether the load is a wait."""

    def before_write(self, step: Step, operand: Operand) -> None: ...

    def access_ended(self) -> None:
        """Called before anything else touches UB."""


@dataclass
class _Function:
    """Or several that were queued behind each other. They have the key of the first."""

    key: int
    end: int = 0
    """Its last number in the vector pipe, once it has ended."""
    earlier_ends: tuple[int, ...] = ()
    is_followed: bool = False
    """Whether an access has come after its end, and so was not logged."""
    since: tuple[int, ...] = ()
    """For each timeline, the operations that came before the first logged one."""


class SharedUb:
    def __init__(self, core: Core, polls: Polls) -> None:
        self._core, self.polls = core, polls
        self._shared: list[_Function] = []
        self._ended: dict[int, int] = {}  # their keys
        self._signalled: dict[int, int] = {}  # for those that have set a flag in GM, the core's accesses by their end

    def began(self, issued: int) -> int:
        """Returns the key of the function that it joins, or 0. Its flags may have been set while it was queued."""
        for each in self._shared[-1:]:
            if not each.is_followed and entry(issued, _V) < each.end:
                each.earlier_ends, each.end = (*each.earlier_ends, each.end), 0
                return each.key
        return 0

    def gave_way(self, key: int) -> None:
        """A function waits, and the core's scalar code goes on."""
        if all(each.end for each in self._shared):
            self._share(_Function(key))

    def ended(self, key: int, number: int, has_signalled: bool) -> None:
        self._ended[number] = key
        if has_signalled:
            self._signalled[number] = self.polls.accesses()
        for each in self._shared:
            each.end = each.end or number

    def accessed(self, step: Step, reads: Sequence[Operand], writes: Sequence[Operand]) -> bool:
        """Returns whether later accesses are of interest."""
        core, timeline = self._core, step[0]
        self.polls.access_ended()
        self._shared = [each for each in self._shared if not 0 < each.end <= entry(core.order.at_issue, _V)]
        beside = [each for each in self._shared if timeline != _V and not 0 < each.end <= entry(step[2], _V)]
        for each in self._shared if timeline != _V else ():
            each.is_followed |= each not in beside
        if beside and timeline == _S:
            site = core.locate() if step[3] == UNKNOWN_SITE else step[3]
            is_wait = self.polls.before_load(site, reads[0])
            self._log(beside, core.order.scalar_load(site), reads[0], Act.VOLATILE_LOAD if is_wait else Act.LOAD)
        elif beside:
            step = (*step[:3], core.locate()) if step[3] == UNKNOWN_SITE else step
            for act, operands in ((Act.LOAD, reads), (Act.STORE, writes)):
                for operand in (each for each in operands if each.memory.space == "ub"):
                    self._log(beside, step, operand, act)
            for operand in writes:
                self.polls.before_write(step, operand)
        return bool(self._shared)

    def judges(self, earlier: Step, later: Step, operand: Operand, writes: bool) -> bool:
        """Whether a pair that the core's clocks leave unordered is in the log. The rest is of the later one.

        A function that has never waited is shared only now: if that is a wait for it, or may follow one in GM.
        """
        for each in self._shared:
            if earlier[0] == _V != later[0] and earlier[1] in (*each.earlier_ends, each.end):
                return True
            if later[:2] == (_V, each.end) and earlier[1] > each.since[earlier[0]]:
                return True
        if earlier[0] != _V or earlier[1] not in self._ended or later[0] == _V:
            return False
        may_have_waited = self._signalled.get(earlier[1], inf) < self.polls.accesses()
        if not (may_have_waited or (later[0] == _S and self.polls.is_wait(later[3], operand))):
            return False
        self._share(_Function(self._ended[earlier[1]], earlier[1]))
        self.accessed(later, [operand] * (not writes), [operand] * writes)
        return True

    def _share(self, function: _Function) -> None:
        function.since = tuple(map(self._core.order.count, range(len(Timeline))))
        self._shared.append(function)
        for monitor in self._core.monitors:
            monitor.ub_shared()

    def _log(self, beside: list[_Function], step: Step, operand: Operand, act: Act) -> None:
        core, recorder, buffer = self._core, self._core.recorder, operand.buffer
        key, target = core.device.new_number(), Target(buffer.name, buffer.dtype.itemsize, buffer.start)
        purpose = Purpose.POLLED if act is Act.VOLATILE_LOAD else Purpose.DISCARDED
        recorder.sync(RecordKind.RELEASE, Sync.BESIDE_THREADS, core.number, step, key)
        for function in beside:
            for low, high in operand.pattern.runs:
                address, size = np.int64(operand.start + low).tobytes(), high - low
                made = ThreadStep(key, recorder.count, step[3], act, 0, *_ONE_THREAD, address, size, size, target)
                made.purpose = purpose
                made.publishes, made.landed, made.shares_ub = act is Act.STORE, core.device.delivered, function.key
                recorder.chunk.threads.append(made)
