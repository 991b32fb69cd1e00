"""Vector instructions on values that were worked out from their rules."""

import ml_dtypes
import numpy as np
from harness import clean, count_mode, drain

import commsim
from commsim import cce

F16, F32, BF16 = np.float16, np.float32, ml_dtypes.bfloat16


def test_masks_choose_the_lanes_in_both_modes():
    def by_bits(dst):
        cce.set_vector_mask(2, 8)
        cce.vector_dup(dst, 1, 1, 1, 1, 8, 8)

    def by_count(dst):
        count_mode(130)
        cce.vector_dup(dst, 1, 1, 2, 1, 16, 8)

    def count_read_as_bits(dst):
        count_mode(5)
        cce.set_mask_norm()
        cce.vector_dup(dst, 1, 1, 1, 1, 8, 8)

    def nothing(dst):
        cce.vector_dup(dst + 999, 1, 0, 1, 1, 8, 8)
        count_mode(0)
        cce.vcadd(dst, dst, 1, 1, 1, 8, 0)
        cce.vadds(dst, dst, 1, 1, 1, 1, 8, 8)

    outputs = clean(*((body, np.zeros(258, F16)) for body in (by_bits, by_count, count_read_as_bits, nothing)))
    even_blocks = [lane for block in range(0, 16, 2) for lane in range(16 * block, 16 * block + 16)]
    assert [np.flatnonzero(dst).tolist() for dst, _ in outputs] == [[3, 65], [*even_blocks, 256, 257], [0, 2], []]


def summed(count, mode=0):
    def body(dst, src):
        count_mode(count)
        cce.vcadd(dst.view(F32), src.view(F32), 1, 8, 1, 8, mode)
        drain()
        return cce.get_acc_val() if mode else None

    return body


def test_vcadd_adds_in_a_tree_and_keeps_subnormals():
    tree, small, partial, total = clean(
        (summed(4), np.zeros(1, F32), F32([2**24, 1, 1, 1])),
        (summed(5), np.zeros(1, np.int32), np.int32([1, 1, 0, 1, 5])),
        (summed(100), np.full(10, -1, np.int32), np.ones(100, np.int32)),
        (summed(100, 1), np.full(1, -1, np.int32), np.ones(100, np.int32)),
    )
    assert (tree[0][0], small[0][0]) == (16777218, 8)
    assert partial[0].tolist() == [64, *[-1] * 7, 36, -1]
    assert (total[0][0], total[2]) == (-1, 100)


def compressed(*operands, count=None):
    def body(dst, src, pattern):
        if count is None:
            cce.set_vector_mask(0, 1)
        else:
            count_mode(count)
        cce.vreducev2(dst, src, pattern, *operands)
        return cce.get_rsvd_cnt()

    return body


def test_vreducev2_packs_across_repeats():
    halves, words = np.arange(1, 257, dtype=np.uint16), np.arange(192, dtype=np.uint32)
    eighth, two_rows = np.uint32([0x01010101] * 2), np.uint32([0b101, *[0] * 7, 0b010])
    cases = [
        (compressed(2, 1, 2, 8, 0), halves, eighth, range(2, 257, 2)),
        (compressed(2, 1, 0, 8, 0), words, eighth, range(0, 121, 8)),
        (compressed(2, 1, 0, 16, 0), words, eighth, [*range(0, 57, 8), *range(128, 185, 8)]),
        (compressed(1, 1, 1, 8, 0), words, eighth, range(0, 64, 2)),
        *((compressed(1, 1, 3 + lane, 8, 0), words, eighth, range(lane, 64, 4)) for lane in range(4)),
        (compressed(2, 1, 7, 2, 0, count=3), words, eighth, [0, 1, 2, 16, 17, 18]),
        (compressed(2, 1, 0, 1, 1, count=3), words, two_rows, [0, 2, 9]),
        (compressed(1, 2, 2, 0, 0, count=12), words, eighth, [1, 3, 5, 7, 17, 19]),
        (compressed(1, 1, 0, 8, 0), words, eighth * 0, []),
    ]
    outputs = clean(*((body, np.full(130, 999, src.dtype), src, pattern) for body, src, pattern, _ in cases))
    for (dst, *_, kept), (*_, expected) in zip(outputs, cases, strict=True):
        assert (dst.tolist(), kept) == ([*expected, *[999] * (130 - len(expected))], len(expected))


def test_accumulation_runs_repeat_after_repeat():
    def body(total, rows):
        cce.vsub(total, rows, total, 3, 1, 1, 1, 0, 8, 0)

    rows = np.arange(192, dtype=np.int32).reshape(3, 64) ** 2
    [(total, *_)] = clean((body, np.ones(64, np.int32), rows))
    np.testing.assert_array_equal(total, rows[2] - (rows[1] - (rows[0] - 1)))


def test_saturation_is_a_setting():
    def case(enable):
        def body(half, wide, narrow):
            cce.set_saturation_flag(enable)
            count_mode(4)
            cce.vmuls(half, half, 2, 1, 1, 1, 8, 8)
            cce.vconv_f322bf16r(narrow, wide, 1, 1, 1, 4, 8)

        return body, F16([6e4, -np.inf, np.nan, 1]), F32([3.4e38, -np.inf, np.nan, 1]), np.zeros(4, BF16)

    off, on = ([half.tolist(), narrow.tolist()] for half, _, narrow, _ in clean(case(False), case(True)))
    largest = float(ml_dtypes.finfo(BF16).max)
    np.testing.assert_array_equal(off, [[np.inf, -np.inf, np.nan, 2], [np.inf, -np.inf, np.nan, 1]])
    np.testing.assert_array_equal(on, [[65504, -65504, 0, 2], [largest, -largest, 0, 1]])


def test_signs_of_integers():
    def body(words, halves):
        count_mode(4)
        cce.vabs(words.view(F32), words.view(F32), 1, 1, 1, 8, 8)
        cce.vshr(halves, halves, 2, 1, 1, 1, 8, 8, True)

    [(words, halves, _)] = clean((body, np.int32([0, 3, -1, -5]), np.int16([5, 6, -6, 32767])))
    assert words.tolist() == [0, 3, 2**31 - 1, 2**31 - 5]
    assert halves.tolist() == [1, 2, -1, 8192]


def test_f16_products_accumulate_in_f32():
    def body(total, x):
        count_mode(2)
        cce.vmla(total, x, x, 1, 1, 1, 1, 8, 4, 4)
        drain()
        cce.vaxpy(total, x, 1000, 1, 1, 1, 8, 4)

    [(total, *_)] = clean((body, F32([1, 2]), F16([300, 1025])))
    assert total.tolist() == [390001, 2075627]


def test_comparisons_feed_selection_in_each_mode():
    def body(by_register, with_scalar, by_address, x, y, bits, spare):
        def select(dst, second, mode):
            drain()
            cce.vsel(dst, x, second, 2, 1, 1, 1, 8, 8, 8, mode)

        cce.vcmp_gt(x, y, 1, 1, 1, 1, 8, 8, 8)
        select(by_register, y, 0)
        cce.get_cmpmask(bits + 32)
        cce.vcmpv_le(bits, x, y, 2, 1, 1, 1, 8, 8, 8)
        for value, dst, second, mode in ((F32(-9).view(np.uint32), with_scalar, bits, 1), (bits, by_address, y, 2)):
            spare[0] = int(value)
            drain()
            cce.set_cmpmask(spare)
            select(dst, second, mode)

    x, y = np.random.default_rng(0).normal(size=(2, 128)).astype(F32)
    [found] = clean((body, *np.zeros((3, 128), F32), x, y, np.zeros(48, np.uint8), np.zeros(4, np.uint32)))
    first = (x > y)[:64]
    np.testing.assert_array_equal(found[0], np.where(np.tile(first, 2), x, y))
    np.testing.assert_array_equal(found[1], np.where(x <= y, x, -9))
    np.testing.assert_array_equal(found[2], np.minimum(x, y))
    np.testing.assert_array_equal(np.unpackbits(found[5][32:40], bitorder="little"), first)


def test_gathers_and_broadcasts():
    def body(elements, blocks, spread, src, offsets, block_offsets):
        cce.vgatherb(blocks, block_offsets, int(src + 16), 16, 2, 2)
        cce.vbrcb(spread, src, 2, 1, 2)
        count_mode(200)
        cce.vgather(elements, offsets, src + 1, 16, 1)

    rng = np.random.default_rng(1)
    src, lanes, chosen = np.arange(1, 321, dtype=np.int16), rng.integers(0, 319, 200), rng.integers(0, 19, 16)
    zeros = (np.zeros(n, np.int16) for n in (328, 512, 256))
    [(elements, blocks, spread, *_)] = clean((body, *zeros, src, np.uint32(2 * lanes), np.uint32(32 * chosen)))
    assert elements.tolist() == [*src[lanes[:128] + 1], *[0] * 128, *src[lanes[128:] + 1]]
    np.testing.assert_array_equal(blocks.reshape(16, 2, 16)[:, 0], src.reshape(-1, 16)[chosen + 1])
    assert not blocks.reshape(16, 2, 16)[:, 1].any()
    np.testing.assert_array_equal(spread, src[:16].reshape(2, 8).T.repeat(16))


def test_queued_instructions_keep_their_mask_and_wait_for_their_data():
    def body(dst, src, offsets, packed):
        cce.wait_flag(cce.PIPE_S, cce.PIPE_V, 0)
        count_mode(2)
        cce.vgather(dst, offsets, int(src), 8, 1)
        cce.vreducev2(packed, src, offsets, 1, 1, 0, 8, 0)
        count_mode(4)
        offsets[0], offsets[1] = 12, 4
        cce.set_flag(cce.PIPE_S, cce.PIPE_V, 0)
        return cce.get_rsvd_cnt()

    [found] = clean((body, np.zeros(4, F32), F32([1, 2, 3, 4]), np.full(4, 4003, np.uint32), np.zeros(4, F32)))
    assert (found[0].tolist(), found[-1]) == ([4, 2, 0, 0], 0)


def test_a_scalar_of_minus_zero_keeps_its_sign():
    def body(dst):
        count_mode(8)
        cce.vector_dup(dst, -0.0, 1, 1, 1, 8, 8)
        cce.vmuls(dst + 8, dst + 8, F16(-0.0), 1, 1, 1, 8, 8)
        dst[16] = -0.0

    [(dst, _)] = clean((body, np.ones(17, F32)))
    assert dst.view(np.uint32).tolist() == [1 << 31] * 17


def test_pointers_of_the_same_size_serve_where_they_do_not_select_the_operation():
    def body(floats, halves, words, packed):
        count_mode(4)
        cce.vconv_f322bf16r(halves, floats.view(np.uint32), 1, 1, 1, 4, 8)
        cce.vconv_f322s32z(words.view(F32), floats, 1, 1, 1, 8, 8)
        cce.vreducev2(packed, floats, floats, 1, 1, 2, 8, 0)
        drain()
        cce.vnot(halves.view(BF16), halves, 1, 1, 1, 8, 8)

    floats = F32([1, -2.5, 3, 4])
    [(_, halves, words, packed, _)] = clean((body, floats, *(np.zeros(4, each) for each in ("u2", "i4", "i4"))))
    assert (~halves).view(BF16).tolist() == floats.tolist()
    assert (words.tolist(), packed.view(F32).tolist()) == ([1, -2, 3, 4], [-2.5, 4, 0, 0])


def test_the_extreme_of_64_bit_integers_comes_with_its_index():
    def kernel(values):
        ub = cce.alloc_ub(36, np.int64)
        cce.copy_gm_to_ubuf(ub, values, 0, 1, 8, 0, 0)
        cce.pipe_barrier(cce.PIPE_ALL)
        cce.vcmax(ub + 32, ub, 1, 1, 1, 8, cce.VALUE_INDEX)
        cce.vcmin(ub + 34, ub, 1, 1, 1, 8, cce.INDEX_VALUE)
        cce.pipe_barrier(cce.PIPE_ALL)
        cce.copy_ubuf_to_gm(values, ub + 32, 0, 1, 1, 0, 0)

    def main(rank):
        rank.launch(kernel, values := rank.to_device(np.roll(np.arange(-9, 23), 5) << 40))
        return rank.to_host(values, 4).tolist()

    result = commsim.run(main, 1, chip="950")
    assert (result.findings, result.outputs) == ([], [[22 << 40, 4, 5, -9 << 40]])
