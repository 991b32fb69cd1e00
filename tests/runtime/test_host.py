"""Windows, groups, addresses and their bounds."""

import re

import ml_dtypes
import numpy as np
from steps import block, copy, get, on, only, put, wait

import commsim
from commsim import cce


def test_virtual_addresses_and_contexts_are_upstreams():
    def main(rank):
        pair = rank.group([2, 0], name="pair") if rank.id != 1 else rank.group([1])
        pair.alloc(3, np.int8, window="status")
        signal = pair.alloc(8, np.int32, window="status")
        data = rank.world.alloc(8, np.int32)
        context = rank.to_host(cce.pointer(int(rank.to_host(rank.hccl_context)[1]), np.int64))
        bases = [int(on(signal, member)) - 0x200 for member in range(pair.size)]
        return int(signal), int(data), context.tolist(), bases

    signal, data, context, bases = commsim.run(main, 3, window_bytes=4096).outputs[0]
    assert (signal, data) == (0x0540000000000200, 0x0400000000000000)
    assert context[:9] == [1, 2, 0, 2, 4, 4096, 1 << 20, 4096, 6]
    assert len(context) == 9 + 6 and context[11:13] == bases


def test_each_group_has_its_own_windows():
    def main(rank):
        row = rank.group([rank.id & 2, rank.id & 2 | 1])
        column = rank.group([rank.id & 1, rank.id & 1 | 2])
        boxes = [(group, group.alloc(16, np.int32)) for group in (row, column)]
        out = rank.zeros(16, np.int32)

        def kernel():
            for place, (group, box) in enumerate(boxes):
                put(on(box, 1 - group.rank_id), rank.id)
                put(on(box + 8, 1 - group.rank_id), 1)
                wait(on(box + 8, group.rank_id))
                copy(out + 8 * place, on(box, group.rank_id))

        rank.launch(kernel)
        return rank.to_host(out)[::8].tolist()

    result = commsim.explore(main, 4, schedules=3)
    assert (result.findings, result.outputs) == ([], [[1, 2], [0, 3], [3, 0], [2, 1]])


def test_arrays_keep_their_shape_and_type_and_addresses_their_value():
    array = np.arange(12).reshape(3, 4).astype(ml_dtypes.bfloat16)

    def main(rank):
        rank.empty(8 << 30, np.uint8)
        p = rank.to_device(array.T)
        return (
            rank.to_host(p),
            rank.to_host(cce.pointer(int(p + 10), p.dtype)),
            rank.to_host(rank.zeros(0, "f4")),
            int(p),
        )

    first, second = (commsim.run(main, seed=seed, window_bytes=8 << 30).outputs[1] for seed in (0, 1))
    assert first[0].dtype == array.dtype and np.array_equal(first[0], array.T)
    assert (first[1].tolist(), first[2].shape, first[3]) == ([7, 11], (0,), second[3])


def test_scalar_accesses_convert_as_c_does():
    def main(rank):
        out = rank.zeros(32, np.int16)

        def kernel():
            ub = cce.alloc_ub(8, np.int32)
            ub[0], ub[1] = (1 << 32) + 5, -2.9
            ub.view(np.float16)[4] = 1e6
            out[0], out[1], out[2] = ub[0], ub[1], ub.view(np.uint16)[4]

        rank.launch(kernel)
        return rank.to_host(out, 3).tolist()

    assert commsim.run(main, 1).outputs == [[5, -2, 0x7C00]]


FAULTS = [
    ("out-of-bounds", "has 8 elements", lambda gm, window: put(gm + 1, 0)),
    ("out-of-bounds", "window[8:16] on rank 0", lambda gm, window: put(on(window + 8, 0), 0)),
    ("out-of-bounds", "gm[-1]", lambda gm, window: gm[-1]),
    ("out-of-bounds", "mapped to rank 99", lambda gm, window: on(window, 99)),
    ("out-of-bounds", "in no allocation", lambda gm, window: cce.pointer(1 << 33, np.int32)[0]),
    ("out-of-bounds", "UB is full", lambda gm, window: cce.alloc_ub(196609, np.uint8)),
    ("out-of-bounds", "touches ub", lambda gm, window: cce.alloc_ub(2, np.int32).__setitem__(2, 0)),
    ("misaligned", "multiple of 32", lambda gm, window: cce.copy_gm_to_ubuf(block() + 1, gm, 0, 1, 1, 0, 0)),
    ("misaligned", "multiple of 4", lambda gm, window: (gm.view(np.int8) + 1).view(np.int32)[0]),
    ("invalid", "names no rank", lambda gm, window: get(window)),
    ("invalid", "in no window", lambda gm, window: on(gm, 0)),
    ("invalid", "PIPE_S", lambda gm, window: cce.pipe_barrier(cce.PIPE_S)),
    ("invalid", "no pipe of a vector core", lambda gm, window: cce.set_flag(cce.PIPE_M, cce.PIPE_V, 0)),
    ("invalid", "no memory `l1`", lambda gm, window: cce.alloc("l1", 1, np.int8)),
]  # fmt: skip


def test_bad_accesses_are_findings_at_the_users_line():
    def main(rank):
        gm = rank.zeros(8, np.int32)
        window = rank.world.alloc(8, np.int32)
        rank.world.alloc(8, np.int32)
        rank.launch(FAULTS[rank.id][2], gm, window)

    findings = commsim.run(main, len(FAULTS)).findings
    for rank, (kind, told, _) in enumerate(FAULTS):
        (finding,) = [each for each in findings if rank in each.ranks]
        assert finding.kind == kind
        assert told in finding.message or finding.ranks[0] != rank  # those in one helper's line are merged
        assert finding.sites[0].file.endswith(("test_host.py", "steps.py"))


def test_a_full_window_says_what_it_needs():
    def main(rank):
        rank.world.alloc(1000, np.int8)
        rank.world.alloc(4000, np.int8)

    full = only(commsim.run(main, window_bytes=4096), "out-of-bounds")
    assert "5024 bytes" in full.message and "--window-bytes 5024" in full.fix


def test_ranks_that_disagree_on_an_allocation():
    def sizes(rank):
        rank.world.alloc(8 + rank.id, np.int32, name="rows")

    def order(rank):
        for name in "ab" if rank.id else "ba":
            rank.world.alloc(8, np.int32, name=name)

    for main in (sizes, order):
        assert "disagree" in only(commsim.run(main), "invalid").message


def test_a_rank_has_four_groups():
    def main(rank):
        assert [rank.group([0]).index for _ in range(3)] == [1, 2, 3]
        rank.group([0])

    assert "4 groups" in only(commsim.run(main, 1), "invalid").message


def test_buffers_that_share_a_line_have_their_own_names():
    def kernel(first, second):
        a, (b, c) = cce.alloc_ub(8, np.int32), (cce.alloc_ub(8, np.int32), cce.alloc_ub(8, np.int32))
        d = cce.alloc_ub(8, np.int32); e = cce.alloc_ub(8, np.int32).view(np.float32)  # noqa: E702  # fmt: skip
        shown.extend(map(repr, (first, second, a, b, c, d, e)))

    def main(rank):
        first, second = rank.zeros(8, np.int32), rank.world.alloc(8, np.int32)
        rank.launch(kernel, first, second)
        return shown

    shown = []
    (pointers,) = commsim.run(main, 1).outputs
    assert [re.search(r"to (\w+)\+", each)[1] for each in pointers] == ["first", "second", *"abcde"]
