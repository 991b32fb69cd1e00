"""What one core does to local memory and how it synchronises, in the order of its program. `needless` reads it."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..._engine import Flag, Operand, join, pack
from ...log.recorder import Step
from ...machine.core import Core
from ...machine.monitor import Monitor
from ...memory.buffer import Buffer
from ...memory.pattern import Array
from ...pipes import GM_PIPES, TIMELINES, Pipe, Timeline

ALL_PIPES = -1
_CELL = 4  # bytes of local memory that count as one


class Act(IntEnum):
    ACCESS = 0
    GM_ACCESS = 1
    SET = 2
    WAIT = 3
    BARRIER = 4


class Event(NamedTuple):
    act: Act
    timeline: int
    detail: int
    """For an access, a clock of the last accesses with which it conflicts. For a flag, its number."""
    site: int = -1


class Traces:
    """Those of one rank."""

    def __init__(self) -> None:
        self.of_cores: list[list[Event]] = []
        self.work_sites: set[int] = set()
        """Where a core did more than synchronise."""


class SyncTrace(Monitor):
    def __init__(self, traces: Traces, core: Core) -> None:
        self._core, self._work_sites = core, traces.work_sites
        self._events: list[Event] = []
        self._counts = [0] * TIMELINES
        self._flags: dict[tuple[object, Flag], int] = {}
        traces.of_cores.append(self._events)

    def executed(self, step: Step, reads: Sequence[Operand], writes: Sequence[Operand]) -> None:
        self._work_sites.add(step[3])
        self._access(Act.GM_ACCESS if step[0] in GM_PIPES else Act.ACCESS, step[0], reads, writes)

    def scalar_read(self, operand: Operand, step: Step) -> None:
        self._access(Act.ACCESS, Timeline.S, (operand,), ())

    def scalar_write(self, operand: Operand, step: Step) -> None:
        self._work_sites.add(step[3])
        self._access(Act.ACCESS, Timeline.SCALAR_STORE, (), (operand,))

    def gm_operand(self, name: str, buffer: Buffer, start: int, end: int, alignment: int) -> None:
        if self._core.issuing.pipe == Timeline.S:
            self._work_sites.add(self._core.locate())
            self._access(Act.GM_ACCESS, Timeline.S, (), ())

    def synced(self, flag: Flag, site: int | None) -> None:
        """The flags that automatic synchronisation adds are left out, since they come and go with the need."""
        core = self._core
        if core.issuing.name in ("set_flag", "wait_flag"):
            number = self._flags.setdefault((core.events, flag), len(self._flags))
            act, timeline = (Act.WAIT, flag.target) if site is None else (Act.SET, flag.source)
            self._events.append(Event(act, timeline, number, core.locate()))

    def barrier(self, pipe: int) -> None:
        timeline = ALL_PIPES if pipe == Pipe.ALL else Timeline[Pipe(pipe).name]
        self._events.append(Event(Act.BARRIER, int(timeline), 0, self._core.locate()))

    def _access(self, act: Act, timeline: int, reads: Sequence[Operand], writes: Sequence[Operand]) -> None:
        """Equal scalar accesses in a row are one, since nothing can come between them."""
        conflicts = 0
        for operand, kinds in (*((each, 1) for each in reads), *((each, 2) for each in writes)):
            shadow, cells = _shadow(operand)
            conflicts = join(conflicts, pack(shadow[cells, :kinds].max(axis=(0, 1)).tolist()))
        event = Event(act, int(timeline), conflicts)
        if Timeline(timeline).pipe is not Pipe.S or self._events[-1:] != [event]:
            self._events.append(event)
            self._counts[timeline] += timeline != Timeline.S or act is Act.GM_ACCESS
        if timeline != Timeline.S:
            for operand, kind in (*((each, 1) for each in reads), *((each, 0) for each in writes)):
                shadow, cells = _shadow(operand)
                shadow[cells, kind, timeline] = self._counts[timeline]


def _shadow(operand: Operand) -> tuple[Array, slice | Array]:
    """For each cell of its memory, the number of each timeline's last write and last read; and the operand's cells."""
    if (shadow := operand.memory.notes.get(SyncTrace)) is None:
        shadow = operand.memory.notes[SyncTrace] = np.zeros((operand.memory.size // _CELL + 1, 2, TIMELINES), np.int32)
    cells = [
        slice((operand.start + low) // _CELL, -(-(operand.start + high) // _CELL)) for low, high in operand.pattern.runs
    ]
    return shadow, cells[0] if len(cells) == 1 else np.r_[tuple(cells)]
