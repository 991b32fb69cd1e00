"""Races, uninitialised data, bounds and events on the cube core. Most cases are a pair, of which one is correct."""

from types import SimpleNamespace

import numpy as np
import pytest
from kit import kinds

import commsim
from commsim import cce
from commsim.cce import PIPE_FIX, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3


def order(first, then):
    cce.set_flag(first, then, cce.EVENT_ID0)
    cce.wait_flag(first, then, cce.EVENT_ID0)


def settle():
    cce.pipe_barrier(cce.PIPE_ALL)


def memories(ones, out, dtype=np.float32):
    sizes = {"l1": 4096, "l0a": 4096, "l0b": 4096}
    found = {space: cce.alloc(space, count, dtype, name=space) for space, count in sizes.items()}
    l0c = cce.alloc("l0c", 4096, np.int32 if dtype is np.int8 else np.float32)
    return SimpleNamespace(**found, l0c=l0c, ones=ones.view(dtype), out=out.view(l0c.dtype))


def filled(at):
    cce.load_gm_to_ca(at.l0a, at.ones, 0, 32, 1, 0, 0, cce.inc)
    cce.load_gm_to_cb(at.l0b, at.ones, 0, 32, 1, 0, 0, cce.inc)
    settle()


def mad(at, m=16, k=16, n=16, unit_flag=0, is_first=True):
    cce.mad(at.l0c, at.l0a, at.l0b, m, k, n, unit_flag, False, False, is_first)


def copy_out(at, m=16, n=16, unit_flag=0, offset=0):
    cce.set_nd_para(1)
    cce.copy_matrix_cc_to_gm(at.out + offset, at.l0c, 0, n, m, n, 16, unit_flag, cce.NoQuant, 0, False, True)


def launch(rank, kernel, *args, kind="cube", blocks=1):
    ones, out = rank.to_device(np.ones(4096, np.float32), name="ones"), rank.zeros(1024, np.float32, name="out")
    rank.launch(kernel, ones, out, *args, kind=kind, blocks=blocks)
    return rank.to_host(out)


def on_cube(rank, body, *args):
    return launch(rank, lambda ones, out: body(memories(ones, out), *args))


def small_accumulation(at, has_barrier):
    filled(at)
    mad(at, 48, 16, 48)
    if has_barrier:
        cce.pipe_barrier(PIPE_M)
    mad(at, 48, 16, 48, is_first=False)


def large_accumulation(at, is_large):
    filled(at)
    for is_first in (True, False):
        mad(at, 32, 16, 80 if is_large else 79, is_first=is_first)


def interleaved_fractals(at, is_disjoint):
    """The second load's fractals lie between those of the first, or on them."""
    cce.load_gm_to_ca(at.l0a, at.ones, 0, 4, 1, 1, 0, cce.inc)
    cce.load_gm_to_ca(at.l0a + (128 if is_disjoint else 256), at.ones, 0, 3, 1, 1, 0, cce.inc)


def two_loads_from_l1(at, is_same):
    """A load may be repeated, but not after another has written there."""
    cce.copy_gm_to_cbuf(at.l1, at.ones, 0, 1, 64, 0, 0)
    settle()
    cce.load_cbuf_to_ca(at.l0a, at.l1, 0, 2, 1, 0, 0, False, cce.inc)
    if not is_same:
        cce.pipe_barrier(PIPE_MTE1)
        cce.load_cbuf_to_ca(at.l0a + 128, at.l1, 2, 1, 1, 0, 0, False, cce.inc)
    cce.load_cbuf_to_ca(at.l0a, at.l1, 0, 2, 1, 0, 0, False, cce.inc)


def skipped_fractal(at, is_skipped):
    """With k = 8 and `k_direction_align`, Mmad leaves out every second fractal of A."""
    filled(at)
    cce.mad(at.l0c, at.l0a, at.l0b, 32, 8, 16, 0, is_skipped, False, True)
    cce.load_cbuf_to_ca(at.l0a + 128, at.l1, 0, 1, 1, 0, 0, False, cce.inc)


def unit_flags(at, are_on):
    filled(at)
    for turn in range(2):
        mad(at, unit_flag=2 * are_on)
        cce.pipe_barrier(PIPE_M)
        mad(at, unit_flag=3 * are_on, is_first=False)
        copy_out(at, unit_flag=3 * are_on, offset=256 * turn)


def two_copies_out(at, has_barrier):
    filled(at)
    mad(at)
    order(PIPE_M, PIPE_FIX)
    copy_out(at)
    if has_barrier:
        cce.pipe_barrier(PIPE_FIX)
    copy_out(at)


def result_read_back(at, has_flag):
    """Only the second matrix of the load meets the second matrix of the store."""
    filled(at)
    mad(at, n=32)
    order(PIPE_M, PIPE_FIX)
    cce.set_nd_para(2 | 1 << 16 | 300 << 32)
    cce.copy_matrix_cc_to_gm(at.out, at.l0c, 0, 8, 8, 16, 16, 0, cce.NoQuant, 0, False, True)
    if has_flag:
        order(PIPE_FIX, PIPE_MTE2)
    cce.copy_gm_to_cbuf_multi_nd2nz_b32s(at.l1, at.out + 8, 0, 2, 2, 8, 292, 16, 2, 1, 16)


RACES = {
    small_accumulation: {"M"},
    large_accumulation: {"M"},
    interleaved_fractals: {"MTE2"},
    two_loads_from_l1: {"MTE1"},
    skipped_fractal: {"M", "MTE1"},
    unit_flags: {"M", "FIX"},
    two_copies_out: {"FIX"},
    result_read_back: {"FIX", "MTE2"},
}


def test_ordered_kernels_are_quiet():
    result = commsim.run(lambda rank: {body.__name__: on_cube(rank, body, True) for body in RACES}, ranks=1)
    assert result.findings == []
    np.testing.assert_array_equal(result.outputs[0]["unit_flags"][:512], 32)


@pytest.mark.parametrize("body", RACES)
def test_unordered_kernel_races(body):
    result = commsim.run(lambda rank: on_cube(rank, body, False), ranks=1)
    assert set(kinds(result)) == {"race"}
    assert {site.pipe for finding in result.findings for site in finding.sites} == RACES[body]


def test_a_unit_flag_that_is_never_flipped_hangs():
    def body(at):
        filled(at)
        mad(at, unit_flag=2)
        copy_out(at, unit_flag=3)

    findings = commsim.run(lambda rank: on_cube(rank, body), ranks=1).findings
    (finding,) = [each for each in findings if each.kind == "deadlock"]
    assert finding.sites[0].pipe == "FIX"
    assert "unit flag" in finding.message


def test_an_event_that_is_left_set():
    result = commsim.run(lambda rank: on_cube(rank, lambda at: cce.set_flag(PIPE_FIX, PIPE_M, 0)), ranks=1)
    assert kinds(result) == ["event"]


def partly_loaded(ones, out, rows, k, n, dtype=np.float32, b_is_zero=False):
    """A has 5 rows of one line, and B 16 columns of two. The product is copied out as `rows` by `n`."""
    at, line = memories(ones, out, dtype), 32 // np.dtype(dtype).itemsize
    cce.copy_gm_to_cbuf(at.l1, at.ones, 0, 1, 5, 0, 0)
    order(PIPE_MTE2, PIPE_MTE1)
    cce.load_cbuf_to_ca(at.l0a, at.l1, 0, 2, 1, 0, 0, False, cce.inc)
    cce.load_gm_to_cb(at.l0b, (out if b_is_zero else ones).view(dtype), 0, 2, 1, 0, 0, cce.inc)
    settle()
    mad(at, 16, k * line, 16)
    order(PIPE_M, PIPE_FIX)
    copy_out(at, rows, n)


def test_padding_that_is_multiplied_but_never_used_raises_nothing():
    def main(rank):
        return launch(rank, partly_loaded, 5, 1, 16), launch(rank, partly_loaded, 16, 2, 16, np.int8, True)

    result = commsim.run(main, ranks=1)
    assert result.findings == []
    np.testing.assert_array_equal(result.outputs[0][0][:80], 8)
    np.testing.assert_array_equal(result.outputs[0][1], 0)


@pytest.mark.parametrize("args", [(6, 1, 16), (5, 2, 16), (5, 2, 16, np.float32, True), (5, 2, 16, np.int8)])
def test_padding_that_reaches_the_result_is_reported(args):
    result = commsim.run(lambda rank: launch(rank, partly_loaded, *args), ranks=1)
    assert kinds(result) == ["uninitialized"]
    assert not result.ok
    assert "`l1`" in result.findings[0].message


def test_accumulating_into_fresh_l0c_is_reported():
    def body(at):
        filled(at)
        mad(at, is_first=False)
        order(PIPE_M, PIPE_FIX)
        copy_out(at)

    (finding,) = commsim.run(lambda rank: on_cube(rank, body), ranks=1).findings
    assert finding.kind == "uninitialized"
    assert "`l0c`" in finding.message


def test_lines_that_nd2nz_writes_twice_have_no_value():
    def body(at):
        cce.copy_gm_to_cbuf_multi_nd2nz_b32s(at.l1, at.ones, 0, 1, 2, 16, 0, 16, 1, 1, 0)
        order(PIPE_MTE2, PIPE_MTE3)
        cce.copy_cbuf_to_gm(at.out, at.l1, 0, 1, 3, 0, 0)

    (finding,) = commsim.run(lambda rank: on_cube(rank, body), ranks=1).findings
    assert finding.kind == "uninitialized"
    assert "writes twice" in finding.message
    assert "out[8:16]" in finding.message


def fixpipe(at, n=16, m=16, stride=16, mode=cce.NoQuant, split=False, nz2nd=True, dtype=np.float32, config=1):
    """Only the operands: findings from one line would be merged."""
    if config is not None:
        cce.set_nd_para(config)
    return at.out.view(dtype), at.l0c, 0, n, m, stride, 16, 0, mode, 0, split, nz2nd


ND2NZ, FIXPIPE = cce.copy_gm_to_cbuf_multi_nd2nz_b32s, cce.copy_matrix_cc_to_gm
REFUSALS = [
    (
        lambda at: ND2NZ(at.l1, at.ones, 0, 1, 16, 16, 0, 65536, 16, 1, 0),
        "invalid",
        "`src_d_value`",
        "is 65536",
        "1 to 65535",
    ),
    (lambda at: ND2NZ(at.l1, at.ones, 0, 1, 16385, 16, 0, 16, 16, 1, 0), "invalid", "`n_value`", "16384"),
    (lambda at: ND2NZ(at.l1, at.ones, 0, 2, 1, 8, 8, 8, 1, 1, 12), "misaligned", "`dst_nz_matrix_stride`", "is 12"),
    (lambda at: ND2NZ(at.l1, at.ones, 0, 2, 2, 8, 4081, 8, 2, 1, 16), "out-of-bounds", "ones[0:4097]"),
    (lambda at: ND2NZ(at.l1, at.ones, 0, 1, 1, 16, 0, 16, 512, 1, 0), "out-of-bounds", "l1[0:4104]"),
    (lambda at: cce.copy_gm_to_cbuf(at.l1, at.ones, 0, 1, 1, 0, 0, 1), "invalid", "`pad_mode`"),
    (lambda at: cce.load_cbuf_to_ca(at.l0a, at.l1, 0, 256, 1, 0, 0, False, 0), "invalid", "is 256", "0 to 255"),
    (lambda at: cce.load_cbuf_to_ca(at.l0a, at.l1, 0, 1, 1, 0, 0, True, 0), "invalid", "only 16-bit"),
    (lambda at: cce.load_cbuf_to_ca(at.l0b, at.l1, 0, 1, 1, 0, 0, False, 0), "invalid", "must be in L0A"),
    (lambda at: cce.load_cbuf_to_cb(at.l0b + 8, at.l1, 0, 1, 1, 0, 0, False, 0), "misaligned", "multiple of 512"),
    (lambda at: cce.load_cbuf_to_cb(at.l0b, at.l1, 0, 1, 1, 0, 0, False, cce.dec), "invalid", "`addr_mode`"),
    (lambda at: cce.load_cbuf_to_cb(at.l0b, at.l1, 0, 2, 1, 128, 0, False, 0), "out-of-bounds", "`l0b`"),
    (lambda at: cce.load_cbuf_to_cb(at.l0b, 0, 0, 1, 1, 0, 0, False, 0), "invalid", "must be a pointer"),
    (lambda at: cce.load_cbuf_to_cb_transpose(at.l0b, at.l1, 0, 2, 1, 0, 0, 0), "invalid", "repeat 1"),
    (lambda at: cce.load_gm_to_cbuf(at.l1, at.ones, 0, 2, 1, 0, 0, cce.dec), "out-of-bounds", "`ones`"),
    (lambda at: cce.mad(at.l0c, at.l0a, at.l0b, 1, 4096, 1, 0, 0, 0, 1), "invalid", "`k` of mad is 4096", "4095"),
    (lambda at: cce.mad(at.l0c, at.l0a, at.l0b, 80, 1, 64, 0, 0, 0, 1), "out-of-bounds", "l0c[0:5120]"),
    (lambda at: mad(at, unit_flag=1), "invalid", "`unit_flag`"),
    (lambda at: cce.mad(at.l0c + 16, at.l0a, at.l0b, 1, 1, 1, 0, 0, 0, 1), "misaligned", "multiple of 1024"),
    (lambda at: cce.mad(at.l0c, at.l0a.view("fp16"), at.l0b, 1, 1, 1, 0, 0, 0, 1), "invalid", "float16 by float32"),
    (lambda at: cce.mad(at.l0c, at.l0a, at.l0b, 1, 1, 1, 0, 0, 1, 0), "invalid", "bias table"),
    (lambda at: FIXPIPE(*fixpipe(at, config=None)), "invalid", "set_nd_para"),
    (lambda at: FIXPIPE(*fixpipe(at, config=2 | 513 << 16 | 256 << 32)), "invalid", "is 513", "512"),
    (lambda at: FIXPIPE(*fixpipe(at, config=2 | 1 << 16 | 250 << 32)), "invalid", "40 bytes apart"),
    (lambda at: FIXPIPE(*fixpipe(at, stride=15)), "invalid", "60 bytes apart"),
    (lambda at: FIXPIPE(*fixpipe(at, stride=68)), "out-of-bounds", "`out`"),
    (lambda at: FIXPIPE(*fixpipe(at, n=20, nz2nd=False)), "invalid", "is 20", "multiple of 16"),
    (lambda at: FIXPIPE(*fixpipe(at, split=True)), "invalid", "`channel_split`"),
    (lambda at: FIXPIPE(*fixpipe(at, dtype=np.float16)), "invalid", "NoQuant", "float32 into float16"),
    (lambda at: FIXPIPE(*fixpipe(at, mode=cce.QF322B8_PRE, dtype=np.int8)), "invalid", "set_quant_pre"),
    (
        lambda at: (cce.set_fpc(0), FIXPIPE(*fixpipe(at, mode=cce.VQF322B8_PRE, dtype=np.int8))),
        "invalid",
        "Fixpipe buffer",
    ),
    (lambda at: cce.alloc("l0b", 12289, np.float32), "out-of-bounds", "65540", "65536"),
    (lambda at: cce.alloc_ub(8, np.float32), "invalid", "no memory `ub`"),
    (lambda at: at.l1[0], "invalid", "cannot reach `l1`"),
    (lambda at: cce.set_flag(PIPE_M, PIPE_MTE3, 0), "invalid", "no flag from PIPE_M"),
]


@pytest.fixture(scope="module")
def refusals():
    return commsim.run(lambda rank: on_cube(rank, REFUSALS[rank.id][0]), ranks=len(REFUSALS)).findings


@pytest.mark.parametrize("case", range(len(REFUSALS)))
def test_refusal(refusals, case):
    _, kind, *words = REFUSALS[case]
    (finding,) = [each for each in refusals if each.sites[0].rank == case]
    assert finding.kind == kind
    assert all(word in finding.message for word in words), finding.message


def signal(pipe, mode, flag_id):
    cce.ffts_cross_core_sync(pipe, 1 | mode << 4 | flag_id << 8)


def handed_over(ones, out, pipe):
    """The cube's result goes to both vector cores, with a flag on `pipe`."""
    if cce.is_cube():
        at = memories(ones, out)
        filled(at)
        mad(at)
        order(PIPE_M, PIPE_FIX)
        copy_out(at)
        signal(pipe, 2, 0)
    else:
        tile = cce.alloc_ub(256, np.float32)
        cce.wait_flag_dev(0)
        cce.copy_gm_to_ubuf(tile, out, 0, 1, 32, 0, 0)
        order(PIPE_MTE2, PIPE_MTE3)
        cce.copy_ubuf_to_gm(out + 256 * (1 + cce.get_subblockid()), tile, 0, 1, 32, 0, 0)


def met(ones, out, mode):
    """Each cube core reads the other's result. Mode 0 joins them, and mode 1 does not."""
    at, me = memories(ones, out), cce.get_block_idx()
    filled(at)
    mad(at)
    order(PIPE_M, PIPE_FIX)
    copy_out(at, offset=256 * me)
    signal(PIPE_FIX, mode, 3)
    cce.wait_flag_dev(3)
    cce.copy_gm_to_cbuf(at.l1, out + 256 * (1 - me), 0, 1, 32, 0, 0)
    order(PIPE_MTE2, PIPE_MTE3)
    cce.copy_cbuf_to_gm(out + 256 * (2 + me), at.l1, 0, 1, 32, 0, 0)


def test_cross_core_flags_carry_their_pipe():
    def main(rank):
        return launch(rank, handed_over, PIPE_FIX, kind="mix")[:768], launch(rank, met, 0, blocks=2)

    result = commsim.explore(main, ranks=1, schedules=4)
    assert result.findings == []
    np.testing.assert_array_equal(np.concatenate(result.outputs[0]), 16)


@pytest.mark.parametrize(
    ("kernel", "argument", "kind", "blocks"), [(handed_over, PIPE_M, "mix", 1), (met, 1, "cube", 2)]
)
def test_the_wrong_flag_leaves_a_race(kernel, argument, kind, blocks):
    (finding,) = commsim.run(lambda rank: launch(rank, kernel, argument, kind=kind, blocks=blocks), ranks=1).findings
    assert finding.kind == "race"
    assert {site.pipe for site in finding.sites} == {"FIX", "MTE2"}


def test_the_cube_waits_for_both_vector_cores():
    def kernel(ones, out):
        if cce.is_cube():
            cce.wait_flag_dev(5)
        elif cce.get_subblockid() == 0:
            signal(PIPE_MTE3, 2, 5)

    (finding,) = commsim.run(lambda rank: launch(rank, kernel, kind="mix"), ranks=1).findings
    assert (finding.kind, finding.sites[0].core_kind) == ("deadlock", "cube")


@pytest.mark.parametrize(("sets", "wanted"), [(15, []), (16, ["event"])])
def test_a_counter_holds_fifteen(sets, wanted):
    def kernel(ones, out):
        if cce.is_cube():
            for _ in range(sets):
                signal(PIPE_FIX, 2, 1)
        cce.sync_all()
        for _ in range(0 if cce.is_cube() else sets):
            cce.wait_flag_dev(1)

    assert kinds(commsim.run(lambda rank: launch(rank, kernel, kind="mix"), ranks=1)) == wanted
