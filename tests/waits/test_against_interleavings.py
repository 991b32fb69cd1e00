"""Random protocols, judged by trying every interleaving of their steps. Plain `run` must agree.

They are `handshakes` and `ways_to_wait`, each in Python, in C++ and in SIMT threads.
"""

from collections import Counter
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import pytest
from steps import World, block, copy, get, on, put
from waits.handshakes import can_go_wrong, is_due, protocol
from waits.ways_to_wait import WAYS, is_faulty, way

from commsim import cce, native, simt
from commsim.frontends.cpp.calls import calls
from commsim.runtime.job import Job, Program
from commsim.runtime.launcher import execute, pack
from commsim.runtime.settings import Settings
from commsim.simt import blockIdx, threadIdx, volatile

STEP_KINDS = ["write", "set", "add", "read", "at least", "exactly"]
ADD, READ, AT_LEAST, EXACTLY = range(2, 6)
CPP_STYLES = 3, 4, 3  # of loads, waits and reads


def load_by_scalar(pointer, ub):
    cce.dcci(pointer, cce.SINGLE_CACHE_LINE)
    return pointer[0]


def kernel(w, steps, load, is_primed, moves_data):
    ub = block()
    for step in steps:
        pointer = on((w.flags if step.area else w.data) + step.word, step.owner)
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
        self._block, self._row, self._time = block(), cce.alloc_ub(24, np.int32), 0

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

    def now(self):
        """Python kernels have no clock."""
        self._time += 1
        return self._time


def wait_in_a_way(io, way):
    for step in range(way.delays[not io.is_writer]):
        io.put(16 + io.is_writer, step + 1)
        io.get(16 + io.is_writer)
    WAYS[way.kind](io, way.a, way.b, way.many)


def in_python(random, chosen, programs, copies_reads):
    """Returns a `main`, and its number of ranks."""
    load, is_primed, moves_data = random.choice([get, load_by_scalar]), random.random() < 0.5, random.random() < 0.3
    moves_data |= copies_reads

    def main(rank):
        w = World(rank)
        if chosen:
            rank.launch(lambda: wait_in_a_way(Io(w, [get, load_by_scalar][chosen.load]), chosen))
        else:
            rank.launch(kernel, w, programs[rank.id], load, is_primed, moves_data)
        rank.to_host(w.out)

    return main, 2 if chosen else len(programs)


def as_numbers(program):
    return [(STEP_KINDS.index(each.kind), each.owner, each.word, each.value) for each in program]


def in_cpp(random, chosen, programs, copies_reads):
    kernels = native.load(Path(__file__).with_name("ways_to_wait.cpp" if chosen else "handshakes.cpp"))
    style = [random.randrange(choices) for choices in CPP_STYLES]
    style[-1] *= not copies_reads

    def main(rank):
        window, out = rank.world.alloc(512, np.int32), rank.zeros(64, np.int32)
        if chosen:
            arguments = *chosen[:4], chosen.delays[rank.id], chosen.load
        else:
            rows = as_numbers(programs[rank.id])
            arguments = rank.to_device(np.int32(rows)), len(rows), *style
        rank.launch(kernels.run, rank.hccl_context, window, out, *arguments)
        rank.to_host(out)

    return main, 2 if chosen else len(programs)


class ThreadIo(NamedTuple):
    """`Io` for one thread. A row's blocks are 64-bit words."""

    is_writer: bool
    words: object
    out: object
    own: list
    """The row, and how many results it has left."""

    def get(self, word):
        return volatile(self.words)[32 * word]

    def put(self, word, value):
        simt.asc_threadfence()
        self.words[32 * word] = value

    def put_row(self, word, value):
        for n in range(3):
            self.words.view(np.int64)[16 * (word + n)] = value << 32 | value

    def get_row(self, word):
        row = volatile(self.words.view(np.int64) + 16 * word)
        self.own[0] = row[0]
        self.own[1] = row[16]
        self.own[2] = row[32]

    def in_row(self, block, word):
        return np.int32(self.own[block] >> 32 * word)

    def result(self, value):
        self.own[3] += 1
        self.out[self.own[3]] = value

    def trap(self):
        raise TimeoutError

    def now(self):
        return np.int64(simt.clock()) // 1000


def shake_hands(steps, memories, out):
    """A step's kind is a number here, since only numbers may differ between warps."""
    for kind, owner, place, value in steps:
        word = memories[owner] + 2 * place
        if kind == READ:
            out[0] = volatile(word)[0]
        elif kind >= AT_LEAST:
            while (held := volatile(word)[0]) < value or (held > value and kind == EXACTLY):
                pass
        else:
            simt.asc_threadfence()
            if kind == ADD:
                simt.asc_atomic_add(word, value)
            else:
                word[0] = value


def in_threads(random, chosen, programs, copies_reads):
    """The sides are ranks, cores or warps."""
    sides, placement = 2 if chosen else len(programs), random.choice(["ranks", "cores", "warps"])
    tables = [*map(as_numbers, programs or ())]

    def function(rank, memories, out):
        me = {"ranks": rank, "cores": blockIdx.x, "warps": threadIdx.x // 32}[placement]
        for side in range(sides):
            if me == side and threadIdx.x % 32 == 0 and not chosen:
                shake_hands(tables[side], memories, out + 32 * side)
            elif me == side and threadIdx.x % 32 == 0 and side == 0:
                wait_in_a_way(ThreadIo(True, memories[1], out, [np.int64(0)] * 4), chosen)
            elif me == side and threadIdx.x % 32 == 0:
                wait_in_a_way(ThreadIo(False, memories[1], out, [np.int64(0)] * 4), chosen)

    def main(rank):
        window, out = rank.world.alloc(1024, np.int32), rank.zeros(128, np.int32)
        memories = [on(window, n) if placement == "ranks" else rank.zeros(1024, np.int32) for n in range(sides)]
        threads, blocks = 32 * sides if placement == "warps" else 1, sides if placement == "cores" else 1
        rank.launch(simt.asc_vf_call, function, threads, rank.id, memories, out, blocks=blocks)
        rank.to_host(out)

    return main, sides if placement == "ranks" else 1


LANGUAGES = {"python": in_python, "cpp": in_cpp, "simt": in_threads}
SLOW = {"python": 900, "cpp": 900, "simt": 300}


def judged(language, seeds, copies_reads=False):
    """For each seed: whether its protocol is faulty, and what was found.

    Each job is run as by plain `run`, but all in one hub. The size of its windows tells a rank which it is in.
    """
    mains, runs, faulty = [], [], []
    for number, seed in enumerate(seeds):
        random = Random(f"{language} {seed}")
        chosen, programs = (way(random, seed - seed // 4 - 1), None) if seed % 4 else (None, protocol(random))
        main, ranks = LANGUAGES[language](random, chosen, programs, copies_reads)
        chip = {"chip": "950"} if language == "simt" else {}
        mains.append(main)
        runs.append(Settings(ranks, window_bytes=(1 << 20) + number, **chip).under(None))
        faulty.append(is_faulty(chosen) if chosen else can_go_wrong(programs))

    def load():
        calls()  # once, and not in every rank
        return Program(lambda rank: mains[rank.world.window_bytes - (1 << 20)](rank))

    return dict(
        zip(
            seeds,
            zip(faulty, execute(pack(Job(load, tuple(runs), tries_fixes=False), __name__)), strict=True),
            strict=True,
        )
    )


def verdict(is_faulty, outcome):
    if outcome.shortfall == "no replay":
        return "not repeated"
    return [["quiet", "false alarm"], ["missed", "found"]][is_faulty][bool(outcome.findings)]


@pytest.mark.parametrize(
    ("language", "seeds"),
    [
        *((language, range(n, 18, 3)) for n, language in enumerate(LANGUAGES)),
        ("simt", [56, 115, 177]),  # sides that are warps; a flag's first value
        *(
            pytest.param(each, range(n, n + 50), marks=pytest.mark.slow)
            for each in SLOW
            for n in range(0, SLOW[each], 50)
        ),
    ],
    ids=str,
)
def test_a_protocol_is_reported_exactly_if_it_can_go_wrong(language, seeds, record_property):
    results = judged(language, seeds)
    verdicts = {seed: verdict(*result) for seed, result in results.items()}
    record_property("verdicts", dict(Counter(verdicts.values())))
    # The judge counts every unordered read, but one in a wait's loop whose value is dropped is harmless.
    if missed := [seed for seed, each in verdicts.items() if each == "missed"]:
        assert len(missed) <= len(seeds) // 25
        verdicts |= {seed: verdict(*result) for seed, result in judged(language, missed, copies_reads=True).items()}
    right = {seed for seed, each in verdicts.items() if each in ("quiet", "found")}
    right |= {seed for seed in missed if "budget" in results[seed][1].shortfall}  # the last line says so
    wrong = {seed: each for seed, each in verdicts.items() if seed not in right}
    assert wrong == {}, [str(finding) for seed in wrong for finding in results[seed][1].findings]
