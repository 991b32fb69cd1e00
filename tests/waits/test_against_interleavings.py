"""Random protocols, judged by trying every interleaving of their steps. Plain `run` must agree.

The handshakes are made here, and the other kinds of wait in `ways_to_wait`. Each step is complete before the next, so
a handshake races exactly if two conflicting steps can be due at once.
"""

import itertools
from functools import partial
from random import Random
from typing import NamedTuple

import numpy as np
import pytest
from steps import World, block, copy, get, on, put
from waits.ways_to_wait import WAYS, is_faulty, way

from commsim import cce
from commsim.runtime.job import Job, Program
from commsim.runtime.launcher import execute, pack
from commsim.runtime.settings import Settings

SLOTS, FLAGS, ACKS = range(3)


class Step(NamedTuple):
    kind: str
    owner: int
    area: int
    cell: int
    value: int = 0

    @property
    def place(self):
        return self[1:4]


def handshake(random, area, targets, sources):
    """Returns the makers of its signals and of its waits; each takes a rank and a turn."""
    style, test = random.choice(["count", "epoch", "clear", "subtract"]), random.choice(["at least", "exactly"])
    depth, short = random.choice([1, 2]), random.random() < 0.1 and test == "at least"
    is_shared = style in ("count", "subtract") and random.random() < 0.5

    def cell(sender, turn):
        return (0 if is_shared else sender) * 2 + turn % depth

    def signal(me, turn):
        kind, value = {"epoch": ("set", turn + 1), "clear": ("set", 1)}.get(style, ("add", 1))
        return [Step(kind, peer, area, cell(me, turn), value) for peer in targets(me)]

    def wait(me, turn):
        cells, each = dict.fromkeys(cell(peer, turn) for peer in sources(me)), len(sources(me)) if is_shared else 1
        due = {"count": each * (turn // depth + 1), "epoch": turn + 1}.get(style, each)
        resets = {"clear": [("set", 0)], "subtract": [("add", -due)]}.get(style, [])
        return [Step(kind, me, area, at, value) for kind, value in [(test, due - short), *resets] for at in cells]

    return signal, wait


def protocol(random):
    """Each rank's steps."""
    ranks, depth, turns = random.choice([2, 3]), random.choice([1, 2]), random.choice([2, 3, 5])
    offsets = random.choice([[1], range(1, ranks)])

    def targets(me):
        return [(me + offset) % ranks for offset in offsets]

    def sources(me):
        return [(me - offset) % ranks for offset in offsets]

    phases = [
        lambda me, turn: [Step("write", peer, SLOTS, me * 2 + turn % depth, 5) for peer in targets(me)],
        *handshake(random, FLAGS, targets, sources),
        lambda me, turn: [Step("read", me, SLOTS, peer * 2 + turn % depth) for peer in sources(me)],
        *(handshake(random, ACKS, sources, targets) if random.random() < 0.7 else ()),
    ]
    if random.random() < 0.25:
        at = random.randrange(len(phases) - 1)
        phases[at : at + 2] = phases[at + 1], phases[at]
    return [[step for turn in range(turns) for phase in phases for step in phase(me, turn)] for me in range(ranks)]


def is_due(step, memory):
    held = memory.get(step.place, 0)
    return {"at least": held >= step.value, "exactly": held == step.value}.get(step.kind, True)


def conflict(one, other):
    kinds = {one.kind, other.kind}
    flags_clash = kinds == {"set", "add"} or (kinds == {"set"} and one.value != other.value)
    return one.place == other.place and ("write" in kinds or flags_clash)


def can_go_wrong(programs):
    seen, pending = set(), [((0,) * len(programs), {})]
    while pending:
        counters, memory = pending.pop()
        nexts = {me: programs[me][at] for me, at in enumerate(counters) if at < len(programs[me])}
        due = {me: step for me, step in nexts.items() if is_due(step, memory)}
        if (nexts and not due) or any(conflict(*pair) for pair in itertools.combinations(due.values(), 2)):
            return True
        for me, step in due.items():
            effects = {"set": step.value, "add": memory.get(step.place, 0) + step.value}
            after = memory | {step.place: effects[step.kind]} if step.kind in effects else memory
            moved = tuple(at + (rank == me) for rank, at in enumerate(counters))
            if (state := (moved, frozenset(after.items()))) not in seen:
                seen.add(state)
                pending.append((moved, after))
    return False


def load_by_scalar(pointer, ub):
    cce.dcci(pointer, cce.SINGLE_CACHE_LINE)
    return pointer[0]


def kernel(w, steps, load, is_primed, moves_data):
    ub = block()
    for step in steps:
        pointer = on((w.flags if step.area else w.data) + 16 * (step.cell + 6 * step.area), step.owner)
        if step.kind in ("write", "set", "add"):
            put(pointer, step.value, add=step.kind == "add", ub=ub)
        elif step.kind == "read":
            copy(w.out, pointer) if moves_data else load(pointer, ub)
        elif not (is_primed and is_due(step, {step.place: load(pointer, ub)})):
            while not is_due(step, {step.place: load(pointer, ub)}):
                pass


class Io:
    """What the protocols of `ways_to_wait` call."""

    def __init__(self, w, load):
        self.is_writer, self._window, self._out, self._load = w.me == 0, on(w.data, 1), w.out, load
        self._block, self._row = block(), cce.alloc_ub(24, np.int32)

    def get(self, word):
        return self._load(self._window + 16 * word, self._block)

    def put(self, word, value):
        put(self._window + 16 * word, value, ub=self._block)

    def put_row(self, word, value):
        for n in range(24):
            self._row[n] = value
        cce.pipe_barrier(cce.PIPE_ALL)
        cce.copy_ubuf_to_gm(self._window + 16 * word, self._row, 0, 3, 1, 0, 1)

    def get_row(self, word):
        cce.copy_gm_to_ubuf(self._row, self._window + 16 * word, 0, 3, 1, 1, 0)
        cce.pipe_barrier(cce.PIPE_ALL)

    def in_row(self, block, word):
        return self._row[8 * block + word]

    def result(self, value):
        self._out += 8
        put(self._out, value, ub=self._block)

    def trap(self):
        raise TimeoutError


def wait_in_a_way(w, way):
    io = Io(w, [get, load_by_scalar][way.load])
    for step in range(way.delays[w.me]):
        io.put(16 + io.is_writer, step + 1)
        io.get(16 + io.is_writer)
    WAYS[way.kind](io, way.a, way.b, way.many)


def python_job(seed):
    """Its `main`, its ranks, and whether it is faulty."""
    random = Random(seed)
    if seed % 3:
        chosen = way(random)
        return (
            lambda rank: (rank.launch(wait_in_a_way, w := World(rank), chosen), rank.to_host(w.out)),
            2,
            is_faulty(chosen),
        )
    programs = protocol(random)
    style = random.choice([get, load_by_scalar]), random.random() < 0.5, random.random() < 0.3
    return (
        lambda rank: rank.launch(kernel, World(rank), programs[rank.id], *style),
        len(programs),
        can_go_wrong(programs),
    )


def wrong_verdicts(make_job, seeds):
    """Each job is run as by plain `run`, but all in one hub. The size of its windows tells a rank which it is in."""
    jobs = [make_job(seed) for seed in seeds]
    mains = [main for main, _, _ in jobs]
    runs = [Settings(ranks, window_bytes=(1 << 20) + n).under(None) for n, (_, ranks, _) in enumerate(jobs)]
    load = partial(Program, lambda rank: mains[rank.world.window_bytes - (1 << 20)](rank))
    outcomes = execute(pack(Job(load, tuple(runs), tries_fixes=False), __name__))
    return {
        seed: [str(each) for each in outcome.findings] or "missed"
        for seed, (_, _, is_wrong), outcome in zip(seeds, jobs, outcomes, strict=True)
        if bool(outcome.findings) != is_wrong or outcome.shortfall == "no replay"
    }


def batches(quick, total):
    return [
        range(quick),
        *(pytest.param(range(n, n + 50), marks=pytest.mark.slow) for n in range(100, 100 + total, 50)),
    ]


@pytest.mark.parametrize("seeds", batches(24, 1000), ids=lambda seeds: f"from {seeds[0]}")
def test_a_protocol_is_reported_exactly_if_it_can_go_wrong(seeds):
    assert wrong_verdicts(python_job, seeds) == {}
