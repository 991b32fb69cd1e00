"""A kernel's loop that issues no instruction is a deadlock if it cannot end, and runs to its end otherwise."""

import contextlib
import itertools
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from kit import sources

import commsim
from commsim.waits.idle_loops import IdleWatch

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


@pytest.mark.parametrize("loop", [bare, counting, sleeping, through_a_helper, scanning, by_count])
def test_an_endless_loop_is_a_deadlock_at_its_line(loop):
    def main(rank):
        rank.launch(lambda flag: loop(flag[0]), rank.zeros(8, np.int32), blocks=3)

    (finding,) = commsim.run(main).findings
    assert (finding.kind, finding.count) == ("deadlock", 6)
    assert "never ends" in finding.message and "# stuck" in sources(finding)[0]


def counted():
    turns = 0
    while turns < 3_000_000:
        turns += 1


def timed():
    end = time.monotonic() + 0.5
    while time.monotonic() < end:
        pass


def iterated():
    items = itertools.repeat(1, 3_000_000)
    while next(items, 0):
        pass


def inner_for():
    while True:
        for _ in itertools.repeat(None, 20_000_000):
            pass
        break


def by_chance():
    while np.random.randint(300_000):
        pass


def by_a_thread():
    done = []
    threading.Timer(0.5, done.append, [1]).start()
    while not done:
        pass


def by_the_outside():
    clock = Path("/proc/uptime")
    end = float(clock.read_text().split()[0]) + 0.5
    while float(clock.read_text().split()[0]) < end:
        pass


def by_an_exception():
    items, place, total = [1] * 4_000_000, 0, 0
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
        if step > 8_000_000:
            break


FINITE = [counted, timed, iterated, inner_for, by_chance, by_a_thread, by_the_outside]
FINITE += [by_an_exception, by_an_alias, with_a_long_integer, counted_by_count]


@pytest.mark.parametrize("loop", FINITE)
def test_slow_but_finite_code_runs_to_its_end(loop):
    assert commsim.run(lambda rank: rank.launch(loop), 1).findings == []


def test_a_look_that_interrupts_another_does_nothing():
    """Under load, the next signal can come before the handler of the last has returned."""
    watch, inner = IdleWatch(), []
    watch.look(lambda: watch.look(lambda: inner.append(1)))
    assert inner == []
