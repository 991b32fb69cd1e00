"""A kernel's loop that issues no instruction is a deadlock if it cannot end, and runs to its end otherwise."""

import contextlib
import itertools
import signal
import threading
import time
from pathlib import Path

import numpy as np
from kit import sources
from steps import World, block, get, on

import commsim
from commsim.runtime.signals import LOOK
from commsim.waits.idle_loops import IdleWatch
from commsim.waits.repetition import Repetition
from commsim.waits.spin import Spin

SHARED = {"ready": False}


def bare(ready):
    while not ready: pass  # stuck  # fmt: skip  # noqa: E701


def counting(ready):
    spins = 0
    while not ready:  # stuck
        spins += 1  # stuck
        if spins % 10**9 == 0:
            print("still waiting", spins)


def sleeping(ready):
    while ready == 0:
        time.sleep(0.01)  # stuck


def through_a_helper(ready):
    def is_set():
        return any(SHARED[key] for key in SHARED)

    while True:
        if is_set():  # stuck
            break


def scanning(ready):
    flags = np.zeros(4)
    while not flags.any():  # stuck
        for place in range(4):
            flags[place] = ready


def by_count(ready):
    for _ in itertools.count():
        if ready:  # stuck
            break


def test_an_endless_loop_is_a_deadlock_at_its_line():
    loops = [bare, counting, sleeping, through_a_helper, scanning, by_count]

    def main(rank):
        rank.launch(lambda flag: loops[rank.id](flag[0]), rank.zeros(8, np.int32), blocks=2)

    findings = commsim.run(main, len(loops)).findings
    assert sorted((each.ranks, each.kind, each.count) for each in findings) == [((n,), "deadlock", 2) for n in range(6)]
    assert all("never ends" in each.message and "# stuck" in sources(each)[0] for each in findings)


def counted():
    turns = 0
    while turns < 3_000_000:
        turns += 1


def timed():
    end = time.monotonic() + 0.25
    while time.monotonic() < end:
        pass


def iterated():
    items = itertools.repeat(1, 3_000_000)
    while next(items, 0):
        pass


def inner_for():
    while True:
        for _ in itertools.repeat(None, 12_000_000):
            pass
        break


def by_chance():
    while np.random.randint(300_000):
        pass


def by_a_thread():
    done = []
    threading.Timer(0.25, done.append, [1]).start()
    while not done:
        pass


def by_the_outside():
    clock = Path("/proc/uptime")
    end = float(clock.read_text().split()[0]) + 0.25
    while float(clock.read_text().split()[0]) < end:
        pass


def by_an_exception():
    items, place, total = [1] * 2_000_000, 0, 0
    with contextlib.suppress(IndexError):
        while True:
            total += items[place]
            place += 1


def by_an_alias():
    alias = done = np.zeros(1)
    steps = 0
    while not done[0]:
        steps += 1
        if steps > 2_000_000:
            alias += 1


def with_a_long_integer():
    number = 7**30_000
    while number > 1:
        number //= 3


def counted_by_count():
    for step in itertools.count():
        if step > 5_000_000:
            break


FINITE = [counted, timed, iterated, inner_for, by_chance, by_a_thread, by_the_outside]
FINITE += [by_an_exception, by_an_alias, with_a_long_integer, counted_by_count]


def test_slow_but_finite_code_runs_to_its_end():
    """Looks come every 50 ms, and the second one traces the loop."""

    def main(rank):
        for loop in FINITE:
            rank.launch(loop)

    assert commsim.run(main, 1).findings == []


def test_looks_that_come_at_any_time_spoil_no_proof():
    """They come when a rank is slow to report, as on a busy machine. Proofs that a loop repeats trace it too."""

    def kernel(w):
        ub = block()
        while not get(on(w.flags, 0), ub):
            pass

    def after_two_looks(method):
        def looked_at(*args, **named):
            signal.raise_signal(LOOK)
            signal.raise_signal(LOOK)
            return method(*args, **named)

        looked_at.__code__ = looked_at.__code__.replace(co_filename=method.__code__.co_filename)  # no kernel's frame
        return looked_at

    def main(rank):
        Repetition.is_proven, Spin.repeats = map(after_two_looks, (Repetition.is_proven, Spin.repeats))
        rank.launch(kernel, World(rank))

    (hang,) = commsim.run(main, 1, spin_turns=30).findings
    assert hang.kind == "deadlock" and "given up after" not in hang.why


def test_a_look_that_interrupts_another_does_nothing():
    """Under load, the next signal can come before the handler of the last has returned."""
    watch, inner = IdleWatch(), []
    watch.look(lambda: watch.look(lambda: inner.append(1)))
    assert inner == []
