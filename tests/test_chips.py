"""What the 950 has and lacks, outside its vector functions."""

import numpy as np
import pytest
from jobs950 import clean, each_on_a_rank, sync
from kit import kinds

import commsim
from commsim import cce, reg, simt
from commsim.cce import PIPE_MTE2, PIPE_MTE3, PIPE_S


def launching(kernel, **options):
    return lambda rank: rank.launch(kernel, rank.zeros(1024, np.int32), **options)


def test_each_chip_refuses_what_it_lacks_and_names_the_option():
    newer = [
        launching(lambda gm: cce.atomicAdd(gm, 1)),
        launching(lambda gm: cce.set_intra_block(PIPE_S, 0), kind="mix"),
        launching(lambda gm: cce.wait_flag_dev(PIPE_MTE2, 0)),
        launching(lambda gm: reg.CreateMask(np.float32)),
        launching(lambda gm: simt.asc_vf_call(print, 1)),
    ]
    older = [
        launching(lambda gm: cce.copy_cbuf_to_gm(gm, cce.alloc("l1", 8, np.int32), 0, 1, 1, 0, 0), kind="cube"),
        launching(lambda gm: cce.load_gm_to_ca(cce.alloc("l0a", 128, np.int32), gm, 0, 1, 1, 0, 0, 0), kind="cube"),
    ]
    for cases, chip, option in ((newer, "910B2", "--chip 950"), (older, "950", "--chip A2")):
        for _, (finding,) in each_on_a_rank(cases, chip=chip):
            assert finding.kind == "invalid"
            assert option in finding.message


@pytest.mark.parametrize(("chip", "expected"), [("950", []), ("910B2", ["race", "out-of-bounds"])])
def test_vector_instructions_are_ordered_and_ub_is_larger(chip, expected):
    def kernel(gm):
        row = cce.alloc_ub(64, np.float32)
        cce.vector_dup(row, 1, 1, 1, 1, 8, 8)
        cce.vadd(row, row, row, 1, 1, 1, 1, 8, 8, 8)
        cce.alloc_ub(253952 - 256, np.uint8)

    assert sorted(kinds(commsim.run(launching(kernel), 1, chip=chip))) == sorted(expected)


def handing_over(waiting_pipe, reader):
    """The cube core's flag goes to vector core 1 alone, and holds the pipe that it names."""

    def kernel(gm):
        if cce.is_cube():
            gm[0] = 5
            cce.dcci(gm)
            cce.dsb()
            cce.set_intra_block(PIPE_S, 16 + 3)
            cce.wait_intra_block(PIPE_S, 16 + 4)
        elif cce.get_subblockid() == 1:
            cce.wait_intra_block(waiting_pipe, 3)
            cce.set_intra_block(waiting_pipe, 4)
        if not cce.is_cube() and cce.get_subblockid() == reader:
            cce.copy_gm_to_ubuf(cce.alloc_ub(8, np.int32), gm, 0, 1, 1, 0, 0)

    return launching(kernel, kind="mix")


@pytest.mark.parametrize("arguments", [(PIPE_MTE3, 1), (PIPE_MTE2, 0)])
def test_a_mode_4_flag_joins_one_pair_of_cores(arguments):
    outcomes = each_on_a_rank([handing_over(PIPE_MTE2, 1), handing_over(PIPE_S, 1), handing_over(*arguments)])
    assert [[str(f.kind) for f in findings] for _, findings in outcomes] == [[], [], ["race"]]


def test_scalar_atomics_return_the_old_value():
    def case(dtype):
        def main(rank):
            word, olds = rank.to_device(np.array([5], dtype)), []

            def kernel():
                olds.extend([cce.atomicAdd(word, 2), cce.atomicMax(word, 9), cce.atomicMin(word, 3)])
                olds.extend([cce.atomicExch(word, 4), cce.atomicCAS(word, 1, 8), cce.atomicCAS(word, 4, 6)])

            rank.launch(kernel)
            return [*olds, rank.to_host(word)[0]]

        return main

    assert clean(map(case, (np.int32, np.uint32, np.int64, np.uint64, np.float32))) == [[5, 7, 9, 3, 4, 4, 6]] * 5


@pytest.mark.parametrize("schedule", ["early", "late", "random"])
def test_a_scalar_lock_guards_a_window_of_another_rank(schedule):
    def main(rank, drains):
        lock, total = (cce.map_virtual_addr(rank.world.alloc(8, np.int32), 0) for _ in range(2))

        def kernel():
            block = cce.alloc_ub(8, np.int32)
            while cce.atomicCAS(lock, 0, 1) != 0:
                pass
            cce.copy_gm_to_ubuf(block, total, 0, 1, 1, 0, 0)
            sync(PIPE_MTE2, PIPE_S)
            block[0] += 1
            sync(PIPE_S, PIPE_MTE3)
            cce.copy_ubuf_to_gm(total, block, 0, 1, 1, 0, 0)
            if drains:
                sync(PIPE_MTE3, PIPE_S)
            cce.atomicExch(lock, 0)

        rank.launch(kernel, blocks=2)
        rank.barrier()
        return rank.to_host(total)

    result = commsim.run(main, 3, args=[True], chip="950", schedule=schedule)
    assert result.findings == []
    assert result.outputs[0][0] == 6
    assert "race" in kinds(commsim.run(main, 3, args=[False], chip="950", schedule=schedule))
