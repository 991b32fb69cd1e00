// The C API on a cube core. `a` and `b` are 32 x 32 and row-major, and each result in `out` is such a matrix.
#include "c_api/asc_simd.h"

constexpr int SIDE = 32, SIZE = SIDE * SIDE;

#define KERNEL(name)                                                                                          \
    extern "C" __global__ __aicore__ void name(__gm__ half* a, __gm__ half* b, __gm__ float* bias, __gm__ float* out)
#define MEMORIES                                                                                              \
    __cbuf__ half a1[SIZE], b1[SIZE];                                                                         \
    __cbuf__ float bias1[SIDE];                                                                               \
    __ca__ half a0[SIZE];                                                                                     \
    __cb__ half b0[SIZE];                                                                                     \
    __cc__ float c0[SIZE]

__aicore__ asc_fill_value_config blocks(int count)
{
    asc_fill_value_config how;
    how.repeat = 1, how.blk_num = count;
    return how;
}

__aicore__ void load_as_map(__ca__ half* dst, __cbuf__ half* src)
{
    asc_l13d_fmatrix_config map;
    map.config = 1 | (SIDE - 1) << 16, map.padding_bottom_size = 1;
    asc_set_l13d_fmatrix(map), asc_set_l13d_fmatrix_b(map), asc_set_l13d_padding(half(2));
    asc_set_l13d_rpt(asc_load3d_v2_config{});
    asc_copy_l12l0a_sync(dst, src, SIDE, SIDE, 0, 0, 1, 1, 1, 1, 1, 1, false, false, false, true, SIDE);
}

KERNEL(cube)
{
    MEMORIES;
    const auto multiply = [&](bool has_bias = false) {
        asc_mmad_sync(c0, a0, b0, SIDE, SIDE, SIDE, 0, false, has_bias, !has_bias);
        asc_copy_l0c2gm_sync(out, c0, SIDE, SIDE, SIDE, SIDE, 0, NoQuant, 0, false, true), out += SIZE;
    };
    asc_set_l0c_copy_params(1, 0, 0), asc_set_mmad_direction_n(), asc_set_mmad_direction_m(), asc_set_fp32_mode();
    asc_copy_gm2l1_nd2nz(a1, a, 1, SIDE, SIDE, 0, SIDE, SIDE, 1, 0);
    asc_copy_gm2l1_nd2nz_sync(b1, b, 1, SIDE, SIDE, 0, SIDE, SIDE, 1, 0);
    for (int i = 0; i < 2; i++) asc_copy_l12l0a(a0 + i * 512, a1, i, 2, 2, 0);
    for (int i = 0; i < 2; i++) asc_copy_l12l0b_trans_sync(b0 + i * 512, b1, i, 2, 2, 0, false, 0);
    multiply(); // product
    asc_copy_gm2l1_sync(bias1, bias, 4 * SIDE), asc_copy_l12bt_sync(0, bias1, 0, 1, 2, 0, 0);
    multiply(true); // biased
    asc_copy_l12l0a_trans_sync(a0, a1, 0, 4, 1, 0, false, 0), asc_copy_l12l0b_sync(b0, b1, 0, 4, 1, 0);
    multiply(); // both transposed
    asc_fill_l0b_sync(b0, half(1), blocks(4)), asc_set_l13d_size(1024), load_as_map(a0, a1);
    multiply(); // ring
    asc_fill_l0a_sync(a0, half(3), blocks(4)), asc_copy_gm2l0b_sync(b0, b, 0, 4, 1, 0);
    multiply(); // fractals of b
    asc_fill_l0b_sync(b0, half(1), blocks(4)), asc_copy_gm2l0a_sync(a0, a, 0, 4, 1, 0);
    multiply(); // fractals of a
    asc_copy_gm2l1_sync(a1, a, 1, 1, 1, 0), asc_copy_gm2l1_sync((void*)(a1 + 256), (void*)b, 2, 8, 8, 0);
    asc_fill_l1_sync(a1 + 512, half(5), blocks(32));
    asc_copy_l12gm_sync(out, a1, 1, 64, 0, 0); // copies
}

KERNEL(starts_past_the_ring)
{
    MEMORIES;
    asc_set_l13d_size(1024), load_as_map(a0, b1);
}

// All elements are 1, but half of a sparse matrix is 0.
KERNEL(of_small_integers)
{
    __cbuf__ int8_t ones[512], indices[128];
    __ca__ int8_t a0[1024];
    __cb__ int8_t b0[512];
    __cc__ int32_t c0[256];
    const auto store = [&](int at) { asc_copy_l0c2gm_sync((__gm__ int32_t*)out + at, c0, 16, 16, 32, 16, 0, NoQuant, 0, false, false); };
    asc_fill_l0a(a0, 0x11111111U, blocks(1)), asc_fill_l0b_sync(b0, 0x11111111U, blocks(1));
    asc_mmad_s4_sync(c0, a0, b0, 16, 64, 16, 0, false, false, true), store(0);
    asc_fill_l1(ones, 0x01010101U, blocks(16)), asc_fill_l1_sync(indices, 0U, blocks(4));
    asc_fill_l0a(a0, 0x01010101U, blocks(2)), asc_copy_l12l0b_sparse_sync(b0, ones, indices, 0, 1);
    asc_mmad_sparse_sync(c0, a0, b0, 16, 64, 16, 0, false, true), store(256);
}

KERNEL(cube_of_950)
{
    MEMORIES;
    __fbuf__ uint64_t scales[SIDE];
    const auto store = [&](auto* dst, int stride, QuantMode_t mode, bool nz2nd, bool nz2dn) {
        asc_copy_l0c2gm_sync(dst, c0, SIDE, SIDE, stride, SIDE, 0, 0, 0, mode, 0, false, nz2nd, 0, 0, false, 0, false, false, false, nz2dn);
        out += SIZE;
    };
    const auto multiply = [&](bool has_bias = false) {
        asc_mmad_sync(c0, a0, b0, SIDE, SIDE, SIDE, 0, false, has_bias, !has_bias), store(out, SIDE, NoQuant, true, false);
    };
    asc_set_l0c2gm_nz2nd(1, 0, 0), asc_set_gm2l1_nz_para(1 | 1 << 16 | uint64_t{SIDE} << 32);
    asc_copy_gm2l1_nd2nz(a1, a, 2 * SIDE, 0, SIDE, SIDE, 0, false), asc_copy_gm2l1_dn2nz_sync(b1, b, 2 * SIDE, 0, SIDE, SIDE, 0, false);
    asc_copy_l12l0a(a0, a1, 0, 0, 2, 2, 2, 2), asc_copy_l12l0b_sync(b0, b1, 0, 0, 2, 2, 2, 2);
    multiply(); // product
    asc_set_l0c2gm_channel_para(uint64_t{1} << 48), store(out, SIDE, NoQuant, false, true); // by columns
    store(out, 16 * SIDE, NoQuant, false, false); // in groups
    asc_set_l0c_copy_prequant(0x40000000), store(out, SIDE, QF322F32_PRE, true, false); // doubled
    __cbuf__ uint64_t words[SIDE];
    asc_fill_l1_sync(words, 0x40400000U, blocks(8)), asc_copy_l12fb_sync(scales, words, 1, 4, 0, 0);
    asc_set_l0c2gm_config(0, reinterpret_cast<uint64_t>(scales) / 128, false), store(out, SIDE, VQF322F32_PRE, true, false); // tripled
    asc_copy_gm2l1_sync(bias1, bias, 1, 2, 0, 0, 0), asc_copy_gm2l1_align_sync(bias1 + 16, bias + 16, 1, 64, 0, 0, false, 0, 64, 64);
    asc_copy_l12bt_sync(0, bias1, 4 * SIDE);
    multiply(true); // biased
    asc_copy_l12l0a_transpose(a0, a1, 0, 0, 2, 2, 2, 2), asc_copy_l12l0b_transpose_sync(b0, b1, 0, 0, 2, 2, 2, 2);
    multiply(); // both transposed
}

KERNEL(has_no_layout)
{
    MEMORIES;
    asc_copy_gm2l1_nd2nz(a1, a, 2 * SIDE, 0, SIDE, SIDE, 0, false);
}

// Rows of 64 numbers 2 in 8 bits, with scales of 2 in `a` and 1 in `b`. The result goes to L1, and by both ways to UB.
KERNEL(scaled_into_ub)
{
    __cbuf__ fp8_e5m2_t twos[1024];
    __cbuf__ fp8_e8m0_t scales[2][32];
    __cbuf__ half result[256];
    __ca__ fp8_e5m2_t a0[1024];
    __cb__ fp8_e5m2_t b0[1024];
    __cc__ float c0[256];
    __ubuf__ half rows[2][256];
    asc_enable_hif8(), asc_enable_fp8(), asc_enable_hf32(), asc_enable_hf32_trans(1);
    asc_fill_l1(twos, 0x40404040U, blocks(32)), asc_fill_l1(scales[0], 0x80808080U, blocks(1));
    asc_fill_l1_sync(scales[1], 0x7F7F7F7FU, blocks(1));
    asc_copy_l12l0a(a0, twos, 0, 0, 1, 2, 1, 1), asc_copy_l12l0b(b0, twos, 0, 0, 1, 2, 1, 1);
    asc_copy_l12l0a_mx(reinterpret_cast<uint64_t>(a0) / 16, scales[0], 0, 0, 1, 1, 1, 1);
    asc_copy_l12l0b_mx_sync(reinterpret_cast<uint64_t>(b0) / 16, scales[1], 0, 0, 1, 1, 1, 1);
    asc_mmad_mx_sync(c0, a0, b0, 16, 64, 16, 0, false, false, true), asc_set_l0c2gm_nz2nd(1, 0, 0);
    asc_copy_l0c2l1_sync(result, c0, 16, 16, 16, 16, 0, 0, F322F16, 0, false, true, 0, 0, false, 0, 0, false);
    asc_copy_l12ub_sync(rows[0], result, 0, 1, 16, 0, 0);
    asc_copy_l0c2ub(rows[1], c0, 16, 16, 16, 16, 0, 0, 0, 0, F322F16, 0, false, true, 0, 0, false, 0, false, false, false, false);
    if ASCEND_IS_AIC {
        asc_sync_intra_arrive(PIPE_FIX, 0);
    } else if (!asc_get_sub_block_id()) {
        asc_sync_intra_wait(PIPE_MTE3, 0), asc_copy_ub2gm(out, rows, sizeof rows);
    }
}

__simd_vf__ void show(__ubuf__ float* row)
{
    vector_float numbers;
    asc_loadalign(numbers, row), asc_dump_reg<float>(numbers, 1, 3), asc_dump(numbers, 2, 1);
}

// Its tensor ends in the part of UB that the vendor reserves.
KERNEL(dumps)
{
    AscendC::LocalTensor<float> last(AscendC::TPosition::VECCALC, 255 << 10, 256);
    __ubuf__ float* row = (__ubuf__ float*)last.GetPhyAddr();
    asc_copy_gm2ub_align(row, bias, 1, 32, 0, 0, false, 0, 32, 0), asc_sync();
    asc_vf_call<show>(row);
}
