"""Races within one core: each access to local memory is compared with those that may still be in flight."""

from typing import TYPE_CHECKING

from ..log.advice import in_library_terms, local_edge
from ..log.findings import Finding, Kind
from ..log.lanes import Lane
from ..log.recorder import Step
from ..log.stacks import library_fix
from ..memory.pattern import dense

if TYPE_CHECKING:
    from .core import Core
    from .operand import Operand

Access = tuple[int, int, int, "Operand", Step]
"""Its number in its lane, its first and last byte plus one, and what they come from."""
HERE = -2
"""In place of the site of the running instruction, where finding it is worth the time only for a race."""


class OfLane(dict[object, Access]):
    """Oldest first. An access replaces one to the same bytes from the same line, which it outlasts."""

    __slots__ = ("newest",)
    newest: int


Accesses = dict[int, OfLane]


class InFlight:
    def __init__(self) -> None:
        self.reads: Accesses = {}
        self.writes: Accesses = {}
        self.both = (self.writes, self.reads)
        self.only_writes = (self.writes,)


def check(core: "Core", operand: "Operand", step: Step, is_write: bool) -> None:
    in_flight, clock, low, high = operand.memory.in_flight, step[2], operand.start, operand.end
    for accesses in in_flight.both if is_write else in_flight.only_writes:
        for lane, of_lane in accesses.items():
            complete = clock >> 32 * lane & 0xFFFFFFFF
            if of_lane.newest <= complete:
                continue
            for seq, start, end, other, earlier in reversed(of_lane.values()):
                if seq <= complete:
                    break
                if start < high and low < end and other.overlaps(operand):
                    step = (step[0], step[1], clock, core.locate()) if step[3] == HERE else step
                    _report(core, (other, earlier, accesses is in_flight.writes), (operand, step, is_write))


def record(accesses: Accesses, operand: "Operand", step: Step) -> None:
    lane, seq, _, site = step
    of_lane = accesses.get(lane)
    if of_lane is None:
        of_lane = accesses[lane] = OfLane()
    key = (operand.start, operand.pattern, site)
    of_lane.pop(key, None)
    of_lane[key] = (seq, operand.start, operand.end, operand, step)
    of_lane.newest = seq


def record_scalar_store(operand: "Operand", step: Step, published: int) -> None:
    """A loop that fills an array is one access, as long as no flag has published a part of it."""
    writes = operand.memory.in_flight.writes
    of_lane = writes.get(step[0])
    if of_lane:
        key = next(reversed(of_lane))
        seq, start, end, last, (_, _, _, site) = of_lane[key]
        if end == operand.start and site == step[3] and seq > published and last.buffer is operand.buffer:
            del of_lane[key]
            operand = type(operand)(operand.buffer, start, dense(1, operand.end - start))
    record(writes, operand, step)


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
    name = Lane(lane).pipe.name
    return "the scalar unit" if name == "S" else name
