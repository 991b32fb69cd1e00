"""Uninitialised data may be moved. It is an error where it is used, and a warning where it only reaches a result."""

import numpy as np
import pytest
from steps import block, copy, get, marks, on, put, sync, wait, wait_equal

import commsim
from commsim import cce
from commsim.cce import PIPE_MTE2, PIPE_MTE3, PIPE_S, PIPE_V


def findings_of(kernel, ranks=1):
    def main(rank):
        empty, out = rank.empty(64, np.int32), rank.empty(64, np.int32)
        rank.launch(kernel, empty, out, rank.world.alloc(64, np.int32), rank.id)
        return rank.to_host(out)

    return [(f.kind, f.severity, marks(f)) for f in commsim.run(main, ranks).findings]


def half_written():
    ub = cce.alloc_ub(64, np.int32)  # source
    cce.set_vector_mask(0, 0xFF)
    cce.vector_dup(ub, 1, 1, 1, 1, 8, 8)
    cce.set_vector_mask(0, (1 << 64) - 1)
    cce.pipe_barrier(cce.PIPE_ALL)
    return ub


def test_the_scalar_unit_uses_uninitialised_data():
    def kernel(empty, out, window, me):
        return half_written()[8]  # use

    assert findings_of(kernel) == [("uninitialized", "error", ["source", "use", "use"])]


def test_the_vector_pipe_uses_an_uninitialised_index():
    def kernel():
        cce.vgather(cce.alloc_ub(64, np.uint32), cce.alloc_ub(64, np.uint32), half_written(), 8, 1)

    finding = commsim.run(lambda rank: rank.launch(kernel), 1).findings[0]
    assert (finding.kind, finding.sites[0].pipe) == ("uninitialized", "V")
    assert finding.message.startswith("V reads `")


def test_uninitialised_data_is_followed_through_another_rank():
    def kernel(empty, out, window, me):
        if me == 0:
            copy(on(window, 1), empty)
            put(on(window + 8, 1), 1)
        else:
            wait(on(window + 8, 1))
            get(on(window, 1))  # use

    assert findings_of(kernel, 2) == [("uninitialized", "error", ["use"])]


def test_arithmetic_on_uninitialised_data_counts_only_if_it_reaches_a_result():
    def kernel(blocks):
        def add(empty, out, window, me):
            ub = half_written()
            cce.vadd(ub, ub, ub, 1, 1, 1, 1, 8, 8, 8)  # computes
            sync(PIPE_V, PIPE_MTE3)
            cce.copy_ubuf_to_gm(out, ub, 0, 1, blocks, 0, 0)

        return add

    assert findings_of(kernel(1)) == []
    assert findings_of(kernel(2)) == [("uninitialized", "error", ["computes", "source"])]


def test_moved_padding_is_a_warning_in_a_result_and_nothing_elsewhere():
    def to_result(empty, out, window, me):
        cce.copy_ubuf_to_gm(out, half_written(), 0, 1, 2, 0, 0)

    def to_window(empty, out, window, me):
        cce.copy_ubuf_to_gm(on(window, 0), half_written(), 0, 1, 2, 0, 0)

    assert findings_of(to_result) == [("uninitialized", "warning", ["source"])]
    assert findings_of(to_window) == []


def test_a_signal_may_leave_the_rest_of_its_block_unset():
    def kernel(empty, out, window, me):
        one = block()
        one[0] = 1
        sync(PIPE_S, PIPE_MTE3)
        cce.set_atomic_s32()
        cce.copy_ubuf_to_gm(on(window, 1 - me), one, 0, 1, 1, 0, 0)
        wait(on(window, me))

    assert findings_of(kernel, 2) == []


def test_an_atomic_sum_needs_a_zeroed_destination():
    def kernel(empty, out, window, me):
        put(out, 1, add=True)  # adds

    assert findings_of(kernel) == [("uninitialized", "error", ["adds"])]


def test_a_scalar_store_leaves_the_rest_of_its_line_as_it_was():
    def kernel(empty, out, window, me):
        out[3] = 1
        empty[0] = 2
        cce.dcci(empty, cce.SINGLE_CACHE_LINE)
        cce.dsb(cce.DSB_DDR)
        ub = block()
        cce.copy_gm_to_ubuf(ub, empty, 0, 1, 1, 0, 0)
        sync(PIPE_MTE2, PIPE_S)
        assert ub[0] == 2
        return empty[1]  # use

    assert findings_of(kernel) == [("uninitialized", "error", ["use"])]


@pytest.mark.parametrize("is_partly_written", [False, True])
def test_a_zero_stored_over_unwritten_memory_is_a_signal(is_partly_written):
    """The wait reads uninitialised data first, which is its one fault."""

    def kernel(data, flag):
        if cce.get_block_idx():
            if is_partly_written:
                put(flag + 8, 1)
            put(data, 5)
            put(flag, 0)
        else:
            wait_equal(flag, 0)
            assert get(data) == 5

    result = commsim.run(
        lambda rank: rank.launch(kernel, rank.zeros(8, np.int32), rank.empty(64, np.int32), blocks=2), 1
    )
    assert [finding.kind for finding in result.findings] == ["uninitialized"]
