"""Races within one core: each access to local memory is compared with those that may still be in flight.

Two accesses race if they overlap, one writes, and the later one's vector clock does not count the earlier one. As in
FastTrack (Flanagan and Freund, 2009), an access is remembered by its own number alone. Accesses are kept as ranges,
since a shadow for each byte of a row would cost twenty times as much.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from ...diagnostics.core_findings import LocalAccess, neighbour_race, pipe_race
from ...diagnostics.findings import Finding
from ...log.recorder import Step
from ...log.stacks import into_library, library_fix
from ...machine.clock import covers, entry, with_entry
from ...machine.core import Core
from ...machine.events import EVENT_IDS
from ...machine.monitor import UNKNOWN_SITE, Monitor
from ...machine.neighbours import Neighbours
from ...machine.operand import Operand
from ...memory.buffer import Buffer
from ...memory.pattern import dense
from ...pipes import Timeline

Access = tuple[int, int, int, Operand, Step]
"""Its number in its timeline, its first and last byte plus one, and what they come from."""
_MOST_UNFILED = 256
_MTE1 = int(Timeline.MTE1)
_Operands = tuple[Operand, ...]


class OfTimeline(dict[object, Access]):
    """Oldest first. An access replaces one to the same bytes from the same line, which it outlasts."""

    __slots__ = ("high", "low", "newest", "since")

    def __init__(self) -> None:
        self.newest = self.since = self.low = self.high = 0
        """All accesses after number `since` lie in [low, high), so a run of copies into one array needs no search."""


Accesses = dict[int, OfTimeline]


class InFlight:
    """The accesses to one memory, by timeline."""

    def __init__(self) -> None:
        self.reads: Accesses = {}
        self.writes: Accesses = {}

    def against(self, is_write: bool) -> tuple[Accesses, ...]:
        return (self.writes, self.reads) if is_write else (self.writes,)


class Hazards(Monitor):
    """Mostly an instruction follows all that it could conflict with, which one comparison of clocks shows.

    Only when it does not are the accesses so far filed under their memories, and compared by address.
    """

    def __init__(self, core: Core) -> None:
        self._core = core
        self._written = self._touched = 0  # clocks of each timeline's last write, and of its last access
        self._unfiled: dict[tuple[int, int, _Operands, _Operands], Step] = {}
        self._loaded: list[_Operands] = []
        self._from_neighbours: dict[object, tuple[int, Operand, Step]] = {}

    def executed(self, step: Step, reads: Sequence[Operand], writes: Sequence[Operand]) -> None:
        timeline, seq, clock, site = step
        if self._from_neighbours:
            self._compare_with_neighbours(self._core, step, reads, writes)
        if timeline == _MTE1 and writes and self._repeats_load(reads, writes):
            step = (timeline, seq, with_entry(clock, timeline, seq), site)
        if not covers(clock, self._touched if writes else self._written):
            for operand in reads:
                self._compare(operand, step, False)
            for operand in writes:
                self._compare(operand, step, True)
        self._touched = with_entry(self._touched, timeline, seq)
        if writes:
            self._written = with_entry(self._written, timeline, seq)
        self._unfiled[timeline, site, tuple(reads), tuple(writes)] = step
        if len(self._unfiled) > _MOST_UNFILED:
            self._file()

    def _repeats_load(self, reads: Sequence[Operand], writes: Sequence[Operand]) -> bool:
        """The last write of MTE1 to these bytes brought the same fractals, so the order of the two does not matter."""
        load = (*writes, *reads)
        if reads and load in self._loaded:
            return True
        self._loaded = [each for each in self._loaded[-_MOST_UNFILED:] if not each[0].overlaps(writes[0])]
        self._loaded.append(load)
        return False

    def scalar_read(self, operand: Operand, step: Step) -> bool:
        """It is complete at once, so only a write that was issued earlier, and is still queued, can follow it."""
        clock, buffer, in_flight = step[2], operand.buffer, _of(operand)
        if self._from_neighbours:
            self._compare_with_neighbours(self._core, step, (operand,), ())
        if step[1]:
            self._touched = with_entry(self._touched, step[0], step[1])
            _record(in_flight.reads, operand, step)
        is_inside = buffer.start <= operand.start and operand.end <= buffer.end
        if covers(clock, self._written) or (is_inside and not self._in_flight((in_flight.writes,), clock, buffer)):
            return not self._from_neighbours
        self._compare(operand, step, False)
        return False

    def scalar_write(self, operand: Operand, step: Step) -> None:
        """A loop that fills an array is one access, as long as no flag has published a part of it."""
        timeline, seq, clock, site = step
        if self._from_neighbours:
            self._compare_with_neighbours(self._core, step, (), (operand,))
        if not covers(clock, self._touched):
            self._compare(operand, step, True)
        self._touched = with_entry(self._touched, timeline, seq)
        self._written = with_entry(self._written, timeline, seq)
        writes, published = _of(operand).writes, self._core.order.published
        if seq > published + 1 and (on_timeline := writes.get(timeline)):
            key = next(reversed(on_timeline))
            last_seq, start, end, last, last_step = on_timeline[key]
            if end == operand.start and site == last_step[3] and last_seq > published and last.buffer is operand.buffer:
                del on_timeline[key]
                operand = Operand(operand.buffer, start, dense(1, operand.end - start))
        _record(writes, operand, step)

    def written_by(self, sender: int, step: Step, operand: Operand, changes: bool) -> None:
        """Two vector cores may send the same bytes, in either order."""
        core, neighbours = self._core, self._core.unit(Neighbours)
        writer = neighbours.numbered(sender)
        complete = neighbours.known(writer, step[2]).get(core.number, 0)
        for other, earlier, kind in self._in_flight(_of(operand).against(True), complete, operand):
            if other.overlaps(operand):
                _report_across((core, other, earlier, kind is _of(operand).writes), (writer, operand, step, True))
        if changes:
            self._compare_with_neighbours(writer, step, (), (operand,))
        self._from_neighbours[sender, operand.start, operand.pattern, step[3]] = sender, operand, step

    def _compare_with_neighbours(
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

    def timelines_at(self, operand: Operand, clock: int, is_write: bool) -> set[int]:
        """Those with which an access with this clock would race."""
        if covers(clock, self._touched if is_write else self._written):
            return set()
        in_flight = self._in_flight(_of(operand).against(is_write), clock, operand)
        return {step[0] for other, step, _ in in_flight if other.overlaps(operand)}

    def _compare(self, operand: Operand, step: Step, is_write: bool) -> None:
        for other, earlier, kind in self._in_flight(_of(operand).against(is_write), step[2], operand):
            if other.overlaps(operand):
                step = (*step[:3], self._core.locate()) if step[3] == UNKNOWN_SITE else step
                _report(self._core, (other, earlier, kind is _of(operand).writes), (operand, step, is_write))

    def _in_flight(
        self, kinds: Sequence[Accesses], clock: int, near: Operand | Buffer
    ) -> list[tuple[Operand, Step, Accesses]]:
        """The accesses that `clock` does not count, and that reach between the start and the end of `near`."""
        if self._unfiled:
            self._file()
        found, low, high = [], near.start, near.end
        for accesses in kinds:
            for timeline, on_timeline in accesses.items():
                complete = entry(clock, timeline)
                if on_timeline.newest <= complete:
                    continue
                if on_timeline.since <= complete and (high <= on_timeline.low or on_timeline.high <= low):
                    continue
                for seq, start, end, other, step in reversed(on_timeline.values()):
                    if seq <= complete:
                        break
                    if start < high and low < end:
                        found.append((other, step, accesses))
        return found

    def _file(self) -> None:
        unfiled, self._unfiled = self._unfiled, {}
        for key in sorted(unfiled, key=unfiled.__getitem__):
            step, (_, _, reads, writes) = unfiled[key], key
            for operand in reads:
                _record(_of(operand).reads, operand, step)
            for operand in writes:
                _record(_of(operand).writes, operand, step)


def _of(operand: Operand) -> InFlight:
    found: InFlight = operand.notes.get(InFlight) or operand.notes.setdefault(InFlight, InFlight())
    return found


def _record(accesses: Accesses, operand: Operand, step: Step) -> None:
    timeline, seq, clock, site = step
    start, end, on_timeline = operand.start, operand.end, accesses.get(timeline)
    if on_timeline is None:
        on_timeline = accesses[timeline] = OfTimeline()
    key = (start, operand.pattern, site)
    on_timeline.pop(key, None)
    on_timeline[key] = (seq, start, end, operand, step)
    if seq > on_timeline.newest and on_timeline.newest <= entry(clock, timeline):
        on_timeline.since, on_timeline.low, on_timeline.high = on_timeline.newest, start, end
    else:
        on_timeline.low, on_timeline.high = min(on_timeline.low, start), max(on_timeline.high, end)
    on_timeline.newest = seq


def _event_ids(core: Core) -> list[int]:
    """For a suggested flag pair. Those come first with which it meets none of the kernel's own."""
    used = {flag.event_id for flag in core.events.raised}
    busy = {flag.event_id for flag, raised in core.events.raised.items() if raised}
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
