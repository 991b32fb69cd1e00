"""Small protocols between a writer and a reader, each with choices that make it right or faulty.

`ways_to_wait.cpp` has the same in C++. A protocol is faulty if some interleaving of its steps hangs, or
leaves the reader with results that its function does not allow. Words are blocks in the reader's window.
"""

import sys
from functools import cache
from itertools import permutations
from typing import NamedTuple

FLAG, ACK, DATA = 0, 4, 8


class Way(NamedTuple):
    kind: int
    a: int
    b: int
    many: int
    """How often a loop goes round, where the number does not matter."""
    delays: tuple[int, int]
    load: int


def wait(io, word, at_least):
    while io.get(word) < at_least:
        pass


def publish(io):
    io.put(DATA, 5)
    io.put(FLAG, 1)


def counted_read(io, a, b, many):
    if io.is_writer:
        return publish(io)
    if a % 2:
        wait(io, FLAG, 1)
    total = 0
    for _ in range(2 + b):
        total += io.get(DATA)
    io.result(total // (2 + b))
    return [[5]]


def read_inside_wait(io, a, b, many):
    if io.is_writer:
        return publish(io)
    ready = value = 0
    while not ready:
        if a % 2:
            value = io.get(DATA)
        ready = io.get(FLAG)
        if not a % 2:
            value = io.get(DATA)
    io.result(value)
    return [[5]]


def own_flag(io, a, b, many):
    """The reader tells new data from old by clearing it, by its value, or not at all."""
    old = 0
    for turn in range(2):
        if io.is_writer:
            if b:
                wait(io, ACK, turn)
            io.put(DATA, 5 + turn)
            continue
        while (value := io.get(DATA)) == old:
            pass
        io.result(value)
        if a % 3 == 0:
            io.put(DATA, 0)
        old = value if a % 3 == 1 else 0
        io.put(ACK, turn + 1)
    return [[5, 6]]


def flag_in_row(io, a, b, many):
    """Each block of the row has a value and a flag. The reader checks the flags in mask `a`, and uses block `b`."""
    if io.is_writer:
        return io.put_row(DATA, 5)
    while True:
        io.get_row(DATA)
        if all(io.in_row(n, 1) for n in range(3) if (a + 1) >> n & 1):
            break
    io.result(io.in_row(b, 0))
    return [[5]]


def fast_path(io, a, b, many):
    if io.is_writer:
        return publish(io)
    if io.get(FLAG) != 1:
        if b:
            io.put(ACK, 9)
        if a % 2:
            wait(io, FLAG, 1)
    io.result(io.get(DATA))
    return [[5]]


def sweep(io, a, b, many):
    """Two rows, sent in the order `b`. On a hit the reader takes that flag's row, or the next by number."""
    if io.is_writer:
        for n in (b % 2, 1 - b % 2):
            io.put(DATA + n, 5)
            io.put(FLAG + n, 1)
        return None
    pending, n = 3, 0
    while pending:
        if pending >> n & 1 and io.get(FLAG + n):
            io.result(io.get(DATA + (n if a % 2 or not b % 2 else int(pending != 3))))
            pending ^= 1 << n
        n = 1 - n
    return [[5, 5]]


def seqlock(io, a, b, many):
    if io.is_writer:
        if a != 0:
            io.put(FLAG, 1)
        io.put(DATA, 7)
        io.put(DATA + 1, 3)
        return io.put(FLAG, 2)
    while True:
        count = io.get(FLAG)
        x = io.get(DATA)
        y = io.get(DATA + 1)
        if (a == 1 or count % 2 == 0) and (a == 2 or io.get(FLAG) == count):
            break
    io.result(x + y)
    return [[0], [10]]


def ring(io, a, b, many):
    """Three slots, of which one stays empty. With one or two items it never fills."""
    for item in range(1 + a):
        if io.is_writer:
            while (item + 1) % 3 == io.get(ACK):
                pass
            io.put(DATA + item % (2 if b == 0 else 3), item + 1)
            io.put(FLAG, (item + 1) % 3)
            continue
        while item % 3 == io.get(FLAG):
            pass
        if b < 2:
            io.put(ACK, (item + 1) % 3)
        io.result(io.get(DATA + item % (2 if b == 0 else 3)))
        if b == 2:
            io.put(ACK, (item + 1) % 3)
    return [list(range(1, a + 2))]


def repeated_wait(io, a, b, many):
    """It passes at once many times, for a count that is high enough or one short."""
    if io.is_writer:
        io.put(FLAG, 1)
        io.put(DATA, 5)
        return io.put(FLAG, 2)
    for _ in range(many):
        wait(io, FLAG, 1 + a % 2)
    io.result(io.get(DATA))
    return [[5]]


def after_tries(io, a, is_up):
    """After a time-out, the reader goes on regardless, leaves a code, or traps."""
    if not is_up and a % 3 == 2:
        io.trap()
    io.result(-1 if not is_up and a % 3 == 1 else io.get(DATA))
    return [[5], [-1]]


def time_out(io, a, b, many):
    """By its count, or by the clock."""
    if io.is_writer:
        return publish(io)
    tries, start = 0, io.now() if b == 2 else 0
    while not (is_up := io.get(FLAG)):
        tries += 1
        if (io.now() - start if b == 2 else tries) >= many:
            break
    return after_tries(io, a, is_up)


def nested_time_out(io, a, b, many):
    """With two loops, or with one whose count carries from one variable into another."""
    if io.is_writer:
        return publish(io)
    is_up = low = high = 0
    while not is_up and high < many:
        if b:
            for _ in range(many):
                if is_up := io.get(FLAG):
                    break
        else:
            is_up, low = io.get(FLAG), (low + 1) % many
        high += low == 0
    return after_tries(io, a, is_up)


def few_tries(io, a, b, many):
    """Two or three tries, for three signals to one word or to two. The data goes before the last or after it."""
    if io.is_writer:
        for signal in range(3):
            if signal == 2 and a != 1:
                io.put(DATA, 5)
            io.put(FLAG + (signal % 2 if b else 0), signal + 1)
        return io.put(DATA, 5) if a == 1 else None
    for _ in range(2 + a // 3):
        other = io.get(FLAG + 1) if b else 2
        if io.get(FLAG) == 3 and other == 2:
            return after_tries(io, 2, True)
    return after_tries(io, 2, False)


def confirmed_read(io, a, b, many):
    """It reads until two loads agree, after a wait or in place of one."""
    if io.is_writer:
        return publish(io)
    if a % 2:
        wait(io, FLAG, 1)
    value, again = -1, io.get(DATA) if b == 0 else -2
    while value != again:
        value = io.get(DATA) if b == 1 else again
        again = io.get(DATA)
    io.result(value)
    return [[5]]


def bound_of_a_count(io, a, b, many):
    if io.is_writer:
        return publish(io)
    if a % 2:
        wait(io, FLAG, 1)
    count = 0
    while count < io.get(DATA):
        count += 1 + 2 * b
    io.result(min(count, 5))
    return [[5]]


WAYS = [
    counted_read, read_inside_wait, own_flag, flag_in_row, fast_path, sweep, seqlock, ring, repeated_wait, time_out,
    nested_time_out, few_tries, confirmed_read, bound_of_a_count,
]  # fmt: skip
_SIZES = {repeated_wait: [2, 3, 3, 40, 40, 1000], time_out: [2, 40, 300, 10**8], nested_time_out: [2, 7, 300, 10**6]}


def way(random, number):
    """The kinds take turns."""
    kind, delays = number % len(WAYS), (random.choice([0, 0, 1, 4]), random.choice([0, 0, 1, 4]))
    many = random.choice(_SIZES.get(WAYS[kind], [0]))
    return Way(kind, random.randrange(6), random.randrange(3), many, delays, random.randrange(2))


class _Stopped(Exception):
    pass


class _Model:
    """Runs one side from its start on the answers that it has had, up to its next step."""

    def __init__(self, way, is_writer, answers):
        self.is_writer, self._answers = is_writer, iter(answers)
        self.results, self.row, self.step, self.place = [], (), None, None
        self.allowed, self._time = None, 0
        try:
            self.allowed = WAYS[way.kind](self, way.a, way.b, way.many)
        except _Stopped:
            self.allowed = [self.results]

    def _do(self, *step):
        for answer in self._answers:
            return answer
        self.step, self.place, frame = step, [step, self.row, *self.results], sys._getframe()
        while (frame := frame.f_back).f_code is not _Model.__init__.__code__:
            self.place += [frame.f_lasti, *(each for each in frame.f_locals.values() if isinstance(each, int))]
        self.place = tuple(self.place)
        raise _Stopped

    def get(self, word):
        return self._do("get", word)

    def put(self, word, value):
        self._do("put", word, value)

    def put_row(self, word, value):
        self.row = self._do("choose")
        for n in self.row:
            self.put(word + n, value)

    def get_row(self, word):
        self.row = self._do("get row", word)

    def in_row(self, block, word):
        return self.row[block]

    def result(self, value):
        self.results.append(value)

    def trap(self):
        raise _Stopped

    def now(self):
        self._time += 1
        return self._time


def is_faulty(way):
    return _is_faulty(way._replace(many=2, delays=(), load=0))


@cache
def _is_faulty(way):
    """A state from which no end can be reached is a hang."""
    before, ends, pending = {}, set(), [(None, ((), ()), (0,) * 12)]
    while pending:
        parent, answers, memory = pending.pop()
        sides = [_Model(way, not n, answers[n]) for n in range(2)]
        state = (*(side.place for side in sides), tuple(sides[1].results), memory)
        is_known = state in before
        before.setdefault(state, set()).add(parent)
        if not any(side.step for side in sides):
            if sides[1].results not in sides[1].allowed:
                return True
            ends.add(state)
        for n, side in enumerate(sides) if not is_known else ():
            for answer, after in _effects(side.step, memory):
                pending.append(
                    (state, tuple((*each, answer) if m == n else each for m, each in enumerate(answers)), after)
                )
    while more := {parent for state in ends for parent in before[state]} - ends - {None}:
        ends |= more
    return len(ends) < len(before)


def _effects(step, memory):
    match step:
        case ("get", word):
            return [(memory[word], memory)]
        case ("get row", word):
            return [(memory[word : word + 3], memory)]
        case ("put", word, value):
            return [(None, (*memory[:word], value, *memory[word + 1 :]))]
        case ("choose",):
            return [(order, memory) for order in permutations(range(3))]
    return []
