"""The analysis against a brute-force transitive closure, on random logs.

The model below shares nothing with the analysis: it builds the graph edge by edge, and compares byte by byte.
"""

import itertools
import random
from dataclasses import dataclass, field

import numpy as np
import pytest

from commsim.check.offline.analysis import Analysis, happens_before
from commsim.log.records import (
    RECORD,
    USE,
    BufferEntry,
    Chunk,
    DeliveredStore,
    Deliveries,
    RecordKind,
    StackEntry,
    Sync,
)
from commsim.log.tables import Log

BASE, BLOCKS, PIPES = 1 << 40, 10, (0, 4, 5)
FLAGS = 3  # the first blocks are polled; each access is of whole blocks


@dataclass
class Event:
    rank: int
    core: int
    lane: int
    seq: int
    clock: list
    op: RecordKind
    blocks: list = field(default_factory=list)
    value: int = 0
    key: int = 0
    is_poll: bool = False
    sees: list = field(default_factory=list)
    ref: int = 0


def random_events(rng):
    cores = [(rank, core) for rank in range(3) for core in (0, 2)][: rng.randint(2, 6)]
    counts = {core: [0] * 9 for core in cores}
    clocks = {(core, lane): [0] * 9 for core in cores for lane in PIPES}
    events, history, memory, stores, landings = [], [[] for _ in range(BLOCKS)], [0] * BLOCKS, [0] * 3, []
    waiting = []
    for _ in range(rng.randint(10, 70)):
        core = rng.choice(cores)
        for source, target in itertools.product(PIPES, PIPES):
            if rng.random() < 0.6:
                carried = [*clocks[core, source]]
                carried[source] = counts[core][source]
                clocks[core, target] = [*map(max, clocks[core, target], carried)]
        deed = rng.choice(["poll"] * 4 + ["signal"] * 2 + ["add", "load", "store", "release", "acquire"])
        lane = {"poll": 4, "load": 4, "acquire": 0}.get(deed, 5)
        answers = [key for rank, key in waiting if rank == core[0]]
        if deed == "acquire" and not answers:
            continue
        counts[core][lane] += 1
        event = Event(*core, lane, counts[core][lane], [*clocks[core, lane]], RecordKind.LOAD, ref=len(landings))
        first, step = rng.randrange(BLOCKS - 4), rng.randint(1, 2)
        event.blocks = [rng.randrange(FLAGS)] if deed in ("poll", "signal", "add") else [first, first + step]
        if deed == "poll":
            event.is_poll, event.sees = True, [*history[event.blocks[0]]]
        elif deed == "release":
            event.op, event.blocks, event.ref = RecordKind.RELEASE, [], len(events) + 1
            waiting.append((core[0], event.ref))
        elif deed == "acquire":
            event.op, event.blocks, event.ref = RecordKind.ACQUIRE, [], rng.choice(answers)
        elif deed != "load":
            event.op = RecordKind.ATOMIC if deed == "add" else RecordKind.STORE
            event.value = rng.randint(1, 2) if deed == "signal" else 1000 * (len(events) + 1)
            stores[core[0]] += 1
            event.ref, changed = stores[core[0]], b""
            for block in event.blocks:
                new = event.value + (memory[block] if deed == "add" else 0)
                changed += b"\xff" if new != memory[block] else b"\0"
                if new != memory[block]:
                    history[block] = [*(history[block] if deed == "add" else []), len(events)]
                memory[block] = new
            landings.append(DeliveredStore(core[0], changed, 4, BASE + 32 * event.blocks[0]))
        events.append(event)
    return events, landings


def as_log(events, landings):
    """Each event has a line of its own, so that no pair is merged with another."""
    sites = [StackEntry(-1, "job.py", line, "kernel", False, "") for line in range(len(events))]
    polls = [n for n, event in enumerate(events) if event.is_poll]
    buffer = BufferEntry("memory", "int32", 4, (8 * BLOCKS,), 32 * BLOCKS, 0)
    entries, counts = [Chunk(rank, sites=sites, buffers=[buffer], poll_sites=polls) for rank in range(3)], [0] * 3
    for n, e in enumerate(events):
        row = np.zeros(1, RECORD)
        fields = {"op": e.op, "lane": e.lane, "core": e.core, "site": n, "ref": e.ref, "seq": e.seq, "last": e.seq}
        if e.blocks:
            fields |= {"start": BASE + 32 * e.blocks[0], "length": 32, "number": len(e.blocks)}
            fields["pitch"] = 32 * (e.blocks[-1] - e.blocks[0])
        else:
            fields |= {"detail": Sync.CROSS_CORE_FLAG, "buffer": -1}
        for name, value in {**fields, "clock": e.clock}.items():
            row[name] = value
        uses = np.array([(counts[e.rank], 1, 0, 4)] * e.is_poll, USE)
        values = {counts[e.rank]: np.full(8 * len(e.blocks), e.value, np.int32).tobytes()}
        entries.append(Chunk(e.rank, n, row.tobytes(), uses.tobytes(), values))
        counts[e.rank] += 1
    return Log(3, "910B2", [*entries, Deliveries(0, landings)])


def closure(events, rivals, earlier):
    """`before[a, b]`: a is complete when b begins."""
    size = len(events)
    before = np.zeros((size, size), bool)
    learnt = np.zeros((size, size), bool)
    for b, later in enumerate(events):
        for a, e in enumerate(events[:b]):
            if (e.rank, e.core) == (later.rank, later.core) and later.clock[e.lane] >= e.seq:
                before[:, b] |= before[:, a] | learnt[:, a]
                before[a, b] = True
            if later.op == RecordKind.ACQUIRE and (e.op, e.ref) == (RecordKind.RELEASE, later.ref):
                learnt[:, b] |= before[:, a]
        for store in later.sees:
            learnt[:, b] |= np.logical_and.reduce([before[:, store], *(earlier[:, r] for r in rivals[store])])
    return before


def brute_force(events):
    rivals, before = [set() for _ in events], None
    while True:
        before, earlier = closure(events, rivals, before), before

        def arrived(a, b, block, before=before):
            polls = [p for p, e in enumerate(events) if a in e.sees and e.blocks == [block]]
            return before[a, b] or any(before[p, b] for p in polls)

        races, rivals = set(), [set() for _ in events]
        for (a, one), (b, other) in itertools.combinations(enumerate(events), 2):
            if one.is_poll or other.is_poll or (one.op == other.op and one.op != RecordKind.STORE):
                continue
            for block in set(one.blocks) & set(other.blocks):
                if not arrived(a, b, block):
                    if one.op == other.op and one.value == other.value:
                        rivals[a].add(b)
                        rivals[b].add(a)
                    else:
                        races.add((a, b, block))
        if earlier is not None and np.array_equal(before, earlier):
            break
    harmless = {
        (a, b, block)
        for a, b, block in races
        for store, load in ((a, b), (b, a))
        if events[load].op == RecordKind.LOAD and any(arrived(rival, load, block) for rival in rivals[store])
    }
    return before, {race[:2] for race in races - harmless}


@pytest.mark.parametrize("seed", range(4))
def test_order_and_races_equal_those_of_the_closure(seed):
    rng, racy, crossing = random.Random(seed), 0, 0
    for _ in range(60):
        events, landings = random_events(rng)
        before, races = brute_force(events)
        analysis = Analysis(as_log(events, landings))
        first, second = np.triu_indices(len(events), 1)
        assert np.array_equal(analysis.order.ordered(first, second), before[first, second])
        assert happens_before(analysis.order.log).is_same(analysis.order)
        assert {race[:2] for race in analysis.races if not events[race.second].is_poll} == races
        assert all(len(finding.sites) == 2 for finding in analysis.findings())
        for a, b in zip(*np.nonzero(before), strict=True):
            crossing += events[a].rank != events[b].rank
        for a, b in rng.sample(np.argwhere(before).tolist(), min(5, before.sum())):
            chain = analysis.order.chain(a, b)
            assert (chain[0], chain[-1]) == (a, b)
        racy += bool(races)
    assert racy > 20 and crossing > 200, "the logs are too simple to test anything"
