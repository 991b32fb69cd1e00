"""What SIMT functions compute."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from jobs950 import clean, each_on_a_rank, in_threads, in_ub, ints
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal

from commsim import cce, simt
from commsim.simt import blockDim, blockIdx, dim3, gridDim, threadIdx


def collatz(n):
    steps = 0
    while n > 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def loops(n):
    total = 0
    for i in range(n % 7, -1, -1):
        if i == 3:
            continue
        for j in (1, 2, 5):
            if i * j > n % 11:
                break
            total += i * j
        else:
            total -= 100
    return total


def early_returns(n):
    for divisor in range(2, n):
        if n % divisor == 0:
            return divisor
    return -n


def fibonacci(n):
    return n % 6 if n % 6 < 2 else fibonacci(n % 6 - 1) + fibonacci(n % 6 - 2)


def conditions(n, *, low=5):
    a, b = divmod(n, 4)
    if (low < n <= 40 and not b) or n in (1, 63):
        a, b = b, a
    return min(a, 9) * 100 + max(b, 2, (n > 3) + (n > 9)) + abs(3 - n) + int(bool(n & 2))


def own_array(n):
    slots = [0] * 4
    for i in range(n % 5):
        slots[(n + i) % 4] += i + 1
    return sum([slots[k] * 10**k for k in range(4)]) + slots[n % 4]


@dataclass(frozen=True)
class Scale:
    by: int

    def pair(self, n):
        if n % 3:
            return n * self.by, 1
        return 0, n

    def __call__(self, n):
        return self.pair(n)[0]


def methods(n):
    first, second = Scale(3).pair(n)
    return first - second if (odd := n % 2) else odd + conditions(n, low=20)


def shared_lists(n):
    rows, spare = [[0, 0] for _ in range(3)], [0, 0]
    chosen = rows[n % 3] if n % 5 else spare
    chosen[n % 2] = n
    if n > 9:
        kept = []
        kept.append(rows[n % 3][0])
        rows[2][0] += kept.pop()
    return rows[1][1] - rows[2][0] + 100 * spare[0]


def comprehensions(n):
    k = 4
    steps = [collatz(n + k) if n % 2 else k for k in range(k)]
    digits = sum(k * j for k in range(n % 4) for j in reversed(range(k, n % 9, 2)) if j != 3)
    for odd in [j for j in range(n % 6) if j % 2]:
        digits += odd
    return max(steps) + digits + k + any(each > 20 for each in steps) + (7 in steps) + sorted(steps)[1]


def library_functions(n):
    total = math.floor(math.sqrt(n)) + round(n / 4) + math.gcd(n, 12) + n.bit_count() + int(n).bit_length()
    if n > 2:
        total += 2 ** (n % 9 - (n < 3)) + 60 // n + int(np.max([n, 9]))
    return total - (n > 3) + -(n > 5)


def callables(n):
    add_k, total = (lambda value: value + k), 0
    for k in range(n % 3):
        total += add_k(n) * k
    return total + partial(conditions, low=9)(n) + Scale(2)(n)


def applying(function):
    def apply(out):
        out[threadIdx.x] = function(threadIdx.x)

    return in_threads(apply, 70, ints(70))


def test_each_thread_computes_what_python_does():
    functions = [collatz, loops, early_returns, fibonacci, conditions, own_array, methods, lambda n: n * n]
    functions += [
        shared_lists,
        comprehensions,
        library_functions,
        callables,
        lambda n: n - (n := 2 * n) + (n < (n := 9)),
    ]
    for function, (found,) in zip(functions, clean(map(applying, functions)), strict=True):
        assert found.tolist() == [function(n) for n in range(70)], function.__name__


def test_indices_pointers_and_c_arithmetic():
    def indices(out):
        at = ((blockIdx.x * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x
        out[at] = gridDim.x * 10000 + blockIdx.x * 1000 + threadIdx.z * 100 + threadIdx.y * 10 + threadIdx.x

    def choose(even, odd):
        target = odd if threadIdx.x % 2 else even
        target += threadIdx.x // 2
        target[0] = target - (odd if threadIdx.x % 2 else even) + threadIdx.x * 10

    def arithmetic(out, floats):
        x = threadIdx.x
        out[x] = (np.uint32(x) - 1) * 0x9E3779B9 >> 28
        floats[x] = (x + 2**24) * np.float32(1) - 2**24 + x / 2

    cases = [in_threads(indices, dim3(5, 3, 2), ints(60), blocks=2), in_threads(choose, 8, ints(4), ints(4))]
    (grid,), (even, odd), (hashed, floats) = clean([*cases, in_threads(arithmetic, 4, ints(4), ints(4, np.float64))])
    assert grid.tolist() == [int(f"2{b}{z}{y}{x}") for b, z, y, x in np.ndindex(2, 2, 3, 5)]
    assert (even.tolist(), odd.tolist()) == ([0, 21, 42, 63], [10, 31, 52, 73])
    assert hashed.tolist() == [(x - 1) * 0x9E3779B9 % 2**32 >> 28 for x in range(4)]
    assert floats.tolist() == [0, 0.5, 3, 5.5]


def test_comparisons_and_unary_operators_convert_as_in_c():
    def walk(out):
        at, steps = out + threadIdx.x, 0
        while at != out + 70 and at < out + 80:
            at, steps = at + 1, steps + 1
        out[threadIdx.x] = steps

    table = [
        (lambda n: np.uint32(n) - 1 == -1, lambda n: n == 0),
        (lambda n: n - 4 < np.uint32(100), lambda n: n >= 4),
        (lambda n: ~np.uint8(n) + -np.uint8(n), lambda n: ~n - n),
        (lambda n: sum(k for k in range(np.uint32(n), -1, -1)), lambda n: n * (n + 1) // 2),
        (lambda n: np.sqrt(np.uint8(n)).itemsize + np.maximum(n, np.float32(1)).itemsize, lambda n: 8),
    ]
    *found, (steps,) = clean([*(applying(function) for function, _ in table), in_threads(walk, 70, ints(70))])
    assert [each.tolist() for (each,) in found] == [[expected(n) for n in range(70)] for _, expected in table]
    assert steps.tolist() == list(range(70, 0, -1))


def test_warp_functions():
    def among(function, step=1):
        def apply(out):
            if threadIdx.x % step == 0:
                out[threadIdx.x] = function(threadIdx.x)

        return in_threads(apply, 40, ints(40, np.int64))

    def warp(t, step):
        return [u for u in range(40) if u // 32 == t // 32 and u % step == 0]

    table = [
        (1, lambda t: simt.asc_shfl(t, 9, 8), lambda t: t // 8 * 8 + 1),
        (1, lambda t: simt.asc_shfl(t, 5, 1), lambda t: t),
        (1, lambda t: simt.asc_shfl_down(t, 3, 8), lambda t: t + 3 if t % 8 < 5 else t),
        (1, lambda t: simt.asc_shfl_up(t, 3, 4), lambda t: t - 3 if t % 4 == 3 else t),
        (1, lambda t: simt.asc_shfl_xor(t, 4, 4), lambda t: t - 4 if t & 4 else t),
        (2, lambda t: simt.asc_shfl_down(t, 1), lambda t: -1),
        (3, lambda t: simt.asc_activemask(), lambda t: sum(1 << u % 32 for u in warp(t, 3))),
        (3, lambda t: simt.asc_ballot(t % 2), lambda t: sum(u % 2 << u % 32 for u in warp(t, 3))),
        (2, lambda t: simt.asc_all(t != 3 and t != 34), lambda t: t < 32),
        (2, lambda t: simt.asc_any(t in (3, 34)), lambda t: t >= 32),
        (3, lambda t: simt.asc_reduce_add(t), lambda t: sum(warp(t, 3))),
        (3, lambda t: simt.asc_reduce_max(-t), lambda t: -warp(t, 3)[0]),
        (5, lambda t: simt.asc_reduce_min(50 - t), lambda t: 50 - warp(t, 5)[-1]),
    ]
    for (step, _, expected), (found,) in zip(table, clean(among(f, step) for step, f, _ in table), strict=True):
        assert found[::step].tolist() == [expected(t) for t in range(0, 40, step)]


STEPS = {
    simt.asc_atomic_add: lambda old, v: old + v,
    simt.asc_atomic_sub: lambda old, v: old - v,
    simt.asc_atomic_max: max,
    simt.asc_atomic_min: min,
    simt.asc_atomic_and: lambda old, v: old & v,
    simt.asc_atomic_or: lambda old, v: old | v,
    simt.asc_atomic_xor: lambda old, v: old ^ v,
    simt.asc_atomic_exch: lambda old, v: v,
    simt.asc_atomic_inc: lambda old, v: 0 if old >= v else old + 1,
    simt.asc_atomic_dec: lambda old, v: v if old == 0 or old > v else old - 1,
    (lambda address, v: simt.asc_atomic_cas(address, 500, v)): lambda old, v: v if old == 500 else old,
}


def can_be_serial(held, pending, step, final):
    """Whether some order of the (old value, operand) pairs leads from `held` to `final`."""
    if not pending:
        return held == final
    choices = {pair: n for n, pair in enumerate(pending) if pair[0] == held}
    return any(can_be_serial(step(*p), pending[:n] + pending[n + 1 :], step, final) for p, n in choices.items())


def test_atomics_are_serial_in_gm_ub_and_windows():
    operands = np.array([3, 499, 7, 501, 6, 12, 5, 2, 2, 90, 1, 4], np.uint32) % 97

    def cases(atomic):
        def function(words, olds, values):
            olds[threadIdx.x] = atomic(words + threadIdx.x % 2, values[threadIdx.x])

        def in_window(rank):
            words = cce.map_virtual_addr(rank.world.alloc(2, np.uint32), rank.id)
            olds = rank.empty(12, np.uint32)
            rank.launch(simt.asc_vf_call, lambda: simt.asc_atomic_exch(words + threadIdx.x, 500), 2)
            rank.launch(simt.asc_vf_call, function, 12, words, olds, rank.to_device(operands))
            return rank.to_host(words), rank.to_host(olds)

        arrays = (np.full(2, 500, np.uint32), ints(12, np.uint32), operands)
        each = [in_threads(function, 12, *arrays), in_ub(lambda *ub: simt.asc_vf_call(function, 12, *ub), *arrays)]
        return lambda rank: [case(rank) for case in (*each, in_window)]

    for step, outcomes in zip(STEPS.values(), clean(map(cases, STEPS)), strict=True):
        for words, olds, *_ in outcomes:
            for word in (0, 1):
                pairs = list(zip(olds[word::2].tolist(), operands[word::2].tolist(), strict=True))
                assert can_be_serial(500, pairs, step, words[word])


def test_atomic_adds_take_every_listed_type():
    def add(total):
        simt.asc_atomic_add(total, 2)

    types = (np.int32, np.int64, np.uint64, np.float32, np.float16, bfloat16)
    assert [total[0] for (total,) in clean(in_threads(add, 50, ints(1, t), blocks=2) for t in types)] == [200] * 6


@pytest.mark.slow
def test_the_winner_of_an_atomic_follows_the_seed():
    def claim(owner):
        simt.asc_atomic_cas(owner, 0, threadIdx.x + 1)

    first, again, other = (clean([in_threads(claim, 1024, ints(1))] * 3, seed=seed) for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_warp_that_waits_holds_up_no_other():
    def relay(turn, order):
        """The last warp goes first, from a later line than the one at which the others wait."""
        warp, tries = threadIdx.x // 32, 0
        if threadIdx.x % 32 == 0:
            while simt.asc_ldcg(turn) != 3 - warp:
                tries += 1
            order[3 - warp] = warp
            simt.asc_threadfence()
            turn[0] = 4 - warp

    def rotating(flags):
        at = 0
        if threadIdx.x == 0:
            while simt.asc_atomic_or(flags + at, 0) == 0:
                at = (at + 1) % 3
        if threadIdx.x == 32:
            simt.asc_atomic_exch(flags + 2, 1)

    def times_out(flag, tries):
        for attempt in range(300):
            if simt.volatile(flag)[0]:
                break
            tries[0] = attempt

    cases = [in_threads(relay, 128, ints(1), ints(4)), in_threads(rotating, 64, ints(3))]
    (_, order), (flags,), (_, tries) = clean([*cases, in_threads(times_out, 1, ints(1), ints(1))])
    assert (order.tolist(), flags[2], tries[0]) == ([3, 2, 1, 0], 1, 299)


def test_bad_launches_and_operands_are_named():
    def nothing(out):
        pass

    @simt.simt_vf(launch_bound=256)
    def bounded(out):
        pass

    def past_the_end(out):
        out[threadIdx.x + 1] = 1

    def with_try(out):
        try:
            out[0] = 1
        finally:
            pass

    def two_objects(out):
        name = "odd" if threadIdx.x % 2 else None
        print(name)

    def asserts(out):
        assert threadIdx.x != 3, f"no {threadIdx.x}rd"

    def appends(out):
        found = []
        if threadIdx.x:
            found.append(1)
        out[threadIdx.x] = len(found)

    def numpy_array(out):
        np.zeros(4)[0] = 1

    def launching(kernel):
        return lambda rank: rank.launch(kernel, rank.zeros(1, np.int32))

    launches = {
        launching(lambda out: simt.asc_vf_call(nothing, 1, cce.alloc_ub(220 << 10, np.uint8))): "SIMT data cache",
        launching(lambda out: simt.asc_vf_call(nothing, (1, 1, 1, 2), out)): "4 dimensions",
        launching(lambda out: simt.asc_vf_call(nothing, 1, ints(8))): "`out` of a SIMT function is a NumPy array",
        launching(lambda out: simt.volatile(out)[0]): "outside the code of a thread",
    }
    table = [
        (nothing, 1025, "invalid", "1025 threads"),
        (bounded, dim3(32, 9), "invalid", "256"),
        (nothing, dim3(4, 0), "invalid", "dim3.y of asc_vf_call is 0"),
        (past_the_end, 8, "out-of-bounds", "thread 7"),
        (with_try, 1, "invalid", "try"),
        (two_objects, 2, "invalid", "some threads"),
        (asserts, 8, "crash", "thread 3 raised AssertionError: no 3rd"),
        (appends, 2, "invalid", "only some threads call `append`"),
        (numpy_array, 2, "invalid", "an item of a NumPy array"),
        (lambda out: 6 // (threadIdx.x - 2), 4, "crash", "thread 2 raised ZeroDivisionError"),
        (lambda out: [0, 1][threadIdx.x], 4, "crash", "thread 2 raised IndexError"),
        (lambda out: (threadIdx.x, 0) < (1, 1), 4, "invalid", "tested for all of them at once"),
        (lambda out: [1, 2][: threadIdx.x], 2, "invalid", "a slice's bound"),
        (lambda out: out[threadIdx.x / 2], 2, "invalid", "float32"),
        (lambda out: (out.view(np.uint8) + threadIdx.x).view(np.int32)[0], 2, "misaligned", "thread 1"),
        (lambda out: simt.asc_shfl(1, 0, 3), 2, "invalid", "is 3"),
        (lambda out: simt.asc_atomic_inc(out, 1), 2, "invalid", "int32"),
        (lambda out: cce.pipe_barrier(cce.PIPE_ALL), 2, "invalid", "pipe_barrier"),
    ]
    cases = [*(in_threads(function, threads, ints(8)) for function, threads, *_ in table), *launches]
    expected = [*(row[2:] for row in table), *(("invalid", words) for words in launches.values())]
    for case, (kind, words) in zip(cases[:3], expected, strict=False):  # these share a line, and would be merged
        ((_, (finding,)),) = each_on_a_rank([case])
        assert (finding.kind, words in finding.message) == (kind, True), finding
    for (_, (finding,)), (kind, words) in zip(each_on_a_rank(cases[3:]), expected[3:], strict=True):
        assert (finding.kind, words in finding.message) == (kind, True), finding
