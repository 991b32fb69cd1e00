import numpy as np
import pytest
from kit import kinds, sources

import commsim
from commsim import cce, tileop
from commsim.tileop import CopyParams

RANKS = 4
COUNTS = [0, 1, 7, 8, 9, 25, 64, 65, 200, 1000]


def drain():
    cce.pipe_barrier(cce.PIPE_ALL)


def load(src, count):
    """Into a buffer of exactly that size, so that any over-read is reported."""
    buffer = cce.alloc_ub(count, src.dtype)
    cce.copy_gm_to_ubuf_align_b8(buffer, src, 0, 1, count * src.dtype.itemsize, 0, 0, 0, 0)
    return buffer


def blocks_of(rank_id, count):
    rng = np.random.default_rng([rank_id, count])
    blocks = rng.integers(-(1 << 31), 1 << 31, (count, 8), dtype=np.int32)
    blocks[:, 1] = rng.integers(0, 50, count)
    return blocks


def table_of(rank_id, count):
    return np.random.default_rng([rank_id, count]).choice(np.int32([3, 4, 2, -(1 << 31) + 3, -3]), count)


def counting_job(rank):
    found = {}

    def kernel(count, gm_blocks, gm_table):
        blocks, table = load(gm_blocks, 8 * count), load(gm_table, count)
        scratch = cce.alloc_ub(tileop.scratch_words(count), np.int32)
        totals, packed = cce.alloc_ub(count + 1, np.int32), cce.alloc_ub(count, np.int32)
        tileop.cum_sum(totals, blocks, count, scratch, word=1)
        kept = tileop.gather_mask(packed, table, count, 0x80000005, scratch)
        floats = cce.alloc_ub(count, np.float32)
        for i in range(count):
            floats[i] = i / 2
        found[count] = {
            "sums": [tileop.gather_mask_and_sum(blocks, count, scratch, word) for word in (0, 1, 7)],
            "totals": [totals[i] for i in range(count + 1)],
            "packed": [packed[i] for i in range(kept)],
            "scalar": tileop.calc_occurrences(table, 3, count),
            "vector": [tileop.calc_occurrences_vector(table, value, count, scratch) for value in (3, 99)],
            "floats": tileop.vector_sum(floats, count, scratch),
            "unsigned": tileop.vector_sum(table.view(np.uint32), count, scratch),
        }

    for count in COUNTS:
        rank.launch(kernel, count, rank.to_device(blocks_of(rank.id, count)), rank.to_device(table_of(rank.id, count)))
    return found


def test_sums_and_counts_are_exact_at_any_count():
    result = commsim.run(counting_job, RANKS)
    assert result.findings == []
    for rank_id, found in enumerate(result.outputs):
        for count in COUNTS:
            blocks, table = blocks_of(rank_id, count), table_of(rank_id, count)
            assert found[count] == {
                "sums": blocks[:, [0, 1, 7]].sum(axis=0, dtype=np.int32).tolist(),
                "totals": [0, *blocks[:, 1].cumsum()],
                "packed": [word for k, word in enumerate(table) if k % 32 in (0, 2, 31)],
                "scalar": np.count_nonzero(table == 3),
                "vector": [np.count_nonzero(table == 3), 0],
                "floats": count * (count - 1) / 4,
                "unsigned": table.view(np.uint32).sum(dtype=np.uint32),
            }


def exchange_job(rank, layers=3, slots=3):
    """Each rank sends each other one `slots` rows a layer, with a flag for each; 12 flags pass one repeat."""
    count = RANKS * slots
    rows = rank.to_device(np.arange(layers * slots * 8, dtype=np.int32) + 1000 * rank.id)
    inbox = rank.world.alloc((layers, count, 8), np.int32)
    flags = rank.world.alloc((count, 128), np.int32, window="status")
    received = rank.empty((layers, count, 8), np.int32)

    def kernel(context):
        row, signal = cce.alloc_ub(8 * count, np.int32), cce.alloc_ub(8, np.int32)
        blocks, scratch = cce.alloc_ub(8 * count, np.int32), cce.alloc_ub(tileop.scratch_words(count), np.int32)
        cce.set_atomic_max()  # clear_flags must not depend on the operation that it finds
        for layer in range(layers):
            for peer in range(RANKS):
                there = tileop.map_virtual_addr(context, inbox, peer) + 8 * (layer * count + rank.id * slots)
                tileop.copy_gm_to_gm(there, rows + 8 * layer * slots, row, CopyParams(1, slots), CopyParams(slots, 1))
                tileop.clear_flag_buf(signal, 8)
                signal[0] = 1
                drain()
                tileop.set_atomic_type(np.int32)
                for slot in range(rank.id * slots, (rank.id + 1) * slots):
                    cce.copy_ubuf_to_gm(
                        tileop.map_virtual_addr(context, flags + 128 * slot, peer), signal, 0, 1, 1, 0, 0
                    )
                cce.set_atomic_none()
            tileop.wait_flags(blocks, flags, count, scratch)
            tileop.clear_flags(signal, flags, count)
            own, whole = cce.map_virtual_addr(inbox, rank.id), CopyParams(1, count)
            tileop.copy_gm_to_gm(received + 8 * layer * count, own + 8 * layer * count, row, whole, whole)

    rank.launch(kernel, rank.hccl_context)
    rank.barrier()
    return rank.to_host(received), rank.world.read_window("status", np.int32, 128 * count)


@pytest.mark.parametrize("schedule", ["early", "late", "random"])
def test_flags_guard_an_exchange_over_several_layers(schedule):
    result = commsim.run(exchange_job, RANKS, schedule=schedule)
    assert result.findings == []
    expected = np.arange(72).reshape(3, 1, 3, 8) + 1000 * np.arange(RANKS).reshape(1, RANKS, 1, 1)
    for received, flags in result.outputs:
        np.testing.assert_array_equal(received, expected.reshape(3, 12, 8))
        assert not flags.any()


def test_two_signals_from_one_rank_do_not_stand_in_for_another():
    def main(rank):
        flags = rank.world.alloc(16, np.int32)

        def kernel():
            blocks, scratch = cce.alloc_ub(16, np.int32), cce.alloc_ub(tileop.scratch_words(2), np.int32)
            tileop.clear_flags(blocks, flags, 1, amount=-2)
            tileop.wait_flags(blocks, flags, 2, scratch, pitch=32)  # hangs

        rank.launch(kernel)

    result = commsim.run(main, 1)
    assert kinds(result) == ["deadlock"]
    assert "# hangs" in sources(result.findings[0])[0]


def test_more_flags_than_one_copy_takes():
    def main(rank):
        flags, total = rank.world.alloc(8 * 4100, np.int32), []

        def kernel():
            blocks, scratch = cce.alloc_ub(8 * 4100, np.int32), cce.alloc_ub(tileop.scratch_words(4100), np.int32)
            tileop.clear_flags(blocks, flags + 8 * 4090, 10, amount=-3, pitch=32)
            tileop.read_flags(blocks, flags, 4100, pitch=32)
            total.append(tileop.gather_mask_and_sum(blocks, 4100, scratch))

        rank.launch(kernel)
        return total

    result = commsim.run(main, 1)
    assert (result.findings, result.outputs) == ([], [[30]])


def test_numpy_integers_do_not_wrap():
    def main(rank):
        flags, found = rank.world.alloc((40, 8), np.int32), []
        count, two, pitch = np.uint8([40, 2, 32])

        def kernel():
            blocks, scratch = cce.alloc_ub(320, np.int32), cce.alloc_ub(tileop.scratch_words(count), np.int32)
            tileop.clear_flags(blocks, flags, count, np.int8(-3), pitch)
            tileop.clear_flags(blocks, flags, count, np.uint8(1), pitch)
            tileop.wait_flags(blocks, flags, count, scratch, two, pitch)
            found.append(tileop.gather_mask_and_sum(blocks, count, scratch))
            found.append(tileop.calc_occurrences_vector(blocks, two, count, scratch))

        rank.launch(kernel)
        return found

    result = commsim.run(main, 1)
    assert (result.findings, result.outputs) == ([], [[80, 5]])


def test_the_host_reads_the_debug_log():
    def main(rank):
        def kernel(text):
            buffer = cce.alloc_ub(8, np.int32)
            buffer[0], buffer[1] = rank.id, -1
            tileop.dev_win_log(buffer, 5)
            tileop.dev_win_log_gm(text, buffer, 3, offset=6)

        rank.launch(kernel, rank.to_device(np.uint8([7, 8, 9])))
        return rank.world.read_window("debug", np.uint8, 10).tolist()

    result = commsim.run(main, RANKS)
    assert result.findings == []
    assert result.outputs == [[rank_id, 0, 0, 0, 255, 0, 7, 8, 9, 0] for rank_id in range(RANKS)]


def test_mapping_through_the_context_agrees_with_the_instruction():
    def main(rank):
        pair = rank.group([rank.id % 2, rank.id % 2 + 2])
        pointers = [group.alloc(64, np.int32, window=w) + 5 for group in (rank.world, pair) for w in ("data", "status")]
        mapped = []

        def kernel(context):
            for pointer in pointers:
                for mem_type in (None, 0, 1, 2):
                    mapped.append(
                        tileop.map_virtual_addr(context, pointer, 1, mem_type)
                        == cce.map_virtual_addr(pointer, 1, mem_type=mem_type)
                    )

        rank.launch(kernel, rank.hccl_context)
        return mapped

    result = commsim.run(main, RANKS)
    assert (result.findings, result.outputs) == ([], [[True] * 16] * RANKS)


def test_bad_arguments_are_reported_at_the_caller():
    def main(rank):
        flags, private, context = rank.world.alloc(8, np.int32), rank.zeros(8, np.int32), rank.hccl_context
        calls = [
            lambda ub: tileop.set_atomic_type(np.int64),
            lambda ub: tileop.read_flags(ub, private, 1),
            lambda ub: tileop.read_flags(ub, flags, 1, pitch=48),
            lambda ub: tileop.map_virtual_addr(context, flags, 6),
            lambda ub: tileop.gather_mask_and_sum(ub, 1, ub, word=8),
            lambda ub: tileop.calc_occurrences(ub, 1, -1),
        ]
        rank.launch(lambda: calls[rank.id](cce.alloc_ub(256, np.int32)))

    result = commsim.run(main, 6)
    assert kinds(result) == ["invalid"] * 6
    assert all("lambda ub: tileop." in sources(finding)[0] for finding in result.findings)
