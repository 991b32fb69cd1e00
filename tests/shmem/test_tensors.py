"""pypto's operations: what they move, and what they leave alone."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import commsim
from commsim import cce, shmem
from commsim.shmem import ADD, Tensor

CASES = [  # the local type, the block's type, the shape
    (np.int32, np.int32, (3, 5)),
    (np.float32, np.float32, (1, 40_000)),
    (np.float16, np.float16, (5000, 3)),
    (np.float16, np.float32, (7, 19)),
    (bfloat16, np.float32, (70, 1000)),
]


def values(rank_id, dtype, shape):
    return (np.random.default_rng(rank_id).integers(-200, 200, shape) / (1 if dtype is np.int32 else 8)).astype(dtype)


def sum_in_a_corner(x, y, block):
    """Every rank adds `x` at (1, 2) of every rank's block."""
    ranks = block.group.size
    for pe in range(ranks):
        put = shmem.shmem_put(x, (1, 2), block, pe, put_op=ADD)
        shmem.shmem_signal(block, 0, 1, target_pe=pe, sig_op=ADD, pred=[put])
    arrived = shmem.shmem_wait_until(block, 0, ranks)
    shmem.shmem_get(block, shmem.my_symbolic_pe(block.group), x.shape, (1, 2), out=y, pred=[arrived])


def test_puts_add_widen_and_gets_narrow_at_any_shape():
    def main(rank):
        results = []
        for dtype, wide, shape in CASES:
            block = shmem.create_shmem_tensor(rank.world, wide, (shape[0] + 2, shape[1] + 3))
            x, y = rank.to_device(values(rank.id, dtype, shape)), rank.empty(shape, dtype)
            rank.launch(sum_in_a_corner, Tensor(x, shape), y, block)
            whole = rank.empty(block.shape, wide)
            rank.launch(lambda block=block, whole=whole: shmem.shmem_get(block, rank.id, out=whole))
            results.append((rank.to_host(y), rank.to_host(whole)))
        return results

    result = commsim.run(main, ranks=3)
    assert result.findings == []
    for output in result.outputs:
        for (dtype, wide, shape), (y, whole) in zip(CASES, output, strict=True):
            total = sum(values(rank_id, dtype, shape).astype(wide) for rank_id in range(3))
            np.testing.assert_array_equal(y, total.astype(dtype))
            np.testing.assert_array_equal(whole, np.pad(total, ((1, 1), (2, 1))))


@pytest.mark.parametrize("wide", [bfloat16, np.float32])
def test_store_and_load_use_ub(wide):
    def kernel(x, y, block, me):
        there, back = (Tensor(cce.alloc_ub(3 * 48, bfloat16), (3, 20), pitch=48) for _ in range(2))
        cce.copy_gm_to_ubuf(there.pointer, x, 0, 1, 9, 0, 0)
        cce.set_flag(cce.PIPE_MTE2, cce.PIPE_MTE3, 0)
        cce.wait_flag(cce.PIPE_MTE2, cce.PIPE_MTE3, 0)
        stored = shmem.shmem_store(there, (0, 0), block, 1 - me, put_op=ADD)
        shmem.shmem_signal(block, 0, 5, target_pe=1 - me, pred=[stored])
        shmem.shmem_load(block, me, out=back, pred=[shmem.shmem_wait_until(block, 0, 5)])
        cce.set_flag(cce.PIPE_MTE2, cce.PIPE_MTE3, 0)
        cce.wait_flag(cce.PIPE_MTE2, cce.PIPE_MTE3, 0)
        cce.copy_ubuf_to_gm_align_b16(y, back.pointer, 0, 3, 40, 0, 0, 1, 0)

    def main(rank):
        x, y = rank.to_device(values(rank.id, bfloat16, (3, 48))), rank.empty((3, 20), bfloat16)
        rank.launch(kernel, x, y, shmem.create_shmem_tensor(rank.world, wide, (3, 20)), rank.id)
        return rank.to_host(y)

    result = commsim.run(main)
    assert result.findings == []
    np.testing.assert_array_equal(result.outputs[0], values(1, bfloat16, (3, 48))[:, :20])


def test_slots_follow_upstreams_formula_and_views_share_none():
    def main(rank):
        even = shmem.create_shmem_tensor(rank.world, np.int32, (8, 24), tile=(4, 8))
        odd = shmem.create_shmem_tensor(rank.world, np.int32, (10, 8), tile=(4, 8), view=(5, 8))

        def kernel():
            shmem.shmem_signal(even, 1, 7, (4, 16), (4, 8), target_pe=rank.id)
            for view in range(2):
                part = shmem.shmem_view(odd, (5, 8), (5 * view, 0))
                shmem.shmem_signal(part, 1, view + 1, target_pe=rank.id, sig_op=ADD)

        rank.launch(kernel)
        return rank.world.read_window("status", np.int32, 256)[::8].tolist()

    result = commsim.run(main)
    assert result.findings == []
    assert result.outputs[0] == [0] * 10 + [7, 7] + [0] * 8 + [1, 1, 2, 2] + [0] * 8


def test_clears_touch_their_view_and_their_window_only():
    def main(rank):
        block = shmem.create_shmem_tensor(rank.world, np.float16, (4, 6), tile=(2, 6))
        ones = Tensor(rank.to_device(np.ones((4, 6), np.float16)), (4, 6))

        def kernel():
            filled = [shmem.shmem_put(ones, (0, 0), block, 0), shmem.shmem_signal(block, 0, 9, target_pe=-1)]
            shmem.shmem_clear_data(block, (2, 3), (1, 2), pred=filled)
            shmem.shmem_clear_signal(shmem.shmem_view(block, (2, 6), (0, 0)), pred=filled)

        rank.launch(kernel)
        return rank.world.read_window("data", np.float16, 24), rank.world.read_window("status", np.int32, 16)

    result = commsim.run(main, ranks=1)
    data, signals = result.outputs[0]
    expected = np.ones((4, 6))
    expected[1:3, 2:5] = 0
    assert result.findings == []
    np.testing.assert_array_equal(data.reshape(4, 6), expected)
    assert signals[::8].tolist() == [0, 9]


def test_calls_leave_the_kernels_flags_settings_and_ub_alone():
    def kernel(x, y, count, block):
        everything = cce.alloc_ub(48 * 1024, np.int32, at=0)
        cce.vector_dup(everything, 1, 1, 1, 1, 8, 8)
        cce.set_vector_mask(0, 0b11)
        cce.set_atomic_s32()
        pipes = (cce.PIPE_S, cce.PIPE_V, cce.PIPE_MTE2, cce.PIPE_MTE3)
        flags = [(a, b, event) for a in pipes for b in pipes if a != b for event in range(8)]
        for flag in flags:
            cce.set_flag(*flag)
        put = shmem.shmem_put(x, (0, 0), block, 0, put_op=ADD, pred=[shmem.shmem_clear_data(block)])
        shmem.shmem_get(block, 0, out=y, pred=[shmem.shmem_barrier_all(block, [put])])
        for flag in flags:
            cce.wait_flag(*flag)
        cce.vector_dup(everything, 5, 1, 1, 1, 8, 8)
        cce.pipe_barrier(cce.PIPE_ALL)
        cce.copy_ubuf_to_gm(count, everything, 0, 1, 1, 0, 0)

    def main(rank):
        x, y = rank.to_device(values(0, bfloat16, (2, 100))), rank.to_device(np.ones((2, 100), bfloat16))
        count = rank.to_device(np.full(8, 10, np.int32))
        rank.launch(kernel, Tensor(x, (2, 100)), y, count, shmem.create_shmem_tensor(rank.world, np.float32, (2, 100)))
        return rank.to_host(y), rank.to_host(count).tolist()

    result = commsim.run(main, ranks=1)
    assert result.findings == []
    np.testing.assert_array_equal(result.outputs[0][0], values(0, bfloat16, (2, 100)))
    assert result.outputs[0][1] == [15, 15, 11, 11, 11, 11, 11, 11]


def test_a_valid_shape_limits_the_data_and_not_the_signals():
    """In a group whose ranks are not the job's."""

    def kernel(x, y, block):
        me = shmem.my_symbolic_pe(block.group)
        rows = shmem.shmem_view(block, (4, 4), (4, 0), valid_shape=(1, 3))
        shmem.shmem_signal(rows, 0, 1, target_pe=1 - me, pred=[shmem.shmem_put(x, (0, 0), rows, 1 - me)])
        shmem.shmem_get(rows, me, out=y, pred=[shmem.shmem_wait_until(block, 0, 1, (4, 4), (4, 0))])

    def main(rank):
        if rank.id == 1:
            return None
        block = shmem.create_shmem_tensor(rank.group([2, 0]), np.int32, (8, 4), tile=(2, 4))
        x, y = rank.to_device(np.full((2, 4), rank.id + 1, np.int32)), rank.zeros((4, 4), np.int32)
        rank.launch(kernel, Tensor(x, (2, 4)), y, block)
        return rank.to_host(y).ravel().tolist()

    result = commsim.run(main, ranks=3)
    assert result.findings == []
    assert result.outputs == [[3] * 3 + [0] * 13, None, [1] * 3 + [0] * 13]


def test_calls_queue_behind_a_stalled_pipe():
    def kernel(x, block):
        cce.wait_flag(cce.PIPE_V, cce.PIPE_MTE3, 0)
        for row in range(2):
            shmem.shmem_put(x.view((1, 8), (row, 0)), (row, 0), block, 0)
        cce.set_flag(cce.PIPE_V, cce.PIPE_MTE3, 0)

    def main(rank):
        x = Tensor(rank.to_device(np.arange(16, dtype=np.int32)), (2, 8))
        rank.launch(kernel, x, shmem.create_shmem_tensor(rank.world, np.int32, (2, 8)))
        return rank.world.read_window("data", np.int32, 16).tolist()

    result = commsim.run(main, ranks=1)
    assert (result.findings, result.outputs) == ([], [list(range(16))])
