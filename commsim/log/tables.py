"""A whole window log, joined into tables whose numbers hold for all ranks."""

from collections.abc import Iterable
from functools import cached_property
from operator import attrgetter

import numpy as np
from msgspec.structs import replace

from ..chips import find_chip
from ..diagnostics.accesses import Access, AccessKind
from ..diagnostics.findings import Finding, Site
from ..memory.buffer import label
from ..memory.footprint import Bursts
from ..memory.pattern import Array
from ..memory.poison import COMPUTED, FRESH, RANK_SHIFT
from ..pipes import HOST
from .records import (
    FREES,
    RECORD,
    USE,
    BufferEntry,
    Chunk,
    DeliveredStore,
    Deliveries,
    Ending,
    Entry,
    GroupEntry,
    Injected,
    LaunchEntry,
    Origin,
    Probed,
    RecordKind,
    StackEntry,
    UninitUse,
)
from .relocation import Relocation
from .stacks import make_site
from .thread_steps import Purpose, Region, ThreadStep

_RANK = np.int16  # NumPy sorts 16-bit keys in linear time
_KINDS: tuple[AccessKind, ...] = ("read", "write", "atomic", "write-back")  # by RecordKind


class Log:
    """Records are in the order of the log: by round, then by rank. No record precedes one that it follows.

    Every site, buffer and record number in here is the job's, not a rank's. Equal call stacks and equal
    allocations of different ranks have one number. No two private allocations share an address; see `relocation`.
    """

    def __init__(self, ranks: int, chip: str, entries: Iterable[Entry]) -> None:
        self.ranks = ranks
        self.chip = find_chip(chip)
        self.sites: list[StackEntry] = []
        self.buffers: list[BufferEntry] = []
        self.allocations: list[list[int]] = [[] for _ in range(ranks)]
        """Each rank's buffers, in the order in which it made them."""
        self.groups: dict[int, GroupEntry] = {}
        self.launches: list[list[LaunchEntry]] = [[] for _ in range(ranks)]
        self.values: dict[int, bytes] = {}
        self.thread_steps: list[tuple[int, ThreadStep]] = []
        """What SIMT threads did, in the order of the log, each with its rank."""
        self.thread_rounds: list[int] = []
        self.spares: list[tuple[int, int, int]] = []
        self.poll_spares: list[tuple[int, int, int]] = []
        """See `Probed` for both."""
        self.poll_sites: set[int] = set()
        self.declared_polls: set[int] = set()
        self.spin_sites: set[int] = set()
        self.deliveries: list[DeliveredStore] = []
        self.uninit_uses: list[tuple[int, UninitUse]] = []
        self.used_tails: set[int] = set()
        self.findings: list[Finding] = []
        """Those that the ranks made while they ran."""
        self.endings: dict[int, Ending] = {}
        self.injected: list[Injected] = []
        self._origins: list[list[Origin]] = [[] for _ in range(ranks)]
        self._site_of: list[list[int]] = [[] for _ in range(ranks)]
        self._numbers: dict[StackEntry | BufferEntry, int] = {}
        chunks, probes = [], []
        for entry in entries:
            if isinstance(entry, Chunk):
                chunks.append(entry)
                self._add_names(entry)
            elif isinstance(entry, Deliveries):
                self.deliveries += entry.landings
            else:
                probes.append(entry)
        self._join_records(chunks)
        self._join_thread_steps(chunks)
        self.relocation = self._relocate()
        self._renumber_records()
        for probed in probes:
            self.learn(probed)

    def learn(self, probed: Probed) -> None:
        self.poll_sites = self.poll_sites.union(probed.sites).difference(probed.plain)
        self.used_tails.update(probed.used_tails)
        purposes = {(site, act): purpose for site, act, purpose in probed.purposes}
        for _, step in self.thread_steps if purposes else ():
            if step.purpose is not Purpose.DISCARDED:
                step.purpose = purposes.get((step.site, step.act), step.purpose)
        for place, leeway in probed.leeway.items():
            self.thread_steps[place][1].leeway = leeway
        self.spares += probed.spares
        self.poll_spares += probed.poll_spares

    @cached_property
    def delivery_number(self) -> Array:
        """For each store, its place in `deliveries`; -1 for other records, and for a store that was never delivered."""
        op = self.records["op"]
        return self.delivery_of(
            self.rank, np.where((op >= RecordKind.STORE) & (op <= RecordKind.WRITE_BACK), self.records["ref"], 0)
        )

    @cached_property
    def core_key(self) -> Array:
        """For each record, a number that only the records of its rank and core share."""
        return np.asarray(self.rank.astype(np.int64) << 32 | self.records["core"] + 1)

    def same_core_and_launch(self, record: int) -> Array:
        """The records that share both with this one, in order."""
        return self._by_core_and_launch[int(self.core_key[record]), int(self.records["launch"][record])]

    @cached_property
    def _by_core_and_launch(self) -> dict[tuple[int, int], Array]:
        keys = np.stack([self.core_key, self.records["launch"]])
        order = np.lexsort(keys)
        firsts = np.flatnonzero(np.diff(keys[:, order], prepend=-1).any(axis=0))
        return dict(zip(map(tuple, keys[:, order[firsts]].T.tolist()), np.split(order, firsts[1:]), strict=True))

    def delivery_of(self, rank: Array, number: Array) -> Array:
        """The places in `deliveries` of stores, by their numbers in their ranks; -1 for 0, or if undelivered."""
        by_rank = np.fromiter(map(attrgetter("rank"), self.deliveries), _RANK, len(self.deliveries))
        places = np.append(np.argsort(by_rank, kind="stable"), -1)
        counts = np.bincount(by_rank, minlength=self.ranks)
        is_delivered = (number > 0) & (number <= counts[rank])
        found: Array = places[np.where(is_delivered, (np.cumsum(counts) - counts)[rank] + number - 1, -1)]
        return found

    def is_poll(self) -> Array:
        """For each record. It is not cached, since trials change the poll sites."""
        return np.asarray(
            (self.records["op"] == RecordKind.LOAD) & np.isin(self.records["site"], list(self.poll_sites))
        )

    def stack(self, site: int) -> tuple[tuple[str, int], ...]:
        """A site's lines, by which it is known in another log."""
        return (
            () if site < 0 else (*self.stack(self.sites[site].caller), (self.sites[site].file, self.sites[site].line))
        )

    def begun_launches(self, rank: int) -> list[LaunchEntry]:
        """Up to the last in which a core has stalled. A stream may hold more."""
        stalls = self.endings[rank].stalls if rank in self.endings else ()
        numbers = [stall.launch for stall in stalls if stall.core != HOST]
        return self.launches[rank][: max(numbers, default=0) or None]

    def sites_of(self, rank: int) -> list[int]:
        """By the rank's own numbers."""
        return self._site_of[rank]

    def own_site(self, rank: int, site: int) -> int:
        """The number that a rank has for a site."""
        return self._site_of[rank].index(site) if site >= 0 else int(site)

    def footprint(self, record: int) -> Bursts:
        row = self.records[record]
        return Bursts(int(row["start"]), int(row["length"]), int(row["number"]), int(row["pitch"]))

    def buffer(self, record: int) -> BufferEntry:
        return self.buffers[int(self.records["buffer"][record])]

    def label(self, record: int, low: int | None = None, high: int | None = None) -> str:
        """Such as `inbox[0:64]`: the bytes that an access spans, or the physical addresses [low, high)."""
        footprint, buffer = self.footprint(record), self.buffer(record)
        base = footprint.start - int(self.records["offset"][record])
        low, high = (footprint.start if low is None else low), (footprint.end if high is None else high)
        return label(buffer.name, buffer.itemsize, low - base, high - base)

    def site(self, record: int) -> Site:
        row = self.records[record]
        place = (int(row["site"]), int(self.rank[record]), int(row["core"]), int(row["lane"]))
        return make_site(self.sites, *place, record=int(record))

    def access(self, record: int, low: int | None = None, high: int | None = None) -> Access:
        """What a finding may say of a load or a store, or of its part in [low, high)."""
        row, buffer, elements = self.records[record], self.buffer(record), self.label(record, low, high)
        place = buffer.name, elements, int(row["owner"]), buffer.dtype
        kind: AccessKind = "free" if (row["op"], row["detail"]) == (RecordKind.STORE, FREES) else _KINDS[row["op"]]
        return Access(self.site(record), kind, *place, is_raw=buffer.is_whole_window)

    def origin(self, tag: int) -> tuple[int, Origin]:
        """The rank on which the uninitialised data with this poison tag arose, and how."""
        rank, index = divmod(tag & ~COMPUTED, 1 << RANK_SHIFT)
        return rank, self._origins[rank][index - FRESH - 1]

    def _add_names(self, chunk: Chunk) -> None:
        rank, site_of = chunk.rank, self._site_of[chunk.rank]

        def site(number: int) -> int:
            return site_of[number] if number >= 0 else number

        for stack in chunk.sites:
            site_of.append(self._number(replace(stack, caller=site(stack.caller)), self.sites))
        for buffer in chunk.buffers:
            self.allocations[rank].append(self._number(replace(buffer, site=site(buffer.site)), self.buffers))
        for group in chunk.groups:
            self.groups.setdefault(group.id, group)
        self.declared_polls.update(map(site, chunk.poll_sites))
        self.spin_sites.update(map(site, chunk.spin_sites))
        self.poll_sites.update(map(site, chunk.poll_sites + chunk.spin_sites))
        self.launches[rank] += [replace(each, site=site(each.site)) for each in chunk.launches]
        self._origins[rank] += [replace(each, site=site(each.site)) for each in chunk.origins]
        self.uninit_uses += [(rank, replace(each, site=site(each.site))) for each in chunk.junk_uses]
        self.findings += chunk.findings
        if chunk.ending is not None:
            stalls = tuple(replace(each, site=site(each.site)) for each in chunk.ending.stalls)
            unflushed = tuple(replace(each, site=site(each.site)) for each in chunk.ending.unflushed)
            self.endings[rank] = replace(chunk.ending, stalls=stalls, unflushed=unflushed)

    def _number(self, entry: StackEntry | BufferEntry, table: list[StackEntry] | list[BufferEntry]) -> int:
        if entry not in self._numbers:
            self._numbers[entry] = len(table)
            table.append(entry)  # type: ignore[arg-type]
        return self._numbers[entry]

    def _join_thread_steps(self, chunks: list[Chunk]) -> None:
        total, own = 0, [0] * self.ranks
        for chunk in chunks:
            site_of, others = self._site_of[chunk.rank], total - own[chunk.rank]
            self.thread_steps += [
                (chunk.rank, replace(step, site=site_of[step.site], position=step.position + others))
                for step in chunk.threads
            ]
            self.thread_rounds += [chunk.round] * len(chunk.threads)
            own[chunk.rank] += len(chunk.records) // RECORD.itemsize
            total = others + own[chunk.rank]

    def _join_records(self, chunks: list[Chunk]) -> None:
        self.records: Array = np.frombuffer(bytearray().join(chunk.records for chunk in chunks), RECORD)
        sizes = [len(chunk.records) // RECORD.itemsize for chunk in chunks]
        owners = np.array([chunk.rank for chunk in chunks], np.int32)
        self.rank: Array = np.repeat(owners, sizes)
        self.round: Array = np.repeat(np.array([chunk.round for chunk in chunks], np.int32), sizes)
        counts = np.bincount(self.rank, minlength=self.ranks)
        self.of_rank: list[Array] = np.split(np.argsort(self.rank.astype(_RANK), kind="stable"), np.cumsum(counts)[:-1])
        """Each rank's records, so that `of_rank[r][n]` is the one that rank r counts as its n-th."""
        self.uses: Array = np.frombuffer(bytearray().join(chunk.uses for chunk in chunks), USE)
        user = np.repeat(owners, [len(chunk.uses) // USE.itemsize for chunk in chunks])
        self.uses["record"] = np.concatenate(self.of_rank)[(np.cumsum(counts) - counts)[user] + self.uses["record"]]
        for chunk in chunks:
            if chunk.values:
                numbers = self.of_rank[chunk.rank][list(chunk.values)].tolist()
                self.values.update(zip(numbers, chunk.values.values(), strict=True))
            for each in chunk.injected:
                record = int(self.of_rank[chunk.rank][each.record]) if each.record >= 0 else -1
                self.injected.append(replace(each, record=record))
        for rank, ending in self.endings.items():
            stalls = tuple(
                replace(s, watched=tuple(replace(w, record=int(self.of_rank[rank][w.record])) for w in s.watched))
                for s in ending.stalls
            )
            self.endings[rank] = replace(ending, stalls=stalls)

    def _relocate(self) -> Relocation:
        """Records must still have their rank's own numbers for buffers."""
        records, counts = self.records, np.array([len(each) + 1 for each in self.allocations])
        firsts = np.cumsum(counts) - counts  # each rank's first entry stands for buffer -1
        private_bytes = [0 if each.window else each.nbytes for each in self.buffers]
        sizes = np.array([*private_bytes, 0], np.int64)[[n for each in self.allocations for n in (-1, *each)]]
        starts, allocation = np.zeros_like(sizes), (firsts + 1)[self.rank] + records["buffer"]
        starts[allocation] = records["start"] - records["offset"]
        private = Region.PRIVATE
        for rank, target in {(rank, step.target) for rank, step in self.thread_steps if step.target.region is private}:
            starts[firsts[rank] + 1 + target.buffer] = target.start
        relocation = Relocation(np.where(sizes > 0, starts, 0), sizes, firsts)
        if not relocation.shifts.any():
            return relocation
        shifts = relocation.shifts[allocation]
        records["start"] += shifts
        moved = np.flatnonzero((shifts != 0) & (self.delivery_number >= 0))
        for place, shift in dict(
            zip(self.delivery_number[moved].tolist(), shifts[moved].tolist(), strict=True)
        ).items():
            self.deliveries[place] = replace(self.deliveries[place], start=self.deliveries[place].start + shift)
        for place, (rank, step) in enumerate(self.thread_steps):
            if step.target.region is not private:
                continue
            shift = int(relocation.shifts[firsts[rank] + 1 + step.target.buffer])
            addresses = (np.frombuffer(step.addresses, np.int64) + shift).tobytes()
            target = replace(step.target, start=step.target.start + shift)
            self.thread_steps[place] = rank, replace(step, addresses=addresses, target=target)
        for rank, ending in self.endings.items():
            unflushed = tuple(replace(each, start=relocation.in_log(each.start)) for each in ending.unflushed)
            self.endings[rank] = replace(ending, unflushed=unflushed)
        return relocation

    def _renumber_records(self) -> None:
        for name, tables in (("site", self._site_of), ("buffer", self.allocations)):
            column = self.records[name].copy()
            for records, numbers in zip(self.of_rank, tables, strict=True):
                column[records] = np.array([*numbers, -1])[column[records]]
            self.records[name] = column
