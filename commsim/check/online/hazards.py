"""Races in one core's local memory.

engine/check/hazards.h finds those between the core's own pipes. This reports them, and finds those with the other cores
of its block, which on the 950 can write there too.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from ..._engine import Hazards as CompiledHazards, Operand, entry
from ...diagnostics.core_findings import LocalAccess, neighbour_race, pipe_race
from ...diagnostics.findings import Finding
from ...log.recorder import Step
from ...log.stacks import into_library, library_fix
from ...machine.core import Core
from ...machine.monitor import EVENT_IDS, UNKNOWN_SITE, Monitor
from ...machine.neighbours import Neighbours
from ...machine.simt.shared_ub import SharedUb


class Hazards(Monitor):
    compiled: CompiledHazards

    def __init__(self, core: Core) -> None:
        self._core = core
        self._from_neighbours: dict[object, tuple[int, Operand, Step]] = {}
        self.compiled = CompiledHazards(self, core)

    def raced(self, earlier: tuple[Operand, Step, bool], later: tuple[Operand, Step, bool]) -> None:
        """Each with whether it writes."""
        shared: SharedUb | None = self._core.units.get(SharedUb)
        if shared is None or not shared.judges(earlier[1], later[1], later[0], later[2]):
            _report(self._core, earlier, later)

    def ub_shared(self) -> None:
        self.compiled.is_beside_threads = True

    def beside_threads(self, step: Step, reads: Sequence[Operand], writes: Sequence[Operand]) -> None:
        self.compiled.is_beside_threads = self._core.units[SharedUb].accessed(step, reads, writes)

    def written_by(self, sender: int, step: Step, operand: Operand, changes: bool) -> None:
        """Two vector cores may send the same bytes, in either order."""
        core, neighbours = self._core, self._core.unit(Neighbours)
        writer = neighbours.numbered(sender)
        complete = neighbours.known(writer, step[2]).get(core.number, 0)
        for earlier in self.compiled.conflicts(operand, complete, True):
            _report_across((core, *earlier), (writer, operand, step, True))
        if changes:
            self.compare_with_neighbours(writer, step, (), (operand,))
        self._from_neighbours[sender, operand.start, operand.pattern, step[3]] = sender, operand, step
        self.compiled.has_neighbours = True

    def compare_with_neighbours(
        self, core: Core, step: Step, reads: Sequence[Operand], writes: Sequence[Operand]
    ) -> None:
        neighbours = self._core.unit(Neighbours)
        known = neighbours.known(core, step[2])
        for sender, written, sent in self._from_neighbours.values():
            if entry(known.get(sender, 0), sent[0]) < sent[1]:
                for operand in filter(written.overlaps, (*reads, *writes)):
                    step = (*step[:3], core.locate()) if step[3] == UNKNOWN_SITE else step
                    _report_across(
                        (neighbours.numbered(sender), written, sent, True), (core, operand, step, operand in writes)
                    )


def _event_ids(core: Core) -> list[int]:
    """For a suggested flag pair. Those come first with which it meets none of the kernel's own."""
    used = {flag.event_id for flag, _ in core.events.used()}
    busy = {flag.event_id for flag, site in core.events.used() if site is not None}
    return sorted(range(EVENT_IDS), key=lambda event_id: (event_id in busy, event_id in used, -event_id))


def _report(core: Core, *pair: tuple[Operand, Step, bool]) -> None:
    (_, first, _), (later, second, second_writes) = pair
    if second_writes and first[0] == second[0] and later.memory.space == "registers":
        return  # a pipe updates its registers in order

    def describe() -> Finding:
        a, b = (_described(core, *each) for each in pair)
        entries = core.recorder.stacks.entries
        race = pipe_race(a, b, _event_ids(core), library_fix(entries, first[3]))
        return replace(race, edits=into_library(race.edits, entries, first[3], second[3]))

    core.recorder.report(("race", first[3], second[3]), describe)


def _report_across(first: tuple[Core, Operand, Step, bool], second: tuple[Core, Operand, Step, bool]) -> None:
    if first[0] is second[0]:
        _report(first[0], first[1:], second[1:])
    else:
        key = ("race", *sorted((first[2][3], second[2][3])))
        first[0].recorder.report(key, lambda: neighbour_race(_described(*first), _described(*second)))


def _described(core: Core, operand: Operand, step: Step, is_write: bool) -> LocalAccess:
    site = core.site(step[3], step[0])
    return LocalAccess(site, step[0], is_write, operand.buffer.name, operand.label, operand.memory.space)
