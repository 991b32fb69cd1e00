"""The hub's part in injected faults. It holds back stores and ranks, so kernels run as they were written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from .._engine import Delivery
from ..diagnostics import run_failures
from ..diagnostics.findings import Finding, Kind
from ..errors import InputError, suggest
from ..log.records import RECORD, Chunk, Injected, RecordKind
from ..pipes import HOST, core_identity
from .injections import Injection, InjectionKind
from .schedules import RankState


class _Signal(NamedTuple):
    """A store to a flag that is no clear."""

    record: int
    store: int
    to: int
    is_atomic: bool


class _Hold(NamedTuple):
    """A rank's stores from this one on stay in the hub until a round."""

    rank: int
    store: int
    until: int


@dataclass(slots=True)
class _Armed:
    fault: Injection
    count: int = 0
    """The signals or launches seen so far; for a slow rank, the rounds that it has sat out."""
    is_applied: bool = False


class Injector:
    def __init__(self, faults: Sequence[Injection], ranks: list[RankState], delivery: Delivery) -> None:
        self._armed = [_Armed(fault) for fault in faults]
        self._slow = [each for each in self._armed if each.fault.kind is InjectionKind.SLOW and each.fault.core is None]
        self._ranks = ranks
        self._delivery = delivery
        self._holds: list[_Hold] = []
        self._names: list[list[str]] = [[] for _ in ranks]
        self._records = [0] * len(ranks)
        self._has_failure = self._has_stall = False

    def watch(self, chunk: Chunk) -> None:
        """Apply the faults that are due in a chunk, and note them in it. Its stores are not visible yet."""
        if not self._armed:
            return
        self._names[chunk.rank] += [buffer.name for buffer in chunk.buffers]
        for armed in self._armed:
            if not armed.is_applied and armed.fault.rank in (None, chunk.rank) and (hit := self._apply(armed, chunk)):
                armed.is_applied = True
                chunk.injected.append(hit)
        self._records[chunk.rank] += len(chunk.records) // RECORD.itemsize
        if chunk.ending is not None:
            self._has_failure |= chunk.ending.failed
            self._has_stall |= bool(chunk.ending.stalls)

    def begin_round(self, round: int) -> None:
        if self._armed:
            self._holds = [hold for hold in self._holds if hold.until > round]
            for armed in self._slow:
                armed.count = (armed.count + 1) % ((armed.fault.rounds or 0) + 1)
            self._update_holds()

    def release_one(self) -> bool:
        """Nothing can move. Let the slow ranks go on, or else, once all time-outs have run out, a delayed signal."""
        if held := [armed for armed in self._slow if armed.count]:
            for armed in held:
                armed.count = 0
        elif self._holds and not any(rank.can_be_pushed and not rank.has_ended for rank in self._ranks):
            del self._holds[0]
        else:
            return False
        self._update_holds()
        return True

    def check_all_applied(self) -> None:
        """A fault that did nothing would pass for one that the job survived."""
        names = sorted({name for names in self._names for name in names})
        for armed in self._armed if not self._has_failure else ():
            fault = armed.fault
            if fault.flag is not None and fault.flag not in names:
                raise InputError(f"the fault `{fault}` names no buffer of the job; {suggest(fault.flag, names)}")
            if not armed.is_applied and not self._has_stall:
                raise InputError(f"the fault `{fault}` never took effect: {_why_not_applied(armed)}")

    def _update_holds(self) -> None:
        held_from: dict[int, int] = {}
        for hold in self._holds:
            held_from[hold.rank] = min(hold.store, held_from.get(hold.rank, hold.store))
        resting = {armed.fault.rank for armed in self._slow if armed.count}
        for rank in self._ranks:
            rank.is_held = rank.id in resting
            if rank.is_held:
                held_from[rank.id] = 0
        self._delivery.hold(held_from)

    def _apply(self, armed: _Armed, chunk: Chunk) -> Injected | None:
        fault, rank = armed.fault, chunk.rank
        if fault.kind is InjectionKind.EXIT:
            armed.count += len(chunk.launches)
            is_due = armed.count >= (fault.launch or 0)
            return Injected(str(fault), run_failures.injected_exit(rank, fault.launch)) if is_due else None
        if fault.kind is InjectionKind.SLOW:
            cores = set(np.frombuffer(chunk.records, RECORD)["core"].tolist()) - {HOST}
            has_run = fault.core is None or any(core_identity(core)[0] == fault.core for core in cores)
            return Injected(str(fault), run_failures.injected_slowness(rank, fault.core)) if has_run else None
        for signal in self._signals(fault, chunk):
            armed.count += 1
            if armed.count == fault.nth:
                return self._change_signal(fault, chunk, signal)
        return None

    def _signals(self, fault: Injection, chunk: Chunk) -> Iterator[_Signal]:
        rows = np.frombuffer(chunk.records, RECORD)
        flags = [number for number, name in enumerate(self._names[chunk.rank]) if name == fault.flag]
        is_store = (rows["op"] == RecordKind.STORE) | (rows["op"] == RecordKind.ATOMIC)
        for at in np.flatnonzero(is_store & np.isin(rows["buffer"], flags)).tolist():
            row, record = rows[at], self._records[chunk.rank] + at
            if fault.to in (None, row["owner"]) and any(chunk.values.get(record, b"\1")):
                yield _Signal(record, int(row["ref"]), int(row["owner"]), row["op"] == RecordKind.ATOMIC)

    def _change_signal(self, fault: Injection, chunk: Chunk, signal: _Signal) -> Injected:
        rank = chunk.rank
        effect = run_failures.injected_signal(fault.kind, fault.nth, fault.flag, rank, signal.to, signal.is_atomic)
        if fault.kind is InjectionKind.DELAY:
            self._holds.append(_Hold(rank, signal.store, chunk.round + 1 + (fault.rounds or 0)))
        else:
            self._delivery.repeat((rank, signal.store), 0 if fault.kind is InjectionKind.DROP else 2)
        return Injected(str(fault), effect, signal.record)


def _why_not_applied(armed: _Armed) -> str:
    fault = armed.fault
    if fault.kind is InjectionKind.SLOW:
        return f"rank {fault.rank} ran nothing on core {fault.core}"
    if fault.kind is InjectionKind.EXIT:
        return f"the number of rank {fault.rank}'s launches is {armed.count}"
    return f"the number of such signals is {armed.count}"


def naming_faults(finding: Finding, injected: Sequence[Injected]) -> Finding:
    """The finding, with the faults that it follows. One whose accesses all precede a fault does not."""
    records = [site.record for site in finding.sites]
    is_race = finding.kind is Kind.RACE and None not in records
    last = max(record or 0 for record in records) if is_race else float("inf")
    earlier = [(each.fault, each.effect) for each in injected if each.record <= last]
    finding = run_failures.after_faults(finding, earlier)
    # The advice on a hang takes it that a signal which never came was never sent.
    is_dropped = finding.kind is Kind.DEADLOCK and any(each.fault.startswith(InjectionKind.DROP) for each in injected)
    return replace(finding, fix="") if is_dropped else finding
