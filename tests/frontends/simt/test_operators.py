"""The operators on threads' integers follow C's conversions, for every pair of types."""

import operator
from itertools import product

import numpy as np

import commsim
from commsim import simt

TYPES = (np.int32, np.uint32, np.int64, np.uint64)  # of two, C takes the later
EDGES = np.array([0, 1, -1, 7, -7, 31, 2**31 - 1, -(2**31), 2**32 - 1, 2**32 + 5, 2**63 - 1, -(2**63)])
CONSTANTS = (1, 7, 31, -3, 2**31, 2**40)
NAMES = "add sub mul and_ or_ xor lt ge eq floordiv mod"


def results(a, b):
    divisor = b if b != 0 else b + 1
    return [a + b, a - b, a * b, a & b, a | b, a ^ b, a < b, a >= b, a == b, a // divisor, a % divisor, a << 5, a >> 5]


def threads(out, left, right):
    x = simt.threadIdx.x
    for row, value in enumerate(results(left[x], right if isinstance(right, int) else right[x])):
        out[row * len(EDGES) + x] = value


def expected(a, b):
    if isinstance(b, int):
        fits = a.dtype.kind == "u" and 0 <= b <= np.iinfo(a.dtype).max
        b = np.array([b]).astype(a.dtype if fits else np.int32 if abs(b) < 2**31 else np.int64)
    usual = max(a.dtype.type, b.dtype.type, key=TYPES.index)
    left, right = a.astype(usual), b.astype(usual)
    with np.errstate(all="ignore"):
        rows = [
            getattr(operator, name)(left, right + (right == 0) if name in ("floordiv", "mod") else right)
            for name in NAMES.split()
        ]
    return [row.astype(np.int64).tolist() for row in (*rows, a << 5, a >> 5)]


def test_integers_of_all_types():
    lefts = [EDGES.astype(each) for each in TYPES]
    pairs = [*product(lefts, [*(each[::-1].copy() for each in lefts), *CONSTANTS])]

    def main(rank):
        outs = [rank.zeros((13, len(EDGES)), np.int64) for _ in pairs]
        given = [[each if isinstance(each, int) else rank.to_device(each) for each in pair] for pair in pairs]
        rank.launch(lambda: [simt.asc_vf_call(threads, len(EDGES), o, *g) for o, g in zip(outs, given, strict=True)])
        return [rank.to_host(each).reshape(13, -1).tolist() for each in outs]

    result = commsim.run(main, 1, chip="950")
    assert result.outputs == [[expected(*pair) for pair in pairs]], str(result)


def test_any_byte_but_zero_is_true():
    def threads(out, flags):
        x = simt.threadIdx.x
        out[x] = flags[x] + x * 0
        if flags[x]:
            out[x] += 10

    def main(rank):
        out, flags = rank.zeros(4, np.int32), rank.to_device(np.array([0, 1, 2, 255], np.uint8))
        rank.launch(simt.asc_vf_call, threads, 4, out, flags.view(np.bool_))
        return rank.to_host(out).tolist()

    assert commsim.run(main, 1, chip="950").outputs == [[0, 11, 11, 11]]
