"""What each cube instruction computes, against the layouts' formulas applied element by element."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import commsim
from commsim import cce

TYPES = [np.float32, np.float16, bfloat16, np.int8]
ND2NZ = {
    1: cce.copy_gm_to_cbuf_multi_nd2nz_b8,
    2: cce.copy_gm_to_cbuf_multi_nd2nz_b16,
    4: cce.copy_gm_to_cbuf_multi_nd2nz_b32s,
}
CASES = {}


def case(*variants):
    """A case takes a rank and returns what it got and what it should have. All of them share one job."""

    def register(function):
        for variant in variants or [()]:
            arguments = variant if isinstance(variant, tuple) else (variant,)
            label = "-".join(getattr(each, "__name__", str(each)) for each in (function, *arguments))
            CASES[label] = (function, arguments)
        return function

    return register


def up(x, multiple):
    return -(-x // multiple) * multiple


def numbers(shape, dtype, seed=0):
    return np.random.default_rng(seed).integers(-8, 9, shape).astype(dtype)


def line(dtype):
    return 32 // np.dtype(dtype).itemsize


def accumulator(dtype):
    return np.int32 if dtype is np.int8 else np.float32


def in_zz(matrix, padded_columns=None):
    c0, (r, c) = line(matrix.dtype), np.indices(matrix.shape)
    width = padded_columns or up(matrix.shape[1], c0)
    flat = np.full(up(len(matrix), 16) * width, 77, matrix.dtype)
    flat[((r // 16) * (width // c0) + c // c0) * 16 * c0 + r % 16 * c0 + c % c0] = matrix
    return flat


def in_nz(matrix):
    c0, (r, c) = line(matrix.dtype), np.indices(matrix.shape)
    width = up(matrix.shape[1], 16)
    flat = np.full(up(len(matrix), c0) * width, 77, matrix.dtype)
    flat[((r // c0) * (width // 16) + c // 16) * 16 * c0 + c % 16 * c0 + r % c0] = matrix
    return flat


def settle():
    cce.pipe_barrier(cce.PIPE_ALL)


def in_l1(source, count):
    tile = cce.alloc("l1", count, source.dtype)
    cce.copy_gm_to_cbuf(tile, source, 0, 1, count // line(source.dtype), 0, 0, cce.PAD_NONE)
    settle()
    return tile


def in_l0(space, source, count):
    tile = cce.alloc(space, count, source.dtype)
    load = cce.load_gm_to_ca if space == "l0a" else cce.load_gm_to_cb
    load(tile, source, 0, count // line(source.dtype) // 16, 1, 0, 0, cce.inc)
    settle()
    return tile


def multiply(left, right, m, k, n, is_aligned=False):
    result = cce.alloc("l0c", up(m, 16) * up(n, 16), accumulator(left.dtype.type))
    cce.mad(result, left, right, m, k, n, 0, is_aligned, False, True)
    settle()
    return result


def copy_out(target, result, m, n, mode=cce.NoQuant, relu=0):
    cce.set_nd_para(1)
    cce.copy_matrix_cc_to_gm(target, result, 0, n, m, n, up(m, 16), 0, mode, relu, False, True)


def with_product(rank, a, b, finish, shape, dtype):
    """Run `finish(target, result)` with `a @ b` in L0C, and return the target, which starts as zeros."""
    left, right = in_zz(a), in_nz(b)

    def kernel(target, x, y):
        finish(target, multiply(in_l0("l0a", x, left.size), in_l0("l0b", y, right.size), *a.shape, b.shape[1]))

    target = rank.zeros(shape, dtype)
    rank.launch(kernel, target, rank.to_device(left), rank.to_device(right), kind="cube")
    return rank.to_host(target)


def exact(a, b):
    return (a.astype(np.float64) @ b.astype(np.float64)).astype(accumulator(a.dtype.type))


def through_l1(rank, source, count, fill):
    """The contents of `count` elements of L1 that held 99, after `fill(tile, source)`."""

    def kernel(target, x):
        tile = in_l1(target, count)
        fill(tile, x)
        settle()
        cce.copy_cbuf_to_gm(target, tile, 0, 1, count // line(source.dtype), 0, 0)

    target = rank.to_device(np.full(count, 99, source.dtype))
    rank.launch(kernel, target, rank.to_device(source), kind="cube")
    return rank.to_host(target)


@case(*[(dtype, *shape) for dtype in TYPES for shape in [(16, 32, 16), (35, 70, 21), (2, 1, 1)]])
def mmad(rank, dtype, m, k, n):
    a, b = numbers((m, k), dtype), numbers((k, n), dtype, 1)
    return with_product(rank, a, b, lambda *c: copy_out(*c, m, n), (m, n), accumulator(dtype)), exact(a, b)


@case()
def int8_sums_are_exact_beyond_float32(rank):
    a, b = np.full((2, 2047), 127, np.int8), np.full((2047, 2), 127, np.int8)
    return with_product(rank, a, b, lambda *c: copy_out(*c, 2, 2), (2, 2), np.int32), np.full((2, 2), 2047 * 127 * 127)


@case((32, 40, True), (32, 30, True), (1, 40, False))
def mmad_finds_a(rank, m, k, is_aligned):
    a, b = numbers((m, k), np.float32), numbers((k, 20), np.float32, 1)
    left, right = in_zz(a, up(k, 16)) if m > 1 else np.resize(a, 128), in_nz(b)

    def kernel(target, x, y):
        result = multiply(in_l0("l0a", x, left.size), in_l0("l0b", y, right.size), m, k, 20, is_aligned)
        copy_out(target, result, m, 20)

    target = rank.empty((m, 20), np.float32)
    rank.launch(kernel, target, rank.to_device(left), rank.to_device(right), kind="cube")
    return rank.to_host(target), a @ b


@case((np.float32, np.float32), (np.float16, np.float16), (np.int8, np.int32))
def bias_then_accumulate(rank, dtype, bias_type):
    a, b, bias = numbers((20, 32), dtype), numbers((32, 32), dtype, 1), numbers(32, bias_type, 2)

    def kernel(target, x, y, z):
        left, right = in_l0("l0a", x, 1024), in_l0("l0b", y, 1024)
        row, result = cce.alloc("bt", 32, target.dtype, at=128), cce.alloc("l0c", 1024, target.dtype)
        cce.copy_cbuf_to_bt(row, in_l1(z, 32), bias_type is np.float16, 1, bias.nbytes // 64, 0, 0)
        settle()
        cce.mad(result, left, right, 20, 32, 32, 0, False, True, False, int(row))
        settle()
        cce.mad(result, left, right, 20, 32, 32, 0, False, False, False)
        settle()
        copy_out(target, result, 20, 32)

    target = rank.empty((20, 32), accumulator(dtype))
    rank.launch(kernel, target, *map(rank.to_device, (in_zz(a), in_nz(b), bias)), kind="cube")
    return rank.to_host(target), 2 * exact(a, b) + bias


@case(
    *[(dtype, 1, 5, 37, 0, 40, 7, 1, 0) for dtype in TYPES],
    (np.float32, 3, 4, 11, 70, 13, 4, 1, 96),
    (np.float32, 5, 2, 9, 30, 12, 1, 2, 32),
    (np.float16, 2, 3, 16, 48, 16, 1, 1, 64),
    (np.float32, 2, 4, 10, 0, 3, 4, 1, 64),
)
def nd2nz(rank, dtype, *fields):
    number, rows, columns, src_matrix, src_row, group_pitch, row_pitch, dst_matrix = fields
    source, c0, wanted = numbers(400, dtype), line(dtype), np.full(1024, 99, dtype)
    for t, r, c in np.ndindex(number, rows, up(columns, c0)):
        value = source[t * src_matrix + r * src_row + c] if c < columns else 0
        wanted[t * dst_matrix + (c // c0 * group_pitch + r * row_pitch) * c0 + c % c0] = value
    return through_l1(rank, source, 1024, lambda tile, x: ND2NZ[32 // c0](tile, x, 0, *fields)), wanted


@case()
def plain_copy_with_gaps(rank):
    source, wanted = numbers((9, 8), np.float32), np.full((12, 8), 99, np.float32)
    wanted[[0, 1, 4, 5, 8, 9]] = source[[0, 1, 3, 4, 6, 7]]
    return through_l1(rank, source, 96, lambda tile, x: cce.copy_gm_to_cbuf(tile, x, 0, 3, 2, 1, 2)), wanted.ravel()


@case((1, 2, cce.inc), (4, 2, cce.dec), (3, 0, cce.inc))
def fractals_from_gm(rank, start, stride, mode):
    source, wanted = numbers((6, 128), np.float32), np.full((5, 128), 99, np.float32)
    wanted[::2] = source[start + (-1) ** mode * stride * np.arange(3)]
    got = through_l1(rank, source, 640, lambda tile, x: cce.load_gm_to_cbuf(tile, x, start, 3, stride, 1, 0, mode))
    return got, wanted.ravel()


def loaded_into(rank, space, source, load):
    """Eight fractals of L0A or L0B that held 99, after `load(tile, l1)`, as a product with the identity shows them."""
    c0 = line(source.dtype)
    identity = (in_nz if space == "l0a" else in_zz)(np.eye(c0, dtype=source.dtype))
    m, n = (128, c0) if space == "l0a" else (c0, 128)

    def kernel(target, x, filler, one):
        tile = in_l0(space, filler, 128 * c0)
        load(tile, in_l1(x, source.size))
        other = in_l0("l0b" if space == "l0a" else "l0a", one, identity.size)
        copy_out(target, multiply(*((tile, other) if space == "l0a" else (other, tile)), m, c0, n), m, n)

    target = rank.empty((m, n), accumulator(source.dtype.type))
    inputs = map(rank.to_device, (source, np.full(128 * c0, 99, source.dtype), identity))
    rank.launch(kernel, target, *inputs, kind="cube")
    return (rank.to_host(target) if space == "l0a" else rank.to_host(target).T).reshape(8, -1)


@case(
    ("l0a", np.float32, 2, False), ("l0b", np.int8, 0, False), ("l0a", np.float16, 1, True), ("l0b", bfloat16, 2, True)
)
def load_data(rank, space, dtype, stride, transpose):
    source, wanted = numbers((6, 16, line(dtype)), dtype), np.full((8, 16, line(dtype)), 99.0)
    wanted[:6:2] = (source.swapaxes(1, 2) if transpose else source)[1 + stride * np.arange(3)]
    load = cce.load_cbuf_to_ca if space == "l0a" else cce.load_cbuf_to_cb
    got = loaded_into(rank, space, source, lambda tile, l1: load(tile, l1, 1, 3, stride, 1, 0, transpose, cce.inc))
    return got, wanted.reshape(8, -1)


@case(*[(space, dtype, *gaps) for space, gaps in [("l0a", (1, 0)), ("l0b", (0, 3))] for dtype in TYPES])
def load_data_with_transpose(rank, space, dtype, gap, fractal_gap):
    size = np.dtype(dtype).itemsize
    side = 32 if size == 1 else 16
    source, wanted = numbers((6, side * side), dtype), np.full((8, 512 // size), 99.0)
    for p, i, j in np.ndindex(3, side, side):
        origin, fractal, offset = {
            4: (j // 8 * 128 + i * 8 + j % 8, i // 8, j * 8 + i % 8),
            2: (i * 16 + j, 0, j * 16 + i),
            1: (i * 32 + j, j // 16, j % 16 * 32 + i),
        }[size]
        wanted[p * (1 + gap) + fractal * (1 + fractal_gap), offset] = source[1 + 2 * p, origin]
    load = cce.load_cbuf_to_ca_transpose if space == "l0a" else cce.load_cbuf_to_cb_transpose
    return loaded_into(rank, space, source, lambda tile, l1: load(tile, l1, 1, 3, 2, gap, cce.inc, fractal_gap)), wanted


@case((3, 5, 40, 250), (3, 2, 40, 13))
def fixpipe_of_several_matrices(rank, number, m, row_pitch, matrix_pitch):
    a, b = numbers((16, 8), np.float32), numbers((8, 96), np.float32, 1)
    wanted = np.zeros(800)
    for t, i, j in np.ndindex(number, m, 11):
        wanted[t * matrix_pitch + i * row_pitch + j] = (a @ b)[i, 32 * t + j]

    def finish(target, result):
        cce.wait_flag(cce.PIPE_M, cce.PIPE_FIX, cce.EVENT_ID0)  # the copy queues, yet keeps the register's value
        cce.set_nd_para(number | 2 << 16 | matrix_pitch << 32)
        cce.copy_matrix_cc_to_gm(target, result, 0, 11, m, row_pitch, 16, 0, cce.NoQuant, 0, False, True)
        cce.set_nd_para(1)
        cce.set_flag(cce.PIPE_M, cce.PIPE_FIX, cce.EVENT_ID0)

    return with_product(rank, a, b, finish, 800, np.float32), wanted


def word(scale, offset=0, is_signed=True, shift=0):
    bits = int(np.float32(scale).view(np.uint32)) | (offset & 511) << 37 | is_signed << 46
    return bits | (1 << 36 | shift - 1 << 32 if shift else 0)


@case((np.float32, cce.NoQuant, 16), (np.float32, cce.NoQuant, 8), (np.float16, cce.F322F16, 16), (np.int8, 24, 32))
def fixpipe_in_fractals(rank, dtype, mode, width):
    a, b = numbers((5, 1), np.float32), numbers((1, 48), np.float32, 1)
    wanted = np.zeros(1024)
    for i, j in np.ndindex(5, 48):
        wide = min(width, 48 - j // width * width)
        wanted[j // width * 12 * line(dtype) + i * wide + j % width] = (a @ b)[i, j]

    def finish(target, result):
        cce.set_quant_pre(word(1))
        cce.copy_matrix_cc_to_gm(target, result, 0, 48, 5, 12, 16, 0, mode, 0, width == 8, False)

    return with_product(rank, a, b, finish, 1024, dtype), wanted


@case(
    (np.float32, np.float32, cce.NoQuant, 0, 1, (-3, 2.5), (0, 2.5)),
    (np.float32, np.float16, cce.F322F16, 0, 0, (2049, 2051), (2048, 2052)),
    (np.float32, bfloat16, cce.F322BF16, 0, 0, (257, -259), (256, -260)),
    (np.int8, np.float16, cce.DEQF16, word(0.5) | 0x1FFF, 0, (127, -3), (63.5, -1.5)),
    (np.int8, np.float16, cce.DEQF16, word(3, shift=2), 0, (127, -3), (93, -3)),
    (np.int8, np.int8, cce.REQ8, word(0.5, -2), 0, (5, 7), (0, 2)),
    (np.int8, np.int8, cce.REQ8, word(4, 200), 0, (-127, 50), (-56, 127)),
    (np.float32, np.uint8, cce.QF322B8_PRE, word(2, 10, False), 0, (-9, 100), (0, 210)),
    (np.float32, np.int8, cce.QF322B8_PRE, word(2, -10), 1, (-9, 3), (-10, -4)),
)
def conversion(rank, dtype, result_type, mode, config, relu, inputs, wanted):
    def finish(target, result):
        cce.set_quant_pre(config)
        copy_out(target, result, 2, 2, mode, relu)

    return with_product(rank, np.ones((2, 1), dtype), np.array([inputs], dtype), finish, (2, 2), result_type)[1], wanted


@case((np.int8, np.float16, cce.VDEQF16), (np.int8, np.int8, cce.VREQ8), (np.float32, np.int8, cce.VQF322B8_PRE))
def conversion_by_column(rank, dtype, result_type, mode):
    words = rank.to_device(np.array([word(j, j % 3) for j in range(32)], np.uint64))

    def finish(target, result):
        table = cce.alloc("fb", 32, np.uint64, at=256)
        cce.copy_cbuf_to_fbuf(table, in_l1(words, 32), 1, 2, 0, 0)
        cce.pipe_barrier(cce.PIPE_FIX)
        cce.set_fpc(int(table) // 128 << 8)
        copy_out(target, result, 2, 20, mode)

    got = with_product(rank, np.array([[1], [-2]], dtype), np.ones((1, 20), dtype), finish, (2, 20), result_type)
    return got, np.outer([1, -2], np.arange(20)) + (np.arange(20) % 3 if result_type is np.int8 else 0)


@case((False, np.inf), (True, 65504))
def saturation(rank, is_on, large):
    a, b = np.array([[np.inf], [300]], np.float16), np.array([[0.5, 300]], np.float16)

    def kernel(target, x, y):
        cce.set_saturation_flag(is_on)
        copy_out(target, multiply(in_l0("l0a", x, 256), in_l0("l0b", y, 256), 2, 1, 2), 2, 2, cce.F322F16)

    target = rank.empty((2, 2), np.float16)
    rank.launch(kernel, target, rank.to_device(in_zz(a)), rank.to_device(in_nz(b)), kind="cube")
    return rank.to_host(target), [[large / 2, large], [150, large]]


@case()
def fixpipe_adds_in_atomic_mode(rank):
    a, b = numbers((7, 9), np.float32), numbers((9, 5), np.float32, 1)

    def finish(target, result):
        cce.set_atomic_f32()
        for _ in range(3):
            copy_out(target, result, 7, 5)

    return with_product(rank, a, b, finish, (7, 5), np.float32), 3 * a @ b


@pytest.fixture(scope="module")
def result():
    return commsim.run(lambda rank: {label: run(rank, *given) for label, (run, given) in CASES.items()}, ranks=1)


def test_no_case_has_a_finding(result):
    assert result.findings == []


@pytest.mark.parametrize("label", CASES)
def test_result(result, label):
    got, wanted = result.outputs[0][label]
    np.testing.assert_array_equal(np.asarray(got, np.float64), np.asarray(wanted, np.float64))
