"""Random programs of one block, whose races a transitive closure decides."""

import random
from itertools import combinations

import numpy as np
from jobs950 import each_on_a_rank, in_threads, ints

from commsim import simt

THREADS = (0, 1, 32, 64)


def random_program(seed):
    """Mostly whole hand-overs from one thread to the next, of which some lose a step."""
    chance, program = random.Random(seed), []
    thread = chance.choice(THREADS)
    for _ in range(chance.randint(1, 4)):
        other, flag = chance.choice(THREADS), chance.randrange(2)
        program += [(thread, chance.choice(["load", "store", "store"]), 0)] * (chance.random() < 0.7)
        program += [(thread, "fence", 0), (thread, chance.choice(["set", "add"]), flag)]
        program += [(chance.choice(THREADS), chance.choice(["add", "add", "set", "barrier"]), flag)] * (
            chance.random() < 0.3
        )
        program += [(other, "look", flag)]
        thread = other
    program.append((thread, "store", 0))
    return [step for step in program if chance.random() < 0.9]


def has_race(program):
    """One block runs its steps in order, and flags are written by atomics, so a look sees all earlier ones."""
    follows = np.zeros((len(program),) * 2, np.bool_)
    for (i, (one, first, a)), (j, (other, second, b)) in combinations(enumerate(program), 2):
        follows[i, j] = one == other or (first in ("set", "add") and second == "look" and a == b)
    for k in range(len(program)):
        follows |= follows[:, k, None] & follows[k]
    return any(
        {first, second} in ({"store"}, {"store", "load"})
        and one != other
        and not any(
            act == "barrier" or (act == "fence" and who == one and follows[k, j]) for k, (who, act, _) in between
        )
        for (i, (one, first, _)), (j, (other, second, _)) in combinations(enumerate(program), 2)
        for between in [list(enumerate(program))[i:j]]
    )


def running(program):
    def function(data, flags, seen):
        for number, (thread, act, flag) in enumerate(program):
            if act == "barrier":
                simt.asc_syncthreads()
            elif simt.threadIdx.x != thread:
                continue
            elif act == "store":
                data[0] = number + 1
            elif act == "fence":
                simt.asc_threadfence()
            elif act == "set":
                simt.asc_atomic_exch(flags + flag, 1000 * (number + 1))
            elif act == "add":
                simt.asc_atomic_add(flags + flag, 1)
            elif act == "load":
                seen[number] = data[0]
            elif look := simt.volatile(flags)[flag]:
                seen[number] = look

    return in_threads(function, 65, ints(1), ints(2), ints(len(program)))


def test_a_race_is_reported_exactly_where_the_closure_has_one():
    programs = [random_program(seed) for seed in range(30)]
    expected = list(map(has_race, programs))
    assert 5 < sum(expected) < 25
    assert [bool(findings) for _, findings in each_on_a_rank(map(running, programs))] == expected
