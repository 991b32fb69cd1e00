"""What is reported, at the caller's line, and what is not. Each case has 1024 zeroed f32 in UB and in GM."""

import numpy as np
import pytest
from harness import count_mode, drain, findings_by_case

from commsim import cce

F16, F32, S32, U32 = np.float16, np.float32, np.int32, np.uint32
UNARY, BINARY = (1, 1, 8, 8), (1, 1, 1, 8, 8, 8)


def then(*_):
    """Its arguments are a kernel's steps."""


def fresh(count=64, dtype=F32):
    return cce.alloc_ub(count, dtype, name="fresh")


def partly_set(count):
    buffer = fresh()
    then(count_mode(count), cce.vector_dup(buffer, 1, 1, *UNARY), drain())
    then(cce.set_mask_norm(), cce.set_vector_mask(-1, -1))
    return buffer


def words(ub, value):
    then(cce.vector_dup(ub.view(U32), value, 1, *UNARY), drain())
    return ub.view(U32)


def select(ub, x, y):
    """`x if x > 0 else y`, in `ub`."""
    bits = fresh(32, np.uint8)
    then(cce.vcmpvs_gt(bits, x, 0, 1, *UNARY), drain(), cce.set_cmpmask(bits), drain())
    then(cce.vsel(ub, x, y, 1, *BINARY), drain())
    return ub


def compared(ub):
    """16-bit words of comparison results, of whose bits only the first 3 are initialised."""
    bits = fresh(16, np.uint16)
    then(cce.vcmpvs_gt(bits, partly_set(3), 0, 1, *UNARY), drain(), count_mode(4))
    return bits


def logic(instruction, ub, source, operand):
    """The result, in `ub`. `operand` is a shift, or the value of the second source."""
    result = ub.view(np.uint16)
    if instruction in (cce.vshl, cce.vshr):
        instruction(result, source, operand, 1, *UNARY)
    else:
        then(cce.vector_dup(result + 512, operand, 1, *UNARY), drain())
        instruction(result, source, result + 512, 1, *BINARY)
    drain()
    return result


# fmt: off
REFUSED = [
    ("invalid", "`n_burst`", lambda ub, gm: cce.copy_gm_to_ubuf(ub, gm, 0, 4096, 1, 0, 0)),
    ("invalid", "`len_burst`", lambda ub, gm: cce.copy_ubuf_to_gm(gm, ub, 0, 1, 65536, 0, 0)),
    ("invalid", "no integer", lambda ub, gm: cce.copy_ubuf_to_gm(gm, ub, 0, 1, 64 / 32, 0, 0)),
    ("invalid", "`src_gap`", lambda ub, gm: cce.copy_ubuf_to_ubuf(ub, ub + 8, 0, 1, 1, -1, 0)),
    ("invalid", "must be in UB", lambda ub, gm: cce.copy_gm_to_ubuf(gm, ub, 0, 1, 1, 0, 0)),
    ("invalid", "must be a pointer", lambda ub, gm: cce.copy_ubuf_to_gm(np.zeros(8), ub, 0, 1, 1, 0, 0)),
    ("invalid", "whole number", lambda ub, gm: cce.copy_gm_to_ubuf_align_b32(ub, gm, 0, 1, 6, 0, 0, 0, 0)),
    ("invalid", "`left_pad`", lambda ub, gm: cce.copy_gm_to_ubuf_align_b32(ub, gm, 0, 1, 4, 9, 0, 0, 0)),
    ("invalid", "splits one", lambda ub, gm: then(
        cce.set_atomic_s32(), cce.copy_ubuf_to_gm_align_b8(gm, ub, 0, 1, 6, 0, 0, 0, 0))),
    ("misaligned", "`dst`", lambda ub, gm: cce.copy_gm_to_ubuf(ub + 1, gm, 0, 1, 1, 0, 0)),
    ("misaligned", "`src`", lambda ub, gm: cce.copy_ubuf_to_gm_align_b32(gm, ub + 1, 0, 1, 4, 0, 0, 0, 0)),
    ("misaligned", "of 4", lambda ub, gm: cce.copy_gm_to_ubuf(ub, (gm.view("u1") + 2).view(F32), 0, 1, 1, 0, 0)),
    ("out-of-bounds", "gm[1020:1028]", lambda ub, gm: cce.copy_ubuf_to_gm(gm + 1020, ub, 0, 1, 1, 0, 0)),
    ("out-of-bounds", "`dst`", lambda ub, gm: cce.copy_gm_to_ubuf(ub, gm, 0, 2, 1, 0, 127)),
    ("invalid", "`repeat`", lambda ub, gm: cce.vadd(ub, ub, ub, 256, *BINARY)),
    ("invalid", "`src1_rep`", lambda ub, gm: cce.vadd(ub, ub, ub, 1, 1, 1, 1, 8, 8, 256)),
    ("invalid", "no integer", lambda ub, gm: cce.vabs(ub, ub, 1.0, *UNARY)),
    ("invalid", "bfloat16", lambda ub, gm: cce.vmuls(ub.view("bf16"), ub.view("bf16"), 2, 1, *UNARY)),
    ("invalid", "int32", lambda ub, gm: cce.vabs(ub.view(S32), ub.view(S32), 1, *UNARY)),
    ("invalid", "`src1`", lambda ub, gm: cce.vadd(ub, ub, ub.view(F16), 1, *BINARY)),
    ("invalid", "`src`", lambda ub, gm: cce.vconv_f162f32(ub, ub + 512, 1, 1, 1, 8, 4)),
    ("invalid", "int32", lambda ub, gm: cce.vcmpvs_lt(ub, ub.view(S32), 0, 1, *UNARY)),
    ("invalid", "int32", lambda ub, gm: cce.vcadd(ub.view(S32), ub.view(S32), 1, 1, 1, 8, 0)),
    ("invalid", "must be in UB", lambda ub, gm: cce.vexp(ub, gm, 1, *UNARY)),
    ("invalid", "must be a pointer", lambda ub, gm: cce.vadd(ub, ub, 1.0, 1, *BINARY)),
    ("invalid", "`scalar`", lambda ub, gm: cce.vadds(ub, ub, ub, 1, *UNARY)),
    ("invalid", "`scalar`", lambda ub, gm: cce.vector_dup(ub.view(S32), "1", 1, *UNARY)),
    ("invalid", "`shift`", lambda ub, gm: cce.vshl(ub.view(S32), ub.view(S32), 33, 1, *UNARY)),
    ("invalid", "`pattern_mode`", lambda ub, gm: cce.vreducev2(ub, ub, ub, 1, 1, 8, 8, 0)),
    ("invalid", "`low`", lambda ub, gm: cce.set_vector_mask(0, 1 << 64)),
    ("invalid", "half a byte", lambda ub, gm: then(
        count_mode(3), cce.vconv_f162s4(ub.view("u1"), ub.view(F16), 1, 1, 1, 2, 8))),
    ("invalid", "in part", lambda ub, gm: cce.vadds(ub, ub + 8, 1, 1, *UNARY)),
    ("invalid", "in part", lambda ub, gm: cce.vconv_f162f32(ub, ub.view(F16), 1, 1, 1, 8, 4)),
    ("invalid", "later repeat", lambda ub, gm: cce.vadds(ub + 64, ub, 1, 2, *UNARY)),
    ("invalid", "later repeat", lambda ub, gm: cce.vadd(ub, ub, ub + 64, 2, 1, 1, 1, 0, 0, 8)),
    ("invalid", "later repeat", lambda ub, gm: cce.vdiv(ub, ub + 64, ub, 2, 1, 1, 1, 0, 8, 0)),
    ("invalid", "later repeat", lambda ub, gm: cce.vcadd(ub + 64, ub, 2, 1, 1, 8, 0)),
    ("misaligned", "`src0`", lambda ub, gm: cce.vmul(ub, ub + 68, ub, 1, *BINARY)),
    ("misaligned", "base + offsets", lambda ub, gm: cce.vgather(ub, words(ub + 64, 2), int(ub), 8, 1)),
    ("misaligned", "of 32", lambda ub, gm: cce.vgatherb(ub, words(ub + 64, 4), int(ub), 8, 1, 1)),
    ("out-of-bounds", "ub[968:1032]", lambda ub, gm: cce.vector_dup(ub + 968, 0, 1, *UNARY)),
    ("out-of-bounds", "index 1024", lambda ub, gm: cce.vgather(ub, words(ub + 64, 4096), ub, 8, 1)),
    ("out-of-bounds", "count mode", lambda ub, gm: then(cce.set_mask_count(), cce.vabs(ub, ub, 1, *UNARY))),
    ("out-of-bounds", "count mode", lambda ub, gm: then(count_mode(512), cce.vreducev2(ub, ub, ub, 65535, 1, 1, 0, 0))),
    ("invalid", "no element type", lambda ub, gm: cce.st_atomic(1, gm)),
    ("race", "`ub`", lambda ub, gm: then(cce.vabs(ub, ub, 1, *UNARY), cce.vabs(ub + 64, ub, 1, *UNARY))),
    ("race", "ACC_VAL", lambda ub, gm: then(cce.vcadd(ub, ub, 1, 1, 1, 8, 1), cce.get_acc_val())),
    ("race", "CMPMASK", lambda ub, gm: then(cce.set_cmpmask(ub + 64), cce.vsel(ub, ub, ub, 1, *BINARY))),
    ("race", "`ub`", lambda ub, gm: then(cce.vreducev2(ub, ub + 64, ub, 1, 1, 7, 8, 0), cce.get_rsvd_cnt(), ub[0])),
    ("uninitialized", "fresh", lambda ub, gm: then(cce.vadd(ub, ub, partly_set(3), 1, *BINARY), drain(), ub[3])),
    ("uninitialized", "fresh", lambda ub, gm: then(cce.vcadd(ub, partly_set(63), 1, 1, 1, 8, 0), drain(), ub[0])),
    ("uninitialized", "fresh", lambda ub, gm: then(cce.vbrcb(ub, partly_set(1), 1, 8, 1), drain(), ub[8])),
    ("uninitialized", "fresh", lambda ub, gm: cce.vgather(ub, fresh(64, U32), int(ub), 8, 1)),
    ("uninitialized", "fresh", lambda ub, gm: then(cce.vreducev2(ub, ub, fresh(), 1, 1, 0, 8, 0), cce.get_rsvd_cnt())),
    ("uninitialized", "fresh", lambda ub, gm: select(ub, partly_set(3), ub)[3]),
    ("uninitialized", "fresh", lambda ub, gm: select(ub, ub, fresh())[0]),
    ("uninitialized", "of `fresh`", lambda ub, gm: logic(cce.vand, ub, compared(ub), 0b1111)[0]),
    ("uninitialized", "of `fresh`", lambda ub, gm: logic(cce.vor, ub, fresh(128, np.uint16), 0x7FFF)[0]),
    ("uninitialized", "of `fresh`", lambda ub, gm: logic(cce.vshl, ub, compared(ub), 12)[0]),
    ("uninitialized", "of `fresh`", lambda ub, gm: then(
        x := logic(cce.vand, ub, compared(ub), 8).view(np.int16), cce.vadd(x, x, x, 1, *BINARY), drain(),
        logic(cce.vand, ub, x, 16)[0])),
    ("invalid", "bfloat16", lambda ub, gm: cce.vconv_f322f16(ub.view("bf16"), ub + 512, 1, 1, 1, 4, 8)),
    ("invalid", "`src0`", lambda ub, gm: cce.vreducev2(ub, ub.view(F16), ub, 1, 1, 1, 8, 0)),
    ("uninitialized", "RSVD_CNT", lambda ub, gm: cce.get_rsvd_cnt()),
]
ACCEPTED = {
    "uninitialised bits that are cleared": lambda ub, gm: logic(cce.vand, ub, compared(ub), 0b111)[0],
    "uninitialised bits that are set": lambda ub, gm: logic(cce.vor, ub, compared(ub), 0xFFF8)[0],
    "uninitialised bits that are shifted out": lambda ub, gm: logic(cce.vshl, ub, compared(ub), 13)[0],
    "uninitialised words that are cleared under a mask": lambda ub, gm: then(
        cce.set_vector_mask(0, 0b101), logic(cce.vand, ub, fresh(128, np.uint16), 0)[2]),
    "uninitialised words that are cleared in strides": lambda ub, gm: then(
        cce.vand(ub.view(F16), fresh(384, F16), (ub + 512).view(F16), 2, 1, 1, 1, 16, 16, 16), drain(), ub[128]),
    "uninitialised bits that pass through logic and are not selected": lambda ub, gm: then(
        bits := compared(ub), cce.vnot(bits, bits, 1, *UNARY), drain(), count_mode(3),
        cce.vreducev2(ub, ub + 64, bits, 1, 1, 0, 8, 0), cce.get_rsvd_cnt()),
    "a mask that ends with the buffer": lambda ub, gm: then(count_mode(8), cce.vabs(ub + 1016, ub, 1, *UNARY)),
    "disjoint masks": lambda ub, gm: then(
        cce.set_vector_mask(0, 5), cce.vabs(ub, ub, 2, *UNARY),
        cce.set_vector_mask(0, 10), cce.vabs(ub, ub, 2, *UNARY)),
    "interleaved blocks": lambda ub, gm: then(
        cce.vabs(ub, ub, 2, 2, 2, 16, 16), cce.vabs(ub + 8, ub + 8, 2, 2, 2, 16, 16)),
    "writing what an earlier repeat read": lambda ub, gm: cce.vadds(ub, ub + 64, 1, 3, *UNARY),
    "narrowing in place": lambda ub, gm: cce.vconv_f322f16(ub.view(F16), ub, 4, 1, 1, 4, 8),
    "summing in place": lambda ub, gm: cce.vcadd(ub + 1, ub, 4, 1, 1, 8, 0),
    "a stride of 0 within one block": lambda ub, gm: then(count_mode(8), cce.vector_dup(ub, 0, 1, 0, 0, 8, 0)),
    "two writes of a register": lambda ub, gm: then(cce.set_cmpmask(ub), cce.set_cmpmask(ub + 8)),
    "uninitialised data in other lanes": lambda ub, gm: then(cce.vexp(ub, partly_set(3), 1, *UNARY), drain(), ub[2]),
    "uninitialised data that is masked off": lambda ub, gm: then(
        x := partly_set(3), count_mode(3), cce.vcadd(ub, x, 1, 1, 1, 8, 0), drain(), ub[0]),
    "uninitialised data that is dropped": lambda ub, gm: then(
        cce.vreducev2(ub, partly_set(1), ub, 1, 1, 1, 8, 0), drain(), ub[0]),
    "uninitialised data that is not gathered": lambda ub, gm: then(
        cce.vgather(ub, words(ub + 64, 4), partly_set(2), 8, 1), drain(), ub[63]),
    "uninitialised data that is not selected, and such bits in the same byte":
        lambda ub, gm: select(ub, partly_set(3), fresh())[2],
}
# fmt: on


@pytest.fixture(scope="module")
def refusals():
    return findings_by_case([body for *_, body in REFUSED])


@pytest.mark.parametrize("number", range(len(REFUSED)))
def test_a_bad_call_is_one_finding(refusals, number):
    kind, text, _ = REFUSED[number]
    assert [(finding.kind, finding.severity) for finding in refusals[number]] == [(kind, "error")]
    assert text in refusals[number][0].message + refusals[number][0].why


def test_odd_but_legal_calls_are_quiet():
    assert dict(zip(ACCEPTED, findings_by_case(list(ACCEPTED.values())), strict=True)) == {key: [] for key in ACCEPTED}


def test_a_run_goes_on_after_a_zero_stride_an_overlap_and_an_overrun():
    def body(ub, gm):
        cce.vector_dup(ub, 1, 1, 0, 0, 8, 0)
        drain()
        cce.vadds(ub + 64, ub, 1, 16, *UNARY)
        drain()
        cce.copy_ubuf_to_gm(gm, ub, 0, 1, -int(ub[1023]), 0, 0)

    [findings] = findings_by_case([body])
    assert sorted((finding.kind, finding.severity, finding.sites[0].source[:12]) for finding in findings) == [
        ("invalid", "error", "cce.copy_ubu"),
        ("invalid", "error", "cce.vadds(ub"),
        ("invalid", "warning", "cce.vector_d"),
        ("out-of-bounds", "error", "cce.vadds(ub"),
    ]
    assert any("is -16" in finding.message for finding in findings)


def test_a_faulty_call_is_counted_every_time():
    [findings] = findings_by_case([lambda ub, gm: [(cce.vadds(ub, ub + 8, 1, 1, *UNARY), drain()) for _ in range(3)]])
    assert [finding.count for finding in findings] == [3]


def test_a_fault_names_its_own_call_and_pipe_and_not_those_of_the_instruction_before():
    def copied(ub, gm):
        cce.set_st_atomic_cfg(cce.ATOMIC_F32, cce.ATOMIC_SUM)
        cce.copy_gm_to_ubuf(ub, gm, 0, 1, 1, 0, 0)
        return ub

    cases = [
        ("S", "a pointer is indexed with 1.5", lambda ub, gm: copied(ub, gm)[1.5]),
        ("S", "'text' is no numeric type", lambda ub, gm: copied(ub, gm).view("text")),
        ("S", "`count` of alloc_ub is -1", lambda ub, gm: cce.alloc_ub(-1, copied(ub, gm).dtype)),
        ("S", "st_atomic cannot turn 'x'", lambda ub, gm: then(copied(ub, gm), cce.st_atomic("x", gm))),
        ("V", "`src1` of vmrgsort4 must be a", lambda ub, gm: cce.vmrgsort4(ub, ub, 0, ub, ub, 0x10001, 0x301)),
    ]
    results = findings_by_case([body for *_, body in cases])
    for (pipe, text, _), [finding] in zip(cases, results, strict=True):
        assert (finding.sites[0].pipe, finding.message[: len(text)]) == (pipe, text)
