"""Register vector functions: their results, and what orders their accesses."""

import numpy as np
from jobs950 import clean, each_on_a_rank, in_ub
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal

from commsim import cce, reg
from commsim.reg import LoadDist, MaskMergeMode, MaskPattern, MemType, StoreDist

F32 = np.float32
X, Y = np.linspace(0.5, 8, 64, dtype=F32), np.linspace(3, -2, 64, dtype=F32)
I, J = np.arange(-32, 32, dtype=np.int32) * 7, np.arange(64, dtype=np.int32) % 5 + 1  # noqa: E741
FIRST_40 = np.arange(64) < 40


def loaded(pointer, **options):
    register = reg.RegTensor(pointer.dtype)
    reg.LoadAlign(register, pointer, **options)
    return register


def store_all(pointer, register):
    reg.StoreAlign(pointer, register.view(np.uint8), reg.CreateMask(np.uint8))


def computing(operation, old, *sources):
    """`operation(dst, *sources, mask)` under a mask of 40 lanes, on a register that holds `old`."""

    @reg.simd_vf
    def function(out, *pointers):
        dst = loaded(out)
        operation(dst, *map(loaded, pointers), reg.UpdateMask(old.dtype, 40)[0])
        store_all(out, dst)

    return in_ub(function, old, *sources)


def check(table):
    """Each row is a case, and what its first array must become."""
    for number, ((found, *_), (_, expected)) in enumerate(zip(clean(row[0] for row in table), table, strict=True)):
        assert_array_equal(found, np.asarray(expected).astype(found.dtype), f"row {number}")


def test_update_mask_counts_down_and_its_tail_is_zeroed_but_not_stored():
    seen = []

    @reg.simd_vf
    def function(whole, tail, x):
        count, masks, total = 100, [], reg.RegTensor(F32)
        for _ in range(3):
            mask, count = reg.UpdateMask(F32, count)
            masks.append(mask)
            seen.append(count)
        assert seen == [36, 0, 0]
        reg.Add(total, loaded(x), loaded(x), masks[1])
        reg.StoreAlign(whole, total, masks[0])
        reg.StoreAlign(tail, total, masks[1])
        reg.StoreAlign(x, total, masks[2])

    ((whole, tail, x),) = clean([in_ub(function, Y, Y, X)])
    assert_array_equal(whole, np.where(np.arange(64) < 36, X + X, 0))
    assert_array_equal(tail, np.concatenate([(X + X)[: 144 // 4], Y[36:]]))
    assert_array_equal(x, X)


def test_operations_zero_their_disabled_lanes():
    def with_scalar(operation, scalar):
        return lambda dst, src, mask: operation(dst, src, scalar, mask)

    wide = X.astype(np.float64)
    table = [
        *((op, f(X, Y), X, Y) for op, f in ((reg.Sub, np.subtract), (reg.Mul, np.multiply), (reg.Div, np.divide))),
        *((op, f(I, J), I, J) for op, f in ((reg.Max, np.maximum), (reg.Min, np.minimum), (reg.And, np.bitwise_and))),
        *((op, f(I, J), I, J) for op, f in ((reg.Or, np.bitwise_or), (reg.Xor, np.bitwise_xor), (reg.Add, np.add))),
        (reg.Div, np.trunc(I / J), I, J),
        (reg.ShiftLeft, I * 2**J, I, J),
        (reg.ShiftRight, I // 2**J, I, J),
        *((op, f(wide), X) for op, f in ((reg.Exp, np.exp), (reg.Ln, np.log), (reg.Sqrt, np.sqrt))),
        (reg.Sqrt, 0 * X, np.full(64, 1e-40, F32)),
        *((op, result, Y) for op, result in ((reg.Abs, abs(Y)), (reg.Neg, -Y), (reg.Relu, Y.clip(0)))),
        (reg.Not, -I - 1, I),
        *((with_scalar(op, 3), r, I) for op, r in ((reg.Adds, I + 3), (reg.Muls, I * 3), (reg.Maxs, I.clip(3)))),
        *((with_scalar(op, 3), r, I) for op, r in ((reg.Mins, I.clip(None, 3)), (reg.ShiftLefts, I * 8))),
        (with_scalar(reg.ShiftRights, 3), I // 8, I),
        (with_scalar(reg.Axpy, 3), I * 3 + 9, I),
        (reg.MulAddDst, wide * Y + 9, X, Y),
        (lambda dst, src, mask: reg.Duplicate(dst, src, mask), I[0], I),
    ]
    check([(computing(op, np.full(64, 9, s[0].dtype), *s), np.where(FIRST_40, r, 0)) for op, r, *s in table])


def test_merging_keeps_disabled_lanes():
    old, merging = np.full(64, 9, F32), MaskMergeMode.MERGING
    table = [
        (lambda *operands: reg.Add(*operands, merging), X + Y, X, Y),
        (lambda *operands: reg.Min(*operands, merging), np.minimum(X, Y), X, Y),
        (lambda dst, mask: reg.Duplicate(dst, 2.5, mask, merging), 2.5),
        (reg.Move, X, X),
    ]
    check([(computing(op, old, *sources), np.where(FIRST_40, result, old)) for op, result, *sources in table])


def test_masks_comparisons_and_reductions():
    def patterned(pattern):
        return computing(lambda dst, _: reg.Duplicate(dst, 1, reg.CreateMask(np.int32, pattern)), I)

    def choose(dst, x, y, mask):
        greater = reg.MaskReg()
        reg.Compare(greater, x, y, mask, reg.CMPMODE.GT)
        reg.Compares(greater, x, 4, greater, reg.CMPMODE.LE)
        reg.Select(dst, x, y, greater)

    def reducing(kind, values):
        return computing(lambda dst, src, mask: reg.Reduce(dst, src, mask, kind), values, values)

    lane = np.arange(64)
    patterns = {
        "ALLF": lane < 0,
        "VL3": lane < 3,
        "VL128": lane < 64,
        "M3": lane % 3 == 0,
        "H": lane < 32,
        "Q": lane < 16,
    }
    check(
        [
            *((patterned(MaskPattern[name]), expected) for name, expected in patterns.items()),
            (computing(choose, X, X, Y), np.where(FIRST_40 & (X > Y) & (X <= 4), X, Y)),
            (computing(lambda dst, _: reg.Arange(dst, 5), I), lane + 5),
            (
                reducing(reg.ReduceType.SUM, np.array([2**24, 1, 1, 1] + [0] * 36 + [7] * 24, F32)),
                [16777218] + [0] * 63,
            ),
            (reducing(reg.ReduceType.MAX, J), [5, 4] + [0] * 62),
            (reducing(reg.ReduceType.MIN, -I), [-I[39], 39] + [0] * 62),
        ]
    )


def test_distributions():
    halves, zeros = np.arange(1, 257, dtype=np.uint16), np.zeros(128, np.uint16)

    def loading(dist, offset=0):
        return in_ub(reg.simd_vf(lambda out, src: store_all(out, loaded(src + offset, dist=dist))), zeros, halves)

    def storing(dist, dtype):
        def function(out, src):
            reg.StoreAlign(out, loaded(src.view(dtype)), reg.UpdateMask(dtype, 40)[0], dist=dist)

        return in_ub(reg.simd_vf(function), zeros, halves)

    @reg.simd_vf
    def swap_neighbours(data):
        even, odd = reg.RegTensor(np.uint16), reg.RegTensor(np.uint16)
        reg.LoadAlign(even, odd, data, dist=LoadDist.DIST_DINTLV_B16)
        reg.StoreAlign(data, odd, even, reg.MaskReg(), dist=StoreDist.DIST_INTLV_B16)

    @reg.simd_vf
    def permute(out, src, index):
        values, mask = reg.RegTensor(F32), reg.UpdateMask(F32, 40)[0]
        reg.Gather(values, src, loaded(index), mask)
        reg.Scatter(out + 1, values, loaded(index), mask)

    backwards = np.arange(62, -2, -1, dtype=np.int32)
    check(
        [
            (loading(LoadDist.DIST_BRC_B16, 3), [4] * 128),
            (loading(LoadDist.DIST_BLK), np.tile(halves[:16], 8)),
            (loading(LoadDist.DIST_E2B_B16), halves[:8].repeat(16)),
            (loading(LoadDist.DIST_US_B16), halves[:64].repeat(2)),
            (loading(LoadDist.DIST_DS_B16), halves[::2]),
            (loading(LoadDist.DIST_UNPACK_B16), halves[:64].astype(np.uint32).view(np.uint16)),
            (loading(LoadDist.DIST_UNPACK4_B8), halves.view(np.uint8)[:64].astype(np.uint32).view(np.uint16)),
            (storing(StoreDist.DIST_PACK_B32, np.uint32), [*halves[:80:2], *zeros[40:]]),
            (storing(StoreDist.DIST_FIRST_ELEMENT_B32, np.uint32), [1, 2, *zeros[2:]]),
            (in_ub(swap_neighbours, halves), halves.reshape(-1, 2)[:, ::-1].ravel()),
            (in_ub(permute, Y, X, backwards), [*Y[:24], *X[23:63]]),
        ]
    )


def test_a_cast_does_not_pack():
    def casting(values, dtype, *options):
        def function(out, src):
            result = reg.RegTensor(dtype)
            reg.Cast(result, loaded(src), reg.CreateMask(np.uint8), *options)
            store_all(out, result)

        return in_ub(reg.simd_vf(function), np.zeros(256 // np.dtype(dtype).itemsize, dtype), values)

    halves, odd = np.arange(128, dtype=np.float16) - 60.5, reg.RegLayout.ONE
    check(
        [
            (casting(X, np.float16), np.stack([X, 0 * X], 1).ravel()),
            (casting(X, bfloat16, odd), np.stack([0 * X, X], 1).ravel()),
            (casting(halves, np.int32, odd, reg.RoundMode.CAST_FLOOR), np.floor(halves[1::2])),
            (casting(I, np.uint8), np.stack([I.clip(0, 255), *[0 * I] * 3], 1).ravel()),
        ]
    )


def test_local_mem_bar_orders_accesses_through_different_registers():
    def two_accesses(first, second, barrier=None, shares=False):
        def access(kind, data, register):
            if kind is MemType.VEC_STORE:
                store_all(data, register)
            else:
                reg.LoadAlign(register, data)
                store_all(cce.alloc_ub(64, F32), register)

        @reg.simd_vf
        def function(data, other):
            a, b = loaded(other), loaded(other)
            access(first, data, a)
            if barrier:
                reg.LocalMemBar(*barrier)
            access(second, data, a if shares else b)

        return in_ub(function, X, Y)

    store, load = MemType.VEC_STORE, MemType.VEC_LOAD
    for pair, wrong in (
        ((store, load), (load, store)),
        ((load, store), (store, load)),
        ((store, store), (store, load)),
    ):
        options = [{}, {"barrier": wrong}, {"barrier": pair}, {"barrier": [MemType.VEC_ALL] * 2}, {"shares": True}]
        findings = [each for _, each in each_on_a_rank(two_accesses(*pair, **each) for each in options)]
        assert [[str(f.kind) for f in each] for each in findings] == [["race"], ["race"], [], [], []]
        assert f"LocalMemBar(reg.MemType.{pair[0].name}, reg.MemType.{pair[1].name})" in findings[0][0].fix


def test_only_lanes_that_survive_their_masks_count():
    def twice(values, short):
        reg.Add(values, values, values, reg.CreateMask(F32))

    def at_length(values, short):
        halves = reg.RegTensor(np.float16)
        for _ in range(20):
            reg.Add(values, values, loaded(short), reg.CreateMask(F32))
        reg.Cast(halves, values, reg.CreateMask(F32))
        reg.Cast(values, halves, reg.CreateMask(F32))

    def doubling(lanes, length, compute=twice):
        """Loads 64 lanes from a buffer of `length` of which 8 are set, while MTE2 writes its neighbour."""

        def main(rank):
            gm = rank.zeros(64, F32)

            def kernel():
                short, neighbour, out = (cce.alloc_ub(count, F32) for count in (length, 64, 64))
                cce.vector_dup(out, 0, 1, 1, 1, 8, 8)
                cce.copy_gm_to_ubuf(short, gm, 0, 1, 1, 0, 0)
                cce.pipe_barrier(cce.PIPE_ALL)
                cce.copy_gm_to_ubuf(neighbour, gm, 0, 1, 8, 0, 0)
                with reg.vector_function():
                    values = loaded(short)
                    compute(values, short)
                    reg.StoreAlign(out, values, reg.UpdateMask(F32, lanes)[0])
                cce.pipe_barrier(cce.PIPE_ALL)
                cce.copy_ubuf_to_gm(gm, out, 0, 1, 8, 0, 0)

            rank.launch(kernel)
            rank.to_host(gm)

        return main

    cases = [doubling(8, 8), doubling(8, 64), doubling(9, 64), doubling(9, 8)]
    outcomes = each_on_a_rank([*cases, doubling(8, 8, at_length), doubling(9, 8, at_length)])
    expected = [set(), set(), {"uninitialized"}, {"out-of-bounds", "race"}, set(), {"out-of-bounds", "race"}]
    assert [{str(f.kind) for f in findings} for _, findings in outcomes] == expected


def test_a_load_that_only_disables_lanes_of_a_store_counts():
    def storing_where_large(is_written, is_ordered):
        @reg.simd_vf
        def function(data):
            limits, large = cce.alloc_ub(64, F32), reg.MaskReg()
            values = loaded(data)
            if is_written:
                store_all(limits, values)
            if is_ordered:
                reg.LocalMemBar(MemType.VEC_STORE, MemType.VEC_LOAD)
            reg.Compares(large, loaded(limits), 1e9, reg.CreateMask(F32), reg.CMPMODE.GT)
            reg.StoreAlign(data, values, large)

        return in_ub(function, X)

    outcomes = each_on_a_rank(storing_where_large(*each) for each in ((True, True), (True, False), (False, True)))
    assert [[f.kind for f in findings] for _, findings in outcomes] == [[], ["race"], ["uninitialized"]]


def test_a_function_queues_behind_a_stalled_pipe():
    def kernel(data, copy):
        cce.wait_flag(cce.PIPE_S, cce.PIPE_V, 0)
        with reg.vector_function():
            store_all(copy, loaded(data))
        data[0] = 42
        cce.set_flag(cce.PIPE_S, cce.PIPE_V, 0)

    assert clean([in_ub(kernel, X, Y)])[0][1][0] == 42


def test_bad_operands_are_named():
    def mask():
        return reg.CreateMask(F32)

    def zeros():
        register = reg.RegTensor(np.uint32)
        reg.Duplicate(register, 0)
        return register

    table = [
        (lambda p: loaded(p + 1), "misaligned", "src"),
        (lambda p: loaded(cce.alloc_ub(8, F32, at=253952 - 32) + 2048), "out-of-bounds", "out of UB"),
        (lambda p: reg.Sub(loaded(p), loaded(p), loaded(p), mask(), MaskMergeMode.MERGING), "invalid", "MERGING"),
        (lambda p: reg.Add(loaded(p), loaded(p), loaded(p.view(np.int32)), mask()), "invalid", "int32"),
        (lambda p: reg.ShiftLefts(loaded(p), loaded(p), 1, mask()), "invalid", "float32"),
        (lambda p: reg.StoreAlign(p, loaded(p), 64), "invalid", "mask"),
        (lambda p: reg.UpdateMask(F32, -1), "invalid", "-1"),
        (lambda p: reg.StoreAlign(p), "invalid", "mask"),
        (lambda p: reg.Abs(loaded(p), loaded(p), reg.UpdateMask(F32, 1)), "invalid", "tuple"),
        (lambda p: reg.StoreAlign(p, loaded(p), reg.MaskReg()), "uninitialized", "mask register"),
        (lambda p: reg.Scatter(p, loaded(p), zeros(), mask()), "race", "lanes 0 and 1 of a Scatter"),
        (lambda p: (store_all(p, zeros()), p[0]), "race", "can overtake an earlier store"),
    ]
    cases = [*(in_ub(reg.simd_vf(row[0]), X) for row in table), in_ub(lambda p: reg.LocalMemBar(0, 0), X)]
    for (_, (finding,)), (_, kind, word) in zip(
        each_on_a_rank(cases), [*table, (0, "invalid", "outside")], strict=True
    ):
        assert (finding.kind, word in finding.message) == (kind, True), finding
