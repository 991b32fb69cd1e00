"""Races within one core: each access to local memory is compared with those that may still be in flight."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...diagnostics.advice import in_library_terms, local_edge
from ...diagnostics.findings import Finding, Kind
from ...log.recorder import Step
from ...log.stacks import library_fix
from ...machine.clock import covers, entry, with_entry
from ...memory.buffer import Buffer
from ...memory.pattern import dense
from ...pipes import Timeline

if TYPE_CHECKING:
    from ...machine.core import Core
    from ...machine.operand import Operand

Access = tuple[int, int, int, "Operand", Step]
"""Its number in its lane, its first and last byte plus one, and what they come from."""
HERE = -2
"""In place of the site of the running instruction, where finding it is worth the time only for a race."""
_MOST_UNFILED = 256
_Operands = tuple["Operand", ...]


class OfLane(dict[object, Access]):
    """Oldest first. An access replaces one to the same bytes from the same line, which it outlasts."""

    __slots__ = ("high", "low", "newest", "since")

    def __init__(self) -> None:
        self.newest = self.since = self.low = self.high = 0
        """All accesses after number `since` lie in [low, high), so a run of copies into one array needs no search."""


Accesses = dict[int, OfLane]


class InFlight:
    """The accesses to one memory, by lane."""

    def __init__(self) -> None:
        self.reads: Accesses = {}
        self.writes: Accesses = {}

    def against(self, is_write: bool) -> tuple[Accesses, ...]:
        return (self.writes, self.reads) if is_write else (self.writes,)


class Hazards:
    """Mostly an instruction follows all that it could conflict with, which one comparison of clocks shows.

    Only when it does not are the accesses so far filed under their memories, and compared by address.
    """

    def __init__(self, core: "Core") -> None:
        self._core = core
        self.settled: Buffer | None = None
        """A buffer in which the scalar unit is known to follow every write so far."""
        self._written = self._touched = 0  # clocks of each lane's last write, and of its last access
        self._unfiled: dict[tuple[int, int, _Operands, _Operands], Step] = {}

    def access(self, step: Step, reads: Sequence["Operand"], writes: Sequence["Operand"]) -> None:
        """Check an instruction's operands, and remember them."""
        lane, seq, clock, site = step
        if not covers(clock, self._touched if writes else self._written):
            for operand in reads:
                self._compare(operand, step, False)
            for operand in writes:
                self._compare(operand, step, True)
        self._touched = with_entry(self._touched, lane, seq)
        if writes:
            self._written, self.settled = with_entry(self._written, lane, seq), None
        self._unfiled[lane, site, tuple(reads), tuple(writes)] = step
        if len(self._unfiled) > _MOST_UNFILED:
            self._file()

    def scalar_load(self, operand: "Operand", step: Step) -> None:
        """It is complete at once, so nothing that is issued later can race with it."""
        clock, buffer = step[2], operand.buffer
        is_inside = buffer.start <= operand.start and operand.end <= buffer.end
        if covers(clock, self._written) or (
            is_inside and not self._in_flight((operand.in_flight.writes,), clock, buffer)
        ):
            self.settled = buffer
        else:
            self._compare(operand, step, False)

    def remember_read(self, operand: "Operand", step: Step) -> None:
        self._touched = with_entry(self._touched, step[0], step[1])
        _record(operand.in_flight.reads, operand, step)

    def scalar_store(self, operand: "Operand", step: Step, published: int) -> None:
        """A loop that fills an array is one access, as long as no flag has published a part of it."""
        lane, seq, clock, site = step
        if not covers(clock, self._touched):
            self._compare(operand, step, True)
        self._touched, self._written = with_entry(self._touched, lane, seq), with_entry(self._written, lane, seq)
        writes = operand.in_flight.writes
        if seq > published + 1 and (of_lane := writes.get(lane)):
            key = next(reversed(of_lane))
            last_seq, start, end, last, last_step = of_lane[key]
            if end == operand.start and site == last_step[3] and last_seq > published and last.buffer is operand.buffer:
                del of_lane[key]
                operand = type(operand)(operand.buffer, start, dense(1, operand.end - start))
        _record(writes, operand, step)

    def is_in_flight(self, operand: "Operand", lane: int, clock: int, is_write: bool) -> bool:
        """Whether an access with this clock would race with one of `lane`."""
        return any(
            step[0] == lane and other.overlaps(operand)
            for other, step, _ in self._in_flight(operand.in_flight.against(is_write), clock, operand)
        )

    def _compare(self, operand: "Operand", step: Step, is_write: bool) -> None:
        for other, earlier, kind in self._in_flight(operand.in_flight.against(is_write), step[2], operand):
            if other.overlaps(operand):
                step = (*step[:3], self._core.locate()) if step[3] == HERE else step
                _report(self._core, (other, earlier, kind is operand.in_flight.writes), (operand, step, is_write))

    def _in_flight(
        self, kinds: Sequence[Accesses], clock: int, near: "Operand | Buffer"
    ) -> list[tuple["Operand", Step, Accesses]]:
        """The accesses that `clock` does not count, and that reach between the start and the end of `near`."""
        if self._unfiled:
            self._file()
        found, low, high = [], near.start, near.end
        for accesses in kinds:
            for lane, of_lane in accesses.items():
                complete = entry(clock, lane)
                if of_lane.newest <= complete:
                    continue
                if of_lane.since <= complete and (high <= of_lane.low or of_lane.high <= low):
                    continue
                for seq, start, end, other, step in reversed(of_lane.values()):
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
                _record(operand.in_flight.reads, operand, step)
            for operand in writes:
                _record(operand.in_flight.writes, operand, step)


def _record(accesses: Accesses, operand: "Operand", step: Step) -> None:
    lane, seq, clock, site = step
    start, end, of_lane = operand.start, operand.end, accesses.get(lane)
    if of_lane is None:
        of_lane = accesses[lane] = OfLane()
    key = (start, operand.pattern, site)
    of_lane.pop(key, None)
    of_lane[key] = (seq, start, end, operand, step)
    if seq > of_lane.newest and of_lane.newest <= entry(clock, lane):
        of_lane.since, of_lane.low, of_lane.high = of_lane.newest, start, end
    else:
        of_lane.low, of_lane.high = min(of_lane.low, start), max(of_lane.high, end)
    of_lane.newest = seq


def _report(core: "Core", *pair: tuple["Operand", Step, bool]) -> None:
    (earlier, first, first_writes), (later, second, second_writes) = pair
    if second_writes and first[0] == second[0] and later.memory.space == "registers":
        return  # a pipe updates its registers in order

    def describe() -> Finding:
        a, b = (
            core.site(step[3], step[0], "write" if writes else "read", f"{operand.label} in {space}")
            for operand, step, writes in pair
        )
        advice = local_edge(a, first[0], b, second[0], event_id=core.events.free_id())
        advice = in_library_terms(advice, library_fix(core.recorder.stacks.entries, first[3]), a, b)
        one, other, name = _unit(first[0]), _unit(second[0]), later.buffer.name
        if one == other:
            one = f"an earlier {one} instruction"
        if not second_writes:
            message = f"{other} can read `{name}` before {one} has written it"
        elif first_writes:
            message = f"{other} can write `{name}` before {one} has finished writing it"
        else:
            message = f"{other} can overwrite `{name}` while {one} is still reading it"
        if earlier.buffer.name != name:
            message += f" as `{earlier.buffer.name}`"
        return Finding(Kind.RACE, message, (a, b), **advice._asdict())

    space = later.memory.space.upper()
    core.recorder.report(("race", first[3], second[3]), describe)


def _unit(lane: int) -> str:
    name = Timeline(lane).pipe.name
    return "the scalar unit" if name == "S" else name
